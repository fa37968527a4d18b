//! A follower's side of a partition: copying the leader's batches, and cutting what it lacks.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use bytes::Bytes;
use klamm_cluster::replica::{Mend, Position, truncation_point};
use klamm_log::{CopyError, Log, SyncKind};
use klamm_protocol::{ErrorCode, LeaderEpoch, NodeId, Offset, Refusal};
use tokio::time::sleep;

use super::sync::RETRY;
use super::{Partition, refusal};

/// What a follower asks of its leader. The answer holds only while the log still stands there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Want {
    pub(crate) epoch: LeaderEpoch,
    pub(crate) position: Position,
    /// What it has heard already, and so need not be told again.
    pub(crate) heard: Marks,
}

/// The offsets that a leader passes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Marks {
    pub(crate) start: Offset,
    pub(crate) high_watermark: Offset,
    pub(crate) tombstone_bound: Offset,
}

impl Partition {
    /// What to ask of `leader`. None while it does not follow that node, or has a sync to wait for:
    /// to ask for an offset is to say that all before it is safe here.
    pub(crate) fn want(&self, leader: NodeId) -> Option<Want> {
        let state = self.in_service().ok()?.1;
        if state.replica.check_follower(None) != Ok(Some(leader)) || state.must_sync() {
            return None;
        }
        let position = state.position();
        let heard = Marks {
            start: position.start.max(state.start_to_reach.unwrap_or_default()),
            high_watermark: state.replica.high_watermark(),
            tombstone_bound: position.tombstone_bound,
        };
        Some(Want { epoch: state.replica.state().leader_epoch, position, heard })
    }

    /// Whether it is out of sync, and the topic limits the rate at which this node copies it.
    pub(crate) fn is_copying_throttled(&self) -> bool {
        let state = self.state.lock();
        !state.replica.state().in_sync.contains(&self.node)
            && state.settings.follower_throttled.covers(self.index, self.node)
    }

    /// Appends the leader's answer to `want`, on this thread only if it `may_block`.
    pub(crate) async fn copy(
        self: &Arc<Self>,
        want: Want,
        batches: Bytes,
        marks: Marks,
        may_block: bool,
    ) -> Result<(), Refusal> {
        if !batches.is_empty() {
            let bytes = batches.len();
            let append = move |this: &Arc<Self>, log: &mut Log| {
                this.check_want(&want, log).map_err(refusal)?;
                this.settle(log);
                let now = this.directory.host.clock.now();
                let copied = this.directory.timed(|| log.append_copied(&batches, now));
                this.note_progress(log);
                copied.map_err(|error| match error {
                    CopyError::Storage(error) => this.write_failed(&error),
                    invalid => ErrorCode::CORRUPT_MESSAGE.because(invalid.to_string()),
                })
            };
            self.write(bytes, may_block, append).await?;
        }

        let mut state = self.in_service().map_err(refusal)?.1;
        state.replica.check_follower(Some(want.epoch)).map_err(refusal)?;
        let high_watermark = marks.high_watermark.min(state.log.end).max(state.log.start);
        state.replica.learn(high_watermark, marks.tombstone_bound);
        let start = marks.start.min(state.log.end);
        if start > state.log.start && state.start_to_reach.replace(start).is_none() {
            self.directory.tasks.spawn(self.clone().follow_start());
        }
        state.watchers.wake();
        Ok(())
    }

    /// Cuts the log as the leader's answer to `want` says.
    pub(crate) async fn mend(self: &Arc<Self>, want: Want, mend: Mend) -> Result<(), Refusal> {
        self.is_interrupted.store(true, SeqCst);
        let cleaning = self.cleaning.clone().lock_owned().await;
        self.is_interrupted.store(false, SeqCst);
        let this = self.clone();
        let cut = move |log: &mut Log| {
            let _cleaning = cleaning;
            if this.check_want(&want, log).is_err() {
                return Ok(());
            }
            let old_end = log.end_offset();
            let result = match mend {
                Mend::Restart(start) => log.reset(start),
                Mend::Truncate(epoch, leaders_end) => {
                    let own_end = log.reader().end_of_epoch(epoch).map_or(old_end, |(_, end)| end);
                    log.truncate(truncation_point(leaders_end, own_end))
                }
            };
            tracing::info!(
                "{}-{} ended at {old_end}, and now at {} so as to match its leader",
                this.topic,
                this.index,
                log.end_offset()
            );
            let mut state = this.state.lock();
            state.replica.truncated(log.end_offset());
            state.replica.learn(log.start_offset(), Offset(0));
            // `follow_start` ends at this target. None would let `copy` start a second one beside it.
            state.start_to_reach = state.start_to_reach.map(|_| Offset(0));
            result
        };
        self.change_segments(cut).await.map_err(refusal)
    }

    fn check_want(&self, want: &Want, log: &Log) -> Result<(), ErrorCode> {
        self.in_service()?.1.replica.check_follower(Some(want.epoch))?;
        let Position { end, last_epoch, .. } = want.position;
        let is_unmoved = (log.end_offset(), log.last_epoch()) == (end, last_epoch);
        is_unmoved.then_some(()).ok_or(ErrorCode::OFFSET_OUT_OF_RANGE)
    }

    /// Deletes what the leader has deleted. That takes a checkpoint, which copying must not wait for.
    async fn follow_start(self: Arc<Self>) {
        while self.in_service().is_ok() {
            // The checkpoint that moves the start holds the log, so it should have little to sync.
            self.sync(SyncKind::Data).await;
            let this = self.clone();
            let advance = move |log: &mut Log| {
                let start = this.state.lock().start_to_reach.unwrap_or_default();
                log.advance_start(start)
            };
            if self.change_segments(advance).await.is_err() {
                sleep(RETRY).await;
            }
            let mut state = self.state.lock();
            let reached = state.log.start;
            if state.start_to_reach.take_if(|start| *start <= reached).is_some() {
                return;
            }
        }
    }
}
