//! When a consumer commits. What it commits is always up to its lanes' trackers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use klamm_client::consumer::Offset;
use klamm_client::{Error, ErrorKind};
use tokio::sync::{Mutex, Notify};
use tokio::time::{sleep, timeout};

use super::Lane;
use super::member::Member;
use crate::FOREVER;
use crate::listener::AckMode;
use crate::listener::plan::Plan;

/// Batches that end within this time of a commit share the next one.
const BATCH_SPACING: Duration = Duration::from_millis(20);
/// Slow or parallel handlers may not come to the end of a batch for long.
const BATCH_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Commits {
    mode: AckMode,
    count: usize,
    time: Duration,
    /// Since the last commit began.
    settled: AtomicUsize,
    pub(super) due: Notify,
    /// Held from reading the trackers until the commit is answered, so that none goes backwards.
    turn: Mutex<()>,
}

impl Commits {
    pub(super) fn new(plan: &Plan) -> Commits {
        let (settled, due, turn) = Default::default();
        Commits {
            mode: plan.ack_mode,
            count: plan.ack_count,
            time: plan.ack_time,
            settled,
            due,
            turn,
        }
    }

    /// `is_empty` says that their lane has nothing pending now.
    pub(super) fn note_settled(&self, records: usize, is_empty: bool) {
        let is_due = match self.mode {
            _ if records == 0 => false,
            AckMode::Batch | AckMode::Manual => is_empty,
            AckMode::Count | AckMode::CountTime => {
                self.settled.fetch_add(records, Relaxed) + records >= self.count
            }
            AckMode::Record | AckMode::ManualImmediate => true,
            AckMode::Time => false,
        };
        if is_due {
            self.due.notify_one();
        }
    }

    /// A lane has come to the end of what was received together, or will not get there soon.
    pub(super) fn end_batch(&self) {
        if matches!(self.mode, AckMode::Batch | AckMode::Manual) {
            self.due.notify_one();
        }
    }

    /// Waits until the next commit is due.
    pub(super) async fn until_due(&self) {
        let interval = match self.mode {
            AckMode::Time | AckMode::CountTime => self.time,
            AckMode::Count => FOREVER,
            AckMode::Record | AckMode::ManualImmediate => BATCH_INTERVAL,
            AckMode::Batch | AckMode::Manual => {
                sleep(BATCH_SPACING).await;
                BATCH_INTERVAL
            }
        };
        _ = timeout(interval, self.due.notified()).await;
        self.settled.store(0, Relaxed);
    }

    /// Commits the lanes whose commit point has moved. They are chosen once it is this call's turn.
    pub(super) async fn commit(
        &self,
        member: &Member,
        lanes: impl FnOnce() -> Vec<Arc<Lane>>,
    ) -> Result<(), Error> {
        if let Some(transactions) = &member.transactions {
            return transactions.catch_up(member, lanes).await;
        }
        let _turn = self.turn.lock().await;
        let moved = moved(lanes());
        if moved.is_empty() {
            return Ok(());
        }
        let offsets = Vec::from_iter(moved.iter().map(|(l, to)| (l.partition.clone(), to.clone())));
        member.consumer().commit_offsets(offsets).await?;
        moved.iter().for_each(|(lane, point)| lane.lock().committed = Some(point.offset()));
        Ok(())
    }
}

/// The lanes whose commit point is not committed, each with that point.
pub(super) fn moved(lanes: Vec<Arc<Lane>>) -> Vec<(Arc<Lane>, Offset)> {
    let moved = |lane: Arc<Lane>| {
        let state = lane.lock();
        let point = state.tracker.commit_point().filter(|to| Some(to.offset()) != state.committed);
        drop(state);
        Some((lane, point?))
    };
    lanes.into_iter().filter_map(moved).collect()
}

/// Whether a commit only lost a race with a rebalance, which tells of that itself.
pub(super) fn is_moot(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::NotAssigned | ErrorKind::Closed)
}
