//! A cluster's brokers and topics at one moment.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_protocol::messages::MetadataResponse;
use klamm_protocol::messages::describe_topic_partitions::DescribeTopicPartitionsResponseTopic;
use klamm_protocol::messages::metadata::{MetadataResponsePartition, MetadataResponseTopic};
use klamm_protocol::{ErrorCode, LeaderEpoch, Uuid};

use crate::net::Address;
use crate::{Error, ErrorKind, TopicPartition};

/// A cluster's brokers, and the topics that were asked about, as one broker last described them.
#[derive(Clone, Debug, Default)]
pub struct Cluster {
    id: Option<String>,
    controller: Option<i32>,
    brokers: BTreeMap<i32, BrokerMetadata>,
    /// A topic that the broker refused to describe has its error code.
    topics: BTreeMap<Arc<str>, Result<Arc<TopicMetadata>, ErrorCode>>,
}

/// A broker, and where it is reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BrokerMetadata {
    id: i32,
    pub(crate) address: Address,
    rack: Option<String>,
}

/// A topic and its partitions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicMetadata {
    pub(crate) name: Arc<str>,
    /// None from a broker that has no topic ids.
    pub(crate) id: Option<Uuid>,
    is_internal: bool,
    partitions: Vec<PartitionMetadata>,
}

/// Where a partition lives, and who leads it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionMetadata {
    partition: i32,
    leader: Option<i32>,
    pub(crate) leader_epoch: Option<LeaderEpoch>,
    replicas: Vec<i32>,
    in_sync_replicas: Vec<i32>,
    offline_replicas: Vec<i32>,
    eligible_leader_replicas: Option<Vec<i32>>,
    last_known_eligible_leader_replicas: Option<Vec<i32>>,
}

impl Cluster {
    /// The cluster's id, if it has told one.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The broker that takes requests for the controller.
    pub fn controller(&self) -> Option<&BrokerMetadata> {
        self.broker(self.controller?)
    }

    /// The live brokers, in the order of their ids.
    pub fn brokers(&self) -> impl Iterator<Item = &BrokerMetadata> {
        self.brokers.values()
    }

    /// The live broker with this id.
    pub fn broker(&self, id: i32) -> Option<&BrokerMetadata> {
        self.brokers.get(&id)
    }

    /// The topics that were asked about and exist, in the order of their names.
    pub fn topics(&self) -> impl Iterator<Item = &TopicMetadata> {
        self.topics.values().filter_map(|topic| topic.as_deref().ok())
    }

    /// The topic of this name, if it was asked about and exists.
    pub fn topic(&self, name: &str) -> Option<&TopicMetadata> {
        self.topics.get(name)?.as_deref().ok()
    }

    /// None if the topic has not been asked about.
    pub(crate) fn answer(&self, name: &str) -> Option<Result<&Arc<TopicMetadata>, ErrorCode>> {
        self.topics.get(name).map(|answer| answer.as_ref().map_err(|code| *code))
    }

    pub(crate) fn partition(&self, partition: &TopicPartition) -> Option<&PartitionMetadata> {
        self.topic(&partition.topic)?.partition(partition.partition)
    }

    /// The partition's leader, or the code that says why it has none.
    pub(crate) fn leader(&self, partition: &TopicPartition) -> Result<&BrokerMetadata, ErrorCode> {
        let unknown = ErrorCode::UNKNOWN_TOPIC_OR_PARTITION;
        let topic = self.answer(&partition.topic).ok_or(unknown)??;
        let leader = topic.partition(partition.partition).ok_or(unknown)?.leader;
        leader.and_then(|id| self.broker(id)).ok_or(ErrorCode::LEADER_NOT_AVAILABLE)
    }

    pub(crate) fn addresses(&self) -> Vec<Address> {
        self.brokers().map(|broker| broker.address.clone()).collect()
    }

