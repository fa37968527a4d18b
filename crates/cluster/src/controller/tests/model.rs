//! The real controller, with one partition on brokers that are modelled. They see the metadata
//! late, crash, and lose data, and what they send is delayed, dropped and repeated.

use std::collections::BTreeMap;

use klamm_protocol::{LeaderEpoch, Offset, Uuid};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::metadata::PartitionState;

const BROKERS: i32 = 4;

/// A record: the epoch that it was written in, and a number that no other has.
type Log = Vec<(LeaderEpoch, u32)>;

#[derive(Default)]
struct Node {
    log: Log,
    clean_epoch: Option<i64>,
    /// It has lost data, and has not been in sync since.
    is_damaged: bool,
    process: Option<Process>,
}

#[derive(Default)]
struct Process {
    incarnation: Uuid,
    clean_epoch: Option<i64>,
    /// Once it has seen itself registered.
    epoch: Option<i64>,
    /// How many of the images it has seen, and the partition in the last.
    seen: usize,
    view: PartitionState,
    is_offline: bool,
    /// As a leader: what a follower must have to join, each one's end and broker epoch, and the
    /// in-sync set that it has proposed.
    bar: usize,
    followers: BTreeMap<NodeId, (usize, i64)>,
    proposed: Option<InSyncChange>,
}

struct World {
    cluster: Cluster,
    rng: StdRng,
    nodes: BTreeMap<NodeId, Node>,
    images: Vec<Image>,
    in_flight: Vec<Forwarded>,
    committed: Log,
    written: u32,
    /// The least that the minimum ever is.
    minimum: usize,
}

impl World {
    fn new(seed: u64) -> World {
        let minimum = [2, 2, 3, 1][seed as usize % 4];
        let mut cluster = Cluster::with(&[1, 2, 3], minimum);
        cluster.unregister(5);
        let ids = (1..=BROKERS).map(NodeId);
        World {
            rng: StdRng::seed_from_u64(seed),
            nodes: ids.map(|id| (id, Node::default())).collect(),
            images: vec![cluster.image.clone()],
            cluster,
            in_flight: Vec::new(),
            committed: Log::new(),
            written: 0,
            minimum,
        }
    }

    /// One thing that a healthy broker does.
    fn work(&mut self, id: NodeId) {
        let (topic_id, index) = self.cluster.partition();
        let node = self.nodes.get_mut(&id).unwrap();
        let process = node.process.get_or_insert_with(|| Process {
            incarnation: Uuid(self.rng.random()),
            clean_epoch: node.clean_epoch.take(),
            seen: self.images.len() - 1,
            ..Default::default()
        });
        if self.rng.random_bool(0.6) {
            process.seen = self.rng.random_range(process.seen..self.images.len());
        }
        let image = &self.images[process.seen];
        let own = image.broker(id).filter(|it| it.incarnation == process.incarnation);
        process.epoch = own.map(|it| it.epoch);
        let Some(epoch) = process.epoch else {
            let registration = RegisterBroker {
                incarnation: process.incarnation,
                clean_epoch: process.clean_epoch,
                previous_epoch: image.broker(id).map(|it| it.epoch),
                ..self.cluster.registration(id.0)
            };
            return self.in_flight.push(registration.forward());
        };
        let view = image.topic("t").unwrap().partitions[0].clone();
        if view.leader_epoch != process.view.leader_epoch {
            (process.bar, process.followers) = (node.log.len(), BTreeMap::new());
        }
        process.proposed.take_if(|it| it.partition_epoch != view.partition_epoch);
        if !view.replicas.contains(&id) {
            node.log.clear();
        }
        process.view = view.clone();

        let node_id = id;
        let message = if self.rng.random_bool(0.3) {
            Heartbeat { node_id, epoch, is_ready: true }.forward()
        } else if process.is_offline {
            ReplicasOffline { node_id, epoch, partitions: vec![(topic_id, index)] }.forward()
        } else if view.awaits_log_ends() {
            let (last, end) = (node.log.last().map(|it| it.0), Offset(node.log.len() as i64));
            let ends = vec![(topic_id, index, view.leader_epoch, last, end)];
            ReportLogEnds { node_id, epoch, ends }.forward()
        } else if view.leader == Some(id) {
            let Some(change) = self.lead(id) else { return };
            AlterPartitions { node_id, epoch, changes: vec![change] }.forward()
        } else {
            let leader = view.leader.filter(|_| view.replicas.contains(&id));
            return leader.into_iter().for_each(|leader| self.copy(id, epoch, leader, &view));
        };
        self.in_flight.push(message);
    }

