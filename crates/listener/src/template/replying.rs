use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_client::Error;
use klamm_client::config::{OffsetReset, Properties};
use klamm_client::consumer::{ConsumerBuilder, ConsumerRecord};
use klamm_client::producer::Record;
use klamm_client::serialization::{Deserializer, Serializer};
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;

use super::replies::{Reader, Replies};
use super::{Template, TemplateError};
use crate::header_names::{CORRELATION_ID, REPLY_PARTITION, REPLY_TOPIC};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_MAX_PENDING: usize = 10_000;

impl<K: Serializer, V: Serializer> Template<K, V> {
    /// Starts a [`ReplyingTemplate`] that sends through this one, and reads replies from
    /// `reply_topic` with a deserializer of the type `R`.
    pub fn replying<R: Deserializer + Default>(
        &self,
        reply_topic: impl Into<String>,
    ) -> ReplyingTemplateBuilder<K, V, R> {
        self.replying_with(reply_topic, R::default())
    }

    /// As [`replying`](Self::replying), with this deserializer.
    pub fn replying_with<R: Deserializer>(
        &self,
        reply_topic: impl Into<String>,
        replies: R,
    ) -> ReplyingTemplateBuilder<K, V, R> {
        let consumer = crate::consumer_builder(&self.client).properties(&*self.reply_properties);
        ReplyingTemplateBuilder {
            template: self.clone(),
            consumer: consumer.deserializers(Bytes::new(), replies),
            topic: reply_topic.into(),
            partition: None,
            timeout: DEFAULT_TIMEOUT,
            max_pending: DEFAULT_MAX_PENDING,
        }
    }
}

/// The settings of a new [`ReplyingTemplate`].
#[must_use]
pub struct ReplyingTemplateBuilder<K: Serializer, V: Serializer, R: Deserializer> {
    template: Template<K, V>,
    consumer: ConsumerBuilder<Bytes, R>,
    topic: String,
    partition: Option<i32>,
    timeout: Duration,
    max_pending: usize,
}

impl<K: Serializer, V: Serializer, R: Deserializer> ReplyingTemplateBuilder<K, V, R> {
    /// Asks for replies in this partition, and reads no other. Processes that share a reply topic
    /// then need not read each other's replies.
    pub fn reply_partition(self, partition: i32) -> Self {
        Self { partition: Some(partition), ..self }
    }

    /// How long a request may take in all: for room, to be sent, and for its reply. It is five
    /// seconds by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The most requests that are under way at once, of which there is room for at least one.
    /// Further ones wait their turn. It is 10,000 by default.
    pub fn max_pending(self, requests: usize) -> Self {
        Self { max_pending: requests.clamp(1, Semaphore::MAX_PERMITS), ..self }
    }

    /// Settings for the consumer of replies, by their names. It joins no group and commits nothing.
    pub fn consumer_properties(self, properties: impl Into<Properties>) -> Self {
        Self { consumer: self.consumer.properties(properties), ..self }
    }

    /// Finds the end of the reply topic, so that no reply can be missed, and starts a task that
    /// reads from there, in the current Tokio runtime. Like a send, it may cause the topic to be
    /// created, and waits for at most `max.block.ms` for it to exist.
    ///
    /// # Cancel safety
    ///
    /// Cancelling leaves nothing behind, but the topic may still be created.
    pub async fn start(self) -> Result<ReplyingTemplate<K, V, R>, Error> {
        let Self { template, consumer, topic, partition, timeout, max_pending } = self;
        let runtime = crate::runtime("request/reply")?;
        let known = template.producer.partitions(&topic).await?;
        if let Some(only) = partition.filter(|&only| known.iter().all(|p| p.partition() != only)) {
            return Err(crate::misconfigured(format!(
                "the topic {topic:?} has no partition {only}"
            )));
        }
        let all = || known.iter().map(|partition| partition.partition()).collect();
        let numbers: Vec<i32> = partition.map_or_else(all, |only| vec![only]);
        // Reading old replies again is harmless, and passing over new ones is not.
        let consumer = consumer.enable_auto_commit(false).auto_offset_reset(OffsetReset::Earliest);
        let consumer = consumer.assign(numbers.into_iter().map(|number| (&*topic, number)))?;
        let partitions = consumer.assignment();
        partitions.iter().try_for_each(|partition| consumer.seek_to_end(partition.clone()))?;
        for partition in partitions {
            consumer.position(partition).await?;
        }

        let replies = Arc::new(Replies::new());
        let whole_topic = partition.is_none().then(|| topic.clone());
        let reader = Reader { consumer, replies: replies.clone(), whole_topic };
        let reader = runtime.spawn(reader.run()).abort_handle();
        let room = Semaphore::new(max_pending);
        let shared = Shared { template, topic, partition, max_pending, room, replies, reader };
        Ok(ReplyingTemplate { shared: Arc::new(shared), timeout })
    }
}

