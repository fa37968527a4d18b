//! A broker process, whichever kind it is.

use std::fs::File;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// How long a broker may take to start or to stop.
const PATIENCE: Duration = Duration::from_secs(180);

/// A running broker. Dropping it kills it and deletes its data; its log stays.
#[derive(Debug)]
pub(crate) struct Broker {
    address: SocketAddr,
    process: Process,
    home: TempDir,
    /// Ends after the broker, which needs it to the last.
    pub(super) zookeeper: Option<Box<Broker>>,
}

impl Broker {
    /// Starts `command`, and waits until `ready`, which is given the log's path, finds its address.
    pub(super) fn start(
        name: &str,
        mut command: Command,
        home: TempDir,
        mut ready: impl FnMut(&Path) -> Option<SocketAddr>,
    ) -> Result<Broker> {
        let unique = home.path().file_name().context("a temporary folder has a name")?;
        let log = super::folder("logs")?.join(format!("{name}-{}.log", unique.display()));
        let file = File::create(&log)?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        let child = command.spawn().with_context(|| format!("starting {command:?}"))?;
        let mut process = Process { child, log };

        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some(address) = ready(&process.log) {
                return Ok(Broker { address, process, home, zookeeper: None });
            }
            if let Some(status) = process.child.try_wait()? {
                bail!("{name} ended while starting ({status}){}", process.last_words());
            }
            ensure!(Instant::now() < deadline, "{name} did not start{}", process.last_words());
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    pub(crate) fn pid(&self) -> u32 {
        self.process.child.id()
    }

    /// The folder that holds the partitions' folders.
    pub(crate) fn data_dir(&self) -> PathBuf {
        data_dir(&self.home)
    }

    /// The file that receives the broker's standard output and error.
    pub(crate) fn log(&self) -> &Path {
        &self.process.log
    }

    pub(crate) fn has_ended(&mut self) -> Result<bool> {
        Ok(self.process.child.try_wait()?.is_some())
    }

    /// Sends SIGTERM and waits for a clean end. The data stays until the broker is dropped.
    pub(crate) fn stop(&mut self) -> Result<()> {
        if let Some(status) = self.process.child.try_wait()? {
            bail!("the broker had ended by itself ({status}){}", self.process.last_words());
        }
        let pid = Pid::from_raw(self.pid().try_into()?).context("a process id is not 0")?;
        kill_process(pid, Signal::TERM)?;
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            if let Some(status) = self.process.child.try_wait()? {
                // A JVM reports the signal even after it has shut down in good order.
                let clean = status.success() || status.code() == Some(128 + Signal::TERM.as_raw());
                ensure!(clean, "the broker ended with {status}{}", self.process.last_words());
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        bail!("the broker did not stop{}", self.process.last_words())
    }
}

/// A temporary folder for one broker. It is under `target/`, as the system's own may be in memory.
pub(super) fn new_home() -> Result<TempDir> {
    Ok(tempfile::Builder::new().prefix("").tempdir_in(super::folder("brokers")?)?)
}

pub(super) fn data_dir(home: &TempDir) -> PathBuf {
    home.path().join("data")
}

#[derive(Debug)]
struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    fn last_words(&self) -> String {
        let log = std::fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<&str> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(30)..].join("\n");
        format!("; {} ends:\n{tail}", self.log.display())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // These fail only if the process has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
