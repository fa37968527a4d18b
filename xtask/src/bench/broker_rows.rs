//! The broker beside Apache Kafka, and beside the bare loop.

use std::time::Duration;

use anyhow::Result;

use super::bare::{Bare, Mode};
use super::figures::{Sample, Subject};
use super::lanes::Topic;
use super::load::{self, CONNECTIONS, FETCH_BYTES, FULL_BATCH, IN_FLIGHT, LARGE_BATCH, ONE_RECORD};
use super::machine::{self, Usage};
use super::passes::share;
use super::rows::{Better, Row};
use super::stage::{KAFKA_JVM, Side, Stage};

const REQUESTS: usize = 100_000;
const FULL_BATCHES: usize = 60_000;
const LARGE_BATCHES: usize = 1_500;
const LARGE_ROUND_BYTES: usize = LARGE_BATCHES * 1_100_000;
const FETCHED_BATCHES: usize = 30_000;
const FETCH_PASSES: usize = 10;

pub(super) fn method() -> String {
    let jvm = KAFKA_JVM.join(" ");
    format!(
        "\
- Each side is one node on loopback. Klamm is a release build with its default settings. Kafka is
  broker and controller in one process, logs only warnings, and runs with `{jvm}`.
  Under load it is told to remove deleted files promptly. Neither syncs records to disk.
- The bare loop, in `interop/bare`, is optimised and has a thread for each connection. It reads a
  request, checks the batch's CRC, appends it to a file on the same file system, and replies with as
  many bytes as a broker does. It does not check the records in a batch or its sequence, and keeps no index.
- CPU is the broker process's own time, user and system, over all its threads. What the kernel does
  in its own threads, such as writing pages back, is not counted for either. A GB is 10⁹ bytes of batches.
- Memory is the resident set without mapped files: `RssAnon` and `RssShmem`.
- The load is ready-made requests, replayed over plain sockets, so that no client library is measured.
  It shares the cores with the broker, so a rate is what the two reach together.
- It uses {CONNECTIONS} connections, each with a partition of its own and {IN_FLIGHT} produce requests in
  flight. Producers are idempotent and use `acks=all`. A record is a 100-byte value without a key, and
  nothing is compressed.
- Before the rows under load each broker serves over 300,000 produce and fetch requests, so that the
  JVM has compiled its code. Each of those rows then starts with a round that is not counted.
- Every round checks each acknowledgement, reads every record back and compares it with what was
  sent. Its data is deleted before the next round starts.
"
    )
}

const START: Row = Row {
    id: "start",
    title: "Start to first acknowledgement",
    unit: "ms",
    better: Better::Less,
    rate_unit: None,
    targets: &[(Side::Kafka, 50.0)],
    bound: None,
    method: "From launching the process on a new directory to the acknowledgement of one record, \
             with `acks=all`, in a topic that is created on first use. Kafka's format step comes \
             before, and is not counted.",
    practice_rounds: 0,
    measure: |stage, side| start(stage, side, 0),
};

const PRODUCE: Row = Row {
    id: "produce",
    title: "CPU per GB produced in 16 KiB batches",
    unit: "s",
    better: Better::Less,
    rate_unit: Some("MB/s"),
    targets: &[(Side::Kafka, 3.0)],
    bound: None,
    method: "60,000 produce requests, each of one batch of up to 16 KiB: about 1 GB.",
    practice_rounds: 1,
    measure: |stage, side| produce(stage, side, 0),
};

pub(super) const ROWS: &[Row] = &[
    START,
    Row {
        id: "memory",
        title: "Resident memory, idle",
        unit: "MiB",
        targets: &[(Side::Kafka, 25.0)],
        method: "A new broker, three seconds after its first acknowledgement.",
        measure: |stage, side| start(stage, side, 1),
        ..START
    },
    Row {
        id: "request",
        title: "CPU per one-record request",
        unit: "µs",
        rate_unit: Some("requests/s"),
        targets: &[(Side::Kafka, 6.0)],
        method: "100,000 produce requests, each of one record.",
        measure: request,
        ..PRODUCE
    },
    PRODUCE,
    Row {
        id: "memory-load",
        title: "Resident memory under load",
        unit: "MiB",
        rate_unit: None,
        targets: &[(Side::Kafka, 10.0)],
        method: "The most that is seen, at looks 25 ms apart, while the warm broker takes 1 GB in \
                 16 KiB batches and serves it again. Kafka's follows from the size of its heap, \
                 which is the one that its start script chooses.",
        measure: |stage, side| produce(stage, side, 1),
        ..PRODUCE
    },
    Row {
        id: "produce-large",
        title: "Produce in 1 MB batches",
        unit: "MB/s",
        better: Better::More,
        rate_unit: Some("MB per CPU-second"),
        targets: &[],
        method: "1,500 produce requests, each of one batch of 9,080 records: 1.5 GB. Both sides \
                 write to memory that has just been used and freed, since a virtual machine is \
                 slower to touch any other.",
        measure: produce_large,
        ..PRODUCE
    },
    Row {
        id: "fetch",
        title: "CPU per GB fetched",
        method: "About 0.5 GB in 16 KiB batches is read ten times from the page cache. Each \
                 connection has one fetch of 1 MiB in flight, without a fetch session. On loopback \
                 the sender's time includes delivering to the reader and waking it.",
        measure: fetch,
        ..PRODUCE
    },
];

