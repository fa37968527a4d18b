//! Shelves on disk. They share one fjall keyspace, so that its buffers do not grow with their number.
//!
//! Each key starts with its drawer's number, in 4 bytes. Drawer 0 lists the others: under
//! `{store} {partition}` it has `{number}`, or `{number} {topic id} {as of} {offset}...`. fjall
//! recovers a prefix of its batches, so a checkpoint never gets ahead of the data, even without a sync.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use fjall::config::{PartitioningPolicy, PinningPolicy};
use fjall::{Database, Keyspace, KeyspaceCreateOptions, PersistMode, Slice};
use klamm_client::{Error, ErrorKind};
use parking_lot::Mutex;

use super::shelf::{Checkpoint, Shelf, Span};
use super::store::MAX_KEY_BYTES;

const BLOCK_CACHE_BYTES: u64 = 8 << 20;
const MEMTABLE_BYTES: u64 = 4 << 20;
const JOURNAL_BYTES: u64 = 64 << 20;
/// The entries in one of fjall's batches, which holds a copy of each.
const BATCH: usize = 2048;

#[derive(Clone)]
pub(crate) struct Disk {
    keyspace: Keyspace,
    database: Database,
    path: Arc<Path>,
    /// Held while a drawer gets its number.
    numbering: Arc<Mutex<()>>,
}

impl Disk {
    pub(crate) fn open(path: &Path) -> Result<Disk, Error> {
        let database = Database::builder(path).cache_size(BLOCK_CACHE_BYTES).worker_threads(2);
        let database = database.max_journaling_size(JOURNAL_BYTES).open();
        let database = database.map_err(|cause| failed(path, cause))?;
        // Filters and indexes come in small blocks through the cache, or they would grow with the data.
        let options = || {
            KeyspaceCreateOptions::default()
                .max_memtable_size(MEMTABLE_BYTES)
                .filter_block_pinning_policy(PinningPolicy::new([true, false]))
                .index_block_pinning_policy(PinningPolicy::new([true, false]))
                .filter_block_partitioning_policy(PartitioningPolicy::new([false, true]))
                .index_block_partitioning_policy(PartitioningPolicy::new([false, true]))
        };
        let keyspace = database.keyspace("state", options).map_err(|cause| failed(path, cause))?;
        Ok(Disk { keyspace, database, path: path.into(), numbering: Arc::default() })
    }

    /// A store's partition, which is made if it is new.
    pub(crate) fn shelf(&self, store: &str, partition: i32) -> Result<Shelf, Error> {
        let _numbering = self.numbering.lock();
        let (label, drawers) = (format!("{store} {partition}"), self.drawers()?);
        let found = drawers.iter().find(|drawer| drawer.label == label).cloned();
        if let Some(drawer) = found {
            return Ok(Shelf::Disk(drawer));
        }
        let number = drawers.iter().map(|drawer| drawer.number).max().unwrap_or(0) + 1;
        let drawer = Drawer { disk: self.clone(), number, label };
        drawer.forget_checkpoint()?;
        Ok(Shelf::Disk(drawer))
    }

    /// Each store's partition that has a checkpoint.
    pub(crate) fn holdings(&self) -> Result<Vec<(String, i32, Checkpoint)>, Error> {
        let mut holdings = Vec::new();
        for drawer in self.drawers()? {
            let (store, partition) = drawer.label.split_once(' ').ok_or_else(|| self.damaged())?;
            let partition = partition.parse().map_err(|_| self.damaged())?;
            holdings.extend(drawer.checkpoint()?.map(|at| (store.to_owned(), partition, at)));
        }
        Ok(holdings)
    }

    pub(crate) fn sync(&self) -> Result<(), Error> {
        self.database.persist(PersistMode::SyncAll).map_err(|cause| failed(&self.path, cause))
    }

    fn list(&self) -> Drawer {
        Drawer { disk: self.clone(), number: 0, label: String::new() }
    }

    fn drawers(&self) -> Result<Vec<Drawer>, Error> {
        let mut drawers = Vec::new();
        self.list().scan((&[], None), |label, entry| {
            let number = String::from_utf8_lossy(entry).split(' ').next().map(str::parse);
            let label = String::from_utf8_lossy(label).into_owned();
            let drawer = |number| Drawer { disk: self.clone(), number, label };
            drawers.push(number.and_then(Result::ok).map(drawer));
            true
        })?;
        drawers.into_iter().collect::<Option<_>>().ok_or_else(|| self.damaged())
    }

