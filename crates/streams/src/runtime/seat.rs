//! A task in a worker, from its assignment until it runs.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use klamm_client::admin::OffsetSpec;
use klamm_client::config::IsolationLevel;
use klamm_client::consumer::{ConsumerHandle, Offset};
use klamm_client::{Error, ErrorKind, TopicPartition};

use super::origin::Origin;
use super::restorer::{Progress, Restorer};
use super::shared::{Shared, TaskId, tolerate};
use super::turn::Budget;
use crate::state::{Checkpoint, Shelf};
use crate::task::{Environment, Task};
use crate::topology::StoreId;

/// An input is paused while this many of its records wait for the others, and until half have gone.
const MAX_QUEUED: usize = 4096;
/// Likewise, for their keys and values.
const MAX_QUEUED_BYTES: usize = 4 << 20;
/// What comes before the stream time in a committed offset's metadata.
const STREAM_TIME: &str = "klamm-streams/0 ";
/// How the metadata of every version starts. A plain consumer or a reset may commit any other.
const ANY_VERSION: &str = "klamm-streams/";

/// One of a task's input partitions.
pub(super) struct Feed {
    /// Which of the task's inputs it is.
    pub(super) input: usize,
    pub(super) name: TopicPartition,
    /// Or where it started, if nothing is.
    pub(super) committed: Offset,
    is_paused: bool,
}

/// One of a task's stores, and its changelog.
pub(super) struct Log {
    pub(super) store: StoreId,
    pub(super) name: TopicPartition,
    pub(super) origin: Origin,
    shelf: Arc<Shelf>,
    pub(super) checkpoint: Checkpoint,
    /// Until it is restored.
    pub(super) progress: Option<Progress>,
}

/// For each feed where it resumes, and for each log which offsets it has.
type Located = (Vec<Offset>, Vec<RangeInclusive<i64>>);

enum Stage {
    New,
    Locating(LocalBoxFuture<'static, Result<Located, Error>>),
    Restoring,
    Running,
}

pub(super) struct Seat {
    shared: Arc<Shared>,
    pub(super) id: TaskId,
    pub(super) task: Task,
    pub(super) feeds: Vec<Feed>,
    pub(super) logs: Vec<Log>,
    stage: Stage,
}

/// The partitions that a task reads, each with the input that it feeds.
pub(super) fn inputs_of(
    shared: &Shared,
    (part, partition): TaskId,
) -> Vec<(usize, TopicPartition)> {
    let sources = &shared.blueprint.parts[part].sources;
    // A lone input may have grown since the start.
    let has_it =
        |&(_, &topic): &(_, &usize)| sources.len() == 1 || partition < shared.layout.counts[topic];
    let inputs = sources.iter().enumerate().filter(has_it);
    inputs.map(|(input, &topic)| (input, shared.partition(topic, partition))).collect()
}

impl Seat {
    /// None while another thread of this process has the task.
    pub(super) fn take(
        shared: &Arc<Shared>,
        environment: &Rc<Environment>,
        id @ (part, partition): TaskId,
    ) -> Result<Option<Seat>, Error> {
        if shared.control.leases.lock().contains(&id) {
            return Ok(None);
        }
        let mut logs = Vec::new();
        for &store in &shared.blueprint.parts[part].stores {
            let topic = shared.blueprint.changelog(store).expect("only global tables have none");
            let shelf = shared.directory.shelf(&shared.blueprint.graph.stores[store], partition)?;
            let (name, checkpoint) = (shared.partition(topic, partition), Checkpoint::default());
            let origin = shared.layout.origins[store].clone();
            logs.push(Log { store, name, origin, shelf, checkpoint, progress: None });
        }
        let feed = |(input, name)| Feed { input, name, committed: 0.into(), is_paused: true };
        let feeds = inputs_of(shared, id).into_iter().map(feed).collect();
        let task = new_task(environment, id, &logs);
        let is_leased = shared.control.leases.lock().insert(id);
        Ok(is_leased.then(|| Seat {
            shared: shared.clone(),
            id,
            task,
            feeds,
            logs,
            stage: Stage::New,
        }))
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(self.stage, Stage::Running)
    }

