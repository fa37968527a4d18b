//! A group's committed offsets, and when they expire.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_protocol::messages::group_records::OffsetCommitValue;
use klamm_protocol::{PartitionIndex, Timestamp, Uuid};

use super::membership::{Membership, State};
use super::records::{self, Encoded};
use crate::metadata::Image;

type Partitions = BTreeMap<PartitionIndex, OffsetCommitValue>;

/// The last commit for each partition, by the name of its topic.
#[derive(Debug, Default)]
pub(super) struct Offsets(BTreeMap<String, Partitions>);

impl Offsets {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn topics(&self) -> impl Iterator<Item = (&String, &Partitions)> {
        self.0.iter()
    }

    pub(super) fn get(&self, topic: &str, index: PartitionIndex) -> Option<&OffsetCommitValue> {
        self.0.get(topic)?.get(&index)
    }

    pub(super) fn insert(&mut self, topic: &str, index: PartitionIndex, value: OffsetCommitValue) {
        match self.0.get_mut(topic) {
            Some(partitions) => drop(partitions.insert(index, value)),
            None => drop(self.0.insert(topic.into(), Partitions::from([(index, value)]))),
        }
    }

    /// Says whether there was a commit.
    pub(super) fn remove(&mut self, topic: &str, index: PartitionIndex) -> bool {
        let Some(partitions) = self.0.get_mut(topic) else { return false };
        let found = partitions.remove(&index).is_some();
        if partitions.is_empty() {
            self.0.remove(topic);
        }
        found
    }

    /// Removes the commits that `doomed` picks, and adds a tombstone for each to `tombstones`.
    pub(super) fn remove_where(
        &mut self,
        group_id: &str,
        tombstones: &mut Vec<Encoded>,
        mut doomed: impl FnMut(&str, &OffsetCommitValue) -> bool,
    ) {
        self.0.retain(|topic, partitions| {
            let removed = partitions.extract_if(.., |_, commit| doomed(topic, commit));
            tombstones
                .extend(removed.map(|(index, _)| records::offset(group_id, topic, index, None)));
            !partitions.is_empty()
        });
    }

    /// Takes each commit whose record had no topic id to be for the topic that has its name now.
    pub(super) fn adopt_topic_ids(&mut self, image: &Image) {
        for (name, partitions) in &mut self.0 {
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
    membership: &Membership,
    topic: &str,
    commit: &OffsetCommitValue,
    retention: Duration,
    now: Timestamp,
) -> bool {
    let committed = Timestamp(commit.commit_timestamp);
    let unused_since = match membership.state {
        State::Empty if membership.protocol_type.is_empty() => committed,
        State::Empty => membership.state_since.map_or(committed, |since| since.max(committed)),
        State::Stable if !membership.may_consume(topic) => committed,
        _ => return false,
    };
    match commit.expire_timestamp {
        -1 => now >= unused_since + retention,
        expiry => now >= Timestamp(expiry),
    }
}
