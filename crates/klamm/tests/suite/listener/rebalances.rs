//! Gaining and giving up partitions, and stopping.

use std::time::Duration;

use klamm::ErrorKind;
use klamm::admin::NewPartitions;
use klamm::listener::{
    Ack, AckMode, Backoff, Control, EventKind, ListenerState, Metadata, PauseReason, State, listen,
};

use super::failures::stumble;
use super::{Gate, Log, NEVER, Rig, Seen, note, shut_down, until_health};
use crate::consuming::eventually;
use crate::harness::soon;

/// Hangs at offset 1 until the gate opens.
async fn hang(State(seen): Seen, State(gate): State<Gate>, at: Metadata) {
    seen.push(at.offset());
    if at.offset() == 1 {
        gate.pass().await;
    }
}

#[tokio::test]
async fn shutdown_lets_the_running_handler_finish_starts_no_other_and_commits() {
    for listener in [listen(hang), listen(hang).parallel(1)] {
        let rig = Rig::new(1).await;
        rig.fill(0, 0..5);
        let registry = rig.start(listener.ack_mode(AckMode::Time).ack_time(NEVER)).await;
        rig.seen.until_len(2).await;
        let stopping = tokio::spawn(shut_down(registry.clone()));
        eventually(async || registry.health()[0].state == ListenerState::Stopping).await;
        rig.gate.open();
        stopping.await.unwrap();
        assert_eq!((rig.seen.all(), rig.committed(0).await), (vec![0, 1], Some(2)));
    }
}

#[tokio::test]
async fn a_handler_that_outlasts_the_drain_is_cancelled_and_its_record_is_not_committed() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..5);
    let listeners = rig.listeners().topic(&rig.topic, listen(hang));
    let run =
        listeners.drain_timeout(Duration::from_millis(10)).run(&rig.client, rig.seen.until_len(2));
    soon(run).await.unwrap();
    assert_eq!(rig.committed(0).await, Some(1));
    assert!(matches!(rig.events.all()[..], [.., EventKind::Revoked(_), EventKind::Stopped]));
}

#[tokio::test]
async fn a_revocation_waits_for_acks_and_commits_them_so_that_nothing_comes_twice() {
    let (rig, acks) = (Rig::new(1).await, Log::new());
    rig.fill(0, 0..3);
    let kept = acks.clone();
    let registry = rig.start(listen(async move |ack: Ack| kept.push(ack))).await;
    let first = acks.take(3).await;
    let (other, ()) = tokio::join!(rig.disturb(), async {
        eventually(async || registry.health()[0].partitions.is_empty()).await;
        first.into_iter().for_each(Ack::ack);
    });
    assert_eq!(rig.committed(0).await, Some(3));
    other.close().await;
    shut_down(registry).await;
}

#[tokio::test]
async fn acks_from_before_a_partition_was_revoked_and_regained_are_ignored_and_stall_nothing() {
    let (rig, acks) = (Rig::new(2).await, Log::new());
    rig.fill(0, 0..3);
    let kept = acks.clone();
    let handle = async move |at: Metadata, ack: Ack| match at.partition() {
        0 => kept.push(ack),
        _ => ack.ack(),
    };
    let registry = rig.start(listen(handle).drain_timeout(Duration::from_millis(10))).await;
    let old = acks.take(3).await;
    let other = rig.disturb().await;
    let mut new = acks.take(3).await;
    old.into_iter().for_each(Ack::ack);
    rig.fill(1, 0..2);
    rig.until_committed(1, 2).await;
    assert_eq!(rig.committed(0).await, Some(0));
    new.remove(0).ack();
    rig.until_committed(0, 1).await;
    shut_down(registry).await;
    assert_eq!(rig.committed(0).await, Some(1));
    other.close().await;
}

#[tokio::test]
async fn all_records_of_a_partition_that_is_gained_during_a_back_off_reach_the_handler() {
    let rig = Rig::new(2).await.watchful();
    rig.fill(0, 0..3);
    let sticky = [rig.kafka.cooperative()];
    let listener = listen(stumble).retry(Backoff::fixed(NEVER)).consumer_properties(sticky);
    let registry = rig.start(listener.max_pending(1)).await;
    until_health(&registry, |p| matches!(p.paused, Some(PauseReason::BackOff))).await;
    rig.client.admin().create_partitions([NewPartitions::new(&rig.topic, 3)]).await.all().unwrap();
    rig.kafka.until_led(&rig.topic, 3).await;
    rig.fill(2, 20..25);
    rig.until_committed(2, 5).await;
    assert_eq!(rig.seen.all(), [0, 1, 20, 21, 22, 23, 24]);
    shut_down(registry).await;
    assert_eq!(rig.committed(0).await, Some(1));
}

#[tokio::test]
async fn a_seek_on_assignment_comes_before_any_record() {
    let rig = Rig::new(2).await;
    (0..2).for_each(|partition| rig.fill(partition, 0..5));
    let listener = listen(note).on_assigned(async |control: Control, gained: Vec<_>| {
        assert_eq!(control.assignment(), gained);
        control.seek(&gained[0], 3)?;
        Ok(control.seek_to_end(&gained[1])?)
    });
    let registry = rig.start(listener).await;
    rig.until_committed(0, 5).await;
    rig.until_committed(1, 5).await;
    assert_eq!(rig.seen.all(), [3, 4]);
    shut_down(registry).await;
}

#[tokio::test]
async fn a_handler_seeks_and_pauses_its_own_partition() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..5);
    let handle = async |State(seen): Seen, control: Control, at: Metadata| {
        seen.push(at.offset());
        match seen.all().len() {
            2 => control.seek_to_beginning(at.topic_partition()).unwrap(),
            3 => control.seek(at.topic_partition(), 3).unwrap(),
            4 => control.pause(at.topic_partition()),
            _ => {}
        }
    };
    let registry = rig.start(listen(handle)).await;
    rig.until_committed(0, 4).await;
    until_health(&registry, |p| matches!(p.paused, Some(PauseReason::Requested))).await;
    assert_eq!(rig.seen.all(), [0, 1, 0, 3]);
    let control = registry.control("it").unwrap();
    control.resume(rig.partition(0));
    rig.until_committed(0, 5).await;
    control.seek_to_time(rig.partition(0), 0).unwrap();
    assert_eq!(rig.seen.until_len(10).await[4..], [4, 0, 1, 2, 3, 4]);
    let refusal =
        |partition, offset| control.seek(rig.partition(partition), offset).unwrap_err().kind();
    assert_eq!([refusal(1, 0), refusal(0, -1)], [ErrorKind::NotAssigned, ErrorKind::Usage]);
    shut_down(registry).await;
}
