//! Appending to a partition, and waiting until that may be acknowledged.

use std::sync::Arc;
use std::time::Duration;

use klamm_cluster::replica::Acks;
use klamm_log::{AppendError, Appended, Log, LogError};
use klamm_protocol::record::ValidBatch;
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, Refusal, Timestamp};

use super::{Partition, refusal};

/// Another thread's append ends sooner than this, and a hand-off would cost more.
const LOCK_PATIENCE: Duration = Duration::from_micros(500);

/// A batch that is in the leader's log.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Written {
    pub(crate) appended: Appended,
    pub(crate) log_start: Offset,
    epoch: LeaderEpoch,
    acks: Acks,
}

impl Written {
    #[inline]
    pub(super) fn new(appended: Appended, log: &Log, epoch: LeaderEpoch, acks: Acks) -> Written {
        Written { appended, log_start: log.start_offset(), epoch, acks }
    }
}

impl Partition {
    /// Appends as the leader, in the epoch that the caller believes in if it names one. If the wait
    /// is cancelled, the batch may still be appended.
    pub(crate) async fn append(
        self: &Arc<Self>,
        batch: ValidBatch,
        believed: Option<LeaderEpoch>,
        acks: Acks,
    ) -> Result<Written, Refusal> {
        let bytes = batch.header().size_bytes;
        let append = move |this: &Arc<Self>, log: &mut Log, epoch| {
            let appended = this.appending(log, |log, now| log.append(&batch, epoch, now))?;
            Ok(Written::new(appended, log, epoch, acks))
        };
        self.write_as_leader(bytes, believed, acks, append).await
    }

    /// Runs a [`write`](Partition::write) if this replica may append as the leader, and gives it
    /// the epoch to stamp a batch with.
    #[inline]
    pub(super) fn write_as_leader<T: Send + 'static>(
        self: &Arc<Self>,
        bytes: usize,
        believed: Option<LeaderEpoch>,
        acks: Acks,
        write: impl Fn(&Arc<Self>, &mut Log, LeaderEpoch) -> Result<T, Refusal> + Send + 'static,
    ) -> impl Future<Output = Result<T, Refusal>> {
        let checked = move |this: &Arc<Self>, log: &mut Log| {
            let epoch = this.in_service().and_then(|it| it.1.replica.check_append(believed, acks));
            write(this, log, epoch.map_err(refusal)?)
        };
        self.write(bytes, true, checked)
    }

    /// Runs one of the log's appends, and passes on what came of it.
    #[inline]
    pub(super) fn appending<T>(
        self: &Arc<Self>,
        log: &mut Log,
        append: impl FnOnce(&mut Log, Timestamp) -> Result<T, AppendError>,
    ) -> Result<T, Refusal> {
        let now = self.directory.host.clock.now();
        let appended = match self.directory.timed(|| append(log, now)) {
            Ok(appended) => appended,
            Err(AppendError::Refused(refusal)) => return Err(refusal),
            Err(AppendError::Storage(error)) => return Err(self.write_failed(&error)),
        };
        self.note_progress(log);
        Ok(appended)
    }

    /// Runs a write of `bytes` on this thread, if it `may_block` and that is safe, and else through
    /// the directory's queue. `write` must first check the replica's role, by way of `in_service`.
    pub(super) async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        bytes: usize,
        may_block: bool,
        write: impl Fn(&Arc<Self>, &mut Log) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let inline = || {
            let log = &self.stored.get()?.log;
            let mut log = log.try_lock().or_else(|| log.try_lock_for(LOCK_PATIENCE))?;
            self.refresh(&mut log);
            Some(write(self, &mut log))
        };
        if may_block && let Some(result) = self.directory.try_inline(inline) {
            return result;
        }
        let this = self.clone();
        let queued = move || write(&this, &mut *this.lock_log().map_err(refusal)?);
        self.directory.queue(bytes, queued).await
    }

    /// A replica that cannot write holds up the others, which may well have room.
    pub(super) fn write_failed(&self, error: &LogError) -> Refusal {
        if error.is_transient() {
            self.resign();
        }
        self.directory.report(error)
    }

    /// Whether `written` may be acknowledged now.
    pub(crate) fn is_acknowledged(&self, written: &Written) -> Result<bool, ErrorCode> {
        let end = written.appended.last_offset + 1;
        self.in_service()?.1.replica.is_acknowledged(end, written.epoch, written.acks)
    }

    /// Waits until `written` may be acknowledged, or never will be. Safe to cancel.
    pub(crate) async fn acknowledged(&self, written: &Written) -> Result<(), ErrorCode> {
        self.wait_until(|| self.is_acknowledged(written).map(|is| is.then_some(())).transpose())
            .await
    }
}
