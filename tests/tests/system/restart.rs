//! What a node makes of its disk when it starts again.

use std::path::Path;

use klamm_broker::StartError;
use klamm_log::disk::Disk;
use klamm_protocol::ErrorCode;
use klamm_tests::records::{batch, filler, sequenced};
use klamm_tests::{Member, requests};

use crate::rig::{FIRST_SEGMENT, Rig, TWO_DIRECTORIES, refused};

#[tokio::test(start_paused = true)]
async fn the_last_acknowledged_record_is_readable_though_nobody_writes_again() {
    for topic in [&[][..], &[("flush.messages", "1")], &[("flush.messages", "2")]] {
        let (mut rig, mut client) = Rig::new(&[], topic).await;
        let id = client.producer_id().await.unwrap();
        for (sequence, value) in (0..).zip(["a", "b", "c"]) {
            client.produce("t", 0, sequenced(id, sequence, &[value])).await.unwrap();
        }
        rig.kill();
        let mut client = rig.start().await.unwrap();
        assert_eq!(client.values("t", 0).await.unwrap(), ["a", "b", "c"]);
        assert_eq!(client.produce("t", 0, sequenced(id, 1, &["b"])).await, Ok(1));
        assert_ne!(client.producer_id().await.unwrap(), id);
    }
}

