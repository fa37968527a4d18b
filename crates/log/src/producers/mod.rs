//! What a partition remembers of idempotent producers, to store each batch once and in order.

mod rewind;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_protocol::record::BatchHeader;
use klamm_protocol::{ErrorCode, Offset, ProducerId, Refusal, Timestamp, wire_structs};

/// The most producers that a partition remembers. One more, and the tenth of them that wrote
/// longest ago is forgotten, as if expired.
pub const MAX_PRODUCERS: usize = 50_000;

/// A producer has at most this many batches in flight, so only these can be sent again.
const REMEMBERED_BATCHES: usize = 5;

wire_structs! {
    Producer {
        id: ProducerId [0..],
        epoch: i16 [0..],
        /// By the broker's clock, so that a producer of old records does not expire at once.
        last_written: Timestamp [0..],
        /// Where its first batch starts, so that a truncation knows how far back to look.
        first_offset: Offset [0..],
        /// Oldest first.
        batches: Vec<StoredBatch> [0..],
    }

    #[derive(Copy)]
    StoredBatch {
        first_sequence: i32 [0..],
        last_sequence: i32 [0..],
        base_offset: Offset [0..],
        last_offset: Offset [0..],
        max_timestamp: Timestamp [0..],
    }
}

impl StoredBatch {
    #[inline]
    fn of(batch: &BatchHeader) -> StoredBatch {
        StoredBatch {
            first_sequence: batch.base_sequence,
            last_sequence: batch.last_sequence(),
            base_offset: batch.base_offset,
            last_offset: batch.last_offset(),
            max_timestamp: batch.max_timestamp,
        }
    }
}

impl Producer {
    fn last_offset(&self) -> Option<Offset> {
        self.batches.last().map(|batch| batch.last_offset)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Producers(BTreeMap<ProducerId, Producer>);

impl Producers {
    pub(crate) fn restore(producers: Vec<Producer>) -> Producers {
        Producers(producers.into_iter().map(|producer| (producer.id, producer)).collect())
    }

    pub(crate) fn snapshot(&self) -> Vec<Producer> {
        self.0.values().cloned().collect()
    }

    /// Decides whether a batch may be appended, and gives its first copy if it has been.
    #[inline]
    pub(crate) fn check(
        &self,
        batch: &BatchHeader,
        log_end: Offset,
    ) -> Result<Option<StoredBatch>, Refusal> {
        let Some(id) = batch.producer_id else { return Ok(None) };
        let (epoch, sequence) = (batch.producer_epoch, batch.base_sequence);
        let expected = match self.0.get(&id) {
            // Nothing can have expired here: an earlier batch is on its way, or the topic is a new
            // one of the same name. librdkafka recovers from this code, but not from a sequence error.
            None if log_end == Offset(0) && sequence != 0 => {
                return Err(ErrorCode::UNKNOWN_PRODUCER_ID.because(format!(
                    "producer {id} sent sequence {sequence} to a partition that has never had a record"
                )));
            }
            None => return Ok(None),
            Some(known) if epoch < known.epoch => {
                return Err(ErrorCode::INVALID_PRODUCER_EPOCH.because(format!(
                    "producer {id} sent epoch {epoch}, and has already written with epoch {}",
                    known.epoch
                )));
            }
            Some(known) if epoch > known.epoch => 0,
            Some(known) => {
                let sent = (sequence, batch.last_sequence());
                let is_same = |old: &&StoredBatch| (old.first_sequence, old.last_sequence) == sent;
                if let Some(first_copy) = known.batches.iter().find(is_same) {
                    return Ok(Some(*first_copy));
                }
                known.batches.last().map_or(0, |last| last.last_sequence.wrapping_add(1) & i32::MAX)
            }
        };
        if sequence != expected {
            return Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER.because(format!(
                "producer {id} sent sequence {sequence} in epoch {epoch}, and the next is {expected}"
            )));
        }
        Ok(None)
    }

    /// Takes note of a batch that is in the log.
    #[inline]
    pub(crate) fn record(&mut self, batch: &BatchHeader, now: Timestamp) {
        let Some(id) = batch.producer_id else { return };
        let producer = self.0.entry(id).or_insert_with(|| Producer {
            id,
            first_offset: batch.base_offset,
            batches: Vec::with_capacity(REMEMBERED_BATCHES),
            ..Producer::default()
        });
        // A break in the sequence shows, on replay, that the producer had been forgotten.
        let follows = producer.batches.last().is_some_and(|last| {
            last.last_sequence.wrapping_add(1) & i32::MAX == batch.base_sequence
        });
        if producer.epoch != batch.producer_epoch || !follows {
            producer.batches.clear();
        } else if producer.batches.len() >= REMEMBERED_BATCHES {
            producer.batches.remove(0);
        }
        (producer.epoch, producer.last_written) = (batch.producer_epoch, now);
        producer.batches.push(StoredBatch::of(batch));
        if self.0.len() > MAX_PRODUCERS {
            self.forget_oldest();
        }
    }

    /// Forgets idle producers, and says whether there were any.
    pub(crate) fn expire(&mut self, expiration: Duration, now: Timestamp) -> bool {
        let before = self.0.len();
        self.0.retain(|_, producer| now.since(producer.last_written) < expiration);
        self.0.len() < before
    }

    /// Where each of the remembered batches ends.
    pub(crate) fn last_offsets(&self) -> BTreeSet<Offset> {
        self.0.values().flat_map(|known| &known.batches).map(|batch| batch.last_offset).collect()
    }

    #[cold]
    fn forget_oldest(&mut self) {
        let ends: BTreeSet<Offset> = self.0.values().filter_map(Producer::last_offset).collect();
        let oldest_kept = ends.into_iter().nth(MAX_PRODUCERS / 10);
        self.0.retain(|_, producer| producer.last_offset() >= oldest_kept);
    }
}
