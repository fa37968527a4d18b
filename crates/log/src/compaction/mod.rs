//! Key compaction: keeping only the last record of each key.
//!
//! A round maps the keys of the dirty records, as many as fit its memory, and rewrites the log up
//! to the last of them under staged names. Writing the checkpoint commits the round: before that,
//! recovery removes the staged files, and after it, recovery moves them into place.

mod aborts;
mod filter;
mod keys;
mod output;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use klamm_protocol::{Offset, Timestamp};

use self::aborts::Aborts;
use self::filter::Filter;
use self::keys::LatestOffsets;
use self::output::Output;
pub(crate) use self::output::discard;
use crate::checkpoint::Checkpoint;
use crate::index::Summary;
use crate::names::{CHECKPOINT, Part};
use crate::scan::BULK_BYTES;
use crate::segment::Segment;
use crate::shared::Shared;
use crate::{Log, LogConfig, LogError, Wait};

/// One round of compaction, which runs without the writer.
#[derive(Debug)]
#[must_use]
pub struct CompactionJob {
    shared: Arc<Shared>,
    config: LogConfig,
    /// From the log's first segment on.
    sources: Vec<Arc<Segment>>,
    start_offset: Offset,
    dirty_offset: Offset,
    tombstone_bound: Offset,
    producers_last_offsets: BTreeSet<Offset>,
    round: i64,
    now: Timestamp,
}

/// A round's files, for [`Log::finish_compaction`]. If it is dropped, they stay until the log is
/// next opened.
#[derive(Debug)]
#[must_use]
pub struct Compacted {
    /// Both are empty if the round was stopped.
    sources: Vec<Arc<Segment>>,
    outputs: Vec<Summary>,
    dirty_offset: Offset,
    tombstone_bound: Offset,
}

impl Log {
    /// No record before this offset has a later one of its key before it too, even after a crash.
    pub fn compacted_offset(&self) -> Offset {
        self.dirty_offset.max(self.start_offset())
    }

    /// Lets compaction drop the tombstones before `below`, once they are due. It never lowers the
    /// bound. A round stores the bound in the step that commits it.
    pub fn allow_tombstone_removal(&mut self, below: Offset) {
        self.tombstone_bound = self.tombstone_bound.max(below);
    }

    /// No tombstone from this offset on has been dropped.
    pub fn tombstone_bound(&self) -> Offset {
        self.tombstone_bound
    }

    /// Prepares a round, without touching the disk, if enough of the log is dirty, a record has
    /// waited too long, or a tombstone is due. It covers only segments that are closed, are in the
    /// checkpoint and end by the last stable offset that `high_watermark` gives.
    pub fn start_compaction(
        &mut self,
        high_watermark: Offset,
        now: Timestamp,
    ) -> Option<CompactionJob> {
        let config = &self.config;
        let closed = self.checkpointed.filter(|_| config.compact)?.segment.min(high_watermark);
        let stable = self.reader().last_stable_offset(high_watermark);
        let limit = closed.min(stable).min(self.checkpointed_open.unwrap_or(closed));
        let dirty_offset = self.compacted_offset();
        let (mut clean_bytes, mut dirty_bytes, mut is_due) = (0, 0, false);
        let mut sources = Vec::new();
        for segment in self.shared.segments.read().iter() {
            let summary = segment.summary();
            if summary.end_offset > limit || summary.base_offset >= limit {
                break;
            } else if summary.end_offset <= dirty_offset {
                clean_bytes += summary.size();
            } else if now.since(summary.newest()) < config.min_compaction_lag {
                break;
            } else {
                dirty_bytes += summary.size();
                is_due |= now.since(summary.oldest()) > config.max_compaction_lag;
            }
            is_due |= summary.delete_horizon <= now
                && summary.delete_horizon_offset < self.tombstone_bound;
            sources.push(segment.clone());
        }
        let all_bytes = (clean_bytes + dirty_bytes) as f64;
        if !is_due && dirty_bytes as f64 <= config.min_cleanable_ratio * all_bytes {
            return None;
        }
        self.round += 1;
        Some(CompactionJob {
            shared: self.shared.clone(),
            config: config.clone(),
            sources,
            start_offset: self.start_offset(),
            dirty_offset,
            tombstone_bound: self.tombstone_bound,
            producers_last_offsets: self.producers.last_offsets(),
            round: self.round,
            now,
        })
    }

