//! Writing batches at a log's end, and starting a new segment when one is due.

use std::io::IoSlice;
use std::sync::atomic::Ordering;
use std::time::Duration;

use klamm_protocol::record::{BatchHeader, Marker, TimestampType, ValidBatch};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, Timestamp};

use super::Log;
use crate::index::{Indexer, Summary};
use crate::segment::Segment;
use crate::shared::Shared;
use crate::{AppendError, LogError};

/// Where a batch is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Appended {
    pub base_offset: Offset,
    pub last_offset: Offset,
    /// The batch's timestamp, if the broker set it. For a duplicate it is always the first copy's
    /// largest timestamp, as in Kafka.
    pub append_time: Option<Timestamp>,
    /// Whether it was stored before, so that nothing was written now.
    pub duplicate: bool,
}

impl Log {
    /// Stamps a batch with its offset and epoch and writes it, without a sync.
    ///
    /// After an error the log holds what it held before.
    pub fn append(
        &mut self,
        batch: &ValidBatch,
        epoch: LeaderEpoch,
        now: Timestamp,
    ) -> Result<Appended, AppendError> {
        self.shared.check_running()?;
        let first_copy = self
            .producers
            .check(batch.header(), self.end_offset())
            .map_err(AppendError::Refused)?;
        if let Some(first_copy) = first_copy {
            return Ok(Appended {
                base_offset: first_copy.base_offset,
                last_offset: first_copy.last_offset,
                append_time: Some(first_copy.max_timestamp),
                duplicate: true,
            });
        }
        self.store(batch, None, epoch, now)
    }

    /// Writes a batch that its producer may write, with the marker that it holds.
    #[inline]
    pub(super) fn store(
        &mut self,
        batch: &ValidBatch,
        marker: Option<Marker>,
        epoch: LeaderEpoch,
        now: Timestamp,
    ) -> Result<Appended, AppendError> {
        self.shared.check_running()?;
        let base_offset = self.end_offset();
        let header = BatchHeader { base_offset, leader_epoch: Some(epoch), ..*batch.header() };
        let is_append_time = header.attributes.timestamp_type() == TimestampType::LogAppendTime;
        // A transaction must be able to end, however small the segments are.
        if header.size_bytes as u64 > self.config.segment_bytes && marker.is_none() {
            return Err(AppendError::Refused(ErrorCode::RECORD_LIST_TOO_LARGE.because(format!(
                "the batch has {} bytes, and segment.bytes is {}",
                header.size_bytes, self.config.segment_bytes
            ))));
        }
        let position = self.make_room(&header, now)?;
        let head = header.encode();
        let bytes = [IoSlice::new(&head), IoSlice::new(batch.body())];
        self.write(&[header], &mut [marker].into_iter(), &bytes, position, now)?;
        Ok(Appended {
            base_offset,
            last_offset: header.last_offset(),
            append_time: is_append_time.then_some(header.max_timestamp),
            duplicate: false,
        })
    }

    /// Rolls if need be, and gives the batch's position in the active segment.
    #[inline]
    pub(super) fn make_room(
        &mut self,
        header: &BatchHeader,
        now: Timestamp,
    ) -> Result<u64, LogError> {
        self.trim()?;
        match self.active.as_ref().map(|active| active.summary()) {
            Some(active) if !self.must_roll(&active, header, now) => Ok(active.size()),
            _ => self.roll().map(|()| 0),
        }
    }

    /// Adds batches to the log, all or none. `bytes` is all of them, and `markers` has an item for
    /// each control batch.
    #[inline]
    pub(super) fn write(
        &mut self,
        headers: &[BatchHeader],
        markers: &mut impl Iterator<Item = Option<Marker>>,
        bytes: &[IoSlice<'_>],
        position: u64,
        now: Timestamp,
    ) -> Result<(), LogError> {
        let active = self.active.as_ref().expect("room was made");
        let interval_bytes = self.config.index_interval_bytes;
        if let Err(error) = active.append(headers, bytes, position, interval_bytes, now) {
            // If this fails too, it is tried again, and reported, before the next write.
            self.needs_trim = active.trim().is_err();
            return Err(error);
        }
        for header in headers {
            let marker = header.attributes.is_control().then(|| markers.next()).flatten().flatten();
            if let Some(change) = self.producers.record(header, marker.as_ref(), now)
                && let Some(aborted) = self.shared.unstable.lock().apply(change)
            {
                active.add_aborted(&aborted);
                self.shared.aborts_end.set(header.next_offset());
            }
        }
        let (mut end, mut size_bytes) = (self.end_offset(), 0);
        for header in headers {
            if let Some(epoch) = header.leader_epoch {
                self.begin_epoch_at(epoch, end);
            }
            (end, self.last_epoch) = (header.next_offset(), header.leader_epoch);
            size_bytes += header.size_bytes as u64;
        }
        self.shared.size_bytes.fetch_add(size_bytes, Ordering::Relaxed);
        self.shared.end.set(end);
        Ok(())
    }

    #[inline]
    pub(super) fn trim(&mut self) -> Result<(), LogError> {
        if let (true, Some(active)) = (self.needs_trim, &self.active) {
            active.trim()?;
            self.needs_trim = false;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn must_roll(&self, active: &Summary, batch: &BatchHeader, now: Timestamp) -> bool {
        let config = &self.config;
        // As in Kafka, records' own timestamps measure the age, where they have any.
        let age = match Timestamp::from_wire(active.first_timestamp.0) {
            Some(first) if batch.max_timestamp.0 >= 0 => batch.max_timestamp.since(first),
            _ => now.since(active.first_written),
        };
        let max_age = match config.compact {
            true => config.segment_time.min(config.max_compaction_lag),
            false => config.segment_time,
        };
        active.size_bytes > 0
            && (active.size() + batch.size_bytes as u64 > config.segment_bytes
                || age > max_age.saturating_sub(self.jitter(active.base_offset))
                || active.indexes_are_full(config.index_bytes)
                || !active.can_address(batch))
    }

    /// How much sooner than `segment.ms` a segment rolls. It needs no randomness to differ
    /// between partitions, and so it is the same after a restart.
    #[inline]
    fn jitter(&self, base_offset: Offset) -> Duration {
        if self.config.segment_jitter.is_zero() {
            return Duration::ZERO;
        }
        let name = self.folder().file_name().unwrap_or_default().as_encoded_bytes();
        let seed = i64::from(crc_fast::crc32_iscsi(name)) ^ base_offset.0;
        let share = f64::from(crc_fast::crc32_iscsi(&seed.to_be_bytes())) / 2f64.powi(32);
        self.config.segment_jitter.min(self.config.segment_time).mul_f64(share)
    }

    /// Starts a segment at the log's end.
    #[cold]
    pub(super) fn roll(&mut self) -> Result<(), LogError> {
        self.trim()?;
        let Shared { storage, folder, segments, end, .. } = &*self.shared;
        let segment = Segment::new(storage, folder, Indexer::empty(end.get()), 0);
        segment.file.create()?;
        segments.write().push_back(segment.clone());
        if let Some(previous) = self.active.replace(segment) {
            previous.seal();
        }
        Ok(())
    }
}
