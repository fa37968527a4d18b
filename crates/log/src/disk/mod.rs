//! The seam between storage and the operating system, so that a test can hand in a simulated disk.
//!
//! Every call blocks, except [`DiskFile::read_cached_at`]. Nothing is durable until it is synced:
//! a file's bytes by [`DiskFile::sync`], its name by [`Disk::sync_dir`] on its directory.

#[cfg(test)]
mod conformance;
mod os;
#[cfg(any(test, feature = "sim"))]
mod sim;

use std::fmt::Debug;
use std::fs::File;
use std::io::{self, IoSlice};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use os::OsDisk;
#[cfg(any(test, feature = "sim"))]
pub use sim::SimDisk;

/// A file system.
pub trait Disk: Debug + Send + Sync + 'static {
    /// Opens a file for reading and writing.
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Arc<dyn DiskFile>>;

    /// Takes an exclusive lock on a file, creating it if need be, until the result is dropped or
    /// the process dies. Fails with `WouldBlock` if somebody holds it.
    fn lock(&self, path: &Path) -> io::Result<Box<dyn Debug + Send + Sync>>;

    /// Creates a directory and any missing parents. One that exists is no error.
    fn create_dir(&self, path: &Path) -> io::Result<()>;

    /// A directory's entries, sorted by name.
    fn list(&self, path: &Path) -> io::Result<Vec<Entry>>;

    /// Moves a file or directory in one step, replacing a file at `to`.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file. Handles and mappings that are open keep working.
    fn remove_file(&self, path: &Path) -> io::Result<()>;

    /// Removes a directory and all that is in it.
    fn remove_dir(&self, path: &Path) -> io::Result<()>;

    /// Makes the creations, renames and removals in a directory durable.
    fn sync_dir(&self, path: &Path) -> io::Result<()>;

    /// Syncs many files and directories of one volume, for less than a call each would cost.
    fn sync_many(&self, files: &[PathBuf], directories: &[PathBuf]) -> io::Result<()> {
        files.iter().try_for_each(|file| self.open(file, OpenMode::Existing)?.sync())?;
        directories.iter().try_for_each(|directory| self.sync_dir(directory))
    }

    /// The size of the volume that holds `path`.
    fn space(&self, path: &Path) -> io::Result<Space>;
}

/// An open file.
pub trait DiskFile: Debug + Send + Sync + 'static {
    /// The file's length in bytes.
    fn size(&self) -> io::Result<u64>;

    /// Fills `buffer` from `position`, or fails with `UnexpectedEof`.
    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()>;

    /// As [`read_at`](Self::read_at), but fails with `WouldBlock` where it would wait for the
    /// device. A system that cannot tell reads as usual.
    fn read_cached_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()>;

    /// Writes all of `slices` from `position`. After an error any prefix may have been written.
    fn write_at(&self, slices: &[IoSlice<'_>], position: u64) -> io::Result<()>;

    /// Cuts or extends the file. Never cut bytes that a mapping or a reader may be using.
    fn set_size(&self, size: u64) -> io::Result<()>;

    /// Extends the file with zeros to at least `size` bytes that really take up room on the volume.
    fn allocate(&self, size: u64) -> io::Result<()> {
        write_zeros(self, size)
    }

    /// Makes the file's bytes and length durable. After an error they may be lost, whatever a
    /// later call says, so a failed sync must never be retried.
    fn sync(&self) -> io::Result<()>;

    /// Maps the first `len` bytes for reading. They must exist and must not change while mapped.
    /// The mapping holds no file descriptor.
    fn map(&self, len: usize) -> io::Result<Mapping>;

    /// The operating system's file, for `sendfile`; none on a simulated disk.
    fn as_os_file(&self) -> Option<&File>;
}

/// Read-only bytes of a file.
pub type Mapping = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// What [`Disk::open`] does about a file that is or is not there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenMode {
    /// Fails with `NotFound` if it is missing.
    Existing,
    /// Creates it if it is missing, and keeps its bytes if not.
    Create,
    /// Creates it if it is missing, and empties it if not.
    Overwrite,
}

/// A name in a directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    /// A file's length in bytes; none for a directory.
    pub size: Option<u64>,
}

/// A volume's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Space {
    pub total_bytes: u64,
    pub usable_bytes: u64,
}

/// Reads a small file whole. One longer than `limit_bytes` fails with `FileTooLarge`.
pub fn read_file(disk: &dyn Disk, path: &Path, limit_bytes: u64) -> io::Result<Vec<u8>> {
    let file = disk.open(path, OpenMode::Existing)?;
    let size = file.size()?;
    if size > limit_bytes {
        let cause = format!("{size} bytes is more than the limit of {limit_bytes}");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
    }
    let mut bytes = vec![0; size as usize];
    file.read_at(&mut bytes, 0)?;
    Ok(bytes)
}

/// Replaces a small file durably, by way of `<name>.tmp`: a crash leaves the old bytes or the new.
pub fn replace_file(disk: &dyn Disk, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let temporary = path.with_added_extension("tmp");
    let file = disk.open(&temporary, OpenMode::Overwrite)?;
    file.write_at(&[IoSlice::new(bytes)], 0)?;
    file.sync()?;
    disk.rename(&temporary, path)?;
    disk.sync_dir(path.parent().unwrap_or(Path::new(".")))
}

/// Extends a file to `size` bytes the slow way, which every file system has.
fn write_zeros(file: &(impl DiskFile + ?Sized), size: u64) -> io::Result<()> {
    let zeros = vec![0; 256 * 1024];
    (file.size()?..size).step_by(zeros.len()).try_for_each(|position| {
        let len = (size - position).min(zeros.len() as u64) as usize;
        file.write_at(&[IoSlice::new(&zeros[..len])], position)
    })
}

/// Whether an error only says that the volume, or the user's share of it, is full. That passes.
pub fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}
