//! Where records become batches. It does no I/O and runs none of the application's code.
//!
//! Senders and the driver share it under one lock. It holds each partition's open batch. A batch
//! is closed when it is full or the sender can take it, and belongs to the sender from then on.

mod append;
mod pool;
mod topic;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rand::rngs::StdRng;
use tokio::sync::Semaphore;
use tokio::time::Instant;

pub(super) use append::{Effects, Obstacle, Serialized};
pub(super) use pool::Grant;
use pool::Pool;
pub(super) use topic::Route;
use topic::{Lane, Topic};

use super::batch::{Batch, Ended, Key, Receipt};
use super::ledger::Ledger;
use super::transaction::Session;
use crate::cluster::Interest;
use crate::config::ProducerConfig;
use crate::{Cluster, Error, ErrorKind, TopicPartition};

const MAX_TOPICS: usize = 100_000;

#[derive(Debug)]
pub(super) struct Accumulator {
    config: Arc<ProducerConfig>,
    /// `batch.size`, within `max.request.size`.
    batch_bytes: usize,
    pool: Pool,
    cluster: Arc<Cluster>,
    topics: Vec<Option<Topic>>,
    slots: BTreeMap<Arc<str>, usize>,
    vacant_slots: Vec<usize>,
    /// Tried before `slots`, since most records go where the last one did.
    last_slot: usize,
    open: BTreeSet<Key>,
    /// Closed, and not yet collected by the sender.
    closed: Vec<Batch>,
    next_id: u64,
    /// Batches below this id do not linger.
    flushed_below: u64,
    /// Senders that wait for memory. While there are any, no batch lingers.
    pub(super) waiters: usize,
    is_closed: bool,
    /// The driver will come by itself before the linger of a batch opened now ends.
    has_alarm: bool,
    pub(super) brokers: BrokerLoad,
    pub(super) ledger: Ledger,
    /// Here, so that no record can slip in after its transaction has begun to end.
    pub(super) session: Option<Box<Session>>,
    rng: StdRng,
}

/// What the sender has last seen of the brokers.
#[derive(Debug, Default)]
pub(super) struct BrokerLoad {
    /// Have all the requests that they may, so waking the driver for them would be in vain.
    pub(super) busy: Vec<i32>,
    /// Have kept the producer waiting for `partitioner.availability.timeout.ms`.
    pub(super) stalled: Vec<i32>,
}

impl Accumulator {
    pub(super) fn new(config: Arc<ProducerConfig>, rng: StdRng) -> Accumulator {
        let batch_bytes = config.batch_size.min(config.max_request_size);
        Accumulator {
            pool: Pool::new(config.buffer_memory, batch_bytes),
            session: config.transaction.as_ref().map(|own| Box::new(Session::new(own.timeout))),
            config,
            batch_bytes,
            cluster: Arc::default(),
            topics: Vec::new(),
            slots: BTreeMap::new(),
            vacant_slots: Vec::new(),
            last_slot: 0,
            open: BTreeSet::new(),
            closed: Vec::new(),
            next_id: 0,
            flushed_below: 0,
            waiters: 0,
            is_closed: false,
            has_alarm: false,
            brokers: BrokerLoad::default(),
            ledger: Ledger::default(),
            rng,
        }
    }

    /// What a sender waits on for memory.
    pub(super) fn memory(&self) -> Arc<Semaphore> {
        self.pool.free.clone()
    }

    pub(super) fn used_bytes(&self) -> usize {
        self.pool.total_bytes - self.pool.free.available_permits()
    }

    pub(super) fn update(&mut self, cluster: Arc<Cluster>) {
        if !Arc::ptr_eq(&cluster, &self.cluster) {
            self.topics.iter_mut().flatten().for_each(|topic| topic.update(&cluster));
            self.cluster = cluster;
        }
    }

    /// The cluster, if this topic is in use and exists.
    pub(super) fn cluster_with(&mut self, topic: &str) -> Option<Arc<Cluster>> {
        let slot = self.slot(topic)?;
        (self.topic(slot).count > 0).then(|| self.cluster.clone())
    }

    /// Keeps a topic's metadata fresh until the topic has been idle for `metadata.max.idle.ms`.
    pub(super) fn use_topic(
        &mut self,
        name: &str,
        now: Instant,
        watch: impl FnOnce(Arc<str>) -> Interest,
    ) -> Result<(), Error> {
        if let Some(slot) = self.slot(name) {
            self.topic(slot).last_used = now;
            return Ok(());
        }
        if self.slots.len() >= MAX_TOPICS {
            let message = format!("a producer writes to at most {MAX_TOPICS} topics at a time");
            return Err(Error::new(ErrorKind::Usage, message));
        }
        let name = Arc::<str>::from(name);
        let mut topic = Topic::new(name.clone(), watch(name.clone()), now);
        topic.update(&self.cluster);
        let slot = self.vacant_slots.pop().unwrap_or_else(|| {
            self.topics.push(None);
            self.topics.len() - 1
        });
        self.topics[slot] = Some(topic);
        self.slots.insert(name, slot);
        Ok(())
    }

