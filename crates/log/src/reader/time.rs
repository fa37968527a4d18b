//! Finding records by their timestamps. These calls block on the disk.

use std::ops::Range;

use klamm_protocol::record::MAX_DECOMPRESSED_BYTES;
use klamm_protocol::{LeaderEpoch, Offset, Timestamp};

use super::LogReader;
use crate::scan::LOOKUP_BYTES;
use crate::segment::Segment;
use crate::{LogError, Wait};

/// A record that was found by its timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimedOffset {
    pub offset: Offset,
    pub timestamp: Timestamp,
    pub leader_epoch: Option<LeaderEpoch>,
}

impl LogReader {
    /// The first record before `below` whose timestamp is at least `timestamp`.
    pub fn offset_for_timestamp(
        &self,
        timestamp: Timestamp,
        below: Offset,
    ) -> Result<Option<TimedOffset>, LogError> {
        let mut found = None;
        self.each_segment(below, |segment, offsets| {
            if segment.summary().max_timestamp >= timestamp {
                let earlier = segment.last_time_entry(|entry| entry.timestamp < timestamp)?;
                let from = earlier.map_or(offsets.start, |entry| entry.offset.max(offsets.start));
                found = search(segment, from..offsets.end, timestamp, timestamp)?;
            }
            Ok(found.is_some())
        })?;
        Ok(found)
    }

    /// The first of the records before `below` that have the largest timestamp.
    pub fn max_timestamp(&self, below: Offset) -> Result<Option<TimedOffset>, LogError> {
        // Summaries narrow it down: a segment that lies wholly in range sets a floor.
        let in_range = self.start_offset()..=below;
        let mut at_least = (self.shared.segments_from(Offset(0)).iter())
            .map(|segment| segment.summary())
            .filter(|all| in_range.contains(&all.base_offset) && in_range.contains(&all.end_offset))
            .fold(Timestamp(0), |floor, summary| floor.max(summary.max_timestamp));
        loop {
            let found = self.max_timestamp_from(at_least, below)?;
            // Otherwise compaction or retention has just removed the record that set the floor.
            if found.is_some() || at_least == Timestamp(0) {
                return Ok(found);
            }
            at_least = Timestamp(0);
        }
    }

    fn max_timestamp_from(
        &self,
        at_least: Timestamp,
        below: Offset,
    ) -> Result<Option<TimedOffset>, LogError> {
        let mut best: Option<TimedOffset> = None;
        self.each_segment(below, |segment, offsets| {
            let at_least = best.map_or(at_least, |best| Timestamp(best.timestamp.0 + 1));
            let max = segment.summary().max_timestamp;
            if max >= at_least {
                // Nothing before an entry's batch is as late as the entry, if that is in range.
                let entry = segment.last_time_entry(|entry| entry.offset < offsets.end)?;
                let entry = entry.filter(|entry| entry.offset >= offsets.start);
                let mut found = None;
                if let Some(entry) = entry {
                    let from = segment.find(entry.offset, Wait::ForDisk)?.bytes.start;
                    found =
                        search_from(segment, from, &offsets, at_least.max(entry.timestamp), max)?;
                }
                if found.is_none() && (entry.is_none() || offsets.start > segment.base_offset) {
                    found = search(segment, offsets, at_least, max)?;
                }
                best = found.or(best);
            }
            Ok(best.is_some_and(|best| best.timestamp.0 == i64::MAX))
        })?;
        Ok(best)
    }

    /// Shows `visit` each segment with its offsets that are in range, until it says that it is done.
    fn each_segment(
        &self,
        below: Offset,
        mut visit: impl FnMut(&Segment, Range<Offset>) -> Result<bool, LogError>,
    ) -> Result<(), LogError> {
        let mut below = below.min(self.end_offset());
        let mut from = self.start_offset();
        while from < below {
            let next = self.with_segment_at(from, |segment| {
                let end = segment.summary().end_offset.min(below);
                Ok(if end <= from || visit(segment, from..end)? { below } else { end })
            })?;
            from = next.unwrap_or(from).max(self.start_offset());
            below = below.min(self.end_offset());
        }
        Ok(())
    }
}

/// The first record with the largest timestamp that is `at_least`. It looks no further once it has
/// one that is `enough`.
fn search(
    segment: &Segment,
    offsets: Range<Offset>,
    at_least: Timestamp,
    enough: Timestamp,
) -> Result<Option<TimedOffset>, LogError> {
    if offsets.is_empty() {
        return Ok(None);
    }
    let position = segment.find(offsets.start, Wait::ForDisk)?.bytes.start;
    search_from(segment, position, &offsets, at_least, enough)
}

fn search_from(
    segment: &Segment,
    position: u64,
    offsets: &Range<Offset>,
    mut at_least: Timestamp,
    enough: Timestamp,
) -> Result<Option<TimedOffset>, LogError> {
    let mut scan = segment.scan(position..segment.summary().size(), LOOKUP_BYTES, Wait::ForDisk)?;
    let mut scratch = Vec::new();
    let mut best = None;
    while let Some(header) = scan.header()?.filter(|header| header.base_offset < offsets.end) {
        if header.max_timestamp >= at_least {
            let position = scan.position();
            let damaged = |error| LogError::damaged(segment.path(), position, error);
            let batch = scan.batch(&header)?;
            for record in batch.records(&mut scratch, MAX_DECOMPRESSED_BYTES).map_err(damaged)? {
                let record = record.map_err(damaged)?;
                let (offset, timestamp) = (record.offset, record.timestamp);
                if timestamp >= at_least && offsets.contains(&offset) {
                    best =
                        Some(TimedOffset { offset, timestamp, leader_epoch: header.leader_epoch });
                    if timestamp >= enough {
                        return Ok(best);
                    }
                    at_least = Timestamp(timestamp.0 + 1);
                }
            }
        }
        scan.skip(&header);
    }
    Ok(best)
}
