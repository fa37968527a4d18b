//! A consumer whose requests are refused, lost or held up, and whose broker goes away.

use std::time::Duration;

use futures_util::FutureExt;
use klamm::config::{GroupProtocol, OffsetReset};
use klamm::consumer::Offset;
use klamm::testing::Api;
use klamm::{Client, ErrorCode, ErrorKind};
use klamm_protocol::record::Compression;

use crate::consuming::{
    BRIEF, Running, alone, batch, committed, eventually, in_group, now_ms, take,
};
use crate::harness::{Kafka, PATIENCE, soon};

pub(super) async fn hasty_client(kafka: &Kafka) -> Client {
    let builder = kafka.client_builder().set("retry.backoff.ms", 2).set("reconnect.backoff.ms", 2);
    builder.set("retry.backoff.max.ms", 10).connect().await.unwrap()
}

#[tokio::test]
async fn passing_faults_of_every_request_stay_hidden() {
    let kafka = Kafka::local().await;
    let (client, topic, cluster) =
        (hasty_client(&kafka).await, kafka.topic(1).await, kafka.cluster());
    (0..10).for_each(|value| kafka.fill(&topic, 0, value..value + 1));
    let faults = [
        (Api::FindCoordinator, ErrorCode::COORDINATOR_NOT_AVAILABLE),
        (Api::OffsetFetch, ErrorCode::NOT_COORDINATOR),
        (Api::ListOffsets, ErrorCode::OFFSET_NOT_AVAILABLE),
        (Api::OffsetForLeaderEpoch, ErrorCode::UNKNOWN_LEADER_EPOCH),
        (Api::Fetch, ErrorCode::NOT_LEADER_OR_FOLLOWER),
    ];
    let of_the_group: &[_] = match kafka.is_classic() {
        true => &[
            (Api::JoinGroup, ErrorCode::COORDINATOR_LOAD_IN_PROGRESS),
            (Api::SyncGroup, ErrorCode::REBALANCE_IN_PROGRESS),
            (Api::OffsetCommit, ErrorCode::REBALANCE_IN_PROGRESS),
            (Api::LeaveGroup, ErrorCode::NOT_COORDINATOR),
        ],
        false => &[
            (Api::ConsumerGroupHeartbeat, ErrorCode::COORDINATOR_LOAD_IN_PROGRESS),
            (Api::OffsetCommit, ErrorCode::STALE_MEMBER_EPOCH),
        ],
    };
    let rules = Vec::from_iter(faults.iter().chain(of_the_group).map(|&(api, code)| {
        [cluster.on(api).times(1).fail(code), cluster.on(api).times(1).drop_request()]
    }));
    let builder = in_group(&client, "group").set("max.partition.fetch.bytes", 1);
    let mut consumer = builder.subscribe([&topic]).unwrap();
    assert_eq!(take(&mut consumer, 2).await, [0, 1]);
    cluster.on(Api::Fetch).times(1).fail(ErrorCode::FETCH_SESSION_ID_NOT_FOUND);
    cluster.on(Api::Fetch).times(1).drop_reply();
    assert_eq!(take(&mut consumer, 8).await, Vec::from_iter(2..10));
    consumer.close(PATIENCE).await.unwrap();
    assert_eq!(committed(&client, "group", &topic, 0).await, Some(10));
    assert!(rules.iter().flatten().all(|rule| rule.count() == 1), "{rules:?}");
}

#[tokio::test]
async fn a_refusal_that_will_not_pass_is_reported_and_the_consumer_goes_on() {
    let kafka = Kafka::local().await;
    let (client, topic) = (hasty_client(&kafka).await, kafka.topic(1).await);
    kafka.fill(&topic, 0, 0..1);
    let codes = [ErrorCode::GROUP_AUTHORIZATION_FAILED, ErrorCode::TOPIC_AUTHORIZATION_FAILED];
    let join = if kafka.is_classic() { Api::JoinGroup } else { Api::ConsumerGroupHeartbeat };
    kafka.cluster().on(join).times(1).fail(codes[0]);
    kafka.cluster().on(Api::Fetch).times(1).fail(codes[1]);
    let mut consumer = in_group(&client, "group").subscribe([&topic]).unwrap();
    for code in codes {
        assert_eq!(soon(consumer.recv()).await.unwrap_err().code(), Some(code));
    }
    assert_eq!(take(&mut consumer, 1).await, [0]);
}

#[tokio::test]
async fn heartbeats_and_commits_pass_a_held_fetch_while_the_application_is_busy() {
    let kafka = Kafka::local().await;
    let (client, topic, cluster) = (kafka.client().await, kafka.topic(1).await, kafka.cluster());
    kafka.fill(&topic, 0, 0..1);
    let mut consumer = in_group(&client, "group").subscribe([&topic]).unwrap();
    take(&mut consumer, 1).await;
    soon(cluster.on(Api::Fetch).hold().until_arrived(1)).await;
    soon(cluster.on(kafka.heartbeat().0).watch().until_answered(3)).await;
    soon(consumer.commit()).await.unwrap();
    assert_eq!(committed(&client, "group", &topic, 0).await, Some(1));
}

