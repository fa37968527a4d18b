//! What handlers know of the cluster and of this node's partitions, at one metadata offset.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_cluster::metadata::{Image, PartitionState, Topic};
use klamm_cluster::settings::BrokerSettings;
use klamm_cluster::transaction::Partitions;
use klamm_protocol::record::Rules;
use klamm_protocol::{ErrorCode, PartitionIndex, Uuid};

use crate::monitor::TopicTraffic;
use crate::partition::{Key, Partition};

/// Never changes: each new image gives a new view, once its partitions exist.
#[derive(Debug)]
pub(crate) struct View {
    pub(crate) image: Arc<Image>,
    pub(crate) settings: Arc<BrokerSettings>,
    pub(crate) topics: BTreeMap<Uuid, Arc<LocalTopic>>,
}

/// A topic, with those of its partitions that have a replica here.
#[derive(Debug)]
pub(crate) struct LocalTopic {
    pub(crate) metadata: Arc<Topic>,
    pub(crate) rules: Rules,
    /// None unless the node is monitored.
    pub(crate) traffic: Option<Arc<TopicTraffic>>,
    pub(crate) partitions: Vec<Option<Arc<Partition>>>,
}

impl View {
    pub(crate) fn topic(&self, name: &str) -> Result<&LocalTopic, ErrorCode> {
        let topic = self.image.topic(name).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?;
        self.topic_by_id(topic.id)
    }

    pub(crate) fn topic_by_id(&self, id: Uuid) -> Result<&LocalTopic, ErrorCode> {
        self.topics.get(&id).map(Arc::as_ref).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)
    }

    pub(crate) fn partition(&self, topic: &str, index: i32) -> Result<&Arc<Partition>, ErrorCode> {
        self.topic(topic)?.partition(index)
    }

    /// Whether the cluster has such a partition, here or elsewhere.
    pub(crate) fn has_partition(&self, topic: &str, index: i32) -> bool {
        self.image.topic(topic).is_some_and(|it| it.partition(PartitionIndex(index)).is_some())
    }

    pub(crate) fn has_partitions(&self, partitions: &Partitions) -> bool {
        partitions.iter().all(|(topic, all)| all.iter().all(|&it| self.has_partition(topic, it)))
    }

    pub(crate) fn partition_by_key(&self, (id, index): Key) -> Result<&Arc<Partition>, ErrorCode> {
        self.topic_by_id(id)?.partition(index.0)
    }

    /// The partitions here that have a replica elsewhere too.
    pub(crate) fn replicated(&self) -> impl Iterator<Item = (&Arc<Partition>, &PartitionState)> {
        let all =
            self.topics.values().flat_map(|it| it.partitions.iter().zip(&it.metadata.partitions));
        all.filter_map(|(here, state)| Some((here.as_ref()?, state)))
            .filter(|(_, it)| it.replicas.len() > 1)
    }

    pub(crate) fn partitions(&self) -> impl Iterator<Item = &Arc<Partition>> {
        self.topics.values().flat_map(|topic| topic.partitions.iter().flatten())
    }
}

impl LocalTopic {
    pub(crate) fn partition(&self, index: i32) -> Result<&Arc<Partition>, ErrorCode> {
        let known = usize::try_from(index).ok().and_then(|index| self.partitions.get(index));
        let replica = known.ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?;
        replica.as_ref().ok_or(ErrorCode::NOT_LEADER_OR_FOLLOWER)
    }
}
