//! The one file that holds the quorum's state. Every call here blocks.
//!
//! It stays open and is grown with zeros ahead of its frames, so that a write needs neither a
//! descriptor nor free space. Only a rewrite needs them, and a rewrite can be put off.

use std::io::{self, ErrorKind, IoSlice};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use klamm_log::disk::{Disk, DiskFile, OpenMode};
use rustix::io::Errno;

use super::QuorumError;
use super::frame::{self, HEADER_BYTES, PREAMBLE_BYTES, Salt};

pub(super) const FILE_NAME: &str = "metadata.log";
const TEMPORARY_NAME: &str = "metadata.log.tmp";

/// Room that only essential writes may use up.
pub(super) const SPARE_BYTES: usize = 64 << 10;
/// Ordinary writes stop at half of this.
const MAX_FILE_BYTES: usize = 1 << 30;
/// A rewrite is due once the later frames outweigh the first, within these bounds.
const REWRITE_AFTER_BYTES: Range<usize> = 256 << 10..64 << 20;

/// Why the journal did not do something.
#[derive(Clone, Debug)]
pub(super) enum Trouble {
    /// Space or descriptors ran out. Nothing is lost, and it may be tried again.
    Shortage(QuorumError),
    /// What is on the disk is unknown, so the journal must not be used again.
    Fatal(QuorumError),
}

impl Trouble {
    pub(super) fn into_error(self) -> QuorumError {
        let (Trouble::Shortage(error) | Trouble::Fatal(error)) = self;
        error
    }
}

impl From<QuorumError> for Trouble {
    fn from(error: QuorumError) -> Trouble {
        Trouble::Fatal(error)
    }
}

/// A frame's body, with its position in the file.
pub(super) type Frame = (usize, Bytes);

#[derive(Debug)]
pub(super) struct Journal {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
    path: PathBuf,
    file: Arc<dyn DiskFile>,
    salt: Salt,
    /// Where the first frame, which holds the snapshot, ends.
    base: usize,
    /// Where the next frame goes.
    end: usize,
    /// While false, a power cut may bring back the file that this one replaced.
    name_synced: bool,
}

