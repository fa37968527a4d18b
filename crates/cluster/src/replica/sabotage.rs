//! Rules that a test can break on purpose, to show that the simulation notices.

use std::cell::Cell;

thread_local! {
    static COMMITTED: Cell<Option<Sabotage>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    /// A follower's log is compared with its leader's by length alone, without the epochs.
    Truncation,
    /// The high watermark does not wait for the followers.
    Watermark,
}

impl Sabotage {
    /// Breaks the rule for every replica that runs on this thread.
    pub fn commit(self) {
        COMMITTED.set(Some(self));
    }

    pub(super) fn is_committed(self) -> bool {
        COMMITTED.get() == Some(self)
    }
}
