//! Small transactions, beside Apache Kafka.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Result, anyhow, ensure};
use klamm_protocol::messages::fetch::{FetchPartition, FetchTopic};
use klamm_protocol::messages::produce::{PartitionProduceData, TopicProduceData};
use klamm_protocol::messages::{
    EndTxnRequest, FetchRequest, FindCoordinatorRequest, InitProducerIdRequest, ProduceRequest,
};
use klamm_protocol::record::{BatchBuilder, BatchHeader, Batches, Compression};
use klamm_protocol::wire::Records;
use klamm_protocol::{ErrorCode, ProducerId, Timestamp, Uuid};

use super::connection::Connection;
use super::figures::Sample;
use super::load::{self, PARTITIONS, only, outcome, retry};
use super::machine;
use super::rows::{Better, Row};
use super::stage::{Side, Stage};
use crate::peers::Broker;

const ROUND: Duration = Duration::from_secs(5);
const READ_COMMITTED: i8 = 1;

pub(super) fn method() -> String {
    format!(
        "\
- The brokers are those of the broker's rows, and are warmed up in the same way.
- A transaction is one 100-byte record and a commit, in transaction version 2. Each producer has a
  connection and a transactional id, and begins its next transaction as soon as the last is answered.
  They share {PARTITIONS} partitions, and run for {} seconds.
- The requests go over plain sockets, so that no client library is measured. The load is a debug build
  and shares the cores with the broker, which holds back the faster side most.
- A transaction that begins while its predecessor's markers are being written must wait. Kafka tries it
  again after 20 ms, and Klamm as soon as they are written. Many producers hide that wait, and few do not.
- Every round reads all its records back with `read_committed`, and counts them.
",
        ROUND.as_secs()
    )
}

const FEW: Row = Row {
    id: "transactions",
    title: "Small transactions, 4 producers",
    unit: "per second",
    better: Better::More,
    rate_unit: Some("per CPU-second"),
    targets: &[(Side::Kafka, 2.0)],
    bound: None,
    method: "Each producer has a partition to itself.",
    practice_rounds: 1,
    measure: |stage, side| measure(stage, side, 4),
};

/// The busier row comes first, to warm the JVM for both.
pub(super) const ROWS: &[Row] = &[
    Row {
        id: "transactions-many",
        title: "Small transactions, 64 producers",
        method: "Sixteen producers write to each partition.",
        practice_rounds: 4,
        measure: |stage, side| measure(stage, side, 64),
        ..FEW
    },
    FEW,
];

fn measure(stage: &mut Stage, side: Side, producers: i32) -> Result<Sample> {
    let broker = stage.warm_broker(side)?;
    let (name, topic_id) = load::create_topic(broker)?;
    let start = |n: i32| Producer::start(broker, format!("{name}-{n}"), (topic_id, n % PARTITIONS));
    let mut producers = (0..producers).map(start).collect::<Result<Vec<_>>>()?;
    let (usage, counts) = machine::measure(broker.pid(), || {
        let end = Instant::now() + ROUND;
        std::thread::scope(|scope| {
            let threads: Vec<_> =
                producers.iter_mut().map(|it| scope.spawn(move || it.work_until(end))).collect();
            let counts = threads.into_iter().map(|it| it.join().expect("no producer panics"));
            counts.collect::<Result<Vec<i64>>>()
        })
    })?;

    let mut reader = Connection::open(broker.address())?;
    for partition in 0..PARTITIONS {
        let sent = counts.iter().skip(partition as usize).step_by(PARTITIONS as usize).sum();
        check(&mut reader, (topic_id, partition), sent)?;
    }
    // The coordinators' own records stay, so the size of the data says nothing here.
    load::delete_topic(broker.address(), topic_id, &[], 0)?;
    let count = counts.iter().sum::<i64>() as f64;
    Ok(Sample { figure: count / usage.seconds, rate: Some(count / usage.cpu_seconds) })
}

struct Producer {
    connection: Connection,
    id: String,
    producer: (i64, i16),
    partition: (Uuid, i32),
}

