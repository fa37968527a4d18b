//! Retries in place, error handlers, and what becomes of a record that runs out of tries.

use std::io;

use klamm::admin::ConfigResource;
use klamm::listener::header_names::*;
use klamm::listener::{
    DeadLetter, EventKind, Failure, Key, Metadata, PauseReason, State, Value, listen,
};
use klamm::producer::Record;
use klamm_protocol::record::Compression;

use super::{Gate, Rig, Seen, header, shut_down, text, tries, until_health};
use crate::consuming::{batch, now_ms};

/// Fails at offset 1 of partition 0 until the gate opens, and notes the values of all its calls.
pub(crate) async fn stumble(
    State(seen): Seen,
    State(gate): State<Gate>,
    Value(value): Value<String>,
    at: Metadata,
) -> io::Result<()> {
    seen.push(value.parse().unwrap());
    match (at.partition(), at.offset(), gate.is_open()) {
        (0, 1, false) => Err(io::Error::other("out of stock")),
        _ => Ok(()),
    }
}

#[tokio::test]
async fn errors_and_panics_are_retried_in_place_and_in_order() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..3);
    let handle = async |State(seen): Seen, at: Metadata| {
        seen.push(at.offset());
        match (at.offset(), at.attempt()) {
            (1, 1) => Err("not yet"),
            (1, 2) => panic!("nor now"),
            _ => Ok(()),
        }
    };
    let registry = rig.start(listen(handle).retry(tries(3))).await;
    rig.until_committed(0, 3).await;
    assert_eq!(rig.seen.all(), [0, 1, 1, 1, 2]);
    shut_down(registry).await;
}

#[tokio::test]
async fn a_partition_whose_record_has_nowhere_to_go_stops_while_the_rest_go_on() {
    let rig = Rig::new(2).await;
    rig.fill(0, 0..3);
    let registry = rig.start(listen(stumble).retry(tries(2)).max_pending(1)).await;
    rig.events
        .until_any(|event| matches!(event, EventKind::PartitionStopped { offset: 1, .. }))
        .await;
    let health = until_health(&registry, |partition| partition.paused.is_some()).await;
    let Some(PauseReason::Stopped(why)) = health.paused else { panic!("{health:?}") };
    assert_eq!(why.downcast_ref::<io::Error>().unwrap().to_string(), "out of stock");
    assert_eq!((health.oldest_unacked.unwrap().offset, health.lag), (1, Some(2)));
    rig.fill(1, 10..12);
    rig.until_committed(1, 2).await;
    rig.until_committed(0, 1).await;
    assert_eq!(rig.seen.take(5).await, [0, 1, 1, 10, 11]);

    rig.gate.open();
    registry.resume("it").unwrap();
    rig.until_committed(0, 3).await;
    assert_eq!(rig.seen.all(), [1, 2]);
    shut_down(registry).await;
}

#[tokio::test]
async fn a_seek_gets_past_the_record_at_which_a_partition_has_stopped() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..3);
    let registry = rig.start(listen(stumble).retry(tries(1)).max_pending(1)).await;
    rig.events.until_any(|event| matches!(event, EventKind::PartitionStopped { .. })).await;
    registry.control("it").unwrap().seek(rig.partition(0), 2).unwrap();
    rig.until_committed(0, 3).await;
    assert_eq!(rig.seen.all(), [0, 1, 2]);
    shut_down(registry).await;
}

#[tokio::test]
async fn a_record_is_skipped_only_on_request_and_some_failures_are_not_retried() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..4);
    let handle = async |State(seen): Seen, at: Metadata| -> Result<(), Failure> {
        seen.push(at.offset());
        match at.offset() {
            0 => Err(Failure::permanent(io::Error::other("hopeless"))),
            1 => Err("not the kind to retry".into()),
            2 => Err(io::Error::other("worth a try"))?,
            _ => Ok(()),
        }
    };
    let is_io = |failure: &Failure| failure.downcast_ref::<io::Error>().is_some();
    let registry = rig.start(listen(handle).retry(tries(2)).retry_if(is_io).skip_failed()).await;
    rig.until_committed(0, 4).await;
    assert_eq!(rig.seen.all(), [0, 1, 2, 2, 3]);
    let skipped = rig.events.all().into_iter().filter(|e| matches!(e, EventKind::Skipped { .. }));
    assert_eq!(skipped.count(), 3);
    shut_down(registry).await;
}

