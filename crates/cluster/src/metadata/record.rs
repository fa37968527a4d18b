//! The records that change the metadata. Their layouts are a file format: add, never alter.
//!
//! A record is its type (`i16`), its version (`i16`), then its fields.

use bytes::BytesMut;
use klamm_protocol::wire::{Message, Reader, Wire, Writer};
use klamm_protocol::{LeaderEpoch, NodeId, Offset, PartitionIndex, ProducerId, Uuid, wire_structs};

use super::quota::QuotaRecord;
use super::{MetadataError, ScramKey};

wire_structs! {
    /// Founds the cluster, or changes its feature level.
    ClusterRecord(0..=0, flexible 0) {
        cluster_id: Uuid [0..],
        feature_level: i16 [0..],
    }

    /// Adds a broker, or replaces its registration.
    BrokerRecord(0..=0, flexible 0) {
        node_id: NodeId [0..],
        epoch: i64 [0..],
        endpoints: Vec<EndpointEntry> [0..],
        rack: Option<String> [0..] null [0..],
        directories: Vec<Uuid> [0..],
        fenced: bool [0..],
        stopping: bool [0..],
        incarnation: Uuid [0..],
        max_feature_level: i16 [0..],
        min_in_sync: i32 [0..],
    }

    /// Removes a broker's registration.
    RemoveBrokerRecord(0..=0, flexible 0) {
        node_id: NodeId [0..],
    }

    EndpointEntry {
        listener: String [0..],
        host: String [0..],
        port: u16 [0..],
    }

    /// Adds a topic. Its partitions follow in the same batch.
    TopicRecord(0..=0, flexible 0) {
        name: String [0..],
        topic_id: Uuid [0..],
    }

    /// Adds a topic's next partition, or replaces the state of one that it has.
    PartitionRecord(0..=0, flexible 0) {
        topic_id: Uuid [0..],
        index: PartitionIndex [0..],
        replicas: Vec<NodeId> [0..],
        in_sync: Vec<NodeId> [0..],
        offline: Vec<NodeId> [0..],
        /// -1 for none.
        leader: i32 [0..],
        leader_epoch: LeaderEpoch [0..],
        partition_epoch: i32 [0..],
        min_in_sync: i32 [0..],
        eligible: Vec<NodeId> [0..],
        last_known: Vec<NodeId> [0..],
        log_ends: Vec<LogEndEntry> [0..],
        adding: Vec<NodeId> [0..],
        removing: Vec<NodeId> [0..],
    }

    LogEndEntry {
        node: NodeId [0..],
        /// -1 for none.
        epoch: i32 [0..],
        end: Offset [0..],
    }

    /// Removes a topic, with its partitions and settings.
    RemoveTopicRecord(0..=0, flexible 0) {
        topic_id: Uuid [0..],
    }

    /// In a snapshot: the topics that were deleted most recently, oldest first.
    DeletedTopicsRecord(0..=0, flexible 0) {
        topic_ids: Vec<Uuid> [0..],
    }

    /// Replaces all of a topic's own settings.
    TopicConfigsRecord(0..=0, flexible 0) {
        topic_id: Uuid [0..],
        configs: Vec<ConfigEntry> [0..],
    }

    /// Replaces all the dynamic settings of one broker, or those that all brokers share.
    BrokerConfigsRecord(0..=0, flexible 0) {
        /// -1 for all brokers.
        node_id: i32 [0..],
        configs: Vec<ConfigEntry> [0..],
    }

    /// Replaces all of a group's own settings. The group need not exist.
    GroupConfigsRecord(0..=0, flexible 0) {
        group_id: String [0..],
        configs: Vec<ConfigEntry> [0..],
    }

    ConfigEntry {
        name: String [0..],
        value: String [0..],
    }

    /// Adds some ACLs, and removes others.
    AclsRecord(0..=0, flexible 0) {
        added: Vec<AclEntry> [0..],
        removed: Vec<AclEntry> [0..],
    }

    /// The numbers are Kafka's.
    AclEntry {
        resource_type: i8 [0..],
        pattern_type: i8 [0..],
        name: String [0..],
        principal: String [0..],
        host: String [0..],
        operation: i8 [0..],
        permission: i8 [0..],
    }

    /// Adds a user's credential for one SCRAM mechanism, or replaces it.
    ScramRecord(0..=0, flexible 0) {
        user: String [0..],
        /// 1 for SHA-256, and 2 for SHA-512.
        mechanism: i8 [0..],
        iterations: i32 [0..],
        salt: ScramKey [0..],
        stored_key: ScramKey [0..],
        server_key: ScramKey [0..],
    }

    /// Removes one.
    RemoveScramRecord(0..=0, flexible 0) {
        user: String [0..],
        mechanism: i8 [0..],
    }

    /// Marks every producer id below `next` as handed out.
    ProducerIdsRecord(0..=0, flexible 0) {
        next: ProducerId [0..],
    }

    /// Counts as the record at `offset`, past any that a forced recovery may have lost.
    SkipRecord(0..=0, flexible 0) {
        offset: i64 [0..],
    }
}

macro_rules! records {
    ($($kind:literal => $variant:ident($record:ident),)*) => {
        /// One change to the metadata.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum Record {
            $($variant($record),)*
        }

        $(impl From<$record> for Record {
            fn from(record: $record) -> Record {
                Record::$variant(record)
            }
        })*

        impl Record {
            pub(super) fn encode(&self, out: &mut BytesMut) {
                let mut writer = Writer::new(out);
                match self {
                    $(Record::$variant(record) => {
                        let version = *$record::VERSIONS.end();
                        i16::write(&$kind, &mut writer);
                        version.write(&mut writer);
                        record.encode_to(&mut writer, version);
                    })*
                }
            }

            pub(super) fn decode(reader: &mut Reader<'_>) -> Result<Record, MetadataError> {
                let (kind, version) = (i16::read(reader)?, i16::read(reader)?);
                match kind {
                    $($kind if $record::VERSIONS.contains(&version) => {
                        Ok($record::decode_from(reader, version)?.into())
                    })*
                    _ => Err(MetadataError::NewerRecord { kind, version }),
                }
            }
        }
    };
}

records! {
    0 => Cluster(ClusterRecord),
    1 => Broker(BrokerRecord),
    2 => Topic(TopicRecord),
    3 => Partition(PartitionRecord),
    4 => RemoveTopic(RemoveTopicRecord),
    5 => TopicConfigs(TopicConfigsRecord),
    6 => BrokerConfigs(BrokerConfigsRecord),
    7 => ProducerIds(ProducerIdsRecord),
    8 => DeletedTopics(DeletedTopicsRecord),
    9 => RemoveBroker(RemoveBrokerRecord),
    10 => Skip(SkipRecord),
    11 => GroupConfigs(GroupConfigsRecord),
    40 => Scram(ScramRecord),
    41 => RemoveScram(RemoveScramRecord),
    45 => Acls(AclsRecord),
    50 => Quota(QuotaRecord),
}

impl ConfigEntry {
    pub(crate) fn list<'a>(
        configs: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) -> Vec<ConfigEntry> {
        let entry = |(name, value): (&String, &String)| ConfigEntry {
            name: name.clone(),
            value: value.clone(),
        };
        configs.into_iter().map(entry).collect()
    }
}
