//! Removing records: by retention, by compaction, and on request.

use std::sync::Arc;

use klamm_log::{Log, LogError};
use klamm_protocol::{ErrorCode, Offset};

use super::Partition;

impl Partition {
    /// Passes over a partition that is being compacted: its turn comes again.
    pub(crate) async fn enforce_retention(self: Arc<Self>) {
        let Ok(cleaning) = self.cleaning.clone().try_lock_owned() else { return };
        let (this, now) = (self.clone(), self.directory.host.clock.now());
        let enforce = move |log: &mut Log| {
            let _cleaning = cleaning;
            let high_watermark = this.state.lock().replica.high_watermark();
            log.enforce_retention(high_watermark, now)
        };
        // A failure has been reported, and the next round tries again.
        let _ = self.change_segments(enforce).await;
    }

    /// Deletes the records below `offset`, or all committed ones. Gives the new start.
    pub(crate) async fn delete_records(
        self: &Arc<Self>,
        offset: Option<Offset>,
    ) -> Result<Offset, ErrorCode> {
        let leading = self.leading(None)?;
        if !self.settings().cleanup_policy.delete {
            return Err(ErrorCode::POLICY_VIOLATION);
        }
        let offset = offset.unwrap_or(leading.high_watermark);
        if offset < Offset(0) || offset > leading.high_watermark {
            return Err(ErrorCode::OFFSET_OUT_OF_RANGE);
        }
        self.change_segments(move |log| log.advance_start(offset)).await?;
        Ok(self.leading(None)?.log_start)
    }

    /// Compacts the log if its topic asks for that and enough of it is new.
    pub(crate) async fn compact(self: Arc<Self>, memory_limit_bytes: usize) {
        if !self.settings().cleanup_policy.compact || self.state.lock().is_uncompactable {
            return;
        }
        let cleaning = self.cleaning.clone().lock_owned().await;
        let this = self.clone();
        let rewrite = move || {
            let now = this.directory.host.clock.now();
            let mut log = this.lock_log().ok()?;
            let (high_watermark, tombstone_bound) = {
                let replica = &mut this.state.lock().replica;
                replica.compacted(log.compacted_offset());
                (replica.high_watermark(), replica.tombstone_bound())
            };
            log.allow_tombstone_removal(tombstone_bound);
            let job = log.start_compaction(high_watermark, now)?;
            drop(log);
            let compacted = job.run(memory_limit_bytes, &this.is_interrupted);
            Some((compacted.inspect_err(|error| this.compaction_failed(error)).ok()?, cleaning))
        };
        if let Some((compacted, cleaning)) = self.directory.host.blocking(rewrite).await {
            let finish = move |log: &mut Log| {
                let _cleaning = cleaning;
                log.finish_compaction(compacted)
            };
            let _ = self.change_segments(finish).await;
        }
    }

    /// A damaged batch is no reason to stop serving the others, and would fail every round.
    fn compaction_failed(&self, error: &LogError) {
        if let LogError::Damaged { .. } = error {
            tracing::error!("{}-{} is no longer compacted: {error}", self.topic, self.index);
            self.state.lock().is_uncompactable = true;
        } else {
            self.directory.report(error);
        }
    }

    pub(super) async fn change_segments<T: Send + 'static>(
        self: &Arc<Self>,
        change: impl FnOnce(&mut Log) -> Result<T, LogError> + Send + 'static,
    ) -> Result<T, ErrorCode> {
        let syncing = self.syncing.clone().lock_owned().await;
        let this = self.clone();
        let work = move || {
            let _syncing = syncing;
            let mut log = this.lock_log()?;
            let result = change(&mut log).map_err(|error| this.directory.report(&error).code);
            this.note_progress(&log);
            result
        };
        self.directory.syncs.run(work).await
    }
}
