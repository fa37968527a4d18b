//! A process that counts words exactly-once, and one that feeds it and checks the counts.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use klamm::admin::NewTopic;
use klamm::producer::Record;
use klamm::streams::{Store, Streams, Topic, Topology};
use klamm::{Blocking, Client};
use rand::RngExt;

use crate::{PATIENCE, ends, last_values};

const APPLICATION: &str = "counter";
const PARTITIONS: i32 = 6;
/// From a store on disk, and from one in memory.
const OUTPUTS: [&str; 2] = ["counts", "counts-too"];
const PAUSE: Duration = Duration::from_millis(20);
/// The feeder gets no further ahead, so that a slow machine can catch up at the end.
const MAX_BACKLOG: i64 = 300;

/// 0 if the coordinator is away.
fn committed_lines(client: &Client) -> i64 {
    let groups = client.admin().with_timeout(PAUSE * 250).list_group_offsets([APPLICATION]).wait();
    let offsets = groups.all().into_iter().flatten().flatten();
    offsets.filter(|(name, _)| name.topic() == "lines").map(|(_, at)| at.offset()).sum()
}

/// Prints `committed` whenever it has committed more records, until its input ends.
pub(crate) fn count(address: &str, state: &str) -> Result<()> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_ansi(false).init();
    let client = Client::builder().bootstrap_servers(address).set("session.timeout.ms", 3000);
    let client = client.set("heartbeat.interval.ms", 300).set("transaction.timeout.ms", 6000);
    let topology = Topology::new();
    let lines = topology.stream(&Topic::<(), String>::new("lines"));
    let words = lines.flat_map_values(|line| Vec::from_iter(line.split(' ').map(str::to_owned)));
    let words = words.group_by("by-word", |_, word| word.clone());
    words.count("on-disk").to(&Topic::new(OUTPUTS[0]));
    words.count(Store::in_memory("in-memory")).to(&Topic::new(OUTPUTS[1]));
    // The cache is too small for all the words, so they are read back from the disk.
    let streams = Streams::builder(APPLICATION, topology).exactly_once(true).threads(2);
    let streams = streams.cache_bytes(32 << 10).state_dir(state).replication_factor(3);
    let streams = streams.start(&client.build()?).wait()?;

    let input = std::thread::spawn(|| std::io::stdin().lines().count());
    let mut before = streams.metrics();
    while !input.is_finished() && streams.failed().wait_timeout(PAUSE).is_none() {
        let now = streams.metrics();
        if now.commits > before.commits && now.processed > before.processed {
            println!("committed");
            before = now;
        }
    }
    Ok(streams.close(PATIENCE).wait()?)
}

/// Prints `ready`, writes lines until its input ends, and then prints `exact` and the words' number.
pub(crate) fn feed(address: &str) -> Result<()> {
    let client = Client::connect(address).wait()?;
    let topic = |name| NewTopic::new(name).partitions(PARTITIONS).replication_factor(3);
    client.admin().create_topics(["lines", OUTPUTS[0], OUTPUTS[1]].map(topic)).wait().all()?;
    let producer = client.producer::<(), String>().build()?;
    for topic in ["lines", OUTPUTS[0], OUTPUTS[1]] {
        producer.partitions(topic).wait()?;
    }
    println!("ready");

    let input = std::thread::spawn(|| std::io::stdin().lines().count());
    let (mut expected, mut random) = (HashMap::<String, i64>::new(), rand::rng());
    let mut lines = 0;
    while !input.is_finished() {
        std::thread::sleep(PAUSE);
        if lines > MAX_BACKLOG && lines - committed_lines(&client) > MAX_BACKLOG {
            std::thread::sleep(PAUSE * 10);
            continue;
        }
        lines += i64::from(PARTITIONS);
        for partition in 0..PARTITIONS {
            let words = [(); 3].map(|()| format!("w{}", random.random_range(0..1000)));
            producer
                .enqueue(Record::to("lines").partition(partition).value(&words.join(" ")))
                .wait()?;
            words.into_iter().for_each(|word| *expected.entry(word).or_default() += 1);
        }
    }
    producer.close(PATIENCE).wait()?;

    for topic in ["lines".to_owned(), format!("{APPLICATION}-by-word-repartition")] {
        let (ends, started) = (ends(&client, &topic, PARTITIONS)?, Instant::now());
        loop {
            let committed =
                client.admin().list_group_offsets([APPLICATION]).wait().all()?.remove(0);
            if ends
                .iter()
                .all(|(name, end)| committed.get(name).is_some_and(|at| at.offset() >= *end))
            {
                break;
            }
            ensure!(started.elapsed() < PATIENCE * 3 / 4, "{committed:?} does not reach {ends:?}");
            std::thread::sleep(PAUSE * 10);
        }
    }
    for output in OUTPUTS {
        let counted = last_values(&client, output, PARTITIONS)?;
        let wrong = expected.iter().filter(|(word, count)| counted.get(*word) != Some(count));
        let wrong =
            Vec::from_iter(wrong.map(|(word, count)| (word, count, counted.get(word))).take(9));
        ensure!(wrong.is_empty() && counted.len() == expected.len(), "in {output}: {wrong:?}");
    }
    println!("exact {}", expected.values().sum::<i64>());
    Ok(())
}
