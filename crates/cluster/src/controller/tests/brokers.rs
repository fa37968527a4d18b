use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::{ProducerId, Uuid};

use super::*;
use crate::metadata::record::ClusterRecord;
use crate::metadata::{Endpoint, FEATURE_LEVEL};

#[test]
fn a_broker_is_fenced_from_its_registration_until_it_is_ready() {
    let cluster = &mut Cluster::with(&[1], 1);
    let (before, node_id) = (cluster.epoch(1), NodeId(1));
    let endpoints = [("L".to_owned(), Endpoint { host: "h".into(), port: 1 })].into();
    let registration =
        RegisterBroker { endpoints, rack: Some("r".into()), ..cluster.registration(1) };
    let epoch = cluster.send(registration.clone()).unwrap();
    let broker = cluster.image.broker(node_id).unwrap();
    assert!(epoch > before && broker.epoch == epoch && broker.fenced);
    assert_eq!((&broker.endpoints, &broker.rack), (&registration.endpoints, &registration.rack));

    cluster.send(Heartbeat { node_id, epoch, is_ready: false }).unwrap();
    cluster.expect("no leader, last known 1");
    cluster.beat(1);
    cluster.expect("1 leads, in sync 1");
    assert_eq!(cluster.state().leader_epoch.0, 2);

    let offset = cluster.image.offset();
    assert_eq!(cluster.send(registration), Ok(epoch));
    cluster.beat(1);
    assert_eq!(cluster.image.offset(), offset);
}

#[test]
fn nothing_that_a_dead_process_sent_touches_its_successor() {
    let cluster = &mut Cluster::with(&[1, 2], 1);
    let (node_id, epoch, partitions) = (NodeId(1), cluster.epoch(1), vec![cluster.partition()]);
    let (registration, proposal) = (cluster.registration(1), cluster.proposal(&[1]));
    let report = cluster.log_end(1, 0, 9);
    cluster.restart(1);
    let offset = cluster.image.offset();
    for outcome in [
        cluster.send(registration).map(drop),
        cluster.send(proposal),
        cluster.send(report),
        cluster.send(Heartbeat { node_id, epoch, is_ready: true }),
        cluster.send(StopBroker { node_id, epoch }),
        cluster.send(Resign { node_id, epoch, partitions: partitions.clone() }),
        cluster.send(ReplicasOffline { node_id, epoch, partitions }),
    ] {
        assert_eq!(outcome.unwrap_err().code, E::STALE_BROKER_EPOCH);
    }
    assert_eq!(cluster.image.offset(), offset);
}

#[test]
fn an_id_in_use_is_refused_until_its_session_ends() {
    let cluster = &mut Cluster::with(&[1], 1);
    let twin = RegisterBroker { directories: vec![Uuid([77; 16])], ..cluster.registration(2) };
    assert_eq!(cluster.send(twin.clone()).unwrap_err().code, E::DUPLICATE_BROKER_REGISTRATION);
    // A new controller cannot tell yet whether the holder is alive.
    cluster.sessions = Sessions::new(cluster.now, None);
    assert_eq!(cluster.send(twin.clone()).unwrap_err().code, E::REQUEST_TIMED_OUT);
    cluster.fence(&[2]);
    assert!(cluster.send(twin).is_ok());
}

#[test]
fn a_release_that_lacks_the_feature_level_is_refused() {
    let cluster = &mut Cluster::new();
    let founding = ClusterRecord { cluster_id: Uuid([1; 16]), feature_level: FEATURE_LEVEL };
    cluster.image.apply(founding).unwrap();
    for (max_feature_level, code) in
        [(FEATURE_LEVEL - 1, Err(E::UNSUPPORTED_VERSION)), (FEATURE_LEVEL + 1, Ok(()))]
    {
        let registration = RegisterBroker { max_feature_level, ..cluster.registration(2) };
        assert_eq!(cluster.send(registration).map(drop).map_err(|it| it.code), code);
    }
}

#[test]
fn a_silent_broker_is_fenced_after_its_session_and_returns_with_a_heartbeat() {
    let cluster = &mut Cluster::with(&[1, 2, 3], 2);
    cluster.wait(3000, &[1]);
    cluster.expect("1 leads, in sync 1 2 3");
    cluster.wait(250, &[1]);
    cluster.expect("2 leads, in sync 2 3");
    assert_eq!(cluster.live(), [2, 3, 4, 5]);
    cluster.beat(1);
    assert_eq!(cluster.live(), [1, 2, 3, 4, 5]);
    cluster.expect("2 leads, in sync 2 3");
}

#[test]
fn a_stalled_controller_blames_nobody() {
    let cluster = &mut Cluster::with(&[1], 1);
    cluster.now += Duration::from_secs(60);
    cluster.run(Upkeep);
    cluster.wait(3000, &[1, 2]);
    assert_eq!(cluster.live().len(), 5);
    cluster.wait(250, &[1, 2]);
    assert_eq!(cluster.live(), [3, 4, 5]);
}

