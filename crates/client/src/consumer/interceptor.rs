//! The application's code that sees every record and commit.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;

use super::{ConsumerRecord, Offset};
use crate::{BoxError, TopicPartition};

/// Sees each record before the application does, and hears of each commit. `K` and `V` are what
/// the deserializers give.
///
/// Interceptors run inside `recv` and `close`, in the order in which they were added. One that fails
/// or panics is logged and skipped, and the next gets the last good record.
pub trait Interceptor<K = Bytes, V = Bytes>: Send + 'static {
    /// Decides what becomes of a record.
    fn on_receive(&mut self, record: &ConsumerRecord<K, V>) -> Result<Verdict<K, V>, BoxError> {
        let _ = record;
        Ok(Verdict::Keep)
    }

    /// Hears the latest offsets that have been committed since it was last called.
    fn on_commit(&mut self, offsets: &BTreeMap<TopicPartition, Offset>) -> Result<(), BoxError> {
        let _ = offsets;
        Ok(())
    }

    /// Called once, when the consumer has been closed or dropped.
    fn close(&mut self) {}
}

/// What an [`Interceptor`] makes of a record.
#[derive(Debug)]
#[non_exhaustive]
pub enum Verdict<K = Bytes, V = Bytes> {
    /// It goes on as it is.
    Keep,
    /// This goes on in its place. Make it with [`ConsumerRecord::with_key_value`].
    Replace(ConsumerRecord<K, V>),
    /// The application never sees it. It counts as received.
    Filter,
}

pub(super) struct Interceptors<K, V>(pub(super) Vec<Box<dyn Interceptor<K, V>>>);

impl<K: 'static, V: 'static> Interceptors<K, V> {
    #[inline(never)]
    pub(super) fn on_receive(
        &mut self,
        mut record: ConsumerRecord<K, V>,
    ) -> Option<ConsumerRecord<K, V>> {
        for interceptor in &mut self.0 {
            match guarded(|| interceptor.on_receive(&record)) {
                None | Some(Verdict::Keep) => {}
                Some(Verdict::Replace(other)) => record = other,
                Some(Verdict::Filter) => return None,
            }
        }
        Some(record)
    }

    pub(super) fn on_commit(&mut self, offsets: &BTreeMap<TopicPartition, Offset>) {
        for interceptor in self.0.iter_mut().filter(|_| !offsets.is_empty()) {
            guarded(|| interceptor.on_commit(offsets));
        }
    }

    pub(super) fn close(&mut self) {
        for interceptor in &mut self.0 {
            guarded(|| {
                interceptor.close();
                Ok(())
            });
        }
    }
}

fn guarded<T>(call: impl FnOnce() -> Result<T, BoxError>) -> Option<T> {
    let result = catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|_| Err("it panicked".into()));
    result.inspect_err(|cause| tracing::warn!("a consumer's interceptor is skipped: {cause}")).ok()
}
