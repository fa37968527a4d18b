//! A lane's task, which decides when each of its records is started.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::future::poll_fn;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::task::{Context, Poll};
use std::vec;

use klamm_client::consumer::ConsumerRecord;
use tokio::task::{JoinSet, yield_now};

use super::Lane;
use super::job::{Job, Setback};
use super::lane::{Draining, State};
use super::worker::{Underway, Worker};
use crate::listener::AckMode;
use crate::listener::options::Order;
use crate::tracker::Ticket;

/// Ends once the lane has drained.
pub(super) async fn run(lane: Arc<Lane>) {
    match lane.plan().order {
        Order::Partition => {
            let mut worker = Worker::new(lane.clone());
            let Err(Draining) = in_order(&lane, &mut worker).await;
            worker.drain().await;
        }
        Order::Key(handlers) => at_once(&lane, handlers, Some(RandomState::new())).await,
        Order::None(handlers) => at_once(&lane, handlers, None).await,
    }
}

async fn in_order(lane: &Lane, worker: &mut Worker) -> Result<std::convert::Infallible, Draining> {
    let plan = lane.plan();
    let needs_more = plan.ack_mode == AckMode::Record
        || lane.member.stage.is_some()
        || lane.member.transactions.is_some();
    loop {
        let next = |state: &mut State| {
            lane.is_alerted.store(false, Relaxed);
            state.may_start().then(|| state.queue.pop_front())?
        };
        let job = lane.until(next).await?;
        if plan.is_batch || job.setback.is_some() {
            worker.finish(job, None).await?;
        } else {
            one_by_one(lane, worker, job, needs_more).await?;
        }
        lane.member.commits.end_batch();
        // A handler that never waits must still let other tasks run.
        yield_now().await;
    }
}

async fn one_by_one(
    lane: &Lane,
    worker: &mut Worker,
    job: Job,
    needs_more: bool,
) -> Result<(), Draining> {
    let (records, ticket) = (job.records.into_iter(), job.first);
    let mut streak = Streak { lane, records, ticket };
    lane.begin_streak(ticket);
    while streak.next().is_some() {
        let mut tried = None;
        if !needs_more {
            let Some(started) = poll_fn(|cx| Poll::Ready(streak.run(cx, worker))).await else {
                break;
            };
            let (record, ticket) = (&streak.records.as_slice()[..1], streak.ticket);
            tried = Some(match started {
                Ok(underway) => worker.go_on(underway, record, ticket, 1, None, None).await,
                Err(setback) => Err(setback),
            });
        }
        if matches!(&tried, Some(Ok(returned)) if returned.is_plain()) {
            streak.extend();
        } else {
            let job = Job::new(Vec::from_iter(streak.records.next()), streak.ticket);
            Box::pin(worker.finish(job, tried)).await?;
            streak.ticket = streak.ticket.plus(1);
            lane.begin_streak(streak.ticket);
        }
    }
    lane.begin_streak(streak.ticket);
    lane.put_back(Job::new(streak.records.collect(), streak.ticket));
    Ok(())
}

/// The plain path: a record that simply succeeds costs a load and a store, and no lock.
struct Streak<'a> {
    lane: &'a Lane,
    /// Those that are left, and the first one's ticket.
    records: vec::IntoIter<ConsumerRecord>,
    ticket: Ticket,
}

impl Streak<'_> {
    /// None if the lane's state must be looked at first.
    #[inline(always)]
    fn next(&self) -> Option<&ConsumerRecord> {
        self.records.as_slice().first().filter(|_| !self.lane.is_alerted.load(Relaxed))
    }

    /// The first record is handled.
    #[inline(always)]
    fn extend(&mut self) {
        drop(self.records.next());
        self.ticket = self.ticket.plus(1);
        self.lane.streak_end.store(self.ticket.number, Release);
    }

    /// Handles records until the call for one does not succeed at once, and gives that call.
    fn run(
        &mut self,
        cx: &mut Context<'_>,
        worker: &mut Worker,
    ) -> Option<Result<Underway, Setback>> {
        loop {
            if let Some(started) = worker.start(cx, self.next()?, self.ticket) {
                return Some(started);
            }
            self.extend();
        }
    }
}

/// The jobs of a parallel lane that have not started. Keys whose hashes collide merely take turns.
#[derive(Default)]
struct Backlog {
    /// Oldest first, so that the commit point moves.
    ready: BTreeMap<Ticket, (Job, Option<u64>)>,
    /// For each key that has a job ready or running, those that follow it.
    waiting: HashMap<u64, VecDeque<Job>>,
}

impl Backlog {
    fn add(&mut self, job: Job, key: Option<u64>) {
        match key.map(|key| self.waiting.entry(key)) {
            Some(Entry::Occupied(mut waiting)) => {
                let index = waiting.get().partition_point(|queued| queued.first < job.first);
                return waiting.get_mut().insert(index, job);
            }
            Some(Entry::Vacant(free)) => _ = free.insert(VecDeque::new()),
            None => {}
        }
        self.ready.insert(job.first, (job, key));
    }

    fn release(&mut self, key: u64) {
        match self.waiting.get_mut(&key).and_then(VecDeque::pop_front) {
            Some(job) => _ = self.ready.insert(job.first, (job, Some(key))),
            None => _ = self.waiting.remove(&key),
        }
    }
}

/// Each job is a task, so that handlers can use every core. `keys` hashes them if they have an order.
async fn at_once(lane: &Arc<Lane>, handlers: usize, keys: Option<RandomState>) {
    let (mut backlog, mut idle) = (Backlog::default(), Vec::<Worker>::new());
    let mut running = JoinSet::new();
    loop {
        let changed = lane.changed.notified();
        let (queue, may_start, is_draining) = {
            let mut state = lane.lock();
            (std::mem::take(&mut state.queue), state.may_start(), state.is_draining)
        };
        if is_draining && running.is_empty() {
            break;
        }
        for job in queue {
            if lane.plan().is_batch {
                backlog.add(job, None);
                continue;
            }
            for job in job.singles() {
                let key = keys.as_ref().zip(job.records[0].key());
                let key = key.map(|(keys, key)| keys.hash_one(key));
                backlog.add(job, key);
            }
        }
        while may_start
            && running.len() < handlers
            && let Some((_, (job, key))) = backlog.ready.pop_first()
        {
            let mut worker = idle.pop().unwrap_or_else(|| Worker::new(lane.clone()));
            running.spawn(async move {
                // If the lane drains, nothing that waits for this key starts either.
                _ = worker.finish(job, None).await;
                (worker, key)
            });
        }
        let mut ended = tokio::select! {
            Some(ended) = running.join_next() => Some(ended),
            () = changed => None,
        };
        while let Some(outcome) = ended {
            let (worker, key) = match outcome {
                Ok(done) => done,
                Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
                Err(_) => return,
            };
            idle.push(worker);
            key.into_iter().for_each(|key| backlog.release(key));
            ended = running.try_join_next();
        }
    }
    for worker in idle {
        worker.drain().await;
    }
}
