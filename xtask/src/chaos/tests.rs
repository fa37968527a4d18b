use std::collections::BTreeSet;

use clap::ValueEnum;

use super::checker::{Anomaly, History, Seen, Value, check};
use super::plan::{Kind, ROUND, Target, rounds};
use crate::peers::{Ack, Sent};

fn value(number: u64) -> Value {
    Value::parse(&format!("p {number} ....")).unwrap()
}

fn read(offset: usize, number: u64) -> Seen {
    Seen::Record { partition: 0, offset, value: value(number) }
}

/// Record `n` was acknowledged at `offsets[n]`. Every replica holds `log`, and it was read once.
fn history(offsets: &[usize], log: &[u64]) -> History {
    let sent = (0..).zip(offsets).map(|(number, &offset)| Sent {
        partition: 0,
        number,
        outcome: Ok(Ack { offset, sent_ms: 0, acked_ms: 0 }),
    });
    let seen = log.iter().enumerate().map(|(offset, &number)| read(offset, number));
    History {
        producers: [("p".into(), sent.collect())].into(),
        consumers: [("c".into(), seen.collect())].into(),
        replicas: vec![vec![log.iter().copied().map(value).collect()]; 3],
    }
}

fn sound() -> History {
    history(&[0, 1, 2], &[0, 1, 2])
}

fn anomalies(history: &History) -> Vec<Anomaly> {
    check(history).into_keys().collect()
}

#[test]
fn each_wrong_log_is_caught_as_what_it_is() {
    assert_eq!(anomalies(&sound()), []);
    for (offsets, log, expected) in [
        (&[0, 1, 2][..], &[0, 1][..], Anomaly::Lost),
        (&[0, 1, 1], &[0, 2], Anomaly::Lost),
        (&[0, 1, 3], &[0, 1, 2], Anomaly::Moved),
        (&[0, 1, 3], &[0, 1, 0, 2], Anomaly::Duplicated),
        (&[0, 2, 1], &[0, 2, 1], Anomaly::Reordered),
        (&[0, 1], &[0, 1, 7], Anomaly::Invented),
    ] {
        assert_eq!(anomalies(&history(offsets, log)), [expected], "{log:?}");
    }
}

#[test]
fn a_record_in_another_partition_is_lost_to_its_own() {
    let mut history = history(&[0], &[]);
    history.replicas.iter_mut().for_each(|replica| replica.push(vec![value(0)]));
    history.consumers.clear();
    assert_eq!(anomalies(&history), [Anomaly::Lost, Anomaly::Invented]);
}

#[test]
fn a_failed_send_is_caught_whether_it_was_written_or_not() {
    for log in [&[0, 1][..], &[0]] {
        let mut history = history(&[0, 1], log);
        history.producers.get_mut("p").unwrap()[1].outcome = Err("refused".into());
        assert_eq!(anomalies(&history), [Anomaly::Failed]);
    }
}

#[test]
fn a_replica_that_is_short_or_differs_is_caught() {
    for other in [&[0, 1][..], &[0, 1, 7], &[0, 1, 2, 3]] {
        let mut history = sound();
        history.replicas[2][0] = other.iter().copied().map(value).collect();
        assert_eq!(anomalies(&history), [Anomaly::Diverged]);
    }
}

#[test]
fn each_wrong_read_is_caught_and_only_a_rebalance_may_go_back() {
    let at = |offset: usize| read(offset, offset as u64);
    for (seen, expected) in [
        (vec![at(0), at(1), Seen::Rebalance, at(0), Seen::Rebalance, at(2)], None),
        (vec![at(0), read(1, 7), at(2)], Some(Anomaly::Misread)),
        (vec![at(0), at(1), at(2), at(3)], Some(Anomaly::Misread)),
        (vec![at(0), at(2)], Some(Anomaly::Skipped)),
        (vec![at(0), Seen::Rebalance, at(2)], Some(Anomaly::Skipped)),
        (vec![at(0), at(1)], Some(Anomaly::Skipped)),
        (vec![Seen::Rebalance, at(0), at(1), at(1), at(2)], Some(Anomaly::Repeated)),
    ] {
        let history = History { consumers: [("c".into(), seen)].into(), ..sound() };
        assert_eq!(anomalies(&history), Vec::from_iter(expected), "{:?}", history.consumers);
    }
}

#[test]
fn a_seed_gives_the_same_rounds_of_each_kind_once() {
    let plan = rounds(7, 2 * ROUND + 3, &[]);
    assert_eq!(plan, rounds(7, 2 * ROUND + 3, &[]));
    assert_ne!(plan, rounds(8, 2 * ROUND + 3, &[]));
    let kinds = plan.iter().map(|round| BTreeSet::from_iter(round.iter().map(|f| f.kind)).len());
    assert_eq!(Vec::from_iter(kinds), [Kind::value_variants().len(), ROUND, 3]);
}

#[test]
fn wipes_come_one_to_a_round_and_reach_every_node() {
    let targets = rounds(7, 3, &[Kind::Wipe, Kind::Wipe]).into_iter().map(|round| round[0].target);
    assert_eq!(Vec::from_iter(targets), [1, 2, 3].map(Target::Node));
}
