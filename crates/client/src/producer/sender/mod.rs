//! Decides what goes to which broker, and when. It does no I/O and reads no clock.

mod identity;
mod nodes;
mod piece;
mod queue;
mod transaction;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::record::Compression;
use klamm_protocol::{ApiKey, Uuid};
use tokio::time::Instant;

pub(super) use identity::Identity;
use identity::Newest;
use nodes::Nodes;
use piece::PieceId;
pub(super) use piece::{Job, JobDone};
pub(super) use queue::Answer;
use queue::{Queue, Rules};

use super::accumulator::Accumulator;
use super::batch::{Batch, Ended, Key};
use super::transaction::Generation;
use crate::config::ProducerConfig;
use crate::net::Address;
use crate::remedy::{Remedy, remedy_for};
use crate::{Cluster, Error, ErrorKind, TopicPartition};

/// However many `max.in.flight.requests.per.connection` allows.
const MAX_IN_FLIGHT: usize = 128;
/// About how much one worker is given at a time.
const JOB_BYTES: usize = 512 << 10;

/// At most one batch for each partition, in the order of their topics.
#[derive(Debug)]
pub(super) struct Request {
    pub(super) node: i32,
    pub(super) batches: Vec<Outgoing>,
    /// None outside of a transaction.
    pub(super) generation: Option<Generation>,
}

#[derive(Debug)]
pub(super) struct Outgoing {
    key: Key,
    piece: PieceId,
    pub(super) partition: TopicPartition,
    pub(super) topic_id: Option<Uuid>,
    pub(super) bytes: Bytes,
    pub(super) raw_bytes: usize,
    pub(super) records: u32,
    pub(super) created: Instant,
    pub(super) is_retry: bool,
}

/// What the driver is to do.
#[derive(Debug, Default)]
pub(super) struct Plan {
    pub(super) requests: Vec<Request>,
    pub(super) connect: Vec<(i32, Address)>,
    /// Ask for a producer id, after the pause that so many failures call for.
    pub(super) ask_for_id: Option<u32>,
    pub(super) ended: Vec<Ended>,
    pub(super) wake_at: Option<Instant>,
}

#[derive(Debug)]
pub(super) struct Sender {
    config: Arc<ProducerConfig>,
    rules: Rules,
    cluster: Arc<Cluster>,
    queues: BTreeMap<Key, Queue>,
    /// The queues that are not idle.
    active: BTreeSet<Key>,
    pub(super) nodes: Nodes,
    newest: Newest,
    is_asking_for_id: bool,
    /// How often asking has failed in a row, and why it last did.
    id_trouble: Option<(u32, Error)>,
    /// When the accumulator's open batches next need a look.
    collect_at: Option<Instant>,
    /// Why the cluster has just refused the login for metadata. Records without a leader fail with it.
    pub(super) refusal: Option<Error>,
    collected: Vec<Batch>,
    has_pieces: bool,
    is_aborted: bool,
    generation: Option<Generation>,
    /// A transaction's stream has lost a batch since the session last heard.
    has_gap: bool,
}

impl Sender {
    pub(super) fn new(config: Arc<ProducerConfig>) -> Sender {
        let window = config.max_in_flight_requests_per_connection.min(MAX_IN_FLIGHT);
        let stall = config.partitioner_availability_timeout;
        Sender {
            rules: Rules {
                is_idempotent: config.enable_idempotence,
                is_transactional: config.transaction.is_some(),
                is_compressed: config.compression != Compression::None,
                window,
                retries: config.retries,
            },
            cluster: Arc::default(),
            queues: BTreeMap::new(),
            active: BTreeSet::new(),
            nodes: Nodes::new(
                window,
                stall.filter(|_| config.partitioner_adaptive_partitioning_enable),
            ),
            newest: Newest::default(),
            is_asking_for_id: false,
            id_trouble: None,
            refusal: None,
            collect_at: None,
            collected: Vec::new(),
            has_pieces: false,
            is_aborted: false,
            generation: None,
            has_gap: false,
            config,
        }
    }

    pub(super) fn update(&mut self, cluster: Arc<Cluster>) {
        self.nodes.update(&cluster);
        self.queues.values_mut().for_each(|queue| queue.update(&cluster));
        self.cluster = cluster;
    }

    /// Fails everything, from the next round on. The accumulator must be closed.
    pub(super) fn abort(&mut self) {
        self.is_aborted = true;
    }

