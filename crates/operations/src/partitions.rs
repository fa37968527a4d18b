//! Looking up many partitions at once. All of it is safe to cancel.

use std::collections::{BTreeMap, BTreeSet};

use klamm_client::admin::{Admin, OffsetSpec};
use klamm_client::config::IsolationLevel;
use klamm_client::{Error, TopicMetadata, TopicPartition};

use crate::is_missing;

/// Those of a topic.
pub fn of(topic: &TopicMetadata) -> impl Iterator<Item = TopicPartition> {
    topic.partitions().iter().map(|p| TopicPartition::new(topic.name(), p.partition()))
}

/// Whether each of the partitions that exist has a leader. Asking for the offsets of one that has
/// none would wait until the time is up.
pub async fn led<'a>(
    admin: &Admin,
    partitions: impl IntoIterator<Item = &'a TopicPartition>,
) -> Result<BTreeMap<TopicPartition, bool>, Error> {
    let wanted = BTreeSet::from_iter(partitions);
    let topics = BTreeSet::from_iter(wanted.iter().map(|partition| partition.topic()));
    let mut led = BTreeMap::new();
    for (_, topic) in admin.describe_topics(topics).await {
        let topic = match topic {
            Err(error) if is_missing(&error) => continue,
            topic => topic?,
        };
        let all = of(&topic).zip(topic.partitions().iter().map(|p| p.leader().is_some()));
        led.extend(all.filter(|(partition, _)| wanted.contains(partition)));
    }
    Ok(led)
}

/// Leaves out the partitions that have no such offset, or are gone.
pub async fn offsets<'a>(
    admin: &Admin,
    partitions: impl IntoIterator<Item = &'a TopicPartition>,
    spec: OffsetSpec,
) -> Result<BTreeMap<TopicPartition, i64>, Error> {
    offsets_for(admin, partitions, spec, IsolationLevel::ReadUncommitted).await
}

/// As [`offsets`], for a reader at `isolation`.
pub async fn offsets_for<'a>(
    admin: &Admin,
    partitions: impl IntoIterator<Item = &'a TopicPartition>,
    spec: OffsetSpec,
    isolation: IsolationLevel,
) -> Result<BTreeMap<TopicPartition, i64>, Error> {
    let queries = partitions.into_iter().map(|partition| (partition, spec));
    let mut offsets = BTreeMap::new();
    for (partition, found) in admin.list_offsets(queries, isolation).await {
        match found {
            Err(error) if is_missing(&error) => {}
            found => offsets.extend(found?.map(|found| (partition, found.offset()))),
        }
    }
    Ok(offsets)
}
