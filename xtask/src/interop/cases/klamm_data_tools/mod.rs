//! Klamm's tools for records and files, each beside Kafka's own.

mod console;
mod dump_log;
mod perf;

use std::io::{Seek, Write};
use std::process::Command;

use anyhow::{Result, bail, ensure};

use super::{Case, ON_KAFKA, case};
use crate::interop::stage::{PATIENT, Stage};

pub(super) fn all() -> Vec<Case> {
    type Run = fn(&Stage, &str) -> Result<()>;
    let on_both: [(&str, Run); 8] = [
        ("produce", console::produce),
        ("consume", console::consume),
        ("million-lines", console::million_lines),
        ("dump-log", dump_log::segments),
        ("dump-damage", dump_log::damage),
        ("dump-offsets", dump_log::consumer_offsets),
        ("dump-transactions", dump_log::transactions),
        ("perf", perf::all),
    ];
    let on_kafka: [(&str, Run); 2] =
        [("dump-txnindex", dump_log::transaction_files), ("dump-kraft", dump_log::kraft)];
    let named = |on: &str, (name, run): (&str, Run)| case(&format!("{on}data-tools/{name}"), run);
    let mut cases = Vec::from(on_both.map(|one| named("", one)));
    cases.extend(on_both.into_iter().chain(on_kafka).map(|one| named(ON_KAFKA, one)));
    cases
}

/// Runs `klamm`, and gives its standard output and error if it succeeds.
fn offline(stage: &Stage, args: &[&str], input: &str) -> Result<(String, String)> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input.as_bytes())?;
    file.rewind()?;
    let ran = Command::new(stage.built.path("bin", "klamm")?).args(args).stdin(file).output()?;
    let stderr = String::from_utf8(ran.stderr)?;
    ensure!(ran.status.success(), "klamm {} ended with {}: {stderr}", args.join(" "), ran.status);
    Ok((String::from_utf8(ran.stdout)?, stderr))
}

/// Runs `klamm` on the broker. `args` are split at spaces.
fn klamm(stage: &Stage, args: &str, input: &str) -> Result<String> {
    let all = args.split_whitespace().chain(PATIENT).chain(["--bootstrap-server", &stage.address]);
    Ok(offline(stage, &all.collect::<Vec<_>>(), input)?.0)
}

fn same(what: &str, kafka: &str, klamm: &str) -> Result<()> {
    ensure!(!kafka.is_empty(), "{what}: Kafka's tool printed nothing");
    let mut pairs = kafka.split('\n').zip(klamm.split('\n'));
    if let Some((theirs, ours)) = pairs.find(|(theirs, ours)| theirs != ours) {
        bail!("{what}\nKafka: {theirs:.2000}\nKlamm: {ours:.2000}");
    }
    ensure!(kafka == klamm, "{what}: Kafka printed {} bytes, Klamm {}", kafka.len(), klamm.len());
    Ok(())
}
