//! The producer that begins transactions.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;

use super::{Session, Transaction, TransactionError, TransactionHandle};
use crate::producer::shared::{Patience, Shared};
use crate::producer::{Producer, ProducerMetrics};
use crate::serialization::Serializer;
use crate::{Error, PartitionMetadata};

/// Writes records in transactions, one transaction at a time. Made by
/// [`ProducerBuilder::transactional`](crate::producer::ProducerBuilder::transactional).
///
/// ```no_run
/// # use klamm_client::{BoxError, Client, producer::Record};
/// # async fn example(client: Client) -> Result<(), BoxError> {
/// let producer = client.producer::<String, i64>().transactional("transfers-1").await?;
/// let transaction = producer.begin().await?;
/// transaction.enqueue(Record::to("accounts").key("ada").value(&-5)).await?;
/// transaction.enqueue(Record::to("accounts").key("bob").value(&5)).await?;
/// transaction.commit().await?;
/// # Ok(())
/// # }
/// ```
///
/// Clones are cheap, and take turns. Dropping the last clone never blocks: a transaction that is
/// ending is seen to its end in the background, if the process lives that long.
pub struct TransactionalProducer<K: Serializer, V: Serializer> {
    producer: Producer<K, V>,
    /// Held by the open transaction. It is fair, so nobody starves.
    turn: Arc<Mutex<()>>,
}

impl<K: Serializer, V: Serializer> TransactionalProducer<K, V> {
    pub(in crate::producer) async fn start(producer: Producer<K, V>) -> Result<Self, Error> {
        let shared = producer.shared();
        match shared.within(&mut Patience::default(), shared.until(|s| s.readiness())).await {
            Some(ready) => ready?,
            None => return Err(shared.late("the transaction coordinator")),
        }
        Ok(TransactionalProducer { producer, turn: Arc::default() })
    }

    /// Begins a transaction, which sends no request. It waits, for at most `max.block.ms`, until the
    /// one before has been given up by its owner and has ended.
    ///
    /// # Cancel safety
    ///
    /// Cancelling begins nothing.
    pub async fn begin(&self) -> Result<Transaction<K, V>, TransactionError> {
        let shared = self.producer.shared();
        let begun = async {
            let turn = self.turn.clone().lock_owned().await;
            let (serial, outcome) = shared.until(Session::begin).await?;
            let (shared, stages) = (shared.clone(), self.producer.stages().clone());
            let handle = TransactionHandle { shared, stages, is_foreign: false, serial, outcome };
            Ok(Transaction { handle, _turn: turn, _producer: self.producer.clone() })
        };
        shared.within(&mut Patience::default(), begun).await.unwrap_or_else(|| {
            Err(TransactionError::late(shared.late("the transaction before to end"), false))
        })
    }

    /// A handle to any producer's transaction, whose records pass this one's interceptors,
    /// serializers and partitioner, and are sent with the other's settings. It fails unless both
    /// producers come from one [`Client`](crate::Client), and so write to one cluster.
    pub fn join<K2: Serializer, V2: Serializer>(
        &self,
        transaction: &TransactionHandle<K2, V2>,
    ) -> Result<TransactionHandle<K, V>, TransactionError> {
        let (own, theirs) = (self.producer.shared(), &transaction.shared);
        if !Arc::ptr_eq(&own.core, &theirs.core) {
            let message = "a producer cannot join a transaction of another client's";
            return Err(TransactionError::misuse(message));
        }
        Ok(transaction.through(self.producer.stages().clone(), !Arc::ptr_eq(own, theirs)))
    }

    /// Its `transactional.id`.
    pub fn id(&self) -> &str {
        let config = self.producer.shared().config.transaction.as_ref();
        &config.expect("it is transactional").id
    }

    /// Closes the producer for all its clones. It aborts a transaction that is open, and waits for
    /// that or for a commit that is under way. It fails if that has not ended after `timeout`.
    ///
    /// # Cancel safety
    ///
    /// The producer stays closed, and goes on in the background as if it were dropped.
    pub async fn close(&self, timeout: Duration) -> Result<(), Error> {
        self.producer.close(timeout).await
    }

    /// As [`Producer::partitions`].
    ///
    /// # Cancel safety
    ///
    /// Cancelling changes nothing, but the topic may still be created.
    pub async fn partitions(&self, topic: &str) -> Result<Vec<PartitionMetadata>, Error> {
        self.producer.partitions(topic).await
    }

    /// Its rates, batch sizes, latencies and use of memory.
    pub fn metrics(&self) -> ProducerMetrics {
        self.producer.metrics()
    }
}

impl Shared {
    pub(super) fn session<T>(&self, with: impl FnOnce(&mut Session) -> T) -> T {
        with(self.accumulator.lock().session.as_mut().expect("the producer is transactional"))
    }

    /// Waits until `look` finds something. Safe to cancel.
    pub(super) async fn until<T>(&self, mut look: impl FnMut(&mut Session) -> Option<T>) -> T {
        loop {
            let news = self.news.notified();
            if let Some(found) = self.session(&mut look) {
                return found;
            }
            news.await;
        }
    }

    pub(super) fn late(&self, on: &str) -> Error {
        let trouble = self.session(|session| session.trouble().cloned());
        self.blocked(on, trouble.or_else(|| self.core.metadata.trouble()))
    }
}

impl<K: Serializer, V: Serializer> Clone for TransactionalProducer<K, V> {
    fn clone(&self) -> Self {
        TransactionalProducer { producer: self.producer.clone(), turn: self.turn.clone() }
    }
}

impl<K: Serializer, V: Serializer> fmt::Debug for TransactionalProducer<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TransactionalProducer").field("id", &self.id()).finish_non_exhaustive()
    }
}
