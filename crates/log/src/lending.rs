//! Which bytes of a segment's file a truncation may cut off.
//!
//! `sendfile` leaves the file's own pages in the socket, and cutting a file zeroes the rest of its
//! last page. So bytes that were ever lent to a send stay in the file until the log is next opened.

use parking_lot::Mutex;

/// Shared by a segment and the shorter ones that truncations make of it.
#[derive(Debug, Default)]
pub(crate) struct Lending(Mutex<Positions>);

#[derive(Debug, Default)]
struct Positions {
    lent: u64,
    cut: Option<u64>,
}

impl Lending {
    /// Keeps the bytes before `end` in the file. Returns whether they are still there.
    pub(crate) fn lend(&self, end: u64) -> bool {
        let mut positions = self.0.lock();
        let is_there = positions.cut.is_none_or(|cut| end <= cut);
        if is_there {
            positions.lent = positions.lent.max(end);
        }
        is_there
    }

    /// Whether the bytes before `end` were in the file until now.
    #[inline]
    pub(crate) fn has_kept(&self, end: u64) -> bool {
        self.0.lock().cut.is_none_or(|cut| end <= cut)
    }

    /// Gives up the bytes from `position` on, unless some were lent. Returns whether it did.
    pub(crate) fn give_up(&self, position: u64) -> bool {
        let mut positions = self.0.lock();
        let is_free = positions.lent <= position;
        if is_free {
            positions.cut = Some(position);
        }
        is_free
    }
}
