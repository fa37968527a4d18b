//! The server: sockets, request handlers, replication and the partitions of one node.
//!
//! Internal to Klamm: this API may change in any release.

mod access;
mod broker;
mod brokers;
mod coordinator;
mod error;
mod groups;
mod handlers;
mod listeners;
mod monitor;
mod node;
mod partition;
mod quotas;
mod reconcile;
mod registration;
mod replication;
mod security;
mod server;
mod startup;
mod storage;
mod threads;
mod transactions;
mod view;

pub use broker::Broker;
pub use error::{Failure, StartError};
pub use klamm_node::{Clock, Host, Spawner, SystemClock, ThreadPool};
pub use klamm_quorum::QuorumError;
pub use listeners::{Listening, listen_options};
pub use threads::Threads;
