//! The producer against a broker that refuses, loses, holds and dies.

use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use klamm::producer::{ProducerBuilder, Record};
use klamm::testing::Api;
use klamm::{ErrorCode, ErrorKind};

use crate::harness::{Kafka, PATIENCE, soon};
use crate::producer::{LONG, Texts, check_stored, enqueue_all, numbers};

const BRIEF: Duration = Duration::from_millis(200);

/// A broker, a topic of one partition, and a producer with small batches that knows the topic.
async fn start(
    change: impl FnOnce(ProducerBuilder<String, String>) -> ProducerBuilder<String, String>,
) -> (Kafka, String, Texts) {
    let kafka = Kafka::local().await;
    let topic = kafka.topic(1).await;
    let client = kafka.client_builder().set("retry.backoff.ms", 5).set("reconnect.backoff.ms", 5);
    let client = client.build().unwrap();
    soon(client.producer::<(), ()>().build().unwrap().partitions(&topic)).await.unwrap();
    let producer = change(client.producer().batch_size(200)).build().unwrap();
    soon(producer.partitions(&topic)).await.unwrap();
    (kafka, topic, producer)
}

#[tokio::test]
async fn each_record_is_stored_once_and_in_order_whatever_befalls_its_requests() {
    let (kafka, topic, producer) = start(|builder| builder).await;
    let (on, values) = (|| kafka.cluster().on(Api::Produce).times(2), numbers(360));
    kafka.cluster().on(Api::InitProducerId).times(2).fail(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS);
    let mut sent = Vec::new();
    for (round, values) in values.chunks(40).enumerate() {
        let rule = match round {
            0 | 1 => on().drop_reply(),
            2 => on().drop_request(),
            3 => on().fail(ErrorCode::NOT_LEADER_OR_FOLLOWER),
            4 => on().fail(ErrorCode::NOT_ENOUGH_REPLICAS),
            5 => on().fail(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER),
            6 => on().fail(ErrorCode::UNKNOWN_PRODUCER_ID),
            7 => on().fail(ErrorCode::REQUEST_TIMED_OUT),
            _ => on().fail(ErrorCode::CORRUPT_MESSAGE),
        };
        sent.extend(enqueue_all(&producer, &topic, values).await);
        soon(producer.flush()).await.unwrap();
        assert_eq!(rule.count(), 2);
    }
    check_stored(&kafka, &topic, &values, sent).await;
    assert!(producer.metrics().records_retried > 0);
}

#[tokio::test]
async fn a_crash_between_the_write_and_its_reply_makes_no_duplicate() {
    let (kafka, topic, producer) = start(|builder| builder).await;
    let values = numbers(100);
    let mut sent = enqueue_all(&producer, &topic, &values[..10]).await;
    soon(producer.flush()).await.unwrap();
    let held = kafka.cluster().on(Api::Produce).hold_reply();
    sent.extend(enqueue_all(&producer, &topic, &values[10..]).await);
    soon(held.until_arrived(5)).await;
    soon(async {
        while kafka.stored(&topic, 0).len() == 10 {
            tokio::task::yield_now().await
        }
    })
    .await;
    assert_eq!(held.count(), 5, "the most that may be in flight");
    kafka.cluster().crash(1).await.unwrap();
    held.remove();
    kafka.cluster().restart(1).await.unwrap();
    check_stored(&kafka, &topic, &values, sent).await;
}

#[tokio::test]
async fn a_request_that_timed_out_and_arrives_late_makes_no_duplicate() {
    let (kafka, topic, producer) = start(|builder| builder.request_timeout(BRIEF)).await;
    let (held, values) = (kafka.cluster().on(Api::Produce).times(1).hold(), numbers(3));
    let mut sent = enqueue_all(&producer, &topic, &values[..2]).await;
    soon(producer.flush()).await.unwrap();
    held.release();
    sent.extend(enqueue_all(&producer, &topic, &values[2..]).await);
    check_stored(&kafka, &topic, &values, sent).await;
}

#[tokio::test]
async fn an_error_says_whether_the_record_may_have_been_written() {
    let (kafka, topic, producer) = start(|builder| builder.retries(0)).await;
    let on = || kafka.cluster().on(Api::Produce).times(1);
    on().fail(ErrorCode::TOPIC_AUTHORIZATION_FAILED);
    let refused = soon(producer.send(Record::to(&topic).value("a"))).await.unwrap_err();
    assert!(!refused.may_be_written() && refused.to_string().contains("was not written"));
    on().drop_reply();
    let lost = soon(producer.send(Record::to(&topic).value("b"))).await.unwrap_err();
    assert!(lost.may_be_written() && lost.kind() == ErrorKind::Network, "{lost}");
    assert_eq!(kafka.stored_values(&topic, 0), ["b"]);
}

