//! What any task can ask a consumer about offsets and partitions.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_protocol::ApiKey;
use tokio::time::Instant;

use super::commit::load_from_store;
use super::fetch::find_offsets;
use super::group::{Subscription, fetch_committed};
use super::handle::checked;
use super::shared::{Shared, State, closed};
use super::{ConsumerHandle, ConsumerMetrics, Offset};
use crate::cluster::{OffsetQuery, fetch_metadata};
use crate::remedy::retry;
use crate::{Error, ErrorCode, ErrorKind, TopicPartition};

/// The offsets between which a partition can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Watermarks {
    /// The start of the log.
    pub low: i64,
    /// The offset after the last record. Under `read_committed`, the first of the oldest open
    /// transaction.
    pub high: i64,
}

impl ConsumerHandle {
    /// The committed offsets of these partitions, assigned or not. Those without one are left out.
    ///
    /// # Cancel safety
    ///
    /// Cancelling changes nothing.
    pub fn committed<I: IntoIterator<Item = P>, P: Into<TopicPartition>>(
        &self,
        partitions: I,
    ) -> impl Future<Output = Result<BTreeMap<TopicPartition, Offset>, Error>> + Send + use<'_, I, P>
    {
        let partitions = checked(partitions);
        async move {
            let partitions = partitions?;
            if let Some(store) = &self.shared.store {
                return store.load(partitions).await;
            }
            self.on_io_thread(|shared| async move {
                let attempt = || async {
                    let answers = fetch_committed(&shared, &partitions).await?;
                    let answers = answers.into_iter().collect::<Result<Vec<_>, _>>()?;
                    let named = partitions.iter().zip(answers);
                    Ok(named.filter_map(|(name, at)| Some((name.clone(), at?))).collect())
                };
                let patience = shared.config.client.default_api_timeout;
                retry(&shared.links, ApiKey::OffsetFetch, "loading offsets", patience, attempt)
                    .await
            })
            .await
        }
    }

    /// The offset from which the next record of an assigned partition comes. Waits while that is
    /// being looked up.
    ///
    /// # Cancel safety
    ///
    /// Cancelling changes nothing.
    pub async fn position(&self, partition: impl Into<TopicPartition>) -> Result<i64, Error> {
        let (partition, shared) = (partition.into(), &self.shared);
        let known = async {
            load_from_store(shared).await?;
            let look = |state: &mut State| match state.is_closed {
                true => Some(Err(closed())),
                false => state.fetcher.position(&partition).transpose(),
            };
            shared.until(look).await
        };
        let known = shared.core.timeout(shared.config.client.default_api_timeout, known).await;
        known.unwrap_or_else(|| {
            let last = shared.core.metadata.trouble_with(partition.topic());
            let last = last.or_else(|| shared.lock().last_obstacle.clone());
            Err(Error::timeout(format_args!("finding the position in {partition}"), last.as_ref()))
        })
    }

    /// As [`position`](Self::position), as an offset to commit, and without waiting. None while it
    /// is being looked up, or if the partition is not assigned.
    pub fn known_position(&self, partition: impl Into<TopicPartition>) -> Option<Offset> {
        let partition = partition.into();
        self.shared.lock().fetcher.known_position(&partition)
    }

    /// How many offsets lie between an assigned partition's position and its end, as of the last
    /// fetch. None until there has been one.
    pub fn lag(&self, partition: impl Into<TopicPartition>) -> Option<i64> {
        let partition = partition.into();
        self.shared.lock().fetcher.lag(&partition)
    }

    /// Asks the leader where any partition starts and ends.
    ///
    /// # Cancel safety
    ///
    /// Cancelling changes nothing.
    pub async fn watermarks(
        &self,
        partition: impl Into<TopicPartition>,
    ) -> Result<Watermarks, Error> {
        let partition = partition.into();
        let low = self.find(partition.clone(), OffsetQuery::Earliest).await?;
        let high = self.find(partition.clone(), OffsetQuery::Latest).await?;
        low.zip(high).map(|(low, high)| Watermarks { low, high }).ok_or_else(|| {
            Error::new(ErrorKind::Protocol, format!("the leader of {partition} gave no offset"))
        })
    }

    /// The offset of the first record of any partition whose timestamp is at least this, in
    /// milliseconds since 1970.
    ///
    /// # Cancel safety
    ///
    /// Cancelling changes nothing.
    pub async fn offset_for_time(
        &self,
        partition: impl Into<TopicPartition>,
        timestamp: i64,
    ) -> Result<Option<i64>, Error> {
        self.find(partition.into(), OffsetQuery::Time(timestamp)).await
    }

    async fn find(
        &self,
        partition: TopicPartition,
        query: OffsetQuery,
    ) -> Result<Option<i64>, Error> {
        let queries = checked([partition])?.into_iter().map(|name| (name, query)).collect();
        self.on_io_thread(|shared| async move {
            let patience = shared.config.client.default_api_timeout;
            let (_, found) =
                find_offsets(&shared, &queries, patience).await.pop_first().expect("one was asked");
            Ok(found?.map(|found| found.offset.0))
        })
        .await
    }

    /// Asks the cluster for a topic's partitions. It never creates the topic.
    ///
    /// # Cancel safety
    ///
    /// Cancelling changes nothing.
    pub async fn partitions(&self, topic: &str) -> Result<Vec<TopicPartition>, Error> {
        Subscription::check_topic(topic)?;
        let topics = [Arc::<str>::from(topic)];
        self.on_io_thread(|shared| async move {
            let (topic, patience) = (&topics[0], shared.config.client.default_api_timeout);
            let what = format!("looking up topic {topic:?}");
            let attempt = || async {
                let cluster =
                    fetch_metadata(&shared.links, &shared.core.metadata, Some(&topics)).await?;
                let missing = ErrorCode::UNKNOWN_TOPIC_OR_PARTITION;
                match cluster.answer(topic).unwrap_or(Err(missing)) {
                    Ok(found) => Ok(Ok(found.clone())),
                    Err(code) if code == missing => Ok(Err(Error::refused(&what, code, None))),
                    Err(code) => Err(Error::refused(&what, code, None)),
                }
            };
            let found = retry(&shared.links, ApiKey::Metadata, &what, patience, attempt).await??;
            let numbers = found.partitions().iter().map(|partition| partition.partition());
            Ok(numbers.map(|number| TopicPartition::new(topic.clone(), number)).collect())
        })
        .await
    }

    /// Its fetches, commits, buffer and lag.
    pub fn metrics(&self) -> ConsumerMetrics {
        self.shared.lock().metrics(Instant::now())
    }

    async fn on_io_thread<T: Send + 'static, F>(
        &self,
        work: impl FnOnce(Arc<Shared>) -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        if self.shared.lock().is_closed {
            return Err(closed());
        }
        self.shared.core.run(work(self.shared.clone())).await
    }
}
