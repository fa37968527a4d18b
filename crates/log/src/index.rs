//! A segment's summary and its indexes. The entries of the two sparse ones are laid out as Kafka's.

use klamm_protocol::record::BatchHeader;
use klamm_protocol::{Offset, Timestamp, wire_structs};

use crate::Aborted;
use crate::names::Part;

/// Positions and relative offsets are 32-bit signed numbers in an index.
pub(crate) const MAX_SEGMENT_SPAN: i64 = i32::MAX as i64;

pub(crate) const NO_TIMESTAMP: Timestamp = Timestamp(-1);

wire_structs! {
    /// All that the log knows about a segment without reading it.
    #[derive(Copy)]
    Summary {
        base_offset: Offset [0..],
        /// Always the base offset of the next segment.
        end_offset: Offset [0..],
        size_bytes: i64 [0..],
        /// The largest timestamp in the first batch that has one.
        first_timestamp: Timestamp [0..] = NO_TIMESTAMP,
        max_timestamp: Timestamp [0..] = NO_TIMESTAMP,
        /// The last offset of the first batch that has `max_timestamp`.
        max_timestamp_offset: Offset [0..],
        /// The broker's clock at the first and the last batch, for records without timestamps.
        first_written: Timestamp [0..],
        last_written: Timestamp [0..],
        offset_entries: i32 [0..],
        time_entries: i32 [0..],
        abort_entries: i32 [0..],
        indexed_position: i64 [0..],
        indexed_timestamp: Timestamp [0..] = NO_TIMESTAMP,
        /// The earliest time at which compaction may drop one of the tombstones.
        delete_horizon: Timestamp [0..] = Timestamp(i64::MAX),
        /// The last offset of the first batch that has `delete_horizon`.
        delete_horizon_offset: Offset [0..],
        /// The round of compaction or truncation that made the segment; 0 if none did.
        round: i64 [0..],
        /// Whether a truncation closed it, so that its file may go on past `size_bytes`.
        was_cut: bool [0..],
    }
}

impl Summary {
    pub(crate) fn size(&self) -> u64 {
        self.size_bytes as u64
    }

    /// The time that the segment's age is counted from, for rolling and for compaction.
    pub(crate) fn oldest(&self) -> Timestamp {
        Timestamp::from_wire(self.first_timestamp.0).unwrap_or(self.first_written)
    }

    /// The time that the segment's age is counted from, for retention.
    pub(crate) fn newest(&self) -> Timestamp {
        Timestamp::from_wire(self.max_timestamp.0).unwrap_or(self.last_written)
    }

    /// The size of one of the segment's files, once all its entries are written.
    pub(crate) fn file_bytes(&self, part: Part) -> u64 {
        match part {
            Part::Log => self.size(),
            Part::Index => self.offset_entries as u64 * OffsetEntry::BYTES as u64,
            Part::TimeIndex => self.time_entries as u64 * TimeEntry::BYTES as u64,
            Part::Aborts => self.abort_entries as u64 * Aborted::BYTES as u64,
        }
    }

    /// Whether the segment has this file.
    pub(crate) fn has(&self, part: Part) -> bool {
        part != Part::Aborts || self.abort_entries > 0
    }

    /// Whether an index has no room for another batch. One time entry is kept back for sealing.
    pub(crate) fn indexes_are_full(&self, limit_bytes: u64) -> bool {
        self.file_bytes(Part::Index) + OffsetEntry::BYTES as u64 > limit_bytes
            || self.file_bytes(Part::TimeIndex) + 2 * TimeEntry::BYTES as u64 > limit_bytes
    }

    /// Whether an index could still point at this batch.
    pub(crate) fn can_address(&self, batch: &BatchHeader) -> bool {
        self.size_bytes + batch.size_bytes as i64 <= MAX_SEGMENT_SPAN
            && batch.last_offset() - self.base_offset <= MAX_SEGMENT_SPAN
    }
}

/// A batch's last offset, and where the batch starts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OffsetEntry {
    pub(crate) offset: Offset,
    pub(crate) position: u64,
}

impl OffsetEntry {
    pub(crate) const BYTES: usize = 8;

    pub(crate) fn decode(bytes: &[u8; Self::BYTES], base: Offset) -> OffsetEntry {
        let [a, b, c, d, position @ ..] = *bytes;
        let offset = base + i64::from(u32::from_be_bytes([a, b, c, d]));
        OffsetEntry { offset, position: u32::from_be_bytes(position).into() }
    }
}

/// The largest timestamp so far, and the last offset of the first batch that has it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TimeEntry {
    pub(crate) timestamp: Timestamp,
    pub(crate) offset: Offset,
}

impl TimeEntry {
    pub(crate) const BYTES: usize = 12;

    pub(crate) fn decode(bytes: &[u8; Self::BYTES], base: Offset) -> TimeEntry {
        let [timestamp @ .., a, b, c, d] = *bytes;
        let offset = base + i64::from(u32::from_be_bytes([a, b, c, d]));
        TimeEntry { timestamp: Timestamp(i64::from_be_bytes(timestamp)), offset }
    }
}

/// A summary, and the newest index entries: those that are not in the index files yet.
#[derive(Clone, Debug)]
pub(crate) struct Indexer {
    pub(crate) summary: Summary,
    offsets: Vec<u8>,
    times: Vec<u8>,
    aborts: Vec<u8>,
}

