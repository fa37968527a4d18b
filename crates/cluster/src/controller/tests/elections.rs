use klamm_protocol::Uuid;
use klamm_protocol::messages::ElectLeadersRequest;
use klamm_protocol::messages::elect_leaders::TopicPartitions;

use super::*;

/// Broker 3 is out of sync and fenced. Then 1 and 2 crash and return.
fn in_doubt() -> Cluster {
    let mut cluster = Cluster::with(&[1, 2, 3], 2);
    cluster.fence(&[3]);
    cluster.restart(1);
    cluster.restart(2);
    cluster.expect("no leader, last known 1 2");
    cluster
}

/// KIP-497.
#[test]
fn a_proposal_is_answered_by_a_new_partition_epoch_and_never_accepted_later() {
    let cluster = &mut Cluster::with(&[1, 2, 3], 2);
    cluster.fence(&[3]);
    let (delayed, before) = (cluster.proposal(&[1, 2, 3]), cluster.state().clone());
    cluster.send(delayed.clone()).unwrap();
    cluster.expect("1 leads, in sync 1 2");
    assert_eq!(cluster.state().partition_epoch, before.partition_epoch + 1);

    // The leader no longer waits for 3, which would now be allowed in.
    cluster.beat(3);
    cluster.send(delayed).unwrap();
    cluster.expect("1 leads, in sync 1 2");
    cluster.propose(&[1, 2, 3]);
    cluster.expect("1 leads, in sync 1 2 3");
    assert_eq!(cluster.state().leader_epoch, before.leader_epoch);
}

/// KIP-903.
#[test]
fn a_replica_that_restarted_while_its_proposal_was_on_the_way_stays_out() {
    let cluster = &mut Cluster::with(&[1, 2], 1);
    cluster.propose(&[1]);
    let in_flight = cluster.proposal(&[1, 2]);
    cluster.restart(2);
    assert_eq!(cluster.state().partition_epoch, in_flight.changes[0].partition_epoch);
    cluster.send(in_flight).unwrap();
    cluster.expect("1 leads, in sync 1");
}

#[test]
fn a_proposal_that_makes_no_sense_changes_only_the_epoch() {
    let cluster = &mut Cluster::with(&[1, 2], 1);
    for in_sync in [&[2][..], &[], &[1, 1], &[1, 2, 3]] {
        cluster.propose(in_sync);
    }
    let (node_id, epoch) = (NodeId(2), cluster.epoch(2));
    cluster.send(AlterPartitions { node_id, epoch, ..cluster.proposal(&[2]) }).unwrap();
    cluster.expect("1 leads, in sync 1 2");
    assert_eq!(cluster.state().partition_epoch, 5);
}

/// KIP-966.
#[test]
fn the_last_in_sync_replica_that_lost_its_tail_yields_to_one_known_to_be_complete() {
    let cluster = &mut Cluster::with(&[1, 2, 3], 2);
    cluster.propose(&[1, 2]);
    cluster.fence(&[2]);
    cluster.expect("1 leads, in sync 1, eligible 2");
    cluster.restart(1);
    cluster.expect("no leader, eligible 2, last known 1");
    cluster.beat(2);
    cluster.expect("2 leads, in sync 2, last known 1");
    cluster.propose(&[2, 3]);
    cluster.expect("2 leads, in sync 2 3");
}

#[test]
fn only_a_clean_restart_with_every_directory_keeps_a_replica_eligible() {
    type Flaw = fn(&mut RegisterBroker, (Uuid, PartitionIndex));
    let cases: [(Flaw, &str); 4] = [
        (|_, _| {}, "1 leads, in sync 1, eligible 2"),
        (|it, _| it.clean_epoch = Some(0), "1 leads, in sync 1, last known 2"),
        (|it, _| it.directories[0] = Uuid::ZERO, "1 leads, in sync 1, last known 2"),
        (|it, t| it.offline.push(t), "1 leads, in sync 1, last known 2, offline 2"),
    ];
    for (flaw, expected) in cases {
        let cluster = &mut Cluster::with(&[1, 2], 2);
        cluster.stop(2);
        let mut registration = cluster.registration(2);
        registration.clean_epoch = registration.previous_epoch;
        flaw(&mut registration, cluster.partition());
        cluster.start(registration);
        cluster.expect(expected);
    }
}