    /// Forgets all that is not on its shelves. Its partitions must have been paused.
    pub(super) fn reset(&mut self) {
        self.withdraw();
        self.task = new_task(&self.task.scope.environment, self.id, &self.logs);
        self.logs.iter_mut().for_each(|log| log.progress = None);
        self.stage = Stage::New;
    }

    fn withdraw(&mut self) {
        let control = &self.shared.control;
        self.logs
            .iter()
            .for_each(|log| drop(control.catalogue.write().remove(&(log.store, self.id.1))));
        self.feeds.iter().for_each(|feed| _ = control.running.lock().remove(&feed.name));
        control.metrics.lock().absorb(&mut self.task.scope.metrics);
    }

    /// Takes it as far towards running as it can go now. Gives whether it has started to run.
    pub(super) fn advance(
        &mut self,
        cx: &mut Context<'_>,
        consumer: &ConsumerHandle,
        restorer: &mut Restorer,
    ) -> Result<bool, Error> {
        if matches!(self.stage, Stage::New) {
            self.stage = Stage::Locating(self.locate(consumer).boxed_local());
        }
        if let Stage::Locating(locating) = &mut self.stage {
            let Poll::Ready(located) = locating.poll_unpin(cx) else { return Ok(false) };
            self.stage = Stage::New;
            match located {
                Ok(located) => self.start_restoring(located, restorer)?,
                Err(error) => return tolerate(error).map(|()| false),
            }
        }
        if !matches!(self.stage, Stage::Restoring) {
            return Ok(false);
        }
        for log in &mut self.logs {
            let Some(progress) = &mut log.progress else { continue };
            let position = &mut log.checkpoint.offsets[0];
            *position = restorer.position(&log.name).unwrap_or(*position);
            if progress.reach(&self.shared, *position) {
                restorer.forget(&log.name)?;
                log.progress = None;
                self.task.scope.store(log.store).shelve(&log.checkpoint)?;
            }
        }
        let is_restored = self.logs.iter().all(|log| log.progress.is_none());
        if is_restored {
            self.start_running(consumer)?;
        }
        Ok(is_restored)
    }

    /// The offsets come first, and wait for any transaction that has them pending. After that an earlier
    /// owner can commit nothing, so all that it has committed lies before the changelogs' ends.
    fn locate(
        &self,
        consumer: &ConsumerHandle,
    ) -> impl Future<Output = Result<Located, Error>> + use<> {
        let (consumer, admin) = (consumer.clone(), self.shared.client.admin());
        let feeds: Vec<_> = self.feeds.iter().map(|feed| feed.name.clone()).collect();
        let logs: Vec<_> = self.logs.iter().map(|log| log.name.clone()).collect();
        async move {
            let mut committed = consumer.committed(&feeds).await?;
            let list = async |names: Vec<&TopicPartition>, spec| {
                let asked = names.into_iter().map(|name| (name, spec));
                // With open transactions, which restoring then waits for.
                let listed = admin.list_offsets(asked, IsolationLevel::ReadUncommitted).await;
                let offset = |(name, found): (TopicPartition, Result<Option<_>, Error>)| {
                    let message = format!("the leader of {name} gave no offset");
                    let found = found?.ok_or_else(|| Error::new(ErrorKind::Protocol, message))?;
                    Ok((name, klamm_client::admin::ListedOffset::offset(&found)))
                };
                listed.into_iter().map(offset).collect::<Result<BTreeMap<_, _>, Error>>()
            };
            let new = feeds.iter().filter(|name| !committed.contains_key(name));
            let starts = list(new.chain(&logs).collect(), OffsetSpec::Earliest).await?;
            let ends = list(logs.iter().collect(), OffsetSpec::Latest).await?;
            let resume = |name| committed.remove(name).unwrap_or_else(|| starts[name].into());
            let spans = logs.iter().map(|name| starts[name]..=ends[name]).collect();
            Ok((feeds.iter().map(resume).collect(), spans))
        }
    }

