//! What the producer writes, and what it says of it.

use std::time::Duration;

use klamm::config::{Acks, Compression, Properties};
use klamm::producer::{Delivery, Producer, Record};
use klamm::serialization::Bytes;
use klamm::{Blocking, ErrorCode, ErrorKind, Headers};

use crate::harness::{Kafka, PATIENCE, TIMELESS, soon};

pub(crate) type Texts = Producer<String, String>;

/// Longer than any test waits.
pub(crate) const LONG: Duration = Duration::from_secs(600);

pub(crate) fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{number:040}")).collect()
}

pub(crate) async fn enqueue_all(producer: &Texts, topic: &str, values: &[String]) -> Vec<Delivery> {
    let mut deliveries = Vec::new();
    for value in values {
        let record = Record::to(topic).partition(0).value(value);
        deliveries.push(soon(producer.enqueue(record)).await.unwrap());
    }
    deliveries
}

/// Checks that partition 0 holds `values` and nothing else, each at the offset it was told.
pub(crate) async fn check_stored(
    kafka: &Kafka,
    topic: &str,
    values: &[String],
    sent: Vec<Delivery>,
) {
    for (offset, delivery) in (0..).zip(sent) {
        assert_eq!(soon(delivery).await.unwrap().offset(), Some(offset));
    }
    assert_eq!(kafka.stored_values(topic, 0), values);
}

#[test]
fn nulls_empties_and_repeated_headers_arrive_as_sent_without_a_runtime() {
    let kafka = Kafka::start().wait();
    let topic = kafka.topic_with(2, TIMELESS).wait();
    let producer = kafka.client().wait().producer::<Bytes, Bytes>().build().unwrap();
    let mut headers = Headers::new();
    headers.push("a", "1");
    headers.push_null("b");
    let to = || Record::to(&topic).partition(1);
    producer.enqueue(to().value(b"").timestamp(1_000_000_000_000)).wait().unwrap();
    let stored = producer.send(to().key(b"").headers(headers).header("a", "")).wait().unwrap();
    assert_eq!((stored.topic(), stored.partition(), stored.offset()), (&*topic, 1, Some(1)));

    let [first, second] = &kafka.stored(&topic, 1)[..] else { panic!("two records") };
    assert_eq!((&first.key, &first.value), (&None, &Some(vec![])));
    assert_eq!((&second.key, &second.value), (&Some(vec![]), &None));
    assert_eq!((first.timestamp, second.timestamp), (1_000_000_000_000, stored.timestamp()));
    let expected = [("a", Some("1")), ("b", None), ("a", Some(""))];
    assert_eq!(second.headers, expected.map(|(name, value)| (name.into(), value.map(Vec::from))));
}

#[tokio::test]
async fn the_timestamp_is_the_brokers_where_the_topic_says_so() {
    let kafka = Kafka::start().await;
    let topic = kafka.topic_with(1, &[("message.timestamp.type", "LogAppendTime")]).await;
    let producer: Texts = kafka.client().await.producer().build().unwrap();
    let stored = soon(producer.send(Record::to(&topic).timestamp(5))).await.unwrap();
    assert!(stored.timestamp() > 5);
    assert_eq!(stored.timestamp(), kafka.stored(&topic, 0)[0].timestamp);
}

#[tokio::test]
async fn each_codec_keeps_the_order_through_a_small_buffer() {
    use Compression::*;
    let kafka = Kafka::start().await;
    let (client, values) = (kafka.client().await, numbers(1000));
    for codec in [None, Gzip, Snappy, Lz4, Zstd] {
        let topic = kafka.topic(1).await;
        let builder = client.producer().compression(codec).batch_size(2000).buffer_memory(20_000);
        let producer: Texts = builder.build().unwrap();
        check_stored(&kafka, &topic, &values, enqueue_all(&producer, &topic, &values).await).await;
        let batch = kafka.stored(&topic, 0)[0].batch;
        assert_eq!(batch.attributes.compression().unwrap().to_string(), codec.to_string());
        assert!(batch.producer_id.is_some());

        soon(producer.close(PATIENCE)).await.unwrap();
        let metrics = producer.metrics();
        assert_eq!((metrics.records_delivered, metrics.buffer_used_bytes), (1000, 0));
        assert_eq!((metrics.batch_records.sum, metrics.records_failed), (1000.0, 0));
        assert_eq!(metrics.compression_ratio.mean < 1.0, codec != None);
    }
}

