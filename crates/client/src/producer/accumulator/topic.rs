//! One topic's open batches, and the choice among its partitions.

use std::sync::Arc;

use rand::RngExt;
use rand::rngs::StdRng;
use tokio::time::Instant;

use crate::cluster::Interest;
use crate::producer::batch::Batch;
use crate::{Cluster, TopicMetadata};

/// How a record's partition is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::producer) enum Route {
    Partition(i32),
    /// The remainder of this, divided by the number of partitions.
    Hash(u32),
    /// One partition for about a batch, and then another.
    Sticky,
    RoundRobin,
}

#[derive(Debug, Default)]
pub(super) struct Lane {
    pub(super) open: Option<Box<Batch>>,
    /// Batches that are closed and have not ended.
    pub(super) backlog: usize,
    pub(super) leader: Option<i32>,
}

#[derive(Debug)]
pub(super) struct Topic {
    pub(super) name: Arc<str>,
    /// The number of partitions; 0 while the topic is not known to exist.
    pub(super) count: u32,
    /// Never shrinks, since a topic that is re-created smaller may leave batches behind.
    pub(super) lanes: Vec<Lane>,
    pub(super) sticky: Option<usize>,
    /// What the sticky partition has had in batches that are closed.
    pub(super) sticky_bytes: usize,
    pub(super) next_in_turn: usize,
    pub(super) last_used: Instant,
    _interest: Interest,
}

impl Topic {
    pub(super) fn new(name: Arc<str>, interest: Interest, now: Instant) -> Topic {
        Topic {
            name,
            count: 0,
            lanes: Vec::new(),
            sticky: None,
            sticky_bytes: 0,
            next_in_turn: 0,
            last_used: now,
            _interest: interest,
        }
    }

    pub(super) fn update(&mut self, cluster: &Cluster) {
        let partitions = cluster.topic(&self.name).map_or(&[][..], TopicMetadata::partitions);
        self.count = partitions.len() as u32;
        self.lanes.resize_with(self.lanes.len().max(partitions.len()), Lane::default);
        for (at, lane) in self.lanes.iter_mut().enumerate() {
            lane.leader = partitions.get(at).and_then(|partition| partition.leader());
        }
        self.sticky.take_if(|at| self.lanes[*at].leader.is_none());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lanes.iter().all(|lane| lane.open.is_none() && lane.backlog == 0)
    }

    /// The next partition in turn that has a leader, or else just the next.
    pub(super) fn in_turn(&self) -> usize {
        let count = self.count as usize;
        let mut order = (self.next_in_turn..self.next_in_turn + count).map(|at| at % count);
        order.find(|&at| self.lanes[at].leader.is_some()).unwrap_or(self.next_in_turn % count)
    }

    /// Draws a sticky partition among those with a leader that is not `stalled`. If `is_adaptive`,
    /// the shorter its backlog, the likelier it is.
    #[cold]
    pub(super) fn stick(&mut self, is_adaptive: bool, stalled: &[i32], rng: &mut StdRng) -> usize {
        let lanes = &self.lanes[..self.count as usize];
        let is_usable = |lane: &&Lane| lane.leader.is_some_and(|id| !stalled.contains(&id));
        let longest = lanes.iter().filter(is_usable).map(|lane| lane.backlog).max();
        let weight = |lane: &Lane| match longest {
            None => 1,
            Some(_) if !is_usable(&lane) => 0,
            Some(longest) if is_adaptive => longest + 1 - lane.backlog,
            Some(_) => 1,
        };
        let mut left = rng.random_range(0..lanes.iter().map(weight).sum::<usize>());
        let is_drawn = |lane| left.checked_sub(weight(lane)).map(|rest| left = rest).is_none();
        let drawn = lanes.iter().position(is_drawn).expect("the draw is below the sum");
        self.sticky_bytes = 0;
        *self.sticky.insert(drawn)
    }
}
