//! Transactions: which producer owns each transactional id, and how its transaction stands.
//!
//! One [`Coordinator`] looks after the ids of one partition of `__transaction_state`. As with groups,
//! each call changes its state at once and adds to an [`Outcome`]. Whoever drives it appends the
//! records in order, and lets the effects happen once everything appended so far is committed.
//!
//! | State | Means | Next |
//! |---|---|---|
//! | Empty | A producer has the id, and has begun nothing | Ongoing |
//! | Ongoing | It may write to the listed partitions | PrepareCommit, PrepareAbort |
//! | PrepareCommit, PrepareAbort | The end is decided, and markers are on their way | The same, Complete |
//! | CompleteCommit, CompleteAbort | Every partition has its marker | Ongoing, Empty |

mod admin;
mod coordinator;
mod entry;
mod records;
mod request;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::ProducerId;
use klamm_protocol::record::Marker;

pub use admin::Filter;
pub use coordinator::Coordinator;
pub use request::{Answer, Ask, Response};

/// Transactional ids in one partition of `__transaction_state`. One more gets POLICY_VIOLATION.
pub const MAX_IDS: usize = 100_000;

/// The last epoch that a producer is given. The one after it is left for fencing.
pub const LAST_EPOCH: i16 = i16::MAX - 1;

/// The indexes of partitions, by topic.
pub type Partitions = BTreeMap<String, BTreeSet<i32>>;

/// One life of a producer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Producer {
    pub id: ProducerId,
    pub epoch: i16,
}

/// The generation of the protocol that a request belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    /// The producer adds partitions itself, and keeps its epoch from one transaction to the next.
    First,
    /// Transaction version 2 (KIP-890): leaders add partitions, and each ending raises the epoch.
    Second,
}

/// The settings that a coordinator goes by.
#[derive(Clone, Copy, Debug)]
pub struct TransactionConfig {
    pub max_timeout: Duration,
    pub id_expiration: Duration,
    pub expiration_check_interval: Duration,
    /// How long a request waits for the previous transaction's markers.
    pub max_wait: Duration,
    /// Bounds an id together with its transaction's partitions, since they are one record.
    pub max_batch_bytes: usize,
    /// The leader epoch of its partition, which its markers carry.
    pub epoch: i32,
}

/// A decided transaction, whose partitions need their markers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ending {
    pub id: String,
    pub marker: Marker,
    pub generation: Generation,
    pub partitions: Partitions,
}

/// What may happen once the records before it are committed. A `T` stands for whoever asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect<T> {
    Reply(T, Response),
    /// Write the markers until all are committed, and then call [`Coordinator::marked`].
    Mark(Ending),
}

/// What the driver must do after one or more calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome<T> {
    /// Keys and values to append in order; no value means a tombstone. Each fits in a batch.
    pub records: Vec<(Bytes, Option<Bytes>)>,
    pub effects: Vec<Effect<T>>,
}

impl<T> Default for Outcome<T> {
    fn default() -> Outcome<T> {
        Outcome { records: Vec::new(), effects: Vec::new() }
    }
}
