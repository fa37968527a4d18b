//! A client that sends numbered records at a steady pace: the command `pulse` of interop/README.md.

use std::process::Command;

use anyhow::{Context, Result, bail};

use super::process::Process;

/// What became of one record.
#[derive(Clone, Debug)]
pub(crate) struct Sent {
    pub(crate) partition: usize,
    /// Counts the producer's records in the order in which it sent them.
    pub(crate) number: u64,
    pub(crate) outcome: Result<Ack, String>,
}

/// Its times are in milliseconds since 1970.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ack {
    pub(crate) offset: usize,
    pub(crate) sent_ms: u64,
    pub(crate) acked_ms: u64,
}

#[derive(Debug)]
pub(crate) struct Pulse {
    process: Process,
    sent: Vec<Sent>,
}

impl Pulse {
    /// Has `client` send a record to each partition, then pause, and so on.
    pub(crate) fn start(
        mut client: Command,
        bootstrap: &str,
        (topic, partitions): (&str, usize),
        pause_ms: u64,
        settings: &[&str],
    ) -> Result<Pulse> {
        client.args(["pulse", bootstrap, topic, &partitions.to_string(), &pause_ms.to_string()]);
        client.args(settings.iter().map(|setting| format!("--{setting}")));
        Ok(Pulse { process: Process::spawn("the producer", &mut client)?, sent: Vec::new() })
    }

    /// Every record whose fate is known so far.
    pub(crate) fn sent(&mut self) -> Result<&[Sent]> {
        for line in self.process.stdout_from(self.sent.len()) {
            self.sent.push(parse(&line).with_context(|| format!("a producer said {line:?}"))?);
        }
        Ok(&self.sent)
    }

    /// The acknowledgements of the records that were sent after `time_ms`, with their partitions.
    pub(crate) fn acks_since(
        &mut self,
        time_ms: u64,
    ) -> Result<impl Iterator<Item = (usize, Ack)>> {
        self.process.ensure_running()?;
        let acks =
            self.sent()?.iter().filter_map(|s| Some((s.partition, *s.outcome.as_ref().ok()?)));
        Ok(acks.filter(move |(_, ack)| ack.sent_ms > time_ms))
    }

    /// What the client has complained of lately.
    pub(crate) fn last_words(&self) -> String {
        self.process.last_words()
    }

    /// Stops sending, and gives the fate of every record.
    pub(crate) fn finish(mut self) -> Result<Vec<Sent>> {
        self.process.finish()?;
        self.sent()?;
        Ok(self.sent)
    }
}

/// The clock that an [`Ack`] is timed by.
pub(crate) fn now_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

fn parse(line: &str) -> Result<Sent> {
    let (partition, number, outcome) = match line.split('\t').collect::<Vec<_>>()[..] {
        ["acked", partition, number, offset, sent, acked] => {
            let ack =
                Ack { offset: offset.parse()?, sent_ms: sent.parse()?, acked_ms: acked.parse()? };
            (partition, number, Ok(ack))
        }
        ["failed", partition, number, why] => (partition, number, Err(why.to_owned())),
        _ => bail!("no such line"),
    };
    Ok(Sent { partition: partition.parse()?, number: number.parse()?, outcome })
}
