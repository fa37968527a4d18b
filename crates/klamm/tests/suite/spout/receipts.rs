//! Acks, failures, caps and guarantees.

use std::time::Duration;

use klamm::consumer::ConsumerRecord;
use klamm::spout::{Backoff, Guarantee, Receipt, Spout};

use super::{ack, builder, quiet_until, take};
use crate::consuming::{BRIEF, eventually};
use crate::listener::{Log, NEVER, Rig, tries};

#[tokio::test]
async fn acks_from_any_thread_commit_up_to_the_first_unacked_record() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..4);
    let mut spout = builder(&rig).subscribe([&rig.topic]).unwrap();
    let (values, mut receipts) = take(&mut spout, 4).await;
    assert_eq!(values, [0, 1, 2, 3]);
    let third = receipts.remove(2);
    std::thread::spawn(|| receipts.into_iter().rev().for_each(Receipt::ack)).join().unwrap();
    rig.until_committed(0, 2).await;
    assert_eq!(spout.handle().pending(), 1);
    third.ack();
    rig.until_committed(0, 4).await;
    spout.handle().stop();
    assert!(spout.recv().await.unwrap().is_none());
    spout.close().await.unwrap();
}

#[tokio::test]
async fn a_failed_or_dropped_receipt_brings_its_record_again() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..1);
    let mut spout = builder(&rig).subscribe([&rig.topic]).unwrap();
    for (attempt, settle) in (1..).zip([Receipt::fail, drop, Receipt::ack]) {
        let (values, mut receipts) = take(&mut spout, 1).await;
        assert_eq!((values[0], receipts[0].attempt()), (0, attempt));
        settle(receipts.remove(0));
    }
    quiet_until(&mut spout, rig.until_committed(0, 1)).await;
}

#[tokio::test]
async fn a_receipt_that_times_out_is_a_failure_and_its_late_ack_does_nothing() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..1);
    let mut spout = builder(&rig).receipt_timeout(BRIEF).subscribe([&rig.topic]).unwrap();
    let (values, mut receipts) = take(&mut spout, 2).await;
    assert_eq!((values, receipts[1].attempt()), (vec![0, 0], 2));
    receipts.remove(0).ack();
    spout.close().await.unwrap();
    assert_eq!(rig.committed(0).await, Some(0));
}

#[tokio::test]
async fn a_failed_record_waits_for_its_back_off_while_others_are_emitted() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..1);
    let spout = builder(&rig).retry(Backoff::fixed(NEVER).forever());
    let mut spout = spout.subscribe([&rig.topic]).unwrap();
    drop(take(&mut spout, 1).await);
    rig.fill(0, 1..3);
    assert_eq!(ack(&mut spout, 2).await, [1, 2]);
    spout.close().await.unwrap();
    assert_eq!(rig.committed(0).await, Some(0));
}

#[tokio::test]
async fn at_either_cap_the_oldest_record_is_emitted_again_when_it_fails_and_no_new_one_is() {
    for (records, bytes) in [(3, 1000), (1000, 3)] {
        let rig = Rig::new(1).await;
        rig.fill(0, 0..5);
        let spout = builder(&rig).max_pending(records).max_pending_bytes(bytes);
        let mut spout = spout.subscribe([&rig.topic]).unwrap();
        let (_, mut receipts) = take(&mut spout, 3).await;
        quiet_until(&mut spout, rig.until_committed(0, 0)).await;
        receipts.remove(0).fail();
        assert_eq!(ack(&mut spout, 1).await, [0]);
        let (values, _held) = take(&mut spout, 1).await;
        assert_eq!(values, [3]);
        quiet_until(&mut spout, rig.until_committed(0, 1)).await;
    }
}

