//! The client beside Java's, rdkafka, franz-go, kacrab and krafka.

use anyhow::Result;

use super::clients::{self, BUFFER_MEMORY, CLIENT_JVM, Clients, PLAIN, WINDOW_BYTES, Work};
use super::figures::Sample;
use super::load::{self, PARTITIONS};
use super::machine::Usage;
use super::rows::{Better, Row};
use super::stage::{Side, Stage};
use crate::peers::Broker;

/// Records, and the settings of the codec that they are written with.
type Case = (Work, &'static str);

const SMALL: Case = (Work { records: 1_500_000, size: 100 }, PLAIN);
const LARGE: Case = (Work { records: 40_000, size: 10 << 10 }, PLAIN);
const PACKED: Work = Work { records: 1_000_000, size: 100 };
const LZ4: Case = (PACKED, "compression.type=lz4");
const ZSTD: Case = (PACKED, "compression.type=zstd compression.zstd.level=3");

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
- Values are cut beforehand from 4 MiB of made-up JSON events, and are the same on every side. lz4
  packs them to about a third, and zstd to about a sixth.
- Producers have {producer}, unless a row names a codec.
- Consumers have {consumer}.
- The system sizes all socket buffers. rdkafka and franz-go keep their own limits on the number of
  buffered records.
- Producers hear of each record's acknowledgement. Consumers copy no value. rdkafka is a
  `BaseProducer` or `BaseConsumer`, with `fetch.queue.backoff.ms=5`. franz-go produces from a pool
  of records, with `GOGC=400`. Java runs with `{jvm}`.
- Every producer has at most 4 MiB unacknowledged, since a longer queue only grows cold in memory.
  Klamm, kacrab and krafka await their oldest records' futures to that end. The others use callbacks,
  and have 4 MiB as their `buffer.memory`, which Java counts after compression.
- kacrab and krafka run on one thread and take their values without a copy, which saves them CPU.
  krafka has `max_buffered_records` at 10,000.
- Each process lives through all the rounds. Each row starts with a round that is not counted, and
  before that the JVM produces and consumes a round of each size and codec.
- Each value holds its number among those values. A round checks the records' count, their bytes and
  the sum of their numbers. Klamm's client reads back what each producer wrote, and writes what each
  consumer reads.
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

const fn beside_each(times: f64) -> [(Side, f64); 5] {
    use Side::{FranzGo, Java, Kacrab, Krafka, Rdkafka};
    [(Java, times), (Rdkafka, times), (FranzGo, times), (Kacrab, times), (Krafka, times)]
}

const WELL_AHEAD: &[(Side, f64)] = &beside_each(1.5);
const FIRST: &[(Side, f64)] = &beside_each(1.0);

pub(super) const ROWS: &[Row] = &[
    throughput(
        ("client-produce-100b", "Records of 100 B produced per CPU-second"),
        WELL_AHEAD,
        "1,500,000 records, until the last is acknowledged.",
        |stage, side| produce(stage, side, SMALL),
    ),
    throughput(
        ("client-consume-100b", "Records of 100 B consumed per CPU-second"),
        WELL_AHEAD,
        "1,500,000 records, which the broker has in its page cache.",
        |stage, side| consume(stage, side, SMALL),
    ),
    throughput(
        ("client-produce-10kib", "Records of 10 KiB produced per CPU-second"),
        FIRST,
        "40,000 records, until the last is acknowledged.",
        |stage, side| produce(stage, side, LARGE),
    ),
    throughput(
        ("client-consume-10kib", "Records of 10 KiB consumed per CPU-second"),
        FIRST,
        "40,000 records, which the broker has in its page cache.",
        |stage, side| consume(stage, side, LARGE),
    ),
    throughput(
        ("client-produce-lz4", "Records produced with lz4 per CPU-second"),
        FIRST,
        "1,000,000 records of 100 B, until the last is acknowledged.",
        |stage, side| produce(stage, side, LZ4),
    ),
    throughput(
        ("client-consume-lz4", "Records consumed with lz4 per CPU-second"),
        FIRST,
        "1,000,000 records of 100 B, which the broker has in its page cache.",
        |stage, side| consume(stage, side, LZ4),
    ),
    throughput(
        ("client-produce-zstd", "Records produced with zstd per CPU-second"),
        FIRST,
        "1,000,000 records of 100 B at level 3, until the last is acknowledged. franz-go's library \
         has levels of its own, and runs at the one that it likens to 3.",
        |stage, side| produce(stage, side, ZSTD),
    ),
    throughput(
        ("client-consume-zstd", "Records consumed with zstd per CPU-second"),
        FIRST,
        "1,000,000 records of 100 B, which the broker has in its page cache.",
        |stage, side| consume(stage, side, ZSTD),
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

fn produce(stage: &mut Stage, side: Side, case: Case) -> Result<Sample> {
    let (clients, broker) = warm(stage, side)?;
    Ok(sample(pass(clients, broker, (side, Side::Klamm), case)?.0, case.0))
}

fn consume(stage: &mut Stage, side: Side, case: Case) -> Result<Sample> {
    let (clients, broker) = warm(stage, side)?;
    Ok(sample(pass(clients, broker, (Side::Klamm, side), case)?.1, case.0))
}

fn memory(stage: &mut Stage, side: Side) -> Result<Sample> {
    let (clients, mut broker) = stage.fresh_client()?;
    let (topic, _) = load::create_topic(&broker)?;
    let peak = clients.of(side)?.overflow(broker.address(), &topic, SMALL.0, || broker.stop())?;
    Ok(Sample { figure: peak / MIB, rate: None })
}

/// Lets a new JVM see every path before it is measured on one.
fn warm(stage: &mut Stage, side: Side) -> Result<(&mut Clients, &Broker)> {
    let (clients, broker) = stage.clients()?;
    if side == Side::Java && !clients.is_running(side) {
        eprintln!("warming {side} up");
        for case in [LARGE, ZSTD, LZ4, SMALL] {
            pass(clients, broker, (side, side), case)?;
        }
    }
    Ok((clients, broker))
}

/// Passes records through a new topic, and returns what the writer and the reader spent.
fn pass(
    clients: &mut Clients,
    broker: &Broker,
    (writer, reader): (Side, Side),
    (work, codec): Case,
) -> Result<(Usage, Usage)> {
    // These keep to the window by themselves.
    let is_async = matches!(writer, Side::Klamm | Side::Kacrab | Side::Krafka);
    let buffer_bytes = if is_async { BUFFER_MEMORY } else { WINDOW_BYTES };
    let settings = clients::producer_settings_with(codec, buffer_bytes);
    load::with_topic(broker, |topic, _| {
        let writing = clients.of(writer)?.produce(broker.address(), topic, work, &settings)?;
        Ok((writing, clients.of(reader)?.consume(broker.address(), topic, work)?))
    })
}

fn sample(usage: Usage, work: Work) -> Sample {
    let records = work.records as f64;
    Sample { figure: records / usage.cpu_seconds, rate: Some(records / usage.seconds) }
}
