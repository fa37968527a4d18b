//! Offsets that were committed inside transactions which have not ended.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::messages::group_records::OffsetCommitValue;
use klamm_protocol::record::Verdict;
use klamm_protocol::{PartitionIndex, ProducerId};

pub(super) type Key = (String, PartitionIndex);

#[derive(Debug)]
struct Entry {
    producer: ProducerId,
    value: OffsetCommitValue,
    /// A later record has taken effect. Compaction would keep that one, so this one never counts.
    overtaken: bool,
}

/// One group's pending offsets.
#[derive(Debug, Default)]
pub(super) struct Pending {
    /// In the order of their records, and at most one for each producer.
    by_partition: BTreeMap<Key, Vec<Entry>>,
    by_producer: BTreeMap<ProducerId, BTreeSet<Key>>,
}

impl Pending {
    pub(super) fn is_empty(&self) -> bool {
        self.by_partition.is_empty()
    }

    pub(super) fn covers(&self, topic: &str, index: PartitionIndex) -> bool {
        !self.is_empty() && self.by_partition.contains_key(&(topic.into(), index))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Key, &OffsetCommitValue)> {
        let partitions = self.by_partition.iter();
        partitions.flat_map(|(key, entries)| entries.iter().map(move |entry| (key, &entry.value)))
    }

    pub(super) fn insert(&mut self, producer: ProducerId, key: Key, value: OffsetCommitValue) {
        self.by_producer.entry(producer).or_default().insert(key.clone());
        let entries = self.by_partition.entry(key).or_default();
        entries.retain(|entry| entry.producer != producer);
        entries.push(Entry { producer, value, overtaken: false });
    }

    /// Notes a commit outside any transaction.
    pub(super) fn overtake(&mut self, topic: &str, index: PartitionIndex) {
        if !self.is_empty() {
            let entries = self.by_partition.get_mut(&(topic.into(), index));
            entries.into_iter().flatten().for_each(|entry| entry.overtaken = true);
        }
    }

    /// Says whether there was any.
    pub(super) fn remove(&mut self, topic: &str, index: PartitionIndex) -> bool {
        let key = (topic.to_owned(), index);
        let Some(entries) = self.by_partition.remove(&key) else { return false };
        for Entry { producer, .. } in entries {
            let keys = self.by_producer.get_mut(&producer).expect("both indexes hold each entry");
            keys.remove(&key);
            if keys.is_empty() {
                self.by_producer.remove(&producer);
            }
        }
        true
    }

    /// Forgets a producer's offsets, and gives those that now take effect.
    pub(super) fn end(
        &mut self,
        producer: ProducerId,
        verdict: Verdict,
    ) -> Vec<(Key, OffsetCommitValue)> {
        let mut committed = Vec::new();
        for key in self.by_producer.remove(&producer).unwrap_or_default() {
            let entries = self.by_partition.get_mut(&key).expect("both indexes hold each entry");
            let place = entries.iter().position(|entry| entry.producer == producer);
            let place = place.expect("both indexes hold each entry");
            let entry = entries.remove(place);
            let counts = verdict == Verdict::Commit && !entry.overtaken;
            entries[..place].iter_mut().for_each(|earlier| earlier.overtaken |= counts);
            if entries.is_empty() {
                self.by_partition.remove(&key);
            }
            committed.extend(counts.then_some((key, entry.value)));
        }
        committed
    }
}
