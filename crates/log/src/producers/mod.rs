//! What a partition remembers of producers: enough to store each batch once and in order, and to
//! tell which transaction it belongs to.

mod admission;
mod rewind;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_protocol::record::{BatchHeader, Marker};
use klamm_protocol::{Offset, ProducerId, Timestamp, wire_structs};

use self::admission::Newcomer;
use crate::transactions::{Change, Ended, verdict_of};

/// A leader takes no batch of a new producer while it knows this many.
pub const MAX_PRODUCERS: usize = 50_000;
/// Copies, replays and markers are never refused. Once they bring this many more, as many of those
/// that wrote longest ago are forgotten, as if expired. None with an open transaction is among those.
pub(crate) const SPARE_PRODUCERS: usize = 5_000;

/// A producer has at most this many batches in flight, so only these can be sent again.
const REMEMBERED_BATCHES: usize = 5;

pub(crate) const NO_OFFSET: Offset = Offset(-1);
const NO_COORDINATOR: i32 = -1;

wire_structs! {
    Producer {
        id: ProducerId [0..],
        epoch: i16 [0..],
        /// By the broker's clock, so that a producer of old records does not expire at once.
        last_written: Timestamp [0..],
        /// Where its first batch starts, so that a truncation knows how far back to look.
        first_offset: Offset [0..],
        /// Those of this epoch, oldest first.
        batches: Vec<StoredBatch> [0..],
        /// Where its open transaction begins.
        open_offset: Offset [0..] = NO_OFFSET,
        /// These four are of its last marker.
        marker_offset: Offset [0..] = NO_OFFSET,
        marker_timestamp: Timestamp [0..],
        marker_bumped_epoch: bool [0..],
        coordinator_epoch: i32 [0..] = NO_COORDINATOR,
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

/// What a log knows of a producer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ActiveProducer {
    pub id: ProducerId,
    pub epoch: i16,
    /// None if it has no batch in this epoch.
    pub last_sequence: Option<i32>,
    /// That of its last batch or marker.
    pub last_timestamp: Timestamp,
    /// That of its last marker.
    pub coordinator_epoch: Option<i32>,
    /// Where its open transaction begins.
    pub transaction_start: Option<Offset>,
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

    #[inline]
    fn next_sequence(&self) -> i32 {
        self.last_sequence.wrapping_add(1) & i32::MAX
    }
}

impl Producer {
    /// That of its last batch or marker.
    fn last_offset(&self) -> Offset {
        self.batches.last().map_or(NO_OFFSET, |batch| batch.last_offset).max(self.marker_offset)
    }

    /// Likewise.
    fn last_timestamp(&self) -> Timestamp {
        let newest = self.batches.last().filter(|last| last.last_offset > self.marker_offset);
        newest.map_or(self.marker_timestamp, |last| last.max_timestamp)
    }

    #[inline]
    pub(crate) fn transaction_start(&self) -> Option<Offset> {
        Offset::from_wire(self.open_offset.0)
    }

    #[inline]
    fn record_data(&mut self, batch: &BatchHeader) -> Option<Change> {
        // A break in the sequence shows, on replay, that the producer had been forgotten.
        if self.batches.last().is_some_and(|last| last.next_sequence() != batch.base_sequence) {
            self.batches.clear();
        } else if self.batches.len() >= REMEMBERED_BATCHES {
            self.batches.remove(0);
        }
        self.batches.push(StoredBatch::of(batch));
        (opens_transaction(batch) && self.transaction_start().is_none()).then(|| {
            self.open_offset = batch.base_offset;
            Change::Opened(batch.base_offset)
        })
    }

    fn note_marker(&mut self, batch: &BatchHeader, marker: Option<&Marker>) {
        (self.marker_offset, self.marker_timestamp) = (batch.base_offset, batch.max_timestamp);
        self.marker_bumped_epoch = false;
        self.coordinator_epoch = marker.map_or(self.coordinator_epoch, |it| it.coordinator_epoch);
    }
}

/// A batch that compaction has emptied opens none: its marker may be gone from another replica.
#[inline]
fn opens_transaction(batch: &BatchHeader) -> bool {
    batch.attributes.is_transactional() && batch.record_count > 0
}

#[derive(Debug)]
pub(crate) struct Producers {
    known: BTreeMap<ProducerId, Producer>,
    /// The offset of the latest marker whose producer has been forgotten.
    pub(crate) forgotten_marker: Offset,
    newcomers: BTreeMap<ProducerId, Newcomer>,
}

impl Default for Producers {
    fn default() -> Producers {
        Producers::restore(Vec::new(), NO_OFFSET)
    }
}

impl Producers {
    pub(crate) fn restore(producers: Vec<Producer>, forgotten_marker: Offset) -> Producers {
        let known = producers.into_iter().map(|producer| (producer.id, producer)).collect();
        Producers { known, forgotten_marker, newcomers: BTreeMap::new() }
    }

    pub(crate) fn snapshot(&self) -> Vec<Producer> {
        self.known.values().cloned().collect()
    }

    pub(crate) fn describe(&self) -> Vec<ActiveProducer> {
        let describe = |known: &Producer| {
            let last = known.batches.last();
            ActiveProducer {
                id: known.id,
                epoch: known.epoch,
                last_sequence: last.map(|last| last.last_sequence),
                last_timestamp: known.last_timestamp(),
                coordinator_epoch: Some(known.coordinator_epoch).filter(|it| *it != NO_COORDINATOR),
                transaction_start: known.transaction_start(),
            }
        };
        self.known.values().map(describe).collect()
    }

    /// Where each open transaction begins.
    pub(crate) fn transaction_starts(&self) -> impl Iterator<Item = Offset> {
        self.known.values().filter_map(Producer::transaction_start)
    }

    /// Takes note of a batch that is in the log, with the marker that it holds.
    #[inline]
    pub(crate) fn record(
        &mut self,
        batch: &BatchHeader,
        marker: Option<&Marker>,
        now: Timestamp,
    ) -> Option<Change> {
        let id = batch.producer_id?;
        let verdict = match batch.attributes.is_control() {
            true => Some(verdict_of(batch, marker)?),
            false => None,
        };
        let producer = self.known.entry(id).or_insert_with(|| {
            self.newcomers.remove(&id);
            let batches = Vec::with_capacity(REMEMBERED_BATCHES);
            Producer { id, first_offset: batch.base_offset, batches, ..Producer::default() }
        });
        if producer.epoch != batch.producer_epoch {
            producer.batches.clear();
        }
        (producer.epoch, producer.last_written) = (batch.producer_epoch, now);
        let change = match verdict {
            None => producer.record_data(batch),
            Some(verdict) => {
                producer.note_marker(batch, marker);
                let start = producer.transaction_start();
                producer.open_offset = NO_OFFSET;
                let ended = |first_offset| Ended { first_offset, marker_offset: batch.base_offset };
                start.map(|start| Change::Ended(id, ended(start), verdict))
            }
        };
        if self.known.len() > MAX_PRODUCERS + SPARE_PRODUCERS {
            self.forget_oldest();
        }
        change
    }

    /// Forgets idle producers, and says whether there were any.
    pub(crate) fn expire(&mut self, expiration: Duration, now: Timestamp) -> bool {
        let before = self.known.len();
        self.newcomers.retain(|_, newcomer| now.since(newcomer.since) < expiration);
        self.forget(|producer| now.since(producer.last_written) >= expiration);
        // A replica that has copied or replayed an old log takes all of its producers for recent.
        // Rather than refuse new ones for them, it goes by their records' timestamps, as Kafka does.
        if self.known.len() > MAX_PRODUCERS - SPARE_PRODUCERS {
            self.forget(|producer| now.since(producer.last_timestamp()) >= expiration);
        }
        self.known.len() < before
    }

    /// Where each of the remembered batches and markers ends.
    pub(crate) fn last_offsets(&self) -> BTreeSet<Offset> {
        let batches = self.known.values().flat_map(|known| &known.batches);
        let markers = self.known.values().map(|known| known.marker_offset);
        batches.map(|batch| batch.last_offset).chain(markers).collect()
    }

    #[cold]
    fn forget_oldest(&mut self) {
        let idle = self.known.values().filter(|known| known.transaction_start().is_none());
        let ends: BTreeSet<Offset> = idle.map(Producer::last_offset).collect();
        let oldest_kept = ends.into_iter().nth(SPARE_PRODUCERS);
        self.forget(|producer| oldest_kept.is_none_or(|kept| producer.last_offset() < kept));
    }

    fn forget(&mut self, is_idle: impl Fn(&Producer) -> bool) {
        self.known.retain(|_, producer| {
            let stays = producer.transaction_start().is_some() || !is_idle(producer);
            if !stays {
                self.forgotten_marker = self.forgotten_marker.max(producer.marker_offset);
            }
            stays
        });
    }
}
