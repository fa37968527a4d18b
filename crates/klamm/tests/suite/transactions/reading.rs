//! What a `read_committed` consumer makes of markers and aborted records.

use klamm::producer::Record;

use super::{Bank, committed_only, read_to, settled_end};
use crate::consuming::{BRIEF, alone, committed, eventually, in_group, next};
use crate::harness::soon;
use crate::listener::text;

#[tokio::test]
async fn reading_stops_before_the_oldest_open_transaction() {
    let bank = Bank::new().await;
    let (slow, quick) = (bank.writer().await, bank.other_writer().await);
    bank.commit(&quick, &["before"]).await;
    let stable = settled_end(&bank.client, &bank.topic, 0).await;
    let open = bank.written(&slow, &["open"]).await;
    bank.commit(&quick, &["behind"]).await;

    let mut consumer = committed_only(alone(&bank.client)).assign([(&*bank.topic, 0)]).unwrap();
    assert_eq!(text(&next(&mut consumer).await), "before");
    assert_eq!(soon(consumer.watermarks((&*bank.topic, 0))).await.unwrap().high, stable);
    soon(open.abort()).await.unwrap();
    assert_eq!(text(&next(&mut consumer).await), "behind");
}

#[tokio::test]
async fn an_abort_marker_with_no_data_before_it_hides_nothing() {
    let bank = Bank::new().await;
    let writer = bank.writer().await;
    bank.abort(&writer, &["x", "y"]).await;
    bank.commit(&writer, &["a"]).await;
    bank.abort(&writer, &["z"]).await;
    settled_end(&bank.client, &bank.topic, 0).await;
    soon(bank.client.admin().delete_records([((&*bank.topic, 0), 2)])).await.all().unwrap();
    assert_eq!(bank.visible().await, ["a"]);
}

#[tokio::test]
async fn transactions_that_abort_in_another_order_than_they_began_stay_hidden() {
    let bank = Bank::new().await;
    let (outer, inner) = (bank.writer().await, bank.other_writer().await);
    let long = bank.written(&outer, &["outer"]).await;
    bank.abort(&inner, &["inner"]).await;
    bank.commit(&inner, &["a"]).await;
    long.enqueue(Record::to(&bank.topic).partition(0).value("outer")).await.unwrap();
    soon(long.flush()).await.unwrap();
    bank.abort(&inner, &["inner"]).await;
    soon(long.abort()).await.unwrap();
    bank.commit(&outer, &["b"]).await;

    assert_eq!(bank.visible().await, ["a", "b"]);
    let (at, end) = ((&*bank.topic, 0), settled_end(&bank.client, &bank.topic, 0).await);
    let sips = committed_only(alone(&bank.client)).set("max.partition.fetch.bytes", 1);
    assert_eq!(read_to(sips, at, end).await, ["a", "b"]);
    let all = read_to(alone(&bank.client), at, end).await;
    assert_eq!(all, ["outer", "inner", "a", "outer", "inner", "b"]);
}

#[tokio::test]
async fn the_commit_reaches_the_end_of_a_log_that_ends_in_a_marker() {
    let bank = Bank::new().await;
    let (writer, group) = (bank.writer().await, bank.kafka.name("group"));
    let builder = committed_only(in_group(&bank.client, &group));
    let mut consumer = builder.subscribe([&bank.topic]).unwrap();
    bank.commit(&writer, &["a"]).await;
    assert_eq!(text(&next(&mut consumer).await), "a");
    bank.abort(&writer, &["x"]).await;
    assert_eq!(settled_end(&bank.client, &bank.topic, 0).await, 4);
    eventually(async || {
        tokio::time::timeout(BRIEF, consumer.recv()).await.unwrap_err();
        consumer.commit().await.unwrap();
        committed(&bank.client, &group, &bank.topic, 0).await == Some(4)
    })
    .await;
    assert_eq!(consumer.lag((&*bank.topic, 0)), Some(0));
}
