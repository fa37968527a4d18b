use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use klamm_client::Error;
use klamm_client::producer::{
    Record, RecordMetadata, TransactionError, TransactionHandle, TransactionalProducer,
};
use klamm_client::serialization::Serializer;

use super::TemplateError;
use crate::ambient::TRANSACTION;

/// A template whose every record is in a transaction: Spring's `KafkaTemplate` with a
/// `transaction-id-prefix`. Made by [`TemplateBuilder::transactional`](super::TemplateBuilder::transactional).
///
/// In the handler of a [transactional](crate::listener::Listener::transactional) listener, and in
/// the body of [`in_transaction`](Self::in_transaction), it joins the transaction that is open. A
/// task that is spawned there does not: give that a [`TransactionHandle`]. Anywhere else, each call
/// is a transaction of its own.
///
/// Clones are cheap, and take turns. It works on any executor.
pub struct TransactionalTemplate<K: Serializer, V: Serializer> {
    pub(super) producer: TransactionalProducer<K, V>,
    pub(super) default_topic: Option<Arc<str>>,
}

impl<K: Serializer, V: Serializer> TransactionalTemplate<K, V> {
    /// Runs `body` in a transaction, which is committed if that succeeds, and otherwise aborted. A
    /// transaction that it has joined is left to its owner, who should pass a failure on.
    ///
    /// # Cancel safety
    ///
    /// Until `body` has returned, cancelling aborts. After that the commit goes on.
    pub async fn in_transaction<T, E, F>(
        &self,
        body: impl FnOnce(TransactionHandle<K, V>) -> F,
    ) -> Result<T, E>
    where
        E: From<TransactionError>,
        F: Future<Output = Result<T, E>>,
    {
        if let Ok(joined) = TRANSACTION.try_with(|open| self.producer.join(open)) {
            return body(joined?).await;
        }
        let transaction = self.producer.begin().await?;
        let handle = transaction.handle();
        let value = TRANSACTION.scope(handle.typed(), async { body(handle).await }).await?;
        transaction.commit().await?;
        Ok(value)
    }

    /// Sends a record without lingering, and waits until it is stored. Unless it has joined a
    /// transaction, it is committed too by then.
    ///
    /// # Cancel safety
    ///
    /// As for [`in_transaction`](Self::in_transaction). A record that has been buffered in a
    /// transaction that it joined stays part of that.
    pub async fn send(
        &self,
        record: Record<'_, K::Item, V::Item>,
    ) -> Result<RecordMetadata, TemplateError> {
        self.in_transaction(|transaction| async move {
            let delivery = transaction.enqueue(record).await?;
            let flushed = transaction.flush().await;
            // The record's own failure says most.
            let stored = delivery.await?;
            Ok(flushed.map(|()| stored)?)
        })
        .await
    }

    /// As [`send`](Self::send), to the default topic. `None` is a null key.
    ///
    /// # Cancel safety
    ///
    /// As for `send`.
    pub async fn send_default(
        &self,
        key: Option<&K::Item>,
        value: &V::Item,
    ) -> Result<RecordMetadata, TemplateError> {
        self.send(key.into_iter().fold(self.record()?.value(value), Record::key)).await
    }

    /// Starts a record for the default topic.
    pub fn record(&self) -> Result<Record<'_, K::Item, V::Item>, TemplateError> {
        self.default_topic.as_deref().map(Record::to).ok_or(TemplateError::NoDefaultTopic)
    }

    /// Its producer, for its id, metrics and partitions, or to hold a transaction by hand.
    pub fn producer(&self) -> &TransactionalProducer<K, V> {
        &self.producer
    }

    /// Closes it for all its clones. See [`TransactionalProducer::close`].
    ///
    /// # Cancel safety
    ///
    /// It stays closed.
    pub async fn close(&self, timeout: Duration) -> Result<(), Error> {
        self.producer.close(timeout).await
    }
}

impl<K: Serializer, V: Serializer> Clone for TransactionalTemplate<K, V> {
    fn clone(&self) -> Self {
        let (producer, default_topic) = (self.producer.clone(), self.default_topic.clone());
        TransactionalTemplate { producer, default_topic }
    }
}

impl<K: Serializer, V: Serializer> fmt::Debug for TransactionalTemplate<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TransactionalTemplate")
            .field("producer", &self.producer)
            .field("default_topic", &self.default_topic)
            .finish()
    }
}
