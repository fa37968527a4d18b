//! From a producer through the broker to a consumer, beside Apache Kafka.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::bare::{Bare, Mode};
use super::clients::{self, CLIENT_JVM, CONSUMER, Program, Work};
use super::figures::{Sample, Spread, Subject, number};
use super::load::{self, CONNECTIONS, ONE_RECORD};
use super::machine;
use super::pace::Latencies;
use super::passes::share;
use super::rows::{Better, Row};
use super::stage::{Side, Stage};
use super::stream::Shape;

/// A young generation that holds all that a round allocates.
const LATENCY_JVM: &[&str] = &[
    "-Xms3200M",
    "-Xmx3200M",
    "-Xmn3G",
    "-XX:SurvivorRatio=50",
    "-XX:+UseSerialGC",
    "-XX:+AlwaysPreTouch",
];
const LATENCY_SETTINGS: &str =
    "linger.ms=0 batch.size=0 acks=all enable.idempotence=true fetch.max.wait.ms=100";
const LEAD_IN_SECONDS: f64 = 0.5;
const ROUND_SECONDS: f64 = 3.0;
const TOP_RATE_WORK: Work = Work { records: 20_000, size: 100 };

const THROUGHPUT_WORK: Work = Work { records: 4_000_000, size: 100 };
const ROUND_BYTES: usize = 500_000_000;
/// About as much as the clients' `batch.size` holds.
const CLIENT_BATCH: Shape = Shape::plain(1_180);

pub(super) fn method() -> String {
    let (settings, jvm) = (LATENCY_SETTINGS.replace(' ', "`, `"), LATENCY_JVM.join(" "));
    format!(
        "\
- The brokers are those of the broker's rows, and are warmed up in the same way.
- For latency, one JVM runs Kafka's Java producer and consumer on one partition, for both brokers. They
  have `{settings}`.
  So each 100 B record is a request of its own, and no batching or queueing in the client sets the rate.
- Kafka's top rate is taken first, with ten records unacknowledged at most and the consumer reading: the
  median of three rounds of 20,000 records, after three that are not counted. Both brokers then get half
  of it, at even intervals, for {ROUND_SECONDS} s after a lead-in of {LEAD_IN_SECONDS} s.
- A record's time runs from when it was due to be sent until `poll` returns it. The JVM has
  `{jvm}`,
  and a round in which it collects garbage fails. Every record must arrive once and in order.
"
    )
}

const P99: Row = Row {
    id: "latency-p99",
    title: "End-to-end latency, p99",
    unit: "µs",
    better: Better::Less,
    rate_unit: Some("records/s"),
    targets: &[(Side::Kafka, 2.0)],
    bound: None,
    method: "With Java's clients, at half of Kafka's top rate.",
    practice_rounds: 1,
    measure: |stage, side| latency(stage, side, 0),
};

pub(super) const ROWS: &[Row] = &[
    P99,
    Row {
        id: "latency-p999",
        title: "End-to-end latency, p99.9",
        targets: &[(Side::Kafka, 3.0)],
        method: "From the same rounds.",
        measure: |stage, side| latency(stage, side, 1),
        ..P99
    },
    Row {
        id: "system",
        title: "Producer, broker and consumer together",
        unit: "records/s",
        better: Better::More,
        rate_unit: None,
        targets: &[(Side::Kafka, 4.0)],
        bound: None,
        method: "4,000,000 records of 100 B, until the consumer has the last. Klamm's three are \
                 beside Java's producer, Kafka and Java's consumer. Producer and consumer are two \
                 processes that run at the same time, with the programs and checks of the client's \
                 rows. They have those rows' settings too, but both producers use callbacks and \
                 may fill 32 MiB, and a value is its number and filler. They live through all the \
                 rounds, of which two are not counted. The page cache is prepared as for \
                 `produce-large`.",
        practice_rounds: 2,
        measure: throughput,
    },
];

/// The programs that live on so that they stay warm, and the rate that Kafka has set.
#[derive(Default)]
pub(super) struct System {
    timer: Option<Program>,
    pairs: BTreeMap<Side, [Program; 2]>,
    rate: Option<f64>,
}

impl System {
    pub(super) fn end_all(&mut self) {
        self.timer = None;
        self.pairs.clear();
    }
}

