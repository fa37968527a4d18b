//! What a consumer, its handles and its task on the I/O thread share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::task::AtomicWaker;
use klamm_protocol::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;

use super::Offset;
use super::assignor::Assignor;
use super::commit::Commit;
use super::fetch::Fetcher;
use super::group::Membership;
use super::metrics::Meters;
use super::store::StoreCalls;
use crate::config::ConsumerConfig;
use crate::net::{Address, Links};
use crate::shared::Core;
use crate::{Error, ErrorKind, TopicPartition};

pub(super) type Offsets = BTreeMap<TopicPartition, Offset>;

pub(crate) struct Shared {
    pub(super) core: Arc<Core>,
    pub(super) config: Arc<ConsumerConfig>,
    /// For requests that are answered at once.
    pub(super) links: Links,
    pub(super) store: Option<StoreCalls>,
    /// Never locked on the I/O thread.
    pub(super) assignors: Mutex<Vec<Box<dyn Assignor>>>,
    pub(super) commits: mpsc::Sender<Commit>,
    pub(super) state: Mutex<State>,
    pub(super) progress: Progress,
    pub(super) reader: AtomicWaker,
    /// Wakes the fetcher's driver.
    pub(super) replan: Notify,
    pub(super) changed: Notify,
}

#[derive(Debug)]
pub(super) struct State {
    pub(super) fetcher: Fetcher,
    /// None if the application assigns the partitions.
    pub(super) membership: Option<Membership>,
    pub(super) coordinator: Option<Address>,
    /// Why the last request to the coordinator got no answer, if it did not.
    pub(super) last_obstacle: Option<Error>,
    pub(super) meters: Meters,
    /// What has been committed since the interceptors last heard.
    pub(super) committed: Offsets,
    /// It is time for the reader to save to the offset store.
    pub(super) is_save_due: bool,
    pub(super) is_stopped: bool,
    pub(super) is_closed: bool,
}

impl State {
    pub(super) fn new(
        config: &ConsumerConfig,
        fetcher: Fetcher,
        membership: Option<Membership>,
    ) -> State {
        State {
            fetcher,
            membership,
            coordinator: None,
            last_obstacle: None,
            meters: Meters::new(config.client.metrics_sample_window),
            committed: Offsets::new(),
            is_save_due: false,
            is_stopped: false,
            is_closed: false,
        }
    }
}

/// All that `recv` touches for each record. Plain loads and stores do, since the lock orders the rest.
#[derive(Debug, Default)]
pub(super) struct Progress {
    /// The reader must look at the state before it hands out another record.
    pub(super) is_alerted: AtomicBool,
    /// The application has asked for records since the I/O thread last looked.
    pub(super) has_polled: AtomicBool,
    /// These two are offsets in the partition whose chunk the reader has leased.
    pub(super) received: AtomicI64,
    pub(super) finished: AtomicI64,
}

impl Shared {
    /// The state, with the reader's progress folded in. A change made through it wakes nobody.
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        let finished = self.progress.finished.load(Relaxed);
        state.fetcher.absorb(self.progress.received.load(Relaxed).max(finished), finished);
        state
    }

    /// Changes the state, and has everybody look at it again.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        // After the lock, under which the reader clears the alert.
        self.alert_reader();
        self.replan.notify_one();
        self.changed.notify_waiters();
        result
    }

    /// As [`update`](Self::update), for the application.
    pub(super) fn update_open<T>(
        &self,
        change: impl FnOnce(&mut State) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.update(|state| if state.is_closed { Err(closed()) } else { change(state) })
    }

    pub(super) fn alert_reader(&self) {
        self.progress.is_alerted.store(true, Relaxed);
        self.reader.wake();
    }

    /// Waits until `look` finds something. Safe to cancel.
    pub(super) async fn until<T>(&self, mut look: impl FnMut(&mut State) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(found) = look(&mut self.lock()) {
                return found;
            }
            changed.await;
        }
    }

    pub(super) fn now(&self) -> (Instant, Timestamp) {
        (Instant::now(), self.core.now())
    }

    pub(super) fn group_id(&self) -> Result<&str, Error> {
        self.config.group_id.as_deref().ok_or_else(|| {
            let message = "this consumer has neither a group nor an offset store for its offsets";
            Error::new(ErrorKind::Usage, message)
        })
    }
}

pub(super) fn closed() -> Error {
    Error::new(ErrorKind::Closed, "the consumer has been closed")
}

pub(super) fn millis(duration: Duration) -> i32 {
    i32::try_from(duration.as_millis()).unwrap_or(i32::MAX)
}
