//! The benchmark's commands.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use klamm::admin::NewTopic;
use klamm::config::Properties;
use klamm::producer::Record;
use klamm::serialization::Bytes;
use klamm::streams::{Streams, TimeWindows, Topic, Topology};
use klamm::{Blocking, Client};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::{PATIENCE, last_values};

const WORDS_IN_A_LINE: u64 = 10;
const VOCABULARY: f64 = 10_000.0;
const KEYS: u32 = 1000;
const START_MS: i64 = 1_700_000_000_000;

/// Holds the first record back until the clock runs, and counts the rest.
#[derive(Default)]
struct Course {
    arrived: OnceLock<()>,
    go: OnceLock<()>,
    left: AtomicU64,
    done: OnceLock<()>,
}

impl Course {
    fn gate(&self) {
        self.arrived.get_or_init(|| ());
        self.go.wait();
    }

    fn tick(&self) {
        if self.left.fetch_sub(1, Relaxed) == 1 {
            self.done.get_or_init(|| ());
        }
    }
}

fn ready() -> Result<()> {
    println!("ready");
    Ok(std::io::stdin().read_line(&mut String::new()).map(drop)?)
}

pub(crate) fn run() -> Result<()> {
    loop {
        let mut line = String::new();
        if std::io::stdin().read_line(&mut line)? == 0 {
            return Ok(());
        }
        let fields: Vec<&str> = line.trim_end().split('\t').collect();
        let [command, topic, partitions, records, size, ref settings @ ..] = fields[..] else {
            bail!("too few fields: {line}");
        };
        let settings = settings.iter().map(|setting| setting.split_once('='));
        let settings: Vec<_> = settings.collect::<Option<_>>().context("a value is missing")?;
        let own = ["state.dir", "statestore.cache.max.bytes", "commit.interval.ms"];
        let (own, rest): (Vec<_>, Vec<_>) =
            settings.into_iter().partition(|it| own.contains(&it.0));
        let client = Client::with_properties(Properties::from_iter(rest)).connect().wait()?;
        let (partitions, records) = (partitions.parse()?, records.parse()?);
        let result = match command.split_once('-') {
            Some(("fill", what)) => fill(&client, what, topic, partitions, records, size.parse()?)?,
            None if command == "total" => {
                ready()?;
                last_values(&client, &format!("{topic}-out"), partitions)?.values().sum::<i64>()
                    as u64
            }
            _ => process(&client, command, topic, records, &own.into_iter().collect())?,
        };
        println!("done\t{result}\nclosed");
    }
}

fn fill(
    client: &Client,
    what: &str,
    topic: &str,
    partitions: i32,
    records: u64,
    size: usize,
) -> Result<u64> {
    ready()?;
    let topic_of = |name| NewTopic::new(name).partitions(partitions).config("retention.ms", -1);
    client
        .admin()
        .create_topics([topic.to_owned(), format!("{topic}-out")].map(topic_of))
        .wait()
        .all()?;
    let (producer, mut random) =
        (client.producer::<String, Bytes>().build()?, StdRng::seed_from_u64(0));
    let send = |record: Record<'_, str, [u8]>| producer.enqueue(record).wait().map(drop);
    match what {
        "words" => (0..records / WORDS_IN_A_LINE).try_for_each(|line| {
            // As in prose, a word is about as rare as its rank.
            let word = |_| format!("Word{}", VOCABULARY.powf(random.random()) as u32);
            let words = Vec::from_iter((0..WORDS_IN_A_LINE).map(word)).join(" ");
            send(Record::to(topic).partition(line as i32 % partitions).value(words.as_bytes()))
        }),
        "events" => (0..records as i64).try_for_each(|number| {
            let key = format!("key{}", random.random_range(0..KEYS));
            let time = START_MS + number / 2 + random.random_range(0..500);
            send(Record::to(topic).key(&key).value(&1_i64.to_be_bytes()[..]).timestamp(time))
        }),
        // Each key twice, so that the second half reads what the first has stored.
        "keys" => (0..records).try_for_each(|number| {
            let key = (number % (records / 2)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let mut value = vec![0; size - 16];
            random.fill(&mut value[..]);
            send(Record::to(topic).key(&format!("{key:016x}")).value(&value))
        }),
        _ => bail!("nothing is filled with {what}"),
    }?;
    producer.close(PATIENCE).wait()?;
    Ok(records)
}

fn process(
    client: &Client,
    command: &str,
    topic: &str,
    records: u64,
    own: &Properties,
) -> Result<u64> {
    let course = Arc::new(Course { left: records.into(), ..Course::default() });
    let (gate, tick, topology) = (course.clone(), course.clone(), Topology::new());
    let results = Topic::<String, i64>::new(format!("{topic}-out"));
    match command {
        "count-words" => topology
            .stream(&Topic::<String, String>::new(topic))
            .peek(move |_, _| gate.gate())
            .flat_map_values(|line| Vec::from_iter(line.split(' ').map(str::to_lowercase)))
            .select_key(|_, word| word.clone())
            .repartition("by-word")
            .peek(move |_, _| tick.tick())
            .group_by_key()
            .count("counts")
            .to(&results),
        "sum-windows" => topology
            .stream(&Topic::<String, i64>::new(topic))
            .peek(move |_, _| gate.gate())
            .peek(move |_, _| tick.tick())
            .group_by_key()
            .windowed(TimeWindows::tumbling(Duration::from_secs(10)).grace(Duration::from_secs(1)))
            .reduce("sums", |a, b| a + b)
            .to_stream()
            .flat_map(|window, sum| window.map(|it| (format!("{}@{}", it.key, it.start), sum)))
            .to(&results),
        // Its result is 1 for a key that has come once, and 2 for one that has come twice.
        "keep-state" => topology
            .stream(&Topic::<String, Vec<u8>>::new(topic))
            .peek(move |_, _| gate.gate())
            .peek(move |_, _| tick.tick())
            .group_by_key()
            .aggregate("latest", vec![0], |_, before, mut value| {
                value[0] = before[0] + 1;
                value
            })
            .map_values(|value| value[0].into())
            .to(&results),
        _ => bail!("no such command: {command}"),
    }
    let setting = |key| own.get(key).with_context(|| format!("{key} is missing"));
    let streams = Streams::builder(topic, topology)
        .state_dir(setting("state.dir")?)
        .cache_bytes(setting("statestore.cache.max.bytes")?.parse()?)
        .commit_interval(Duration::from_millis(setting("commit.interval.ms")?.parse()?));
    let streams = streams.start(client).wait()?;
    course.arrived.wait();
    ready()?;
    course.go.get_or_init(|| ());
    course.done.wait();
    streams.close(PATIENCE).wait()?;
    Ok(records)
}