#[tokio::test]
async fn kept_partitions_flow_and_commit_while_a_cooperative_join_is_held() {
    let kafka = Kafka::local().await.speaking(GroupProtocol::Classic);
    let (client, topic, cluster) = (kafka.client().await, kafka.topic(1).await, kafka.cluster());
    let builder =
        in_group(&client, "group").set("partition.assignment.strategy", "cooperative-sticky");
    let mut member = Running::start(builder, &topic);
    member.until_owning(1).await;
    let join = cluster.on(Api::JoinGroup).times(1).hold_reply();
    cluster.on(Api::Heartbeat).times(1).fail(ErrorCode::REBALANCE_IN_PROGRESS);
    soon(join.until_answered(1)).await;
    kafka.fill(&topic, 0, 0..3);
    member.until(|story| story.values.len() == 3).await;

    // The group is a generation ahead of the member, so the first attempts are refused.
    let commits = cluster.on(Api::OffsetCommit).watch();
    let (result, ()) = tokio::join!(member.handle.commit_offsets([((&*topic, 0), 2)]), async {
        soon(commits.until_answered(2)).await;
        join.release();
    });
    result.unwrap();
    assert_eq!(committed(&client, "group", &topic, 0).await, Some(2));
    let story = member.story();
    assert!(story.revoked.is_empty() && story.lost.is_empty(), "{story:?}");
}

#[tokio::test]
async fn a_member_that_the_coordinator_has_forgotten_loses_its_partitions_and_joins_again() {
    let kafka = Kafka::local().await;
    let (client, topic) = (kafka.client().await, kafka.topic(1).await);
    let mut member = Running::start(in_group(&client, "group"), &topic);
    member.until_owning(1).await;
    let (heartbeat, left_behind) = kafka.heartbeat();
    kafka.cluster().on(heartbeat).times(1).fail(left_behind);
    let story = member.until(|story| story.lost.len() == 1 && story.owned.len() == 1).await;
    assert!(story.revoked.is_empty());
    member.close().await;
}

#[tokio::test]
async fn a_cancelled_commit_never_overtakes_a_later_one() {
    let kafka = Kafka::local().await;
    let (client, topic) = (hasty_client(&kafka).await, kafka.topic(1).await);
    let consumer =
        in_group(&client, "group").enable_auto_commit(false).assign([(&*topic, 0)]).unwrap();
    let commits = kafka.cluster().on(Api::OffsetCommit).watch();
    kafka.cluster().on(Api::OffsetCommit).times(2).fail(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS);
    assert!(consumer.commit_offsets([((&*topic, 0), 1)]).now_or_never().is_none());
    consumer.commit_offsets([((&*topic, 0), 2)]).await.unwrap();
    assert!(commits.count() >= 4);
    assert_eq!(committed(&client, "group", &topic, 0).await, Some(2));
}

#[tokio::test]
async fn a_member_reads_on_across_a_crash() {
    let kafka = Kafka::local().await;
    let (client, topic) = (hasty_client(&kafka).await, kafka.topic(1).await);
    let mut member = Running::start(in_group(&client, "group"), &topic);
    kafka.fill(&topic, 0, 0..5);
    member.until(|story| story.values.len() == 5).await;
    member.handle.commit_offsets([((&*topic, 0), 5)]).await.unwrap();
    kafka.cluster().crash(1).await.unwrap();
    kafka.cluster().restart(1).await.unwrap();
    kafka.fill(&topic, 0, 5..10);
    member.until(|story| story.values.len() >= 10).await;
    assert_eq!(member.close().await.values, Vec::from_iter(0..10));
}

#[tokio::test]
async fn a_broker_that_stays_down_is_named_by_recv_and_by_close() {
    let kafka = Kafka::local().await;
    let (client, topic) = (hasty_client(&kafka).await, kafka.topic(1).await);
    kafka.fill(&topic, 0, 0..1);
    let builder = || in_group(&client, "group").enable_auto_commit(true);
    let mut closing = builder().subscribe([&topic]).unwrap();
    take(&mut closing, 1).await;
    kafka.cluster().stop(1).await.unwrap();

    let mut waiting = builder().set("default.api.timeout.ms", 50).subscribe([&topic]).unwrap();
    let errors = [
        soon(waiting.recv()).await.unwrap_err(),
        soon(closing.close(Duration::from_millis(500))).await.unwrap_err(),
    ];
    for error in &errors {
        assert_eq!(error.kind(), ErrorKind::Timeout);
        assert!(error.to_string().contains(kafka.bootstrap_servers()), "{error}");
    }
    assert!(errors[1].to_string().contains("committing"), "{}", errors[1]);
}

