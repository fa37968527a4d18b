//! Who a consumer is to its group, for a transaction that commits its offsets.

use super::ConsumerHandle;
use crate::config::IsolationLevel;
use crate::{Error, ErrorKind};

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

    pub(crate) fn instance_id(&self) -> Option<&str> {
        match &self.standing {
            Standing::Member { instance_id, .. } => instance_id.as_deref(),
            Standing::Alone | Standing::Outside => None,
        }
    }

    /// Whether offsets may be sent with it. The group would take one that is outside for one that is
    /// alone, and let it overwrite the offsets of its partitions' new owners.
    pub(crate) fn check(&self) -> Result<(), Error> {
        if !(1..=i16::MAX as usize).contains(&self.group_id.len()) {
            return Err(Error::new(ErrorKind::Usage, "a group's id has 1 to 32767 bytes"));
        } else if self.standing == Standing::Outside {
            let message =
                format!("the consumer is not, or no longer, in group {:?}", self.group_id);
            return Err(Error::new(ErrorKind::NotAssigned, message));
        }
        Ok(())
    }
}

impl ConsumerHandle {
    /// Its place in its group now. Take it anew for each transaction, after the records have been
    /// received and before the consumer is asked for more. It fails if there is no `group.id`.
    pub fn group_metadata(&self) -> Result<GroupMetadata, Error> {
        let group_id = self.shared.group_id()?.to_owned();
        let standing = match &self.shared.lock().membership {
            None => Standing::Alone,
            Some(member) => match member.seat().identity.generation.filter(|_| !member.is_lost()) {
                None => Standing::Outside,
                Some(generation) => Standing::Member {
                    id: member.seat().identity.member_id.clone(),
                    generation,
                    instance_id: self.shared.config.group_instance_id.clone(),
                },
            },
        };
        Ok(GroupMetadata { group_id, standing })
    }

    /// What it would need for its offsets to be committed by transactions, and by nothing else.
    pub(crate) fn lacks_for_transactions(&self) -> Option<&'static str> {
        let config = &self.shared.config;
        let needs = [
            (config.group_id.is_some(), "a group.id"),
            (self.shared.store.is_none(), "no offset store"),
            (!config.enable_auto_commit, "enable.auto.commit=false"),
            (
                config.isolation_level == IsolationLevel::ReadCommitted,
                "isolation.level=read_committed",
            ),
        ];
        needs.into_iter().find_map(|(is_met, need)| (!is_met).then_some(need))
    }
}
