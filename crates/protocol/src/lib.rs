//! Kafka's bytes: messages, error codes, record batches and compression. No I/O.
//!
//! Internal to Klamm: this API may change in any release.

pub mod config_resource;
mod error_code;
mod frame;
mod ids;
pub mod messages;
pub mod record;
#[cfg(test)]
mod tests;
pub mod wire;

pub use error_code::{ErrorCode, Refusal};
pub use frame::{HeaderError, Request, RequestHeader, decode_response};
pub use ids::{
    LeaderEpoch, NodeId, Offset, ParseUuidError, PartitionIndex, ProducerId, Timestamp, Uuid,
};
pub use messages::ApiKey;
