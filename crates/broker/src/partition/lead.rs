//! A leader's dealings with its followers and with the controller.

use std::time::Duration;

use klamm_cluster::metadata::Image;
use klamm_cluster::replica::{Mend, Position, Proposal, Reporter};
use klamm_protocol::{ErrorCode, LeaderEpoch, NodeId, Offset};

use super::Partition;

/// What a leader has for a follower, at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Offer {
    pub(crate) position: Position,
    pub(crate) high_watermark: Offset,
    /// The follower is out of sync, and the topic limits the rate at which this node sends it.
    pub(crate) is_throttled: bool,
    /// For [`Partition::watch`].
    pub(crate) version: u64,
}

/// What a partition needs from the controller.
#[derive(Debug)]
pub(crate) enum Need {
    InSync(Proposal),
    /// No replica is known to be complete, so the controller asks each where its log ends.
    Election(LeaderEpoch, Position),
}

impl Partition {
    /// Takes a follower's word for what it holds, unless its log parts from ours.
    pub(crate) fn hear(
        &self,
        follower: Reporter,
        epoch: LeaderEpoch,
        position: Position,
    ) -> Result<Option<Mend>, ErrorCode> {
        let (stored, mut state) = self.in_service()?;
        state.replica.check_leader(Some(epoch))?;
        let before = state.replica.position_of(follower.node)?.copied();
        let end_of = |epoch| stored.reader.end_of_epoch(epoch);
        if let Some(mend) = position.compare(&state.position(), before.is_some(), end_of) {
            return Ok(Some(mend));
        }
        let marks = |state: &super::State| {
            (state.replica.high_watermark(), state.replica.tombstone_bound())
        };
        let (old_marks, compacted) = (marks(&state), state.log.compacted);
        if state.replica.report(follower, position) {
            self.agenda.review(self.key());
        }
        state.replica.compacted(compacted);
        if marks(&state) != old_marks || before.is_none_or(|old| old.start != position.start) {
            state.watchers.wake();
        }
        Ok(None)
    }

    pub(crate) fn offer(&self, follower: NodeId, epoch: LeaderEpoch) -> Result<Offer, ErrorCode> {
        let state = self.in_service()?.1;
        state.replica.check_leader(Some(epoch))?;
        Ok(Offer {
            position: state.position(),
            high_watermark: state.replica.high_watermark(),
            is_throttled: !state.replica.state().in_sync.contains(&follower)
                && state.settings.leader_throttled.covers(self.index, self.node),
            version: state.watchers.version,
        })
    }

    /// Judges the followers, by a clock that reads `now`.
    pub(crate) fn review(&self, now: Duration, max_lag: Duration, image: &Image) -> Option<Need> {
        let mut state = self.in_service().ok()?.1;
        let assigned = state.replica.state();
        if assigned.awaits_log_ends() {
            let is_due = !state.replica.is_waiting()
                && assigned.log_ends.iter().all(|reported| reported.node != self.node);
            return is_due.then(|| Need::Election(assigned.leader_epoch, state.position()));
        }
        let high_watermark = state.replica.high_watermark();
        let proposal =
            state.replica.review(now, max_lag, |node, epoch| image.is_live_in(node, epoch));
        if state.replica.high_watermark() != high_watermark {
            state.watchers.wake();
        }
        proposal.map(Need::InSync)
    }

    /// Asks to leave the in-sync set, if another replica is left in it. Returns whether it did.
    pub(crate) fn resign(&self) -> bool {
        let state = self.state.lock();
        let in_sync = &state.replica.state().in_sync;
        let can_be_spared = in_sync.len() > 1 && in_sync.contains(&self.node);
        if can_be_spared {
            self.agenda.resign(self.key());
        }
        can_be_spared
    }

    /// The in-sync follower that is furthest ahead, of those that `suit` and that hold `offset`.
    pub(crate) fn follower_for(
        &self,
        offset: Offset,
        suits: impl Fn(NodeId) -> bool,
    ) -> Option<NodeId> {
        let replica = &self.state.lock().replica;
        let holders = replica.state().in_sync.iter().filter(|&&it| suits(it)).filter_map(|&node| {
            let Position { start, end, .. } = *replica.position_of(node).ok()??;
            (start..=end).contains(&offset).then_some((end, node))
        });
        holders.max().map(|(_, node)| node)
    }

    /// Waits until every in-sync follower has deleted the records below `start`. Safe to cancel.
    pub(crate) async fn followers_start_at(&self, start: Offset) -> Result<(), ErrorCode> {
        let have_all = || {
            let replica = &self.in_service()?.1.replica;
            replica.check_leader(None)?;
            let has =
                |&node| matches!(replica.position_of(node), Ok(Some(it)) if it.start >= start);
            Ok(replica.state().in_sync.iter().filter(|&&it| it != self.node).all(has).then_some(()))
        };
        self.wait_until(|| have_all().transpose()).await
    }
}
