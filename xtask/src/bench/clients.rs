//! The client programs, which take the commands that `interop/README.md` describes.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use anyhow::{Context, Result, bail, ensure};

use super::connection::PATIENCE;
use super::load::PARTITIONS;
use super::machine::{self, Usage};
use super::programs::Programs;
use super::stage::Side;
use super::values;
use crate::peers::{self, Jars, Java, KAFKA_VERSION};

/// The collector that costs the least CPU, and room for it to run seldom.
pub(super) const CLIENT_JVM: &[&str] = &["-Xms1G", "-Xmx1G", "-XX:+UseParallelGC"];

pub(super) const BUFFER_MEMORY: u32 = 32 << 20;

/// Settings go by Java's names. A program translates them, and fails on any that it cannot follow.
pub(super) const SOCKETS: &str = "send.buffer.bytes=-1 receive.buffer.bytes=-1";
pub(super) const CONSUMER: &str = "check.crcs=true max.partition.fetch.bytes=1048576 \
     fetch.max.bytes=52428800 fetch.max.wait.ms=10 isolation.level=read_uncommitted \
     enable.auto.commit=false";

/// The most that a producer in the client's rows has unacknowledged.
pub(super) const WINDOW_BYTES: u32 = 4 << 20;

pub(super) const PLAIN: &str = "compression.type=none";

pub(super) fn producer_settings() -> String {
    producer_settings_with(PLAIN, BUFFER_MEMORY)
}

pub(super) fn producer_settings_with(codec: &str, buffer_bytes: u32) -> String {
    format!(
        "batch.size=131072 linger.ms=5 acks=all enable.idempotence=true {codec} \
         max.in.flight.requests.per.connection=5 max.request.size=1048576 \
         buffer.memory={buffer_bytes}"
    )
}

/// Records whose values are `size` bytes, and start with their number.
#[derive(Clone, Copy, Debug)]
pub(super) struct Work {
    pub(super) records: u64,
    pub(super) size: u64,
}

impl Work {
    /// What a program says once it has read them: their count, their bytes and their numbers' sum.
    pub(super) fn when_read(self) -> String {
        self.when_read_among(self.records)
    }

    /// The same if the numbers start again after so many `values`.
    fn when_read_among(self, values: u64) -> String {
        let Work { records, size } = self;
        let below = |end: u64| end * end.saturating_sub(1) / 2;
        let sum = records / values * below(values) + below(records % values);
        format!("done\t{records}\t{}\t{sum}", records * size)
    }
}

/// How to start each side's program, and those that run. One lives on, so that it stays warm.
pub(super) struct Clients {
    commands: BTreeMap<Side, Command>,
    running: BTreeMap<Side, Program>,
    /// Holds the compiled classes.
    _java: Option<Java>,
}

impl Clients {
    pub(super) fn prepare(mut sides: BTreeSet<Side>, programs: &Programs) -> Result<Clients> {
        if !sides.is_empty() {
            // It fills and checks the others' topics.
            sides.insert(Side::Klamm);
        }
        let (mut commands, mut classes) = (BTreeMap::new(), None);
        for side in sides {
            let mut command = match side {
                Side::Klamm => Command::new(programs.find("klamm-interop", "bench-client")?),
                Side::Java => classes
                    .insert(Java::compile(Jars::fetch(KAFKA_VERSION)?)?)
                    .command_with(CLIENT_JVM, "bench.Bench"),
                Side::Rdkafka => Command::new(peers::rival("rdkafka")?),
                Side::Kacrab => Command::new(peers::rival("kacrab")?),
                Side::Krafka => Command::new(peers::rival("krafka")?),
                Side::FranzGo => Command::new(peers::go_program("bench")?),
                Side::Kafka | Side::Spring | Side::KafkaStreams | Side::Kcat => {
                    bail!("{side} is not a client")
                }
            };
            command.arg(values::write()?);
            commands.insert(side, command);
        }
        Ok(Clients { commands, running: BTreeMap::new(), _java: classes })
    }

