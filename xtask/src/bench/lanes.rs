//! Connections that replay ready-made requests at a topic, and read it all back.

use std::net::SocketAddr;
use std::ops::Range;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use bytes::Bytes;
use klamm_protocol::messages::fetch::{FetchPartition, FetchTopic};
use klamm_protocol::messages::{FetchRequest, InitProducerIdRequest, ProduceRequest};
use klamm_protocol::{ErrorCode, Uuid};

use super::connection::{Connection, decode};
use super::load::{self, CONNECTIONS, FETCH_BYTES, IN_FLIGHT, only, outcome, retry};
use super::machine::{self, Usage};
use super::stream::{Shape, Stream};
use crate::peers::Broker;

/// A topic that lives for one round, and the connections that replay requests at it.
pub(super) struct Topic {
    broker_pid: u32,
    lanes: Vec<Lane>,
}

impl Topic {
    pub(super) fn with<T>(
        broker: &Broker,
        shape: Shape,
        round: impl FnOnce(&mut Topic) -> Result<T>,
    ) -> Result<T> {
        load::with_topic(broker, |_, topic_id| {
            let leaders = [broker.address(); CONNECTIONS];
            round(&mut Topic::open(broker.pid(), topic_id, &leaders, 1, shape)?)
        })
    }

    /// Makes a connection to each of `leaders`, which gets the topic's next `partitions_each`
    /// partitions. Usage is that of the process `broker_pid`.
    pub(super) fn open(
        broker_pid: u32,
        topic_id: Uuid,
        leaders: &[SocketAddr],
        partitions_each: i32,
        shape: Shape,
    ) -> Result<Topic> {
        let lanes = (0..).zip(leaders).map(|(n, leader)| {
            Lane::open(*leader, topic_id, n * partitions_each..(n + 1) * partitions_each, shape)
        });
        Ok(Topic { broker_pid, lanes: lanes.collect::<Result<_>>()? })
    }

    /// The size of the batches that it holds.
    pub(super) fn size_bytes(&self) -> f64 {
        self.lanes.iter().map(|lane| lane.batches * lane.stream.batch_bytes()).sum::<usize>() as f64
    }

    /// Sends `requests` batches in all, and checks that each was acknowledged at its offset.
    pub(super) fn produce(&mut self, requests: usize) -> Result<Usage> {
        let lanes = self.lanes.len();
        assert!(requests.is_multiple_of(lanes), "the connections share the work equally");
        let (usage, replies) =
            on_each(self.broker_pid, &mut self.lanes, |lane| lane.replay(requests / lanes))?;
        for (lane, replies) in self.lanes.iter_mut().zip(replies) {
            lane.confirm(replies)?;
        }
        Ok(usage)
    }

    /// Reads the whole topic `passes` times, and compares it with what was sent.
    pub(super) fn fetch(&mut self, passes: usize, max_bytes: i32) -> Result<Usage> {
        let work = |lane: &mut Lane| (0..passes).try_for_each(|_| lane.read_all(max_bytes));
        Ok(on_each(self.broker_pid, &mut self.lanes, work)?.0)
    }

    /// Writes one batch, and reads it back.
    pub(super) fn echo(&mut self) -> Result<()> {
        let lane = &mut self.lanes[0];
        let replies = lane.replay(1)?;
        lane.confirm(replies)?;
        lane.read_last(Instant::now())
    }

    /// Connects to a broker that was started again, and waits until it serves the last batches.
    pub(super) fn resume(&mut self, broker_pid: u32, address: SocketAddr) -> Result<()> {
        self.broker_pid = broker_pid;
        self.lanes.iter_mut().try_for_each(|lane| {
            lane.connection = Connection::open(address)?;
            lane.read_last(Instant::now())
        })
    }
}

/// Gives each lane a thread, and says what the process `pid` spent until all were done.
pub(super) fn on_each<L: Send, T: Send>(
    pid: u32,
    lanes: &mut [L],
    work: impl Fn(&mut L) -> Result<T> + Sync,
) -> Result<(Usage, Vec<T>)> {
    // None starts before the others, however long it takes to make a thousand threads.
    let gate = std::sync::RwLock::new(());
    let closed = gate.write();
    std::thread::scope(|scope| {
        let spawn = |lane| {
            scope.spawn(|| {
                drop(gate.read());
                work(lane)
            })
        };
        let threads: Vec<_> = lanes.iter_mut().map(spawn).collect();
        machine::measure(pid, || {
            drop(closed);
            threads.into_iter().map(|thread| thread.join().expect("no lane panics")).collect()
        })
    })
}

/// Keeps [`IN_FLIGHT`] requests under way, each sent by a write of its own as clients do, and
/// returns the replies undecoded.
pub(super) fn pipeline(
    connection: &mut Connection,
    requests: usize,
    mut send: impl FnMut(&mut Connection, usize) -> Result<()>,
) -> Result<Vec<Vec<u8>>> {
    let mut replies = Vec::with_capacity(requests);
    for sent in 0..requests + IN_FLIGHT {
        if sent >= IN_FLIGHT {
            replies.push(connection.receive()?);
        }
        if sent < requests {
            send(connection, sent)?;
        }
    }
    Ok(replies)
}

