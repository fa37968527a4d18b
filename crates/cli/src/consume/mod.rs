//! `klamm consume`: prints records.
//!
//! Records gather in a block, which is written out when it is full or when no more are at hand. So
//! a person sees each record at once, and a backlog leaves in large writes.

mod args;
mod ends;
mod formatter;
mod sink;
mod source;

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::FutureExt;
use indicatif::ProgressBar;
use klamm::consumer::ConsumerRecord;
use klamm::{Blocking, ErrorKind};

pub(crate) use args::Args;
use sink::Sink;
use source::Source;

use crate::interrupt::{Cause, Watch};
use crate::output::{self, Output, note};
use crate::progress;

/// How long the last commit may take.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(15);
/// After a signal, time for that and for a reader that is slow to take the last block.
const GRACE: Duration = Duration::from_secs(25);
/// How often an idle consumer looks at what no record will tell it.
const TICK: Duration = Duration::from_millis(100);

pub(crate) fn run(args: &Args) -> Result<()> {
    let formatter = args.formatter()?;
    let source = Source::open(args)?;
    let (cause, handle) = (Arc::new(OnceLock::new()), source.consumer.handle());
    let sink = Sink::new(formatter, handle.clone())?;
    let heard = cause.clone();
    Watch { output: true, grace: Some(GRACE) }.start(move |cause| {
        heard.get_or_init(|| cause);
        handle.stop();
    })?;

    let bar = match prints_to_file() {
        true => progress::records(args.max_messages()),
        false => ProgressBar::hidden(),
    };
    let mut printer = Printer { args, source, sink, bar, count: 0 };
    // What came before a bad record is written out and committed all the same.
    let (ending, flushed) = (printer.print_all(), printer.sink.flush());
    let ending = ending.and_then(|ending| flushed.map(|()| ending));
    let Printer { source, mut sink, bar, count, .. } = printer;
    if ending.is_ok() {
        sink.store_positions();
    }
    let closed = source.consumer.close(CLOSE_TIMEOUT).wait();
    bar.finish_and_clear();

    if cause.get() == Some(&Cause::OutputClosed) && ending.is_ok()
        || ending.as_ref().is_err_and(output::is_closed)
    {
        return Ok(closed?);
    }
    note(format_args!("Processed a total of {count} messages"));
    let is_cut_short = ending? == Ending::Stopped && args.until_end;
    closed?;
    ensure!(!is_cut_short, "stopped by a signal before the end");
    if args.enable_systest_events {
        Output::with(|out| Ok(out.line("shutdown_complete")?))?;
    }
    Ok(())
}

/// On a terminal, or beside the next program of a pipeline, a bar would be in the way.
fn prints_to_file() -> bool {
    let about = io::stdout().as_fd().try_clone_to_owned().and_then(|fd| File::from(fd).metadata());
    let is_file = about.is_ok_and(|about| about.is_file() || about.file_type().is_char_device());
    is_file && !io::stdout().is_terminal()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ending {
    /// As a flag asked.
    Finished,
    Stopped,
}

struct Printer<'a> {
    args: &'a Args,
    source: Source,
    sink: Sink,
    bar: ProgressBar,
    count: u64,
}

impl Printer<'_> {
    fn print_all(&mut self) -> Result<Ending> {
        let (limit, timeout) = (self.args.max_messages().unwrap_or(u64::MAX), self.args.timeout());
        // The count when it was last seen to change, and the time of that.
        let mut idle = (0, Instant::now());
        while self.count < limit {
            let mut received = self.source.consumer.recv().now_or_never();
            while received.is_none() {
                self.flush()?;
                let consumer = &mut self.source.consumer;
                if self.source.ends.as_ref().is_some_and(|ends| ends.are_reached(consumer)) {
                    return Ok(Ending::Finished);
                }
                if idle.0 != self.count {
                    idle = (self.count, Instant::now());
                }
                let left = timeout.unwrap_or(Duration::MAX).saturating_sub(idle.1.elapsed());
                received = consumer.recv().wait_timeout(left.min(TICK));
                if received.is_none() && left <= TICK {
                    return Ok(Ending::Finished);
                }
            }
            match received.expect("the loop waited for it") {
                Ok(Some(record)) => self.print(&record)?,
                Ok(None) => return Ok(Ending::Stopped),
                Err(error) => self.recover(error)?,
            }
            if self.sink.is_full() {
                self.flush()?;
            }
        }
        Ok(Ending::Finished)
    }

    #[inline]
    fn print(&mut self, record: &ConsumerRecord) -> Result<()> {
        let partition = record.topic_partition();
        if self.source.ends.as_mut().is_some_and(|ends| ends.excludes(record)) {
            // Back, so that its position does not count this record as read.
            self.source.consumer.pause([partition])?;
            return Ok(self.source.consumer.seek(partition, record.offset())?);
        }
        if let Err(error) = self.sink.format(record) {
            let at = record.offset();
            self.skip(error.context(format!("{partition} at offset {at} cannot be formatted")))?;
        }
        self.sink.pass(record);
        self.count += 1;
        Ok(())
    }

    /// Goes on after an error of the consumer's, if that is right.
    fn recover(&mut self, error: klamm::Error) -> Result<()> {
        if let Some(damaged) = error.undecodable() {
            self.skip(anyhow::anyhow!("{error}"))?;
            self.sink.pass(damaged.record());
            return Ok(self.source.consumer.step_over(damaged)?);
        }
        // One that runs for ever outlasts its brokers' absence.
        if error.kind() != ErrorKind::Timeout || self.args.until_end {
            return Err(error.into());
        }
        self.bar.suspend(|| note(format_args!("warning: {error}")));
        Ok(())
    }

    fn skip(&self, error: anyhow::Error) -> Result<()> {
        ensure!(self.args.skip_message_on_error, "{error:#} (--skip-message-on-error goes on)");
        self.bar.suspend(|| note(format_args!("warning: skipped: {error:#}")));
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.sink.flush()?;
        if self.sink.are_positions_due() {
            self.sink.store_positions();
        }
        self.bar.set_position(self.count);
        self.source.follow_topic()
    }
}
