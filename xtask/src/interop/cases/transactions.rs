//! Klamm's consumer, on transactions that Java's producer commits and aborts.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::interop::client::Client;
use crate::interop::member::{EAGER, Member, Membership};
use crate::interop::process::{Process, eventually};
use crate::interop::record::{self, Record};
use crate::interop::stage::Stage;

pub(super) fn read_committed(stage: &Stage, topic: &str) -> Result<()> {
    stage.create_topic(topic, 1, &[])?;
    let mut writers = Writers::start(stage, topic)?;
    let join = |name: &str, options: &[&str]| {
        let group = &format!("{topic}-{name}");
        let how = Membership { topic, group, assignor: EAGER, is_static: false };
        Member::join_with(stage, Client::Klamm, how, options)
    };
    const COMMITTED: &str = "--isolation.level=read_committed";
    // Each fetch then brings one batch, so that every transaction spans several.
    const SIPS: &str = "--max.partition.fetch.bytes=1";

    writers.follow("a.begin a.send a.send a.abort a.begin a.send a.commit")?;
    writers.follow("a.begin b.begin a.send b.send plain.send a.send b.send a.abort b.commit")?;
    writers.follow("a.begin b.begin b.send a.send b.abort b.begin b.send a.commit b.abort")?;
    let stable = writers.visible();
    writers.follow("a.begin a.send b.begin b.send b.commit plain.send")?;
    let early = [join("early", &[COMMITTED])?, join("preset", &["--librdkafka", SIPS])?];
    for reader in &early {
        reader.await_records(stable.len()).with_context(|| reader.describe())?;
        record::expect(&reader.records(), &stable).context("while a transaction was open")?;
    }

    writers.follow("a.send a.abort a.begin a.send a.commit plain.send")?;
    let late = [join("late", &[COMMITTED])?, join("sips", &[COMMITTED, SIPS])?];
    early.into_iter().chain(late).try_for_each(|reader| reader.reads(&writers.visible()))?;
    join("uncommitted", &[])?.reads(&writers.sent)?;
    writers.process.finish()
}

/// Java's producers, and what they have written.
struct Writers {
    process: Process,
    sent: Vec<Record>,
    /// The offsets in each producer's current transaction.
    open: BTreeMap<String, Vec<usize>>,
    aborted: Vec<usize>,
}

impl Writers {
    fn start(stage: &Stage, topic: &str) -> Result<Writers> {
        let mut command = stage.java.command("clients.Transactor");
        let process = Process::spawn("java", command.args([&stage.address, topic]))?;
        Ok(Writers { process, sent: Vec::new(), open: BTreeMap::new(), aborted: Vec::new() })
    }

    /// Takes steps like `a.begin`, one after the other. The producer `plain` has no transactions.
    fn follow(&mut self, script: &str) -> Result<()> {
        for step in script.split(' ') {
            let (producer, action) = step.split_once('.').context("a step has a dot")?;
            let (record, turn) = (Record::at(0, self.sent.len()), self.process.stdout().len());
            self.process.write(&format!("{producer}\t{action}\t{}", record.input()))?;
            let answer =
                eventually(|| self.process.stdout().get(turn).cloned().context("no answer"))
                    .with_context(|| format!("{step}{}", self.process.last_words()))?;
            let open = self.open.entry(producer.to_owned()).or_default();
            match action {
                "send" => {
                    let offset = answer.parse()?;
                    open.push(offset);
                    self.sent.push(Record { offset, ..record });
                }
                "abort" => self.aborted.append(open),
                _ => open.clear(),
            }
        }
        Ok(())
    }

    /// What a consumer should get once no transaction is open.
    fn visible(&self) -> Vec<Record> {
        self.sent.iter().filter(|record| !self.aborted.contains(&record.offset)).cloned().collect()
    }
}
