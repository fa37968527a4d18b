use klamm_protocol::messages::ListPartitionReassignmentsRequest;
use klamm_protocol::messages::list_partition_reassignments::ListPartitionReassignmentsTopics;

use super::*;
use crate::metadata::CONSUMER_OFFSETS_TOPIC;

#[test]
fn old_replicas_go_once_the_new_are_in_sync() {
    let cluster = &mut Cluster::with(&[1, 2, 3], 2);
    assert_eq!(cluster.reassign(&[5, 3, 4]), E::NONE);
    cluster.expect("1 leads, in sync 1 2 3, adding 4 5, removing 1 2");
    assert_eq!(cluster.state().replicas, nodes(&[5, 3, 4, 1, 2]));
    cluster.propose(&[1, 2, 3, 4]);
    assert_eq!(cluster.state().leader_epoch.0, 0);
    cluster.propose(&[1, 2, 3, 4, 5]);
    cluster.expect("5 leads, in sync 3 4 5");
    assert_eq!(
        (&cluster.state().replicas, cluster.state().leader_epoch.0),
        (&nodes(&[5, 3, 4]), 1)
    );
    assert_eq!(cluster.image.replica_count(), 3);
}

#[test]
fn a_reassignment_is_listed_once_while_it_lasts() {
    let cluster = &mut Cluster::with(&[1, 2], 1);
    let list = |cluster: &mut Cluster, topics| {
        let request = ListPartitionReassignmentsRequest { topics, timeout_ms: 0 };
        let topics = cluster.send(ListReassignments(request)).topics.into_iter();
        let moves = topics.flat_map(|it| it.partitions);
        Vec::from_iter(moves.map(|it| [it.replicas, it.adding_replicas, it.removing_replicas]))
    };
    let named = ["t", "none", "t"].map(|name| ListPartitionReassignmentsTopics {
        name: name.into(),
        partition_indexes: vec![0, 7],
    });
    assert!(list(cluster, None).is_empty());
    cluster.reassign(&[3, 2]);
    for topics in [None, Some(named.into())] {
        assert_eq!(list(cluster, topics), [[vec![3, 2, 1], vec![3], vec![1]]]);
    }
}

#[test]
fn a_new_order_takes_effect_at_once_and_leaves_the_leader() {
    let cluster = &mut Cluster::with(&[1, 2], 2);
    cluster.reassign(&[2, 1]);
    cluster.expect("1 leads, in sync 1 2");
    assert_eq!((&cluster.state().replicas, cluster.state().leader_epoch.0), (&nodes(&[2, 1]), 0));
}

#[test]
fn a_replica_is_removed_only_when_those_that_stay_make_the_minimum() {
    let cluster = &mut Cluster::with(&[1, 2, 3], 2);
    cluster.propose(&[1, 3]);
    cluster.reassign(&[1, 2]);
    cluster.expect("1 leads, in sync 1 3, removing 3");
    cluster.propose(&[1, 2, 3]);
    cluster.expect("1 leads, in sync 1 2");
    assert_eq!(cluster.state().leader_epoch.0, 1);
    cluster.reassign(&[2]);
    cluster.expect("2 leads, in sync 2");
    assert_eq!(cluster.state().min_in_sync, 1);
}

#[test]
fn replicas_that_are_being_added_do_not_raise_the_minimum() {
    let cluster = &mut Cluster::with(&[1], 2);
    cluster.reassign(&[1, 2, 3]);
    cluster.propose(&[1, 2]);
    assert_eq!(cluster.state().min_in_sync, 1);
    cluster.propose(&[1, 2, 3]);
    assert_eq!(cluster.state().min_in_sync, 2);
}

#[test]
fn a_new_target_replaces_the_old_and_cancelling_leads_back_to_the_start() {
    let cluster = &mut Cluster::with(&[1, 2], 1);
    cluster.reassign(&[3, 4]);
    cluster.propose(&[1, 2, 3]);
    cluster.reassign(&[2, 5]);
    cluster.expect("1 leads, in sync 1 2 3, adding 3 5, removing 1 3");
    assert_eq!([cluster.cancel(), cluster.cancel()], [E::NONE, E::NO_REASSIGNMENT_IN_PROGRESS]);
    cluster.expect("1 leads, in sync 1 2");
    assert_eq!(cluster.state().replicas, nodes(&[2, 1]));
}

#[test]
fn cancelling_never_drops_copies_that_the_minimum_needs_without_opt_in() {
    let cluster = &mut Cluster::with(&[1, 2], 2);
    cluster.reassign(&[3, 4]);
    cluster.propose(&[1, 3]);
    assert_eq!(cluster.cancel(), E::INVALID_REPLICA_ASSIGNMENT);
    cluster.fence(&[1]);
    assert_eq!(cluster.cancel(), E::INVALID_REPLICA_ASSIGNMENT);
    cluster.expect("3 leads, in sync 3, eligible 1, adding 3 4, removing 1 2");
    cluster.set("t", "unclean.leader.election.enable", "true");
    assert_eq!(cluster.cancel(), E::NONE);
    cluster.expect("2 leads, in sync 2");
}

#[test]
fn a_mistake_in_a_reassignment_gets_kafkas_code_and_changes_nothing() {
    let cluster = &mut Cluster::with(&[1, 2], 1);
    let offset = cluster.image.offset();
    for target in [&[][..], &[1, 1], &[1, 9], &[-1]] {
        assert_eq!(cluster.reassign(target), E::INVALID_REPLICA_ASSIGNMENT);
    }
    for (name, index) in [("none", 0), ("t", 1), ("t", -1)] {
        let request = reassignment(name, index, Some(&[1]));
        assert_eq!(cluster.alter(request), E::UNKNOWN_TOPIC_OR_PARTITION);
    }
    let mut request = reassignment("t", 0, Some(&[1, 2, 3]));
    request.allow_replication_factor_change = false;
    assert_eq!(cluster.alter(request), E::INVALID_REPLICATION_FACTOR);
    assert_eq!(cluster.reassign(&[1, 2]), E::NONE);
    assert_eq!(cluster.image.offset(), offset);
}

#[test]
fn the_offsets_topic_grows_to_its_factor_as_brokers_appear() {
    let cluster = &mut Cluster::new();
    cluster.create(&[topic(CONSUMER_OFFSETS_TOPIC, 6, 1), topic("t", 1, 1)]);
    let offsets = |cluster: &Cluster| cluster.image.topic(CONSUMER_OFFSETS_TOPIC).unwrap().clone();
    for (id, factor) in [(2, 2), (3, 3), (4, 3)] {
        cluster.restart(id);
        cluster.wait(500, &[]);
        let topic = offsets(cluster);
        let changes = topic.indexed_partitions().map(|(index, state)| InSyncChange {
            topic_id: topic.id,
            index,
            partition_epoch: state.partition_epoch,
            in_sync: state.replicas.clone(),
            joining: state.adding.iter().map(|&id| (id, cluster.epoch(id.0))).collect(),
        });
        let (epoch, changes) = (cluster.epoch(1), changes.collect());
        cluster.send(AlterPartitions { node_id: NodeId(1), epoch, changes }).unwrap();
        for state in &offsets(cluster).partitions {
            assert_eq!((state.in_sync.len(), state.is_reassigning()), (factor, false));
        }
    }
    let mut preferred = Vec::from_iter(offsets(cluster).partitions.iter().map(|it| it.replicas[0]));
    preferred.sort();
    assert_eq!(preferred, nodes(&[1, 1, 2, 2, 3, 3]));
    assert_eq!(cluster.state().replicas, nodes(&[1]));
}
