//! What became of each line.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::ops::RangeInclusive;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use anyhow::{Error, Result, anyhow};
use klamm::producer::{Delivery, SendError};

/// The runs of failed lines that a report names.
const MAX_RUNS: usize = 20;

#[derive(Debug, Default)]
pub(super) struct Ledger {
    /// The number of the last line that was dealt with.
    pub(super) last_line: u64,
    /// In the order of their lines.
    pending: VecDeque<(u64, Delivery)>,
    acknowledged: u64,
    first_failure: Option<(u64, SendError)>,
    failed: Vec<RangeInclusive<u64>>,
    has_more_failures: bool,
}

impl Ledger {
    /// Takes the next line, which may have made no record.
    #[inline]
    pub(super) fn add(&mut self, delivery: Option<Delivery>) {
        self.last_line += 1;
        if let Some(delivery) = delivery {
            self.pending.push_back((self.last_line, delivery));
        }
    }

    #[inline]
    pub(super) fn pending(&self) -> usize {
        self.pending.len()
    }

    pub(super) fn has_failed(&self) -> bool {
        self.first_failure.is_some()
    }

    /// Waits until at most `count` lines are without a result. Safe to cancel.
    pub(super) async fn settle(&mut self, count: usize) {
        poll_fn(|cx| self.poll_settle(cx, count)).await;
    }

    /// Takes results as they come, until one is a failure. Safe to cancel.
    pub(super) async fn failure(&mut self) {
        poll_fn(|cx| {
            let _ = self.poll_settle(cx, 0);
            if self.has_failed() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    fn poll_settle(&mut self, cx: &mut Context<'_>, count: usize) -> Poll<()> {
        while self.pending.len() > count {
            let (line, delivery) = &mut self.pending[0];
            let (line, result) = (*line, ready!(Pin::new(delivery).poll(cx)));
            self.pending.pop_front();
            match result {
                Ok(_) => self.acknowledged += 1,
                Err(error) => self.fail(line, error),
            }
        }
        Poll::Ready(())
    }

    #[cold]
    fn fail(&mut self, line: u64, error: SendError) {
        self.first_failure.get_or_insert((line, error));
        let is_full = self.failed.len() == MAX_RUNS;
        match self.failed.last_mut() {
            Some(run) if run.end() + 1 == line => *run = *run.start()..=line,
            _ if is_full => self.has_more_failures = true,
            _ => self.failed.push(line..=line),
        }
    }

    /// Call it once all is settled. `obstacle` is what kept the next line from being sent.
    pub(super) fn verdict(self, obstacle: Option<Error>) -> Result<()> {
        let (last, acknowledged) = (self.last_line, self.acknowledged);
        let sum = match last {
            0 => "Nothing was sent".to_owned(),
            _ => format!("Lines acknowledged: {acknowledged}. Nothing after line {last} was sent"),
        };
        let Some((line, error)) = self.first_failure else {
            return obstacle
                .map_or(Ok(()), |why| Err(anyhow!("line {}: {why:#}\n{sum}", last + 1)));
        };
        let name = |run: &RangeInclusive<u64>| match run.start() == run.end() {
            true => run.start().to_string(),
            false => format!("{}-{}", run.start(), run.end()),
        };
        let runs = self.failed.iter().map(name).collect::<Vec<_>>().join(", ");
        let more = if self.has_more_failures { " and more" } else { "" };
        Err(anyhow!("line {line}: {error}\nLines that failed: {runs}{more}. {sum}"))
    }
}
