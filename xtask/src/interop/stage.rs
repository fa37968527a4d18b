//! The broker under test, and the means to act on it.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::process::{Process, eventually};
use super::tools::{self, Output, ToolHost};
use crate::peers::{self, Broker, Built, Java};

pub(super) const GROUP_TOOL: &str = "consumer.group.ConsumerGroupCommand";
/// For `klamm`'s tools. On a busy machine, a broker can stall for longer than they wait by default.
pub(super) const PATIENT: [&str; 2] =
    ["--command-property", "socket.connection.setup.timeout.ms=60000"];

#[derive(Debug)]
pub(super) struct Stage {
    pub(super) broker: Broker,
    pub(super) address: String,
    pub(super) java: Java,
    pub(super) python: PathBuf,
    pub(super) go_client: PathBuf,
    pub(super) built: Built,
    pub(super) klamm_client: PathBuf,
    host: ToolHost,
}

impl Stage {
    pub(super) fn new(java: &Java, start: impl FnOnce() -> Result<Broker>) -> Result<Stage> {
        let built = Built::for_tests()?;
        let broker = start()?;
        Ok(Stage {
            address: broker.address().to_string(),
            broker,
            java: java.clone(),
            python: peers::python()?,
            go_client: peers::go_program("client")?,
            klamm_client: built.path("bin", "interop-client")?,
            built,
            host: ToolHost::new(),
        })
    }

    /// Runs a tool against the broker, and expects it to succeed. `args` are split at spaces.
    pub(super) fn tool(&self, class: &str, args: &str) -> Result<Output> {
        self.try_tool(class, args, &[])?.ok()
    }

    /// Runs a tool that may fail. `paths` follow `args` whole.
    pub(super) fn try_tool(&self, class: &str, args: &str, paths: &[&str]) -> Result<Output> {
        let mut all = vec!["--bootstrap-server", &self.address];
        all.extend(args.split_whitespace().chain(paths.iter().copied()));
        self.offline_tool(class, &all)
    }

    pub(super) fn offline_tool(&self, class: &str, args: &[&str]) -> Result<Output> {
        self.host.run(&self.java, class, args)
    }

    /// Runs a tool in a JVM of its own, and returns the lines that it printed.
    pub(super) fn lone_tool(&self, class: &str, args: &str, input: &str) -> Result<Vec<String>> {
        let mut tool: Command = tools::lone(&self.java, class);
        tool.args(["--bootstrap-server", &self.address]).args(args.split_whitespace());
        Process::run(class, &mut tool, input)
    }

    /// Creates a topic, and waits until all its partitions are led.
    pub(super) fn create_topic(&self, topic: &str, partitions: usize, set: &[&str]) -> Result<()> {
        let settings: String = set.iter().map(|setting| format!(" --config {setting}")).collect();
        let args = format!("--create --topic {topic} --partitions {partitions}{settings}");
        self.tool("TopicCommand", &args)?.says(&format!("Created topic {topic}."))?;
        eventually(|| {
            let ends = self.tool("GetOffsetShell", &format!("--topic {topic}"))?;
            (0..partitions).try_for_each(|p| ends.says(&format!("{topic}:{p}:0 ")).map(drop))
        })
    }

    /// Waits until a group has committed `ends`, one for each partition, and has no lag.
    pub(super) fn await_commits(&self, group: &str, topic: &str, ends: &[usize]) -> Result<()> {
        eventually(|| {
            let table = self.tool(GROUP_TOOL, &format!("--describe --group {group}"))?;
            ends.iter().enumerate().try_for_each(|(partition, end)| {
                table.says(&format!("{topic} {partition} {end} {end} 0 ")).map(drop)
            })
        })
    }
}
