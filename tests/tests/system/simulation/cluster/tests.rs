//! `KLAMM_SEED` is the first seed, and `KLAMM_SEEDS` how many to run.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use klamm_cluster::replica::sabotage::Sabotage;
use parking_lot::Mutex;
use rand::SeedableRng;
use rand::rngs::StdRng;

use super::faults::Fault;
use super::plan::Plan;
use super::{Run, logging, simulate};
use crate::simulation::number;

/// A run of this many seeds has met every kind of fault.
const THOROUGH_SEEDS: u64 = 200;
const MAX_FAILURES: usize = 20;

/// Each run has a thread of its own, since read buffers are kept for each thread.
fn run(seed: u64, sabotage: Option<Sabotage>) -> Result<Run, String> {
    let run = move || {
        let _log = logging::start();
        sabotage.into_iter().for_each(Sabotage::commit);
        simulate(seed)
    };
    let thread = thread::Builder::new().name(format!("KLAMM_SEED={seed}")).spawn(run).unwrap();
    thread.join().map_err(|panic| match panic.downcast::<String>() {
        Ok(message) => *message,
        Err(other) => other.downcast_ref::<&str>().copied().unwrap_or_default().to_owned(),
    })
}

#[test]
fn what_was_acknowledged_survives_and_the_cluster_recovers() {
    let (first, count) = (number("KLAMM_SEED", 0), number("KLAMM_SEEDS", 4));
    assert!(count > 0, "KLAMM_SEEDS must be at least 1");
    let (taken, failures) = (AtomicU64::new(0), Mutex::new(BTreeMap::new()));
    let passed = Mutex::new(Vec::new());
    let work = || {
        let steps = std::iter::repeat_with(|| taken.fetch_add(1, Relaxed));
        for step in steps.take_while(|step| *step < count && failures.lock().len() < MAX_FAILURES) {
            let seed = first.wrapping_add(step);
            match run(seed, None) {
                Ok(run) => passed.lock().push(run),
                Err(why) => drop(failures.lock().insert(seed, why)),
            }
        }
    };
    let threads = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));

    let (passed, mut faults) = (passed.into_inner(), BTreeMap::<Fault, usize>::new());
    for (fault, times) in passed.iter().flat_map(|run| &run.faults) {
        *faults.entry(*fault).or_default() += times;
    }
    let records: usize = passed.iter().map(|run| run.records).sum();
    let transfers: usize = passed.iter().map(|run| run.transfers).sum();
    let seconds = passed.iter().map(|run| run.duration).sum::<u64>() / 1000;
    println!(
        "{} seeds passed: {seconds} s, {records} records, {transfers} transfers, {faults:?}",
        passed.len()
    );
    let failures = failures.into_inner();
    assert!(failures.is_empty(), "repeat each with KLAMM_SEED and KLAMM_SEEDS=1: {failures:#?}");
    assert!(
        records > 0
            && (count < THOROUGH_SEEDS || transfers > 0 && faults.len() == Fault::ALL.len())
    );
}

#[test]
fn a_seed_replays_exactly() {
    let (first, count) = (number("KLAMM_SEED", 0), number("KLAMM_SEEDS", 4));
    let mut earlier = None;
    for seed in (0..count.div_ceil(50).max(2)).map(|step| first.wrapping_add(step)) {
        let once = run(seed, None).unwrap();
        assert_eq!(run(seed, None).unwrap(), once, "seed {seed}");
        assert_ne!(earlier.replace(once.fingerprints.clone()), Some(once.fingerprints));
    }
}

/// Some early seed must show a broken promise, and then pass with the rule mended.
fn check_caught(sabotage: Sabotage) {
    let signs = ["was lost", "changed", "went back", "differ", "doubled or moved"];
    let is_caught = |seed: &u64| {
        run(*seed, Some(sabotage)).is_err_and(|why| signs.iter().any(|sign| why.contains(sign)))
    };
    // Seeds with transactions take longer, and have their faults further apart.
    let is_plain = |seed: &u64| !Plan::new(&mut StdRng::seed_from_u64(*seed)).has_transactions;
    let seed = (0..200).filter(is_plain).find(is_caught).expect("no seed caught it");
    run(seed, None).unwrap();
}

#[test]
fn a_broken_truncation_rule_is_caught() {
    check_caught(Sabotage::Truncation);
}

#[test]
fn a_broken_watermark_rule_is_caught() {
    check_caught(Sabotage::Watermark);
}
