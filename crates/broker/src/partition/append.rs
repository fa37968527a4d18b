//! Appending to a partition, and waiting until that may be acknowledged.

use std::sync::Arc;
use std::time::Duration;

use klamm_cluster::replica::Acks;
use klamm_log::{AppendError, Appended, Log};
use klamm_protocol::record::ValidBatch;
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, Refusal};
use tokio::sync::Notify;

use super::Partition;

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

impl Partition {
    /// Appends on this thread if that is safe, else through the directory's queue. If the wait is
    /// cancelled, the batch may still be appended.
    pub(crate) async fn append(
        self: &Arc<Self>,
        batch: ValidBatch,
        acks: Acks,
    ) -> Result<Written, Refusal> {
        let inline = self.directory.try_inline(|| {
            let log = &self.stored.get()?.log;
            let mut log = log.try_lock().or_else(|| log.try_lock_for(LOCK_PATIENCE))?;
            Some(self.append_to(&mut log, &batch, acks))
        });
        if let Some(result) = inline {
            return result;
        }
        let (this, bytes) = (self.clone(), batch.header().size_bytes);
        let queued = move || this.append_to(&mut *this.lock_log().map_err(refusal)?, &batch, acks);
        self.directory.queue(bytes, queued).await
    }

    fn append_to(
        self: &Arc<Self>,
        log: &mut Log,
        batch: &ValidBatch,
        acks: Acks,
    ) -> Result<Written, Refusal> {
        let (stored, state) = self.in_service().map_err(refusal)?;
        let epoch = state.replica.check_append(acks).map_err(refusal)?;
        drop(state);
        self.refresh(log);
        let now = self.directory.host.clock.now();
        let appended = match self.directory.timed(|| log.append(batch, epoch, now)) {
            Ok(appended) => appended,
            Err(AppendError::Refused(refusal)) => return Err(refusal),
            Err(AppendError::Storage(error)) => return Err(self.directory.report(&error)),
        };
        self.note_progress(log);
        Ok(Written { appended, log_start: stored.reader.start_offset(), epoch, acks })
    }

    /// Whether `written` may be acknowledged now.
    pub(crate) fn is_acknowledged(&self, written: &Written) -> Result<bool, ErrorCode> {
        let end = written.appended.last_offset + 1;
        self.in_service()?.1.replica.is_acknowledged(end, written.epoch, written.acks)
    }

    /// Waits until `written` may be acknowledged, or never will be. Safe to cancel.
    pub(crate) async fn acknowledged(&self, written: &Written) -> Result<(), ErrorCode> {
        let watcher = Arc::new(Notify::new());
        loop {
            let version = self.state.lock().version;
            if self.is_acknowledged(written)? {
                return Ok(());
            }
            self.watch(&watcher, version);
            watcher.notified().await;
        }
    }
}

fn refusal(code: ErrorCode) -> Refusal {
    code.because("The partition takes no writes on this broker now.")
}