impl Indexer {
    pub(crate) fn empty(base_offset: Offset) -> Indexer {
        Indexer::resume(Summary { base_offset, end_offset: base_offset, ..Summary::default() })
    }

    /// Goes on from a summary whose entries are all in the files.
    pub(crate) fn resume(summary: Summary) -> Indexer {
        Indexer { summary, offsets: Vec::new(), times: Vec::new(), aborts: Vec::new() }
    }

    /// Goes back to just before the last batch that is indexed and starts before `position`.
    /// `offsets` and `times` are the segment's whole indexes. No aborted transaction is kept.
    pub(crate) fn rewind(
        old: &Summary,
        mut offsets: Vec<u8>,
        mut times: Vec<u8>,
        position: u64,
    ) -> Indexer {
        let base = old.base_offset;
        let entries = offsets.as_chunks().0;
        let kept = entries.partition_point(|at| OffsetEntry::decode(at, base).position < position);
        let Some(last) = entries[..kept].last().map(|at| OffsetEntry::decode(at, base)) else {
            return Indexer::empty(base);
        };
        offsets.truncate(kept * OffsetEntry::BYTES);

        // Each offset entry brought the time index up to date.
        let entries = times.as_chunks().0;
        let timed = entries.partition_point(|at| TimeEntry::decode(at, base).offset <= last.offset);
        let latest = entries[..timed].last().map(|at| TimeEntry::decode(at, base));
        times.truncate(timed * TimeEntry::BYTES);
        let max_timestamp = latest.map_or(NO_TIMESTAMP, |latest| latest.timestamp);
        let summary = Summary {
            size_bytes: last.position as i64,
            first_timestamp: latest.map_or(NO_TIMESTAMP, |_| old.first_timestamp),
            max_timestamp,
            max_timestamp_offset: latest.map_or(base, |latest| latest.offset),
            offset_entries: kept as i32,
            time_entries: timed as i32,
            abort_entries: 0,
            indexed_position: last.position as i64,
            indexed_timestamp: max_timestamp,
            // The delete horizon may be that of a dropped batch, which costs one round at most.
            ..*old
        };
        Indexer { summary, offsets, times, aborts: Vec::new() }
    }

    /// Takes note of a batch at the segment's end.
    #[inline]
    pub(crate) fn add(&mut self, batch: &BatchHeader, interval_bytes: u64, now: Timestamp) {
        let summary = &mut self.summary;
        let position = summary.size_bytes;
        if position == 0 {
            summary.first_written = now;
        }
        summary.last_written = now;
        summary.size_bytes += batch.size_bytes as i64;
        summary.end_offset = batch.next_offset();
        if batch.record_count > 0 && batch.max_timestamp > summary.max_timestamp {
            if summary.first_timestamp == NO_TIMESTAMP {
                summary.first_timestamp = batch.max_timestamp;
            }
            summary.max_timestamp = batch.max_timestamp;
            summary.max_timestamp_offset = batch.last_offset();
        }
        // A marker may have to outlive its horizon, so it never makes a round due.
        if let Some(horizon) = batch.delete_horizon().filter(|new| *new < summary.delete_horizon)
            && !batch.attributes.is_control()
        {
            summary.delete_horizon = horizon;
            summary.delete_horizon_offset = batch.last_offset();
        }
        if (position - summary.indexed_position) as u64 > interval_bytes {
            let relative = (batch.last_offset() - summary.base_offset) as u32;
            self.offsets.extend(relative.to_be_bytes());
            self.offsets.extend((position as u32).to_be_bytes());
            summary.offset_entries += 1;
            summary.indexed_position = position;
            self.index_max_timestamp();
        }
    }

    /// Adds whole entries to the aborted index.
    pub(crate) fn add_aborts(&mut self, entries: &[u8]) {
        self.aborts.extend_from_slice(entries);
        self.summary.abort_entries += (entries.len() / Aborted::BYTES) as i32;
    }

    /// Makes the time index end in the largest timestamp, as that of a closed segment must.
    pub(crate) fn index_max_timestamp(&mut self) {
        let summary = &mut self.summary;
        if summary.max_timestamp > summary.indexed_timestamp {
            let relative = (summary.max_timestamp_offset - summary.base_offset) as u32;
            self.times.extend(summary.max_timestamp.0.to_be_bytes());
            self.times.extend(relative.to_be_bytes());
            summary.time_entries += 1;
            summary.indexed_timestamp = summary.max_timestamp;
        }
    }

    /// The entries that an index file lacks, and the position at which they belong.
    pub(crate) fn unwritten(&self, part: Part) -> (&[u8], u64) {
        let bytes = match part {
            Part::Log => &[][..],
            Part::Index => &self.offsets,
            Part::TimeIndex => &self.times,
            Part::Aborts => &self.aborts,
        };
        (bytes, self.summary.file_bytes(part) - bytes.len() as u64)
    }

    /// Lets go of the entries that the files hold, now that they match `written`.
    pub(crate) fn forget_written(&mut self, written: &Summary) {
        for (part, bytes) in [
            (Part::Index, &mut self.offsets),
            (Part::TimeIndex, &mut self.times),
            (Part::Aborts, &mut self.aborts),
        ] {
            let newer = (self.summary.file_bytes(part) - written.file_bytes(part)) as usize;
            *bytes = bytes[bytes.len() - newer..].to_vec();
        }
    }
}
