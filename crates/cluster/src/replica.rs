//! One node's part in a partition: whether it leads, and how far the partition is committed.

use std::collections::BTreeMap;

use klamm_protocol::{ErrorCode, LeaderEpoch, NodeId, Offset};

use crate::metadata::PartitionState;

/// Whose copy a producer waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acks {
    Leader,
    AllInSync,
}

/// The replica of one partition on one node.
///
/// The high watermark is the least offset that every in-sync replica has reached. It never falls,
/// and it stands still while fewer than the minimum are in sync.
#[derive(Clone, Debug)]
pub struct Replica {
    node: NodeId,
    state: PartitionState,
    min_in_sync: usize,
    ends: BTreeMap<NodeId, Offset>,
    high_watermark: Offset,
}

impl Replica {
    pub fn new(node: NodeId, state: PartitionState, min_in_sync: usize) -> Replica {
        Replica { node, state, min_in_sync, ends: BTreeMap::new(), high_watermark: Offset(0) }
    }

    /// Follows the controller's decision, or a change of `min.insync.replicas`.
    pub fn assign(&mut self, state: PartitionState, min_in_sync: usize) {
        (self.state, self.min_in_sync) = (state, min_in_sync);
        self.advance();
    }

    /// Notes that `replica` holds every record below `end`.
    pub fn reached(&mut self, replica: NodeId, end: Offset) {
        let known = self.ends.entry(replica).or_insert(end);
        *known = end.max(*known);
        self.advance();
    }

    pub fn high_watermark(&self) -> Offset {
        self.high_watermark
    }

    pub fn leader_epoch(&self) -> LeaderEpoch {
        self.state.leader_epoch
    }

    /// Checks that this node leads, in the epoch that the caller believes in if it names one.
    pub fn check_leader(&self, believed: Option<LeaderEpoch>) -> Result<LeaderEpoch, ErrorCode> {
        let epoch = self.state.leader_epoch;
        match believed {
            Some(believed) if believed < epoch => Err(ErrorCode::FENCED_LEADER_EPOCH),
            Some(believed) if believed > epoch => Err(ErrorCode::UNKNOWN_LEADER_EPOCH),
            _ if self.state.leader != Some(self.node) => Err(ErrorCode::NOT_LEADER_OR_FOLLOWER),
            _ => Ok(epoch),
        }
    }

    /// Checks that a batch may be appended, and gives the epoch to stamp it with.
    pub fn check_append(&self, acks: Acks) -> Result<LeaderEpoch, ErrorCode> {
        let epoch = self.check_leader(None)?;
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
            Acks::Leader => Ok(self.end_of(self.node) >= end),
            Acks::AllInSync if self.high_watermark >= end => Ok(true),
            Acks::AllInSync if self.is_under_minimum() => {
                Err(ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND)
            }
            Acks::AllInSync => Ok(false),
        }
    }

    /// As in Kafka, a minimum above the number of replicas means all of them.
    fn is_under_minimum(&self) -> bool {
        self.state.in_sync.len() < self.min_in_sync.min(self.state.replicas.len())
    }

    fn end_of(&self, replica: NodeId) -> Offset {
        self.ends.get(&replica).copied().unwrap_or_default()
    }

    fn advance(&mut self) {
        if self.state.leader == Some(self.node) && !self.is_under_minimum() {
            let least = self.state.in_sync.iter().map(|&replica| self.end_of(replica)).min();
            self.high_watermark = self.high_watermark.max(least.unwrap_or_default());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EPOCH: LeaderEpoch = LeaderEpoch(3);

    fn state(replicas: &[i32], in_sync: &[i32]) -> PartitionState {
        PartitionState {
            replicas: replicas.iter().copied().map(NodeId).collect(),
            in_sync: in_sync.iter().copied().map(NodeId).collect(),
            offline: Vec::new(),
            leader: Some(NodeId(1)),
            leader_epoch: EPOCH,
            ..Default::default()
        }
    }

    #[test]
    fn a_lone_replica_commits_what_it_holds_whatever_the_minimum() {
        let mut replica = Replica::new(NodeId(1), state(&[1], &[1]), 2);
        assert_eq!(replica.check_append(Acks::AllInSync), Ok(EPOCH));
        replica.reached(NodeId(1), Offset(5));
        assert_eq!(replica.is_acknowledged(Offset(5), EPOCH, Acks::AllInSync), Ok(true));
        assert_eq!(replica.is_acknowledged(Offset(6), EPOCH, Acks::Leader), Ok(false));
    }

    #[test]
    fn the_watermark_follows_the_slowest_and_stands_still_below_the_minimum() {
        let mut replica = Replica::new(NodeId(1), state(&[1, 2], &[1, 2]), 2);
        replica.reached(NodeId(1), Offset(9));
        replica.reached(NodeId(2), Offset(4));
        assert_eq!(replica.high_watermark(), Offset(4));
        replica.assign(state(&[1, 2], &[1]), 2);
        assert_eq!(replica.high_watermark(), Offset(4));
        assert_eq!(replica.check_append(Acks::AllInSync), Err(ErrorCode::NOT_ENOUGH_REPLICAS));
    }

    #[test]
    fn nothing_is_acknowledged_once_leadership_has_moved() {
        let mut replica = Replica::new(NodeId(1), state(&[1], &[1]), 1);
        replica.reached(NodeId(1), Offset(5));
        replica.assign(PartitionState { leader: None, ..state(&[1], &[1]) }, 1);
        let answer = replica.is_acknowledged(Offset(5), EPOCH, Acks::Leader);
        assert_eq!(answer, Err(ErrorCode::NOT_LEADER_OR_FOLLOWER));
    }
}
