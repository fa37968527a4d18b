//! What a consumer hands out, and the ways to receive it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use klamm::consumer::{ConsumerRecord, Interceptor, Offset, TimestampType, Verdict};
use klamm::serialization::{DeserializeContext, Deserializer, Field, Preparation};
use klamm::{Blocking, BoxError, ErrorKind, TopicPartition};
use klamm_protocol::record::{BatchBuilder, BatchHeader, Compression, Headers, Record};
use klamm_protocol::{Offset as WireOffset, Timestamp};
use tokio::sync::{Notify, OnceCell};

use crate::consuming::{alone, batch, committed, eventually, in_group, next, now_ms, number, take};
use crate::harness::{Kafka, PATIENCE, soon};

#[tokio::test]
async fn null_and_empty_parts_stay_apart_in_every_codec() {
    let kafka = Kafka::start().await;
    let (topic, time, mut encoded) = (kafka.topic(1).await, now_ms(), Vec::new());
    let headers = [(&b"h"[..], Some(&b""[..])), (b"n", None), (b"h", Some(b"2"))];
    let headers = Headers::encode(headers, &mut encoded);
    for &codec in Compression::ALL {
        let mut batch = BatchBuilder::new(BatchHeader::new(Timestamp(time)));
        let (offset, timestamp) = (WireOffset(0), Timestamp(time));
        batch.push(&Record { offset, timestamp, key: None, value: Some(b""), headers });
        batch.append(Timestamp(time + 1), Some(b""), None);
        kafka.append(&topic, 0, batch.finish(codec, None));
    }
    let mut consumer = alone(&kafka.client().await).assign([(&*topic, 0)]).unwrap();
    for offset in (0..).step_by(2).take(Compression::ALL.len()) {
        let (first, second) = (next(&mut consumer).await.detach(), next(&mut consumer).await);
        assert_eq!((first.topic(), first.partition(), first.offset()), (&*topic, 0, offset));
        assert_eq!((first.key(), first.value()), (None, Some(&Bytes::new())));
        assert_eq!(format!("{:?}", first.headers()), r#"["h": "", "n": null, "h": "2"]"#);
        assert_eq!((second.key(), second.value()), (Some(&Bytes::new()), None));
        assert_eq!((second.timestamp(), second.headers().len()), (Some(time + 1), 0));
        assert_eq!(second.timestamp_type(), TimestampType::CreateTime);
        assert_eq!(second.next_offset(), Offset::new(offset + 2).with_leader_epoch(0));
    }
}

#[tokio::test]
async fn a_response_far_larger_than_the_sockets_buffer_arrives() {
    let kafka = Kafka::start().await;
    let (topic, value) = (kafka.topic(1).await, vec![7; 900_000]);
    kafka.append(&topic, 0, batch(now_ms(), [&value]).finish(Compression::None, None));
    let builder = alone(&kafka.client().await).set("receive.buffer.bytes", 32_768);
    let mut consumer = builder.assign([(&*topic, 0)]).unwrap();
    assert!(next(&mut consumer).await.value().unwrap() == &value);
}

#[tokio::test]
async fn batches_and_the_stream_give_each_record_once_and_in_order() {
    let kafka = Kafka::start().await;
    let (client, topic) = (kafka.client().await, kafka.topic(2).await);
    for from in (0..100).step_by(10) {
        kafka.fill(&topic, (from / 50) as i32, from..from + 10);
    }
    let builder = alone(&client).max_poll_records(7).set("max.partition.fetch.bytes", 400);
    let mut consumer = builder.assign([(&*topic, 0), (&*topic, 1)]).unwrap();
    let mut records = Vec::new();
    while records.len() < 40 {
        let batch = soon(consumer.recv_batch()).await.unwrap().unwrap();
        assert!((1..=7).contains(&batch.len()));
        records.extend(batch);
    }
    let rest = consumer.by_ref().take(100 - records.len()).map(Result::unwrap);
    records.extend(soon(rest.collect::<Vec<_>>()).await);
    records.sort_by_key(|record| record.partition());
    assert_eq!(Vec::from_iter(records.iter().map(number)), Vec::from_iter(0..100));
    let metrics = consumer.metrics();
    assert_eq!(metrics.fetch_records.sum, 100.0);
    assert_eq!(Vec::from_iter(metrics.lag.into_values()), [Some(0), Some(0)]);
}

#[test]
fn it_needs_no_executor_and_a_cancelled_recv_loses_nothing() {
    let kafka = Kafka::start().wait();
    let (client, topic) = (kafka.client().wait(), kafka.topic(1).wait());
    (0..20).for_each(|batch| kafka.fill(&topic, 0, batch * 5..batch * 5 + 5));
    let builder = in_group(&client, &kafka.name("group")).set("max.partition.fetch.bytes", 1);
    let mut consumer = builder.subscribe([&topic]).unwrap();
    let (mut values, started) = (Vec::new(), std::time::Instant::now());
    while values.len() < 100 {
        assert!(started.elapsed() < PATIENCE);
        let received = consumer.recv().wait_timeout(std::time::Duration::from_micros(50));
        values.extend(received.map(|received| number(&received.unwrap().unwrap())));
    }
    assert_eq!(values, Vec::from_iter(0..100));
    consumer.close(PATIENCE).wait().unwrap();
}

#[tokio::test]
async fn an_undecodable_record_carries_its_bytes_and_stays_until_it_is_stepped_over() {
    let kafka = Kafka::start().await;
    let (client, topic, group) = (kafka.client().await, kafka.topic(1).await, kafka.name("group"));
    let values = [&b"good"[..], b"\xff\xfe", b"also good"];
    kafka.append(&topic, 0, batch(now_ms(), values).finish(Compression::Lz4, None));
    let builder = in_group(&client, &group).typed::<String, String>();
    let mut consumer = builder.assign([(&*topic, 0)]).unwrap();
    assert_eq!(soon(consumer.recv_batch()).await.unwrap().unwrap().len(), 1);
    let error = soon(consumer.recv_batch()).await.unwrap_err();
    assert_eq!(soon(consumer.recv()).await.unwrap_err().to_string(), error.to_string());
    assert_eq!(error.kind(), ErrorKind::Serialization);
    assert!(
        error.to_string().starts_with(&format!("the value of {topic}-0 at offset 1")),
        "{error}"
    );
    let bad = error.undecodable().unwrap();
    assert_eq!((bad.field(), bad.record().offset()), (Some(Field::Value), 1));
    assert_eq!(bad.record().value().unwrap(), values[1]);
    consumer.commit().await.unwrap();
    assert_eq!(committed(&client, &group, &topic, 0).await, Some(1));

    consumer.step_over(bad).unwrap();
    assert_eq!(soon(consumer.recv()).await.unwrap().unwrap().value().unwrap(), "also good");
}

#[derive(Default)]
struct Registry {
    schema: OnceCell<&'static str>,
    calls: Mutex<usize>,
    answer: Notify,
}

struct WithSchema(Arc<Registry>);

impl Deserializer for WithSchema {
    type Output = String;

    fn deserialize(&self, bytes: Bytes, _: &DeserializeContext<'_>) -> Result<String, BoxError> {
        Ok(format!("{} {}", self.0.schema.get().unwrap(), str::from_utf8(&bytes)?))
    }

    fn prepare(&self, _: &[u8], _: &DeserializeContext<'_>) -> Option<Preparation<'_>> {
        let fetch = async {
            *self.0.calls.lock().unwrap() += 1;
            self.0.answer.notified().await;
            Ok(self.0.schema.set("v1")?)
        };
        (!self.0.schema.initialized()).then(|| Box::pin(fetch) as Preparation<'_>)
    }
}

#[tokio::test]
async fn a_deserializer_can_await_across_cancelled_calls() {
    let kafka = Kafka::start().await;
    let (topic, registry) = (kafka.topic(1).await, Arc::<Registry>::default());
    kafka.fill(&topic, 0, 0..2);
    let builder = alone(&kafka.client().await).deserializers((), WithSchema(registry.clone()));
    let mut consumer = builder.assign([(&*topic, 0)]).unwrap();
    eventually(async || {
        assert!(consumer.recv().now_or_never().is_none());
        *registry.calls.lock().unwrap() > 0
    })
    .await;
    assert!(consumer.recv().now_or_never().is_none());
    registry.answer.notify_one();
    for expected in ["v1 0", "v1 1"] {
        assert_eq!(soon(consumer.recv()).await.unwrap().unwrap().value().unwrap(), expected);
    }
    assert_eq!(*registry.calls.lock().unwrap(), 1);
}

struct Broken;

impl Interceptor for Broken {
    fn on_receive(&mut self, record: &ConsumerRecord) -> Result<Verdict, BoxError> {
        assert_ne!(record.offset(), 0, "this panic is part of the test");
        Err("no".into())
    }
}

struct TenfoldEvens(Arc<Mutex<Vec<String>>>);

impl Interceptor for TenfoldEvens {
    fn on_receive(&mut self, record: &ConsumerRecord) -> Result<Verdict, BoxError> {
        let tenfold = Bytes::from((number(record) * 10).to_string());
        let replaced = Verdict::Replace(record.with_key_value(None, Some(tenfold)));
        Ok(if number(record) % 2 == 0 { replaced } else { Verdict::Filter })
    }

    fn on_commit(&mut self, offsets: &BTreeMap<TopicPartition, Offset>) -> Result<(), BoxError> {
        self.0.lock().unwrap().extend(offsets.values().map(|at| format!("commit {}", at.offset())));
        Ok(())
    }

    fn close(&mut self) {
        self.0.lock().unwrap().push("close".into());
    }
}

#[tokio::test]
async fn interceptors_replace_filter_and_hear_commits_and_a_broken_one_is_skipped() {
    let kafka = Kafka::start().await;
    let (client, topic, heard) = (kafka.client().await, kafka.topic(1).await, Arc::default());
    kafka.fill(&topic, 0, 0..5);
    let builder = in_group(&client, &kafka.name("group")).interceptor(Broken);
    let builder = builder.interceptor(TenfoldEvens(Arc::clone(&heard)));
    let mut consumer = builder.assign([(&*topic, 0)]).unwrap();
    assert_eq!(take(&mut consumer, 3).await, [0, 20, 40]);
    consumer.close(PATIENCE).await.unwrap();
    assert_eq!(*heard.lock().unwrap(), ["commit 5", "close"]);
}

#[tokio::test]
async fn compressible_records_are_unpacked_only_as_they_are_read() {
    const BUDGET: usize = 4 << 20;
    let kafka = Kafka::start().await;
    let topic = kafka.topic(100).await;
    let packed = batch(now_ms(), [vec![0; 1 << 20]]).finish(Compression::Zstd, None);
    (0..100).for_each(|partition| kafka.append(&topic, partition, packed.clone()));
    let builder = alone(&kafka.client().await).fetch_buffer_bytes(BUDGET);
    let mut consumer = builder.assign((0..100).map(|partition| (&*topic, partition))).unwrap();
    let mut seen = BTreeSet::new();
    while seen.len() < 100 {
        let records = soon(consumer.recv_batch()).await.unwrap().unwrap();
        assert!(records.len() <= 2, "a batch holds {} MiB", records.len());
        seen.extend(records.iter().map(|record| record.partition()));
        assert!((1 << 20..=BUDGET).contains(&consumer.metrics().buffer_used_bytes));
    }
}

#[tokio::test]
async fn a_consumer_and_its_calls_can_move_to_another_task() {
    let kafka = Kafka::start().await;
    let (client, topic) = (kafka.client().await, kafka.topic(1).await);
    kafka.fill(&topic, 0, 0..2);
    let mut consumer = in_group(&client, &kafka.name("group")).assign([(&*topic, 0)]).unwrap();
    let task = tokio::spawn(async move {
        let records = consumer.recv_batch().await?.unwrap();
        consumer.commit().await?;
        consumer.commit_offsets(records.iter().map(|r| (r.topic_partition(), r.offset()))).await?;
        let committed = consumer.committed(consumer.assignment()).await?;
        let position = consumer.position((&*topic, 0)).await?;
        consumer.close(PATIENCE).await.map(|()| (committed.into_values().next(), position))
    });
    assert_eq!(soon(task).await.unwrap().unwrap(), (Some(Offset::new(1)), 2));
}

#[tokio::test]
async fn mistakes_are_named_when_it_is_built() {
    let client = Kafka::start().await.client_builder().build().unwrap();
    let hooked = client.consumer("g").on_lost(|_, _| async { Ok(()) });
    for (result, expected) in [
        (client.consumer_builder().subscribe(["t"]), "needs a group.id"),
        (client.consumer("g").subscribe([""; 0]), "at least one topic"),
        (client.consumer("g").subscribe(["a b"]), "\"a b\" cannot be a topic"),
        (client.consumer("g").subscribe_pattern("a)|(b"), "not a regular expression"),
        (client.consumer("g").assign([("t", -1)]), "no partition -1"),
        (client.consumer("g").set("fetch.max.byte", 1).subscribe(["t"]), "fetch.max.byte"),
        (hooked.assign([("t", 0)]), "need a subscription"),
    ] {
        let error = result.unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
