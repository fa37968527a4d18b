//! One node with 10,000 partitions, beside Apache Kafka.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use klamm_protocol::messages::fetch::{FetchPartition, FetchTopic};
use klamm_protocol::messages::produce::{PartitionProduceData, TopicProduceData};
use klamm_protocol::messages::{FetchRequest, ProduceRequest};
use klamm_protocol::record::{BatchBuilder, BatchHeader, Compression};
use klamm_protocol::wire::Records;
use klamm_protocol::{ErrorCode, Timestamp, Uuid};

use super::connection::Connection;
use super::figures::{Sample, Subject};
use super::load::{self, FETCH_BYTES};
use super::machine;
use super::passes::share;
use super::rows::{Better, Row};
use super::stage::{Side, Stage};
use crate::peers::now_ms;

/// Kafka takes at most 10,000 records in one metadata operation, and a topic is one itself.
const TOPICS: usize = 10;
const PARTITIONS_EACH: i32 = 1_000;

const SETTLING: Duration = Duration::from_secs(2);
/// Kafka writes its high watermarks down once in this time.
const IDLING: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(300);

/// From the CRC on, a broker changes nothing in a batch.
const CRC_AT: usize = 17;

pub(super) fn method() -> String {
    "\
- Each round starts a new node, set up as for the broker's rows, and gives all three figures. So the
  JVM is cold, as it is in any restart.
- There are ten topics of 1,000 partitions, as Kafka takes fewer than 10,000 in one operation.
- A request covers a whole topic, and is repeated for the partitions that are not ready. Making and
  reading those requests, in a debug build, is part of both sides' times.
- The file system is synced before each round. Nothing is deleted until the run ends, as making files
  can be slower just after many have gone.
"
    .to_owned()
}

const CREATE: Row = Row {
    id: "partitions-create",
    title: "10,000 partitions: create",
    unit: "s",
    better: Better::Less,
    rate_unit: None,
    targets: &[(Side::Kafka, 5.0)],
    bound: None,
    method: "From the first CreateTopics request until every partition has acknowledged a record.",
    practice_rounds: 0,
    measure: |stage, side| measure(stage, side, 0),
};

pub(super) const ROWS: &[Row] = &[
    CREATE,
    Row {
        id: "partitions-restart",
        title: "10,000 partitions: restart after kill -9",
        method: "From launching the process again until every partition has served its record. \
                 The files are in the page cache.",
        measure: |stage, side| measure(stage, side, 1),
        ..CREATE
    },
    Row {
        id: "partitions-idle",
        title: "10,000 partitions: idle CPU",
        unit: "% of a core",
        method: "Over five seconds without a client, from two seconds after the last write.",
        measure: |stage, side| measure(stage, side, 2),
        ..CREATE
    },
];

fn measure(stage: &mut Stage, side: Side, index: usize) -> Result<Sample> {
    share(stage, ("partitions", index), Subject::Side(side), |stage| pass(stage, side))
}

fn pass(stage: &mut Stage, side: Side) -> Result<[Sample; 3]> {
    // Kafka holds each log open, and maps its two indexes.
    machine::make_room(12_000, 25_000)?;
    let data_dir = Some(stage.lasting_folder()?);
    let (mut node, batch) = (stage.fresh_node(side, data_dir)?, batch());
    let address = node.address(1);
    // The file system is still busy with the tens of thousands of files of the round before.
    rustix::fs::sync();

    let started = Instant::now();
    let create = |_| Ok(load::create_topic_at(address, PARTITIONS_EACH, &[])?.1);
    let topics = (0..TOPICS).map(create).collect::<Result<Vec<_>>>()?;
    until_all(address, &topics, &batch, write)?;
    let creating = started.elapsed();

    std::thread::sleep(SETTLING);
    let (idle, ()) = machine::measure(node.pid(1)?, || {
        std::thread::sleep(IDLING);
        Ok(())
    })?;

    node.kill(1)?;
    let started = Instant::now();
    node.restart(1)?;
    until_all(address, &topics, &batch, read)?;
    let restarting = started.elapsed();
    // What lasts must not be written back beside the next group.
    drop(node);
    rustix::fs::sync();

    let idle_percent = 100.0 * idle.cpu_seconds / idle.seconds;
    Ok([creating.as_secs_f64(), restarting.as_secs_f64(), idle_percent].map(Sample::of))
}

