//! Which partitions a data directory holds, and which names are taken.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use klamm_protocol::{PartitionIndex, Uuid};

use super::folder::{self, Finding};
use super::{DirectoryError, PartitionFolder, names};
use crate::disk::Disk;

pub(super) type Key = (Uuid, PartitionIndex);

#[derive(Debug, Default)]
pub(super) struct Catalog {
    paths: BTreeMap<Key, PathBuf>,
    keys: BTreeMap<PathBuf, Key>,
    /// How many entries have each name, in lower case on every disk: the directory may be copied
    /// to one that ignores case.
    names: BTreeMap<String, usize>,
}

impl Catalog {
    /// Reads a directory, and changes nothing. Also returns the leftovers that should be removed.
    pub(super) fn scan(
        disk: &dyn Disk,
        directory: &Path,
    ) -> Result<(Self, Vec<PathBuf>), DirectoryError> {
        let (mut catalog, mut leftovers) = (Self::default(), Vec::new());
        for entry in disk.list(directory).map_err(DirectoryError::io("read", directory))? {
            let path = directory.join(&entry.name);
            let is_folder = entry.size.is_none();
            if is_folder && names::is_scratch(&entry.name) {
                leftovers.push(path);
            } else if let Some(index) = names::partition_index(&entry.name).filter(|_| is_folder) {
                match folder::examine(disk, &path)? {
                    Finding::Partition(topic_id) => {
                        if let Some(first) = catalog.path((topic_id, index)) {
                            return Err(DirectoryError::DuplicatePartition { first, second: path });
                        }
                        catalog.insert((topic_id, index), path);
                    }
                    Finding::Blank => leftovers.push(path),
                    Finding::Unrelated => catalog.take_name(&path),
                }
            } else {
                catalog.take_name(&path);
            }
        }
        Ok((catalog, leftovers))
    }

    pub(super) fn folders(&self) -> Vec<PartitionFolder> {
        let folders = self.paths.iter().map(|(&(topic_id, index), path)| PartitionFolder {
            topic_id,
            index,
            path: path.clone(),
        });
        folders.collect()
    }

    pub(super) fn path(&self, key: Key) -> Option<PathBuf> {
        self.paths.get(&key).cloned()
    }

    pub(super) fn contains(&self, path: &Path) -> bool {
        self.keys.contains_key(path)
    }

    pub(super) fn is_taken(&self, name: &str) -> bool {
        self.names.contains_key(&name.to_lowercase())
    }

    pub(super) fn insert(&mut self, key: Key, path: PathBuf) {
        self.take_name(&path);
        self.keys.insert(path.clone(), key);
        self.paths.insert(key, path);
    }

    pub(super) fn remove(&mut self, path: &Path) {
        let Some(key) = self.keys.remove(path) else { return };
        self.paths.remove(&key);
        let name = folded_name(path);
        if let Some(count @ 2..) = self.names.remove(&name) {
            self.names.insert(name, count - 1);
        }
    }

    fn take_name(&mut self, path: &Path) {
        *self.names.entry(folded_name(path)).or_default() += 1;
    }
}

fn folded_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}
