//! Knowing when a broker has let go of its directory.
//!
//! A broker's threads wind down in the background. A process that dies has no such afterlife, so a
//! restart, and the removal of the directory, must wait for them.

use std::convert::Infallible;
use std::fmt::Debug;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use klamm_log::disk::{Disk, DiskFile, Entry, OpenMode, OsDisk, Space};

use crate::ClusterError;

const RETURN_TIME: Duration = Duration::from_secs(60);

/// The operating system's disk, and the means to wait until it and all its locks are dropped.
pub(crate) fn lend() -> (Arc<dyn Disk>, Loan) {
    let (held, returned) = mpsc::channel();
    (Arc::new(LentDisk(held)), Loan(returned))
}

pub(crate) struct Loan(mpsc::Receiver<Infallible>);

impl Loan {
    /// Blocks.
    pub(crate) fn wait_for_return(self) -> Result<(), ClusterError> {
        match self.0.recv_timeout(RETURN_TIME) {
            Err(mpsc::RecvTimeoutError::Disconnected) => Ok(()),
            Err(mpsc::RecvTimeoutError::Timeout) => Err(ClusterError(format!(
                "a test broker still uses its directory {RETURN_TIME:?} after it ended"
            ))),
        }
    }
}

#[derive(Debug)]
struct LentDisk(mpsc::Sender<Infallible>);

impl Disk for LentDisk {
    fn lock(&self, path: &Path) -> io::Result<Box<dyn Debug + Send + Sync>> {
        Ok(Box::new((OsDisk.lock(path)?, self.0.clone())))
    }

    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Arc<dyn DiskFile>> {
        OsDisk.open(path, mode)
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        OsDisk.create_dir(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<Entry>> {
        OsDisk.list(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        OsDisk.rename(from, to)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        OsDisk.remove_file(path)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        OsDisk.remove_dir(path)
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        OsDisk.sync_dir(path)
    }

    fn sync_many(&self, files: &[PathBuf], directories: &[PathBuf]) -> io::Result<()> {
        OsDisk.sync_many(files, directories)
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        OsDisk.space(path)
    }
}
