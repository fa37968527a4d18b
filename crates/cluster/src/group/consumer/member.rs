//! One member of a consumer group.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::Uuid;
use klamm_protocol::messages::join_group::JoinGroupRequestProtocol as Protocol;

use super::Assignor;

/// A topic's id, and an index.
pub(super) type Partition = (Uuid, i32);
pub(super) type Partitions = BTreeSet<Partition>;
/// Partitions, each with the member epoch in which it was given.
pub(super) type Held = BTreeMap<Partition, i32>;

/// The epoch of a static member whose process has stopped, and whose successor is expected.
pub(super) const AWAY_EPOCH: i32 = -2;

#[derive(Clone, Debug, Default)]
pub(super) struct Member {
    pub(super) profile: Profile,
    pub(super) standing: Standing,
    /// Its part of the group's target.
    pub(super) target: Partitions,
}

/// What a member has said about itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Profile {
    /// A static member has one. It keeps its place when its process is replaced.
    pub(super) instance_id: Option<String>,
    pub(super) rack_id: Option<String>,
    pub(super) client_id: String,
    pub(super) client_host: String,
    pub(super) subscription: Arc<Subscription>,
    pub(super) rebalance_timeout: Duration,
    pub(super) assignor: Option<Assignor>,
    pub(super) classic: Option<Classic>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Subscription {
    pub(super) names: BTreeSet<String>,
    pub(super) regex: Option<String>,
}

/// What only a member in the classic protocol has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Classic {
    pub(super) session_timeout: Duration,
    /// At least one, the preferred one first, and no name twice.
    pub(super) protocols: Vec<Protocol>,
}

/// How far a member has come on its way to the target.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Standing {
    pub(super) epoch: i32,
    /// What the member still believes if our last reply was lost.
    pub(super) previous_epoch: i32,
    pub(super) phase: Phase,
    pub(super) assigned: Held,
    /// It has been told to give these up, and has not said that it did.
    pub(super) revoking: Held,
}

/// Numbered as in the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Phase {
    #[default]
    Stable = 0,
    /// It stays in its epoch until it has given up what it is to lose.
    Revoking = 1,
    /// Others still hold some of what it is to have.
    Waiting = 2,
}

impl Profile {
    /// Without the subscription, which members share.
    pub(super) fn size_bytes(&self) -> usize {
        let protocols = self.classic.iter().flat_map(|classic| &classic.protocols);
        self.instance_id.iter().chain(&self.rack_id).map(String::len).sum::<usize>()
            + self.client_id.len()
            + self.client_host.len()
            + protocols.map(|it| it.name.len() + it.metadata.len()).sum::<usize>()
    }
}

impl Subscription {
    pub(super) fn size_bytes(&self) -> usize {
        self.names.iter().chain(&self.regex).map(|text| size_of::<String>() + text.len()).sum()
    }
}

impl Standing {
    pub(super) fn has_reached(&self, target_epoch: i32) -> bool {
        self.phase == Phase::Stable && self.epoch == target_epoch
    }

    /// All that the member may still be reading.
    pub(super) fn held(&self) -> impl Iterator<Item = Partition> {
        self.assigned.keys().chain(self.revoking.keys()).copied()
    }

    /// The epoch since which it has held a partition.
    pub(super) fn held_since(&self, partition: Partition) -> Option<i32> {
        self.assigned.get(&partition).or_else(|| self.revoking.get(&partition)).copied()
    }
}

/// Lists partitions, which must be in order, by topic, as every message does.
pub(super) fn by_topic(partitions: impl IntoIterator<Item = Partition>) -> Vec<(Uuid, Vec<i32>)> {
    let mut topics: Vec<(Uuid, Vec<i32>)> = Vec::new();
    for (topic_id, index) in partitions {
        match topics.last_mut() {
            Some((last, indexes)) if *last == topic_id => indexes.push(index),
            _ => topics.push((topic_id, vec![index])),
        }
    }
    topics
}
