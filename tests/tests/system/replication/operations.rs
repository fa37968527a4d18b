//! What operators do to a cluster.

use std::path::Path;
use std::time::Duration;

use klamm_log::disk::{Disk, OpenMode, SimDisk, read_file};
use klamm_protocol::messages::*;
use klamm_tests::records::filler;
use klamm_tests::{Member, requests, until};
use tokio::time::{Instant, sleep};

use super::stage::{CONTROLLER, LAG, Stage};
use crate::rig::TWO_DIRECTORIES;

/// What `cp -r` of the data directory makes.
fn backup(disk: &SimDisk) -> SimDisk {
    let (copy, mut folders) = (SimDisk::new(0), vec![Path::new("/a").to_owned()]);
    while let Some(folder) = folders.pop() {
        copy.create_dir(&folder).unwrap();
        for entry in disk.list(&folder).unwrap() {
            let path = folder.join(&entry.name);
            if entry.size.is_none() {
                folders.push(path);
                continue;
            }
            let bytes = read_file(disk, &path, u64::MAX).unwrap();
            let file = copy.open(&path, OpenMode::Overwrite).unwrap();
            file.write_at(&[std::io::IoSlice::new(&bytes)], 0).unwrap();
        }
    }
    copy
}

#[tokio::test(start_paused = true)]
async fn a_topic_made_again_while_a_replica_is_down_starts_empty_there_too() {
    let mut stage = Stage::new(&[], &[]).await;
    stage.write(1, "old").await.unwrap();
    stage.stop(3).await;
    stage.client(1).delete("t").await.unwrap();
    stage.create("t", &[1, 2, 3], &[]).await;
    stage.write(1, "new").await.unwrap();
    stage.start(&[3]).await;
    stage.until_led(1, &[1, 2, 3]).await;
    assert_eq!(stage.stored(3), [Some("new".into())]);
}

#[tokio::test(start_paused = true)]
async fn deleted_records_are_gone_from_the_followers_before_the_reply() {
    let mut stage = Stage::new(&[], &[]).await;
    for value in ["a", "b"] {
        stage.write(1, value).await.unwrap();
    }
    use delete_records::{DeleteRecordsPartition, DeleteRecordsTopic};
    let partitions = vec![DeleteRecordsPartition { partition_index: 0, offset: 1 }];
    let topics = vec![DeleteRecordsTopic { name: "t".into(), partitions }];
    let reply = stage.client(1).call(&DeleteRecordsRequest { topics, timeout_ms: 60_000 }).await;
    assert_eq!(reply.unwrap().topics[0].partitions[0].low_watermark, 1);
    stage.wipe(1);
    stage.until_served(2, &["b"]).await;
    stage.start(&[1]).await;
    stage.until_led(2, &[1, 2, 3]).await;
    assert_eq!(stage.stored(1), [Some("b".into())]);
}