#[test]
fn brokers_that_fall_silent_together_are_all_eligible() {
    let cluster = &mut Cluster::with(&[1, 2, 3], 2);
    cluster.fence(&[1, 2, 3]);
    cluster.expect("no leader, eligible 1 2 3");
    cluster.beat(3);
    cluster.expect("3 leads, in sync 3, eligible 1 2");
}

#[test]
fn a_lower_minimum_ends_eligibility_in_the_same_decision() {
    let cluster = &mut Cluster::with(&[1, 2, 3], 5);
    assert_eq!(cluster.state().min_in_sync, 3);
    cluster.propose(&[1]);
    cluster.set("t", "min.insync.replicas", "2");
    cluster.expect("1 leads, in sync 1, eligible 2 3");
    cluster.set("t", "min.insync.replicas", "1");
    cluster.expect("1 leads, in sync 1");
}

#[test]
fn the_minimum_follows_the_cluster_and_then_the_active_controller() {
    let cluster = &mut Cluster::of(3, &[]);
    cluster.create(&[topic("t", 1, 3)]);
    cluster.wait(250, &[]);
    assert_eq!(cluster.state().min_in_sync, 1);
    cluster.settings = parse(&[("min.insync.replicas", "3")]);
    cluster.sessions = Sessions::new(cluster.now, None);
    cluster.decide(Upkeep);
    cluster.run(Upkeep);
    assert_eq!(cluster.state().min_in_sync, 3);
    cluster.set("", "min.insync.replicas", "2");
    assert_eq!(cluster.state().min_in_sync, 2);
}

#[test]
fn the_longest_log_leads_once_all_that_matter_have_reported() {
    for (first, second, leader) in [
        ((3, 90), (3, 100), 2),
        ((4, 90), (3, 100), 1),
        ((3, 90), (-1, 100), 2),
        ((3, 9), (3, 9), 1),
    ] {
        let cluster = &mut in_doubt();
        cluster.report(2, second.0, second.1);
        assert_eq!(cluster.state().leader, None);
        cluster.report(1, first.0, first.1);
        cluster.expect(&format!("{leader} leads, in sync {leader}, last known {}", 3 - leader));
        assert_eq!(cluster.state().log_ends, []);
    }
}

#[test]
fn a_replica_that_was_out_of_sync_leads_only_if_it_continues_the_best_log() {
    // In the second, 3 led epoch 4 from offset 90, and a later leader committed up to 100.
    for (epoch, leader) in [(3, 3), (4, 1)] {
        let cluster = &mut in_doubt();
        cluster.beat(3);
        cluster.report(1, 3, 100);
        cluster.report(2, 3, 100);
        assert_eq!(cluster.state().leader, None);
        cluster.report(3, epoch, 120);
        assert_eq!(cluster.state().leader, Some(NodeId(leader)));
    }
}

#[test]
fn empty_logs_wait_for_every_replica() {
    let cluster = &mut in_doubt();
    cluster.report(1, -1, 0);
    cluster.report(2, -1, 0);
    assert_eq!(cluster.state().leader, None);
    cluster.beat(3);
    cluster.report(3, 0, 5);
    cluster.expect("3 leads, in sync 3, last known 1 2");
}

#[test]
fn a_report_counts_only_for_its_epoch_and_its_process() {
    let cluster = &mut in_doubt();
    let mut stale = cluster.log_end(1, 3, 100);
    stale.ends[0].2.0 -= 1;
    cluster.send(stale).unwrap();
    assert_eq!(cluster.state().log_ends, []);

    cluster.report(1, 3, 100);
    cluster.fence(&[1]);
    cluster.report(2, 3, 90);
    assert_eq!(cluster.state().leader, None);
    cluster.restart(1);
    assert_eq!(cluster.state().leader, None);
    cluster.report(1, 3, 80);
    assert_eq!(cluster.state().leader, Some(NodeId(2)));
}

#[test]
fn a_failed_directory_moves_the_lead_but_never_to_a_replica_that_was_out_of_sync() {
    let cluster = &mut Cluster::with(&[1, 2, 3], 1);
    cluster.propose(&[1, 2]);
    cluster.lose_directory(4);
    cluster.lose_directory(1);
    cluster.expect("2 leads, in sync 2, offline 1");
    cluster.propose(&[1, 2]);
    cluster.lose_directory(2);
    cluster.report(3, 0, 5);
    cluster.expect("no leader, last known 2, offline 1 2");
    cluster.restart(2);
    cluster.report(2, 1, 9);
    cluster.expect("2 leads, in sync 2, offline 1");
}

