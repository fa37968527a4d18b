//! The work that is put on a broker, and the checks that all of it was done.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use klamm_protocol::messages::create_topics::CreatableTopic;
use klamm_protocol::messages::delete_topics::DeleteTopicState;
use klamm_protocol::messages::fetch::{FetchPartition, FetchTopic};
use klamm_protocol::messages::metadata::MetadataRequestTopic;
use klamm_protocol::messages::{
    CreateTopicsRequest, DeleteTopicsRequest, FetchRequest, InitProducerIdRequest, MetadataRequest,
    ProduceRequest,
};
use klamm_protocol::{ErrorCode, Uuid};

use super::connection::{Connection, PATIENCE, decode};
use super::machine::{self, Usage};
use super::stream::Stream;
use crate::peers::Broker;
use crate::peers::process::eventually;

/// Each has a partition, a producer and a thread of its own.
pub(super) const CONNECTIONS: usize = 4;
pub(super) const PARTITIONS: i32 = CONNECTIONS as i32;
pub(super) const IN_FLIGHT: usize = 5;

/// Records to a batch: one, and as many as fit in 16 KiB.
pub(super) const ONE_RECORD: usize = 1;
pub(super) const FULL_BATCH: usize = 148;

/// What the Java consumer asks of a partition.
pub(super) const FETCH_BYTES: i32 = 1 << 20;

/// Runs each path often enough for a JVM to have compiled it.
pub(super) fn warm_up(broker: &Broker) -> Result<()> {
    Topic::with(broker, ONE_RECORD, |topic| topic.produce(200_000))?;
    Topic::with(broker, FULL_BATCH, |topic| {
        topic.produce(30_000)?;
        topic.fetch(3, 16 << 10).map(drop)
    })
}

/// Has a topic created by using it, and returns when its first record was acknowledged.
pub(super) fn first_record(broker: &Broker, launched: Instant) -> Result<Instant> {
    let mut connection = Connection::open(broker.address())?;
    let topic = MetadataRequestTopic { name: Some("first".into()), ..Default::default() };
    let request = MetadataRequest { topics: Some(vec![topic]), ..Default::default() };
    let topic_id = retry(launched, "creating a topic", || {
        let topic = only(connection.call(&request)?.topics)?;
        Ok(outcome(topic.error_code, topic.topic_id))
    })?;
    let mut stream = Stream::new((topic_id, 0), None, ONE_RECORD)?;
    retry(launched, "producing", || {
        connection.send(stream.request(0))?;
        acknowledgement(connection.receive()?)
    })?;
    let acknowledged = Instant::now();
    Lane { connection, stream, partition: (topic_id, 0), end: 1 }.read_all(FETCH_BYTES)?;
    Ok(acknowledged)
}

/// Creates a topic, runs `round` on its name and id, deletes it, and waits until its files are gone.
pub(super) fn with_topic<T>(
    broker: &Broker,
    round: impl FnOnce(&str, Uuid) -> Result<T>,
) -> Result<T> {
    let data_dirs = [broker.data_dir()];
    let empty_bytes = stored_bytes(&data_dirs);
    let (name, topic_id) = create_topic(broker)?;
    let result = round(&name, topic_id)?;
    delete_topic(broker.address(), topic_id, &data_dirs, empty_bytes)?;
    Ok(result)
}

pub(super) fn stored_bytes(data_dirs: &[PathBuf]) -> u64 {
    data_dirs.iter().map(|folder| machine::stored_bytes(folder)).sum()
}

