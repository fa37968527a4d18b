//! Offsets that are kept outside Kafka.

mod calls;
mod file;
mod format;
mod memory;
mod offset;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;

pub(super) use calls::StoreCalls;
pub use file::FileStore;
pub use memory::MemoryStore;
pub use offset::Offset;

use crate::{BoxError, TopicPartition};

/// What the methods of an [`OffsetStore`] return: write `Box::pin(async move { ... })`.
pub type StoreFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T, BoxError>> + Send + 'a>>;

/// A place where a consumer keeps its offsets, such as the database that it writes its results to.
///
/// A consumer makes one call at a time.
pub trait OffsetStore: Send + Sync + 'static {
    /// The saved offsets of these partitions. Those that have none are left out.
    ///
    /// # Cancel safety
    ///
    /// The future may be dropped at any point, which must change nothing.
    fn load<'a>(
        &'a self,
        partitions: &'a [TopicPartition],
    ) -> StoreFuture<'a, BTreeMap<TopicPartition, Offset>>;

    /// Saves these offsets, even lower ones than before, and keeps those of other partitions.
    ///
    /// # Cancel safety
    ///
    /// The future may be dropped at any point. The offsets may then be saved or not, but must never
    /// replace those of a later call.
    fn save<'a>(&'a self, offsets: &'a BTreeMap<TopicPartition, Offset>) -> StoreFuture<'a, ()>;
}

impl<S: OffsetStore + ?Sized> OffsetStore for Arc<S> {
    fn load<'a>(
        &'a self,
        partitions: &'a [TopicPartition],
    ) -> StoreFuture<'a, BTreeMap<TopicPartition, Offset>> {
        S::load(self, partitions)
    }

    fn save<'a>(&'a self, offsets: &'a BTreeMap<TopicPartition, Offset>) -> StoreFuture<'a, ()> {
        S::save(self, offsets)
    }
}

type Offsets = BTreeMap<TopicPartition, Offset>;

fn select(offsets: &Offsets, partitions: &[TopicPartition]) -> Offsets {
    partitions.iter().filter_map(|p| Some((p.clone(), offsets.get(p)?.clone()))).collect()
}
