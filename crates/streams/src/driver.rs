//! Running a topology in a test.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_client::{Error, ErrorKind};

use crate::state::{Checkpoint, SharedCatalogue, Shelf};
use crate::task::{Environment, Outgoing, Output, Raw, Task};
use crate::topology::{Blueprint, StoreId, TopicId, TopicKind};
use crate::windows::millis;
use crate::{Clock, Data, OnUndecodable, Record, StoreReader, StreamsMetrics, Topic, Topology};

/// More records than this from one that a test writes are taken for a loop without end.
const MAX_FOLLOWERS: usize = 10_000_000;

/// Runs a topology on the calling thread, without a broker, with the code that runs it for real.
///
/// Every topic has one partition, and every store is in memory. Each call returns when all that
/// follows from it has been processed and committed. After an error, [`restart`](Self::restart) it.
pub struct TestDriver {
    environment: Rc<Environment>,
    topics: Rc<RefCell<Topics>>,
    /// By part.
    tasks: Vec<Task>,
    stream_times: Vec<i64>,
    catalogue: SharedCatalogue,
    metrics: StreamsMetrics,
}

/// The settings of a new [`TestDriver`].
#[derive(Debug)]
#[must_use]
pub struct TestDriverBuilder {
    topology: Topology,
    is_prompt: bool,
    on_undecodable: OnUndecodable,
}

#[derive(Default)]
struct Topics {
    /// By topic, what has been committed, and not yet taken by the test.
    kept: BTreeMap<TopicId, Vec<Raw>>,
    uncommitted: Vec<(TopicId, Raw)>,
    /// What the topology has yet to read.
    unread: VecDeque<(TopicId, Raw)>,
    ends: BTreeMap<TopicId, i64>,
}

impl Topics {
    fn append(&mut self, record: &Outgoing<'_>) -> Raw {
        let end = self.ends.entry(record.topic).or_default();
        *end += 1;
        Raw {
            key: record.key.map(Bytes::copy_from_slice),
            value: record.value.map(Bytes::copy_from_slice),
            headers: record.headers.clone(),
            timestamp: Some(record.timestamp),
            offset: *end - 1,
        }
    }
}

impl Output for Topics {
    fn send(&mut self, record: Outgoing<'_>) -> Result<(), Error> {
        let raw = self.append(&record);
        self.unread.push_back((record.topic, raw.clone()));
        self.uncommitted.push((record.topic, raw));
        Ok(())
    }
}

impl TestDriverBuilder {
    /// As [`StreamsBuilder::every_update`](crate::StreamsBuilder::every_update), but on by default.
    /// If it is off, each call gives only the last update of each key.
    pub fn every_update(self, is_on: bool) -> Self {
        TestDriverBuilder { is_prompt: is_on, ..self }
    }

    /// As [`StreamsBuilder::on_undecodable`](crate::StreamsBuilder::on_undecodable).
    pub fn on_undecodable(self, on_undecodable: OnUndecodable) -> Self {
        TestDriverBuilder { on_undecodable, ..self }
    }

    /// Checks the topology and starts its processors. The wall clock stands at 0.
    pub fn build(self) -> Result<TestDriver, Error> {
        let TestDriverBuilder { topology, is_prompt, on_undecodable } = self;
        let blueprint = Arc::new(Blueprint::new("test", topology, &on_undecodable)?);
        let globals = blueprint.graph.stores.iter().enumerate().filter(|(_, spec)| spec.is_global);
        let topics = Rc::new(RefCell::new(Topics::default()));
        let mut driver = TestDriver {
            stream_times: vec![-1; blueprint.parts.len()],
            environment: Rc::new(Environment {
                globals: globals.map(|(id, _)| (id, Arc::new(Shelf::in_memory()))).collect(),
                blueprint,
                output: topics.clone(),
                usage: Rc::default(),
                is_prompt,
                on_undecodable,
                wall_clock: Cell::new(0),
            }),
            topics,
            tasks: Vec::new(),
            catalogue: Arc::default(),
            metrics: StreamsMetrics::default(),
        };
        driver.restart()?;
        Ok(driver)
    }
}

impl TestDriver {
    /// A driver with the default settings.
    pub fn new(topology: Topology) -> Result<TestDriver, Error> {
        TestDriver::builder(topology).build()
    }

    /// Starts from the default settings.
    pub fn builder(topology: Topology) -> TestDriverBuilder {
        TestDriverBuilder { topology, is_prompt: true, on_undecodable: OnUndecodable::Stop }
    }

    /// Processes one record with a key and a value. Its `timestamp` is in milliseconds since 1970.
    pub fn write<K: 'static, V: 'static>(
        &mut self,
        topic: &Topic<K, V>,
        key: impl Into<K>,
        value: impl Into<V>,
        timestamp: i64,
    ) -> Result<(), Error> {
        self.write_all(topic, [Record::new(Some(key.into()), Some(value.into()), timestamp)])
    }

    /// Processes records in order, and commits once. The topic's types need not be the topology's.
    pub fn write_all<K: 'static, V: 'static>(
        &mut self,
        topic: &Topic<K, V>,
        records: impl IntoIterator<Item = Record<K, V>>,
    ) -> Result<(), Error> {
        let blueprint = &self.environment.blueprint;
        let id = blueprint.topic(&topic.name).filter(|&id| blueprint.reader_of(id).is_some());
        let id = id.ok_or_else(|| unknown("read", topic.name()))?;
        for record in records {
            topic.encode(id, record, &mut Default::default(), |record| {
                let mut topics = self.topics.borrow_mut();
                let raw = topics.append(&record);
                topics.unread.push_back((id, raw));
                Ok(())
            })?;
            self.catch_up()?;
        }
        self.commit()
    }

