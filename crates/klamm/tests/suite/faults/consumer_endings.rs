//! What a consumer leaves behind at its brokers, once it has been closed or dropped.

use klamm::ErrorCode;
use klamm::config::GroupProtocol;
use klamm::testing::{Api, TestCluster};
use klamm_protocol::messages::FetchRequest;
use klamm_protocol::messages::fetch::{FetchPartition, FetchTopic};

use crate::consuming::{alone, eventually, in_group, take};
use crate::harness::{Kafka, PATIENCE, soon};

/// Whether the broker has room for another fetch session. It is left as it was.
fn has_free_slot(kafka: &Kafka, topic: &str) -> bool {
    let partitions = vec![FetchPartition::default()];
    let topics = vec![FetchTopic { topic: topic.to_owned(), partitions, ..Default::default() }];
    let open = FetchRequest { session_epoch: 0, topics, ..Default::default() };
    let session_id = kafka.raw().call(12, &open).session_id;
    kafka.raw().call(12, &FetchRequest { session_id, session_epoch: -1, ..Default::default() });
    session_id != 0
}

#[tokio::test]
async fn closing_or_dropping_frees_the_fetch_session_even_behind_a_long_poll() {
    let cluster = TestCluster::builder().set("max.incremental.fetch.session.cache.slots", 1);
    let kafka = Kafka::local_with(cluster).await;
    let (client, topic) = (kafka.client().await, kafka.topic(1).await);
    kafka.fill(&topic, 0, 0..1);
    for is_closed in [true, false] {
        let builder = alone(&client).fetch_max_wait(10 * PATIENCE);
        let mut consumer = builder.assign([(&*topic, 0)]).unwrap();
        take(&mut consumer, 1).await;
        assert!(!has_free_slot(&kafka, &topic));
        if is_closed {
            consumer.close(PATIENCE).await.unwrap();
            assert!(has_free_slot(&kafka, &topic));
        } else {
            drop(consumer);
            eventually(async || has_free_slot(&kafka, &topic)).await;
        }
    }
}

#[tokio::test]
async fn a_fetch_session_that_cannot_be_ended_does_not_fail_the_close() {
    let kafka = Kafka::local().await;
    let (client, topic) = (kafka.client().await, kafka.topic(1).await);
    kafka.fill(&topic, 0, 0..1);
    let builder = alone(&client).set("request.timeout.ms", i32::MAX);
    let mut consumer = builder.assign([(&*topic, 0)]).unwrap();
    take(&mut consumer, 1).await;
    kafka.cluster().on(Api::Fetch).hold();
    soon(consumer.close(10 * PATIENCE)).await.unwrap();
}

#[tokio::test]
async fn a_dropped_member_leaves_without_waiting_for_a_rebalance_that_needs_it() {
    let kafka = Kafka::local().await.speaking(GroupProtocol::Classic);
    let (client, topic) = (kafka.client().await, kafka.topic(1).await);
    kafka.fill(&topic, 0, 0..2);
    let builder = in_group(&client, "group").set("request.timeout.ms", i32::MAX);
    let mut consumer = builder.subscribe([&topic]).unwrap();
    take(&mut consumer, 2).await;
    let commits = kafka.cluster().on(Api::OffsetCommit).fail(ErrorCode::REBALANCE_IN_PROGRESS);
    let leaving = kafka.cluster().on(Api::LeaveGroup).watch();
    drop(consumer);
    soon(leaving.until_arrived(1)).await;
    assert_eq!(commits.count(), 1);
}