    /// Whether asking again soon may tell more: a topic is missing, or a partition has no leader.
    pub(super) fn is_settling(&self, name: &str) -> bool {
        self.topic(name).is_none_or(|topic| topic.partitions.iter().any(|p| p.leader.is_none()))
    }

    pub(super) fn forget_brokers(&mut self) {
        self.brokers.clear();
    }

    /// Gives a topic that a list of all topics lacks the answer that it would get by name.
    pub(super) fn mark_missing(&mut self, name: &Arc<str>) {
        self.topics.entry(name.clone()).or_insert(Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION));
    }

    pub(super) fn add_topics_of(&mut self, other: Cluster) {
        self.topics.extend(other.topics);
    }

    /// Keeps what `old` knows of a partition where this came from a broker that lags behind it.
    /// A topic that was re-created has another id, and starts again from any epoch.
    pub(super) fn keep_newer_leaders(&mut self, old: &Cluster) {
        for topic in self.topics.values_mut().flatten() {
            let Some(Ok(known)) = old.answer(&topic.name) else { continue };
            if topic.id.is_some() && topic.id == known.id && topic != known {
                let partitions = &mut Arc::make_mut(topic).partitions;
                for (new, known) in partitions.iter_mut().zip(&known.partitions) {
                    let is_alive = known.leader.is_some_and(|id| self.brokers.contains_key(&id));
                    if is_alive
                        && new.leader_epoch.is_some()
                        && new.leader_epoch < known.leader_epoch
                    {
                        *new = known.clone();
                    }
                }
                partitions.extend(known.partitions.iter().skip(partitions.len()).cloned());
            }
            if topic == known {
                *topic = known.clone();
            }
        }
    }

    pub(crate) fn from_wire(response: MetadataResponse) -> Result<Cluster, Error> {
        let brokers = response.brokers.into_iter().filter_map(|broker| {
            let address = Address::from_wire(&broker.host, broker.port)?;
            Some((
                broker.node_id,
                BrokerMetadata { id: broker.node_id, address, rack: broker.rack },
            ))
        });
        let mut cluster = Cluster {
            id: response.cluster_id,
            controller: Some(response.controller_id).filter(|&id| id >= 0),
            brokers: brokers.collect(),
            topics: BTreeMap::new(),
        };
        for topic in response.topics {
            let Some(name) = topic.name.as_deref().map(Arc::<str>::from) else { continue };
            let answer = match topic.error_code {
                ErrorCode::NONE if topic.partitions.is_empty() => {
                    Err(ErrorCode::LEADER_NOT_AVAILABLE)
                }
                ErrorCode::NONE => Ok(Arc::new(cluster.topic_from_wire(name.clone(), topic)?)),
                code => Err(code),
            };
            cluster.topics.insert(name, answer);
        }
        Ok(cluster)
    }

    fn topic_from_wire(
        &self,
        name: Arc<str>,
        topic: MetadataResponseTopic,
    ) -> Result<TopicMetadata, Error> {
        let partition = |wire: MetadataResponsePartition| PartitionMetadata {
            partition: wire.partition_index,
            leader: Some(wire.leader_id).filter(|id| self.brokers.contains_key(id)),
            leader_epoch: LeaderEpoch::from_wire(wire.leader_epoch),
            replicas: wire.replica_nodes,
            in_sync_replicas: wire.isr_nodes,
            offline_replicas: wire.offline_replicas,
            eligible_leader_replicas: None,
            last_known_eligible_leader_replicas: None,
        };
        let partitions = topic.partitions.into_iter().map(partition).collect();
        TopicMetadata::new(name, topic.topic_id, topic.is_internal, partitions)
    }
}

impl BrokerMetadata {
    /// Its `node.id`.
    pub fn id(&self) -> i32 {
        self.id
    }

    /// The host that it advertises.
    pub fn host(&self) -> &str {
        &self.address.host
    }

    /// The port that it advertises.
    pub fn port(&self) -> u16 {
        self.address.port
    }

