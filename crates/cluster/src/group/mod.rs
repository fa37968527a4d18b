//! Consumer groups: who belongs to them, and what they have committed.
//!
//! One [`Coordinator`] looks after the groups of one partition of `__consumer_offsets`. Each call
//! changes its state at once and returns an [`Outcome`]. Whoever drives it appends the records in
//! order, and releases the replies once everything appended so far is committed. If an append
//! fails, the coordinator is ahead of its log: drop it, and load a new one.
//!
//! A group's members speak the classic protocol (`membership`), or the consumer protocol
//! (`consumer`), which serves classic members too while a group moves from one to the other.

mod admin;
mod answers;
mod commit;
mod config;
mod consumer;
mod coordinator;
mod fan_out;
mod fetch;
mod join;
pub mod limits;
mod load;
mod member;
mod members;
mod membership;
mod offsets;
mod pending;
mod records;
mod request;
mod roster;
mod session;
mod step;
#[cfg(test)]
mod tests;
mod transactional;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::{PartitionIndex, Timestamp};

pub use crate::stored::ReplayError;
pub use config::GroupConfig;
pub use consumer::{Assignor, ConsumerConfig, MigrationPolicy, Timing};
pub use coordinator::Coordinator;
pub use fan_out::{
    DescribedConsumerGroups, FetchedOffsets, merge_delete_groups, merge_describe_groups,
    merge_list_groups, merge_offset_fetch, split_consumer_describe, split_delete_groups,
    split_describe_groups, split_offset_fetch,
};
pub use request::{GroupRequest, GroupResponse};

/// The time, on both clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Now {
    /// Stamps records and expires offsets.
    pub wall: Timestamp,
    /// Since any fixed moment. Sessions run on it, so that setting the clock evicts nobody.
    pub monotonic: Duration,
}

/// The driver's number for a request. Each is answered exactly once, perhaps by a later call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub u64);

/// Who sent a request, and in which version.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    pub version: i16,
    pub client_id: String,
    /// As DescribeGroups shows it, such as `/127.0.0.1`.
    pub client_host: String,
    pub topics: VisibleTopics,
}

/// The topics that a caller may describe: by default, all. Its regular expression matches no others.
#[derive(Clone, Default)]
pub struct VisibleTopics(Option<Arc<TopicPredicate>>);

type TopicPredicate = dyn Fn(&str) -> bool + Send + Sync;

impl VisibleTopics {
    /// Those whose names `allows` accepts.
    pub fn only(allows: impl Fn(&str) -> bool + Send + Sync + 'static) -> VisibleTopics {
        VisibleTopics(Some(Arc::new(allows)))
    }

    pub fn contains(&self, topic: &str) -> bool {
        self.0.as_ref().is_none_or(|allows| allows(topic))
    }
}

impl fmt::Debug for VisibleTopics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "some topics" } else { "all topics" })
    }
}

/// What the driver must do after a call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Outcome {
    /// Keys and values to append in order; no value means a tombstone. Each fits in a batch, and
    /// those of one offset commit fit together.
    pub records: Vec<(Bytes, Option<Bytes>)>,
    pub replies: Vec<(Ticket, GroupResponse)>,
}

/// The partition of `__consumer_offsets` that holds a group, out of `partitions`, which is not 0.
pub fn partition_for(group_id: &str, partitions: usize) -> PartitionIndex {
    let hash = group_id
        .encode_utf16()
        .fold(0i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    // The one hash without an absolute value counts as 0 in Kafka.
    PartitionIndex((hash.checked_abs().unwrap_or(0) as usize % partitions) as i32)
}
