//! The broker beside Apache Kafka.

use std::time::Duration;

use anyhow::Result;

use super::figures::Sample;
use super::load::{self, CONNECTIONS, FULL_BATCH, IN_FLIGHT, ONE_RECORD, Topic};
use super::machine::{self, Usage};
use super::rows::{Better, Row};
use super::stage::{KAFKA_JVM, Side, Stage};

pub(super) fn method() -> String {
    let jvm = KAFKA_JVM.join(" ");
    format!(
        "\
- Each side is one node on loopback, and the sides take turns to go first.
- Klamm is a release build with its default settings. Kafka is broker and controller in one process,
  logs only warnings, and runs with `{jvm}`.
  For the CPU rows it is told to remove deleted files promptly. Neither syncs records to disk.
- CPU is the broker process's own time, user and system, over all its threads. What the kernel does
  in its own threads, such as writing pages back, is not counted for either. A GB is 10⁹ bytes of batches.
- The load is ready-made requests, replayed over plain sockets, so that no client library is measured.
  It shares the cores with the broker, so a rate is what the two reach together.
- The CPU rows use {CONNECTIONS} connections, each with a partition of its own and {IN_FLIGHT} produce requests in
  flight. Producers are idempotent and use `acks=all`. A record is a 100-byte value without a key, and
  nothing is compressed.
- Before the CPU rows each broker serves over 300,000 produce and fetch requests, so that the JVM has
  compiled its code. Each of those rows then starts with a round that is not counted.
- Every round checks each acknowledgement, reads every record back and compares it with what was
  sent. Its data is deleted before the next round starts.
"
    )
}

pub(super) const ROWS: &[Row] = &[
    Row {
        id: "start",
        title: "Start to first acknowledgement",
        unit: "ms",
        better: Better::Less,
        rate_unit: None,
        targets: &[(Side::Kafka, 30.0)],
        bound: None,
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
        better: Better::Less,
        rate_unit: None,
        targets: &[(Side::Kafka, 15.0)],
        bound: None,
        method: "The resident set of a new broker, three seconds after its first acknowledgement.",
        practice_rounds: 0,
        measure: memory,
    },
    Row {
        id: "request",
        title: "CPU per one-record request",
        unit: "µs",
        better: Better::Less,
        rate_unit: Some("requests/s"),
        targets: &[(Side::Kafka, 3.0)],
        bound: None,
        method: "200,000 produce requests, each of one record.",
        practice_rounds: 1,
        measure: request,
    },
    Row {
        id: "produce",
        title: "CPU per GB produced in 16 KiB batches",
        unit: "s",
        better: Better::Less,
        rate_unit: Some("MB/s"),
        targets: &[(Side::Kafka, 2.0)],
        bound: None,
        method: "60,000 produce requests, each of one batch of up to 16 KiB: about 1 GB.",
        practice_rounds: 1,
        measure: produce,
    },
    Row {
        id: "fetch",
        title: "CPU per GB fetched",
        unit: "s",
        better: Better::Less,
        rate_unit: Some("MB/s"),
        targets: &[(Side::Kafka, 2.0)],
        bound: None,
        method: "About 0.5 GB in 16 KiB batches is read ten times from the page cache. Each \
                 connection has one fetch of 1 MiB in flight, without a fetch session. Both brokers \
                 use `sendfile`, and its cost is a floor under both. By `perf`, nine tenths of \
                 Klamm's time is in the kernel: about half in TCP, which on loopback includes \
                 delivering to the reader and waking it, and a quarter in finding the file's pages.",
        practice_rounds: 1,
        measure: fetch,
    },
];

fn start(stage: &mut Stage, side: Side) -> Result<Sample> {
    let (broker, launched) = stage.fresh_broker(side)?;
    let acknowledged = load::first_record(&broker, launched)?;
    Ok(Sample { figure: (acknowledged - launched).as_secs_f64() * 1e3, rate: None })
}

fn memory(stage: &mut Stage, side: Side) -> Result<Sample> {
    let (broker, launched) = stage.fresh_broker(side)?;
    load::first_record(&broker, launched)?;
    std::thread::sleep(Duration::from_secs(3));
    Ok(Sample { figure: machine::resident_bytes(broker.pid())? / f64::from(1 << 20), rate: None })
}

fn request(stage: &mut Stage, side: Side) -> Result<Sample> {
    const REQUESTS: usize = 200_000;
    let usage = Topic::with(stage.warm_broker(side)?, ONE_RECORD, |topic| {
        let usage = topic.produce(REQUESTS)?;
        topic.fetch(1, load::FETCH_BYTES).map(|_| usage)
    })?;
    Ok(cpu_per(usage, REQUESTS as f64, 1e6, 1.0))
}

fn produce(stage: &mut Stage, side: Side) -> Result<Sample> {
    Topic::with(stage.warm_broker(side)?, FULL_BATCH, |topic| {
        let usage = topic.produce(60_000)?;
        topic.fetch(1, load::FETCH_BYTES)?;
        Ok(cpu_per(usage, topic.size_bytes() / 1e9, 1.0, 1e3))
    })
}

fn fetch(stage: &mut Stage, side: Side) -> Result<Sample> {
    const PASSES: usize = 10;
    Topic::with(stage.warm_broker(side)?, FULL_BATCH, |topic| {
        topic.produce(30_000)?;
        let usage = topic.fetch(PASSES, load::FETCH_BYTES)?;
        Ok(cpu_per(usage, topic.size_bytes() * PASSES as f64 / 1e9, 1.0, 1e3))
    })
}

/// CPU seconds for each unit of `work`, and units each second, both scaled to the row's units.
fn cpu_per(usage: Usage, work: f64, cost_scale: f64, rate_scale: f64) -> Sample {
    let rate = work / usage.seconds * rate_scale;
    Sample { figure: usage.cpu_seconds / work * cost_scale, rate: Some(rate) }
}