    /// Forgets each idle topic that `forget` agrees to, and frees the buffers of an idle producer.
    pub(super) fn forget_idle(&mut self, now: Instant, mut forget: impl FnMut(usize) -> bool) {
        for (slot, topic) in self.topics.iter_mut().enumerate() {
            let is_idle = |topic: &mut Topic| {
                now - topic.last_used >= self.config.metadata_max_idle
                    && topic.is_empty()
                    && forget(slot)
            };
            if let Some(topic) = topic.take_if(is_idle) {
                self.slots.remove(&topic.name);
                self.vacant_slots.push(slot);
            }
        }
        if self.slots.is_empty() {
            self.pool.free_idle();
        }
    }

    /// Ends the linger of every batch that there is now.
    pub(super) fn flush(&mut self) {
        self.flushed_below = self.next_id;
    }

    /// Takes no more records, and turns away those who wait for memory.
    pub(super) fn close(&mut self) {
        self.is_closed = true;
        self.flush();
        self.pool.free.close();
        self.session.iter_mut().for_each(|session| session.close());
    }

    pub(super) fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Whether the sender has taken every batch.
    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty() && self.closed.is_empty()
    }

    /// Whether ending the linger could set anything off.
    pub(super) fn has_batch_for_free_broker(&mut self) -> bool {
        self.open.iter().any(|key| {
            let lane = lane(&mut self.topics, *key);
            lane.leader.is_none_or(|id| !self.brokers.busy.contains(&id))
        })
    }

    /// Moves the full batches to `out`, which must be empty.
    pub(super) fn collect_full(&mut self, out: &mut Vec<Batch>) {
        std::mem::swap(&mut self.closed, out);
    }

    /// Closes each open batch that has lingered enough, if it has expired or `can_send` says so.
    /// Any other goes on filling. Returns when to come again.
    pub(super) fn close_ready(
        &mut self,
        now: Instant,
        mut can_send: impl FnMut(Key, &TopicPartition) -> bool,
    ) -> Option<Instant> {
        let (mut ready, mut again) = (Vec::new(), None::<Instant>);
        self.has_alarm = false;
        for &key in &self.open {
            let batch = lane(&mut self.topics, key).open.as_ref().expect("it is listed as open");
            let Receipt { id, created, completion, .. } = &batch.receipt;
            let (lingered, expiry) =
                (*created + self.config.linger, *created + self.config.delivery_timeout);
            let due = if now < lingered && *id >= self.flushed_below && self.waiters == 0 {
                self.has_alarm = true;
                lingered
            } else if now >= expiry || can_send(key, &completion.partition) {
                ready.push(key);
                continue;
            } else {
                expiry
            };
            again = Some(again.map_or(due, |again| again.min(due)));
        }
        ready.into_iter().for_each(|key| self.close_batch(key));
        again
    }

    /// Takes back an ended batch's buffer, and adds its memory to `freed`. The rest of its charge
    /// is for its callbacks.
    pub(super) fn end(&mut self, ended: Ended, freed: &mut Grant) -> Receipt {
        let Ended { mut receipt, buffer } = ended;
        lane(&mut self.topics, receipt.key).backlog -= 1;
        buffer.into_iter().for_each(|buffer| self.pool.put_back(buffer));
        match (receipt.charge.split(receipt.buffer_bytes), freed) {
            (Some(share), Some(freed)) => freed.merge(share),
            (Some(share), freed) => *freed = Some(share),
            (None, _) => {}
        }
        let Receipt { completion, .. } = &receipt;
        if let Some(error) = completion.parts().iter().find_map(|part| part.result.as_ref().err()) {
            let blame = || error.prefaced(format_args!("a record for {}", completion.partition));
            match &mut self.session {
                // The commit tells of it.
                Some(session) => session.doom(&blame()),
                None => self.ledger.note_failure(completion.clone()),
            }
        }
        receipt
    }

    fn close_batch(&mut self, key: Key) {
        let batch_bytes = self.batch_bytes;
        let topic = self.topic(key.slot);
        let at = key.partition as usize;
        let batch = topic.lanes[at].open.take().expect("only an open batch is closed");
        topic.lanes[at].backlog += 1;
        if topic.sticky == Some(at) {
            topic.sticky_bytes += batch.records.size_bytes();
            topic.sticky.take_if(|_| topic.sticky_bytes >= batch_bytes);
        }
        self.open.remove(&key);
        self.closed.push(*batch);
    }

    #[inline]
    fn slot(&mut self, name: &str) -> Option<usize> {
        if !matches!(self.topics.get(self.last_slot), Some(Some(last)) if *last.name == *name) {
            self.last_slot = *self.slots.get(name)?;
        }
        Some(self.last_slot)
    }

    #[inline]
    fn topic(&mut self, slot: usize) -> &mut Topic {
        self.topics[slot].as_mut().expect("a topic in use is not forgotten")
    }
}

#[inline]
fn lane(topics: &mut [Option<Topic>], key: Key) -> &mut Lane {
    let topic = topics[key.slot].as_mut().expect("a topic with batches is not forgotten");
    &mut topic.lanes[key.partition as usize]
}
