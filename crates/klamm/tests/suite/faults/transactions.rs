//! Transactions against a coordinator that refuses, loses replies, and dies.

use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use klamm::consumer::GroupMetadata;
use klamm::producer::{Record, Recovery};
use klamm::testing::{Api, TestCluster};
use klamm::{ErrorCode, ErrorKind};
use klamm_protocol::messages::InitProducerIdRequest;

use crate::admin_topics::only;
use crate::consuming::{committed, eventually};
use crate::harness::{Kafka, soon};
use crate::transactions::{Bank, Open, in_both_generations, refused, visible};

const BRIEF: Duration = Duration::from_millis(200);

in_both_generations! {
    Kafka::local();
    a_small_transaction_takes_no_request_that_it_could_do_without,
    lost_replies_and_passing_refusals_are_overcome,
    a_commit_whose_reply_is_lost_to_a_fenced_producer_may_have_happened,
    an_end_that_arrives_late_does_not_touch_the_next_transaction,
    after_an_abortable_error_the_producer_goes_on,
    the_last_epoch_is_followed_by_a_new_producer_id,
}

async fn with_offset(bank: &Bank, open: Open, offset: i64) -> Open {
    let group = GroupMetadata::new("group");
    _ = soon(open.send_offsets([((&*bank.topic, 1), offset)], &group)).await;
    open
}

async fn a_small_transaction_takes_no_request_that_it_could_do_without(bank: Bank) {
    let writer = bank.writer().await;
    bank.commit(&writer, &["a"]).await;
    // Else the next may be turned away at first, and ask twice.
    let is_over = async || {
        let state = only(bank.client.admin().describe_transactions([&bank.id]).await).state();
        state == klamm::admin::TransactionState::CompleteCommit
    };
    eventually(is_over).await;
    let apis = [Api::Produce, Api::EndTxn, Api::AddPartitionsToTxn, Api::InitProducerId];
    let rules = apis.map(|api| bank.kafka.cluster().on(api).watch());
    let found = bank.kafka.cluster().on(Api::FindCoordinator).watch();
    bank.commit(&writer, &[]).await;
    drop(bank.buffered(&writer, &["never sent"]).await);
    bank.commit(&writer, &["b", "c"]).await;
    assert_eq!(rules.map(|rule| rule.count()), [1, 1, bank.is_first_generation.into(), 0]);
    assert_eq!(found.count(), 0);
}

async fn lost_replies_and_passing_refusals_are_overcome(bank: Bank) {
    let on = |api| bank.kafka.cluster().on(api).times(1);
    on(Api::InitProducerId).drop_reply();
    on(Api::InitProducerId).fail(ErrorCode::NOT_COORDINATOR);
    let (writer, mut expected) = (bank.writer().await, Vec::new());
    let mut apis = vec![Api::Produce, Api::TxnOffsetCommit, Api::EndTxn];
    if bank.is_first_generation {
        apis.extend([Api::AddPartitionsToTxn, Api::AddOffsetsToTxn]);
    }
    for api in apis {
        let rules = [
            on(api).drop_reply(),
            on(api).drop_request(),
            on(api).fail(ErrorCode::NOT_COORDINATOR),
            on(api).fail(ErrorCode::CONCURRENT_TRANSACTIONS),
            on(api).fail(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS),
        ];
        expected.push(format!("{api:?}"));
        let open = bank.written(&writer, &[&format!("{api:?}")]).await;
        soon(with_offset(&bank, open, expected.len() as i64).await.commit()).await.unwrap();
        assert!(rules.iter().all(|rule| rule.count() == 1), "{api:?}");
    }
    on(Api::EndTxn).drop_reply();
    bank.abort(&writer, &["x"]).await;
    assert_eq!(bank.visible().await, expected);
    let last = Some(expected.len() as i64);
    eventually(async || committed(&bank.client, "group", &bank.topic, 1).await == last).await;
}

