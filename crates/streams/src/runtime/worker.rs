//! A thread that runs tasks. It takes records in turns, and between two turns looks at its clocks.

use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, join};
use klamm_client::consumer::{Consumer, ConsumerHandle};
use klamm_client::{BoxError, Error, ErrorKind, TopicPartition};
use parking_lot::Mutex;

use super::assignor::TaskAssignor;
use super::purger::Purger;
use super::restorer::Restorer;
use super::seat::{Seat, inputs_of};
use super::shared::{CLOSE_TIMEOUT, Shared, TICK, TaskId, may_pass, wall_clock};
use super::writer::Writer;
use crate::Clock;
use crate::task::Environment;

enum Event {
    Assigned(Vec<TopicPartition>),
    Revoked(Vec<TopicPartition>),
    Lost,
}

/// A rebalance goes on only after the worker has dealt with its event, so there is at most one.
type Events = Arc<Mutex<VecDeque<Event>>>;

pub(super) struct Worker {
    pub(super) shared: Arc<Shared>,
    pub(super) environment: Rc<Environment>,
    pub(super) writer: Rc<RefCell<Writer>>,
    pub(super) consumer: Consumer,
    pub(super) seats: Vec<Seat>,
    pub(super) purger: Purger,
    pub(super) restorer: Restorer,
    events: Events,
    assigned: BTreeSet<TopicPartition>,
    /// Some assigned task may have no seat.
    is_unsettled: bool,
    next_commit: Instant,
}

/// A hook that leaves an event, and then has `recv` return to the worker once.
fn hook(
    events: &Events,
    event: fn(Vec<TopicPartition>) -> Event,
) -> impl FnMut(ConsumerHandle, Vec<TopicPartition>) -> BoxFuture<'static, Result<(), BoxError>> + use<>
{
    let events = events.clone();
    move |_, partitions| {
        let (events, mut event) = (events.clone(), Some(event(partitions)));
        Box::pin(poll_fn(move |cx| {
            let Some(event) = event.take() else { return Poll::Ready(Ok(())) };
            events.lock().push_back(event);
            cx.waker().wake_by_ref();
            Poll::Pending
        }))
    }
}

impl Worker {
    pub(super) fn new(shared: Arc<Shared>, index: usize) -> Result<Worker, Error> {
        let (blueprint, events) = (&shared.blueprint, Events::default());
        // Tasks stand still until a member that has died is missed, so that is sooner than by default.
        let timing =
            shared.defaults(&[("session.timeout.ms", 15_000), ("heartbeat.interval.ms", 1000)]);
        let mut builder = shared.consumer().properties(timing);
        if let Some(id) = shared.client.properties().get("group.instance.id") {
            builder = builder.group_instance_id(format!("{id}-{index}"));
        }
        let parts = blueprint.parts.iter().filter(|part| !part.is_global);
        let consumer = builder
            .set("group.id", &blueprint.application_id)
            .set("allow.auto.create.topics", false)
            .assignor(TaskAssignor(Arc::downgrade(&shared)))
            .on_assigned(hook(&events, Event::Assigned))
            .on_revoked(hook(&events, Event::Revoked))
            .on_lost(hook(&events, |_| Event::Lost))
            .subscribe(parts.flat_map(|part| &part.sources).map(|&id| &blueprint.topics[id]))?;
        let writer = Rc::new(RefCell::new(Writer::new(shared.clone(), index)));
        Ok(Worker {
            environment: shared.environment(writer.clone()),
            next_commit: Instant::now() + shared.settings.commit_interval(),
            shared,
            writer,
            consumer,
            seats: Vec::new(),
            purger: Purger::new(),
            restorer: Restorer::default(),
            events,
            assigned: BTreeSet::new(),
            is_unsettled: false,
        })
    }

    pub(super) fn run(mut self) -> Result<(), Error> {
        let outcome = self.work();
        let Worker { shared, writer, consumer, seats, purger, .. } = self;
        writer.borrow_mut().disconnect();
        drop(seats);
        let last = join(consumer.close(CLOSE_TIMEOUT), purger.finish(shared.client.admin()));
        // The group misses it soon enough, and the commit has had its say about the brokers.
        if let Err(error) = shared.control.wait("leaving", last).and_then(|(left, ())| left) {
            tracing::warn!("the group could not be left: {error}");
        }
        outcome
    }

    fn work(&mut self) -> Result<(), Error> {
        while !self.shared.control.is_stopping() {
            match self.round() {
                Err(error) if may_pass(&error) && !self.shared.control.is_stopping() => {
                    self.roll_back(&error)?;
                    std::thread::sleep(TICK);
                }
                outcome => outcome?,
            }
        }
        self.commit()
    }

