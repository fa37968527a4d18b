//! Adding a record: the path that every record takes.

use std::sync::Arc;

use klamm_protocol::record::{BatchBuilder, BatchHeader, Headers, Record};
use klamm_protocol::{Offset, Timestamp};
use tokio::time::Instant;

use super::{Accumulator, Grant, Route, lane};
use crate::TopicPartition;
use crate::producer::batch::{Batch, Key, Receipt};
use crate::producer::callbacks::{Callback, Callbacks};
use crate::producer::delivery::{Completion, Place};
use crate::producer::transaction::Serial;

/// What a batch costs besides its buffer: its completion, and its entries in queues that double.
const BATCH_OVERHEAD_BYTES: usize = 1024;
/// A record with neither key nor value.
const SMALLEST_RECORD_BYTES: usize = 7;

/// A record that is ready for a batch.
#[derive(Clone, Copy, Debug)]
pub(in crate::producer) struct Serialized<'a> {
    pub(in crate::producer) topic: &'a str,
    pub(in crate::producer) route: Route,
    pub(in crate::producer) timestamp: Timestamp,
    pub(in crate::producer) key: Option<&'a [u8]>,
    pub(in crate::producer) value: Option<&'a [u8]>,
    pub(in crate::producer) headers: Headers<'a>,
    pub(in crate::producer) transaction: Serial,
}

impl Serialized<'_> {
    #[inline]
    fn at(&self, index: i32) -> Record<'_> {
        let Serialized { timestamp, key, value, headers, .. } = *self;
        Record { offset: Offset(index.into()), timestamp, key, value, headers }
    }

    /// The size of a batch that holds only this.
    pub(in crate::producer) fn size_alone(&self) -> usize {
        BatchBuilder::size_alone(&self.at(0))
    }
}

/// Why a record was not added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::producer) enum Obstacle {
    /// Its topic or its partition is not known.
    Metadata,
    /// It needs a grant of this many bytes.
    Memory(u32),
    TooLarge,
    Closed,
    /// Its transaction takes no more records.
    Ended,
}

/// What is left to do once the lock is released, whether or not the record was added.
#[derive(Debug, Default)]
pub(in crate::producer) struct Effects {
    pub(in crate::producer) wakes_driver: bool,
    /// The partitions whose batches became full.
    pub(in crate::producer) full: Vec<i32>,
}

impl Accumulator {
    /// Adds a record, and takes its callback, if it has one. `now` is read only for a new batch.
    /// `added` makes what the caller wants to keep.
    #[inline]
    pub(in crate::producer) fn append<C: Callback, T>(
        &mut self,
        record: &Serialized<'_>,
        callback: &mut Option<C>,
        grant: &mut Grant,
        effects: &mut Effects,
        now: impl Fn() -> Instant,
        added: impl FnOnce(&Arc<Completion>, Place) -> T,
    ) -> Result<T, Obstacle> {
        if self.is_closed {
            return Err(Obstacle::Closed);
        } else if self.session.as_ref().is_some_and(|session| !session.admits(record.transaction)) {
            return Err(Obstacle::Ended);
        }
        let slot = self.slot(record.topic).ok_or(Obstacle::Metadata)?;
        let first_run = if callback.is_some() { Callbacks::default().cost::<C>() } else { 0 };
        loop {
            let key = Key { slot, partition: self.choose(slot, record.route)? };
            let Some(batch) = &mut lane(&mut self.topics, key).open else {
                self.open_batch(key, record, first_run, grant, effects, now())?;
                let batch = lane(&mut self.topics, key).open.as_mut().expect("it was just opened");
                let (kept, size) =
                    (push(batch, record, callback, added), batch.records.size_bytes());
                self.after_push(key, record.route, size, effects);
                return Ok(kept);
            };
            if !batch.records.fits(&record.at(batch.records.record_count()), self.batch_bytes) {
                self.close_full(key, effects);
                continue;
            }
            let cost = if callback.is_some() { batch.receipt.callbacks.cost::<C>() } else { 0 };
            if cost > 0 {
                // By the time it is granted this batch may be gone, so ask for enough for another.
                let enough = self.pool.price(self.batch_bytes + BATCH_OVERHEAD_BYTES + cost);
                let charge = self.pool.charge(cost, grant).ok_or(Obstacle::Memory(enough))?;
                batch.receipt.charge.merge(charge);
                self.pool.trim();
            }
            let (kept, size) = (push(batch, record, callback, added), batch.records.size_bytes());
            self.after_push(key, record.route, size, effects);
            return Ok(kept);
        }
    }

