//! Topologies that run against a broker.

mod checkpoints;
mod formats;
mod inputs;
mod state;
mod tasks;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use klamm::config::{IsolationLevel, OffsetReset};
use klamm::consumer::Consumer;
use klamm::producer::Record;
use klamm::streams::{Restoration, Streams, StreamsBuilder, Topic, Topology};
use klamm::{Client, ClientBuilder};
use tempfile::TempDir;

use crate::consuming::eventually;
use crate::harness::{Kafka, PATIENCE, TIMELESS, soon};

pub(crate) fn text(name: &str) -> Topic<String, String> {
    Topic::new(name)
}

/// An application that reads `input` and writes `output`.
pub(crate) struct Rig {
    pub(crate) kafka: Kafka,
    pub(crate) client: Client,
    pub(crate) application: String,
    pub(crate) input: String,
    pub(crate) output: String,
    pub(crate) folder: TempDir,
    restorations: Arc<Mutex<Vec<Restoration>>>,
}

impl Rig {
    pub(crate) async fn new(partitions: i32) -> Rig {
        Rig::on(Kafka::start().await, partitions).await
    }

    pub(crate) async fn on(kafka: Kafka, partitions: i32) -> Rig {
        Rig {
            client: Rig::settings(&kafka).connect().await.unwrap(),
            application: kafka.name("app"),
            input: kafka.topic_with(partitions, TIMELESS).await,
            output: kafka.topic_with(1, TIMELESS).await,
            folder: tempfile::tempdir().unwrap(),
            restorations: Arc::default(),
            kafka,
        }
    }

    /// A busy machine must cause no rebalance and no abort.
    pub(crate) fn settings(kafka: &Kafka) -> ClientBuilder {
        let builder = kafka.client_builder().set("session.timeout.ms", 120_000);
        builder.set("heartbeat.interval.ms", 100).set("transaction.timeout.ms", 600_000)
    }

    /// Counts the records of each key, in the store `counts`.
    pub(crate) fn counting(&self) -> Topology {
        let topology = Topology::new();
        let counts = topology.stream(&text(&self.input)).group_by_key().count("counts");
        counts.map_values(|count| count.to_string()).to(&text(&self.output));
        topology
    }

    pub(crate) fn builder(&self, topology: Topology) -> StreamsBuilder {
        let restorations = self.restorations.clone();
        Streams::builder(&self.application, topology)
            .state_dir(self.folder.path())
            .commit_interval(Duration::from_millis(20))
            .on_restore(move |progress| restorations.lock().unwrap().push(progress.clone()))
    }

    pub(crate) async fn start(&self, builder: StreamsBuilder) -> Streams {
        soon(builder.start(&self.client)).await.unwrap()
    }

    /// Sends words such as `key=value`, or `key=value@5` with a timestamp.
    pub(crate) async fn send(&self, topic: &str, words: &str) {
        let producer = self.client.producer::<String, String>().build().unwrap();
        for word in words.split_whitespace() {
            let (pair, time) = word.split_once('@').unwrap_or((word, "1"));
            let (key, value) = pair.split_once('=').unwrap_or((pair, "x"));
            let record = Record::to(topic).key(key).value(value).timestamp(time.parse().unwrap());
            producer.enqueue(record).await.unwrap();
        }
        producer.close(PATIENCE).await.unwrap();
    }

    pub(crate) fn reader(
        &self,
        topic: &str,
        isolation: IsolationLevel,
    ) -> Consumer<String, String> {
        let builder = self.client.consumer_builder().auto_offset_reset(OffsetReset::Earliest);
        builder.isolation_level(isolation).typed().assign([(topic, 0)]).unwrap()
    }

    /// The first so many committed results, as `key=value`.
    pub(crate) async fn results(&self, count: usize) -> Vec<String> {
        let (mut reader, mut results) =
            (self.reader(&self.output, IsolationLevel::ReadCommitted), Vec::new());
        while results.len() < count {
            let (key, value) = soon(reader.recv()).await.unwrap().unwrap().into_key_value();
            results.push(format!("{}={}", key.unwrap(), value.unwrap()));
        }
        results
    }

    pub(crate) fn changelog(&self, store: &str) -> String {
        format!("{}-{store}-changelog", self.application)
    }

    /// The last report of each restoration since the last call.
    pub(crate) fn restored(&self) -> Vec<Restoration> {
        let reports = std::mem::take(&mut *self.restorations.lock().unwrap());
        reports.into_iter().filter(Restoration::is_done).collect()
    }
}

/// The committed counts that a process holds.
pub(crate) fn counts(streams: &Streams) -> BTreeMap<String, i64> {
    let store = streams.store::<String, i64>("counts").unwrap();
    store.range(.., usize::MAX).unwrap().into_iter().collect()
}

pub(crate) async fn until_counted(processes: &[&Streams], total: i64) {
    eventually(async || {
        processes.iter().flat_map(|it| counts(it).into_values()).sum::<i64>() == total
    })
    .await;
}

pub(crate) async fn until_running(streams: &Streams, partitions: usize) {
    eventually(async || streams.running().len() == partitions).await;
}

pub(crate) async fn close(streams: Streams) {
    soon(streams.close(PATIENCE)).await.unwrap();
}

/// So many keys, each once.
pub(crate) fn keys(count: usize) -> String {
    (0..count).map(|number| format!("k{number} ")).collect()
}
