//! What brokers ask of the controller for themselves.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use klamm_protocol::{LeaderEpoch, NodeId, PartitionIndex, ProducerId, Uuid};

use super::placement::is_live;
use super::{Command, Context, Decision};
use crate::metadata::record::{BrokerRecord, ProducerIdsRecord};
use crate::metadata::{Broker, Endpoint, PartitionState};

/// How many producer ids a broker takes at a time.
pub const PRODUCER_ID_BLOCK: i64 = 1000;

/// A broker has started. The reply is its new epoch.
///
/// It may have lost records that it had not synced. So it leaves every in-sync set that has another
/// member, and where it leads again it does so in a new leader epoch.
#[derive(Clone, Debug)]
pub struct RegisterBroker {
    pub node_id: NodeId,
    /// By the listener's name.
    pub endpoints: BTreeMap<String, Endpoint>,
    pub rack: Option<String>,
    pub directories: Vec<Uuid>,
}

impl Command for RegisterBroker {
    type Reply = i64;
    const ESSENTIAL: bool = true;

    fn decide(self, context: &mut Context<'_>) -> Decision<i64> {
        let RegisterBroker { node_id: id, endpoints, rack, directories } = self;
        let image = context.image;
        let epoch = image.offset() + 1;
        let broker = Broker { id, epoch, endpoints, rack, directories, fenced: false };
        let mut records = vec![BrokerRecord::from(broker).into()];
        for topic in image.topics() {
            for (index, old) in topic.indexed_partitions() {
                if old.replicas.contains(&id) {
                    let offline = old.offline.iter().copied().filter(|&it| it != id).collect();
                    let new = demote(old, id, offline, |it| it == id || is_live(image, it));
                    records.extend(new.map(|new| new.into_record(topic.id, index).into()));
                }
            }
        }
        Decision { records, reply: epoch }
    }
}

/// The directory that holds these replicas has failed. They stay offline until the broker registers
/// again. Partitions that are gone, or not on this broker, are passed over.
#[derive(Clone, Debug)]
pub struct ReplicasOffline {
    pub node_id: NodeId,
    pub partitions: Vec<(Uuid, PartitionIndex)>,
}

impl Command for ReplicasOffline {
    type Reply = ();
    const ESSENTIAL: bool = true;

    fn decide(self, context: &mut Context<'_>) -> Decision<()> {
        let (image, id) = (context.image, self.node_id);
        let change = |(topic_id, index)| {
            let old = image.topic_by_id(topic_id)?.partition(index)?;
            if !old.replicas.contains(&id) || old.offline.contains(&id) {
                return None;
            }
            let offline = old.offline.iter().copied().chain([id]).collect();
            let new = demote(old, id, offline, |it| is_live(image, it))?;
            Some(new.into_record(topic_id, index).into())
        };
        let records = BTreeSet::from_iter(self.partitions).into_iter().filter_map(change).collect();
        Decision { records, reply: () }
    }
}

/// A broker wants producer ids that nobody has had. The reply is their range.
#[derive(Clone, Copy, Debug)]
pub struct AllocateProducerIds {
    pub node_id: NodeId,
}

impl Command for AllocateProducerIds {
    type Reply = Range<ProducerId>;

    fn decide(self, context: &mut Context<'_>) -> Decision<Range<ProducerId>> {
        let first = context.image.next_producer_id();
        let next = ProducerId(first.0 + PRODUCER_ID_BLOCK);
        Decision { records: vec![ProducerIdsRecord { next }.into()], reply: first..next }
    }
}

/// A partition's state once a replica has ended its leadership and left the in-sync set, unless it
/// is the last there; none if that changes nothing. Only an in-sync replica is ever elected.
fn demote(
    old: &PartitionState,
    replica: NodeId,
    offline: Vec<NodeId>,
    is_live: impl Fn(NodeId) -> bool,
) -> Option<PartitionState> {
    let mut new = PartitionState { offline, ..old.clone() };
    if new.in_sync != [replica] {
        new.in_sync.retain(|&id| id != replica);
    }
    if old.leader.is_none_or(|leader| leader == replica) {
        let fit =
            |id: &NodeId| new.in_sync.contains(id) && !new.offline.contains(id) && is_live(*id);
        new.leader = old.replicas.iter().copied().find(fit);
        if new.leader.is_some() || old.leader.is_some() {
            new.leader_epoch = LeaderEpoch(old.leader_epoch.0 + 1);
        }
    }
    (new != *old).then(|| PartitionState { partition_epoch: old.partition_epoch + 1, ..new })
}
