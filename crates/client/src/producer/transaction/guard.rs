//! The owner of a transaction, who alone can end it.

use std::fmt;
use std::ops::Deref;

use tokio::sync::OwnedMutexGuard;

use super::{Recovery, TransactionError, TransactionHandle};
use crate::producer::Producer;
use crate::producer::callbacks::is_calling_back;
use crate::producer::shared::Patience;
use crate::serialization::Serializer;
use crate::{Error, ErrorKind};

/// An open transaction. Its records and offsets take effect together, or not at all.
///
/// It derefs to a [`TransactionHandle`], which has the methods that send. **Dropping it aborts**,
/// in the background and without blocking.
#[must_use = "dropping it aborts the transaction"]
pub struct Transaction<K: Serializer, V: Serializer> {
    pub(super) handle: TransactionHandle<K, V>,
    pub(super) _turn: OwnedMutexGuard<()>,
    /// Keeps the producer open.
    pub(super) _producer: Producer<K, V>,
}

impl<K: Serializer, V: Serializer> Transaction<K, V> {
    /// A handle for other tasks, or for asking about the [outcome](TransactionHandle::outcome).
    pub fn handle(&self) -> TransactionHandle<K, V> {
        self.handle.clone()
    }

    /// Sends what is buffered without lingering, and commits once all of it is stored. If any of it
    /// has failed, it aborts and says why. It waits for at most `max.block.ms`, for callbacks too.
    ///
    /// # Cancel safety
    ///
    /// Once it has been polled, the commit goes on, and a [`handle`](Self::handle) can tell how it
    /// ended. Before that, dropping it aborts.
    pub async fn commit(self) -> Result<(), TransactionError> {
        let TransactionHandle { shared, serial, .. } = &self.handle;
        shared.session(|session| session.commit(*serial));
        shared.wake.notify_one();
        let (patience, pending) =
            (&mut Patience::default(), shared.accumulator.lock().ledger.pending());
        let outcome = self.handle.outcome_within(patience).await;
        // A callback would wait for itself.
        if outcome.is_ok() && !is_calling_back() {
            let released = async {
                for completion in &pending.batches {
                    completion.released().await;
                }
            };
            shared.within(patience, released).await;
        }
        outcome
    }

    /// Aborts, and waits for at most `max.block.ms` until the coordinator has that. Records that have
    /// not been sent fail with [`ErrorKind::Aborted`].
    ///
    /// # Cancel safety
    ///
    /// The transaction is aborted all the same.
    pub async fn abort(self) -> Result<(), TransactionError> {
        self.abandon();
        let shared = &self.handle.shared;
        match shared.within(&mut Patience::default(), self.handle.ended()).await {
            Some(Err(error)) if error.recovery() == Recovery::Fatal => Err(error),
            Some(_) => Ok(()),
            None => Err(TransactionError::late(shared.late("the abort"), false)),
        }
    }

    fn abandon(&self) {
        let TransactionHandle { shared, serial, .. } = &self.handle;
        let cause = || Error::new(ErrorKind::Aborted, "the application aborted the transaction");
        if shared.session(|session| session.admits(*serial) && session.abort(*serial, &cause())) {
            shared.wake.notify_one();
        }
    }
}

impl<K: Serializer, V: Serializer> Deref for Transaction<K, V> {
    type Target = TransactionHandle<K, V>;

    fn deref(&self) -> &TransactionHandle<K, V> {
        &self.handle
    }
}

impl<K: Serializer, V: Serializer> Drop for Transaction<K, V> {
    fn drop(&mut self) {
        self.abandon();
    }
}

impl<K: Serializer, V: Serializer> fmt::Debug for Transaction<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Transaction").field(&self.handle).finish()
    }
}
