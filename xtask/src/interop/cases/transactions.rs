//! Transactions that one of Java's and Klamm's clients writes and the other reads, and the tools' view.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::data_tools::CONSOLE_CONSUMER;
use super::{Case, case};
use crate::interop::client::Client;
use crate::interop::member::{EAGER, Member, Membership};
use crate::interop::process::{Process, eventually};
use crate::interop::record::{self, Record};
use crate::interop::stage::Stage;
use crate::interop::twins::{Order, Twins};

/// They hold on Klamm and on Apache Kafka.
pub(super) fn on_both() -> [Case; 3] {
    [
        case("transactions/klamm-reads-java", read_committed),
        case("transactions/java-reads-klamm", java_reads),
        case("transactions/command", command),
    ]
}

fn read_committed(stage: &Stage, topic: &str) -> Result<()> {
    stage.create_topic(topic, 1, &[])?;
    let mut writers = Writers::start(stage, Client::Java, topic)?;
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

fn java_reads(stage: &Stage, topic: &str) -> Result<()> {
    stage.create_topic(topic, 1, &[])?;
    let mut writers = Writers::start(stage, Client::Klamm, topic)?;
    writers.follow("a.begin a.send a.send a.abort a.begin a.send a.commit")?;
    writers.follow("a.begin b.begin a.send b.send plain.send a.send b.send a.abort b.commit")?;
    writers.follow("a.begin b.begin b.send a.send b.abort b.begin b.send a.commit b.abort")?;
    // The last record is one that must be read, so that none which must not is passed over unseen.
    writers.follow("b.begin b.send b.commit")?;
    let expected = Vec::from_iter(writers.visible().into_iter().filter_map(|record| record.value));
    let args = format!(
        "--topic {topic} --partition 0 --offset earliest --isolation-level read_committed \
         --max-messages {}",
        expected.len()
    );
    let read = stage.lone_tool(CONSOLE_CONSUMER, &args, "")?;
    ensure!(read == expected, "Java read {read:?}, and not {expected:?}");
    writers.process.finish()
}

/// `klamm transactions` prints what Kafka's tool prints, and ends transactions as that does.
fn command(stage: &Stage, name: &str) -> Result<()> {
    let twins = Twins::new(stage, "transactions", name);
    let mut all = Vec::new();
    for topic in twins.names() {
        stage.create_topic(&topic, 1, &[])?;
        let mut writers = Writers::start(stage, Client::Klamm, &topic)?;
        writers
            .follow("a.begin a.send b.begin b.send plain.send c.begin d.begin d.send d.commit")?;
        all.push(writers);
    }
    let producers = ["describe-producers --topic #-ours --partition 0"];
    twins.read(&producers, Order::Any, "None")?;
    twins.read(
        &["describe-producers --topic #-java --partition 0 --broker-id 1"],
        Order::Any,
        "-1",
    )?;
    let lists = [
        "list --transactional-id-pattern #.*",
        "list --duration-filter -1 --transactional-id-pattern #-ours-[ad]",
    ];
    twins.read(&lists, Order::Any, "Ongoing")?;
    twins.read(&["describe --transactional-id #-ours-c"], Order::Same, "None")?;
    let timed = Twins::new(stage, "transactions", name).without_column("TransactionDurationMs");
    timed.read(&["describe --transactional-id #-ours-a"], Order::Same, "-ours-0")?;
    // They are open and old, but their coordinator knows of them.
    twins.read(&["find-hanging --topic #-ours"], Order::Same, "Duration(min)")?;
    let failing =
        ["describe --transactional-id @-z", "abort --topic @ --partition 0 --start-offset 2"];
    twins.change(&failing, "")?;

    let endings = [
        "abort --topic @ --partition 0 --start-offset 0",
        "forceTerminateTransaction --transactionalId @-b",
    ];
    twins.change(&endings, "")?;
    twins.read(&["list --transactional-id-pattern #-(java|ours)-b"], Order::Any, "Empty")?;
    twins.names().iter().zip(&all).try_for_each(|(topic, writers)| {
        let how = Membership { topic, group: topic, assignor: EAGER, is_static: false };
        let committed = ["--isolation.level=read_committed"];
        Member::join_with(stage, Client::Klamm, how, &committed)?.reads(&writers.sent[2..])
    })
}

/// Java's or Klamm's producers, and what they have written.
pub(super) struct Writers {
    pub(super) process: Process,
    sent: Vec<Record>,
    /// The offsets in each producer's current transaction.
    open: BTreeMap<String, Vec<usize>>,
    aborted: Vec<usize>,
}

impl Writers {
    pub(super) fn start(stage: &Stage, client: Client, topic: &str) -> Result<Writers> {
        let (mut command, word) = match client {
            Client::Java => (stage.java.command("clients.Transactor"), None),
            _ => (client.command(stage), Some("transact")),
        };
        let process =
            Process::spawn(client.name(), command.args(word).args([&stage.address, topic]))?;
        Ok(Writers { process, sent: Vec::new(), open: BTreeMap::new(), aborted: Vec::new() })
    }

    /// Takes steps like `a.begin`, one after the other. The producer `plain` has no transactions.
    pub(super) fn follow(&mut self, script: &str) -> Result<()> {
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
