//! Files about producers: Apache Kafka's snapshots, and its and Klamm's aborted indexes.

use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytes::Buf;
use klamm_log::Aborted;
use serde_json::json;

use super::{Dump, segment};

const ABORTED_BYTES: usize = 34;
const PRODUCER_BYTES: usize = 46;
/// Room for over five million producers.
const MAX_SNAPSHOT_BYTES: u64 = 256 << 20;

impl Dump<'_> {
    pub(super) fn aborted_transactions(&mut self) -> Result<()> {
        let (file, size) = segment::open(self.path)?;
        let mut file = BufReader::new(file);
        for _ in 0..size / ABORTED_BYTES as u64 {
            let mut bytes = [0; ABORTED_BYTES];
            file.read_exact(&mut bytes)?;
            let mut fields = &bytes[..];
            let version = fields.get_i16();
            ensure!(version == 0, "it has an entry of version {version}, and only 0 is known");
            self.print_aborted([(); 4].map(|()| fields.get_i64()))?;
        }
        ensure!(size % ABORTED_BYTES as u64 == 0, "it ends in a part of an entry");
        Ok(())
    }

    pub(super) fn aborted_index(&mut self) -> Result<()> {
        let (file, size) = segment::open(self.path)?;
        let (mut file, mut bytes) = (BufReader::new(file), [0; Aborted::BYTES]);
        for position in (0..size).step_by(Aborted::BYTES) {
            ensure!(size - position >= Aborted::BYTES as u64, "it ends in a part of an entry");
            file.read_exact(&mut bytes)?;
            match Aborted::decode(&bytes, Path::new("it"), position) {
                Ok(Aborted { producer_id, first_offset, marker_offset, decided_offset }) => {
                    self.print_aborted([
                        producer_id.0,
                        first_offset.0,
                        marker_offset.0,
                        decided_offset.0,
                    ])?;
                }
                Err(error) => self.trouble(&error.into())?,
            }
        }
        Ok(())
    }

    fn print_aborted(&mut self, [producer, first, last, stable]: [i64; 4]) -> Result<()> {
        let text = || {
            format!(
                "version: 0 producerId: {producer} firstOffset: {first} lastOffset: {last} \
                     lastStableOffset: {stable}"
            )
        };
        self.print(text, || {
            json!({
                "type": "aborted_transaction", "producer_id": producer, "first_offset": first,
                "last_offset": last, "last_stable_offset": stable,
            })
        })
    }

    pub(super) fn producer_snapshot(&mut self) -> Result<()> {
        let (file, size) = segment::open(self.path)?;
        ensure!(size <= MAX_SNAPSHOT_BYTES, "it has over {MAX_SNAPSHOT_BYTES} bytes");
        let mut bytes = Vec::new();
        file.take(size).read_to_end(&mut bytes)?;
        let (mut head, entries) = bytes.split_at_checked(10).context("it is cut short")?;
        let (version, stored, count) = (head.get_i16(), head.get_u32(), head.get_u32());
        ensure!(version == 1, "it has version {version}, and only 1 is known");
        let computed = crc_fast::crc32_iscsi(&bytes[6..]);
        ensure!(stored == computed, "its CRC is {stored}, but its bytes give {computed}");
        let (entries, _) = entries.as_chunks::<PRODUCER_BYTES>();
        let entries = entries.get(..count as usize).context("it is cut short")?;
        entries.iter().try_for_each(|entry| self.print_producer(entry))
    }

    fn print_producer(&mut self, mut fields: &[u8]) -> Result<()> {
        let (id, epoch, last_sequence) = (fields.get_i64(), fields.get_i16(), fields.get_i32());
        let (last_offset, delta, time) = (fields.get_i64(), fields.get_i32(), fields.get_i64());
        let (coordinator, open) = (fields.get_i32(), Some(fields.get_i64()).filter(|at| *at >= 0));
        let first_sequence = last_sequence.wrapping_sub(delta) & i32::MAX;
        let text = || {
            let mut line = format!(
                "producerId: {id} producerEpoch: {epoch} coordinatorEpoch: {coordinator} \
                 currentTxnFirstOffset: {} lastTimestamp: {time}",
                optional_long(open)
            );
            if last_offset >= 0 {
                line += &format!(
                    " firstSequence: {first_sequence} lastSequence: {last_sequence} \
                     lastOffset: {last_offset} offsetDelta: {delta} timestamp: {time}"
                );
            }
            line
        };
        self.print(text, || {
            let batch = json!({
                "first_sequence": first_sequence, "last_sequence": last_sequence,
                "last_offset": last_offset, "offset_delta": delta,
            });
            json!({
                "type": "producer", "producer_id": id, "producer_epoch": epoch,
                "coordinator_epoch": coordinator, "transaction_first_offset": open,
                "timestamp": time, "last_batch": (last_offset >= 0).then_some(batch),
            })
        })
    }
}

/// As Java prints one.
pub(super) fn optional_long(number: Option<i64>) -> String {
    number.map_or("OptionalLong.empty".into(), |number| format!("OptionalLong[{number}]"))
}
