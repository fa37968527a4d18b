//! The client's own test suite, on the stage's broker.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::interop::stage::Stage;

/// The tests that are ignored elsewhere, since Klamm's broker does not serve their requests.
const KAFKA_ONLY: &str = "apache_kafka::";

pub(super) fn passes(stage: &Stage, _: &str) -> Result<()> {
    // The tests under `faults` start brokers of their own.
    run(stage, &["--skip", "faults::", "--skip", KAFKA_ONLY])
}

pub(super) fn cluster_admin(stage: &Stage, _: &str) -> Result<()> {
    run(stage, &["--ignored", KAFKA_ONLY])
}

fn run(stage: &Stage, selection: &[&str]) -> Result<()> {
    let mut suite = Command::new(stage.built.path("test", "suite")?);
    // The tests mostly wait.
    suite.args(selection).args(["--test-threads", "4", "--format", "terse"]);
    suite.env("KLAMM_TEST_BOOTSTRAP", &stage.address);
    let output = crate::peers::run(suite.current_dir(crate::root().join("crates/klamm")))?;
    let summary = output.lines().find(|line| line.starts_with("test result: ok."));
    let summary = summary.unwrap_or_default();
    ensure!(summary.contains(" 0 ignored") && !summary.contains(" 0 passed"), "{output}");
    println!("    {summary}");
    Ok(())
}
