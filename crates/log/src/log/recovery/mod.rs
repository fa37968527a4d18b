//! Opening a log: trusting what the checkpoint covers, and reading what comes after it.

mod aborts;
mod tail;
mod tidy;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use klamm_protocol::record::{BatchHeader, Marker};
use klamm_protocol::{LeaderEpoch, Offset, Timestamp};
use parking_lot::{Mutex, RwLock};

pub use self::tail::Cut;
pub(super) use self::tidy::survey;
use self::tidy::{Files, Survey};
use super::Log;
use super::sync::Mark;
use crate::disk::OpenMode;
use crate::epochs::Epochs;
use crate::error::{Context, LogError};
use crate::index::{Indexer, Summary};
use crate::names::Part;
use crate::producers::Producers;
use crate::scan::{BULK_BYTES, Scan};
use crate::segment::Segment;
use crate::shared::{Shared, SharedOffset};
use crate::transactions::Unstable;
use crate::{LogConfig, Storage, Wait};

/// What opening a log had to do. Cuts and rebuilt indexes are logged as warnings, too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recovery {
    /// The bytes of batches that were read; 0 after a clean shutdown.
    pub read_bytes: u64,
    /// The number of segments whose indexes were missing or had the wrong size.
    pub rebuilt_indexes: usize,
    pub cuts: Vec<Cut>,
}

pub(super) fn open(
    storage: &Arc<Storage>,
    folder: PathBuf,
    config: LogConfig,
    now: Timestamp,
) -> Result<Log, LogError> {
    let Survey { checkpoint, files, has_gaps } = survey(storage, &folder)?;
    let checkpoint = checkpoint.unwrap_or_default();
    let bases: Vec<Offset> =
        files.keys().filter(|(_, part)| *part == Part::Log).map(|(base, _)| *base).collect();
    let checkpointed_open = checkpoint.first_open();
    let producers = Producers::restore(checkpoint.producers, checkpoint.forgotten_marker);
    let mut opening = Opening {
        storage,
        folder: &folder,
        files: &files,
        index_interval_bytes: config.index_interval_bytes,
        now,
        allows_gaps: has_gaps || checkpoint.segments.is_empty(),
        first_base: bases.first().copied(),
        last_epoch: LeaderEpoch::from_wire(checkpoint.last_epoch.0),
        epochs: Epochs(checkpoint.epochs),
        unstable: Unstable::new(producers.transaction_starts(), checkpoint.unstable),
        producers,
        report: Recovery::default(),
    };

    // Each with the number of its bytes that are known to be synced.
    let mut recovered: Vec<(Indexer, u64)> = Vec::new();
    let deleted = match (bases.first(), checkpoint.segments.last()) {
        (Some(first), Some(last)) if *first <= last.base_offset || *first >= last.end_offset => {
            checkpoint.segments.partition_point(|summary| summary.base_offset < *first)
        }
        _ => 0,
    };
    let listed = &checkpoint.segments[deleted..];
    for (at, summary) in listed.iter().enumerate() {
        let summary = opening.check_synced(summary, bases.get(at), at + 1 == listed.len())?;
        recovered.push((Indexer::resume(summary), summary.size()));
    }
    opening.mend_aborts(&mut recovered)?;
    let checkpointed =
        listed.last().map(|last| Mark { segment: last.base_offset, end: last.end_offset });
    if let (None, Some(&first)) = (checkpointed, bases.first()) {
        if checkpoint.segments.last().is_some_and(|last| last.end_offset < first) {
            // Retention deleted batches that the checkpoint never saw, so what it says may be old.
            (opening.producers, opening.last_epoch) = (Producers::default(), None);
            (opening.epochs, opening.unstable) = Default::default();
        }
        recovered.push((Indexer::empty(first), 0));
    }
    opening.recover_tail(&mut recovered, &bases)?;

    let Opening { mut epochs, last_epoch, producers, unstable, report, .. } = opening;
    let mut summaries = recovered.iter().map(|(indexer, _)| &indexer.summary);
    let aborts_end =
        summaries.rfind(|it| it.has(Part::Aborts)).map_or(Offset(0), |it| it.end_offset);
    let segments: VecDeque<Arc<Segment>> = (recovered.into_iter())
        .map(|(indexer, synced_bytes)| Segment::new(storage, &folder, indexer, synced_bytes))
        .collect();
    let active = segments.back().cloned();
    let start = checkpoint.start_offset.max(bases.first().copied().unwrap_or_default());
    let end = active.as_ref().map_or(start, |last| last.summary().end_offset);
    epochs.forget_before(start);
    Ok(Log {
        config,
        producers,
        dirty_offset: checkpoint.dirty_offset,
        tombstone_bound: checkpoint.tombstone_bound,
        high_watermark: checkpoint.high_watermark.min(end),
        checkpointed_bounds: (checkpoint.high_watermark, checkpoint.tombstone_bound),
        round: checkpoint.segments.iter().map(|summary| summary.round).max().unwrap_or(0),
        checkpointed,
        checkpointed_open,
        synced: checkpointed,
        checkpoint_is_stale: report.rebuilt_indexes > 0,
        folder_was_synced: false,
        epoch: epochs.latest(),
        last_epoch,
        allows_gaps: false,
        needs_trim: false,
        recovery: report,
        shared: Arc::new(Shared {
            storage: storage.clone(),
            folder,
            start: SharedOffset::new(start),
            end: SharedOffset::new(end),
            unstable: Mutex::new(unstable),
            aborts_end: SharedOffset::new(aborts_end),
            size_bytes: segments.iter().map(|segment| segment.summary().size()).sum::<u64>().into(),
            segments: RwLock::new(segments),
            epochs: RwLock::new(epochs),
            stopped: OnceLock::new(),
        }),
        active,
    })
}

