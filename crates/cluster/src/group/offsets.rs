//! A group's committed offsets, and when they expire.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_protocol::messages::group_records::OffsetCommitValue;
use klamm_protocol::record::Verdict;
use klamm_protocol::{PartitionIndex, ProducerId, Timestamp, Uuid};

use super::members::Members;
use super::membership::State;
use super::pending::Pending;
use super::records::{self, Encoded};
use crate::metadata::Image;

type Partitions = BTreeMap<PartitionIndex, OffsetCommitValue>;

#[derive(Debug, Default)]
pub(super) struct Offsets {
    /// The last commit for each partition, by the name of its topic.
    committed: BTreeMap<String, Partitions>,
    pub(super) pending: Pending,
}

impl Offsets {
    pub(super) fn is_empty(&self) -> bool {
        self.committed.is_empty() && self.pending.is_empty()
    }

    pub(super) fn topics(&self) -> impl Iterator<Item = (&String, &Partitions)> {
        self.committed.iter()
    }

    pub(super) fn get(&self, topic: &str, index: PartitionIndex) -> Option<&OffsetCommitValue> {
        self.committed.get(topic)?.get(&index)
    }

    pub(super) fn insert(&mut self, topic: &str, index: PartitionIndex, value: OffsetCommitValue) {
        self.pending.overtake(topic, index);
        self.store(topic, index, value);
    }

    pub(super) fn end_transaction(&mut self, producer: ProducerId, verdict: Verdict) {
        for ((topic, index), value) in self.pending.end(producer, verdict) {
            self.store(&topic, index, value);
        }
    }

    fn store(&mut self, topic: &str, index: PartitionIndex, value: OffsetCommitValue) {
        match self.committed.get_mut(topic) {
            Some(partitions) => drop(partitions.insert(index, value)),
            None => drop(self.committed.insert(topic.into(), Partitions::from([(index, value)]))),
        }
    }

    /// Says whether there was a commit. A tombstone follows pending ones too, so they go as well.
    pub(super) fn remove(&mut self, topic: &str, index: PartitionIndex) -> bool {
        let pending = self.pending.remove(topic, index);
        let Some(partitions) = self.committed.get_mut(topic) else { return pending };
        let found = partitions.remove(&index).is_some() || pending;
        if partitions.is_empty() {
            self.committed.remove(topic);
        }
        found
    }

    /// Removes the commits that `doomed` picks, pending or not, and adds their `tombstones`.
    pub(super) fn remove_where(
        &mut self,
        group_id: &str,
        tombstones: &mut Vec<Encoded>,
        mut doomed: impl FnMut(&str, &OffsetCommitValue) -> bool,
    ) {
        let pending = self.pending.iter().filter(|((topic, _), commit)| doomed(topic, commit));
        for (topic, index) in pending.map(|(key, _)| key.clone()).collect::<BTreeSet<_>>() {
            self.remove(&topic, index);
            tombstones.push(records::offset(group_id, &topic, index, None));
        }
        self.remove_settled_where(group_id, tombstones, doomed);
    }

    /// The same, but leaves alone each partition for which a transaction has an offset pending.
    pub(super) fn remove_settled_where(
        &mut self,
        group_id: &str,
        tombstones: &mut Vec<Encoded>,
        mut doomed: impl FnMut(&str, &OffsetCommitValue) -> bool,
    ) {
        self.committed.retain(|topic, partitions| {
            let removed = partitions.extract_if(.., |&index, commit| {
                doomed(topic, commit) && !self.pending.covers(topic, index)
            });
            tombstones
                .extend(removed.map(|(index, _)| records::offset(group_id, topic, index, None)));
            !partitions.is_empty()
        });
    }

    /// Takes each commit whose record had no topic id to be for the topic that has its name now.
    pub(super) fn adopt_topic_ids(&mut self, image: &Image) {
        for (name, partitions) in &mut self.committed {
            let Some(topic) = image.topic(name) else { continue };
            for commit in partitions.values_mut().filter(|commit| commit.topic_id == Uuid::ZERO) {
                commit.topic_id = topic.id;
            }
        }
    }
}

/// A commit is kept while members may be using it, and for `retention` after it was made or the
/// last member left, whichever came later. An old client may have named its own time instead.
pub(super) fn has_expired(
    members: &Members,
    topic: &str,
    commit: &OffsetCommitValue,
    retention: Duration,
    now: Timestamp,
) -> bool {
    let committed = Timestamp(commit.commit_timestamp);
    let emptied = match members {
        Members::Classic(classic) => match classic.state {
            State::Empty if classic.protocol_type.is_empty() => None,
            State::Empty => classic.state_since,
            State::Stable if !classic.may_consume(topic) => None,
            _ => return false,
        },
        Members::Consumer(group) if group.consumes(topic) => return false,
        Members::Consumer(group) => group.empty_since(),
    };
    let unused_since = emptied.map_or(committed, |since| since.max(committed));
    match commit.expire_timestamp {
        -1 => now >= unused_since + retention,
        expiry => now >= Timestamp(expiry),
    }
}
