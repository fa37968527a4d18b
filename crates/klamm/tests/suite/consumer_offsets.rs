//! Where a consumer reads, and what it commits.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm::config::OffsetReset;
use klamm::consumer::Offset;
use klamm::consumer::store::{FileStore, MemoryStore, OffsetStore, StoreFuture};
use klamm::{ErrorKind, TopicPartition};
use klamm_protocol::record::Compression;

use crate::consuming::{BRIEF, alone, batch, committed, eventually, in_group, next, now_ms, take};
use crate::harness::{Kafka, PATIENCE, soon};

const HOUR_MS: i64 = 3_600_000;

/// Offsets 0 to 2 are from three, two and one hour ago. Gives the time of offset 1.
fn fill_hours(kafka: &Kafka, topic: &str) -> i64 {
    let start = now_ms() - 3 * HOUR_MS;
    for at in 0..3 {
        let batch = batch(start + at * HOUR_MS, [at.to_string()]);
        kafka.append(topic, 0, batch.finish(Compression::None, None));
    }
    start + HOUR_MS
}

#[tokio::test]
async fn it_seeks_by_offset_by_time_and_to_both_ends() {
    let kafka = Kafka::start().await;
    let topic = kafka.topic(1).await;
    let (partition, time) = (TopicPartition::new(&*topic, 0), fill_hours(&kafka, &topic));
    kafka.fill(&topic, 0, 3..10);
    let mut consumer = alone(&kafka.client().await).assign([&partition]).unwrap();
    assert_eq!(take(&mut consumer, 1).await, [0]);
    for offset in [5, 6, 4, 9, 0] {
        consumer.seek(&partition, offset).unwrap();
        assert_eq!(consumer.position(&partition).await.unwrap(), offset);
        assert_eq!(take(&mut consumer, 1).await, [offset]);
        assert_eq!(consumer.lag(&partition), Some(9 - offset));
    }
    consumer.seek_to_time(&partition, time + 1).unwrap();
    assert_eq!(take(&mut consumer, 1).await, [2]);
    consumer.seek_to_time(&partition, now_ms() + HOUR_MS).unwrap();
    assert_eq!(consumer.position(&partition).await.unwrap(), 10);
    consumer.seek_to_beginning(&partition).unwrap();
    assert_eq!(take(&mut consumer, 1).await, [0]);
    consumer.seek_to_end(&partition).unwrap();
    assert_eq!(consumer.position(&partition).await.unwrap(), 10);

    let log = consumer.watermarks(&partition).await.unwrap();
    assert_eq!((log.low, log.high), (0, 10));
    assert_eq!(consumer.offset_for_time(&partition, time).await.unwrap(), Some(1));
    assert_eq!(consumer.partitions(&topic).await.unwrap(), consumer.assignment());
    assert_eq!(consumer.seek((&*topic, 1), 0).unwrap_err().kind(), ErrorKind::NotAssigned);
    assert_eq!(consumer.seek(&partition, -1).unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(consumer.commit().await.unwrap_err().kind(), ErrorKind::Usage);
}

#[tokio::test]
async fn each_reset_policy_starts_where_it_says() {
    let kafka = Kafka::start().await;
    let (client, topic) = (kafka.client().await, kafka.topic(1).await);
    fill_hours(&kafka, &topic);
    let with = |policy| alone(&client).auto_offset_reset(policy).assign([(&*topic, 0)]).unwrap();
    let by_duration = OffsetReset::ByDuration(Duration::from_mins(150));
    for (policy, start) in [(OffsetReset::Earliest, 0), (OffsetReset::Latest, 3), (by_duration, 1)]
    {
        assert_eq!(with(policy).position((&*topic, 0)).await.unwrap(), start);
    }
    let mut consumer = with(OffsetReset::None);
    assert_eq!(soon(consumer.recv()).await.unwrap_err().kind(), ErrorKind::Position);
    consumer.seek((&*topic, 0), 2).unwrap();
    assert_eq!(take(&mut consumer, 1).await, [2]);
}

#[tokio::test]
async fn deleted_records_are_passed_over_and_an_offset_past_the_end_is_reported() {
    let kafka = Kafka::start().await;
    let (client, topic, group) = (kafka.client().await, kafka.topic(1).await, kafka.name("group"));
    let partition = TopicPartition::new(&*topic, 0);
    kafka.fill(&topic, 0, 0..10);
    client.admin().delete_records([(&partition, 4)]).await.all().unwrap();
    for epoch in [None, Some(0), Some(7)] {
        for (offset, is_reported) in [(2, false), (50, true)] {
            let offset =
                Offset::new(offset).with_leader_epoch(epoch.filter(|&e| e == 0 || is_reported));
            client.admin().alter_group_offsets(&group, [(&partition, offset)]).await.all().unwrap();
            let builder = in_group(&client, &group).enable_auto_commit(false);
            let mut consumer = builder.assign([&partition]).unwrap();
            if is_reported {
                let error = soon(consumer.recv()).await.unwrap_err();
                assert_eq!(error.kind(), ErrorKind::Position, "{error}");
            }
            assert_eq!(take(&mut consumer, 1).await, [4]);
        }
    }
}

#[tokio::test]
async fn a_paused_partition_waits_without_starving_the_others() {
    let kafka = Kafka::start().await;
    let (client, topic) = (kafka.client().await, kafka.topic(2).await);
    kafka.fill(&topic, 0, 0..100);
    // With the second budget, what the paused partition holds has to make room.
    for (budget, from) in [(1 << 20, 100), (100, 110)] {
        let builder = alone(&client).fetch_buffer_bytes(budget);
        let mut consumer = builder.assign([(&*topic, 0), (&*topic, 1)]).unwrap();
        consumer.seek((&*topic, 1), from - 100).unwrap();
        assert_eq!(take(&mut consumer, 3).await, [0, 1, 2]);
        consumer.pause([(&*topic, 0)]).unwrap();
        kafka.fill(&topic, 1, from..from + 10);
        assert_eq!(take(&mut consumer, 10).await, Vec::from_iter(from..from + 10));
        assert_eq!(consumer.paused(), [TopicPartition::new(&*topic, 0)]);

        let handle = consumer.handle();
        let (values, resumed) = tokio::join!(biased; take(&mut consumer, 97), async {
            handle.resume(handle.paused())
        });
        resumed.unwrap();
        assert_eq!(values, Vec::from_iter(3..100));
    }
}

#[tokio::test]
async fn automatic_commits_leave_out_the_record_in_hand() {
    let kafka = Kafka::start().await;
    let (client, topic, group) = (kafka.client().await, kafka.topic(1).await, kafka.name("group"));
    let committed = async || committed(&client, &group, &topic, 0).await;
    kafka.fill(&topic, 0, 0..10);
    let builder = || in_group(&client, &group).max_poll_records(2);
    let mut consumer = builder().auto_commit_interval(BRIEF).assign([(&*topic, 0)]).unwrap();
    take(&mut consumer, 3).await;
    eventually(async || committed().await >= Some(2)).await;
    consumer.commit_finished().await.unwrap();
    assert_eq!(committed().await, Some(2));
    assert_eq!(soon(consumer.recv_batch()).await.unwrap().unwrap().len(), 2);
    consumer.commit_finished().await.unwrap();
    assert_eq!(committed().await, Some(3));
    consumer.close(PATIENCE).await.unwrap();
    assert_eq!(committed().await, Some(5));

    let mut consumer = builder().assign([(&*topic, 0)]).unwrap();
    assert_eq!(take(&mut consumer, 3).await, [5, 6, 7]);
    let handle = consumer.handle();
    drop(consumer);
    eventually(async || committed().await != Some(5)).await;
    assert_eq!(committed().await, Some(7));
    assert_eq!(handle.commit_finished().await.unwrap_err().kind(), ErrorKind::Closed);
}

#[tokio::test]
async fn without_automatic_storing_only_what_is_stored_is_committed() {
    let kafka = Kafka::start().await;
    let (client, topic, group) = (kafka.client().await, kafka.topic(1).await, kafka.name("group"));
    kafka.fill(&topic, 0, 0..10);
    let builder = in_group(&client, &group).enable_auto_offset_store(false);
    let mut consumer = builder.assign([(&*topic, 0)]).unwrap();
    let first = next(&mut consumer).await;
    let partition = first.topic_partition();
    take(&mut consumer, 5).await;
    consumer.commit().await.unwrap();
    assert!(consumer.committed([partition]).await.unwrap().is_empty());

    let noted = Offset::new(4).with_leader_epoch(0).with_metadata("by hand");
    consumer.commit_offsets([(partition, noted.clone())]).await.unwrap();
    assert_eq!(consumer.committed([partition]).await.unwrap()[partition], noted);
    consumer.store_offset(partition, first.next_offset()).unwrap();
    consumer.close(PATIENCE).await.unwrap();
    assert_eq!(committed(&client, &group, &topic, 0).await, Some(1));
}

#[tokio::test]
async fn offsets_can_live_in_a_store_without_a_group() {
    let kafka = Kafka::start().await;
    let (client, topic) = (kafka.client().await, kafka.topic(1).await);
    let (directory, partition) = (tempfile::tempdir().unwrap(), [TopicPartition::new(&*topic, 0)]);
    kafka.fill(&topic, 0, 0..10);
    let file = FileStore::open(directory.path().join("offsets")).await.unwrap();
    for expected in [[0, 1], [2, 3]] {
        let mut consumer = alone(&client).offset_store(file.clone()).assign(&partition).unwrap();
        assert_eq!(consumer.position(&partition[0]).await.unwrap(), expected[0]);
        assert_eq!(take(&mut consumer, 2).await, expected);
        consumer.close(PATIENCE).await.unwrap();
    }

    let memory = MemoryStore::new();
    let builder = alone(&client).offset_store(memory.clone()).auto_commit_interval(BRIEF);
    let mut consumer = builder.assign(&partition).unwrap();
    take(&mut consumer, 10).await;
    let saved =
        async || memory.load(&partition).await.unwrap().values().any(|at| at.offset() == 10);
    tokio::select! {
        received = consumer.recv() => panic!("{received:?}"),
        () = eventually(saved) => {}
    }
}

#[tokio::test]
async fn a_topic_that_is_created_again_is_read_from_its_start() {
    let kafka = Kafka::start().await;
    let (client, topic) = (kafka.client().await, kafka.topic(1).await);
    kafka.fill(&topic, 0, 0..5);
    let builder = alone(&client).set("allow.auto.create.topics", false);
    let mut consumer = builder.assign([(&*topic, 0)]).unwrap();
    take(&mut consumer, 5).await;
    client.admin().delete_topics([&topic]).await.all().unwrap();
    kafka.create_again(&topic).await;
    kafka.fill(&topic, 0, 100..103);
    assert_eq!(take(&mut consumer, 3).await, [100, 101, 102]);
}

/// Like a database behind one connection. A save takes its turn, and then waits at the gate.
#[derive(Default)]
struct GatedStore {
    connection: tokio::sync::Mutex<MemoryStore>,
    gate: tokio::sync::Mutex<()>,
}

type Offsets = BTreeMap<TopicPartition, Offset>;

impl OffsetStore for GatedStore {
    fn load<'a>(&'a self, partitions: &'a [TopicPartition]) -> StoreFuture<'a, Offsets> {
        Box::pin(async move { self.connection.lock().await.load(partitions).await })
    }

    fn save<'a>(&'a self, offsets: &'a Offsets) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            let connection = self.connection.lock().await;
            drop(self.gate.lock().await);
            connection.save(offsets).await
        })
    }
}

