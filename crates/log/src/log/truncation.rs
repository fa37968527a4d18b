//! Dropping the end of a log, or all of it.
//!
//! No position in a file is ever written twice, since a send may be reading it. So the segment
//! that is cut is closed, with new indexes, and an empty one follows it. Those files are staged,
//! as compaction's are, and the next checkpoint is written under the name [`TRUNCATION`]. That
//! commits it: what is left to do needs no room, and recovery does the same after a crash.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use klamm_protocol::Offset;

use super::Log;
use super::recovery::survey;
use super::sync::{Mark, SyncKind};
use crate::checkpoint::{Checkpoint, NO_EPOCH};
use crate::compaction::discard;
use crate::epochs::Epochs;
use crate::index::{Indexer, Summary};
use crate::names::{Part, TRUNCATION};
use crate::producers::Producers;
use crate::scan::LOOKUP_BYTES;
use crate::segment::Segment;
use crate::shared::Shared;
use crate::transactions::Unstable;
use crate::{Aborted, LogError, Wait};

/// What is left of a log.
#[derive(Default)]
struct Remains {
    start: Offset,
    end: Offset,
    /// How many segments stay as they are.
    whole: usize,
    /// The segment after those, if part of it stays, and that part.
    cut: Option<(Arc<Segment>, Indexer)>,
    epochs: Epochs,
    producers: Producers,
    unstable: Unstable,
}

impl Log {
    /// Drops the batch that holds `end` and all later ones, durably. If no record would be left,
    /// it is a [`reset`](Log::reset) to `end` or to the start, whichever is less.
    ///
    /// Blocks on the disk. After a transient error the log holds what it held before.
    pub fn truncate(&mut self, end: Offset) -> Result<(), LogError> {
        let start = self.start_offset();
        if end <= start {
            return self.reset(end);
        } else if end >= self.end_offset() {
            return self.shared.check_running();
        }
        self.trim()?;
        self.sync(SyncKind::Checkpoint)?;

        let segment = self.shared.segment_at(end).expect("an offset within the log");
        let kept = part_before(&segment, end)?;
        let end = kept.summary.end_offset;
        if end <= start {
            return self.reset(start);
        }
        let mut epochs = self.shared.epochs.read().clone();
        epochs.forget_from(end);
        let producers = self.producers.rewound(&self.shared, end)?;
        let ended = self.shared.unstable.lock().ended(end);
        let unstable = Unstable::new(producers.transaction_starts(), ended);
        let whole =
            self.shared.segments.read().partition_point(|s| s.base_offset < segment.base_offset);
        let cut = (kept.summary.size_bytes > 0).then_some((segment, kept));
        self.keep_only(Remains { start, end, whole, cut, epochs, producers, unstable })
    }

    /// Drops everything, producers and epochs too, durably. The log is then empty at `start`.
    ///
    /// Blocks on the disk. After a transient error the log holds what it held before.
    pub fn reset(&mut self, start: Offset) -> Result<(), LogError> {
        assert!(start.0 >= 0, "a log cannot start at {start}");
        self.keep_only(Remains { start, end: start, ..Remains::default() })
    }

