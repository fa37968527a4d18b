//! What the driver, the handlers and their acks share for one partition.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use klamm_client::consumer::{ConsumerRecord, Offset};
use klamm_client::{Error, TopicPartition};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::job::{Job, Setback};
use super::member::Member;
use crate::listener::plan::Plan;
use crate::listener::{Failure, PartitionHealth, PauseReason, Unacked};
use crate::seek::Seek;
use crate::tracker::{Ticket, Tracker};

/// Records that join a queue which is this far behind are copied out of their fetched buffer, or
/// each of them might keep a whole response in memory.
const LONG_WAIT: Duration = Duration::from_millis(100);

pub(in crate::listener) struct Lane {
    pub(in crate::listener) partition: TopicPartition,
    pub(in crate::listener) member: Arc<Member>,
    state: Mutex<State>,
    /// The number of the ticket after a streak of records that were handled one after another. It
    /// is all that the plain path writes; whoever takes the lock next settles them.
    pub(super) streak_end: AtomicU64,
    /// The plain path must look at the state before its next record.
    pub(super) is_alerted: AtomicBool,
    pub(super) changed: Notify,
}

pub(super) struct State {
    pub(super) tracker: Tracker,
    /// By ticket. The driver keeps it within the caps.
    pub(super) queue: VecDeque<Job>,
    /// The first record of the streak that is not settled yet.
    streak: Ticket,
    pub(super) is_paused: bool,
    /// No handler will start again.
    pub(super) is_draining: bool,
    pub(super) seek: Option<Seek>,
    /// It took the place of another, at a seek.
    pub(super) is_sought: bool,
    /// The commit point before that seek.
    pub(super) before_seek: Option<Offset>,
    pub(super) stopped_by: Option<Failure>,
    pub(super) write_error: Option<Error>,
    /// How many records wait for their next try.
    resting: usize,
    /// The driver waits for it to have room.
    pub(super) is_full: bool,
    pub(super) committed: Option<i64>,
}

/// The lane drains, and what is unsettled is left to whoever reads the partition next.
#[derive(Debug)]
pub(super) struct Draining;

impl State {
    pub(super) fn may_start(&self) -> bool {
        !self.is_paused && !self.is_draining && self.stopped_by.is_none()
    }
}

impl Lane {
    pub(super) fn new(partition: TopicPartition, member: Arc<Member>, is_paused: bool) -> Lane {
        let tracker = Tracker::new();
        let state = State {
            streak: tracker.next_ticket(),
            tracker,
            queue: VecDeque::new(),
            is_paused,
            is_draining: false,
            seek: None,
            is_sought: false,
            before_seek: None,
            stopped_by: None,
            write_error: None,
            resting: 0,
            is_full: false,
            committed: None,
        };
        let (streak_end, is_alerted, changed) = Default::default();
        Lane { partition, member, state: Mutex::new(state), streak_end, is_alerted, changed }
    }

    #[inline]
    pub(in crate::listener) fn plan(&self) -> &Plan {
        &self.member.container.plan
    }

