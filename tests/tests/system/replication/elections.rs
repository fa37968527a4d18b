//! Leaders come and go.

use std::time::Duration;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::{OffsetForLeaderEpochRequest, offset_for_leader_epoch};
use klamm_tests::records::{TIME, batch, keyed, sequenced};
use klamm_tests::{Member, requests, until};
use tokio::time::{Instant, sleep};

use super::stage::{CONTROLLER, LAG, Stage};
use crate::rig::{refused, waits};

const UNCLEAN: &[(&str, &str)] =
    &[("unclean.leader.election.enable", "true"), ("min.insync.replicas", "1")];
const A_MOMENT: Duration = Duration::from_millis(50);

#[tokio::test(start_paused = true)]
async fn a_record_is_acknowledged_and_shown_once_every_in_sync_replica_has_it() {
    let stage = Stage::new(&[], &[]).await;
    assert_eq!(stage.write(1, "a").await, Ok(0));
    assert_eq!(stage.write(2, "b").await, refused(ErrorCode::NOT_LEADER_OR_FOLLOWER));
    assert!(stage.log(1) == stage.log(2) && stage.log(1) == stage.log(3));

    stage.cut(1, &[3]);
    let mut writing = Box::pin(stage.write(1, "b"));
    assert!(waits(&mut writing).await);
    assert_eq!(stage.client(1).values("t", 0).await.unwrap(), ["a"]);
    assert_eq!(writing.await, Ok(1));
    assert_eq!(stage.state(1, "t").await.isr_nodes, [1, 2]);

    stage.cut(1, &[2]);
    assert_eq!(stage.write(1, "c").await, refused(ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND));
    assert_eq!(stage.write(1, "d").await, refused(ErrorCode::NOT_ENOUGH_REPLICAS));
    stage.heal();
    stage.until_led(1, &[1, 2, 3]).await;
    stage.until_served(1, &["a", "b", "c"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_follower_that_restarts_with_an_old_watermark_keeps_the_record_when_the_leader_dies() {
    let mut stage = Stage::new(&[], &[]).await;
    stage.stop(3).await;
    stage.write(1, "a").await.unwrap();
    stage.cut(1, &[2]);
    stage.stop(2).await;
    stage.start(&[2]).await;
    stage.wipe(1);
    stage.until_led(2, &[2]).await;
    stage.start(&[3]).await;
    stage.until_served(2, &["a"]).await;
}

#[tokio::test(start_paused = true)]
async fn logs_that_each_have_a_tail_the_other_never_saw_go_back_to_the_last_shared_epoch() {
    let mut stage = Stage::new(&[], UNCLEAN).await;
    stage.write(1, "shared").await.unwrap();
    stage.stop(3).await;
    stage.stop(2).await;
    // Each leads twice, and is never up while the other is.
    for (leader, next, values) in [(1, 2, ["a", "b"]), (2, 1, ["c", "d"]), (1, 2, ["e", "f"])] {
        stage.until_led(leader, &[leader]).await;
        for value in values {
            stage.write(leader, value).await.unwrap();
        }
        stage.kill(leader);
        stage.start(&[next]).await;
    }
    stage.until_led(2, &[2]).await;
    stage.write(2, "g").await.unwrap();
    stage.start(&[1]).await;
    stage.until_led(2, &[1, 2]).await;
    assert_eq!(stage.log(1), stage.log(2));
    stage.until_served(2, &["shared", "c", "d", "g"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_consumer_past_the_end_of_an_unclean_leader_learns_where_the_logs_part() {
    let mut stage = Stage::new(&[], UNCLEAN).await;
    stage.write(1, "a").await.unwrap();
    stage.stop(3).await;
    stage.stop(2).await;
    stage.write(1, "lost").await.unwrap();
    let leader_epoch = stage.state(1, "t").await.leader_epoch;
    stage.kill(1);
    stage.start(&[2]).await;
    stage.until_led(2, &[2]).await;
    stage.write(2, "b").await.unwrap();

    use offset_for_leader_epoch::{OffsetForLeaderPartition, OffsetForLeaderTopic};
    let partitions = vec![OffsetForLeaderPartition { leader_epoch, ..Default::default() }];
    let topics = vec![OffsetForLeaderTopic { topic: "t".into(), partitions }];
    let request = OffsetForLeaderEpochRequest { topics, ..Default::default() };
    let reply = stage.client(2).call(&request).await.unwrap();
    assert_eq!(reply.topics[0].partitions[0].end_offset, 1);
}

#[tokio::test(start_paused = true)]
async fn a_replica_known_to_be_complete_leads_when_the_last_in_sync_loses_its_tail() {
    // The minimum is in the brokers' settings alone.
    let mut stage = Stage::stopped(&[CONTROLLER], &[]);
    stage.machine(CONTROLLER).settings.push(("min.insync.replicas", "1".into()));
    stage.start(&[CONTROLLER, 1, 2, 3]).await;
    stage.create("t", &[1, 2, 3], &[]).await;
    stage.stop(3).await;
    stage.write(1, "a").await.unwrap();
    stage.cut(1, &[2]);
    stage.write_to_leader(1, batch(&["uncommitted"])).await;
    stage.until_led(1, &[1]).await;
    assert_eq!(stage.state(1, "t").await.eligible_leader_replicas, Some(vec![2]));
    assert_eq!(stage.client(1).end_offset("t", 0).await, Ok(1));

    stage.wipe(1);
    stage.start(&[3, 1]).await;
    stage.heal();
    stage.until_led(2, &[1, 2, 3]).await;
    stage.until_served(2, &["a"]).await;
}

#[tokio::test(start_paused = true)]
async fn the_longest_log_leads_when_all_have_crashed_and_the_last_leader_has_lost_its_disk() {
    let mut stage = Stage::new(&[], &[]).await;
    stage.write(1, "a").await.unwrap();
    for node in [3, 2, 1] {
        stage.kill(node);
        sleep(LAG).await;
    }
    stage.wipe(1);
    stage.start(&[1]).await;
    sleep(LAG).await;
    assert_eq!(stage.state(1, "t").await.leader_id, -1);
    stage.start(&[2]).await;
    stage.until_served(2, &["a"]).await;
}

#[tokio::test(start_paused = true)]
async fn the_latest_offset_is_refused_after_an_election_until_it_cannot_go_backwards() {
    let mut stage = Stage::new(&[], &[]).await;
    stage.write(1, "a").await.unwrap();
    stage.cut(1, &[2]);
    stage.cut(3, &[2]);
    stage.kill(1);
    stage.until_led(2, &[2, 3]).await;
    assert_eq!(stage.client(2).end_offset("t", 0).await, refused(ErrorCode::OFFSET_NOT_AVAILABLE));
    stage.heal();
    until("the offset is back", async || stage.client(2).end_offset("t", 0).await == Ok(1)).await;
}

#[tokio::test(start_paused = true)]
async fn a_batch_resent_to_the_next_leader_keeps_its_offset_and_waits_for_replication() {
    let mut stage = Stage::new(&[], &[]).await;
    stage.write(1, "a").await.unwrap();
    stage.cut(1, &[3]);
    stage.cut(2, &[3]);
    stage.write_to_leader(1, sequenced(7, 0, &["b"])).await;
    sleep(A_MOMENT).await;
    stage.kill(1);
    stage.until_led(2, &[2, 3]).await;

    let mut client = stage.client(2);
    client.send(&requests::produce("t", [(0, sequenced(7, 0, &["b"]))])).await.unwrap();
    assert!(waits(client.produced()).await);
    stage.heal();
    assert_eq!(client.produced().await, Ok(1));
    stage.until_served(2, &["a", "b"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_truncates_past_its_checkpoint_and_then_leads_knows_only_what_it_holds() {
    let mut stage = Stage::new(&[("controlled.shutdown.enable", "false")], &[]).await;
    stage.client(1).produce("t", 0, sequenced(7, 0, &["a"])).await.unwrap();
    stage.cut(1, &[2, 3]);
    stage.write_to_leader(1, sequenced(7, 1, &["b"])).await;
    stage.stop(1).await;
    stage.until_led(2, &[2, 3]).await;
    stage.heal();
    stage.write(2, "other").await.unwrap();
    stage.start(&[1]).await;
    stage.until_led(2, &[1, 2, 3]).await;
    stage.kill(2);
    stage.until_led(1, &[1, 3]).await;

    assert_eq!(stage.client(1).produce("t", 0, sequenced(7, 0, &["a"])).await, Ok(0));
    assert_eq!(stage.client(1).produce("t", 0, sequenced(7, 1, &["b"])).await, Ok(2));
    stage.until_served(1, &["a", "other", "b"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_has_missed_its_fencing_acknowledges_nothing_and_rejoins_by_itself() {
    let stage = Stage::new(&[], &[]).await;
    stage.write(1, "a").await.unwrap();
    stage.cut(CONTROLLER, &[1]);
    stage.cut(1, &[CONTROLLER]);
    stage.until_led(2, &[2, 3]).await;
    stage.write(2, "b").await.unwrap();

    let mut stale = Box::pin(stage.write(1, "stale"));
    assert!(waits(&mut stale).await);
    sleep(2 * LAG).await;
    stage.heal();
    assert_eq!(stale.await, refused(ErrorCode::NOT_LEADER_OR_FOLLOWER));
    stage.until_led(2, &[1, 2, 3]).await;
    assert_eq!(stage.log(1), stage.log(2));
    stage.until_served(2, &["a", "b"]).await;
}

#[tokio::test(start_paused = true)]
async fn consumers_reach_the_last_record_after_restarts_that_nobody_writes_after() {
    let mut stage = Stage::new(&[], &[]).await;
    stage.write(1, "a").await.unwrap();
    (1..=3).for_each(|node| stage.kill(node));
    stage.start(&[1, 2, 3]).await;
    stage.until_served(1, &["a"]).await;

    // Alone it is below the minimum, and has only its checkpoint to go by.
    stage.until_led(1, &[1, 2, 3]).await;
    stage.write(1, "b").await.unwrap();
    for node in [3, 2, 1] {
        stage.stop(node).await;
    }
    stage.start(&[1]).await;
    assert_eq!(stage.client(1).values("t", 0).await.unwrap(), ["a", "b"]);
}

#[tokio::test(start_paused = true)]
async fn a_tombstone_stays_until_a_replica_that_was_away_has_compacted_past_it() {
    let topic = [
        ("cleanup.policy", "compact"),
        ("delete.retention.ms", "10"),
        ("min.cleanable.dirty.ratio", "0"),
        ("internal.segment.bytes", "100"),
    ];
    let mut stage = Stage::new(&[("log.cleaner.backoff.ms", "100")], &topic).await;
    let put = async |stage: &Stage, key, value| {
        stage.client(1).produce("t", 0, keyed(key, value, TIME)).await.unwrap();
    };
    put(&stage, "key", Some("old")).await;
    stage.stop(3).await;
    put(&stage, "key", None).await;
    put(&stage, "other", Some("last")).await;
    sleep(LAG).await;
    assert_eq!(stage.stored(1), [None, Some("last".into())]);

    stage.start(&[3]).await;
    let is_gone = |node| stage.stored(node) == [Some("last".into())];
    until("the tombstone goes", async || (1..=3).all(is_gone)).await;
}

#[tokio::test(start_paused = true)]
async fn a_groups_offsets_and_members_move_with_its_partition() {
    let mut stage = Stage::new(&[], &[]).await;
    stage.client(1).find_coordinator("g").await.unwrap();
    let coordinator =
        async |stage: &Stage, via| stage.state(via, "__consumer_offsets").await.leader_id;
    let first = coordinator(&stage, 1).await;
    sleep(A_MOMENT).await;
    let member = stage.client(first).join_alone("g").await.unwrap();
    stage.client(first).commit(&member, "t", 0, 42).await.unwrap();

    let witness = first % 3 + 1;
    assert_eq!(stage.client(witness).heartbeat(&member).await, refused(ErrorCode::NOT_COORDINATOR));
    stage.wipe(first);
    until("it moves", async || coordinator(&stage, witness).await != first).await;
    let mut client = stage.client(coordinator(&stage, witness).await);
    until("it serves", async || client.heartbeat(&member).await.is_ok()).await;
    assert_eq!(client.committed("g", "t", 0).await, Ok(42));
    let outsider = client.commit(&Member::outside("g"), "t", 0, 1).await;
    assert_eq!(outsider, refused(ErrorCode::UNKNOWN_MEMBER_ID));
}

#[tokio::test(start_paused = true)]
async fn partitions_keep_serving_while_the_quorum_is_down() {
    let mut stage = Stage::new(&[], &[]).await;
    stage.kill(CONTROLLER);
    sleep(2 * LAG).await;
    let producer = stage.client(1).producer_id().await.unwrap();
    assert_eq!(stage.client(1).produce("t", 0, sequenced(producer, 0, &["a"])).await, Ok(0));
    stage.until_served(1, &["a"]).await;

    let epoch = stage.state(1, "t").await.leader_epoch;
    stage.start(&[CONTROLLER]).await;
    sleep(LAG).await;
    assert_eq!(stage.state(1, "t").await.leader_epoch, epoch);
}

#[tokio::test(start_paused = true)]
async fn a_stopping_broker_hands_over_its_partitions_without_waiting_for_its_session_to_end() {
    let mut stage = Stage::new(&[("broker.session.timeout.ms", "60000")], &[]).await;
    let start = Instant::now();
    stage.stop(1).await;
    stage.until_led(2, &[2, 3]).await;
    assert!(start.elapsed() < LAG, "on the paused clock");
}
