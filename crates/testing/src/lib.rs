//! A real Kafka cluster inside a test.
//!
//! Use it as `klamm::testing`, which re-exports all that is promised.

#![warn(missing_docs)]

mod cluster;
mod disk;
mod error;
mod faults;
mod inspect;
mod node;
mod port;
mod relay;
mod settings;
mod supervisor;

pub use cluster::{TestCluster, TestClusterBuilder};
pub use error::ClusterError;
pub use faults::{Api, Requests, Rule};