    /// Commits a round and puts its segments in place of the old ones. Blocks on the disk.
    pub fn finish_compaction(&mut self, compacted: Compacted) -> Result<(), LogError> {
        let Compacted { sources, outputs, dirty_offset, tombstone_bound } = compacted;
        let Some(end) = outputs.last().map(|last| last.end_offset) else { return Ok(()) };
        let shared = &*self.shared;
        let Shared { storage, folder, .. } = shared;
        let is_unchanged =
            shared.segments.read().iter().zip(&sources).all(|(a, b)| Arc::ptr_eq(a, b));
        assert!(is_unchanged, "no retention and no other compaction runs during a compaction");

        let committed = shared.guarded(|| {
            let mut checkpoint = Checkpoint::load(storage, folder.join(CHECKPOINT))?;
            let replaced = checkpoint.segments.partition_point(|old| old.base_offset < end);
            checkpoint.segments.splice(..replaced, outputs.iter().copied());
            checkpoint.dirty_offset = dirty_offset;
            checkpoint.tombstone_bound = checkpoint.tombstone_bound.max(tombstone_bound);
            checkpoint.store(storage, &folder.join(CHECKPOINT))
        });
        if committed.as_ref().is_err_and(LogError::is_transient) {
            discard(shared, &outputs);
        }
        committed?;

        self.dirty_offset = dirty_offset;
        let old_bytes: u64 = sources.iter().map(|old| old.summary().size()).sum();
        let new_bytes: u64 = outputs.iter().map(Summary::size).sum();
        shared.or_stop(|| {
            storage.sync_dir(folder)?;
            let staged: Vec<Arc<Segment>> =
                outputs.iter().map(|summary| Segment::staged(storage, folder, *summary)).collect();
            {
                let mut segments = shared.segments.write();
                segments.drain(..sources.len());
                staged.iter().rev().for_each(|new| segments.push_front(new.clone()));
            }
            shared.size_bytes.fetch_add(new_bytes.wrapping_sub(old_bytes), Ordering::Relaxed);
            sources.iter().for_each(|old| old.retire());
            for new in &staged {
                for (part, file) in Part::ALL.into_iter().zip(new.locations()) {
                    match file.staged.as_deref().filter(|_| new.summary().has(part)) {
                        Some(staged) => storage.rename(staged, &file.path)?,
                        None => storage.remove(&file.path)?,
                    }
                }
            }
            for old in &sources {
                if outputs.binary_search_by_key(&old.base_offset, |new| new.base_offset).is_err() {
                    old.locations().into_iter().try_for_each(|file| storage.remove(&file.path))?;
                }
            }
            storage.sync_dir(folder)
        })?;
        tracing::info!(?folder, %dirty_offset, old_bytes, new_bytes, "compacted a log");
        Ok(())
    }
}

impl CompactionJob {
    /// Writes the round's segments. Its keys take at most `memory_limit_bytes`, though always one
    /// key; what does not fit is left for the next round. Once `stop` is set it gives up, with a
    /// result that changes nothing.
    pub fn run(
        mut self,
        memory_limit_bytes: usize,
        stop: &AtomicBool,
    ) -> Result<Compacted, LogError> {
        self.shared.check_running()?;
        let is_stopped = || stop.load(Ordering::Relaxed) || self.shared.stopped.get().is_some();
        let latest = LatestOffsets::build(
            &self.sources,
            Aborts::new(&self.shared),
            self.dirty_offset,
            memory_limit_bytes,
            &is_stopped,
        )?;
        self.sources.retain(|source| source.base_offset < latest.end);

        let mut output = Output::new(&self.shared, &self.config, self.round);
        // Damage in a source has changed nothing, so it does not stop the log.
        let rewrite = || match self.rewrite(&latest, &mut output, &is_stopped) {
            Err(damage @ LogError::Damaged { .. }) => Ok(Err(damage)),
            written => written.map(Ok),
        };
        let written = self.shared.guarded(rewrite).flatten();
        let mut outputs = output.into_summaries();
        if !matches!(written, Ok(true)) {
            discard(&self.shared, &outputs);
            outputs.clear();
            self.sources.clear();
        }
        written?;
        let CompactionJob { sources, tombstone_bound, .. } = self;
        Ok(Compacted { sources, outputs, dirty_offset: latest.end, tombstone_bound })
    }

    /// Returns whether it got to the end.
    fn rewrite(
        &self,
        latest: &LatestOffsets,
        output: &mut Output<'_>,
        is_stopped: &dyn Fn() -> bool,
    ) -> Result<bool, LogError> {
        // A marker's last data may have been superseded by any record that a round here has seen,
        // and a replica that is being filled may hold that data until the bound is past them all.
        let is_level = self.tombstone_bound >= self.dirty_offset;
        let filter = Filter {
            latest,
            start_offset: self.start_offset,
            tombstone_bound: self.tombstone_bound,
            marker_bound: if is_level { self.dirty_offset } else { Offset(0) },
            now: self.now,
            new_horizon: self.now + self.config.delete_retention,
        };
        let (mut aborts, mut scratch) = (Aborts::new(&self.shared), Vec::new());
        for source in &self.sources {
            let summary = source.summary();
            output.begin_source(&summary)?;
            let mut scan = source.scan(0..summary.size(), BULK_BYTES, Wait::ForDisk)?;
            let mut expected = summary.base_offset;
            while let Some(header) = scan.header()? {
                if is_stopped() {
                    return Ok(false);
                }
                let is_last = scan.position() + header.size_bytes as u64 == summary.size();
                // A log's first batch may have been copied from before its start.
                if header.base_offset < expected && expected > self.sources[0].base_offset
                    || header.last_offset() < expected
                    || header.next_offset() > summary.end_offset
                    || is_last && header.next_offset() != summary.end_offset
                {
                    return Err(scan.damaged("the batch's offsets are out of place"));
                }
                expected = header.next_offset();
                let position = scan.position();
                let is_remembered = self.producers_last_offsets.contains(&header.last_offset());
                let is_spent = match scan.marker(&header)? {
                    Some(marker) => !is_remembered && !output.needs_marker(marker.producer_id),
                    None => aborts.cover(&header)?,
                };
                let kept = (filter.apply(&scan.batch(&header)?, is_spent, &mut scratch))
                    .map_err(|error| LogError::damaged(source.path(), position, error))?;
                match kept {
                    Some(batch) => output.write(&batch)?,
                    // From its header, a replica that copies this log still knows a resend of it.
                    None if is_remembered => output.write(&filter::emptied(&header))?,
                    None => output.leave_out(header),
                }
                scan.skip(&header);
            }
        }
        output.finish()?;
        Ok(true)
    }
}
