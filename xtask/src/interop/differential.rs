//! Runs the differential test, which is in `interop/java/differential`.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use super::{Options, Subject, Tally, acls, start};
use crate::peers::{Broker, Java};

const PREFIX: &str = "differential/";

pub(super) fn is_selected(filter: &str) -> bool {
    (PREFIX.starts_with(filter) || filter.starts_with(PREFIX))
        && !filter.starts_with(acls::DIFFERENTIAL)
}

pub(super) fn run(java: &Java, options: &Options, tally: &mut Tally) -> Result<()> {
    let mut started: Vec<Broker> = Vec::new();
    let mut address = |given: Option<SocketAddr>, subject| -> Result<SocketAddr> {
        if given.is_none() {
            started.push(start(subject, &java.jars)?);
        }
        Ok(given.unwrap_or_else(|| started[started.len() - 1].address()))
    };
    let klamm = address(options.klamm, options.against)?;
    let kafka = address(options.kafka, Subject::Kafka)?;
    let finished = compare(java, options, [kafka, klamm], &[], tally);
    if tally.failed() > 0 || finished.is_err() {
        started.iter().for_each(|broker| println!("a broker's log: {}", broker.log().display()));
    }
    finished
}

/// Kafka's address comes first.
pub(super) fn compare(
    java: &Java,
    options: &Options,
    addresses: [SocketAddr; 2],
    flags: &[&str],
    tally: &mut Tally,
) -> Result<()> {
    let mut command = java.command("differential.Differential");
    command.args(addresses.map(|address| address.to_string())).arg(&options.filter).args(flags);
    command.args((options.against == Subject::Kafka).then_some("--twins"));
    command.args(options.transcript.then_some("--transcript"));
    let mut child = command.stdout(Stdio::piped()).spawn().context("starting java")?;
    for line in BufReader::new(child.stdout.take().context("no pipe")?).lines() {
        tally.print(line?);
    }
    ensure!(child.wait()?.success(), "the differential test could not run to its end");
    Ok(())
}
