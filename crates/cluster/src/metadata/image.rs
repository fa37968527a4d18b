//! The metadata at one offset.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use klamm_protocol::{NodeId, ProducerId, Uuid};

use super::quota::Quotas;
use super::record::{
    AclEntry, AclsRecord, BrokerConfigsRecord, BrokerRecord, ClusterRecord, ConfigEntry,
    DeletedTopicsRecord, GroupConfigsRecord, PartitionRecord, ProducerIdsRecord,
    TopicConfigsRecord, TopicRecord,
};
use super::{Batch, Broker, FEATURE_LEVEL, MetadataError, Record, ScramUsers, Topic};
use crate::acl::{Acl, Acls};

type Configs = BTreeMap<String, String>;

/// As many as one request can create.
const MAX_DELETED_TOPICS: usize = 10_000;

static NO_CONFIGS: Configs = Configs::new();

/// The result of applying the first [`offset`](Image::offset) records.
///
/// A clone shares everything, and applying records to it copies only what they touch. So a topic
/// that did not change between two images is the same `Arc` in both.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Image {
    offset: i64,
    cluster_id: Uuid,
    feature_level: i16,
    brokers: Arc<BTreeMap<NodeId, Broker>>,
    topics: Arc<BTreeMap<Arc<str>, Arc<Topic>>>,
    topic_names: Arc<BTreeMap<Uuid, Arc<str>>>,
    /// Those that all brokers share stand under `None`.
    configs: Arc<BTreeMap<Option<NodeId>, Configs>>,
    acls: Arc<Acls>,
    scram_users: Arc<ScramUsers>,
    quotas: Arc<Quotas>,
    group_configs: Arc<BTreeMap<String, Configs>>,
    deleted_topics: Arc<VecDeque<Uuid>>,
    partition_count: usize,
    replica_count: usize,
    next_producer_id: ProducerId,
}

impl Image {
    /// How many records have been applied since the cluster was founded, plus what recoveries
    /// have skipped.
    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// Whether the quorum was ever recovered by force, so that changes may be missing.
    pub fn may_have_gaps(&self) -> bool {
        self.offset >= super::RECOVERY_LEAP
    }

    /// Zero until the cluster is founded.
    pub fn cluster_id(&self) -> Uuid {
        self.cluster_id
    }

    pub fn feature_level(&self) -> i16 {
        self.feature_level
    }

    /// In the order of their ids, fenced ones included.
    pub fn brokers(&self) -> impl ExactSizeIterator<Item = &Broker> + Clone {
        self.brokers.values()
    }

    pub fn broker(&self, id: NodeId) -> Option<&Broker> {
        self.brokers.get(&id)
    }

    /// Whether the broker is registered and not fenced.
    pub fn is_live(&self, id: NodeId) -> bool {
        self.broker(id).is_some_and(|broker| !broker.fenced)
    }

    /// Whether it is live, and registered in this broker epoch.
    pub fn is_live_in(&self, id: NodeId, epoch: i64) -> bool {
        self.broker(id).is_some_and(|broker| broker.epoch == epoch && !broker.fenced)
    }

    /// In the order of their names.
    pub fn topics(&self) -> impl ExactSizeIterator<Item = &Arc<Topic>> + Clone {
        self.topics.values()
    }

    pub fn topic(&self, name: &str) -> Option<&Arc<Topic>> {
        self.topics.get(name)
    }

    pub fn topic_by_id(&self, id: Uuid) -> Option<&Arc<Topic>> {
        self.topic(self.topic_names.get(&id)?)
    }

    /// Whether the topic is among the latest that were deleted. Its absence alone is no reason to
    /// remove its data: the metadata may have been restored from an older backup.
    pub fn was_deleted(&self, id: Uuid) -> bool {
        self.deleted_topics.contains(&id)
    }

    pub fn acls(&self) -> &Arc<Acls> {
        &self.acls
    }

    /// The partitions of all topics together.
    pub fn partition_count(&self) -> usize {
        self.partition_count
    }

    /// The replicas of all partitions together.
    pub fn replica_count(&self) -> usize {
        self.replica_count
    }

    pub fn scram_users(&self) -> &ScramUsers {
        &self.scram_users
    }

