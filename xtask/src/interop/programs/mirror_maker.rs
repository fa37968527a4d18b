//! The move that `docs/migration.md` describes, from Apache Kafka and back to it.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};

use super::{Site, while_running};
use crate::interop::SETTINGS;
use crate::interop::process::{Process, eventually};
use crate::peers::{CHEAP_JVM, Jars, Java, Kafka};

const TOPIC: &str = "ledger";
const TOPIC_SETTINGS: [&str; 2] = ["retention.ms=987654321", "max.message.bytes=2000000"];
/// One group has read to the end, and the other is this far from it in each partition.
const GROUPS: [(&str, u64); 2] = [("finished", 0), ("behind", 5)];

pub(super) fn run(java: &Java, subject: &Site) -> Result<()> {
    let broker = Kafka::format(&java.jars, SETTINGS)?.start(CHEAP_JVM)?;
    let kafka = Site { address: broker.address().to_string(), klamm: subject.klamm.clone() };
    let settings = TOPIC_SETTINGS.map(|setting| format!("--config {setting}")).join(" ");
    kafka.create(TOPIC, 2, &settings)?;
    write(&kafka, 0..100)?;
    // Its markers take offsets, so that the two clusters' offsets differ.
    let in_transaction = ["-P", "-t", TOPIC, "-p", "0", "-Xtransactional.id=ledger"];
    eventually(|| kafka.kcat(&in_transaction, "in a transaction\n"))?;
    write(&kafka, 100..200)?;
    migrate(&kafka, subject).context("moving in")?;

    write(subject, 200..300)?;
    kafka.tool(&format!("topics --delete --topic {TOPIC}"))?;
    eventually(|| kafka.tool("topics --list")?.omits(TOPIC).map(drop))?;
    migrate(subject, &kafka).context("moving back out")
}

fn write(site: &Site, numbers: Range<u32>) -> Result<()> {
    site.write(TOPIC, numbers.map(|number| format!("key {number}:value {number}")))
}

fn migrate(old: &Site, new: &Site) -> Result<()> {
    for (group, lag) in GROUPS {
        let reset = format!("groups --reset-offsets --execute --group {group} --topic {TOPIC}");
        old.tool(&format!("{reset} --to-latest"))?;
        old.tool(&format!("{reset} --shift-by -{lag}"))?;
    }
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("mirror.properties");
    std::fs::write(&file, configuration(old, new)?)?;
    let mut command = Jars::mirror_maker()?.java(CHEAP_JVM);
    command.arg("org.apache.kafka.connect.mirror.MirrorMaker").arg(file);
    let mut mirror = Process::spawn("mirror-maker", &mut command)?;

    let expected = records(old)?;
    ensure!(expected.len() > 200, "there are only {} records to copy", expected.len());
    let has_records = || {
        // Reading a topic that is not there yet might create it.
        new.tool("topics --list")?.says(&format!("{TOPIC} "))?;
        let found = records(new)?;
        ensure!(found == expected, "{} records differ from {}", found.len(), expected.len());
        let settings = new.tool(&format!("topics --describe --topic {TOPIC}"))?;
        TOPIC_SETTINGS.iter().try_for_each(|setting| settings.says(setting).map(drop))
    };
    let has_positions = || {
        for (group, lag) in GROUPS {
            let lags = lags(new, group)?;
            let is_right = |found: &u64| if lag == 0 { *found == 0 } else { *found >= lag };
            // MirrorMaker cannot translate a position from before the first that it has noted.
            let is_whole = lags.len() == 2 || lag > 0;
            ensure!(is_whole && lags.values().all(is_right), "{group} lags by {lags:?}");
        }
        Ok(())
    };
    while_running(&mut mirror, has_records)?;
    while_running(&mut mirror, has_positions)?;
    mirror.terminate()?;
    eventually(|| mirror.ensure_running().err().context("it still runs"))?;
    has_records().and_then(|()| has_positions())
}

/// The page's file, with these addresses.
fn configuration(old: &Site, new: &Site) -> Result<String> {
    let page = std::fs::read_to_string(crate::root().join("docs/migration.md"))?;
    let file = page.split_once("```properties").and_then(|(_, rest)| rest.split_once("```"));
    let mut file = file.context("the page shows no configuration")?.0.to_owned();
    for (example, site) in [("old.example.com:9092", old), ("new.example.com:9092", new)] {
        ensure!(file.contains(example), "the page's configuration lacks {example}");
        file = file.replace(example, &site.address);
    }
    Ok(file)
}

/// Each record's partition, timestamp, key, value and headers, in each partition's order.
fn records(site: &Site) -> Result<Vec<String>> {
    let mut records = site.read(TOPIC, "%p %T %k %s %h")?;
    records.sort_by_key(|record| record.chars().next());
    Ok(records)
}

/// By partition.
fn lags(site: &Site, group: &str) -> Result<BTreeMap<String, u64>> {
    let table = site.tool(&format!("groups --describe --group {group}"))?.stdout;
    let lag = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, TOPIC, partition, _, _, lag, ..] => Some((partition.to_owned(), lag.parse().ok()?)),
        _ => None,
    };
    Ok(table.lines().filter_map(lag).collect())
}
