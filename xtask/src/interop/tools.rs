//! Running Kafka's tools.

use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};

use super::process::{Process, eventually};
use crate::peers::Java;

const PACKAGE: &str = "org.apache.kafka.tools";

/// A tool in a JVM of its own, for those that read their input or keep state in statics.
pub(super) fn lone(java: &Java, class: &str) -> Command {
    java.command(&format!("{PACKAGE}.{class}"))
}

/// One JVM in which tools take turns.
#[derive(Debug)]
pub(super) struct ToolHost(Mutex<Option<Process>>);

impl ToolHost {
    pub(super) fn new() -> ToolHost {
        ToolHost(Mutex::new(None))
    }

    pub(super) fn run(&self, java: &Java, class: &str, args: &[&str]) -> Result<Output> {
        self.run_class(java, &format!("{PACKAGE}.{class}"), args)
    }

    /// For a class by its full name.
    pub(super) fn run_class(&self, java: &Java, class: &str, args: &[&str]) -> Result<Output> {
        let mut slot = self.0.lock().expect("no tool run panics");
        // It is put back only once the tool has ended, so one that hangs takes its JVM with it.
        let mut host = match slot.take() {
            Some(host) => host,
            None => Process::spawn("java", &mut java.command("clients.ToolHost"))?,
        };
        let folder = tempfile::tempdir()?;
        let (out, err) = (folder.path().join("out"), folder.path().join("err"));
        let command = format!("{class} {}", args.join(" "));
        let turn = host.stdout().len();
        let files = format!("{}\t{}", out.display(), err.display());
        host.write(&format!("{files}\t{class}\t{}\n", args.join("\t")))?;
        let status = eventually(|| host.stdout().get(turn).cloned().context("it still runs"));
        let (stdout, stderr) = (std::fs::read_to_string(out)?, std::fs::read_to_string(err)?);
        let status = status.with_context(|| format!("{command}\n{stdout}{stderr}"))?;
        *slot = Some(host);
        Ok(Output { command, succeeded: status == "0", stdout, stderr })
    }
}

/// What a tool printed.
#[derive(Debug)]
pub(super) struct Output {
    command: String,
    succeeded: bool,
    pub(super) stdout: String,
    pub(super) stderr: String,
}

impl Output {
    /// Runs a program to its end.
    pub(super) fn of(command: &mut Command) -> Result<Output> {
        let output = command.output()?;
        let [stdout, stderr] = [output.stdout, output.stderr].map(String::from_utf8);
        let (command, succeeded) = (format!("{command:?}"), output.status.success());
        Ok(Output { command, succeeded, stdout: stdout?, stderr: stderr? })
    }

    pub(super) fn ok(self) -> Result<Output> {
        ensure!(self.succeeded, "it failed: {self}");
        Ok(self)
    }

    /// Checks that the tool printed `text`, give or take the kind and amount of white space.
    pub(super) fn says(&self, text: &str) -> Result<&Output> {
        ensure!(self.has(text), "expected {text:?} from {self}");
        Ok(self)
    }

    pub(super) fn omits(&self, text: &str) -> Result<&Output> {
        ensure!(!self.has(text), "did not expect {text:?} from {self}");
        Ok(self)
    }

    fn has(&self, text: &str) -> bool {
        let words = self.stdout.split_whitespace().chain(self.stderr.split_whitespace());
        (words.collect::<Vec<_>>().join(" ") + " ").contains(text)
    }
}

impl std::fmt::Display for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}\n{:.3000}{:.3000}", self.command, self.stdout, self.stderr)
    }
}