/// Deletes a topic, and waits until `data_dirs` hold about `empty_bytes` again.
pub(super) fn delete_topic(
    address: SocketAddr,
    topic_id: Uuid,
    data_dirs: &[PathBuf],
    empty_bytes: u64,
) -> Result<()> {
    let topics = vec![DeleteTopicState { name: None, topic_id }];
    let request = DeleteTopicsRequest { topics, timeout_ms: 60_000, ..Default::default() };
    // Just after a load, the disk can be too busy for the metadata to be synced in time.
    eventually(|| {
        let code = only(Connection::open(address)?.call(&request)?.responses)?.error_code;
        let is_gone = matches!(code, ErrorCode::NONE | ErrorCode::UNKNOWN_TOPIC_ID);
        ensure!(is_gone, "deleting a topic: {code}");
        Ok(())
    })?;
    let deadline = Instant::now() + PATIENCE;
    while stored_bytes(data_dirs) > empty_bytes + (1 << 20) {
        ensure!(Instant::now() < deadline, "a deleted topic's files are still on disk");
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

/// A name that no topic has had.
pub(super) fn topic_name() -> String {
    static TOPICS: AtomicU32 = AtomicU32::new(0);
    format!("round{}", TOPICS.fetch_add(1, Ordering::Relaxed))
}

/// A new topic of [`PARTITIONS`] partitions.
pub(super) fn create_topic(broker: &Broker) -> Result<(String, Uuid)> {
    let name = topic_name();
    let topic = CreatableTopic {
        name: name.clone(),
        num_partitions: PARTITIONS,
        replication_factor: 1,
        ..Default::default()
    };
    let request = CreateTopicsRequest { topics: vec![topic], ..Default::default() };
    let mut admin = Connection::open(broker.address())?;
    let topic_id = retry(Instant::now(), "creating a topic", || {
        let created = only(admin.call(&request)?.topics)?;
        Ok(outcome(created.error_code, created.topic_id))
    })?;
    Ok((name, topic_id))
}

/// A topic that lives for one round, and the connections that replay requests at it.
pub(super) struct Topic {
    broker_pid: u32,
    lanes: Vec<Lane>,
}

impl Topic {
    pub(super) fn with<T>(
        broker: &Broker,
        records_per_batch: usize,
        round: impl FnOnce(&mut Topic) -> Result<T>,
    ) -> Result<T> {
        with_topic(broker, |_, topic_id| {
            let leaders = [broker.address(); CONNECTIONS];
            round(&mut Topic::open(broker.pid(), topic_id, &leaders, records_per_batch)?)
        })
    }

    /// Connects to the leader of each partition. Usage is that of the process `broker_pid`.
    pub(super) fn open(
        broker_pid: u32,
        topic_id: Uuid,
        leaders: &[SocketAddr],
        records_per_batch: usize,
    ) -> Result<Topic> {
        let lanes =
            (0..).zip(leaders).map(|(n, at)| Lane::open(*at, (topic_id, n), records_per_batch));
        Ok(Topic { broker_pid, lanes: lanes.collect::<Result<_>>()? })
    }

    /// The size of the batches that it holds.
    pub(super) fn size_bytes(&self) -> f64 {
        let batches = |lane: &Lane| (lane.end / lane.stream.records_per_batch) as usize;
        self.lanes.iter().map(|lane| batches(lane) * lane.stream.batch_bytes()).sum::<usize>()
            as f64
    }

    /// Sends `requests` batches in all, and checks that each was acknowledged at its offset.
    pub(super) fn produce(&mut self, requests: usize) -> Result<Usage> {
        let lanes = self.lanes.len();
        assert!(requests.is_multiple_of(lanes), "the connections share the work equally");
        let (usage, replies) = self.on_every_lane(|lane| lane.replay(requests / lanes))?;
        for (lane, replies) in self.lanes.iter_mut().zip(replies) {
            for reply in replies {
                let offset =
                    acknowledgement(reply)?.map_err(|code| anyhow!("producing: {code}"))?;
                ensure!(offset == lane.end, "the batch for offset {} got {offset}", lane.end);
                lane.end += lane.stream.records_per_batch;
            }
        }
        Ok(usage)
    }

    /// Reads the whole topic `passes` times, and compares it with what was sent.
    pub(super) fn fetch(&mut self, passes: usize, max_bytes: i32) -> Result<Usage> {
        Ok(self.on_every_lane(|lane| (0..passes).try_for_each(|_| lane.read_all(max_bytes)))?.0)
    }

    fn on_every_lane<T: Send>(
        &mut self,
        work: impl Fn(&mut Lane) -> Result<T> + Sync,
    ) -> Result<(Usage, Vec<T>)> {
        machine::measure(self.broker_pid, || {
            std::thread::scope(|scope| {
                let threads: Vec<_> =
                    self.lanes.iter_mut().map(|lane| scope.spawn(|| work(lane))).collect();
                threads.into_iter().map(|thread| thread.join().expect("no lane panics")).collect()
            })
        })
    }
}

/// One connection, and the partition that it alone writes and reads.
struct Lane {
    connection: Connection,
    stream: Stream,
    partition: (Uuid, i32),
    /// The offset after the last acknowledged record.
    end: i64,
}

impl Lane {
    /// Waits for a producer id, and until the partition is led.
    fn open(leader: SocketAddr, partition: (Uuid, i32), records_per_batch: usize) -> Result<Lane> {
        let mut connection = Connection::open(leader)?;
        let producer = retry(Instant::now(), "getting a producer id", || {
            let reply = connection.call(&InitProducerIdRequest::default())?;
            Ok(outcome(reply.error_code, (reply.producer_id, reply.producer_epoch)))
        })?;
        let stream = Stream::new(partition, Some(producer), records_per_batch)?;
        let mut lane = Lane { connection, stream, partition, end: 0 };
        retry(Instant::now(), "waiting for a leader", || lane.read(0, FETCH_BYTES))?;
        Ok(lane)
    }

    /// Sends each request by a write of its own, as clients do, and returns the replies undecoded.
    fn replay(&mut self, requests: usize) -> Result<Vec<Vec<u8>>> {
        let mut replies = Vec::with_capacity(requests);
        for sent in 0..requests + IN_FLIGHT {
            if sent >= IN_FLIGHT {
                replies.push(self.connection.receive()?);
            }
            if sent < requests {
                let offset = self.end + sent as i64 * self.stream.records_per_batch;
                self.connection.send(self.stream.request(offset))?;
            }
        }
        Ok(replies)
    }

    fn read_all(&mut self, max_bytes: i32) -> Result<()> {
        let mut offset = 0;
        while offset < self.end {
            let fetched =
                self.read(offset, max_bytes)?.map_err(|code| anyhow!("fetching: {code}"))?;
            offset = self.stream.check(&fetched, offset)?;
        }
        ensure!(offset == self.end, "{offset} records came back, and {} were sent", self.end);
        Ok(())
    }

    fn read(&mut self, offset: i64, max_bytes: i32) -> Result<Result<bytes::Bytes, ErrorCode>> {
        let (topic_id, partition) = self.partition;
        let partitions = vec![FetchPartition {
            partition,
            fetch_offset: offset,
            partition_max_bytes: max_bytes,
            ..Default::default()
        }];
        let topics = vec![FetchTopic { topic_id, partitions, ..Default::default() }];
        let max_wait_ms = if offset < self.end { 500 } else { 0 };
        let request = FetchRequest { max_wait_ms, min_bytes: 1, topics, ..Default::default() };
        let reply = self.connection.call(&request)?;
        ensure!(!reply.error_code.is_error(), "fetching: {}", reply.error_code);
        let data = only(only(reply.responses)?.partitions)?;
        Ok(outcome(data.error_code, data.records.unwrap_or_default().into_bytes()))
    }
}

/// The offset that a produce reply gives its batch.
fn acknowledgement(reply: Vec<u8>) -> Result<Result<i64, ErrorCode>> {
    let partition =
        only(only(decode::<ProduceRequest>(&reply.into())?.responses)?.partition_responses)?;
    Ok(outcome(partition.error_code, partition.base_offset))
}

pub(super) fn outcome<T>(code: ErrorCode, value: T) -> Result<T, ErrorCode> {
    if code.is_error() { Err(code) } else { Ok(value) }
}

pub(super) fn only<T>(items: Vec<T>) -> Result<T> {
    let [item] =
        <[T; 1]>::try_from(items).ok().context("a reply has more or less than was asked")?;
    Ok(item)
}

/// Repeats what a broker refuses while it gets ready. A pause is 1% of the time so far: too short
/// to matter to the figure, and too long for the asking to slow the broker down.
pub(super) fn retry<T>(
    since: Instant,
    what: &str,
    mut attempt: impl FnMut() -> Result<Result<T, ErrorCode>>,
) -> Result<T> {
    loop {
        match attempt().with_context(|| what.to_owned())? {
            Ok(value) => return Ok(value),
            Err(code) if since.elapsed() > PATIENCE => bail!("{what}: {code}"),
            Err(_) => std::thread::sleep(since.elapsed() / 100),
        }
    }
}
