//! What a task's nodes can reach.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use klamm_client::{Error, Headers};

use super::OnUndecodable;
use crate::state::{Shelf, State, Usage};
use crate::topology::{Blueprint, NodeId, StoreId, TopicId};
use crate::{Clock, StreamsMetrics, Timer};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Route {
    /// By its key, but for this many bytes at the end.
    ByKey {
        unpartitioned_bytes: usize,
    },
    To(i32),
}

pub(crate) struct Outgoing<'a> {
    pub(crate) topic: TopicId,
    pub(crate) route: Route,
    pub(crate) key: Option<&'a [u8]>,
    pub(crate) value: Option<&'a [u8]>,
    pub(crate) timestamp: i64,
    pub(crate) headers: Headers,
}

/// Where records go: to a producer, or to a test.
pub(crate) trait Output {
    fn send(&mut self, record: Outgoing<'_>) -> Result<(), Error>;
}

/// What the tasks of one thread share.
pub(crate) struct Environment {
    pub(crate) blueprint: Arc<Blueprint>,
    pub(crate) output: Rc<RefCell<dyn Output>>,
    pub(crate) globals: BTreeMap<StoreId, Arc<Shelf>>,
    pub(crate) usage: Usage,
    /// No update of a table waits in a cache.
    pub(crate) is_prompt: bool,
    pub(crate) on_undecodable: OnUndecodable,
    /// In milliseconds since 1970, as of the last turn.
    pub(crate) wall_clock: Cell<i64>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Schedule {
    node: NodeId,
    clock: Clock,
    interval_ms: i64,
    due: i64,
}

pub(crate) struct Scope {
    pub(crate) environment: Rc<Environment>,
    pub(crate) partition: i32,
    /// By their ids. Those of other parts are None.
    pub(crate) stores: Vec<Option<State>>,
    /// The latest event time of any record so far, or -1.
    pub(crate) stream_time: i64,
    /// That of the record or the punctuation at hand.
    pub(crate) timestamp: i64,
    /// The topic and offset of the record at hand.
    pub(crate) origin: Option<(TopicId, i64)>,
    pub(super) timers: BTreeMap<Timer, Schedule>,
    timers_made: u64,
    /// No timer on stream time is due before this.
    pub(super) next_punctuation: i64,
    /// Since they were last taken.
    pub(crate) metrics: StreamsMetrics,
    /// For a key and a value on their way out.
    pub(crate) buffers: [Vec<u8>; 2],
}

impl Scope {
    pub(super) fn new(environment: Rc<Environment>, partition: i32) -> Scope {
        Scope {
            stores: environment.blueprint.graph.stores.iter().map(|_| None).collect(),
            environment,
            partition,
            stream_time: -1,
            timestamp: 0,
            origin: None,
            timers: BTreeMap::new(),
            timers_made: 0,
            next_punctuation: i64::MAX,
            metrics: StreamsMetrics::default(),
            buffers: Default::default(),
        }
    }

    #[inline]
    pub(crate) fn store(&mut self, id: StoreId) -> &mut State {
        self.stores[id].as_mut().expect("a node is in the same part as its stores")
    }

    /// Counts a record that an operator cannot use: one that is late, or lacks a key or a value.
    pub(crate) fn drop_record(&mut self) -> Result<(), Error> {
        self.metrics.dropped += 1;
        Ok(())
    }

    /// Stream time ticks at the first record, and then at multiples of the interval.
    pub(crate) fn schedule(&mut self, node: NodeId, clock: Clock, interval_ms: i64) -> Timer {
        let due = match clock {
            Clock::Stream => 0,
            Clock::Wall => self.environment.wall_clock.get().saturating_add(interval_ms),
        };
        if clock == Clock::Stream {
            self.next_punctuation = 0;
        }
        self.timers_made += 1;
        let timer = Timer(self.timers_made);
        self.timers.insert(timer, Schedule { node, clock, interval_ms, due });
        timer
    }

    pub(crate) fn cancel(&mut self, timer: Timer) {
        self.timers.remove(&timer);
    }

    /// When the next timer on a clock is due.
    pub(crate) fn next_due(&self, clock: Clock) -> i64 {
        let timers = self.timers.values().filter(|timer| timer.clock == clock);
        timers.map(|timer| timer.due).min().unwrap_or(i64::MAX)
    }

    /// The timers that are due, earliest first. Each then skips the ticks that it has missed.
    pub(super) fn take_due(&mut self, clock: Clock, now: i64) -> Vec<(NodeId, Timer)> {
        let mut taken = Vec::new();
        for (&timer, schedule) in &mut self.timers {
            let Schedule { node, interval_ms, due, .. } = *schedule;
            if schedule.clock == clock && due <= now {
                taken.push((due, timer, node));
                schedule.due = (now - (now - due) % interval_ms).saturating_add(interval_ms);
            }
        }
        self.next_punctuation = self.next_due(Clock::Stream);
        taken.sort_unstable();
        taken.into_iter().map(|(_, timer, node)| (node, timer)).collect()
    }
}
