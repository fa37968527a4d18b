//! Whether a follower's log is the beginning of its leader's, and what to do if it is not.

use klamm_protocol::{LeaderEpoch, Offset};

/// Where a replica's log stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub start: Offset,
    pub end: Offset,
    /// Of its last batch.
    pub last_epoch: Option<LeaderEpoch>,
    /// No superseded record is left below this.
    pub compacted: Offset,
    pub tombstone_bound: Offset,
}

/// What a follower must do before it can go on copying.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mend {
    /// Go back to this epoch, the latest that the leader has of those up to the follower's last.
    /// The offset is its end in the leader's log.
    Truncate(LeaderEpoch, Offset),
    /// Drop everything, and start again from this offset.
    Restart(Offset),
}

impl Position {
    /// Compares a follower's log with the leader's, for which `end_of` gives the latest epoch that
    /// is no later than a given one, and its end. `is_known` says that they have matched before.
    pub fn compare(
        &self,
        leader: &Position,
        is_known: bool,
        end_of: impl FnOnce(LeaderEpoch) -> Option<(LeaderEpoch, Offset)>,
    ) -> Option<Mend> {
        let restart = Some(Mend::Restart(leader.start));
        let has_records = self.end > self.start;
        // The leader has forgotten the epochs that could tell whether those records are right.
        let is_past_checking = has_records && !is_known && self.end == leader.start;
        // It may hold keys whose tombstones it has never seen, and which are now gone.
        let has_missed_tombstones =
            has_records && self.end.max(self.tombstone_bound) < leader.tombstone_bound;
        if self.end < leader.start || is_past_checking || has_missed_tombstones {
            return restart;
        }
        let Some(last) = self.last_epoch else { return restart.filter(|_| self.end > leader.end) };
        let Some((epoch, end)) = end_of(last) else { return restart };
        #[cfg(feature = "sabotage")]
        if super::sabotage::Sabotage::Truncation.is_committed() && self.end <= leader.end {
            return None;
        }
        (epoch < last || end < self.end).then_some(Mend::Truncate(epoch, end))
    }
}

/// Where a follower cuts its log, given the ends of the epoch that the leader named in the leader's
/// log and in its own. Up to the lesser, both hold only that epoch and earlier ones (KIP-279).
pub fn truncation_point(leaders_end: Offset, own_end: Offset) -> Offset {
    leaders_end.min(own_end)
}