#[tokio::test]
async fn fewer_acks_turn_idempotence_off_and_none_gives_no_offset() {
    let kafka = Kafka::start().await;
    for (acks, offset) in [(Acks::None, None), (Acks::Leader, Some(0))] {
        let topic = kafka.topic(1).await;
        let producer: Texts = kafka.client().await.producer().acks(acks).build().unwrap();
        let stored = soon(producer.send(Record::to(&topic).value("v"))).await.unwrap();
        assert_eq!(stored.offset(), offset);
        soon(async {
            while kafka.stored(&topic, 0).is_empty() {
                tokio::task::yield_now().await;
            }
        })
        .await;
        assert_eq!(kafka.stored(&topic, 0)[0].batch.producer_id, None);
    }
}

#[tokio::test]
async fn a_key_goes_where_java_or_librdkafka_would_put_it() {
    let kafka = Kafka::start().await;
    let (client, topic) = (kafka.client().await, kafka.topic(15).await);
    for (properties, partition) in [(Properties::new(), 10), (Properties::new().librdkafka(), 9)] {
        let producer: Texts = client.producer().properties(properties).build().unwrap();
        let stored = soon(producer.send(Record::to(&topic).key("TT0124"))).await.unwrap();
        assert_eq!(stored.partition(), partition);
    }
    let producer: Texts = client.producer().round_robin().build().unwrap();
    assert_eq!(soon(producer.partitions(&topic)).await.unwrap().len(), 15);
    for partition in 0..3 {
        let stored = soon(producer.send(Record::to(&topic).key("TT0124"))).await.unwrap();
        assert_eq!(stored.partition(), partition);
    }
}

#[tokio::test]
async fn no_first_batch_of_a_topic_that_is_being_created_is_lost() {
    let kafka = Kafka::start().await;
    let producer: Texts = kafka.client().await.producer().batch_size(100).build().unwrap();
    let (topic, values) = (kafka.name("created"), numbers(50));
    check_stored(&kafka, &topic, &values, enqueue_all(&producer, &topic, &values).await).await;
}

#[tokio::test]
async fn a_batch_that_is_too_large_is_split_and_only_a_record_that_is_fails() {
    let kafka = Kafka::start().await;
    let topic = kafka.topic_with(1, &[("max.message.bytes", "1000")]).await;
    let producer: Texts = kafka.client().await.producer().batch_size(5000).build().unwrap();
    let values = numbers(400);
    let mut sent = enqueue_all(&producer, &topic, &values[..150]).await;
    let large = enqueue_all(&producer, &topic, &["x".repeat(1000)]).await.remove(0);
    sent.extend(enqueue_all(&producer, &topic, &values[150..]).await);
    check_stored(&kafka, &topic, &values, sent).await;
    let error = soon(large).await.unwrap_err();
    assert_eq!((error.code(), error.may_be_written()), (Some(ErrorCode::MESSAGE_TOO_LARGE), false));
}

#[tokio::test]
async fn a_producer_carries_on_when_its_topic_is_created_again() {
    let kafka = Kafka::start().await;
    let (client, topic, values) = (kafka.client().await, kafka.topic(1).await, numbers(20));
    let producer: Texts = client.producer().batch_size(200).build().unwrap();
    check_stored(&kafka, &topic, &values, enqueue_all(&producer, &topic, &values).await).await;
    client.admin().delete_topics([&topic]).await.all().unwrap();
    soon(async { while client.admin().describe_topics([&topic]).await.all().is_ok() {} }).await;
    kafka.create_topic(&topic, 1, &[]).await;
    check_stored(&kafka, &topic, &values, enqueue_all(&producer, &topic, &values).await).await;
}

