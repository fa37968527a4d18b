//! A producer that reads each of its batches back.

use std::net::SocketAddr;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use klamm_protocol::messages::ProduceRequest;
use klamm_protocol::messages::produce::{PartitionProduceData, TopicProduceData};
use klamm_protocol::record::{BatchBuilder, BatchHeader, Batches, Compression};
use klamm_protocol::wire::Records;
use klamm_protocol::{ErrorCode, ProducerId, Timestamp, Uuid};

use crate::bench::lanes;
use crate::bench::load::{FETCH_BYTES, only, retry};
use crate::peers::connection::Connection;
use crate::peers::now_ms;

/// A key and a value.
pub(super) type Entry = (Vec<u8>, Vec<u8>);

/// An idempotent producer for a topic's first partition.
pub(super) struct Writer {
    connection: Connection,
    pub(super) topic_id: Uuid,
    producer: (i64, i16),
    sequence: i32,
    /// The offset after its last record.
    pub(super) end: i64,
}

impl Writer {
    pub(super) fn open(address: SocketAddr, topic_id: Uuid) -> Result<Writer> {
        let mut connection = Connection::open(address)?;
        let producer = lanes::producer_id(&mut connection)?;
        retry(Instant::now(), "waiting for a leader", || {
            Ok(match lanes::read(&mut connection, (topic_id, 0), 0, 1, 0)? {
                Ok(_) | Err(ErrorCode::OFFSET_OUT_OF_RANGE) => Ok(()),
                Err(code) => Err(code),
            })
        })?;
        Ok(Writer { connection, topic_id, producer, sequence: 0, end: 0 })
    }

    pub(super) fn write(&mut self, entries: &[Entry]) -> Result<()> {
        let now = Timestamp(now_ms() as i64);
        let mut batch = BatchBuilder::new(BatchHeader {
            producer_id: Some(ProducerId(self.producer.0)),
            producer_epoch: self.producer.1,
            base_sequence: self.sequence,
            ..BatchHeader::new(now)
        });
        entries.iter().for_each(|(key, value)| batch.append(now, Some(key), Some(value)));
        let records = Some(Records::Bytes(batch.finish(Compression::None, None)));
        let partition_data = vec![PartitionProduceData { index: 0, records }];
        let topic_id = self.topic_id;
        let topic_data = vec![TopicProduceData { topic_id, partition_data, ..Default::default() }];
        let request =
            ProduceRequest { transactional_id: None, acks: -1, timeout_ms: 30_000, topic_data };
        let reply = only(only(self.connection.call(&request)?.responses)?.partition_responses)?;
        ensure!(!reply.error_code.is_error(), "producing: {}", reply.error_code);
        let offset = reply.base_offset;
        ensure!(offset >= self.end, "a batch got offset {offset}, before {}", self.end);
        self.sequence += entries.len() as i32;

        let (stored, end) = self.read(offset)?.map_err(|code| anyhow!("fetching: {code}"))?;
        ensure!(stored == entries, "the records at offset {offset} are not those that were sent");
        self.end = end;
        Ok(())
    }

    /// The records of one fetch, and the offset to go on from.
    pub(super) fn read(&mut self, offset: i64) -> Result<Result<(Vec<Entry>, i64), ErrorCode>> {
        let partition = (self.topic_id, 0);
        let bytes = match lanes::read(&mut self.connection, partition, offset, FETCH_BYTES, 500)? {
            Ok(bytes) => bytes,
            Err(code) => return Ok(Err(code)),
        };
        let (mut entries, mut next, mut scratch) = (Vec::new(), offset, Vec::new());
        for batch in Batches(&bytes) {
            let batch = batch?;
            for record in batch.records(&mut scratch, FETCH_BYTES as usize)? {
                let record = record?;
                let [key, value] = [record.key, record.value].map(|it| it.unwrap_or_default());
                entries.push((key.to_vec(), value.to_vec()));
            }
            next = batch.header.next_offset().0;
        }
        ensure!(next > offset, "nothing came back at offset {offset}");
        Ok(Ok((entries, next)))
    }
}
