//! A process's folder: `{state dir}/{application}/{n}`, with the lowest number that is not locked.

use std::fs::{self, File, TryLockError};
use std::io::{self, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use klamm_client::{Error, ErrorKind};

use crate::state::{Disk, Shelf, StoreSpec};

const VERSION: &str = "0";
const MAX_PROCESSES: usize = 1024;
/// A shelf that has not been written for this long is of a task that has gone elsewhere, or is idle.
const ABANDONED_MS: i64 = 7 * 24 * 3_600_000;

pub(super) struct Directory {
    /// Lasts as long as the folder, so that a restart fences the transactions of the run before.
    pub(super) process_id: String,
    /// None if every store is in memory.
    pub(super) disk: Option<Disk>,
    _lock: File,
}

impl Directory {
    pub(super) fn open(root: &Path, needs_disk: bool, now: i64) -> Result<Directory, Error> {
        let failed = |cause: io::Error| {
            let message = format!("the state directory {root:?} cannot be used: {cause}");
            Error::new(ErrorKind::Storage, message)
        };
        for number in 0..MAX_PROCESSES {
            let folder = root.join(number.to_string());
            fs::create_dir_all(&folder).map_err(failed)?;
            let mut file = File::options();
            let file = file.read(true).write(true).create(true).truncate(false);
            let mut file = file.open(folder.join("process.properties")).map_err(failed)?;
            match file.try_lock() {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => continue,
                Err(TryLockError::Error(cause)) => return Err(failed(cause)),
            }
            let process_id = identify(&mut file).map_err(failed)?;
            let disk = needs_disk.then(|| Disk::open(&folder.join("state"))).transpose()?;
            if let Some(disk) = &disk {
                for (store, partition, checkpoint) in disk.holdings()? {
                    if now.saturating_sub(checkpoint.as_of) > ABANDONED_MS {
                        disk.shelf(&store, partition)?.wipe()?;
                    }
                }
            }
            return Ok(Directory { process_id, disk, _lock: file });
        }
        Err(failed(io::Error::other(format!("{MAX_PROCESSES} processes use it already"))))
    }

    pub(super) fn shelf(&self, spec: &StoreSpec, partition: i32) -> Result<Arc<Shelf>, Error> {
        Ok(Arc::new(match self.disk.as_ref().filter(|_| spec.is_on_disk) {
            Some(disk) => disk.shelf(&spec.name, partition)?,
            None => Shelf::in_memory(),
        }))
    }
}

/// Reads the process's id, or gives it one.
fn identify(file: &mut File) -> io::Result<String> {
    let entries = klamm_properties::read(&*file).map_err(io::Error::other)?;
    if entries.is_empty() {
        let id = format!("{:032x}", rand::random::<u128>());
        file.rewind()?;
        file.write_all(format!("version={VERSION}\nprocess.id={id}\n").as_bytes())?;
        return file.sync_all().map(|()| id);
    }
    let get = |key: &str| entries.iter().rfind(|(name, _)| name == key).map(|(_, it)| it.trim());
    let is_id = |id: &&str| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    match (get("version"), get("process.id").filter(is_id)) {
        (Some(VERSION), Some(id)) => Ok(id.to_owned()),
        (Some(VERSION) | None, _) => Err(io::Error::other("its process.properties is damaged")),
        (Some(version), _) => Err(io::Error::other(format!(
            "it has version {version:?}, from a newer release, and this one reads {VERSION}"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_process_gets_a_folder_whose_id_lasts() {
        let root = tempfile::tempdir().unwrap();
        let open = || Directory::open(root.path(), false, 0).unwrap();
        let (first, second) = (open(), open());
        let id = first.process_id.clone();
        assert_ne!(id, second.process_id);
        drop(first);
        assert_eq!(open().process_id, id);
    }

    #[test]
    fn a_newer_or_damaged_folder_is_refused() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("0")).unwrap();
        let open = |text: &str| {
            fs::write(root.path().join("0/process.properties"), text).unwrap();
            Directory::open(root.path(), false, 0)
                .map(|it| it.process_id)
                .map_err(|e| e.to_string())
        };
        assert!(open("version=1\n").unwrap_err().contains("from a newer release"));
        assert!(open("version=0\nprocess.id=../x\n").unwrap_err().contains("is damaged"));
        let id = "a".repeat(32);
        assert_eq!(open(&format!("\u{feff}version = 0 \r\nprocess.id={id} \r\n")), Ok(id));
    }
}
