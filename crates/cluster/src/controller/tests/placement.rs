use std::collections::BTreeSet;

use klamm_protocol::{Offset, Uuid};
use rand::SeedableRng;

use super::*;
use crate::metadata::{Batch, Broker, LogEnd, PartitionState};

/// One broker for each letter, which is its rack. A capital is fenced.
fn place(racks: &str, count: usize, factor: usize, seed: u64) -> Vec<Vec<usize>> {
    let broker = |(rack, id): (char, i32)| Broker {
        id: NodeId(id),
        rack: Some(rack.to_ascii_lowercase().into()),
        fenced: rack.is_uppercase(),
        ..Default::default()
    };
    let brokers: Vec<Broker> = racks.chars().zip(0..).map(broker).collect();
    let placed = Placer::new(&brokers, &mut StdRng::seed_from_u64(seed)).place(count, factor);
    placed.unwrap().iter().map(|ids| ids.iter().map(|id| id.0 as usize).collect()).collect()
}

/// By how much the busiest broker exceeds the idlest.
fn imbalance<'a>(brokers: usize, uses: impl Iterator<Item = &'a usize>) -> usize {
    let mut counts = vec![0; brokers];
    uses.for_each(|&id| counts[id] += 1);
    counts.iter().max().unwrap() - counts.iter().min().unwrap()
}

#[test]
fn replicas_span_the_racks_and_the_load_is_even() {
    for racks in ["aaa", "aaaaa", "aabb", "abc", "aabbcc", "aaabbbcccddd"] {
        let distinct = BTreeSet::from_iter(racks.bytes()).len();
        for (count, factor) in [(1, 3), (7, 2), (12, 3), (50, 3), (60, 2)] {
            for seed in 0..10 {
                let (placed, case) =
                    (place(racks, count, factor, seed), (racks, count, factor, seed));
                for replicas in &placed {
                    let used = BTreeSet::from_iter(replicas.iter().map(|&id| racks.as_bytes()[id]));
                    assert_eq!(used.len(), factor.min(distinct), "{case:?}");
                    assert_eq!(BTreeSet::from_iter(replicas).len(), factor, "{case:?}");
                }
                assert!(imbalance(racks.len(), placed.iter().map(|it| &it[0])) <= 1, "{case:?}");
                assert!(imbalance(racks.len(), placed.iter().flatten()) <= 2, "{case:?}");
            }
        }
    }
}

#[test]
fn a_rack_with_one_broker_still_gets_a_replica_of_everything() {
    assert!(place("aaaab", 20, 2, 0).iter().all(|replicas| replicas.contains(&4)));
}

#[test]
fn a_failed_leaders_partitions_pass_to_all_the_others() {
    let placed = place("aaaa", 24, 3, 0);
    let heirs = placed.iter().filter(|replicas| replicas[0] == 0).map(|replicas| replicas[1]);
    assert_eq!(BTreeSet::from_iter(heirs), BTreeSet::from([1, 2, 3]));
}

#[test]
fn a_fenced_broker_is_used_only_where_it_is_needed_and_never_first() {
    assert!(place("aaA", 9, 2, 0).iter().all(|replicas| !replicas.contains(&2)));
    assert!(place("aaB", 9, 2, 0).iter().all(|replicas| replicas[1] == 2));

    let cluster = &mut Cluster::of(3, &[]);
    cluster.stop(3);
    cluster.create(&[topic("t", 1, 3)]);
    assert_eq!((cluster.state().replicas[2], cluster.state().in_sync.len()), (NodeId(3), 2));
    cluster.stop(2);
    cluster.stop(1);
    assert_eq!(cluster.create(&[topic("u", 1, 1)])[0].error_code, E::INVALID_REPLICATION_FACTOR);
}

#[test]
fn a_decision_about_every_partition_fits_the_quorums_limit() {
    let ids =
        nodes(&Vec::from_iter(0..(MAX_REPLICAS_IN_CLUSTER / MAX_PARTITIONS_IN_CLUSTER) as i32));
    let fullest = PartitionState {
        log_ends: ids.iter().map(|&node| LogEnd { node, epoch: None, end: Offset(0) }).collect(),
        last_known: ids.clone(),
        offline: ids.clone(),
        adding: ids.clone(),
        removing: ids.clone(),
        replicas: ids,
        ..Default::default()
    };
    let records = vec![fullest.into_record(Uuid::ZERO, PartitionIndex(0)).into()];
    assert!(Batch { offset: 0, records }.encode().len() * MAX_PARTITIONS_IN_CLUSTER < 60 << 20);
}

#[test]
fn a_partition_gets_one_record_however_much_happens_to_it_in_a_decision() {
    let cluster = &mut Cluster::of(3, &[]);
    cluster.create(&[topic("t", 5000, 3)]);
    cluster.settings = parse(&[("min.insync.replicas", "2")]);
    cluster.sessions = Sessions::new(cluster.now, Some((NodeId(2), cluster.now)));
    for _ in 0..3 {
        cluster.now += Duration::from_secs(1);
        cluster.sessions.allow_for_stall(cluster.now);
    }
    cluster.now += Duration::from_secs(1);
    cluster.beat(1);
    assert_eq!(cluster.decide(Upkeep).records.len(), 2 + 5000);
}

#[test]
fn replicas_have_a_limit_of_their_own() {
    let cluster = &mut Cluster::of(121, &[]);
    assert_eq!(cluster.create(&[topic("t", 10_000, 121)])[0].error_code, E::POLICY_VIOLATION);
}
