//! What any task can do to a consumer.

use std::fmt;
use std::sync::Arc;

use super::commit::commit;
use super::fetch::Position;
use super::group::Subscription;
use super::shared::{Shared, State, closed};
use super::{Offset, Undecodable};
use crate::cluster::OffsetQuery;
use crate::{Error, ErrorKind, TopicPartition};

/// Commits, seeks, pauses and resumes for a [`Consumer`](super::Consumer), from any task or hook.
/// Cheap to clone.
///
/// A partition is given as `("orders", 3)` or as a [`TopicPartition`]. What needs it to be assigned
/// fails with [`ErrorKind::NotAssigned`] if it is not. Look-ups and commits keep trying for
/// `default.api.timeout.ms`.
#[derive(Clone)]
pub struct ConsumerHandle {
    pub(super) shared: Arc<Shared>,
}

impl ConsumerHandle {
    /// The partitions that it reads now, in order.
    pub fn assignment(&self) -> Vec<TopicPartition> {
        self.shared.lock().fetcher.assigned().cloned().collect()
    }

    /// The topics that it subscribes to, or that its pattern matches now.
    pub fn subscription(&self) -> Vec<String> {
        let state = self.shared.lock();
        state
            .membership
            .as_ref()
            .and_then(|member| member.seat().topics.clone())
            .unwrap_or_default()
    }

