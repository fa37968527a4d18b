//! A member under `group.protocol=consumer` whose heartbeats are refused, lost or held up.

use klamm::config::GroupProtocol;
use klamm::testing::Api;
use klamm::{ErrorCode, ErrorKind};

use super::consumer::hasty_client;
use crate::consuming::{Running, committed, eventually, in_group, member_count, take};
use crate::harness::{Kafka, PATIENCE, soon};

const HEARTBEAT: Api = Api::ConsumerGroupHeartbeat;

async fn start() -> Kafka {
    Kafka::local().await.speaking(GroupProtocol::Consumer)
}

#[tokio::test]
async fn a_cluster_without_the_protocol_says_so_and_there_is_nothing_to_leave() {
    let kafka = start().await;
    let (client, topic) = (kafka.client().await, kafka.topic(1).await);
    kafka.cluster().on(HEARTBEAT).fail(ErrorCode::UNSUPPORTED_VERSION);
    let mut consumer = in_group(&client, "group").subscribe([&topic]).unwrap();
    let error = soon(consumer.recv()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("does not serve group.protocol=consumer"), "{error}");
    consumer.close(PATIENCE).await.unwrap();
}

#[tokio::test]
async fn a_member_whose_new_epoch_is_lost_on_the_way_keeps_its_partitions_and_its_commit() {
    let kafka = start().await;
    let (client, topic, cluster) =
        (hasty_client(&kafka).await, kafka.topic(1).await, kafka.cluster());
    let mut member = Running::start(in_group(&client, "group").set("client.id", "it"), &topic);
    member.until_owning(1).await;
    let epoch = || member.handle.group_metadata().unwrap().generation();
    let before = epoch();

    let lost = cluster.on(HEARTBEAT).client_id("it").drop_reply();
    soon(lost.until_arrived(1)).await;
    let mut other = Running::start(in_group(&client, "group"), &kafka.topic(1).await);
    other.until_owning(1).await;
    soon(lost.until_arrived(lost.count() + 2)).await;
    let (result, ()) = tokio::join!(member.handle.commit_offsets([((&*topic, 0), 7)]), async {
        lost.remove();
    });
    result.unwrap();
    eventually(async || epoch() > before).await;
    assert_eq!(committed(&client, "group", &topic, 0).await, Some(7));
    assert_eq!(member.close().await.lost, []);
}

#[tokio::test]
async fn a_dropped_member_whose_epoch_is_stale_still_commits_and_then_leaves() {
    let kafka = start().await;
    let (client, topic) = (hasty_client(&kafka).await, kafka.topic(1).await);
    kafka.fill(&topic, 0, 0..3);
    let mut consumer = in_group(&client, "group").subscribe([&topic]).unwrap();
    take(&mut consumer, 3).await;
    kafka.cluster().on(Api::OffsetCommit).times(2).fail(ErrorCode::STALE_MEMBER_EPOCH);
    drop(consumer);
    eventually(async || member_count(&client, "group").await == 0).await;
    assert_eq!(committed(&client, "group", &topic, 0).await, Some(2));
}

#[tokio::test]
async fn a_member_that_closes_before_it_has_heard_of_its_joining_leaves_no_ghost() {
    let kafka = start().await;
    let (client, topic) = (kafka.client().await, kafka.topic(1).await);
    // This waits for the coordinator, so that the first heartbeat joins.
    assert_eq!(committed(&client, "group", &topic, 0).await, None);
    let heartbeats = kafka.cluster().on(HEARTBEAT).watch();
    let joining = kafka.cluster().on(HEARTBEAT).times(1).hold_reply();
    let member = Running::start(in_group(&client, "group"), &topic);
    soon(joining.until_answered(1)).await;
    assert_eq!(member_count(&client, "group").await, 1);
    tokio::join!(member.close(), async {
        soon(heartbeats.until_arrived(2)).await;
        joining.release();
    });
    assert_eq!(member_count(&client, "group").await, 0);
}