    /// Writes, commits, and gives the proposal that is pending.
    fn lead(&mut self, id: NodeId) -> Option<InSyncChange> {
        let Node { log, process, .. } = self.nodes.get_mut(&id).unwrap();
        let Process { view, bar, followers, proposed, .. } = process.as_mut().unwrap();
        // Some epochs have no record of their own.
        if view.leader_epoch.0 % 3 != 0 && self.rng.random_bool(0.7) {
            self.written += 1;
            log.push((view.leader_epoch, self.written));
        }
        if view.in_sync.len() >= view.min_in_sync {
            let waited_for = view.in_sync.iter().chain(proposed.iter().flat_map(|it| &it.in_sync));
            let ends =
                waited_for.filter(|&&it| it != id).map(|it| followers.get(it).map_or(0, |it| it.0));
            let watermark = ends.min().unwrap_or(log.len());
            *bar = watermark.max(*bar);
            let shared = watermark.min(self.committed.len());
            assert_eq!(log[..shared], self.committed[..shared], "{id} commits another history");
            self.committed.extend(&log[shared..watermark]);
        }
        let other = NodeId(self.rng.random_range(1..=BROKERS));
        if proposed.is_none() && other != id {
            let (mut in_sync, mut joining) = (view.in_sync.clone(), Vec::new());
            match followers.get(&other) {
                _ if in_sync.contains(&other) && self.rng.random_bool(0.05) => {
                    in_sync.retain(|&it| it != other);
                }
                Some(&(end, epoch)) if !in_sync.contains(&other) && end >= *bar => {
                    in_sync.push(other);
                    joining.push((other, epoch));
                }
                _ => return None,
            }
            let ((topic_id, index), partition_epoch) =
                (self.cluster.partition(), view.partition_epoch);
            *proposed = Some(InSyncChange { topic_id, index, partition_epoch, in_sync, joining });
        }
        proposed.clone()
    }

    fn copy(&mut self, id: NodeId, epoch: i64, leader: NodeId, view: &PartitionState) {
        let source = self.nodes[&leader].log.clone();
        let serves = |it: &&mut Process| {
            it.view.leader == Some(leader)
                && it.view.leader_epoch == view.leader_epoch
                && !it.is_offline
        };
        let shared = self.nodes[&id].log.iter().zip(&source).take_while(|(a, b)| a == b).count();
        let end = source.len().min(shared + self.rng.random_range(0..40));
        if let Some(process) = self.nodes.get_mut(&leader).unwrap().process.as_mut().filter(serves)
        {
            process.followers.insert(id, (end, epoch));
            self.nodes.get_mut(&id).unwrap().log = source[..end].to_vec();
        }
    }

    fn fault(&mut self, id: NodeId) {
        let damaged = self.nodes.iter().filter(|(it, node)| node.is_damaged && **it != id).count();
        let may_lose = damaged + 1 < self.minimum;
        let node = self.nodes.get_mut(&id).unwrap();
        let epoch = node.process.as_ref().filter(|it| !it.is_offline).and_then(|it| it.epoch);
        match (self.rng.random_range(0..14), epoch) {
            (0..=2, _) => node.process = None,
            (3..=5, _) if may_lose => {
                let kept = self.rng.random_range(0..=node.log.len());
                node.log.truncate(if self.rng.random_bool(0.3) { 0 } else { kept });
                (node.process, node.clean_epoch, node.is_damaged) = (None, None, true);
            }
            (6, Some(_)) if may_lose => {
                (node.process.as_mut().unwrap().is_offline, node.is_damaged) = (true, true);
                node.log.clear();
            }
            (7, Some(epoch)) => {
                (node.process, node.clean_epoch) = (None, Some(epoch));
                self.in_flight.push(StopBroker { node_id: id, epoch }.forward());
            }
            (8, Some(epoch)) => {
                let partitions = vec![self.cluster.partition()];
                self.in_flight.push(Resign { node_id: id, epoch, partitions }.forward());
            }
            (9, _) => self.cluster.fence(&[id.0, self.rng.random_range(1..=BROKERS)]),
            (10, _) => {
                let mut target = Vec::from_iter(1..=BROKERS);
                target.shuffle(&mut self.rng);
                target.truncate(self.rng.random_range(self.minimum..=target.len()));
                assert_eq!(self.cluster.reassign(&target), E::NONE);
            }
            (11, _) => _ = self.cluster.cancel(),
            (12, _) => _ = self.cluster.elect(PREFERRED),
            (13, _) => {
                let minimum = self.rng.random_range(self.minimum..=3).to_string();
                self.cluster.set("t", "min.insync.replicas", &minimum);
            }
            _ => {}
        }
    }

