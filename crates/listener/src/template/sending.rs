use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use klamm_client::config::Properties;
use klamm_client::producer::{Delivery, Producer, Record, RecordMetadata, SendError};
use klamm_client::serialization::Serializer;
use klamm_client::{Client, Error};

use super::TemplateError;

/// A [`Producer`] with a default topic, a result listener and request/reply: Spring's
/// `KafkaTemplate`. `K` and `V` are the serializers of keys and values.
///
/// Clones are cheap and share the producer. It works on any executor.
pub struct Template<K: Serializer, V: Serializer> {
    pub(super) client: Client,
    pub(super) producer: Producer<K, V>,
    pub(super) default_topic: Option<Arc<str>>,
    pub(super) auto_flush: bool,
    /// What the consumer of replies starts from, over the client's settings.
    pub(super) reply_properties: Arc<Properties>,
}

impl<K: Serializer, V: Serializer> Template<K, V> {
    /// Sends a record and waits for its acknowledgement.
    ///
    /// # Cancel safety
    ///
    /// As for [`Producer::send`]: once the record is buffered, it is sent all the same.
    pub async fn send(
        &self,
        record: Record<'_, K::Item, V::Item>,
    ) -> Result<RecordMetadata, SendError> {
        self.enqueue(record).await?.await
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
        let mut record = self.record()?.value(value);
        if let Some(key) = key {
            record = record.key(key);
        }
        Ok(self.send(record).await?)
    }

    /// Starts a record for the default topic, which can then be given headers or a partition.
    pub fn record(&self) -> Result<Record<'_, K::Item, V::Item>, TemplateError> {
        self.default_topic.as_deref().map(Record::to).ok_or(TemplateError::NoDefaultTopic)
    }

    /// Buffers a record, and gives its result to await later, or to drop. With auto-flush it
    /// returns only when that result is there.
    ///
    /// # Cancel safety
    ///
    /// If it is cancelled before the record is buffered, the record is not sent. With auto-flush it
    /// can also be cancelled later, and the record is then sent all the same.
    pub async fn enqueue(
        &self,
        record: Record<'_, K::Item, V::Item>,
    ) -> Result<Delivery, SendError> {
        let delivery = self.producer.enqueue(record).await?;
        // A flush speaks for every sender's records, and this caller wants to hear of its own.
        if self.auto_flush
            && let Err(error) = self.producer.flush().await
        {
            tracing::error!("a template's flush failed: {error}");
        }
        Ok(delivery)
    }

    /// Its producer, for [`flush`](Producer::flush), metrics and partitions.
    pub fn producer(&self) -> &Producer<K, V> {
        &self.producer
    }

    /// Closes it for all its clones, and waits for what is buffered. See [`Producer::close`].
    ///
    /// # Cancel safety
    ///
    /// It stays closed, and goes on sending in the background.
    pub async fn close(&self, timeout: Duration) -> Result<(), Error> {
        self.producer.close(timeout).await
    }
}

impl<K: Serializer, V: Serializer> Clone for Template<K, V> {
    fn clone(&self) -> Self {
        Template {
            client: self.client.clone(),
            producer: self.producer.clone(),
            default_topic: self.default_topic.clone(),
            auto_flush: self.auto_flush,
            reply_properties: self.reply_properties.clone(),
        }
    }
}

impl<K: Serializer, V: Serializer> fmt::Debug for Template<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Template")
            .field("producer", &self.producer)
            .field("default_topic", &self.default_topic)
            .finish_non_exhaustive()
    }
}
