//! What the whole cluster agrees on: its brokers, topics, partitions and dynamic settings.
//!
//! The controller writes [`Record`]s, and applying them in order yields an [`Image`].

mod batch;
mod broker;
mod image;
mod partition;
pub mod quota;
pub mod record;
mod scram;
#[cfg(test)]
mod tests;
mod topic;

use klamm_protocol::wire::DecodeError;

pub use batch::Batch;
pub use broker::{Broker, Endpoint};
pub use image::Image;
pub use partition::{LogEnd, PartitionState};
pub use record::Record;
pub use scram::{ScramKey, ScramUsers};
pub use topic::{
    CONSUMER_OFFSETS_TOPIC, MAX_TOPIC_NAME_BYTES, METADATA_TOPIC, SHARE_GROUP_STATE_TOPIC,
    TRANSACTION_STATE_TOPIC, Topic, is_internal_topic, validate_topic_name,
};

/// The newest feature level that this release understands, and the one that a new cluster gets.
/// A cluster's level says which records and versions its nodes may write.
pub const FEATURE_LEVEL: i16 = 1;

/// Further than lost metadata can have moved the offset or the producer ids.
pub(crate) const RECOVERY_LEAP: i64 = 1 << 32;

/// Why records cannot be read or applied.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MetadataError {
    #[error(
        "the cluster is at feature level {0}, and this release of Klamm knows only up to \
         {FEATURE_LEVEL}; run a newer release"
    )]
    NewerFeatureLevel(i16),
    #[error(
        "a metadata record of type {kind}, version {version}, is unknown to this release of \
         Klamm; run a newer release"
    )]
    NewerRecord { kind: i16, version: i16 },
    #[error("a metadata record is malformed: {0}")]
    Malformed(String),
    #[error("a metadata record contradicts earlier ones: {0}")]
    Inconsistent(String),
}

impl From<DecodeError> for MetadataError {
    fn from(cause: DecodeError) -> MetadataError {
        MetadataError::Malformed(cause.to_string())
    }
}