async fn a_commit_whose_reply_is_lost_to_a_fenced_producer_may_have_happened(bank: Bank) {
    let writer = bank.writer().await;
    let open = bank.written(&writer, &["a"]).await;
    let lost = bank.kafka.cluster().on(Api::EndTxn).times(1).drop_reply();
    let again = bank.kafka.cluster().on(Api::EndTxn).hold();
    let mut commit = pin!(open.commit());
    assert!(commit.as_mut().now_or_never().is_none());
    soon(lost.until_answered(1)).await;
    bank.writer().await;
    again.remove();
    let error = soon(commit).await.unwrap_err();
    assert_eq!((error.recovery(), error.may_have_committed()), (Recovery::Fatal, true), "{error}");
    assert_eq!(bank.visible().await, ["a"]);
}

async fn an_end_that_arrives_late_does_not_touch_the_next_transaction(bank: Bank) {
    let hasty = bank.builder().request_timeout(5 * BRIEF);
    let writer = soon(hasty.transactional(&bank.id)).await.unwrap();
    let late = bank.kafka.cluster().on(Api::EndTxn).times(1).hold();
    bank.commit(&writer, &["a"]).await;
    let next = bank.written(&writer, &["x"]).await;
    late.release();
    soon(late.until_answered(1)).await;
    soon(next.abort()).await.unwrap();
    assert_eq!(bank.visible().await, ["a"]);
}

async fn after_an_abortable_error_the_producer_goes_on(bank: Bank) {
    let mut faults = vec![
        (Api::Produce, ErrorCode::TRANSACTION_ABORTABLE),
        (Api::Produce, ErrorCode::INVALID_TXN_STATE),
        (Api::Produce, ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER),
        (Api::Produce, ErrorCode::UNKNOWN_PRODUCER_ID),
        (Api::Produce, ErrorCode::INVALID_PRODUCER_EPOCH),
        (Api::TxnOffsetCommit, ErrorCode::ILLEGAL_GENERATION),
        (Api::TxnOffsetCommit, ErrorCode::GROUP_AUTHORIZATION_FAILED),
        (Api::EndTxn, ErrorCode::TRANSACTION_ABORTABLE),
    ];
    if bank.is_first_generation {
        faults.push((Api::AddPartitionsToTxn, ErrorCode::TOPIC_AUTHORIZATION_FAILED));
        faults.push((Api::AddOffsetsToTxn, ErrorCode::GROUP_AUTHORIZATION_FAILED));
    }
    let writer = bank.writer().await;
    for &(api, code) in &faults {
        bank.kafka.cluster().on(api).times(1).fail(code);
        let open = with_offset(&bank, bank.buffered(&writer, &["x"]).await, 1).await;
        assert_eq!(refused(soon(open.commit()).await, Recovery::Abort).code(), Some(code));
        bank.commit(&writer, &["a"]).await;
    }
    assert_eq!(bank.visible().await, vec!["a"; faults.len()]);
    assert_eq!(committed(&bank.client, "group", &bank.topic, 1).await, None);
}

async fn the_last_epoch_is_followed_by_a_new_producer_id(bank: Bank) {
    drop(bank.writer().await);
    let (transactional_id, transaction_timeout_ms) = (Some(bank.id.clone()), 60_000);
    let bump =
        InitProducerIdRequest { transactional_id, transaction_timeout_ms, ..Default::default() };
    let mut raw = bank.kafka.raw();
    let mut epoch = 0;
    while epoch < i16::MAX - 5 {
        // Many at a time, or this would take minutes on a busy machine.
        let count = (i16::MAX - 5 - epoch).min(256);
        (0..count).for_each(|_| raw.send(4, &bump));
        let epochs =
            (0..count).map(|_| raw.receive::<InitProducerIdRequest>().unwrap().producer_epoch);
        epoch = epochs.max().filter(|&newest| newest > epoch).expect("the epoch rises");
    }

    let writer = bank.writer().await;
    for _ in 0..6 {
        // In the first generation, only a failure takes an epoch.
        bank.kafka.cluster().on(Api::Produce).times(1).fail(ErrorCode::INVALID_RECORD);
        refused(soon(bank.buffered(&writer, &["x"]).await.commit()).await, Recovery::Abort);
        bank.commit(&writer, &["a"]).await;
    }
    assert_eq!(bank.visible().await, ["a"; 6]);
    let stored = bank.kafka.stored(&bank.topic, 0);
    assert_ne!(stored[0].batch.producer_id, stored.last().unwrap().batch.producer_id);
}

