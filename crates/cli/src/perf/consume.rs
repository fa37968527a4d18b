//! `klamm perf consume`.

use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::{DateTime, Local};
use futures_util::FutureExt;
use indicatif::ProgressBar;
use klamm::consumer::{Consumer, ConsumerRecord};
use klamm::{Blocking, Client};
use serde_json::json;

use super::date::DateFormat;
use super::metrics::Metrics;
use super::stats::{MIB, millis, per_second};
use crate::connect::{self, Connect};
use crate::output::{Format, Output};
use crate::{data_client, progress};

const COLUMNS: &str = "data.consumed.in.MB, MB.sec, data.consumed.in.nMsg, nMsg.sec, \
                       rebalance.time.ms, fetch.time.ms, fetch.MB.sec, fetch.nMsg.sec";

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm perf consume --topic test --num-records 1000000")]
#[command(group = clap::ArgGroup::new("topics").args(["topic", "include"]).required(true))]
#[command(mut_arg("bootstrap_server", connect::alias("broker-list")))]
#[command(mut_arg("command_config", connect::alias("consumer.config")))]
pub(crate) struct Args {
    /// The topic to read
    #[arg(long)]
    topic: Option<String>,

    /// Reads each topic whose whole name matches
    #[arg(long, value_name = "REGEX")]
    include: Option<String>,

    /// How many records to read
    #[arg(long, visible_alias = "messages", value_name = "COUNT")]
    num_records: u64,

    /// The group to join [default: a new one]
    #[arg(long)]
    group: Option<String>,

    /// Starts at the end, not the beginning, unless the group has an offset
    #[arg(long)]
    from_latest: bool,

    /// Ends early once no record has come for this long
    #[arg(long, value_name = "MS", default_value_t = 10_000)]
    #[arg(num_args = 0..=1, default_missing_value = "10000")]
    timeout: u64,

    /// max.partition.fetch.bytes
    #[arg(long, value_name = "BYTES")]
    fetch_size: Option<u32>,

    /// receive.buffer.bytes
    #[arg(long, value_name = "BYTES")]
    socket_buffer_size: Option<i32>,

    /// Prints a line for each interval, in place of one for the whole run
    #[arg(long)]
    show_detailed_stats: bool,

    /// That interval
    #[arg(long, value_name = "MS", default_value_t = 5000)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    reporting_interval: u64,

    /// How times are printed, as a pattern of Java's SimpleDateFormat
    #[arg(long, value_name = "PATTERN", value_parser = DateFormat::parse)]
    #[arg(default_value = "yyyy-MM-dd HH:mm:ss:SSS")]
    date_format: DateFormat,

    /// Leaves out the line that names the columns
    #[arg(long)]
    hide_header: bool,

    /// Prints the client's metrics at the end
    #[arg(long)]
    print_metrics: bool,

    /// Kafka 3 takes these two, and ignores them.
    #[arg(long, alias = "num-fetch-threads", hide = true, action = clap::ArgAction::Append)]
    threads: Vec<u32>,

    #[command(flatten)]
    format: Format,

    #[command(flatten)]
    connect: Connect,
}

pub(super) fn run(args: &Args) -> Result<()> {
    if !args.threads.is_empty() {
        crate::output::note("warning: --threads and --num-fetch-threads are ignored, as in Kafka");
    }
    let mut properties = args.connect.properties()?;
    let group = args.group.clone();
    properties.set("group.id", group.unwrap_or(format!("perf-consumer-{}", rand::random::<u32>())));
    properties.set("auto.offset.reset", if args.from_latest { "latest" } else { "earliest" });
    properties.extend(args.fetch_size.map(|bytes| ("max.partition.fetch.bytes", bytes)));
    properties.extend(args.socket_buffer_size.map(|bytes| ("receive.buffer.bytes", bytes)));
    connect::set_default(&mut properties, "check.crcs", "false");
    connect::set_default(&mut properties, "client.id", "perf-consumer-client");
    let client = data_client::client(properties.clone())?;

    Output::with(|out| {
        if !args.hide_header && !args.format.json {
            let first =
                if args.show_detailed_stats { "time, threadId" } else { "start.time, end.time" };
            out.line(format_args!("{first}, {COLUMNS}"))?;
            out.flush()?;
        }
        let joins = Arc::new(Mutex::new(Joins { since: Some(Instant::now()), ..Joins::default() }));
        let mut consumer = subscribe(args, &client, &joins)?;
        let bar = progress::records(Some(args.num_records));
        let mut meter = Meter { args, out, bar, joins, records: 0, bytes: 0 };
        meter.measure(&mut consumer)?;
        if args.print_metrics {
            let metrics = Metrics::of_consumer(&client.metrics(), &consumer.metrics());
            metrics.print(properties.get("client.id").unwrap_or(""), args.format, out)?;
        }
        out.flush()?;
        Ok(consumer.close(Duration::from_secs(30)).wait()?)
    })
}

/// The time that was spent without partitions.
#[derive(Debug, Default)]
struct Joins {
    since: Option<Instant>,
    spent: Duration,
}

