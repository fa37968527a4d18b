//! `klamm dump-log`, and the formatters of the internal topics.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::console::both_consume;
use super::{klamm, offline, same};
use crate::interop::client::Client;
use crate::interop::member::{EAGER, Member, Membership, SERVER_RANGE};
use crate::interop::process::{Process, eventually};
use crate::interop::record::{CODECS, Record};
use crate::interop::stage::{GROUP_TOOL, Stage};
use crate::interop::stored;

/// A copy of a partition's folder. Kafka's tool opens some files for writing, and the broker may.
struct Copy(TempDir);

impl Copy {
    fn of(stage: &Stage, topic: &str, partition: usize) -> Result<Copy> {
        let folder = tempfile::tempdir()?;
        for entry in stage.broker.data_dir().join(format!("{topic}-{partition}")).read_dir()? {
            let entry = entry?;
            fs::copy(entry.path(), folder.path().join(entry.file_name()))?;
        }
        Ok(Copy(folder))
    }

    /// Oldest first. There is at least one.
    fn files(&self, extension: &str) -> Result<Vec<PathBuf>> {
        let all = self.0.path().read_dir()?.map(|entry| Ok(entry?.path()));
        let mut files = all.collect::<Result<Vec<_>>>()?;
        files.retain(|path| path.extension().is_some_and(|found| found == extension));
        ensure!(!files.is_empty(), "there is no .{extension} file");
        files.sort();
        Ok(files)
    }
}

/// What Kafka's tool and Klamm's print, each on standard output and standard error.
fn dumps(stage: &Stage, files: &[PathBuf], flags: &str) -> Result<[(String, String); 2]> {
    let files = files.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(",");
    let args: Vec<&str> = flags.split_whitespace().chain(["--files", &files]).collect();
    let theirs = stage.offline_tool("DumpLogSegments", &args)?.ok()?;
    Ok([(theirs.stdout, theirs.stderr), offline(stage, &[&["dump-log"], &args[..]].concat(), "")?])
}

/// Checks that both print the same, and that it has all of `expected`.
fn compare(stage: &Stage, files: &[PathBuf], flags: &str, expected: &[&str]) -> Result<()> {
    let [(theirs, _), (ours, _)] = dumps(stage, files, flags)?;
    same(&format!("{files:?} with {flags:?}"), &theirs, &ours)?;
    let missing = expected.iter().find(|text| !ours.contains(**text));
    missing.map_or(Ok(()), |text| anyhow::bail!("no {text:?} in {ours:.3000}"))
}

/// Writes a closed segment with batches of every codec and entries in its indexes, and a second.
fn rolled(stage: &Stage, topic: &str) -> Result<Copy> {
    stage.create_topic(topic, 1, &["segment.ms=600000", "index.interval.bytes=1"])?;
    let start = Record::at(0, 0).timestamp;
    for (round, codec) in (0..).zip(CODECS.into_iter().chain(["none"])) {
        let time = start + if round == CODECS.len() as i64 { 1_200_000 } else { round };
        let lines = format!(
            r#"{{"timestamp":{time},"key":"four","value":"é {codec}","headers":[{{"key":"a"}},{{"key":"b"}}]}}
{{"timestamp":{time},"key":null,"value":""}}
{{"timestamp":{time},"key":"last","value":null}}"#
        );
        let flags = format!("--json --compression-codec {codec} --timeout 10000");
        klamm(stage, &format!("produce --topic {topic} {flags}"), &lines)?;
    }
    // A closed segment's indexes are written a moment after the roll.
    eventually(|| {
        let copy = Copy::of(stage, topic, 0)?;
        for (extension, bytes) in [("index", 4 * 8), ("timeindex", 4 * 12)] {
            let size = copy.files(extension)?[0].metadata()?.len();
            ensure!((bytes..1000).contains(&size), "the .{extension} has {size} bytes");
        }
        Ok(copy)
    })
}

