//! A million lines through `klamm produce` and `klamm consume`, beside kcat.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use super::figures::Sample;
use super::load;
use super::rows::{Better, Row};
use super::stage::{Side, Stage};
use crate::peers::{self, Program};

const LINES: usize = 1_000_000;
const LINE_BYTES: usize = 100;

pub(super) const PRODUCE: Row = Row {
    id: "produce-lines",
    title: "Time to produce a million lines",
    unit: "ms",
    better: Better::Less,
    rate_unit: None,
    targets: &[(Side::Kcat, 1.0)],
    bound: None,
    method: "`klamm produce` beside `kcat -P`, each with its defaults, from a file of 100 B lines. \
             Both wait for all replicas; only Klamm is idempotent. `klamm consume` then checks \
             that each line is there once.",
    practice_rounds: 1,
    measure: |stage, side| Ok(pass(stage, side, Side::Klamm)?[0]),
};

pub(super) const CONSUME: Row = Row {
    id: "consume-lines",
    title: "Time to consume a million lines",
    method: "`klamm consume --from-beginning --until-end` beside `kcat -C -e -q`, into a file that \
             is then checked. Only Klamm checks CRCs. kcat has `fetch.wait.max.ms=10` and \
             `queued.min.messages=10000000` with `queued.max.messages.kbytes=1000000`, so that it \
             waits neither at the end nor for a full queue.",
    measure: |stage, side| Ok(pass(stage, Side::Klamm, side)?[1]),
    ..PRODUCE
};

/// Passes the lines through a new topic, and gives the writer's time and the reader's.
fn pass(stage: &mut Stage, writer: Side, reader: Side) -> Result<[Sample; 2]> {
    if [writer, reader].contains(&Side::Kcat) {
        peers::require(&[Program::Kcat])?;
    }
    let klamm = stage.klamm()?.clone();
    let (_, broker) = stage.clients()?;
    let folder = peers::folder("brokers")?;
    let (input, output) = (NamedTempFile::new_in(&folder)?, NamedTempFile::new_in(&folder)?);
    let mut lines = BufWriter::new(input.as_file());
    (0..LINES).try_for_each(|number| writeln!(lines, "{number:-<LINE_BYTES$}"))?;
    lines.flush()?;

    let address = broker.address().to_string();
    load::with_topic(broker, |topic, _| {
        let tool = |side: Side, ours: &str, theirs: &str| {
            let (mut command, args) = match side {
                Side::Klamm => {
                    (klamm.command(), format!("{ours} --topic {topic} --bootstrap-server"))
                }
                _ => (Command::new("kcat"), format!("{theirs} -t {topic} -b")),
            };
            command.args(args.split_whitespace()).arg(&address);
            command
        };
        let writing = time(tool(writer, "produce", "-P").stdin(input.reopen()?))?;
        let kcat = "-C -e -q -X fetch.wait.max.ms=10 -X queued.min.messages=10000000 \
                    -X queued.max.messages.kbytes=1000000";
        let mut read = tool(reader, "consume --from-beginning --until-end", kcat);
        let reading = time(read.stdin(Stdio::null()).stdout(output.reopen()?))?;
        check(output.reopen()?)?;
        Ok([writing, reading])
    })
}

fn time(command: &mut Command) -> Result<Sample> {
    let launched = Instant::now();
    let ran = command.output().with_context(|| format!("starting {command:?}"))?;
    let figure = launched.elapsed().as_secs_f64() * 1000.0;
    ensure!(ran.status.success(), "{command:?}: {}", String::from_utf8_lossy(&ran.stderr));
    Ok(Sample { figure, rate: None })
}

/// The lines come from several partitions, so in no fixed order.
fn check(file: File) -> Result<()> {
    let mut is_seen = vec![false; LINES];
    for line in BufReader::new(file).lines() {
        let line = line?;
        let number = line.trim_end_matches('-').parse().ok().filter(|_| line.len() == LINE_BYTES);
        let seen = number.and_then(|number: usize| is_seen.get_mut(number)).filter(|seen| !**seen);
        *seen.with_context(|| format!("{line:?} was not written, or only once"))? = true;
    }
    ensure!(!is_seen.contains(&false), "some lines were not read");
    Ok(())
}
