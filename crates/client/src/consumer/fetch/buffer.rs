//! What has been fetched, on its way to the application.
//!
//! The reader borrows one chunk at a time under a lease. It reports how far it has got through two
//! atomic numbers, which whoever takes the lock next folds into the partition.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use klamm_protocol::LeaderEpoch;
use tokio::time::Instant;

use super::partition::Place;
use super::{Chunk, Fetcher, Position, Ticket};
use crate::TopicPartition;

#[derive(Debug, Default)]
pub(super) struct Buffer {
    /// In the order of arrival. A chunk that no longer counts is dropped when its turn comes.
    pub(super) ready: VecDeque<Chunk>,
    lease: Option<Lease>,
    held_bytes: Arc<AtomicUsize>,
    pub(super) responses: u64,
    /// Fetching waits for the reader.
    pub(super) is_full: bool,
}

#[derive(Debug)]
struct Lease {
    partition: TopicPartition,
    from: i64,
    /// That of every record that is read under this lease.
    epoch: Option<LeaderEpoch>,
}

/// Counts bytes against the budget until it is dropped. A response's chunks share one, since any of
/// them keeps the whole response in memory.
#[derive(Debug)]
pub(crate) struct Charge {
    bytes: usize,
    account: Arc<AtomicUsize>,
}

impl Charge {
    fn new(account: &Arc<AtomicUsize>, bytes: usize) -> Charge {
        account.fetch_add(bytes, Relaxed);
        Charge { bytes, account: account.clone() }
    }

    /// Another charge against the same budget.
    pub(super) fn also(&self, bytes: usize) -> Charge {
        Charge::new(&self.account, bytes)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.account.fetch_sub(self.bytes, Relaxed);
    }
}

impl Buffer {
    pub(super) fn charge(&self, bytes: usize) -> Charge {
        Charge::new(&self.held_bytes, bytes)
    }

    /// Returns whether the partition had the lease.
    pub(super) fn end_lease_of(&mut self, partition: &TopicPartition) -> bool {
        self.lease.take_if(|lease| lease.partition == *partition).is_some()
    }
}

impl Fetcher {
    pub(crate) fn buffered_bytes(&self) -> usize {
        self.buffer.held_bytes.load(Relaxed)
    }

    /// Folds in how far the application has received, and finished, under the lease.
    pub(crate) fn absorb(&mut self, received: i64, finished: i64) {
        let Some(Lease { partition, from, epoch }) = &self.buffer.lease else { return };
        let state = self.partitions.get_mut(partition).expect("a lease ends with its partition");
        if received > state.position.offset {
            state.position = Position { offset: received, epoch: *epoch };
        }
        if finished > *from && self.config.enable_auto_offset_store {
            state.finish_at(Position { offset: finished, epoch: *epoch });
        }
    }

    /// Lets the reader go on with a chunk that counts. Gives the offset to read from.
    pub(crate) fn lease(&mut self, chunk: &Chunk, epoch: Option<LeaderEpoch>) -> i64 {
        let partition = chunk.ticket.partition.clone();
        let from = self.partitions[&partition].position.offset;
        self.buffer.lease = Some(Lease { partition, from, epoch });
        from
    }

    pub(crate) fn end_lease(&mut self) {
        self.moved.extend(self.buffer.lease.take().map(|lease| lease.partition));
    }

    /// Gives the chunk back if it may be read now. Otherwise it is parked or dropped.
    pub(crate) fn review(&mut self, chunk: Chunk) -> Option<Chunk> {
        let state = self.current(&chunk.ticket)?;
        if state.is_paused {
            state.parked.push_back(chunk);
            return None;
        }
        Some(chunk)
    }

    pub(crate) fn next_chunk(&mut self) -> Option<Chunk> {
        loop {
            let chunk = self.buffer.ready.pop_front()?;
            if let Some(chunk) = self.review(chunk) {
                return Some(chunk);
            }
        }
    }

    /// Takes back a chunk that has been read to its end.
    pub(crate) fn retire(&mut self, chunk: Chunk) {
        if let Some(state) = self.current(&chunk.ticket) {
            state.chunks -= 1;
            state.pass_over(chunk.end);
        }
    }

    /// Whether fetching has been waiting for the reader, and should look again.
    pub(crate) fn take_is_full(&mut self) -> bool {
        std::mem::take(&mut self.buffer.is_full)
    }

    /// Fetches again from the position after a pause, since the damage may have come on the way.
    pub(crate) fn refetch(&mut self, ticket: &Ticket, now: Instant) {
        if self.current(ticket).is_some() {
            let pause = self.config.client.retry_backoff;
            self.restart(&ticket.partition, Place::Known).retry_at = Some(now + pause);
        }
    }

    /// Drops what paused partitions hold, so that they cannot starve the others.
    pub(super) fn evict_parked(&mut self) {
        let holders = self.partitions.iter().filter(|(_, state)| !state.parked.is_empty());
        for name in holders.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.restart(&name, Place::Known);
        }
    }
}
