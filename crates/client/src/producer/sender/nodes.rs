//! What the sender knows of each broker's connection.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::net::Address;
use crate::producer::accumulator::BrokerLoad;
use crate::{Cluster, Error, ErrorKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Link {
    Down,
    Connecting,
    Up,
}

#[derive(Debug)]
struct Node {
    address: Address,
    link: Link,
    in_flight: usize,
    /// A batch has waited for it in this round.
    is_wanted: bool,
    /// Since when a connection or a response has been awaited.
    blocked_since: Option<Instant>,
    /// Why it could not be reached.
    trouble: Option<Error>,
    /// Whether that came in this round.
    has_just_failed: bool,
}

#[derive(Debug)]
pub(in crate::producer) struct Nodes {
    nodes: BTreeMap<i32, Node>,
    max_in_flight: usize,
    stall: Option<Duration>,
}

impl Nodes {
    pub(super) fn new(max_in_flight: usize, stall: Option<Duration>) -> Nodes {
        Nodes { nodes: BTreeMap::new(), max_in_flight, stall }
    }

    pub(super) fn update(&mut self, cluster: &Cluster) {
        self.nodes.retain(|&id, node| {
            cluster.broker(id).is_some() || node.in_flight > 0 || node.link == Link::Connecting
        });
        for broker in cluster.brokers() {
            let node = self.nodes.entry(broker.id()).or_insert_with(|| Node {
                address: broker.address.clone(),
                link: Link::Down,
                in_flight: 0,
                is_wanted: false,
                blocked_since: None,
                trouble: None,
                has_just_failed: false,
            });
            if node.address != broker.address {
                node.address = broker.address.clone();
                node.link = if node.link == Link::Up { Link::Down } else { node.link };
            }
        }
    }

    /// Whether the broker can take a request now. If not, it is noted as wanted.
    pub(super) fn ask(&mut self, id: i32) -> bool {
        let Some(node) = self.nodes.get_mut(&id) else { return false };
        let has_room = node.link == Link::Up && node.in_flight < self.max_in_flight;
        node.is_wanted |= !has_room;
        has_room
    }

    pub(super) fn trouble(&self, id: i32) -> Option<Error> {
        self.nodes.get(&id)?.trouble.clone()
    }

    /// Why the broker has just refused to authenticate a connection, if it has.
    pub(super) fn refusal(&self, id: i32) -> Option<&Error> {
        let node = self.nodes.get(&id).filter(|node| node.has_just_failed)?;
        node.trouble.as_ref().filter(|error| error.kind() == ErrorKind::Authentication)
    }

    pub(super) fn sent(&mut self, id: i32) {
        self.nodes.get_mut(&id).expect("it was asked").in_flight += 1;
    }

    pub(super) fn answered(&mut self, id: i32) {
        let node = self.nodes.get_mut(&id).expect("a broker with requests is kept");
        (node.in_flight, node.blocked_since) = (node.in_flight - 1, None);
    }

    /// Ends a round, and gives the connections to make. One is made only once the last has no
    /// request left, so that none overtakes another.
    pub(super) fn end_round(&mut self, now: Instant) -> Vec<(i32, Address)> {
        let mut connect = Vec::new();
        for (&id, node) in &mut self.nodes {
            let is_wanted = std::mem::take(&mut node.is_wanted);
            node.has_just_failed = false;
            let is_awaited = is_wanted || node.in_flight > 0;
            node.blocked_since = is_awaited.then(|| node.blocked_since.unwrap_or(now));
            if is_wanted && node.link == Link::Down && node.in_flight == 0 {
                node.link = Link::Connecting;
                connect.push((id, node.address.clone()));
            }
        }
        connect
    }

    pub(in crate::producer) fn connected(&mut self, id: i32, to: Result<&Address, Error>) {
        let node = self.nodes.get_mut(&id).expect("a broker that is being dialled is kept");
        node.link = if matches!(to, Ok(to) if *to == node.address) { Link::Up } else { Link::Down };
        node.has_just_failed = to.is_err();
        node.trouble = to.err();
    }

    /// Takes note of whether a connection is open, and says whether it is still of use.
    pub(in crate::producer) fn keeps(&mut self, id: i32, is_open: bool) -> bool {
        let Some(node) = self.nodes.get_mut(&id).filter(|node| node.link == Link::Up) else {
            return false;
        };
        node.link = if is_open { Link::Up } else { Link::Down };
        is_open
    }

    /// When the next broker will count as stalled.
    pub(super) fn next_stall(&self, now: Instant) -> Option<Instant> {
        let stall = self.stall?;
        let stalls = self.nodes.values().filter_map(|node| Some(node.blocked_since? + stall));
        stalls.filter(|&at| at > now).min()
    }

    pub(super) fn report(&self, now: Instant, load: &mut BrokerLoad) {
        load.busy.clear();
        load.stalled.clear();
        for (&id, node) in &self.nodes {
            if node.in_flight >= self.max_in_flight {
                load.busy.push(id);
            }
            if node.blocked_since.zip(self.stall).is_some_and(|(since, stall)| now >= since + stall)
            {
                load.stalled.push(id);
            }
        }
    }
}
