//! The cluster's brokers, and their log directories.

use std::sync::Arc;

use klamm_protocol::messages::DescribeLogDirsRequest;
use klamm_protocol::messages::describe_log_dirs::DescribeLogDirsResult;
use klamm_protocol::{ApiKey, ErrorCode};

use super::operation::{Answers, Operation, Response, Route, accepted};
use super::{Admin, Results};
use crate::cluster::fetch_metadata;
use crate::remedy::retry;
use crate::{Cluster, Error, TopicPartition};

/// One of a broker's log directories.
#[derive(Clone, Debug)]
pub struct LogDir {
    path: String,
    error: Option<Error>,
    total_bytes: Option<u64>,
    usable_bytes: Option<u64>,
    is_cordoned: bool,
    replicas: Vec<Replica>,
}

impl LogDir {
    /// Its path on the broker's machine.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Why it cannot be used, such as `KAFKA_STORAGE_ERROR` after its disk failed.
    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }

    /// The size of its volume. Older brokers do not tell.
    pub fn total_bytes(&self) -> Option<u64> {
        self.total_bytes
    }

    /// The space left on its volume. Older brokers do not tell.
    pub fn usable_bytes(&self) -> Option<u64> {
        self.usable_bytes
    }

    /// Whether it is closed to new replicas.
    pub fn is_cordoned(&self) -> bool {
        self.is_cordoned
    }

    /// What it holds, in the order of partitions.
    pub fn replicas(&self) -> &[Replica] {
        &self.replicas
    }
}

/// A partition's copy in a [`LogDir`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replica {
    partition: TopicPartition,
    size_bytes: u64,
    offset_lag: Option<i64>,
    is_future: bool,
}

impl Replica {
    /// What it is a copy of.
    pub fn topic_partition(&self) -> &TopicPartition {
        &self.partition
    }

    /// The size of its segments.
    pub fn size_bytes(&self) -> u64 {
        self.size_bytes
    }

    /// How far it is behind the high watermark or, if it is a future one, behind the current one.
    pub fn offset_lag(&self) -> Option<i64> {
        self.offset_lag
    }

    /// Whether it is being filled to replace the copy in another of the broker's directories.
    pub fn is_future(&self) -> bool {
        self.is_future
    }
}

impl Admin {
    /// The cluster's id and its running brokers, without any topics.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn describe_cluster(&self) -> Result<Cluster, Error> {
        self.cluster("describing the cluster", Some(&[])).await
    }

    /// The log directories of the brokers with these ids, in the order of their paths.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn describe_log_dirs(
        &self,
        brokers: impl IntoIterator<Item = i32>,
    ) -> Results<i32, Vec<LogDir>> {
        self.perform(DescribeLogDirs, Vec::from_iter(brokers)).await
    }

    /// Fresh metadata, with these topics or with all.
    pub(super) async fn cluster(
        &self,
        what: &'static str,
        topics: Option<&'static [Arc<str>]>,
    ) -> Result<Cluster, Error> {
        let Admin { core, links, timeout, .. } = self.clone();
        let work = async move {
            let ask = || fetch_metadata(&links, &core.metadata, topics);
            retry(&links, ApiKey::Metadata, what, timeout, ask).await
        };
        self.core.run(work).await
    }
}

struct DescribeLogDirs;

impl Operation for DescribeLogDirs {
    type Item = i32;
    type Key = i32;
    type Output = Vec<LogDir>;
    type Request = DescribeLogDirsRequest;

    const ONE_AT_A_TIME: bool = true;

    fn key(broker: &i32) -> i32 {
        *broker
    }

    fn what(&self, broker: &i32) -> String {
        format!("describing the log directories of broker {broker}")
    }

    fn check(&self, _: &i32) -> Result<(), &'static str> {
        Ok(())
    }

    fn route(&self, broker: &i32) -> Route<'_> {
        Route::Broker(*broker)
    }

    fn request(&self, _: &[&i32], _: i32) -> DescribeLogDirsRequest {
        DescribeLogDirsRequest { topics: None }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, brokers: &[&i32], response: Response<Self>) -> Answers<Self> {
        accepted(response.error_code, None)?;
        if response.results.is_empty() {
            // Before version 3 had a code for it, this was how a broker refused.
            accepted(ErrorCode::CLUSTER_AUTHORIZATION_FAILED, None)?;
        }
        let mut dirs = Vec::from_iter(response.results.into_iter().map(log_dir));
        dirs.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(vec![(*brokers[0], Ok(dirs))])
    }
}

fn log_dir(wire: DescribeLogDirsResult) -> LogDir {
    let mut replicas = Vec::new();
    for topic in wire.topics {
        let name = Arc::<str>::from(topic.name);
        replicas.extend(topic.partitions.into_iter().map(|replica| Replica {
            partition: TopicPartition::new(name.clone(), replica.partition_index),
            size_bytes: u64::try_from(replica.partition_size).unwrap_or(0),
            offset_lag: Some(replica.offset_lag).filter(|&lag| lag >= 0),
            is_future: replica.is_future_key,
        }));
    }
    replicas.sort_by(|a, b| a.partition.cmp(&b.partition));
    let what = format!("reading log directory {:?}", wire.log_dir);
    LogDir {
        path: wire.log_dir,
        error: wire.error_code.is_error().then(|| Error::refused(what, wire.error_code, None)),
        total_bytes: u64::try_from(wire.total_bytes).ok(),
        usable_bytes: u64::try_from(wire.usable_bytes).ok(),
        is_cordoned: wire.is_cordoned,
        replicas,
    }
}
