//! What all logs of a node share: the disk, and the bounds on open files and mappings.

use std::fmt;
use std::io::{self, IoSlice};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::cache::{Cache, Slot};
use crate::disk::{Disk, DiskFile, Mapping, OpenMode};
use crate::error::{Context, LogError, lacks_descriptors};

type Mapped = dyn AsRef<[u8]> + Send + Sync;

/// A disk, with bounded caches of open segments and of mapped indexes.
pub struct Storage {
    disk: Arc<dyn Disk>,
    files: Cache<dyn DiskFile>,
    mappings: Cache<Mapped>,
}

/// Whether a read may wait for the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// Give up rather than open a file or read what is not in the page cache.
    Never,
    /// Block, and leave what was asked for in the page cache.
    ForDisk,
}

impl Storage {
    /// A file that somebody holds is never closed, so `max_open_files` is passed if more than
    /// that many are in use at once.
    pub fn new(disk: Arc<dyn Disk>, max_open_files: usize, max_mappings: usize) -> Arc<Storage> {
        let (files, mappings) = (Cache::new(max_open_files), Cache::new(max_mappings));
        Arc::new(Storage { disk, files, mappings })
    }

    /// Closes the files and mappings that were not used since the last call. Syncs nothing.
    pub fn close_idle_files(&self) {
        self.files.evict_idle();
        self.mappings.evict_idle();
    }

    /// The number of segments that are held open.
    pub fn open_files(&self) -> usize {
        self.files.len()
    }

    /// Runs a call that needs a descriptor, giving up the cached ones if there is none.
    pub(crate) fn with_descriptor<T>(
        &self,
        call: impl Fn(&dyn Disk) -> io::Result<T>,
    ) -> io::Result<T> {
        match call(&*self.disk) {
            Err(error) if lacks_descriptors(&error) => {
                self.files.evict_all();
                call(&*self.disk)
            }
            result => result,
        }
    }

    pub(crate) fn open(&self, path: &Path, mode: OpenMode) -> Result<Arc<dyn DiskFile>, LogError> {
        self.with_descriptor(|disk| disk.open(path, mode)).doing("open", path)
    }

    pub(crate) fn rename(&self, from: &Path, to: &Path) -> Result<(), LogError> {
        self.disk.rename(from, to).doing("rename", from)
    }

    /// Removes a file if it is there.
    pub(crate) fn remove(&self, path: &Path) -> Result<(), LogError> {
        match self.disk.remove_file(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result.doing("remove", path),
        }
    }

    pub(crate) fn sync_dir(&self, path: &Path) -> Result<(), LogError> {
        match self.with_descriptor(|disk| disk.sync_dir(path)) {
            // The folder could not be opened, so no sync was tried.
            Err(error) if lacks_descriptors(&error) => Err(error).doing("open", path),
            result => result.syncing(path),
        }
    }

    /// Makes a file end in `bytes` at `position`, durably. It is not emptied first, so a second
    /// attempt at the same bytes cannot harm those of the first.
    pub(crate) fn write_synced(
        &self,
        path: &Path,
        bytes: &[u8],
        position: u64,
    ) -> Result<(), LogError> {
        let mode = if position == 0 { OpenMode::Create } else { OpenMode::Existing };
        let file = self.open(path, mode)?;
        file.write_at(&[IoSlice::new(bytes)], position).doing("write", path)?;
        file.set_size(position + bytes.len() as u64).doing("cut", path)?;
        if bytes.is_empty() { Ok(()) } else { file.sync().syncing(path) }
    }

    /// Replaces a file in one step. The new one is durable once its folder is synced.
    pub(crate) fn replace(&self, path: &Path, bytes: &[u8]) -> Result<(), LogError> {
        let temporary = path.with_added_extension("tmp");
        self.write_synced(&temporary, bytes, 0)?;
        self.rename(&temporary, path)
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Storage").finish_non_exhaustive()
    }
}

/// Where a segment's file is. It leads to that file or to an error, never to a successor that
/// took the name.
pub(crate) struct Location {
    pub(crate) storage: Arc<Storage>,
    pub(crate) path: PathBuf,
    /// The name that compaction wrote the file under, which it has until it is moved to `path`.
    pub(crate) staged: Option<PathBuf>,
    retired: AtomicBool,
}

impl Location {
    pub(crate) fn new(storage: &Arc<Storage>, path: PathBuf, staged: Option<PathBuf>) -> Location {
        Location { storage: storage.clone(), path, staged, retired: AtomicBool::new(false) }
    }

    /// Forbids opening the file from now on. Call it before the name is removed or reused.
    pub(crate) fn retire(&self) {
        self.retired.store(true, Ordering::SeqCst);
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.retired.load(Ordering::SeqCst)
    }

    fn open(&self, wait: Wait) -> Result<Arc<dyn DiskFile>, LogError> {
        if wait == Wait::Never {
            return Err(io::ErrorKind::WouldBlock.into()).doing("open", &self.path);
        }
        let open = |path: &Path| self.storage.open(path, OpenMode::Existing);
        let file = match self.staged.as_deref().map(open) {
            Some(Err(LogError::Io { cause, .. })) if cause.kind() == io::ErrorKind::NotFound => {
                open(&self.path)
            }
            Some(result) => result,
            None => open(&self.path),
        };
        // Checked last: if it is not retired even now, the name was still this file's.
        match self.is_retired() {
            true => Err(LogError::Gone { path: self.path.clone() }),
            false => file,
        }
    }
}

/// A file that is opened when it is needed.
pub(crate) struct LazyFile {
    pub(crate) location: Location,
    slot: Arc<Slot<dyn DiskFile>>,
}

impl LazyFile {
    pub(crate) fn new(location: Location) -> LazyFile {
        LazyFile { location, slot: Slot::new() }
    }

    pub(crate) fn create(&self) -> Result<(), LogError> {
        let Location { storage, path, .. } = &self.location;
        storage.files.fill(&self.slot, storage.open(path, OpenMode::Create)?, |_| true);
        Ok(())
    }

    #[inline]
    pub(crate) fn get(&self, wait: Wait) -> Result<Arc<dyn DiskFile>, LogError> {
        match self.slot.get() {
            Some(file) => Ok(file),
            None => {
                let file = self.location.open(wait)?;
                Ok(self.location.storage.files.fill(&self.slot, file, |_| true))
            }
        }
    }

    /// How often the file has been closed.
    #[inline]
    pub(crate) fn closings(&self) -> u64 {
        self.slot.evictions()
    }
}

/// A file that only grows, and is mapped when it is needed.
pub(crate) struct LazyMapping {
    pub(crate) location: Location,
    slot: Arc<Slot<Mapped>>,
}

impl LazyMapping {
    pub(crate) fn new(location: Location) -> LazyMapping {
        LazyMapping { location, slot: Slot::new() }
    }

    /// Maps at least the first `len` bytes.
    pub(crate) fn get(&self, len: usize, wait: Wait) -> Result<Mapping, LogError> {
        let suffices = |mapping: &Mapped| mapping.as_ref().len() >= len;
        if let Some(mapping) = self.slot.get().filter(|mapping| suffices(&**mapping)) {
            return Ok(mapping);
        }
        let Location { storage, path, .. } = &self.location;
        let mapping = self.location.open(wait)?.map(len).doing("map", path)?;
        Ok(storage.mappings.fill(&self.slot, mapping, suffices))
    }
}
