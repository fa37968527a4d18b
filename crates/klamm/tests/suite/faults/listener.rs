//! Listeners and spouts whose writes and commits are refused, and whose group goes on without them.

use std::collections::BTreeMap;

use klamm::admin::{MemberIdentity, NewTopic};
use klamm::consumer::Offset;
use klamm::consumer::store::{OffsetStore, StoreFuture};
use klamm::listener::{AckMode, EventKind, Listeners, PauseReason, Value, listen};
use klamm::spout::{Guarantee, Spout};
use klamm::testing::{Api, TestCluster};
use klamm::{ErrorCode, TopicPartition};

use crate::harness::{Kafka, soon};
use crate::listener::{Gate, QUICK, Rig, note, shut_down, text, tries, until_health};

#[tokio::test]
async fn nothing_is_committed_past_a_dead_letter_until_its_topic_has_taken_it() {
    let rig = Rig::on(Kafka::local().await, 2).await;
    let letters = format!("{}-dlt", rig.topic);
    let records = [&b"good"[..], b"\xff", b"good"].map(|value| rig.value(value).partition(0));
    rig.send(records).await;
    let refusal = rig.kafka.cluster().on(Api::Produce).topic(&letters);
    let refusal = refusal.fail(ErrorCode::TOPIC_AUTHORIZATION_FAILED);
    // Without an answer, a refusal would go unheard.
    let listener = listen(async |_: Value<String>| {}).producer_properties([("acks", 0)]);
    let registry = rig.start(listener.dead_letter()).await;
    let held =
        until_health(&registry, |p| matches!(p.paused, Some(PauseReason::WriteFailed(_)))).await;
    assert_eq!(held.oldest_unacked.unwrap().offset, 1);
    rig.fill(1, 0..2);
    rig.until_committed(1, 2).await;
    soon(registry.stop("it")).await.unwrap();
    assert_eq!(rig.committed(0).await, Some(1));

    registry.start("it").await.unwrap();
    soon(refusal.until_answered(refusal.count() + 1)).await;
    refusal.remove();
    rig.until_committed(0, 3).await;
    assert_eq!(rig.read(&letters, 0, 1).await[0].value().unwrap()[..], [0xff]);
    until_health(&registry, |p| p.partition.partition() == 0 && p.paused.is_none()).await;
    shut_down(registry).await;
}

#[tokio::test]
async fn a_record_whose_reply_is_refused_is_not_committed_and_is_handled_again() {
    let rig = Rig::on(Kafka::local().await, 1).await;
    let next = rig.kafka.topic(1).await;
    rig.fill(0, 0..1);
    let refusal = rig.kafka.cluster().on(Api::Produce).topic(&next);
    let refusal = refusal.fail(ErrorCode::TOPIC_AUTHORIZATION_FAILED);
    let registry = rig.start(listen(async || "done").forward_to(&next).retry(tries(2))).await;
    rig.events
        .until_any(|event| matches!(event, EventKind::PartitionStopped { offset: 0, .. }))
        .await;
    assert_eq!(refusal.count(), 2);
    rig.until_committed(0, 0).await;
    refusal.remove();
    registry.resume("it").unwrap();
    rig.until_committed(0, 1).await;
    assert_eq!(text(&rig.read(&next, 0, 1).await[0]), "done");
    shut_down(registry).await;
}

#[tokio::test]
async fn a_refused_commit_is_reported_and_made_later_and_a_refused_last_one_fails_the_stop() {
    let rig = Rig::on(Kafka::local().await, 1).await;
    let (cluster, code) = (rig.kafka.cluster(), ErrorCode::GROUP_AUTHORIZATION_FAILED);
    rig.fill(0, 0..2);
    cluster.on(Api::OffsetCommit).times(1).fail(code);
    let registry = rig.start(listen(note)).await;
    rig.until_committed(0, 2).await;
    assert_eq!(registry.health()[0].last_error.as_ref().unwrap().0.code(), Some(code));
    cluster.on(Api::OffsetCommit).fail(code);
    rig.fill(0, 2..3);
    rig.seen.until_len(3).await;
    let error = soon(registry.shutdown()).await.unwrap_err().to_string();
    assert!(error.contains("GROUP_AUTHORIZATION_FAILED"), "{error}");
}

#[tokio::test]
async fn partitions_that_are_lost_are_not_committed_and_come_again() {
    let rig = Rig::on(Kafka::local().await, 1).await;
    rig.fill(0, 0..2);
    let registry = rig.start(listen(note).ack_mode(AckMode::Count).ack_count(100)).await;
    rig.seen.until_len(2).await;
    let group = rig.client.admin().describe_groups([&rig.group]).await.all().unwrap().remove(0);
    let member = MemberIdentity::Id(group.members()[0].id().into());
    rig.client.admin().remove_members(&rig.group, [member]).await.all().unwrap();
    assert_eq!(rig.seen.until_len(4).await, [0, 1, 0, 1]);
    assert!(rig.events.all().iter().any(|event| matches!(event, EventKind::Lost(_))));
    shut_down(registry).await;
}