    /// The state, with the streak settled. A change made through it wakes nobody.
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        let (first, end) = (state.streak, self.streak_end.load(Acquire));
        if end > first.number {
            state.streak.number = end;
            self.settle_in(&mut state, first, (end - first.number) as usize);
        }
        state
    }

    /// Changes the state, and has its tasks look at it again.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.lock();
        let result = change(&mut state);
        self.is_alerted.store(true, Relaxed);
        drop(state);
        self.changed.notify_waiters();
        result
    }

    /// Waits until `look` finds something, unless the lane drains first. Safe to cancel.
    pub(super) async fn until<T>(
        &self,
        mut look: impl FnMut(&mut State) -> Option<T>,
    ) -> Result<T, Draining> {
        loop {
            let changed = self.changed.notified();
            {
                let mut state = self.lock();
                if state.is_draining {
                    return Err(Draining);
                } else if let Some(found) = look(&mut state) {
                    return Ok(found);
                }
            }
            changed.await;
        }
    }

    /// Waits this long before another try, and then for as long as the lane is paused.
    pub(super) async fn rest(&self, wait: Duration) -> Result<(), Draining> {
        self.member.commits.end_batch();
        self.lock().resting += 1;
        // Tokio's timer takes a millisecond even for no time at all.
        match wait.is_zero() {
            true => tokio::task::yield_now().await,
            false => _ = timeout(wait, self.until(|_| None::<()>)).await,
        }
        self.lock().resting -= 1;
        self.until(|state| (!state.is_paused).then_some(())).await
    }

    /// Tracks and queues records that have been received, which may have failed already.
    pub(super) fn push(&self, mut records: Vec<ConsumerRecord>, failure: Option<Failure>) {
        let (mut state, now) = (self.lock(), Instant::now());
        if state.is_draining || records.is_empty() {
            return;
        }
        if state.tracker.oldest().is_some_and(|(_, arrived)| now - arrived > LONG_WAIT) {
            records.iter_mut().for_each(|record| *record = record.detach());
        }
        let first = state.tracker.next_ticket();
        records.iter().for_each(|record| _ = state.tracker.track(record.into(), now));
        // What has piled up behind a slow call comes in as few batches as it fits.
        if let Some(last) = state.queue.back_mut()
            && last.records.len() + records.len() <= self.plan().max_batch
            && last.first.plus(last.records.len()) == first
            && last.setback.is_none()
            && failure.is_none()
        {
            return last.records.append(&mut records);
        }
        let setback = failure.map(Setback::Undone);
        state.queue.push_back(Job { setback, ..Job::new(records, first) });
        drop(state);
        self.changed.notify_waiters();
    }

    /// Reading has come to `position`, and every record before it has been pushed or filtered out.
    pub(super) fn pass_to(&self, position: &Offset) {
        let mut state = self.lock();
        // One that drains has been turning records away.
        if !state.is_draining {
            state.tracker.pass_to(position);
        }
    }

    /// Queues records again, ahead of later ones.
    pub(super) fn put_back(&self, job: Job) {
        if !job.records.is_empty() {
            self.update(|state| {
                let index = state.queue.partition_point(|queued| queued.first < job.first);
                state.queue.insert(index, job);
            });
        }
    }

    /// Ends the streak, and starts another at `first`.
    pub(super) fn begin_streak(&self, first: Ticket) {
        let mut state = self.lock();
        state.streak = first;
        self.streak_end.store(first.number, Release);
    }

    pub(in crate::listener) fn settle(&self, first: Ticket, count: usize) {
        self.settle_in(&mut self.lock(), first, count);
    }

    fn settle_in(&self, state: &mut State, first: Ticket, count: usize) {
        let settled = state.tracker.settle(first, count);
        self.member.commits.note_settled(settled, state.tracker.records() == 0);
        // At half, so that fetching does not stop and start for each record.
        if state.is_full && !self.member.exceeds(&state.tracker, 2) {
            state.is_full = false;
            self.member.wake.notify_one();
        }
    }

    pub(super) fn health(&self) -> PartitionHealth {
        let consumer = self.member.consumer();
        let (position, lag) =
            (consumer.known_position(&self.partition), consumer.lag(&self.partition));
        let state = self.lock();
        let oldest = state.tracker.oldest();
        let behind =
            position.zip(oldest).map_or(0, |(at, (first, _))| (at.offset() - first).max(0));
        let paused = (state.stopped_by.clone().map(PauseReason::Stopped))
            .or(state.write_error.clone().map(PauseReason::WriteFailed))
            .or(state.is_paused.then_some(PauseReason::Requested))
            .or((state.resting > 0).then_some(PauseReason::BackOff))
            .or(state.is_full.then_some(PauseReason::BackPressure));
        PartitionHealth {
            partition: self.partition.clone(),
            lag: lag.map(|lag| lag + behind),
            pending: state.tracker.records(),
            oldest_unacked: oldest.map(|(offset, since)| Unacked { offset, age: since.elapsed() }),
            paused,
        }
    }
}
