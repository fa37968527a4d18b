//! Retention, compaction and syncing, and changes to their settings.

use std::time::Duration;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::FetchRequest;
use klamm_protocol::record::{BatchHeader, Compression, TimestampType};
use klamm_tests::records::{TIME, batch, decode, filler, keyed};
use klamm_tests::{Trouble, requests, until};
use tokio::time::sleep;

use crate::rig::{FIRST_SEGMENT, Rig, refused};

const EAGER: [(&str, &str); 2] =
    [("log.retention.check.interval.ms", "100"), ("log.cleaner.backoff.ms", "100")];
const SMALL_SEGMENTS: (&str, &str) = ("internal.segment.bytes", "600");

#[tokio::test(start_paused = true)]
async fn retention_follows_size_and_then_time_as_they_are_set() {
    let (mut rig, mut client) = Rig::new(&EAGER, &[SMALL_SEGMENTS]).await;
    for _ in 0..5 {
        client.produce("t", 0, filler(500)).await.unwrap();
    }
    sleep(Duration::from_secs(1)).await;
    assert_eq!(client.start_offset("t", 0).await, Ok(0));
    client.set(Some("t"), "retention.bytes", "1000").await.unwrap();
    until("two are left", async || client.start_offset("t", 0).await == Ok(3)).await;
    client.set(None, "log.retention.ms", "5000").await.unwrap();
    sleep(Duration::from_secs(1)).await;
    assert_eq!(client.start_offset("t", 0).await, Ok(3));
    until("none is left", async || client.start_offset("t", 0).await == Ok(5)).await;
    assert_eq!(rig.cut_power_and_start().await.produce("t", 0, filler(1)).await, Ok(5));
}

#[tokio::test(start_paused = true)]
async fn compaction_keeps_each_keys_last_value_and_later_drops_tombstones() {
    let topic =
        [SMALL_SEGMENTS, ("min.cleanable.dirty.ratio", "0"), ("delete.retention.ms", "5000")];
    let (_rig, mut client) = Rig::new(&EAGER, &topic).await;
    for number in 0..30 {
        let (key, value) = (format!("k{}", number % 3), number.to_string());
        client.produce("t", 0, keyed(&key, Some(&value), TIME)).await.unwrap();
    }
    client.produce("t", 0, keyed("k0", None, TIME)).await.unwrap();
    client.produce("t", 0, keyed("active", Some(&"x".repeat(500)), TIME)).await.unwrap();
    client.set(Some("t"), "cleanup.policy", "compact").await.unwrap();
    for left in [&[28, 29, 30, 31][..], &[28, 29, 31]] {
        until("only those are left", async || {
            client.read("t", 0).await.unwrap().iter().map(|r| r.offset).eq(left.iter().copied())
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn flush_ms_syncs_without_another_write_and_a_shorter_one_does_not_wait_for_the_longer() {
    for first in ["100", "86400000"] {
        let (mut rig, mut client) = Rig::new(&[], &[("flush.ms", first)]).await;
        let syncs = rig.disk.syncs();
        client.produce("t", 0, batch(&["kept"])).await.unwrap();
        assert_eq!(rig.disk.syncs(), syncs);
        client.set(Some("t"), "flush.ms", "100").await.unwrap();
        let syncs = rig.disk.syncs();
        sleep(Duration::from_millis(200)).await;
        assert!(rig.disk.syncs() > syncs, "after flush.ms={first}");
        assert_eq!(rig.cut_power_and_start().await.values("t", 0).await.unwrap(), ["kept"]);
    }
}

#[tokio::test(start_paused = true)]
async fn changed_settings_apply_to_the_next_batch_and_outlast_a_power_cut() {
    let (mut rig, mut client) = Rig::new(&[], &[]).await;
    client.set(None, "message.max.bytes", "1000").await.unwrap();
    client.set(Some("t"), "compression.type", "lz4").await.unwrap();
    client.set(Some("t"), "message.timestamp.type", "LogAppendTime").await.unwrap();
    for _ in 0..2 {
        assert_eq!(
            client.produce("t", 0, filler(1000)).await,
            refused(ErrorCode::MESSAGE_TOO_LARGE)
        );
        let offset = client.produce("t", 0, filler(100)).await.unwrap();
        client.send(&requests::fetch("t", [(0, offset)])).await.unwrap();
        let stored = BatchHeader::parse(&client.fetched().await.unwrap()).unwrap().attributes;
        assert_eq!(stored.compression(), Ok(Compression::Lz4));
        assert_eq!(stored.timestamp_type(), TimestampType::LogAppendTime);
        client = rig.cut_power_and_start().await;
    }
}

#[tokio::test(start_paused = true)]
async fn segments_that_are_deleted_while_being_sent_give_their_bytes_or_a_closed_connection() {
    for partitions in [1, 2] {
        let (rig, mut client) = Rig::new(&[], &[]).await;
        client.create("s", partitions, &[]).await.unwrap();
        for partition in 0..partitions {
            client.produce("s", partition, filler(300_000)).await.unwrap();
        }
        let mut reader = rig.connect();
        reader.send(&requests::fetch("s", (0..partitions).map(|p| (p, 0)))).await.unwrap();
        reader.read_more().await.unwrap();

        // Other bytes then lie under the same names.
        client.delete("s").await.unwrap();
        client.create("s", partitions, &[]).await.unwrap();
        for partition in 0..partitions {
            client.produce("s", partition, batch(&["y".repeat(300_000)])).await.unwrap();
        }
        assert!(rig.names("/a/s-0").contains(&FIRST_SEGMENT.into()));
        match reader.receive::<FetchRequest>().await {
            Err(trouble) => assert_eq!((trouble, partitions), (Trouble::Closed, 2)),
            Ok(mut reply) => {
                let sent = reply.responses.remove(0).partitions.into_iter();
                let records = sent.flat_map(|data| decode(&data.records.unwrap().into_bytes()).0);
                let old = records.filter(|record| record.value == Some("x".repeat(300_000)));
                assert_eq!(old.count(), partitions as usize);
            }
        }
    }
}
