use klamm::testing::Api;
use klamm::{ErrorCode, ErrorKind};

use crate::consuming::{BRIEF, eventually};
use crate::harness::{Kafka, soon};
use crate::streams::{Rig, close, counts, until_counted};

#[tokio::test]
async fn a_commit_that_is_refused_after_its_changelog_was_written_leaves_no_trace() {
    let rig = Rig::on(Kafka::local().await, 1).await;
    let streams =
        rig.start(rig.builder(rig.counting()).exactly_once(true).every_update(true)).await;
    rig.send(&rig.input, "a").await;
    until_counted(&[&streams], 1).await;
    let rollbacks = streams.metrics().rollbacks;
    rig.kafka.cluster().on(Api::TxnOffsetCommit).times(2).fail(ErrorCode::ILLEGAL_GENERATION);
    rig.send(&rig.input, "a a b").await;
    assert_eq!(rig.results(4).await, ["a=1", "a=2", "a=3", "b=1"]);
    until_counted(&[&streams], 4).await;
    assert!(streams.metrics().rollbacks >= rollbacks + 2);
    assert!(rig.restored().iter().all(|restored| restored.records == 0));
    close(streams).await;
}

#[tokio::test]
async fn at_least_once_outlasts_its_broker_and_closes_without_it() {
    let rig = Rig::on(Kafka::local().await, 1).await;
    let (cluster, streams) = (rig.kafka.cluster(), rig.start(rig.builder(rig.counting())).await);
    rig.send(&rig.input, "a").await;
    until_counted(&[&streams], 1).await;
    cluster.crash(1).await.unwrap();
    cluster.restart(1).await.unwrap();
    rig.send(&rig.input, "b").await;
    eventually(async || counts(&streams).contains_key("b")).await;

    let processed = streams.metrics().processed;
    cluster.on(Api::OffsetCommit).fail(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS);
    rig.send(&rig.input, "c").await;
    eventually(async || streams.metrics().processed > processed).await;
    cluster.crash(1).await.unwrap();
    assert_eq!(soon(streams.close(BRIEF)).await.unwrap_err().kind(), ErrorKind::Timeout);
}
