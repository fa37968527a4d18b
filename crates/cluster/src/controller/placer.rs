//! Chooses brokers for replicas.

use std::collections::BTreeMap;

use klamm_protocol::NodeId;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use crate::metadata::Broker;

/// Spreads each partition over as many racks as it can, and within that prefers running brokers,
/// and then those that it has given least. Its order is random, so that many small topics spread
/// as well as one large one.
#[derive(Debug)]
pub struct Placer {
    /// Neighbours are in different racks where that can be.
    ring: Vec<Seat>,
    positions: BTreeMap<NodeId, usize>,
    racks: usize,
    /// How far along the ring a leader's first follower is. It changes with each round, so that
    /// a failed broker's leaderships pass to all the others.
    shift: usize,
}

#[derive(Debug)]
struct Seat {
    id: NodeId,
    rack: usize,
    fenced: bool,
    replicas: usize,
}

impl Placer {
    /// Brokers without a rack count as being in the same one.
    pub fn new<'a>(brokers: impl IntoIterator<Item = &'a Broker>, rng: &mut StdRng) -> Placer {
        let mut brokers = Vec::from_iter(brokers);
        brokers.shuffle(rng);
        // Each rack's number, and how many of its brokers have been seated.
        let mut racks: BTreeMap<Option<&str>, (usize, usize)> = BTreeMap::new();
        let mut seats = Vec::new();
        for broker in brokers {
            let next = racks.len();
            let (rack, seated) = racks.entry(broker.rack.as_deref()).or_insert((next, 0));
            *seated += 1;
            let seat = Seat { id: broker.id, rack: *rack, fenced: broker.fenced, replicas: 0 };
            seats.push((*seated, seat));
        }
        seats.sort_by_key(|(row, seat)| (*row, seat.rack));
        let mut ring: Vec<Seat> = seats.into_iter().map(|(_, seat)| seat).collect();
        let len = ring.len();
        if len > 0 {
            ring.rotate_left(rng.random_range(0..len));
        }
        let positions = ring.iter().zip(0..).map(|(seat, position)| (seat.id, position)).collect();
        Placer { ring, positions, racks: racks.len(), shift: rng.random_range(0..len.max(1)) }
    }

    /// The replicas of `count` new partitions, each with a running broker first. None if there
    /// are fewer than `factor` brokers, or none is running.
    pub fn place(&mut self, count: usize, factor: usize) -> Option<Vec<Vec<NodeId>>> {
        let running = self.ring.iter().filter(|seat| !seat.fenced);
        let leaders: Vec<NodeId> = running.map(|seat| seat.id).collect();
        if leaders.is_empty() || !(1..=self.ring.len()).contains(&factor) {
            return None;
        }
        let mut partitions: Vec<Vec<NodeId>> =
            leaders.iter().cycle().take(count).map(|&leader| vec![leader]).collect();
        for round in partitions.chunks_mut(leaders.len()) {
            round.iter().for_each(|leader| self.count(leader));
            for _ in 1..factor {
                for replicas in round.iter_mut() {
                    replicas.push(self.another(replicas)?);
                }
            }
            self.shift += 1;
        }
        Some(partitions)
    }

    /// Notes replicas that exist already.
    pub fn count(&mut self, replicas: &[NodeId]) {
        for position in replicas.iter().filter_map(|id| self.positions.get(id)) {
            self.ring[*position].replicas += 1;
        }
    }

    /// One more broker for a partition that has `replicas`; none if it has them all.
    pub fn another(&mut self, replicas: &[NodeId]) -> Option<NodeId> {
        let len = self.ring.len();
        let (mut is_taken, mut in_rack) = (vec![false; len], vec![0; self.racks]);
        let taken = replicas.iter().filter_map(|id| self.positions.get(id).copied());
        for position in taken.clone() {
            is_taken[position] = true;
            in_rack[self.ring[position].rack] += 1;
        }
        let start = taken.take(1).sum::<usize>() + 1 + self.shift % len.saturating_sub(1).max(1);
        let free = (start..start + len).map(|at| at % len).filter(|&at| !is_taken[at]);
        let best = free.min_by_key(|&at| {
            let seat = &self.ring[at];
            (in_rack[seat.rack], seat.fenced, seat.replicas)
        })?;
        self.ring[best].replicas += 1;
        Some(self.ring[best].id)
    }
}
