//! The same seeded records through both libraries' test drivers. Every update must be the same, with
//! its timestamp, and in the same order.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use anyhow::{Result, ensure};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::interop::process::Process;
use crate::peers::{Built, Java};

const RECORDS: usize = 300;
/// The results of each topology, all of which must have records.
const OUTPUTS: usize = 44;
/// As many as one run of the programs gets, so that it ends in good time.
const SEEDS_AT_ONCE: u64 = 6;

fn case(seed: u64, script: &mut String) -> Result<()> {
    let random = &mut StdRng::seed_from_u64(seed);
    let (size, grace) = (random.random_range(4..30), [0, 5, 25][seed as usize % 3]);
    let (advance, gap) = (random.random_range(size / 4..size), random.random_range(1..15));
    let before = random.random_range(1..20);
    let after = if seed.is_multiple_of(2) { before } else { random.random_range(0..20) };
    writeln!(script, "{seed} {size} {advance} {grace} {gap} {before} {after}")?;
    let mut now: i64 = 0;
    for number in 0..RECORDS {
        let topics = ["left", "left", "left", "left", "right", "right", "a", "b", "global"];
        let topic = topics.choose(random).expect("there are topics");
        let keys = ["k1", "k1", "k2", "k2", "k3", "k3", "k", "k11", "null"];
        let key = keys.choose(random).expect("there are keys");
        let value = format!("{number}v{}", random.random_range(0..4));
        let value = if random.random_ratio(1, 7) { "null" } else { &value };
        now += if random.random_ratio(1, 40) { 40 } else { random.random_range(0..3) };
        // In order, a little out of order, or perhaps too late.
        let most = *[0, 0, 10, 10, 70].choose(random).expect("there are delays");
        writeln!(script, "{topic} {key} {value} {}", (now - random.random_range(0..=most)).max(0))?;
    }
    Ok(writeln!(script)?)
}

/// By output and seed.
fn sorted(lines: &[String]) -> BTreeMap<Vec<&str>, Vec<&str>> {
    let mut results = BTreeMap::<_, Vec<_>>::new();
    for line in lines {
        results.entry(line.split(' ').take(2).collect()).or_default().push(line.as_str());
    }
    results
}

pub(super) fn run(seeds: u64) -> Result<()> {
    let (java, built) = (Java::streams()?, Built::for_tests()?);
    let (mut outputs, mut updates) = (BTreeSet::new(), 0);
    for first in (0..seeds).step_by(SEEDS_AT_ONCE as usize) {
        let (mut script, state) = (String::new(), tempfile::tempdir()?);
        (first..seeds.min(first + SEEDS_AT_ONCE)).try_for_each(|seed| case(seed, &mut script))?;
        let mut theirs = java.command("streams.Parity");
        let theirs = Process::run("Kafka Streams", theirs.arg(state.path()), &script)?;
        let ours = Process::run("Klamm", &mut super::program(&built, &["parity"])?, &script)?;
        updates += theirs.len();
        let (theirs, ours, none) = (sorted(&theirs), sorted(&ours), Vec::new());

        // For each output, its first difference.
        let mut differences = BTreeMap::new();
        for name in theirs.keys().chain(ours.keys()) {
            outputs.insert(name[0].to_owned());
            let [theirs, ours] = [&theirs, &ours].map(|side| side.get(name).unwrap_or(&none));
            if let Some(at) = (0..=theirs.len()).find(|&at| theirs.get(at) != ours.get(at)) {
                let (theirs, ours) = (theirs.get(at), ours.get(at));
                differences
                    .entry(name[0])
                    .or_insert(format!("{at}: Java {theirs:?}, Klamm {ours:?}"));
            }
        }
        ensure!(differences.is_empty(), "{}", Vec::from_iter(differences.into_values()).join("\n"));
    }
    ensure!(outputs.len() == OUTPUTS, "{} results have records: {outputs:?}", outputs.len());
    println!("    {updates} updates of {OUTPUTS} results are the same, over {seeds} seeds");
    Ok(())
}
