//! When a log is synced: by `flush.messages`, by `flush.ms`, after a roll, and periodically.
//!
//! Records that `flush.messages` wants synced do not count as held by this replica until they
//! are, so neither a producer nor a consumer hears of them before. One sync serves all that were
//! appended while the last one ran.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use klamm_cluster::replica::Position;
use klamm_cluster::settings::TopicSettings;
use klamm_log::{Log, LogError, SyncJob, SyncKind};
use klamm_protocol::Offset;
use tokio::time::sleep;

use super::{Partition, State};

/// The pause before trying again when a sync could not start, for want of space or descriptors.
pub(super) const RETRY: Duration = Duration::from_millis(200);

/// How far a log is synced, and what is being done about the rest.
#[derive(Debug, Default)]
pub(super) struct Progress {
    synced: Offset,
    /// The high watermark as the last checkpoint began.
    kept_watermark: Offset,
    wants_checkpoint: bool,
    /// Something has changed since the last checkpoint began.
    is_dirty: bool,
    has_task: bool,
    /// The `flush.ms` of the timer that runs. A shorter one does not wait for it.
    timer: Option<Duration>,
}

impl State {
    pub(super) fn must_sync(&self) -> bool {
        must_sync(self.log.end - self.sync.synced, &self.settings)
    }

    fn sync_due(&self) -> Option<SyncKind> {
        match self.must_sync() {
            _ if self.sync.wants_checkpoint => Some(SyncKind::Checkpoint),
            must_sync => must_sync.then_some(SyncKind::Data),
        }
    }
}

fn must_sync(unsynced_records: i64, settings: &TopicSettings) -> bool {
    let unsynced = u64::try_from(unsynced_records).unwrap_or(0);
    settings.flush_messages.is_some_and(|limit| unsynced >= limit)
}

/// Records that were acknowledged before a crash must be readable from the first request on.
pub(super) fn after_recovery(log: &mut Log, settings: &TopicSettings) -> Result<(), LogError> {
    if must_sync(log.end_offset() - log.synced_offset(), settings) {
        log.sync(SyncKind::Data)?;
    }
    Ok(())
}

impl Partition {
    /// Passes the log's ends on to the replica, and starts any sync that they call for.
    pub(super) fn note_progress(self: &Arc<Self>, log: &Log) {
        let mut state = self.state.lock();
        state.sync.is_dirty |= log.end_offset() != log.synced_offset();
        state.log = Position {
            start: log.start_offset(),
            end: log.end_offset(),
            last_epoch: log.last_epoch(),
            compacted: log.compacted_offset(),
            tombstone_bound: Offset(0),
        };
        state.sync.synced = log.synced_offset();
        state.sync.wants_checkpoint = log.wants_checkpoint();
        self.follow_sync_policy(&mut state);
        state.watchers.wake();
    }

    pub(super) fn follow_sync_policy(self: &Arc<Self>, state: &mut State) {
        let held = if state.must_sync() { state.sync.synced } else { state.log.end };
        state.replica.holds(held);
        if state.sync_due().is_some() && !state.sync.has_task {
            state.sync.has_task = true;
            self.directory.tasks.spawn(self.clone().sync_while_due());
        }
        if let Some(interval) = state.settings.flush_interval
            && state.log.end > state.sync.synced
            && state.sync.timer.is_none_or(|running| interval < running)
        {
            state.sync.timer = Some(interval);
            self.directory.tasks.spawn(self.clone().sync_after(interval));
        }
    }

    async fn sync_while_due(self: Arc<Self>) {
        self.opened().await;
        loop {
            let due = self.in_service().ok().and_then(|(_, mut state)| {
                state.sync.has_task = state.sync_due().is_some();
                Some((state.sync_due()?, state.must_sync()))
            });
            let Some((kind, is_awaited)) = due else { return };
            // Any other sync may rightly take long, since it can have a whole segment to write.
            let _watched = is_awaited.then(|| self.directory.awaited.enter());
            // A checkpoint needs space, which the records that wait for a sync do not.
            if !self.sync(kind).await {
                self.sync(SyncKind::Data).await;
                sleep(RETRY).await;
            }
        }
    }

    async fn sync_after(self: Arc<Self>, interval: Duration) {
        sleep(interval).await;
        self.state.lock().sync.timer = None;
        while !self.sync(SyncKind::Data).await && self.in_service().is_ok() {
            sleep(RETRY).await;
        }
    }

    /// Moves the point from which recovery reads, if anything was written since it last moved.
    pub(crate) async fn checkpoint(self: Arc<Self>) {
        let is_dirty = {
            let State { sync, replica, .. } = &mut *self.state.lock();
            let watermark = replica.high_watermark();
            let has_moved = std::mem::replace(&mut sync.kept_watermark, watermark) != watermark;
            std::mem::take(&mut sync.is_dirty) || has_moved && replica.state().replicas.len() > 1
        };
        if is_dirty && !self.sync(SyncKind::Checkpoint).await {
            self.state.lock().sync.is_dirty = true;
        }
    }

    /// The last checkpoint, as the node stops. Returns whether all of the log is now durable.
    pub(crate) async fn shut_down(self: Arc<Self>) -> bool {
        self.is_interrupted.store(true, SeqCst);
        let _cleaning = self.cleaning.lock().await;
        self.stored.get().is_none()
            || self.is_deleted()
            || self.sync(SyncKind::Checkpoint).await
            || self.sync(SyncKind::Data).await
    }

    /// Returns whether it succeeded. A sync that failed has taken the directory offline.
    pub(super) async fn sync(self: &Arc<Self>, kind: SyncKind) -> bool {
        let syncing = self.syncing.clone().lock_owned().await;
        let this = self.clone();
        let work = move || {
            let _syncing = syncing;
            let mut log = this.lock_log().ok()?;
            this.settle(&mut log);
            let job = log.start_sync(kind);
            drop(log);
            let synced = job.map(SyncJob::run).transpose();
            let synced = synced.inspect_err(|error| drop(this.directory.report(error))).ok()?;
            let mut log = this.lock_log().ok()?;
            if let Some(synced) = synced {
                log.finish_sync(synced);
            }
            this.note_progress(&log);
            Some(())
        };
        self.directory.syncs.run(work).await.is_some()
    }
}
