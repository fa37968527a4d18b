//! The examples in `crates/klamm/examples`. Most take the broker's address as their argument.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Case, case, streams_examples};
use crate::interop::client::Client;
use crate::interop::process::Process;
use crate::interop::record::Record;
use crate::interop::stage::{PATIENT, Stage};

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
        case(&format!("examples/{example}"), move |stage, _| match example.as_str() {
            "orders" => orders(stage),
            "page_views" => streams_examples::page_views(stage),
            "word_count" => streams_examples::word_count(stage),
            "sqlite" => sqlite(stage),
            _ => reads_or_writes(stage, &example),
        })
    };
    Ok(names.into_iter().map(case_of).collect())
}

/// An example must succeed, and either print a record that was there or add one.
fn reads_or_writes(stage: &Stage, example: &str) -> Result<()> {
    let value = format!("a record for {example}");
    write(stage, TOPIC, &[&value])?;
    let before = records_written(stage)?;

    let folder = tempfile::tempdir()?;
    let mut command = Command::new(stage.built.path("example", example)?);
    let lines = Process::run(example, command.arg(&stage.address).current_dir(&folder), "")?;

    let has_read = lines.iter().any(|line| line.contains(&value));
    ensure!(has_read || records_written(stage)? > before, "it neither read nor wrote: {lines:?}");
    Ok(())
}

/// It prints JSON, dead-letters the rest, and at SIGTERM commits and ends well.
fn orders(stage: &Stage) -> Result<()> {
    const ORDER: &str = r#"{"item":"pears"}"#;
    write(stage, TOPIC, &["no order at all", ORDER])?;
    let folder = tempfile::tempdir()?;
    let settings = folder.path().join("application.properties");
    std::fs::write(&settings, format!("spring.kafka.bootstrap-servers={}\n", stage.address))?;
    let mut command = Command::new(stage.built.path("example", "orders")?);
    let mut example = Process::spawn("orders", command.arg(settings))?;
    example.await_line(ORDER)?;
    example.terminate()?;
    example.finish()?;

    let end = stage.tool("GetOffsetShell", &format!("--topic-partitions {TOPIC}:0"))?.stdout;
    let end = end.trim().rsplit_once(':').context("no offset")?.1.parse()?;
    stage.await_commits("orders", TOPIC, &[end])?;
    let mut list = Command::new(stage.built.path("bin", "klamm")?);
    list.args(["dead-letters", "--list", "--topic", "orders-dlt", "--bootstrap-server"]);
    let letters = Process::run("klamm", list.arg(&stage.address).args(PATIENT), "")?;
    ensure!(letters.iter().any(|line| line == "  value: no order at all"), "{letters:?}");
    Ok(())
}

/// It dies between a write and its commit, and the repeat changes nothing.
fn sqlite(stage: &Stage) -> Result<()> {
    write(stage, "deposits", &["5", "7"])?;
    let folder = tempfile::tempdir()?;
    let start = |flags: &[&str]| {
        let mut command = Command::new(stage.built.path("bin", "sqlite")?);
        Process::spawn("sqlite", command.arg(&stage.address).args(flags).current_dir(&folder))
    };
    let mut first = start(&["--crash"])?;
    first.await_line("deposits-0 at 0: key-0 now has 5")?;
    ensure!(first.finish().is_err(), "it did not crash");

    let second = start(&[])?;
    second.await_line("deposits-0 at 0: seen before, so key-0 still has 5")?;
    second.await_line("deposits-0 at 1: key-0 now has 12")?;
    stage.await_commits("ledger", "deposits", &[2])
}

/// Writes to partition 0.
fn write(stage: &Stage, topic: &str, values: &[&str]) -> Result<()> {
    let create = format!("--create --if-not-exists --topic {topic} --partitions 3");
    stage.tool("TopicCommand", &create)?;
    let record = |value: &&str| Record { value: Some(value.to_string()), ..Record::at(0, 0) };
    Client::FranzGo.produce(stage, topic, &values.iter().map(record).collect::<Vec<_>>())
}

fn records_written(stage: &Stage) -> Result<u64> {
    let ends = stage.tool("GetOffsetShell", "--exclude-internal-topics")?.stdout;
    ends.lines().map(|line| Ok(line.rsplit_once(':').context("no offset")?.1.parse::<u64>()?)).sum()
}
