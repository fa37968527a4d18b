//! `klamm perf latency`: one record at a time, from a producer to a consumer.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use clap::value_parser;
use klamm::admin::NewTopic;
use klamm::config::Properties;
use klamm::consumer::Consumer;
use klamm::producer::Record;
use klamm::{Blocking, Client, ErrorCode, Headers};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use serde_json::json;

use super::MAX_FIELD_BYTES;
use super::pace::{self, Pace, Rate};
use super::payload::letters;
use super::stats::{Stats, millis};
use crate::connect::{self, Connect};
use crate::output::{Format, Output};
use crate::records::deserializer::real;
use crate::{data_client, progress};

const RECEIVE_TIMEOUT: Duration = Duration::from_secs(60);

const EXAMPLE: &str = "\
Example:
  klamm perf latency --topic test --num-records 10000 --producer-acks all --record-size 100";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLE)]
pub(crate) struct Args {
    /// The topic to use, which nothing else may write to. It is created if it is missing
    #[arg(long, required_unless_present = "older")]
    topic: Option<String>,

    /// How many records to send
    #[arg(long, value_name = "COUNT", required_unless_present = "older")]
    num_records: Option<u64>,

    /// 1 or all
    #[arg(long, value_name = "ACKS", required_unless_present = "older")]
    producer_acks: Option<String>,

    /// The size of each value
    #[arg(long, value_name = "BYTES", required_unless_present = "older")]
    record_size: Option<u32>,

    /// The size of each key; 0 for none
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    record_key_size: u32,

    /// The headers of each record
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    #[arg(value_parser = value_parser!(u32).range(..=1 << 20))]
    num_headers: u32,

    /// The size of each header's key
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    record_header_key_size: u32,

    /// The size of each header's value; -1 for null
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    #[arg(value_parser = value_parser!(i32).range(-1..))]
    record_header_size: i32,

    /// Records each second, or -1. With a rate, latency counts from when a record was due
    #[arg(long, value_name = "RATE", default_value = "-1", value_parser = pace::rate)]
    throughput: Rate,

    /// Kafka 3's form: SERVERS TOPIC COUNT ACKS BYTES, and perhaps a file of settings
    #[arg(value_name = "ARGUMENT", num_args = 5..=6)]
    #[arg(conflicts_with_all = ["topic", "num_records", "producer_acks", "record_size"])]
    older: Vec<String>,

    #[command(flatten)]
    format: Format,

    #[command(flatten)]
    connect: Connect,
}

/// What either form of the arguments says.
struct Plan {
    properties: Properties,
    topic: String,
    count: u64,
    size: u32,
}

impl Plan {
    fn new(args: &Args) -> Result<Plan> {
        let (mut plan, acks) = match &args.older[..] {
            [servers, topic, count, acks, size, file @ ..] => {
                let mut properties = match file.first() {
                    Some(path) => Properties::from_file(path)?,
                    None => args.connect.properties()?,
                };
                properties.set("bootstrap.servers", servers);
                let count = count.parse().with_context(|| format!("{count:?} is no count"))?;
                let size = size.parse().with_context(|| format!("{size:?} is no size"))?;
                (Plan { properties, topic: topic.clone(), count, size }, acks.as_str())
            }
            _ => {
                let plan = Plan {
                    properties: args.connect.properties()?,
                    topic: args.topic.clone().unwrap_or_default(),
                    count: args.num_records.unwrap_or_default(),
                    size: args.record_size.unwrap_or_default(),
                };
                (plan, args.producer_acks.as_deref().unwrap_or_default())
            }
        };
        ensure!(matches!(acks, "1" | "all"), "the producer's acks must be 1 or all, not {acks:?}");
        ensure!(plan.count > 0, "the number of records must be at least 1");
        let header = i64::from(args.record_header_key_size) + i64::from(args.record_header_size);
        let bytes = i64::from(plan.size) + i64::from(args.record_key_size);
        let bytes = bytes + i64::from(args.num_headers) * header;
        ensure!(bytes <= MAX_FIELD_BYTES, "a record may have at most {MAX_FIELD_BYTES} bytes");
        plan.properties.set("acks", acks).set("linger.ms", 0).set("enable.auto.commit", false);
        connect::set_default(&mut plan.properties, "fetch.max.wait.ms", "0");
        Ok(plan)
    }
}

