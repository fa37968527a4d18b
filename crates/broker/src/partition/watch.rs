//! Waiting for partitions to change: for one at a time, or for any of thousands.

use std::fmt::Debug;
use std::sync::{Arc, Weak};

use klamm_protocol::{PartitionIndex, Uuid};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Partition;

/// Names a partition among all that have ever been.
pub(crate) type Key = (Uuid, PartitionIndex);

/// Hears of a partition's next change. It is called under the partition's lock.
pub(crate) trait Watcher: Debug + Send + Sync + 'static {
    fn changed(&self, partition: Key);
}

impl Watcher for Notify {
    fn changed(&self, _: Key) {
        self.notify_one();
    }
}

/// Collects the partitions that have changed, so that one task can watch many and look only at those.
#[derive(Debug, Default)]
pub(crate) struct Changed {
    keys: Mutex<Vec<Key>>,
    notify: Notify,
}

impl Watcher for Changed {
    fn changed(&self, partition: Key) {
        let mut keys = self.keys.lock();
        keys.push(partition);
        if keys.len() == 1 {
            self.notify.notify_one();
        }
    }
}

impl Changed {
    pub(crate) fn take(&self) -> Vec<Key> {
        std::mem::take(&mut self.keys.lock())
    }

    /// Waits until there is something to take. Safe to cancel.
    pub(crate) async fn any(&self) {
        while self.keys.lock().is_empty() {
            self.notify.notified().await;
        }
    }
}

/// Those who wait for one partition.
#[derive(Debug)]
pub(super) struct Watchers {
    key: Key,
    /// Rises with every change that somebody might wait for.
    pub(super) version: u64,
    waiting: Vec<Weak<dyn Watcher>>,
}

impl Watchers {
    pub(super) fn new(key: Key) -> Watchers {
        Watchers { key, version: 0, waiting: Vec::new() }
    }

    pub(super) fn wake(&mut self) {
        self.version += 1;
        for watcher in self.waiting.drain(..).filter_map(|watcher| watcher.upgrade()) {
            watcher.changed(self.key);
        }
    }
}

impl Partition {
    /// For [`watch`](Partition::watch). Take it before looking at what may change.
    pub(crate) fn version(&self) -> u64 {
        self.state.lock().watchers.version
    }

    /// Tells `watcher`, once, when the partition is past `version`, which may be now.
    pub(crate) fn watch<W: Watcher>(&self, watcher: &Arc<W>, version: u64) {
        let watchers = &mut self.state.lock().watchers;
        if watchers.version != version {
            return watcher.changed(self.key());
        }
        // An idle partition would otherwise collect every fetch that ever timed out on it.
        let is_same = |old: &Weak<_>| std::ptr::addr_eq(old.as_ptr(), Arc::as_ptr(watcher));
        watchers.waiting.retain(|old| old.strong_count() > 0 && !is_same(old));
        watchers.waiting.push(Arc::<W>::downgrade(watcher));
    }

    pub(crate) fn wake_watchers(&self) {
        self.state.lock().watchers.wake();
    }

    /// Waits until `look` finds something, asking again at each change. Safe to cancel.
    pub(crate) async fn wait_until<T>(&self, mut look: impl FnMut() -> Option<T>) -> T {
        let mut watcher = None;
        loop {
            let version = self.version();
            if let Some(found) = look() {
                return found;
            }
            let watcher = watcher.get_or_insert_with(|| Arc::new(Notify::new()));
            self.watch(watcher, version);
            watcher.notified().await;
        }
    }
}
