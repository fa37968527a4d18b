//! A data directory: one entry of `log.dirs`, with its lock, identity, partition folders and reserve.
//!
//! A partition's folder is made under a scratch name and renamed once its topic id is durable, and
//! it gets a scratch name again before it is deleted. So after any crash a folder is either a whole
//! partition or scratch, which the next start removes.

mod catalog;
mod clean;
mod error;
mod fields;
mod folder;
mod identity;
mod names;
mod reserve;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use klamm_protocol::{PartitionIndex, Uuid};
use parking_lot::{Mutex, MutexGuard};

use crate::disk::{Disk, Space, is_full};
use catalog::{Catalog, Key};
pub use error::DirectoryError;
pub use folder::PartitionFolder;
pub use identity::Identity;
pub use reserve::RESERVE_BYTES;

/// A data directory, locked for as long as this value lives.
///
/// [`identity`](Self::identity), [`clean_epoch`](Self::clean_epoch), [`partitions`](Self::partitions)
/// and the paths answer from memory, even while the disk hangs. The other methods block.
#[derive(Debug)]
pub struct DataDir {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    clean_epoch: Option<i64>,
    /// Neither of these is held across a call to the disk.
    identity: Mutex<Option<Identity>>,
    catalog: Mutex<Catalog>,
    /// Held through each change to the directory's names.
    changes: Mutex<Changes>,
    _lock: Box<dyn Debug + Send + Sync>,
}

#[derive(Debug, Default)]
struct Changes {
    scratch_folders: u64,
    /// Once a sync has failed nobody knows which names are durable, and a retry would not tell.
    sync_failed: bool,
}

impl DataDir {
    /// Says whose directory `path` is, and writes nothing. One that is missing or new is nobody's.
    pub fn inspect(disk: &dyn Disk, path: &Path) -> Result<Option<Identity>, DirectoryError> {
        identity::inspect(disk, path)
    }