pub(super) fn segments(stage: &Stage, topic: &str) -> Result<()> {
    let copy = rolled(stage, topic)?;
    let logs = copy.files("log")?;
    for (flags, expected) in [
        ("", "Log starting offset: 15"),
        ("--deep-iteration", "headerKeys: [a,b]"),
        ("--print-data-log", "payload: é zstd"),
        ("--print-data-log --skip-record-metadata", "| key: last"),
        ("--deep-iteration --skip-record-metadata", "\n\n"),
        ("--key-decoder-class org.apache.kafka.tools.api.IntegerDecoder", "key: 1718580594"),
        ("--max-bytes 300", "baseOffset: 0"),
    ] {
        compare(stage, &logs, flags, &[expected])?;
    }
    let indexes = ["index", "timeindex"].map(|extension| logs[0].with_extension(extension));
    compare(stage, &indexes, "", &["offset: 14 position: ", "timestamp: "])?;
    compare(stage, &indexes, "--index-sanity-check", &["passed sanity check"])?;
    let [(_, theirs), (_, ours)] = dumps(stage, &indexes, "--verify-index-only")?;
    ensure!(theirs.is_empty() && ours.is_empty(), "in sound indexes they found {theirs}{ours}");
    Ok(())
}

pub(super) fn damage(stage: &Stage, topic: &str) -> Result<()> {
    let copy = rolled(stage, topic)?;
    let log = copy.files("log")?.remove(0);
    let change = |file: &Path, edit: &dyn Fn(&mut Vec<u8>)| -> Result<[PathBuf; 1]> {
        let mut bytes = fs::read(file)?;
        edit(&mut bytes);
        fs::write(file, bytes)?;
        Ok([file.to_owned()])
    };
    // An entry's offset, and then another's timestamp, no longer match the log. That is changed in
    // its highest used byte, since each of the others is zero at times.
    for (extension, at) in [("index", 11), ("timeindex", 23), ("timeindex", 26)] {
        let index = change(&log.with_extension(extension), &|bytes| bytes[at] -= 1)?;
        let [theirs, ours] = dumps(stage, &index, "")?;
        same("a damaged index", &theirs.0, &ours.0)?;
        same("what is wrong with it", &theirs.1, &ours.1)?;
    }
    let flipped = change(&log, &|bytes| bytes[67] ^= 1)?;
    compare(stage, &flipped, "--print-data-log", &["isvalid: false"])?;
    let torn = change(&log, &|bytes| bytes.truncate(bytes.len() - 5))?;
    compare(stage, &torn, "--deep-iteration", &["invalid bytes at the end"])?;
    let moved = change(&log, &|bytes| bytes[7] = 100)?;
    let [(_, theirs), (_, ours)] = dumps(stage, &moved, "--deep-iteration")?;
    // Kafka's tool also counts the step from -1 to a log's first offset as a gap.
    same("gaps", &theirs.replace("  -1 is followed by 100\n", ""), &ours)
}

/// The partition of an internal topic that mentions `name`, and how many records it has.
fn holder(stage: &Stage, topic: &str, name: &str) -> Result<(usize, usize)> {
    let mentions = |log: &PathBuf| {
        fs::read(log).is_ok_and(|all| all.windows(name.len()).any(|part| part == name.as_bytes()))
    };
    let logs = |partition: &usize| stored::segments(stage, topic, *partition).unwrap_or_default();
    let partition = (0..50).find(|partition| logs(partition).iter().any(mentions));
    let partition = partition.with_context(|| format!("{name} is not in {topic}"))?;
    let batches = stored::batches(stage, topic, partition)?;
    let data = batches.iter().filter(|batch| !batch.header.attributes.is_control());
    Ok((partition, data.map(|batch| batch.records.len()).sum()))
}

fn formats(stage: &Stage, topic: &str, name: &str, formatter: &str) -> Result<()> {
    let (partition, count) = holder(stage, topic, name)?;
    let class = format!("org.apache.kafka.tools.consumer.{formatter}MessageFormatter");
    let flags = format!("--partition {partition} --offset earliest --formatter {class}");
    let printed = both_consume(stage, topic, count, &flags)?;
    ensure!(printed.contains(name), "{name} is not in {printed}");
    Ok(())
}