#[tokio::test]
async fn a_commit_from_before_a_truncation_resumes_at_the_divergence_or_says_so() {
    let kafka = Kafka::local().await;
    let (client, topic) = (hasty_client(&kafka).await, kafka.topic(1).await);
    kafka.fill(&topic, 0, 0..5);
    kafka.cluster().crash(1).await.unwrap();
    kafka.cluster().restart(1).await.unwrap();
    kafka.fill(&topic, 0, 100..110);
    // As if offsets 5 to 7 had been read from the first leader, and then been lost.
    let offset = Offset::new(8).with_leader_epoch(0);
    client.admin().alter_group_offsets("group", [((&*topic, 0), offset)]).await.all().unwrap();
    let with = |policy| {
        let builder =
            in_group(&client, "group").auto_offset_reset(policy).enable_auto_commit(false);
        builder.assign([(&*topic, 0)]).unwrap()
    };
    assert_eq!(take(&mut with(OffsetReset::Latest), 1).await, [100]);
    let error = soon(with(OffsetReset::None).recv()).await.unwrap_err();
    assert!(error.to_string().contains("truncated at offset 5"), "{error}");
}

#[tokio::test]
async fn a_damaged_batch_is_reported_and_can_be_skipped() {
    use std::os::unix::fs::FileExt;

    let kafka = Kafka::local().await;
    let (client, topic) = (hasty_client(&kafka).await, kafka.topic(1).await);
    kafka.fill(&topic, 0, 0..2);
    kafka.append(&topic, 0, batch(now_ms(), ["2222", "3"]).finish(Compression::None, None));
    kafka.fill(&topic, 0, 4..5);
    let directory = kafka.cluster().directory().join("1").join(format!("{topic}-0"));
    let segment = directory.join("00000000000000000000.log");
    let at = std::fs::read(&segment).unwrap().windows(4).position(|w| w == b"2222").unwrap();
    let file = std::fs::File::options().write(true).open(segment).unwrap();
    file.write_all_at(b"9", at as u64).unwrap();

    let mut consumer = alone(&client).assign([(&*topic, 0)]).unwrap();
    assert_eq!(soon(consumer.recv_batch()).await.unwrap().unwrap().len(), 2);
    // The damage ended that batch. Stepping over it now would skip what the seek has asked for.
    consumer.seek((&*topic, 0), 0).unwrap();
    assert_eq!(take(&mut consumer, 2).await, [0, 1]);
    assert_eq!(soon(consumer.recv()).await.unwrap_err().kind(), ErrorKind::Protocol);
    let error = soon(consumer.recv()).await.unwrap_err();
    assert!(error.to_string().contains("at offset 2 cannot be read: the batch's CRC"), "{error}");
    consumer.step_over(error.undecodable().unwrap()).unwrap();
    assert_eq!(take(&mut consumer, 1).await, [4]);

    let mut trusting = alone(&client).set("check.crcs", false).assign([(&*topic, 0)]).unwrap();
    assert_eq!(take(&mut trusting, 3).await, [0, 1, 9222]);
}

#[tokio::test]
async fn compressible_records_are_unpacked_one_batch_at_a_time_and_counted() {
    const RECORD: usize = 1_000_000;
    let kafka = Kafka::local().await;
    let (client, topic) = (kafka.client().await, kafka.topic(100).await);
    let packed = batch(now_ms(), [vec![0; RECORD]]).finish(Compression::Zstd, None);
    (0..100).for_each(|partition| kafka.append(&topic, partition, packed.clone()));
    let builder = alone(&client).fetch_buffer_bytes(4 * RECORD).fetch_max_wait(BRIEF);
    let mut consumer = builder.assign((0..100).map(|partition| (&*topic, partition))).unwrap();
    for _ in 0..100 {
        let record = soon(consumer.recv()).await.unwrap().unwrap();
        assert_eq!(record.value().unwrap().len(), RECORD);
        let held = consumer.metrics().buffer_used_bytes;
        assert!((RECORD..4 * RECORD).contains(&held), "{held}");
    }
}

#[tokio::test]
async fn fetching_stops_at_the_budget_until_the_application_reads() {
    let kafka = Kafka::local().await;
    let (client, topic) = (kafka.client().await, kafka.topic(20).await);
    let kilobyte = batch(now_ms(), [format!("{:01000}", 0)]).finish(Compression::None, None);
    (0..100).for_each(|at| kafka.append(&topic, at % 20, kilobyte.clone()));
    let builder = alone(&client).fetch_buffer_bytes(10_000).fetch_max_wait(BRIEF);
    let mut consumer = builder.assign((0..20).map(|partition| (&*topic, partition))).unwrap();
    eventually(async || consumer.metrics().buffer_used_bytes > 0).await;
    for read in 0..100 {
        let metrics = consumer.metrics();
        assert!(
            metrics.buffer_used_bytes <= 10_000
                && metrics.fetch_records.sum <= f64::from(read + 10)
        );
        take(&mut consumer, 1).await;
    }
}
