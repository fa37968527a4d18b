//! Compares what the clients were told with what the replicas hold in the end.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use crate::peers::Sent;

/// Which record a value belongs to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Value {
    pub(super) producer: String,
    pub(super) number: u64,
}

impl Value {
    pub(super) fn parse(text: &str) -> Result<Value> {
        let mut words = text.split(' ');
        let mut read = || {
            Some(Value { producer: words.next()?.to_owned(), number: words.next()?.parse().ok()? })
        };
        read().with_context(|| format!("nobody sent {text:?}"))
    }
}

/// What a consumer tells.
#[derive(Clone, Debug)]
pub(super) enum Seen {
    Record {
        partition: usize,
        offset: usize,
        value: Value,
    },
    /// After it, the consumer may go back to what it had committed.
    Rebalance,
}

pub(super) type Producers = BTreeMap<String, Vec<Sent>>;
pub(super) type Consumers = BTreeMap<String, Vec<Seen>>;
/// A node's values, by partition and offset.
pub(super) type Replica = Vec<Vec<Value>>;

#[derive(Clone, Debug)]
pub(super) struct History {
    pub(super) producers: Producers,
    pub(super) consumers: Consumers,
    /// Of node 1, 2 and so on, when all were in sync.
    pub(super) replicas: Vec<Replica>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Anomaly {
    /// An acknowledged record is not in its partition.
    Lost,
    /// It is there, but not at the offset that was acknowledged.
    Moved,
    Duplicated,
    /// A record stands behind one that its producer sent later.
    Reordered,
    /// A partition has a record that was not sent to it.
    Invented,
    /// A producer that never gives up was told that a record had failed.
    Failed,
    /// Replicas differ.
    Diverged,
    /// A consumer got a record that is not at that offset in the end.
    Misread,
    /// A consumer passed over a record, or never reached it.
    Skipped,
    /// A consumer went back without a rebalance.
    Repeated,
    /// A transfer that nobody tried to commit was read, or is committed.
    Aborted,
    /// Only a part of a transfer is there, so the total is off; or its offset is not with it.
    Torn,
    /// A transaction is still open.
    Hanging,
}

/// The cases of each anomaly that was found.
pub(super) type Findings = BTreeMap<Anomaly, Vec<String>>;

pub(super) fn check(history: &History) -> Findings {
    let mut findings = Findings::new();
    let mut note = |anomaly, case| findings.entry(anomaly).or_default().push(case);
    let logs = &history.replicas[0];
    for (partition, log) in logs.iter().enumerate() {
        check_writes(partition, log, &history.producers, &mut note);
        for (node, replica) in (1..).zip(&history.replicas) {
            let copy = &replica[partition];
            if copy != log {
                let at = copy.iter().zip(log).take_while(|(a, b)| a == b).count();
                note(Anomaly::Diverged, format!("nodes 1 and {node}, at {partition}@{at}"));
            }
        }
    }
    for (name, seen) in &history.consumers {
        check_reads(name, seen, logs, &mut note);
    }
    findings
}

fn check_writes(
    partition: usize,
    log: &[Value],
    producers: &Producers,
    note: &mut impl FnMut(Anomaly, String),
) {
    let (mut offsets, mut latest) = (BTreeMap::new(), BTreeMap::new());
    for (offset, value) in log.iter().enumerate() {
        if let Some(first) = offsets.get(value) {
            note(Anomaly::Duplicated, format!("{value:?} at {partition}@{first} and {offset}"));
            continue;
        }
        offsets.insert(value, offset);
        if let Some(before) = latest.insert(&value.producer, value.number)
            && before > value.number
        {
            note(Anomaly::Reordered, format!("{value:?} at {partition}@{offset}, after {before}"));
        }
    }

    let mut known = BTreeSet::new();
    for (producer, all) in producers {
        for sent in all.iter().filter(|sent| sent.partition == partition) {
            let value = Value { producer: producer.clone(), number: sent.number };
            match (&sent.outcome, offsets.get(&value)) {
                (Err(why), _) => note(Anomaly::Failed, format!("{value:?}: {why}")),
                (Ok(ack), None) => {
                    note(Anomaly::Lost, format!("{value:?} in {partition}, {ack:?}"))
                }
                (Ok(ack), Some(&at)) if at != ack.offset => {
                    note(Anomaly::Moved, format!("{value:?} at {partition}@{at}, {ack:?}"));
                }
                (Ok(_), Some(_)) => {}
            }
            known.insert(value);
        }
    }
    for (value, offset) in offsets.into_iter().filter(|(value, _)| !known.contains(*value)) {
        note(Anomaly::Invented, format!("{value:?} at {partition}@{offset}"));
    }
}

fn check_reads(name: &str, seen: &[Seen], logs: &Replica, note: &mut impl FnMut(Anomaly, String)) {
    #[derive(Clone, Default)]
    struct Place {
        next: usize,
        furthest: usize,
        has_rebalanced: bool,
    }
    let mut places = vec![Place::default(); logs.len()];
    for event in seen {
        let &Seen::Record { partition, offset, ref value } = event else {
            places.iter_mut().for_each(|place| place.has_rebalanced = true);
            continue;
        };
        let Place { next, furthest, has_rebalanced } = places[partition];
        let case =
            || format!("{name} read {value:?} at {partition}@{offset}, when {next} was next");
        if logs[partition].get(offset) != Some(value) {
            note(Anomaly::Misread, case());
        }
        if offset > if has_rebalanced { furthest } else { next } {
            note(Anomaly::Skipped, case());
        } else if offset < next && !has_rebalanced {
            note(Anomaly::Repeated, case());
        }
        let next = offset + 1;
        places[partition] = Place { next, furthest: furthest.max(next), has_rebalanced: false };
    }
    for (partition, (Place { furthest, .. }, log)) in places.into_iter().zip(logs).enumerate() {
        if furthest < log.len() {
            note(Anomaly::Skipped, format!("{name} stopped at {partition}@{furthest}"));
        }
    }
}