#[tokio::test]
async fn an_error_handler_may_pass_a_failure_on_or_settle_it_with_a_reply() {
    let rig = Rig::new(1).await;
    let replies = rig.kafka.topic(1).await;
    rig.fill(0, 0..3);
    let excuse = async |failure: Failure, at: Metadata| match at.attempt() {
        1 => Err(failure),
        _ => Ok(format!("sorry: {failure}")),
    };
    let listener = listen(stumble).on_error(excuse).forward_to(&replies).retry(tries(5));
    let registry = rig.start(listener).await;
    rig.until_committed(0, 3).await;
    assert_eq!(rig.seen.all(), [0, 1, 1, 2]);
    assert_eq!(text(&rig.read(&replies, 0, 1).await[0]), "sorry: out of stock");
    shut_down(registry).await;
}

#[tokio::test]
async fn a_dead_letter_has_springs_topic_and_headers() {
    let rig = Rig::new(2).await;
    let records = [("7", 1), ("0", 0), ("1", 0), ("2", 0)].map(|(value, partition)| {
        rig.value(value).key(&b"k"[..]).header("own", "yes").partition(partition)
    });
    rig.send(records).await;
    let registry = rig.start(listen(stumble).retry(tries(2)).dead_letter()).await;
    rig.until_committed(0, 3).await;
    shut_down(registry).await;
    assert!(
        rig.events
            .all()
            .iter()
            .any(|event| matches!(event, EventKind::DeadLettered { offset: 1, .. }))
    );

    let sent = rig.read(&rig.topic, 0, 2).await.remove(1);
    let letter = rig.read(&format!("{}-dlt", rig.topic), 0, 1).await.remove(0);
    assert_eq!((letter.key(), letter.value()), (sent.key(), sent.value()));
    let expected: [(&str, &[u8]); 8] = [
        ("own", b"yes"),
        ("kafka_dlt-original-topic", rig.topic.as_bytes()),
        ("kafka_dlt-original-partition", &[0; 4]),
        ("kafka_dlt-original-offset", &[0, 0, 0, 0, 0, 0, 0, 1]),
        ("kafka_dlt-original-timestamp", &sent.timestamp().unwrap().to_be_bytes()),
        ("kafka_dlt-original-timestamp-type", b"CreateTime"),
        ("kafka_dlt-original-consumer-group", rig.group.as_bytes()),
        ("kafka_dlt-exception-message", b"out of stock"),
    ];
    for (name, value) in expected {
        assert_eq!(header(&letter, name), Some(value), "{name}");
    }
    let read = DeadLetter::read(&letter).unwrap();
    assert_eq!((read.topic(), read.partition(), read.offset()), (&*rig.topic, Some(0), Some(1)));
    assert_eq!((read.group(), read.timestamp()), (Some(&*rig.group), sent.timestamp()));
    assert_eq!(read.failure_type(), Some(std::any::type_name::<io::Error>()));
    assert!(read.trace().unwrap().ends_with("out of stock") && DeadLetter::read(&sent).is_none());
}

