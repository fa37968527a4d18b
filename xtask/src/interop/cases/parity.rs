//! Klamm's client chooses the same partitions and bytes as the clients that it replaces.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use anyhow::{Result, ensure};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::interop::client::Client;
use crate::interop::member::Member;
use crate::interop::process::Process;
use crate::interop::record::now_ms;
use crate::interop::stage::Stage;

const KEYS: usize = 10_000;
/// A prime, so that every bit of a hash counts.
const PARTITIONS: usize = 13;

pub(super) fn java_keys(stage: &Stage, name: &str) -> Result<()> {
    same_partitions(stage, name, Client::Java, &[])
}

pub(super) fn librdkafka_keys(stage: &Stage, name: &str) -> Result<()> {
    same_partitions(stage, name, Client::Confluent, &["--librdkafka"])
}

fn same_partitions(stage: &Stage, name: &str, peer: Client, options: &[&str]) -> Result<()> {
    let now = now_ms();
    let line = |key: &String| format!("none\t-1\t{now}\t{}:{key}\t0:\t\n", key.len());
    let input: String = random_keys().iter().map(line).collect();
    let place = |client: Client, options: &[&str]| -> Result<BTreeMap<String, String>> {
        let topic = &format!("{name}-{}", client.name());
        stage.create_topic(topic, PARTITIONS, &[])?;
        let mut command = client.command(stage);
        command.args(["produce", &stage.address, topic]).args(options);
        Process::run(client.name(), &mut command, &input)?;
        let mut reader = Member::alone(stage, Client::FranzGo, topic)?;
        reader.await_records(KEYS)?;
        reader.leave()?;
        let field = |line: &str, at| line.split('\t').nth(at).unwrap_or_default().to_owned();
        Ok(reader.records().iter().map(|line| (field(line, 4), field(line, 1))).collect())
    };
    let (ours, theirs) = (place(Client::Klamm, options)?, place(peer, &[])?);
    let used: BTreeSet<&String> = theirs.values().collect();
    ensure!((theirs.len(), used.len()) == (KEYS, PARTITIONS), "the keys were not spread out");
    for (key, partition) in &theirs {
        let chosen = ours.get(key);
        ensure!(chosen == Some(partition), "{key:?} went to {chosen:?}, not to {partition}");
    }
    Ok(())
}

/// Of many lengths, with and without bytes that are negative in Java. The same in every run.
fn random_keys() -> BTreeSet<String> {
    let mut random = StdRng::seed_from_u64(1);
    let mut keys = BTreeSet::new();
    while keys.len() < KEYS {
        let letters = (0..random.random_range(1..40)).map(|_| match random.random_range(0..8) {
            0 => random.random_range('¡'..='ӿ'),
            1 => random.random_range('一'..='龥'),
            _ => random.random_range('!'..='~'),
        });
        keys.insert(letters.collect());
    }
    keys
}

/// Each type, and items of it with `|` between them.
const ITEMS: &[(&str, &str)] = &[
    ("string", "|plain|schlüssel 値 🦀|\u{0}|\u{feff}mark"),
    ("bytes", "|00|00ff807f"),
    ("short", "0|1|-1|258|32767|-32768"),
    ("int", "0|1|-1|16909060|2147483647|-2147483648"),
    ("long", "0|1|-1|72623859790382856|9223372036854775807|-9223372036854775808"),
    ("float", "0|-0|0.1|-1.5|3.4028235e38|1e-45|Infinity|-Infinity|NaN"),
    ("double", "0|-0|0.1|-1.5|1.7976931348623157e308|5e-324|Infinity|-Infinity|NaN"),
    ("uuid", "00000000-0000-0000-0000-000000000000|F81D4FAE-7DEC-11D0-A765-00A0C91E6BF6"),
];

pub(super) fn serializers(stage: &Stage, _: &str) -> Result<()> {
    let items: Vec<String> = ITEMS
        .iter()
        .flat_map(|(kind, items)| items.split('|').map(move |item| format!("{kind}\t{item}")))
        .collect();
    let ask = |client: Client, lines: &[String]| -> Result<Vec<String>> {
        let mut command = if client == Client::Java {
            stage.java.command("clients.Serdes")
        } else {
            let mut ours = Command::new(&stage.klamm_client);
            ours.arg("serdes");
            ours
        };
        let answers = Process::run(client.name(), &mut command, &(lines.join("\n") + "\n"))?;
        ensure!(answers.len() == lines.len(), "{} answered {answers:?}", client.name());
        Ok(answers)
    };
    let (ours, theirs) = (ask(Client::Klamm, &items)?, ask(Client::Java, &items)?);
    for (item, (ours, theirs)) in items.iter().zip(ours.iter().zip(&theirs)) {
        ensure!(ours == theirs, "{item:?} became {ours}, and in Java {theirs}");
    }
    for (reader, written) in [(Client::Java, ours), (Client::Klamm, theirs)] {
        let lines: Vec<_> = items.iter().zip(written).map(|(a, b)| format!("{a}\t{b}")).collect();
        for (line, answer) in lines.iter().zip(ask(reader, &lines)?) {
            ensure!(answer == "same", "given {line:?}, {} {answer}", reader.name());
        }
    }
    Ok(())
}
