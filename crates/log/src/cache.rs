//! A bound on how many of something, open files or mappings, a node holds at once.
//!
//! Each value lives in a [`Slot`] of its owner, so using one takes no shared lock. The [`Cache`]
//! only knows which slots are filled, and empties them by the clock algorithm.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// Room for one value, which the cache may take away while nobody else holds it.
pub(crate) struct Slot<T: ?Sized> {
    held: Mutex<Held<T>>,
    evictions: AtomicU64,
}

struct Held<T: ?Sized> {
    value: Option<Arc<T>>,
    used_since_hand: bool,
    used_since_sweep: bool,
}

impl<T: ?Sized> Slot<T> {
    pub(crate) fn new() -> Arc<Slot<T>> {
        let held = Held { value: None, used_since_hand: false, used_since_sweep: false };
        Arc::new(Slot { held: Mutex::new(held), evictions: AtomicU64::new(0) })
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<Arc<T>> {
        let mut held = self.held.lock();
        (held.used_since_hand, held.used_since_sweep) = (true, true);
        held.value.clone()
    }

    /// How often the value was taken away. It stands still while the caller holds the value.
    #[inline]
    pub(crate) fn evictions(&self) -> u64 {
        self.evictions.load(Ordering::Acquire)
    }

    /// Takes the value away, unless it is in use or `spare` says to keep it.
    fn evict(&self, spare: fn(&mut Held<T>) -> bool) -> Option<Arc<T>> {
        let mut held = self.held.lock();
        if spare(&mut held) {
            return None;
        }
        let value = held.value.take_if(|value| Arc::strong_count(value) == 1)?;
        self.evictions.fetch_add(1, Ordering::Release);
        Some(value)
    }
}

/// The filled slots. Values are dropped outside its lock, since closing a file is a disk call.
pub(crate) struct Cache<T: ?Sized> {
    limit: usize,
    filled: Mutex<VecDeque<Weak<Slot<T>>>>,
}

impl<T: ?Sized> Cache<T> {
    pub(crate) fn new(limit: usize) -> Cache<T> {
        Cache { limit: limit.max(1), filled: Mutex::default() }
    }

    /// Puts `value` into `slot`, unless another thread has put in one that `suffices`, and gives
    /// what the slot then holds. The limit is passed only while every value is in use.
    pub(crate) fn fill(
        &self,
        slot: &Arc<Slot<T>>,
        value: Arc<T>,
        suffices: impl Fn(&T) -> bool,
    ) -> Arc<T> {
        let replaced = {
            let mut held = slot.held.lock();
            match &held.value {
                Some(other) if suffices(other) => return other.clone(),
                _ => held.value.replace(value.clone()),
            }
        };
        if replaced.is_none() {
            self.filled.lock().push_back(Arc::downgrade(slot));
            self.shrink(self.limit, 2, |held| std::mem::take(&mut held.used_since_hand));
        }
        value
    }

    /// Empties the slots that were not used since the last call.
    pub(crate) fn evict_idle(&self) {
        self.shrink(0, 1, |held| std::mem::take(&mut held.used_since_sweep));
    }

    /// Empties every slot whose value is not in use.
    pub(crate) fn evict_all(&self) {
        self.shrink(0, 1, |_| false);
    }

    pub(crate) fn len(&self) -> usize {
        self.filled.lock().iter().filter(|slot| slot.strong_count() > 0).count()
    }

    fn shrink(&self, target: usize, rounds: usize, spare: fn(&mut Held<T>) -> bool) {
        // A visited slot may have lost its owner meanwhile, so it too is dropped after the lock.
        let mut visited = Vec::new();
        let mut filled = self.filled.lock();
        for _ in 0..rounds * filled.len() {
            if filled.len() <= target {
                break;
            }
            let Some(slot) = filled.pop_front().and_then(|slot| slot.upgrade()) else { continue };
            let evicted = slot.evict(spare);
            if evicted.is_none() {
                filled.push_back(Arc::downgrade(&slot));
            }
            visited.push((slot, evicted));
        }
        drop(filled);
    }
}
