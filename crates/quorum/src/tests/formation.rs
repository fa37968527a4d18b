use klamm_protocol::ErrorCode;
use tokio::time::sleep;

use super::cluster::*;
use super::*;

const ORDERS: [[i32; 3]; 6] = [[1, 2, 3], [1, 3, 2], [2, 1, 3], [2, 3, 1], [3, 1, 2], [3, 2, 1]];

async fn assert_waiting(cluster: &Cluster, hosts: &[i32]) {
    sleep(3 * SECOND).await;
    for &host in hosts {
        assert!(cluster.outcome(host).is_none(), "{host}: {:?}", cluster.outcome(host));
    }
}

#[tokio::test(start_paused = true)]
async fn three_form_in_any_order_and_never_without_the_last() {
    for (seed, order) in (0..).zip(ORDERS) {
        for list in [voter_list(&[1, 2, 3]), server_list(&[3, 1, 2])] {
            let mut cluster = Cluster::new(seed, list);
            for host in order {
                assert_waiting(&cluster, &order).await;
                cluster.launch(host);
            }
            for (count, host) in (1..).zip(order) {
                cluster.started(host).await.unwrap();
                assert_eq!(cluster.count(host).await, count);
            }
            assert_eq!(cluster.voters(), Some(vec![1, 2, 3]));
            cluster.converge().await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_start_waits_for_no_election_timeout() {
    let mut cluster = Cluster::new(0, voter_list(&[1, 2, 3]));
    cluster.common.push(("controller.quorum.election.timeout.ms", "600000".into()));
    for count in 1..=2 {
        cluster.start_all(&[1, 2, 3]).await;
        assert_eq!(cluster.count(2).await, count);
        cluster.converge().await;
        for host in [1, 2, 3] {
            cluster.crash(host);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_crash_or_a_wipe_at_any_moment_yields_one_cluster() {
    for step in 0..24 {
        for (victims, wipes) in [(&[1][..], true), (&[2], true), (&[1], false), (&[1, 2, 3], false)]
        {
            let mut cluster = Cluster::new(step, voter_list(&[1, 2, 3]));
            for host in [1, 2, 3] {
                cluster.launch(host);
            }
            // Around the first survey, and around the second.
            sleep(Duration::from_millis(if step < 12 { step } else { 42 + step })).await;
            for &victim in victims {
                if wipes { cluster.wipe(victim) } else { cluster.crash(victim) }
            }
            cluster.start_all(victims).await;
            cluster.until("all run", |it| it.running().len() == 3).await;
            cluster.until_voters(&[1, 2, 3]).await;
            assert_eq!(cluster.count(3).await, 1);
            cluster.converge().await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_word_from_a_wiped_founder_does_not_split_the_cluster() {
    let mut cluster = Cluster::new(0, server_list(&[1, 2, 3]));
    cluster.common.push(("controller.quorum.election.timeout.ms", "5000".into()));
    for host in [2, 3] {
        cluster.launch(host);
    }
    sleep(SECOND).await;
    // The founder's answers to node 2 are slow, and node 3 asks when it is gone.
    cluster.launch(1);
    let has_founded = |it: &Cluster| {
        let log = read_file(&it.machines[&1].disk as &dyn Disk, Path::new(LOG), u64::MAX);
        log.is_ok_and(|log| crate::frame::scan(Path::new(LOG), &log).unwrap().bodies.len() > 1)
    };
    while !has_founded(&cluster) {
        sleep(Duration::from_millis(1)).await;
    }
    cluster.wires.cut(3, 1);
    cluster.wires.faults.send_modify(|it| it.delays.extend([((1, 2), 2 * SECOND)]));
    sleep(SECOND / 5).await;
    cluster.wipe(1);
    cluster.wires.heal();
    cluster.start_all(&[1]).await;
    cluster.until("all run", |it| it.running().len() == 3).await;
    cluster.until_voters(&[1, 2, 3]).await;
    cluster.converge().await;
}

#[tokio::test(start_paused = true)]
async fn controllers_that_disagree_on_the_list_wait() {
    let mut cluster = Cluster::new(0, voter_list(&[1, 2, 3]));
    cluster.machine(3).settings.push(voter_list(&[1, 2, 3, 4]));
    cluster.machine(4).settings.push(voter_list(&[1, 2, 3, 4]));
    for host in [1, 2, 3, 4] {
        cluster.launch(host);
    }
    assert_waiting(&cluster, &[1, 2, 3, 4]).await;
    cluster.crash(4);
    cluster.crash(3);
    cluster.machine(3).settings.clear();
    cluster.start_all(&[3]).await;
    cluster.until_voters(&[1, 2, 3]).await;
}

#[tokio::test(start_paused = true)]
async fn no_cluster_is_founded_over_partitions() {
    let disk = SimDisk::new(0);
    let error = Quorum::start(host(&disk), QuorumConfig { may_found: false, ..config() }).await;
    let message = error.unwrap_err().to_string();
    assert!(message.contains("hold partitions") && message.contains("no metadata"), "{message}");
    assert_eq!(disk.used_bytes(), 0);

    let mut cluster = Cluster::new(0, voter_list(&[1, 2, 3]));
    cluster.machine(2).may_found = false;
    for host in [1, 3] {
        cluster.launch(host);
    }
    assert!(matches!(cluster.try_start(2).await, Err(QuorumError::NoMetadata { .. })));
    assert_waiting(&cluster, &[1, 3]).await;
}

#[tokio::test(start_paused = true)]
async fn a_cluster_id_that_one_founder_expects_is_taken_and_another_is_refused() {
    let mut cluster = Cluster::new(0, voter_list(&[1, 2, 3]));
    cluster.machine(2).cluster_id = Some(Uuid([7; 16]));
    cluster.machine(3).cluster_id = Some(Uuid([8; 16]));
    for host in [1, 2] {
        cluster.launch(host);
    }
    assert!(matches!(cluster.try_start(3).await, Err(QuorumError::OtherCluster { .. })));
    cluster.wipe(3);
    cluster.start_all(&[3]).await;
    assert_eq!(cluster.image(3).cluster_id(), Uuid([7; 16]));
}

#[tokio::test(start_paused = true)]
async fn a_voter_that_returns_empty_while_another_is_down_neither_votes_nor_founds() {
    for (seed, [wiped, down, left]) in (0..).zip(ORDERS) {
        let mut cluster = Cluster::of_three(seed).await;
        // Only the two that go have the second count.
        cluster.wires.isolate(left);
        cluster
            .until("a lead among the others", |it| it.active().iter().any(|&it| it != left))
            .await;
        sleep(SECOND).await;
        assert_eq!(cluster.count(wiped).await, 2);
        cluster.crash(down);
        if seed % 2 == 0 {
            cluster.wipe(wiped)
        } else {
            cluster.remove_folder(wiped)
        }
        cluster.wires.faults.send_modify(|faults| faults.resets += 1);
        cluster.wires.heal();
        cluster.launch(wiped);
        let refusal = count_at(&cluster.quorum(left), 8 * SECOND).await.unwrap_err();
        assert_eq!(refusal.code, ErrorCode::REQUEST_TIMED_OUT);
        assert!(cluster.outcome(wiped).is_none() && cluster.active().is_empty());

        cluster.start_all(&[down]).await;
        cluster.started(wiped).await.unwrap();
        cluster.until_voters(&[1, 2, 3]).await;
        cluster.crash(down);
        cluster.until("a new lead", |it| it.active().len() == 1).await;
        assert_eq!(cluster.count(cluster.active()[0]).await, 3);
    }
}

#[tokio::test(start_paused = true)]
async fn two_empty_voters_found_nothing_while_the_third_is_down() {
    let mut cluster = Cluster::of_three(0).await;
    cluster.crash(3);
    for host in [1, 2] {
        cluster.wipe(host);
        cluster.launch(host);
    }
    assert_waiting(&cluster, &[1, 2]).await;
    cluster.launch(3);
    assert_waiting(&cluster, &[1, 2, 3]).await;
}

#[tokio::test(start_paused = true)]
async fn a_lone_node_grows_to_three_and_keeps_its_metadata() {
    for (lone, list) in [(1, voter_list(&[1, 2, 3])), (3, server_list(&[1, 2, 3]))] {
        let mut cluster = Cluster::new(0, voter_list(&[lone]));
        cluster.start_all(&[lone]).await;
        assert_eq!(cluster.count(lone).await, 1);
        cluster.stop(lone).await;
        let backup = log_bytes(&cluster.machine(lone).disk);

        cluster.common = vec![list];
        cluster.machine(lone).may_found = false;
        let others = [2, 4 - lone];
        for host in others {
            cluster.launch(host);
        }
        assert_waiting(&cluster, &others).await;
        cluster.start_all(&[lone]).await;
        cluster.until_voters(&[1, 2, 3]).await;
        cluster.stop(lone).await;
        assert_eq!(cluster.count(2).await, 2);

        // What it was before would make it a second quorum.
        cluster.machine(lone).disk = disk_with(&backup);
        assert!(matches!(cluster.try_start(lone).await, Err(QuorumError::Outdated { .. })));
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_of_another_cluster_fails_to_start_and_harms_nobody() {
    let mut cluster = Cluster::of_three(0).await;
    let mut other = Cluster::of_three(1).await;
    other.crash(3);
    cluster.crash(3);
    cluster.machines.insert(3, other.machines.remove(&3).unwrap());
    cluster.make_broker(4);
    cluster.machine(4).cluster_id = cluster.machine(3).cluster_id;
    for host in [3, 4] {
        let message = cluster.try_start(host).await.unwrap_err().to_string();
        let ids = [&cluster, &other].map(|it| it.image(1).cluster_id().to_string());
        assert!(ids.iter().all(|id| message.contains(id)), "{message}");
        cluster.crash(host);
    }
    cluster.until("a lead", |it| it.active().len() == 1).await;
    assert_eq!(cluster.count(cluster.active()[0]).await, 2);
}
