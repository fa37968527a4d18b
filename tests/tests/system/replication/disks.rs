//! One replica's disk is in trouble, and the others' are not.

use klamm_protocol::ErrorCode;
use klamm_tests::records::{batch, filler};
use klamm_tests::until;

use super::stage::{CONTROLLER, LAG, Stage};
use crate::rig::{TWO_DIRECTORIES, refused, waits};

const SYNCED: &[(&str, &str)] = &[("flush.messages", "1")];

#[tokio::test(start_paused = true)]
async fn a_failed_sync_moves_the_lead_and_the_node_outlives_that_directory() {
    let mut stage = Stage::new(&[TWO_DIRECTORIES], SYNCED).await;
    stage.create("other", &[1, 2, 3], &[]).await;
    stage.write(1, "a").await.unwrap();
    stage.machine(1).disk.fail_next_sync("/a/t-0");
    assert_eq!(stage.write(1, "b").await, refused(ErrorCode::KAFKA_STORAGE_ERROR));
    stage.until_led(2, &[2, 3]).await;
    assert_eq!(stage.client(1).produce("other", 0, batch(&["x"])).await, Ok(0));

    stage.write(2, "c").await.unwrap();
    stage.kill(1);
    stage.machine(1).settings.push(("log.dirs", "/b".into()));
    stage.start(&[1]).await;
    stage.until_led(2, &[1, 2, 3]).await;
}

#[tokio::test(start_paused = true)]
async fn a_full_disk_gives_up_the_lead_or_its_place_in_sync_and_returns_with_the_space() {
    for (full, leader, others) in [(1, 2, [2, 3]), (3, 1, [1, 2])] {
        let mut stage = Stage::new(&[("replica.lag.time.max.ms", "3600000")], &[]).await;
        stage.write(1, "a").await.unwrap();
        let disk = stage.machine(full).disk.clone();
        disk.set_capacity(Some(disk.used_bytes()));
        let first = stage.client(1).produce("t", 0, filler(1000)).await;
        assert_eq!(first, if full == 1 { refused(ErrorCode::KAFKA_STORAGE_ERROR) } else { Ok(1) });
        until("writes go on", async || stage.write(leader, "b").await.is_ok()).await;
        stage.until_led(leader, &others).await;
        for _ in 0..5 {
            tokio::time::sleep(LAG / 10).await;
            assert!(!waits(stage.write(leader, "c")).await);
        }

        disk.set_capacity(None);
        stage.until_led(leader, &[1, 2, 3]).await;
        assert_eq!(stage.log(full), stage.log(leader));
    }
}

#[tokio::test(start_paused = true)]
async fn a_partition_that_is_made_on_a_full_disk_is_led_elsewhere() {
    let mut stage = Stage::stopped(&[CONTROLLER], &[]);
    stage.start(&[CONTROLLER, 1, 2, 3]).await;
    let disk = stage.machine(1).disk.clone();
    disk.set_capacity(Some(disk.used_bytes()));
    stage.create("t", &[1, 2, 3], &[]).await;
    stage.until_led(2, &[2, 3]).await;
    assert_eq!(stage.write(2, "a").await, Ok(0));
}

#[tokio::test(start_paused = true)]
async fn a_leader_whose_syncs_hang_gives_up_the_lead_and_returns_with_the_disk() {
    let mut stage = Stage::new(&[], SYNCED).await;
    stage.write(1, "a").await.unwrap();
    stage.machine(1).is_pool_held.send_replace(true);
    assert_eq!(stage.write(1, "b").await, refused(ErrorCode::NOT_LEADER_OR_FOLLOWER));
    stage.until_led(2, &[2, 3]).await;
    stage.write(2, "c").await.unwrap();
    tokio::time::sleep(LAG).await;
    stage.machine(1).is_pool_held.send_replace(false);
    stage.until_led(2, &[1, 2, 3]).await;
}

#[tokio::test(start_paused = true)]
async fn with_every_record_synced_a_power_cut_of_all_loses_nothing() {
    let mut stage = Stage::new(&[], SYNCED).await;
    stage.write(1, "a").await.unwrap();
    for node in 0..=3 {
        stage.kill(node);
        stage.machine(node).disk.power_cut();
    }
    assert!((1..=3).all(|node| stage.stored(node) == [Some("a".into())]));
    stage.start(&[0, 1, 2, 3]).await;
    stage.until_served(1, &["a"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_voter_with_an_empty_disk_rebuilds_itself() {
    let mut stage = Stage::stopped(&[1, 2, 3], &[]);
    stage.start(&[1, 2, 3]).await;
    stage.create("t", &[1, 2, 3], &[]).await;
    stage.write(1, "a").await.unwrap();
    // Each in turn, so that in the end nothing is left of the disks that the cluster began with.
    for (node, leader) in [(1, 2), (2, 1), (3, 1)] {
        stage.wipe(node);
        stage.start(&[node]).await;
        stage.until_led(leader, &[1, 2, 3]).await;
        tokio::time::sleep(LAG).await;
    }
    stage.until_served(1, &["a"]).await;
}