/// Sends requests and waits for their replies, with the headers of Spring's
/// `ReplyingKafkaTemplate`. Made by [`Template::replying`].
///
/// `R` is the deserializer of the replies' values. Clones are cheap, and share one consumer of
/// replies, which ends when the last is dropped. It needs a Tokio runtime.
pub struct ReplyingTemplate<K: Serializer, V: Serializer, R: Deserializer> {
    shared: Arc<Shared<K, V, R>>,
    timeout: Duration,
}

struct Shared<K: Serializer, V: Serializer, R: Deserializer> {
    template: Template<K, V>,
    topic: String,
    partition: Option<i32>,
    max_pending: usize,
    room: Semaphore,
    replies: Arc<Replies<R::Output>>,
    reader: AbortHandle,
}

/// How far a request has got.
#[derive(PartialEq)]
enum Stage {
    Queued,
    Sending,
    Acknowledged,
}

impl<K: Serializer, V: Serializer, R: Deserializer> ReplyingTemplate<K, V, R> {
    /// Sends a request, and gives the first reply to it. The record's correlation id, reply topic
    /// and reply partition headers are replaced.
    ///
    /// # Cancel safety
    ///
    /// The request may still be sent and handled. Its room is free at once, and its reply is ignored.
    pub async fn send_and_receive(
        &self,
        request: Record<'_, K::Item, V::Item>,
    ) -> Result<ConsumerRecord<Bytes, R::Output>, TemplateError> {
        let (shared, timeout, mut stage) = (&*self.shared, self.timeout, Stage::Queued);
        let outcome = tokio::time::timeout(timeout, shared.ask(request, &mut stage)).await;
        outcome.unwrap_or_else(|_| {
            Err(match stage {
                Stage::Queued => TemplateError::TooManyPending { max_pending: shared.max_pending },
                Stage::Sending | Stage::Acknowledged => TemplateError::NoReply {
                    timeout,
                    was_acknowledged: stage == Stage::Acknowledged,
                    trouble: shared.replies.trouble(),
                },
            })
        })
    }

    /// A clone whose requests take at most `timeout`.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        ReplyingTemplate { shared: self.shared.clone(), timeout }
    }

    /// How many requests are under way, without those that wait for room.
    pub fn pending(&self) -> usize {
        self.shared.replies.pending()
    }

    /// The template that it sends through.
    pub fn template(&self) -> &Template<K, V> {
        &self.shared.template
    }
}

impl<K: Serializer, V: Serializer, R: Deserializer> Shared<K, V, R> {
    async fn ask(
        &self,
        mut request: Record<'_, K::Item, V::Item>,
        stage: &mut Stage,
    ) -> Result<ConsumerRecord<Bytes, R::Output>, TemplateError> {
        let _room = self.room.acquire().await.expect("the semaphore is never closed");
        let mut ticket = self.replies.expect()?;
        let headers = request.headers_mut();
        for name in [CORRELATION_ID, REPLY_TOPIC, REPLY_PARTITION] {
            headers.remove(name);
        }
        headers.push(CORRELATION_ID, ticket.id);
        headers.push(REPLY_TOPIC, &self.topic);
        if let Some(partition) = self.partition {
            headers.push(REPLY_PARTITION, partition.to_be_bytes());
        }
        *stage = Stage::Sending;
        // A reply can overtake the acknowledgement, which may even be lost.
        tokio::select! {
            biased;
            reply = ticket.reply() => return reply,
            sent = self.template.send(request) => sent?,
        };
        *stage = Stage::Acknowledged;
        ticket.reply().await
    }
}

impl<K: Serializer, V: Serializer, R: Deserializer> Drop for Shared<K, V, R> {
    fn drop(&mut self) {
        self.reader.abort();
    }
}

impl<K: Serializer, V: Serializer, R: Deserializer> Clone for ReplyingTemplate<K, V, R> {
    fn clone(&self) -> Self {
        self.with_timeout(self.timeout)
    }
}

impl<K: Serializer, V: Serializer, R: Deserializer> fmt::Debug for ReplyingTemplate<K, V, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut template = f.debug_struct("ReplyingTemplate");
        template.field("reply_topic", &self.shared.topic).finish_non_exhaustive()
    }
}

impl<K: Serializer, V: Serializer, R: Deserializer> fmt::Debug
    for ReplyingTemplateBuilder<K, V, R>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut builder = f.debug_struct("ReplyingTemplateBuilder");
        builder.field("reply_topic", &self.topic).finish_non_exhaustive()
    }
}
