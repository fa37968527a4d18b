//! Who a consumer is to its group, for a transaction that commits its offsets.

use super::ConsumerHandle;
use crate::Error;

/// A consumer's place in its group at one moment. A transaction sends it with the offsets, so that
/// the group can refuse those of a member whose partitions have gone to another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupMetadata {
    pub(crate) group_id: String,
    pub(crate) standing: Standing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    /// It assigns its own partitions, so the group has nothing to check.
    Alone,
    /// It subscribes, and has not joined or has lost its partitions. It must commit nothing.
    Outside,
    Member {
        id: String,
        generation: i32,
        instance_id: Option<String>,
    },
}

impl GroupMetadata {
    /// For offsets that no member of the group has read. Nothing fences those.
    pub fn new(group_id: impl Into<String>) -> GroupMetadata {
        GroupMetadata { group_id: group_id.into(), standing: Standing::Alone }
    }

    /// The group's id.
    pub fn group_id(&self) -> &str {
        &self.group_id
    }

    /// The id that the consumer has as a member, if it is one.
    pub fn member_id(&self) -> Option<&str> {
        match &self.standing {
            Standing::Member { id, .. } => Some(id),
            Standing::Alone | Standing::Outside => None,
        }
    }

    /// The group's generation, or the member's epoch, if it is a member.
    pub fn generation(&self) -> Option<i32> {
        match self.standing {
            Standing::Member { generation, .. } => Some(generation),
            Standing::Alone | Standing::Outside => None,
        }
    }
}

impl ConsumerHandle {
    /// Its place in its group now. Take it anew for each transaction, after the records have been
    /// received and before the consumer is asked for more. It fails if there is no `group.id`.
    pub fn group_metadata(&self) -> Result<GroupMetadata, Error> {
        let group_id = self.shared.group_id()?.to_owned();
        let standing = match &self.shared.lock().membership {
            None => Standing::Alone,
            Some(member) => match member.identity.generation.filter(|_| !member.is_lost()) {
                None => Standing::Outside,
                Some(generation) => Standing::Member {
                    id: member.identity.member_id.clone(),
                    generation,
                    instance_id: self.shared.config.group_instance_id.clone(),
                },
            },
        };
        Ok(GroupMetadata { group_id, standing })
    }
}