pub(super) fn bare(stage: &mut Stage, index: usize) -> Result<Sample> {
    share(stage, ("partitions", index), Subject::Limit, |stage| {
        let (home, batch) = (stage.lasting_folder()?, batch());
        let partitions = TOPICS * PARTITIONS_EACH as usize;
        rustix::fs::sync();
        let started = Instant::now();
        for partition in 0..partitions {
            let folder = home.join(partition.to_string());
            std::fs::create_dir(&folder)?;
            std::fs::write(folder.join("log"), &batch)?;
        }
        let (creating, started, mut found) = (started.elapsed(), Instant::now(), 0);
        for folder in home.read_dir()? {
            for file in folder?.path().read_dir()? {
                found += usize::from(std::fs::read(file?.path())? == batch);
            }
        }
        let reading = started.elapsed();
        ensure!(found == partitions, "only {found} batches came back");
        Ok([creating, reading].map(|time| Sample::of(time.as_secs_f64())))
    })
}

fn batch() -> Bytes {
    let now = Timestamp(now_ms() as i64);
    let mut batch = BatchBuilder::new(BatchHeader::new(now));
    batch.append(now, None, Some(&[7; 100]));
    batch.finish(Compression::None, None)
}

/// Tries these partitions of a topic, and gives those that were not ready, each with its error.
type Attempt = fn(&mut Connection, Uuid, &[i32], &Bytes) -> Result<Vec<(i32, ErrorCode)>>;

fn until_all(address: SocketAddr, topics: &[Uuid], batch: &Bytes, attempt: Attempt) -> Result<()> {
    let (mut connection, started) = (Connection::open(address)?, Instant::now());
    for &topic_id in topics {
        let mut pending = Vec::from_iter(0..PARTITIONS_EACH);
        loop {
            let refused = attempt(&mut connection, topic_id, &pending, batch)?;
            let Some((partition, code)) = refused.first() else { break };
            ensure!(started.elapsed() < PATIENCE, "partition {partition} is not ready: {code}");
            pending = refused.iter().map(|(partition, _)| *partition).collect();
            // Too short to matter to the figure, and long enough not to slow the broker down.
            std::thread::sleep(started.elapsed() / 50);
        }
    }
    Ok(())
}

fn write(
    connection: &mut Connection,
    topic_id: Uuid,
    partitions: &[i32],
    batch: &Bytes,
) -> Result<Vec<(i32, ErrorCode)>> {
    let data =
        |&index| PartitionProduceData { index, records: Some(Records::Bytes(batch.clone())) };
    let partition_data = partitions.iter().map(data).collect();
    let topic_data = vec![TopicProduceData { topic_id, partition_data, ..Default::default() }];
    let request =
        ProduceRequest { transactional_id: None, acks: -1, timeout_ms: 60_000, topic_data };
    // Nothing obliges a broker to answer for a topic in one entry.
    let entries = connection.call(&request)?.responses;
    let replies = Vec::from_iter(entries.into_iter().flat_map(|topic| topic.partition_responses));
    ensure!(replies.len() == partitions.len(), "writing to {partitions:?} gave {replies:?}");
    let mut refused = Vec::new();
    for reply in replies {
        if reply.error_code.is_error() {
            refused.push((reply.index, reply.error_code));
        } else {
            ensure!(reply.base_offset == 0, "a first record got offset {}", reply.base_offset);
        }
    }
    Ok(refused)
}

fn read(
    connection: &mut Connection,
    topic_id: Uuid,
    partitions: &[i32],
    batch: &Bytes,
) -> Result<Vec<(i32, ErrorCode)>> {
    let wanted = partitions.iter().map(|&partition| FetchPartition {
        partition,
        partition_max_bytes: FETCH_BYTES,
        ..Default::default()
    });
    let topics = vec![FetchTopic { topic_id, partitions: wanted.collect(), ..Default::default() }];
    let reply = connection.call(&FetchRequest { topics, ..Default::default() })?;
    ensure!(!reply.error_code.is_error(), "fetching: {}", reply.error_code);
    let replies: Vec<_> = reply.responses.into_iter().flat_map(|topic| topic.partitions).collect();
    ensure!(replies.len() == partitions.len(), "reading {partitions:?} gave {replies:?}");
    let mut refused = Vec::new();
    for reply in replies {
        let (partition, records) =
            (reply.partition_index, reply.records.unwrap_or_default().into_bytes());
        if records.is_empty() {
            refused.push((partition, reply.error_code));
        } else {
            let is_same = records.get(CRC_AT..) == batch.get(CRC_AT..);
            ensure!(is_same, "partition {partition} does not hold the record that was sent");
        }
    }
    Ok(refused)
}