#[tokio::test]
async fn a_record_that_runs_out_of_tries_is_settled_only_once_the_hook_has_succeeded() {
    let (rig, calls) = (Rig::new(1).await, Log::new());
    rig.fill(0, 0..1);
    let noted = calls.clone();
    let hook = move |record: ConsumerRecord| {
        noted.push(record.offset());
        let calls = noted.all().len();
        async move {
            match calls {
                1 => Err("the archive is down".into()),
                2 => panic!("and now broken"),
                _ => Ok(()),
            }
        }
    };
    let mut spout =
        builder(&rig).retry(tries(2)).on_exhausted(hook).subscribe([&rig.topic]).unwrap();
    drop(take(&mut spout, 1).await);
    drop(take(&mut spout, 1).await);
    quiet_until(&mut spout, rig.until_committed(0, 1)).await;
    assert_eq!(calls.all(), [0, 0, 0]);
}

#[tokio::test]
async fn the_weaker_guarantees_commit_without_acks_and_emit_nothing_twice() {
    for guarantee in [Guarantee::AtMostOnce, Guarantee::None] {
        let rig = Rig::new(1).await;
        rig.fill(0, 0..3);
        let mut spout = builder(&rig).guarantee(guarantee).subscribe([&rig.topic]).unwrap();
        drop(take(&mut spout, 1).await);
        match guarantee {
            Guarantee::AtMostOnce => assert!(rig.committed(0).await >= Some(1)),
            _ => rig.until_committed(0, 1).await,
        }
        assert_eq!(take(&mut spout, 2).await.0, [1, 2]);
        quiet_until(&mut spout, rig.until_committed(0, 3)).await;
    }
}

#[tokio::test]
async fn close_waits_for_receipts_that_are_out() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..3);
    let spout = builder(&rig).commit_interval(NEVER).drain_timeout(Duration::MAX);
    let mut spout = spout.subscribe([&rig.topic]).unwrap();
    let (_, receipts) = take(&mut spout, 2).await;
    let late = async {
        tokio::task::yield_now().await;
        receipts.into_iter().for_each(Receipt::ack);
    };
    crate::harness::soon(async { tokio::join!(spout.close(), late) }).await.0.unwrap();
    assert_eq!(rig.committed(0).await, Some(2));
}

#[tokio::test]
async fn a_spout_at_its_cap_rebalances_and_ignores_the_receipts_from_before() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..4);
    let mut spout = builder(&rig).max_pending(2).subscribe([&rig.topic]).unwrap();
    let (_, old) = take(&mut spout, 2).await;
    let (other, (values, mut new)) = tokio::join!(rig.disturb(), take(&mut spout, 2));
    assert_eq!(values, [0, 1]);
    old.into_iter().for_each(Receipt::ack);
    new.remove(0).ack();
    spout.close().await.unwrap();
    assert_eq!(rig.committed(0).await, Some(1));
    other.close().await;
}

#[tokio::test]
async fn cancelled_calls_lose_no_record() {
    let rig = Rig::new(1).await;
    (0..20).for_each(|batch| rig.fill(0, 5 * batch..5 * batch + 5));
    let spout = builder(&rig).consumer_properties([("max.partition.fetch.bytes", 1)]).task(0, 1);
    let (mut spout, mut offsets) = (spout.subscribe([&rig.topic]).unwrap(), Vec::new());
    eventually(async || {
        while let Some(emitted) = futures_util::FutureExt::now_or_never(spout.recv()) {
            let (record, receipt) = emitted.unwrap().unwrap();
            offsets.push(record.offset());
            receipt.ack();
        }
        offsets.len() >= 100
    })
    .await;
    assert_eq!(offsets, Vec::from_iter(0..100));
}

#[tokio::test]
async fn a_spout_that_could_lose_records_or_makes_no_sense_is_refused() {
    let rig = Rig::new(1).await;
    let cases = [
        (builder(&rig).retry(tries(3)), "needs on_exhausted"),
        (Spout::builder(&rig.client).task(0, 1), "a group or an offset store"),
        (builder(&rig).task(2, 2), "index must be less"),
        (builder(&rig).max_pending(0), "at least 1"),
        (builder(&rig).receipt_timeout(Duration::ZERO), "more than 0"),
    ];
    for (builder, why) in cases {
        let error = builder.subscribe([&rig.topic]).unwrap_err().to_string();
        assert!(error.contains(why), "{why}: {error}");
    }
}
