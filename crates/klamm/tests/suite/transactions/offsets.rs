//! A group's offsets as part of a transaction.

use klamm::consumer::{GroupMetadata, Offset};
use klamm::producer::{Record, Recovery};
use klamm::{ErrorCode, ErrorKind};

use super::{Bank, in_both_generations, refused, visible};
use crate::consuming::{Running, in_group};
use crate::harness::{Kafka, soon};

in_both_generations! {
    Kafka::start();
    offsets_are_committed_with_their_transaction_or_not_at_all,
    a_member_that_has_been_replaced_commits_nothing,
}

/// A consumer waits for a transaction that holds offsets to end.
async fn stable(bank: &Bank, group: &str) -> Option<Offset> {
    let consumer = in_group(&bank.client, group).assign([(&*bank.topic, 1)]).unwrap();
    soon(consumer.committed([(&*bank.topic, 1)])).await.unwrap().into_values().next()
}

async fn offsets_are_committed_with_their_transaction_or_not_at_all(bank: Bank) {
    let (writer, at) = (bank.writer().await, (&*bank.topic, 1));
    let groups = ["one", "two"].map(|hint| GroupMetadata::new(bank.kafka.name(hint)));
    let last = Offset::new(7).with_metadata("mine");
    let transaction = bank.buffered(&writer, &[]).await;
    for group in &groups {
        soon(transaction.send_offsets([(at, 5)], group)).await.unwrap();
        soon(transaction.send_offsets([(at, last.clone())], group)).await.unwrap();
    }
    let handle = transaction.handle();
    soon(transaction.commit()).await.unwrap();
    refused(soon(handle.send_offsets([(at, 8)], &groups[0])).await, Recovery::Misuse);

    let transaction = bank.buffered(&writer, &["x"]).await;
    soon(transaction.send_offsets([(at, 9)], &groups[0])).await.unwrap();
    drop(transaction);
    let transaction = bank.buffered(&writer, &["y"]).await;
    let negative = refused(transaction.send_offsets([(at, -1)], &groups[0]).await, Recovery::Abort);
    assert_eq!(negative.kind(), ErrorKind::Usage);
    refused(soon(transaction.commit()).await, Recovery::Abort);
    for group in &groups {
        assert_eq!(stable(&bank, group.group_id()).await.as_ref(), Some(&last));
    }
    assert!(bank.visible().await.is_empty());
}

async fn a_member_that_has_been_replaced_commits_nothing(bank: Bank) {
    let (writer, group) = (bank.writer().await, bank.kafka.name("group"));
    // Left to itself, a member that has found its position commits that as it closes.
    let member = || in_group(&bank.client, &group).enable_auto_commit(false);
    let output = bank.kafka.topic(1).await;
    let try_as = async |member: &GroupMetadata, value: &str, offset: i64| {
        let transaction = bank.buffered(&writer, &[]).await;
        transaction.enqueue(Record::to(&output).value(value)).await.unwrap();
        let sent = soon(transaction.send_offsets([((&*bank.topic, 1), offset)], member)).await;
        let committed = soon(transaction.commit()).await;
        assert_eq!(sent.is_ok(), committed.is_ok());
        committed
    };
    let unjoined = member().subscribe([&bank.topic]).unwrap();
    let outside =
        refused(try_as(&unjoined.group_metadata().unwrap(), "x", 1).await, Recovery::Abort);
    assert_eq!(outside.kind(), ErrorKind::NotAssigned);

    let mut first = Running::start(member(), &bank.topic);
    first.until_owning(2).await;
    let stale = first.handle.group_metadata().unwrap();
    first.close().await;
    let mut second = Running::start(member(), &bank.topic);
    second.until_owning(2).await;
    let fenced = refused(try_as(&stale, "y", 2).await, Recovery::Abort);
    assert_eq!(fenced.code(), Some(ErrorCode::UNKNOWN_MEMBER_ID));
    assert_eq!(stable(&bank, &group).await, None);

    // Offset 0, since that is where the member's partition ends.
    try_as(&second.handle.group_metadata().unwrap(), "0", 0).await.unwrap();
    assert_eq!(stable(&bank, &group).await, Some(Offset::new(0)));
    assert_eq!(visible(&bank.client, &output, 0).await, ["0"]);
}
