//! A listener from its registration on: starting, stopping, and what outlasts both.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::{join_all, try_join_all};
use klamm_client::consumer::Consumer;
use klamm_client::{Error, ErrorKind, TopicPartition};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::driver::drive;
use super::member::Member;
use super::outbox::Outbox;
use super::transactions::Transactions;
use super::{Lane, blame, caught};
use crate::listener::builder::Source;
use crate::listener::plan::Plan;
use crate::listener::{Event, EventKind, ListenerHealth, ListenerState};
use crate::seek::Seek;

pub(in crate::listener) struct Container {
    pub(in crate::listener) plan: Plan,
    runtime: Handle,
    status: Mutex<Status>,
    /// Held while it starts.
    starting: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Status {
    run: Option<Run>,
    /// Why it could not start or go on.
    failure: Option<Error>,
    last_error: Option<(Error, Instant)>,
    is_paused: bool,
    paused: BTreeSet<TopicPartition>,
    /// It will not start again.
    is_retired: bool,
}

struct Run {
    members: Vec<Arc<Member>>,
    stop: watch::Sender<bool>,
    outcome: watch::Receiver<Option<Result<(), Error>>>,
}

/// All that a listener needs to run. None of it has joined a group.
pub(in crate::listener) struct Prepared {
    outbox: Arc<Outbox>,
    members: Vec<(Arc<Member>, Consumer)>,
}

/// A container and its members hold each other. This parts them, even if the runtime ends first.
struct Running(Arc<Container>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.status.lock().run.iter_mut().for_each(|run| run.members.clear());
    }
}

impl Container {
    pub(in crate::listener) fn new(plan: Plan, runtime: Handle) -> Container {
        Container { plan, runtime, status: Mutex::default(), starting: Default::default() }
    }

    pub(in crate::listener) fn answers_to(&self, name: &str) -> bool {
        *self.plan.id == *name || self.plan.sets.iter().any(|set| set == name)
    }

    pub(in crate::listener) async fn start(self: &Arc<Self>) -> Result<(), Error> {
        let _starting = self.starting.lock().await;
        if self.status.lock().run.as_ref().is_some_and(|run| !*run.stop.borrow()) {
            return Ok(());
        }
        if let Some(end) = self.end() {
            _ = end.await;
        }
        self.launch(self.prepare().await?)
    }

    pub(in crate::listener) async fn prepare(self: &Arc<Self>) -> Result<Prepared, Error> {
        let plan = &self.plan;
        let prepared = async {
            let outbox = Arc::new(Outbox::open(plan).await?);
            let count = match &plan.source {
                Source::Partitions(partitions) => plan.concurrency.min(partitions.len()),
                _ => plan.concurrency,
            };
            let mut members = Vec::new();
            for stage in std::iter::once(None).chain(plan.stages().iter().map(Some)) {
                members.extend((0..count).map(|number| Member::new(self, &outbox, stage, number)));
            }
            Ok(Prepared { members: try_join_all(members).await?, outbox })
        };
        prepared.await.map_err(|error| {
            let error = blame(&plan.id, &error);
            let mut status = self.status.lock();
            status.failure = Some(error.clone());
            status.last_error = Some((error.clone(), Instant::now()));
            drop(status);
            self.emit(EventKind::FailedToStart(error.clone()));
            error
        })
    }

    pub(in crate::listener) fn launch(self: &Arc<Self>, prepared: Prepared) -> Result<(), Error> {
        let Prepared { outbox, members } = prepared;
        let ((stop, stopping), (ended, outcome)) = (watch::channel(false), watch::channel(None));
        let mut status = self.status.lock();
        if status.is_retired {
            return Err(blame(
                &self.plan.id,
                &Error::new(ErrorKind::Closed, "it has been shut down"),
            ));
        }
        let all: Vec<_> = members.iter().map(|(member, _)| member.clone()).collect();
        (status.run, status.failure) = (Some(Run { members: all.clone(), stop, outcome }), None);
        status.last_error = None;
        drop(status);
        self.emit(EventKind::Started);

        let running = Running(self.clone());
        self.runtime.spawn(async move {
            let this = running.0.clone();
            let mut drivers = JoinSet::new();
            for (member, consumer) in members {
                drivers.spawn(drive(member, consumer, stopping.clone()));
            }
            let mut result = Ok(());
            while let Some(joined) = drivers.join_next().await {
                match joined {
                    Ok(closed) => {
                        result = result.and(closed.inspect_err(|e| this.report(e.clone())))
                    }
                    Err(broken) => {
                        this.fail(Error::new(ErrorKind::Application, broken.to_string()))
                    }
                }
            }
            let mut closing = Vec::new();
            for member in &all {
                closing.extend(member.transactions.as_ref().map(Transactions::close));
            }
            result = join_all(closing).await.into_iter().fold(result, Result::and);
            drop(all);
            outbox.close().await;
            drop(running);
            let failure = this.status.lock().failure.clone();
            this.emit(EventKind::Stopped);
            let result = failure.map_or(result, Err).map_err(|error| blame(&this.plan.id, &error));
            ended.send_replace(Some(result));
        });
        Ok(())
    }