    fn step(&mut self, fault_rate: f64) {
        let id = NodeId(self.rng.random_range(1..=BROKERS));
        if self.rng.random_bool(fault_rate) {
            self.fault(id);
        } else if self.nodes[&id].process.is_some() || self.rng.random_bool(0.1) {
            self.work(id);
        }
        while self.rng.random_range(0..8) < self.in_flight.len() {
            let message =
                self.in_flight.swap_remove(self.rng.random_range(0..self.in_flight.len()));
            if self.rng.random_bool(0.1) {
                self.in_flight.push(message.clone());
            }
            if self.rng.random_bool(0.9) {
                self.cluster.run(message).unwrap();
                self.check();
            }
        }
        self.check();
    }

    fn check(&mut self) {
        let (image, state) = (&self.cluster.image, self.cluster.state());
        if self.images.last().unwrap().offset() == image.offset() {
            return;
        }
        self.images.push(image.clone());
        let listed = state.in_sync.iter().chain(&state.eligible).chain(&state.last_known);
        assert!(repeated(listed.clone()).is_empty(), "{state:?}");
        assert!(listed.clone().all(|id| state.replicas.contains(id)), "{state:?}");
        assert_eq!(
            state.leader.is_some_and(|id| state.in_sync.contains(&id)),
            !state.in_sync.is_empty()
        );
        for id in state.in_sync.iter().chain(&state.eligible) {
            let node = self.nodes.get_mut(id).unwrap();
            let registered = image.broker(*id).unwrap().incarnation;
            let is_known = node
                .process
                .as_ref()
                .is_some_and(|it| it.incarnation == registered && !it.is_offline);
            // The controller may not have heard of a loss yet. But then the replica cannot act.
            if is_known || !node.is_damaged {
                assert!(node.log.starts_with(&self.committed), "{id} lacks records: {state:?}");
                node.is_damaged &= state.in_sync.len() < state.min_in_sync;
            }
        }
    }

    fn is_whole(&self) -> bool {
        let state = self.cluster.state();
        let is_up = |id: &NodeId| {
            self.nodes[id]
                .process
                .as_ref()
                .is_some_and(|it| it.epoch == Some(self.cluster.epoch(id.0)))
        };
        !state.is_reassigning()
            && state.replicas.iter().all(|id| is_up(id) && state.in_sync.contains(id))
    }
}

#[test]
fn whoever_is_elected_has_every_committed_record_and_somebody_always_is() {
    let (mut committed, mut searches) = (0, 0);
    for seed in 0..300 {
        println!("seed {seed}");
        let mut world = World::new(seed);
        let fault_rate = [0.01, 0.03, 0.08][seed as usize % 3];
        (0..1500).for_each(|_| world.step(fault_rate));
        for node in world.nodes.values_mut() {
            node.process.take_if(|process| process.is_offline);
        }
        let heals = (0..20_000).any(|_| {
            world.step(0.0);
            world.is_whole()
        });
        assert!(heals, "{:?}", world.cluster.state());
        committed += world.committed.len();
        let states = world.images.iter().map(|image| &image.topic("t").unwrap().partitions[0]);
        searches += states.filter(|state| !state.log_ends.is_empty()).count();
    }
    assert!(committed > 3000 && searches > 300, "too tame: {committed} and {searches}");
}