#[tokio::test]
async fn a_commit_that_runs_out_of_time_goes_on_and_its_outcome_can_be_awaited() {
    let bank = Bank::on(Kafka::local().await, false).await;
    // On a busy machine any wait may be too long for it, so each is repeated.
    let writer = soon(async {
        loop {
            // An attempt that was given up could still fence a later one of its id.
            let id = bank.kafka.name("writer");
            if let Ok(writer) = bank.builder().max_block(BRIEF).transactional(id).await {
                while writer.partitions(&bank.topic).await.is_err() {}
                return writer;
            }
        }
    });
    let (writer, held) = (writer.await, bank.kafka.cluster().on(Api::EndTxn).hold());
    let open = bank.buffered(&writer, &["a"]).await;
    let handle = open.handle();
    let error = soon(open.commit()).await.unwrap_err();
    assert_eq!((error.recovery(), error.may_have_committed()), (Recovery::Retry, true), "{error}");
    refused(soon(writer.begin()).await, Recovery::Retry);
    held.remove();
    eventually(async || handle.outcome().await.is_ok()).await;
    assert_eq!(bank.visible().await, ["a"]);
}

#[tokio::test]
async fn closing_while_the_broker_is_down_returns_and_leaves_the_commit_in_doubt() {
    let bank = Bank::on(Kafka::local().await, false).await;
    let writer = bank.writer().await;
    let open = bank.written(&writer, &["a"]).await;
    let held = bank.kafka.cluster().on(Api::EndTxn).hold();
    let mut commit = pin!(open.commit());
    assert!(commit.as_mut().now_or_never().is_none());
    soon(held.until_arrived(1)).await;
    bank.kafka.cluster().crash(1).await.unwrap();
    assert_eq!(soon(writer.close(BRIEF)).await.unwrap_err().kind(), ErrorKind::Timeout);
    let error = soon(commit).await.unwrap_err();
    assert_eq!((error.recovery(), error.may_have_committed()), (Recovery::Fatal, true), "{error}");
}

#[tokio::test]
async fn a_commit_whose_coordinator_dies_before_it_replies_is_confirmed_by_the_next() {
    let cluster = TestCluster::builder().brokers(3).set("broker.session.timeout.ms", 2000);
    let bank = Bank::on(Kafka::local_with(cluster).await, false).await;
    let (writer, cluster) = (bank.writer().await, bank.kafka.cluster());
    let open = bank.written(&writer, &["a"]).await;
    open.enqueue(Record::to(&bank.topic).partition(1).value("a")).await.unwrap();
    let described = only(bank.client.admin().describe_transactions([&bank.id]).await);
    let held = cluster.on(Api::EndTxn).hold_reply();
    let mut commit = pin!(open.commit());
    assert!(commit.as_mut().now_or_never().is_none());
    soon(held.until_answered(1)).await;
    cluster.crash(described.coordinator().unwrap()).await.unwrap();
    held.remove();
    soon(commit).await.unwrap();
    bank.abort(&writer, &["x"]).await;
    bank.commit(&writer, &["b"]).await;
    assert_eq!(bank.visible().await, ["a", "b"]);
    assert_eq!(visible(&bank.client, &bank.topic, 1).await, ["a"]);
}
