//! What brokers tell the controller about their replicas. Partitions that are gone, or that the
//! broker does not hold, are passed over.

use klamm_protocol::{LeaderEpoch, NodeId, Offset, PartitionIndex, Refusal, Uuid};

use super::brokers::as_broker;
use super::transition::Transition;
use super::{Command, Context, Decision, repeated};
use crate::metadata::LogEnd;

/// A leader proposes new in-sync sets. It learns the outcome from the image.
///
/// Every change with the current partition epoch raises that, a refused one too. So once the leader
/// sees another epoch, no delayed copy of its proposal can be accepted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AlterPartitions {
    pub node_id: NodeId,
    pub epoch: i64,
    pub changes: Vec<InSyncChange>,
}

/// The in-sync set that a leader wants for one partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InSyncChange {
    pub topic_id: Uuid,
    pub index: PartitionIndex,
    /// Of the state that it is to replace.
    pub partition_epoch: i32,
    pub in_sync: Vec<NodeId>,
    /// The new members, each with the broker epoch in which it caught up.
    pub joining: Vec<(NodeId, i64)>,
}

impl InSyncChange {
    fn is_acceptable(&self, sender: NodeId, partition: &Transition<'_>) -> bool {
        let state = &partition.next;
        let may_join = |id: NodeId| {
            state.replicas.contains(&id)
                && partition.is_running(id)
                && partition.broker_epoch(id).is_some_and(|it| self.joining.contains(&(id, it)))
        };
        state.leader == Some(sender)
            && self.in_sync.contains(&sender)
            && repeated(&self.in_sync).is_empty()
            && self.in_sync.iter().all(|&id| state.in_sync.contains(&id) || may_join(id))
    }
}

impl Command for AlterPartitions {
    type Reply = Result<(), Refusal>;

    fn is_essential(&self) -> bool {
        true
    }

    fn decide(self, context: &mut Context<'_>) -> Decision<Result<(), Refusal>> {
        as_broker(context, self.node_id, self.epoch, |draft, _| {
            for change in self.changes {
                draft.edit(change.topic_id, change.index, |partition| {
                    if change.partition_epoch == partition.next.partition_epoch {
                        partition.next.partition_epoch += 1;
                        if change.is_acceptable(self.node_id, partition) {
                            partition.set_in_sync(change.in_sync);
                        }
                    }
                });
            }
        })
    }
}

/// The disk that holds these replicas hangs or is full. Each gives up the lead and leaves the
/// in-sync set, unless it is the last there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resign {
    pub node_id: NodeId,
    pub epoch: i64,
    pub partitions: Vec<(Uuid, PartitionIndex)>,
}

impl Command for Resign {
    type Reply = Result<(), Refusal>;

    fn is_essential(&self) -> bool {
        true
    }

    fn decide(self, context: &mut Context<'_>) -> Decision<Result<(), Refusal>> {
        as_broker(context, self.node_id, self.epoch, |draft, broker| {
            for (topic_id, index) in self.partitions {
                draft.edit(topic_id, index, |partition| {
                    let mut others = partition.next.in_sync.clone();
                    others.retain(|&id| id != broker.id);
                    if !others.is_empty() {
                        partition.set_in_sync(others);
                    }
                });
            }
        })
    }
}

/// The directory that holds these replicas has failed. They stay offline until the broker registers
/// again without them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReplicasOffline {
    pub node_id: NodeId,
    pub epoch: i64,
    pub partitions: Vec<(Uuid, PartitionIndex)>,
}

impl Command for ReplicasOffline {
    type Reply = Result<(), Refusal>;

    fn is_essential(&self) -> bool {
        true
    }

    fn decide(self, context: &mut Context<'_>) -> Decision<Result<(), Refusal>> {
        as_broker(context, self.node_id, self.epoch, |draft, broker| {
            for (topic_id, index) in self.partitions {
                draft.edit(topic_id, index, |partition| {
                    if is_online_replica(partition, broker.id) {
                        partition.next.offline.push(broker.id);
                        partition.doubt(broker.id);
                    }
                });
            }
        })
    }
}

/// How far a broker's logs go, for partitions that await that. It must have stopped copying them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReportLogEnds {
    pub node_id: NodeId,
    pub epoch: i64,
    /// Each is the partition, its current leader epoch, the log's last epoch, and the log's end.
    pub ends: Vec<(Uuid, PartitionIndex, LeaderEpoch, Option<LeaderEpoch>, Offset)>,
}

impl Command for ReportLogEnds {
    type Reply = Result<(), Refusal>;

    fn is_essential(&self) -> bool {
        true
    }

    fn decide(self, context: &mut Context<'_>) -> Decision<Result<(), Refusal>> {
        let node = self.node_id;
        as_broker(context, node, self.epoch, |draft, _| {
            for (topic_id, index, current, epoch, end) in self.ends {
                draft.edit(topic_id, index, |partition| {
                    let state = &partition.next;
                    if state.awaits_log_ends()
                        && state.leader_epoch == current
                        && state.log_ends.iter().all(|it| it.node != node)
                        && is_online_replica(partition, node)
                    {
                        partition.next.log_ends.push(LogEnd { node, epoch, end });
                    }
                });
            }
        })
    }
}

fn is_online_replica(partition: &Transition<'_>, id: NodeId) -> bool {
    partition.next.replicas.contains(&id) && !partition.next.offline.contains(&id)
}
