//! The server: sockets, request handlers, the metadata quorum and the partitions of one node.
//!
//! Internal to Klamm: this API may change in any release.

mod broker;
mod error;
mod groups;
mod handlers;
mod host;
mod listeners;
mod node;
mod partition;
mod quorum;
mod reconcile;
mod server;
mod startup;
mod storage;
mod tasks;
mod threads;
mod throttle;
mod view;

pub use broker::Broker;
pub use error::{Failure, StartError};
pub use host::{Clock, Host, Spawner, SystemClock, ThreadPool};
pub use listeners::Listening;
pub use quorum::QuorumError;
pub use threads::Threads;
