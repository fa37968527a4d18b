use std::time::Duration;

use tokio::time::Instant;

use super::batch::Receipt;
use super::sender::Request;
use crate::Summary;
use crate::metrics::Meter;

/// What a producer has done so far. Its connections count in
/// [`Client::metrics`](crate::Client::metrics).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProducerMetrics {
    /// The records that were acknowledged.
    pub records_delivered: u64,
    /// The records that failed, before or after they were buffered.
    pub records_failed: u64,
    /// How often a record was sent again.
    pub records_retried: u64,
    /// The records in each batch that was sent. Its `sum_per_second` is the rate of records.
    pub batch_records: Summary,
    /// The size of each batch that was sent, after compression.
    pub batch_bytes: Summary,
    /// Each batch's size after compression, divided by its size before.
    pub compression_ratio: Summary,
    /// The time from each batch's first record until it was sent.
    pub queue_time_ms: Summary,
    /// The time from each batch's first record until its acknowledgement or failure.
    pub delivery_latency_ms: Summary,
    /// Each pause that a broker's quota imposed.
    pub throttle_time_ms: Summary,
    /// `buffer.memory`.
    pub buffer_total_bytes: usize,
    /// How much of it is taken now.
    pub buffer_used_bytes: usize,
    /// The sends that wait for it now.
    pub buffer_waiters: usize,
    /// Each wait for it.
    pub buffer_wait_ms: Summary,
}

/// Touched for each batch, never for each record.
#[derive(Debug)]
pub(super) struct Meters {
    delivered: u64,
    pub(super) failed: u64,
    retried: u64,
    batch_records: Meter,
    batch_bytes: Meter,
    compression_ratio: Meter,
    queue_time_ms: Meter,
    delivery_latency_ms: Meter,
    pub(super) throttle_time_ms: Meter,
    buffer_wait_ms: Meter,
}

impl Meters {
    pub(super) fn new(window: Duration) -> Meters {
        let meter = || Meter::new(window);
        Meters {
            delivered: 0,
            failed: 0,
            retried: 0,
            batch_records: meter(),
            batch_bytes: meter(),
            compression_ratio: meter(),
            queue_time_ms: meter(),
            delivery_latency_ms: meter(),
            throttle_time_ms: meter(),
            buffer_wait_ms: meter(),
        }
    }

    pub(super) fn note_request(&mut self, request: &Request, now: Instant) {
        for batch in &request.batches {
            if batch.is_retry {
                self.retried += u64::from(batch.records);
                continue;
            }
            let bytes = batch.bytes.len() as f64;
            self.batch_records.record(batch.records.into(), now);
            self.batch_bytes.record(bytes, now);
            self.compression_ratio.record(bytes / batch.raw_bytes as f64, now);
            self.queue_time_ms.record(millis(now - batch.created), now);
        }
    }

    pub(super) fn note_end(&mut self, receipt: &Receipt, now: Instant) {
        self.delivery_latency_ms.record(millis(now - receipt.created), now);
        for part in receipt.completion.parts() {
            let total = if part.result.is_ok() { &mut self.delivered } else { &mut self.failed };
            *total += u64::from(part.count);
        }
    }

    pub(super) fn note_wait(&mut self, since: Instant, now: Instant) {
        self.buffer_wait_ms.record(millis(now - since), now);
    }

    pub(super) fn snapshot(&self, total: usize, used: usize, waiters: usize) -> ProducerMetrics {
        let now = Instant::now();
        ProducerMetrics {
            records_delivered: self.delivered,
            records_failed: self.failed,
            records_retried: self.retried,
            batch_records: self.batch_records.summary(now),
            batch_bytes: self.batch_bytes.summary(now),
            compression_ratio: self.compression_ratio.summary(now),
            queue_time_ms: self.queue_time_ms.summary(now),
            delivery_latency_ms: self.delivery_latency_ms.summary(now),
            throttle_time_ms: self.throttle_time_ms.summary(now),
            buffer_total_bytes: total,
            buffer_used_bytes: used,
            buffer_waiters: waiters,
            buffer_wait_ms: self.buffer_wait_ms.summary(now),
        }
    }
}

fn millis(span: Duration) -> f64 {
    span.as_secs_f64() * 1000.0
}
