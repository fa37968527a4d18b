//! Where a partition's records start and end, and deleting the oldest.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use klamm_protocol::messages::DeleteRecordsRequest;
use klamm_protocol::messages::delete_records::{DeleteRecordsPartition, DeleteRecordsTopic};

use super::operation::{Answers, Operation, Response, Route, accepted, by_topic, fits};
use super::{Admin, Results};
use crate::TopicPartition;
use crate::cluster::{FoundOffset, OffsetQuery, list_offsets};
use crate::config::IsolationLevel;

/// Which offset of a partition to look up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OffsetSpec {
    /// That of the oldest record, or the end if there is none.
    Earliest,
    /// The one after the last record that can be read.
    Latest,
    /// That of the record with the greatest timestamp. Needs Kafka 3.0.
    MaxTimestamp,
    /// That of the first record whose timestamp is at least this, in milliseconds since 1970.
    Timestamp(i64),
    /// That of the oldest record on the leader's own disk, under tiered storage. Needs Kafka 3.5.
    EarliestLocal,
    /// That of the newest record in remote storage. Needs Kafka 3.9.
    LatestTiered,
    /// That of the oldest record that has yet to go to remote storage. Needs Kafka 4.2.
    EarliestPendingUpload,
}

/// An offset that was looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListedOffset(FoundOffset);

impl ListedOffset {
    /// The offset.
    pub fn offset(&self) -> i64 {
        self.0.offset.0
    }

    /// The record's timestamp, if it was looked up by time.
    pub fn timestamp(&self) -> Option<i64> {
        self.0.timestamp.map(|timestamp| timestamp.0)
    }

    /// The leader epoch at that offset, if the broker knows it.
    pub fn leader_epoch(&self) -> Option<i32> {
        self.0.leader_epoch.map(|epoch| epoch.0)
    }
}

/// How far to delete a partition's records. An `i64` converts to an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeleteBefore {
    /// Up to this offset, whose record stays.
    Offset(i64),
    /// Up to the high watermark: all that can be read.
    End,
}

impl From<i64> for DeleteBefore {
    fn from(offset: i64) -> DeleteBefore {
        DeleteBefore::Offset(offset)
    }
}

impl Admin {
    /// Looks up offsets, as a reader at `isolation` would see them. A partition may be asked about
    /// more than once. The value is `None` where there is no such record.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn list_offsets(
        &self,
        partitions: impl IntoIterator<Item = (impl Into<TopicPartition>, OffsetSpec)>,
        isolation: IsolationLevel,
    ) -> Results<TopicPartition, Option<ListedOffset>> {
        // A request may name a partition once, so its nth question goes into the nth look-up.
        let mut look_ups = Vec::<BTreeMap<TopicPartition, OffsetQuery>>::new();
        let mut asked = Vec::new();
        for (partition, spec) in partitions {
            let partition = partition.into();
            let query = match spec {
                OffsetSpec::Earliest => OffsetQuery::Earliest,
                OffsetSpec::Latest => OffsetQuery::Latest,
                OffsetSpec::MaxTimestamp => OffsetQuery::MaxTimestamp,
                OffsetSpec::Timestamp(time) => OffsetQuery::Time(time),
                OffsetSpec::EarliestLocal => OffsetQuery::EarliestLocal,
                OffsetSpec::LatestTiered => OffsetQuery::LatestTiered,
                OffsetSpec::EarliestPendingUpload => OffsetQuery::EarliestPendingUpload,
            };
            let nth = look_ups.partition_point(|queries| queries.contains_key(&partition));
            look_ups.resize_with(look_ups.len().max(nth + 1), BTreeMap::new);
            look_ups[nth].insert(partition.clone(), query);
            asked.push((partition, nth));
        }
        let Admin { core, links, timeout, .. } = self.clone();
        let committed = isolation == IsolationLevel::ReadCommitted;
        let work = async move {
            let mut asking = Vec::new();
            for queries in &look_ups {
                asking.push(list_offsets(&links, &core.metadata, queries, committed, timeout));
            }
            join_all(asking).await
        };
        let mut answers = self.core.run(work).await;
        let results = asked.into_iter().map(|(partition, nth)| {
            let answer = answers[nth].remove(&partition).expect("every partition gets an answer");
            (partition, answer.map(|found| found.map(ListedOffset)))
        });
        Results(results.collect())
    }

    /// Deletes the oldest records of partitions, and gives the offset at which each now starts.
    ///
    /// # Cancel safety
    ///
    /// Cancelling stops further attempts, but any of the records may still be deleted.
    pub async fn delete_records(
        &self,
        partitions: impl IntoIterator<Item = (impl Into<TopicPartition>, impl Into<DeleteBefore>)>,
    ) -> Results<TopicPartition, i64> {
        let items = partitions.into_iter().map(|(p, before)| (p.into(), before.into())).collect();
        self.perform(Delete, items).await
    }
}

struct Delete;

impl Operation for Delete {
    type Item = (TopicPartition, DeleteBefore);
    type Key = TopicPartition;
    type Output = i64;
    type Request = DeleteRecordsRequest;

    fn key((partition, _): &Self::Item) -> TopicPartition {
        partition.clone()
    }

    fn what(&self, partition: &TopicPartition) -> String {
        format!("deleting records of {partition}")
    }

    fn check(&self, (partition, before): &Self::Item) -> Result<(), &'static str> {
        match before {
            // To a broker -1 means everything, which a slip in arithmetic must not ask for.
            DeleteBefore::Offset(..0) => Err("the offset is negative"),
            _ => fits(partition.topic()),
        }
    }

    fn route<'a>(&self, (partition, _): &'a Self::Item) -> Route<'a> {
        Route::Leader(partition)
    }

    fn request(&self, items: &[&Self::Item], timeout_ms: i32) -> DeleteRecordsRequest {
        let entry = |(partition, before): &Self::Item| DeleteRecordsPartition {
            partition_index: partition.partition,
            offset: match before {
                DeleteBefore::Offset(offset) => *offset,
                DeleteBefore::End => -1,
            },
        };
        let topic = |name, partitions| DeleteRecordsTopic { name, partitions };
        DeleteRecordsRequest { topics: by_topic(items, |item| &item.0, entry, topic), timeout_ms }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, _: &[&Self::Item], response: Response<Self>) -> Answers<Self> {
        let mut answers = Vec::new();
        for topic in response.topics {
            let name = Arc::<str>::from(topic.name);
            answers.extend(topic.partitions.into_iter().map(|p| {
                let start = accepted(p.error_code, None).map(|()| p.low_watermark);
                (TopicPartition::new(name.clone(), p.partition_index), start)
            }));
        }
        Ok(answers)
    }
}
