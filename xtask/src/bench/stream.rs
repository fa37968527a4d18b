//! One producer's requests to one partition, made ready so that sending them costs next to nothing.
//!
//! The benchmark is a debug build and shares its cores with the broker, so nothing on the measured
//! path may encode, decode or checksum a record.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use klamm_protocol::messages::ProduceRequest;
use klamm_protocol::messages::produce::{PartitionProduceData, TopicProduceData};
use klamm_protocol::record::{BatchBuilder, BatchHeader, Compression};
use klamm_protocol::wire::Records;
use klamm_protocol::{Timestamp, Uuid};

use super::connection::encode;

const VALUE_BYTES: usize = 100;

/// Where fields stand in a batch. A broker changes nothing from the CRC on.
const CRC_AT: usize = 17;
const SEQUENCE_AT: usize = 53;

/// What each batch holds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub(super) records: usize,
    pub(super) codec: Compression,
}

impl Shape {
    pub(super) const fn plain(records: usize) -> Shape {
        Shape { records, codec: Compression::None }
    }
}

/// Batches that differ only in their sequence number, which is also the offset that each should get.
pub(super) struct Stream {
    frame: Vec<u8>,
    partition_at: usize,
    pub(super) batch_at: usize,
    /// The batch of sequence 0.
    first: Bytes,
    first_crc: u32,
    /// A CRC is linear: each bit of the sequence flips a fixed set of its bits.
    crc_flips: Vec<u32>,
    pub(super) records_per_batch: i64,
}

impl Stream {
    /// The producer is an id and epoch, if idempotent.
    pub(super) fn new(
        (topic_id, partition): (Uuid, i32),
        producer: Option<(i64, i16)>,
        Shape { records, codec }: Shape,
    ) -> Result<Stream> {
        let now = Timestamp(SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis().try_into()?);
        let mut header = BatchHeader::new(now);
        if let Some((id, epoch)) = producer {
            header.producer_id = Some(klamm_protocol::ProducerId(id));
            (header.producer_epoch, header.base_sequence) = (epoch, 0);
        }
        let mut builder = BatchBuilder::new(header);
        for record in 0..records {
            builder.append(now, None, Some(&value(record)));
        }
        let first = builder.finish(codec, None);
        let header = BatchHeader::parse(&first)?;
        let crc_flips = if producer.is_some() { crc_flips(header, &first) } else { Vec::new() };

        let records_field = Some(Records::Bytes(first.clone()));
        let partition_data =
            vec![PartitionProduceData { index: partition, records: records_field }];
        let topic_data = vec![TopicProduceData { topic_id, partition_data, ..Default::default() }];
        let request =
            ProduceRequest { transactional_id: None, acks: -1, timeout_ms: 30_000, topic_data };
        let frame = encode(&request).to_vec();
        let batch_at = frame.windows(first.len()).position(|window| window == first);
        let batch_at = batch_at.context("a request holds its batch")?;
        // Between the partition's index and the batch stands the batch's length, as a varint.
        let partition_at = batch_at - ((first.len() + 1).ilog2() as usize / 7 + 1) - 4;
        let (first_crc, records_per_batch) = (header.crc, records.try_into()?);
        Ok(Stream { frame, partition_at, batch_at, first, first_crc, crc_flips, records_per_batch })
    }

    /// Sends its next requests to another partition of the topic.
    pub(super) fn aim(&mut self, partition: i32) {
        self.frame[self.partition_at..][..4].copy_from_slice(&partition.to_be_bytes());
    }

    pub(super) fn batch_bytes(&self) -> usize {
        self.first.len()
    }

    /// The request whose first record should get `offset`.
    pub(super) fn request(&mut self, offset: i64) -> &[u8] {
        if !self.crc_flips.is_empty() {
            let crc = self.crc(offset);
            let batch = &mut self.frame[self.batch_at..];
            batch[CRC_AT..][..4].copy_from_slice(&crc);
            batch[SEQUENCE_AT..][..4].copy_from_slice(&(offset as i32).to_be_bytes());
        }
        &self.frame
    }

    /// Checks fetched bytes against what was sent from `offset` on, and returns the next offset.
    pub(super) fn check(&mut self, fetched: &[u8], mut offset: i64) -> Result<i64> {
        ensure!(fetched.len() >= self.batch_bytes(), "no batch came back at offset {offset}");
        let sent = self.batch_at + CRC_AT..self.batch_at + self.batch_bytes();
        // A reply may end in part of a batch, which the next one starts with.
        for batch in fetched.chunks_exact(self.batch_bytes()) {
            let is_same = batch[..8] == offset.to_be_bytes()
                && batch[CRC_AT..] == self.request(offset)[sent.clone()];
            ensure!(is_same, "the batch at offset {offset} is not the one that was sent");
            offset += self.records_per_batch;
        }
        Ok(offset)
    }

    fn crc(&self, sequence: i64) -> [u8; 4] {
        let (mut crc, mut bits) = (self.first_crc, sequence);
        while bits != 0 {
            crc ^= self.crc_flips[bits.trailing_zeros() as usize];
            bits &= bits - 1;
        }
        crc.to_be_bytes()
    }
}

/// An event in JSON, some of whose fields repeat, so that a codec has work of the usual kind.
fn value(record: usize) -> Vec<u8> {
    let random = (record as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let (user, cents) = (random % 100_000, (random >> 20) % 10_000);
    let kind = ["viewed", "added", "ordered", "returned"][(random >> 62) as usize];
    let mut value = format!(
        r#"{{"id":"{random:016x}","user":{user},"kind":"{kind}","cents":{cents},"currency":"EUR"}}"#
    )
    .into_bytes();
    value.resize(VALUE_BYTES, b' ');
    value
}

/// They depend on the batch's length alone, and take long to work out for a large one.
fn crc_flips(header: BatchHeader, batch: &[u8]) -> Vec<u32> {
    static KNOWN: Mutex<BTreeMap<usize, Vec<u32>>> = Mutex::new(BTreeMap::new());
    let flips = (0..31).map(|bit| {
        let mut changed = BatchHeader { base_sequence: header.base_sequence ^ 1 << bit, ..header };
        changed.seal(&batch[BatchHeader::SIZE..]);
        changed.crc ^ header.crc
    });
    let mut known = KNOWN.lock().expect("no holder panics");
    known.entry(batch.len()).or_insert_with(|| flips.collect()).clone()
}
