//! One producer's requests to one partition, made ready so that sending them costs next to nothing.
//!
//! The benchmark is a debug build and shares its cores with the broker, so nothing on the measured
//! path may encode, decode or checksum a record.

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

/// Batches that differ only in their sequence number, which is also the offset that each should get.
pub(super) struct Stream {
    frame: Vec<u8>,
    batch_at: usize,
    /// The batch of sequence 0.
    first: Bytes,
    first_crc: u32,
    /// A CRC is linear: each bit of the sequence flips a fixed set of its bits.
    crc_flips: Vec<u32>,
    pub(super) records_per_batch: i64,
}

impl Stream {
    /// Fills each batch with `records` records. The producer is an id and epoch, if idempotent.
    pub(super) fn new(
        (topic_id, partition): (Uuid, i32),
        producer: Option<(i64, i16)>,
        records: usize,
    ) -> Result<Stream> {
        let now = Timestamp(SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis().try_into()?);
        let mut header = BatchHeader::new(now);
        if let Some((id, epoch)) = producer {
            header.producer_id = Some(klamm_protocol::ProducerId(id));
            (header.producer_epoch, header.base_sequence) = (epoch, 0);
        }
        let mut builder = BatchBuilder::new(header);
        for record in 0..records {
            let value: Vec<u8> = (0..VALUE_BYTES).map(|at| (record * 31 + at * 7) as u8).collect();
            builder.append(now, None, Some(&value));
        }
        let first = builder.finish(Compression::None, None);
        let header = BatchHeader::parse(&first)?;
        let crc_flips = (0..31).map(|bit| {
            let mut changed =
                BatchHeader { base_sequence: header.base_sequence ^ 1 << bit, ..header };
            changed.seal(&first[BatchHeader::SIZE..]);
            changed.crc ^ header.crc
        });
        let crc_flips = if producer.is_some() { crc_flips.collect() } else { Vec::new() };

        let records_field = Some(Records::Bytes(first.clone()));
        let partition_data =
            vec![PartitionProduceData { index: partition, records: records_field }];
        let topic_data = vec![TopicProduceData { topic_id, partition_data, ..Default::default() }];
        let request =
            ProduceRequest { transactional_id: None, acks: -1, timeout_ms: 30_000, topic_data };
        let frame = encode(&request).to_vec();
        let batch_at = frame.windows(first.len()).position(|window| window == first);
        let batch_at = batch_at.context("a request holds its batch")?;
        let records_per_batch = records.try_into()?;
        Ok(Stream { frame, batch_at, first, first_crc: header.crc, crc_flips, records_per_batch })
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
