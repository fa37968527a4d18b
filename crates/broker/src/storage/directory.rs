//! One data directory, and the rules that keep its trouble away from the others.
//!
//! An append normally runs on the connection's own thread. Only so many may do that at once, so a
//! disk that hangs cannot take every thread; the rest queue for this directory's share of the
//! blocking pool. Reads have a share of their own, and go on while writes hang.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use klamm_log::directory::DataDir;
use klamm_log::{LogError, Storage};
use klamm_node::{Host, Lane, LogThrottle, Tasks};
use klamm_protocol::{ErrorCode, Refusal};
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;

use super::folders::Folders;
use super::pulse::Pulse;

/// After a write that took this long, writes queue until one of them is quick again.
const SLOW_WRITE: Duration = Duration::from_millis(20);
/// A disk on which no queued write has started for this long counts as hung.
const HUNG_AFTER: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(crate) struct Directory {
    pub(crate) data: Arc<DataDir>,
    pub(crate) storage: Arc<Storage>,
    pub(crate) host: Host,
    pub(crate) tasks: Tasks,
    pub(crate) syncs: Lane,
    pub(crate) reads: Lane,
    pub(crate) folders: Folders,
    pub(crate) writes: Lane,
    /// The writes and syncs that acknowledgements wait for.
    pub(crate) awaited: Pulse,
    /// A permit for each byte that may wait for the disk however long it hangs.
    queue_bytes: Semaphore,
    inline_writes: AtomicUsize,
    max_inline_writes: usize,
    is_slow: AtomicBool,
    is_offline: AtomicBool,
    /// Why the directory went offline. It stays so until the node restarts.
    failure: watch::Sender<Option<String>>,
}

impl Directory {
    pub(crate) fn new(
        data: Arc<DataDir>,
        storage: Arc<Storage>,
        host: Host,
        tasks: Tasks,
        io_threads: usize,
        max_inline_writes: usize,
        max_queue_bytes: usize,
    ) -> Directory {
        Directory {
            data,
            storage,
            writes: Lane::new(&host, io_threads),
            syncs: Lane::new(&host, io_threads),
            reads: Lane::new(&host, io_threads),
            host,
            tasks,
            folders: Folders::default(),
            awaited: Pulse::default(),
            queue_bytes: Semaphore::new(max_queue_bytes.min(Semaphore::MAX_PERMITS)),
            inline_writes: AtomicUsize::new(0),
            max_inline_writes,
            is_slow: AtomicBool::new(false),
            is_offline: AtomicBool::new(false),
            failure: watch::Sender::default(),
        }
    }

    /// Runs `write` on this thread, unless the disk is slow or too many threads are in it.
    pub(crate) fn try_inline<T>(&self, write: impl FnOnce() -> Option<T>) -> Option<T> {
        if self.is_slow.load(Relaxed) {
            return None;
        }
        let has_place = self.inline_writes.fetch_add(1, Relaxed) < self.max_inline_writes;
        let _watched = self.awaited.enter();
        let result = has_place.then(write).flatten();
        self.inline_writes.fetch_sub(1, Relaxed);
        result
    }

    /// Runs a write of `bytes` when its turn comes. Its request holds memory that all connections
    /// share, so past this directory's part of that it waits only while the disk makes progress.
    pub(crate) async fn queue<T: Send + 'static>(
        self: &Arc<Self>,
        bytes: usize,
        write: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let this = self.clone();
        let write = move || {
            let _watched = this.awaited.enter();
            write()
        };
        match self.queue_bytes.try_acquire_many(u32::try_from(bytes).unwrap_or(u32::MAX)) {
            Ok(_place) => self.writes.run(write).await,
            Err(_) => self.writes.run_unless_stuck(HUNG_AFTER, write).await.unwrap_or_else(|| {
                static HUNG: LogThrottle = LogThrottle::new();
                HUNG.warn(format_args!(
                    "writes to {:?} hang, so more are refused",
                    self.data.path()
                ));
                Err(ErrorCode::REQUEST_TIMED_OUT.because("The broker's disk does not respond."))
            }),
        }
    }

    /// Runs `write`, and judges the disk by the time that it takes.
    pub(crate) fn timed<T>(&self, write: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = write();
        let is_slow = start.elapsed() > SLOW_WRITE;
        if is_slow != self.is_slow.load(Relaxed) {
            self.is_slow.store(is_slow, Relaxed);
        }
        result
    }

    pub(crate) fn has_inline_writes(&self) -> bool {
        self.inline_writes.load(Relaxed) > 0
    }

    pub(crate) fn is_offline(&self) -> bool {
        self.is_offline.load(Relaxed)
    }

    /// Reports an error of one of its logs. A full disk passes; anything else takes it offline.
    pub(crate) fn report(&self, error: &LogError) -> Refusal {
        static PASSING: LogThrottle = LogThrottle::new();
        if error.is_transient() {
            PASSING.warn(format_args!("{error}"));
        } else if !self.is_offline.swap(true, Relaxed) {
            let why = format!("data directory {:?} is offline: {error}", self.data.path());
            tracing::error!("{why}");
            self.failure.send_replace(Some(why));
        }
        ErrorCode::KAFKA_STORAGE_ERROR.because("The broker's disk is full or has failed.")
    }

    /// Waits until the directory goes offline, and says why it did.
    pub(crate) async fn failed(&self) -> String {
        let mut failure = self.failure.subscribe();
        let why = failure.wait_for(Option::is_some).await.expect("the sender is in self");
        why.clone().unwrap_or_default()
    }
}
