//! A broker process, whichever kind it is.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::daemon::Daemon;

/// A running broker. Dropping it kills it and deletes its data; its log stays.
#[derive(Debug)]
pub(crate) struct Broker {
    address: SocketAddr,
    process: Daemon,
    home: TempDir,
    /// Ends after the broker, which needs it to the last.
    pub(super) zookeeper: Option<Box<Broker>>,
}

impl Broker {
    /// Starts `command`, and waits until `ready`, which is given its output, finds its address.
    pub(super) fn start(
        name: &str,
        mut command: Command,
        home: TempDir,
        ready: impl FnMut(&str) -> Option<SocketAddr>,
    ) -> Result<Broker> {
        let mut process = Daemon::spawn(name, &mut command, &log_file(name, &home)?)?;
        let address = process.until_ready(ready)?;
        Ok(Broker { address, process, home, zookeeper: None })
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    pub(crate) fn pid(&self) -> u32 {
        self.process.pid()
    }

    /// The folder that holds the partitions' folders.
    pub(crate) fn data_dir(&self) -> PathBuf {
        data_dir(&self.home)
    }

    /// The file that receives the broker's standard output and error.
    pub(crate) fn log(&self) -> &Path {
        self.process.log()
    }

    pub(crate) fn has_ended(&mut self) -> Result<bool> {
        Ok(self.process.ensure_running().is_err())
    }

    /// Sends SIGTERM and waits for a clean end. The data stays until the broker is dropped.
    pub(crate) fn stop(&mut self) -> Result<()> {
        self.process.stop()
    }
}

/// A temporary folder for one broker. It is under `target/`, as the system's own may be in memory.
pub(super) fn new_home() -> Result<TempDir> {
    Ok(tempfile::Builder::new().prefix("").tempdir_in(super::folder("brokers")?)?)
}

pub(super) fn data_dir(home: &TempDir) -> PathBuf {
    home.path().join("data")
}

/// Where the output of the process that lives in `home` goes, and stays.
pub(super) fn log_file(name: &str, home: &TempDir) -> Result<PathBuf> {
    let unique = home.path().file_name().context("a temporary folder has a name")?;
    Ok(super::folder("logs")?.join(format!("{name}-{}.log", unique.display())))
}

/// The `.log` files in a partition's folder, oldest first.
pub(crate) fn segments(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().with_context(|| format!("reading {}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "log"));
    paths.sort();
    Ok(paths)
}