    /// Takes what the topology has written to a topic since the last call.
    pub fn read<K: 'static, V: 'static>(
        &mut self,
        topic: &Topic<K, V>,
    ) -> Result<Vec<Record<K, V>>, Error> {
        let blueprint = &self.environment.blueprint;
        let id =
            blueprint.topic(&topic.name).filter(|&id| blueprint.kind(id) == TopicKind::External);
        let id = id.ok_or_else(|| unknown("write", topic.name()))?;
        let written = self.topics.borrow_mut().kept.remove(&id).unwrap_or_default();
        let records = written.iter().map(|raw| topic.decode(raw));
        records.collect::<Result<_, _>>().map_err(|why| {
            Error::new(ErrorKind::Serialization, format!("in {:?}, {why}", topic.name))
        })
    }

    /// Moves the wall clock on, and calls the processors whose timers are then due.
    pub fn advance_wall_clock(&mut self, by: Duration) -> Result<(), Error> {
        let now = self.environment.wall_clock.get().saturating_add(millis(by));
        self.environment.wall_clock.set(now);
        self.tasks.iter_mut().try_for_each(|task| task.punctuate(Clock::Wall, now))?;
        self.commit()
    }

    /// Reads a store, as [`Streams::store`](crate::Streams::store) does.
    pub fn store<K: Data, V: Data>(&self, name: &str) -> Result<StoreReader<K, V>, Error> {
        StoreReader::new(&self.environment.blueprint.graph.stores, name, |_| 1, &self.catalogue)
    }

    /// What it has done, up to the last commit.
    pub fn metrics(&self) -> StreamsMetrics {
        self.metrics.clone()
    }

    /// Forgets what is not committed, makes all processors anew, and restores the stores from their
    /// changelogs, as another process would after a crash.
    pub fn restart(&mut self) -> Result<(), Error> {
        let (environment, blueprint) = (&self.environment, &self.environment.blueprint);
        let mut topics = self.topics.borrow_mut();
        topics.unread.clear();
        topics.uncommitted.clear();
        self.tasks.clear();
        for part in 0..blueprint.parts.len() {
            let shelf = |id: StoreId| {
                let global = environment.globals.get(&id).cloned();
                global.unwrap_or_else(|| Arc::new(Shelf::in_memory()))
            };
            let mut task = Task::new(environment, part, 0, shelf);
            for (id, state) in task.stores() {
                for raw in
                    blueprint.changelog(id).iter().flat_map(|id| topics.kept.get(id)).flatten()
                {
                    let key = raw.key.as_deref().unwrap_or_default();
                    state.restore(key, raw.value.as_deref(), raw.timestamp.unwrap_or(0))?;
                    self.metrics.restored += 1;
                }
                state.shelve(&Checkpoint::default())?;
                self.catalogue.write().insert((id, 0), state.shelf.clone());
            }
            self.tasks.push(task);
        }
        drop(topics);
        let mut tasks = self.tasks.iter_mut().zip(&self.stream_times);
        tasks.try_for_each(|(task, &stream_time)| task.open(stream_time))?;
        self.commit()
    }

    /// Gives whether the topology read anything.
    fn catch_up(&mut self) -> Result<bool, Error> {
        let mut has_read = false;
        for _ in 0..MAX_FOLLOWERS {
            let Some((topic, raw)) = self.topics.borrow_mut().unread.pop_front() else {
                return Ok(has_read);
            };
            if let Some((part, input)) = self.environment.blueprint.reader_of(topic) {
                self.tasks[part].offer(input, raw)?;
                while self.tasks[part].step(|_| true)? {}
                has_read = true;
            }
        }
        Err(Error::new(ErrorKind::Usage, "the topology feeds itself without end"))
    }

    fn commit(&mut self) -> Result<(), Error> {
        self.catch_up()?;
        loop {
            for task in &mut self.tasks {
                task.flush()?;
                for store in task.stores().map(|(id, _)| id).collect::<Vec<_>>() {
                    task.log(store)?;
                }
            }
            for (task, stream_time) in self.tasks.iter_mut().zip(&mut self.stream_times) {
                task.stores().try_for_each(|(_, state)| state.shelve(&Checkpoint::default()))?;
                *stream_time = task.scope.stream_time;
                self.metrics.absorb(&mut task.scope.metrics);
            }
            self.metrics.commits += 1;
            let mut topics = self.topics.borrow_mut();
            for (topic, raw) in std::mem::take(&mut topics.uncommitted) {
                if !matches!(self.environment.blueprint.kind(topic), TopicKind::Repartition(_)) {
                    topics.kept.entry(topic).or_default().push(raw);
                }
            }
            drop(topics);
            if !self.catch_up()? {
                return Ok(());
            }
        }
    }
}

fn unknown(verb: &str, topic: &str) -> Error {
    Error::new(ErrorKind::Usage, format!("the topology does not {verb} the topic {topic:?}"))
}

impl fmt::Debug for TestDriver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TestDriver").field("metrics", &self.metrics).finish_non_exhaustive()
    }
}