impl Journal {
    /// Opens the journal and gives its frames; none if the folder is empty or missing. Nothing is
    /// written unless `check` accepts the frames.
    pub(super) fn open<T>(
        disk: &Arc<dyn Disk>,
        folder: &Path,
        check: impl FnOnce(Vec<Frame>) -> Result<T, QuorumError>,
    ) -> Result<Option<(Journal, T)>, Trouble> {
        let path = folder.join(FILE_NAME);
        let file = match disk.open(&path, OpenMode::Existing) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                return check_empty(&**disk, folder).map(|()| None);
            }
            file => file.map_err(trouble("open", &path))?,
        };
        let bytes = read_whole(&*file).map_err(trouble("read", &path))?;
        let layout = frame::scan(&path, &bytes)?;
        let frame = |body: &Range<usize>| (body.start - HEADER_BYTES, bytes.slice(body.clone()));
        let checked = check(layout.bodies.iter().map(frame).collect())?;

        let (salt, base, end) = (layout.salt, layout.bodies[0].end, layout.end);
        let (disk, folder, name_synced) = (disk.clone(), folder.to_owned(), layout.sealed);
        let mut journal = Journal { disk, folder, path, file, salt, base, end, name_synced };
        if layout.torn {
            tracing::warn!(path = ?journal.path, position = end, "cutting an unfinished write");
            journal.file.set_size(end as u64).map_err(trouble("cut", &journal.path))?;
        }
        if layout.torn || !layout.sealed {
            // After a failed sync the last frame may be in the cache alone, and count as clean.
            let last = layout.bodies[layout.bodies.len() - 1].start - HEADER_BYTES;
            journal.write(&[&bytes[last..end]], last)?;
            journal.file.sync().map_err(fatal("sync", &journal.path))?;
            journal.sync_name()?;
            journal.seal()?;
        }
        Ok(Some((journal, checked)))
    }

    /// Makes the folder and a journal of one frame in it.
    pub(super) fn create(
        disk: &Arc<dyn Disk>,
        folder: &Path,
        salt: Salt,
        body: &[u8],
    ) -> Result<Journal, Trouble> {
        disk.create_dir(folder).map_err(trouble("create", folder))?;
        let parent = folder.parent().filter(|parent| *parent != Path::new(""));
        sync_dir(&**disk, parent.unwrap_or(Path::new(".")))?;
        let mut journal = Journal::replace(disk, folder, salt, body)?;
        journal.sync_name()?;
        journal.seal()?;
        Ok(journal)
    }

    /// Replaces the journal with one of a single frame. After a shortage it is as it was.
    pub(super) fn rewrite(&mut self, body: &[u8]) -> Result<(), Trouble> {
        *self = Journal::replace(&self.disk, &self.folder, self.salt, body)?;
        match self.sync_name() {
            Ok(()) => self.seal(),
            // Both files say the same until the next write, which tries again.
            Err(Trouble::Shortage(_)) => Ok(()),
            Err(fatal) => Err(fatal),
        }
    }

    pub(super) fn rewrite_is_due(&self) -> bool {
        self.end - self.base > self.base.clamp(REWRITE_AFTER_BYTES.start, REWRITE_AFTER_BYTES.end)
    }

    /// Makes sure that a frame with a body of `bytes` fits, and the spare room too unless the
    /// frame is essential.
    pub(super) fn make_room(&mut self, bytes: usize, essential: bool) -> Result<(), Trouble> {
        self.sync_name()?;
        let needed = self.end + bytes + 2 * HEADER_BYTES;
        self.check_limit(needed, if essential { MAX_FILE_BYTES } else { MAX_FILE_BYTES / 2 })?;
        match self.grow(needed) {
            Err(Trouble::Shortage(_)) if essential => {}
            grown => grown?,
        }
        // A copy-on-write file system needs space even for bytes that the file has.
        self.zero(self.end + HEADER_BYTES..needed)
    }

    /// Tops up the spare room if the disk allows, since a follower's frames come unannounced.
    pub(super) fn keep_spare(&mut self, bytes: usize) -> Result<(), Trouble> {
        let needed = self.end + bytes + 2 * HEADER_BYTES;
        match self.check_limit(needed, MAX_FILE_BYTES).and_then(|()| self.grow(needed)) {
            Err(Trouble::Shortage(_)) => Ok(()),
            grown => grown,
        }
    }

    fn grow(&self, needed: usize) -> Result<(), Trouble> {
        let size = self.file.size().map_err(trouble("measure", &self.path))? as usize;
        if size >= needed + SPARE_BYTES {
            return Ok(());
        }
        self.zero(size.max(self.end + HEADER_BYTES)..needed + 2 * SPARE_BYTES)
    }

    /// Adds a frame durably. After a shortage, the same frame must be tried again.
    pub(super) fn append(&mut self, body: &[u8]) -> Result<(), Trouble> {
        self.sync_name()?;
        let end = self.end + HEADER_BYTES + body.len();
        self.check_limit(end + HEADER_BYTES, MAX_FILE_BYTES)?;
        self.write(&[&self.salt.header(self.end, body), body], self.end)?;
        self.file.sync().map_err(fatal("sync", &self.path))?;
        self.end = end;
        self.seal()
    }

    fn replace(
        disk: &Arc<dyn Disk>,
        folder: &Path,
        salt: Salt,
        body: &[u8],
    ) -> Result<Journal, Trouble> {
        let (temporary, path) = (folder.join(TEMPORARY_NAME), folder.join(FILE_NAME));
        let file = disk.open(&temporary, OpenMode::Overwrite);
        let end = PREAMBLE_BYTES + HEADER_BYTES + body.len();
        let journal = Journal {
            disk: disk.clone(),
            folder: folder.to_owned(),
            file: file.map_err(trouble("create", &temporary))?,
            path: temporary.clone(),
            salt,
            base: end,
            end,
            name_synced: false,
        };
        let fill = || {
            journal.write(&[&salt.preamble(), &salt.header(PREAMBLE_BYTES, body), body], 0)?;
            journal.zero(end..end + 2 * SPARE_BYTES)?;
            journal.file.sync().map_err(fatal("sync", &temporary))?;
            disk.rename(&temporary, &path).map_err(trouble("rename", &temporary))
        };
        // If the leftover cannot be removed, the next rewrite overwrites it.
        fill().inspect_err(|_| drop(disk.remove_file(&temporary)))?;
        Ok(Journal { path, ..journal })
    }

    fn sync_name(&mut self) -> Result<(), Trouble> {
        if !self.name_synced {
            sync_dir(&*self.disk, &self.folder)?;
            self.name_synced = true;
        }
        Ok(())
    }

    /// Needs no sync and no success: without it, the next start only has more to do.
    fn seal(&self) -> Result<(), Trouble> {
        match self.write(&[&self.salt.header(self.end, &[])], self.end) {
            Err(Trouble::Shortage(_)) => Ok(()),
            sealed => sealed,
        }
    }

    fn check_limit(&self, bytes: usize, limit_bytes: usize) -> Result<(), Trouble> {
        if bytes + 2 * SPARE_BYTES > limit_bytes {
            let cause = format!("it has reached its limit of {limit_bytes} bytes");
            return Err(trouble("grow", &self.path)(io::Error::new(
                ErrorKind::FileTooLarge,
                cause,
            )));
        }
        Ok(())
    }

    fn zero(&self, range: Range<usize>) -> Result<(), Trouble> {
        self.write(&[&vec![0; range.len()]], range.start)
    }

    fn write(&self, parts: &[&[u8]], position: usize) -> Result<(), Trouble> {
        let slices: Vec<IoSlice<'_>> = parts.iter().map(|part| IoSlice::new(part)).collect();
        self.file.write_at(&slices, position as u64).map_err(trouble("write", &self.path))
    }
}

