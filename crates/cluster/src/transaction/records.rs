//! The records of `__transaction_state`, in Kafka's format: one for each id, replaced at each change.

use std::time::Duration;

use klamm_protocol::messages::transaction_records::{
    PartitionsSchema, TransactionLogKey, TransactionLogValue,
};
use klamm_protocol::record::{Record, Verdict};
use klamm_protocol::{ProducerId, Timestamp};

use super::entry::{Entry, State};
use super::{Generation, LAST_EPOCH, Producer};
use crate::stored::{Encoded, ReplayError, Typed, prefixed};

const TYPE: i16 = 0;
const VERSION: i16 = 1;

/// By their numbers, with Kafka's names.
pub(super) const STATES: [(State, &str); 6] = [
    (State::Empty, "Empty"),
    (State::Ongoing, "Ongoing"),
    (State::Prepare(Verdict::Commit), "PrepareCommit"),
    (State::Prepare(Verdict::Abort), "PrepareAbort"),
    (State::Complete(Verdict::Commit), "CompleteCommit"),
    (State::Complete(Verdict::Abort), "CompleteAbort"),
];

impl State {
    fn number(self) -> usize {
        STATES.iter().position(|(state, _)| *state == self).expect("every state is listed")
    }

    pub(super) fn name(self) -> &'static str {
        STATES[self.number()].1
    }
}

pub(super) fn encode(id: &str, entry: Option<&Entry>) -> Encoded {
    let key = TransactionLogKey { transactional_id: id.to_owned() };
    (prefixed(TYPE, &key, 0), entry.map(|entry| prefixed(VERSION, &value(entry), VERSION)))
}

fn value(entry: &Entry) -> TransactionLogValue {
    let partitions = entry.partitions.iter().map(|(topic, indexes)| PartitionsSchema {
        topic: topic.clone(),
        partition_ids: indexes.iter().copied().collect(),
    });
    TransactionLogValue {
        producer_id: entry.producer.id.0,
        producer_epoch: entry.producer.epoch,
        transaction_timeout_ms: entry.timeout.as_millis() as i32,
        transaction_status: entry.state.number() as i8,
        transaction_partitions: (entry.state != State::Empty).then(|| partitions.collect()),
        transaction_last_update_timestamp_ms: entry.updated.0,
        transaction_start_timestamp_ms: Timestamp::to_wire(entry.started),
        previous_producer_id: ProducerId::to_wire(entry.previous_id),
        next_producer_id: ProducerId::to_wire(entry.next_id),
        client_transaction_version: if entry.generation == Generation::Second { 2 } else { 0 },
        ..Default::default()
    }
}

pub(super) fn decode(record: &Record<'_>) -> Result<(String, Option<Entry>), ReplayError> {
    let (offset, typed) = (record.offset, Typed::new(record)?);
    if typed.kind != TYPE {
        return Err(typed.unknown());
    }
    let (key, value) = typed.decode::<TransactionLogKey, TransactionLogValue>()?;
    let Some(value) = value else { return Ok((key.transactional_id, None)) };
    let number = value.transaction_status;
    let known = usize::try_from(number).ok().and_then(|number| STATES.get(number));
    let (state, _) = *known.ok_or(ReplayError::UnknownState { offset, number })?;

    let producer = Producer { id: ProducerId(value.producer_id), epoch: value.producer_epoch };
    let generation = match value.client_transaction_version {
        2.. => Generation::Second,
        _ => Generation::First,
    };
    // Kafka's format has no room for the last epoch, but an ending that raised it shows what it was.
    let has_ended = matches!(state, State::Prepare(_) | State::Complete(_));
    let last_epoch = (has_ended && generation == Generation::Second)
        .then(|| if producer.epoch > 0 { producer.epoch - 1 } else { LAST_EPOCH });
    let partitions = value.transaction_partitions.into_iter().flatten();
    let entry = Entry {
        producer,
        last_epoch,
        previous_id: ProducerId::from_wire(value.previous_producer_id),
        next_id: ProducerId::from_wire(value.next_producer_id),
        state,
        generation,
        partitions: partitions
            .map(|it| (it.topic, it.partition_ids.into_iter().collect()))
            .collect(),
        timeout: Duration::from_millis(value.transaction_timeout_ms.max(0) as u64),
        started: Timestamp::from_wire(value.transaction_start_timestamp_ms),
        updated: Timestamp(value.transaction_last_update_timestamp_ms),
    };
    Ok((key.transactional_id, Some(entry)))
}
