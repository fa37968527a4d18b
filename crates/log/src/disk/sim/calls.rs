//! The simulated disk as the code under test sees it: each call, with the faults that it can meet.

use std::fmt::{self, Debug};
use std::fs::File;
use std::io::{self, ErrorKind, IoSlice};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rand::RngExt;
use rustix::io::Errno;

use super::tree::SharedContent;
use super::{Handle, Prefix, SimDisk, State};
use crate::disk::{Disk, DiskFile, Entry, Mapping, OpenMode, Space};

/// The size reported for a disk that has no capacity set.
const UNLIMITED_BYTES: u64 = 1 << 40;

impl SimDisk {
    /// Runs one operation, first hanging if `may_hang` is a hung path. `work` is told whether the
    /// process dies during it; at a death it is as likely not to run at all.
    fn call<T>(
        &self,
        may_hang: Option<&Path>,
        work: impl FnOnce(&mut State, bool) -> io::Result<T>,
    ) -> io::Result<T> {
        let dead = || io::Error::other("the simulated process has died");
        let mut state = self.shared.state.lock();
        let life = self.life.unwrap_or(state.life);
        if let Some(path) = may_hang.filter(|path| state.is_hung(path)) {
            state.hanging.push(path.to_owned());
            self.shared.changed.notify_all();
            self.shared.changed.wait_while(&mut state, |now| now.life == life && now.is_hung(path));
            let index = state.hanging.iter().position(|other| other == path);
            state.hanging.swap_remove(index.expect("pushed above"));
        }
        if state.life != life {
            return Err(dead());
        }
        let number = state.operations;
        state.operations += 1;
        match state.crash_at {
            Some(at) if number >= at => {
                if number == at && state.rng.random() {
                    let _ = work(&mut state, true);
                }
                Err(dead())
            }
            _ => work(&mut state, false),
        }
    }

    fn open_file(&self, path: &Path, mode: OpenMode, is_lock: bool) -> io::Result<SimFile> {
        // The file is built outside the call, because dropping one takes the state's lock.
        let (id, life, content) = self.call(None, |state, _| {
            if state.handles.len() >= state.max_handles {
                return Err(Errno::MFILE.into());
            }
            let content = match state.tree.file(path, false) {
                Err(error) if error.kind() == ErrorKind::NotFound && mode != OpenMode::Existing => {
                    state.need_room()?;
                    state.tree.file(path, true)?
                }
                other => other?,
            };
            let locks_it = |other: &Handle| other.is_lock && Arc::ptr_eq(&other.content, &content);
            if is_lock && state.handles.values().any(locks_it) {
                return Err(ErrorKind::WouldBlock.into());
            }
            if mode == OpenMode::Overwrite {
                content.lock().resize(0);
            }
            state.handles.insert(state.operations, Handle { content: content.clone(), is_lock });
            Ok((state.operations, state.life, content))
        })?;
        let disk = Self { shared: self.shared.clone(), life: Some(life) };
        Ok(SimFile { disk, id, path: path.to_owned(), content })
    }
}

impl State {
    fn need_room(&self) -> io::Result<()> {
        if self.free_bytes() == 0 { Err(Errno::NOSPC.into()) } else { Ok(()) }
    }

    fn begin_sync(&mut self, path: &Path) -> io::Result<()> {
        self.syncs += 1;
        if take_fault(&mut self.failing_syncs, path) { Err(Errno::IO.into()) } else { Ok(()) }
    }
}

fn take_fault(faults: &mut Vec<Prefix>, path: &Path) -> bool {
    faults.iter().position(|prefix| prefix.covers(path)).map(|at| faults.remove(at)).is_some()
}

