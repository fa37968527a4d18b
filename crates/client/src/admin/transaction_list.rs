use std::fmt;
use std::time::Duration;

use klamm_protocol::messages::ListTransactionsRequest;

use super::Admin;
use super::operation::{Answers, Operation, Response, Route, accepted, fits};
use crate::Error;

/// Where a `transactional.id`'s last transaction stands. It displays as Kafka's tools print it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TransactionState {
    /// Its producer has not begun one.
    Empty,
    /// It is open.
    Ongoing,
    /// It is committed, and its markers are being written.
    PrepareCommit,
    /// It is aborted, and its markers are being written.
    PrepareAbort,
    /// It was committed.
    CompleteCommit,
    /// It was aborted.
    CompleteAbort,
    /// Its producer is being fenced.
    PrepareEpochFence,
    /// A state that this client does not know.
    Unknown,
}

impl TransactionState {
    pub(super) fn from_wire(name: &str) -> TransactionState {
        match name {
            "Empty" => TransactionState::Empty,
            "Ongoing" => TransactionState::Ongoing,
            "PrepareCommit" => TransactionState::PrepareCommit,
            "PrepareAbort" => TransactionState::PrepareAbort,
            "CompleteCommit" => TransactionState::CompleteCommit,
            "CompleteAbort" => TransactionState::CompleteAbort,
            "PrepareEpochFence" => TransactionState::PrepareEpochFence,
            _ => TransactionState::Unknown,
        }
    }
}

impl fmt::Display for TransactionState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}

/// Which transactional ids to list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct TransactionFilter {
    states: Vec<TransactionState>,
    producer_ids: Vec<i64>,
    older_than: Option<Duration>,
    pattern: Option<String>,
}

impl TransactionFilter {
    /// Every one.
    pub fn new() -> TransactionFilter {
        TransactionFilter::default()
    }

    /// Only those in this state. Call it again to allow more.
    pub fn state(mut self, state: TransactionState) -> TransactionFilter {
        self.states.push(state);
        self
    }

    /// Only the one with this producer id. Call it again to allow more.
    pub fn producer_id(mut self, id: i64) -> TransactionFilter {
        self.producer_ids.push(id);
        self
    }

    /// Only those whose last transaction began longer ago than this. Needs Kafka 3.8.
    pub fn older_than(self, age: Duration) -> TransactionFilter {
        TransactionFilter { older_than: Some(age), ..self }
    }

    /// Only those whose whole name matches this regular expression. Needs Kafka 4.1.
    pub fn pattern(self, pattern: impl Into<String>) -> TransactionFilter {
        TransactionFilter { pattern: Some(pattern.into()), ..self }
    }
}

/// A `transactional.id`, as a list shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TransactionListing {
    id: String,
    coordinator: i32,
    producer_id: i64,
    state: TransactionState,
}

impl TransactionListing {
    /// The `transactional.id`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The broker that coordinates it.
    pub fn coordinator(&self) -> i32 {
        self.coordinator
    }

    /// The id under which its producer writes.
    pub fn producer_id(&self) -> i64 {
        self.producer_id
    }

    /// Where its last transaction stands.
    pub fn state(&self) -> TransactionState {
        self.state
    }
}

impl Admin {
    /// The transactional ids that pass the filter, in order. Every running broker is asked, and the
    /// call fails if one does not answer. Needs Kafka 3.0.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn list_transactions(
        &self,
        filter: TransactionFilter,
    ) -> Result<Vec<TransactionListing>, Error> {
        let mut all = self.perform_on_all("listing transactions", List(filter)).await?.concat();
        all.sort_by(|a, b| a.id.cmp(&b.id));
        // Two brokers may list one while its coordinator moves.
        all.dedup_by(|a, b| a.id == b.id);
        Ok(all)
    }
}

struct List(TransactionFilter);

impl Operation for List {
    type Item = i32;
    type Key = i32;
    type Output = Vec<TransactionListing>;
    type Request = ListTransactionsRequest;

    const ONE_AT_A_TIME: bool = true;

    fn key(broker: &i32) -> i32 {
        *broker
    }

    fn what(&self, broker: &i32) -> String {
        format!("listing the transactions of broker {broker}")
    }

    fn check(&self, _: &i32) -> Result<(), &'static str> {
        self.0.pattern.as_deref().map_or(Ok(()), fits)
    }

    fn route(&self, broker: &i32) -> Route<'_> {
        Route::Broker(*broker)
    }

    fn min_version(&self, _: &[&i32]) -> i16 {
        if self.0.pattern.is_some() { 2 } else { self.0.older_than.is_some().into() }
    }

    fn request(&self, _: &[&i32], _: i32) -> ListTransactionsRequest {
        let TransactionFilter { states, producer_ids, older_than, pattern } = self.0.clone();
        let millis = |age: Duration| i64::try_from(age.as_millis()).unwrap_or(i64::MAX);
        ListTransactionsRequest {
            state_filters: states.iter().map(TransactionState::to_string).collect(),
            producer_id_filters: producer_ids,
            duration_filter: older_than.map_or(-1, millis),
            transactional_id_pattern: pattern,
        }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, brokers: &[&i32], response: Response<Self>) -> Answers<Self> {
        accepted(response.error_code, None)?;
        let listed = response.transaction_states.into_iter().map(|one| TransactionListing {
            id: one.transactional_id,
            coordinator: *brokers[0],
            producer_id: one.producer_id,
            state: TransactionState::from_wire(&one.transaction_state),
        });
        Ok(vec![(*brokers[0], Ok(listed.collect()))])
    }
}
