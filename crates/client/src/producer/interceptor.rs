use super::{Record, RecordMetadata, SendError};
use crate::BoxError;

/// Sees each record before it is serialized, and hears what became of it.
///
/// `K` and `V` are what the serializers take. Interceptors run in the order in which they were
/// added. One that fails or panics is logged and skipped, and its changes are undone.
pub trait Interceptor<K: ?Sized, V: ?Sized>: Send + Sync + 'static {
    /// May change any part of the record, or filter it out. Runs on the thread that sends.
    fn on_send(&self, record: &mut Record<'_, K, V>) -> Result<Verdict, BoxError> {
        let _ = record;
        Ok(Verdict::Send)
    }

    /// Hears a record's result, before its callback and its [`Delivery`](super::Delivery) do.
    ///
    /// A failure before buffering is heard on the thread that sends. All else is heard on a thread
    /// of the producer's, where taking long holds up later results.
    fn on_acknowledgement(&self, result: Result<&RecordMetadata, &SendError>) {
        let _ = result;
    }

    /// Called once, after the last buffered record of a producer that was closed or dropped.
    fn close(&self) {}
}

/// What an [`Interceptor`] decides about a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Pass it on.
    Send,
    /// Do not send it, nor show it to later interceptors. Since success means that a record is in
    /// the log, its result is an error, of the kind [`Filtered`](crate::ErrorKind::Filtered).
    Filter,
}
