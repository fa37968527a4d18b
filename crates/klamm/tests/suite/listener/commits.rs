//! The ack modes, and acks by hand.

use std::time::Duration;

use klamm::listener::{Ack, AckMode, Listener, Metadata, State, listen};

use super::{Gate, Log, NEVER, Rig, Seen, note, shut_down, tries, until_health};

/// Notes what was committed as each record began.
fn witness(rig: &Rig) -> impl Fn() -> futures_util::future::BoxFuture<'static, ()> + Clone + use<> {
    let parts = (rig.client.clone(), rig.group.clone(), rig.topic.clone(), rig.seen.clone());
    move || {
        let (client, group, topic, seen) = parts.clone();
        Box::pin(async move {
            seen.push(crate::consuming::committed(&client, &group, &topic, 0).await.unwrap_or(0));
        })
    }
}

#[tokio::test]
async fn in_record_mode_each_record_is_committed_before_the_next_begins() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..4);
    let registry = rig.start(listen(witness(&rig)).ack_mode(AckMode::Record)).await;
    assert_eq!(rig.seen.until_len(4).await, [0, 1, 2, 3]);
    shut_down(registry).await;
}

#[tokio::test]
async fn in_manual_immediate_mode_each_ack_is_committed_before_the_next_record_begins() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..4);
    let witness = witness(&rig);
    let handle = async move |ack: Ack| {
        witness().await;
        ack.ack();
    };
    let registry = rig.start(listen(handle).ack_mode(AckMode::ManualImmediate)).await;
    assert_eq!(rig.seen.until_len(4).await, [0, 1, 2, 3]);
    shut_down(registry).await;
}

/// A listener whose handler hangs at offset 3 until the gate opens.
fn hanging() -> Listener {
    listen(async |State(seen): Seen, State(gate): State<Gate>, at: Metadata| {
        seen.push(at.offset());
        if at.offset() == 3 {
            gate.pass().await;
        }
    })
}

#[tokio::test]
async fn timers_and_counts_commit_what_is_settled_and_not_what_is_being_handled() {
    let brief = Duration::from_millis(10);
    let timer = [("enable.auto.commit", "true"), ("auto.commit.interval.ms", "10")];
    for listener in [
        hanging(),
        hanging().ack_mode(AckMode::Time).ack_time(brief),
        hanging().ack_mode(AckMode::Count).ack_count(3),
        hanging().ack_mode(AckMode::CountTime).ack_count(3).ack_time(NEVER),
        hanging().ack_mode(AckMode::CountTime).ack_count(1000).ack_time(brief),
        hanging().consumer_properties(timer),
    ] {
        let rig = Rig::new(1).await;
        rig.fill(0, 0..6);
        let registry = rig.start(listener).await;
        rig.until_committed(0, 3).await;
        rig.gate.open();
        rig.until_committed(0, 6).await;
        shut_down(registry).await;
    }
}

#[tokio::test]
async fn before_its_time_or_count_a_listener_commits_only_as_it_stops() {
    let timer = [("enable.auto.commit", "true"), ("auto.commit.interval.ms", "3600000")];
    for listener in [
        listen(note).ack_mode(AckMode::Time).ack_time(NEVER),
        listen(note).ack_mode(AckMode::Count).ack_count(5),
        listen(note).consumer_properties(timer),
    ] {
        let rig = Rig::new(1).await;
        let registry = rig.start(listener).await;
        for count in 1..=4 {
            rig.fill(0, count - 1..count);
            rig.seen.until_len(count as usize).await;
            until_health(&registry, |partition| partition.pending == 0).await;
            assert_eq!(rig.committed(0).await, None);
        }
        shut_down(registry).await;
        assert_eq!(rig.committed(0).await, Some(4));
    }
}

async fn keep(State(acks): State<Log<Ack>>, ack: Ack) {
    acks.push(ack);
}

#[tokio::test]
async fn acks_from_another_thread_in_any_order_commit_up_to_the_first_unacked() {
    let (rig, acks) = (Rig::new(1).await, Log::<Ack>::new());
    rig.fill(0, 0..4);
    let registry = rig.start(listen(keep).with_state(acks.clone())).await;
    let mut acks = acks.take(4).await;
    let second = acks.remove(1);
    std::thread::spawn(|| acks.into_iter().rev().for_each(Ack::ack)).join().unwrap();
    rig.until_committed(0, 1).await;
    let health = until_health(&registry, |partition| partition.lag == Some(3)).await;
    assert_eq!((health.pending, health.oldest_unacked.unwrap().offset), (1, 1));
    second.ack();
    rig.until_committed(0, 4).await;
    shut_down(registry).await;
}

