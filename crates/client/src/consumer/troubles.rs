//! The errors that wait for the application's next `recv`.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use klamm_protocol::ApiKey;
use tokio::time::Instant;

use super::fetch::Ticket;
use crate::remedy::{Remedy, remedy_for};
use crate::{Error, ErrorKind};

/// Beyond this many, errors are only logged.
const MAX_WAITING: usize = 16;

/// Something that can be out of reach while the rest of the cluster works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    Metadata,
    Coordinator,
    Broker(i32),
    Lookup(ApiKey),
}

#[derive(Debug)]
pub(crate) struct Troubles {
    waiting: VecDeque<(Option<Ticket>, Error)>,
    /// When each source first failed, and when it last did.
    outages: BTreeMap<Source, (Instant, Instant)>,
    patience: Duration,
}

impl Troubles {
    pub(super) fn new(patience: Duration) -> Troubles {
        Troubles { waiting: VecDeque::new(), outages: BTreeMap::new(), patience }
    }

    pub(super) fn report(&mut self, error: Error) {
        self.push(None, error);
    }

    /// Reports an error that a seek or a rebalance would make moot.
    pub(super) fn report_for(&mut self, ticket: Ticket, error: Error) {
        self.push(Some(ticket), error);
    }

    fn push(&mut self, ticket: Option<Ticket>, error: Error) {
        let text = error.to_string();
        if self.waiting.iter().any(|(t, e)| *t == ticket && e.to_string() == text) {
            return;
        }
        match self.waiting.len() {
            MAX_WAITING.. => tracing::warn!("{error}"),
            _ => self.waiting.push_back((ticket, error)),
        }
    }

    /// Reports an error that trying again will not cure at once, and any other if it lasts.
    pub(super) fn note_failure(
        &mut self,
        source: Source,
        key: ApiKey,
        error: &Error,
        now: Instant,
    ) {
        match remedy_for(key, error) {
            Remedy::Fatal => self.report(error.clone()),
            _ => self.note_outage(source, error, now),
        }
    }

    /// Reports a source that has kept failing for `default.api.timeout.ms`, once each such span.
    /// A refused login is reported at once.
    pub(super) fn note_outage(&mut self, source: Source, error: &Error, now: Instant) {
        if error.kind() == ErrorKind::Authentication {
            return self.report(error.clone());
        }
        tracing::debug!("will try again: {error}");
        let (first, last) = self.outages.entry(source).or_insert((now, now));
        // Nobody has needed it in between, so this is another outage. A timeout is itself a long gap.
        let longest_gap = self.patience.max(Duration::from_secs(60));
        if now - *last > longest_gap && error.kind() != ErrorKind::Timeout {
            *first = now;
        }
        *last = now;
        if now - *first >= self.patience {
            *first = now;
            self.report(Error::timeout("waiting for the cluster", Some(error)));
        }
    }

    pub(super) fn note_success(&mut self, source: Source) {
        self.outages.remove(&source);
    }

    pub(super) fn is_pending(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub(super) fn pop(&mut self) -> Option<(Option<Ticket>, Error)> {
        self.waiting.pop_front()
    }
}
