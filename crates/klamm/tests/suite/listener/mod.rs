//! Listeners, and what their tests share.

mod batches;
mod commits;
mod failures;
mod handlers;
mod parallel;
mod rebalances;
mod registry;
mod replies;
mod retry_topics;
mod starting;

use std::fmt::Debug;
use std::time::Duration;

use klamm::consumer::ConsumerRecord;
use klamm::listener::{
    Backoff, EventKind, Listener, Listeners, Metadata, PartitionHealth, Registry, State,
};
use klamm::producer::Record;
use klamm::serialization::Bytes;
use klamm::{Client, TopicPartition};
use klamm_protocol::record::Compression;
use tokio::sync::watch;

use crate::consuming::{Running, alone, batch, committed, eventually, in_group, next, now_ms};
use crate::harness::{Kafka, PATIENCE, soon};

/// Longer than any test takes.
pub(crate) const NEVER: Duration = Duration::from_hours(1);
pub(crate) const QUICK: [(&str, i32); 1] = [("fetch.max.wait.ms", 20)];

pub(crate) fn tries(tries: u32) -> Backoff {
    Backoff::fixed(Duration::from_millis(1)).tries(tries)
}

/// What handlers note and tests wait for, and the other way round.
#[derive(Debug)]
pub(crate) struct Log<T>(watch::Sender<Vec<T>>);

impl<T> Clone for Log<T> {
    fn clone(&self) -> Log<T> {
        Log(self.0.clone())
    }
}

impl<T> Log<T> {
    pub(crate) fn new() -> Log<T> {
        Log(watch::Sender::new(Vec::new()))
    }

    pub(crate) fn push(&self, entry: T) {
        self.0.send_modify(|entries| entries.push(entry));
    }

    /// Waits for this many entries, and takes all that there are.
    pub(crate) async fn take(&self, count: usize) -> Vec<T> {
        drop(soon(self.0.subscribe().wait_for(|entries| entries.len() >= count)).await);
        self.0.send_replace(Vec::new())
    }
}

impl<T: Clone + Debug> Log<T> {
    pub(crate) fn all(&self) -> Vec<T> {
        self.0.borrow().clone()
    }

    pub(crate) async fn until(&self, mut holds: impl FnMut(&[T]) -> bool) -> Vec<T> {
        let mut entries = self.0.subscribe();
        let waited = tokio::time::timeout(PATIENCE, entries.wait_for(|all| holds(all))).await;
        let found = waited.map(|entries| entries.unwrap().clone());
        found.unwrap_or_else(|_| panic!("still waiting after {:?}", self.all()))
    }

    pub(crate) async fn until_len(&self, count: usize) -> Vec<T> {
        self.until(|entries| entries.len() >= count).await
    }

    pub(crate) async fn until_any(&self, holds: impl Fn(&T) -> bool) -> T {
        self.until(|entries| entries.iter().any(&holds)).await.into_iter().find(holds).unwrap()
    }
}

/// Holds handlers until a test opens it.
#[derive(Clone, Default)]
pub(crate) struct Gate(watch::Sender<bool>);

impl Gate {
    pub(crate) fn open(&self) {
        self.0.send_replace(true);
    }

    pub(crate) fn is_open(&self) -> bool {
        *self.0.borrow()
    }

    pub(crate) async fn pass(&self) {
        drop(self.0.subscribe().wait_for(|&is_open| is_open).await);
    }
}

pub(crate) type Seen = State<Log<i64>>;

/// A handler that notes each offset.
pub(crate) async fn note(State(seen): Seen, at: Metadata) {
    seen.push(at.offset());
}

/// A topic and a group of the test's own, with a log and a gate as every listener's state.
pub(crate) struct Rig {
    pub(crate) kafka: Kafka,
    pub(crate) client: Client,
    pub(crate) topic: String,
    pub(crate) group: String,
    pub(crate) seen: Log<i64>,
    pub(crate) gate: Gate,
    pub(crate) events: Log<EventKind>,
}

impl Rig {
    pub(crate) async fn new(partitions: i32) -> Rig {
        Rig::on(Kafka::start().await, partitions).await
    }

    pub(crate) async fn on(kafka: Kafka, partitions: i32) -> Rig {
        let (client, topic) = (kafka.client().await, kafka.topic(partitions).await);
        let (group, gate) = (kafka.name("group"), Gate::default());
        Rig { kafka, client, topic, group, seen: Log::new(), gate, events: Log::new() }
    }

