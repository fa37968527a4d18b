//! Looking up many partitions at once.

use std::collections::{BTreeMap, BTreeSet};

use klamm::admin::{Admin, OffsetSpec};
use klamm::config::IsolationLevel;
use klamm::{Blocking, Error, TopicMetadata, TopicPartition};

use super::refusal;

pub(super) fn of(topic: &TopicMetadata) -> impl Iterator<Item = TopicPartition> {
    topic.partitions().iter().map(|p| TopicPartition::new(topic.name(), p.partition()))
}

/// Whether each of the partitions that exist has a leader. Asking for the offsets of one that has
/// none would wait until the time is up.
pub(super) fn led<'a>(
    admin: &Admin,
    partitions: impl IntoIterator<Item = &'a TopicPartition>,
) -> Result<BTreeMap<TopicPartition, bool>, Error> {
    let wanted = BTreeSet::from_iter(partitions);
    let topics = BTreeSet::from_iter(wanted.iter().map(|partition| partition.topic()));
    let mut led = BTreeMap::new();
    for (_, topic) in admin.describe_topics(topics).wait() {
        let topic = match topic {
            Err(error) if refusal::is_missing(&error) => continue,
            topic => topic?,
        };
        let all = of(&topic).zip(topic.partitions().iter().map(|p| p.leader().is_some()));
        led.extend(all.filter(|(partition, _)| wanted.contains(partition)));
    }
    Ok(led)
}

/// Leaves out the partitions that have no such offset, or are gone.
pub(super) fn offsets<'a>(
    admin: &Admin,
    partitions: impl IntoIterator<Item = &'a TopicPartition>,
    spec: OffsetSpec,
) -> Result<BTreeMap<TopicPartition, i64>, Error> {
    let queries = partitions.into_iter().map(|partition| (partition, spec));
    let mut offsets = BTreeMap::new();
    for (partition, found) in admin.list_offsets(queries, IsolationLevel::ReadUncommitted).wait() {
        match found {
            Err(error) if refusal::is_missing(&error) => {}
            found => offsets.extend(found?.map(|found| (partition, found.offset()))),
        }
    }
    Ok(offsets)
}
