//! Many handlers at once, and handlers that are slow.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use klamm::listener::{EventKind, Key, Metadata, PauseReason, State, listen};
use tokio::sync::Barrier;

use super::{Gate, Log, Rig, Seen, shut_down, tries, until_health};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn each_key_keeps_its_order_through_failures_while_keys_run_at_once() {
    let (rig, log) = (Rig::new(1).await, Log::new());
    let keys: Vec<[u8; 1]> = (0..2000u32).map(|n| [(n * n / 7 % 20) as u8]).collect();
    rig.send(keys.iter().map(|key| rig.value("").key(&key[..]))).await;
    let noted = log.clone();
    let handle = async move |Key(key): Key, at: Metadata| {
        for _ in 0..at.offset() % 5 {
            tokio::task::yield_now().await;
        }
        if at.offset() % 97 == 0 && at.attempt() == 1 {
            return Err("once");
        }
        noted.push((key[0], at.offset()));
        Ok(())
    };
    let registry =
        rig.start(listen(handle).parallel_by_key(8).retry(tries(2)).max_pending(100)).await;
    rig.until_committed(0, 2000).await;
    shut_down(registry).await;
    let mut last = BTreeMap::new();
    for (key, offset) in log.all() {
        assert!(last.insert(key, offset) < Some(offset), "key {key} at {offset}");
    }
    assert_eq!(log.all().len(), 2000);
}

#[tokio::test]
async fn a_stuck_key_holds_up_itself_and_the_commit_but_no_other_key() {
    let rig = Rig::new(1).await;
    rig.send([b"a", b"b", b"b", b"a", b"c"].map(|key| rig.value("").key(&key[..]))).await;
    let handle = async |State(seen): Seen, State(gate): State<Gate>, at: Metadata| {
        if at.offset() == 1 {
            gate.pass().await;
        }
        seen.push(at.offset());
    };
    let registry = rig.start(listen(handle).parallel_by_key(4)).await;
    let mut others = rig.seen.take(3).await;
    others.sort_unstable();
    assert_eq!(others, [0, 3, 4]);
    rig.until_committed(0, 1).await;
    rig.gate.open();
    rig.until_committed(0, 5).await;
    assert_eq!(rig.seen.all(), [1, 2]);
    shut_down(registry).await;
}

#[tokio::test]
async fn without_order_as_many_handlers_run_as_are_allowed_and_no_more() {
    let rig = Rig::new(1).await;
    rig.send((0..12).map(|_| rig.value("").key(&b"same"[..]))).await;
    let (four, running) = (Arc::new(Barrier::new(4)), Arc::new(AtomicUsize::new(0)));
    let handle = async move |State(seen): Seen| {
        seen.push(running.fetch_add(1, SeqCst) as i64 + 1);
        four.wait().await;
        tokio::task::yield_now().await;
        running.fetch_sub(1, SeqCst);
    };
    let registry = rig.start(listen(handle).parallel(4)).await;
    rig.until_committed(0, 12).await;
    assert_eq!(rig.seen.all().into_iter().max(), Some(4));
    shut_down(registry).await;
}

#[tokio::test]
async fn a_slow_handler_gets_back_pressure_and_its_consumer_still_takes_part_in_rebalances() {
    let rig = Rig::new(2).await;
    rig.fill(0, 1000..1100);
    let handle = async |State(seen): Seen, State(gate): State<Gate>, at: Metadata| {
        if at.partition() == 0 {
            gate.pass().await;
        }
        seen.push(at.offset());
    };
    let settings = [("max.poll.records", "1"), rig.kafka.cooperative()];
    // Each value has 4 bytes, and each partition half of these.
    let listener = listen(handle).max_pending_bytes(80).consumer_properties(settings);
    let registry = rig.start(listener.clone()).await;
    let is_held =
        |p: &klamm::listener::PartitionHealth| matches!(p.paused, Some(PauseReason::BackPressure));
    assert_eq!(until_health(&registry, is_held).await.pending, 10);
    rig.fill(1, 0..30);
    rig.until_committed(1, 30).await;

    // A member that reads another topic takes nothing away, but needs everyone to join again.
    let other = rig.kafka.topic(1).await;
    let newcomer = rig.listeners().topic(&other, listener).start(&rig.client).await.unwrap();
    until_health(&newcomer, |_| true).await;
    assert_eq!(until_health(&registry, is_held).await.pending, 10);
    rig.gate.open();
    rig.until_committed(0, 100).await;
    assert_eq!(rig.seen.all(), Vec::from_iter((0..30).chain(0..100)));
    let is_gone = |event: &EventKind| matches!(event, EventKind::Lost(_) | EventKind::Revoked(_));
    assert!(!rig.events.all().iter().any(is_gone));
    shut_down(newcomer).await;
    shut_down(registry).await;
}

#[tokio::test]
async fn several_consumers_share_the_partitions_under_numbered_client_ids() {
    let rig = Rig::new(2).await;
    let listener = listen(super::note).concurrency(2).client_id_prefix("till");
    let registry = rig.start(listener.idle_between_polls(Duration::from_millis(1))).await;
    crate::consuming::eventually(async || {
        let group = rig.client.admin().describe_groups([&rig.group]).await.all();
        let Ok(group) = group else { return false };
        let members = group[0].members().iter();
        let mut members =
            Vec::from_iter(members.map(|m| (m.client_id(), m.assignment().map_or(0, <[_]>::len))));
        members.sort_unstable();
        members == [("till-0", 1), ("till-1", 1)]
    })
    .await;
    (0..2).for_each(|partition| rig.fill(partition, 0..1));
    assert_eq!(rig.seen.until_len(2).await, [0, 0]);
    shut_down(registry).await;
}
