//! The memory that all connections together may spend on large replies which peers are slow to take.
//!
//! A reply's size is known only once it is made, so this limit cannot hold a request back. Instead a
//! connection that cannot send leaves its replies here. When they are too many, those that have not
//! moved for longest are dropped at once, and their connections end.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Waker;

use parking_lot::Mutex;

/// A place in the queue for being dropped. Lower ones go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket(usize);

#[derive(Debug)]
pub(crate) struct Shelf<T> {
    limit_bytes: usize,
    /// Changes only under the lock.
    held_bytes: AtomicUsize,
    next_ticket: AtomicUsize,
    items: Mutex<BTreeMap<Ticket, (T, usize, Waker)>>,
}

impl<T> Shelf<T> {
    pub(crate) fn new(limit_bytes: usize) -> Arc<Shelf<T>> {
        let (held_bytes, next_ticket, items) = Default::default();
        Arc::new(Shelf { limit_bytes, held_bytes, next_ticket, items })
    }

    /// Whether replies should now be kept as small as they can be.
    pub(super) fn is_crowded(&self) -> bool {
        self.held_bytes.load(Relaxed) > self.limit_bytes / 2
    }

    pub(super) fn ticket(&self) -> Ticket {
        Ticket(self.next_ticket.fetch_add(1, Relaxed))
    }

    /// Keeps `item`, and wakes its owner if it is dropped. One item may exceed the limit alone.
    pub(super) fn put(&self, ticket: Ticket, item: T, bytes: usize, owner: &Waker) {
        let mut dropped = Vec::new();
        let mut items = self.items.lock();
        items.insert(ticket, (item, bytes, owner.clone()));
        self.held_bytes.fetch_add(bytes, Relaxed);
        while self.held_bytes.load(Relaxed) > self.limit_bytes && items.len() > 1 {
            let (_, (item, bytes, owner)) = items.pop_first().expect("there are several");
            self.held_bytes.fetch_sub(bytes, Relaxed);
            dropped.push((item, owner));
        }
        drop(items);
        dropped.into_iter().for_each(|(_, owner)| owner.wake());
    }

    /// None if it has been dropped.
    pub(super) fn take(&self, ticket: Ticket) -> Option<T> {
        let mut items = self.items.lock();
        let (item, bytes, _) = items.remove(&ticket)?;
        self.held_bytes.fetch_sub(bytes, Relaxed);
        Some(item)
    }
}
