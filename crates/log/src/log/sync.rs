//! Making a log durable, in jobs that run without the writer.

use std::sync::Arc;

use klamm_protocol::Offset;

use super::Log;
use crate::LogError;
use crate::checkpoint::{Checkpoint, NO_EPOCH};
use crate::index::Indexer;
use crate::names::{CHECKPOINT, Part};
use crate::segment::{Segment, Unsynced};
use crate::shared::Shared;

/// How much a sync does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncKind {
    /// Makes the appended records durable. Unless a segment was rolled, that is one `fsync`.
    Data,
    /// Also writes the indexes and the checkpoint, so that recovery need not read those records.
    Checkpoint,
}

/// The log's end at some moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mark {
    /// The base offset of the segment that was active.
    pub(crate) segment: Offset,
    pub(crate) end: Offset,
}

/// A sync of all that was appended when it was started.
#[derive(Debug)]
#[must_use]
pub struct SyncJob {
    shared: Arc<Shared>,
    mark: Mark,
    data: Vec<(Arc<Segment>, Unsynced)>,
    has_new_names: bool,
    indexes: Vec<IndexWrite>,
    checkpoint: Option<Checkpoint>,
}

#[derive(Debug)]
struct IndexWrite {
    segment: Arc<Segment>,
    indexer: Indexer,
    files_exist: bool,
}

/// A sync that has succeeded, for [`Log::finish_sync`].
#[derive(Debug)]
#[must_use]
pub struct Synced(SyncJob);

impl Log {
    /// Every record before this offset survives a power cut.
    pub fn synced_offset(&self) -> Offset {
        self.synced.map_or(Offset(0), |mark| mark.end).max(self.start_offset())
    }

    /// Whether a segment was rolled since the last checkpoint. Until the next one, its index
    /// entries stay in memory and compaction leaves it alone.
    pub fn wants_checkpoint(&self) -> bool {
        let covered = self.checkpointed.map_or(Offset(0), |mark| mark.segment);
        self.active.as_ref().is_some_and(|active| active.base_offset > covered)
    }

    /// Prepares a sync, without touching the disk. None if there is nothing to do.
    pub fn start_sync(&mut self, kind: SyncKind) -> Option<SyncJob> {
        let mark = Mark { segment: self.active.as_ref()?.base_offset, end: self.end_offset() };
        let since = |mark: Option<Mark>| {
            self.shared.segments_from(mark.map_or(Offset(0), |mark| mark.segment)).into_iter()
        };
        let needs_data = self.synced != Some(mark);
        let needs_checkpoint = kind == SyncKind::Checkpoint
            && (self.checkpointed != Some(mark)
                || self.checkpoint_is_stale
                || self.checkpointed_bounds != (self.high_watermark, self.tombstone_bound));
        if !needs_data && !needs_checkpoint {
            return None;
        }

        let mut job = SyncJob {
            shared: self.shared.clone(),
            mark,
            data: Vec::new(),
            has_new_names: self.synced.is_none_or(|synced| synced.segment != mark.segment),
            indexes: Vec::new(),
            checkpoint: None,
        };
        if needs_data {
            job.data
                .extend(since(self.synced).map(|segment| (segment.clone(), segment.unsynced())));
        }
        if needs_checkpoint {
            job.indexes.extend(since(self.checkpointed).map(|segment| IndexWrite {
                indexer: segment.indexer(),
                files_exist:
                    self.checkpointed.is_some_and(|old| old.segment == segment.base_offset),
                segment,
            }));
            job.checkpoint = Some(Checkpoint {
                start_offset: self.start_offset(),
                dirty_offset: self.dirty_offset,
                high_watermark: self.high_watermark,
                tombstone_bound: self.tombstone_bound,
                last_epoch: self.last_epoch.unwrap_or(NO_EPOCH),
                segments: since(None).map(|segment| segment.summary()).collect(),
                epochs: self.shared.epochs.read().0.clone(),
                producers: self.producers.snapshot(),
                forgotten_marker: self.producers.forgotten_marker,
                unstable: self.shared.unstable.lock().ended(mark.end),
            });
        }
        Some(job)
    }

    pub fn finish_sync(&mut self, Synced(job): Synced) {
        assert!(Arc::ptr_eq(&self.shared, &job.shared), "a sync is finished on its own log");
        for (segment, synced) in &job.data {
            segment.mark_synced(synced);
        }
        for IndexWrite { segment, indexer, .. } in &job.indexes {
            segment.forget_written_entries(&indexer.summary);
        }
        self.synced = Some(job.mark);
        if let Some(checkpoint) = &job.checkpoint {
            self.checkpointed = Some(job.mark);
            self.note_checkpoint(checkpoint);
        }
    }

    pub(super) fn note_checkpoint(&mut self, written: &Checkpoint) {
        self.checkpointed_bounds = (written.high_watermark, written.tombstone_bound);
        self.checkpointed_open = written.first_open();
        (self.checkpoint_is_stale, self.folder_was_synced) = (false, true);
    }

    /// Runs a whole sync here and now.
    pub fn sync(&mut self, kind: SyncKind) -> Result<(), LogError> {
        if let Some(job) = self.start_sync(kind) {
            self.finish_sync(job.run()?);
        }
        Ok(())
    }

    /// Moves the log's start up to `offset`, or to its end if that is less, durably. Blocks for a
    /// checkpoint. The segments before the start go at the next retention.
    pub fn advance_start(&mut self, offset: Offset) -> Result<(), LogError> {
        let offset = offset.min(self.end_offset()).max(self.start_offset());
        // A start that was read from disk may be one whose writer died before it synced the folder.
        self.checkpoint_is_stale |= offset > self.start_offset() || !self.folder_was_synced;
        if !self.checkpoint_is_stale {
            return Ok(());
        }
        let Some(mut job) = self.start_sync(SyncKind::Checkpoint) else { return Ok(()) };
        if let Some(checkpoint) = &mut job.checkpoint {
            checkpoint.start_offset = offset;
        }
        self.finish_sync(job.run()?);
        self.shared.raise_start(offset);
        Ok(())
    }
}

impl SyncJob {
    /// Blocks on the disk. After an error that is not transient, the log refuses all further
    /// appends and syncs.
    pub fn run(self) -> Result<Synced, LogError> {
        self.shared.guarded(|| self.write())?;
        Ok(Synced(self))
    }

    /// Recovery relies on this order: records, their names, indexes, and then the checkpoint.
    fn write(&self) -> Result<(), LogError> {
        let Shared { storage, folder, .. } = &*self.shared;
        for (segment, unsynced) in &self.data {
            segment.sync(unsynced)?;
        }
        if self.has_new_names {
            storage.sync_dir(folder)?;
        }
        for IndexWrite { segment, indexer, files_exist } in &self.indexes {
            for part in [Part::Index, Part::TimeIndex, Part::Aborts] {
                let (entries, position) = indexer.unwritten(part);
                if !entries.is_empty() || !files_exist && indexer.summary.has(part) {
                    let path = part.path(folder, segment.base_offset);
                    storage.write_synced(&path, entries, position)?;
                }
            }
        }
        if let Some(checkpoint) = &self.checkpoint {
            checkpoint.store(storage, &folder.join(CHECKPOINT))?;
            storage.sync_dir(folder)?;
        }
        Ok(())
    }
}
