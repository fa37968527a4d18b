//! One of a listener's consumers, and the lanes of the partitions that it has.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use klamm_client::consumer::{Consumer, ConsumerHandle, Offset};
use klamm_client::{Error, ErrorKind, TopicPartition};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::commits::{Commits, is_moot};
use super::outbox::Outbox;
use super::transactions::Transactions;
use super::{Container, Lane, schedule};
use crate::listener::builder::Source;
use crate::listener::retry_topics::Stage;
use crate::listener::{Control, EventKind, Failure};
use crate::seek::Seek;
use crate::tracker::Tracker;

/// How long a partition that is given up waits to learn where a seek has led.
const SEEK_TIMEOUT: Duration = Duration::from_secs(5);

pub(in crate::listener) struct Member {
    pub(in crate::listener) container: Arc<Container>,
    pub(super) outbox: Arc<Outbox>,
    /// Set if it reads retry topics.
    pub(super) stage: Option<Stage>,
    pub(super) commits: Commits,
    pub(super) transactions: Option<Transactions>,
    /// Has the driver look at the lanes: one has room again, or wants to seek.
    pub(super) wake: Notify,
    consumer: OnceLock<ConsumerHandle>,
    slots: Mutex<BTreeMap<TopicPartition, Slot>>,
    /// Each lane's share of `max_pending_bytes`.
    lane_bytes: AtomicUsize,
}

struct Slot {
    lane: Arc<Lane>,
    /// The lane's one task, which dropping this cancels.
    task: JoinSet<()>,
}

impl Member {
    /// It joins no group until it is driven.
    pub(super) async fn new(
        container: &Arc<Container>,
        outbox: &Arc<Outbox>,
        stage: Option<&Stage>,
        number: usize,
    ) -> Result<(Arc<Member>, Consumer), Error> {
        let plan = &container.plan;
        let member = Arc::new(Member {
            container: container.clone(),
            outbox: outbox.clone(),
            stage: stage.cloned(),
            commits: Commits::new(plan),
            transactions: plan.transactional_producer(stage, number).await?.map(Transactions::new),
            wake: Notify::new(),
            consumer: OnceLock::new(),
            slots: Mutex::default(),
            lane_bytes: AtomicUsize::new(plan.max_pending_bytes),
        });
        let mut builder = plan.consumer(stage, number);
        if member.subscribes() {
            let [assigned, revoked, lost] = [(); 3].map(|()| member.clone());
            builder = builder
                .on_assigned(move |_, gained| assigned.clone().gain(gained).map(Ok))
                .on_revoked(move |_, gone| revoked.clone().give_up(gone, true).map(|r| Ok(r?)))
                .on_lost(move |_, gone| lost.clone().give_up(gone, false).map(|r| Ok(r?)));
        }
        let consumer = match (stage, &plan.source) {
            (Some(Stage { suffix, .. }), _) => {
                builder.subscribe(plan.topics().iter().map(|topic| format!("{topic}{suffix}")))
            }
            (None, Source::Topics(topics)) => builder.subscribe(topics),
            (None, Source::Pattern(pattern)) => builder.subscribe_pattern(pattern),
            (None, Source::Partitions(all)) => {
                builder.assign(all.iter().skip(number).step_by(plan.concurrency))
            }
        }?;
        member.consumer.get_or_init(|| consumer.handle());
        Ok((member, consumer))
    }

    /// Whether its partitions come from its group.
    pub(super) fn subscribes(&self) -> bool {
        self.stage.is_some() || self.container.plan.subscribes()
    }

    pub(super) fn consumer(&self) -> &ConsumerHandle {
        self.consumer.get().expect("it is set before the member is handed out")
    }