#[tokio::test(start_paused = true)]
async fn a_clean_stop_survives_a_power_cut_with_its_groups_and_leaves_nothing_to_read() {
    let (mut rig, mut client) = Rig::new(&[], &[]).await;
    for _ in 0..4 {
        client.produce("t", 0, filler(500_000)).await.unwrap();
    }
    let member = client.join_alone("g").await.unwrap();
    client.commit(&member, "t", 0, 1).await.unwrap();
    rig.stop().await;
    let bytes_read = rig.disk.bytes_read();
    let mut client = rig.cut_power_and_start().await;
    assert!(rig.disk.bytes_read() - bytes_read < 1_500_000);
    assert_eq!(client.end_offset("t", 0).await, Ok(4));
    assert_eq!(client.committed("g", "t", 0).await, Ok(1));
    assert_eq!(client.heartbeat(&member).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_torn_tail_is_cut_and_missing_indexes_are_rebuilt() {
    let (mut rig, mut client) = Rig::new(&[], &[("internal.segment.bytes", "20000")]).await;
    for _ in 0..9 {
        client.produce("t", 0, filler(5000)).await.unwrap();
    }
    rig.stop().await;
    rig.start().await.unwrap().produce("t", 0, batch(&["torn"])).await.unwrap();
    rig.kill();
    let names = rig.names("/a/t-0");
    let last = names.iter().rfind(|name| name.ends_with(".log")).unwrap();
    rig.edit(&format!("/a/t-0/{last}"), |bytes| bytes.truncate(bytes.len() - 3));
    for index in names.iter().filter(|name| name.ends_with("index")) {
        rig.disk.remove_file(&Path::new("/a/t-0").join(index)).unwrap();
    }

    let mut client = rig.start().await.unwrap();
    assert_eq!(client.produce("t", 0, batch(&["next"])).await, Ok(9));
    assert_eq!(client.values("t", 0).await.unwrap().len(), 10);
    rig.stop().await;
    assert_eq!(rig.names("/a/t-0"), names);
}

/// A stopped node with three segments of two batches each, and the path of the middle one.
async fn three_segments() -> (Rig, &'static str) {
    let (mut rig, mut client) = Rig::new(&[], &[("internal.segment.bytes", "1200")]).await;
    for _ in 0..6 {
        client.produce("t", 0, filler(500)).await.unwrap();
    }
    rig.stop().await;
    (rig, "/a/t-0/00000000000000000002.log")
}

#[tokio::test(start_paused = true)]
async fn a_short_segment_in_the_middle_stops_the_start_and_nothing_is_deleted() {
    let (mut rig, middle) = three_segments().await;
    rig.edit(middle, |bytes| bytes.truncate(700));
    let names = rig.names("/a/t-0");
    let error = rig.start().await.unwrap_err().to_string();
    assert!(error.contains(middle), "{error}");
    assert_eq!((rig.names("/a/t-0"), rig.file(middle).len()), (names, 700));
}

#[tokio::test(start_paused = true)]
async fn damage_that_a_fetch_finds_is_reported_and_costs_only_that_fetch() {
    let (mut rig, middle) = three_segments().await;
    rig.edit(middle, |bytes| bytes[..30].fill(0xff));
    let damaged = rig.file(middle);
    let mut client = rig.start().await.unwrap();
    for (offset, outcome) in [(3, refused(ErrorCode::CORRUPT_MESSAGE)), (0, Ok(())), (4, Ok(()))] {
        client.send(&requests::fetch("t", [(0, offset)])).await.unwrap();
        assert_eq!(client.fetched().await.map(drop), outcome);
    }
    assert_eq!(client.produce("t", 0, filler(1)).await, Ok(6));
    assert_eq!(rig.file(middle), damaged);
}

#[tokio::test(start_paused = true)]
async fn damage_that_compaction_finds_stops_only_compaction() {
    let (mut rig, middle) = three_segments().await;
    rig.edit(middle, |bytes| bytes[200] ^= 1);
    let damaged = rig.file(middle);
    let mut client = rig.start().await.unwrap();
    let read_before = rig.disk.bytes_read();
    client.set(Some("t"), "cleanup.policy", "compact").await.unwrap();
    tokio::time::sleep(std::time::Duration::from_secs(60)).await;
    assert!(rig.disk.bytes_read() > read_before);
    client.set(Some("t"), "cleanup.policy", "delete").await.unwrap();
    assert_eq!(client.produce("t", 0, filler(1)).await, Ok(6));
    assert_eq!(rig.file(middle), damaged);
}

#[tokio::test(start_paused = true)]
async fn the_partitions_of_a_missing_directory_stay_offline_until_it_is_back() {
    let (mut rig, mut client) = Rig::new(&[TWO_DIRECTORIES], &[]).await;
    client.produce("t", 1, batch(&["kept"])).await.unwrap();
    rig.stop().await;
    rig.disk.rename(Path::new("/b"), Path::new("/away")).unwrap();
    for offset in 0..2 {
        let mut client = rig.start().await.unwrap();
        assert_eq!(client.leaders("t").await, Ok(vec![1, -1]));
        assert!(client.produce("t", 1, filler(1)).await.is_err());
        assert_eq!(client.produce("t", 0, filler(1)).await, Ok(offset));
        rig.stop().await;
    }
    rig.disk.remove_dir(Path::new("/b")).unwrap();
    rig.disk.rename(Path::new("/away"), Path::new("/b")).unwrap();
    assert_eq!(rig.start().await.unwrap().values("t", 1).await.unwrap(), ["kept"]);
}

#[tokio::test(start_paused = true)]
async fn partitions_without_metadata_stop_every_start_and_are_kept() {
    let (mut rig, mut client) = Rig::new(&[], &[]).await;
    client.produce("t", 0, batch(&["kept"])).await.unwrap();
    rig.stop().await;
    let (metadata, away) = (Path::new("/a/klamm.metadata"), Path::new("/away"));
    rig.disk.rename(metadata, away).unwrap();
    for _ in 0..2 {
        let error = rig.start().await.unwrap_err();
        assert!(matches!(error, StartError::Quorum(_)), "{error}");
        rig.kill();
    }
    rig.disk.remove_dir(metadata).unwrap();
    rig.disk.rename(away, metadata).unwrap();
    assert_eq!(rig.start().await.unwrap().values("t", 0).await.unwrap(), ["kept"]);
}

#[tokio::test(start_paused = true)]
async fn older_metadata_costs_no_data_but_a_deleted_topics_folder_goes() {
    let (mut rig, _) = Rig::new(&[], &[]).await;
    rig.stop().await;
    let metadata = "/a/klamm.metadata/metadata.log";
    let older = rig.file(metadata);
    let mut client = rig.start().await.unwrap();
    client.create("later", 1, &[]).await.unwrap();
    client.produce("later", 0, batch(&["kept"])).await.unwrap();
    rig.stop().await;
    let newer = rig.file(metadata);

    rig.edit(metadata, |bytes| *bytes = older);
    rig.start().await.unwrap();
    rig.stop().await;
    rig.edit(metadata, |bytes| *bytes = newer);
    let mut client = rig.start().await.unwrap();
    assert_eq!(client.values("later", 0).await.unwrap(), ["kept"]);

    let id = rig.file("/a/t-0/partition.metadata");
    client.delete("t").await.unwrap();
    rig.stop().await;
    // As if the node had died before it removed the folder.
    rig.disk.create_dir(Path::new("/a/t-0")).unwrap();
    klamm_log::disk::replace_file(&rig.disk, Path::new("/a/t-0/partition.metadata"), &id).unwrap();
    rig.start().await.unwrap();
    assert!(!rig.names("/a").contains(&"t-0".to_owned()));
}

#[tokio::test(start_paused = true)]
async fn a_topic_that_is_made_again_has_none_of_the_old_records_or_commits() {
    let (mut rig, mut client) = Rig::new(&[], &[]).await;
    client.produce("t", 0, batch(&["old", "older"])).await.unwrap();
    client.find_coordinator("g").await.unwrap();
    client.commit(&Member::outside("g"), "t", 0, 2).await.unwrap();
    let mut polling = rig.connect();
    polling.send(&requests::long_poll("t", 2)).await.unwrap();
    client.delete("t").await.unwrap();
    assert_eq!(polling.fetched().await, refused(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION));

    client.create("t", 1, &[]).await.unwrap();
    assert_eq!(client.produce("t", 0, batch(&["new"])).await, Ok(0));
    assert_eq!(client.committed("g", "t", 0).await, Ok(-1));
    rig.kill();
    let mut client = rig.start().await.unwrap();
    assert_eq!(client.values("t", 0).await.unwrap(), ["new"]);
    assert_eq!(client.committed("g", "t", 0).await, Ok(-1));
    assert_eq!(rig.file(&format!("/a/t-0/{FIRST_SEGMENT}")).len(), batch(&["new"]).len());
}

#[tokio::test(start_paused = true)]
async fn topics_that_differ_only_in_case_stay_apart_on_a_disk_that_ignores_it() {
    let mut rig = Rig::stopped(&[]);
    rig.disk.ignore_case();
    let mut client = rig.start().await.unwrap();
    for topic in ["orders", "Orders", "ORDERS"] {
        client.create(topic, 1, &[]).await.unwrap();
        assert_eq!(client.produce(topic, 0, batch(&[topic])).await, Ok(0));
    }
    client.delete("orders").await.unwrap();
    rig.kill();
    let mut client = rig.start().await.unwrap();
    for topic in ["Orders", "ORDERS"] {
        assert_eq!(client.values(topic, 0).await.unwrap(), [topic]);
    }
}
