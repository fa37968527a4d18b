//! One node's part in a partition: whether it leads, who is in sync, and how far it is committed.

mod leadership;
mod position;
#[cfg(feature = "sabotage")]
pub mod sabotage;
#[cfg(test)]
mod tests;

use std::time::Duration;

use klamm_protocol::{ErrorCode, LeaderEpoch, NodeId, Offset};

pub use self::leadership::Proposal;
use self::leadership::{Leadership, Marks};
pub use self::position::{Mend, Position, truncation_point};
use crate::metadata::PartitionState;

/// Whose copy a producer waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acks {
    Leader,
    AllInSync,
}

/// A follower, as its leader knows it at one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reporter {
    pub node: NodeId,
    pub broker_epoch: i64,
    /// Whether the metadata has it unfenced in that epoch.
    pub is_live: bool,
}

/// The replica of one partition on one node.
///
/// In each leader epoch it first waits until its log is at rest, since a write or a truncation of
/// the last epoch may still be running. From [`begin`](Replica::begin) on it leads or follows.
///
/// The high watermark is the least offset that every in-sync replica holds. It stands still while
/// fewer than the minimum are in sync, and falls only if an unclean election cuts the log below it.
#[derive(Clone, Debug)]
pub struct Replica {
    node: NodeId,
    state: PartitionState,
    /// This node's own `min.insync.replicas`.
    min_in_sync: usize,
    role: Role,
    /// The end of the records that count as stored here.
    held: Offset,
    high_watermark: Offset,
    /// Every replica has been compacted up to here, so no tombstone below it is needed.
    tombstone_bound: Offset,
}

#[derive(Clone, Debug)]
enum Role {
    Waiting,
    Leader(Leadership),
    /// Of the partition's leader, if it has one.
    Follower,
}

impl Replica {
    pub fn new(node: NodeId, state: PartitionState, min_in_sync: usize) -> Replica {
        let (held, high_watermark, tombstone_bound) = Default::default();
        let role = Role::Waiting;
        Replica { node, state, min_in_sync, role, held, high_watermark, tombstone_bound }
    }

    /// Follows the controller's decision, or a change of `min.insync.replicas`.
    pub fn assign(&mut self, state: PartitionState, min_in_sync: usize) {
        if (state.leader, state.leader_epoch) != (self.state.leader, self.state.leader_epoch) {
            self.role = Role::Waiting;
        } else if let Role::Leader(leadership) = &mut self.role {
            leadership.assign(self.node, &state);
        }
        (self.state, self.min_in_sync) = (state, min_in_sync);
        self.advance();
    }

