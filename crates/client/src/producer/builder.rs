use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::shared::Shared;
use super::stages::Stages;
use super::{Interceptor, Partitioner, Producer, TransactionalProducer};
use crate::config::{Acks, Compression, ProducerConfig, Properties};
use crate::serialization::Serializer;
use crate::shared::Core;
use crate::{Client, Error, ErrorKind};

impl Client {
    /// Starts a producer whose serializers are of these types, such as `String` or `Json<Order>`.
    pub fn producer<K, V>(&self) -> ProducerBuilder<K, V>
    where
        K: Serializer + Default,
        V: Serializer + Default,
    {
        self.producer_with(K::default(), V::default())
    }

    /// Starts a producer with these serializers.
    pub fn producer_with<K: Serializer, V: Serializer>(
        &self,
        keys: K,
        values: V,
    ) -> ProducerBuilder<K, V> {
        ProducerBuilder {
            core: self.core.clone(),
            properties: self.core.properties.clone(),
            stages: Stages { interceptors: Vec::new(), keys, values, partitioner: None },
            is_first_generation: false,
        }
    }
}

/// The settings of a new [`Producer`], which start from its client's.
#[must_use]
pub struct ProducerBuilder<K: Serializer, V: Serializer> {
    core: Arc<Core>,
    properties: Properties,
    stages: Stages<K, V>,
    is_first_generation: bool,
}

impl<K: Serializer, V: Serializer> ProducerBuilder<K, V> {
    /// Adds an interceptor, after those already added.
    pub fn interceptor(mut self, interceptor: impl Interceptor<K::Item, V::Item>) -> Self {
        self.stages.interceptors.push(Box::new(interceptor));
        self
    }

    /// Chooses partitions ahead of the built-in partitioner.
    pub fn partitioner(mut self, partitioner: impl Partitioner<K::Item, V::Item>) -> Self {
        self.stages.partitioner = Some(Box::new(partitioner));
        self
    }

    /// Makes the built-in partitioner give each partition a record in turn, whatever its key.
    pub fn round_robin(self) -> Self {
        self.put("partitioner.class", "org.apache.kafka.clients.producer.RoundRobinPartitioner")
    }

    /// `acks`: who must have a record before it counts as written.
    pub fn acks(self, acks: Acks) -> Self {
        self.put("acks", acks)
    }

    /// `enable.idempotence`: whether retries neither duplicate nor reorder.
    pub fn enable_idempotence(self, is_enabled: bool) -> Self {
        self.put("enable.idempotence", is_enabled)
    }

    /// `compression.type`: how batches are compressed.
    pub fn compression(self, compression: Compression) -> Self {
        self.put("compression.type", compression)
    }

    /// `batch.size`: the bytes, before compression, at which a batch is full.
    pub fn batch_size(self, bytes: usize) -> Self {
        self.put("batch.size", bytes)
    }

    /// `linger.ms`: how long a batch that is not full waits for more.
    pub fn linger(self, linger: Duration) -> Self {
        self.put_duration("linger.ms", linger)
    }

    /// `buffer.memory`: the bytes that unacknowledged records may take.
    pub fn buffer_memory(self, bytes: usize) -> Self {
        self.put("buffer.memory", bytes)
    }

    /// `max.block.ms`: how long a send may wait for its serializers, metadata and memory together.
    pub fn max_block(self, timeout: Duration) -> Self {
        self.put_duration("max.block.ms", timeout)
    }

    /// `max.request.size`: the most bytes of batches in a request, and so in a record.
    pub fn max_request_size(self, bytes: usize) -> Self {
        self.put("max.request.size", bytes)
    }

    /// `max.in.flight.requests.per.connection`: the most unanswered requests to one broker.
    pub fn max_in_flight(self, requests: usize) -> Self {
        self.put("max.in.flight.requests.per.connection", requests)
    }

    /// `retries`: how often a batch is sent again.
    pub fn retries(self, retries: u32) -> Self {
        self.put("retries", retries.min(i32::MAX as u32))
    }