fn subscribe(args: &Args, client: &Client, joins: &Arc<Mutex<Joins>>) -> Result<Consumer> {
    let (ending, starting) = (joins.clone(), joins.clone());
    let builder = client
        .consumer_builder()
        .on_assigned(move |_, _| {
            let mut joins = ending.lock().expect("nothing panics under this lock");
            let since = joins.since.take();
            joins.spent += since.map_or(Duration::ZERO, |since| since.elapsed());
            async { Ok(()) }
        })
        .on_revoked(move |consumer, partitions| {
            if consumer.assignment().len() <= partitions.len() {
                let mut joins = starting.lock().expect("nothing panics under this lock");
                joins.since.get_or_insert_with(Instant::now);
            }
            async { Ok(()) }
        });
    Ok(match &args.include {
        Some(pattern) => builder.subscribe_pattern(pattern)?,
        None => builder.subscribe(&args.topic)?,
    })
}

/// The totals at one moment.
#[derive(Clone, Copy, Debug)]
struct Mark {
    at: Instant,
    date: DateTime<Local>,
    records: u64,
    bytes: u64,
    joining: Duration,
}

struct Meter<'a> {
    args: &'a Args,
    out: &'a mut Output,
    bar: ProgressBar,
    joins: Arc<Mutex<Joins>>,
    records: u64,
    bytes: u64,
}

impl Meter<'_> {
    fn measure(&mut self, consumer: &mut Consumer) -> Result<()> {
        let Args { num_records, timeout, show_detailed_stats, .. } = *self.args;
        let (start, interval) = (self.mark(), Duration::from_millis(self.args.reporting_interval));
        let mut reported = start;
        while self.records < num_records {
            // The clock is read only between fetches.
            if let Some(received) = consumer.recv().now_or_never() {
                self.count(received?);
                continue;
            }
            self.bar.set_position(self.records);
            if show_detailed_stats && reported.at.elapsed() >= interval {
                let from = std::mem::replace(&mut reported, self.mark());
                self.print(from, reported, true)?;
            }
            match consumer.recv().wait_timeout(Duration::from_millis(timeout)) {
                Some(received) => self.count(received?),
                None => break,
            }
        }
        let end = self.mark();
        self.bar.finish_and_clear();
        if self.records < num_records && !self.args.format.json {
            self.out.line(format_args!(
                "WARNING: Exiting before consuming the expected number of records: timeout \
                 ({timeout} ms) exceeded. You can use the --timeout option to increase the timeout."
            ))?;
        }
        if !show_detailed_stats || self.args.format.json {
            self.print(start, end, false)?;
        }
        Ok(())
    }

    #[inline]
    fn count(&mut self, record: Option<ConsumerRecord>) {
        if let Some(record) = record {
            let size = |field: Option<&bytes::Bytes>| field.map_or(0, |bytes| bytes.len() as u64);
            self.records += 1;
            self.bytes += size(record.key()) + size(record.value());
        }
    }

    fn mark(&self) -> Mark {
        let joining = self.joins.lock().expect("nothing panics under this lock").spent;
        let Meter { records, bytes, .. } = *self;
        Mark { date: Local::now(), at: Instant::now(), records, bytes, joining }
    }

    /// As in Kafka's tool, the amounts are since the start and the rates since `from`.
    fn print(&mut self, from: Mark, to: Mark, is_interval: bool) -> Result<()> {
        let (span, joining) = (to.at - from.at, to.joining - from.joining);
        let fetching = span.saturating_sub(joining);
        let (mib, records) = ((to.bytes - from.bytes) as f64 / MIB, to.records - from.records);
        let [mib_rate, fetch_mib_rate] = [span, fetching].map(|time| per_second(mib, time));
        let [rate, fetch_rate] = [span, fetching].map(|time| per_second(records as f64, time));
        let line = if self.args.format.json {
            let kind = if is_interval { "interval" } else { "total" };
            let line = json!({
                "type": kind, "start": from.date.timestamp_millis(),
                "end": to.date.timestamp_millis(), "records": records,
                "bytes": to.bytes - from.bytes, "records_per_second": rate,
                "mib_per_second": mib_rate, "rebalance_ms": millis(joining),
                "fetch_ms": millis(fetching), "fetch_records_per_second": fetch_rate,
                "fetch_mib_per_second": fetch_mib_rate,
                "timed_out": !is_interval && to.records < self.args.num_records,
            });
            line.to_string()
        } else {
            let [first, last] = [from, to].map(|mark| self.args.date_format.format(mark.date));
            let times = if is_interval { format!("{last}, 0") } else { format!("{first}, {last}") };
            format!(
                "{times}, {:.4}, {mib_rate:.4}, {}, {rate:.4}, {}, {}, {fetch_mib_rate:.4}, \
                 {fetch_rate:.4}",
                to.bytes as f64 / MIB,
                to.records,
                joining.as_millis(),
                fetching.as_millis()
            )
        };
        Ok(self.bar.suspend(|| self.out.line(line).and_then(|()| self.out.flush()))?)
    }
}