#[tokio::test]
async fn a_refused_producer_id_fails_the_record_and_is_asked_for_again() {
    let (kafka, topic, producer) = start(|builder| builder).await;
    kafka.cluster().on(Api::InitProducerId).times(1).fail(ErrorCode::CLUSTER_AUTHORIZATION_FAILED);
    let error = soon(producer.send(Record::to(&topic))).await.unwrap_err();
    assert!(error.to_string().contains("enable.idempotence"), "{error}");
    soon(producer.send(Record::to(&topic))).await.unwrap();
}

#[tokio::test]
async fn a_record_expires_while_its_broker_is_down_and_the_producer_recovers() {
    let brief =
        |builder: ProducerBuilder<_, _>| builder.request_timeout(BRIEF).delivery_timeout(2 * BRIEF);
    let (kafka, topic, producer) = start(brief).await;
    kafka.cluster().crash(1).await.unwrap();
    let error = soon(producer.send(Record::to(&topic).value("lost"))).await.unwrap_err();
    assert_eq!((error.kind(), error.may_be_written()), (ErrorKind::Timeout, false));
    assert!(error.to_string().contains("delivery.timeout.ms is 400"), "{error}");
    kafka.cluster().restart(1).await.unwrap();
    soon(async { while producer.send(Record::to(&topic).value("v")).await.is_err() {} }).await;
    assert!(kafka.stored_values(&topic, 0).iter().all(|value| value == "v"));
}

#[tokio::test]
async fn close_gives_up_on_a_broker_that_is_down_and_says_what_failed() {
    let (kafka, topic, producer) = start(|builder| builder.delivery_timeout(LONG)).await;
    let held = kafka.cluster().on(Api::Produce).hold();
    let mut sent = enqueue_all(&producer, &topic, &numbers(1)).await;
    soon(held.until_arrived(1)).await;
    kafka.cluster().crash(1).await.unwrap();
    sent.extend(enqueue_all(&producer, &topic, &numbers(9)).await);
    let mut unknown_topic = pin!(producer.send(Record::to("unknown")));
    assert!(unknown_topic.as_mut().now_or_never().is_none());

    let error = soon(producer.close(BRIEF)).await.unwrap_err();
    let said = format!("10 records for {topic}-0 failed, of which 1 may have been written");
    assert!(error.to_string().starts_with(&said), "{error}");
    for (at, delivery) in sent.into_iter().enumerate() {
        let error = delivery.now_or_never().unwrap().unwrap_err();
        assert_eq!((error.kind(), error.may_be_written()), (ErrorKind::Closed, at == 0));
    }
    assert_eq!(soon(unknown_topic).await.unwrap_err().kind(), ErrorKind::Closed);
}

#[tokio::test]
async fn a_dropped_producer_delivers_once_its_broker_is_back() {
    let (kafka, topic, producer) = start(|builder| builder).await;
    kafka.cluster().crash(1).await.unwrap();
    let values = numbers(20);
    let sent = enqueue_all(&producer, &topic, &values).await;
    drop(producer);
    kafka.cluster().restart(1).await.unwrap();
    check_stored(&kafka, &topic, &values, sent).await;
    soon(kafka.cluster().until_connections(0)).await;
}

#[tokio::test]
async fn senders_get_memory_in_turn_and_one_that_is_cancelled_sends_nothing() {
    let (kafka, topic, producer) = start(|builder| builder.buffer_memory(8000)).await;
    let held = kafka.cluster().on(Api::Produce).hold();
    let [first, large, small] = [4000, 6900, 1].map(|size| "x".repeat(size));
    let send = |value| Box::pin(producer.send(Record::to(&topic).value(value)));
    // The first is buffered, and so it is sent although its future is dropped.
    assert!(send(&first).now_or_never().is_none());
    let mut waiting = [send(&first), send(&large), send(&small)];
    assert!(waiting.iter_mut().all(|send| send.now_or_never().is_none()));
    assert_eq!(producer.metrics().buffer_waiters, 3, "the small one would fit, but must queue");

    let [cancelled, second, third] = waiting;
    drop(cancelled);
    held.remove();
    soon(futures_util::future::try_join(third, second)).await.unwrap();
    assert_eq!(kafka.stored_values(&topic, 0), [&*first, &large, &small]);
    soon(producer.close(PATIENCE)).await.unwrap();
    assert_eq!(producer.metrics().buffer_used_bytes, 0);
}

#[tokio::test]
async fn callbacks_count_towards_the_buffer() {
    let small = |builder: ProducerBuilder<_, _>| builder.buffer_memory(100_000).batch_size(16_384);
    let (kafka, topic, producer) = start(|builder| small(builder).max_block(BRIEF)).await;
    kafka.cluster().crash(1).await.unwrap();
    let (ballast, mut buffered) = ([1_u8; 1000], 0);
    let callback = move |_| assert_eq!(ballast, [1; 1000]);
    let error = loop {
        match producer.enqueue_with(Record::to(&topic), callback).await {
            Ok(()) => buffered += 1,
            Err(error) => break error,
        }
    };
    assert!((50..100).contains(&buffered), "{buffered}");
    assert!(error.to_string().contains("buffer.memory"), "{error}");
}