impl Producer {
    fn start(broker: &Broker, id: String, partition: (Uuid, i32)) -> Result<Producer> {
        let mut connection = Connection::open(broker.address())?;
        let coordinator_keys = vec![id.clone()];
        let find = FindCoordinatorRequest { key_type: 1, coordinator_keys, ..Default::default() };
        let init = InitProducerIdRequest {
            transactional_id: Some(id.clone()),
            transaction_timeout_ms: 60_000,
            ..Default::default()
        };
        let producer = retry(Instant::now(), "starting a producer", || {
            connection.call(&find)?;
            let reply = connection.call(&init)?;
            Ok(outcome(reply.error_code, (reply.producer_id, reply.producer_epoch)))
        })?;
        retry(Instant::now(), "waiting for a leader", || fetch(&mut connection, partition, 0, 0))?;
        Ok(Producer { connection, id, producer, partition })
    }

    /// Gives the number of transactions that it committed.
    fn work_until(&mut self, end: Instant) -> Result<i64> {
        let now = Timestamp(SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis().try_into()?);
        let mut count = 0;
        while Instant::now() < end {
            let request = self.write(now);
            retry(Instant::now(), "producing", || {
                let reply =
                    only(only(self.connection.call(&request)?.responses)?.partition_responses)?;
                again_if_concurrent(reply.error_code, ())
            })?;
            let (transactional_id, (producer_id, producer_epoch)) =
                (self.id.clone(), self.producer);
            let end =
                EndTxnRequest { transactional_id, producer_id, producer_epoch, committed: true };
            self.producer = retry(Instant::now(), "committing", || {
                let reply = self.connection.call(&end)?;
                again_if_concurrent(reply.error_code, (reply.producer_id, reply.producer_epoch))
            })?;
            count += 1;
        }
        Ok(count)
    }

    fn write(&self, now: Timestamp) -> ProduceRequest {
        let plain = BatchHeader::new(now);
        let mut batch = BatchBuilder::new(BatchHeader {
            attributes: plain.attributes.with_transactional(true),
            producer_id: Some(ProducerId(self.producer.0)),
            producer_epoch: self.producer.1,
            base_sequence: 0,
            ..plain
        });
        batch.append(now, None, Some(&[7; 100]));
        let records = Some(Records::Bytes(batch.finish(Compression::None, None)));
        let (topic_id, index) = self.partition;
        let partition_data = vec![PartitionProduceData { index, records }];
        let topic_data = vec![TopicProduceData { topic_id, partition_data, ..Default::default() }];
        let transactional_id = Some(self.id.clone());
        ProduceRequest { transactional_id, acks: -1, timeout_ms: 30_000, topic_data }
    }
}

fn again_if_concurrent<T>(code: ErrorCode, value: T) -> Result<Result<T, ErrorCode>> {
    match outcome(code, value) {
        Err(code) if code != ErrorCode::CONCURRENT_TRANSACTIONS => Err(anyhow!("{code}")),
        outcome => Ok(outcome),
    }
}

/// Reads a partition, which must hold `sent` committed records and their markers.
fn check(reader: &mut Connection, partition: (Uuid, i32), sent: i64) -> Result<()> {
    let (mut offset, mut records) = (0, 0);
    while offset < 2 * sent {
        let bytes = fetch(reader, partition, offset, 30_000)?.map_err(|code| anyhow!("{code}"))?;
        ensure!(!bytes.is_empty(), "the partition ends at {offset}, after {sent} transactions");
        for header in Batches(&bytes).map_while(Result::ok).map(|batch| batch.header) {
            records += i64::from(!header.attributes.is_control());
            offset = header.next_offset().0;
        }
    }
    ensure!(records == sent, "{records} records came back, and {sent} were committed");
    Ok(())
}

fn fetch(
    reader: &mut Connection,
    (topic_id, partition): (Uuid, i32),
    fetch_offset: i64,
    max_wait_ms: i32,
) -> Result<Result<bytes::Bytes, ErrorCode>> {
    let partition_max_bytes = load::FETCH_BYTES;
    let partitions =
        vec![FetchPartition { partition, fetch_offset, partition_max_bytes, ..Default::default() }];
    let topics = vec![FetchTopic { topic_id, partitions, ..Default::default() }];
    let request = FetchRequest {
        isolation_level: READ_COMMITTED,
        max_wait_ms,
        min_bytes: 1,
        topics,
        ..Default::default()
    };
    let data = only(only(reader.call(&request)?.responses)?.partitions)?;
    ensure!(data.aborted_transactions.is_none_or(|it| it.is_empty()), "a transaction was aborted");
    Ok(outcome(data.error_code, data.records.unwrap_or_default().into_bytes()))
}
