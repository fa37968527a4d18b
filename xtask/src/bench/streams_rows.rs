//! Streams beside Java's Kafka Streams.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::clients::{Program, Work};
use super::figures::Sample;
use super::listener_rows::BROKER;
use super::machine::{self, Usage};
use super::programs::Programs;
use super::rows::{Better, Row};
use super::stage::{Side, Stage};
use crate::peers::{self, Java};

const CACHE_BYTES: u64 = 10 << 20;
const SETTINGS: &str = "commit.interval.ms=1000 batch.size=65536 linger.ms=20 acks=all \
     enable.idempotence=true compression.type=none check.crcs=true fetch.max.wait.ms=100 \
     max.partition.fetch.bytes=1048576";

/// The commands that fill its topic and process it, and its records.
type Job = ([&'static str; 2], Work);

const WORDS: Job = (["fill-words", "count-words"], Work { records: 1_000_000, size: 0 });
const WINDOWS: Job = (["fill-events", "sum-windows"], Work { records: 1_000_000, size: 0 });
const ENTRY_BYTES: u64 = 1024;

pub(super) fn method() -> String {
    let settings = SETTINGS.replace(' ', "`, `");
    format!(
        "\
- Both work on a new Klamm for each round, on loopback, and share the cores with it. The programs are
  in `interop/`. Topics have 4 partitions.
- Each side has one thread, its store on disk (fjall, and RocksDB) with a changelog, a cache of 10 MiB,
  and at-least-once. Both have `{settings}`. All else is each side's default.
- The time runs from the first record, after the join, until the application has committed the last
  and closed. A round checks that the final results add up to the number of records.
- The JVM has no flags. With a capped heap it would take less memory.
"
    )
}

const fn rate(
    id: &'static str,
    title: &'static str,
    method: &'static str,
    measure: fn(&mut Stage, Side) -> Result<Sample>,
) -> Row {
    Row {
        id,
        title,
        unit: "records/s",
        better: Better::More,
        rate_unit: Some("records per CPU-second"),
        targets: &[(Side::KafkaStreams, 3.0)],
        bound: None,
        method,
        practice_rounds: 1,
        measure,
    }
}

const fn memory(
    id: &'static str,
    title: &'static str,
    measure: fn(&mut Stage, Side) -> Result<Sample>,
) -> Row {
    Row {
        unit: "MiB",
        better: Better::Less,
        rate_unit: None,
        targets: &[(Side::KafkaStreams, 4.0)],
        practice_rounds: 0,
        ..rate(
            id,
            title,
            "Half as many records, to a new process. The figure is its peak resident set.",
            measure,
        )
    }
}

pub(super) const ROWS: &[Row] = &[
    rate(
        "streams-words",
        "Words counted per second",
        "1,000,000 words, in lines of ten, of 10,000 with Zipf's frequencies, are split, lower-cased, \
         repartitioned and counted. Each process lives through all the rounds, and the first is not \
         counted.",
        |stage, side| speed(stage, side, WORDS),
    ),
    memory("streams-words-memory", "Peak memory in counting words", |stage, side| {
        peak(stage, side, WORDS)
    }),
    rate(
        "streams-windows",
        "Records summed in windows per second",
        "1,000,000 records of 1,000 keys, 2,000 to a second of event time and up to half a second out \
         of order, are summed in tumbling windows of 10 s with a grace of 1 s. The processes live on \
         likewise.",
        |stage, side| speed(stage, side, WINDOWS),
    ),
    memory("streams-windows-memory", "Peak memory in summing windows", |stage, side| {
        peak(stage, side, WINDOWS)
    }),
    Row {
        id: "streams-state",
        title: "Peak memory with state of ten times the cache, against five times",
        unit: "%",
        better: Better::Less,
        rate_unit: Some("MiB"),
        targets: &[],
        bound: Some(("the most that counts as flat", 120.0)),
        method: "Two new processes aggregate 50 MiB and 100 MiB of random entries of 1 KiB, each key \
                 twice, so that all are read back from the disk. The figure is the second's peak \
                 resident set as a share of the first's, and then that peak itself.",
        practice_rounds: 0,
        measure: growth,
    },
];

/// The sides' programs, and those that live on so that they stay warm.
#[derive(Default)]
pub(super) struct Streams {
    klamm: Option<PathBuf>,
    java: Option<Java>,
    running: BTreeMap<Side, Program>,
}

impl Streams {
    pub(super) fn prepare(sides: &BTreeSet<Side>, programs: &Programs) -> Result<Streams> {
        let klamm = || programs.find("klamm-interop", "interop-streams");
        Ok(Streams {
            klamm: (!sides.is_empty()).then(klamm).transpose()?,
            java: sides.contains(&Side::KafkaStreams).then(Java::streams).transpose()?,
            running: BTreeMap::new(),
        })
    }

    pub(super) fn end_all(&mut self) {
        self.running.clear();
    }

    fn start(&self, side: Side) -> Result<Program> {
        Program::start(&mut match (side, &self.java) {
            (Side::KafkaStreams, Some(java)) => java.command_with(&[], "streams.Bench"),
            _ => {
                let mut klamm = Command::new(self.klamm.as_ref().context("it was not prepared")?);
                klamm.arg("bench");
                klamm
            }
        })
    }
}

fn pass(stage: &Stage, program: &mut Program, ([fill, process], work): Job) -> Result<Usage> {
    let (broker, state) =
        (stage.klamm()?.start(BROKER)?, tempfile::tempdir_in(peers::folder("brokers")?)?);
    let (mut helper, done) = (stage.streams.start(Side::Klamm)?, format!("done\t{}", work.records));
    helper.order(fill, broker.address(), "in", work, "batch.size=131072")?;
    helper.measure(&done)?;
    let state = state.path().display();
    let settings = format!("{SETTINGS} statestore.cache.max.bytes={CACHE_BYTES} state.dir={state}");
    program.order(process, broker.address(), "in", work, &settings)?;
    let usage = program.measure(&done)?;
    helper.order("total", broker.address(), "in", work, "fetch.max.wait.ms=10")?;
    helper.measure(&done).map(|_| usage)
}

fn speed(stage: &mut Stage, side: Side, job: Job) -> Result<Sample> {
    let running = stage.streams.running.remove(&side);
    let mut program = running.map_or_else(|| stage.streams.start(side), Ok)?;
    let (usage, records) = (pass(stage, &mut program, job)?, job.1.records as f64);
    stage.streams.running.insert(side, program);
    Ok(Sample { figure: records / usage.seconds, rate: Some(records / usage.cpu_seconds) })
}

fn peak_mib(stage: &mut Stage, side: Side, job: Job) -> Result<f64> {
    stage.streams.end_all();
    let mut program = stage.streams.start(side)?;
    pass(stage, &mut program, job)?;
    Ok(machine::peak_resident_bytes(program.pid())? / f64::from(1 << 20))
}

fn peak(stage: &mut Stage, side: Side, (commands, work): Job) -> Result<Sample> {
    let half = Work { records: work.records / 2, ..work };
    Ok(Sample { figure: peak_mib(stage, side, (commands, half))?, rate: None })
}

fn growth(stage: &mut Stage, side: Side) -> Result<Sample> {
    let mut with = |caches: u64| {
        let work = Work { records: 2 * caches * CACHE_BYTES / ENTRY_BYTES, size: ENTRY_BYTES };
        peak_mib(stage, side, (["fill-keys", "keep-state"], work))
    };
    let (small, large) = (with(5)?, with(10)?);
    Ok(Sample { figure: 100.0 * large / small, rate: Some(large) })
}