    /// `request.timeout.ms`: how long one request may wait for its response.
    pub fn request_timeout(self, timeout: Duration) -> Self {
        self.put_duration("request.timeout.ms", timeout)
    }

    /// `delivery.timeout.ms`: how long a buffered record may take, with its retries. It must cover
    /// the linger and the request timeout.
    pub fn delivery_timeout(self, timeout: Duration) -> Self {
        self.put_duration("delivery.timeout.ms", timeout)
    }

    /// Whether writing to a missing topic may create it, where the cluster allows that. It may by
    /// default. Java's `allow.auto.create.topics` is the consumer's alone, and does not set this.
    pub fn allow_auto_create_topics(self, is_allowed: bool) -> Self {
        self.put("allow.auto.create.topics", is_allowed)
    }

    /// `transaction.timeout.ms`: how long a transaction may stay open before the broker aborts it.
    pub fn transaction_timeout(self, timeout: Duration) -> Self {
        self.put_duration("transaction.timeout.ms", timeout)
    }

    /// For Klamm's own tests: speaks the protocol of transactions that brokers before 4.0 have.
    #[cfg(feature = "fixtures")]
    #[doc(hidden)]
    pub fn first_generation(self, is_first_generation: bool) -> Self {
        ProducerBuilder { is_first_generation, ..self }
    }

    /// Any setting, by its name.
    pub fn set(mut self, key: impl AsRef<str>, value: impl fmt::Display) -> Self {
        self.properties.set(key, value);
        self
    }

    /// Lays these settings over the client's and those given so far.
    pub fn properties(mut self, properties: impl Into<Properties>) -> Self {
        self.properties.merge(&properties.into());
        self
    }

    /// Checks the settings and makes the producer, which connects when it first has to.
    pub fn build(self) -> Result<Producer<K, V>, Error> {
        let config = ProducerConfig::resolve(&self.properties)?;
        self.core.check_security(&config.client)?;
        if config.transaction.is_some() {
            let message = "transactional.id is set, and this producer sends no transactions: \
                           unset it, or use build_transactional";
            return Err(Error::new(ErrorKind::Config, message));
        }
        Ok(Producer::start(Shared::new(self.core, config), self.stages))
    }

    /// Makes a producer of transactions whose `transactional.id` is this. It fences any other
    /// producer of that id, and waits for at most `max.block.ms` until that one's transaction is over.
    ///
    /// # Cancel safety
    ///
    /// The other producer may be fenced all the same.
    pub fn transactional(
        self,
        id: impl fmt::Display,
    ) -> impl Future<Output = Result<TransactionalProducer<K, V>, Error>> + Send + 'static {
        self.put("transactional.id", id).build_transactional()
    }

    /// As [`transactional`](Self::transactional), with the `transactional.id` of its settings.
    ///
    /// # Cancel safety
    ///
    /// As for `transactional`.
    pub async fn build_transactional(self) -> Result<TransactionalProducer<K, V>, Error> {
        let mut config = ProducerConfig::resolve(&self.properties)?;
        self.core.check_security(&config.client)?;
        let Some(transaction) = &mut config.transaction else {
            let message = "a transactional producer needs a transactional.id that is not empty";
            return Err(Error::new(ErrorKind::Config, message));
        };
        transaction.is_first_generation = self.is_first_generation;
        let producer = Producer::start(Shared::new(self.core, config), self.stages);
        TransactionalProducer::start(producer).await
    }

    fn put(mut self, key: &'static str, value: impl fmt::Display) -> Self {
        self.properties.put(key, value);
        self
    }

    fn put_duration(mut self, key: &'static str, value: Duration) -> Self {
        self.properties.put_duration(key, value);
        self
    }
}

impl<K: Serializer, V: Serializer> fmt::Debug for ProducerBuilder<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut builder = f.debug_struct("ProducerBuilder");
        builder.field("properties", &self.properties).finish_non_exhaustive()
    }
}
