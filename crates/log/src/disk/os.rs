//! The real file system, on Linux and macOS.

use std::fmt::Debug;
use std::fs::{self, File};
use std::io::{self, ErrorKind, IoSlice};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::io::{Errno, retry_on_intr};

use super::{Disk, DiskFile, Entry, Mapping, OpenMode, Space};

/// The most slices that one system call takes (`IOV_MAX`).
const MAX_SLICES: usize = 1024;
/// From here on, a flush for each file costs more than writing out whatever else the volume has.
#[cfg(target_os = "linux")]
const FILES_FOR_VOLUME_SYNC: usize = 512;

/// The operating system's file system.
#[derive(Clone, Copy, Debug, Default)]
pub struct OsDisk;

impl Disk for OsDisk {
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Arc<dyn DiskFile>> {
        Ok(Arc::new(OsFile(open(path, mode)?)))
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Debug + Send + Sync>> {
        let file = open(path, OpenMode::Create)?;
        file.try_lock()?;
        Ok(Box::new(Lock(file)))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(directory(path))? {
            let entry = entry?;
            // A link counts as what it points to, or as a file if that is missing.
            let metadata = match fs::metadata(entry.path()).or_else(|_| entry.metadata()) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue, // Just removed.
                other => other?,
            };
            let name = entry.file_name().to_string_lossy().into_owned();
            entries.push(Entry { name, size: (!metadata.is_dir()).then_some(metadata.len()) });
        }
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir_all(path)
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        sync_through(&File::open(directory(path))?, File::sync_all)
    }

    fn sync_many(&self, files: &[PathBuf], directories: &[PathBuf]) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        if files.len() >= FILES_FOR_VOLUME_SYNC {
            let volume = File::open(&files[0])?;
            // Its error may be about any file on the volume, but a second sync would not tell.
            if has_sound_volume_sync(&volume) {
                return Ok(rustix::fs::syncfs(&volume)?);
            }
        }
        // Starts every write first, so that the syncs share one commit of the journal.
        #[cfg(target_os = "linux")]
        for path in files {
            let _ = rustix::fs::fadvise(File::open(path)?, 0, None, rustix::fs::Advice::DontNeed);
        }
        let mut last = None;
        for path in files.iter().chain(directories) {
            let file = File::open(directory(path))?;
            retry_on_intr(|| rustix::fs::fsync(&file))?;
            last = Some(file);
        }
        // On macOS that only reached the drive's cache, and one flush empties it for all.
        match last {
            Some(file) if cfg!(target_vendor = "apple") => sync_through(&file, File::sync_all),
            _ => Ok(()),
        }
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        let volume = rustix::fs::statvfs(directory(path))?;
        Ok(Space {
            total_bytes: volume.f_blocks.saturating_mul(volume.f_frsize),
            usable_bytes: volume.f_bavail.saturating_mul(volume.f_frsize),
        })
    }
}

fn open(path: &Path, mode: OpenMode) -> io::Result<File> {
    let (create, truncate) = (mode != OpenMode::Existing, mode == OpenMode::Overwrite);
    File::options().read(true).write(true).create(create).truncate(truncate).open(path)
}

/// The parent of a bare name is the empty path, which the system does not take for `.`.
fn directory(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

/// Before Linux 5.17 `syncfs` kept some errors to itself, and on some file systems it does nothing.
#[cfg(target_os = "linux")]
fn has_sound_volume_sync(file: &File) -> bool {
    const EXT4_XFS_AND_BTRFS: [u32; 3] = [0xef53, 0x5846_5342, 0x9123_683e];
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let mut numbers = release.split(['.', '-']).map(|number| number.parse::<u32>().ok());
    (numbers.next().flatten(), numbers.next().flatten()) >= (Some(5), Some(17))
        && rustix::fs::fstatfs(file)
            .is_ok_and(|volume| EXT4_XFS_AND_BTRFS.contains(&(volume.f_type as u32)))
}

/// Syncs through the drive's cache. On macOS the standard library does so with `F_FULLFSYNC`,
/// which network and virtual volumes refuse outright; `fsync` is the most that they offer.
fn sync_through(file: &File, sync: fn(&File) -> io::Result<()>) -> io::Result<()> {
    sync(file).or_else(|error| match Errno::from_io_error(&error) {
        Some(Errno::NOTSUP | Errno::NOTTY | Errno::INVAL) if cfg!(target_vendor = "apple") => {
            Ok(retry_on_intr(|| rustix::fs::fsync(file))?)
        }
        _ => Err(error),
    })
}

#[derive(Debug)]
struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child that is being spawned shares the descriptor for a moment.
        let _ = self.0.unlock();
    }
}

#[derive(Debug)]
struct OsFile(File);

impl DiskFile for OsFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        self.0.read_exact_at(buffer, position)
    }

    #[cfg(target_os = "linux")]
    fn read_cached_at(&self, mut buffer: &mut [u8], mut position: u64) -> io::Result<()> {
        use rustix::io::{ReadWriteFlags, preadv2};
        while !buffer.is_empty() {
            let slices = &mut [io::IoSliceMut::new(buffer)];
            match retry_on_intr(|| preadv2(&self.0, slices, position, ReadWriteFlags::NOWAIT)) {
                // Linux 5.9 and 5.10 can return 0 before the end, so a plain read decides. The
                // errors come from a kernel, file system or sandbox that lacks the flag.
                Ok(0) | Err(Errno::OPNOTSUPP | Errno::NOSYS | Errno::INVAL | Errno::PERM) => {
                    return self.read_at(buffer, position);
                }
                Ok(read) => {
                    buffer = &mut buffer[read..];
                    position += read as u64;
                }
                Err(errno) => return Err(errno.into()),
            }
        }
        Ok(())
    }

    #[cfg(not(target_os = "linux"))]
    fn read_cached_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        self.read_at(buffer, position)
    }

    fn write_at(&self, slices: &[IoSlice<'_>], mut position: u64) -> io::Result<()> {
        if let [slice] = slices {
            return self.0.write_all_at(slice, position);
        }
        for slices in slices.chunks(MAX_SLICES) {
            let mut written = retry_on_intr(|| rustix::io::pwritev(&self.0, slices, position))?;
            // A short write is rare, and usually means that the next one will say why.
            for slice in slices {
                let done = written.min(slice.len());
                self.0.write_all_at(&slice[done..], position + done as u64)?;
                written -= done;
                position += slice.len() as u64;
            }
        }
        Ok(())
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.0.set_len(size)
    }

    fn allocate(&self, size: u64) -> io::Result<()> {
        if size <= self.size()? {
            return Ok(());
        }
        let flags = rustix::fs::FallocateFlags::empty();
        match retry_on_intr(|| rustix::fs::fallocate(&self.0, flags, 0, size)) {
            Err(errno @ (Errno::NOSPC | Errno::DQUOT)) => Err(errno.into()),
            Err(_) => super::write_zeros(self, size),
            Ok(()) => Ok(()),
        }
    }

    fn sync(&self) -> io::Result<()> {
        sync_through(&self.0, File::sync_data)
    }

    #[allow(unsafe_code)]
    fn map(&self, len: usize) -> io::Result<Mapping> {
        if len as u64 > self.size()? {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        if len == 0 {
            return Ok(Arc::new([0u8; 0]));
        }
        // SAFETY: the bytes exist, the caller promises not to change or cut them while they are
        // mapped, and the data directory's lock keeps other nodes out.
        Ok(Arc::new(unsafe { memmap2::MmapOptions::new().len(len).map(&self.0)? }))
    }

    fn as_os_file(&self) -> Option<&File> {
        Some(&self.0)
    }
}