    /// Inspects the directory, creates it if need be, locks it, and finishes what a crash cut short.
    pub fn open(disk: Arc<dyn Disk>, path: PathBuf) -> Result<Self, DirectoryError> {
        let failed = |action| DirectoryError::io(action, &path);
        Self::inspect(&*disk, &path)?;
        disk.create_dir(&path).map_err(failed("create the data directory"))?;
        let lock = disk.lock(&path.join(names::LOCK)).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => DirectoryError::InUse { path: path.clone() },
            _ => failed("lock the data directory")(error),
        })?;
        // Another process may have claimed it before the lock was ours.
        let identity = Self::inspect(&*disk, &path)?;
        let (catalog, leftovers) = Catalog::scan(&*disk, &path)?;

        disk.create_dir(&path.join(names::METADATA)).map_err(failed("write in"))?;
        if identity.is_none() {
            sync_ancestors(&*disk, &path)?;
        }
        let clean_epoch = clean::take(&*disk, &path)?;
        // A process that was killed may have left renames that are not durable yet.
        disk.sync_dir(&path).map_err(failed("sync"))?;
        for leftover in leftovers {
            disk.remove_dir(&leftover).map_err(DirectoryError::io("remove", &leftover))?;
        }
        if identity.is_some() {
            reserve::restore(&*disk, &path).map_err(failed("reserve room in"))?;
        }
        Ok(Self {
            disk,
            path,
            clean_epoch,
            identity: Mutex::new(identity),
            catalog: Mutex::new(catalog),
            changes: Mutex::default(),
            _lock: lock,
        })
    }

    /// The path that it was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The folder for the metadata quorum's files. It exists, and no partition can have its name.
    pub fn metadata_path(&self) -> PathBuf {
        self.path.join(names::METADATA)
    }

    /// The size of its volume.
    pub fn space(&self) -> io::Result<Space> {
        self.disk.space(&self.path)
    }

    /// Whose it is; none until it is claimed.
    pub fn identity(&self) -> Option<Identity> {
        *self.identity.lock()
    }

    /// Durably notes that every log here is synced and closed, and the broker's epoch at the time.
    pub fn mark_clean(&self, broker_epoch: i64) -> io::Result<()> {
        let _changes = self.begin_change()?;
        clean::write(&*self.disk, &self.path, broker_epoch)
    }

    /// What the process before this one gave to [`mark_clean`](Self::mark_clean). Opening removes
    /// the mark, so it never outlasts a crash.
    pub fn clean_epoch(&self) -> Option<i64> {
        self.clean_epoch
    }

    /// Durably gives a new directory its identity, for good, except that one of no cluster may
    /// later be given one. Repeating a claim does nothing.
    pub fn claim(&self, identity: Identity) -> Result<(), DirectoryError> {
        let failed = |action| DirectoryError::io(action, &self.path);
        let mut changes = self.begin_change().map_err(failed("write the identity of"))?;
        match self.identity() {
            Some(held) if held == identity => return Ok(()),
            Some(held) if held == Identity { cluster_id: Uuid::ZERO, ..identity } => {}
            Some(_) => return Err(DirectoryError::AlreadyClaimed { path: self.path.clone() }),
            None => {}
        }
        let written = identity.write(&*self.disk, &self.path);
        changes.sync_failed = written.as_ref().is_err_and(|error| !is_full(error));
        written.map_err(failed("write the identity of"))?;
        *self.identity.lock() = Some(identity);
        self.restore_reserve().map(drop).map_err(failed("reserve room in"))
    }

    /// The partitions that it holds, by topic id and number.
    pub fn partitions(&self) -> Vec<PartitionFolder> {
        self.catalog.lock().folders()
    }

    /// Whether it has a folder for this partition. It answers from memory.
    pub fn holds(&self, topic_id: Uuid, index: PartitionIndex) -> bool {
        self.catalog.lock().path((topic_id, index)).is_some()
    }

    /// Durably makes a folder for each topic name, topic id and partition, and returns their paths
    /// in the same order. The directory must have been claimed.
    ///
    /// A partition that has a folder keeps it, so a call that failed part way can be repeated.
    pub fn create_partitions(
        &self,
        partitions: &[(impl AsRef<str>, Uuid, PartitionIndex)],
    ) -> io::Result<Vec<PathBuf>> {
        let mut changes = self.begin_change()?;
        let invalid = |cause: String| Err(io::Error::new(ErrorKind::InvalidInput, cause));
        if self.identity().is_none() {
            return invalid(format!("{:?} must be claimed before it holds partitions", self.path));
        }
        let mut new = Vec::new();
        let mut scratch = BTreeMap::new();
        for &(ref topic, topic_id, index) in partitions {
            let (topic, key) = (topic.as_ref(), (topic_id, index));
            if !names::is_safe(topic) || index.0 < 0 {
                return invalid(format!("there can be no partition {index} of a topic {topic:?}"));
            }
            if self.catalog.lock().path(key).is_none() && !scratch.contains_key(&key) {
                scratch.insert(key, self.scratch_path(&mut changes));
                new.push((topic, key));
            }
        }
        if !new.is_empty() {
            let created = self.prepare(&scratch).and_then(|()| {
                let renamed =
                    new.iter().try_for_each(|&(t, key)| self.name(t, key, &scratch[&key]));
                self.sync(&mut changes).and(renamed)
            });
            if created.is_err() && !changes.sync_failed {
                // Whatever cannot be removed now goes at the next start.
                scratch.values().for_each(|folder| drop(self.disk.remove_dir(folder)));
            }
            created?;
        }
        let catalog = self.catalog.lock();
        let paths = partitions.iter().map(|&(_, topic_id, index)| catalog.path((topic_id, index)));
        Ok(paths.map(|path| path.expect("each was found or created")).collect())
    }

    /// Removes a partition's folder, which nothing may write to any more, even from a full disk.
    /// A crash leaves all of it or none. Fails with `NotFound` if `path` is no partition of ours.
    pub fn remove_partition(&self, path: &Path) -> io::Result<()> {
        let mut changes = self.begin_change()?;
        if !self.catalog.lock().contains(path) {
            let cause = format!("{path:?} is not a partition of {:?}", self.path);
            return Err(io::Error::new(ErrorKind::NotFound, cause));
        }
        let scratch = self.scratch_path(&mut changes);
        let renamed = self.disk.rename(path, &scratch);
        // On some file systems even a rename needs room.
        let borrowed = renamed.as_ref().is_err_and(is_full) && self.release_reserve()?;
        if borrowed { self.disk.rename(path, &scratch) } else { renamed }?;
        self.catalog.lock().remove(path);
        self.sync(&mut changes)?;
        drop(changes);
        self.disk.remove_dir(&scratch)?;
        if borrowed {
            self.restore_reserve()?;
        }
        Ok(())
    }

    /// Frees the room that was held back, for a write of metadata that met a full disk. Returns
    /// whether there was a reserve. Restore it straight after, or partitions will fill the room.
    pub fn release_reserve(&self) -> io::Result<bool> {
        reserve::release(&*self.disk, &self.path)
    }

    /// Holds back up to [`RESERVE_BYTES`] again, as far as there is room. Returns whether it has all.
    pub fn restore_reserve(&self) -> io::Result<bool> {
        reserve::restore(&*self.disk, &self.path)
    }

    fn begin_change(&self) -> io::Result<MutexGuard<'_, Changes>> {
        let changes = self.changes.lock();
        if changes.sync_failed {
            return Err(io::Error::other(format!("an earlier sync of {:?} failed", self.path)));
        }
        Ok(changes)
    }

    fn sync(&self, changes: &mut Changes) -> io::Result<()> {
        self.disk.sync_dir(&self.path).inspect_err(|_| changes.sync_failed = true)
    }

    fn scratch_path(&self, changes: &mut Changes) -> PathBuf {
        changes.scratch_folders += 1;
        self.path.join(names::scratch(changes.scratch_folders))
    }

    /// Writes all the folders before it syncs any, which costs far less than one at a time.
    fn prepare(&self, scratch: &BTreeMap<Key, PathBuf>) -> io::Result<()> {
        let files = scratch.iter().map(|(key, path)| folder::create(&*self.disk, path, key.0));
        let files = files.collect::<io::Result<Vec<PathBuf>>>()?;
        self.disk.sync_many(&files, &scratch.values().cloned().collect::<Vec<_>>())
    }

    /// Turns a prepared scratch folder into a partition's.
    fn name(&self, topic: &str, key: Key, scratch: &Path) -> io::Result<()> {
        let name = names::partition(topic, key.0, key.1, |name| self.catalog.lock().is_taken(name));
        let path = self.path.join(name);
        self.disk.rename(scratch, &path)?;
        self.catalog.lock().insert(key, path);
        Ok(())
    }
}

/// Makes a new directory's own name durable, and its parents', which may be just as new.
fn sync_ancestors(disk: &dyn Disk, path: &Path) -> Result<(), DirectoryError> {
    use ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem, Unsupported};
    for ancestor in path.ancestors().skip(1).filter(|ancestor| *ancestor != Path::new(".")) {
        match disk.sync_dir(ancestor).map_err(|error| (error.kind(), error)) {
            // Somebody else's directory, or a system image: we made nothing from there upwards.
            Err((PermissionDenied | ReadOnlyFilesystem | InvalidInput | Unsupported, _)) => break,
            Err((_, error)) => return Err(DirectoryError::io("sync", ancestor)(error)),
            Ok(()) => {}
        }
    }
    Ok(())
}
