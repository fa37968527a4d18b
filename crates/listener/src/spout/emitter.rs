//! The spout itself.

use std::fmt;
use std::future::pending as never;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::BoxFuture;
use klamm_client::consumer::{Consumer, ConsumerRecord};
use klamm_client::{Error, ErrorKind, TopicPartition};
use tokio::task::{JoinSet, coop};
use tokio::time::{Instant, sleep_until, timeout};

use super::pending::{Pending, Step};
use super::placement::{Placement, Task};
use super::{Guarantee, Receipt};
use crate::{CLOSE_TIMEOUT, TICK, runtime};

/// How long the consumer may go unpolled while records wait to be emitted, and so how long a step of
/// a rebalance may wait.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How soon after a refresh an error may bring on the next.
const LEAST_REFRESH_INTERVAL: Duration = Duration::from_millis(100);

/// What outlives a cancelled `recv`.
type Chore<T> = Option<BoxFuture<'static, Result<T, Error>>>;

/// Emits records, each with a [`Receipt`], and commits up to the first that is not acked.
///
/// Dropping it never blocks. It then commits what is settled to Kafka in the background, if the
/// process lives that long, but saves to no offset store.
pub struct Spout {
    consumer: Consumer,
    handle: SpoutHandle,
    /// None if a group gives it its partitions.
    task: Option<Arc<Task>>,
    refresh: Chore<Placement>,
    refresh_at: Instant,
    is_placed: bool,
    /// At most once: the inbox waits for this commit.
    commit: Chore<()>,
    needs_commit: bool,
    commit_at: Instant,
    is_paused: bool,
    polled_at: Instant,
    tick_at: Instant,
    hooks: JoinSet<()>,
}

/// Stops and watches a [`Spout`] from any task. Cheap to clone.
#[derive(Clone)]
pub struct SpoutHandle {
    pending: Arc<Pending>,
    is_stopped: Arc<AtomicBool>,
}

impl SpoutHandle {
    /// Makes `recv` give `None`, now and from now on. Receipts still count until it is closed.
    pub fn stop(&self) {
        self.is_stopped.store(true, SeqCst);
        self.pending.changed.notify_waiters();
    }

    /// The partitions that it reads now, in order.
    pub fn assignment(&self) -> Vec<TopicPartition> {
        self.pending.consumer().assignment()
    }

    /// How many records have been emitted and not acked, failed ones included.
    pub fn pending(&self) -> usize {
        self.pending.records()
    }
}

impl Spout {
    pub(super) fn new(consumer: Consumer, pending: Arc<Pending>, task: Option<Arc<Task>>) -> Spout {
        let now = Instant::now();
        Spout {
            consumer,
            handle: SpoutHandle { pending, is_stopped: Arc::default() },
            task,
            refresh: None,
            refresh_at: now,
            is_placed: false,
            commit: None,
            needs_commit: false,
            commit_at: now,
            is_paused: false,
            polled_at: now,
            tick_at: now,
            hooks: JoinSet::new(),
        }
    }

    /// A handle for other tasks, which works while this spout waits in `recv`.
    pub fn handle(&self) -> SpoutHandle {
        self.handle.clone()
    }

    /// Waits for a failed record that is due, or for a new one if the caps allow. Gives `None` once
    /// a handle has [stopped](SpoutHandle::stop) the spout. It stays usable after an error.
    ///
    /// Rebalances, refreshes and timeouts happen inside this call, so keep calling it. Waiting in it
    /// at a cap does not cost the spout its place in the group.
    ///
    /// # Cancel safety
    ///
    /// No record is lost.
    pub async fn recv(&mut self) -> Result<Option<(ConsumerRecord, Receipt)>, Error> {
        runtime("a spout")?;
        let pending = self.handle.pending.clone();
        loop {
            coop::consume_budget().await;
            let (changed, now) = (pending.changed.notified(), Instant::now());
            if self.handle.is_stopped.load(SeqCst) {
                return Ok(None);
            }
            self.start_chores(now);
            let is_overdue = now >= self.polled_at + POLL_INTERVAL;
            let due = match is_overdue {
                true => None,
                false => match pending.step(now, !self.needs_commit) {
                    Step::Emit(record, receipt) => return Ok(Some((record, receipt))),
                    Step::GiveUp(record, receipt) => {
                        self.run_hook(record, receipt);
                        continue;
                    }
                    Step::Wait(until) => until,
                },
            };

            // With a backlog it must not receive more, but now and then it must be seen to ask.
            let has_backlog = pending.has_backlog();
            self.set_paused(has_backlog && (is_overdue || self.is_paused))?;
            let may_poll = !has_backlog || self.is_paused;
            let times = [
                due,
                (!may_poll).then(|| self.polled_at + POLL_INTERVAL),
                (self.task.is_some() && self.refresh.is_none()).then_some(self.refresh_at),
                (self.needs_commit && self.commit.is_none()).then_some(self.commit_at),
            ];
            let wake_at = times.into_iter().flatten().fold(self.tick_at, Instant::min);
            tokio::select! {
                biased;
                placement = finish(&mut self.refresh) => self.on_refresh(placement)?,
                committed = finish(&mut self.commit) => self.on_committed(committed)?,
                received = self.consumer.recv_batch(), if may_poll => self.on_received(received)?,
                () = async {}, if is_overdue => {}
                () = changed => {}
                () = sleep_until(wake_at) => {}
            }
            if may_poll {
                self.polled_at = Instant::now();
            }
        }
    }

