//! The most even assignment that the subscriptions allow, reached by moving few partitions.
//!
//! Topics with the same subscribers form a pool, whose partitions are interchangeable, so the work
//! is done on counts. An assignment is as even as can be exactly when no chain of hand-overs leads
//! from one member to another that has at least two fewer. Such chains are followed until none is
//! left: first those that move only partitions without an owner, then any. So if owners can keep
//! everything in an assignment that is as even as can be, they do.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::ops::Range;

use super::Group;
use crate::TopicPartition;

/// Each member's partitions. `owner` gives the place in the group of the member that has one now.
pub(super) fn balance(
    group: &Group,
    owner: impl Fn(&TopicPartition) -> Option<usize>,
) -> Vec<Vec<TopicPartition>> {
    let mut table = Table::new(group, owner);
    table.place_unowned();
    table.level(Moving::Unowned);
    table.level(Moving::Any);
    table.into_shares()
}

struct Table {
    pools: Vec<Pool>,
    seats: Vec<Seat>,
    /// By member.
    seats_of: Vec<Vec<usize>>,
    /// By member: the sum of its seats' `count`.
    loads: Vec<usize>,
}

struct Pool {
    seats: Range<usize>,
    unowned: Vec<TopicPartition>,
}

/// One member's part in one pool.
struct Seat {
    member: usize,
    pool: usize,
    owned: Vec<TopicPartition>,
    /// How many of the pool's partitions it is to get.
    count: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Moving {
    Unowned,
    Any,
}

/// The seats that give and take one partition of a pool.
#[derive(Clone, Copy)]
struct HandOver {
    from: usize,
    to: usize,
}

impl Table {
    fn new(group: &Group, owner: impl Fn(&TopicPartition) -> Option<usize>) -> Table {
        let mut topics_by_subscribers = BTreeMap::<Vec<usize>, Vec<&str>>::new();
        for (topic, subscribers) in group.subscribers() {
            topics_by_subscribers.entry(subscribers).or_default().push(topic);
        }
        let members = group.members().len();
        let (mut seats_of, mut loads) = (vec![Vec::new(); members], vec![0; members]);
        let (mut pools, mut seats) = (Vec::new(), Vec::new());
        for (pool, (subscribers, topics)) in topics_by_subscribers.into_iter().enumerate() {
            let first = seats.len();
            for &member in &subscribers {
                seats_of[member].push(seats.len());
                seats.push(Seat { member, pool, owned: Vec::new(), count: 0 });
            }
            let mut unowned = Vec::new();
            for partition in topics.into_iter().flat_map(|topic| group.partitions(topic)) {
                match owner(&partition).and_then(|owner| subscribers.binary_search(&owner).ok()) {
                    Some(rank) => {
                        let seat = &mut seats[first + rank];
                        seat.owned.push(partition);
                        seat.count += 1;
                        loads[seat.member] += 1;
                    }
                    None => unowned.push(partition),
                }
            }
            pools.push(Pool { seats: first..seats.len(), unowned });
        }
        Table { pools, seats, seats_of, loads }
    }

    /// A first guess that leaves little to level: the pools with the least choice go first.
    fn place_unowned(&mut self) {
        let mut pools: Vec<&Pool> = self.pools.iter().collect();
        pools.sort_by_key(|pool| pool.seats.len());
        for pool in pools {
            let by_load = |seat: usize| Reverse((self.loads[self.seats[seat].member], seat));
            let mut lightest: BinaryHeap<_> = pool.seats.clone().map(by_load).collect();
            for _ in &pool.unowned {
                let Reverse((load, seat)) = &mut *lightest.peek_mut().expect("a pool has seats");
                *load += 1;
                self.seats[*seat].count += 1;
                self.loads[self.seats[*seat].member] += 1;
            }
        }
    }

    /// Relieves the heaviest member, one partition at a time. Once that cannot be done, neither it
    /// nor any member that it can reach will give or take again, and they are settled.
    fn level(&mut self, moving: Moving) {
        let mut unsettled: Vec<usize> = (0..self.loads.len()).collect();
        while let Some(&heaviest) = unsettled.iter().max_by_key(|&&member| self.loads[member]) {
            let least = unsettled.iter().map(|&member| self.loads[member]).min().unwrap_or(0);
            if self.loads[heaviest] < least + 2 {
                return;
            }
            let (lightest, reached_by) = self.search(heaviest, least, moving);
            if self.loads[heaviest] < self.loads[lightest] + 2 {
                unsettled.retain(|&member| member != heaviest && reached_by[member].is_none());
                continue;
            }
            self.loads[heaviest] -= 1;
            self.loads[lightest] += 1;
            let mut member = lightest;
            while let Some(HandOver { from, to }) = reached_by[member] {
                self.seats[from].count -= 1;
                self.seats[to].count += 1;
                member = self.seats[from].member;
            }
        }
    }

    /// Finds the lightest member that a chain from `start` reaches, and stops early at one whose
    /// load is `least`. Also gives, by member, the last link of the chain that takes the fewest
    /// partitions from their owners.
    fn search(&self, start: usize, least: usize, moving: Moving) -> (usize, Vec<Option<HandOver>>) {
        let mut reached_by = vec![None; self.loads.len()];
        let mut is_searched = vec![false; self.pools.len()];
        let (mut lightest, mut reached, mut givers) = (start, vec![start], VecDeque::new());
        while self.loads[lightest] > least {
            for &from in reached.iter().flat_map(|&member| &self.seats_of[member]) {
                let seat = &self.seats[from];
                if seat.count > seat.owned.len() {
                    givers.push_front(from);
                } else if seat.count > 0 && moving == Moving::Any {
                    givers.push_back(from);
                }
            }
            reached.clear();
            let Some(from) = givers.pop_front() else { break };
            let pool = self.seats[from].pool;
            if std::mem::replace(&mut is_searched[pool], true) {
                continue;
            }
            for to in self.pools[pool].seats.clone() {
                let member = self.seats[to].member;
                if member != start && reached_by[member].is_none() {
                    reached_by[member] = Some(HandOver { from, to });
                    reached.push(member);
                    if self.loads[member] < self.loads[lightest] {
                        lightest = member;
                    }
                }
            }
        }
        (lightest, reached_by)
    }

    /// Turns counts into partitions. Members give up their highest numbers, and what is free is
    /// dealt in turn, so that each topic stays spread over the members.
    fn into_shares(mut self) -> Vec<Vec<TopicPartition>> {
        let mut shares = vec![Vec::new(); self.loads.len()];
        for Pool { seats, unowned: mut free } in self.pools {
            let mut turns = VecDeque::new();
            for seat in &mut self.seats[seats] {
                let kept = seat.count.min(seat.owned.len());
                seat.owned.sort_by_key(TopicPartition::partition);
                free.extend(seat.owned.drain(kept..));
                shares[seat.member].append(&mut seat.owned);
                turns.extend((seat.count > kept).then_some((seat.member, seat.count - kept)));
            }
            free.sort_unstable();
            for partition in free {
                let (member, due) = turns.pop_front().expect("the counts add up to the pool");
                shares[member].push(partition);
                turns.extend((due > 1).then_some((member, due - 1)));
            }
        }
        shares
    }
}
