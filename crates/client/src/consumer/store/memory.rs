use std::sync::Arc;

use parking_lot::Mutex;

use super::{OffsetStore, Offsets, StoreFuture, select};
use crate::TopicPartition;

/// Offsets in memory, which outlast a consumer but not the process. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore(Arc<Mutex<Offsets>>);

impl MemoryStore {
    /// An empty store.
    pub fn new() -> MemoryStore {
        MemoryStore::default()
    }
}

impl OffsetStore for MemoryStore {
    fn load<'a>(&'a self, partitions: &'a [TopicPartition]) -> StoreFuture<'a, Offsets> {
        Box::pin(async move { Ok(select(&self.0.lock(), partitions)) })
    }

    fn save<'a>(&'a self, offsets: &'a Offsets) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            self.0.lock().extend(offsets.clone());
            Ok(())
        })
    }
}
