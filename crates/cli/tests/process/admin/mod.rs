//! The tools that manage a cluster. `cargo xtask interop commands` holds them to Kafka's output.

mod acls;
mod cluster;
mod configs;
mod frame;
mod groups;
mod quotas;
mod records;
mod streams_reset;
mod topics;
mod transactions;

use std::process::Command;
use std::time::{Duration, Instant};

use klamm::admin::NewTopic;
use klamm::producer::Record;
use klamm::testing::TestCluster;
use klamm::{Blocking, Client};
use serde_json::Value;

use crate::PATIENT;
use crate::server::KLAMM;

const PATIENCE: Duration = Duration::from_secs(60);

/// A broker, and a folder for files.
struct Bench {
    cluster: TestCluster,
    client: Client,
    folder: tempfile::TempDir,
}

#[derive(Debug)]
struct Ran {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Ran {
    fn of(command: &mut Command) -> Ran {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        Ran { code: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.stdout
    }

    #[track_caller]
    fn fails(self, saying: &str) -> Ran {
        let has_said = self.stdout.contains(saying) || self.stderr.contains(saying);
        assert!(self.code == Some(1) && has_said, "expected {saying:?} from {self:?}");
        self
    }

    #[track_caller]
    fn json(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Bench {
    fn start() -> Bench {
        let cluster = TestCluster::start().wait().unwrap();
        let client = cluster.client().wait().unwrap();
        Bench { cluster, client, folder: tempfile::tempdir().unwrap() }
    }

    /// With a topic `t` of two partitions. Each has five records, at the times 1000, 2000 and so on.
    fn with_records() -> Bench {
        let bench = Bench::start();
        let topic = NewTopic::new("t").partitions(2).config("retention.ms", -1);
        bench.client.admin().create_topics([topic]).wait().all().unwrap();
        let producer = bench.client.producer::<String, String>().build().unwrap();
        for (partition, second) in (0..2).flat_map(|p| (1..=5).map(move |s| (p, s))) {
            let record = Record::to("t").partition(partition).timestamp(second * 1000).value("v");
            producer.send(record).wait().unwrap();
        }
        bench
    }

    /// `line` is split at spaces.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(KLAMM);
        command.current_dir(self.folder.path()).args(line.split(' '));
        command.args(PATIENT).args(["--bootstrap-server", self.cluster.bootstrap_servers()]);
        command
    }

    fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    /// Waits until the broker has heard of a change, and `line` prints what is wanted.
    #[track_caller]
    fn until(&self, line: &str, is_wanted: impl Fn(&str) -> bool) -> Ran {
        let started = Instant::now();
        loop {
            let ran = self.run(line);
            if ran.code == Some(0) && is_wanted(&ran.stdout) {
                return ran;
            }
            assert!(started.elapsed() < PATIENCE, "{line}: {ran:?}");
        }
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.folder.path().join(name), bytes).unwrap();
    }
}

/// As Windows PowerShell saves it.
fn utf16(text: &str) -> Vec<u8> {
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}
