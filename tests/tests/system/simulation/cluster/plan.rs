//! What a seed chooses before anything runs: the nodes, their settings and the topics.

use std::ops::RangeInclusive;

use klamm_cluster::settings::Settings;
use rand::RngExt;
use rand::rngs::StdRng;

use super::pick;

pub(super) const BROKER_PORT: u16 = 9092;
const CONTROLLER_PORT: u16 = 9093;

/// Short, so that a few simulated seconds hold many elections, rolls and compactions.
const HASTE: &[(&str, &str)] = &[
    ("controller.quorum.election.timeout.ms", "250"),
    ("controller.quorum.request.timeout.ms", "400"),
    ("broker.heartbeat.interval.ms", "120"),
    ("broker.session.timeout.ms", "500"),
    ("leader.imbalance.check.interval.seconds", "2"),
    ("log.dir.failure.timeout.ms", "400"),
    ("replica.fetch.wait.max.ms", "150"),
    ("replica.fetch.backoff.ms", "50"),
    ("replica.socket.timeout.ms", "400"),
    ("log.retention.check.interval.ms", "700"),
    ("log.cleaner.backoff.ms", "400"),
    ("log.cleaner.delete.retention.ms", "100"),
    ("log.cleaner.min.cleanable.ratio", "0.1"),
    ("offsets.topic.segment.bytes", "2500"),
    ("offsets.commit.timeout.ms", "500"),
    ("transaction.state.log.num.partitions", "2"),
    ("transaction.state.log.segment.bytes", "2500"),
];

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) controllers: RangeInclusive<i32>,
    pub(super) brokers: RangeInclusive<i32>,
    pub(super) factor: usize,
    pub(super) min_in_sync: usize,
    /// Whether `flush.messages` is 1.
    pub(super) is_synced: bool,
    pub(super) directories: &'static [&'static str],
    pub(super) segment_bytes: u32,
    pub(super) has_transactions: bool,
    pub(super) reassigns: bool,
    pub(super) deletes_records: bool,
    /// If not, consumers must reach the end although nothing new is written.
    pub(super) writes_when_calm: bool,
    pub(super) has_faults_while_forming: bool,
    lists_voter_ids: bool,
    choices: Vec<(&'static str, &'static str)>,
}

impl Plan {
    pub(super) fn new(rng: &mut StdRng) -> Plan {
        let (controllers, brokers) = match rng.random_range(0..10) {
            0..4 => (1..=3, 1..=3),
            4..6 => (1..=3, 1..=4),
            6..8 => (1..=1, 2..=4),
            8 => (1..=3, 2..=4),
            _ => (1..=3, 4..=6),
        };
        let count = brokers.clone().count();
        let (factor, min_in_sync) = match rng.random_range(0..10) {
            0..6 => (3, 2),
            6 | 7 => (2, 2),
            8 => (pick(rng, &[2, 3]), 1),
            _ => (count, 3),
        };
        let choices = [
            ("replica.lag.time.max.ms", ["200", "400", "1500"]),
            ("replica.fetch.max.bytes", ["600", "3000", "1048576"]),
            ("log.flush.offset.checkpoint.interval.ms", ["500", "1500", "60000"]),
            // With one, every write goes through its directory's queue.
            ("num.network.threads", ["1", "3", "3"]),
            ("auto.leader.rebalance.enable", ["false", "true", "true"]),
            ("controlled.shutdown.enable", ["false", "true", "true"]),
        ];
        Plan {
            reassigns: rng.random_bool(if count > factor { 0.7 } else { 0.2 }),
            controllers,
            brokers,
            factor,
            min_in_sync,
            is_synced: rng.random_bool(0.3),
            directories: if rng.random_bool(0.3) { &["/a", "/b"] } else { &["/a"] },
            segment_bytes: pick(rng, &[1500, 4000, 50_000]),
            deletes_records: rng.random(),
            writes_when_calm: rng.random(),
            has_faults_while_forming: rng.random_bool(0.2),
            lists_voter_ids: rng.random(),
            choices: choices.map(|(name, values)| (name, pick(rng, &values))).into(),
            has_transactions: rng.random_bool(0.5),
        }
    }

    pub(super) fn nodes(&self) -> RangeInclusive<i32> {
        1..=*self.brokers.end()
    }

    pub(super) fn settings(&self, id: i32) -> Settings {
        let (mut roles, mut listeners) = (Vec::new(), Vec::new());
        if self.brokers.contains(&id) {
            roles.push("broker");
            listeners.push(format!("PLAINTEXT://node{id}:{BROKER_PORT}"));
        }
        if self.controllers.contains(&id) {
            roles.push("controller");
            listeners.push(format!("CONTROLLER://node{id}:{CONTROLLER_PORT}"));
        }
        let address = |id: i32| match self.lists_voter_ids {
            true => format!("{id}@node{id}:{CONTROLLER_PORT}"),
            false => format!("node{id}:{CONTROLLER_PORT}"),
        };
        let quorum = match self.lists_voter_ids {
            true => "controller.quorum.voters",
            false => "controller.quorum.bootstrap.servers",
        };
        let own = [
            ("node.id", id.to_string()),
            ("process.roles", roles.join(",")),
            ("listeners", listeners.join(",")),
            (quorum, self.controllers.clone().map(address).collect::<Vec<_>>().join(",")),
            ("log.dirs", self.directories.join(",")),
            ("min.insync.replicas", self.min_in_sync.to_string()),
            ("offsets.topic.replication.factor", self.factor.to_string()),
            ("transaction.state.log.replication.factor", self.factor.to_string()),
            ("transaction.state.log.min.isr", self.min_in_sync.to_string()),
        ];
        let synced = self.is_synced.then_some(("log.flush.interval.messages", "1"));
        let own = own.iter().map(|(name, value)| (*name, value.as_str())).chain(synced);
        let all: Vec<_> = HASTE.iter().chain(&self.choices).copied().chain(own).collect();
        crate::rig::settings(&all)
    }
}
