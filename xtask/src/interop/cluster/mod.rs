//! Kafka's tools for a cluster, and Klamm's commands beside them, on three nodes.

mod nodes;
mod replicas;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::process::{Process, eventually};
use super::tools::{Output, ToolHost};
use super::{Options, Subject, Tally};
use crate::peers::{Built, CHEAP_JVM, Cluster, Java, Klamm, Software};

type Case = fn(&mut Rig<'_>) -> Result<()>;

/// Each with whether Apache Kafka can run it too. They share one cluster, and the last wrecks it.
const CASES: &[(&str, Case, bool)] = &[
    ("cluster/describe", nodes::describe, true),
    ("cluster/reassign", replicas::reassign, true),
    ("cluster/elect", replicas::elect, true),
    ("cluster/retire", nodes::retire, true),
    ("cluster/voters", nodes::voters, false),
    ("cluster/recover", nodes::recover, false),
];

/// The cases say when leaders move, and a busy machine must not.
const SETTINGS: &[(&str, &str)] = &[
    ("auto.leader.rebalance.enable", "false"),
    ("broker.session.timeout.ms", "15000"),
    ("broker.rack", "rack-{id}"),
];

pub(super) fn run(java: &Java, options: &Options, tally: &mut Tally) -> Result<()> {
    let is_klamm = options.against == Subject::Klamm;
    let cases = CASES.iter().filter(|(name, ..)| name.starts_with(&options.filter));
    let cases = Vec::from_iter(cases.filter(|(.., on_kafka)| is_klamm || *on_kafka));
    if cases.is_empty() {
        return Ok(());
    }
    let klamm = Klamm::among(&Built::for_tests()?)?;
    let software = match is_klamm {
        true => Software::Klamm(klamm.clone()),
        false => Software::Kafka(java.jars.clone(), CHEAP_JVM),
    };
    let cluster = Cluster::start(software, SETTINGS)?;
    let mut rig = Rig { cluster, java, klamm, host: ToolHost::new(), folder: tempfile::tempdir()? };
    let failed_before = tally.failed();
    for (name, case, _) in cases {
        tally.report(name, case(&mut rig).and_then(|()| rig.cluster.ensure_running()));
    }
    if tally.failed() > failed_before {
        rig.cluster
            .ids()
            .for_each(|id| println!("a node's log: {}", rig.cluster.log(id).display()));
    }
    Ok(())
}

/// Whose tool runs a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Side {
    Kafkas,
    Klamms,
}

const SIDES: [Side; 2] = [Side::Kafkas, Side::Klamms];

struct Rig<'a> {
    cluster: Cluster,
    java: &'a Java,
    klamm: Klamm,
    host: ToolHost,
    folder: TempDir,
}

impl Rig<'_> {
    /// Runs a line of `klamm`'s, or the tool of Kafka's that it stands in for. A word that is the
    /// name of a [`file`](Self::file) becomes its path.
    fn run(&self, side: Side, line: &str) -> Result<Output> {
        let word = |word: &str| match self.folder.path().join(word) {
            path if path.is_file() => path.display().to_string(),
            _ => word.to_owned(),
        };
        let mut words = Vec::from_iter(line.split_whitespace().map(word));
        let is_quorum = line.starts_with("cluster describe") || line.contains("-controller");
        let at = if is_quorum { 1 } else { words.len() };
        words
            .splice(at..at, ["--bootstrap-server".to_owned(), self.cluster.address(1).to_string()]);
        let class = match &*words[0] {
            _ if side == Side::Klamms => return Output::of(self.klamm.command().args(&words)),
            "cluster" if is_quorum => "MetadataQuorumCommand",
            "cluster" => "ClusterTool",
            "elect" => "LeaderElectionCommand",
            "reassign" => "reassign.ReassignPartitionsCommand",
            _ => "TopicCommand",
        };
        self.host.run(self.java, class, &Vec::from_iter(words[1..].iter().map(String::as_str)))
    }

    fn ours(&self, line: &str) -> Result<Output> {
        self.run(Side::Klamms, line)
    }

    /// Waits until a line of `klamm`'s succeeds and prints `text`.
    fn until(&self, line: &str, text: &str) -> Result<()> {
        eventually(|| self.ours(line)?.ok()?.says(text).map(drop))
    }

    /// Waits until both tools print `text`, and the same lines in any order.
    fn both(&self, line: &str, text: &str) -> Result<()> {
        self.both_but(line, text, str::to_owned)
    }

    /// As [`both`](Self::both), comparing only what `steady` leaves of the output.
    fn both_but(&self, line: &str, text: &str, steady: impl Fn(&str) -> String) -> Result<()> {
        eventually(|| {
            let [theirs, ours] = SIDES.map(|side| self.run(side, line)?.ok());
            let (theirs, ours) = (theirs?, ours?);
            theirs.says(text)?;
            same(&steady(&theirs.stdout), &steady(&ours.stdout))
        })
    }

    fn file(&self, name: &str, text: &str) -> Result<()> {
        Ok(std::fs::write(self.folder.path().join(name), text)?)
    }

    /// Makes a topic whose partitions are on these brokers, such as `1:2,2:3`, and fills it.
    fn create(&self, topic: &str, assignment: &str, records: usize) -> Result<()> {
        let line = format!("topics --create --topic {topic} --replica-assignment {assignment}");
        self.ours(&line)?.ok()?;
        let mut produce = self.klamm.command();
        produce.args([
            "produce",
            "--topic",
            topic,
            "--bootstrap-server",
            &self.cluster.bootstrap(),
        ]);
        let input = String::from_iter((0..records).map(|n| format!("{n:0999}\n")));
        Process::run("klamm produce", &mut produce, &input).map(drop)
    }

    fn count(&self, topic: &str, records: usize) -> Result<()> {
        let line = format!("consume --topic {topic} --from-beginning --timeout-ms 50000");
        let read = self.ours(&format!("{line} --max-messages {records}"))?.ok()?.stdout;
        let distinct = std::collections::BTreeSet::from_iter(read.lines()).len();
        ensure!(distinct == records, "{topic} has {distinct} of its {records} records");
        Ok(())
    }
}

fn same(theirs: &str, ours: &str) -> Result<()> {
    let [one, other] = [theirs, ours].map(|text| {
        let mut lines = Vec::from_iter(text.split('\n'));
        lines.sort_unstable();
        lines
    });
    ensure!(one == other, "Kafka's tool printed\n{theirs}\nand Klamm's\n{ours}");
    Ok(())
}