    fn damaged(&self) -> Error {
        failed(&self.path, "its list of stores is damaged")
    }
}

impl fmt::Debug for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Disk").field(&self.path).finish()
    }
}

fn failed(path: &Path, cause: impl fmt::Display) -> Error {
    let message = format!(
        "the local state in {path:?} cannot be used: {cause}. If it is deleted, it is restored \
         from the changelogs"
    );
    Error::new(ErrorKind::Storage, message)
}

#[derive(Clone, Debug)]
pub(crate) struct Drawer {
    disk: Disk,
    number: u32,
    label: String,
}

fn numbered(number: u32, key: &[u8]) -> Slice {
    let mut short = [0; 64];
    let Some(whole) = short.get_mut(..4 + key.len()) else {
        return Slice::from([&number.to_be_bytes(), key].concat());
    };
    whole[..4].copy_from_slice(&number.to_be_bytes());
    whole[4..].copy_from_slice(key);
    Slice::new(whole)
}

impl Drawer {
    fn checked<T>(&self, result: fjall::Result<T>) -> Result<T, Error> {
        result.map_err(|cause| failed(&self.disk.path, cause))
    }

    pub(super) fn get(&self, key: &[u8]) -> Result<Option<Slice>, Error> {
        if key.len() > MAX_KEY_BYTES {
            return Ok(None);
        }
        self.checked(self.disk.keyspace.get(numbered(self.number, key)))
    }

    pub(super) fn scan(
        &self,
        (from, to): Span<'_>,
        mut visit: impl FnMut(&[u8], &[u8]) -> bool,
    ) -> Result<(), Error> {
        if to.is_some_and(|to| to <= from) {
            return Ok(());
        }
        let to = to.map_or_else(|| numbered(self.number + 1, &[]), |to| numbered(self.number, to));
        for entry in self.disk.keyspace.range(numbered(self.number, from)..to) {
            let (key, value) = self.checked(entry.into_inner())?;
            if !visit(&key[4..], &value) {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn write<'a>(
        &self,
        changes: impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)>,
        Checkpoint { topic_id, offsets, as_of }: &Checkpoint,
    ) -> Result<(), Error> {
        let Disk { keyspace, database, .. } = &self.disk;
        let mut batch = database.batch();
        for (key, value) in changes {
            match value {
                Some(value) => batch.insert(keyspace, numbered(self.number, key), value),
                None => batch.remove(keyspace, numbered(self.number, key)),
            }
            if batch.len() == BATCH {
                self.checked(std::mem::replace(&mut batch, database.batch()).commit())?;
            }
        }
        let offsets: String = offsets.iter().map(|offset| format!(" {offset}")).collect();
        let entry = format!("{} {topic_id} {as_of}{offsets}", self.number);
        batch.insert(keyspace, numbered(0, self.label.as_bytes()), entry);
        self.checked(batch.commit())
    }

    pub(super) fn checkpoint(&self) -> Result<Option<Checkpoint>, Error> {
        let entry = self.disk.list().get(self.label.as_bytes())?;
        Ok(entry.and_then(|entry| {
            let mut fields = str::from_utf8(&entry).ok()?.split(' ').skip(1);
            let (topic_id, as_of) = (fields.next()?.to_owned(), fields.next()?.parse().ok()?);
            let offsets = fields.map(|offset| offset.parse().ok()).collect::<Option<_>>()?;
            Some(Checkpoint { topic_id, offsets, as_of })
        }))
    }

    fn forget_checkpoint(&self) -> Result<(), Error> {
        let label = numbered(0, self.label.as_bytes());
        self.checked(self.disk.keyspace.insert(label, self.number.to_string()))
    }

    pub(super) fn wipe(&self) -> Result<(), Error> {
        self.forget_checkpoint()?;
        let mut from = Vec::new();
        loop {
            let (mut batch, mut last) = (self.disk.database.batch(), Vec::new());
            self.scan((&from, None), |key, _| {
                batch.remove(&self.disk.keyspace, numbered(self.number, key));
                key.clone_into(&mut last);
                batch.len() < BATCH
            })?;
            if batch.is_empty() {
                return Ok(());
            }
            self.checked(batch.commit())?;
            from = last;
        }
    }
}