    fn start_chores(&mut self, now: Instant) {
        let pending = &self.handle.pending;
        if now >= self.tick_at {
            self.tick_at = now + TICK;
            pending.follow();
            while self.hooks.try_join_next().is_some() {}
        }
        if let Some(task) =
            self.task.as_ref().filter(|_| self.refresh.is_none() && now >= self.refresh_at)
        {
            let (task, pending, is_first) = (task.clone(), pending.clone(), !self.is_placed);
            self.refresh = Some(Box::pin(async move { task.look(&pending, is_first).await }));
        }
        if self.needs_commit && self.commit.is_none() && now >= self.commit_at {
            let consumer = self.consumer.handle();
            self.commit = Some(Box::pin(async move { consumer.commit_finished().await }));
        }
    }

    fn set_paused(&mut self, is_paused: bool) -> Result<(), Error> {
        match std::mem::replace(&mut self.is_paused, is_paused) {
            false if is_paused => self.consumer.pause(self.consumer.assignment()),
            true if !is_paused => self.consumer.resume(self.consumer.paused()),
            _ => Ok(()),
        }
    }

    fn on_refresh(&mut self, placement: Result<Placement, Error>) -> Result<(), Error> {
        let task = self.task.as_ref().filter(|_| placement.is_ok());
        let wait = task.map_or(LEAST_REFRESH_INTERVAL, |task| task.refresh_interval);
        self.refresh_at = Instant::now() + wait;
        placement?.apply(&self.handle.pending)?;
        self.is_placed = true;
        Ok(())
    }

    fn on_committed(&mut self, committed: Result<(), Error>) -> Result<(), Error> {
        let Err(error) = committed else {
            self.needs_commit = false;
            return Ok(());
        };
        // One that fails at once must leave time to poll, for only that gives up lost partitions.
        self.commit_at = Instant::now() + POLL_INTERVAL;
        if error.kind() == ErrorKind::NotAssigned { Ok(()) } else { Err(error) }
    }

    fn on_received(
        &mut self,
        received: Result<Option<Vec<ConsumerRecord>>, Error>,
    ) -> Result<(), Error> {
        let soon = Instant::now() + LEAST_REFRESH_INTERVAL;
        let records = received.inspect_err(|_| self.refresh_at = self.refresh_at.min(soon))?;
        let pending = &self.handle.pending;
        pending.receive(records.unwrap_or_default());
        if pending.settings.guarantee == Guarantee::AtMostOnce {
            // One that is under way does not cover these.
            (self.commit, self.needs_commit) = (None, true);
        }
        // They are of partitions that it has gained since it paused.
        if self.is_paused { self.consumer.pause(self.consumer.assignment()) } else { Ok(()) }
    }

    fn run_hook(&mut self, record: ConsumerRecord, receipt: Receipt) {
        let pending = self.handle.pending.clone();
        self.hooks.spawn(async move {
            let hook = pending.settings.on_exhausted.as_ref().expect("the builder asks for one");
            let (partition, offset) = (record.topic_partition().clone(), record.offset());
            let failure = match timeout(pending.settings.receipt_timeout, hook(record)).await {
                Ok(Ok(())) => return receipt.ack(),
                Ok(Err(error)) => error.to_string(),
                Err(late) => late.to_string(),
            };
            tracing::error!(%partition, offset, failure, "the hook for exhausted records failed");
        });
    }

    /// Waits up to the [drain timeout](super::SpoutBuilder::drain_timeout) for the receipts that are
    /// out, commits, and leaves its group. What is not acked by then is left to the next reader.
    ///
    /// # Cancel safety
    ///
    /// Cancelling is like dropping the spout.
    pub async fn close(self) -> Result<(), Error> {
        runtime("a spout")?;
        let Spout { consumer, handle, hooks: _running, refresh, commit, .. } = self;
        drop((refresh, commit));
        let patience = handle.pending.settings.drain_timeout;
        handle.pending.give_up(&consumer.assignment(), patience).await;
        consumer.close(CLOSE_TIMEOUT).await
    }
}

/// Waits for a chore, or for ever if there is none. Safe to cancel.
async fn finish<T>(chore: &mut Chore<T>) -> Result<T, Error> {
    let Some(running) = chore else { return never().await };
    let outcome = running.await;
    *chore = None;
    outcome
}

impl fmt::Debug for Spout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Spout").field(&self.handle).finish()
    }
}

impl fmt::Debug for SpoutHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SpoutHandle").field("pending", &self.pending()).finish_non_exhaustive()
    }
}