#[tokio::test(start_paused = true)]
async fn a_reassignment_keeps_to_either_throttle_and_leaves_no_folder_behind() {
    for (side, replica) in [("leader", "0:1"), ("follower", "0:4")] {
        let mut stage = Stage::new(&[("replica.fetch.max.bytes", "10000")], &[]).await;
        let mut client = stage.client(1);
        for _ in 0..20 {
            client.produce("t", 0, filler(9_900)).await.unwrap();
        }
        stage.start(&[4]).await;
        client.set(None, &format!("{side}.replication.throttled.rate"), "10000").await.unwrap();
        client
            .set(Some("t"), &format!("{side}.replication.throttled.replicas"), replica)
            .await
            .unwrap();

        let start = Instant::now();
        stage.reassign(1, "t", &[4, 2, 3]).await;
        stage.until_led(4, &[2, 3, 4]).await;
        let seconds = start.elapsed().as_secs();
        assert!((18..=21).contains(&seconds), "{seconds} s on the paused clock");
        assert_eq!(stage.log(4), stage.log(2));
        until("the old replica goes", async || stage.log(1).is_empty()).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_broker_is_retired_even_while_it_is_down() {
    let mut stage = Stage::new(&[], &[]).await;
    stage.write(1, "a").await.unwrap();
    stage.stop(3).await;
    stage.reassign(1, "t", &[1, 2]).await;
    let reply = stage.client(1).call(&UnregisterBrokerRequest { broker_id: 3 }).await.unwrap();
    assert!(!reply.error_code.is_error());
    assert_eq!(stage.state(1, "t").await.replica_nodes, [1, 2]);

    assert!(!stage.log(3).is_empty());
    stage.start(&[3]).await;
    assert!(stage.log(3).is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_returns_to_a_broker_takes_up_the_folder_that_it_left_there() {
    let mut stage = Stage::new(&[TWO_DIRECTORIES], &[]).await;
    stage.stop(3).await;
    stage.reassign(1, "t", &[1, 2]).await;
    // With no leader for it, broker 3 keeps the folder. Its next partition goes to the same disk.
    stage.stop(2).await;
    stage.stop(1).await;
    stage.start(&[3]).await;
    stage.create("other", &[3], &[]).await;
    stage.start(&[1, 2]).await;
    stage.reassign(1, "t", &[1, 2, 3]).await;
    stage.until_led(1, &[1, 2, 3]).await;
    stage.stop(3).await;
    stage.start(&[3]).await;
}

#[tokio::test(start_paused = true)]
async fn a_lone_node_grows_to_three_and_can_then_be_lost() {
    let mut stage = Stage::stopped(&[1], &[]);
    let alone = [("listeners", "PLAINTEXT://node1:9092"), ("controller.quorum.voters", "")];
    stage.machine(1).settings = alone.map(|(name, value)| (name, value.into())).into();
    stage.start(&[1]).await;
    stage.create("t", &[1], &[]).await;
    stage.write(1, "a").await.unwrap();
    stage.client(1).find_coordinator("g").await.unwrap();
    stage.client(1).commit(&Member::outside("g"), "t", 0, 1).await.unwrap();
    stage.stop(1).await;

    stage.machine(1).settings.clear();
    stage.voters = vec![1, 2, 3];
    stage.start(&[3, 2, 1]).await;
    stage.reassign(1, "t", &[1, 2, 3]).await;
    stage.until_led(1, &[1, 2, 3]).await;
    let offsets = async |stage: &Stage| stage.state(2, "__consumer_offsets").await;
    until("the offsets are replicated", async || offsets(&stage).await.isr_nodes.len() == 3).await;
    sleep(LAG).await;

    stage.wipe(1);
    stage.until_served(2, &["a"]).await;
    let coordinator = offsets(&stage).await.leader_id;
    until("the commit is there", async || {
        stage.client(coordinator).committed("g", "t", 0).await == Ok(1)
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_node_restored_from_a_backup_is_not_trusted_until_it_has_caught_up() {
    let mut stage = Stage::new(&[], &[]).await;
    stage.write(1, "a").await.unwrap();
    stage.stop(3).await;
    stage.stop(2).await;
    let old = backup(&stage.machine(2).disk);
    stage.start(&[2]).await;
    stage.until_led(1, &[1, 2]).await;
    stage.write(1, "b").await.unwrap();
    stage.stop(2).await;
    stage.stop(1).await;

    stage.machine(2).disk = old;
    stage.start(&[2]).await;
    sleep(LAG).await;
    assert_eq!(stage.state(2, "t").await.leader_id, -1);
    stage.start(&[1]).await;
    stage.until_led(1, &[1, 2]).await;
    assert_eq!(stage.log(2), stage.log(1));
    stage.until_served(1, &["a", "b"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_whole_cluster_is_restored_from_backups_of_its_stopped_nodes() {
    let mut stage = Stage::stopped(&[1, 2, 3], &[]);
    stage.start(&[1, 2, 3]).await;
    stage.create("t", &[1, 2, 3], &[]).await;
    stage.write(1, "a").await.unwrap();
    for node in [3, 2, 1] {
        stage.stop(node).await;
        stage.machine(node).disk = backup(&stage.machine(node).disk);
    }
    stage.start(&[1, 2, 3]).await;
    stage.until_served(1, &["a"]).await;
}

#[tokio::test(start_paused = true)]
async fn one_surviving_voter_is_recovered_and_the_others_rebuild_from_it() {
    let mut stage = Stage::stopped(&[1, 2, 3], &[]);
    stage.start(&[1, 2, 3]).await;
    stage.create("t", &[1, 2, 3], &[]).await;
    stage.write(1, "a").await.unwrap();
    stage.wipe(1);
    stage.wipe(2);
    stage.stop(3).await;

    let disk: std::sync::Arc<dyn Disk> = std::sync::Arc::new(stage.machine(3).disk.process());
    klamm_quorum::recover(&disk, Path::new("/a/klamm.metadata")).unwrap();
    stage.start(&[3]).await;
    stage.start(&[1, 2]).await;
    stage.until_led(3, &[1, 2, 3]).await;
    stage.until_served(3, &["a"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_broker_with_a_taken_id_or_of_another_cluster_is_refused() {
    let mut stage = Stage::new(&[], &[]).await;
    stage.machine(4).settings.push(("node.id", "1".into()));
    let error = stage.try_start(&[4]).await.unwrap_err().to_string();
    assert!(error.contains("has the node.id 1"), "{error}");
    assert_eq!(stage.write(1, "a").await, Ok(0));

    stage.stop(3).await;
    stage.wipe(CONTROLLER);
    stage.start(&[CONTROLLER]).await;
    let error = stage.try_start(&[3]).await.unwrap_err().to_string();
    assert!(error.contains("cluster"), "{error}");
    assert!(!stage.log(3).is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_consumer_is_sent_to_the_follower_in_its_rack_and_gets_new_records_there_at_once() {
    let selector = "org.apache.kafka.common.replica.RackAwareReplicaSelector";
    let settings = [("replica.selector.class", selector), ("replica.fetch.wait.max.ms", "5000")];
    let mut stage = Stage::stopped(&[CONTROLLER], &settings);
    (1..=3).for_each(|node| stage.machine(node).settings.push(("broker.rack", format!("r{node}"))));
    stage.start(&[CONTROLLER, 1, 2, 3]).await;
    stage.create("t", &[1, 2, 3], &[]).await;
    stage.write(1, "a").await.unwrap();
    for (rack, nearest) in [("r1", -1), ("r3", 3), ("elsewhere", -1)] {
        let request = FetchRequest { rack_id: rack.into(), ..requests::fetch("t", [(0, 0)]) };
        let reply = stage.client(1).call(&request).await.unwrap();
        assert_eq!(reply.responses[0].partitions[0].preferred_read_replica, nearest);
    }

    let mut consumer = stage.client(3);
    consumer.send(&requests::long_poll("t", 1)).await.unwrap();
    stage.write(1, "b").await.unwrap();
    let fetched = tokio::time::timeout(Duration::from_secs(1), consumer.fetched()).await;
    assert_eq!(klamm_tests::records::decode(&fetched.unwrap().unwrap()).1, Some(2));
}
