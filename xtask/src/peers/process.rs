//! Child processes whose output is watched, and waiting on conditions.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};

/// How long anything may take before it counts as never happening.
const PATIENCE: Duration = Duration::from_secs(120);

/// Repeats `check` until it passes, or returns its last failure.
pub(crate) fn eventually<T>(mut check: impl FnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match check() {
            Err(_) if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(25)),
            outcome => return outcome,
        }
    }
}

type Lines = Arc<Mutex<Vec<String>>>;

/// A child process, which is killed when this is dropped.
#[derive(Debug)]
pub(crate) struct Process {
    name: String,
    child: Child,
    stdout: Lines,
    stderr: Lines,
    readers: Vec<JoinHandle<()>>,
}

impl Process {
    pub(crate) fn spawn(name: &str, command: &mut Command) -> Result<Process> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().with_context(|| format!("starting {command:?}"))?;
        let (stdout, stderr) = (Lines::default(), Lines::default());
        let readers = vec![
            collect(child.stdout.take().context("no pipe")?, stdout.clone()),
            collect(child.stderr.take().context("no pipe")?, stderr.clone()),
        ];
        Ok(Process { name: name.to_owned(), child, stdout, stderr, readers })
    }

    /// Runs a command on `input`, and returns the lines of its output if it succeeds.
    pub(crate) fn run(name: &str, command: &mut Command, input: &str) -> Result<Vec<String>> {
        let mut process = Process::spawn(name, command)?;
        let written = process.write(input);
        process.finish().and(written)?;
        Ok(process.stdout())
    }

    pub(crate) fn write(&mut self, text: &str) -> Result<()> {
        Ok(self.child.stdin.as_mut().context("its input is closed")?.write_all(text.as_bytes())?)
    }

    pub(crate) fn stdout(&self) -> Vec<String> {
        self.stdout_from(0)
    }

    /// Waits until it has printed a line that starts with `start`, and gives the rest of that line.
    pub(crate) fn await_line(&self, start: &str) -> Result<String> {
        let rest = |line: &String| line.strip_prefix(start).map(str::to_owned);
        eventually(|| self.stdout().iter().find_map(rest).context("no such line")).with_context(
            || {
                let (name, lines) = (&self.name, self.stdout());
                format!("waiting for {start:?} from {name}, after {lines:?}{}", self.last_words())
            },
        )
    }

    /// All but the first `skipped` lines.
    pub(crate) fn stdout_from(&self, skipped: usize) -> Vec<String> {
        self.stdout.lock().expect("no reader panics")[skipped..].to_vec()
    }

    pub(crate) fn ensure_running(&mut self) -> Result<()> {
        let status = self.child.try_wait()?;
        ensure!(status.is_none(), "{} has ended ({status:?}){}", self.name, self.last_words());
        Ok(())
    }

    pub(crate) fn stderr(&self) -> Vec<String> {
        self.stderr.lock().expect("no reader panics").clone()
    }

    pub(crate) fn last_words(&self) -> String {
        let lines = self.stderr();
        let tail = lines[lines.len().saturating_sub(12)..].iter();
        tail.map(|line| format!("\n{} said: {line}", self.name)).collect()
    }

    pub(crate) fn terminate(&self) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.child), Signal::TERM)?)
    }

    /// Closes its input, and waits for it to end with success.
    pub(crate) fn finish(&mut self) -> Result<()> {
        drop(self.child.stdin.take());
        let status: ExitStatus = eventually(|| self.child.try_wait()?.context("it still runs"))
            .with_context(|| format!("waiting for {}{}", self.name, self.last_words()))?;
        self.readers.drain(..).for_each(|reader| reader.join().expect("no reader panics"));
        ensure!(status.success(), "{} ended with {status}{}", self.name, self.last_words());
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // These fail only if the process has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn collect(pipe: impl Read + Send + 'static, lines: Lines) -> JoinHandle<()> {
    std::thread::spawn(move || {
        for line in BufReader::new(pipe).split(b'\n').map_while(Result::ok) {
            lines.lock().expect("no reader panics").push(String::from_utf8_lossy(&line).into());
        }
    })
}
