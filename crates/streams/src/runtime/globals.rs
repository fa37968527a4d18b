//! Keeping the global tables up to date.

use std::cell::RefCell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll};

use futures_util::StreamExt;
use klamm_client::consumer::Consumer;
use klamm_client::{Error, TopicPartition};

use super::restorer::Progress;
use super::shared::{Shared, TICK, tolerate, wall_clock};
use crate::state::Checkpoint;
use crate::task::{Outgoing, Output, Task};
use crate::topology::StoreId;

/// The most records between two looks at the clock.
const TURN: usize = 4096;

struct Nowhere;

impl Output for Nowhere {
    fn send(&mut self, _: Outgoing<'_>) -> Result<(), Error> {
        unreachable!("a global table has no sink, no changelog and no dead letters")
    }
}

struct Global {
    task: Task,
    store: StoreId,
    partitions: Vec<(TopicPartition, Progress)>,
    checkpoint: Checkpoint,
}

pub(super) struct Globals<'a> {
    shared: &'a Shared,
    /// None if there are no tables.
    consumer: Option<Consumer>,
    tables: Vec<Global>,
}

impl<'a> Globals<'a> {
    pub(super) fn new(shared: &'a Shared) -> Result<Globals<'a>, Error> {
        let Shared { blueprint, layout, control, .. } = shared;
        let parts = blueprint.parts.iter().enumerate().filter(|(_, part)| part.is_global);
        let partitions_of =
            |topic| (0..layout.counts[topic]).map(move |n| shared.partition(topic, n));
        let all: Vec<_> =
            parts.clone().flat_map(|(_, part)| partitions_of(part.sources[0])).collect();
        if all.is_empty() {
            return Ok(Globals { shared, consumer: None, tables: Vec::new() });
        }
        let (consumer, mut tables) = (shared.consumer().assign(all)?, Vec::new());
        let environment = shared.environment(Rc::new(RefCell::new(Nowhere)));
        for (index, part) in parts {
            let (topic, store, mut spans) = (part.sources[0], part.stores[0], Vec::new());
            for partition in partitions_of(topic) {
                let marks = loop {
                    match control.wait("finding a topic's end", consumer.watermarks(&partition))? {
                        Ok(marks) => break marks,
                        Err(error) if control.is_stopping() => return Err(error),
                        Err(error) => tolerate(error)?,
                    }
                    std::thread::sleep(TICK);
                };
                spans.push(marks.low..=marks.high);
            }
            let shelf = &shared.globals[&store];
            let checkpoint = layout.origins[store].resume(shelf, &spans)?;
            let mut partitions = Vec::new();
            for ((name, span), &from) in partitions_of(topic).zip(spans).zip(&checkpoint.offsets) {
                consumer.seek(&name, from)?;
                let progress = Progress::start(shared, store, name.partition(), from, *span.end());
                partitions.push((name, progress));
            }
            let task = Task::new(&environment, index, 0, |_| shelf.clone());
            tables.push(Global { task, store, partitions, checkpoint });
        }
        Ok(Globals { shared, consumer: Some(consumer), tables })
    }

    /// Reads until the application stops or, if `is_loading`, to where the topics ended at the start.
    pub(super) fn follow(&mut self, is_loading: bool) -> Result<(), Error> {
        let control = self.shared.control.clone();
        while self.consumer.is_some() && !control.is_stopping() {
            control.unless_stopped(TICK, poll_fn(|cx| self.turn(cx))).transpose()?;
            if self.shelve()? && is_loading {
                break;
            }
        }
        Ok(())
    }

    fn turn(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        let consumer = self.consumer.as_mut().expect("there are tables");
        for taken in 0..TURN {
            let record = match consumer.poll_next_unpin(cx) {
                Poll::Ready(Some(Ok(record))) => record,
                Poll::Ready(Some(Err(error))) => return Poll::Ready(tolerate(error)),
                _ if taken == 0 => return Poll::Pending,
                _ => break,
            };
            let is_its = |table: &&mut Global| table.partitions[0].0.topic() == record.topic();
            let table = self.tables.iter_mut().find(is_its).expect("only their topics are read");
            table.partitions[record.partition() as usize].1.count();
            table.task.scope.partition = record.partition();
            table.task.offer(0, record.into())?;
            if table.task.scope.environment.usage.get()
                >= self.shared.settings.cache_bytes_per_thread()
            {
                break;
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Gives whether every table has been loaded.
    fn shelve(&mut self) -> Result<bool, Error> {
        let (consumer, control) = (self.consumer.as_ref(), &self.shared.control);
        let mut are_loaded = true;
        for Global { task, store, partitions, checkpoint } in &mut self.tables {
            let (before, mut is_current) = (checkpoint.offsets.clone(), true);
            for ((name, _), offset) in partitions.iter().zip(&mut checkpoint.offsets) {
                let consumer = consumer.expect("there are tables");
                *offset = consumer.known_position(name).map_or(*offset, |at| at.offset());
                is_current &= consumer.lag(name) == Some(0);
            }
            let (origin, now) = (&self.shared.layout.origins[*store], wall_clock());
            let is_renewed = is_current && origin.needs_renewal(checkpoint, now);
            if is_renewed {
                checkpoint.as_of = now;
            }
            let state = task.scope.store(*store);
            if is_renewed || before != checkpoint.offsets || state.is_dirty() {
                state.shelve(checkpoint)?;
                state.evict();
            }
            let mut is_loaded = true;
            for ((_, progress), &offset) in partitions.iter_mut().zip(&checkpoint.offsets) {
                is_loaded &= progress.reach(self.shared, offset);
            }
            if is_loaded {
                control.catalogue.write().insert((*store, 0), state.shelf.clone());
            }
            are_loaded &= is_loaded;
            control.metrics.lock().absorb(&mut task.scope.metrics);
        }
        Ok(are_loaded)
    }
}
