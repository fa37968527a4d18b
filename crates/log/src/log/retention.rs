//! Deleting the oldest segments.
//!
//! This writes no checkpoint, since it has to work on a full disk. Recovery takes segments that
//! are missing from the front as deleted.

use std::sync::atomic::Ordering;

use klamm_protocol::{Offset, Timestamp};

use super::Log;
use crate::LogError;
use crate::shared::Shared;

impl Log {
    /// Deletes the segments that time, size or the start offset have left behind, and forgets idle
    /// producers. Records from `high_watermark` on are kept, and time and size take none from the
    /// last stable offset on. Blocks only if there is work to do.
    pub fn enforce_retention(
        &mut self,
        high_watermark: Offset,
        now: Timestamp,
    ) -> Result<(), LogError> {
        self.checkpoint_is_stale |= self.producers.expire(self.config.producer_id_expiration, now);
        let shared = self.shared.clone();
        shared.guarded(|| {
            let keep_from = self.first_offset_to_keep(high_watermark, now);
            // Closed segments go first, which may make room for the new one.
            self.delete_closed_before(keep_from)?;
            let Some(active) = self.active.as_ref().map(|active| active.summary()) else {
                return Ok(());
            };
            let is_due_for_compaction =
                self.config.compact && now.since(active.oldest()) > self.config.max_compaction_lag;
            if active.size_bytes > 0 && (active.end_offset <= keep_from || is_due_for_compaction) {
                self.roll()?;
                self.delete_closed_before(keep_from)?;
            }
            Ok(())
        })
    }

    fn first_offset_to_keep(&self, high_watermark: Offset, now: Timestamp) -> Offset {
        let config = &self.config;
        let max_age = config.retention_time.filter(|_| config.delete);
        let max_bytes = config.retention_bytes.filter(|_| config.delete);
        let mut left_bytes = self.shared.size_bytes.load(Ordering::Relaxed);
        let stable = self.reader().last_stable_offset(high_watermark);
        let mut keep_from = Offset(0);
        for segment in self.shared.segments.read().iter().map(|segment| segment.summary()) {
            left_bytes -= segment.size();
            let has_expired = segment.end_offset <= self.start_offset()
                || max_bytes.is_some_and(|max_bytes| left_bytes >= max_bytes)
                || max_age.is_some_and(|max_age| now.since(segment.newest()) > max_age);
            if !has_expired || segment.end_offset > stable.min(high_watermark) {
                break;
            }
            keep_from = segment.end_offset;
        }
        keep_from
    }

    fn delete_closed_before(&mut self, offset: Offset) -> Result<(), LogError> {
        let Shared { storage, folder, segments, size_bytes, .. } = &*self.shared;
        let mut has_deleted = false;
        loop {
            let (oldest, next_base) = match segments.read() {
                all if all.len() > 1 && all[1].base_offset <= offset => {
                    (all[0].clone(), all[1].base_offset)
                }
                _ => break,
            };
            // The next segment's name, and the removal before this one, must be durable first:
            // otherwise a power cut could lose the end offset, or leave a hole.
            storage.sync_dir(folder)?;
            self.shared.raise_start(next_base);
            segments.write().pop_front();
            size_bytes.fetch_sub(oldest.summary().size(), Ordering::Relaxed);
            oldest.retire();
            self.checkpoint_is_stale = true;
            has_deleted = true;
            self.shared.or_stop(|| {
                oldest.locations().into_iter().try_for_each(|file| storage.remove(&file.path))
            })?;
            tracing::info!(segment = ?oldest.path(), "deleted a segment");
        }
        if has_deleted { storage.sync_dir(folder) } else { Ok(()) }
    }
}