impl Disk for SimDisk {
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Arc<dyn DiskFile>> {
        Ok(Arc::new(self.open_file(path, mode, false)?))
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Debug + Send + Sync>> {
        Ok(Box::new(self.open_file(path, OpenMode::Create, true)?))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.call(None, |state, _| {
            if state.need_room().is_err() && state.tree.list(path).is_err() {
                return Err(Errno::NOSPC.into());
            }
            state.tree.create_dir(path)
        })
    }

    fn list(&self, path: &Path) -> io::Result<Vec<Entry>> {
        self.call(None, |state, _| state.tree.list(path))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call(None, |state, _| state.tree.rename(from, to))
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.call(None, |state, _| state.tree.remove_file(path))
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        self.call(None, |state, dying| {
            state.tree.remove_dir(path, &mut || !dying || state.rng.random())
        })
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        self.call(Some(path), |state, _| {
            state.begin_sync(path)?;
            state.tree.sync_dir(path)
        })
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        self.call(None, |state, _| {
            state.tree.list(path).map(drop).or_else(|_| state.tree.file(path, false).map(drop))?;
            let total_bytes = state.capacity_bytes.unwrap_or(UNLIMITED_BYTES);
            Ok(Space { total_bytes, usable_bytes: total_bytes.saturating_sub(state.used_bytes()) })
        })
    }
}

struct SimFile {
    disk: SimDisk,
    id: u64,
    path: PathBuf,
    content: SharedContent,
}

impl SimFile {
    fn range(&self, position: u64, len: usize) -> io::Result<Range<usize>> {
        match position.checked_add(len as u64) {
            _ if len == 0 => Ok(0..0),
            Some(end) if end <= self.len() => Ok(position as usize..end as usize),
            _ => Err(ErrorKind::UnexpectedEof.into()),
        }
    }

    fn len(&self) -> u64 {
        self.content.lock().len() as u64
    }

    fn read(&self, buffer: &mut [u8], position: u64, may_wait: bool) -> io::Result<()> {
        self.disk.call(None, |state, _| {
            let range = self.range(position, buffer.len())?;
            let mut content = self.content.lock();
            match state.cold_spell {
                Some(spell) if may_wait => content.warm(&range, spell),
                Some(spell) if !content.is_warm(&range, spell) => return Err(Errno::AGAIN.into()),
                _ => {}
            }
            buffer.copy_from_slice(&content.bytes()[range]);
            state.bytes_read += buffer.len() as u64;
            Ok(())
        })
    }
}

impl DiskFile for SimFile {
    fn size(&self) -> io::Result<u64> {
        self.disk.call(None, |_, _| Ok(self.len()))
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        self.read(buffer, position, true)
    }

    fn read_cached_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        self.read(buffer, position, false)
    }

    fn write_at(&self, slices: &[IoSlice<'_>], position: u64) -> io::Result<()> {
        self.disk.call(Some(&self.path), |state, dying| {
            let bytes = slices.iter().map(|slice| &**slice).collect::<Vec<_>>().concat();
            let fails = take_fault(&mut state.failing_writes, &self.path);
            let room = self.len().saturating_add(state.free_bytes()).saturating_sub(position);
            let mut len = room.min(bytes.len() as u64) as usize;
            if fails || dying {
                len = state.rng.random_range(0..=len);
            }
            self.content.lock().write(&bytes[..len], position as usize);
            if fails {
                return Err(Errno::IO.into());
            }
            if len < bytes.len() { Err(Errno::NOSPC.into()) } else { Ok(()) }
        })
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.disk.call(Some(&self.path), |state, _| {
            if size.saturating_sub(self.len()) > state.free_bytes() {
                return Err(Errno::NOSPC.into());
            }
            self.content.lock().resize(size as usize);
            Ok(())
        })
    }

    fn allocate(&self, size: u64) -> io::Result<()> {
        self.set_size(size.max(self.len()))
    }

    fn sync(&self) -> io::Result<()> {
        self.disk.call(Some(&self.path), |state, _| {
            let mut content = self.content.lock();
            state.begin_sync(&self.path).inspect_err(|_| content.fail_sync())?;
            content.sync();
            Ok(())
        })
    }

    fn map(&self, len: usize) -> io::Result<Mapping> {
        self.disk.call(None, |_, _| {
            let range = self.range(0, len)?;
            Ok(Arc::new(self.content.lock().bytes()[range].to_vec()) as Mapping)
        })
    }

    fn as_os_file(&self) -> Option<&File> {
        None
    }
}

impl Drop for SimFile {
    fn drop(&mut self) {
        self.disk.shared.state.lock().handles.remove(&self.id);
    }
}

impl Debug for SimFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("SimFile").field(&self.path).finish()
    }
}
