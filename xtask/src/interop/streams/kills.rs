//! Three processes count words exactly-once, while they and the three brokers are killed at random.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rand::RngExt;
use rand::seq::SliceRandom;

use crate::interop::process::{Process, eventually};
use crate::peers::{Built, Cluster, Klamm, Software};

/// So that what a dead process leaves behind is soon noticed.
const SETTINGS: &[(&str, &str)] = &[
    ("group.initial.rebalance.delay.ms", "0"),
    ("group.min.session.timeout.ms", "1000"),
    ("log.cleaner.backoff.ms", "200"),
    ("offsets.topic.num.partitions", "3"),
    ("transaction.state.log.num.partitions", "3"),
];

#[derive(Clone, Copy, Debug)]
enum Victim {
    Counter,
    CounterAndItsDisk,
    Broker,
    CounterAndBroker,
}

pub(super) fn run(kills: usize) -> Result<()> {
    let built = Built::for_tests()?;
    let mut cluster = Cluster::start(Software::Klamm(Klamm::among(&built)?), SETTINGS)?;
    let mut story = Vec::new();
    let outcome = count(&built, &mut cluster, kills, &mut story);
    let logs = Vec::from_iter(cluster.ids().map(|id| cluster.log(id).display().to_string()));
    let words = outcome.with_context(|| format!("after {story:?}, with the logs {logs:?}"))?;
    println!("    {words} words are counted exactly, through {kills} rounds of kills");
    Ok(())
}

fn count(
    built: &Built,
    cluster: &mut Cluster,
    kills: usize,
    story: &mut Vec<String>,
) -> Result<String> {
    let (address, home, random) = (cluster.bootstrap(), tempfile::tempdir()?, &mut rand::rng());
    let mut feeder =
        Process::spawn("the feeder", &mut super::program(built, &["feed", &address])?)?;
    feeder.await_line("ready")?;
    let state = |index: usize| home.path().join(index.to_string());
    let start = |index: usize| {
        let mut command = super::program(built, &["count", &address])?;
        Process::spawn(&format!("process {index}"), command.arg(state(index)))
    };
    let mut processes = (0..3).map(start).collect::<Result<Vec<_>>>()?;

    use Victim::*;
    let mut victims = [Counter, CounterAndItsDisk, Broker, CounterAndBroker];
    for round in 0..kills {
        await_commits(&mut processes)?;
        // Anywhere in the cycle of commits.
        std::thread::sleep(Duration::from_millis(random.random_range(0..300)));
        if round.is_multiple_of(victims.len()) {
            victims.shuffle(random);
        }
        let victim = victims[round % victims.len()];
        let (index, broker) = (random.random_range(0..3), random.random_range(cluster.ids()));
        story.push(format!("{victim:?} {index}/{broker}"));
        let kills_broker = matches!(victim, Broker | CounterAndBroker);
        if kills_broker {
            cluster.kill(broker)?;
        }
        if !matches!(victim, Broker) {
            processes.remove(index).ensure_running()?;
            if matches!(victim, CounterAndItsDisk) {
                std::fs::remove_dir_all(state(index))?;
            }
            processes.insert(index, start(index)?);
        }
        if kills_broker {
            await_commits(&mut processes)?;
            cluster.restart(broker)?;
        }
    }
    let last_words = |all: &[_]| String::from_iter(all.iter().map(Process::last_words));
    feeder.finish().with_context(|| last_words(&processes))?;
    processes.iter_mut().try_for_each(Process::ensure_running)?;
    cluster.ensure_running()?;
    feeder.await_line("exact ")
}

/// Waits until every process has committed more work.
fn await_commits(processes: &mut [Process]) -> Result<()> {
    let before = Vec::from_iter(processes.iter().map(|process| process.stdout().len()));
    for (process, before) in processes.iter_mut().zip(before) {
        let has_committed = || {
            let is_over = process.ensure_running().is_err() || process.stdout().len() > before + 1;
            ensure!(is_over, "a process commits nothing{}", process.last_words());
            Ok(())
        };
        eventually(has_committed)?;
        process.ensure_running()?;
    }
    Ok(())
}
