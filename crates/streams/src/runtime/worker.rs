//! A thread that runs tasks. It takes records in turns, and between two turns looks at its clocks.

use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use klamm_client::consumer::{Consumer, ConsumerHandle, ConsumerRecord};
use klamm_client::{Blocking, BoxError, Error, ErrorKind, TopicPartition};
use parking_lot::Mutex;

use super::assignor::TaskAssignor;
use super::commit::Purger;
use super::restorer::Restorer;
use super::seat::{Seat, inputs_of};
use super::shared::{CLOSE_TIMEOUT, Shared, TICK, TaskId, may_pass, tolerate, wall_clock};
use super::writer::Writer;
use crate::Clock;
use crate::task::Environment;

/// A turn's records are doubled while it takes less than this, and halved while it takes four times it.
const TURN: Duration = Duration::from_millis(2);
const MAX_TURN_RECORDS: usize = 2048;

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
    restorer: Restorer,
    events: Events,
    assigned: BTreeSet<TopicPartition>,
    /// Some assigned task may have no seat.
    is_unsettled: bool,
    turn_records: usize,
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

/// Remembers what was found for the last record's partition, since records come in long runs.
#[derive(Default)]
struct Recent(Option<(TopicPartition, (usize, usize))>);

impl Recent {
    #[inline]
    fn find(
        &mut self,
        record: &ConsumerRecord,
        look: impl FnOnce(&TopicPartition) -> Option<(usize, usize)>,
    ) -> (usize, usize) {
        let name = record.topic_partition();
        match &self.0 {
            Some((last, found))
                if std::ptr::eq(last.topic(), name.topic())
                    && last.partition() == name.partition() =>
            {
                *found
            }
            _ => {
                self.0.insert((name.clone(), look(name).expect("only what has a reader is read"))).1
            }
        }
    }
}

impl Worker {
    pub(super) fn new(shared: Arc<Shared>, index: usize) -> Result<Worker, Error> {
        let (blueprint, events) = (&shared.blueprint, Events::default());
        // Tasks stand still until a member that has died is missed, so that is sooner than by default.
        let timing =
            shared.defaults(&[("session.timeout.ms", 15_000), ("heartbeat.interval.ms", 1000)]);
        let mut builder = shared.consumer().properties(timing).set("group.protocol", "classic");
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
            turn_records: 1,
        })
    }

    pub(super) fn run(mut self) -> Result<(), Error> {
        let outcome = self.work();
        let Worker { shared, writer, consumer, seats, .. } = self;
        writer.borrow_mut().disconnect();
        drop(seats);
        // The group misses it soon enough, and the commit has had its say about the brokers.
        if let Err(error) = shared.control.wait("leaving", consumer.close(CLOSE_TIMEOUT)).flatten()
        {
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
        self.commit_last()
    }

    fn round(&mut self) -> Result<(), Error> {
        self.writer.borrow_mut().connect()?;
        self.take_seats()?;
        let running = self.seats.iter().filter(|seat| seat.is_running());
        let due =
            running.map(|seat| seat.task.scope.next_due(Clock::Wall)).min().unwrap_or(i64::MAX);
        let until_due = (due - self.environment.wall_clock.get()).max(1).unsigned_abs();
        let until_commit = self.next_commit.saturating_duration_since(Instant::now());
        let wait = until_commit.min(Duration::from_millis(until_due)).clamp(TURN / 2, TICK);
        let turned = poll_fn(|cx| self.turn(cx)).wait_timeout(wait).transpose();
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

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.environment.usage.get() >= self.shared.settings.cache_bytes_per_thread()
    }

    /// It is pending if there was nothing to do.
    fn turn(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        let (started, limit) = (Instant::now(), self.turn_records);
        let (usage, most) =
            (self.environment.usage.clone(), self.shared.settings.cache_bytes_per_thread());
        let is_full = || usage.get() >= most;
        self.environment.wall_clock.set(wall_clock());
        self.purger.poll(cx);
        let mut is_busy = self.restore(cx, is_full)?;
        for seat in &mut self.seats {
            is_busy |= seat.advance(cx, &self.consumer, &mut self.restorer)?;
        }
        // It may have just been made, and would wake nobody.
        is_busy |= self.restore(cx, is_full)?;
        let taken = self.receive(cx, is_full)?;
        if self.events.lock().is_empty() {
            for seat in &mut self.seats {
                is_busy |= seat.merge(&self.consumer, limit, is_full)?;
            }
        } else {
            is_busy = true;
        }
        match started.elapsed() {
            took if took < TURN && (taken == limit || is_busy) => {
                self.turn_records = MAX_TURN_RECORDS.min(limit * 2);
            }
            took if took > 4 * TURN => self.turn_records = limit.div_ceil(2),
            _ => {}
        }
        if is_busy || taken > 0 || is_full() { Poll::Ready(Ok(())) } else { Poll::Pending }
    }

    /// Gives how many records it took.
    fn receive(
        &mut self,
        cx: &mut Context<'_>,
        is_full: impl Fn() -> bool,
    ) -> Result<usize, Error> {
        let (mut recent, mut taken) = (Recent::default(), 0);
        while taken < self.turn_records && !is_full() {
            let record = match self.consumer.poll_next_unpin(cx) {
                Poll::Ready(Some(Ok(record))) => record,
                Poll::Ready(Some(Err(error))) => return tolerate(error).map(|()| taken + 1),
                Poll::Ready(None) | Poll::Pending => break,
            };
            let (seat, input) = recent.find(&record, |name| {
                self.seats.iter().enumerate().find_map(|(index, seat)| {
                    Some((index, seat.feeds.iter().find(|feed| feed.name == *name)?.input))
                })
            });
            self.seats[seat].task.offer(input, record.into())?;
            taken += 1;
        }
        Ok(taken)
    }

    /// Gives whether it took any record.
    fn restore(&mut self, cx: &mut Context<'_>, is_full: impl Fn() -> bool) -> Result<bool, Error> {
        let Some(consumer) = &mut self.restorer.consumer else { return Ok(false) };
        let (mut recent, mut taken) = (Recent::default(), 0);
        while taken < MAX_TURN_RECORDS && !is_full() {
            let record = match consumer.poll_next_unpin(cx) {
                Poll::Ready(Some(Ok(record))) => record,
                // The changelog is not what it was, so the checkpoint must be judged again.
                Poll::Ready(Some(Err(error))) if error.kind() == ErrorKind::Position => {
                    return Err(error);
                }
                Poll::Ready(Some(Err(error))) => return tolerate(error).map(|()| true),
                Poll::Ready(None) | Poll::Pending => break,
            };
            let (seat, log) = recent.find(&record, |name| {
                self.seats.iter().enumerate().find_map(|(index, seat)| {
                    Some((index, seat.logs.iter().position(|log| log.name == *name)?))
                })
            });
            let seat = &mut self.seats[seat];
            let (log, scope) = (&mut seat.logs[log], &mut seat.task.scope);
            let (key, value) = (record.key().map_or(&[][..], |key| key), record.value());
            let (value, timestamp) =
                (value.map(|value| &value[..]), record.timestamp().unwrap_or(0));
            scope.store(log.store).restore(key, value, timestamp)?;
            log.progress.iter_mut().for_each(|progress| progress.count());
            scope.metrics.restored += 1;
            taken += 1;
        }
        Ok(taken > 0)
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
