//! A server's process, with its output in a file.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};

/// How long a server may take to start or to stop.
const PATIENCE: Duration = Duration::from_secs(180);

/// Dropping it kills the process.
#[derive(Debug)]
pub(super) struct Daemon {
    name: String,
    child: Child,
    log: PathBuf,
    /// Where this process's output starts, after that of its predecessors.
    log_start: u64,
}

impl Daemon {
    pub(super) fn spawn(name: &str, command: &mut Command, log: &Path) -> Result<Daemon> {
        let file = File::options().create(true).append(true).open(log)?;
        let log_start = file.metadata()?.len();
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        let child = command.spawn().with_context(|| format!("starting {command:?}"))?;
        Ok(Daemon { name: name.to_owned(), child, log: log.to_owned(), log_start })
    }

    /// Waits until `ready`, which is given the output so far, finds something.
    pub(super) fn until_ready<T>(&mut self, mut ready: impl FnMut(&str) -> Option<T>) -> Result<T> {
        let started = Instant::now();
        loop {
            if let Some(found) = ready(&self.output()?) {
                return Ok(found);
            }
            self.ensure_running()?;
            let waited = started.elapsed();
            ensure!(waited < PATIENCE, "{} did not start{}", self.name, self.last_words());
            // Short enough not to matter to a measured start.
            std::thread::sleep((waited / 200).max(Duration::from_millis(1)));
        }
    }

    pub(super) fn pid(&self) -> u32 {
        self.child.id()
    }

    pub(super) fn log(&self) -> &Path {
        &self.log
    }

    pub(super) fn ensure_running(&mut self) -> Result<()> {
        match self.child.try_wait()? {
            Some(status) => bail!("{} ended by itself ({status}){}", self.name, self.last_words()),
            None => Ok(()),
        }
    }

    pub(super) fn signal(&mut self, signal: Signal) -> Result<()> {
        self.ensure_running()?;
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    /// Sends SIGTERM and waits for a clean end.
    pub(super) fn stop(&mut self) -> Result<()> {
        self.signal(Signal::TERM)?;
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            if let Some(status) = self.child.try_wait()? {
                // A JVM reports the signal even after it has shut down in good order.
                let clean = status.success() || status.code() == Some(128 + Signal::TERM.as_raw());
                ensure!(clean, "{} ended with {status}{}", self.name, self.last_words());
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        bail!("{} did not stop{}", self.name, self.last_words())
    }

    fn output(&self) -> Result<String> {
        let (mut file, mut bytes) = (File::open(&self.log)?, Vec::new());
        file.seek(SeekFrom::Start(self.log_start))?;
        file.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn last_words(&self) -> String {
        let output = self.output().unwrap_or_default();
        let lines: Vec<&str> = output.lines().collect();
        let tail = lines[lines.len().saturating_sub(30)..].join("\n");
        format!("; {} ends:\n{tail}", self.log.display())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // These fail only if the process has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
