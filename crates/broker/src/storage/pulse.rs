use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Counts the calls to a disk that are running, so that another task can tell that one hangs.
#[derive(Debug, Default)]
pub(crate) struct Pulse {
    /// The calls of this round, and those left from the last.
    running: [AtomicUsize; 2],
    round: AtomicUsize,
}

/// A call that has not ended.
pub(crate) struct Entered<'a>(&'a AtomicUsize);

impl Pulse {
    pub(crate) fn enter(&self) -> Entered<'_> {
        let running = &self.running[self.round.load(Relaxed)];
        running.fetch_add(1, Relaxed);
        Entered(running)
    }

    /// Starts a new round, unless a call of the last is still running. Returns whether it did.
    pub(super) fn next_round(&self) -> bool {
        let other = 1 - self.round.load(Relaxed);
        let has_ended = self.running[other].load(Relaxed) == 0;
        if has_ended {
            self.round.store(other, Relaxed);
        }
        has_ended
    }
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
