//! The server: sockets, request handlers, the metadata quorum and the partitions of one node.
//!
//! Internal to Klamm: this API may change in any release.

mod host;

pub use host::{Clock, Host, Spawner, SystemClock, ThreadPool};
