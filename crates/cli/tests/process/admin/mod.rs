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

use crate::server::KLAMM;
use crate::tool::{self, Ran};

const PATIENCE: Duration = Duration::from_secs(60);

/// A broker, and a folder for files.
struct Bench {
    cluster: TestCluster,
    client: Client,
    folder: tempfile::TempDir,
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

    fn command(&self, line: &str) -> Command {
        let mut command = tool::command(self.cluster.bootstrap_servers(), line);
        command.current_dir(self.folder.path());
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
