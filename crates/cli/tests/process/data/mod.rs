//! The tools that move records, read files and measure.

mod consume;
mod demo;
mod dump_log;
mod perf;
mod produce;

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use klamm::admin::NewTopic;
use klamm::testing::TestCluster;
use klamm::{Blocking, Client};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::PATIENT;
use crate::server::KLAMM;

/// A cluster with a topic `t`.
struct Bench {
    cluster: TestCluster,
    client: Client,
}

impl Bench {
    fn start(partitions: i32) -> Bench {
        let cluster = TestCluster::start().wait().unwrap();
        let bench = Bench { client: cluster.client().wait().unwrap(), cluster };
        bench.create(NewTopic::new("t").partitions(partitions));
        bench
    }

    fn create(&self, topic: NewTopic) {
        self.client.admin().create_topics([topic]).wait().all().unwrap();
    }

    fn command(&self, args: &str) -> Command {
        let mut command = klamm(args);
        command.args(PATIENT).args(["--bootstrap-server", self.cluster.bootstrap_servers()]);
        command
    }

    fn run(&self, args: &str, input: impl AsRef<[u8]>) -> Ran {
        run(self.command(args), input.as_ref())
    }

    fn spawn(&self, args: &str) -> Running {
        Running::spawn(self.command(args))
    }

    /// All that is in a topic, as `consume` prints it with these flags.
    fn read(&self, topic: &str, flags: &str) -> String {
        self.run(&format!("consume --topic {topic} --from-beginning --until-end {flags}"), "").ok()
    }

    /// What a group has committed for the first partition of `t`.
    fn committed(&self, group: &str) -> Option<i64> {
        let consumer = self.client.consumer(group).enable_auto_commit(false);
        let consumer = consumer.assign(Vec::<(&str, i32)>::new()).unwrap();
        let committed = consumer.committed([("t", 0)]).wait().unwrap();
        committed.values().next().map(|at| at.offset())
    }
}

fn klamm(args: &str) -> Command {
    let mut command = Command::new(KLAMM);
    command.args(args.split_whitespace());
    command
}

fn run(mut command: Command, input: &[u8]) -> Ran {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).unwrap();
    file.rewind().unwrap();
    let output = command.stdin(file).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
    Ran { code: output.status.code(), stdout, stderr }
}

#[derive(Debug)]
struct Ran {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Ran {
    #[track_caller]
    fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    fn fails_with(self, reasons: &[&str]) -> String {
        assert_eq!(self.code, Some(1), "{self:?}");
        assert!(reasons.iter().all(|reason| self.stderr.contains(reason)), "{self:?}");
        self.stdout
    }
}

/// A tool with pipes for its input and output. It is killed when this is dropped.
struct Running {
    child: Child,
    stdout: Option<BufReader<ChildStdout>>,
    stderr: File,
}

impl Running {
    fn spawn(mut command: Command) -> Running {
        let stderr = tempfile::tempfile().unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.try_clone().unwrap());
        let mut child = command.spawn().unwrap();
        Running { stdout: child.stdout.take().map(BufReader::new), child, stderr }
    }

    fn write(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    #[track_caller]
    fn line(&mut self) -> String {
        let line = self.stdout.as_mut().unwrap().lines().next();
        line.unwrap_or_else(|| panic!("it ended early: {:?}", self.wait())).unwrap()
    }

    fn signal(&mut self, signal: Signal) -> Ran {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self.wait()
    }

    /// Waits for its end, with its input still open.
    fn wait(&mut self) -> Ran {
        let _input = self.child.stdin.take();
        let (mut stdout, mut stderr) = (String::new(), String::new());
        if let Some(rest) = &mut self.stdout {
            rest.read_to_string(&mut stdout).unwrap();
        }
        let code = self.child.wait().unwrap().code();
        self.stderr.rewind().unwrap();
        self.stderr.read_to_string(&mut stderr).unwrap();
        Ran { code, stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn objects(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn numbers(range: std::ops::Range<usize>) -> String {
    range.map(|number| format!("{number:060}\n")).collect()
}
