//! Transactions whose coordinator or partitions fail.

use klamm_protocol::ErrorCode;
use klamm_protocol::record::Verdict;
use klamm_tests::{Transactor, requests, until};
use tokio::time::sleep;

use super::stage::{CONTROLLER, LAG, Stage};
use crate::read_committed::{visible, write};
use crate::rig::refused;

const STATE: &str = "__transaction_state";
const TIMEOUT_MS: i32 = 90_000;

/// Broker 1 alone has `t`. Broker 2 coordinates, and 3 would succeed it. The record "first" is in an
/// open transaction.
async fn begun(bumps_epoch: bool) -> (Stage, Transactor) {
    let mut stage = Stage::stopped(&[CONTROLLER], &[]);
    stage.start(&[CONTROLLER, 1, 2, 3, 4]).await;
    stage.create(STATE, &[2, 3, 4], &[]).await;
    stage.create("t", &[1], &[]).await;
    let mut started = None;
    until("the coordinator answers", async || {
        started = Transactor::init(&mut stage.client(2), "x", TIMEOUT_MS, bumps_epoch).await.ok();
        started.is_some()
    })
    .await;
    let producer = started.unwrap();
    begin(&stage, &producer, 2, "first").await;
    (stage, producer)
}

async fn begin(stage: &Stage, producer: &Transactor, coordinator: i32, value: &str) {
    let added = async || producer.add(&mut stage.client(coordinator), &[("t", 0)]).await.is_ok();
    if !producer.bumps_epoch {
        until("the partition is added", added).await;
    }
    write(producer, &mut stage.client(1), value).await;
}

async fn until_visible(stage: &Stage, stable_offset: i64, values: &[&str]) {
    until(&format!("{values:?} are visible"), async || {
        let reply = stage.client(1).call(&requests::fetch_committed("t", 0, 0)).await.unwrap();
        let (stable, seen) = visible(reply);
        stable == stable_offset && seen == values
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_successor_finishes_a_decided_transaction_and_its_predecessors_late_marker_is_fenced() {
    for bumps_epoch in [false, true] {
        let (stage, mut producer) = begun(bumps_epoch).await;
        // One ending goes through, so that the next marker finds a connection to be held back in.
        producer.end(&mut stage.client(2), Verdict::Commit).await.unwrap();
        begin(&stage, &producer, 2, "second").await;
        stage.cut(2, &[1]);
        // The reply is lost, as far as `producer` knows.
        producer.clone().end(&mut stage.client(2), Verdict::Commit).await.unwrap();
        stage.cut(2, &[CONTROLLER, 3, 4]);

        until("the successor confirms the commit", async || {
            let repeated = producer.end(&mut stage.client(3), Verdict::Commit).await;
            let passing = [
                ErrorCode::NOT_COORDINATOR,
                ErrorCode::COORDINATOR_LOAD_IN_PROGRESS,
                ErrorCode::CONCURRENT_TRANSACTIONS,
            ];
            assert!(repeated.is_ok() || passing.map(refused).contains(&repeated), "{repeated:?}");
            repeated.is_ok()
        })
        .await;
        until_visible(&stage, 4, &["first", "second"]).await;

        begin(&stage, &producer, 3, "third").await;
        stage.heal();
        sleep(LAG).await;
        assert_eq!(stage.client(1).end_offset("t", 0).await, Ok(5));
        until_visible(&stage, 4, &["first", "second"]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_arrives_after_its_abort_marker_is_refused_and_the_stable_offset_moves_on() {
    let (stage, mut producer) = begun(false).await;
    producer.end(&mut stage.client(2), Verdict::Commit).await.unwrap();
    until("it is added", async || producer.add(&mut stage.client(2), &[("t", 0)]).await.is_ok())
        .await;
    producer.clone().end(&mut stage.client(2), Verdict::Abort).await.unwrap();
    until_visible(&stage, 3, &["first"]).await;

    let late = producer.write(&mut stage.client(1), ("t", 0), ("k", "late")).await;
    assert_eq!(late, refused(ErrorCode::TRANSACTION_ABORTABLE));
    stage.write(1, "plain").await.unwrap();
    until_visible(&stage, 4, &["first", "plain"]).await;
}

#[tokio::test(start_paused = true)]
async fn an_ending_waits_for_a_partition_that_is_down() {
    let (mut stage, mut producer) = begun(true).await;
    stage.stop(1).await;
    producer.end(&mut stage.client(2), Verdict::Commit).await.unwrap();
    sleep(LAG).await;
    let next = producer.add(&mut stage.client(2), &[("t", 0)]).await;
    assert_eq!(next, refused(ErrorCode::CONCURRENT_TRANSACTIONS));
    stage.start(&[1]).await;
    until_visible(&stage, 2, &["first"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_deleted_topic_does_not_hold_up_the_ending() {
    let (stage, mut producer) = begun(true).await;
    stage.client(2).delete("t").await.unwrap();
    producer.end(&mut stage.client(2), Verdict::Commit).await.unwrap();
    assert_eq!(producer.end(&mut stage.client(2), Verdict::Abort).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_successor_aborts_a_transaction_that_times_out() {
    let (mut stage, _) = begun(true).await;
    stage.kill(2);
    sleep(std::time::Duration::from_millis(TIMEOUT_MS as u64)).await;
    until_visible(&stage, 2, &[]).await;
}
