//! The client beside Java's, rdkafka and franz-go.

use anyhow::Result;

use super::clients::{self, BUFFER_MEMORY, CLIENT_JVM, Clients, Work};
use super::figures::Sample;
use super::load::{self, PARTITIONS};
use super::machine::Usage;
use super::rows::{Better, Row};
use super::stage::{Side, Stage};
use crate::peers::Broker;

const SMALL: Work = Work { records: 2_000_000, size: 100 };
const LARGE: Work = Work { records: 50_000, size: 10 << 10 };

const MIB: f64 = (1 << 20) as f64;

pub(super) fn method() -> String {
    let list = |settings: &str| format!("`{}`", settings.replace(' ', "`, `"));
    let (producer, consumer) = (list(&clients::producer_settings()), list(clients::CONSUMER));
    let jvm = CLIENT_JVM.join(" ");
    format!(
        "\
- Every client works on the same Klamm, on loopback, and the sides take turns to go first. The
  programs are in `interop/`.
- CPU is the whole client process's time, user and system, from when it has connected until its
  last record. It shares the cores with the broker, so a rate is what the two reach together.
- Records have no key, and go to {PARTITIONS} partitions in turn. A consumer is assigned them all.
- Producers have {producer}.
- Consumers have {consumer}.
- The system sizes all socket buffers. rdkafka and franz-go keep their own limits on the number of
  buffered records.
- Producers hear of each record's acknowledgement. Consumers copy no value. rdkafka is a
  `BaseProducer` or `BaseConsumer`, with `fetch.queue.backoff.ms=5`. franz-go produces from a pool
  of records, with `GOGC=400`. Java runs with `{jvm}`.
- Each process lives through all the rounds. Each row starts with a round that is not counted, and
  before that the JVM produces and consumes a round of each size.
- Each value holds its number. A round checks the records' count, their bytes and the sum of their
  numbers. Klamm's client reads back what each producer wrote, and writes what each consumer reads.
"
    )
}

const fn throughput(
    (id, title): (&'static str, &'static str),
    targets: &'static [(Side, f64)],
    method: &'static str,
    measure: fn(&mut Stage, Side) -> Result<Sample>,
) -> Row {
    Row {
        id,
        title,
        unit: "records",
        better: Better::More,
        rate_unit: Some("records/s"),
        targets,
        bound: None,
        method,
        practice_rounds: 1,
        measure,
    }
}

const SMALL_TARGETS: &[(Side, f64)] =
    &[(Side::Java, 2.0), (Side::Rdkafka, 2.0), (Side::FranzGo, 1.0)];
const LARGE_TARGETS: &[(Side, f64)] =
    &[(Side::Java, 1.0), (Side::Rdkafka, 1.0), (Side::FranzGo, 1.0)];

pub(super) const ROWS: &[Row] = &[
    throughput(
        ("client-produce-100b", "Records of 100 B produced per CPU-second"),
        SMALL_TARGETS,
        "2,000,000 records, until the last is acknowledged.",
        |stage, side| produce(stage, side, SMALL),
    ),
    throughput(
        ("client-consume-100b", "Records of 100 B consumed per CPU-second"),
        SMALL_TARGETS,
        "2,000,000 records, which the broker has in its page cache.",
        |stage, side| consume(stage, side, SMALL),
    ),
    throughput(
        ("client-produce-10kib", "Records of 10 KiB produced per CPU-second"),
        LARGE_TARGETS,
        "50,000 records, until the last is acknowledged.",
        |stage, side| produce(stage, side, LARGE),
    ),
    throughput(
        ("client-consume-10kib", "Records of 10 KiB consumed per CPU-second"),
        LARGE_TARGETS,
        "50,000 records, which the broker has in its page cache.",
        |stage, side| consume(stage, side, LARGE),
    ),
    Row {
        id: "client-memory",
        title: "A producer's peak memory while its broker is down",
        unit: "MiB",
        better: Better::Less,
        rate_unit: None,
        targets: &[],
        bound: Some(("`buffer.memory` plus 20 MiB", BUFFER_MEMORY as f64 / MIB + 20.0)),
        method: "A new process has one record acknowledged, and its broker stops. It then sends \
                 records of 100 B, each with a callback, until one has waited two seconds for \
                 memory. The figure is the peak resident set of the whole process.",
        practice_rounds: 0,
        measure: memory,
    },
];

fn produce(stage: &mut Stage, side: Side, work: Work) -> Result<Sample> {
    let (clients, broker) = warm(stage, side)?;
    Ok(sample(pass(clients, broker, (side, Side::Klamm), work)?.0, work))
}

fn consume(stage: &mut Stage, side: Side, work: Work) -> Result<Sample> {
    let (clients, broker) = warm(stage, side)?;
    Ok(sample(pass(clients, broker, (Side::Klamm, side), work)?.1, work))
}

fn memory(stage: &mut Stage, side: Side) -> Result<Sample> {
    let (clients, mut broker) = stage.fresh_client()?;
    let (topic, _) = load::create_topic(&broker)?;
    let peak = clients.of(side)?.overflow(broker.address(), &topic, SMALL, || broker.stop())?;
    Ok(Sample { figure: peak / MIB, rate: None })
}

/// Lets a new JVM see every path before it is measured on one.
fn warm(stage: &mut Stage, side: Side) -> Result<(&mut Clients, &Broker)> {
    let (clients, broker) = stage.clients()?;
    if side == Side::Java && !clients.is_running(side) {
        eprintln!("warming {side} up");
        for work in [LARGE, SMALL] {
            pass(clients, broker, (side, side), work)?;
        }
    }
    Ok((clients, broker))
}

/// Passes records through a new topic, and returns what the writer and the reader spent.
fn pass(
    clients: &mut Clients,
    broker: &Broker,
    (writer, reader): (Side, Side),
    work: Work,
) -> Result<(Usage, Usage)> {
    load::with_topic(broker, |topic, _| {
        let writing = clients.of(writer)?.produce(broker.address(), topic, work)?;
        Ok((writing, clients.of(reader)?.consume(broker.address(), topic, work)?))
    })
}

fn sample(usage: Usage, work: Work) -> Sample {
    let records = work.records as f64;
    Sample { figure: records / usage.cpu_seconds, rate: Some(records / usage.seconds) }
}