    /// With a client that soon hears of new topics and partitions.
    pub(crate) fn watchful(self) -> Rig {
        let client = self.kafka.client_builder().metadata_max_age(Duration::from_millis(100));
        Rig { client: client.build().unwrap(), ..self }
    }

    pub(crate) fn listeners(&self) -> Listeners {
        let events = self.events.clone();
        Listeners::new(&self.group)
            .consumer_properties(QUICK)
            .drain_timeout(NEVER)
            .with_state(self.seen.clone())
            .with_state(self.gate.clone())
            .on_event(move |event| events.push(event.kind().clone()))
    }

    /// Starts a listener of the topic, whose id is `it`.
    pub(crate) async fn start(&self, listener: Listener) -> Registry {
        let listeners = self.listeners().topic(&self.topic, listener.id("it"));
        soon(listeners.start(&self.client)).await.unwrap()
    }

    /// Has the group's one member give up partition 0, and then get it back. Gives the newcomer that
    /// causes this, which commits nothing.
    pub(crate) async fn disturb(&self) -> Running {
        let other = self.kafka.topic(1).await;
        let builder = in_group(&self.client, &self.group).enable_auto_commit(false);
        let mut newcomer;
        if self.kafka.is_classic() {
            // The default assignor revokes everything.
            newcomer = Running::start(builder, &other);
        } else {
            // This one serves static members first.
            let builder = builder.set("group.remote.assignor", "range").group_instance_id("first");
            newcomer = Running::start(builder, &self.topic);
            newcomer.until(|story| story.owned == [self.partition(0)]).await;
            newcomer.handle.subscribe([&other]).unwrap();
        }
        newcomer.until(|story| story.owned == [TopicPartition::new(&*other, 0)]).await;
        newcomer
    }

    pub(crate) fn partition(&self, number: i32) -> TopicPartition {
        TopicPartition::new(&*self.topic, number)
    }

    pub(crate) fn fill(&self, partition: i32, values: std::ops::Range<i64>) {
        self.kafka.fill(&self.topic, partition, values);
    }

    /// Writes records in their order.
    pub(crate) async fn send<'a>(&self, records: impl IntoIterator<Item = Record<'a, [u8], [u8]>>) {
        let producer = self.client.producer::<Bytes, Bytes>().build().unwrap();
        for record in records {
            producer.enqueue(record).await.unwrap();
        }
        producer.close(PATIENCE).await.unwrap();
    }

    pub(crate) fn value<'a>(
        &'a self,
        value: &'a (impl AsRef<[u8]> + ?Sized),
    ) -> Record<'a, [u8], [u8]> {
        Record::to(&self.topic).value(value.as_ref())
    }

    /// Has these values arrive one by one while `it` is paused, so that they wait together.
    pub(crate) async fn pile_up(&self, registry: &Registry, values: &[&str]) {
        registry.pause("it").unwrap();
        for (count, value) in (1..).zip(values) {
            let batch = batch(now_ms(), [value]).finish(Compression::None, None);
            self.kafka.append(&self.topic, 0, batch);
            until_health(registry, |partition| partition.pending == count).await;
        }
        registry.resume("it").unwrap();
    }

    /// The first records of one partition of any topic.
    pub(crate) async fn read(
        &self,
        topic: &str,
        partition: i32,
        count: usize,
    ) -> Vec<ConsumerRecord> {
        let mut consumer = alone(&self.client).assign([(topic, partition)]).unwrap();
        let mut records = Vec::new();
        while records.len() < count {
            records.push(next(&mut consumer).await);
        }
        records
    }

    pub(crate) async fn committed(&self, partition: i32) -> Option<i64> {
        committed(&self.client, &self.group, &self.topic, partition).await
    }

    pub(crate) async fn until_committed(&self, partition: i32, offset: i64) {
        eventually(async || self.committed(partition).await == Some(offset)).await;
    }
}

/// Waits until one of the first listener's partitions is like this.
pub(crate) async fn until_health(
    registry: &Registry,
    holds: impl Fn(&PartitionHealth) -> bool,
) -> PartitionHealth {
    let mut found = None;
    eventually(async || {
        found = registry.health().remove(0).partitions.into_iter().find(&holds);
        found.is_some()
    })
    .await;
    found.unwrap()
}

pub(crate) async fn shut_down(registry: Registry) {
    soon(registry.shutdown()).await.unwrap();
}

pub(crate) fn header<'a>(record: &'a ConsumerRecord, name: &str) -> Option<&'a [u8]> {
    record.headers().last(name)?.value()
}

pub(crate) fn text(record: &ConsumerRecord) -> &str {
    str::from_utf8(record.value().unwrap()).unwrap()
}