    /// Takes up the role of this epoch, with the log at rest at `end`. Returns whether it leads.
    pub fn begin(&mut self, end: Offset) -> bool {
        let is_leader = self.state.leader == Some(self.node);
        if let Role::Waiting = self.role {
            self.role = match is_leader {
                true => Role::Leader(Leadership::new(self.node, &self.state, end)),
                false => Role::Follower,
            };
            self.advance();
        }
        is_leader
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.role, Role::Waiting)
    }

    pub fn state(&self) -> &PartitionState {
        &self.state
    }

    pub fn high_watermark(&self) -> Offset {
        self.high_watermark
    }

    pub fn tombstone_bound(&self) -> Offset {
        self.tombstone_bound
    }

    /// Notes that every record below `end` is stored here.
    pub fn holds(&mut self, end: Offset) {
        self.held = self.held.max(end);
        self.advance();
    }

    /// Takes on what the leader has said, or what the log remembers of an earlier one.
    pub fn learn(&mut self, high_watermark: Offset, tombstone_bound: Offset) {
        self.high_watermark = self.high_watermark.max(high_watermark);
        self.tombstone_bound = self.tombstone_bound.max(tombstone_bound);
    }

    /// Notes that the log has lost all from `end` on.
    pub fn truncated(&mut self, end: Offset) {
        self.held = self.held.min(end);
        self.high_watermark = self.high_watermark.min(end);
        self.tombstone_bound = self.tombstone_bound.min(end);
    }

    /// Notes how far this log is compacted. Only the leader knows that of all.
    pub fn compacted(&mut self, offset: Offset) {
        if let Role::Leader(leadership) = &self.role {
            let everywhere = leadership.least_compacted().map_or(offset, |least| least.min(offset));
            self.tombstone_bound = self.tombstone_bound.max(everywhere);
        }
    }

    /// Checks that this node leads, in the epoch that the caller believes in if it names one.
    pub fn check_leader(&self, believed: Option<LeaderEpoch>) -> Result<LeaderEpoch, ErrorCode> {
        self.check_epoch(believed)?;
        self.leadership().map(|_| self.state.leader_epoch)
    }

    /// Checks that this node follows, in the epoch that the caller believes in if it names one.
    /// Gives the leader, if there is one.
    pub fn check_follower(
        &self,
        believed: Option<LeaderEpoch>,
    ) -> Result<Option<NodeId>, ErrorCode> {
        self.check_epoch(believed)?;
        match self.role {
            Role::Follower => Ok(self.state.leader),
            _ => Err(ErrorCode::NOT_LEADER_OR_FOLLOWER),
        }
    }

    /// Checks that a batch may be appended, and gives the epoch to stamp it with.
    pub fn check_append(
        &self,
        believed: Option<LeaderEpoch>,
        acks: Acks,
    ) -> Result<LeaderEpoch, ErrorCode> {
        let epoch = self.check_leader(believed)?;
        if acks == Acks::AllInSync && self.is_under_minimum() {
            return Err(ErrorCode::NOT_ENOUGH_REPLICAS);
        }
        Ok(epoch)
    }

    /// Whether the records below `end`, appended in `epoch`, may be acknowledged yet.
    pub fn is_acknowledged(
        &self,
        end: Offset,
        epoch: LeaderEpoch,
        acks: Acks,
    ) -> Result<bool, ErrorCode> {
        if self.check_leader(None)? != epoch {
            return Err(ErrorCode::NOT_LEADER_OR_FOLLOWER);
        }
        match acks {
            Acks::Leader => Ok(self.held >= end),
            Acks::AllInSync if self.high_watermark >= end => Ok(true),
            Acks::AllInSync if self.is_under_minimum() => {
                Err(ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND)
            }
            Acks::AllInSync => Ok(false),
        }
    }

    /// Whether a leader's watermark is certain to be no lower than any before it (KIP-207).
    pub fn is_watermark_current(&self) -> bool {
        self.leadership().is_ok_and(|leadership| self.high_watermark >= leadership.start())
    }

    /// What `follower` last reported in this epoch. Fails if it has no replica.
    pub fn position_of(&self, follower: NodeId) -> Result<Option<&Position>, ErrorCode> {
        self.leadership()?.position_of(follower)
    }

    /// Notes what a follower holds, whose log is known to match ours. Returns whether the in-sync
    /// set should be [reviewed](Replica::review) for its sake.
    pub fn report(&mut self, reporter: Reporter, position: Position) -> bool {
        let marks = self.marks();
        let Role::Leader(leadership) = &mut self.role else { return false };
        let may_join = leadership.report(&self.state, marks, reporter, position);
        self.advance();
        may_join
    }

    /// Gives the change that the in-sync set needs: the same one until the metadata has moved on.
    /// A follower lags if it has taken over `max_lag` to reach what was once the log's end.
    pub fn review(
        &mut self,
        now: Duration,
        max_lag: Duration,
        is_live: impl Fn(NodeId, i64) -> bool,
    ) -> Option<Proposal> {
        let marks = self.marks();
        let Role::Leader(leadership) = &mut self.role else { return None };
        let proposal = leadership.review(&self.state, marks, now, max_lag, is_live);
        self.advance();
        proposal
    }

    fn check_epoch(&self, believed: Option<LeaderEpoch>) -> Result<(), ErrorCode> {
        let epoch = self.state.leader_epoch;
        match believed {
            Some(believed) if believed < epoch => Err(ErrorCode::FENCED_LEADER_EPOCH),
            Some(believed) if believed > epoch => Err(ErrorCode::UNKNOWN_LEADER_EPOCH),
            _ => Ok(()),
        }
    }

    fn leadership(&self) -> Result<&Leadership, ErrorCode> {
        match &self.role {
            Role::Leader(leadership) => Ok(leadership),
            _ => Err(ErrorCode::NOT_LEADER_OR_FOLLOWER),
        }
    }

    fn marks(&self) -> Marks {
        Marks { end: self.held, high_watermark: self.high_watermark }
    }

    /// As in Kafka, a minimum above the number of replicas means all of them. The controller's
    /// minimum binds too, since it takes those who leave below that as complete.
    fn is_under_minimum(&self) -> bool {
        let PartitionState { replicas, adding, in_sync, min_in_sync, .. } = &self.state;
        let own = self.min_in_sync.min(replicas.len() - adding.len());
        in_sync.len() < own.max(*min_in_sync)
    }

    fn advance(&mut self) {
        if let Role::Leader(leadership) = &self.role
            && !self.is_under_minimum()
        {
            let least = leadership.least_end(&self.state).map_or(self.held, |it| it.min(self.held));
            self.high_watermark = self.high_watermark.max(least);
        }
    }
}
