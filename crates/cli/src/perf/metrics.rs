//! `--print-metrics`: those of Java's metrics that the client keeps, in Kafka's table.

use anyhow::Result;
use klamm::ClientMetrics;
use klamm::consumer::ConsumerMetrics;
use klamm::producer::ProducerMetrics;
use serde_json::{Map, Value, json};

use crate::output::{Format, Output, plain};

/// Each name starts with its group.
#[derive(Debug)]
pub(super) struct Metrics(Vec<(String, f64)>);

impl Metrics {
    pub(super) fn of_producer(client: &ClientMetrics, own: &ProducerMetrics) -> Metrics {
        let own = [
            ("batch-size-avg", own.batch_bytes.mean),
            ("batch-size-max", own.batch_bytes.max),
            ("buffer-available-bytes", (own.buffer_total_bytes - own.buffer_used_bytes) as f64),
            ("buffer-total-bytes", own.buffer_total_bytes as f64),
            ("bufferpool-wait-time-ns-total", own.buffer_wait_ms.sum * 1e6),
            ("compression-rate-avg", own.compression_ratio.mean),
            ("produce-throttle-time-avg", own.throttle_time_ms.mean),
            ("produce-throttle-time-max", own.throttle_time_ms.max),
            ("record-error-total", own.records_failed as f64),
            ("record-queue-time-avg", own.queue_time_ms.mean),
            ("record-queue-time-max", own.queue_time_ms.max),
            ("record-retry-total", own.records_retried as f64),
            ("record-send-rate", own.batch_records.sum_per_second),
            ("record-send-total", own.records_delivered as f64),
        ];
        Metrics(Vec::new()).and("producer-metrics", &own).and("producer-metrics", &network(client))
    }

    pub(super) fn of_consumer(client: &ClientMetrics, own: &ConsumerMetrics) -> Metrics {
        let group = [
            ("assigned-partitions", own.lag.len() as f64),
            ("commit-latency-avg", own.commit_latency_ms.mean),
            ("commit-total", own.commit_latency_ms.count as f64),
            ("rebalance-total", own.rebalances as f64),
        ];
        let fetches = [
            ("bytes-consumed-rate", own.fetch_bytes.sum_per_second),
            ("bytes-consumed-total", own.fetch_bytes.sum),
            ("fetch-latency-avg", own.fetch_latency_ms.mean),
            ("fetch-latency-max", own.fetch_latency_ms.max),
            ("fetch-size-avg", own.fetch_bytes.mean),
            ("fetch-size-max", own.fetch_bytes.max),
            ("fetch-total", own.fetch_latency_ms.count as f64),
            ("records-consumed-rate", own.fetch_records.sum_per_second),
            ("records-consumed-total", own.fetch_records.sum),
        ];
        Metrics(Vec::new())
            .and("consumer-coordinator-metrics", &group)
            .and("consumer-fetch-manager-metrics", &fetches)
            .and("consumer-metrics", &network(client))
    }

    fn and(mut self, group: &str, more: &[(&str, f64)]) -> Metrics {
        self.0.extend(more.iter().map(|(name, value)| (format!("{group}:{name}"), *value)));
        self
    }

    pub(super) fn print(mut self, client_id: &str, format: Format, out: &mut Output) -> Result<()> {
        if format.json {
            let all: Map<String, Value> = self.0.into_iter().map(|(k, v)| (k, v.into())).collect();
            return Ok(out.json(&json!({"type": "metrics", "metrics": all}))?);
        }
        self.0.sort_by(|(a, _), (b, _)| a.cmp(b));
        let tags = format!(":{{client-id={}}}", plain(client_id));
        let width = self.0.iter().map(|(name, _)| name.len() + tags.len()).max().unwrap_or(0);
        out.line(format_args!("\n{:width$}   Value", "Metric Name"))?;
        for (name, value) in self.0 {
            out.line(format_args!("{:width$} : {value:.3}", name + &tags))?;
        }
        Ok(())
    }
}

fn network(client: &ClientMetrics) -> [(&'static str, f64); 8] {
    [
        ("connection-count", client.connections as f64),
        ("connection-creation-total", client.connections_made as f64),
        ("incoming-byte-total", client.response_bytes.sum),
        ("outgoing-byte-total", client.request_bytes.sum),
        ("request-latency-avg", client.request_latency_ms.mean),
        ("request-latency-max", client.request_latency_ms.max),
        ("request-size-avg", client.request_bytes.mean),
        ("request-total", client.request_bytes.count as f64),
    ]
}
