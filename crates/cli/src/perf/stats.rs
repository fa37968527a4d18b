//! Counts and latencies over a stretch of time.

use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use serde_json::{Value, json};

pub(super) const MIB: f64 = (1 << 20) as f64;
/// Longer latencies count as this in the percentiles.
const MAX_MICROS: u64 = 24 * 3600 * 1_000_000;

/// How much there is of something in each second. Nothing, if no time has passed.
pub(super) fn per_second(amount: f64, span: Duration) -> f64 {
    if span.is_zero() { 0.0 } else { amount / span.as_secs_f64() }
}

pub(super) fn millis(span: Duration) -> f64 {
    span.as_nanos() as f64 / 1e6
}

#[derive(Debug)]
pub(super) struct Stats {
    pub(super) start: Instant,
    pub(super) count: u64,
    bytes: u64,
    sum: Duration,
    max: Duration,
    /// To three significant digits.
    micros: Histogram<u64>,
}

impl Stats {
    pub(super) fn new(start: Instant) -> Stats {
        let micros = Histogram::new_with_max(MAX_MICROS, 3).expect("the bounds are valid");
        Stats { start, count: 0, bytes: 0, sum: Duration::ZERO, max: Duration::ZERO, micros }
    }

    #[inline]
    pub(super) fn record(&mut self, latency: Duration, bytes: usize) {
        self.count += 1;
        self.bytes += bytes as u64;
        self.sum += latency;
        self.max = self.max.max(latency);
        self.micros.saturating_record(latency.as_micros() as u64);
    }

    pub(super) fn mean_ms(&self) -> f64 {
        millis(self.sum) / self.count.max(1) as f64
    }

    pub(super) fn percentile_ms(&self, percentile: f64) -> f64 {
        (self.micros.value_at_percentile(percentile) as f64 / 1e3).min(millis(self.max))
    }

    /// Records and MiB each second.
    fn rates(&self, end: Instant) -> [f64; 2] {
        [self.count as f64, self.bytes as f64 / MIB].map(|all| per_second(all, end - self.start))
    }

    /// The line of Kafka's producer tool for one interval.
    pub(super) fn window_line(&self, end: Instant) -> String {
        let (count, [records, mib]) = (self.count, self.rates(end));
        format!(
            "{count} records sent, {records:.1} records/sec ({mib:.2} MB/sec), \
             {:.1} ms avg latency, {:.1} ms max latency.",
            self.mean_ms(),
            millis(self.max)
        )
    }

    /// Its line for a whole run, or for the part of it that `qualifier` names.
    pub(super) fn total_line(&self, qualifier: &str, end: Instant) -> String {
        let (count, [records, mib]) = (self.count, self.rates(end));
        let [p50, p95, p99, p999] = [50.0, 95.0, 99.0, 99.9].map(|p| self.percentile_ms(p) as u64);
        format!(
            "{count}{qualifier} records sent, {records:.6} records/sec ({mib:.2} MB/sec), \
             {:.2} ms avg latency, {:.2} ms max latency, \
             {p50} ms 50th, {p95} ms 95th, {p99} ms 99th, {p999} ms 99.9th.",
            self.mean_ms(),
            millis(self.max)
        )
    }

    pub(super) fn json(&self, kind: &str, end: Instant) -> Value {
        let [records, mib] = self.rates(end);
        let latency = json!({
            "mean": self.mean_ms(), "max": millis(self.max),
            "p50": self.percentile_ms(50.0), "p95": self.percentile_ms(95.0),
            "p99": self.percentile_ms(99.0), "p999": self.percentile_ms(99.9),
        });
        json!({
            "type": kind, "records": self.count, "bytes": self.bytes,
            "seconds": (end - self.start).as_secs_f64(), "records_per_second": records,
            "mib_per_second": mib, "latency_ms": latency,
        })
    }
}
