use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Counts calls to a disk as they start and end, so that another task can tell that they hang.
#[derive(Debug, Default)]
pub(crate) struct Pulse {
    started: AtomicU64,
    ended: AtomicU64,
}

/// A call that has not ended.
pub(crate) struct Entered<'a>(&'a Pulse);

impl Pulse {
    pub(crate) fn enter(&self) -> Entered<'_> {
        self.started.fetch_add(1, Relaxed);
        Entered(self)
    }

    /// How many have ended, if any is running. The same number twice means no progress in between.
    pub(super) fn read(&self) -> Option<u64> {
        let ended = self.ended.load(Relaxed);
        (self.started.load(Relaxed) > ended).then_some(ended)
    }
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        self.0.ended.fetch_add(1, Relaxed);
    }
}