pub(super) fn run(args: &Args) -> Result<()> {
    let Plan { properties, topic, count, size } = Plan::new(args)?;
    // A client for each end, as two applications would have.
    let (sending, receiving) =
        (data_client::client(properties.clone())?, data_client::client(properties)?);
    let producer = sending.producer::<Bytes, Bytes>().build()?;
    let mut out = Output::new()?;
    create_if_missing(&sending, &topic, args.format, &mut out)?;
    let partitions = producer.partitions(&topic).wait()?.len().try_into()?;
    let mut consumer = consumer_at_end(&receiving, &topic, partitions)?;

    let (mut random, bar) = (SmallRng::seed_from_u64(0), progress::records(Some(count)));
    let mut letters = |size: u32| letters(size as usize, &mut random);
    let pace = Pace { rate: args.throughput, start: Instant::now() };
    let mut stats = Stats::new(pace.start);
    for number in 0..count {
        let (value, key, mut headers) =
            (letters(size), letters(args.record_key_size), Headers::new());
        for _ in 0..args.num_headers {
            let name = String::from_utf8(letters(args.record_header_key_size))?;
            match u32::try_from(args.record_header_size) {
                Ok(size) => headers.push(name, letters(size)),
                Err(_) => headers.push_null(name),
            }
        }
        let key = Some(&key[..]).filter(|key| !key.is_empty());
        let record = Record::to(&topic).value(&value).headers(headers.clone());
        let record = key.into_iter().fold(record, |record, key| record.key(key));

        let due = pace.turn(number);
        producer.send(record).wait()?;
        let received = consumer.recv().wait_timeout(RECEIVE_TIMEOUT).transpose()?.flatten();
        let latency = due.elapsed();

        let received = received.context("a record did not arrive within a minute")?;
        let is_same = received.value().is_some_and(|read| *read == value)
            && received.key().map(|read| &read[..]) == key
            && *received.headers() == headers;
        ensure!(is_same, "another record came than was sent: something else writes to {topic:?}");
        stats.record(latency, value.len());
        bar.inc(1);
        if number.is_multiple_of(1000) && !args.format.json {
            let line = format!("{number}\t{}", real(millis(latency)));
            bar.suspend(|| out.line(line).and_then(|()| out.flush()))?;
        }
    }
    bar.finish_and_clear();
    if args.format.json {
        out.json(&stats.json("total", Instant::now()))?;
    } else {
        let [p50, p99, p999] = [50.0, 99.0, 99.9].map(|p| stats.percentile_ms(p) as u64);
        out.line(format_args!("Avg latency: {:.4} ms", stats.mean_ms()))?;
        out.line(format_args!("Percentiles: 50th = {p50}, 99th = {p99}, 99.9th = {p999}"))?;
    }
    out.flush()?;
    Ok(consumer.close(Duration::from_secs(5)).wait()?)
}

fn create_if_missing(client: &Client, topic: &str, format: Format, out: &mut Output) -> Result<()> {
    match client.admin().describe_topics([topic]).wait().all() {
        Err(error) if error.code() == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => {}
        described => return Ok(described.map(drop)?),
    }
    match format.json {
        true => out.json(&json!({"type": "created", "topic": topic}))?,
        false => out.line(format_args!(
            "Topic {topic:?} does not exist. Will create topic with 1 partition(s) and \
             replication factor = 1"
        ))?,
    }
    let new = NewTopic::new(topic).partitions(1).replication_factor(1);
    client.admin().create_topics([new]).wait().all()?;
    Ok(())
}

fn consumer_at_end(client: &Client, topic: &str, partitions: i32) -> Result<Consumer> {
    let consumer = client.consumer_builder().assign((0..partitions).map(|at| (topic, at)))?;
    let all = consumer.assignment();
    all.iter().try_for_each(|partition| consumer.seek_to_end(partition))?;
    all.iter().try_for_each(|partition| consumer.position(partition).wait().map(drop))?;
    Ok(consumer)
}
