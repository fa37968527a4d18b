use tokio::time::sleep;

use super::cluster::*;
use super::*;
use crate::{Recovery, recover};

fn recover_on(cluster: &mut Cluster, host: i32) -> Result<Recovery, QuorumError> {
    cluster.crash(host);
    let disk: Arc<dyn Disk> = Arc::new(cluster.machine(host).disk.process());
    recover(&disk, Path::new(FOLDER))
}

#[tokio::test(start_paused = true)]
async fn a_survivor_goes_on_alone_once_and_the_lost_rejoin_empty() {
    let mut cluster = Cluster::of_three(0).await;
    cluster.make_broker(4);
    cluster.start_all(&[4]).await;
    // The broker has seen what the survivor has not.
    let [leader, survivor, third] = cluster.roles().await;
    let (kept, epoch) = (cluster.image(survivor), cluster.describe(4).await.leader_epoch);
    cluster.crash(survivor);
    assert_eq!(cluster.count(4).await, 2);
    cluster.converge().await;
    for host in [leader, third] {
        cluster.wipe(host);
    }

    let recovery = recover_on(&mut cluster, survivor).unwrap();
    assert_eq!((recovery.cluster_id, recovery.offset), (kept.cluster_id(), kept.offset()));
    assert_eq!((recovery.node_id, recovery.dropped_voters.len()), (NodeId(survivor), 2));
    cluster.start_all(&[survivor]).await;
    let count = cluster.count(4).await;
    assert!(count > 1000, "producer ids leap");
    assert!(cluster.describe(4).await.leader_epoch > epoch + 1000);

    cluster.crash(survivor);
    cluster.start_all(&[1, 2, 3]).await;
    cluster.until_voters(&[1, 2, 3]).await;
    cluster.stop(survivor).await;
    assert_eq!(cluster.count(leader).await, count + 1, "they leap only once");
    cluster.converge().await;
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_any_point_of_a_recovery_and_its_start_leaps_exactly_once() {
    let mut cluster = Cluster::of_three(0).await;
    cluster.pad(3 * LARGE).await;
    cluster.count(1).await;
    cluster.converge().await;
    for host in [1, 2, 3] {
        cluster.crash(host);
    }
    let (log, mut offsets) = (log_bytes(&cluster.machine(2).disk), Vec::new());
    for operation in (0..40).chain([1000]) {
        let disk = disk_with(&log);
        cluster.machine(2).disk = disk.clone();
        disk.crash_at(disk.operations() + operation);
        let process: Arc<dyn Disk> = Arc::new(disk.process());
        if recover(&process, Path::new(FOLDER)).is_ok() {
            drop(cluster.try_start(2).await);
        } else {
            recover_on(&mut cluster, 2).unwrap();
        }
        cluster.crash(2);
        cluster.start_all(&[2]).await;
        offsets.push(cluster.image(2).offset());
        cluster.crash(2);
    }
    assert!(offsets[0] > 1000 && offsets.iter().all(|offset| *offset == offsets[0]), "{offsets:?}");
}

#[tokio::test(start_paused = true)]
async fn a_voter_that_returns_with_its_old_log_is_told_what_to_do() {
    let mut cluster = Cluster::of_three(0).await;
    for host in [1, 2, 3] {
        cluster.crash(host);
    }
    recover_on(&mut cluster, 3).unwrap();
    cluster.start_all(&[3]).await;
    for host in [1, 2] {
        let message = cluster.try_start(host).await.unwrap_err().to_string();
        assert!(message.contains("remove that folder and nothing else"), "{message}");
        cluster.remove_folder(host);
        cluster.start_all(&[host]).await;
    }
    cluster.until_voters(&[1, 2, 3]).await;
}

#[tokio::test(start_paused = true)]
async fn an_old_majority_that_was_only_out_of_reach_stops_when_it_meets_the_survivor() {
    let mut cluster = Cluster::of_three(0).await;
    cluster.wires.isolate(3);
    recover_on(&mut cluster, 3).unwrap();
    cluster.start_all(&[3]).await;
    sleep(5 * SECOND).await;
    assert_eq!(cluster.active().len(), 2);
    cluster.wires.heal();
    for host in [1, 2] {
        let is_told =
            |it: &Cluster| matches!(it.outcome(host), Some(Err(QuorumError::Superseded { .. })));
        cluster.until("the old voter's end", is_told).await;
    }
    cluster.count(3).await;
}

#[tokio::test(start_paused = true)]
async fn of_two_independent_recoveries_the_second_does_not_start() {
    let mut cluster = Cluster::of_three(0).await;
    cluster.crash(1);
    for host in [2, 3] {
        recover_on(&mut cluster, host).unwrap();
    }
    cluster.start_all(&[2]).await;
    assert!(matches!(cluster.try_start(3).await, Err(QuorumError::Superseded { .. })));
    cluster.count(2).await;
}

#[tokio::test(start_paused = true)]
async fn there_is_nothing_to_recover_from_a_controller_that_never_joined() {
    let mut cluster = Cluster::new(0, voter_list(&[1, 2, 3]));
    cluster.launch(1);
    sleep(SECOND).await;
    for host in [1, 2] {
        assert!(matches!(
            recover_on(&mut cluster, host),
            Err(QuorumError::NothingToRecover { .. })
        ));
    }
}