#[test]
fn a_replica_on_a_hung_disk_resigns_unless_it_is_the_last() {
    let cluster = &mut Cluster::with(&[1, 2], 2);
    for id in [1, 1, 2] {
        let (epoch, partitions) = (cluster.epoch(id), vec![cluster.partition()]);
        cluster.send(Resign { node_id: NodeId(id), epoch, partitions }).unwrap();
        cluster.expect("2 leads, in sync 2, eligible 1");
    }
}

#[test]
fn an_unclean_election_needs_a_request_or_the_setting() {
    let stranded = || {
        let mut cluster = Cluster::with(&[1, 2, 3], 2);
        assert_eq!(cluster.elect(UNCLEAN), E::ELECTION_NOT_NEEDED);
        cluster.fence(&[3]);
        cluster.fence(&[1, 2]);
        assert_eq!(cluster.elect(UNCLEAN), E::ELIGIBLE_LEADERS_NOT_AVAILABLE);
        cluster.beat(3);
        cluster.wait(1000, &[]);
        cluster.expect("no leader, eligible 1 2");
        cluster
    };
    let (mut asked, mut set) = (stranded(), stranded());
    assert_eq!(asked.elect(UNCLEAN), E::NONE);
    asked.expect("3 leads, in sync 3");
    set.set("", "unclean.leader.election.enable", "true");
    set.expect("3 leads, in sync 3");
}

#[test]
fn even_an_unclean_election_takes_the_longest_log_that_is_running() {
    let cluster = &mut in_doubt();
    cluster.fence(&[1]);
    cluster.beat(3);
    cluster.set("t", "unclean.leader.election.enable", "true");
    cluster.report(2, 1, 5);
    assert_eq!(cluster.state().leader, None);
    cluster.report(3, 1, 9);
    cluster.expect("3 leads, in sync 3");
}

#[test]
fn the_preferred_replica_leads_again_when_asked_or_in_time() {
    for (enable, leader) in [("true", 1), ("false", 2)] {
        let cluster = &mut Cluster::with(&[1, 2], 1);
        cluster.settings = parse(&[
            ("auto.leader.rebalance.enable", enable),
            ("leader.imbalance.check.interval.seconds", "5"),
        ]);
        // Static settings change only with a restart, which also ends the controller's spell.
        cluster.sessions = Sessions::new(cluster.now, None);
        assert_eq!(cluster.elect(PREFERRED), E::ELECTION_NOT_NEEDED);
        cluster.restart(1);
        assert_eq!(cluster.elect(PREFERRED), E::PREFERRED_LEADER_NOT_AVAILABLE);
        cluster.propose(&[2, 1]);
        cluster.wait(4750, &[]);
        cluster.expect("2 leads, in sync 1 2");
        cluster.wait(250, &[]);
        cluster.expect(&format!("{leader} leads, in sync 1 2"));
        assert_eq!(cluster.elect(PREFERRED) == E::NONE, leader == 2);
        assert_eq!((cluster.state().leader, cluster.state().leader_epoch.0), (Some(NodeId(1)), 2));
    }
}

#[test]
fn an_election_of_everything_reports_only_where_one_was_needed() {
    let cluster = &mut Cluster::of(2, &[]);
    cluster.create(&[assigned("t", &[(0, &[1, 2]), (1, &[2, 1])])]);
    cluster.restart(2);
    let mut elect = |election_type, topic_partitions| {
        let request = ElectLeadersRequest { election_type, topic_partitions, timeout_ms: 0 };
        let reply = cluster.send(ElectLeaders { request, version: 2 });
        let results = reply.replica_election_results.into_iter().flat_map(|it| it.partition_result);
        (reply.error_code, results.map(|it| (it.partition_id, it.error_code)).collect::<Vec<_>>())
    };
    let one =
        |topic: &str| Some(vec![TopicPartitions { topic: topic.into(), partitions: vec![2] }]);
    assert_eq!(elect(PREFERRED, None), (E::NONE, vec![(1, E::PREFERRED_LEADER_NOT_AVAILABLE)]));
    for topic in ["t", "none"] {
        assert_eq!(elect(UNCLEAN, one(topic)), (E::NONE, vec![(2, E::UNKNOWN_TOPIC_OR_PARTITION)]));
    }
    assert_eq!(elect(7, one("t")), (E::INVALID_REQUEST, vec![(2, E::INVALID_REQUEST)]));
}
