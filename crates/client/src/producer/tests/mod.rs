//! The accumulator and the sender together, without I/O, under a clock that the test moves.

mod accumulator;
mod model;
mod sender;
mod streams;
mod transactions;

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use klamm_protocol::messages::MetadataResponse;
use klamm_protocol::messages::metadata::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use klamm_protocol::record::{BatchHeader, Compressor, Headers};
use klamm_protocol::{ErrorCode, Offset, Timestamp};
use rand::SeedableRng;
use rand::rngs::StdRng;
use tokio::time::Instant;

use super::accumulator::{Accumulator, Effects, Obstacle, Route, Serialized};
use super::callbacks::NoCallback;
use super::delivery::{Completion, Stored};
use super::sender::{Answer, Identity, Request, Sender};
use super::transaction::{Call, Serial};
use super::{Delivery, RecordMetadata, SendError};
use crate::cluster::Metadata;
use crate::config::{ProducerConfig, Properties};
use crate::{Cluster, Error, ErrorKind};

const BACKOFF: Duration = Duration::from_millis(100);

struct World {
    accumulator: Accumulator,
    sender: Sender,
    compressor: Compressor,
    now: Instant,
    /// What the cluster gives next.
    identity: Identity,
    /// Of the last record.
    effects: Effects,
    wake_at: Option<Instant>,
    /// The transaction that records are put in.
    serial: Serial,
    /// What the coordinator has been asked, and has not answered.
    call: Option<Call>,
}

impl World {
    /// One topic, `t`, whose partitions have these leaders. Nothing lingers unless it is set to.
    fn new(leaders: &[i32], settings: &[(&str, &str)]) -> World {
        let mut properties = Properties::from([("bootstrap.servers", "a:1"), ("linger.ms", "0")]);
        properties.extend(settings.iter().copied());
        let config = Arc::new(ProducerConfig::resolve(&properties).unwrap());
        let mut world = World {
            accumulator: Accumulator::new(config.clone(), StdRng::seed_from_u64(1)),
            compressor: Compressor::new(config.compression, None),
            sender: Sender::new(config),
            now: Instant::now(),
            identity: Identity { id: 7, epoch: 0 },
            effects: Effects::default(),
            wake_at: None,
            serial: Serial::default(),
            call: None,
        };
        world.use_topic();
        world.lead(leaders);
        world
    }

    fn use_topic(&mut self) {
        let watch = |name| Metadata::new().watch_topic(name, false);
        self.accumulator.use_topic("t", self.now, watch).unwrap();
    }

    fn lead(&mut self, leaders: &[i32]) {
        let broker = |node_id| MetadataResponseBroker {
            node_id,
            host: "a".into(),
            port: node_id,
            ..Default::default()
        };
        let partitions = (0..).zip(leaders).map(|(partition_index, &leader_id)| {
            MetadataResponsePartition { partition_index, leader_id, ..Default::default() }
        });
        let (name, partitions) = (Some("t".into()), partitions.collect());
        let topics = vec![MetadataResponseTopic { name, partitions, ..Default::default() }];
        let brokers = vec![broker(1), broker(2)];
        let response = MetadataResponse { brokers, topics, ..Default::default() };
        let cluster = Arc::new(Cluster::from_wire(response).unwrap());
        self.accumulator.update(cluster.clone());
        self.sender.update(cluster);
    }

    fn try_put(&mut self, route: Route, value: &[u8]) -> Result<Delivery, Obstacle> {
        let (key, value, headers) = (None, Some(value), Headers::default());
        let (timestamp, transaction) = (Timestamp(5), self.serial);
        let record = Serialized { topic: "t", route, timestamp, key, value, headers, transaction };
        let added = |batch: &Arc<Completion>, place| Delivery::new(batch.clone(), place);
        self.effects = Effects::default();
        let (callback, effects) = (&mut None::<NoCallback>, &mut self.effects);
        self.accumulator.append(&record, callback, &mut None, effects, || self.now, added)
    }

    fn put(&mut self, partition: i32) -> Delivery {
        self.try_put(Route::Partition(partition), b"v").unwrap()
    }

    /// Does what the driver would, with connections, ids and workers that answer at once.
    fn step(&mut self) -> Vec<Request> {
        let mut requests = Vec::new();
        loop {
            self.sender.collect(&mut self.accumulator, self.now);
            if let Some(call) = self.sender.steer(&mut self.accumulator, self.now) {
                assert!(self.call.replace(call).is_none(), "one thing is asked at a time");
            }
            let (plan, jobs) = (self.sender.plan(self.now, &|| None), self.sender.take_jobs());
            let work = plan.requests.len() + plan.connect.len() + plan.ended.len() + jobs.len();
            if work == 0 && plan.ask_for_id.is_none() {
                self.wake_at = plan.wake_at;
                return requests;
            }
            requests.extend(plan.requests);
            plan.connect.iter().for_each(|(id, to)| self.sender.nodes.connected(*id, Ok(to)));
            if plan.ask_for_id.is_some() {
                self.sender.got_id(Ok(self.identity));
                self.identity = Identity { id: self.identity.id + 1, epoch: 0 };
            }
            jobs.into_iter().for_each(|job| self.sender.job_done(job.run(&mut self.compressor)));
            for ended in plan.ended {
                let receipt = self.accumulator.end(ended, &mut None);
                receipt.completion.release();
                self.accumulator.ledger.finish(receipt.id);
            }
        }
    }

    /// The one request that is sent now.
    #[track_caller]
    fn sent(&mut self) -> Request {
        let mut requests = self.step();
        assert_eq!(requests.len(), 1, "{requests:?}");
        requests.remove(0)
    }

    fn send(&mut self, partition: i32) -> (Delivery, Request) {
        (self.put(partition), self.sent())
    }

    /// Has one record acknowledged, after which the partition may have several batches in flight.
    fn prove(&mut self, partition: i32) {
        let (_, request) = self.send(partition);
        self.answer(request, stored(0));
        assert!(self.step().is_empty());
    }

    fn answer(&mut self, request: Request, answer: Answer) -> bool {
        let answers = vec![answer; request.batches.len()];
        self.sender.answer(request, answers, self.now, &|_| BACKOFF)
    }

    fn wait(&mut self, span: Duration) -> &mut World {
        self.now += span;
        self
    }
}

/// The producer id, epoch, first sequence number and record count of a request's first batch.
fn stamp(request: &Request) -> (i64, i16, i32, i32) {
    let header = BatchHeader::parse(&request.batches[0].bytes).unwrap();
    let id = header.producer_id.map_or(-1, |id| id.0);
    (id, header.producer_epoch, header.base_sequence, header.record_count)
}

fn stored(offset: i64) -> Answer {
    Answer::Stored(Stored { base_offset: Some(Offset(offset)), append_time: None })
}

fn refused(code: ErrorCode) -> Answer {
    Answer::Refused(Error::refused("writing", code, None))
}

fn lost() -> Answer {
    Answer::Unknown(Error::new(ErrorKind::Network, "the connection ended"))
}

#[track_caller]
fn result(delivery: Delivery) -> Result<RecordMetadata, SendError> {
    delivery.now_or_never().expect("the record has its result")
}