    /// The end of its last run, unless it has had none.
    pub(in crate::listener) fn end(
        &self,
    ) -> Option<impl Future<Output = Result<(), Error>> + use<>> {
        let mut outcome = self.status.lock().run.as_ref()?.outcome.clone();
        Some(async move {
            let ended = outcome.wait_for(Option::is_some).await.ok().and_then(|end| end.clone());
            let message = "the runtime ended before the listener had stopped";
            ended.unwrap_or_else(|| Err(Error::new(ErrorKind::Closed, message)))
        })
    }

    fn begin_stop(&self) {
        self.status.lock().run.iter().for_each(|run| _ = run.stop.send_replace(true));
        // At once, since a handler may ask for this and return before the drivers hear of it.
        self.lanes().iter().for_each(|lane| lane.update(|state| state.is_paused = true));
    }

    pub(in crate::listener) async fn stop(&self) -> Result<(), Error> {
        self.begin_stop();
        let Some(end) = self.end() else { return Ok(()) };
        end.await
    }

    /// Stops it for good, without waiting.
    pub(in crate::listener) fn retire(&self) {
        self.status.lock().is_retired = true;
        self.begin_stop();
    }

    /// Stops it, since it cannot go on.
    pub(super) fn fail(&self, error: Error) {
        self.status.lock().failure.get_or_insert_with(|| error.clone());
        self.report(error);
        self.begin_stop();
    }

    pub(super) fn has_failed(&self) -> bool {
        self.status.lock().failure.is_some()
    }

    pub(super) fn report(&self, error: Error) {
        tracing::error!(listener = &*self.plan.id, "{error}");
        self.status.lock().last_error = Some((error.clone(), Instant::now()));
        self.emit(EventKind::Error(error));
    }

    pub(super) fn emit(&self, kind: EventKind) {
        let event = Event { listener: self.plan.id.clone(), kind };
        for observer in &self.plan.observers {
            if let Err(panic) = caught(|| observer(&event)) {
                tracing::error!(listener = event.listener(), "an observer of events {panic}");
            }
        }
    }

    /// In the order of their partitions.
    pub(in crate::listener) fn lanes(&self) -> Vec<Arc<Lane>> {
        let mut lanes: Vec<_> = self.status.lock().lanes().collect();
        lanes.sort_by(|a, b| a.partition.cmp(&b.partition));
        lanes
    }

    /// Tells `make` which partitions are paused, and keeps that true while it makes their lanes.
    pub(super) fn with_pauses(&self, make: impl FnOnce(&dyn Fn(&TopicPartition) -> bool)) {
        let status = self.status.lock();
        make(&|partition| status.holds(partition));
    }

    pub(in crate::listener) fn set_paused(&self, is_paused: bool) {
        let mut status = self.status.lock();
        let was_paused = std::mem::replace(&mut status.is_paused, is_paused);
        status.lanes().for_each(|lane| status.apply_to(&lane, !is_paused));
        drop(status);
        if was_paused != is_paused {
            self.emit(if is_paused { EventKind::Paused } else { EventKind::Resumed });
        }
    }

    pub(in crate::listener) fn set_partition_paused(&self, name: TopicPartition, is_paused: bool) {
        let mut status = self.status.lock();
        _ = if is_paused {
            status.paused.insert(name.clone())
        } else {
            status.paused.remove(&name)
        };
        let lanes = status.members().filter_map(|member| member.lane(&name));
        lanes.for_each(|lane| status.apply_to(&lane, !is_paused));
    }

    pub(in crate::listener) fn seek(
        &self,
        partition: &TopicPartition,
        to: Seek,
    ) -> Result<(), Error> {
        if self.status.lock().members().any(|member| member.request_seek(partition, to)) {
            return Ok(());
        }
        let message = format!("{partition} is not assigned to listener {:?}", self.plan.id);
        Err(Error::new(ErrorKind::NotAssigned, message))
    }

    pub(in crate::listener) fn health(&self) -> ListenerHealth {
        let partitions = self.lanes().iter().map(|lane| lane.health()).collect();
        let status = self.status.lock();
        let state = match status.run.as_ref().filter(|run| !run.members.is_empty()) {
            _ if status.failure.is_some() => ListenerState::Failed,
            None => ListenerState::Stopped,
            Some(run) if *run.stop.borrow() => ListenerState::Stopping,
            Some(_) if status.is_paused => ListenerState::Paused,
            Some(_) => ListenerState::Running,
        };
        let (id, group) = (self.plan.id.to_string(), self.plan.group.clone());
        let last_error = status.last_error.clone().map(|(error, at)| (error, at.elapsed()));
        ListenerHealth { id, group, state, partitions, last_error }
    }
}

impl Status {
    fn members(&self) -> impl Iterator<Item = &Arc<Member>> {
        self.run.iter().flat_map(|run| &run.members)
    }

    fn lanes(&self) -> impl Iterator<Item = Arc<Lane>> {
        self.members().flat_map(|member| member.lanes())
    }

    /// Whether no handler may start for a partition.
    fn holds(&self, partition: &TopicPartition) -> bool {
        let is_stopping = self.run.as_ref().is_some_and(|run| *run.stop.borrow());
        is_stopping || self.is_paused || self.paused.contains(partition)
    }

    fn apply_to(&self, lane: &Lane, is_resumed: bool) {
        let is_paused = self.holds(&lane.partition);
        lane.update(|state| {
            state.is_paused = is_paused;
            state.stopped_by.take_if(|_| is_resumed);
        });
    }
}
