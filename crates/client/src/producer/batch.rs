//! A batch on its way from the accumulator to its end.

use std::sync::Arc;

use klamm_protocol::record::BatchBuilder;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

use super::callbacks::Callbacks;
use super::delivery::Completion;

/// Names a partition without its topic's name, which would be slow to compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    /// The topic's place in the accumulator. It is used again once the topic is forgotten.
    pub(super) slot: usize,
    pub(super) partition: i32,
}

#[derive(Debug)]
pub(super) struct Batch {
    pub(super) records: BatchBuilder,
    pub(super) receipt: Receipt,
}

/// All of a batch but its records. It stays in one piece when they are split.
#[derive(Debug)]
pub(super) struct Receipt {
    /// Rises with each batch of the producer.
    pub(super) id: u64,
    pub(super) key: Key,
    pub(super) created: Instant,
    pub(super) completion: Arc<Completion>,
    pub(super) callbacks: Callbacks,
    /// The size of the records' buffer, which is part of `charge`.
    pub(super) buffer_bytes: usize,
    /// Its share of `buffer.memory`.
    pub(super) charge: OwnedSemaphorePermit,
}

/// A batch whose completion has been decided.
#[derive(Debug)]
pub(super) struct Ended {
    pub(super) receipt: Receipt,
    /// The records' buffer, if nothing else holds it.
    pub(super) buffer: Option<Vec<u8>>,
}
