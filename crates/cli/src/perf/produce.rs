//! `klamm perf produce`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use klamm::Blocking;
use klamm::config::Properties;
use klamm::producer::{Record, SendError};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::MAX_FIELD_BYTES;
use super::metrics::Metrics;
use super::pace::{self, Pace, Rate};
use super::payload::{Payloads, decimal};
use super::stats::Stats;
use super::writer::Writer;
use crate::connect::{self, Connect};
use crate::output::{Format, Output};
use crate::{data_client, progress};

const EXAMPLE: &str = "\
Example:
  klamm perf produce --topic test --num-records 1000000 --record-size 100 --throughput 50000 \\
      --command-property acks=1 linger.ms=1";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLE)]
#[command(group = clap::ArgGroup::new("payload").required(true))]
#[command(mut_arg("command_config", connect::alias("producer.config")))]
#[command(mut_arg("command_property", |arg| arg.visible_alias("producer-props").num_args(1..)))]
pub(crate) struct Args {
    /// The topic to write to
    #[arg(long)]
    topic: String,

    /// How many records to send
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..))]
    num_records: u64,

    /// Records each second, or -1. With a rate, latency counts from when a record was due
    #[arg(long, value_name = "RATE", value_parser = pace::rate)]
    throughput: Rate,

    /// Sends random letters
    #[arg(long, group = "payload", value_name = "BYTES")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MAX_FIELD_BYTES))]
    record_size: Option<u32>,

    /// Sends random lines of this file
    #[arg(long, group = "payload", value_name = "FILE")]
    payload_file: Option<PathBuf>,

    /// Sends each record's number
    #[arg(long, group = "payload")]
    payload_monotonic: bool,

    /// What separates the payloads in that file
    #[arg(long, value_name = "REGEX", default_value = "\\n")]
    payload_delimiter: String,

    /// No keys, or numbers below --record-key-range, in turn or at random
    #[arg(long, value_enum, value_name = "HOW", default_value_t = Keys::None)]
    key_distribution: Keys,

    /// How many different keys there are
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..))]
    record_key_range: Option<u64>,

    /// The same seed gives the same keys and payloads
    #[arg(long, value_name = "SEED", default_value_t = 0)]
    random_seed: i64,

    /// Also reports on the records after this many
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    warmup_records: u64,

    /// The time between two lines of progress
    #[arg(long, value_name = "MS", default_value_t = 5000)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    reporting_interval: u64,

    /// Prints the client's metrics at the end
    #[arg(long)]
    print_metrics: bool,

    /// Sends in transactions, under this id. So does a transactional.id among the settings
    #[arg(long, value_name = "ID")]
    transactional_id: Option<String>,

    /// Sends in transactions, and commits each after this long [default: 3000]
    #[arg(long, value_name = "MS", value_parser = clap::value_parser!(u64).range(1..))]
    transaction_duration_ms: Option<u64>,

    #[command(flatten)]
    format: Format,

    #[command(flatten)]
    connect: Connect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Keys {
    None,
    Range,
    Random,
}

pub(super) fn run(args: &Args) -> Result<()> {
    ensure!(args.warmup_records < args.num_records, "--warmup-records must be below --num-records");
    ensure!(
        (args.key_distribution == Keys::None) == args.record_key_range.is_none(),
        "--record-key-range and a --key-distribution of range or random need each other"
    );
    let (mut out, mut random) = (Output::new()?, SmallRng::seed_from_u64(args.random_seed as u64));
    let mut payloads = payloads(args, &mut random, &mut out)?;
    let mut properties = args.connect.properties()?;
    connect::set_default(&mut properties, "client.id", "perf-producer-client");
    let duration = transactions(args, &mut properties);
    let client = data_client::client(properties.clone())?;
    let mut producer = Writer::start(&client, &args.topic, duration).wait()?;
    if args.warmup_records > 0 && !args.format.json {
        out.line(format_args!(
            "Warmup first {} records. Steady state results will print after the complete test \
             summary.",
            args.warmup_records
        ))?;
    }
    out.flush()?;

    let pace = Pace { rate: args.throughput, start: Instant::now() };
    let (shared, mut digits) = (Shared::new(args, out, pace.start), Vec::new());
    let send_all = async {
        for number in (0..args.num_records).take_while(|_| !shared.has_failed.load(Relaxed)) {
            let value = payloads.next(number, &mut random);
            let mut record = Record::to(&args.topic).value(value);
            if let Some(range) = args.record_key_range {
                let is_random = args.key_distribution == Keys::Random;
                let key = if is_random { random.random_range(0..range) } else { number % range };
                record = record.key(decimal(key, &mut digits));
            }
            let (due, bytes) = (pace.turn(number), value.len());
            let (shared, is_warm) = (shared.clone(), number >= args.warmup_records);
            if number > 0 && number == args.warmup_records {
                shared.lock().steady = Some(Stats::new(due));
            }
            let hear =
                move |sent: Result<_, SendError>| shared.hear(sent.err(), due, bytes, is_warm);
            producer.enqueue(record, hear).await?;
        }
        producer.finish().await
    };
    let flushed = send_all.wait();

    let mut report = shared.lock();
    let finished = report.finish();
    if args.print_metrics {
        let metrics = Metrics::of_producer(&client.metrics(), &producer.metrics());
        metrics.print(properties.get("client.id").unwrap_or(""), args.format, &mut report.out)?;
    }
    report.out.flush()?;
    report.failure.take().map_or(finished, Err)?;
    Ok(flushed?)
}

