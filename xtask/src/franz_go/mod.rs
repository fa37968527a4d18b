//! franz-go's own integration tests, on three nodes of Apache Kafka and of Klamm.

mod suite;
mod verdicts;

use std::fs::File;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::peers::process::eventually;
use crate::peers::{self, Built, CHEAP_JVM, Cluster, Jars, KAFKA_VERSION, Klamm, Software};
use suite::Suite;
use verdicts::{Verdict, Verdicts};

/// These pass on Apache Kafka, so the short form need not start one.
const SHORT: [&str; 3] = ["TestGroupETL", "TestTxnEtl", "TestGroupSimple"];
const USER: (&str, &str) = ("franz", "secret");

const SETTINGS: &[(&str, &str)] = &[
    ("group.initial.rebalance.delay.ms", "0"),
    ("group.consumer.heartbeat.interval.ms", "500"),
    ("group.consumer.min.heartbeat.interval.ms", "500"),
];

const SCRAM: &[(&str, &str)] = &[
    ("listeners", "{listeners},SASL_PLAINTEXT://{spare}"),
    (
        "listener.security.protocol.map",
        "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT",
    ),
    ("sasl.enabled.mechanisms", "SCRAM-SHA-256"),
    (
        "listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config",
        "org.apache.kafka.common.security.scram.ScramLoginModule required;",
    ),
];

#[derive(clap::Args, Debug)]
pub(crate) struct Options {
    /// Run only the tests of groups and transactions, on Klamm alone, and require that all pass.
    #[arg(long)]
    short: bool,
    /// Run only the tests whose names contain this.
    #[arg(default_value = "")]
    filter: String,
    /// The records that go through each chain of groups [default: 10000, or 2000 if short]
    #[arg(long)]
    records: Option<u32>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let suite = Suite::build()?;
    let (shares, mut tests): (Vec<_>, Vec<_>) =
        suite.tests.iter().map(String::as_str).partition(|name| name.contains("Share"));
    if options.short {
        ensure!(SHORT.iter().all(|name| tests.contains(name)), "franz-go lacks one of {SHORT:?}");
        tests = SHORT.to_vec();
    } else {
        println!("left out, since they need share groups: {}", shares.join(", "));
    }
    tests.retain(|name| name.contains(&options.filter));
    ensure!(!tests.is_empty(), "no test's name contains {:?}", options.filter);

    let klamm = Software::Klamm(Klamm::among(&Built::for_tests()?)?);
    let jars = Jars::fetch(KAFKA_VERSION)?;
    let run_on = |name: &str, software| -> Result<Verdicts> {
        let verdicts = run_on(software, &jars, &suite, &tests, options)?;
        println!("{name}: {verdicts}");
        Ok(verdicts)
    };
    let on_kafka = Software::Kafka(jars.clone(), CHEAP_JVM);
    let on_kafka = (!options.short).then(|| run_on("Apache Kafka", on_kafka)).transpose()?;
    let on_klamm = run_on("Klamm", klamm)?;

    let required = match &on_kafka {
        Some(verdicts) => verdicts.named(Verdict::Passed),
        None => on_klamm.names(),
    };
    ensure!(!required.is_empty(), "no test passes on Apache Kafka");
    let passed = on_klamm.named(Verdict::Passed);
    let short = Vec::from_iter(required.iter().filter(|name| !passed.contains(name)));
    ensure!(short.is_empty(), "these do not pass on Klamm: {short:?}");
    println!("franz-go: all {} that must pass on Klamm do", required.len());
    Ok(())
}

fn run_on(
    software: Software,
    jars: &Jars,
    suite: &Suite,
    tests: &[&str],
    options: &Options,
) -> Result<Verdicts> {
    let has_scram = tests.iter().any(|name| name.contains("SCRAM"));
    let settings = [SETTINGS, Cluster::STEADY, if has_scram { SCRAM } else { &[] }].concat();
    let mut cluster = Cluster::start(software, &settings)?;
    let mut command = Command::new(&suite.program);
    // The caller's would name other brokers.
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"KGO_") {
            command.env_remove(name);
        }
    }
    if has_scram {
        add_user(jars, &cluster)?;
        command.env("KGO_TEST_SCRAM_SEEDS", cluster.spare_address(1).to_string());
        command.env("KGO_TEST_SCRAM", format!("{}:{}", USER.0, USER.1));
    }
    let records = options.records.unwrap_or(if options.short { 2000 } else { 10_000 });
    command.env("KGO_SEEDS", cluster.bootstrap()).env("KGO_TEST_RF", "3");
    command.env("KGO_TEST_RECORDS", records.to_string());
    if options.short {
        command.env("KGO_TEST_MAX_TOPIC_PARTS", "7");
    }
    command.args(["-test.v", "-test.parallel=2", "-test.timeout=40m"]);
    command.arg(format!("-test.run=^({})$", tests.join("|")));
    // The clients log to standard error, and the verdicts go to standard output.
    let [report, clients] =
        ["tests.log", "clients.log"].map(|end| cluster.log(1).with_extension(end));
    let status = command.stdout(File::create(&report)?).stderr(File::create(&clients)?).status()?;
    cluster.ensure_running()?;
    let output = std::fs::read_to_string(&report)?;
    // Otherwise a run that is cut short on Kafka would ask little of Klamm.
    let has_ended = output.lines().any(|line| matches!(line, "PASS" | "FAIL"));
    ensure!(has_ended, "the tests were cut short ({status}): see {report:?} and {clients:?}");
    let verdicts = Verdicts::read(&output, tests);
    let failed = verdicts.named(Verdict::Failed);
    ensure!(status.success() || !failed.is_empty(), "the tests ended with {status}: {clients:?}");
    if !failed.is_empty() {
        println!(
            "the tests' output: {}\nthe clients' log: {}",
            report.display(),
            clients.display()
        );
    }
    Ok(verdicts)
}

fn add_user(jars: &Jars, cluster: &Cluster) -> Result<()> {
    let tool = |action: &[&str]| {
        let mut tool = jars.java(CHEAP_JVM);
        tool.arg("org.apache.kafka.tools.ConfigCommand").args(action);
        tool.args(["--entity-type", "users", "--entity-name", USER.0]);
        peers::run(tool.args(["--bootstrap-server", &cluster.bootstrap()]))
    };
    tool(&["--alter", "--add-config", &format!("SCRAM-SHA-256=[password={}]", USER.1)])?;
    eventually(|| {
        let described = tool(&["--describe"])?;
        ensure!(described.contains("SCRAM-SHA-256"), "the user is not there: {described}");
        Ok(())
    })
}
