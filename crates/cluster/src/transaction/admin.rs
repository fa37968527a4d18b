//! What operators see of transactions.

use std::collections::BTreeSet;

use klamm_protocol::messages::describe_transactions::{self, TopicData};
use klamm_protocol::messages::{ListTransactionsRequest, list_transactions};
use klamm_protocol::{ErrorCode, Timestamp};

use super::Coordinator;
use super::entry::Entry;
use super::records::STATES;
use crate::pattern::Pattern;

/// States that Kafka's tools may ask for, and in which no id is ever seen.
const UNUSED_STATES: [&str; 2] = ["Dead", "PrepareEpochFence"];

/// Which ids to list.
#[derive(Debug)]
pub struct Filter {
    states: BTreeSet<String>,
    producers: BTreeSet<i64>,
    older_than_ms: Option<i64>,
    pattern: Option<Pattern>,
}

impl Filter {
    pub fn new(request: ListTransactionsRequest) -> Result<Filter, ErrorCode> {
        let pattern = request.transactional_id_pattern.filter(|text| !text.is_empty());
        let pattern = pattern.map(|text| Pattern::new(&text)).transpose();
        Ok(Filter {
            states: request.state_filters.into_iter().collect(),
            producers: request.producer_id_filters.into_iter().collect(),
            older_than_ms: Some(request.duration_filter).filter(|&millis| millis >= 0),
            pattern: pattern.map_err(|_| ErrorCode::INVALID_REGULAR_EXPRESSION)?,
        })
    }

    /// The names that were asked for and are no state's.
    pub fn unknown_states(&self) -> Vec<String> {
        let known = || STATES.iter().map(|(_, name)| *name).chain(UNUSED_STATES);
        self.states.iter().filter(|name| known().all(|it| it != *name)).cloned().collect()
    }

    fn admits(&self, id: &str, entry: &Entry, now: Timestamp) -> bool {
        let age_ms = now.0.saturating_sub(Timestamp::to_wire(entry.started));
        (self.states.is_empty() || self.states.contains(entry.state.name()))
            && (self.producers.is_empty() || self.producers.contains(&entry.producer.id.0))
            && self.older_than_ms.is_none_or(|millis| age_ms > millis)
            && self.pattern.as_ref().is_none_or(|pattern| pattern.matches(id))
    }
}

impl<T> Coordinator<T> {
    pub fn list(
        &self,
        filter: &Filter,
        now: Timestamp,
    ) -> Vec<list_transactions::TransactionState> {
        let admitted = self.entries.iter().filter(|(id, entry)| filter.admits(id, entry, now));
        let listed = admitted.map(|(id, entry)| list_transactions::TransactionState {
            transactional_id: id.clone(),
            producer_id: entry.producer.id.0,
            transaction_state: entry.state.name().to_owned(),
        });
        listed.collect()
    }
}

pub(super) fn describe(id: &str, entry: &Entry) -> describe_transactions::TransactionState {
    let topics = entry.partitions.iter().map(|(topic, indexes)| TopicData {
        topic: topic.clone(),
        partitions: indexes.iter().copied().collect(),
    });
    describe_transactions::TransactionState {
        error_code: ErrorCode::NONE,
        transactional_id: id.to_owned(),
        transaction_state: entry.state.name().to_owned(),
        transaction_timeout_ms: entry.timeout.as_millis() as i32,
        transaction_start_time_ms: Timestamp::to_wire(entry.started),
        producer_id: entry.producer.id.0,
        producer_epoch: entry.producer.epoch,
        topics: topics.collect(),
    }
}
