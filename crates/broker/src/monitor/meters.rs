//! What is counted as requests pass.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use klamm_cluster::metadata::quota::Flow;
use klamm_net::BoxFuture;
use klamm_protocol::ApiKey;
use prometheus_client::encoding::{EncodeLabelSet, LabelSetEncoder};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use tokio::time::Instant;

use crate::handlers::{Fault, Outcome};
use crate::server::{Dismissal, Reply};

const LATENCY_BUCKETS_SECONDS: [f64; 14] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0];

type Label = [(&'static str, &'static str); 1];
type Handler = BoxFuture<'static, Result<Outcome, Fault>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Api(ApiKey);

impl EncodeLabelSet for Api {
    fn encode(&self, encoder: &mut LabelSetEncoder<'_>) -> std::fmt::Result {
        [("api", format!("{:?}", self.0))].encode(encoder)
    }
}

#[derive(Debug)]
pub(crate) struct Meters {
    latency: Family<Api, Histogram>,
    request_bytes: Family<Api, Counter>,
    response_bytes: Family<Api, Counter>,
    throttled: Family<Label, Counter>,
    throttled_seconds: Family<Label, Counter<f64>>,
    dismissed: Family<Label, Counter>,
}

impl Meters {
    pub(crate) fn new() -> Meters {
        let meters = Meters {
            latency: Family::new_with_constructor(|| Histogram::new(LATENCY_BUCKETS_SECONDS)),
            request_bytes: Family::default(),
            response_bytes: Family::default(),
            throttled: Family::default(),
            throttled_seconds: Family::default(),
            dismissed: Family::default(),
        };
        // A counter that starts at 0 shows its first rise.
        for flow in Flow::ALL {
            drop(meters.throttled.get_or_create(&[("quota", flow.key())]));
            drop(meters.throttled_seconds.get_or_create(&[("quota", flow.key())]));
        }
        for why in Dismissal::ALL {
            drop(meters.dismissed.get_or_create(&[("reason", why.label())]));
        }
        meters
    }

    pub(super) fn register(&self, page: &mut Registry) {
        let help = "From a request's arrival, or its turn, until its reply is ready";
        page.register("request_duration_seconds", help, self.latency.clone());
        page.register("request_bytes", "Bytes received in requests", self.request_bytes.clone());
        page.register("response_bytes", "Bytes of replies", self.response_bytes.clone());
        page.register("throttled_requests", "Requests over a quota", self.throttled.clone());
        let help = "The pauses that quotas have imposed";
        page.register("throttled_seconds", help, self.throttled_seconds.clone());
        let help = "Connections that the broker refused or closed";
        page.register("connections_dismissed", help, self.dismissed.clone());
    }

    /// Follows a request until its reply is ready.
    pub(crate) fn follow(
        self: Arc<Self>,
        (key, request_bytes): (ApiKey, usize),
        handler: Handler,
    ) -> Handler {
        let (api, started) = (Api(key), Instant::now());
        self.request_bytes.get_or_create(&api).inc_by(request_bytes as u64);
        let finish = move |reply: Option<&Reply>| {
            self.latency.get_or_create(&api).observe(started.elapsed().as_secs_f64());
            self.response_bytes.get_or_create(&api).inc_by(reply.map_or(0, Reply::size) as u64);
        };
        Box::pin(async move {
            Ok(match handler.await? {
                Outcome::Later(reply) => Outcome::Later(Box::pin(async move {
                    let reply = reply.await;
                    finish(Some(&reply));
                    reply
                })),
                Outcome::Now(reply) => {
                    finish(Some(&reply));
                    Outcome::Now(reply)
                }
                Outcome::Silent => {
                    finish(None);
                    Outcome::Silent
                }
            })
        })
    }

    pub(crate) fn throttled(&self, flow: Flow, pause: Duration) {
        self.throttled.get_or_create(&[("quota", flow.key())]).inc();
        self.throttled_seconds.get_or_create(&[("quota", flow.key())]).inc_by(pause.as_secs_f64());
    }

    pub(crate) fn dismissed(&self, why: Dismissal) {
        self.dismissed.get_or_create(&[("reason", why.label())]).inc();
    }
}

/// What clients have written to a topic on this node, and read from it.
#[derive(Debug, Default)]
pub(crate) struct TopicTraffic {
    pub(super) produced_records: AtomicU64,
    pub(super) produced_bytes: AtomicU64,
    pub(super) fetched_bytes: AtomicU64,
}

impl TopicTraffic {
    pub(crate) fn produced(&self, records: i32, bytes: usize) {
        self.produced_records.fetch_add(records as u64, Relaxed);
        self.produced_bytes.fetch_add(bytes as u64, Relaxed);
    }

    pub(crate) fn fetched(&self, bytes: usize) {
        self.fetched_bytes.fetch_add(bytes as u64, Relaxed);
    }
}
