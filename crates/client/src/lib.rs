//! Kafka's producer, consumer and admin client.
//!
//! Use it through the `klamm` crate, which re-exports all that is promised.

#![warn(missing_docs)]

pub mod admin;
mod blocking;
mod client;
mod cluster;
pub mod config;
pub mod consumer;
mod error;
mod headers;
mod metrics;
mod net;
pub mod producer;
mod remedy;
mod security;
pub mod serialization;
mod shared;
mod topic_partition;

pub use blocking::Blocking;
pub use client::{Client, ClientBuilder};
pub use cluster::{BrokerMetadata, Cluster, PartitionMetadata, TopicMetadata};
pub use error::{BoxError, Error, ErrorKind};
pub use headers::{Header, Headers};
pub use klamm_protocol::ErrorCode;
pub use metrics::{ClientMetrics, Summary};
pub use security::BearerToken;
pub use topic_partition::TopicPartition;

/// Stands in for "never", which an `Instant` cannot hold. Longer spans are cut to it.
const FOREVER: std::time::Duration = std::time::Duration::from_hours(10 * 365 * 24);