    /// The dynamic settings that all brokers share.
    pub fn cluster_configs(&self) -> &Configs {
        self.configs.get(&None).unwrap_or(&NO_CONFIGS)
    }

    pub fn quotas(&self) -> &Quotas {
        &self.quotas
    }

    /// The dynamic settings of one broker.
    pub fn broker_configs(&self, id: NodeId) -> &Configs {
        self.configs.get(&Some(id)).unwrap_or(&NO_CONFIGS)
    }

    pub fn group_configs(&self, group_id: &str) -> &Configs {
        self.group_configs.get(group_id).unwrap_or(&NO_CONFIGS)
    }

    /// The groups that have settings of their own.
    pub fn configured_groups(&self) -> impl ExactSizeIterator<Item = &String> {
        self.group_configs.keys()
    }

    /// Where the next block of producer ids starts.
    pub fn next_producer_id(&self) -> ProducerId {
        self.next_producer_id
    }

    /// Applies one record. After an error the metadata cannot be trusted, and the node must stop.
    pub fn apply(&mut self, record: impl Into<Record>) -> Result<(), MetadataError> {
        match record.into() {
            Record::Cluster(record) => {
                if record.feature_level > FEATURE_LEVEL {
                    return Err(MetadataError::NewerFeatureLevel(record.feature_level));
                }
                (self.cluster_id, self.feature_level) = (record.cluster_id, record.feature_level);
            }
            Record::Broker(record) => {
                Arc::make_mut(&mut self.brokers).insert(record.node_id, record.into());
            }
            Record::RemoveBroker(record) => {
                Arc::make_mut(&mut self.brokers).remove(&record.node_id);
            }
            Record::Quota(record) => Arc::make_mut(&mut self.quotas).apply(record),
            Record::Skip(record) => self.offset = self.offset.max(record.offset),
            Record::Acls(record) => self.change_acls(record)?,
            Record::Scram(record) => Arc::make_mut(&mut self.scram_users).set(record),
            Record::RemoveScram(record) => {
                Arc::make_mut(&mut self.scram_users).remove(&record.user, record.mechanism);
            }
            Record::Topic(record) => self.add_topic(record)?,
            Record::Partition(record) => self.set_partition(record)?,
            Record::RemoveTopic(record) => self.remove_topic(record.topic_id)?,
            Record::DeletedTopics(record) => {
                self.deleted_topics = Arc::new(record.topic_ids.into())
            }
            Record::TopicConfigs(record) => {
                self.topic_mut(record.topic_id)?.configs = configs(record.configs);
            }
            Record::BrokerConfigs(record) => {
                let all = Arc::make_mut(&mut self.configs);
                let owner = NodeId::from_wire(record.node_id);
                if record.configs.is_empty() {
                    all.remove(&owner);
                } else {
                    all.insert(owner, configs(record.configs));
                }
            }
            Record::GroupConfigs(record) => {
                let all = Arc::make_mut(&mut self.group_configs);
                if record.configs.is_empty() {
                    all.remove(&record.group_id);
                } else {
                    all.insert(record.group_id, configs(record.configs));
                }
            }
            Record::ProducerIds(record) => self.next_producer_id = record.next,
        }
        self.offset += 1;
        Ok(())
    }

    /// The fewest records from which [`Image::restore`] rebuilds this image.
    pub fn snapshot(&self) -> Batch {
        let Image { cluster_id, feature_level, .. } = *self;
        let mut records: Vec<Record> = vec![
            ClusterRecord { cluster_id, feature_level }.into(),
            ProducerIdsRecord { next: self.next_producer_id }.into(),
            DeletedTopicsRecord { topic_ids: self.deleted_topics.iter().copied().collect() }.into(),
        ];
        records.extend(self.brokers().map(|broker| BrokerRecord::from(broker.clone()).into()));
        for (owner, configs) in self.configs.iter() {
            let (node_id, configs) = (NodeId::to_wire(*owner), ConfigEntry::list(configs));
            records.push(BrokerConfigsRecord { node_id, configs }.into());
        }
        if self.acls.count() > 0 {
            let added = self.acls.iter().map(|acl| AclEntry::from(&acl)).collect();
            records.push(AclsRecord { added, removed: Vec::new() }.into());
        }
        records.extend(self.scram_users.iter().cloned().map(Record::from));
        records.extend(self.quotas.records().map(Record::from));
        for (group_id, configs) in self.group_configs.iter() {
            let (group_id, configs) = (group_id.clone(), ConfigEntry::list(configs));
            records.push(GroupConfigsRecord { group_id, configs }.into());
        }
        for topic in self.topics() {
            let topic_id = topic.id;
            records.push(TopicRecord { name: topic.name.clone(), topic_id }.into());
            if !topic.configs.is_empty() {
                let configs = ConfigEntry::list(&topic.configs);
                records.push(TopicConfigsRecord { topic_id, configs }.into());
            }
            for (index, state) in topic.indexed_partitions() {
                records.push(state.clone().into_record(topic_id, index).into());
            }
        }
        Batch { offset: self.offset, records }
    }