    fn keep_only(&mut self, remains: Remains) -> Result<(), LogError> {
        let Remains { start, end, whole, cut, epochs, producers, unstable } = remains;
        let (cut, kept) = cut.unzip();
        self.round += 1;
        let mut staged: Vec<Indexer> = kept.into_iter().chain([Indexer::empty(end)]).collect();
        staged.iter_mut().for_each(|new| new.summary.round = self.round);
        let summaries: Vec<Summary> = staged.iter().map(|new| new.summary).collect();
        let untouched: Vec<Summary> =
            self.shared.segments.read().range(..whole).map(|old| old.summary()).collect();
        let checkpoint = Checkpoint {
            start_offset: start,
            dirty_offset: self.dirty_offset.min(end),
            high_watermark: self.high_watermark().clamp(start, end),
            tombstone_bound: self.tombstone_bound.min(end),
            last_epoch: epochs.latest().unwrap_or(NO_EPOCH),
            segments: [untouched, summaries.clone()].concat(),
            epochs: epochs.0.clone(),
            producers: producers.snapshot(),
            forgotten_marker: producers.forgotten_marker,
            unstable: unstable.ended(end),
        };

        let shared = self.shared.clone();
        let Shared { storage, folder, .. } = &*shared;
        let committed = shared.guarded(|| {
            stage(&shared, &staged)?;
            checkpoint.store(storage, &folder.join(TRUNCATION))
        });
        if committed.as_ref().is_err_and(LogError::is_transient) {
            discard(&shared, &summaries);
        }
        committed?;

        let shortened = cut.map(|old| old.shortened(folder, summaries[0]));
        let active = Segment::staged(storage, folder, summaries[summaries.len() - 1]);
        *shared.unstable.lock() = unstable;
        // Readers must never see an offset as within the log that no segment covers.
        shared.end.set(end.min(shared.end.get()));
        shared.start.set(start.max(shared.start.get()));
        let dropped = {
            let mut segments = shared.segments.write();
            let dropped = segments.split_off(whole);
            segments.extend(shortened.iter().chain([&active]).cloned());
            dropped
        };
        dropped.iter().for_each(|old| old.retire());
        shared.start.set(start);
        shared.end.set(end);
        shared.aborts_end.set(end.min(shared.aborts_end.get()));
        let size_bytes = checkpoint.segments.iter().map(Summary::size).sum();
        shared.size_bytes.store(size_bytes, Ordering::Relaxed);
        (self.epoch, self.last_epoch) = (epochs.latest(), epochs.latest());
        *shared.epochs.write() = epochs;

        let mark = Some(Mark { segment: end, end });
        (self.active, self.producers, self.needs_trim) = (Some(active), producers, false);
        (self.dirty_offset, self.high_watermark, self.tombstone_bound) =
            (checkpoint.dirty_offset, checkpoint.high_watermark, checkpoint.tombstone_bound);
        (self.synced, self.checkpointed) = (mark, mark);
        self.note_checkpoint(&checkpoint);
        shared.or_stop(|| {
            survey(storage, folder)?;
            shortened.map_or(Ok(()), |segment| segment.trim_unless_lent())
        })?;
        tracing::info!(?folder, %start, %end, "truncated a log");
        Ok(())
    }
}

/// The summary and the whole indexes of the batches that end before `offset`. Of the segment
/// itself it reads only what follows the last index entry that stays.
fn part_before(segment: &Segment, offset: Offset) -> Result<Indexer, LogError> {
    let old = segment.summary();
    let size = segment.find(offset, Wait::ForDisk)?.bytes.start;
    let (offsets, times) = (segment.entries(Part::Index)?, segment.entries(Part::TimeIndex)?);
    let mut kept = Indexer::rewind(&old, offsets, times, size);
    let mut scan = segment.scan(kept.summary.size()..size, LOOKUP_BYTES, Wait::ForDisk)?;
    while let Some(header) = scan.header()? {
        kept.add(&header, u64::MAX, old.last_written);
        scan.skip(&header);
    }
    let (aborts, path) = (segment.entries(Part::Aborts)?, segment.path_of(Part::Aborts));
    let count = Aborted::count_before(&aborts, kept.summary.end_offset, path, 0)?;
    kept.add_aborts(&aborts[..count * Aborted::BYTES]);
    kept.index_max_timestamp();
    kept.summary.first_written = old.first_written;
    kept.summary.was_cut = true;
    Ok(kept)
}

/// Durably makes the indexes of the new segments, and the file of the empty one.
fn stage(shared: &Shared, segments: &[Indexer]) -> Result<(), LogError> {
    for new in segments {
        let Summary { base_offset, round, was_cut, .. } = new.summary;
        let is_new = |part: &Part| new.summary.has(*part) && (*part != Part::Log || !was_cut);
        for part in Part::ALL.into_iter().filter(is_new) {
            let path = part.staged_path(&shared.folder, base_offset, round);
            shared.storage.write_synced(&path, new.unwritten(part).0, 0)?;
        }
    }
    shared.storage.sync_dir(&shared.folder)
}
