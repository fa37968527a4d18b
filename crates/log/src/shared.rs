//! The part of a log that its writer, readers and jobs share.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use klamm_protocol::Offset;
use parking_lot::{Mutex, RwLock};

use crate::epochs::Epochs;
use crate::error::LogError;
use crate::segment::Segment;
use crate::storage::Storage;
use crate::transactions::Unstable;

/// Only the writer changes this, and no lock in it is held across a disk call.
#[derive(Debug)]
pub(crate) struct Shared {
    pub(crate) storage: Arc<Storage>,
    pub(crate) folder: PathBuf,
    /// Each starts where the one before it ends, and only the last may be empty. A log that was
    /// never written has none.
    pub(crate) segments: RwLock<VecDeque<Arc<Segment>>>,
    pub(crate) epochs: RwLock<Epochs>,
    pub(crate) start: SharedOffset,
    pub(crate) end: SharedOffset,
    pub(crate) unstable: Mutex<Unstable>,
    /// No abort from this offset on is in the aborted index.
    pub(crate) aborts_end: SharedOffset,
    pub(crate) size_bytes: AtomicU64,
    /// Why nothing more may be written or synced.
    pub(crate) stopped: OnceLock<String>,
}

impl Shared {
    /// The segment that covers `offset`, unless retention has deleted it.
    pub(crate) fn segment_at(&self, offset: Offset) -> Option<Arc<Segment>> {
        let segments = self.segments.read();
        let later = segments.partition_point(|segment| segment.base_offset <= offset);
        Some(segments[later.checked_sub(1)?].clone())
    }

    /// The segments whose base offset is at least `base`.
    pub(crate) fn segments_from(&self, base: Offset) -> Vec<Arc<Segment>> {
        let segments = self.segments.read();
        let first = segments.partition_point(|segment| segment.base_offset < base);
        segments.range(first..).cloned().collect()
    }

    pub(crate) fn raise_start(&self, offset: Offset) {
        if offset > self.start.get() {
            self.start.set(offset);
            self.epochs.write().forget_before(offset);
        }
    }

    #[inline]
    pub(crate) fn check_running(&self) -> Result<(), LogError> {
        match self.stopped.get() {
            Some(cause) => {
                Err(LogError::Stopped { path: self.folder.clone(), cause: cause.clone() })
            }
            None => Ok(()),
        }
    }

    /// Runs a step that syncs. If it fails for good the log stops, so the sync is never retried.
    pub(crate) fn guarded<T>(
        &self,
        step: impl FnOnce() -> Result<T, LogError>,
    ) -> Result<T, LogError> {
        self.check_running()?;
        step().inspect_err(|error| {
            if !error.is_transient() {
                self.stopped.get_or_init(|| error.to_string());
            }
        })
    }

    /// Runs a step that cannot be left half done. Any error stops the log.
    pub(crate) fn or_stop(
        &self,
        step: impl FnOnce() -> Result<(), LogError>,
    ) -> Result<(), LogError> {
        step().or_else(|error| {
            self.stopped.get_or_init(|| error.to_string());
            self.check_running()
        })
    }
}

#[derive(Debug)]
pub(crate) struct SharedOffset(AtomicI64);

impl SharedOffset {
    pub(crate) fn new(offset: Offset) -> SharedOffset {
        SharedOffset(AtomicI64::new(offset.0))
    }

    #[inline]
    pub(crate) fn get(&self) -> Offset {
        Offset(self.0.load(Ordering::Acquire))
    }

    #[inline]
    pub(crate) fn set(&self, offset: Offset) {
        self.0.store(offset.0, Ordering::Release);
    }
}
