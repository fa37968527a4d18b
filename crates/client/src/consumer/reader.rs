//! The application's end of a consumer: it walks the fetched batches, and runs what is due between
//! two records.
//!
//! Within a batch it takes no lock, reads no clock and allocates nothing.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use klamm_protocol::record::{self, BatchError, Decompressor};
use tokio::time::Instant;

use super::commit::{commit_automatically, load_from_store};
use super::fetch::{Chunk, Damage, OpenBatch, Position};
use super::group::Rebalancer;
use super::record::Origin;
use super::shared::{Offsets, Shared, State};
use super::{ConsumerRecord, TimestampType, Undecodable};
use crate::{Error, Headers, TopicPartition};

/// For fewer records than this, two allocations cost more than they save.
const WORTH_OWN_COUNTS: usize = 8;

pub(super) type Chore = BoxFuture<'static, Result<(), Error>>;

pub(super) struct Reader {
    shared: Arc<Shared>,
    pub(super) rebalancer: Rebalancer,
    chunk: Option<Chunk>,
    /// Of `chunk`.
    batch: Option<OpenBatch>,
    /// The position in the chunk's partition, and the epoch under which the chunk is leased.
    at: Position,
    /// A step of a rebalance, or a call to the offset store. It outlives a cancelled `recv`.
    pub(super) chore: Option<Chore>,
    decompressor: Decompressor,
}

/// The next record, which has not been handed out yet.
pub(super) struct Peeked<'a> {
    pub(super) partition: &'a TopicPartition,
    pub(super) batch: &'a OpenBatch,
    pub(super) record: record::Record<'a>,
    pub(super) mark: Mark,
}

/// Where the reader is once a record has been handed out.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    offset: i64,
    byte: usize,
}

pub(super) enum Step {
    /// There may be a record to peek at.
    Read,
    Committed(Offsets),
    Stopped,
}

impl Peeked<'_> {
    #[inline(always)]
    pub(super) fn headers(&self) -> Headers {
        match self.record.headers.as_bytes() {
            [] => Headers::new(),
            encoded => Headers::from_encoded(self.view(encoded)),
        }
    }

    /// Shares a part of the record. It is `Bytes::slice_ref`, which cannot be inlined.
    #[inline(always)]
    pub(super) fn view(&self, part: &[u8]) -> Bytes {
        let start = part.as_ptr().addr() - self.batch.body.as_ptr().addr();
        self.batch.body.slice(start..start + part.len())
    }

    #[inline(always)]
    pub(super) fn record<K, V>(
        &self,
        key: Option<K>,
        value: Option<V>,
        headers: Headers,
    ) -> ConsumerRecord<K, V> {
        ConsumerRecord {
            origin: self.batch.origin.clone(),
            offset: self.record.offset.0,
            next: self.mark.offset,
            timestamp: self.record.timestamp.0,
            key,
            value,
            headers,
        }
    }

    #[inline(always)]
    pub(super) fn size_bytes(&self) -> usize {
        self.mark.byte - self.batch.cursor.byte()
    }

    #[inline(always)]
    pub(super) fn raw(&self) -> ConsumerRecord {
        let view = |bytes: Option<&[u8]>| bytes.map(|bytes| self.view(bytes));
        self.record(view(self.record.key), view(self.record.value), self.headers())
    }
}

impl Reader {
    pub(super) fn new(shared: Arc<Shared>, rebalancer: Rebalancer) -> Reader {
        shared.alert_reader();
        let (at, decompressor) = Default::default();
        Reader { shared, rebalancer, chunk: None, batch: None, at, chore: None, decompressor }
    }

    /// The application asks for more, so it has finished with what it has.
    #[inline(always)]
    pub(super) fn note_poll(&self) {
        let progress = &self.shared.progress;
        progress.finished.store(self.at.offset, Relaxed);
        // A hook that never ends counts against max.poll.interval.ms.
        if self.chore.is_none() {
            progress.has_polled.store(true, Relaxed);
        }
    }

