//! The settings that a log acts on.

use std::time::Duration;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// A log's settings. The defaults are Kafka's.
#[derive(Clone, Debug, PartialEq)]
pub struct LogConfig {
    /// `segment.bytes`. No segment grows past 2 GiB, whatever this says.
    pub segment_bytes: u64,
    /// `segment.ms`
    pub segment_time: Duration,
    /// `segment.jitter.ms`. Each segment's share follows from its folder's name and base offset.
    pub segment_jitter: Duration,
    /// `segment.index.bytes`
    pub index_bytes: u64,
    /// `index.interval.bytes`
    pub index_interval_bytes: u64,
    /// `retention.ms`; none for no limit.
    pub retention_time: Option<Duration>,
    /// `retention.bytes`; none for no limit.
    pub retention_bytes: Option<u64>,
    /// Whether `cleanup.policy` has `delete`.
    pub delete: bool,
    /// Whether `cleanup.policy` has `compact`.
    pub compact: bool,
    /// `delete.retention.ms`
    pub delete_retention: Duration,
    /// `min.compaction.lag.ms`
    pub min_compaction_lag: Duration,
    /// `max.compaction.lag.ms`
    pub max_compaction_lag: Duration,
    /// `min.cleanable.dirty.ratio`
    pub min_cleanable_ratio: f64,
    /// `producer.id.expiration.ms`
    pub producer_id_expiration: Duration,
}

impl Default for LogConfig {
    fn default() -> LogConfig {
        LogConfig {
            segment_bytes: 1 << 30,
            segment_time: 7 * DAY,
            segment_jitter: Duration::ZERO,
            index_bytes: 10 << 20,
            index_interval_bytes: 4096,
            retention_time: Some(7 * DAY),
            retention_bytes: None,
            delete: true,
            compact: false,
            delete_retention: DAY,
            min_compaction_lag: Duration::ZERO,
            max_compaction_lag: Duration::from_millis(i64::MAX as u64),
            min_cleanable_ratio: 0.5,
            producer_id_expiration: DAY,
        }
    }
}