    #[inline]
    fn choose(&mut self, slot: usize, route: Route) -> Result<i32, Obstacle> {
        let topic = self.topics[slot].as_mut().expect("the slot was just looked up");
        Ok(match route {
            _ if topic.count == 0 => return Err(Obstacle::Metadata),
            Route::Partition(partition) if partition.cast_unsigned() < topic.count => partition,
            Route::Partition(_) => return Err(Obstacle::Metadata),
            Route::Hash(hash) => (hash % topic.count) as i32,
            Route::RoundRobin => topic.in_turn() as i32,
            Route::Sticky => topic.sticky.unwrap_or_else(|| {
                let is_adaptive = self.config.partitioner_adaptive_partitioning_enable;
                topic.stick(is_adaptive, &self.brokers.stalled, &mut self.rng)
            }) as i32,
        })
    }

    #[inline]
    fn after_push(&mut self, key: Key, route: Route, size: usize, effects: &mut Effects) {
        if route == Route::RoundRobin {
            self.topic(key.slot).next_in_turn = key.partition as usize + 1;
        }
        if size + SMALLEST_RECORD_BYTES > self.batch_bytes {
            self.close_full(key, effects);
        }
    }

    #[cold]
    fn open_batch(
        &mut self,
        key: Key,
        record: &Serialized<'_>,
        callback_bytes: usize,
        grant: &mut Grant,
        effects: &mut Effects,
        now: Instant,
    ) -> Result<(), Obstacle> {
        let size = record.size_alone();
        if size > self.config.max_request_size.min(self.config.buffer_memory) {
            return Err(Obstacle::TooLarge);
        }
        let buffer_bytes = size.max(self.batch_bytes);
        let cost = buffer_bytes + BATCH_OVERHEAD_BYTES + callback_bytes;
        let charge =
            self.pool.charge(cost, grant).ok_or(Obstacle::Memory(self.pool.price(cost)))?;
        let header = BatchHeader::new(record.timestamp);
        let records = BatchBuilder::with_buffer(header, self.pool.take(buffer_bytes));

        let id = self.next_id;
        let topic = self.topic(key.slot);
        let partition = TopicPartition::new(topic.name.clone(), key.partition);
        let (completion, callbacks) = (Arc::new(Completion::new(partition)), Callbacks::default());
        let listed = completion.clone();
        let receipt =
            Receipt { id, key, created: now, completion, callbacks, buffer_bytes, charge };
        topic.lanes[key.partition as usize].open = Some(Box::new(Batch { records, receipt }));
        topic.last_used = now;
        self.ledger.begin(id, listed);
        self.open.insert(key);
        self.next_id += 1;
        if !self.has_alarm || self.waiters > 0 {
            self.wake_for(key, effects);
        }
        Ok(())
    }

    #[cold]
    fn close_full(&mut self, key: Key, effects: &mut Effects) {
        self.close_batch(key);
        self.topic(key.slot).sticky.take_if(|at| *at == key.partition as usize);
        effects.full.push(key.partition);
        self.wake_for(key, effects);
    }

    fn wake_for(&mut self, key: Key, effects: &mut Effects) {
        let leader = lane(&mut self.topics, key).leader;
        effects.wakes_driver |= leader.is_none_or(|id| !self.brokers.busy.contains(&id));
    }
}

#[inline(always)]
fn push<C: Callback, T>(
    batch: &mut Batch,
    record: &Serialized<'_>,
    callback: &mut Option<C>,
    added: impl FnOnce(&Arc<Completion>, Place) -> T,
) -> T {
    let index = batch.records.record_count();
    batch.records.push(&record.at(index));
    let place = Place { index: index as u32, timestamp: record.timestamp };
    if let Some(callback) = callback.take() {
        batch.receipt.callbacks.push(place, callback);
    }
    added(&batch.receipt.completion, place)
}
