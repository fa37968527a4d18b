//! What a listener reads, and what is checked before it does.

use std::time::Duration;

use klamm::listener::{
    Ack, AckMode, Backoff, ByType, EventKind, Listener, ListenerState, ListenerType, Listeners,
    Metadata, State, Value, Values, listen,
};
use klamm::{Blocking, ErrorKind};

use super::{Rig, Seen, note, shut_down, tries};
use crate::harness::Kafka;

#[tokio::test]
async fn a_listener_that_makes_no_sense_does_not_start_and_says_why() {
    let rig = Rig::new(1).await;
    let (one, many) = (|| listen(note).topics([&rig.topic]), || listen(async |_: Values| {}));
    let twice = ByType::new().on("a", note).on("a", note);
    let missing = rig.kafka.name("missing");
    let cases: [(Listener, &str); 19] = [
        (listen(note), "it has no topics"),
        (listen(async |_: State<u8>| {}), "State<u8>, and with_state got no u8"),
        (listen(async |ack: Ack| ack.ack()).ack_mode(AckMode::Batch), "needs a manual mode"),
        (listen(twice), r#"two handlers for "a""#),
        (one().listener_type(ListenerType::Batch), "its type is batch"),
        (many().listener_type(ListenerType::Single), "its type is single"),
        (many().topics([&rig.topic]).parallel_by_key(2), "in parallel by key"),
        (many().on_error(note), "cannot take parts of one record"),
        (one().concurrency(1025), "concurrency must be at most 1024"),
        (one().ack_time(Duration::ZERO), "ack_time must be more than 0"),
        (one().retry(tries(0)), "at least 1 try"),
        (one().dead_letter_to(&rig.topic), "to which it sends failed records"),
        (one().pattern("a.*").retry_topics(Backoff::default()), "a pattern cannot have retry"),
        (one().pattern("("), "not a regular expression"),
        (one().consumer_properties([("max.poll.record", 1)]), "max.poll.record"),
        (one().dead_letter().create_topics(false), r#"-dlt", for failed records, does not exist"#),
        (one().topics([&missing]).missing_topics_fatal(true), "does not exist"),
        (one().partitions([rig.partition(0)]), "could never commit"),
        (
            one().group(&missing).partitions([rig.partition(1)]).missing_topics_fatal(true),
            "-1 does not exist",
        ),
    ];
    for (listener, why) in cases {
        let listeners = rig.listeners().listener(one().id("good")).listener(listener.id("bad"));
        let error = listeners.start(&rig.client).await.unwrap_err().to_string();
        assert!(error.starts_with(r#"listener "bad": "#) && error.contains(why), "{why}: {error}");
    }
    let events = rig.events.all();
    assert_eq!(
        events.iter().filter(|e| matches!(e, EventKind::FailedToStart(_))).count(),
        events.len()
    );
    assert_eq!(events.len(), 5);
}

#[tokio::test]
async fn a_listener_that_failed_to_start_starts_once_its_topic_is_there() {
    let rig = Rig::new(1).await;
    let topic = rig.kafka.name("late");
    let listener = listen(note).id("it").auto_start(false).missing_topics_fatal(true).dead_letter();
    let registry = rig.listeners().topic(&topic, listener).start(&rig.client).await.unwrap();
    assert_eq!(registry.start("it").await.unwrap_err().kind(), ErrorKind::Config);
    let health = registry.health().remove(0);
    assert!(health.state == ListenerState::Failed && health.last_error.is_some());
    rig.kafka.create_topic(&topic, 3, &[]).await;
    registry.start("it").await.unwrap();
    assert_eq!(registry.health()[0].state, ListenerState::Running);
    // No record has failed, or even come.
    rig.kafka.until_led(&format!("{topic}-dlt"), 3).await;
    shut_down(registry).await;
}

#[tokio::test]
async fn the_group_may_come_from_the_clients_settings() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..1);
    let listeners = Listeners::default().topic(&rig.topic, listen(async || {}));
    let error = listeners.clone().start(&rig.client).await.unwrap_err();
    assert!(error.to_string().contains("it has no group"), "{error}");
    let client = rig.kafka.client_builder().set("group.id", &rig.group).build().unwrap();
    listeners.run(&client, rig.until_committed(0, 1)).await.unwrap();
}

#[test]
fn without_tokio_listeners_and_spouts_say_that_they_need_it() {
    let kafka = Kafka::start().wait();
    let client = kafka.client().wait();
    let error = Listeners::new("group").start(&client).wait().unwrap_err();
    assert_eq!(error.to_string(), "starting listeners needs a Tokio runtime");
    let spout = klamm::spout::Spout::builder(&client).group("group").task(0, 1);
    let error = spout.subscribe(["topic"]).unwrap().recv().wait().unwrap_err();
    assert_eq!(error.to_string(), "a spout needs a Tokio runtime");
}

#[tokio::test]
async fn fixed_partitions_are_read_and_committed_without_joining_the_group() {
    let rig = Rig::new(3).await;
    (0..3).for_each(|partition| rig.fill(partition, 0..1));
    let handle = async |State(seen): Seen, at: Metadata| seen.push(at.partition().into());
    let listener = listen(handle).partitions([rig.partition(0), rig.partition(2)]).concurrency(5);
    let registry = rig.listeners().listener(listener).start(&rig.client).await.unwrap();
    let mut seen = rig.seen.until_len(2).await;
    seen.sort_unstable();
    shut_down(registry).await;
    assert_eq!(seen, [0, 2]);
    let committed = [rig.committed(0).await, rig.committed(1).await, rig.committed(2).await];
    assert_eq!(committed, [Some(1), None, Some(1)]);
}

#[tokio::test]
async fn a_pattern_finds_new_topics_and_never_reads_its_own_dead_letters() {
    let rig = Rig::new(1).await.watchful();
    rig.fill(0, 0..1);
    let listener =
        listen(async |_: Value<i64>| {}).pattern(format!("{}.*", rig.topic)).dead_letter();
    let registry = rig.listeners().listener(listener).start(&rig.client).await.unwrap();
    rig.read(&format!("{}-dlt", rig.topic), 0, 1).await;
    let later = format!("{}-later", rig.topic);
    rig.kafka.create_topic(&later, 1, &[]).await;
    rig.kafka.fill(&later, 0, 0..1);
    rig.read(&format!("{later}-dlt"), 0, 1).await;
    shut_down(registry).await;
    for event in rig.events.all() {
        if let EventKind::Assigned(gained) = event {
            assert!(
                gained.iter().all(|partition| !partition.topic().ends_with("-dlt")),
                "{gained:?}"
            );
        }
    }
}
