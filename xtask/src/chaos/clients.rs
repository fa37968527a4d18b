//! A producer and a consumer of each client, and what they tell.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::checker::{Consumers, Producers, Seen, Value};
use crate::peers::process::{Process, eventually};
use crate::peers::{Java, Pulse, now_ms};

pub(super) const TOPIC: &str = "chaos";
pub(super) const PARTITIONS: usize = 6;

/// Producers are idempotent and use `acks=all` by default. They give a request up within a fault,
/// so that they send again what may have been written, and never give a record up.
pub(super) const PRODUCER: &[&str] = &[
    "request.timeout.ms=1000",
    "delivery.timeout.ms=600000",
    "retry.backoff.ms=50",
    "retry.backoff.max.ms=200",
    "reconnect.backoff.max.ms=200",
];

/// With more, Java's producer goes on at a new leader while batches are unanswered at the old one.
/// If those were replicated, and five newer ones follow them, no broker knows them for duplicates
/// any more, and it sends them again until they expire.
const JAVA_PRODUCER: &str = "max.in.flight.requests.per.connection=1";

/// By the names that their values start with.
pub(super) struct Clients(BTreeMap<&'static str, (Pulse, Process)>);

impl Clients {
    pub(super) fn start(
        ours: &Path,
        java: &Java,
        bootstrap: &str,
        pause_ms: u64,
    ) -> Result<Clients> {
        let mut clients = BTreeMap::new();
        for name in ["java", "klamm"] {
            let client =
                || if name == "java" { java.command("clients.Client") } else { Command::new(ours) };
            let mut settings = PRODUCER.to_vec();
            settings.extend((name == "java").then_some(JAVA_PRODUCER));
            let producer =
                Pulse::start(client(), bootstrap, (TOPIC, PARTITIONS), pause_ms, &settings)?;
            let mut consume = client();
            consume.args(["consume", bootstrap, TOPIC, name, "range"]);
            clients.insert(name, (producer, Process::spawn("the consumer", &mut consume)?));
        }
        Ok(Clients(clients))
    }

    /// Waits for any new record to be acknowledged, so that the next fault meets a load.
    pub(super) fn until_any_write(&mut self) -> Result<()> {
        let since = now_ms();
        eventually(|| {
            let written = self.written_since(since)?;
            ensure!(written.values().any(|to| !to.is_empty()), "no write is acknowledged");
            Ok(())
        })
    }

    /// Waits until each producer has written a new record to each partition.
    pub(super) fn until_all_write(&mut self) -> Result<()> {
        let since = now_ms();
        eventually(|| {
            let written = self.written_since(since)?;
            let is_all = written.values().all(|to| to.len() == PARTITIONS);
            ensure!(is_all, "writes reach only these partitions: {written:?}");
            Ok(())
        })
        .map_err(|error| {
            let said: String = self.0.values().map(|(producer, _)| producer.last_words()).collect();
            anyhow!("{error:#}{said}")
        })
    }

    fn written_since(&mut self, time_ms: u64) -> Result<BTreeMap<&'static str, BTreeSet<usize>>> {
        let mut written = BTreeMap::new();
        for (name, (producer, consumer)) in &mut self.0 {
            consumer.ensure_running().context(*name)?;
            let acks = producer.acks_since(time_ms).context(*name)?;
            written.insert(*name, acks.map(|(partition, _)| partition).collect());
        }
        Ok(written)
    }

    /// Ends the producers, and then the consumers once they have read all that was acknowledged.
    pub(super) fn finish(self) -> Result<(Producers, Consumers)> {
        let (mut producers, mut running) = (Producers::new(), Vec::new());
        for (name, (producer, consumer)) in self.0 {
            producers.insert(name.to_owned(), producer.finish().context(name)?);
            running.push((name, consumer));
        }
        let mut last = BTreeMap::new();
        for sent in producers.values().flatten() {
            if let Ok(ack) = sent.outcome {
                let offset = last.entry(sent.partition).or_insert(0);
                *offset = ack.offset.max(*offset);
            }
        }
        let mut consumers = Consumers::new();
        for (name, mut consumer) in running {
            let (mut seen, mut unread) = (Vec::new(), last.clone());
            let caught_up = eventually(|| {
                for line in consumer.stdout_from(seen.len()) {
                    seen.push(parse(&line).with_context(|| format!("{name} said {line:?}"))?);
                    if let Some(Seen::Record { partition, offset, .. }) = seen.last() {
                        unread.retain(|index, last| index != partition || offset < last);
                    }
                }
                ensure!(unread.is_empty(), "{name} has not read up to {unread:?}");
                Ok(())
            });
            // The checker has more to say about that.
            if let Err(error) = caught_up {
                println!("{error:#}{}", consumer.last_words());
            }
            consumer.finish().context(name)?;
            consumers.insert(name.to_owned(), seen);
        }
        Ok((producers, consumers))
    }
}

fn parse(line: &str) -> Result<Seen> {
    match line.split('\t').collect::<Vec<_>>()[..] {
        ["record", partition, offset, _, _, value, _] => Ok(Seen::Record {
            partition: partition.parse()?,
            offset: offset.parse()?,
            value: Value::parse(value.split_once(':').context("a value has no length")?.1)?,
        }),
        ["assigned" | "revoked", ..] => Ok(Seen::Rebalance),
        _ => bail!("no such line"),
    }
}