#[tokio::test]
async fn an_at_most_once_spout_emits_nothing_until_its_commit_has_succeeded() {
    let rig = Rig::on(Kafka::local().await, 1).await;
    rig.fill(0, 0..2);
    let code = ErrorCode::GROUP_AUTHORIZATION_FAILED;
    let refusal = rig.kafka.cluster().on(Api::OffsetCommit).fail(code);
    let spout = Spout::builder(&rig.client).group(&rig.group).consumer_properties(QUICK);
    let mut spout = spout.guarantee(Guarantee::AtMostOnce).subscribe([&rig.topic]).unwrap();
    for _ in 0..2 {
        assert_eq!(soon(spout.recv()).await.unwrap_err().code(), Some(code));
    }
    refusal.remove();
    assert_eq!(soon(spout.recv()).await.unwrap().unwrap().0.offset(), 0);
    assert!(rig.committed(0).await >= Some(1));
}

#[tokio::test]
async fn a_task_goes_on_after_its_broker_has_restarted() {
    let rig = Rig::on(Kafka::local().await, 1).await;
    rig.fill(0, 0..1);
    let spout = Spout::builder(&rig.client).group(&rig.group).consumer_properties(QUICK).task(0, 1);
    let mut spout = spout.subscribe([&rig.topic]).unwrap();
    let (_, first) = soon(spout.recv()).await.unwrap().unwrap();
    rig.kafka.cluster().crash(1).await.unwrap();
    first.ack();
    rig.kafka.cluster().restart(1).await.unwrap();
    rig.kafka.until_led(&rig.topic, 1).await;
    rig.fill(0, 1..2);
    let (record, second) = soon(spout.recv()).await.unwrap().unwrap();
    second.ack();
    spout.close().await.unwrap();
    assert_eq!((record.offset(), rig.committed(0).await), (1, Some(2)));
}

/// Saves nothing until it is asked for offsets after the member has been removed.
#[derive(Clone, Default)]
struct BrokenStore {
    removed: Gate,
    mended: Gate,
}

type Offsets = BTreeMap<TopicPartition, Offset>;

impl OffsetStore for BrokenStore {
    fn load<'a>(&'a self, _: &'a [TopicPartition]) -> StoreFuture<'a, Offsets> {
        if self.removed.is_open() {
            self.mended.open();
        }
        Box::pin(async { Ok(Offsets::new()) })
    }

    fn save<'a>(&'a self, _: &'a Offsets) -> StoreFuture<'a, ()> {
        Box::pin(async { if self.mended.is_open() { Ok(()) } else { Err("broken".into()) } })
    }
}

#[tokio::test]
async fn an_at_most_once_spout_that_loses_its_membership_before_it_has_saved_joins_again() {
    let (rig, store) = (Rig::on(Kafka::local().await, 1).await, BrokenStore::default());
    rig.fill(0, 0..2);
    let spout = Spout::builder(&rig.client).group(&rig.group).consumer_properties(QUICK);
    let spout = spout.offset_store(store.clone()).guarantee(Guarantee::AtMostOnce);
    let mut spout = spout.subscribe([&rig.topic]).unwrap();
    soon(spout.recv()).await.unwrap_err();
    let group = rig.client.admin().describe_groups([&rig.group]).await.all().unwrap().remove(0);
    let member = MemberIdentity::Id(group.members()[0].id().into());
    rig.client.admin().remove_members(&rig.group, [member]).await.all().unwrap();
    store.removed.open();
    let emitted = async {
        loop {
            if let Ok(emitted) = spout.recv().await {
                break emitted.unwrap().0.offset();
            }
        }
    };
    assert_eq!(soon(emitted).await, 0);
}

#[tokio::test]
async fn topics_for_failed_records_get_their_sources_replica_count() {
    // The one broker could not hold that many.
    let kafka =
        Kafka::local_with(TestCluster::builder().set("default.replication.factor", 3)).await;
    let client = kafka.client().await;
    let source = NewTopic::new("orders").partitions(1).replication_factor(1);
    client.admin().create_topics([source]).await.all().unwrap();
    kafka.until_led("orders", 1).await;
    let listeners = Listeners::new("group").topic("orders", listen(async || {}).dead_letter());
    let registry = soon(listeners.start(&client)).await.unwrap();
    kafka.until_led("orders-dlt", 1).await;
    let letters = client.admin().describe_topics(["orders-dlt"]).await.all().unwrap().remove(0);
    assert_eq!(letters.partitions()[0].replicas().len(), 1);
    shut_down(registry).await;
}
