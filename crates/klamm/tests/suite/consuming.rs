//! What the consumer's tests share: records written by hand, and members that run in a task.

use std::time::Duration;

use bytes::Bytes;
use klamm::config::OffsetReset;
use klamm::consumer::{Consumer, ConsumerBuilder, ConsumerHandle, ConsumerRecord};
use klamm::{Client, Error, ErrorCode, TopicPartition};
use klamm_protocol::Timestamp;
use klamm_protocol::messages::ProduceRequest;
use klamm_protocol::messages::produce::{PartitionProduceData, TopicProduceData};
use klamm_protocol::record::{BatchBuilder, BatchHeader, Compression};
use klamm_protocol::wire::Records;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::harness::{Kafka, PATIENCE, soon};
use crate::raw::Raw;

pub(crate) const BRIEF: Duration = Duration::from_millis(20);

pub(crate) fn now_ms() -> i64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

pub(crate) fn batch(time: i64, values: impl IntoIterator<Item = impl AsRef<[u8]>>) -> BatchBuilder {
    let mut batch = BatchBuilder::new(BatchHeader::new(Timestamp(time)));
    values.into_iter().for_each(|value| batch.append(Timestamp(time), None, Some(value.as_ref())));
    batch
}

impl Kafka {
    /// Writes one batch whose values are these numbers, as text.
    pub(crate) fn fill(&self, topic: &str, partition: i32, values: std::ops::Range<i64>) {
        let batch = batch(now_ms(), values.map(|value| value.to_string()));
        self.append(topic, partition, batch.finish(Compression::None, None));
    }

    pub(crate) fn append(&self, topic: &str, index: i32, batch: Bytes) {
        let metadata = self.raw().metadata(topic);
        let mut partitions = metadata.topics[0].partitions.iter();
        let leader = partitions.find(|p| p.partition_index == index).unwrap().leader_id;
        let leader = metadata.brokers.iter().find(|broker| broker.node_id == leader).unwrap();
        let partition = PartitionProduceData { index, records: Some(Records::Bytes(batch)) };
        let topic = TopicProduceData {
            name: topic.to_owned(),
            partition_data: vec![partition],
            ..Default::default()
        };
        let request = ProduceRequest {
            acks: -1,
            timeout_ms: 30_000,
            topic_data: vec![topic],
            ..Default::default()
        };
        let response =
            Raw::connect((&*leader.host, leader.port as u16), "harness").call(8, &request);
        assert_eq!(response.responses[0].partition_responses[0].error_code, ErrorCode::NONE);
    }
}

fn quick(builder: ConsumerBuilder) -> ConsumerBuilder {
    builder
        .auto_offset_reset(OffsetReset::Earliest)
        .fetch_max_wait(BRIEF)
        .auto_commit_interval(10 * PATIENCE)
}

/// A consumer without a group that starts at the earliest offset and never waits long.
pub(crate) fn alone(client: &Client) -> ConsumerBuilder {
    quick(client.consumer_builder())
}

/// As [`alone`], in a group. Its timer never commits.
pub(crate) fn in_group(client: &Client, group: &str) -> ConsumerBuilder {
    quick(client.consumer(group))
}

pub(crate) fn number(record: &ConsumerRecord) -> i64 {
    str::from_utf8(record.value().unwrap()).unwrap().parse().unwrap()
}

pub(crate) async fn next(consumer: &mut Consumer) -> ConsumerRecord {
    soon(consumer.recv()).await.unwrap().unwrap()
}

/// The values of the next `count` records.
pub(crate) async fn take(consumer: &mut Consumer, count: usize) -> Vec<i64> {
    let mut values = Vec::new();
    while values.len() < count {
        values.push(number(&next(consumer).await));
    }
    values
}

/// Waits for something that gives no signal.
pub(crate) async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !holds().await {
            tokio::time::sleep(BRIEF / 4).await;
        }
    };
    soon(poll).await;
}

/// What the group has committed for a partition, as the admin client sees it.
pub(crate) async fn committed(client: &Client, group: &str, topic: &str, at: i32) -> Option<i64> {
    let offsets = client.admin().list_group_offsets([group]).await.all().unwrap().remove(0);
    offsets.get(&TopicPartition::new(topic, at)).map(|offset| offset.offset())
}

pub(crate) async fn member_count(client: &Client, group: &str) -> usize {
    client.admin().describe_groups([group]).await.all().unwrap()[0].members().len()
}

/// What a [`Running`] member has been through.
#[derive(Clone, Debug, Default)]
pub(crate) struct Story {
    pub(crate) values: Vec<i64>,
    pub(crate) owned: Vec<TopicPartition>,
    pub(crate) revoked: Vec<TopicPartition>,
    pub(crate) lost: Vec<TopicPartition>,
    pub(crate) errors: Vec<Error>,
}

/// A member that receives in a task of its own.
pub(crate) struct Running {
    pub(crate) handle: ConsumerHandle,
    story: watch::Receiver<Story>,
    task: JoinHandle<Consumer>,
}

impl Running {
    pub(crate) fn start(builder: ConsumerBuilder, topic: &str) -> Running {
        Running::start_with(builder, |builder| builder.subscribe([topic]))
    }

    pub(crate) fn start_with(
        builder: ConsumerBuilder,
        subscribe: impl FnOnce(ConsumerBuilder) -> Result<Consumer, Error>,
    ) -> Running {
        let (teller, story) = watch::channel(Story::default());
        let hook = |note: fn(&mut Story, Vec<TopicPartition>)| {
            let teller = teller.clone();
            move |_, partitions: Vec<TopicPartition>| {
                teller.send_modify(|story| {
                    story.owned.retain(|owned| !partitions.contains(owned));
                    note(story, partitions);
                });
                async { Ok(()) }
            }
        };
        let builder = builder
            .on_assigned(hook(|story, partitions| story.owned.extend(partitions)))
            .on_revoked(hook(|story, partitions| story.revoked.extend(partitions)))
            .on_lost(hook(|story, partitions| story.lost.extend(partitions)));
        let mut consumer = subscribe(builder).unwrap();
        let handle = consumer.handle();
        let task = tokio::spawn(async move {
            while let Some(received) = consumer.recv().await.transpose() {
                let has_failed = received.is_err();
                teller.send_modify(|story| match received {
                    Ok(record) => story.values.push(number(&record)),
                    Err(error) => story.errors.push(error),
                });
                if has_failed {
                    tokio::time::sleep(BRIEF).await;
                }
            }
            consumer
        });
        Running { handle, story, task }
    }

    pub(crate) async fn until(&mut self, holds: impl FnMut(&Story) -> bool) -> Story {
        let waited = tokio::time::timeout(PATIENCE, self.story.wait_for(holds)).await;
        let story = waited.map(|story| story.unwrap().clone());
        story.unwrap_or_else(|_| panic!("still waiting after {:?}", self.story()))
    }

    pub(crate) async fn until_owning(&mut self, count: usize) -> Story {
        self.until(|story| story.owned.len() == count).await
    }

    pub(crate) fn story(&self) -> Story {
        self.story.borrow().clone()
    }

    /// Closes it, and checks that it has met no error.
    pub(crate) async fn close(self) -> Story {
        self.handle.stop();
        soon(self.task).await.unwrap().close(PATIENCE).await.unwrap();
        let story = self.story.borrow().clone();
        assert!(story.errors.is_empty(), "{story:?}");
        story
    }
}