/// Passes records at `rate`, or as fast as they go if that is 0. Gives the seconds that it took,
/// the p99 and p99.9 in microseconds, and the number of garbage collections.
fn relay(stage: &mut Stage, side: Side, work: Work, rate: f64) -> Result<[f64; 4]> {
    let mut timer = match stage.system.timer.take() {
        Some(timer) => timer,
        None => Program::start(&mut stage.java()?.command_with(LATENCY_JVM, "bench.Latency"))?,
    };
    let broker = stage.warm_broker(side)?;
    let lead_in = (rate * LEAD_IN_SECONDS) as u64;
    let settings = format!("{LATENCY_SETTINGS} rate={rate} lead.in={lead_in}");
    let seconds = load::with_topic(broker, |topic, _| {
        timer.order("relay", broker.address(), topic, work, &settings)?;
        Ok(timer.measure(&work.when_read())?.seconds)
    })?;
    let line = timer.next_line()?;
    stage.system.timer = Some(timer);
    let fields = line.strip_prefix("latency\t").context(line.clone())?.split('\t');
    let figures = fields.map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    let [p99, p999, collections] = <[f64; 3]>::try_from(figures).ok().context(line)?;
    Ok([seconds, p99, p999, collections])
}

/// Half of Kafka's top rate.
fn rate(stage: &mut Stage) -> Result<f64> {
    if let Some(rate) = stage.system.rate {
        return Ok(rate);
    }
    let mut rates = Vec::new();
    for _ in 0..6 {
        let [seconds, ..] = relay(stage, Side::Kafka, TOP_RATE_WORK, 0.0)?;
        let rate = TOP_RATE_WORK.records as f64 / seconds;
        eprintln!("top rate, {}: {} records/s", Side::Kafka, number(rate));
        rates.push(rate);
    }
    let top = Spread::of(rates.into_iter().skip(3)).context("no round counted")?.median;
    Ok(*stage.system.rate.insert((top / 2.0).round()))
}

fn latency(stage: &mut Stage, side: Side, index: usize) -> Result<Sample> {
    share(stage, ("latency", index), Subject::Side(side), |stage| {
        let rate = rate(stage)?;
        let work =
            Work { records: (rate * (LEAD_IN_SECONDS + ROUND_SECONDS)) as u64, ..TOP_RATE_WORK };
        let [_, p99, p999, collections] = relay(stage, side, work, rate)?;
        ensure!(collections == 0.0, "the clients' JVM collected garbage during the round");
        Ok([p99, p999].map(|figure| Sample { figure, rate: Some(rate) }))
    })
}

pub(super) fn bare_latency(stage: &mut Stage, index: usize) -> Result<Sample> {
    share(stage, ("latency", index), Subject::Limit, |stage| {
        let rate = rate(stage)?;
        let mut bare = Bare::start(stage, 1, ONE_RECORD, Mode::Write)?;
        bare.round_trip()?;
        let trips = (rate * ROUND_SECONDS) as usize;
        let latencies = Latencies::of(rate, |done| done < trips, || bare.round_trip())?;
        bare.fetch(1)?;
        Ok([0.99, 0.999].map(|share| Sample::of(latencies.quantile(share))))
    })
}

fn throughput(stage: &mut Stage, side: Side) -> Result<Sample> {
    let work = THROUGHPUT_WORK;
    stage.system.timer = None;
    let [mut producer, mut consumer] = match stage.system.pairs.remove(&side) {
        Some(pair) => pair,
        None => {
            let mut command = match side {
                Side::Klamm => Command::new(stage.programs.client()?),
                _ => stage.java()?.command_with(CLIENT_JVM, "bench.Bench"),
            };
            [Program::start(&mut command)?, Program::start(&mut command)?]
        }
    };
    let broker = stage.warm_broker(side)?;
    let seconds = load::with_topic(broker, |topic, _| {
        producer.order("produce", broker.address(), topic, work, &clients::producer_settings())?;
        consumer.order("consume", broker.address(), topic, work, CONSUMER)?;
        machine::touch_page_cache(ROUND_BYTES)?;
        std::thread::scope(|scope| {
            let reading = scope.spawn(|| consumer.measure(&work.when_read()));
            let writing = producer.measure(&format!("done\t{}", work.records))?;
            Ok(writing.seconds.max(reading.join().expect("no reader panics")?.seconds))
        })
    })?;
    stage.system.pairs.insert(side, [producer, consumer]);
    Ok(Sample::of(work.records as f64 / seconds))
}

pub(super) fn bare_throughput(stage: &mut Stage) -> Result<Sample> {
    let each = THROUGHPUT_WORK.records as usize / CLIENT_BATCH.records / CONNECTIONS;
    let mut bare = Bare::start(stage, CONNECTIONS, CLIENT_BATCH, Mode::Write)?;
    machine::touch_page_cache(ROUND_BYTES)?;
    let seconds = bare.produce(each * CONNECTIONS)?.seconds + bare.fetch(1)?.seconds;
    Ok(Sample::of((each * CONNECTIONS * CLIENT_BATCH.records) as f64 / seconds))
}
