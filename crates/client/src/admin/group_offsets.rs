//! The offsets that groups have committed.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::offset_commit::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_protocol::messages::offset_delete::{
    OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};
use klamm_protocol::messages::{OffsetCommitRequest, OffsetDeleteRequest, OffsetFetchRequest};

use super::operation::{Answers, Operation, Response, Route, accepted, by_topic, fits};
use super::{Admin, Results, owned};
use crate::TopicPartition;
use crate::consumer::Offset;

impl Admin {
    /// All that each group has committed. A group that does not exist has no offsets.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn list_group_offsets(
        &self,
        groups: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Results<String, BTreeMap<TopicPartition, Offset>> {
        self.perform(List, owned(groups)).await
    }

    /// Commits offsets for a group, which is created if need be. While the group has members, this
    /// is refused with `UNKNOWN_MEMBER_ID`.
    ///
    /// # Cancel safety
    ///
    /// Cancelling stops further attempts, but any of the offsets may still be committed.
    pub async fn alter_group_offsets(
        &self,
        group: impl AsRef<str>,
        offsets: impl IntoIterator<Item = (impl Into<TopicPartition>, impl Into<Offset>)>,
    ) -> Results<TopicPartition, ()> {
        let items = offsets.into_iter().map(|(p, offset)| (p.into(), offset.into())).collect();
        self.perform(Alter(group.as_ref().to_owned()), items).await
    }

    /// Forgets a group's offsets. Those of a topic that its members subscribe to are refused with
    /// `GROUP_SUBSCRIBED_TO_TOPIC`.
    ///
    /// # Cancel safety
    ///
    /// Cancelling stops further attempts, but any of the offsets may still be deleted.
    pub async fn delete_group_offsets(
        &self,
        group: impl AsRef<str>,
        partitions: impl IntoIterator<Item = impl Into<TopicPartition>>,
    ) -> Results<TopicPartition, ()> {
        let items = partitions.into_iter().map(Into::into).collect();
        self.perform(Delete(group.as_ref().to_owned()), items).await
    }
}

struct List;

impl Operation for List {
    type Item = String;
    type Key = String;
    type Output = BTreeMap<TopicPartition, Offset>;
    type Request = OffsetFetchRequest;

    /// Every supported broker speaks this one, which asks about one group.
    const MAX_VERSION: i16 = 7;
    const ONE_AT_A_TIME: bool = true;

    fn key(group: &String) -> String {
        group.clone()
    }

    fn what(&self, group: &String) -> String {
        format!("listing the offsets of group {group:?}")
    }

    fn check(&self, group: &String) -> Result<(), &'static str> {
        fits(group)
    }

    fn route<'a>(&self, group: &'a String) -> Route<'a> {
        Route::Coordinator(group)
    }

    fn request(&self, groups: &[&String], _: i32) -> OffsetFetchRequest {
        OffsetFetchRequest { group_id: groups[0].clone(), topics: None, ..Default::default() }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, groups: &[&String], response: Response<Self>) -> Answers<Self> {
        accepted(response.error_code, None)?;
        let mut offsets = BTreeMap::new();
        for topic in response.topics {
            let name = Arc::<str>::from(topic.name);
            for found in topic.partitions {
                let partition = TopicPartition::new(name.clone(), found.partition_index);
                accepted(found.error_code, Some(format!("for {partition}")))?;
                if found.committed_offset >= 0 {
                    let offset = Offset::new(found.committed_offset)
                        .with_leader_epoch(found.committed_leader_epoch)
                        .with_metadata(found.metadata.unwrap_or_default());
                    offsets.insert(partition, offset);
                }
            }
        }
        Ok(vec![(groups[0].clone(), Ok(offsets))])
    }
}

struct Alter(String);

impl Operation for Alter {
    type Item = (TopicPartition, Offset);
    type Key = TopicPartition;
    type Output = ();
    type Request = OffsetCommitRequest;

    /// Later ones name topics by id.
    const MAX_VERSION: i16 = 9;

    fn key((partition, _): &Self::Item) -> TopicPartition {
        partition.clone()
    }

    fn what(&self, partition: &TopicPartition) -> String {
        format!("setting the offset of group {:?} for {partition}", self.0)
    }

    fn check(&self, (partition, offset): &Self::Item) -> Result<(), &'static str> {
        if offset.offset() < 0 {
            return Err("the offset is negative");
        }
        fits(&self.0).and(fits(partition.topic())).and(fits(offset.metadata()))
    }

    fn route(&self, _: &Self::Item) -> Route<'_> {
        Route::Coordinator(&self.0)
    }

    fn request(&self, items: &[&Self::Item], _: i32) -> OffsetCommitRequest {
        let entry = |(partition, offset): &Self::Item| OffsetCommitRequestPartition {
            partition_index: partition.partition,
            committed_offset: offset.offset(),
            committed_leader_epoch: offset.leader_epoch().unwrap_or(-1),
            committed_metadata: Some(offset.metadata().to_owned()),
        };
        let topic =
            |name, partitions| OffsetCommitRequestTopic { name, partitions, ..Default::default() };
        let topics = by_topic(items, |item| &item.0, entry, topic);
        OffsetCommitRequest { group_id: self.0.clone(), topics, ..Default::default() }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, _: &[&Self::Item], response: Response<Self>) -> Answers<Self> {
        let mut answers = Vec::new();
        for topic in response.topics {
            let name = Arc::<str>::from(topic.name);
            answers.extend(topic.partitions.into_iter().map(|p| {
                let hint = (p.error_code == ErrorCode::UNKNOWN_MEMBER_ID)
                    .then(|| "the group has members, which must stop first".to_owned());
                (TopicPartition::new(name.clone(), p.partition_index), accepted(p.error_code, hint))
            }));
        }
        Ok(answers)
    }
}

struct Delete(String);

impl Operation for Delete {
    type Item = TopicPartition;
    type Key = TopicPartition;
    type Output = ();
    type Request = OffsetDeleteRequest;

    fn key(partition: &TopicPartition) -> TopicPartition {
        partition.clone()
    }

    fn what(&self, partition: &TopicPartition) -> String {
        format!("deleting the offset of group {:?} for {partition}", self.0)
    }

    fn check(&self, partition: &TopicPartition) -> Result<(), &'static str> {
        fits(&self.0).and(fits(partition.topic()))
    }

    fn route(&self, _: &TopicPartition) -> Route<'_> {
        Route::Coordinator(&self.0)
    }

    fn request(&self, partitions: &[&TopicPartition], _: i32) -> OffsetDeleteRequest {
        let entry =
            |p: &TopicPartition| OffsetDeleteRequestPartition { partition_index: p.partition };
        let topic = |name, partitions| OffsetDeleteRequestTopic { name, partitions };
        let topics = by_topic(partitions, |partition| partition, entry, topic);
        OffsetDeleteRequest { group_id: self.0.clone(), topics }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, _: &[&TopicPartition], response: Response<Self>) -> Answers<Self> {
        accepted(response.error_code, None)?;
        let mut answers = Vec::new();
        for topic in response.topics {
            let name = Arc::<str>::from(topic.name);
            answers.extend(topic.partitions.into_iter().map(|p| {
                (TopicPartition::new(name.clone(), p.partition_index), accepted(p.error_code, None))
            }));
        }
        Ok(answers)
    }
}
