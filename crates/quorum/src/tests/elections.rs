use klamm_cluster::controller::{Heartbeat, RegisterBroker};
use klamm_protocol::ErrorCode;
use tokio::time::{Instant, sleep};

use super::cluster::*;
use super::*;

/// Registers and unfences a broker, and gives its heartbeat.
async fn register(quorum: &Quorum, id: i32) -> Heartbeat {
    let request = RegisterBroker {
        node_id: NodeId(id),
        incarnation: Uuid([id as u8; 16]),
        endpoints: Default::default(),
        rack: None,
        directories: vec![Uuid([id as u8; 16])],
        clean_epoch: None,
        previous_epoch: None,
        max_feature_level: 1,
        min_in_sync: 1,
        offline: Vec::new(),
    };
    let epoch = quorum.submit(request, PATIENCE).await.unwrap().0.unwrap();
    let heartbeat = Heartbeat { node_id: NodeId(id), epoch, is_ready: true };
    quorum.submit(heartbeat.clone(), PATIENCE).await.unwrap().0.unwrap();
    heartbeat
}

#[tokio::test(start_paused = true)]
async fn a_dead_controller_is_replaced_within_two_seconds() {
    for seed in 0..8 {
        let mut cluster = Cluster::of_three(seed).await;
        cluster.make_broker(4);
        cluster.start_all(&[4]).await;
        sleep(Duration::from_millis(37 * seed)).await;
        let [leader, ..] = cluster.roles().await;
        cluster.crash(leader);
        sleep(Duration::from_millis(5)).await;
        assert_eq!(count_at(&cluster.quorum(4), 2 * SECOND).await, Ok(2), "seed {seed}");
        assert_eq!(cluster.quorum(4).controller(), Some(NodeId(cluster.active()[0])));
        cluster.start_all(&[leader]).await;
        assert_eq!(cluster.image(leader), cluster.image(cluster.active()[0]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_hands_over_the_lead_and_waits_for_nobody_who_is_gone() {
    let mut cluster = Cluster::of_three(0).await;
    for count in 2..8 {
        let [leader, follower, _] = cluster.roles().await;
        cluster.stop(leader).await;
        assert_eq!(count_at(&cluster.quorum(follower), SECOND / 5).await, Ok(count));
        cluster.start_all(&[leader]).await;
        sleep(SECOND).await;
    }
    let [leader, second, third] = cluster.roles().await;
    cluster.wires.isolate(leader);
    let quorum = cluster.quorum(leader);
    let pending = tokio::spawn(async move { count_at(&quorum, PATIENCE).await });
    sleep(SECOND / 10).await;
    for host in [leader, second, third] {
        tokio::time::timeout(2 * SECOND, cluster.stop(host)).await.unwrap();
    }
    assert_eq!(pending.await.unwrap().unwrap_err().code, ErrorCode::REQUEST_TIMED_OUT);
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_is_cut_off_stops_answering_before_another_begins() {
    let mut cluster = Cluster::of_three(0).await;
    cluster.make_broker(4);
    cluster.start_all(&[4]).await;
    let [leader, second, third] = cluster.roles().await;
    let heartbeat = register(&cluster.quorum(4), 4).await;
    for other in [second, third] {
        cluster.wires.cut(leader, other);
        cluster.wires.cut(other, leader);
    }
    sleep(SECOND).await;
    assert_eq!(cluster.active(), [leader]);
    let refusal = cluster.quorum(leader).submit(heartbeat.clone(), 5 * SECOND).await.unwrap_err();
    assert_eq!(refusal.code, ErrorCode::REQUEST_TIMED_OUT);
    // The broker, which reaches everybody, has moved on.
    cluster.quorum(4).submit(heartbeat, SECOND / 10).await.unwrap().0.unwrap();
    assert_eq!(cluster.count(4).await, 2);
    cluster.wires.heal();
    cluster.converge().await;
    assert_ne!(cluster.roles().await[0], leader);
}

#[tokio::test(start_paused = true)]
async fn a_one_way_partition_of_the_leader_ends_its_lead() {
    for is_deaf in [true, false] {
        let cluster = Cluster::of_three(0).await;
        let [leader, second, third] = cluster.roles().await;
        for other in [second, third] {
            if is_deaf {
                cluster.wires.cut(other, leader)
            } else {
                cluster.wires.cut(leader, other)
            }
        }
        cluster.until("another lead", |it| it.active().iter().any(|&it| it != leader)).await;
        sleep(SECOND).await;
        assert_eq!(cluster.count(second).await, 2);
        cluster.wires.heal();
        cluster.converge().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_follower_that_cannot_hear_the_leader_causes_no_election() {
    let cluster = Cluster::of_three(0).await;
    let [leader, second, _] = cluster.roles().await;
    let epoch = cluster.describe(leader).await.leader_epoch;
    cluster.wires.cut(leader, second);
    sleep(10 * SECOND).await;
    assert_eq!(cluster.count(leader).await, 2);
    cluster.wires.heal();
    cluster.converge().await;
    sleep(3 * SECOND).await;
    assert_eq!(cluster.describe(second).await.leader_epoch, epoch);
}

#[tokio::test(start_paused = true)]
async fn a_stall_of_the_whole_machine_causes_no_election() {
    let cluster = Cluster::of_three(0).await;
    let epoch = cluster.describe(1).await.leader_epoch;
    for (count, seconds) in (2..).zip([1, 2, 5, 60]) {
        // The leader is the last to get going again.
        let [leader, second, third] = cluster.roles().await;
        cluster.wires.cut(leader, second);
        cluster.wires.cut(leader, third);
        tokio::time::advance(seconds * SECOND).await;
        sleep(SECOND / 5).await;
        cluster.wires.heal();
        sleep(2 * SECOND).await;
        assert_eq!(cluster.count(1).await, count);
    }
    assert_eq!(cluster.describe(1).await.leader_epoch, epoch);
}

#[tokio::test(start_paused = true)]
async fn slow_disks_cause_no_election_and_hold_up_no_heartbeat() {
    let mut cluster = Cluster::of_three(0).await;
    let [leader, second, third] = cluster.roles().await;
    let heartbeat = register(&cluster.quorum(second), second).await;
    let epoch = cluster.describe(1).await.leader_epoch;
    cluster.machine(leader).disk_delay.send_replace(2 * SECOND);
    let quorum = cluster.quorum(second);
    let counting = tokio::spawn(async move {
        for count in 2..5 {
            assert_eq!(count_at(&quorum, PATIENCE).await, Ok(count));
        }
    });
    while !counting.is_finished() {
        cluster.quorum(second).submit(heartbeat.clone(), SECOND / 4).await.unwrap().0.unwrap();
        sleep(SECOND / 3).await;
    }
    counting.await.unwrap();

    for host in [leader, second, third] {
        cluster.machine(host).disk_delay.send_replace(SECOND);
    }
    for count in 5..8 {
        assert_eq!(cluster.count(second).await, count);
    }
    assert_eq!(cluster.describe(1).await.leader_epoch, epoch);
}

#[tokio::test(start_paused = true)]
async fn a_leader_whose_disk_hangs_or_is_full_hands_over() {
    let mut cluster = Cluster::of_three(0).await;
    let [leader, second, _] = cluster.roles().await;
    cluster.machine(leader).disk_delay.send_replace(Duration::MAX);
    assert_eq!(cluster.count(second).await, 2);
    cluster.converge().await;
    cluster.machine(leader).disk_delay.send_replace(Duration::ZERO);

    sleep(2 * SECOND).await;
    let [leader, ..] = cluster.roles().await;
    let disk = &cluster.machine(leader).disk;
    disk.set_capacity(Some(disk.used_bytes()));
    cluster.pad(2 * LARGE).await;
    assert_ne!(cluster.roles().await[0], leader);
}

#[tokio::test(start_paused = true)]
async fn a_follower_whose_disk_is_full_sees_every_change_and_votes_again_when_there_is_room() {
    let mut cluster = Cluster::of_three(0).await;
    let [leader, full, third] = cluster.roles().await;
    let disk = cluster.machine(full).disk.clone();
    disk.set_capacity(Some(disk.used_bytes()));
    for _ in 0..5 {
        cluster.pad(2 * LARGE).await;
        cluster.converge().await;
    }
    assert!(cluster.describe(leader).await.current_voters.iter().any(|it| it.log_end_offset < 4));
    cluster.stop(full).await;
    cluster.start_all(&[full]).await;

    cluster.crash(third);
    disk.set_capacity(None);
    assert_eq!(cluster.count(leader).await, 2);
}

#[tokio::test(start_paused = true)]
async fn those_far_behind_get_a_snapshot_in_parts() {
    let mut cluster = Cluster::of_three(0).await;
    let [leader, behind, third] = cluster.roles().await;
    cluster.crash(behind);
    for _ in 0..5 {
        cluster.pad(12 * LARGE).await;
    }
    assert_eq!(cluster.count(leader).await, 2);
    let purged =
        |it: &Cluster| it.quorum(leader).0.node.member().unwrap().store.state().purged.is_some();
    cluster.until("a purge", purged).await;
    cluster.make_broker(4);
    cluster.start_all(&[behind, 4]).await;
    cluster.converge().await;
    assert_eq!(cluster.machine(4).disk.operations(), 0, "a broker stores no metadata");
    assert!(cluster.quorum(leader).0.node.member().unwrap().feed.batches_from(0).is_none());

    // It counts towards a majority, and its log is enough to start from.
    cluster.crash(third);
    assert_eq!(cluster.count(4).await, 3);
    for host in [leader, behind] {
        cluster.crash(host);
    }
    cluster.start_all(&[behind, third]).await;
    assert_eq!(cluster.count(behind).await, 4);
}

#[tokio::test(start_paused = true)]
async fn a_voter_restored_from_an_older_backup_is_brought_up_to_date() {
    for role in 0..2 {
        let mut cluster = Cluster::of_three(0).await;
        let restored = cluster.roles().await[role];
        let backup = log_bytes(&cluster.machine(restored).disk);
        for count in 2..6 {
            assert_eq!(cluster.count(restored).await, count);
        }
        cluster.converge().await;
        cluster.crash(restored);
        cluster.machine(restored).disk = disk_with(&backup);
        cluster.start_all(&[restored]).await;
        sleep(SECOND).await;
        let [leader, second, third] = cluster.roles().await;
        cluster.crash(if second == restored { third } else { second });
        assert_eq!(cluster.count(leader).await, 6);
    }
}

#[tokio::test(start_paused = true)]
async fn sessions_expire_and_the_dead_controllers_is_reckoned_from_its_last_word() {
    let mut cluster = Cluster::of_three(0).await;
    let [leader, second, _] = cluster.roles().await;
    register(&cluster.quorum(second), leader).await;
    register(&cluster.quorum(second), 9).await;
    cluster.converge().await;
    cluster.crash(leader);
    let (crashed_at, mut fenced_after) = (Instant::now(), Vec::new());
    for id in [leader, 9] {
        cluster.until("fencing", |it| it.image(second).broker(NodeId(id)).unwrap().fenced).await;
        fenced_after.push(crashed_at.elapsed());
    }
    assert!(fenced_after[0] + SECOND < fenced_after[1], "{fenced_after:?}");
}

#[tokio::test(start_paused = true)]
async fn a_command_whose_reply_is_lost_is_not_sent_again() {
    let mut cluster = Cluster::of_three(0).await;
    cluster.make_broker(4);
    cluster.start_all(&[4]).await;
    assert_eq!(cluster.count(4).await, 2);
    let [leader, ..] = cluster.roles().await;
    cluster.wires.cut(leader, 4);
    let quorum = cluster.quorum(4);
    let lost = tokio::spawn(async move { count_at(&quorum, PATIENCE).await });
    sleep(SECOND / 5).await;
    cluster.wires.faults.send_modify(|faults| faults.resets += 1);
    cluster.wires.heal();
    assert_eq!(lost.await.unwrap().unwrap_err().code, ErrorCode::REQUEST_TIMED_OUT);
    assert_eq!(cluster.count(4).await, 4);
}
