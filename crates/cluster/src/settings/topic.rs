//! The settings in force for one topic.

use std::time::Duration;

use klamm_protocol::record::{Compression, MAX_DECOMPRESSED_BYTES, Rules, TimestampType};

use super::value::Values;

/// What happens to old records. With neither, they stay for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CleanupPolicy {
    pub delete: bool,
    pub compact: bool,
}

/// A topic's settings, with the broker's defaults filled in.
///
/// Fields are named after their keys, which the table describes. `None` is "no limit" or "never".
#[derive(Clone, Copy, Debug, PartialEq)]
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
