//! The settings in force for one topic.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::record::{Compression, MAX_DECOMPRESSED_BYTES, Rules, TimestampType};
use klamm_protocol::{NodeId, PartitionIndex};

use super::value::{Value, Values};
use super::{Configs, table};

/// What happens to old records. With neither, they stay for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CleanupPolicy {
    pub delete: bool,
    pub compact: bool,
}

/// The replicas of a topic whose copying counts against a broker's throttled rate.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ThrottledReplicas {
    all: bool,
    listed: Arc<BTreeSet<(PartitionIndex, NodeId)>>,
}

impl ThrottledReplicas {
    fn new(items: &[String]) -> ThrottledReplicas {
        let pair = |item: &String| {
            let (index, node) = item.split_once(':')?;
            Some((PartitionIndex(index.parse().ok()?), NodeId(node.parse().ok()?)))
        };
        let listed = Arc::new(items.iter().filter_map(pair).collect());
        ThrottledReplicas { all: items == ["*"], listed }
    }

    pub fn covers(&self, index: PartitionIndex, node: NodeId) -> bool {
        self.all || self.listed.contains(&(index, node))
    }
}

/// The two settings of a topic that the controller acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ElectionPolicy {
    pub min_insync_replicas: usize,
    pub unclean_leader_election_enable: bool,
}

impl ElectionPolicy {
    /// Both have the same name on a broker as on a topic. The first source that has one wins.
    pub(super) fn new(sources: [&Configs; 3]) -> ElectionPolicy {
        let value = |name: &str| {
            let key = table::broker_key(name)?;
            let given = sources.iter().find_map(|source| key.parse(source.get(name)?).ok());
            given.or_else(|| key.default_value())
        };
        ElectionPolicy {
            min_insync_replicas: match value("min.insync.replicas") {
                Some(Value::Integer(count)) => count as usize,
                other => unreachable!("the table gives min.insync.replicas {other:?}"),
            },
            unclean_leader_election_enable: value("unclean.leader.election.enable")
                == Some(Value::Boolean(true)),
        }
    }
}

/// A topic's settings, with the broker's defaults filled in.
///
/// Fields are named after their keys, which the table describes. `None` is "no limit" or "never".
#[derive(Clone, Debug, PartialEq)]
pub struct TopicSettings {
    pub cleanup_policy: CleanupPolicy,
    /// None keeps the producer's codec.
    pub compression_type: Option<Compression>,
    /// None is the codec's own default.
    pub compression_gzip_level: Option<i32>,
    pub compression_zstd_level: i32,
    pub delete_retention: Duration,
    pub flush_messages: Option<u64>,
    /// `flush.ms`.
    pub flush_interval: Option<Duration>,
    pub index_interval_bytes: u64,
    pub max_compaction_lag: Option<Duration>,
    pub min_compaction_lag: Duration,
    /// Never above [`MAX_DECOMPRESSED_BYTES`].
    pub max_decompressed_message_bytes: usize,
    pub max_message_bytes: usize,
    pub message_timestamp_type: TimestampType,
    pub message_timestamp_before_max: Option<Duration>,
    pub message_timestamp_after_max: Option<Duration>,
    pub min_cleanable_dirty_ratio: f64,
    pub min_insync_replicas: usize,
    pub unclean_leader_election_enable: bool,
    /// `leader.replication.throttled.replicas`.
    pub leader_throttled: ThrottledReplicas,
    /// `follower.replication.throttled.replicas`.
    pub follower_throttled: ThrottledReplicas,
    pub retention_bytes: Option<u64>,
    pub retention: Option<Duration>,
    /// `internal.segment.bytes` if that is set.
    pub segment_bytes: u64,
    pub segment_index_bytes: u64,
    pub segment_jitter: Duration,
    /// `segment.ms`.
    pub segment_age: Duration,
    /// The broker's: no topic has its own.
    pub producer_id_expiration: Duration,
}

impl TopicSettings {
    pub(super) fn new(values: &Values, producer_id_expiration: Duration) -> TopicSettings {
        let has_policy = |word: &str| values.list("cleanup.policy").iter().any(|item| item == word);
        TopicSettings {
            cleanup_policy: CleanupPolicy {
                delete: has_policy("delete"),
                compact: has_policy("compact"),
            },
            compression_type: match values.text("compression.type") {
                Some("uncompressed") => Some(Compression::None),
                Some("gzip") => Some(Compression::Gzip),
                Some("snappy") => Some(Compression::Snappy),
                Some("lz4") => Some(Compression::Lz4),
                Some("zstd") => Some(Compression::Zstd),
                _ => None,
            },
            compression_gzip_level: values.integer_if("compression.gzip.level", |level| level > 0),
            compression_zstd_level: values.integer("compression.zstd.level"),
            delete_retention: values.millis("delete.retention.ms"),
            flush_messages: values.limit("flush.messages"),
            flush_interval: values.millis_limit("flush.ms"),
            index_interval_bytes: values.integer("index.interval.bytes"),
            max_compaction_lag: values.millis_limit("max.compaction.lag.ms"),
            min_compaction_lag: values.millis("min.compaction.lag.ms"),
            max_decompressed_message_bytes: MAX_DECOMPRESSED_BYTES
                .min(values.integer("max.decompressed.message.bytes")),
            max_message_bytes: values.integer("max.message.bytes"),
            message_timestamp_type: match values.text("message.timestamp.type") {
                Some("LogAppendTime") => TimestampType::LogAppendTime,
                _ => TimestampType::CreateTime,
            },
            message_timestamp_before_max: values.millis_limit("message.timestamp.before.max.ms"),
            message_timestamp_after_max: values.millis_limit("message.timestamp.after.max.ms"),
            min_cleanable_dirty_ratio: values.double("min.cleanable.dirty.ratio"),
            min_insync_replicas: values.integer("min.insync.replicas"),
            unclean_leader_election_enable: values.boolean("unclean.leader.election.enable"),
            leader_throttled: ThrottledReplicas::new(
                values.list("leader.replication.throttled.replicas"),
            ),
            follower_throttled: ThrottledReplicas::new(
                values.list("follower.replication.throttled.replicas"),
            ),
            retention_bytes: values.limit("retention.bytes"),
            retention: values.millis_limit("retention.ms"),
            segment_bytes: values
                .limit("internal.segment.bytes")
                .unwrap_or_else(|| values.integer("segment.bytes")),
            segment_index_bytes: values.integer("segment.index.bytes"),
            segment_jitter: values.millis("segment.jitter.ms"),
            segment_age: values.millis("segment.ms"),
            producer_id_expiration,
        }
    }

    /// What this topic asks of a producer's batch.
    pub fn rules(&self) -> Rules {
        Rules {
            max_batch_bytes: self.max_message_bytes,
            max_decompressed_bytes: self.max_decompressed_message_bytes,
            compression: self.compression_type,
            compression_level: match self.compression_type {
                Some(Compression::Gzip) => self.compression_gzip_level,
                Some(Compression::Zstd) => Some(self.compression_zstd_level),
                _ => None,
            },
            timestamp_type: self.message_timestamp_type,
            timestamp_before_max: self.message_timestamp_before_max.unwrap_or(Duration::MAX),
            timestamp_after_max: self.message_timestamp_after_max.unwrap_or(Duration::MAX),
            needs_keys: self.cleanup_policy.compact,
        }
    }
}
