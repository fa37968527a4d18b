//! Kafka Streams, Kafka Connect and MirrorMaker 2, unmodified, on three nodes.

mod connect;
mod mirror_maker;
mod streams;

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};

use super::process::{Process, eventually};
use super::tools::Output;
use super::{Options, SETTINGS, Subject, Tally};
use crate::peers::{self, Built, CHEAP_JVM, Cluster, Java, Klamm, Program, Software};

/// These programs take minutes to start on a busy machine.
const PATIENCE: Duration = Duration::from_secs(480);
/// A check starts processes, which must leave the program its share of the CPU.
const PAUSE: Duration = Duration::from_millis(500);

type Case = fn(&Java, &Site) -> Result<()>;

const CASES: [(&str, Case); 3] = [
    ("programs/streams", streams::run),
    ("programs/connect", connect::run),
    ("programs/mirror-maker", mirror_maker::run),
];

pub(super) fn run(java: &Java, options: &Options, tally: &mut Tally) -> Result<()> {
    for (name, case) in CASES.iter().filter(|(name, _)| name.starts_with(&options.filter)) {
        peers::require(&[Program::Kcat])?;
        let klamm = Klamm::among(&Built::for_tests()?)?;
        let software = match options.against {
            Subject::Klamm => Software::Klamm(klamm.clone()),
            Subject::Kafka => Software::Kafka(java.jars.clone(), CHEAP_JVM),
        };
        // Each has a cluster of its own, since MirrorMaker copies all that it finds.
        let mut cluster = Cluster::start(software, &[SETTINGS, Cluster::STEADY].concat())?;
        let outcome = case(java, &Site { address: cluster.bootstrap(), klamm });
        let outcome = cluster.ensure_running().and(outcome);
        if outcome.is_err() {
            cluster.ids().for_each(|id| println!("a node's log: {}", cluster.log(id).display()));
        }
        tally.report(name, outcome);
    }
    Ok(())
}

/// A cluster of either kind, and the means to fill and inspect it.
struct Site {
    address: String,
    klamm: Klamm,
}

impl Site {
    /// Runs a line of `klamm`'s, and expects it to succeed.
    fn tool(&self, line: &str) -> Result<Output> {
        let mut tool = self.klamm.command();
        tool.args(line.split_whitespace()).args(["--bootstrap-server", &self.address]);
        Output::of(tool.args(super::stage::PATIENT))?.ok()
    }

    /// Creates a topic, and waits until all its partitions are led.
    fn create(&self, topic: &str, partitions: usize, options: &str) -> Result<()> {
        self.tool(&format!("topics --create --topic {topic} --partitions {partitions} {options}"))?;
        eventually(|| {
            let ends = self.tool(&format!("offsets --topic {topic}"))?;
            (0..partitions).try_for_each(|p| ends.says(&format!("{topic}:{p}:0 ")).map(drop))
        })
    }

    fn kcat(&self, args: &[&str], input: &str) -> Result<Vec<String>> {
        let mut kcat = Command::new("kcat");
        Process::run("kcat", kcat.args(["-b", &self.address, "-m", "60"]).args(args), input)
    }

    /// Writes lines of `KEY:VALUE`, each to the partition that Java would choose.
    fn write(&self, topic: &str, lines: impl IntoIterator<Item = String>) -> Result<()> {
        let input = String::from_iter(lines.into_iter().map(|line| line + "\n"));
        let args = ["-P", "-K:", "-Xpartitioner=murmur2", "-Xenable.idempotence=true", "-t", topic];
        self.kcat(&[&args[..], &["-H", "from=kcat"]].concat(), &input).map(drop)
    }

    /// A line in kcat's `format` for each committed record, in order within each partition.
    fn read(&self, topic: &str, format: &str) -> Result<Vec<String>> {
        self.read_at("read_committed", topic, format)
    }

    fn read_at(&self, isolation: &str, topic: &str, format: &str) -> Result<Vec<String>> {
        let (isolation, format) = (format!("-Xisolation.level={isolation}"), format!("{format}\n"));
        self.kcat(&["-C", "-e", "-q", &isolation, "-f", &format, "-t", topic], "")
    }
}

/// Checks that two lists have the same lines, each as often, in any order.
fn same_lines(what: &str, mut found: Vec<String>, mut expected: Vec<String>) -> Result<()> {
    found.sort_unstable();
    expected.sort_unstable();
    let first = found.iter().zip(&expected).find(|(one, other)| one != other);
    let counts = (found.len(), expected.len());
    ensure!(found == expected, "{what}: (found, expected) are {counts:?} lines, and {first:?}");
    Ok(())
}

/// Waits for `check`, for as long as `program` runs. A failure has the program's last words.
fn while_running<T>(program: &mut Process, mut check: impl FnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        program.ensure_running()?;
        match check() {
            Err(_) if Instant::now() < deadline => std::thread::sleep(PAUSE),
            outcome => {
                return outcome.map_err(|error| anyhow!("{error:#}{}", program.last_words()));
            }
        }
    }
}
