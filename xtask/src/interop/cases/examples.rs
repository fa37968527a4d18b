//! The examples in `crates/klamm/examples`. Each takes the broker's address as its argument.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Case, case};
use crate::interop::client::Client;
use crate::interop::process::Process;
use crate::interop::record::Record;
use crate::interop::stage::Stage;

/// What the examples that consume read.
const TOPIC: &str = "orders";

pub(super) fn all() -> Result<Vec<Case>> {
    let mut names = Vec::new();
    for entry in crate::root().join("crates/klamm/examples").read_dir()? {
        let path = entry?.path();
        names.push(path.file_stem().context("a file has a name")?.display().to_string());
    }
    names.sort();
    let case_of = |example: String| {
        case(&format!("examples/{example}"), move |stage, _| reads_or_writes(stage, &example))
    };
    Ok(names.into_iter().map(case_of).collect())
}

/// An example must succeed, and either print a record that was there or add one.
fn reads_or_writes(stage: &Stage, example: &str) -> Result<()> {
    let create = format!("--create --if-not-exists --topic {TOPIC} --partitions 3");
    stage.tool("TopicCommand", &create)?;
    let value = format!("a record for {example}");
    let record = Record { value: Some(value.clone()), ..Record::at(0, 0) };
    Client::FranzGo.produce(stage, TOPIC, &[record])?;
    let before = records_written(stage)?;

    let folder = tempfile::tempdir()?;
    let mut command = Command::new(stage.built.path("example", example)?);
    let lines = Process::run(example, command.arg(&stage.address).current_dir(&folder), "")?;

    let has_read = lines.iter().any(|line| line.contains(&value));
    ensure!(has_read || records_written(stage)? > before, "it neither read nor wrote: {lines:?}");
    Ok(())
}

fn records_written(stage: &Stage) -> Result<u64> {
    let ends = stage.tool("GetOffsetShell", "--exclude-internal-topics")?.stdout;
    ends.lines().map(|line| Ok(line.rsplit_once(':').context("no offset")?.1.parse::<u64>()?)).sum()
}
