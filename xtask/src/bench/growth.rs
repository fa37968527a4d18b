//! How Klamm's cost grows: the passes, each of which measures a base case and its variations.

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use klamm_protocol::record::Compression;
use klamm_security::fixtures::Authority;

use super::broker_rows::{cpu_per_gb, cpu_per_request};
use super::clients::{self, CONSUMER, Program, Work};
use super::figures::Sample;
use super::lanes::Topic;
use super::load::{self, CONNECTIONS, FETCH_BYTES, FULL_BATCH, ONE_RECORD, PARTITIONS};
use super::machine;
use super::pace::Latencies;
use super::passes::in_turn;
use super::stage::{Side, Stage};
use super::stream::Shape;
use crate::peers::{Broker, free_address};

const BATCHES: usize = 20_000;
pub(super) const SYNCED_REQUESTS: usize = 10_000;
const LIVE_RATE: f64 = 1_000.0;

/// A new topic and its name. The connections share out its partitions.
fn open(
    broker: &Broker,
    (connections, partitions): (usize, i32),
    shape: Shape,
    settings: &[(&str, &str)],
) -> Result<(String, Topic)> {
    let (name, topic_id) = load::create_topic_at(broker.address(), partitions, settings)?;
    let (leaders, each) = (vec![broker.address(); connections], partitions / connections as i32);
    Ok((name, Topic::open(broker.pid(), topic_id, &leaders, each, shape)?))
}

fn produce_cost(topic: &mut Topic) -> Result<Sample> {
    let before = topic.size_bytes();
    let usage = topic.produce(BATCHES)?;
    Ok(cpu_per_gb(usage, topic.size_bytes() - before))
}

pub(super) fn partitions(stage: &mut Stage) -> Result<[Sample; 3]> {
    in_turn(stage, [1, 100, 10_000], |stage, partitions| {
        let data_dir = (partitions > 1_000).then(|| stage.lasting_folder()).transpose()?;
        let mut node = stage.fresh_node(Side::Klamm, data_dir)?;
        let address = node.address(1);
        let (_, topic_id) = load::create_topic_at(address, partitions, &[])?;
        let mut topic = Topic::open(node.pid(1)?, topic_id, &[address], partitions, FULL_BATCH)?;
        topic.produce(partitions as usize)?;
        let sample = produce_cost(&mut topic)?;
        topic.fetch(1, FETCH_BYTES)?;
        // What lasts must not be written back beside the next case.
        drop(node);
        rustix::fs::sync();
        Ok(sample)
    })
}

pub(super) fn connections(stage: &mut Stage) -> Result<[Sample; 2]> {
    const REQUESTS: usize = 60_000;
    machine::make_room(4_000, 10_000)?;
    in_turn(stage, [10, 1_000], |stage, connections| {
        let (broker, _) = stage.fresh_broker(Side::Klamm)?;
        let (_, mut topic) = open(&broker, (connections, 1_000), ONE_RECORD, &[])?;
        topic.produce(1_000)?;
        let usage = topic.produce(REQUESTS)?;
        topic.fetch(1, FETCH_BYTES).map(|_| cpu_per_request(usage, REQUESTS))
    })
}

/// Produce, fetch and restart with the usual log, and then with one of ten times the size.
pub(super) fn log(stage: &mut Stage) -> Result<[Sample; 6]> {
    let mut node = stage.fresh_node(Side::Klamm, None)?;
    let address = node.address(1);
    let (_, topic_id) = load::create_topic_at(address, PARTITIONS, &[])?;
    let mut topic = Topic::open(node.pid(1)?, topic_id, &[address; CONNECTIONS], 1, FULL_BATCH)?;
    let mut measure = |filling: usize| -> Result<[Sample; 3]> {
        if filling > 0 {
            topic.produce(filling)?;
        }
        let producing = produce_cost(&mut topic)?;
        let fetching = cpu_per_gb(topic.fetch(1, FETCH_BYTES)?, topic.size_bytes());
        node.kill(1)?;
        let launched = Instant::now();
        node.restart(1)?;
        topic.resume(node.pid(1)?, address)?;
        Ok([producing, fetching, Sample::of(launched.elapsed().as_secs_f64() * 1e3)])
    };
    let samples = [measure(0)?, measure(8 * BATCHES)?];
    Ok(samples.as_flattened().try_into()?)
}

