//! `klamm produce`: each line of standard input becomes a record.

mod args;
mod input;
mod ledger;
mod lines;
mod parser;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, IsTerminal, Seek, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use indicatif::ProgressBar;
use klamm::Blocking;
use klamm::producer::Producer;
use tokio::sync::oneshot;

pub(crate) use args::Args;
use ledger::Ledger;
use lines::Lines;
use parser::Parser;

use crate::interrupt::Watch;
use crate::output::note;
use crate::{data_client, progress};

/// The lines that may wait for their acknowledgement, beside the limit of `buffer.memory`.
const MAX_PENDING_LINES: usize = 1 << 17;

pub(crate) fn run(args: &Args) -> Result<()> {
    let parser = args.parser()?;
    let producer = data_client::client(args.properties()?)?.producer::<Bytes, Bytes>().build()?;
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let is_typed = input.is_terminal();
    let bar = if is_typed { ProgressBar::hidden() } else { progress::bytes(bytes_left(&input)) };
    let (stop, stopped) = oneshot::channel();
    Watch::default().start(move |_| _ = stop.send(()))?;

    let prompts = is_typed && io::stdout().is_terminal();
    let (feed, mut ledger) = (Feed { args, parser, producer, bar, prompts }, Ledger::default());
    let fed = async {
        tokio::select! {
            biased;
            // Ctrl-C is how a person ends their typing, but a file has then not all been sent.
            _ = stopped => if is_typed { Ok(()) } else { Err(anyhow!("stopped by a signal")) },
            fed = feed.send_all(input, &mut ledger) => fed,
        }
    };
    let obstacle = fed.wait().err();

    // The ledger hears of each failure that a flush or a close would report.
    if feed.producer.flush().wait_timeout(Duration::from_secs(5)).is_none() {
        feed.bar.suspend(|| note("waiting for the last lines to be acknowledged"));
    }
    ledger.settle(0).wait();
    let _ = feed.producer.close(Duration::from_secs(1)).wait();
    ledger.verdict(obstacle)
}

fn bytes_left(mut input: &File) -> Option<u64> {
    let size = input.metadata().ok().filter(|about| about.is_file())?.len();
    size.checked_sub(input.stream_position().ok()?)
}

struct Feed<'a> {
    args: &'a Args,
    parser: Parser,
    producer: Producer<Bytes, Bytes>,
    bar: ProgressBar,
    prompts: bool,
}

impl Feed<'_> {
    /// Sends lines until the input ends or the ledger has a failure. An error is about the line
    /// after the ledger's last. Safe to cancel.
    async fn send_all(&self, input: File, ledger: &mut Ledger) -> Result<()> {
        let mut blocks = input::blocks(input)?;
        let mut lines = Lines::new(self.args.max_line_bytes as usize);
        let mut partitions = 0;
        loop {
            if self.prompts {
                let _ = io::stdout().write_all(b">").and_then(|()| io::stdout().flush());
            }
            let block = tokio::select! {
                biased;
                () = ledger.failure() => return Ok(()),
                block = blocks.recv() => block.context("the input was lost")?,
            };
            let block = block.context("cannot read standard input")?;
            lines.push(&block.text);
            if block.read_bytes == 0 {
                lines.end();
            }
            self.send_lines(&mut lines, &mut partitions, ledger).await?;
            if block.read_bytes == 0 {
                return Ok(());
            }
            self.bar.inc(block.read_bytes as u64);
            // Lets a signal be noticed though the input is always ready.
            tokio::task::yield_now().await;
        }
    }

    /// `partitions` is how many the topic is known to have.
    async fn send_lines(
        &self,
        lines: &mut Lines,
        partitions: &mut i32,
        ledger: &mut Ledger,
    ) -> Result<()> {
        let Args { topic, max_line_bytes, sync, .. } = self.args;
        let too_long = |_| anyhow!("it has over {max_line_bytes} bytes (--max-line-bytes)");
        while !ledger.has_failed()
            && let Some(line) = lines.next_line().map_err(too_long)?
        {
            let Some(mut fields) = self.parser.parse(line)? else {
                ledger.add(None);
                continue;
            };
            // The producer would wait for a missing partition to appear.
            if let Some(wanted) = fields.partition.filter(|n| !(0..*partitions).contains(n)) {
                *partitions = self.producer.partitions(topic).await?.len().try_into()?;
                ensure!((0..*partitions).contains(&wanted), "{topic:?} has no partition {wanted}");
            }
            ledger.add(Some(self.producer.enqueue(fields.record(topic)).await?));
            if *sync {
                ledger.settle(0).await;
            } else if ledger.pending() >= MAX_PENDING_LINES {
                // The oldest may linger in a batch that nothing else joins.
                let _ = self.producer.flush().await;
                ledger.settle(0).await;
            }
        }
        Ok(())
    }
}
