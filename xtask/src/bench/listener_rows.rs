//! Listeners beside Spring Kafka's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::clients::{CONSUMER, Program, Work};
use super::figures::Sample;
use super::load;
use super::machine::{self, Usage};
use super::programs::Programs;
use super::rows::{Better, Row};
use super::stage::{Side, Stage};
use crate::peers::{Broker, Java};

const MANY: Work = Work { records: 3_000_000, size: 100 };
const SLOW: Work = Work { records: 200_000, size: 100 };

/// As the program's `listen-slowly` has it.
const AT_ONCE: f64 = 256.0;

/// A group's first member would otherwise wait three seconds for others.
pub(super) const BROKER: &[(&str, &str)] = &[("group.initial.rebalance.delay.ms", "0")];

pub(super) fn method() -> String {
    let consumer = CONSUMER.replace(' ', "`, `");
    format!(
        "\
- Both work on the same Klamm, on loopback, and share the cores with it. The programs are in
  `interop/`.
- Each side has one consumer in a new group, and its default ack mode, `batch`. The time runs from
  the listener's start, with its join, until its last record.
- Consumers have `{consumer}`. All else is each side's default.
- Spring's is a `@KafkaListener` method that takes the record and copies no value, without Spring
  Boot. The JVM has no flags. With a capped heap it would take less memory.
- Values have 100 B. A round checks the records' count, their bytes and the sum of their numbers.
"
    )
}

pub(super) const ROWS: &[Row] = &[
    Row {
        id: "listener-empty",
        title: "Records per second through an empty handler",
        unit: "records/s",
        better: Better::More,
        rate_unit: Some("records per CPU-second"),
        targets: &[(Side::Spring, 4.0)],
        bound: None,
        method: "3,000,000 records in 4 partitions, to a handler that only counts. Each process \
                 lives through all the rounds, of which the first three are not counted.",
        practice_rounds: 3,
        measure: empty,
    },
    Row {
        id: "listener-memory",
        title: "Peak memory with an empty handler",
        unit: "MiB",
        better: Better::Less,
        rate_unit: None,
        targets: &[(Side::Spring, 5.0)],
        bound: None,
        method: "The same records, to a new process. The figure is its peak resident set.",
        practice_rounds: 0,
        measure: memory,
    },
    Row {
        id: "listener-parallel",
        title: "Share of the ideal rate with a 5 ms handler",
        unit: "%",
        better: Better::More,
        rate_unit: Some("records/s"),
        targets: &[],
        bound: Some(("the least allowed", 80.0)),
        method: "200,000 records in one partition, with keys drawn at random from 1,000, to a \
                 handler that sleeps for 5 ms, ordered by key with 256 at once. The ideal rate is \
                 256 divided by the handler's mean time, as the handler measures it.",
        practice_rounds: 0,
        measure: parallel,
    },
];

/// The sides' programs, and those that live on so that they stay warm.
#[derive(Default)]
pub(super) struct Listeners {
    klamm: Option<PathBuf>,
    spring: Option<Java>,
    running: BTreeMap<Side, Program>,
}

impl Listeners {
    pub(super) fn prepare(sides: &BTreeSet<Side>, programs: &Programs) -> Result<Listeners> {
        if sides.is_empty() {
            return Ok(Listeners::default());
        }
        Ok(Listeners {
            klamm: Some(programs.find("klamm-interop", "interop-listener")?),
            spring: sides.contains(&Side::Spring).then(Java::spring).transpose()?,
            running: BTreeMap::new(),
        })
    }

    pub(super) fn end_all(&mut self) {
        self.running.clear();
    }

    fn start(&self, side: Side) -> Result<Program> {
        const UNPREPARED: &str = "the side was not prepared";
        if side == Side::Spring {
            let java = self.spring.as_ref().context(UNPREPARED)?;
            return Program::start(&mut java.command_with(&[], "spring.Bench"));
        }
        Program::start(Command::new(self.klamm.as_ref().context(UNPREPARED)?).arg("bench"))
    }

    /// Fills a new topic by one command, and has `program` read it by another.
    fn pass(
        &self,
        program: &mut Program,
        broker: &Broker,
        [fill, listen]: [&str; 2],
        work: Work,
    ) -> Result<Usage> {
        load::with_topic(broker, |topic, _| {
            let mut filler = self.start(Side::Klamm)?;
            filler.order(fill, broker.address(), topic, work, "batch.size=131072")?;
            filler.measure(&format!("done\t{}", work.records))?;
            let settings = format!("{CONSUMER} auto.offset.reset=earliest");
            program.order(listen, broker.address(), topic, work, &settings)?;
            program.measure(&work.when_read())
        })
    }
}

fn empty(stage: &mut Stage, side: Side) -> Result<Sample> {
    let (listeners, broker) = stage.listeners()?;
    let mut program = listeners.running.remove(&side).map_or_else(|| listeners.start(side), Ok)?;
    let usage = listeners.pass(&mut program, broker, ["fill", "listen"], MANY)?;
    listeners.running.insert(side, program);
    let records = MANY.records as f64;
    Ok(Sample { figure: records / usage.seconds, rate: Some(records / usage.cpu_seconds) })
}

fn memory(stage: &mut Stage, side: Side) -> Result<Sample> {
    let (listeners, broker) = stage.listeners()?;
    listeners.end_all();
    let mut program = listeners.start(side)?;
    listeners.pass(&mut program, broker, ["fill", "listen"], MANY)?;
    let peak = machine::peak_resident_bytes(program.pid())?;
    Ok(Sample { figure: peak / f64::from(1 << 20), rate: None })
}

fn parallel(stage: &mut Stage, side: Side) -> Result<Sample> {
    let (listeners, broker) = stage.listeners()?;
    let mut program = listeners.start(side)?;
    let usage = listeners.pass(&mut program, broker, ["fill-one", "listen-slowly"], SLOW)?;
    let line = program.next_line()?;
    let busy_seconds: f64 = line.strip_prefix("busy\t").context(line.clone())?.parse()?;
    let share = busy_seconds / (AT_ONCE * usage.seconds);
    Ok(Sample { figure: 100.0 * share, rate: Some(SLOW.records as f64 / usage.seconds) })
}