    fn start_restoring(
        &mut self,
        (offsets, spans): Located,
        restorer: &mut Restorer,
    ) -> Result<(), Error> {
        let is_newer = |it: &str| it.starts_with(ANY_VERSION) && !it.starts_with(STREAM_TIME);
        if offsets.iter().any(|offset| is_newer(offset.metadata())) {
            let message =
                "the application's offsets are from a newer release, and this one reads version 0";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let shared = &*self.shared;
        self.feeds.iter_mut().zip(offsets).for_each(|(feed, offset)| feed.committed = offset);
        for (log, span) in self.logs.iter_mut().zip(spans) {
            let end = *span.end();
            log.checkpoint = log.origin.resume(&log.shelf, &[span])?;
            let from = log.checkpoint.offsets[0];
            if !log
                .progress
                .insert(Progress::start(shared, log.store, self.id.1, from, end))
                .is_done()
            {
                restorer.read(shared, &log.name, from)?;
            }
        }
        self.stage = Stage::Restoring;
        Ok(())
    }

    fn start_running(&mut self, consumer: &ConsumerHandle) -> Result<(), Error> {
        for feed in &mut self.feeds {
            consumer.seek(&feed.name, feed.committed.clone())?;
            consumer.resume([&feed.name])?;
            feed.is_paused = false;
        }
        let time_of =
            |feed: &Feed| feed.committed.metadata().strip_prefix(STREAM_TIME)?.parse().ok();
        self.stage = Stage::Running;
        self.task.open(self.feeds.iter().filter_map(time_of).max().unwrap_or(-1))?;
        let control = &self.shared.control;
        for log in &self.logs {
            control.catalogue.write().insert((log.store, self.id.1), log.shelf.clone());
        }
        control.running.lock().extend(self.feeds.iter().map(|feed| feed.name.clone()));
        Ok(())
    }

    /// Processes records that wait for their turn in time. Gives whether it did any.
    pub(super) fn merge(
        &mut self,
        consumer: &ConsumerHandle,
        budget: Budget,
    ) -> Result<bool, Error> {
        let mut is_at_end = vec![true; self.task.inputs.len()];
        for feed in &self.feeds {
            is_at_end[feed.input] = consumer.lag(&feed.name) == Some(0);
        }
        let mut done = 0;
        while budget.allows(done) && self.task.step(|input| is_at_end[input])? {
            done += 1;
        }
        for Feed { input, name, is_paused, .. } in &mut self.feeds {
            let (queue, divisor) =
                (&self.task.inputs[*input].queue, if *is_paused { 2 } else { 1 });
            let fields = queue.iter().flat_map(|raw| [&raw.key, &raw.value]).flatten();
            let must_pause = queue.len() >= MAX_QUEUED / divisor
                || fields.map(|field| field.len()).sum::<usize>() >= MAX_QUEUED_BYTES / divisor;
            match (std::mem::replace(is_paused, must_pause), must_pause) {
                (false, true) => consumer.pause([&*name])?,
                (true, false) => consumer.resume([&*name])?,
                _ => {}
            }
        }
        Ok(done > 0)
    }

    /// What a commit would say now, for each feed.
    pub(super) fn offsets(&self, consumer: &ConsumerHandle) -> Vec<Offset> {
        let stream_time = format!("{STREAM_TIME}{}", self.task.scope.stream_time);
        let offset = |feed: &Feed| {
            let offset = self.task.offset(feed.input, consumer.known_position(&feed.name));
            offset.unwrap_or_else(|| feed.committed.clone()).with_metadata(&stream_time)
        };
        self.feeds.iter().map(offset).collect()
    }
}

fn new_task(environment: &Rc<Environment>, (part, partition): TaskId, logs: &[Log]) -> Task {
    let shelf =
        |store| logs.iter().find(|log| log.store == store).expect("it is logged").shelf.clone();
    Task::new(environment, part, partition, shelf)
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.withdraw();
        self.shared.control.leases.lock().remove(&self.id);
    }
}
