//! Writing records out, and letting a commit cover them only after that.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::FutureExt;
use klamm::TopicPartition;
use klamm::consumer::{ConsumerHandle, ConsumerRecord, Offset};

use super::formatter::Formatter;
use crate::output::Output;

const BLOCK_BYTES: usize = 64 << 10;
const POSITIONS_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Sink {
    formatter: Formatter,
    out: Output,
    consumer: ConsumerHandle,
    block: Vec<u8>,
    /// What follows each run of one partition's records in the block.
    ends: Vec<(TopicPartition, Offset)>,
    stored: BTreeMap<TopicPartition, i64>,
    positions_stored: Instant,
}

impl Sink {
    pub(super) fn new(formatter: Formatter, consumer: ConsumerHandle) -> Result<Sink> {
        let (out, positions_stored) = (Output::new()?, Instant::now());
        let (block, ends, stored) = Default::default();
        Ok(Sink { formatter, out, consumer, block, ends, stored, positions_stored })
    }

    /// Adds all of the record to the block, or none of it.
    #[inline]
    pub(super) fn format(&mut self, record: &ConsumerRecord) -> Result<()> {
        let before = self.block.len();
        self.formatter.write(record, &mut self.block).inspect_err(|_| self.block.truncate(before))
    }

    /// Counts a record as done once the block is out.
    #[inline]
    pub(super) fn pass(&mut self, record: &ConsumerRecord) {
        match self.ends.last_mut() {
            Some((last, end)) if last == record.topic_partition() => *end = record.next_offset(),
            _ => self.ends.push((record.topic_partition().clone(), record.next_offset())),
        }
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.block.len() >= BLOCK_BYTES
    }

    /// After a failure the block is gone, and no commit covers any of it.
    pub(super) fn flush(&mut self) -> Result<()> {
        let written = self.out.write_all(&self.block).and_then(|()| self.out.flush());
        self.block.clear();
        let ends = std::mem::take(&mut self.ends);
        written?;
        ends.into_iter().for_each(|(partition, end)| self.store(partition, end));
        Ok(())
    }

    /// Lets commits cover partitions that have had no record, so that their next reader misses
    /// nothing that is written in between. Every record received must have been flushed.
    pub(super) fn store_positions(&mut self) {
        self.positions_stored = Instant::now();
        for partition in self.consumer.assignment() {
            // An offset that came with a record is better, since it has the leader's epoch.
            if let Some(Ok(position)) = self.consumer.position(&partition).now_or_never()
                && self.stored.get(&partition) != Some(&position)
            {
                self.store(partition, position.into());
            }
        }
    }

    pub(super) fn are_positions_due(&self) -> bool {
        self.positions_stored.elapsed() >= POSITIONS_INTERVAL
    }

    fn store(&mut self, partition: TopicPartition, end: Offset) {
        // This fails if the group has gone on without this member. The new owner reads it again.
        let offset = end.offset();
        if self.consumer.store_offset(&partition, end).is_ok() {
            self.stored.insert(partition, offset);
        }
    }
}
