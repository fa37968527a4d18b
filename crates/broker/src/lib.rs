//! The server: sockets, request handlers, the metadata quorum and the partitions of one node.
//!
//! Internal to Klamm: this API may change in any release.

mod host;
#[allow(dead_code, reason = "the node does not start it yet")]
mod quorum;

pub use host::{Clock, Host, Spawner, SystemClock, ThreadPool};
pub use quorum::QuorumError;