fn read_whole(file: &dyn DiskFile) -> io::Result<Bytes> {
    let size = file.size()?;
    if size > MAX_FILE_BYTES as u64 {
        return Err(io::Error::other(format!("it is over the limit of {MAX_FILE_BYTES} bytes")));
    }
    let mut bytes = vec![0; size as usize];
    file.read_at(&mut bytes, 0)?;
    Ok(bytes.into())
}

/// Founding a cluster among files that are not ours could hide the loss of another.
fn check_empty(disk: &dyn Disk, folder: &Path) -> Result<(), Trouble> {
    let entries = match disk.list(folder) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(()),
        entries => entries.map_err(trouble("list", folder))?,
    };
    let harmless =
        |name: &str| name.starts_with('.') || matches!(name, TEMPORARY_NAME | "lost+found");
    match entries.into_iter().find(|entry| !harmless(&entry.name)) {
        Some(entry) => {
            Err(QuorumError::NotEmpty { folder: folder.into(), name: entry.name }.into())
        }
        None => Ok(()),
    }
}

fn sync_dir(disk: &dyn Disk, path: &Path) -> Result<(), Trouble> {
    disk.sync_dir(path).map_err(|cause| {
        // Without a descriptor the sync was never begun, so trying again is not a retry.
        if lacks_descriptors(&cause) {
            trouble("open", path)(cause)
        } else {
            fatal("sync", path)(cause)
        }
    })
}

fn lacks_descriptors(cause: &io::Error) -> bool {
    matches!(Errno::from_io_error(cause), Some(Errno::MFILE | Errno::NFILE))
}

fn fatal(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Trouble {
    move |cause| QuorumError::Disk { action, path: path.to_owned(), cause: cause.into() }.into()
}

fn trouble(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Trouble {
    move |cause| {
        use ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        let full = matches!(cause.kind(), StorageFull | QuotaExceeded | FileTooLarge);
        let passes = full || lacks_descriptors(&cause);
        let failure = fatal(action, path)(cause);
        if passes { Trouble::Shortage(failure.into_error()) } else { failure }
    }
}
