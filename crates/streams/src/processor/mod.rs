//! Operators of the application's own, with stores and timers.

mod stores;

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use klamm_client::{BoxError, Error, ErrorKind};

pub use stores::{KeyValueStore, SessionStore, StoreId, WindowStore};

use crate::task::{Call, Out, Scope};
use crate::topology::{Node, NodeId};
use crate::windows::millis;
use crate::{Record, Stream};

/// An operator of your own. Each task has one, made when the task starts, and again whenever it goes
/// back to its last commit. Only what is in stores survives that.
///
/// An error stops the application, and nothing since the last commit is committed.
pub trait Processor<K, V>: 'static {
    /// The keys that it forwards.
    type Key: Clone + 'static;
    /// The values that it forwards.
    type Value: Clone + 'static;

    /// Called once its stores have been restored. This is the place to [schedule](Context::schedule).
    fn init(&mut self, context: &mut Context<'_, Self::Key, Self::Value>) -> Result<(), BoxError> {
        let _ = context;
        Ok(())
    }

    /// Called for each record, tombstones too.
    fn process(
        &mut self,
        context: &mut Context<'_, Self::Key, Self::Value>,
        record: Record<K, V>,
    ) -> Result<(), BoxError>;

    /// Called between two records when one of its timers is due, with that clock's time.
    fn punctuate(
        &mut self,
        context: &mut Context<'_, Self::Key, Self::Value>,
        timer: Timer,
        now: i64,
    ) -> Result<(), BoxError> {
        let _ = (context, timer, now);
        Ok(())
    }
}

/// What a timer goes by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Clock {
    /// The latest event time that the task has seen, which stands still without records. A timer is
    /// due after the first record, and then at each multiple of its interval.
    Stream,
    /// The machine's time. A timer is first due one interval after it was scheduled.
    Wall,
}

/// Tells one of a processor's timers from its others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timer(pub(crate) u64);

/// A processor's way to its task. It forwards keys of type `K` and values of type `V`.
pub struct Context<'a, K, V> {
    scope: &'a mut Scope,
    seat: &'a Seat<K, V>,
}

struct Seat<K, V> {
    name: Arc<str>,
    node: NodeId,
    stores: Vec<StoreId>,
    out: Out<Record<K, V>>,
}

impl<K, V> Context<'_, K, V> {
    /// Passes a record to the operators that follow, and returns when they are done with it.
    pub fn forward(&mut self, record: Record<K, V>) -> Result<(), Error> {
        if record.timestamp < 0 {
            return Err(Error::new(ErrorKind::Usage, "a record's time cannot be negative"));
        }
        (self.seat.out)(self.scope, record)
    }

    /// Has [`punctuate`](Processor::punctuate) called every `interval`, of at least 1 ms. Ticks that
    /// are missed are skipped.
    pub fn schedule(&mut self, clock: Clock, interval: Duration) -> Timer {
        self.scope.schedule(self.seat.node, clock, millis(interval).max(1))
    }

    /// Ends a timer.
    pub fn cancel(&mut self, timer: Timer) {
        self.scope.cancel(timer);
    }

    /// The task's partition.
    pub fn partition(&self) -> i32 {
        self.scope.partition
    }

    /// The topic and offset of the record that the task is processing. None in a punctuation, and
    /// for an update that leaves a cache.
    pub fn origin(&self) -> Option<(&str, i64)> {
        let (topic, offset) = self.scope.origin?;
        Some((&self.scope.environment.blueprint.topics[topic], offset))
    }

    /// The latest event time that the task has seen, if it has seen any.
    pub fn stream_time(&self) -> Option<i64> {
        Some(self.scope.stream_time).filter(|&time| time >= 0)
    }

    /// The machine's time in milliseconds since 1970, as of a moment ago. A test can set it.
    pub fn wall_clock(&self) -> i64 {
        self.scope.environment.wall_clock.get()
    }
}

impl<K, V> fmt::Debug for Context<'_, K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("processor", &self.seat.name).finish_non_exhaustive()
    }
}

impl<K, V> Seat<K, V> {
    /// One of the library's own errors keeps its kind, since a commit may be tried again after it.
    fn failed(&self, cause: BoxError) -> Error {
        let preface = format_args!("the processor {:?} failed", self.name);
        match cause.downcast::<Error>() {
            Ok(error) => error.prefaced(preface),
            Err(cause) => Error::new(ErrorKind::Application, format!("{preface}: {cause}")),
        }
    }
}

impl<'t, K: Clone + 'static, V: Clone + 'static> Stream<'t, K, V> {
    /// Gives each record to a processor, which may use these stores. `make` makes one for a task.
    ///
    /// Its input is not repartitioned, so do that first if its stores go by keys that have been
    /// changed. What it forwards counts as having changed keys.
    pub fn process<P: Processor<K, V>>(
        self,
        name: &str,
        stores: impl IntoIterator<Item = StoreId>,
        make: impl Fn() -> P + Send + Sync + 'static,
    ) -> Stream<'t, P::Key, P::Value> {
        let (name, mut stores) = (Arc::<str>::from(name), Vec::from_iter(stores));
        let mut graph = self.topology.graph.borrow_mut();
        if stores.iter().any(|store| store.topology != graph.serial) {
            graph.refuse(format!("the processor {name:?} is given a store of another topology"));
            stores.clear();
        }
        drop(graph);
        let indexes: Vec<_> = stores.iter().map(|store| store.index).collect();
        let node = Node::new(format!("process {name}"), &[self.node], move |wiring| {
            let (name, stores) = (name.clone(), stores.clone());
            let seat = Seat { name, node: wiring.id, stores, out: wiring.out() };
            let for_records = Rc::new((seat, RefCell::new(make())));
            let for_calls = for_records.clone();
            wiring.on_call(Rc::new(move |scope, call| {
                let (seat, mut processor) = (&for_calls.0, for_calls.1.borrow_mut());
                let context = &mut Context { scope, seat };
                let result = match call {
                    Call::Init => processor.init(context),
                    Call::Punctuate(timer, now) => processor.punctuate(context, timer, now),
                };
                result.map_err(|cause| seat.failed(cause))
            }));
            move |scope: &mut Scope, record: Record<K, V>| {
                let (seat, mut processor) = (&for_records.0, for_records.1.borrow_mut());
                scope.timestamp = record.timestamp;
                let result = processor.process(&mut Context { scope, seat }, record);
                result.map_err(|cause| seat.failed(cause))
            }
        });
        Stream::new(self.topology, node.stores(indexes), true)
    }
}