    /// Replaces the subscription of a consumer that has one. The group then rebalances.
    pub fn subscribe(
        &self,
        topics: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<(), Error> {
        self.resubscribe(Subscription::names(topics)?)
    }

    /// As [`subscribe`](Self::subscribe), to the topics whose whole name matches.
    pub fn subscribe_pattern(&self, pattern: &str) -> Result<(), Error> {
        self.resubscribe(Subscription::pattern(pattern)?)?;
        self.shared.core.metadata.request_refresh();
        Ok(())
    }

    fn resubscribe(&self, subscription: Subscription) -> Result<(), Error> {
        self.shared.update_open(|state| {
            let member = state.membership.as_mut();
            member
                .ok_or_else(|| usage("a consumer built by assign cannot subscribe"))?
                .subscribe(subscription);
            Ok(())
        })
    }

    /// Replaces the partitions of a consumer that was built by `assign`. Those that stay keep their
    /// position. Nothing is committed for those that go, so commit first.
    pub fn assign(
        &self,
        partitions: impl IntoIterator<Item = impl Into<TopicPartition>>,
    ) -> Result<(), Error> {
        let wanted = checked(partitions)?;
        self.shared.update_open(|State { fetcher, membership, .. }| {
            if membership.is_some() {
                return Err(usage("a consumer that subscribes gets its partitions from its group"));
            }
            let gone = fetcher.assigned().filter(|name| wanted.binary_search(name).is_err());
            fetcher.remove(&gone.cloned().collect::<Vec<_>>());
            fetcher.add(&wanted);
            Ok(())
        })
    }

    /// The next record of an assigned partition is the one at `offset`, or else the first after it.
    pub fn seek(
        &self,
        partition: impl Into<TopicPartition>,
        offset: impl Into<Offset>,
    ) -> Result<(), Error> {
        let (partition, to) = (partition.into(), Position::from(&offset.into()));
        self.shared.update_open(|state| state.fetcher.seek(&partition, to))
    }

    /// Seeks to the oldest record.
    pub fn seek_to_beginning(&self, partition: impl Into<TopicPartition>) -> Result<(), Error> {
        self.seek_by(&partition.into(), OffsetQuery::Earliest)
    }

    /// Seeks past the newest record. The end is looked up in the background:
    /// [`position`](Self::position) waits for that.
    pub fn seek_to_end(&self, partition: impl Into<TopicPartition>) -> Result<(), Error> {
        self.seek_by(&partition.into(), OffsetQuery::Latest)
    }

    /// Seeks to the first record whose timestamp is at least this, in milliseconds since 1970, or
    /// to the end if there is none.
    pub fn seek_to_time(
        &self,
        partition: impl Into<TopicPartition>,
        timestamp: i64,
    ) -> Result<(), Error> {
        self.seek_by(&partition.into(), OffsetQuery::Time(timestamp))
    }

    fn seek_by(&self, partition: &TopicPartition, query: OffsetQuery) -> Result<(), Error> {
        self.shared.update_open(|state| state.fetcher.seek_by(partition, query))
    }

    /// Steps over a record that cannot be deserialized, or over all of a damaged batch.
    pub fn step_over(&self, undecodable: &Undecodable) -> Result<(), Error> {
        self.seek(undecodable.record().topic_partition(), undecodable.record().next_offset())
    }

    /// Receives nothing more from these assigned partitions until they are resumed or revoked.
    pub fn pause(
        &self,
        partitions: impl IntoIterator<Item = impl Into<TopicPartition>>,
    ) -> Result<(), Error> {
        let partitions = checked(partitions)?;
        self.shared.update_open(|state| state.fetcher.pause(&partitions, true))
    }

    /// Goes on where these partitions were paused.
    pub fn resume(
        &self,
        partitions: impl IntoIterator<Item = impl Into<TopicPartition>>,
    ) -> Result<(), Error> {
        let partitions = checked(partitions)?;
        self.shared.update_open(|state| state.fetcher.pause(&partitions, false))
    }

    /// The partitions that are paused, in order.
    pub fn paused(&self) -> Vec<TopicPartition> {
        self.shared.lock().fetcher.paused().cloned().collect()
    }

    /// Makes `recv` give `None`, now and from now on. The consumer can still commit and be closed.
    pub fn stop(&self) {
        self.shared.update(|state| state.is_stopped = true);
    }

    /// Counts an assigned partition as finished up to `offset`, for the next commit. It needs
    /// `enable.auto.offset.store=false`. Give it a record's
    /// [`next_offset`](super::ConsumerRecord::next_offset).
    pub fn store_offset(
        &self,
        partition: impl Into<TopicPartition>,
        offset: impl Into<Offset>,
    ) -> Result<(), Error> {
        if self.shared.config.enable_auto_offset_store {
            return Err(usage("storing offsets needs enable.auto.offset.store=false"));
        }
        let (partition, offset) = committable(partition.into(), offset.into())?;
        let mut state = self.shared.lock();
        if state.is_closed { Err(closed()) } else { state.fetcher.store(&partition, offset) }
    }

    /// Commits what is finished, to the offset store if there is one and else to Kafka. That leaves
    /// out the records which the application is working on.
    ///
    /// # Cancel safety
    ///
    /// The commit may still happen, but never after a later one.
    pub async fn commit_finished(&self) -> Result<(), Error> {
        commit(&self.shared, |state| state.fetcher.finished(false)).await
    }

    /// Commits these offsets, each that of the next record to read. A member of a group commits
    /// those of its own partitions, and gets an error for any other.
    ///
    /// # Cancel safety
    ///
    /// The commit may still happen, but never after a later one.
    pub fn commit_offsets<I, P, O>(
        &self,
        offsets: I,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<'_, I, P, O>
    where
        I: IntoIterator<Item = (P, O)>,
        P: Into<TopicPartition>,
        O: Into<Offset>,
    {
        let offsets = offsets.into_iter().map(|(name, at)| committable(name.into(), at.into()));
        let offsets: Result<Vec<_>, Error> = offsets.collect();
        async move {
            let offsets = offsets?.into_iter();
            let entries = |state: &State| {
                offsets.map(|(name, at)| (name.clone(), state.fetcher.entry(&name, at))).collect()
            };
            commit(&self.shared, entries).await
        }
    }
}

impl fmt::Debug for ConsumerHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let group = &self.shared.config.group_id;
        f.debug_struct("ConsumerHandle").field("group", group).finish_non_exhaustive()
    }
}

fn usage(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Usage, message)
}

fn check(partition: &TopicPartition) -> Result<(), Error> {
    Subscription::check_topic(partition.topic())?;
    match partition.partition {
        0.. => Ok(()),
        number => Err(usage(format!("{:?} can have no partition {number}", partition.topic()))),
    }
}

/// In order, each once.
pub(super) fn checked(
    partitions: impl IntoIterator<Item = impl Into<TopicPartition>>,
) -> Result<Vec<TopicPartition>, Error> {
    let mut partitions: Vec<TopicPartition> = partitions.into_iter().map(Into::into).collect();
    partitions.sort_unstable();
    partitions.dedup();
    partitions.iter().try_for_each(check)?;
    Ok(partitions)
}

pub(crate) fn committable(
    partition: TopicPartition,
    offset: Offset,
) -> Result<(TopicPartition, Offset), Error> {
    check(&partition)?;
    if offset.offset < 0 {
        return Err(usage(format!("the offset {} for {partition} is negative", offset.offset)));
    } else if i16::try_from(offset.metadata.len()).is_err() {
        return Err(usage(format!("the metadata for {partition} is over {} bytes", i16::MAX)));
    }
    Ok((partition, offset))
}
