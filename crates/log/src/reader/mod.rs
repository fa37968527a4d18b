//! Reading a log while it is written.

mod slice;
mod time;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use klamm_protocol::{LeaderEpoch, Offset};

pub use slice::Slice;
pub use time::TimedOffset;

use crate::segment::Segment;
use crate::shared::Shared;
use crate::transactions::aborted_in;
use crate::{Aborted, LogError, ReadError, Wait};

/// A view of a log. It never waits for the writer, or for the writer's disk calls.
#[derive(Clone, Debug)]
pub struct LogReader {
    shared: Arc<Shared>,
}

/// What a fetch asks of one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReadRequest {
    pub offset: Offset,
    /// The high watermark: only batches that end before it are given.
    pub below: Offset,
    pub max_bytes: usize,
    /// Whether a first batch larger than `max_bytes` is given whole, or not at all.
    pub at_least_one_batch: bool,
    pub wait: Wait,
}

impl LogReader {
    pub(crate) fn new(shared: Arc<Shared>) -> LogReader {
        LogReader { shared }
    }

    #[inline]
    pub fn start_offset(&self) -> Offset {
        self.shared.start.get()
    }

    /// The offset that the next record will get.
    #[inline]
    pub fn end_offset(&self) -> Offset {
        self.shared.end.get()
    }

    /// Where the first transaction begins that has no marker before `high_watermark`, or else that
    /// offset. Never before the log's start.
    #[inline]
    pub fn last_stable_offset(&self, high_watermark: Offset) -> Offset {
        self.shared.unstable.lock().stable_offset(high_watermark).max(self.start_offset())
    }

    /// The size of all segments, without their indexes.
    pub fn size_bytes(&self) -> u64 {
        self.shared.size_bytes.load(Ordering::Relaxed)
    }

    /// The leader epoch in which `offset` was written, or will be. None before the log's start.
    pub fn epoch_at(&self, offset: Offset) -> Option<LeaderEpoch> {
        self.shared.epochs.read().at(offset)
    }

    /// The latest epoch that is no later than `epoch`, and the offset at which it ends: the answer
    /// to OffsetForLeaderEpoch. None for an epoch later than any in the log.
    pub fn end_of_epoch(&self, epoch: LeaderEpoch) -> Option<(LeaderEpoch, Offset)> {
        self.shared.epochs.read().end_of(epoch, self.end_offset())
    }

    /// Finds the bytes to send for a fetch. None if there is nothing from `offset` on yet, or if
    /// the first batch is too large and `at_least_one_batch` is not set.
    pub fn read(&self, request: ReadRequest) -> Result<Option<Slice>, ReadError> {
        let end = self.end_offset();
        if !(self.start_offset()..=end).contains(&request.offset) {
            return Err(ReadError::OutOfRange);
        }
        let request = ReadRequest { below: request.below.min(end), ..request };
        if request.offset >= request.below || request.max_bytes == 0 && !request.at_least_one_batch
        {
            return Ok(None);
        }
        self.with_segment_at(request.offset, |segment| read_segment(segment, &request))?
            .ok_or(ReadError::OutOfRange)
    }

    /// As [`read`](LogReader::read), for a `below` that is stable. Also gives the aborted
    /// transactions that reach into the bytes, and maybe a few that follow them, in the order of
    /// their markers.
    pub fn read_committed(
        &self,
        request: ReadRequest,
    ) -> Result<Option<(Slice, Vec<Aborted>)>, ReadError> {
        let ReadRequest { offset, wait, .. } = request;
        loop {
            let Some(slice) = self.read(request)? else { return Ok(None) };
            let aborted = match offset < self.shared.aborts_end.get() {
                true => (slice.segment.offset_past(slice.position() + slice.len() as u64, wait))
                    .and_then(|end| aborted_in(&self.shared, offset..end, wait)),
                false => Ok(Vec::new()),
            };
            // Compaction may have dropped, meanwhile, the entries of records that the slice has.
            if self.shared.segment_at(offset).is_some_and(|now| Arc::ptr_eq(&now, &slice.segment)) {
                return Ok(Some((slice, aborted?)));
            }
        }
    }

    /// Runs `read` on the segment that covers `offset`, and again if compaction or a truncation
    /// replaces that meanwhile. None if retention has deleted it.
    fn with_segment_at<T>(
        &self,
        offset: Offset,
        mut read: impl FnMut(&Arc<Segment>) -> Result<T, LogError>,
    ) -> Result<Option<T>, LogError> {
        let mut current = self.shared.segment_at(offset);
        while let Some(segment) = current {
            let error = match read(&segment) {
                Err(error) if segment.file.location.is_retired() => error,
                result => return result.map(Some),
            };
            current = self.shared.segment_at(offset);
            if current.as_ref().is_some_and(|current| Arc::ptr_eq(current, &segment)) {
                return Err(error);
            }
        }
        Ok(None)
    }
}

fn read_segment(segment: &Arc<Segment>, request: &ReadRequest) -> Result<Option<Slice>, LogError> {
    let ReadRequest { offset, below, max_bytes, at_least_one_batch, wait } = *request;
    let summary = segment.summary();
    if offset >= summary.end_offset {
        // The log was truncated just now.
        return Ok(None);
    }
    let first = segment.find(offset, wait)?;
    let start = first.bytes.start;
    let limit = match below < summary.end_offset {
        true => segment.find(below, wait)?.bytes.start,
        false => summary.size(),
    };
    let allowed = start.saturating_add(max_bytes as u64);
    if limit <= start || first.bytes.end > allowed && !at_least_one_batch {
        return Ok(None);
    }
    let end = allowed.clamp(first.bytes.end.min(limit), limit);
    let slice =
        Slice::new(segment.clone(), start..end, end == limit && below <= summary.end_offset);
    if !first.is_recent {
        slice.warm(wait)?;
    }
    Ok(Some(slice))
}
