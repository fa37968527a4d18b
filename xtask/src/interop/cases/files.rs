//! Kafka's own code reads and verifies the broker's files.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::data_tools::CONSOLE_CONSUMER;
use super::exchange::everyone_reads;
use super::transactions::Writers;
use crate::interop::client::Client;
use crate::interop::member::Member;
use crate::interop::process::eventually;
use crate::interop::record::{CODECS, Record};
use crate::interop::stage::Stage;
use crate::interop::stored;
use crate::interop::tools::Output;
use crate::peers::now_ms;

pub(super) fn rolled(stage: &Stage, name: &str) -> Result<()> {
    const COUNT: usize = 4000;
    for codec in CODECS {
        let topic = &format!("{name}-{codec}");
        stage.create_topic(topic, 1, &["segment.bytes=1048576"])?;
        let args = format!(
            "--topic {topic} --num-records {COUNT} --record-size 1000 --throughput -1 \
             --command-property compression.type={codec}"
        );
        stage.tool("ProducerPerformance", &args)?;
        // A closed segment's indexes are written a moment after the roll.
        eventually(|| {
            let dump = verify(stage, topic, 0, codec)?;
            ensure!(dump.offsets.into_iter().eq(0..COUNT), "{topic} lacks some offsets");
            ensure!(dump.closed_segments >= 2, "{topic} rolled {} times", dump.closed_segments);
            // Batches are larger than the index interval, so each but a segment's first has an entry.
            ensure!(dump.index_entries >= 100, "{topic} has {} index entries", dump.index_entries);
            ensure!(dump.time_index_entries >= dump.closed_segments, "{topic} lacks time entries");
            Ok(())
        })?;
    }
    Ok(())
}

pub(super) fn compacted(stage: &Stage, topic: &str) -> Result<()> {
    let settings = ["cleanup.policy=compact", "segment.ms=600000", "min.cleanable.dirty.ratio=0"];
    stage.create_topic(topic, CODECS.len(), &settings)?;
    // Three writes of overlapping keys, of which the last ends in a tombstone. The fourth is late
    // enough to start a new segment, which leaves the others to the cleaner.
    let writes = [0..30, 10..20, 15..40, 99..100];
    let mut all: Vec<Record> = Vec::new();
    for keys in writes {
        let mut records = Vec::new();
        for (partition, codec) in CODECS.into_iter().enumerate() {
            for (offset, key) in (all.len() / CODECS.len()..).zip(keys.clone()) {
                let plain = Record::at(partition, offset);
                records.push(Record {
                    codec,
                    timestamp: plain.timestamp + if key == 99 { 1_200_000 } else { 0 },
                    key: Some(format!("key-{key}")),
                    value: (key != 39).then(|| format!("{offset:-<400}")),
                    ..plain
                });
            }
        }
        Client::FranzGo.produce(stage, topic, &records)?;
        all.extend(records);
    }
    let replaced = |old: &Record| all.iter().any(|r| r.key == old.key && r.offset > old.offset);
    let kept: Vec<Record> = all.iter().filter(|record| !replaced(record)).cloned().collect();

    for (partition, codec) in CODECS.into_iter().enumerate() {
        let expected: Vec<usize> =
            kept.iter().filter(|r| r.partition == partition).map(|r| r.offset).collect();
        eventually(|| {
            let offsets = verify(stage, topic, partition, codec)?.offsets;
            ensure!(offsets == expected, "with {codec}, these offsets are left: {offsets:?}");
            Ok(())
        })?;
    }
    everyone_reads(stage, topic, &kept)
}

/// Kafka's code reads the markers, before and after compaction has rewritten them.
pub(super) fn transactional(stage: &Stage, topic: &str) -> Result<()> {
    let settings = ["cleanup.policy=compact", "segment.ms=4200000", "min.cleanable.dirty.ratio=0"];
    stage.create_topic(topic, 1, &settings)?;
    let mut writers = Writers::start(stage, Client::Java, topic)?;
    writers.follow("a.begin a.send a.abort a.begin a.send a.commit a.begin a.send a.abort")?;
    let markers = || -> Result<Vec<String>> {
        let folder = tempfile::tempdir()?;
        let copy = folder.path().join(format!("{:020}.log", 0));
        std::fs::copy(&stored::segments(stage, topic, 0)?[0], &copy)?;
        let printed = dump(stage, &copy, &["--deep-iteration"])?.stdout;
        let verdicts = printed.lines().filter_map(|line| line.split_once("endTxnMarker: "));
        Ok(verdicts.filter_map(|(_, rest)| rest.split(' ').next()).map(String::from).collect())
    };
    let has_markers = || {
        let found = markers()?;
        ensure!(found == ["ABORT", "COMMIT", "ABORT"], "the markers are {found:?}");
        Ok(())
    };
    eventually(has_markers)?;
    writers.process.finish()?;

    // The others are an hour old, so this starts a new segment and leaves them to the cleaner.
    let late = Record { timestamp: now_ms() as i64 + 1_200_000, ..Record::at(0, 6) };
    Client::FranzGo.produce(stage, topic, &[late])?;
    eventually(|| {
        let offsets = verify(stage, topic, 0, "none")?.offsets;
        ensure!(offsets == [1, 2, 3, 5, 6], "these offsets are left: {offsets:?}");
        Ok(())
    })?;
    has_markers()
}