#[tokio::test]
async fn flush_close_and_drop_each_send_what_lingers() {
    let kafka = Kafka::start().await;
    let (client, topic, values) = (kafka.client().await, kafka.topic(1).await, numbers(3));
    let [kept, dropped]: [Texts; 2] =
        [(); 2].map(|()| client.producer().linger(LONG).build().unwrap());
    let mut sent = enqueue_all(&kept, &topic, &values[..1]).await;
    soon(kept.flush()).await.unwrap();
    sent.extend(enqueue_all(&kept, &topic, &values[1..2]).await);
    soon(kept.clone().close(LONG)).await.unwrap();
    assert!(sent.iter().all(Delivery::is_finished));
    assert_eq!(kept.send(Record::to(&topic)).await.unwrap_err().kind(), ErrorKind::Closed);

    sent.extend(enqueue_all(&dropped, &topic, &values[2..]).await);
    drop((kept, dropped, client));
    check_stored(&kafka, &topic, &values, sent).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn tasks_that_share_a_producer_each_keep_their_order() {
    let kafka = Kafka::start().await;
    let topic = kafka.topic(1).await;
    let builder = kafka.client().await.producer().batch_size(500).buffer_memory(5000);
    let producer: Producer<i16, i32> = builder.build().unwrap();
    let tasks = [0, 1, 2, 3].map(|task: i16| {
        let (producer, topic) = (producer.clone(), topic.clone());
        tokio::spawn(async move {
            for number in 0..500 {
                producer.enqueue(Record::to(&topic).key(&task).value(&number)).await.unwrap();
            }
        })
    });
    soon(futures_util::future::try_join_all(tasks)).await.unwrap();
    soon(producer.flush()).await.unwrap();
    let stored = kafka.stored(&topic, 0);
    for task in 0..4 {
        let own = stored.iter().filter(|record| record.key == Some(vec![0, task]));
        let expected = (0..500).map(|number: i32| number.to_be_bytes().to_vec());
        assert!(own.map(|record| record.value.clone().unwrap()).eq(expected));
    }
}

#[tokio::test]
async fn a_record_that_cannot_be_sent_says_why() {
    let kafka = Kafka::start().await;
    let (client, topic) = (kafka.client().await, kafka.topic(1).await);
    let producer: Texts = client.producer().max_request_size(500).build().unwrap();
    soon(producer.partitions(&topic)).await.unwrap();
    let hasty = client.producer().max_block(Duration::from_millis(50));
    let hasty: Texts = hasty.allow_auto_create_topics(false).build().unwrap();
    let (large, missing) = ("x".repeat(500), kafka.name("missing"));
    for (producer, record, kind, words) in [
        (&producer, Record::to(&topic).value(&large), ErrorKind::RecordTooLarge, "size is 500"),
        (&producer, Record::to(&topic).timestamp(-1), ErrorKind::Usage, "timestamp"),
        (&producer, Record::to(&topic).partition(-1), ErrorKind::Usage, "negative"),
        (&producer, Record::to(&large), ErrorKind::Usage, "249"),
        (&producer, Record::to("a b"), ErrorKind::Refused, "INVALID_TOPIC"),
        (&hasty, Record::to(&topic).partition(1), ErrorKind::Timeout, "in a topic that has 1"),
        (&hasty, Record::to(&missing), ErrorKind::Timeout, "max.block.ms is 50"),
    ] {
        let error = soon(producer.send(record)).await.unwrap_err();
        assert_eq!((error.kind(), error.may_be_written()), (kind, false), "{error}");
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[tokio::test]
async fn flush_tells_of_a_failure_that_nobody_heard_and_later_records_are_stored() {
    let kafka = Kafka::start().await;
    let topic = kafka.topic_with(1, &[("cleanup.policy", "compact")]).await;
    let producer: Texts = kafka.client().await.producer().build().unwrap();
    soon(producer.enqueue(Record::to(&topic).value("no key"))).await.unwrap();
    assert_eq!(soon(producer.flush()).await.unwrap_err().code(), Some(ErrorCode::INVALID_RECORD));
    soon(producer.send(Record::to(&topic).value("no key"))).await.unwrap_err();
    soon(producer.send(Record::to(&topic).key("k").value("v"))).await.unwrap();
    soon(producer.close(PATIENCE)).await.unwrap();
    assert_eq!(kafka.stored_values(&topic, 0), ["v"]);
}
