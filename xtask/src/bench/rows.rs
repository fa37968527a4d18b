//! The comparisons: what each measures, how, and what Klamm aims for.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::figures::Sample;
use super::load::{self, FULL_BATCH, ONE_RECORD, Topic};
use super::machine::{self, Usage};
use super::stage::{Side, Stage};

/// One comparison. Its figure is a cost: less is better.
pub(super) struct Row {
    /// For `--only`, and the name of its chart.
    pub(super) id: &'static str,
    pub(super) title: &'static str,
    pub(super) unit: &'static str,
    /// The unit of the rate that its samples carry, if they do.
    pub(super) rate_unit: Option<&'static str>,
    /// Each peer, and by how much Klamm aims to divide that peer's cost.
    pub(super) targets: &'static [(Side, f64)],
    /// What one round does, for the page.
    pub(super) method: &'static str,
    /// Rounds that run first and do not count.
    pub(super) practice_rounds: usize,
    /// Runs one round on one side, and leaves no data behind.
    pub(super) measure: fn(&mut Stage, Side) -> Result<Sample>,
}

impl Row {
    pub(super) fn sides(&self) -> impl Iterator<Item = Side> {
        [Side::Klamm].into_iter().chain(self.targets.iter().map(|(peer, _)| *peer))
    }
}

pub(super) const ROWS: &[Row] = &[
    Row {
        id: "start",
        title: "Start to first acknowledgement",
        unit: "ms",
        rate_unit: None,
        targets: &[(Side::Kafka, 30.0)],
        method: "From launching the process on a new directory to the acknowledgement of one \
                 record, with `acks=all`, in a topic that is created on first use. Kafka's format \
                 step comes before, and is not counted.",
        practice_rounds: 0,
        measure: start,
    },
    Row {
        id: "memory",
        title: "Idle resident memory",
        unit: "MiB",
        rate_unit: None,
        targets: &[(Side::Kafka, 15.0)],
        method: "The resident set of a new broker, three seconds after its first acknowledgement.",
        practice_rounds: 0,
        measure: memory,
    },
    Row {
        id: "request",
        title: "CPU per one-record request",
        unit: "µs",
        rate_unit: Some("requests/s"),
        targets: &[(Side::Kafka, 3.0)],
        method: "200,000 produce requests, each of one record.",
        practice_rounds: 1,
        measure: request,
    },
    Row {
        id: "produce",
        title: "CPU per GB produced in 16 KiB batches",
        unit: "s",
        rate_unit: Some("MB/s"),
        targets: &[(Side::Kafka, 2.0)],
        method: "60,000 produce requests, each of one batch of up to 16 KiB: about 1 GB.",
        practice_rounds: 1,
        measure: produce,
    },
    Row {
        id: "fetch",
        title: "CPU per GB fetched",
        unit: "s",
        rate_unit: Some("MB/s"),
        targets: &[(Side::Kafka, 2.0)],
        method: "About 0.5 GB in 16 KiB batches is read ten times from the page cache. Each \
                 connection has one fetch of 1 MiB in flight, without a fetch session.",
        practice_rounds: 1,
        measure: fetch,
    },
];

fn start(stage: &mut Stage, side: Side) -> Result<Sample> {
    let (broker, launched) = stage.fresh_broker(side)?;
    let acknowledged = load::first_record(&broker, launched)?;
    Ok(Sample { cost: (acknowledged - launched).as_secs_f64() * 1e3, rate: None })
}

fn memory(stage: &mut Stage, side: Side) -> Result<Sample> {
    let (broker, launched) = stage.fresh_broker(side)?;
    load::first_record(&broker, launched)?;
    std::thread::sleep(Duration::from_secs(3));
    Ok(Sample { cost: machine::resident_bytes(broker.pid())? / f64::from(1 << 20), rate: None })
}

fn request(stage: &mut Stage, side: Side) -> Result<Sample> {
    const REQUESTS: usize = 200_000;
    let usage = Topic::with(stage.warm_broker(side)?, ONE_RECORD, |topic| {
        let usage = topic.produce(REQUESTS)?;
        topic.fetch(1, load::FETCH_BYTES).map(|_| usage)
    })?;
    cpu_per(usage, REQUESTS as f64, 1e6, 1.0)
}

fn produce(stage: &mut Stage, side: Side) -> Result<Sample> {
    Topic::with(stage.warm_broker(side)?, FULL_BATCH, |topic| {
        let usage = topic.produce(60_000)?;
        topic.fetch(1, load::FETCH_BYTES)?;
        cpu_per(usage, topic.size_bytes() / 1e9, 1.0, 1e3)
    })
}

fn fetch(stage: &mut Stage, side: Side) -> Result<Sample> {
    const PASSES: usize = 10;
    Topic::with(stage.warm_broker(side)?, FULL_BATCH, |topic| {
        topic.produce(30_000)?;
        let usage = topic.fetch(PASSES, load::FETCH_BYTES)?;
        cpu_per(usage, topic.size_bytes() * PASSES as f64 / 1e9, 1.0, 1e3)
    })
}

/// CPU seconds for each unit of `work`, and units each second, both scaled to the row's units.
fn cpu_per(usage: Usage, work: f64, cost_scale: f64, rate_scale: f64) -> Result<Sample> {
    ensure!(usage.cpu_seconds >= 0.1, "the round was too short for the CPU clock: lengthen it");
    let rate = work / usage.seconds * rate_scale;
    Ok(Sample { cost: usage.cpu_seconds / work * cost_scale, rate: Some(rate) })
}