/// How long each transaction lasts, if there are any. If so, it sees to the `transactional.id`.
fn transactions(args: &Args, properties: &mut Properties) -> Option<Duration> {
    const ID: &str = "transactional.id";
    if let Some(id) = &args.transactional_id {
        properties.set(ID, id);
    }
    let millis = args.transaction_duration_ms.or(properties.get(ID).map(|_| 3000))?;
    let made_up = format!("performance-producer-{:032x}", rand::random::<u128>());
    connect::set_default(properties, ID, &made_up);
    Some(Duration::from_millis(millis))
}

fn payloads(args: &Args, random: &mut SmallRng, out: &mut Output) -> Result<Payloads> {
    let Some(path) = &args.payload_file else {
        return Ok(match args.record_size {
            Some(size) => Payloads::of_size(size as usize, args.num_records, random),
            None => Payloads::Numbers(Vec::new()),
        });
    };
    let payloads = Payloads::from_file(path, &args.payload_delimiter)?;
    if let (Payloads::Parts { parts, .. }, false) = (&payloads, args.format.json) {
        out.line(format_args!("Reading payloads from: {}", std::path::absolute(path)?.display()))?;
        out.line(format_args!("Number of records read: {}", parts.len()))?;
    }
    Ok(payloads)
}

/// What the callbacks and the sending thread share.
struct Shared {
    report: Mutex<Report>,
    /// Whether the report has a failure, for a look without the lock.
    has_failed: AtomicBool,
}

struct Report {
    out: Output,
    format: Format,
    bar: ProgressBar,
    interval: Duration,
    window: Stats,
    total: Stats,
    /// From the first record after the warm-up, if there is one.
    steady: Option<Stats>,
    has_said_steady: bool,
    failure: Option<anyhow::Error>,
}

impl Shared {
    fn new(args: &Args, out: Output, start: Instant) -> Arc<Shared> {
        let report = Report {
            out,
            format: args.format,
            bar: progress::records(Some(args.num_records)),
            interval: Duration::from_millis(args.reporting_interval),
            window: Stats::new(start),
            total: Stats::new(start),
            steady: None,
            has_said_steady: false,
            failure: None,
        };
        Arc::new(Shared { report: Mutex::new(report), has_failed: AtomicBool::new(false) })
    }

    fn lock(&self) -> MutexGuard<'_, Report> {
        self.report.lock().expect("nothing panics under this lock")
    }

    fn hear(&self, failure: Option<SendError>, due: Instant, bytes: usize, is_warm: bool) {
        let mut report = self.lock();
        let heard = failure.map_or_else(|| report.count(due, bytes, is_warm), |e| Err(e.into()));
        if let Err(error) = heard {
            report.failure.get_or_insert(error);
            self.has_failed.store(true, Relaxed);
        }
    }
}

impl Report {
    fn count(&mut self, due: Instant, bytes: usize, is_warm: bool) -> Result<()> {
        let now = Instant::now();
        let steady = self.steady.iter_mut().filter(|_| is_warm);
        for stats in steady.chain([&mut self.window, &mut self.total]) {
            stats.record(now - due, bytes);
        }
        if self.total.count.is_multiple_of(64) {
            self.bar.set_position(self.total.count);
        }
        if now - self.window.start < self.interval {
            return Ok(());
        }
        let window = std::mem::replace(&mut self.window, Stats::new(now));
        let is_newly_steady = self.steady.is_some() && !self.has_said_steady;
        self.has_said_steady |= is_newly_steady;
        Ok(self.bar.suspend(|| {
            match (self.format.json, is_newly_steady) {
                (true, _) => self.out.json(&window.json("interval", now))?,
                (_, true) => writeln!(self.out, "In steady state.\n{}", window.window_line(now))?,
                _ => self.out.line(window.window_line(now))?,
            }
            self.out.flush()
        })?)
    }

    fn finish(&mut self) -> Result<()> {
        let end = Instant::now();
        self.bar.finish_and_clear();
        let steady = self.steady.iter().map(|stats| (stats, "steady_state", " steady state"));
        for (stats, kind, qualifier) in [(&self.total, "total", "")].into_iter().chain(steady) {
            match self.format.json {
                true => self.out.json(&stats.json(kind, end))?,
                false => self.out.line(stats.total_line(qualifier, end))?,
            }
        }
        Ok(())
    }
}