    pub fn restore(snapshot: Batch) -> Result<Image, MetadataError> {
        let mut image = Image::default();
        snapshot.records.into_iter().try_for_each(|record| image.apply(record))?;
        Ok(Image { offset: snapshot.offset, ..image })
    }

    fn change_acls(&mut self, record: AclsRecord) -> Result<(), MetadataError> {
        let read =
            |it: AclEntry| Acl::try_from(it).map_err(|why| MetadataError::Malformed(why.message));
        let acls = Arc::make_mut(&mut self.acls);
        record.removed.into_iter().try_for_each(|it| read(it).map(|acl| acls.remove(&acl)))?;
        record.added.into_iter().try_for_each(|it| read(it).map(|acl| acls.insert(acl)))
    }

    fn add_topic(&mut self, record: TopicRecord) -> Result<(), MetadataError> {
        let TopicRecord { name, topic_id: id } = record;
        if self.topic(&name).is_some() || self.topic_names.contains_key(&id) {
            return Err(MetadataError::Inconsistent(format!("topic {name:?} ({id}) exists")));
        }
        let key = Arc::<str>::from(name.as_str());
        let topic = Topic { name, id, configs: Configs::new(), partitions: Vec::new() };
        Arc::make_mut(&mut self.topic_names).insert(id, key.clone());
        Arc::make_mut(&mut self.topics).insert(key, Arc::new(topic));
        Ok(())
    }

    fn set_partition(&mut self, record: PartitionRecord) -> Result<(), MetadataError> {
        let PartitionRecord { topic_id, index, .. } = record;
        let added = record.replicas.len();
        let partitions = &mut self.topic_mut(topic_id)?.partitions;
        match usize::try_from(index.0) {
            Ok(index) if index < partitions.len() => {
                let old = std::mem::replace(&mut partitions[index], record.into());
                self.replica_count -= old.replicas.len();
            }
            Ok(index) if index == partitions.len() => {
                partitions.push(record.into());
                self.partition_count += 1;
            }
            _ => {
                let cause = format!("partition {index} would leave a gap in topic {topic_id}");
                return Err(MetadataError::Inconsistent(cause));
            }
        }
        self.replica_count += added;
        Ok(())
    }

    fn remove_topic(&mut self, id: Uuid) -> Result<(), MetadataError> {
        let name = Arc::make_mut(&mut self.topic_names).remove(&id);
        let topic = name.and_then(|name| Arc::make_mut(&mut self.topics).remove(&name));
        let topic = topic.ok_or_else(|| no_topic(id))?;
        self.partition_count -= topic.partitions.len();
        self.replica_count -= topic.partitions.iter().map(|it| it.replicas.len()).sum::<usize>();
        let deleted = Arc::make_mut(&mut self.deleted_topics);
        if deleted.len() >= MAX_DELETED_TOPICS {
            deleted.pop_front();
        }
        deleted.push_back(id);
        Ok(())
    }

    fn topic_mut(&mut self, id: Uuid) -> Result<&mut Topic, MetadataError> {
        let name = self.topic_names.get(&id);
        let topic = name.and_then(|name| Arc::make_mut(&mut self.topics).get_mut(name));
        topic.map(Arc::make_mut).ok_or_else(|| no_topic(id))
    }
}

fn no_topic(id: Uuid) -> MetadataError {
    MetadataError::Inconsistent(format!("there is no topic {id}"))
}

fn configs(entries: Vec<ConfigEntry>) -> Configs {
    entries.into_iter().map(|entry| (entry.name, entry.value)).collect()
}
