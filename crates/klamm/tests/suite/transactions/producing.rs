//! Committing, aborting, fencing and timing out.

use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use klamm::config::Acks;
use klamm::producer::{Record, Recovery};
use klamm::{Blocking, ErrorCode, ErrorKind};

use super::{Bank, in_both_generations, refused, settled_end, visible};
use crate::harness::{Kafka, PATIENCE, soon};
use crate::listener::Log;

in_both_generations! {
    Kafka::start();
    only_what_is_committed_can_be_read,
    records_of_several_types_and_topics_share_a_transaction,
    a_record_that_the_broker_refuses_aborts_its_transaction_and_no_other,
    a_second_producer_of_the_id_fences_the_first,
    a_transaction_that_outlasts_its_timeout_is_aborted,
    a_future_that_is_dropped_at_any_point_leaves_all_or_nothing,
}

async fn only_what_is_committed_can_be_read(bank: Bank) {
    let writer = bank.writer().await;
    bank.commit(&writer, &["a", "b"]).await;
    bank.abort(&writer, &["aborted"]).await;
    drop(bank.written(&writer, &["dropped"]).await);
    drop(bank.buffered(&writer, &["never sent"]).await);
    bank.commit(&writer, &[]).await;
    bank.commit(&writer, &["c"]).await;
    // Its abort goes on without the producer.
    drop((bank.written(&writer, &["left behind"]).await, writer));
    assert_eq!(bank.visible().await, ["a", "b", "c"]);

    let stored = bank.kafka.stored(&bank.topic, 0);
    assert!(stored.iter().all(|record| record.batch.attributes.is_transactional()));
    let epochs = stored.iter().map(|record| record.batch.producer_epoch);
    assert_eq!(epochs.max() == Some(0), bank.is_first_generation);
    assert_eq!(stored.len(), 6 + 5, "records and markers");
}

async fn records_of_several_types_and_topics_share_a_transaction(bank: Bank) {
    let (writer, other) = (bank.writer().await, bank.kafka.topic(1).await);
    for (is_kept, value) in [(false, "0000"), (true, "1111")] {
        let transaction = bank.buffered(&writer, &[value]).await;
        let (numbers, other) = (transaction.typed::<(), i32>(), other.clone());
        let number = i32::from_be_bytes(value.as_bytes().try_into().unwrap());
        let task = async move { numbers.enqueue(Record::to(&other).value(&number)).await };
        tokio::spawn(task).await.unwrap().unwrap();
        transaction.enqueue(Record::to(&bank.topic).partition(1).value(value)).await.unwrap();
        soon(transaction.flush()).await.unwrap();
        if is_kept {
            soon(transaction.commit()).await.unwrap();
        }
    }
    for (topic, partition) in [(&bank.topic, 0), (&bank.topic, 1), (&other, 0)] {
        assert_eq!(visible(&bank.client, topic, partition).await, ["1111"]);
    }
}

async fn a_record_that_the_broker_refuses_aborts_its_transaction_and_no_other(bank: Bank) {
    let (writer, small) =
        (bank.writer().await, bank.kafka.topic_with(1, &[("max.message.bytes", "200")]).await);
    let send = async |value: &str| {
        let transaction = bank.written(&writer, &[&value[..1]]).await;
        transaction.enqueue(Record::to(&small).value(value)).await.unwrap();
        soon(transaction.commit()).await
    };
    send("a").await.unwrap();
    let error = refused(send(&"b".repeat(300)).await, Recovery::Abort);
    assert_eq!(error.code(), Some(ErrorCode::MESSAGE_TOO_LARGE));
    assert!(error.to_string().contains(&small), "{error}");
    send("c").await.unwrap();
    assert_eq!(bank.visible().await, ["a", "c"]);
    assert_eq!(visible(&bank.client, &small, 0).await, ["a", "c"]);
}

async fn a_second_producer_of_the_id_fences_the_first(bank: Bank) {
    let zombie = bank.writer().await;
    let open = bank.written(&zombie, &["stale"]).await;
    let idle = bank.writer().await;
    let heir = bank.writer().await;
    let alive = bank.written(&heir, &["fresh"]).await;

    open.enqueue(Record::to(&bank.topic).partition(0).value("staler")).await.unwrap();
    let error = refused(soon(open.commit()).await, Recovery::Fatal);
    assert!(error.to_string().contains("another producer has taken"), "{error}");
    refused(soon(zombie.begin()).await, Recovery::Fatal);
    refused(soon(bank.buffered(&idle, &["late"]).await.commit()).await, Recovery::Fatal);
    soon(alive.commit()).await.unwrap();
    assert_eq!(bank.visible().await, ["fresh"]);
}

async fn a_transaction_that_outlasts_its_timeout_is_aborted(bank: Bank) {
    let brief = bank.builder().transaction_timeout(Duration::from_millis(500));
    let writer = soon(brief.transactional(&bank.id)).await.unwrap();
    let slow = bank.buffered(&writer, &["slow"]).await;
    // On a busy machine, the time may be up before the record is written.
    let is_written = soon(slow.flush()).await.is_ok();
    settled_end(&bank.client, &bank.topic, 0).await;
    let error = soon(slow.commit()).await.unwrap_err();
    assert!(!error.may_have_committed() && bank.visible().await.is_empty());
    if is_written {
        assert!(error.to_string().contains("transaction.timeout.ms"), "{error}");
        // Only in the second generation can the coordinator tell that from being fenced.
        assert_eq!(error.recovery() == Recovery::Fatal, bank.is_first_generation, "{error}");
        assert_eq!(soon(writer.begin()).await.is_err(), bank.is_first_generation);
    }
}