fn start(stage: &mut Stage, side: Side, index: usize) -> Result<Sample> {
    share(stage, ("start", index), Subject::Side(side), |stage| {
        let (broker, launched) = stage.fresh_broker(side)?;
        let took = load::first_record(&broker, launched)? - launched;
        std::thread::sleep(Duration::from_secs(3));
        Ok([took.as_secs_f64() * 1e3, machine::anonymous_mib(broker.pid())?].map(Sample::of))
    })
}

pub(super) fn bare_start(stage: &mut Stage, index: usize) -> Result<Sample> {
    share(stage, ("start", index), Subject::Limit, |stage| {
        let mut bare = Bare::start(stage, 1, ONE_RECORD, Mode::Write)?;
        bare.round_trip()?;
        let (took, memory) = (bare.launched.elapsed(), machine::anonymous_mib(bare.pid())?);
        bare.fetch(1)?;
        Ok([took.as_secs_f64() * 1e3, memory].map(Sample::of))
    })
}

fn request(stage: &mut Stage, side: Side) -> Result<Sample> {
    Topic::with(stage.warm_broker(side)?, ONE_RECORD, |topic| {
        let usage = topic.produce(REQUESTS)?;
        topic.fetch(1, FETCH_BYTES).map(|_| cpu_per_request(usage, REQUESTS))
    })
}

pub(super) fn bare_request(stage: &mut Stage) -> Result<Sample> {
    let mut bare = Bare::start(stage, CONNECTIONS, ONE_RECORD, Mode::Write)?;
    let usage = bare.produce(REQUESTS)?;
    bare.fetch(1).map(|_| cpu_per_request(usage, REQUESTS))
}

fn produce(stage: &mut Stage, side: Side, index: usize) -> Result<Sample> {
    share(stage, ("produce", index), Subject::Side(side), |stage| {
        let broker = stage.warm_broker(side)?;
        Topic::with(broker, FULL_BATCH, |topic| {
            let (memory, usage) = machine::peak_anonymous_mib(broker.pid(), || {
                let usage = topic.produce(FULL_BATCHES)?;
                topic.fetch(1, FETCH_BYTES).map(|_| usage)
            })?;
            Ok([cpu_per_gb(usage, topic.size_bytes()), Sample::of(memory)])
        })
    })
}

pub(super) fn bare_produce(stage: &mut Stage, index: usize) -> Result<Sample> {
    share(stage, ("produce", index), Subject::Limit, |stage| {
        let mut bare = Bare::start(stage, CONNECTIONS, FULL_BATCH, Mode::Write)?;
        let (memory, usage) = machine::peak_anonymous_mib(bare.pid(), || {
            let usage = bare.produce(FULL_BATCHES)?;
            bare.fetch(1).map(|_| usage)
        })?;
        Ok([cpu_per_gb(usage, bare.size_bytes()), Sample::of(memory)])
    })
}

fn produce_large(stage: &mut Stage, side: Side) -> Result<Sample> {
    Topic::with(stage.warm_broker(side)?, LARGE_BATCH, |topic| {
        machine::touch_page_cache(LARGE_ROUND_BYTES)?;
        let usage = topic.produce(LARGE_BATCHES)?;
        topic.fetch(1, FETCH_BYTES)?;
        Ok(megabytes_per_second(usage, topic.size_bytes()))
    })
}

pub(super) fn bare_produce_large(stage: &mut Stage) -> Result<Sample> {
    let mut bare = Bare::start(stage, CONNECTIONS, LARGE_BATCH, Mode::Write)?;
    machine::touch_page_cache(LARGE_ROUND_BYTES)?;
    let usage = bare.produce(LARGE_BATCHES)?;
    bare.fetch(1)?;
    Ok(megabytes_per_second(usage, bare.size_bytes()))
}

fn fetch(stage: &mut Stage, side: Side) -> Result<Sample> {
    Topic::with(stage.warm_broker(side)?, FULL_BATCH, |topic| {
        topic.produce(FETCHED_BATCHES)?;
        let usage = topic.fetch(FETCH_PASSES, FETCH_BYTES)?;
        Ok(cpu_per_gb(usage, topic.size_bytes() * FETCH_PASSES as f64))
    })
}

pub(super) fn bare_fetch(stage: &mut Stage) -> Result<Sample> {
    let mut bare = Bare::start(stage, CONNECTIONS, FULL_BATCH, Mode::Write)?;
    bare.produce(FETCHED_BATCHES)?;
    let usage = bare.fetch(FETCH_PASSES)?;
    Ok(cpu_per_gb(usage, bare.size_bytes() * FETCH_PASSES as f64))
}

/// In microseconds, at so many requests a second.
pub(super) fn cpu_per_request(usage: Usage, requests: usize) -> Sample {
    let requests = requests as f64;
    Sample { figure: usage.cpu_seconds / requests * 1e6, rate: Some(requests / usage.seconds) }
}

/// In seconds, at so many MB a second.
pub(super) fn cpu_per_gb(usage: Usage, bytes: f64) -> Sample {
    Sample { figure: usage.cpu_seconds / bytes * 1e9, rate: Some(bytes / 1e6 / usage.seconds) }
}

fn megabytes_per_second(usage: Usage, bytes: f64) -> Sample {
    Sample { figure: bytes / 1e6 / usage.seconds, rate: Some(bytes / 1e6 / usage.cpu_seconds) }
}
