use std::time::Duration;

use klamm_client::consumer::ConsumerRecord;

use crate::listener::Failure;
use crate::tracker::Ticket;

/// Records of one partition that have consecutive tickets, on their way to the handler.
#[derive(Debug)]
pub(super) struct Job {
    pub(super) records: Vec<ConsumerRecord>,
    pub(super) first: Ticket,
    /// How many tries in place have failed.
    pub(super) failures: u32,
    /// What must be dealt with before the next try.
    pub(super) setback: Option<Setback>,
}

#[derive(Debug)]
pub(super) enum Setback {
    /// The handler was not called, so none of the records is handled.
    Undecoded(Failure),
    /// The handler failed.
    Failed(Failure),
    /// Something else did, which the error handler does not see, and which names no record.
    Undone(Failure),
    /// The records from this index on are to come again after this long.
    Nacked(usize, Duration),
}

impl Job {
    pub(super) fn new(records: Vec<ConsumerRecord>, first: Ticket) -> Job {
        Job { records, first, failures: 0, setback: None }
    }

    pub(super) fn set_back(self, setback: Setback) -> Job {
        Job { setback: Some(setback), ..self }
    }

    /// Takes off the records from `index` on, which start with no tries.
    pub(super) fn split_off(&mut self, index: usize) -> Job {
        Job::new(self.records.split_off(index), self.first.plus(index))
    }

    /// A job for each record. Only one of a single record has any history.
    pub(super) fn singles(self) -> impl Iterator<Item = Job> {
        let Job { records, first, failures, mut setback } = self;
        records.into_iter().enumerate().map(move |(index, record)| Job {
            records: vec![record],
            first: first.plus(index),
            failures,
            setback: setback.take(),
        })
    }
}