#[tokio::test]
async fn undecodable_bytes_that_are_replayed_and_fail_again_stay_the_same_with_bounded_headers() {
    let rig = Rig::new(1).await;
    let (bytes, topic) = (&b"\xff\0\xfe"[..], format!("{}-dlt", rig.topic));
    let sent = rig.value(bytes).key(bytes).header("twice", "1").header("twice", [0xff]);
    rig.send([sent.clone()]).await;
    let handle = async |_: Key<String>, _: Value<String>| {};
    let registry = rig.start(listen(handle).retry(tries(1).forever()).dead_letter()).await;
    let mut letters = rig.read(&topic, 0, 1).await;
    for round in 1..=4 {
        let last = letters.last().unwrap();
        let replay = DeadLetter::read(last).unwrap().replay();
        assert_eq!(replay.get_headers(), sent.get_headers());
        // Other tools copy a record back with all its headers.
        rig.send([if round % 2 == 0 { replay } else { replay.headers(last.headers().clone()) }])
            .await;
        letters = rig.read(&topic, 0, round + 1).await;
    }
    for (offset, letter) in (0..).zip(&letters) {
        assert_eq!((&letter.key().unwrap()[..], &letter.value().unwrap()[..]), (bytes, bytes));
        assert_eq!(letter.headers().len(), letters[0].headers().len());
        assert_eq!(DeadLetter::read(letter).unwrap().offset(), Some(offset));
        let message = header(letter, DLT_KEY_EXCEPTION_MESSAGE).unwrap();
        assert!(message.starts_with(b"the key cannot be read"));
    }
    shut_down(registry).await;
}

#[tokio::test]
async fn the_largest_record_with_the_longest_failure_still_fits_its_dead_letter_topic() {
    let rig = Rig::new(1).await;
    let topic = rig.kafka.topic_with(3, &[("max.message.bytes", "2000")]).await;
    let (value, letters) = (vec![b'x'; 1900], format!("{topic}-dlt"));
    rig.send([Record::to(&topic).value(&value[..]).partition(2)]).await;
    let listener = listen(async || Err::<(), _>("é".repeat(1 << 20))).retry(tries(1)).dead_letter();
    let registry = rig.listeners().topic(&topic, listener).start(&rig.client).await.unwrap();
    let letter = rig.read(&letters, 2, 1).await.remove(0);
    assert_eq!(DeadLetter::read(&letter).unwrap().message(), Some(&*"é".repeat(512)));
    let configs = rig.client.admin().describe_configs([ConfigResource::topic(&letters)]).await;
    assert_eq!(configs.all().unwrap()[0]["max.message.bytes"].value(), Some("18384"));
    shut_down(registry).await;
}

#[tokio::test]
async fn a_named_dead_letter_topic_may_have_fewer_partitions() {
    let rig = Rig::new(2).await;
    let letters = rig.kafka.topic(1).await;
    rig.fill(1, 0..1);
    let listener = listen(async |_: Value<i64>| {}).dead_letter_to(&letters).create_topics(false);
    let registry = rig.start(listener).await;
    let letter = rig.read(&letters, 0, 1).await.remove(0);
    assert_eq!(DeadLetter::read(&letter).unwrap().partition(), Some(1));
    shut_down(registry).await;
}

#[tokio::test]
async fn an_error_handler_that_settles_a_record_with_no_reply_is_told_of_as_a_skip() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..3);
    let registry = rig.start(listen(stumble).on_error(async || {})).await;
    rig.until_committed(0, 3).await;
    shut_down(registry).await;
    let skips = rig.events.all().into_iter().filter_map(|event| match event {
        EventKind::Skipped { offset, failure, .. } => Some(format!("{offset}: {failure}")),
        _ => None,
    });
    assert_eq!(Vec::from_iter(skips), ["1: out of stock"]);
}

#[tokio::test]
async fn a_record_that_fitted_only_when_compressed_is_dead_lettered() {
    let rig = Rig::new(1).await;
    let topic = rig.kafka.topic_with(1, &[("max.message.bytes", "2000")]).await;
    let batch = batch(now_ms(), ["x".repeat(100_000)]).finish(Compression::Gzip, None);
    rig.kafka.append(&topic, 0, batch);
    let listener = listen(async |_: Value<i64>| {}).dead_letter();
    let registry = rig.listeners().topic(&topic, listener).start(&rig.client).await.unwrap();
    assert_eq!(text(&rig.read(&format!("{topic}-dlt"), 0, 1).await[0]).len(), 100_000);
    shut_down(registry).await;
}
