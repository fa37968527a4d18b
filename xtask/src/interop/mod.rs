//! Tests Klamm against Apache Kafka, its tools and other people's clients. See `interop/README.md`.

mod acls;
mod cases;
mod client;
mod cluster;
mod console;
mod differential;
mod member;
mod programs;
mod record;
mod security;
mod stage;
mod stored;
mod streams;
mod tally;
mod tools;
mod twins;

use std::net::SocketAddr;

use anyhow::{Context, Result, anyhow, ensure};

use crate::peers::{self, Broker, Built, CHEAP_JVM, Jars, Java, Kafka, Klamm, Program, process};
use cases::{Case, ON_KAFKA};
pub(crate) use console::screenshots;
use stage::Stage;
use tally::Tally;

/// What both brokers are started with, so that tests need not wait.
const SETTINGS: &[(&str, &str)] = &[
    ("group.consumer.heartbeat.interval.ms", "300"),
    ("group.consumer.min.heartbeat.interval.ms", "300"),
    ("group.initial.rebalance.delay.ms", "0"),
    ("log.cleaner.backoff.ms", "200"),
];

/// For the client suite under `group.protocol=consumer`, where the broker sets the pace.
const QUICK_GROUPS: &[(&str, &str)] = &[
    ("group.consumer.heartbeat.interval.ms", "50"),
    ("group.consumer.min.heartbeat.interval.ms", "50"),
    ("group.consumer.assignment.interval.ms", "0"),
];

#[derive(clap::Args, Debug)]
pub(crate) struct Options {
    /// Run only the cases whose names start with this, such as `differential/fetch` or `tools`.
    #[arg(default_value = "")]
    filter: String,
    /// The broker to test. A second Kafka shows whether the tests themselves are sound.
    #[arg(long, value_enum, default_value_t = Subject::Klamm)]
    against: Subject,
    /// Compare with the Apache Kafka that runs at this address, and start none.
    #[arg(long, value_name = "IP:PORT")]
    kafka: Option<SocketAddr>,
    /// Test the broker that runs at this address, and start none. For differential cases only.
    #[arg(long, value_name = "IP:PORT")]
    klamm: Option<SocketAddr>,
    /// The release of Apache Kafka, from 2.8.2 on, that the `on-kafka` cases run on.
    #[arg(long, value_name = "VERSION", default_value = peers::KAFKA_VERSION)]
    kafka_version: String,
    /// Print Kafka's replies in the differential cases.
    #[arg(long)]
    transcript: bool,
    /// How many seeded inputs `streams/parity` compares.
    #[arg(long, default_value_t = 6)]
    seeds: u64,
    /// How many rounds of kills `streams/kills` has.
    #[arg(long, default_value_t = 4)]
    kills: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Subject {
    Klamm,
    Kafka,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut tally = Tally::default();
    let finished = run_selected(options, &mut tally);
    println!("{tally}");
    finished.context("the run could not go on")?;
    ensure!(!tally.is_empty(), "no case's name starts with {:?}", options.filter);
    if tally.failed() > 0 {
        std::process::exit(1);
    }
    Ok(())
}

fn run_selected(options: &Options, tally: &mut Tally) -> Result<()> {
    let mut cases = cases::all()?;
    cases.retain(|case| case.name.starts_with(&options.filter));
    ensure!(
        cases.is_empty() || options.klamm.is_none(),
        "with --klamm, name differential cases: the others read the broker's files"
    );
    if !cases.is_empty() {
        use Program::*;
        peers::require(&[Java, Maven, Go, Python, Kcat])?;
    }
    let java = Java::compile(Jars::fetch(peers::KAFKA_VERSION)?)?;

    // The differential cases change brokers' settings, so they have brokers of their own.
    if differential::is_selected(&options.filter) {
        differential::run(&java, options, tally)?;
    }
    let (on_kafka, on_subject): (Vec<_>, Vec<_>) =
        cases.into_iter().partition(|case| case.name.starts_with(ON_KAFKA));
    if !on_subject.is_empty() {
        let mut stage = Stage::new(&java, || start(options.against, &java.jars))?;
        run_cases(&mut stage, &on_subject, tally)?;
        tally.report("shutdown/after-clients", stage.broker.stop());
    }
    if !on_kafka.is_empty() {
        let jars = Jars::fetch(&options.kafka_version)?;
        let mut stage = Stage::new(&java, || {
            Kafka::format(&jars, &[SETTINGS, QUICK_GROUPS].concat())?.start(CHEAP_JVM)
        })?;
        println!("on Apache Kafka {}:", options.kafka_version);
        run_cases(&mut stage, &on_kafka, tally)?;
    }

    acls::run(&java, options, tally)?;
    cluster::run(&java, options, tally)?;
    console::run(options, tally);
    programs::run(&java, options, tally)?;
    security::run(&java, options, tally)?;
    streams::run(options, tally);
    Ok(())
}

fn run_cases(stage: &mut Stage, cases: &[Case], tally: &mut Tally) -> Result<()> {
    let failed_before = tally.failed();
    for case in cases {
        let outcome = if stage.broker.has_ended()? {
            Err(anyhow!("the broker has ended"))
        } else {
            (case.run)(stage, &case.name.replace('/', "-"))
        };
        tally.report(&case.name, outcome);
    }
    if tally.failed() > failed_before {
        println!("the broker's log: {}", stage.broker.log().display());
    }
    Ok(())
}

fn start(subject: Subject, jars: &Jars) -> Result<Broker> {
    match subject {
        Subject::Klamm => Klamm::among(&Built::for_tests()?)?.start(SETTINGS),
        Subject::Kafka => Kafka::format(jars, SETTINGS)?.start(CHEAP_JVM),
    }
}