/// One connection, and the partitions that it alone writes, in turn, and reads.
struct Lane {
    connection: Connection,
    stream: Stream,
    topic_id: Uuid,
    partitions: Range<i32>,
    /// How many were acknowledged.
    batches: usize,
}

/// The partition and offset of a lane's batch number `batch`.
fn place(partitions: &Range<i32>, stream: &Stream, batch: usize) -> (i32, i64) {
    let (count, batch) = (i64::from(partitions.end - partitions.start), batch as i64);
    (partitions.start + (batch % count) as i32, batch / count * stream.records_per_batch)
}

impl Lane {
    /// Waits for a producer id, and until the partitions are led.
    fn open(
        leader: SocketAddr,
        topic_id: Uuid,
        partitions: Range<i32>,
        shape: Shape,
    ) -> Result<Lane> {
        let mut connection = Connection::open(leader)?;
        let stream = Stream::new((topic_id, 0), Some(producer_id(&mut connection)?), shape)?;
        for partition in partitions.clone() {
            retry(Instant::now(), "waiting for a leader", || {
                read(&mut connection, (topic_id, partition), 0, FETCH_BYTES, 0)
            })?;
        }
        Ok(Lane { connection, stream, topic_id, partitions, batches: 0 })
    }

    fn replay(&mut self, requests: usize) -> Result<Vec<Vec<u8>>> {
        pipeline(&mut self.connection, requests, |connection, sent| {
            let (partition, offset) = place(&self.partitions, &self.stream, self.batches + sent);
            self.stream.aim(partition);
            connection.send(self.stream.request(offset))
        })
    }

    fn confirm(&mut self, replies: Vec<Vec<u8>>) -> Result<()> {
        for reply in replies {
            let offset = acknowledgement(reply)?.map_err(|code| anyhow!("producing: {code}"))?;
            let (_, due) = place(&self.partitions, &self.stream, self.batches);
            ensure!(offset == due, "the batch for offset {due} got {offset}");
            self.batches += 1;
        }
        Ok(())
    }

    fn read_all(&mut self, max_bytes: i32) -> Result<()> {
        // Each partition ends where its next batch would go.
        for next in self.batches..self.batches + self.partitions.len() {
            let (partition, end) = place(&self.partitions, &self.stream, next);
            let (partition, mut offset) = ((self.topic_id, partition), 0);
            while offset < end {
                let fetched = read(&mut self.connection, partition, offset, max_bytes, 500)?;
                let fetched = fetched.map_err(|code| anyhow!("fetching: {code}"))?;
                offset = self.stream.check(&fetched, offset)?;
            }
            ensure!(offset == end, "{offset} records came back, and {end} were sent");
        }
        Ok(())
    }

    fn read_last(&mut self, since: Instant) -> Result<()> {
        let (partition, offset) = place(&self.partitions, &self.stream, self.batches - 1);
        let fetched = retry(since, "reading the last batch", || {
            read(&mut self.connection, (self.topic_id, partition), offset, FETCH_BYTES, 500)
        })?;
        self.stream.check(&fetched, offset).map(drop)
    }
}

/// A new producer's id and epoch.
pub(super) fn producer_id(connection: &mut Connection) -> Result<(i64, i16)> {
    retry(Instant::now(), "getting a producer id", || {
        let reply = connection.call(&InitProducerIdRequest::default())?;
        Ok(outcome(reply.error_code, (reply.producer_id, reply.producer_epoch)))
    })
}

pub(super) fn read(
    connection: &mut Connection,
    (topic_id, partition): (Uuid, i32),
    fetch_offset: i64,
    partition_max_bytes: i32,
    max_wait_ms: i32,
) -> Result<Result<Bytes, ErrorCode>> {
    let partitions =
        vec![FetchPartition { partition, fetch_offset, partition_max_bytes, ..Default::default() }];
    let topics = vec![FetchTopic { topic_id, partitions, ..Default::default() }];
    let request = FetchRequest { max_wait_ms, min_bytes: 1, topics, ..Default::default() };
    let reply = connection.call(&request)?;
    ensure!(!reply.error_code.is_error(), "fetching: {}", reply.error_code);
    let data = only(only(reply.responses)?.partitions)?;
    Ok(outcome(data.error_code, data.records.unwrap_or_default().into_bytes()))
}

/// The offset that a produce reply gives its batch.
pub(super) fn acknowledgement(reply: Vec<u8>) -> Result<Result<i64, ErrorCode>> {
    let partition =
        only(only(decode::<ProduceRequest>(&reply.into())?.responses)?.partition_responses)?;
    Ok(outcome(partition.error_code, partition.base_offset))
}
