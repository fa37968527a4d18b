//! The client's own test suite, on the stage's broker.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::interop::stage::Stage;

pub(super) fn passes(stage: &Stage, _: &str) -> Result<()> {
    let mut suite = Command::new(stage.built.path("test", "suite")?);
    // The tests under `faults` start brokers of their own. The rest mostly wait.
    suite.args(["--skip", "faults::", "--test-threads", "4", "--format", "terse"]);
    suite.env("KLAMM_TEST_BOOTSTRAP", &stage.address);
    let output = crate::peers::run(suite.current_dir(crate::root().join("crates/klamm")))?;
    let summary = output.lines().find(|line| line.starts_with("test result: ok."));
    let summary = summary.unwrap_or_default();
    ensure!(summary.contains(" 0 ignored") && !summary.contains(" 0 passed"), "{output}");
    println!("    {summary}");
    Ok(())
}