struct Opening<'a> {
    storage: &'a Storage,
    folder: &'a Path,
    files: &'a Files,
    index_interval_bytes: u64,
    now: Timestamp,
    /// Whether the tail may include what was compacted: here, if the checkpoint is missing, or by
    /// the leader that it was copied from.
    allows_gaps: bool,
    first_base: Option<Offset>,
    last_epoch: Option<LeaderEpoch>,
    epochs: Epochs,
    producers: Producers,
    unstable: Unstable,
    report: Recovery,
}

impl Opening<'_> {
    /// Checks a segment of the checkpoint against the sizes of its files, and mends its indexes.
    fn check_synced(
        &mut self,
        summary: &Summary,
        found: Option<&Offset>,
        may_have_grown: bool,
    ) -> Result<Summary, LogError> {
        let base = summary.base_offset;
        let path = Part::Log.path(self.folder, base);
        let Some(&size) = self.files.get(&(base, Part::Log)) else {
            let cause = format!("it is missing, and held offsets up to {}", summary.end_offset);
            return Err(LogError::damaged(&path, 0, cause));
        };
        if let Some(&stranger) = found.filter(|found| **found != base) {
            let cause = "the checkpoint does not know this segment";
            return Err(LogError::damaged(&Part::Log.path(self.folder, stranger), 0, cause));
        }
        if size > summary.size() && summary.was_cut {
            let file = self.storage.open(&path, OpenMode::Existing)?;
            file.set_size(summary.size()).doing("cut", &path)?;
        } else if size < summary.size() || size > summary.size() && !may_have_grown {
            let cause = format!("it has {size} bytes, and {} were synced", summary.size());
            return Err(LogError::damaged(&path, size.min(summary.size()), cause));
        }

        for part in [Part::Index, Part::TimeIndex] {
            let expected = summary.file_bytes(part);
            match self.files.get(&(base, part)) {
                Some(&size) if size == expected => {}
                Some(&size) if size > expected && may_have_grown => {
                    let path = part.path(self.folder, base);
                    let file = self.storage.open(&path, OpenMode::Existing)?;
                    file.set_size(expected).doing("cut", &path)?;
                }
                _ => return self.rebuild_indexes(summary, &path, !may_have_grown),
            }
        }
        Ok(*summary)
    }

    fn rebuild_indexes(
        &mut self,
        old: &Summary,
        path: &Path,
        is_closed: bool,
    ) -> Result<Summary, LogError> {
        tracing::warn!(?path, "rebuilding a segment's missing or incomplete indexes");
        let mut indexer = Indexer::empty(old.base_offset);
        let file = self.storage.open(path, OpenMode::Existing)?;
        let mut scan = Scan::new(file, path, 0..old.size(), BULK_BYTES, Wait::ForDisk);
        while let Some((header, _)) =
            self.next_batch(&mut scan, &indexer.summary, Some(old.end_offset), true)?
        {
            indexer.add(&header, self.index_interval_bytes, self.now);
        }
        if is_closed {
            indexer.index_max_timestamp();
        }
        for part in [Part::Index, Part::TimeIndex] {
            self.storage
                .replace(&part.path(self.folder, old.base_offset), indexer.unwritten(part).0)?;
        }
        self.storage.sync_dir(self.folder)?;
        self.report.read_bytes += old.size();
        self.report.rebuilt_indexes += 1;
        let Summary { first_written, last_written, round, was_cut, abort_entries, .. } = *old;
        Ok(Summary {
            first_written,
            last_written,
            round,
            was_cut,
            abort_entries,
            ..indexer.summary
        })
    }

    /// Checks the next batch and steps over it. Its offsets need a check of their own, since the CRC
    /// does not cover them.
    fn next_batch(
        &self,
        scan: &mut Scan<'_>,
        so_far: &Summary,
        end: Option<Offset>,
        allows_gaps: bool,
    ) -> Result<Option<(BatchHeader, Option<Marker>)>, LogError> {
        let Some(header) = scan.header()? else { return Ok(None) };
        let expected = so_far.end_offset;
        // A log's first batch may have been copied from before its start.
        let straddles = Some(expected) == self.first_base
            && (0..expected.0).contains(&header.base_offset.0)
            && header.last_offset() >= expected;
        let follows = header.base_offset == expected
            || allows_gaps && (header.base_offset > expected || straddles);
        if !follows
            || header.last_offset_delta < 0
            || !so_far.can_address(&header)
            || end.is_some_and(|end| header.next_offset() > end)
        {
            let (first, last) = (header.base_offset, header.last_offset());
            return Err(
                scan.damaged(format!("a batch of offsets {first} to {last} is out of place"))
            );
        }
        scan.batch(&header)?;
        let marker = scan.marker(&header)?;
        scan.skip(&header);
        Ok(Some((header, marker)))
    }
}