    /// None if [`poll_step`](Self::poll_step) must come first.
    #[inline(always)]
    pub(super) fn peek(&self) -> Option<Peeked<'_>> {
        if self.shared.progress.is_alerted.load(Relaxed) {
            return None;
        }
        let (chunk, batch) = (self.chunk.as_ref()?, self.batch.as_ref()?);
        let (record, byte) = batch.cursor.peek(&batch.body)?.ok()?;
        if record.offset.0 < self.at.offset || record.offset >= batch.header.next_offset() {
            return None;
        }
        let is_last = batch.cursor.records_left() == 1;
        let offset = if is_last { batch.resume_at } else { record.offset.0 + 1 };
        let mark = Mark { offset, byte };
        Some(Peeked { partition: &chunk.ticket.partition, batch, record, mark })
    }

    #[inline(always)]
    pub(super) fn advance(&mut self, mark: Mark) {
        if let Some(batch) = &mut self.batch {
            batch.cursor.advance(mark.byte);
        }
        self.at.offset = mark.offset;
        self.shared.progress.received.store(mark.offset, Relaxed);
    }

    /// About how many records the chunk had, which its sender may have overstated.
    pub(super) fn records_at_hand(&self) -> usize {
        self.chunk.as_ref().map_or(0, |chunk| chunk.record_count.min(1 << 12) as usize)
    }

    /// For records that are handed out together, and may well go to another thread.
    pub(super) fn count_afresh(&mut self) {
        if let Some(batch) = &mut self.batch
            && self.shared.config.max_poll_records.min(batch.cursor.records_left() as usize)
                >= WORTH_OWN_COUNTS
        {
            batch.count_afresh();
        }
    }

    /// Has the next call look at the state first.
    pub(super) fn look_again(&self) {
        self.shared.progress.is_alerted.store(true, Relaxed);
    }

    /// Does whatever stands before the next record. `is_midway` says that the caller holds records
    /// which it has not handed out: they are not finished, and nothing may be revoked under them.
    pub(super) fn poll_step(
        &mut self,
        cx: &mut Context<'_>,
        is_midway: bool,
    ) -> Poll<Result<Step, Error>> {
        loop {
            // Taken out, so that one which has panicked is not polled again.
            if let Some(mut chore) = self.chore.take() {
                let polled = chore.as_mut().poll(cx);
                self.chore = polled.is_pending().then_some(chore);
                ready!(polled)?;
                self.shared.progress.has_polled.store(true, Relaxed);
            }
            let mut is_read = false;
            if !self.shared.progress.is_alerted.load(Relaxed) && self.chunk.is_some() {
                match self.find_record() {
                    Ok(Some(epoch)) if epoch == self.at.epoch => {
                        return Poll::Ready(Ok(Step::Read));
                    }
                    Ok(found) => is_read = found.is_none(),
                    Err(damage) => return Poll::Ready(Err(self.on_damage(*damage))),
                }
            }
            if let Some(outcome) = self.look_at_state(cx, is_read, is_midway) {
                return outcome;
            }
        }
    }

    /// Moves to the chunk's next record, if it has one, and gives its epoch.
    fn find_record(&mut self) -> Result<Option<Option<klamm_protocol::LeaderEpoch>>, Box<Damage>> {
        let (chunk, from) = (self.chunk.as_mut().expect("there is a chunk"), self.at.offset);
        loop {
            let Some(OpenBatch { header, body, cursor, .. }) = &mut self.batch else {
                self.batch =
                    chunk.open(from, self.shared.config.check_crcs, &mut self.decompressor)?;
                if self.batch.is_none() {
                    return Ok(None);
                }
                continue;
            };
            match cursor.peek(body).transpose().map_err(|cause| chunk.damage(cause))? {
                Some((record, _)) if record.offset >= header.next_offset() => {
                    return Err(chunk.damage(BatchError::Record));
                }
                Some((record, byte)) if record.offset.0 < from => cursor.advance(byte),
                Some(_) => return Ok(Some(header.leader_epoch)),
                None => {
                    chunk.close_batch();
                    self.batch = None;
                }
            }
        }
    }

    fn on_damage(&mut self, Damage { header, bytes, cause }: Damage) -> Error {
        let ticket = self.chunk.take().expect("the damage is in a chunk").ticket;
        self.batch = None;
        self.shared.update(|state| {
            state.fetcher.end_lease();
            state.fetcher.refetch(&ticket, Instant::now());
        });
        let offset = self.at.offset.max(header.base_offset.0);
        let next = header.next_offset().0.max(offset.saturating_add(1));
        let (partition, timestamp_type) = (ticket.partition, TimestampType::CreateTime);
        let record = ConsumerRecord {
            origin: Arc::new(Origin { partition, epoch: None, timestamp_type }),
            offset,
            next,
            timestamp: -1,
            key: None,
            value: Some(bytes),
            headers: Headers::new(),
        };
        Undecodable::error(record, None, cause.into())
    }

    /// Gives None if there is a chore to run or a chunk to read.
    fn look_at_state(
        &mut self,
        cx: &mut Context<'_>,
        is_read: bool,
        is_midway: bool,
    ) -> Option<Poll<Result<Step, Error>>> {
        let shared = &self.shared;
        shared.reader.register(cx.waker());
        let mut state = shared.lock();
        let was_alerted = shared.progress.is_alerted.swap(false, Relaxed);
        state.fetcher.end_lease();
        let response = self.chunk.as_ref().map(|chunk| chunk.response);
        match self.chunk.take() {
            Some(chunk) if is_read => state.fetcher.retire(chunk),
            chunk => self.chunk = chunk.and_then(|chunk| state.fetcher.review(chunk)),
        }
        if self.chunk.is_none() {
            self.batch = None;
            self.chunk = state.fetcher.next_chunk();
        }
        let is_new_response = response != self.chunk.as_ref().map(|chunk| chunk.response);
        if (is_new_response || was_alerted || self.chunk.is_none()) && state.fetcher.take_is_full()
        {
            shared.replan.notify_one();
        }

        if !is_midway {
            state.fetcher.finish_received();
        }
        if was_alerted || state.fetcher.troubles.is_pending() {
            shared.progress.is_alerted.store(true, Relaxed);
            if is_midway {
                return Some(Poll::Pending);
            } else if !state.committed.is_empty() {
                return Some(Poll::Ready(Ok(Step::Committed(std::mem::take(
                    &mut state.committed,
                )))));
            } else if state.is_stopped {
                return Some(Poll::Ready(Ok(Step::Stopped)));
            } else if let Some(error) = state.fetcher.take_trouble() {
                return Some(Poll::Ready(Err(error)));
            }
            self.chore = self.rebalancer.due(&state).or_else(|| store_chore(shared, &mut state));
            if self.chore.is_some() {
                return None;
            }
            shared.progress.is_alerted.store(false, Relaxed);
        }

        let Some(chunk) = &self.chunk else { return Some(Poll::Pending) };
        let epoch = self.batch.as_ref().map_or(chunk.first_epoch, |open| open.header.leader_epoch);
        self.at = Position { offset: state.fetcher.lease(chunk, epoch), epoch };
        shared.progress.received.store(self.at.offset, Relaxed);
        shared.progress.finished.store(self.at.offset, Relaxed);
        // An application that always finds records must still let its executor run other tasks.
        if is_read && is_new_response && !is_midway {
            cx.waker().wake_by_ref();
            return Some(Poll::Pending);
        }
        None
    }
}

fn store_chore(shared: &Arc<Shared>, state: &mut State) -> Option<Chore> {
    shared.store.as_ref()?;
    let shared = shared.clone();
    if !state.fetcher.unloaded().is_empty() {
        return Some(Box::pin(async move { load_from_store(&shared).await }));
    }
    let save = async move { commit_automatically(&shared).await };
    std::mem::take(&mut state.is_save_due).then(|| Box::pin(save) as Chore)
}