/// Polls it so many times, with a pause after each, and drops it.
async fn poll_and_drop(future: impl Future, polls: u64) {
    let mut future = pin!(future);
    for _ in 0..polls {
        if future.as_mut().now_or_never().is_some() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

async fn a_future_that_is_dropped_at_any_point_leaves_all_or_nothing(bank: Bank) {
    let (writer, mut expected) = (bank.writer().await, Vec::new());
    for round in 0..18 {
        let (value, polls, is_aborted) = (round.to_string(), round / 2 % 4, round % 2 == 1);
        poll_and_drop(writer.begin(), 1).await;
        let transaction = bank.buffered(&writer, &[&value]).await;
        poll_and_drop(transaction.send(Record::to(&bank.topic).partition(1).value(&value)), 1)
            .await;
        poll_and_drop(transaction.flush(), round % 3).await;
        let handle = transaction.handle();
        match is_aborted {
            true => poll_and_drop(transaction.abort(), polls).await,
            false => poll_and_drop(transaction.commit(), polls).await,
        }
        let is_committed = !is_aborted && polls > 0;
        assert_eq!(soon(handle.outcome()).await.is_ok(), is_committed, "round {round}");
        expected.extend(is_committed.then_some(value));
    }
    assert_eq!(bank.visible().await, expected);
    assert_eq!(visible(&bank.client, &bank.topic, 1).await, expected);
}

#[tokio::test]
async fn a_handle_that_outlives_its_transaction_cannot_touch_the_next() {
    let bank = Bank::new().await;
    let writer = bank.writer().await;
    let (first, stray) = (bank.buffered(&writer, &["a"]).await, || Record::to(&bank.topic));
    let committed = first.handle();
    soon(first.commit()).await.unwrap();
    let aborted = soon(writer.begin()).await.unwrap().handle();

    let next = bank.buffered(&writer, &["b"]).await;
    assert_eq!(committed.enqueue(stray()).await.unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(aborted.enqueue(stray()).await.unwrap_err().kind(), ErrorKind::Aborted);
    assert_eq!(aborted.enqueue(stray().timestamp(-5)).await.unwrap_err().kind(), ErrorKind::Usage);
    soon(next.commit()).await.unwrap();
    assert_eq!(bank.visible().await, ["a", "b"]);
}

#[tokio::test]
async fn a_record_that_is_not_even_buffered_keeps_the_rest_from_committing() {
    let bank = Bank::new().await;
    let writer = soon(bank.builder().max_request_size(200).transactional(&bank.id)).await.unwrap();
    let transaction = bank.written(&writer, &["a"]).await;
    transaction.enqueue(Record::to(&bank.topic).value(&"b".repeat(300))).await.unwrap_err();
    let later = transaction.enqueue(Record::to(&bank.topic)).await.unwrap_err();
    assert!(later.to_string().contains("max.request.size"), "{later}");
    let error = refused(soon(transaction.commit()).await, Recovery::Abort);
    assert_eq!(error.kind(), ErrorKind::RecordTooLarge);
    assert!(bank.visible().await.is_empty());
}

#[tokio::test]
async fn clones_take_turns_and_a_commit_returns_after_its_callbacks() {
    let bank = Bank::new().await;
    let writer = bank.writer().await;
    let task = |name: &'static str| {
        let (writer, topic, heard) = (writer.clone(), bank.topic.clone(), Log::new());
        tokio::spawn(async move {
            let transaction = writer.begin().await.unwrap();
            for _ in 0..2 {
                let (record, heard) = (Record::to(&topic).partition(0).value(name), heard.clone());
                transaction
                    .enqueue_with(record, move |sent| heard.push(sent.is_ok()))
                    .await
                    .unwrap();
                tokio::task::yield_now().await;
            }
            transaction.commit().await.unwrap();
            assert_eq!(heard.all(), [true, true]);
        })
    };
    soon(futures_util::future::try_join_all(["a", "b", "c"].map(task))).await.unwrap();
    let values = bank.visible().await;
    assert!(values.len() == 6 && values.chunks(2).all(|pair| pair[0] == pair[1]), "{values:?}");
}

#[test]
fn closing_aborts_what_is_open_and_needs_no_runtime() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let bank = runtime.block_on(Bank::new());
    let builder = bank.builder().set("transactional.id", &bank.id);
    let writer = builder.build_transactional().wait().unwrap();
    let transaction = writer.begin().wait().unwrap();
    transaction.enqueue(Record::to(&bank.topic).partition(0).value("a")).wait().unwrap();
    transaction.flush().wait().unwrap();
    writer.close(PATIENCE).wait().unwrap();
    assert_eq!(transaction.commit().wait().unwrap_err().kind(), ErrorKind::Closed);
    refused(writer.begin().wait(), Recovery::Fatal);
    assert!(runtime.block_on(bank.visible()).is_empty());
}

#[tokio::test]
async fn settings_that_rule_transactions_out_are_refused_by_name() {
    let bank = Bank::new().await;
    let cases = [
        (bank.builder().acks(Acks::Leader), "acks=all"),
        (bank.builder().retries(0), "retries"),
        (bank.builder().enable_idempotence(false), "enable.idempotence"),
        (
            bank.builder().transaction_timeout(Duration::from_hours(24)),
            "transaction.max.timeout.ms",
        ),
    ];
    for (builder, named) in cases {
        let error = soon(builder.transactional(&bank.id)).await.unwrap_err();
        assert!(error.to_string().contains(named), "{error}");
    }
    assert_eq!(bank.builder().transactional("").await.unwrap_err().kind(), ErrorKind::Config);
    let plain = bank.builder().set("transactional.id", "t").build().unwrap_err();
    assert!(plain.to_string().contains("build_transactional"), "{plain}");
}
