//! Which partitions a spout reads, and where it starts in each.

use std::time::Duration;

use klamm_client::admin::Admin;
use klamm_client::{Error, ErrorCode, TopicPartition};

use super::FirstOffset;
use super::pending::Pending;
use crate::pattern::Pattern;
use crate::seek::Seek;

/// A spout's part of some topics, by its index among a fixed number of tasks.
pub(super) struct Task {
    pub(super) admin: Admin,
    pub(super) topics: Topics,
    pub(super) index: usize,
    pub(super) count: usize,
    pub(super) refresh_interval: Duration,
}

pub(super) enum Topics {
    Named(Vec<String>),
    Matching(Pattern),
}

/// The outcome of a refresh.
pub(super) struct Placement {
    /// In order.
    partitions: Vec<TopicPartition>,
    seeks: Vec<(TopicPartition, Seek)>,
}

impl Task {
    /// Changes nothing, so it is safe to cancel.
    pub(super) async fn look(&self, pending: &Pending, is_first: bool) -> Result<Placement, Error> {
        let mut counts = Vec::new();
        match &self.topics {
            Topics::Named(names) => {
                for (shift, (name, found)) in
                    self.admin.describe_topics(names).await.into_iter().enumerate()
                {
                    match found {
                        Ok(topic) => counts.push((name, shift, topic.partitions().len())),
                        Err(error)
                            if error.code() == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => {}
                        Err(error) => return Err(error),
                    }
                }
            }
            Topics::Matching(pattern) => {
                for topic in pattern.topics(&self.admin).await? {
                    let shift = topic.name().bytes().map(usize::from).sum();
                    counts.push((topic.name().to_owned(), shift, topic.partitions().len()));
                }
            }
        }
        // A partition's task depends on nothing that changes, so no two tasks ever have the same one.
        let mut partitions = Vec::new();
        for (topic, shift, count) in counts {
            let own = (0..count).filter(|number| (number + shift) % self.count == self.index);
            partitions.extend(own.map(|number| TopicPartition::new(&*topic, number as i32)));
        }
        partitions.sort_unstable();
        // One that appears later is all new, and none of it may be passed over.
        let seeks = if is_first { first_seeks(pending, &partitions).await? } else { Vec::new() };
        Ok(Placement { partitions, seeks })
    }
}

impl Placement {
    pub(super) fn apply(self, pending: &Pending) -> Result<(), Error> {
        let (consumer, mut gone) = (pending.consumer(), pending.consumer().assignment());
        if gone == self.partitions {
            return Ok(());
        }
        let is_new = |name: &&TopicPartition| gone.binary_search(name).is_err();
        let gained: Vec<_> = self.partitions.iter().filter(is_new).cloned().collect();
        gone.retain(|name| self.partitions.binary_search(name).is_err());
        pending.forget(&gone);
        consumer.assign(&self.partitions)?;
        pending.gain(gained);
        self.seeks.iter().try_for_each(|(name, seek)| seek.apply(consumer, name))
    }
}

/// Takes on partitions from the group. If their commits cannot be looked up, they start at those
/// commits or at their beginning, which passes over nothing.
pub(super) async fn on_assigned(
    pending: &Pending,
    gained: Vec<TopicPartition>,
) -> Result<(), Error> {
    let seeks = first_seeks(pending, &gained).await;
    pending.gain(gained);
    seeks?.iter().try_for_each(|(name, seek)| seek.apply(pending.consumer(), name))
}

/// The seeks for those partitions that do not start at their commit.
async fn first_seeks(
    pending: &Pending,
    partitions: &[TopicPartition],
) -> Result<Vec<(TopicPartition, Seek)>, Error> {
    let settings = &pending.settings;
    let seek = match settings.first_offset {
        // The consumer does this by itself.
        FirstOffset::UncommittedEarliest => return Ok(Vec::new()),
        _ if partitions.is_empty() => return Ok(Vec::new()),
        FirstOffset::Earliest => Seek::Beginning,
        FirstOffset::Latest | FirstOffset::UncommittedLatest => Seek::End,
        FirstOffset::Timestamp(time) | FirstOffset::UncommittedTimestamp(time) => Seek::Time(time),
    };
    let mut committed = pending.consumer().committed(partitions).await?;
    if settings.first_offset.ignores_commits() {
        committed.retain(|_, commit| commit.metadata() == settings.run_id);
    }
    let sought = partitions.iter().filter(|name| !committed.contains_key(name));
    Ok(sought.map(|name| (name.clone(), seek)).collect())
}
