//! The client's own test suite, on the stage's broker and under the other group protocol.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::interop::stage::Stage;

/// The tests that are ignored elsewhere, since Klamm's broker does not serve their requests.
const KAFKA_ONLY: &str = "apache_kafka::";
/// These start brokers of their own.
const FAULTS: &str = "faults::";
/// These choose `group.protocol=consumer` themselves, which needs Kafka 4.0.
const NEW_PROTOCOL: &str = "consumer_protocol::";
/// In these no consumer joins a group, or only by the classic protocol, so they need no second run.
/// Any other module gets one.
const WITHOUT_MEMBERS: [&str; 14] = [
    "admin::",
    "admin_groups::",
    "admin_records::",
    "admin_topics::",
    "faults::cluster::",
    "faults::logins::",
    "faults::refusals::",
    "faults::rules::",
    "producer::",
    "producer_stages::",
    "quotas::",
    "streams::",
    "faults::transactions::",
    "transactions::producing::",
];

pub(super) fn passes(stage: &Stage, _: &str) -> Result<()> {
    run(suite(stage, &[FAULTS, KAFKA_ONLY, NEW_PROTOCOL])?
        .env("KLAMM_TEST_BOOTSTRAP", &stage.address))
}

pub(super) fn cluster_admin(stage: &Stage, _: &str) -> Result<()> {
    run(suite(stage, &[])?
        .args(["--ignored", KAFKA_ONLY])
        .env("KLAMM_TEST_BOOTSTRAP", &stage.address))
}

pub(super) fn consumer_protocol(stage: &Stage, _: &str) -> Result<()> {
    run(second_run(stage, FAULTS)?.env("KLAMM_TEST_BOOTSTRAP", &stage.address))
}

/// Each test has a cluster of its own, as under `cargo test`, which has run those that it skips.
pub(super) fn consumer_protocol_on_klamm(stage: &Stage, _: &str) -> Result<()> {
    run(second_run(stage, NEW_PROTOCOL)?.env_remove("KLAMM_TEST_BOOTSTRAP"))
}

fn second_run(stage: &Stage, skipped: &str) -> Result<Command> {
    let mut suite = suite(stage, &[&WITHOUT_MEMBERS[..], &[KAFKA_ONLY, skipped]].concat())?;
    suite.env("KLAMM_TEST_GROUP_PROTOCOL", "consumer");
    Ok(suite)
}

fn suite(stage: &Stage, skipped: &[&str]) -> Result<Command> {
    let mut suite = Command::new(stage.built.path("test", "suite")?);
    // The tests mostly wait.
    suite.args(["--test-threads", "4", "--format", "terse"]);
    suite.args(skipped.iter().flat_map(|name| ["--skip", name]));
    suite.env_remove("KLAMM_TEST_GROUP_PROTOCOL").current_dir(crate::root().join("crates/klamm"));
    Ok(suite)
}

fn run(suite: &mut Command) -> Result<()> {
    let output = crate::peers::run(suite)?;
    let summary = output.lines().find(|line| line.starts_with("test result: ok."));
    let summary = summary.unwrap_or_default();
    ensure!(summary.contains(" 0 ignored") && !summary.contains(" 0 passed"), "{output}");
    println!("    {summary}");
    Ok(())
}
