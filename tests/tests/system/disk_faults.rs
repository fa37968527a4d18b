//! Disks that fail or fill up.

use std::time::Duration;

use klamm_protocol::ErrorCode;
use klamm_tests::records::{batch, filler};
use klamm_tests::{Trouble, requests, until};
use tokio::time::sleep;

use crate::rig::{FIRST_SEGMENT, Rig, TWO_DIRECTORIES, refused, waits};

const SYNCED: (&str, &str) = ("flush.messages", "1");
const STORAGE_ERROR: ErrorCode = ErrorCode::KAFKA_STORAGE_ERROR;

#[tokio::test(start_paused = true)]
async fn a_failed_sync_is_not_acknowledged_or_retried_and_costs_only_its_directory() {
    let (mut rig, mut client) = Rig::new(&[TWO_DIRECTORIES], &[SYNCED]).await;
    client.produce("t", 1, batch(&["kept"])).await.unwrap();
    let mut polling = rig.connect();
    let mut poll = requests::long_poll("t", 1);
    poll.topics[0].partitions[0].partition = 1;
    polling.send(&poll).await.unwrap();

    rig.disk.fail_next_sync("/b");
    assert_eq!(client.produce("t", 1, batch(&["lost"])).await, refused(STORAGE_ERROR));
    assert_eq!(polling.fetched().await, refused(STORAGE_ERROR));
    until("the leader is gone", async || client.leaders("t").await == Ok(vec![1, -1])).await;
    let syncs = rig.disk.syncs();
    assert!(client.produce("t", 1, filler(1)).await.is_err());
    sleep(Duration::from_secs(70)).await;
    assert_eq!(rig.disk.syncs(), syncs);

    assert_eq!(client.produce("t", 0, filler(1)).await, Ok(0));
    client.create("new", 2, &[]).await.unwrap();
    assert_eq!(client.produce("new", 1, filler(1)).await, Ok(0));
    let mut client = rig.cut_power_and_start().await;
    assert_eq!(client.leaders("t").await, Ok(vec![1, 1]));
    assert_eq!(client.values("t", 1).await.unwrap()[0], "kept");
}

#[tokio::test(start_paused = true)]
async fn a_partition_whose_directory_fails_as_it_is_made_loses_its_leader() {
    let (rig, mut client) = Rig::new(&[TWO_DIRECTORIES, ("metadata.log.dir", "/m")], &[]).await;
    rig.disk.fail_next_sync("/a");
    assert!(!waits(client.create("new", 1, &[])).await, "nobody waits for it to open");
    until("the leader is gone", async || client.leaders("new").await == Ok(vec![-1])).await;
}

#[tokio::test(start_paused = true)]
async fn the_last_directory_to_fail_stops_the_node() {
    let (mut rig, mut client) = Rig::new(&[], &[SYNCED]).await;
    rig.disk.fail_next_sync("/a/t-0");
    assert_eq!(client.produce("t", 0, filler(1)).await, refused(STORAGE_ERROR));
    let broker = rig.broker.take().unwrap();
    assert!(!waits(broker.failed()).await);
    let why = broker.failed().await.to_string();
    assert!(why.contains("offline") && why.contains(FIRST_SEGMENT), "{why}");
    let syncs = rig.disk.syncs();
    assert!(broker.shutdown().await.is_err());
    assert_eq!(rig.disk.syncs(), syncs);
}

#[tokio::test(start_paused = true)]
async fn a_full_disk_refuses_writes_serves_the_rest_and_recovers_when_a_topic_is_deleted() {
    let (mut rig, mut client) = Rig::new(&[], &[]).await;
    client.create("large", 1, &[]).await.unwrap();
    client.produce("large", 0, filler(500_000)).await.unwrap();
    client.produce("t", 0, batch(&["before"])).await.unwrap();
    let member = client.join_alone("g").await.unwrap();
    client.commit(&member, "t", 0, 0).await.unwrap();

    rig.disk.set_capacity(Some(rig.disk.used_bytes() + 10));
    assert_eq!(client.produce("t", 0, batch(&["refused"])).await, refused(STORAGE_ERROR));
    assert!(matches!(client.commit(&member, "t", 0, 1).await, Err(Trouble::Refused(_))));
    assert_eq!(client.heartbeat(&member).await, Ok(()));
    assert_eq!(client.committed("g", "t", 0).await, Ok(0));
    assert_eq!(client.values("t", 0).await.unwrap(), ["before"]);

    rig.stop().await;
    for _ in 0..2 {
        rig.kill();
        client = rig.start().await.unwrap();
        assert_eq!(client.values("t", 0).await.unwrap(), ["before"]);
        assert_eq!(client.heartbeat(&member).await, Ok(()));
    }
    // Time for the node to take back the room that it released for its metadata.
    sleep(Duration::from_secs(40)).await;
    assert_eq!(client.produce("t", 0, filler(100_000)).await, refused(STORAGE_ERROR));

    client.delete("large").await.unwrap();
    sleep(Duration::from_secs(40)).await;
    assert_eq!(client.produce("t", 0, filler(100_000)).await, Ok(1));
    assert_eq!(client.commit(&member, "t", 0, 2).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_topic_can_be_deleted_when_even_other_metadata_no_longer_fits() {
    let (rig, mut client) = Rig::new(&[], &[]).await;
    rig.disk.set_capacity(Some(rig.disk.used_bytes()));
    let mut number = 1_000_000;
    while client.set(Some("t"), "retention.ms", &number.to_string()).await.is_ok() {
        assert_eq!(client.produce("t", 0, filler(1)).await, refused(STORAGE_ERROR));
        number += 1;
    }
    assert_eq!(client.delete("t").await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_topic_that_is_made_on_a_full_disk_works_once_there_is_room() {
    let (rig, mut client) = Rig::new(&[("metadata.log.dir", "/m")], &[]).await;
    rig.disk.set_capacity(Some(rig.disk.used_bytes() + 1000));
    client.create("new", 40, &[]).await.unwrap();
    rig.disk.set_capacity(None);
    until("it takes records", async || client.produce("new", 39, filler(1)).await == Ok(0)).await;
}
