//! Kafka's producer, consumer and admin client.
//!
//! Use it through the `klamm` crate, which re-exports all that is promised.

#![warn(missing_docs)]

pub mod consumer;
pub mod config;
mod error;
mod topic_partition;

pub use error::{BoxError, Error, ErrorKind};
pub use klamm_protocol::ErrorCode;
pub use topic_partition::TopicPartition;
