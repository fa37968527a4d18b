use klamm_protocol::{PartitionIndex, ProducerId, Uuid};

use super::*;

/// The first partition's leader, leader epoch, in-sync set and offline replicas.
fn state(cluster: &Cluster) -> (Option<i32>, i32, Vec<i32>, Vec<i32>) {
    let state = &cluster.image.topic("t").unwrap().partitions[0];
    let ids = |ids: &[NodeId]| ids.iter().map(|id| id.0).collect();
    (state.leader.map(|id| id.0), state.leader_epoch.0, ids(&state.in_sync), ids(&state.offline))
}

fn fail(cluster: &mut Cluster, node: i32) {
    let first = (cluster.image.topic("t").unwrap().id, PartitionIndex(0));
    let partitions = vec![first, first, (first.0, PartitionIndex(9)), (Uuid([7; 16]), first.1)];
    cluster.run(ReplicasOffline { node_id: NodeId(node), partitions });
}

#[test]
fn each_start_has_a_new_broker_epoch_and_a_new_leader_epoch() {
    let mut cluster = Cluster::new();
    cluster.create(&[topic("t", 1, 1)]);
    assert_eq!(state(&cluster), (Some(1), 0, vec![1], vec![]));
    for start in 1..=2 {
        let before = cluster.image.broker(NodeId(1)).unwrap().epoch;
        let epoch = cluster.register(1);
        assert!(epoch > before);
        assert_eq!(cluster.image.broker(NodeId(1)).unwrap().epoch, epoch);
        assert_eq!(state(&cluster), (Some(1), start, vec![1], vec![]));
        assert_eq!(cluster.image.topic("t").unwrap().partitions[0].partition_epoch, start);
    }
}

#[test]
fn a_failed_directory_moves_leadership_and_only_the_last_in_sync_replica_leads_again() {
    let cluster = &mut Cluster::of(3, &[]);
    cluster.create(&[assigned("t", &[(0, &[1, 2])])]);
    fail(cluster, 3);
    assert_eq!(state(cluster), (Some(1), 0, vec![1, 2], vec![]));
    fail(cluster, 1);
    assert_eq!(state(cluster), (Some(2), 1, vec![2], vec![1]));
    fail(cluster, 2);
    fail(cluster, 2);
    assert_eq!(state(cluster), (None, 2, vec![2], vec![1, 2]));
    cluster.register(1);
    assert_eq!(state(cluster), (None, 2, vec![2], vec![2]));
    cluster.register(2);
    assert_eq!(state(cluster), (Some(2), 3, vec![2], vec![]));
}

#[test]
fn a_restarted_follower_leaves_the_in_sync_set_and_the_leader_stays() {
    let cluster = &mut Cluster::of(2, &[]);
    cluster.create(&[assigned("t", &[(0, &[1, 2])])]);
    cluster.register(2);
    assert_eq!(state(cluster), (Some(1), 0, vec![1], vec![]));
}

#[test]
fn blocks_of_producer_ids_never_overlap() {
    let mut cluster = Cluster::new();
    let mut block = || cluster.run(AllocateProducerIds { node_id: NodeId(1) });
    assert_eq!(
        [block(), block()],
        [ProducerId(0)..ProducerId(1000), ProducerId(1000)..ProducerId(2000)]
    );
}
