use klamm::ErrorKind;
use klamm::admin::OffsetSpec;
use klamm::streams::Store;

use super::*;

#[tokio::test]
async fn restoration_resumes_from_the_checkpoint_and_reports_its_progress() {
    let (rig, elsewhere) = (Rig::new(1).await, tempfile::tempdir().unwrap());
    let run = async |builder: StreamsBuilder, words: &str, total: i64| {
        rig.send(&rig.input, words).await;
        let streams = rig.start(builder).await;
        until_counted(&[&streams], total).await;
        close(streams).await;
        let restored = rig.restored().remove(0);
        (restored.start, restored.end, restored.records)
    };
    assert_eq!(run(rig.builder(rig.counting()), &keys(500), 500).await, (0, 0, 0));
    // Its cache is too small for all that it restores.
    let other = rig.builder(rig.counting()).state_dir(elsewhere.path()).cache_bytes(16 << 10);
    assert_eq!(run(other, "k1 k2 new", 503).await, (0, 500, 500));
    assert_eq!(run(rig.builder(rig.counting()), "k1", 504).await, (500, 503, 3));
    assert_eq!(run(rig.builder(rig.counting()), "", 504).await, (504, 504, 0));
}

#[tokio::test]
async fn after_a_crash_local_state_holds_no_uncommitted_write() {
    let rig = Rig::new(1).await;
    let builder = |crashes: bool| {
        let topology = Topology::new();
        let counts = topology.stream(&text(&rig.input)).group_by_key().count("counts");
        let results = counts.map_values(|count| count.to_string()).to_stream();
        results
            .peek(move |key, _| assert!(!crashes || key.unwrap() != "crash"))
            .to(&text(&rig.output));
        rig.builder(topology).exactly_once(true).every_update(true)
    };
    rig.send(&rig.input, "a b").await;
    let first = rig.start(builder(false)).await;
    until_counted(&[&first], 2).await;
    close(first).await;

    // Its results reach the broker, in a transaction that it does not live to commit.
    let doomed = rig.start(builder(true).commit_interval(Duration::from_secs(500))).await;
    rig.send(&rig.input, "a a").await;
    let mut uncommitted = rig.reader(&rig.output, IsolationLevel::ReadUncommitted);
    while soon(uncommitted.recv()).await.unwrap().unwrap().value().unwrap() != "3" {}
    assert_eq!(counts(&doomed)["a"], 1);
    rig.send(&rig.input, "crash").await;
    assert!(soon(doomed.failed()).await.to_string().contains("panicked"));
    rig.restored();

    let last = rig.start(builder(false)).await;
    assert_eq!(rig.results(5).await, ["a=1", "b=1", "a=2", "a=3", "crash=1"]);
    // It has gone on from its own disk, which needed neither wiping nor mending.
    let restored = rig.restored();
    assert!(restored[0].start >= 2 && restored.iter().all(|it| it.records == 0), "{restored:?}");
    close(last).await;
}

#[tokio::test]
async fn local_state_of_a_changelog_that_was_deleted_is_not_used() {
    let rig = Rig::new(1).await;
    rig.send(&rig.input, "a a").await;
    let first = rig.start(rig.builder(rig.counting())).await;
    until_counted(&[&first], 2).await;
    close(first).await;

    let (admin, changelog) = (rig.client.admin(), format!("{}-counts-changelog", rig.application));
    admin.delete_topics([&changelog]).await.all().unwrap();
    eventually(async || admin.describe_topics([&changelog]).await.all().is_err()).await;
    rig.send(&rig.input, "b").await;
    let second = rig.start(rig.builder(rig.counting())).await;
    eventually(async || counts(&second).contains_key("b")).await;
    assert_eq!(counts(&second), [("b".to_owned(), 1)].into());
    close(second).await;
}

#[tokio::test]
async fn a_global_table_is_loaded_first_and_then_followed() {
    let rig = Rig::new(1).await;
    let names = rig.kafka.topic_with(3, TIMELESS).await;
    let builder = |store: Store| {
        let topology = Topology::new();
        let table = topology.global_table(&text(&names), store);
        let input = topology.stream(&text(&rig.input));
        input
            .left_join_global(table, |_, id| Some(id.clone()), |_, name| name.unwrap_or_default())
            .to(&text(&rig.output));
        rig.builder(topology)
    };
    rig.send(&rig.input, "a=1 b=2").await;
    rig.send(&names, &format!("{} 1=one 2=two", keys(3000))).await;
    let streams = rig.start(builder(Store::on_disk("names"))).await;
    assert_eq!(rig.results(2).await, ["a=one", "b=two"]);
    rig.send(&names, "1=uno").await;
    let table = streams.store::<String, String>("names").unwrap();
    eventually(async || table.get(&"1".into()).unwrap().unwrap() == "uno").await;
    close(streams).await;
    assert_eq!(table.get(&"1".into()).unwrap_err().kind(), ErrorKind::NotAssigned);

    for (store, records) in [(Store::on_disk("names"), 0), (Store::in_memory("names"), 3003)] {
        rig.restored();
        let streams = rig.start(builder(store)).await;
        until_running(&streams, 1).await;
        assert_eq!(rig.restored().iter().map(|it| it.records).sum::<u64>(), records);
        close(streams).await;
    }
}

#[tokio::test]
async fn a_repartition_topic_is_created_and_purged() {
    let rig = Rig::new(2).await;
    let topology = Topology::new();
    topology
        .stream(&text(&rig.input))
        .group_by("by-value", |_, value| value.clone())
        .count("counts");
    rig.send(&rig.input, "a=x b=y c=x d=z").await;
    let streams = rig.start(rig.builder(topology)).await;
    until_counted(&[&streams], 4).await;
    assert_eq!(counts(&streams)["x"], 2);
    let topic = format!("{}-by-value-repartition", rig.application);
    eventually(async || {
        let asked = [0, 1].map(|partition| ((&*topic, partition), OffsetSpec::Earliest));
        let starts = rig.client.admin().list_offsets(asked, IsolationLevel::ReadUncommitted).await;
        starts.all().unwrap().iter().map(|start| start.unwrap().offset()).sum::<i64>() == 4
    })
    .await;
    close(streams).await;
}

#[tokio::test]
async fn at_least_once_a_store_is_not_logged_before_one_that_it_feeds() {
    let rig = Rig::new(1).await;
    rig.kafka.create_topic(&rig.changelog("long"), 1, &[("max.message.bytes", "200")]).await;
    let topology = Topology::new();
    let latest = topology.table(&text(&rig.input), "latest");
    latest.to_stream().map_values(|value| value.repeat(999)).to_table("long");
    rig.send(&rig.input, "a").await;
    let streams = rig.start(rig.builder(topology)).await;
    assert_eq!(soon(streams.failed()).await.code(), Some(klamm::ErrorCode::MESSAGE_TOO_LARGE));
    let changelog = rig.changelog("latest");
    let asked = [((&*changelog, 0), OffsetSpec::Latest)];
    let ends = rig.client.admin().list_offsets(asked, IsolationLevel::ReadUncommitted).await;
    assert_eq!(ends.all().unwrap()[0].unwrap().offset(), 0);
}
