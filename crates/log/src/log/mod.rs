//! The writer of one partition's log.

mod append;
mod copy;
mod recovery;
mod retention;
mod sync;
mod transactions;
mod truncation;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use klamm_protocol::{LeaderEpoch, Offset, Timestamp};

pub use append::Appended;
pub use recovery::{Cut, Recovery};
pub use sync::{SyncJob, SyncKind, Synced};
pub use transactions::MAX_OPEN_TRANSACTIONS;

use crate::producers::Producers;
use crate::segment::Segment;
use crate::shared::Shared;
use crate::{LogConfig, LogError, LogReader, Storage};

/// A partition's log, and the only way to change it.
///
/// The caller runs at most one of these at a time: a sync (from [`start_sync`](Log::start_sync) to
/// [`finish_sync`](Log::finish_sync)), [`enforce_retention`](Log::enforce_retention),
/// [`advance_start`](Log::advance_start), [`finish_compaction`](Log::finish_compaction),
/// [`truncate`](Log::truncate) and [`reset`](Log::reset). It runs no retention, truncation or reset
/// during a compaction, and no job once the folder is to be removed.
#[derive(Debug)]
pub struct Log {
    pub(crate) shared: Arc<Shared>,
    pub(crate) config: LogConfig,
    pub(crate) producers: Producers,
    /// The first offset whose key compaction has not looked at.
    pub(crate) dirty_offset: Offset,
    pub(crate) tombstone_bound: Offset,
    high_watermark: Offset,
    /// The high watermark and the tombstone bound that the checkpoint has.
    checkpointed_bounds: (Offset, Offset),
    /// The number of the last round of compaction or truncation. It keeps the rounds' files apart.
    pub(crate) round: i64,
    /// How far the checkpoint on disk reaches; none if it says nothing of today's segments.
    pub(crate) checkpointed: Option<sync::Mark>,
    /// Where the first transaction begins that was open then. A power cut could open it again.
    pub(crate) checkpointed_open: Option<Offset>,
    synced: Option<sync::Mark>,
    /// Whether the checkpoint is out of date in something other than its reach.
    checkpoint_is_stale: bool,
    /// Whether the folder was synced since the log was opened.
    folder_was_synced: bool,
    /// The last of the shared segments.
    active: Option<Arc<Segment>>,
    /// The latest of the shared epochs.
    epoch: Option<LeaderEpoch>,
    /// That of the last batch.
    last_epoch: Option<LeaderEpoch>,
    /// Whether the file that tells recovery of gaps is known to be durable.
    allows_gaps: bool,
    /// Whether a failed write may have left bytes after the last batch.
    needs_trim: bool,
    recovery: Recovery,
}

impl Log {
    /// Opens the log in `folder`, which must exist, and recovers what the checkpoint does not cover.
    pub fn open(
        storage: &Arc<Storage>,
        folder: PathBuf,
        config: LogConfig,
        now: Timestamp,
    ) -> Result<Log, LogError> {
        recovery::open(storage, folder, config, now)
    }

    /// What opening had to do.
    pub fn recovery(&self) -> &Recovery {
        &self.recovery
    }

    pub fn reader(&self) -> LogReader {
        LogReader::new(self.shared.clone())
    }

    pub fn folder(&self) -> &Path {
        &self.shared.folder
    }

    pub fn start_offset(&self) -> Offset {
        self.shared.start.get()
    }

    pub fn end_offset(&self) -> Offset {
        self.shared.end.get()
    }

    /// The epoch of the last batch, even if retention has deleted it; never one merely begun.
    /// None if there has been no batch, or if it was deleted before any checkpoint and a crash.
    pub fn last_epoch(&self) -> Option<LeaderEpoch> {
        self.last_epoch
    }

    /// As it was last set or, after opening, checkpointed; but always within the log.
    pub fn high_watermark(&self) -> Offset {
        self.high_watermark.max(self.start_offset())
    }

    /// Gives the next checkpoint a high watermark to keep.
    pub fn set_high_watermark(&mut self, offset: Offset) {
        self.high_watermark = offset.min(self.end_offset());
        self.shared.unstable.lock().settle(self.high_watermark);
    }

    pub fn config(&self) -> &LogConfig {
        &self.config
    }

    pub fn set_config(&mut self, config: LogConfig) {
        self.config = config;
    }

    /// Notes that `epoch` starts at the log's end, unless it is the latest already.
    pub fn begin_epoch(&mut self, epoch: LeaderEpoch) {
        self.begin_epoch_at(epoch, self.end_offset());
    }

    /// Stops the log for good, as dropping it does. From now on no reader or slice opens a file
    /// in the folder, which may be removed and its name used again. Syncs nothing.
    pub fn close(&mut self) {
        self.shared.stopped.get_or_init(|| "it was closed".to_owned());
        self.shared.segments.read().iter().for_each(|segment| segment.retire());
    }

    #[inline]
    fn begin_epoch_at(&mut self, epoch: LeaderEpoch, offset: Offset) {
        if self.epoch.replace(epoch) != Some(epoch) {
            self.shared.epochs.write().begin(epoch, offset);
        }
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.close();
    }
}