pub(super) fn consumer_offsets(stage: &Stage, topic: &str) -> Result<()> {
    let records: Vec<Record> = (0..3).map(|offset| Record::at(0, offset)).collect();
    stage.create_topic(topic, 1, &[])?;
    Client::FranzGo.produce(stage, topic, &records)?;
    Member::alone(stage, Client::FranzGo, topic)?.reads(&records)?;

    // A group's partition is Java's hash of its name, modulo the 50 that there are by default.
    let group = format!("{topic}-{}", Client::FranzGo.name());
    let hash = group.bytes().fold(0i32, |hash, c| hash.wrapping_mul(31).wrapping_add(c.into()));
    let partition = hash.unsigned_abs() as usize % 50;
    let batches = stored::batches(stage, "__consumer_offsets", partition)?;
    let count: usize = batches.iter().map(|batch| batch.records.len()).sum();
    let args = format!(
        "--topic __consumer_offsets --partition {partition} --offset earliest \
         --max-messages {count} --formatter org.apache.kafka.tools.consumer.OffsetsMessageFormatter"
    );
    let printed = stage.lone_tool(CONSOLE_CONSUMER, &args, "")?.concat();
    let commits = serde_json::Deserializer::from_str(&printed).into_iter::<Value>();
    let commits = commits.collect::<Result<Vec<_>, _>>()?;
    let key = serde_json::json!({"group": group, "topic": topic, "partition": 0});
    let last = commits.iter().rfind(|commit| commit["key"]["data"] == key);
    let last = last.with_context(|| format!("no commit of {group} in {printed}"))?;
    ensure!(last["value"]["data"]["offset"] == 3, "the last commit is {last}");

    let segment = &stored::segments(stage, "__consumer_offsets", partition)?[0];
    dump(stage, segment, &["--offsets-decoder"])?.says(&format!(r#""group":"{group}""#))?;
    Ok(())
}

#[derive(Default)]
struct Dump {
    offsets: Vec<usize>,
    closed_segments: usize,
    index_entries: usize,
    time_index_entries: usize,
}

/// Has DumpLogSegments check a partition's batches, and its closed segments' indexes.
fn verify(stage: &Stage, topic: &str, partition: usize, codec: &str) -> Result<Dump> {
    let segments = stored::segments(stage, topic, partition)?;
    // The tool opens some files for writing, so it gets copies.
    let folder = tempfile::tempdir()?;
    let mut found = Dump::default();
    for (n, segment) in segments.iter().enumerate() {
        let copy = |extension: &str| -> Result<_> {
            let source = segment.with_extension(extension);
            let target = folder.path().join(source.file_name().context("a file has a name")?);
            std::fs::copy(&source, &target).with_context(|| source.display().to_string())?;
            Ok(target)
        };
        let log = dump(stage, &copy("log")?, &["--deep-iteration"])?;
        for line in log.stdout.lines() {
            if let Some(record) = line.strip_prefix("| offset: ") {
                found.offsets.push(record.split(' ').next().unwrap_or(record).parse()?);
            } else if line.starts_with("baseOffset:") {
                let sound = line.contains("isvalid: true");
                ensure!(sound && line.contains(&format!("compresscodec: {codec} ")), "{line}");
            }
        }
        log.omits("invalid bytes")?;
        if n + 1 < segments.len() {
            found.closed_segments += 1;
            found.index_entries += verify_index(stage, &copy("index")?)?;
            found.time_index_entries += verify_index(stage, &copy("timeindex")?)?;
        }
    }
    Ok(found)
}

/// Checks an index against the log beside it, and counts its entries.
fn verify_index(stage: &Stage, file: &Path) -> Result<usize> {
    if file.metadata()?.len() == 0 {
        return Ok(0);
    }
    dump(stage, file, &["--index-sanity-check"])?.says("passed sanity check")?;
    Ok(dump(stage, file, &[])?.stdout.matches("offset: ").count())
}

/// The tool reports a mismatch on standard error, and still succeeds.
fn dump(stage: &Stage, file: &Path, options: &[&str]) -> Result<Output> {
    let file = file.to_string_lossy();
    let output = stage.offline_tool("DumpLogSegments", &[options, &["--files", &file]].concat())?;
    // Compaction leaves gaps in the offsets, which it mentions there too.
    let is_gap = |l: &str| l.starts_with("Non-consecutive offsets") || l.contains("is followed by");
    ensure!(output.stderr.lines().all(is_gap), "{}\nfrom {output}", output.stderr);
    output.ok()
}
