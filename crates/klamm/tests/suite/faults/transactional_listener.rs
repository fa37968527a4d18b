//! Transactional listeners whose commits are refused, lost and held.

use std::time::Duration;

use klamm::ErrorCode;
use klamm::listener::{Backoff, EventKind, Failure, listen};
use klamm::testing::Api;

use crate::consuming::eventually;
use crate::harness::{Kafka, soon};
use crate::listener::{Rig, shut_down};
use crate::transactions::listeners::{copy, transactional};
use crate::transactions::visible;

#[tokio::test]
async fn a_lost_reply_or_a_race_with_a_rebalance_uses_up_no_try_and_makes_no_duplicate() {
    let rig = Rig::on(Kafka::local().await, 1).await;
    rig.fill(0, 0..3);
    let on = |api| rig.kafka.cluster().on(api).times(2);
    let rules = [
        on(Api::TxnOffsetCommit).fail(ErrorCode::ILLEGAL_GENERATION),
        on(Api::EndTxn).drop_reply(),
    ];
    let plain = rig.kafka.cluster().on(Api::OffsetCommit).watch();
    let (listener, output) = transactional(&rig, listen(copy).retry(Backoff::none())).await;
    let registry = rig.start(listener).await;
    rig.until_committed(0, 3).await;
    shut_down(registry).await;
    assert_eq!(visible(&rig.client, &output, 0).await, ["0", "1", "2"]);
    assert_eq!((rules.map(|rule| rule.count()), plain.count()), ([2, 2], 0));
}

#[tokio::test]
async fn a_dead_letter_whose_offset_is_refused_is_not_written_twice() {
    let rig = Rig::on(Kafka::local().await, 1).await;
    rig.fill(0, 0..1);
    let refusal = ErrorCode::GROUP_AUTHORIZATION_FAILED;
    let refused = rig.kafka.cluster().on(Api::TxnOffsetCommit).fail(refusal);
    let listener = listen(async || Err::<(), _>(Failure::permanent("no"))).dead_letter();
    let registry = rig.start(listener.transactional("one-")).await;
    let letters = format!("{}-dlt", rig.topic);
    eventually(async || !rig.kafka.stored(&letters, 0).is_empty()).await;
    let is_held_up = |event: &EventKind| matches!(event, EventKind::Error(error) if error.to_string().contains("holds up"));
    rig.events.until_any(is_held_up).await;
    refused.remove();
    rig.until_committed(0, 1).await;
    shut_down(registry).await;
    assert_eq!(visible(&rig.client, &letters, 0).await, ["0"]);
}

#[tokio::test]
async fn a_commit_that_is_cancelled_on_its_way_is_awaited_before_the_partition_is_given_up() {
    let rig = Rig::on(Kafka::local().await, 1).await;
    rig.fill(0, 0..2);
    let held = rig.kafka.cluster().on(Api::EndTxn).hold();
    let (listener, output) = transactional(&rig, listen(copy).drain_timeout(Duration::ZERO)).await;
    let registry = rig.start(listener.clone()).await;
    soon(held.until_arrived(1)).await;
    let release = async {
        eventually(async || registry.health()[0].partitions.is_empty()).await;
        held.remove();
    };
    soon(async { tokio::join!(registry.shutdown(), release) }).await.0.unwrap();
    let registry = rig.start(listener).await;
    rig.until_committed(0, 2).await;
    shut_down(registry).await;
    assert_eq!(visible(&rig.client, &output, 0).await, ["0", "1"]);
}
