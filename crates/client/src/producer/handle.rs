use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::callbacks::NoCallback;
use super::delivery::{Completion, Place};
use super::driver::Driver;
use super::shared::{Patience, Shared};
use super::stages::Stages;
use super::transaction::Serial;
use super::{Delivery, ProducerMetrics, Record, RecordMetadata, SendError};
use crate::serialization::Serializer;
use crate::{Error, PartitionMetadata};

/// Writes records, with `K` as the serializer of their keys and `V` as that of their values.
///
/// Clones are cheap and share their batches, so one producer serves a whole application. Records
/// of one partition are stored in the order in which they were buffered.
///
/// Dropping the last clone never blocks: what is buffered is still sent, until its
/// `delivery.timeout.ms` or the end of the process. Call [`close`](Self::close) to wait for that.
pub struct Producer<K: Serializer, V: Serializer>(Arc<Inner<K, V>>);

struct Inner<K: Serializer, V: Serializer> {
    stages: Arc<Stages<K, V>>,
    shared: Arc<Shared>,
}

impl<K: Serializer, V: Serializer> Producer<K, V> {
    pub(super) fn start(shared: Shared, stages: Stages<K, V>) -> Producer<K, V> {
        let (shared, stages) = (Arc::new(shared), Arc::new(stages));
        // It ends by itself, once the producer is closed or dropped and has sent what it holds.
        shared.core.spawn(Driver::new(shared.clone(), stages.clone()).run());
        Producer(Arc::new(Inner { stages, shared }))
    }

    pub(super) fn shared(&self) -> &Arc<Shared> {
        &self.0.shared
    }

    pub(super) fn stages(&self) -> &Arc<Stages<K, V>> {
        &self.0.stages
    }

    /// Sends a record and waits for its acknowledgement, which takes at least `linger.ms`. To send
    /// many from one task, use [`enqueue`](Self::enqueue).
    ///
    /// # Cancel safety
    ///
    /// If it is cancelled while it waits for a serializer, metadata or memory, the record is not
    /// sent. After that it is sent all the same.
    pub async fn send(
        &self,
        record: Record<'_, K::Item, V::Item>,
    ) -> Result<RecordMetadata, SendError> {
        self.enqueue(record).await?.await
    }

    /// Buffers a record, and gives its result to await later, or to drop. It waits, for at most
    /// `max.block.ms`, only if the topic is not yet known or `buffer.memory` is used up.
    ///
    /// # Cancel safety
    ///
    /// If it is cancelled, the record is not sent, and interceptors hear no result for it.
    #[inline]
    #[expect(clippy::manual_async_fn, reason = "an async fn would copy the record once more")]
    pub fn enqueue(
        &self,
        mut record: Record<'_, K::Item, V::Item>,
    ) -> impl Future<Output = Result<Delivery, SendError>> {
        async move {
            let Inner { stages, shared } = &*self.0;
            let mut callback = (!stages.interceptors.is_empty()).then_some(NoCallback);
            let added = |batch: &Arc<Completion>, place: Place| Delivery::new(batch.clone(), place);
            let result =
                stages.submit(shared, Serial::default(), &mut record, &mut callback, added).await;
            result.map_err(|error| stages.refuse(shared, &record, callback, error))
        }
    }

    /// As [`enqueue`](Self::enqueue), but the result goes to `callback`, exactly once.
    ///
    /// Callbacks run one at a time on a thread of the producer's, in order within each partition.
    /// One may send and wait for the result, which holds up the rest, but cannot wait for a flush
    /// or a close. A failure before buffering is passed to the callback at once, on this thread,
    /// and is returned too. The callback's own size counts towards `buffer.memory`.
    ///
    /// # Cancel safety
    ///
    /// If it is cancelled, the record is not sent, and the callback is dropped without a call.
    #[inline]
    #[expect(clippy::manual_async_fn, reason = "an async fn would copy the record once more")]
    pub fn enqueue_with(
        &self,
        mut record: Record<'_, K::Item, V::Item>,
        callback: impl FnOnce(Result<RecordMetadata, SendError>) + Send + 'static,
    ) -> impl Future<Output = Result<(), SendError>> {
        async move {
            let Inner { stages, shared } = &*self.0;
            let mut callback = Some(callback);
            let added = |_: &Arc<Completion>, _: Place| ();
            let result =
                stages.submit(shared, Serial::default(), &mut record, &mut callback, added).await;
            result.map_err(|error| stages.refuse(shared, &record, callback, error))
        }
    }

    /// Sends all that is buffered without lingering, and waits for its results and callbacks.
    ///
    /// It fails if one of those records does. It also fails if an earlier record did, and no
    /// [`Delivery`], callback or flush has told of that. The error counts the records and names
    /// their partitions.
    ///
    /// # Cancel safety
    ///
    /// The records are still sent without lingering, and a later flush reports their failures.
    pub async fn flush(&self) -> Result<(), Error> {
        self.0.shared.flush().await
    }

    /// Closes the producer for all its clones, and waits for what is buffered. What has no result
    /// after `timeout` is failed, and the callbacks for that get at most a second more. Failures
    /// are reported as by [`flush`](Self::flush).
    ///
    /// # Cancel safety
    ///
    /// The producer stays closed, and goes on sending in the background as if it were dropped.
    pub async fn close(&self, timeout: Duration) -> Result<(), Error> {
        self.0.shared.close(timeout).await
    }

    /// A topic's partitions. Like a send, it waits for at most `max.block.ms` for the topic to
    /// exist, and may cause it to be created.
    ///
    /// # Cancel safety
    ///
    /// Cancelling changes nothing, but the topic may still be created.
    pub async fn partitions(&self, topic: &str) -> Result<Vec<PartitionMetadata>, Error> {
        let cluster = self.0.shared.metadata(topic, None, &mut Patience::default()).await?;
        Ok(cluster
            .topic(topic)
            .expect("this cluster was chosen for having it")
            .partitions()
            .to_vec())
    }

    /// Its rates, batch sizes, latencies and use of memory.
    pub fn metrics(&self) -> ProducerMetrics {
        self.0.shared.metrics()
    }
}

impl<K: Serializer, V: Serializer> Drop for Inner<K, V> {
    fn drop(&mut self) {
        self.shared.begin_close();
    }
}

impl<K: Serializer, V: Serializer> Clone for Producer<K, V> {
    fn clone(&self) -> Self {
        Producer(self.0.clone())
    }
}

impl<K: Serializer, V: Serializer> fmt::Debug for Producer<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let client_id = &self.0.shared.config.client.client_id;
        f.debug_struct("Producer").field("client_id", client_id).finish_non_exhaustive()
    }
}
