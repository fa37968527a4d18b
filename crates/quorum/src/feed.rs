//! This controller's applied image, and the latest batches that led to it, for observers to copy.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use klamm_cluster::metadata::Image;
use klamm_node::Host;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

use super::messages::{PART_BYTES, SnapshotPart};
use super::node::publish;
use super::types::LogId;

/// An observer that is further behind than either of these gets a snapshot.
const MAX_STEPS: usize = 4096;
const MAX_BYTES: usize = 4 << 20;

/// A batch that took effect.
pub(super) struct Step {
    /// In Raft's log.
    pub index: u64,
    /// Of the image that it was applied to.
    pub offset: i64,
    pub batch: Bytes,
    /// It is a recovery's. Before it, an observer may hold other records at the same offsets.
    pub leaps: bool,
}

pub(super) struct Feed {
    applied: watch::Sender<Arc<Image>>,
    /// What the node sees, which may be ahead if it copies from another's feed too.
    published: watch::Sender<Arc<Image>>,
    recent: Mutex<Recent>,
    /// An encoded image and its offset, shared by the observers that need one.
    snapshot: tokio::sync::Mutex<Option<(i64, Bytes)>>,
}

#[derive(Default)]
struct Recent {
    steps: VecDeque<(Step, Instant)>,
    bytes: usize,
    /// The batches up to this index are gone.
    forgotten: Option<u64>,
}

impl Feed {
    pub(super) fn new(published: watch::Sender<Arc<Image>>) -> Feed {
        let (applied, recent, snapshot) = Default::default();
        Feed { applied, published, recent, snapshot }
    }

    pub(super) fn image(&self) -> Arc<Image> {
        self.applied.borrow().clone()
    }

    /// Waits until the image is no longer the one at `offset`.
    pub(super) async fn moved_from(&self, offset: i64) {
        drop(self.applied.subscribe().wait_for(|image| image.offset() != offset).await);
    }

    /// Goes on from a snapshot.
    pub(super) fn restart(&self, last: Option<LogId>, image: Arc<Image>) {
        let mut recent = self.recent.lock();
        *recent = Recent { forgotten: last.map(|id| id.index), ..Recent::default() };
        self.set(image);
    }

    pub(super) fn advance(&self, steps: Vec<Step>, image: Arc<Image>) {
        let mut recent = self.recent.lock();
        for step in steps {
            let leaps = step.leaps;
            recent.bytes += step.batch.len();
            recent.steps.push_back((step, Instant::now()));
            while leaps || recent.bytes > MAX_BYTES || recent.steps.len() > MAX_STEPS {
                let Some((oldest, _)) = recent.steps.pop_front() else { break };
                recent.bytes -= oldest.batch.len();
                recent.forgotten = Some(oldest.index);
            }
        }
        self.set(image);
    }

    fn set(&self, image: Arc<Image>) {
        publish(&self.published, image.clone());
        self.applied.send_replace(image);
    }

    /// The next batches for an image at `offset`; `None` if it needs a snapshot.
    pub(super) fn batches_from(&self, offset: i64) -> Option<Vec<Bytes>> {
        let recent = self.recent.lock();
        if offset == self.applied.borrow().offset() {
            return Some(Vec::new());
        }
        let first = recent.steps.binary_search_by_key(&offset, |(step, _)| step.offset).ok()?;
        let (mut batches, mut bytes) = (Vec::new(), 0);
        for (step, _) in recent.steps.range(first..) {
            bytes += step.batch.len();
            if bytes > PART_BYTES && !batches.is_empty() {
                break;
            }
            batches.push(step.batch.clone());
        }
        Some(batches)
    }

    /// The part at `position` of the snapshot at `offset`, or else the first part of a newer one.
    pub(super) async fn snapshot_part(
        &self,
        host: &Host,
        offset: i64,
        position: i32,
    ) -> SnapshotPart {
        let mut kept = self.snapshot.lock().await;
        let resumed = |(at, bytes): &(i64, Bytes)| {
            *at == offset && usize::try_from(position).is_ok_and(|at| 0 < at && at < bytes.len())
        };
        let start = if kept.as_ref().is_some_and(resumed) { position as usize } else { 0 };
        let usable = kept.clone().filter(|(at, _)| start > 0 || self.batches_from(*at).is_some());
        let (offset, bytes) = match usable {
            Some(usable) => usable,
            None => {
                let image = self.image();
                let encode = move || (image.offset(), image.snapshot().encode());
                kept.insert(host.blocking(encode).await).clone()
            }
        };
        let end = bytes.len().min(start + PART_BYTES);
        let (position, is_last) = (start as i32, end == bytes.len());
        SnapshotPart { offset, position, bytes: bytes.slice(start..end), is_last }
    }

    /// The offset that a log which ends at `index` yields, and since when that has been behind.
    /// `None` if it is too far behind to say.
    pub(super) fn position_of(&self, index: u64) -> Option<(i64, Option<Instant>)> {
        let recent = self.recent.lock();
        if Some(index) < recent.forgotten {
            return None;
        }
        let next = recent.steps.partition_point(|(step, _)| step.index <= index);
        Some(match recent.steps.get(next) {
            Some((step, applied_at)) => (step.offset, Some(*applied_at)),
            None => (self.applied.borrow().offset(), None),
        })
    }
}
