//! Which faults a seed stands for.

use std::fmt;
use std::time::Duration;

use clap::ValueEnum;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::lab::NODES;

/// How many kinds there are.
pub(super) const ROUND: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(super) enum Kind {
    /// `kill -9` of one node.
    Kill,
    /// `kill -9` of all three.
    KillAll,
    /// SIGSTOP, and later SIGCONT.
    Pause,
    /// `kill -9`, and a start on an empty disk.
    Wipe,
    FullDisk,
    RollingRestart,
    /// No packet passes between one node and the others. Clients still reach all.
    Isolate,
    /// No packet passes between two nodes. The third reaches both.
    CutLink,
    /// A node's packets do not reach the others, or theirs do not reach it.
    OneWayPackets,
    /// A node cannot call the others, or they cannot call it. Calls the other way work.
    OneWayCalls,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Target {
    Node(i32),
    /// Whichever is the active controller by then.
    Controller,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Fault {
    /// From 1.
    pub(super) number: usize,
    pub(super) kind: Kind,
    pub(super) target: Target,
    pub(super) length: Duration,
    /// For a fault that has a direction, whether it is away from the target.
    pub(super) is_outward: bool,
    /// Another node is killed halfway through.
    pub(super) with_kill: bool,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Fault { number, kind, target, length, is_outward, with_kill } = self;
        write!(f, "fault {number}: {kind:?} at {target:?} for {} ms", length.as_millis())?;
        if matches!(kind, Kind::OneWayPackets | Kind::OneWayCalls) {
            f.write_str(if *is_outward { ", outward" } else { ", inward" })?;
        }
        f.write_str(if *with_kill { ", with a kill" } else { "" })
    }
}

/// `count` faults, in rounds that have each kind once. The cluster must be left to recover between
/// rounds, so that only one machine's data is lost at a time.
pub(super) fn rounds(seed: u64, count: usize, only: &[Kind]) -> Vec<Vec<Fault>> {
    let mut random = StdRng::seed_from_u64(seed);
    let mut kinds = Kind::value_variants().to_vec();
    kinds.retain(|kind| only.is_empty() || only.contains(kind));
    let (mut rounds, mut numbers) = (Vec::new(), 1..=count);
    while !numbers.is_empty() {
        kinds.shuffle(&mut random);
        // In turn, from node 1, which founds the quorum.
        let wiped = Target::Node(rounds.len() as i32 % NODES + 1);
        let round = kinds.iter().zip(&mut numbers).map(|(&kind, number)| {
            let target = match random.random_range(0..=NODES) {
                _ if kind == Kind::Wipe => wiped,
                0 => Target::Controller,
                id => Target::Node(id),
            };
            let downs_all = matches!(kind, Kind::KillAll | Kind::RollingRestart);
            // Some end before a timeout does, and more just after.
            let length = Duration::from_millis(match kind {
                _ if downs_all => random.random_range(0..300),
                Kind::Kill | Kind::Wipe => random.random_range(0..1800),
                _ => random.random_range(600..2200),
            });
            let with_kill = !downs_all && random.random_ratio(1, 4);
            Fault { number, kind, target, length, is_outward: random.random(), with_kill }
        });
        rounds.push(round.collect());
    }
    rounds
}
