//! Who may commit and fetch the offsets of a consumer group.

use klamm_protocol::messages::OffsetCommitRequest;
use klamm_protocol::messages::offset_fetch::OffsetFetchRequestGroup;
use klamm_protocol::{ErrorCode, Timestamp, Uuid};

use super::ConsumerGroup;
use crate::group::commit::Manner;

impl ConsumerGroup {
    /// A member whose epoch has just risen may commit in an older one, for the partitions that it
    /// has held ever since (KIP-1251).
    pub(in crate::group) fn check_commit(
        &self,
        manner: Manner,
        request: &OffsetCommitRequest,
        mut partitions: impl Iterator<Item = (Uuid, i32)>,
    ) -> Result<(), ErrorCode> {
        let epoch = request.generation_id_or_member_epoch;
        let is_anonymous =
            epoch == -1 && request.member_id.is_empty() && request.group_instance_id.is_none();
        if (epoch < 0 && self.is_empty()) || (manner.producer.is_some() && is_anonymous) {
            return Ok(());
        }
        let member = self.roster.get(&request.member_id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        let stale = match (&member.profile.classic, manner.knows_new_errors, manner.producer) {
            (None, true, _) => ErrorCode::STALE_MEMBER_EPOCH,
            (None, false, None) => return Err(ErrorCode::UNSUPPORTED_VERSION),
            _ => ErrorCode::ILLEGAL_GENERATION,
        };
        let standing = &member.standing;
        let held_then = |partition| standing.held_since(partition).is_some_and(|it| it <= epoch);
        let may = epoch == standing.epoch || (epoch < standing.epoch && partitions.all(held_then));
        if may { Ok(()) } else { Err(stale) }
    }

    /// Anyone may fetch who does not claim to be a member.
    pub(in crate::group) fn check_fetch(
        &self,
        request: &OffsetFetchRequestGroup,
    ) -> Result<(), ErrorCode> {
        if request.member_id.is_none() && request.member_epoch < 0 {
            return Ok(());
        }
        match request.member_id.as_ref().and_then(|id| self.roster.get(id)) {
            None => Err(ErrorCode::UNKNOWN_MEMBER_ID),
            Some(member) if member.standing.epoch == request.member_epoch => Ok(()),
            Some(member) if member.profile.classic.is_some() => Err(ErrorCode::ILLEGAL_GENERATION),
            Some(_) => Err(ErrorCode::STALE_MEMBER_EPOCH),
        }
    }

    /// When the last member left, if there is none.
    pub(in crate::group) fn empty_since(&self) -> Option<Timestamp> {
        self.is_empty().then_some(self.target_since)
    }
}