#[tokio::test]
async fn a_nacked_record_comes_again_before_the_next_and_uses_up_no_try() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..3);
    let handle = async |State(seen): Seen, at: Metadata, ack: Ack| {
        seen.push(at.offset());
        if (2..4).contains(&seen.all().len()) {
            ack.nack(Duration::from_millis(5))
        } else {
            ack.ack()
        }
    };
    let registry = rig.start(listen(handle).retry(tries(1))).await;
    assert_eq!(rig.seen.until_len(5).await, [0, 1, 1, 1, 2]);
    rig.until_committed(0, 3).await;
    shut_down(registry).await;
}

#[tokio::test]
async fn a_nack_holds_its_record_for_its_delay() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..2);
    let handle = async |State(seen): Seen, at: Metadata, ack: Ack| {
        seen.push(at.offset());
        ack.nack(Duration::MAX);
    };
    let registry = rig.start(listen(handle)).await;
    until_health(&registry, |p| matches!(p.paused, Some(klamm::listener::PauseReason::BackOff)))
        .await;
    shut_down(registry).await;
    assert_eq!((rig.seen.all(), rig.committed(0).await), (vec![0], Some(0)));
}

#[tokio::test]
async fn the_oldest_record_is_redelivered_despite_the_cap_when_its_ack_is_dropped() {
    let (rig, acks) = (Rig::new(1).await, Log::<(i64, u32, Ack)>::new());
    rig.fill(0, 0..10);
    let kept = acks.clone();
    let handle = async move |at: Metadata, ack: Ack| kept.push((at.offset(), at.attempt(), ack));
    let capped = listen(handle).max_pending(3).consumer_properties([("max.poll.records", 1)]);
    let registry = rig.start(capped.retry(tries(2)).drain_timeout(Duration::ZERO)).await;
    let mut first = acks.take(3).await;
    drop(first.remove(0));
    let again = acks.take(1).await;
    assert_eq!(Vec::from_iter(again.iter().map(|one| (one.0, one.1))), [(0, 2)]);
    assert_eq!(until_health(&registry, |_| true).await.pending, 3);
    first.into_iter().chain(again).for_each(|(_, _, ack)| ack.ack());
    assert_eq!(acks.take(3).await[0].0, 3);
    shut_down(registry).await;
    assert_eq!(rig.committed(0).await, Some(3));
}

#[tokio::test]
async fn starting_at_the_latest_is_committed_so_that_a_restart_misses_nothing() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..3);
    let listener = listen(note).ack_mode(AckMode::Time).ack_time(NEVER);
    let registry = rig.start(listener.consumer_properties([("auto.offset.reset", "latest")])).await;
    rig.until_committed(0, 3).await;
    registry.stop("it").await.unwrap();
    rig.fill(0, 3..4);
    registry.start("it").await.unwrap();
    assert_eq!(rig.seen.until_len(1).await, [3]);
    shut_down(registry).await;
}

#[tokio::test]
async fn filtered_records_count_towards_a_commit() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..3);
    let listener = listen(note).filter(|_| false).ack_mode(AckMode::Count).ack_count(3);
    let registry = rig.start(listener).await;
    rig.until_committed(0, 3).await;
    shut_down(registry).await;
}

#[tokio::test]
async fn a_seek_is_committed_without_a_record_and_even_if_the_listener_stops_at_once() {
    for is_fixed in [false, true] {
        let rig = Rig::new(1).await;
        rig.fill(0, 0..3);
        let listener = listen(note).id("it").topics([&rig.topic]);
        let listener = if is_fixed { listener.partitions([rig.partition(0)]) } else { listener };
        let listeners = rig.listeners().listener(listener).ack_mode(AckMode::Time).ack_time(NEVER);
        let registry = listeners.start(&rig.client).await.unwrap();
        rig.seen.until_len(3).await;
        let control = registry.control("it").unwrap();
        control.seek_to_end(rig.partition(0)).unwrap();
        rig.until_committed(0, 3).await;
        control.seek_to_beginning(rig.partition(0)).unwrap();
        shut_down(registry).await;
        assert_eq!(rig.committed(0).await, Some(0));
    }
}
