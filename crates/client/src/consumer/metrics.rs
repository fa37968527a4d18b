use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::shared::State;
use crate::metrics::Meter;
use crate::{Summary, TopicPartition};

/// What a consumer is doing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConsumerMetrics {
    /// The records that each fetch brought, markers and aborted ones included.
    pub fetch_records: Summary,
    /// Their size, as they are stored.
    pub fetch_bytes: Summary,
    /// The time that each fetch took, with its wait for records.
    pub fetch_latency_ms: Summary,
    /// The time that each successful commit took.
    pub commit_latency_ms: Summary,
    /// The bytes that are held for the application now, decompressed ones included.
    pub buffer_used_bytes: usize,
    /// The assignments that the group has given it.
    pub rebalances: u64,
    /// Each assigned partition, with its [lag](super::ConsumerHandle::lag) if that is known.
    pub lag: BTreeMap<TopicPartition, Option<i64>>,
}

#[derive(Debug)]
pub(super) struct Meters {
    fetch_records: Meter,
    fetch_bytes: Meter,
    fetch_latency_ms: Meter,
    commit_latency_ms: Meter,
    pub(super) rebalances: u64,
}

impl Meters {
    pub(super) fn new(span: Duration) -> Meters {
        Meters {
            fetch_records: Meter::new(span),
            fetch_bytes: Meter::new(span),
            fetch_latency_ms: Meter::new(span),
            commit_latency_ms: Meter::new(span),
            rebalances: 0,
        }
    }

    pub(super) fn note_fetch(&mut self, bytes: usize, records: u64, from: Instant, now: Instant) {
        self.fetch_records.record(records as f64, now);
        self.fetch_bytes.record(bytes as f64, now);
        self.fetch_latency_ms.record((now - from).as_secs_f64() * 1000.0, now);
    }

    pub(super) fn note_commit(&mut self, from: Instant, now: Instant) {
        self.commit_latency_ms.record((now - from).as_secs_f64() * 1000.0, now);
    }
}

impl State {
    pub(super) fn metrics(&self, now: Instant) -> ConsumerMetrics {
        let State { meters, fetcher, .. } = self;
        ConsumerMetrics {
            fetch_records: meters.fetch_records.summary(now),
            fetch_bytes: meters.fetch_bytes.summary(now),
            fetch_latency_ms: meters.fetch_latency_ms.summary(now),
            commit_latency_ms: meters.commit_latency_ms.summary(now),
            buffer_used_bytes: fetcher.buffered_bytes(),
            rebalances: meters.rebalances,
            lag: fetcher.assigned().map(|name| (name.clone(), fetcher.lag(name))).collect(),
        }
    }
}