#[test]
fn a_new_controller_gives_a_full_session_to_all_but_its_predecessor() {
    let cluster = &mut Cluster::with(&[1], 1);
    cluster.now = Duration::from_secs(60);
    cluster.sessions = Sessions::new(cluster.now, Some((NodeId(1), Duration::from_secs(10))));
    cluster.wait(1000, &[1, 2]);
    assert_eq!(cluster.live(), [1, 2, 3, 4, 5]);
    cluster.wait(250, &[1, 2]);
    assert_eq!(cluster.live(), [2, 3, 4, 5]);
    cluster.wait(2000, &[1, 2]);
    assert_eq!(cluster.live(), [3, 4, 5]);
}

#[test]
fn the_controller_fences_its_own_node_only_if_an_earlier_process_registered_it() {
    let cluster = &mut Cluster::of(2, &[]);
    cluster.fence(&[1]);
    assert_eq!(cluster.live(), [1, 2]);
    cluster.sessions = Sessions::new(cluster.now, None);
    cluster.fence(&[1]);
    assert_eq!(cluster.live(), [2]);
}

#[test]
fn a_stopping_broker_hands_over_and_no_late_heartbeat_brings_it_back() {
    let cluster = &mut Cluster::with(&[1, 2, 3], 2);
    cluster.stop(1);
    cluster.beat(1);
    cluster.expect("2 leads, in sync 2 3");
    assert_eq!(cluster.live(), [2, 3, 4, 5]);
}

#[test]
fn an_unregistered_broker_keeps_its_assignments_and_loses_all_else() {
    let cluster = &mut Cluster::with(&[1, 2], 2);
    assert_eq!(
        [cluster.unregister(1), cluster.unregister(1)],
        [E::NONE, E::BROKER_ID_NOT_REGISTERED]
    );
    cluster.expect("2 leads, in sync 2, last known 1");
    assert_eq!(cluster.state().replicas, nodes(&[1, 2]));
    assert_eq!(cluster.reassign(&[1, 3]), E::INVALID_REPLICA_ASSIGNMENT);
}

#[test]
fn after_a_forced_recovery_nothing_is_handed_out_twice_and_no_replica_is_trusted() {
    let cluster = &mut Cluster::with(&[1, 2, 3], 2);
    let older = cluster.image.clone();
    let ids = cluster.send(AllocateProducerIds { node_id: NodeId(1) });
    cluster.restart(1);
    let (epoch, lost) = (cluster.epoch(1), cluster.state().clone());

    cluster.image = older;
    cluster.run(Recovered);
    cluster.expect("no leader, last known 1 2 3");
    assert_eq!(cluster.live(), []);
    assert!(cluster.state().leader_epoch > lost.leader_epoch);
    assert!(cluster.state().partition_epoch > lost.partition_epoch);
    assert!(cluster.send(AllocateProducerIds { node_id: NodeId(1) }).start >= ids.end);
    assert_eq!(Image::restore(cluster.image.snapshot()).as_ref(), Ok(&cluster.image));

    cluster.restart_cleanly(1);
    assert!(cluster.epoch(1) > epoch);
    cluster.beat(2);
    cluster.report(1, 0, 9);
    cluster.report(2, 1, 5);
    cluster.expect("no leader, last known 1 2 3");
    cluster.unregister(3);
    cluster.expect("2 leads, in sync 2, last known 1 3");
}

#[test]
fn blocks_of_producer_ids_never_overlap() {
    let mut cluster = Cluster::new();
    let mut block = || cluster.send(AllocateProducerIds { node_id: NodeId(1) });
    assert_eq!(
        [block(), block()],
        [ProducerId(0)..ProducerId(1000), ProducerId(1000)..ProducerId(2000)]
    );
}

#[test]
fn a_forwarded_command_that_cannot_be_read_is_refused() {
    let cluster = &mut Cluster::new();
    let good = StopBroker { node_id: NodeId(1), epoch: cluster.epoch(1) }.forward();
    for (bad, code) in [
        (Forwarded { kind: 999, ..good.clone() }, E::UNSUPPORTED_VERSION),
        (Forwarded { version: 9, ..good.clone() }, E::UNSUPPORTED_VERSION),
        (Forwarded { bytes: good.bytes.slice(..5), ..good.clone() }, E::INVALID_REQUEST),
    ] {
        assert_eq!(cluster.run(bad).unwrap_err().code, code);
    }
    assert_eq!(cluster.live(), [1]);
    assert!(StopBroker::read_reply(&Bytes::from_static(&[0, 0, 0])).is_err());
}

#[test]
fn a_full_cluster_refuses_a_new_broker_but_not_a_restart() {
    let cluster = &mut Cluster::of(0, &[]);
    let register = |cluster: &mut Cluster, id| {
        let registration = cluster.registration(id);
        cluster.run(registration).map(drop).map_err(|refusal| refusal.code)
    };
    let last = MAX_BROKERS as i32;
    (1..=last).for_each(|id| register(cluster, id).unwrap());
    assert_eq!(register(cluster, last + 1), Err(E::POLICY_VIOLATION));
    assert_eq!(register(cluster, last), Ok(()));
    assert_eq!(cluster.unregister(2), E::NONE);
    assert_eq!(register(cluster, last + 1), Ok(()));
}