    /// Starts a round: takes the full batches, and the open ones that could leave at once.
    pub(super) fn collect(&mut self, accumulator: &mut Accumulator, now: Instant) {
        self.nodes.report(now, &mut accumulator.brokers);
        if !self.has_pieces {
            // No deadline would bring the driver back in time for a new batch's.
            accumulator.brokers.busy.clear();
        }
        let mut takes_all = self.is_aborted;
        if let Some(session) = accumulator.session.as_ref().filter(|session| session.is_ending()) {
            takes_all |= session.discards().is_some();
            accumulator.flush();
        }
        self.take_closed(accumulator);
        self.collect_at = accumulator.close_ready(now, |key, partition| {
            let new = || Queue::new(partition.clone(), self.rules, &self.cluster);
            let queue = self.queues.entry(key).or_insert_with(new);
            let refusal = queue.refusal(&self.nodes, self.refusal.as_ref());
            takes_all
                || refusal.is_some()
                || (queue.has_room(now) && queue.leader.is_some_and(|id| self.nodes.ask(id)))
        });
        self.take_closed(accumulator);
    }

    fn take_closed(&mut self, accumulator: &mut Accumulator) {
        accumulator.collect_full(&mut self.collected);
        for batch in self.collected.drain(..) {
            let (key, partition) = (batch.receipt.key, &batch.receipt.completion.partition);
            let new = || Queue::new(partition.clone(), self.rules, &self.cluster);
            self.queues.entry(key).or_insert_with(new).push(batch);
            self.active.insert(key);
        }
    }

    /// Ends a round. Another must follow at once if this one has requests or ended batches.
    /// `metadata_trouble` says why the metadata may be out of date.
    pub(super) fn plan(
        &mut self,
        now: Instant,
        metadata_trouble: &dyn Fn() -> Option<Error>,
    ) -> Plan {
        let mut plan = Plan { wake_at: self.collect_at, ..Plan::default() };
        let mut wake =
            |at: Instant| plan.wake_at = Some(plan.wake_at.map_or(at, |old| old.min(at)));
        let (mut ready, mut lacks_identity) = (Vec::new(), false);
        let (timeout, refusal) = (self.config.delivery_timeout, self.refusal.take());
        self.has_pieces = false;
        self.active.retain(|key| {
            let queue = self.queues.get_mut(key).expect("an active queue is kept");
            if queue.oldest().is_some_and(|created| self.is_aborted || now >= created + timeout) {
                let id_trouble = self.id_trouble.as_ref().map(|(_, error)| error.clone());
                let cause =
                    obstacle(queue, &self.nodes, &self.cluster, id_trouble, metadata_trouble);
                let error = expiry(self.is_aborted, timeout, cause);
                queue.fail_while(|piece| self.is_aborted || now >= piece.created + timeout, &error);
            }
            if let Some(refusal) = queue.refusal(&self.nodes, refusal.as_ref()) {
                queue.fail_while(|_| true, refusal);
            }
            queue.settle(&mut self.newest, &mut plan.ended);
            self.has_gap |= queue.has_gap();
            let Some(oldest) = queue.oldest() else { return !queue.is_idle() };
            self.has_pieces = true;
            wake(oldest + timeout);
            queue.retry_at.filter(|&at| at > now).into_iter().for_each(&mut wake);
            if let (Some(piece), Some(node)) = (queue.next(now), queue.leader) {
                ready.push((node, piece.id, *key, piece.bytes.len()));
            }
            true
        });
        // Only now, since a queue that restarts may have used up the last epoch.
        ready.retain(|(node, _, key, _)| {
            let lacks = self.queues[key].lacks_identity(&self.newest);
            lacks_identity |= lacks;
            self.nodes.ask(*node) && !lacks
        });
        // The oldest first, so that a request's limit starves no partition.
        ready.sort_unstable();
        for batches in ready.chunk_by(|a, b| a.0 == b.0) {
            plan.requests.push(self.request(batches, now));
        }
        if lacks_identity && !std::mem::replace(&mut self.is_asking_for_id, true) {
            plan.ask_for_id = Some(self.id_trouble.as_ref().map_or(0, |(failures, _)| *failures));
        }
        plan.connect = self.nodes.end_round(now);
        self.nodes.next_stall(now).into_iter().for_each(wake);
        plan
    }

    fn request(&mut self, ready: &[(i32, PieceId, Key, usize)], now: Instant) -> Request {
        let (node, mut batches, mut total) = (ready[0].0, Vec::with_capacity(ready.len()), 0);
        for &(_, id, key, size) in ready {
            total += size;
            if total > self.config.max_request_size && !batches.is_empty() {
                break;
            }
            let queue = self.queues.get_mut(&key).expect("it is ready");
            let piece = queue.next(now).expect("it is ready");
            let (raw_bytes, records, created) = (piece.raw_bytes, piece.count, piece.created);
            let (bytes, is_retry) = queue.send(id, &self.newest);
            batches.push(Outgoing {
                key,
                piece: id,
                partition: queue.partition.clone(),
                topic_id: queue.topic_id,
                bytes,
                raw_bytes,
                records,
                created,
                is_retry,
            });
        }
        batches.sort_unstable_by_key(|batch| batch.key);
        self.nodes.sent(node);
        Request { node, batches, generation: self.generation }
    }