pub(super) fn consumer_offsets(stage: &Stage, name: &str) -> Result<()> {
    const TOPIC: &str = "__consumer_offsets";
    stage.create_topic(name, 1, &[])?;
    klamm(stage, &format!("produce --topic {name}"), "a")?;
    let args = format!("consume --topic {name} --group {name} --from-beginning --until-end");
    klamm(stage, &args, "")?;
    // A member in the consumer protocol, and then a classic one beside it.
    let topic = &format!("^{name}");
    let how = Membership { topic, group: name, assignor: SERVER_RANGE, is_static: false };
    let mut modern = Member::join(stage, Client::Confluent, how)?;
    eventually(|| modern.partitions().first().map(drop).with_context(|| modern.describe()))?;
    let how = Membership { topic: name, assignor: EAGER, ..how };
    let mut classic = Member::join(stage, Client::Klamm, how)?;
    eventually(|| {
        stage
            .tool(GROUP_TOOL, &format!("--describe --group {name} --state"))?
            .says("Stable 2 ")
            .map(drop)
    })?;
    classic.leave()?;
    modern.leave()?;
    stage.tool(GROUP_TOOL, &format!("--delete --group {name}"))?;
    formats(stage, TOPIC, name, "Offsets")?;
    formats(stage, TOPIC, name, "GroupMetadata")?;

    let logs = Copy::of(stage, TOPIC, holder(stage, TOPIC, name)?.0)?;
    // Other groups may share the partition, with records of kinds that Klamm does not know.
    let [theirs, ours] = dumps(stage, &logs.files("log")?, "--offsets-decoder")?.map(|(all, _)| {
        all.split_inclusive('\n').filter(|line| line.contains(name)).collect::<String>()
    });
    same("the group's records", &theirs, &ours)?;
    let kinds = [
        "commitTimestamp",
        "ownedPartitions",
        "assignmentEpochs",
        r#""classicMemberMetadata":null"#,
        "supportedProtocols",
        "regularExpression",
        "<DELETE>",
    ];
    ensure!(kinds.iter().all(|kind| ours.contains(kind)), "some of {kinds:?} are not in {ours}");
    Ok(())
}

pub(super) fn transactions(stage: &Stage, topic: &str) -> Result<()> {
    const STATE: &str = "__transaction_state";
    stage.create_topic(topic, 1, &["segment.ms=600000"])?;
    let record = Record::at(0, 0);
    let (send, late) =
        (record.input(), Record { timestamp: record.timestamp + 7_000_000, ..record });
    let script = format!(
        "a\tbegin\na\tsend\t{send}a\tabort\na\tbegin\na\tsend\t{send}a\tcommit\n\
         a\tbegin\na\tsend\t{send}plain\tsend\t{}a\tcommit\n",
        late.input()
    );
    let mut transactor = stage.java.command("clients.Transactor");
    Process::run("java", transactor.args([&stage.address, topic]), &script)?;
    // The log ends in a marker, which `--until-end` must get past once it has been written.
    eventually(|| {
        let flags = "--from-beginning --until-end --isolation-level read_committed";
        let read = klamm(stage, &format!("consume --topic {topic} {flags}"), "")?;
        ensure!(read.lines().count() == 3, "it read {read:?}");
        Ok(())
    })?;

    let copy = eventually(|| Copy::of(stage, topic, 0))?;
    compare(stage, &copy.files("log")?, "--print-data-log", &["ABORT", "COMMIT"])?;
    let id = &format!("{topic}-a");
    let state = Copy::of(stage, STATE, holder(stage, STATE, id)?.0)?;
    compare(stage, &state.files("log")?, "--transaction-log-decoder", &["PrepareAbort"])?;
    formats(stage, STATE, id, "TransactionLog")
}

/// Only Apache Kafka keeps these files.
pub(super) fn transaction_files(stage: &Stage, topic: &str) -> Result<()> {
    transactions(stage, topic)?;
    let copy = eventually(|| Copy::of(stage, topic, 0))?;
    compare(stage, &copy.files("txnindex")?, "", &["firstOffset: 0 lastOffset: 1"])?;
    compare(stage, &copy.files("snapshot")?, "", &["currentTxnFirstOffset: OptionalLong"])?;
    Ok(())
}

pub(super) fn kraft(stage: &Stage, _: &str) -> Result<()> {
    let copy = Copy::of(stage, "__cluster_metadata", 0)?;
    compare(stage, &copy.files("log")?, "--deep-iteration --max-bytes 5000", &["LeaderChange"])?;
    compare(stage, &copy.files("checkpoint")?, "--deep-iteration", &["SnapshotHeader", "Footer"])
}
