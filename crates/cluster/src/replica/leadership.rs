//! What a leader knows of its followers in one epoch, and the in-sync set that it makes of that.

use std::time::Duration;

use klamm_protocol::{ErrorCode, NodeId, Offset};

use super::{Position, Reporter};
use crate::metadata::PartitionState;

/// A new in-sync set, for the controller to accept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proposal {
    /// Of the state that it changes.
    pub partition_epoch: i32,
    pub in_sync: Vec<NodeId>,
    /// The new members, each with the broker epoch in which it was seen to have caught up.
    pub joining: Vec<(NodeId, i64)>,
}

/// The leader's own offsets.
#[derive(Clone, Copy, Debug)]
pub(super) struct Marks {
    pub(super) end: Offset,
    pub(super) high_watermark: Offset,
}

#[derive(Clone, Debug)]
pub(super) struct Leadership {
    /// The first offset of this epoch. An earlier leader may have committed all before it.
    start: Offset,
    followers: Vec<Follower>,
    /// The controller may accept it at any time, however late, until the partition epoch changes.
    pending: Option<Proposal>,
}

#[derive(Clone, Debug)]
struct Follower {
    node: NodeId,
    report: Option<Report>,
    /// The end that it has to reach so as not to lag, and since when.
    chase: Option<(Offset, Duration)>,
    /// It is out of sync but keeps pace. The watermark waits for it, or under steady writes it
    /// would always be a step behind.
    is_awaited: bool,
}

#[derive(Clone, Copy, Debug)]
struct Report {
    broker_epoch: i64,
    position: Position,
    /// The leader's end at the time, if the follower was out of sync. A review forgets it: to have
    /// reached it shows pace only while it is fresh.
    leader_end: Option<Offset>,
}

impl Follower {
    fn has_reached(&self, offset: Offset) -> bool {
        self.report.is_some_and(|report| report.position.end >= offset)
    }

    fn lags(&mut self, leader_end: Offset, now: Duration, max_lag: Duration) -> bool {
        if self.chase.is_none_or(|(target, _)| self.has_reached(target)) {
            self.chase = (!self.has_reached(leader_end)).then_some((leader_end, now));
        }
        self.chase.is_some_and(|(_, since)| now.saturating_sub(since) > max_lag)
    }
}

impl Leadership {
    pub(super) fn new(leader: NodeId, state: &PartitionState, start: Offset) -> Leadership {
        let mut leadership = Leadership { start, followers: Vec::new(), pending: None };
        leadership.assign(leader, state);
        leadership
    }

    pub(super) fn assign(&mut self, leader: NodeId, state: &PartitionState) {
        self.pending.take_if(|pending| pending.partition_epoch != state.partition_epoch);
        self.followers.retain(|follower| state.replicas.contains(&follower.node));
        for &node in state.replicas.iter().filter(|&&node| node != leader) {
            match self.followers.iter_mut().find(|follower| follower.node == node) {
                Some(follower) => follower.is_awaited &= !state.in_sync.contains(&node),
                None => self.followers.push(Follower {
                    node,
                    report: None,
                    chase: None,
                    is_awaited: false,
                }),
            }
        }
    }

    pub(super) fn start(&self) -> Offset {
        self.start
    }

    pub(super) fn position_of(&self, node: NodeId) -> Result<Option<&Position>, ErrorCode> {
        let follower = self.followers.iter().find(|follower| follower.node == node);
        let follower = follower.ok_or(ErrorCode::UNKNOWN_LEADER_EPOCH)?;
        Ok(follower.report.as_ref().map(|report| &report.position))
    }

    /// Returns whether the follower is about to join the in-sync set.
    pub(super) fn report(
        &mut self,
        state: &PartitionState,
        marks: Marks,
        reporter: Reporter,
        position: Position,
    ) -> bool {
        let Reporter { node, broker_epoch, is_live } = reporter;
        let Some(follower) = self.followers.iter_mut().find(|it| it.node == node) else {
            return false;
        };
        // A connection that the follower has given up may still deliver a request.
        if follower
            .report
            .is_some_and(|old| (broker_epoch, position.end) < (old.broker_epoch, old.position.end))
        {
            return false;
        }
        let keeps_pace = position.end >= marks.high_watermark.max(self.start)
            || follower
                .report
                .and_then(|old| old.leader_end)
                .is_some_and(|end| position.end >= end);
        let leader_end = (!state.in_sync.contains(&node)).then_some(marks.end);
        follower.report = Some(Report { broker_epoch, position, leader_end });
        if keeps_pace && is_live && !follower.is_awaited && leader_end.is_some() {
            (follower.is_awaited, follower.chase) = (true, None);
        }
        follower.is_awaited && self.pending.is_none()
    }

    pub(super) fn review(
        &mut self,
        state: &PartitionState,
        marks: Marks,
        now: Duration,
        max_lag: Duration,
        is_live: impl Fn(NodeId, i64) -> bool,
    ) -> Option<Proposal> {
        let (mut leaving, mut joining) = (Vec::new(), Vec::new());
        for follower in &mut self.followers {
            let (node, lags) = (follower.node, follower.lags(marks.end, now, max_lag));
            follower.report.iter_mut().for_each(|report| report.leader_end = None);
            if state.in_sync.contains(&node) {
                leaving.extend(lags.then_some(node));
                continue;
            }
            let epoch = follower.report.map(|report| report.broker_epoch);
            let epoch = epoch.filter(|&it| is_live(node, it) && !state.offline.contains(&node));
            follower.is_awaited &= epoch.is_some() && !lags;
            // One that is complete has nothing to report, and so may never have been awaited.
            if (follower.is_awaited || follower.has_reached(marks.end))
                && follower.has_reached(marks.high_watermark.max(self.start))
            {
                joining.extend(epoch.map(|epoch| (node, epoch)));
            }
        }
        if self.pending.is_none() && !(leaving.is_empty() && joining.is_empty()) {
            let staying = state.in_sync.iter().copied().filter(|node| !leaving.contains(node));
            let in_sync = staying.chain(joining.iter().map(|&(node, _)| node)).collect();
            self.pending =
                Some(Proposal { partition_epoch: state.partition_epoch, in_sync, joining });
        }
        self.pending.clone()
    }

    /// The least end among the followers that are in sync or may be by now (KIP-497).
    pub(super) fn least_end(&self, state: &PartitionState) -> Option<Offset> {
        let counts = |follower: &&Follower| {
            follower.is_awaited
                || state.in_sync.contains(&follower.node)
                || self.pending.as_ref().is_some_and(|it| it.in_sync.contains(&follower.node))
        };
        let end = |follower: &Follower| follower.report.map_or(Offset(0), |it| it.position.end);
        #[cfg(feature = "sabotage")]
        if super::sabotage::Sabotage::Watermark.is_committed() {
            return None;
        }
        self.followers.iter().filter(counts).map(end).min()
    }

    /// How far all the followers are compacted, those that are away too.
    pub(super) fn least_compacted(&self) -> Option<Offset> {
        let compacted = |it: &Follower| it.report.map_or(Offset(0), |it| it.position.compacted);
        self.followers.iter().map(compacted).min()
    }
}