    fn round(&mut self) -> Result<(), Error> {
        self.writer.borrow_mut().connect()?;
        self.take_seats()?;
        let running = self.seats.iter().filter(|seat| seat.is_running());
        let due =
            running.map(|seat| seat.task.scope.next_due(Clock::Wall)).min().unwrap_or(i64::MAX);
        let until_due = (due - self.environment.wall_clock.get()).max(1).unsigned_abs();
        let until_commit = self.next_commit.saturating_duration_since(Instant::now());
        let wait = until_commit
            .min(Duration::from_millis(until_due))
            .clamp(Duration::from_millis(1), TICK);
        let control = self.shared.control.clone();
        let turned = control.unless_stopped(wait, poll_fn(|cx| self.turn(cx))).transpose();
        // Even after a failure, since the rebalance goes on at the next turn.
        let event = self.events.lock().pop_front();
        match (event, turned) {
            (Some(event), turned) => self.rebalance(event, turned.err())?,
            (None, turned) => drop(turned?),
        }

        let now = wall_clock();
        self.environment.wall_clock.set(now);
        for seat in &mut self.seats {
            if seat.is_running() && due <= now {
                seat.task.punctuate(Clock::Wall, now)?;
            }
            self.shared.control.metrics.lock().absorb(&mut seat.task.scope.metrics);
        }
        if self.is_full() || self.next_commit <= Instant::now() {
            self.commit()?;
            self.next_commit = Instant::now() + self.shared.settings.commit_interval();
        }
        Ok(())
    }

    pub(super) fn is_rebalancing(&self) -> bool {
        !self.events.lock().is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.environment.usage.get() >= self.shared.settings.cache_bytes_per_thread()
    }

    /// `failure` is what the turn that brought the event ended in.
    fn rebalance(&mut self, event: Event, failure: Option<Error>) -> Result<(), Error> {
        let mut outcome = failure.map_or(Ok(()), Err);
        self.is_unsettled = true;
        match event {
            Event::Assigned(partitions) => {
                self.consumer.pause(&partitions)?;
                self.assigned.extend(partitions);
            }
            Event::Revoked(partitions) => {
                outcome = outcome.and_then(|()| self.commit());
                partitions.iter().for_each(|name| _ = self.assigned.remove(name));
                let has_lost =
                    |seat: &mut Seat| seat.feeds.iter().any(|it| partitions.contains(&it.name));
                for seat in self.seats.extract_if(.., has_lost).collect::<Vec<_>>() {
                    self.consumer.pause(seat.feeds.iter().map(|feed| &feed.name))?;
                    seat.logs.iter().try_for_each(|log| self.restorer.forget(&log.name))?;
                }
            }
            Event::Lost => {
                self.assigned.clear();
                self.seats.clear();
                let lost = Error::new(ErrorKind::NotAssigned, "the group has gone on without it");
                outcome = outcome.and(Err(lost));
            }
        }
        outcome
    }

    /// Starts each task all of whose partitions are assigned. Some may not be, while the group's
    /// leader runs an older topology.
    fn take_seats(&mut self) -> Result<(), Error> {
        if !std::mem::take(&mut self.is_unsettled) {
            return Ok(());
        }
        let Shared { blueprint, layout, .. } = &*self.shared;
        let mut tasks: BTreeSet<TaskId> = BTreeSet::new();
        for name in &self.assigned {
            let Some(topic) = blueprint.topic(name.topic()) else { continue };
            let Some((index, _)) = blueprint.reader_of(topic) else { continue };
            let part = &blueprint.parts[index];
            let can_grow = part.stores.is_empty() && part.sources.len() == 1;
            if name.partition() >= layout.counts[topic] && !can_grow {
                let message =
                    format!("the topic {:?} has gained partitions since the start", name.topic());
                return Err(Error::new(ErrorKind::Config, message));
            }
            tasks.insert((index, name.partition()));
        }
        for id in tasks {
            let is_whole =
                inputs_of(&self.shared, id).iter().all(|(_, it)| self.assigned.contains(it));
            if is_whole && self.seats.iter().all(|seat| seat.id != id) {
                let seat = Seat::take(&self.shared, &self.environment, id)?;
                self.is_unsettled |= seat.is_none();
                self.seats.extend(seat);
            }
        }
        Ok(())
    }

    fn roll_back(&mut self, cause: &Error) -> Result<(), Error> {
        tracing::warn!("going back to the last commit: {cause}");
        self.shared.control.metrics.lock().rollbacks += 1;
        self.consumer.pause(self.consumer.assignment())?;
        self.restorer = Restorer::default();
        self.seats.iter_mut().for_each(Seat::reset);
        self.writer.borrow_mut().disconnect();
        Ok(())
    }
}
