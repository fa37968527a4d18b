//! The benchmark's commands.

use std::sync::atomic::{
    AtomicU64,
    Ordering::{AcqRel, Relaxed},
};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use klamm::Client;
use klamm::config::Properties;
use klamm::listener::{Listener, Listeners, State, Value, listen};
use klamm::producer::Record;
use klamm::serialization::Bytes;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::sync::Notify;

use crate::next_line;

const KEYS: i32 = 1000;
const AT_ONCE: usize = 256;
const SLOW: Duration = Duration::from_millis(5);

#[derive(Default)]
struct Tally {
    records: u64,
    count: AtomicU64,
    bytes: AtomicU64,
    sum: AtomicU64,
    busy_ns: AtomicU64,
    done: Notify,
}

async fn count(State(tally): State<&'static Tally>, Value(value): Value) {
    tally.bytes.fetch_add(value.len() as u64, Relaxed);
    tally.sum.fetch_add(value.first_chunk().copied().map_or(0, u64::from_be_bytes), Relaxed);
    if tally.count.fetch_add(1, AcqRel) + 1 == tally.records {
        tally.done.notify_one();
    }
}

async fn count_slowly(tally: State<&'static Tally>, value: Value) {
    let started = Instant::now();
    tokio::time::sleep(SLOW).await;
    tally.0.busy_ns.fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
    count(tally, value).await;
}

pub(crate) async fn run() -> Result<()> {
    while let Some(line) = next_line().await? {
        let fields: Vec<&str> = line.split('\t').collect();
        let [command, topic, partitions, records, size, ref settings @ ..] = fields[..] else {
            bail!("too few fields: {line}");
        };
        let settings = settings.iter().map(|setting| setting.split_once('='));
        let settings: Properties = settings.collect::<Option<_>>().context("a value is missing")?;
        let client = Client::with_properties(settings).connect().await?;
        let (records, size) = (records.parse()?, size.parse()?);
        println!("ready");
        next_line().await?;
        match command {
            "fill" => fill(&client, topic, partitions.parse()?, records, size).await?,
            "fill-one" => fill(&client, topic, 1, records, size).await?,
            "listen" => drop(read(&client, topic, listen(count), records).await?),
            "listen-slowly" => {
                let listener = listen(count_slowly).parallel_by_key(AT_ONCE);
                let busy = read(&client, topic, listener, records).await?;
                println!("busy\t{}", busy.as_secs_f64());
            }
            _ => bail!("no such command: {command}"),
        }
    }
    Ok(())
}

async fn fill(
    client: &Client,
    topic: &str,
    partitions: i32,
    records: u64,
    size: usize,
) -> Result<()> {
    let producer = client.producer::<i32, Bytes>().build()?;
    let (mut value, mut random) = (vec![b'x'; size], StdRng::seed_from_u64(0));
    for number in 0..records {
        value[..8].copy_from_slice(&number.to_be_bytes());
        let key = random.random_range(0..KEYS);
        let record = Record::to(topic).partition(key % partitions).key(&key).value(&value);
        producer.enqueue(record).await?;
    }
    producer.close(Duration::from_secs(60)).await?;
    println!("done\t{records}\nclosed");
    Ok(())
}

/// Gives the time that the handlers took, added up.
async fn read(client: &Client, topic: &str, listener: Listener, records: u64) -> Result<Duration> {
    let tally: &'static Tally = Box::leak(Box::new(Tally { records, ..Tally::default() }));
    let done = async {
        tally.done.notified().await;
        let [count, bytes, sum] = [&tally.count, &tally.bytes, &tally.sum].map(|n| n.load(Relaxed));
        println!("done\t{count}\t{bytes}\t{sum}");
    };
    Listeners::new(topic).topic(topic, listener).with_state(tally).run(client, done).await?;
    println!("closed");
    Ok(Duration::from_nanos(tally.busy_ns.load(Relaxed)))
}