#[tokio::test]
async fn a_save_that_a_cancelled_recv_left_half_way_neither_blocks_nor_undoes_a_commit() {
    let kafka = Kafka::start().await;
    let (client, topic) = (kafka.client().await, kafka.topic(1).await);
    let (store, partition) = (Arc::new(GatedStore::default()), TopicPartition::new(&*topic, 0));
    let gate = store.gate.lock().await;
    let builder = alone(&client).offset_store(store.clone()).auto_commit_interval(BRIEF);
    let mut consumer = builder.assign([partition.clone()]).unwrap();
    tokio::select! {
        received = consumer.recv() => panic!("{received:?}"),
        () = eventually(async || store.connection.try_lock().is_err()) => {}
    }
    drop(gate);
    soon(consumer.commit_offsets([(partition.clone(), 7)])).await.unwrap();
    let saved = soon(consumer.committed([partition.clone()])).await.unwrap();
    assert_eq!(saved[&partition].offset(), 7);
    consumer.close(PATIENCE).await.unwrap();
    let saved = store.load(std::slice::from_ref(&partition)).await.unwrap();
    assert_eq!(saved[&partition].offset(), 7);
}

#[tokio::test]
async fn the_known_position_follows_what_was_received_and_is_none_until_it_is_looked_up() {
    let kafka = Kafka::start().await;
    let (client, topic) = (kafka.client().await, kafka.topic(2).await);
    kafka.fill(&topic, 0, 0..2);
    // Offsets in a store are looked up only when the application asks.
    let builder = alone(&client).offset_store(MemoryStore::new());
    let mut consumer = builder.assign([(&*topic, 0)]).unwrap();
    assert_eq!(consumer.known_position((&*topic, 0)), None);
    let record = next(&mut consumer).await;
    assert_eq!(consumer.known_position((&*topic, 0)), Some(record.next_offset()));
    assert_eq!(consumer.known_position((&*topic, 1)), None);
}
