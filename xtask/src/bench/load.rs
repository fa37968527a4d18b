//! The work that is put on a broker, and the checks that all of it was done.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use klamm_protocol::messages::create_topics::{CreatableTopic, CreatableTopicConfig};
use klamm_protocol::messages::delete_topics::DeleteTopicState;
use klamm_protocol::messages::metadata::MetadataRequestTopic;
use klamm_protocol::messages::{CreateTopicsRequest, DeleteTopicsRequest, MetadataRequest};
use klamm_protocol::{ErrorCode, Uuid};

use super::connection::{Connection, PATIENCE};
use super::lanes::{self, Topic};
use super::machine;
use super::stream::{Shape, Stream};
use crate::peers::Broker;
use crate::peers::process::eventually;

/// Each has a partition, a producer and a thread of its own.
pub(super) const CONNECTIONS: usize = 4;
pub(super) const PARTITIONS: i32 = CONNECTIONS as i32;
pub(super) const IN_FLIGHT: usize = 5;

/// Records to a batch: one, and as many as fit in 16 KiB and in 1 MB.
pub(super) const ONE_RECORD: Shape = Shape::plain(1);
pub(super) const FULL_BATCH: Shape = Shape::plain(148);
pub(super) const LARGE_BATCH: Shape = Shape::plain(9_080);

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
        lanes::acknowledgement(connection.receive()?)
    })?;
    let acknowledged = Instant::now();
    let fetched = retry(launched, "fetching", || {
        lanes::read(&mut connection, (topic_id, 0), 0, FETCH_BYTES, 500)
    })?;
    ensure!(stream.check(&fetched, 0)? == 1, "more came back than was sent");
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

/// Without the internal topics, where a round's commits stay.
pub(super) fn stored_bytes(data_dirs: &[PathBuf]) -> u64 {
    let entries = data_dirs.iter().flat_map(std::fs::read_dir).flatten().flatten();
    let own = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"__"));
    own.map(|entry| machine::stored_bytes(&entry.path())).sum()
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
    create_topic_at(broker.address(), PARTITIONS, &[])
}

pub(super) fn create_topic_at(
    address: SocketAddr,
    num_partitions: i32,
    settings: &[(&str, &str)],
) -> Result<(String, Uuid)> {
    let name = topic_name();
    let configs = settings.iter().map(|(name, value)| CreatableTopicConfig {
        name: (*name).to_owned(),
        value: Some((*value).to_owned()),
    });
    let topic = CreatableTopic {
        name: name.clone(),
        num_partitions,
        replication_factor: 1,
        configs: configs.collect(),
        ..Default::default()
    };
    let request = CreateTopicsRequest { topics: vec![topic], ..Default::default() };
    let mut admin = Connection::open(address)?;
    let topic_id = retry(Instant::now(), "creating a topic", || {
        let created = only(admin.call(&request)?.topics)?;
        Ok(outcome(created.error_code, created.topic_id))
    })?;
    Ok((name, topic_id))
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
