//! Kafka's bytes: messages, error codes, record batches and compression. No I/O.
//!
//! Internal to Klamm: this API may change in any release.

mod ids;

pub use ids::{
    LeaderEpoch, NodeId, Offset, ParseUuidError, PartitionIndex, ProducerId, Timestamp, Uuid,
};
