//! `cargo xtask chaos`: three real nodes under faults, while two clients produce and consume,
//! with and without transactions.
//!
//! The command builds the programs and then runs itself again in namespaces of its own, where it
//! may cut links and fill disks without touching the machine.

mod audit;
mod checker;
mod clients;
mod faults;
mod lab;
mod plan;
mod stored;
mod tellers;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::peers::{self, Built, Cluster, Jars, Java, KAFKA_VERSION, Klamm, Software};
use checker::History;
use clients::{Clients, PARTITIONS, TOPIC};
use faults::Victims;
use lab::Lab;
use plan::{Kind, ROUND};
use tellers::{BANK, Tellers};

/// Timeouts short enough that a fault of a second or two outlasts them, and logs that roll.
const SETTINGS: &[(&str, &str)] = &[
    ("broker.heartbeat.interval.ms", "150"),
    ("broker.session.timeout.ms", "900"),
    ("controller.quorum.election.timeout.ms", "300"),
    ("controller.quorum.request.timeout.ms", "800"),
    ("group.initial.rebalance.delay.ms", "0"),
    ("leader.imbalance.check.interval.seconds", "3"),
    ("log.segment.bytes", "1048576"),
    ("min.insync.replicas", "2"),
    ("offsets.topic.num.partitions", "3"),
    ("offsets.topic.replication.factor", "3"),
    ("replica.fetch.wait.max.ms", "200"),
    ("replica.lag.time.max.ms", "1000"),
    ("replica.socket.timeout.ms", "1000"),
    ("transaction.state.log.num.partitions", "3"),
    ("transaction.state.log.replication.factor", "3"),
];

/// More would outgrow the nodes' disks, which are in memory.
const MAX_FAULTS: i64 = 2000;

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// How many faults to make. The default is one of each kind.
    #[arg(long, default_value_t = ROUND as u16)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=MAX_FAULTS))]
    faults: u16,
    /// Chooses the faults, their order and their lengths. The default is a random one.
    #[arg(long)]
    seed: Option<u64>,
    /// Make only faults of this kind. May be repeated.
    #[arg(long, value_name = "KIND")]
    only: Vec<Kind>,
    /// Run optimised programs, under four times the load.
    #[arg(long)]
    release: bool,
    /// For the second run: the namespaces of the first, the broker and the client.
    #[arg(long, hide = true, num_args = 3)]
    inside: Vec<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    if let [outside, broker, client] = &options.inside[..] {
        return run_inside(options, &Lab::build(outside)?, broker, client);
    }
    let mut again = lab::enter()?;
    let (broker, client) = if options.release {
        (Built::release("klamm-cli")?, Built::release("klamm-interop")?)
    } else {
        Built::for_tests().map(|built| (built.clone(), built))?
    };
    // There is no network inside.
    Jars::fetch(KAFKA_VERSION)?;
    again.arg(std::env::current_exe()?).args(std::env::args_os().skip(1)).arg("--inside");
    again.args([lab::namespaces()?, broker.path("bin", "klamm")?]);
    let status = again.arg(client.path("bin", "interop-client")?).status()?;
    ensure!(status.success(), "the fault run failed");
    Ok(())
}

fn run_inside(options: &Options, lab: &Lab, broker: &Path, client: &Path) -> Result<()> {
    let seed = options.seed.unwrap_or_else(rand::random);
    println!("seed {seed}");
    let java = Java::compile(Jars::fetch(KAFKA_VERSION)?)?;
    let software = Software::Klamm(Klamm::at(broker.to_owned()));
    let mut cluster = Cluster::start_at(lab.places(), software, SETTINGS)?;
    cluster.ids().for_each(|id| println!("node {id} logs to {}", cluster.log(id).display()));
    let leaders: Vec<i32> = cluster.ids().cycle().take(PARTITIONS).collect();
    cluster.create_topic(TOPIC, &leaders)?;
    cluster.create_topic(BANK, &leaders[..audit::ACCOUNTS])?;
    let pause_ms = if options.release { 10 } else { 40 };
    let clients = Clients::start(client, &java, &cluster.bootstrap(), pause_ms)?;
    let tellers = Tellers::start(client, &java, &cluster.bootstrap(), pause_ms)?;

    let outcome = endure(options, seed, lab, &mut cluster, clients, tellers);
    if outcome.is_err() {
        let kept = tempfile::Builder::new().prefix("").tempdir_in(peers::folder("chaos")?)?.keep();
        drop(cluster);
        lab.copy_disks(&kept)?;
        println!("the nodes' data is kept in {}", kept.display());
    }
    outcome.with_context(|| format!("with --seed {seed}"))
}

fn endure(
    options: &Options,
    seed: u64,
    lab: &Lab,
    cluster: &mut Cluster,
    mut clients: Clients,
    mut tellers: Tellers,
) -> Result<()> {
    let (mut victims, started) = (Victims::new(cluster, lab), Instant::now());
    victims.until_recovered(&mut clients)?;
    tellers.until_all_commit()?;
    for round in plan::rounds(seed, options.faults.into(), &options.only) {
        for fault in round {
            println!("{} {fault}", clock());
            victims.inflict(&fault).with_context(|| format!("in {fault}"))?;
            clients.until_any_write().with_context(|| format!("after {fault}"))?;
        }
        victims.until_recovered(&mut clients).context("the cluster does not recover")?;
        tellers.until_all_commit().context("transactions do not recover")?;
    }
    let (producers, consumers) = clients.finish()?;
    let reports = tellers.finish()?;
    victims.until_whole()?;
    cluster.ids().try_for_each(|id| cluster.kill(id))?;
    let replicas = cluster.ids().map(|id| stored::read(cluster.data_dir(id)));
    let history = History { producers, consumers, replicas: replicas.collect::<Result<_>>()? };

    let ledgers = cluster.ids().map(|id| stored::ledger(cluster.data_dir(id)));
    let ledgers: Vec<_> = ledgers.collect::<Result<_>>()?;

    let mut anomalies = checker::check(&history);
    audit::audit(&reports, &ledgers, &mut anomalies);
    for (name, report) in &reports {
        report.failures.iter().for_each(|why| println!("a transfer of {name} failed: {why}"));
    }
    for (anomaly, cases) in &anomalies {
        println!("{anomaly:?}: {} times, first {}", cases.len(), cases[0]);
    }
    ensure!(anomalies.is_empty(), "the history has anomalies");
    let records: usize = history.producers.values().map(Vec::len).sum();
    println!(
        "{} faults in {} s: all {records} records were acknowledged, are on every replica once \
         and in order, and were read by both clients",
        options.faults,
        started.elapsed().as_secs()
    );
    println!(
        "{} transfers are committed and keep their total, none of {} aborted records was read, and \
         no transaction is open",
        ledgers[0].committed[0].len(),
        ledgers[0].aborted
    );
    Ok(())
}

/// The time of day, as the nodes' logs give it.
fn clock() -> String {
    let now = peers::now_ms();
    let (seconds, ms) = (now / 1000, now % 1000);
    format!("{:02}:{:02}:{:02}.{ms:03}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60)
}