    /// Takes an answer for each batch of a request. Returns whether to ask for new metadata.
    pub(super) fn answer(
        &mut self,
        request: Request,
        answers: Vec<Answer>,
        now: Instant,
        backoff: &dyn Fn(u32) -> Duration,
    ) -> bool {
        assert_eq!(request.batches.len(), answers.len(), "each batch has its answer");
        self.nodes.answered(request.node);
        let mut is_stale = false;
        for (batch, answer) in request.batches.into_iter().zip(answers) {
            if let Answer::Unsent(error) | Answer::Refused(error) | Answer::Unknown(error) = &answer
            {
                is_stale |= remedy_for(ApiKey::Produce, error) == Remedy::Refresh;
            }
            let queue = self.queues.get_mut(&batch.key).expect("a queue with requests is kept");
            queue.answer(batch.piece, answer, now, backoff);
        }
        is_stale
    }

    pub(super) fn got_id(&mut self, result: Result<Identity, Error>) {
        self.is_asking_for_id = false;
        let failures = self.id_trouble.take().map_or(0, |(failures, _)| failures);
        let error = match result {
            Ok(identity) => return self.newest = Newest(Some(identity)),
            Err(error) => error,
        };
        if remedy_for(ApiKey::InitProducerId, &error) == Remedy::Fatal {
            let waiting =
                self.queues.values_mut().filter(|queue| queue.lacks_identity(&self.newest));
            waiting.for_each(|queue| queue.fail_while(|_| true, &error));
        }
        self.id_trouble = Some((failures.saturating_add(1), error));
    }

    /// Work for one worker; empty if there is none.
    pub(super) fn take_jobs(&mut self) -> Vec<Job> {
        let (mut jobs, mut budget) = (Vec::new(), JOB_BYTES);
        let mut waiting: Vec<_> = (self.active.iter())
            .filter_map(|key| Some((self.queues[key].oldest_unready()?, *key)))
            .collect();
        waiting.sort_unstable();
        for (_, key) in waiting {
            self.queues.get_mut(&key).expect("it is active").take_jobs(key, &mut budget, &mut jobs);
        }
        jobs
    }

    pub(super) fn job_done(&mut self, done: JobDone) {
        if let Some(queue) = self.queues.get_mut(&done.key) {
            queue.job_done(done.piece, done.packed);
        }
    }

    /// Forgets a topic, unless it has a request in flight or a sequence that must go on. Returns whether it did.
    pub(super) fn forget(&mut self, slot: usize) -> bool {
        let keys = Key { slot, partition: 0 }..=Key { slot, partition: i32::MAX };
        let is_idle = self.active.range(keys.clone()).next().is_none()
            && !self.queues.range(keys.clone()).any(|(_, queue)| queue.must_go_on(&self.newest));
        if is_idle {
            let forgotten = self.queues.extract_if(keys, |_, _| true);
            forgotten.for_each(|(_, mut queue)| queue.end_stream(&mut self.newest));
        }
        is_idle
    }
}

#[cfg(test)]
impl Sender {
    /// Moves every stream ahead, as if billions of records had been sent.
    pub(super) fn skip_to_sequence(&mut self, sequence: i32) {
        let stamps = self.queues.values_mut().filter_map(|queue| queue.next_stamp.as_mut());
        stamps.for_each(|stamp| stamp.sequence = sequence);
    }
}

/// What has kept a queue's batches from being acknowledged, if anything is known.
fn obstacle(
    queue: &Queue,
    nodes: &Nodes,
    cluster: &Cluster,
    id_trouble: Option<Error>,
    metadata_trouble: &dyn Fn() -> Option<Error>,
) -> Option<Error> {
    let unreachable = match cluster.leader(&queue.partition) {
        Ok(leader) => nodes.trouble(leader.id()),
        Err(code) => metadata_trouble().or(Some(Error::refused("finding its leader", code, None))),
    };
    unreachable.or_else(|| queue.last_error.clone()).or(id_trouble)
}

fn expiry(is_aborted: bool, timeout: Duration, cause: Option<Error>) -> Error {
    if !is_aborted {
        let what = format_args!("delivery (delivery.timeout.ms is {})", timeout.as_millis());
        return Error::timeout(what, cause.as_ref());
    }
    let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
    Error::new(
        ErrorKind::Closed,
        format!("the producer was closed before an acknowledgement{cause}"),
    )
}