    pub(super) fn is_running(&self, side: Side) -> bool {
        self.running.contains_key(&side)
    }

    pub(super) fn of(&mut self, side: Side) -> Result<&mut Program> {
        if !self.is_running(side) {
            let command = self.commands.get_mut(&side).context("the side was not prepared")?;
            self.running.insert(side, Program::start(command)?);
        }
        Ok(self.running.get_mut(&side).expect("it has been started"))
    }

    pub(super) fn end_all(&mut self) {
        self.running.clear();
    }
}

/// A client's process, which is killed when this is dropped.
pub(super) struct Program {
    child: Child,
    lines: Receiver<String>,
}

impl Program {
    pub(super) fn start(command: &mut Command) -> Result<Program> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.with_context(|| format!("starting {command:?}"))?;
        let output = BufReader::new(child.stdout.take().context("no pipe")?);
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Ok(Program { child, lines })
    }

    pub(super) fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Produces, and checks that every record was acknowledged.
    pub(super) fn produce(
        &mut self,
        broker: SocketAddr,
        topic: &str,
        work: Work,
        settings: &str,
    ) -> Result<Usage> {
        self.order("produce", broker, topic, work, settings)?;
        self.measure(&format!("done\t{}", work.records))
    }

    /// Consumes what one of the [`Clients`] produced, and checks its count, bytes and numbers' sum.
    pub(super) fn consume(&mut self, broker: SocketAddr, topic: &str, work: Work) -> Result<Usage> {
        self.order("consume", broker, topic, work, CONSUMER)?;
        self.measure(&work.when_read_among(values::BYTES as u64 / work.size))
    }

    /// Produces one record, runs `outage`, and produces until the buffer has stayed full for a
    /// while. Returns the most memory that the process has had.
    pub(super) fn overflow(
        &mut self,
        broker: SocketAddr,
        topic: &str,
        work: Work,
        outage: impl FnOnce() -> Result<()>,
    ) -> Result<f64> {
        self.order("overflow", broker, topic, work, &(producer_settings() + " max.block.ms=2000"))?;
        outage()?;
        self.say("go")?;
        let line = self.next_line()?;
        let buffered: u64 = line.strip_prefix("full\t").context(line.clone())?.parse()?;
        let is_full = buffered * work.size > u64::from(BUFFER_MEMORY) * 2 / 3;
        ensure!(is_full, "the producer took only {buffered} records");
        machine::peak_resident_bytes(self.child.id())
    }

    /// Gives a command, and waits until the program has connected.
    pub(super) fn order(
        &mut self,
        command: &str,
        broker: SocketAddr,
        topic: &str,
        Work { records, size }: Work,
        settings: &str,
    ) -> Result<()> {
        let line = format!(
            "{command} {topic} {PARTITIONS} {records} {size} bootstrap.servers={broker} \
             {SOCKETS} {settings}"
        );
        self.say(&line.replace(' ', "\t"))?;
        self.hear("ready")
    }

    pub(super) fn measure(&mut self, expected: &str) -> Result<Usage> {
        let (usage, ()) = machine::measure(self.child.id(), || {
            self.say("go")?;
            self.hear(expected)
        })?;
        self.hear("closed")?;
        Ok(usage)
    }

    fn say(&mut self, line: &str) -> Result<()> {
        Ok(writeln!(self.child.stdin.as_mut().context("no pipe")?, "{line}")?)
    }

    fn hear(&mut self, expected: &str) -> Result<()> {
        let line = self.next_line().with_context(|| format!("waiting for {expected:?}"))?;
        ensure!(line == expected, "the client said {line:?}, not {expected:?}");
        Ok(())
    }

    pub(super) fn next_line(&mut self) -> Result<String> {
        self.lines.recv_timeout(PATIENCE).context("the client has ended or hangs")
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // These fail only if the process has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
