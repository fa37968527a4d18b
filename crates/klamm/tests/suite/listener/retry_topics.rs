//! Retries that hold up no other record.

use std::time::Duration;

use klamm::listener::{Backoff, DeadLetter, Metadata, PauseReason, State, Value, listen};

use super::{Log, NEVER, Rig, Seen, header, shut_down, until_health};

#[tokio::test]
async fn a_failing_record_goes_through_springs_retry_topics_to_the_dead_letters() {
    let (rig, log) = (Rig::new(2).await, Log::new());
    rig.send([rig.value("bad").partition(1), rig.value("late").partition(1)]).await;
    let (noted, prefix) = (log.clone(), rig.topic.len());
    let handle = async move |Value(value): Value<String>, at: Metadata| {
        noted.push(format!("{value} {} {}", at.attempt(), &at.topic()[prefix..]));
        if value == "late" && at.attempt() == 2 { Ok(()) } else { Err("no") }
    };
    let ms = Duration::from_millis;
    let backoff = Backoff::exponential(ms(10), ms(20)).tries(4);
    let registry = rig.start(listen(handle).retry_topics(backoff)).await;
    let letter = rig.read(&format!("{}-dlt", rig.topic), 1, 1).await.remove(0);
    let mut calls = log.until_len(6).await;
    calls.sort();
    let bad = ["bad 1 ", "bad 2 -retry-10", "bad 3 -retry-20", "bad 4 -retry-20"];
    assert_eq!(calls, [&bad[..], &["late 1 ", "late 2 -retry-10"]].concat());
    shut_down(registry).await;

    let read = DeadLetter::read(&letter).unwrap();
    assert_eq!((read.topic(), read.offset(), read.message()), (&*rig.topic, Some(0), Some("no")));
    assert_eq!(header(&letter, "kafka_original-topic"), Some(rig.topic.as_bytes()));
    assert_eq!(header(&letter, "retry_topic-attempts"), Some(&[0, 0, 0, 5][..]));
    let first = header(&letter, "retry_topic-original-timestamp").unwrap();
    assert_eq!(first, &read.timestamp().unwrap().to_be_bytes()[2..]);
    assert!(read.replay().get_headers().is_empty());
    let (group, topic) = (format!("{}-retry-20", rig.group), format!("{}-retry-20", rig.topic));
    assert_eq!(crate::consuming::committed(&rig.client, &group, &topic, 1).await, Some(2));
}

#[tokio::test]
async fn a_record_waits_in_its_retry_topic_while_later_ones_are_handled() {
    let rig = Rig::new(1).await;
    rig.send([rig.value("0"), rig.value(b"\xff"), rig.value("2")]).await;
    let handle = async |State(seen): Seen, Value(value): Value<String>| {
        seen.push(value.parse().unwrap());
        if value == "0" { Err("no") } else { Ok(()) }
    };
    let listener = listen(handle).retry_topics(Backoff::fixed(NEVER)).retry_topic_suffix(".again");
    let registry = rig.start(listener).await;
    rig.until_committed(0, 3).await;
    let waiting = until_health(&registry, |p| matches!(p.paused, Some(PauseReason::BackOff))).await;
    assert_eq!(waiting.partition.topic(), format!("{}.again", rig.topic));
    // What cannot be decoded is not retried.
    let letter = rig.read(&format!("{}-dlt", rig.topic), 0, 1).await.remove(0);
    assert_eq!(DeadLetter::read(&letter).unwrap().offset(), Some(1));
    shut_down(registry).await;
    assert_eq!(rig.seen.all(), [0, 2]);
}
