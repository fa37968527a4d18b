use klamm::streams::{JoinWindow, OnUndecodable};
use klamm::{ErrorCode, ErrorKind};

use super::*;
use crate::consuming::committed;

#[tokio::test]
async fn inputs_that_are_not_co_partitioned_are_refused_by_name() {
    let rig = Rig::new(2).await;
    let (topology, other) = (Topology::new(), rig.kafka.topic_with(3, TIMELESS).await);
    let [left, right] = [&rig.input, &other].map(|name| topology.stream(&text(name)));
    left.join("pairs", right, JoinWindow::within(PATIENCE), |a, _| a.clone())
        .to(&text(&rig.output));
    let error = soon(rig.builder(topology).start(&rig.client)).await.unwrap_err();
    let names = format!("not co-partitioned: {:?} has 2, {other:?} has 3", rig.input);
    assert!(error.kind() == ErrorKind::Config && error.to_string().contains(&names), "{error}");
    let topics = rig.client.admin().list_topics().await.unwrap();
    assert!(topics.iter().all(|topic| !topic.name().starts_with(&rig.application)));
}

#[tokio::test]
async fn missing_topics_misshapen_changelogs_and_bad_settings_are_refused() {
    let rig = Rig::new(2).await;
    let refused = async |builder: StreamsBuilder, words: &str| {
        let error = soon(builder.start(&rig.client)).await.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    };
    let counting = || rig.builder(rig.counting());
    let missing = rig.kafka.name("missing");
    refused(counting().on_undecodable(OnUndecodable::DeadLetter(missing.clone())), &missing).await;
    refused(counting().threads(0), "1 to 1024 threads").await;
    refused(counting().cache_bytes(0), "use `every_update`").await;
    let slow = counting().exactly_once(true).commit_interval(Duration::from_hours(1));
    refused(slow, "less than transaction.timeout.ms").await;
    rig.kafka.create_topic(&rig.changelog("counts"), 1, &[]).await;
    refused(counting(), "has 1 partitions, and the inputs now call for 2").await;
}

#[tokio::test]
async fn inputs_are_merged_in_timestamp_order() {
    const RECORDS: usize = 10_000;
    let rig = Rig::new(1).await;
    let (topology, other) = (Topology::new(), rig.kafka.topic_with(1, TIMELESS).await);
    // One runs so far ahead that it must be paused.
    let is_other = |time: &usize| *time > RECORDS * 3 / 5 || time.is_multiple_of(1000);
    for (topic, wanted) in [(&rig.input, false), (&other, true)] {
        let times = (0..RECORDS).filter(|time| is_other(time) == wanted);
        rig.send(topic, &String::from_iter(times.map(|time| format!("k={time}@{time} ")))).await;
    }
    topology.stream(&text(&other)).merge(topology.stream(&text(&rig.input))).to(&text(&rig.output));
    let streams = rig.start(rig.builder(topology).exactly_once(true)).await;
    assert!(
        rig.results(RECORDS).await.into_iter().eq((0..RECORDS).map(|time| format!("k={time}")))
    );
    close(streams).await;
}

#[tokio::test]
async fn an_undecodable_record_stops_it_until_it_is_dead_lettered() {
    let rig = Rig::new(1).await;
    let letters = rig.kafka.topic_with(1, TIMELESS).await;
    let builder = || {
        let topology = Topology::new();
        let numbers = topology.stream(&Topic::<String, i16>::new(&rig.input));
        numbers.map_values(|number| format!("{number:x}")).to(&text(&rig.output));
        rig.builder(topology).exactly_once(true)
    };
    rig.send(&rig.input, "a=00 b=bad c=01").await;
    let stopped = soon(rig.start(builder()).await.run(std::future::pending::<()>())).await;
    let error = stopped.unwrap_err().to_string();
    assert!(error.contains(&format!("at offset 1 of {}-0 is undecodable", rig.input)), "{error}");

    let streams =
        rig.start(builder().on_undecodable(OnUndecodable::DeadLetter(letters.clone()))).await;
    assert_eq!(rig.results(2).await, ["a=3030", "c=3031"]);
    let letter = soon(rig.reader(&letters, IsolationLevel::ReadCommitted).recv()).await;
    assert_eq!(letter.unwrap().unwrap().value().unwrap(), "bad");
    close(streams).await;
}

#[tokio::test]
async fn a_result_that_is_refused_for_good_stops_it_and_nothing_is_committed() {
    for is_exactly_once in [false, true] {
        let rig = Rig::new(1).await;
        let narrow = rig.kafka.topic_with(1, &[("max.message.bytes", "200")]).await;
        let topology = Topology::new();
        topology.stream(&text(&rig.input)).map_values(|it| it.repeat(999)).to(&text(&narrow));
        rig.send(&rig.input, "a").await;
        let streams = rig.start(rig.builder(topology).exactly_once(is_exactly_once)).await;
        assert_eq!(soon(streams.failed()).await.code(), Some(ErrorCode::MESSAGE_TOO_LARGE));
        assert_eq!(committed(&rig.client, &rig.application, &rig.input, 0).await, None);
    }
}

#[tokio::test]
async fn a_partitioner_that_ignores_keys_cannot_repartition() {
    let (rig, topology) = (Rig::new(2).await, Topology::new());
    topology.stream(&text(&rig.input)).repartition("again").to(&text(&rig.output));
    let client = Rig::settings(&rig.kafka).set("partitioner.ignore.keys", true).build().unwrap();
    let error = soon(rig.builder(topology).start(&client)).await.unwrap_err().to_string();
    assert!(error.contains("by key, which partitioner.ignore.keys=true prevents"), "{error}");
}

/// Counts a record, deletes a topic, and gives what then runs.
async fn after_deleting(rig: &Rig, topic: &str, is_exactly_once: bool) -> Streams {
    let client = Rig::settings(&rig.kafka).set("metadata.max.age.ms", 1000).build().unwrap();
    let builder = rig.builder(rig.counting()).exactly_once(is_exactly_once);
    let streams = soon(builder.start(&client)).await.unwrap();
    rig.send(&rig.input, "a").await;
    until_counted(&[&streams], 1).await;
    rig.client.admin().delete_topics([topic]).await.all().unwrap();
    streams
}

async fn assert_stops_for(streams: Streams, topic: &str) {
    let error = soon(streams.failed()).await.to_string();
    assert!(error.contains(&format!("the topic {topic:?} has been deleted")), "{error}");
}

#[tokio::test]
async fn a_deleted_output_stops_it_by_name() {
    for is_exactly_once in [false, true] {
        let rig = Rig::new(1).await;
        let streams = after_deleting(&rig, &rig.output, is_exactly_once).await;
        rig.send(&rig.input, "b").await;
        assert_stops_for(streams, &rig.output).await;
    }
}

#[tokio::test]
async fn a_deleted_input_stops_it_by_name() {
    let rig = Rig::new(1).await;
    assert_stops_for(after_deleting(&rig, &rig.input, false).await, &rig.input).await;
}

#[tokio::test]
async fn a_changelog_that_is_deleted_stops_it_even_if_it_is_created_again() {
    let rig = Rig::new(1).await;
    let changelog = rig.changelog("counts");
    let streams = after_deleting(&rig, &changelog, true).await;
    rig.kafka.create_topic(&changelog, 1, &[]).await;
    assert_stops_for(streams, &changelog).await;
}