/// The reader's rate from the cache and from the disk, then the live p99 alone and beside each.
pub(super) fn catching_up(stage: &mut Stage) -> Result<[Sample; 5]> {
    let (broker, _) = stage.fresh_broker(Side::Klamm)?;
    let (name, mut old) = open(&broker, (1, 1), FULL_BATCH, &[])?;
    let (_, mut live) = open(&broker, (1, 1), ONE_RECORD, &[])?;
    let folder = broker.data_dir().join(format!("{name}-0"));
    old.produce(2 * BATCHES)?;
    let bytes = old.size_bytes();
    machine::evict(&folder)?;

    live.echo()?;
    let alone = Latencies::of(LIVE_RATE, |done| done < 1_000, || live.echo())?.quantile(0.99);
    let mut catch_up = |passes: usize| {
        std::thread::scope(|scope| -> Result<[f64; 2]> {
            let reader = scope.spawn(|| old.fetch(passes, FETCH_BYTES));
            let latencies = Latencies::of(LIVE_RATE, |_| !reader.is_finished(), || live.echo());
            let seconds = reader.join().expect("no reader panics")?.seconds;
            Ok([bytes * passes as f64 / 1e6 / seconds, latencies?.quantile(0.99)])
        })
    };
    let before = machine::disk_reads_bytes(broker.pid())?;
    let [cold, beside_cold] = catch_up(1)?;
    let from_disk = machine::disk_reads_bytes(broker.pid())? - before;
    ensure!(from_disk > 0.8 * bytes, "only {from_disk} of {bytes} bytes came from the disk");
    let [cached, beside_cached] = catch_up(4)?;
    Ok([cached, cold, alone, beside_cached, beside_cold].map(Sample::of))
}

/// Produce and fetch without TLS, and then with it.
pub(super) fn tls(stage: &mut Stage) -> Result<[Sample; 4]> {
    const WORK: Work = Work { records: 30_000, size: 10 << 10 };
    let (folder, authority) = (tempfile::tempdir()?, Authority::new("bench"));
    let [keys, trusted] = ["broker.pem", "ca.pem"].map(|name| folder.path().join(name));
    std::fs::write(&keys, authority.issue("broker", &["127.0.0.1"]).pem())?;
    std::fs::write(&trusted, authority.pem())?;
    let (keys, trusted) = (keys.display().to_string(), trusted.display());

    let samples = in_turn(stage, [false, true], |stage, is_secure| {
        let secure = free_address()?;
        let listeners = format!("PLAINTEXT://127.0.0.1:0,SSL://{secure}");
        let settings = [("listeners", listeners.as_str()), ("ssl.keystore.location", &keys)];
        let broker = stage.klamm()?.start_at_listeners(&settings)?;
        let (address, security) = if is_secure {
            (secure, format!("security.protocol=SSL ssl.truststore.location={trusted}"))
        } else {
            (broker.address(), "security.protocol=PLAINTEXT".to_owned())
        };
        let (topic, _) = load::create_topic(&broker)?;
        let mut client = Program::start(&mut Command::new(stage.programs.client()?))?;
        let mut cost = |command: &str, settings: &str, expected: &str| -> Result<Sample> {
            client.order(command, address, &topic, WORK, &format!("{settings} {security}"))?;
            let (usage, _) = machine::measure(broker.pid(), || client.measure(expected))?;
            Ok(cpu_per_gb(usage, (WORK.records * WORK.size) as f64))
        };
        Ok([
            cost("produce", &clients::producer_settings(), &format!("done\t{}", WORK.records))?,
            cost("consume", CONSUMER, &WORK.when_read())?,
        ])
    })?;
    Ok(samples.as_flattened().try_into()?)
}

pub(super) fn codecs(stage: &mut Stage) -> Result<[Sample; 5]> {
    use Compression::{Gzip, Lz4, Snappy, Zstd};
    in_turn(stage, [Compression::None, Gzip, Snappy, Lz4, Zstd], |stage, codec| {
        let (broker, _) = stage.fresh_broker(Side::Klamm)?;
        let shape = Shape { codec, ..FULL_BATCH };
        let (_, mut topic) = open(&broker, (CONNECTIONS, PARTITIONS), shape, &[])?;
        let (usage, records) = (topic.produce(BATCHES)?, (BATCHES * shape.records) as f64);
        topic.fetch(1, FETCH_BYTES)?;
        Ok(Sample {
            figure: usage.cpu_seconds / records * 1e9,
            rate: Some(records / usage.seconds),
        })
    })
}

pub(super) fn syncing(stage: &mut Stage) -> Result<[Sample; 2]> {
    in_turn(stage, [&[][..], &[("flush.messages", "1")]], |stage, settings| {
        let (broker, _) = stage.fresh_broker(Side::Klamm)?;
        let (_, mut topic) = open(&broker, (CONNECTIONS, PARTITIONS), ONE_RECORD, settings)?;
        let seconds = topic.produce(SYNCED_REQUESTS)?.seconds;
        topic.fetch(1, FETCH_BYTES).map(|_| Sample::of(SYNCED_REQUESTS as f64 / seconds))
    })
}
