//! Where a partition lives, who leads it, and which replicas could.

use klamm_protocol::{LeaderEpoch, NodeId, Offset, PartitionIndex, Uuid};

use super::record::{LogEndEntry, PartitionRecord};

/// A partition as the controller knows it. No replica is in more than one of `in_sync`,
/// `eligible` and `last_known`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PartitionState {
    /// The preferred leader comes first. During a reassignment: the target, then `removing`.
    pub replicas: Vec<NodeId>,
    /// The running replicas that hold every committed record. Empty just if there is no leader.
    pub in_sync: Vec<NodeId>,
    /// The high watermark stands still while fewer than this are in sync. A leader may demand
    /// more, never fewer: `eligible` depends on it.
    pub min_in_sync: usize,
    /// Left `in_sync` while that fell below the minimum, and so hold every committed record too.
    pub eligible: Vec<NodeId>,
    /// Would be in sync or eligible, but restarted uncleanly or lost their directory.
    pub last_known: Vec<NodeId>,
    /// What replicas have reported while the partition [awaits](Self::awaits_log_ends) that.
    pub log_ends: Vec<LogEnd>,
    /// The replicas whose directory has failed.
    pub offline: Vec<NodeId>,
    /// The replicas that go if the reassignment is cancelled.
    pub adding: Vec<NodeId>,
    /// The replicas that go when the reassignment completes.
    pub removing: Vec<NodeId>,
    pub leader: Option<NodeId>,
    /// Rises at each change of leader, and when a replica is removed.
    pub leader_epoch: LeaderEpoch,
    /// Rises with every change to this state.
    pub partition_epoch: i32,
}

/// How far one replica's log goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogEnd {
    pub node: NodeId,
    /// Of its last batch.
    pub epoch: Option<LeaderEpoch>,
    pub end: Offset,
}

impl PartitionState {
    /// Whether no replica is known to be complete, so that the longest log must be found.
    pub fn awaits_log_ends(&self) -> bool {
        self.leader.is_none() && self.in_sync.is_empty() && self.eligible.is_empty()
    }

    pub fn is_reassigning(&self) -> bool {
        !self.adding.is_empty() || !self.removing.is_empty()
    }

    /// The record that gives a partition this state.
    pub fn into_record(self, topic_id: Uuid, index: PartitionIndex) -> PartitionRecord {
        let entry = |LogEnd { node, epoch, end }| LogEndEntry {
            node,
            epoch: LeaderEpoch::to_wire(epoch),
            end,
        };
        PartitionRecord {
            topic_id,
            index,
            replicas: self.replicas,
            in_sync: self.in_sync,
            offline: self.offline,
            leader: NodeId::to_wire(self.leader),
            leader_epoch: self.leader_epoch,
            partition_epoch: self.partition_epoch,
            min_in_sync: i32::try_from(self.min_in_sync).unwrap_or(i32::MAX),
            eligible: self.eligible,
            last_known: self.last_known,
            log_ends: self.log_ends.into_iter().map(entry).collect(),
            adding: self.adding,
            removing: self.removing,
        }
    }
}

impl From<PartitionRecord> for PartitionState {
    fn from(record: PartitionRecord) -> PartitionState {
        let log_end = |LogEndEntry { node, epoch, end }| LogEnd {
            node,
            epoch: LeaderEpoch::from_wire(epoch),
            end,
        };
        PartitionState {
            replicas: record.replicas,
            in_sync: record.in_sync,
            min_in_sync: usize::try_from(record.min_in_sync).unwrap_or(0),
            eligible: record.eligible,
            last_known: record.last_known,
            log_ends: record.log_ends.into_iter().map(log_end).collect(),
            offline: record.offline,
            adding: record.adding,
            removing: record.removing,
            leader: NodeId::from_wire(record.leader),
            leader_epoch: record.leader_epoch,
            partition_epoch: record.partition_epoch,
        }
    }
}
