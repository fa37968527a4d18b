//! A disk in memory that can crash, fail, fill up, hang and lose power, the same way for each seed.
//!
//! This file holds the controls that a test works; `calls` holds what the code under test sees.

mod calls;
mod content;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use rand::SeedableRng;
use rand::rngs::StdRng;

use tree::{SharedContent, Tree};

/// A simulated disk. Clones share it.
///
/// An *operation* is any call on the disk or on one of its files. A *prefix* is a file or a
/// directory with all below it, and is matched against the path that a file was opened by.
#[derive(Clone)]
pub struct SimDisk {
    shared: Arc<Shared>,
    /// The one life of the process in which this handle works, if it is tied to one.
    life: Option<u64>,
}

struct Shared {
    state: Mutex<State>,
    /// Signalled when a thread starts to hang, and when hanging threads may go on.
    changed: Condvar,
}

struct State {
    rng: StdRng,
    tree: Tree,
    /// How many times the process has died.
    life: u64,
    operations: u64,
    bytes_read: u64,
    syncs: u64,
    /// The value of `operations` at which the process dies.
    crash_at: Option<u64>,
    failing_syncs: Vec<Prefix>,
    failing_writes: Vec<Prefix>,
    hung: Vec<Prefix>,
    /// The path of each call that is hanging.
    hanging: Vec<PathBuf>,
    capacity_bytes: Option<u64>,
    /// Set while the disk is cold, to a number that no earlier spell had.
    cold_spell: Option<u64>,
    max_handles: usize,
    handles: BTreeMap<u64, Handle>,
}

struct Handle {
    content: SharedContent,
    is_lock: bool,
}

#[derive(PartialEq)]
struct Prefix(Vec<String>);

impl Prefix {
    fn new(path: impl AsRef<Path>) -> Self {
        Self(tree::names(path.as_ref()))
    }

    fn covers(&self, path: &Path) -> bool {
        tree::names(path).starts_with(&self.0)
    }
}

impl SimDisk {
    /// An empty disk, whose faults follow from `seed`.
    pub fn new(seed: u64) -> Self {
        let state = State {
            rng: StdRng::seed_from_u64(seed),
            tree: Tree::new(),
            life: 0,
            operations: 0,
            bytes_read: 0,
            syncs: 0,
            crash_at: None,
            failing_syncs: Vec::new(),
            failing_writes: Vec::new(),
            hung: Vec::new(),
            hanging: Vec::new(),
            capacity_bytes: None,
            cold_spell: None,
            max_handles: usize::MAX,
            handles: BTreeMap::new(),
        };
        let shared = Shared { state: Mutex::new(state), changed: Condvar::new() };
        Self { shared: Arc::new(shared), life: None }
    }

    /// A handle that goes dead at the next [`kill`](Self::kill) or power cut, so that a dead
    /// node's leftover tasks cannot touch the disk even by path.
    pub fn process(&self) -> Self {
        Self { shared: self.shared.clone(), life: Some(self.shared.state.lock().life) }
    }

    /// The process dies: every written byte stays, locks are released, and open files and hanging
    /// calls fail from now on. A pending or finished [`crash_at`](Self::crash_at) is over.
    pub fn kill(&self) {
        self.shared.state.lock().kill();
        self.shared.changed.notify_all();
    }

    /// As [`kill`](Self::kill), and whatever was not synced may be lost, torn or undone.
    pub fn power_cut(&self) {
        let state = &mut *self.shared.state.lock();
        state.kill();
        state.tree.lose_power(&mut state.rng);
        self.shared.changed.notify_all();
    }

    /// Lets `operations` more pass (0 for none). The next may be partly done, and it and all later
    /// ones fail until [`kill`](Self::kill) or [`power_cut`](Self::power_cut).
    pub fn crash_at(&self, operations: u64) {
        let mut state = self.shared.state.lock();
        state.crash_at = Some(state.operations.saturating_add(operations));
    }

    /// Whether the operation chosen by [`crash_at`](Self::crash_at) has been reached.
    pub fn has_crashed(&self) -> bool {
        let state = self.shared.state.lock();
        state.crash_at.is_some_and(|at| state.operations > at)
    }

    /// How many operations have been tried.
    pub fn operations(&self) -> u64 {
        self.shared.state.lock().operations
    }

    /// How many bytes have been read, not counting mappings.
    pub fn bytes_read(&self) -> u64 {
        self.shared.state.lock().bytes_read
    }