    /// Its `broker.rack`.
    pub fn rack(&self) -> Option<&str> {
        self.rack.as_deref()
    }
}

impl TopicMetadata {
    fn new(
        name: Arc<str>,
        id: Uuid,
        is_internal: bool,
        mut partitions: Vec<PartitionMetadata>,
    ) -> Result<TopicMetadata, Error> {
        partitions.sort_by_key(|partition| partition.partition);
        if !(0..).zip(&partitions).all(|(index, partition)| partition.partition == index) {
            let message =
                format!("a broker numbers the partitions of {name:?} with gaps or repeats");
            return Err(Error::new(ErrorKind::Protocol, message));
        }
        let id = Some(id).filter(|&id| id != Uuid::ZERO);
        Ok(TopicMetadata { name, id, is_internal, partitions })
    }

    pub(crate) fn from_description(
        name: Arc<str>,
        topic: DescribeTopicPartitionsResponseTopic,
    ) -> Result<TopicMetadata, Error> {
        let partitions = topic.partitions.into_iter().map(|wire| PartitionMetadata {
            partition: wire.partition_index,
            leader: Some(wire.leader_id).filter(|&id| id >= 0),
            leader_epoch: LeaderEpoch::from_wire(wire.leader_epoch),
            replicas: wire.replica_nodes,
            in_sync_replicas: wire.isr_nodes,
            offline_replicas: wire.offline_replicas,
            eligible_leader_replicas: Some(wire.eligible_leader_replicas.unwrap_or_default()),
            last_known_eligible_leader_replicas: Some(wire.last_known_elr.unwrap_or_default()),
        });
        TopicMetadata::new(name, topic.topic_id, topic.is_internal, partitions.collect())
    }

    /// The topic's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The id that tells it from an earlier topic of its name, as Kafka's tools print it. Older
    /// clusters have none.
    pub fn id(&self) -> Option<String> {
        self.id.map(|id| id.to_string())
    }

    /// Whether only the brokers write it.
    pub fn is_internal(&self) -> bool {
        self.is_internal
    }

    /// Its partitions, in order from 0. Never empty.
    pub fn partitions(&self) -> &[PartitionMetadata] {
        &self.partitions
    }

    /// The partition of this number.
    pub fn partition(&self, partition: i32) -> Option<&PartitionMetadata> {
        self.partitions.get(usize::try_from(partition).ok()?)
    }
}

impl PartitionMetadata {
    /// Its number within the topic.
    pub fn partition(&self) -> i32 {
        self.partition
    }

    /// The id of the broker that leads it, if one does.
    pub fn leader(&self) -> Option<i32> {
        self.leader
    }

    /// Rises each time its leader changes.
    pub fn leader_epoch(&self) -> Option<i32> {
        self.leader_epoch.map(|epoch| epoch.0)
    }

    /// The brokers that hold it, the preferred leader first.
    pub fn replicas(&self) -> &[i32] {
        &self.replicas
    }

    /// The replicas that hold every committed record.
    pub fn in_sync_replicas(&self) -> &[i32] {
        &self.in_sync_replicas
    }

    /// The replicas whose broker or disk is down.
    pub fn offline_replicas(&self) -> &[i32] {
        &self.offline_replicas
    }

    /// The replicas that are out of sync, but are known to hold every committed record and so may
    /// lead. Only [`describe_topics`](crate::admin::Admin::describe_topics) tells, from Kafka 3.8.
    pub fn eligible_leader_replicas(&self) -> Option<&[i32]> {
        self.eligible_leader_replicas.as_deref()
    }

    /// The replicas that were eligible to lead until they stopped uncleanly. Told where
    /// [`eligible_leader_replicas`](Self::eligible_leader_replicas) are.
    pub fn last_known_eligible_leader_replicas(&self) -> Option<&[i32]> {
        self.last_known_eligible_leader_replicas.as_deref()
    }
}
