//! The uniform assignor.
//!
//! Members keep what they had and may still have. Each other partition goes to the subscriber with
//! the fewest. Then whoever has the most hands one to a subscriber with at least two fewer, for as
//! long as there is such a pair. If all subscribe alike, no even division moves fewer partitions.

use std::collections::{BTreeMap, BTreeSet};

use super::{Partitions, Problem};

/// How many of the least loaded members are tried before a topic's subscribers are searched.
const PROBES: usize = 8;
/// Bounds the work. Only a long chain of overlapping subscriptions needs more than a few.
const MAX_ROUNDS: usize = 64;

/// A member's number of partitions, then its place.
type Load = (usize, usize);

struct Table<'a> {
    problem: &'a Problem<'a>,
    /// Each member's partitions, by topic.
    hands: Vec<BTreeMap<usize, Vec<i32>>>,
    loads: Vec<usize>,
    everyone: BTreeSet<Load>,
    by_subscription: Vec<BTreeSet<Load>>,
    /// The subscriptions that include each topic.
    readers: Vec<Vec<usize>>,
}

pub(super) fn assign(problem: &Problem<'_>) -> Vec<Partitions> {
    let mut table = Table::new(problem);
    let taken = table.keep_previous();
    // Topics with few subscribers go first, while those still have room.
    let audiences = problem.audiences();
    let mut topics: Vec<usize> = (0..audiences.len()).filter(|&it| audiences[it] > 0).collect();
    topics.sort_by_key(|&topic| audiences[topic]);
    for topic in topics {
        for index in (0..taken[topic].len()).filter(|&index| !taken[topic][index]) {
            let found = table.least_loaded([topic].into_iter(), usize::MAX);
            let (member, _) = found.expect("the topic has a subscriber");
            table.give(member, topic, index as i32);
        }
    }
    for _ in 0..MAX_ROUNDS {
        if !table.even_out() {
            break;
        }
    }
    let partitions = |(topic, indexes): (usize, Vec<i32>)| {
        indexes.into_iter().map(move |index| (problem.topics[topic].0, index))
    };
    table.hands.into_iter().map(|hand| hand.into_iter().flat_map(partitions).collect()).collect()
}

impl<'a> Table<'a> {
    fn new(problem: &'a Problem<'a>) -> Table<'a> {
        let count = problem.members.len();
        let mut by_subscription = vec![BTreeSet::new(); problem.subscriptions.len()];
        for (place, member) in problem.members.iter().enumerate() {
            by_subscription[member.subscription].insert((0, place));
        }
        let mut readers = vec![Vec::new(); problem.topics.len()];
        for (subscription, topics) in problem.subscriptions.iter().enumerate() {
            topics.iter().for_each(|&topic| readers[topic].push(subscription));
        }
        let everyone = (0..count).map(|member| (0, member)).collect();
        let (hands, loads) = (vec![BTreeMap::new(); count], vec![0; count]);
        Table { problem, hands, loads, everyone, by_subscription, readers }
    }

    /// Says which partitions of each topic were kept.
    fn keep_previous(&mut self) -> Vec<Vec<bool>> {
        let Problem { topics, members, .. } = self.problem;
        let places: BTreeMap<_, usize> = topics.iter().map(|topic| topic.0).zip(0..).collect();
        let mut taken: Vec<_> = topics.iter().map(|topic| vec![false; topic.1]).collect();
        for (member, candidate) in members.iter().enumerate() {
            let mut load = 0;
            for (topic_id, index) in candidate.previous {
                if let Some(&topic) = places.get(topic_id)
                    && self.subscribes(member, topic)
                    && let Some(is_taken @ false) = taken[topic].get_mut(*index as usize)
                {
                    *is_taken = true;
                    self.hands[member].entry(topic).or_default().push(*index);
                    load += 1;
                }
            }
            self.set_load(member, load);
        }
        taken
    }

    /// Gives every member a turn to hand partitions on, the most loaded first. Says whether any did.
    fn even_out(&mut self) -> bool {
        let mut givers = self.everyone.clone();
        let mut has_moved = false;
        while let Some((load, giver)) = givers.pop_last() {
            let topics = self.hands[giver].keys().copied();
            let Some((taker, topic)) = self.least_loaded(topics, load.saturating_sub(1)) else {
                continue;
            };
            givers.remove(&(self.loads[taker], taker));
            let index = self.take(giver, topic);
            self.give(taker, topic, index);
            givers.extend([giver, taker].map(|member| (self.loads[member], member)));
            has_moved = true;
        }
        has_moved
    }

    /// The least loaded subscriber of any of `topics`, and that topic, if it has less than `below`.
    fn least_loaded(
        &self,
        topics: impl Iterator<Item = usize> + Clone,
        below: usize,
    ) -> Option<(usize, usize)> {
        for &(load, member) in self.everyone.iter().take(PROBES) {
            if load >= below {
                return None;
            }
            if let Some(topic) = topics.clone().find(|&topic| self.subscribes(member, topic)) {
                return Some((member, topic));
            }
        }
        let candidates = topics.flat_map(|topic| {
            let readers = self.readers[topic].iter();
            readers.filter_map(move |&it| Some((*self.by_subscription[it].first()?, topic)))
        });
        let ((load, member), topic) = candidates.min()?;
        (load < below).then_some((member, topic))
    }

    fn subscribes(&self, member: usize, topic: usize) -> bool {
        let subscription = self.problem.members[member].subscription;
        self.problem.subscriptions[subscription].binary_search(&topic).is_ok()
    }

    fn give(&mut self, member: usize, topic: usize, index: i32) {
        self.hands[member].entry(topic).or_default().push(index);
        self.set_load(member, self.loads[member] + 1);
    }

    /// Takes the partition that came last, so that one which is new to the member moves first.
    fn take(&mut self, member: usize, topic: usize) -> i32 {
        let indexes = self.hands[member].get_mut(&topic).expect("the member has the topic");
        let index = indexes.pop().expect("no list is empty");
        if indexes.is_empty() {
            self.hands[member].remove(&topic);
        }
        self.set_load(member, self.loads[member] - 1);
        index
    }

    fn set_load(&mut self, member: usize, load: usize) {
        let peers = &mut self.by_subscription[self.problem.members[member].subscription];
        for set in [&mut self.everyone, peers] {
            set.remove(&(self.loads[member], member));
            set.insert((load, member));
        }
        self.loads[member] = load;
    }
}