    /// How many syncs of files and directories have been tried.
    pub fn syncs(&self) -> u64 {
        self.shared.state.lock().syncs
    }

    /// Fails the next sync of a file or directory under `prefix`. A file's unsynced bytes can still
    /// be read, but no later sync stores them: the next power cut takes them.
    pub fn fail_next_sync(&self, prefix: impl AsRef<Path>) {
        self.shared.state.lock().failing_syncs.push(Prefix::new(prefix));
    }

    /// Fails the next write under `prefix`, after some of its bytes.
    pub fn fail_next_write(&self, prefix: impl AsRef<Path>) {
        self.shared.state.lock().failing_writes.push(Prefix::new(prefix));
    }

    /// Calls off the failures and the crash that have not come yet.
    pub fn heal(&self) {
        let state = &mut *self.shared.state.lock();
        (state.failing_syncs, state.failing_writes) = (Vec::new(), Vec::new());
        state.crash_at.take_if(|at| state.operations <= *at);
    }

    /// Limits the sum of the files' lengths, removed ones that are still open included. A write
    /// stores what fits and fails with `StorageFull`; so does making a name when nothing is free.
    pub fn set_capacity(&self, bytes: Option<u64>) {
        self.shared.state.lock().capacity_bytes = bytes;
    }

    /// The bytes that count against the capacity.
    pub fn used_bytes(&self) -> u64 {
        self.shared.state.lock().used_bytes()
    }

    /// Blocks each thread that writes, resizes or syncs under `prefix`, until it is released.
    pub fn hang(&self, prefix: impl AsRef<Path>) {
        self.shared.state.lock().hung.push(Prefix::new(prefix));
    }

    /// Ends a [`hang`](Self::hang) of the same prefix.
    pub fn release(&self, prefix: impl AsRef<Path>) {
        let prefix = Prefix::new(prefix);
        self.shared.state.lock().hung.retain(|hung| *hung != prefix);
        self.shared.changed.notify_all();
    }

    /// How many threads are hanging.
    pub fn hanging(&self) -> usize {
        self.shared.state.lock().hanging()
    }

    /// Blocks until some thread is hanging.
    pub fn wait_until_hanging(&self) {
        self.shared.changed.wait_while(&mut self.shared.state.lock(), |state| state.hanging() == 0);
    }

    /// From now on names keep their case but are compared without it, as is usual on macOS.
    ///
    /// # Panics
    /// If two names that exist would become one, as a copy to such a disk would go wrong.
    pub fn ignore_case(&self) {
        self.shared.state.lock().tree.ignore_case();
    }

    /// While cold, `read_cached_at` fails with `WouldBlock` on any 4 KiB page that `read_at` has
    /// not read since this call.
    pub fn set_cold(&self, cold: bool) {
        let mut state = self.shared.state.lock();
        state.cold_spell = cold.then_some(state.operations + 1);
    }

    /// Limits the files and locks that are open at once; one more fails with `EMFILE`.
    pub fn limit_handles(&self, limit: usize) {
        self.shared.state.lock().max_handles = limit;
    }

    /// How many files and locks are open.
    pub fn open_handles(&self) -> usize {
        self.shared.state.lock().handles.len()
    }

    /// A hash of every name and byte, for comparing within one build.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for (path, content) in self.shared.state.lock().tree.walk() {
            (path, content.as_ref().map(|content| content.lock()).as_deref()).hash(&mut hasher);
        }
        hasher.finish()
    }
}

impl fmt::Debug for SimDisk {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SimDisk").finish_non_exhaustive()
    }
}

impl State {
    fn kill(&mut self) {
        self.life += 1;
        self.crash_at = None;
        self.handles.clear();
    }

    fn is_hung(&self, path: &Path) -> bool {
        self.hung.iter().any(|prefix| prefix.covers(path))
    }

    /// Leaves out threads that have been released but have not woken yet.
    fn hanging(&self) -> usize {
        self.hanging.iter().filter(|path| self.is_hung(path)).count()
    }

    fn used_bytes(&self) -> u64 {
        let named = self.tree.walk().into_iter().filter_map(|(_, content)| content);
        let open = self.handles.values().map(|handle| handle.content.clone());
        let mut seen = BTreeSet::new();
        let files = named.chain(open).filter(|content| seen.insert(Arc::as_ptr(content)));
        files.map(|content| content.lock().len() as u64).sum()
    }

    fn free_bytes(&self) -> u64 {
        self.capacity_bytes.map_or(u64::MAX, |capacity| capacity.saturating_sub(self.used_bytes()))
    }
}