    /// The listener's own topic, for one that this member reads.
    pub(super) fn source_topic<'a>(&self, topic: &'a str) -> &'a str {
        self.stage.as_ref().and_then(|stage| topic.strip_suffix(&stage.suffix)).unwrap_or(topic)
    }

    pub(super) fn lane(&self, partition: &TopicPartition) -> Option<Arc<Lane>> {
        Some(self.slots.lock().get(partition)?.lane.clone())
    }

    pub(super) fn lanes(&self) -> Vec<Arc<Lane>> {
        self.slots.lock().values().map(|slot| slot.lane.clone()).collect()
    }

    /// Whether a lane holds this fraction of a cap: 1 for all of it, 2 for half.
    pub(super) fn exceeds(&self, tracker: &Tracker, divisor: usize) -> bool {
        tracker.records() >= self.container.plan.max_pending.div_ceil(divisor)
            || tracker.bytes() >= self.lane_bytes.load(Relaxed).div_ceil(divisor)
    }

    /// A lane that starts once the task of the one before it has ended.
    fn slot(
        self: &Arc<Self>,
        partition: &TopicPartition,
        is_paused: bool,
        old: JoinSet<()>,
    ) -> Slot {
        let lane = Arc::new(Lane::new(partition.clone(), self.clone(), is_paused));
        let (running, mut task) = (lane.clone(), JoinSet::new());
        task.spawn(async move {
            let member = running.member.clone();
            member.drain(&running.partition, old).await;
            if let Err(panic) = AssertUnwindSafe(schedule::run(running)).catch_unwind().await {
                let message = format!("a partition's task {}", Failure::panicked(panic));
                member.container.fail(Error::new(ErrorKind::Application, message));
            }
        });
        Slot { lane, task }
    }

    /// Waits for a lane's task, and cancels it if that takes too long.
    async fn drain(&self, partition: &TopicPartition, mut task: JoinSet<()>) {
        let plan = &self.container.plan;
        if timeout(plan.drain_timeout, task.join_next()).await.is_err() {
            let (listener, patience) = (&*plan.id, plan.drain_timeout);
            tracing::warn!(listener, %partition, "cancelling what did not end in {patience:?}");
        }
    }

    pub(super) async fn gain(self: Arc<Self>, gained: Vec<TopicPartition>) {
        let (container, plan) = (&self.container, &self.container.plan);
        let (ignored, gained): (Vec<_>, Vec<_>) =
            gained.into_iter().partition(|partition| plan.ignores(partition.topic()));
        _ = self.consumer().pause(ignored);
        if gained.is_empty() {
            return;
        }
        container.with_pauses(|is_paused| {
            let mut slots = self.slots.lock();
            for name in &gained {
                slots.insert(name.clone(), self.slot(name, is_paused(name), JoinSet::new()));
            }
            self.lane_bytes.store(plan.max_pending_bytes.div_ceil(slots.len()), Relaxed);
        });
        // A pattern's topics may be newer than the listener.
        for partition in gained.iter().filter(|_| matches!(plan.source, Source::Pattern(_))) {
            if let Err(error) = self.outbox.provide_for(plan, partition.topic()).await {
                container.report(error);
                break;
            }
        }
        if let Some(hook) = plan.on_assigned.as_ref().filter(|_| self.stage.is_none()) {
            let running = async { hook(Control(container.clone()), gained.clone()).await };
            let failure = match AssertUnwindSafe(running).catch_unwind().await {
                Ok(result) => result.err().map(Failure::new),
                Err(panic) => Some(Failure::panicked(panic)),
            };
            if let Some(failure) = failure {
                let message = format!("the hook for assigned partitions failed: {failure}");
                container.report(Error::new(ErrorKind::Application, message));
            }
        }
        container.emit(EventKind::Assigned(gained));
    }

    /// Drains these partitions, and commits them if they are still its own.
    pub(super) async fn give_up(
        self: Arc<Self>,
        partitions: Vec<TopicPartition>,
        is_owner: bool,
    ) -> Result<(), Error> {
        if is_owner {
            self.seek_as_asked();
        }
        let gone: Vec<Slot> = {
            let mut slots = self.slots.lock();
            partitions.iter().filter_map(|partition| slots.remove(partition)).collect()
        };
        let lanes: Vec<Arc<Lane>> = gone.iter().map(|slot| slot.lane.clone()).collect();
        if lanes.is_empty() {
            return Ok(());
        }
        lanes.iter().for_each(|lane| self.end(lane));
        self.transactions.iter().filter(|_| !is_owner).for_each(Transactions::note_loss);
        let tasks = gone.into_iter().zip(&lanes);
        join_all(Vec::from_iter(tasks.map(|(slot, lane)| self.drain(&lane.partition, slot.task))))
            .await;
        let names = lanes.iter().map(|lane| lane.partition.clone()).collect();
        let (event, result) = match is_owner {
            true => {
                self.finish_seeks(&lanes).await;
                let all = lanes.clone();
                (EventKind::Revoked(names), self.commits.commit(&self, || all).await)
            }
            false => (EventKind::Lost(names), Ok(())),
        };
        // An ack that outlives its lane must not keep these in memory.
        lanes.iter().for_each(|lane| lane.lock().queue.clear());
        self.container.emit(event);
        result
    }

    /// Starts no more of a lane's records. Only for the driver's task, as for `follow`.
    pub(super) fn end(&self, lane: &Lane) {
        self.follow(lane);
        lane.update(|state| state.is_draining = true);
    }

    /// Moves a lane over what holds no record: to its first position, or past transactions' markers.
    /// Only the driver's task may, since only it knows that no record is on its way to the lane.
    pub(super) fn follow(&self, lane: &Lane) {
        if let Some(position) = self.consumer().known_position(&lane.partition) {
            lane.pass_to(&position);
        }
    }

    /// Ends the lane of this partition, if it has one, and leaves the rest to the driver.
    pub(super) fn request_seek(&self, partition: &TopicPartition, to: Seek) -> bool {
        let slots = self.slots.lock();
        let Some(slot) = slots.get(partition) else { return false };
        slot.lane.update(|state| (state.seek, state.is_draining) = (Some(to), true));
        self.wake.notify_one();
        true
    }

    /// Seeks as was asked, with a new lane for the new place. Only for the driver's task.
    pub(super) fn seek_as_asked(self: &Arc<Self>) {
        let mut errors = Vec::new();
        self.container.with_pauses(|is_paused| {
            for (name, slot) in self.slots.lock().iter_mut() {
                let Some(to) = slot.lane.lock().seek.take() else { continue };
                match to.apply(self.consumer(), name) {
                    Ok(()) => {
                        let old = slot.lane.lock();
                        let before = old.tracker.commit_point().or(old.before_seek.clone());
                        drop(old);
                        // A handler that still runs may commit past that by itself.
                        let before = before.filter(|_| self.transactions.is_none());
                        *slot = self.slot(name, is_paused(name), std::mem::take(&mut slot.task));
                        let mut new = slot.lane.lock();
                        (new.is_sought, new.before_seek) = (true, before);
                    }
                    Err(error) => errors.push(error),
                }
            }
        });
        errors.into_iter().for_each(|error| self.container.report(error));
    }

    /// Gives each of these ended lanes that has only just been sought something to commit: its new
    /// place, or failing that what was settled at the old one. Only for the driver's task.
    pub(super) async fn finish_seeks(&self, lanes: &[Arc<Lane>]) {
        let is_unplaced = |lane: &&Arc<Lane>| {
            let state = lane.lock();
            state.is_sought && state.tracker.commit_point().is_none()
        };
        let unplaced = Vec::from_iter(lanes.iter().filter(is_unplaced));
        join_all(Vec::from_iter(unplaced.into_iter().map(|lane| self.finish_seek(lane)))).await;
    }

    async fn finish_seek(&self, lane: &Lane) {
        let late = |_| Err(Error::new(ErrorKind::Timeout, "its offset was not found in time"));
        let found = timeout(SEEK_TIMEOUT, self.consumer().position(&lane.partition)).await;
        let found = found.unwrap_or_else(late).inspect_err(|error| {
            let error = error.prefaced(format_args!("the seek in {} is lost", lane.partition));
            self.container.report(error);
        });
        let mut state = lane.lock();
        state.is_sought = false;
        if let Some(place) = found.ok().map(Offset::new).or(state.before_seek.take()) {
            state.tracker.pass_to(&place);
        }
    }

    pub(super) async fn commit_or_report(&self) {
        match self.commits.commit(self, || self.lanes()).await {
            Err(error) if !is_moot(&error) => self.container.report(error),
            _ => {}
        }
    }

    /// Cancels every lane. They and the member hold each other, so this is what frees both.
    pub(super) fn clear(&self) {
        let slots = std::mem::take(&mut *self.slots.lock());
        slots.values().for_each(|slot| slot.lane.update(|state| state.is_draining = true));
    }
}
