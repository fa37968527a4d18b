//! A consumer's calls to its offset store, one at a time and in order.
//!
//! A cancelled `recv` keeps its call half-way, with nobody to poll it. That call may hold the store's
//! lock, or have older offsets still to write, so whoever comes later runs it to its end first.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, WeakShared};
use parking_lot::Mutex;

use super::{OffsetStore, Offsets};
use crate::{BoxError, Error, ErrorKind, TopicPartition};

type Call = BoxFuture<'static, Result<Offsets, Error>>;

pub(crate) struct StoreCalls {
    store: Arc<dyn OffsetStore>,
    /// Oldest first. A call is gone once nobody waits for it.
    calls: Mutex<Vec<WeakShared<Call>>>,
}

impl StoreCalls {
    pub(crate) fn new(store: impl OffsetStore) -> StoreCalls {
        StoreCalls { store: Arc::new(store), calls: Mutex::default() }
    }

    pub(crate) fn load(&self, partitions: Vec<TopicPartition>) -> Call {
        let store = self.store.clone();
        self.enqueue(Box::pin(async move { store.load(&partitions).await.map_err(failed) }))
    }

    /// Takes its place in the order at once. Gives the offsets back.
    pub(crate) fn save(&self, offsets: Offsets) -> Call {
        let store = self.store.clone();
        self.enqueue(Box::pin(async move {
            store.save(&offsets).await.map_err(failed)?;
            Ok(offsets)
        }))
    }

    fn enqueue(&self, call: Call) -> Call {
        let (call, mut calls) = (call.shared(), self.calls.lock());
        calls.retain(|call| call.upgrade().is_some());
        let earlier = calls.clone();
        calls.extend(call.downgrade());
        Box::pin(async move {
            for other in earlier {
                if let Some(other) = other.upgrade() {
                    // Its outcome is for its own caller.
                    drop(other.await);
                }
            }
            call.await
        })
    }
}

fn failed(cause: BoxError) -> Error {
    Error::caused(ErrorKind::Application, format!("the offset store failed: {cause}"), cause)
}
