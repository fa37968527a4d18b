//! What `flush` and `close` wait for, and what they report.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::delivery::Completion;
use crate::{Error, TopicPartition};

/// An older failed batch is added up, and is then reported even if its results are read later.
const MAX_FAILED_BATCHES: usize = 4096;
const MAX_NAMED_PARTITIONS: usize = 10;

#[derive(Debug, Default)]
pub(super) struct Ledger {
    unfinished: BTreeMap<u64, Arc<Completion>>,
    failed: VecDeque<Arc<Completion>>,
    older: Tally,
    /// Each [`Pending`] holds a clone.
    watchers: Arc<()>,
}

/// The batches that a flush or a close waits for.
#[derive(Debug)]
pub(super) struct Pending {
    pub(super) batches: Vec<Arc<Completion>>,
    _watcher: Arc<()>,
}

impl Ledger {
    pub(super) fn begin(&mut self, id: u64, completion: Arc<Completion>) {
        self.unfinished.insert(id, completion);
    }

    pub(super) fn note_failure(&mut self, completion: Arc<Completion>) {
        self.failed.push_back(completion);
        // One that is awaited, or may yet be, would be counted twice.
        while self.failed.len() > MAX_FAILED_BATCHES
            && Arc::strong_count(&self.watchers) == 1
            && let Some(oldest) = self.failed.pop_front_if(|oldest| oldest.is_released())
        {
            self.older.add_untold(&oldest);
        }
    }

    pub(super) fn finish(&mut self, id: u64) {
        self.unfinished.remove(&id);
    }

    pub(super) fn is_settled(&self) -> bool {
        self.unfinished.is_empty()
    }

    /// The batches whose results the application cannot have yet.
    pub(super) fn pending(&self) -> Pending {
        let batches = self.unfinished.values().filter(|completion| !completion.is_released());
        Pending { batches: batches.cloned().collect(), _watcher: self.watchers.clone() }
    }

    /// Reports every failure among `awaited`, and each earlier one that nobody has been told of.
    pub(super) fn report(&mut self, awaited: Pending) -> Result<(), Error> {
        let mut tally = std::mem::take(&mut self.older);
        awaited.batches.iter().for_each(|completion| tally.add(completion, 0));
        self.failed.drain(..).for_each(|completion| tally.add_untold(&completion));
        tally.into_result()
    }
}

#[derive(Debug, Default)]
struct Tally {
    records: u64,
    may_be_written: u64,
    /// One more than are named, at most.
    partitions: BTreeSet<TopicPartition>,
    first: Option<Error>,
}

impl Tally {
    fn add_untold(&mut self, completion: &Completion) {
        self.add(completion, completion.failures_told.load(Relaxed));
    }

    fn add(&mut self, completion: &Completion, mut told: u32) {
        let mut failed = 0;
        for part in completion.parts() {
            let Err(error) = &part.result else { continue };
            let untold = u64::from(part.count.saturating_sub(told));
            (told, failed) = (told.saturating_sub(part.count), failed + part.count);
            if untold > 0 {
                self.records += untold;
                self.may_be_written += if part.may_be_written { untold } else { 0 };
                self.first.get_or_insert_with(|| error.clone());
                if self.partitions.len() <= MAX_NAMED_PARTITIONS {
                    self.partitions.insert(completion.partition.clone());
                }
            }
        }
        completion.failures_told.fetch_max(failed, Relaxed);
    }

    fn into_result(self) -> Result<(), Error> {
        let Tally { records, may_be_written, partitions, first } = self;
        let Some(first) = first else { return Ok(()) };
        let mut text = format!("{records} record{} for", if records == 1 { "" } else { "s" });
        for (at, partition) in partitions.iter().take(MAX_NAMED_PARTITIONS).enumerate() {
            let _ = write!(text, "{} {partition}", if at == 0 { "" } else { "," });
        }
        let more = if partitions.len() > MAX_NAMED_PARTITIONS { " and more" } else { "" };
        Err(first.prefaced(format_args!(
            "{text}{more} failed, of which {may_be_written} may have been written"
        )))
    }
}
