use std::collections::BTreeMap;
use std::fmt;

use klamm_client::config::Properties;
use klamm_client::producer::{Interceptor, ProducerBuilder, RecordMetadata, SendError};
use klamm_client::serialization::Serializer;
use klamm_client::{Client, Error};
use parking_lot::Mutex;

use super::{Template, TransactionalTemplate};
use crate::refuse;

/// How many transactional templates this process has made with each prefix, so that none fences
/// another.
static MADE: Mutex<BTreeMap<String, u64>> = Mutex::new(BTreeMap::new());

impl<K: Serializer, V: Serializer> Template<K, V> {
    /// Starts a template whose serializers are of these types, as in
    /// `Template::<String, Json<Order>>::builder(&client)`.
    pub fn builder(client: &Client) -> TemplateBuilder<K, V>
    where
        K: Default,
        V: Default,
    {
        Template::builder_with(client, K::default(), V::default())
    }

    /// Starts a template with these serializers.
    pub fn builder_with(client: &Client, keys: K, values: V) -> TemplateBuilder<K, V> {
        TemplateBuilder {
            client: client.clone(),
            producer: client.producer_with(keys, values),
            default_topic: None,
            auto_flush: false,
            reply_properties: Properties::new(),
            transaction_id_prefix: None,
        }
    }
}

/// The settings of a new [`Template`].
#[must_use]
pub struct TemplateBuilder<K: Serializer, V: Serializer> {
    client: Client,
    producer: ProducerBuilder<K, V>,
    default_topic: Option<String>,
    auto_flush: bool,
    pub(crate) reply_properties: Properties,
    pub(crate) transaction_id_prefix: Option<String>,
}

impl<K: Serializer, V: Serializer> TemplateBuilder<K, V> {
    /// Where [`Template::send_default`] sends.
    pub fn default_topic(self, topic: impl Into<String>) -> Self {
        TemplateBuilder { default_topic: Some(topic.into()), ..self }
    }

    /// Whether every send flushes the producer, and so does not wait out `linger.ms`. It is off by
    /// default, since it makes batches small.
    pub fn auto_flush(self, auto_flush: bool) -> Self {
        TemplateBuilder { auto_flush, ..self }
    }

    /// Adds a listener that hears each record's result, before the sender does. It runs as an
    /// [`Interceptor::on_acknowledgement`], so taking long holds up later results.
    pub fn on_result(
        self,
        listener: impl Fn(Result<&RecordMetadata, &SendError>) + Send + Sync + 'static,
    ) -> Self {
        self.producer(|producer| producer.interceptor(ResultListener(listener)))
    }

    /// Changes the settings of its producer, as in `.producer(|p| p.linger(Duration::ZERO))`.
    pub fn producer(
        self,
        change: impl FnOnce(ProducerBuilder<K, V>) -> ProducerBuilder<K, V>,
    ) -> Self {
        TemplateBuilder { producer: change(self.producer), ..self }
    }

    /// Disregards the `transaction-id-prefix` of a [Spring configuration](crate::spring), so that
    /// [`build`](Self::build) can make a template without transactions.
    pub fn non_transactional(self) -> Self {
        TemplateBuilder { transaction_id_prefix: None, ..self }
    }

    /// Makes a template of transactions. Its `transactional.id` is `prefix` and a number, which counts
    /// this process's templates of that prefix from 0. Each instance of the application needs a prefix
    /// of its own.
    ///
    /// # Cancel safety
    ///
    /// As for [`ProducerBuilder::transactional`].
    pub fn transactional(
        self,
        prefix: impl Into<String>,
    ) -> impl Future<Output = Result<TransactionalTemplate<K, V>, Error>> + Send + 'static {
        TemplateBuilder { transaction_id_prefix: Some(prefix.into()), ..self }.build_transactional()
    }

    /// As [`transactional`](Self::transactional), with the `transaction-id-prefix` of the
    /// [Spring configuration](crate::spring) that it was started from.
    ///
    /// # Cancel safety
    ///
    /// As for `transactional`.
    pub async fn build_transactional(self) -> Result<TransactionalTemplate<K, V>, Error> {
        let prefix = self.transaction_id_prefix.unwrap_or_default();
        refuse(prefix.trim().is_empty(), "a transactional template needs a transaction-id-prefix")?;
        let number = *MADE.lock().entry(prefix.clone()).and_modify(|last| *last += 1).or_default();
        let producer = self.producer.transactional(format!("{prefix}{number}")).await?;
        Ok(TransactionalTemplate { producer, default_topic: self.default_topic.map(Into::into) })
    }

    /// Checks the settings and makes the template, which connects when it first has to.
    pub fn build(self) -> Result<Template<K, V>, Error> {
        refuse(
            self.transaction_id_prefix.is_some(),
            "transaction-id-prefix is set, and this template sends no transactions: use \
             build_transactional, or say non_transactional",
        )?;
        Ok(Template {
            client: self.client,
            producer: self.producer.build()?,
            default_topic: self.default_topic.map(Into::into),
            auto_flush: self.auto_flush,
            reply_properties: self.reply_properties.into(),
        })
    }
}

impl<K: Serializer, V: Serializer> fmt::Debug for TemplateBuilder<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TemplateBuilder")
            .field("producer", &self.producer)
            .field("default_topic", &self.default_topic)
            .finish_non_exhaustive()
    }
}

struct ResultListener<F>(F);

impl<K: ?Sized, V: ?Sized, F> Interceptor<K, V> for ResultListener<F>
where
    F: Fn(Result<&RecordMetadata, &SendError>) + Send + Sync + 'static,
{
    fn on_acknowledgement(&self, result: Result<&RecordMetadata, &SendError>) {
        (self.0)(result);
    }
}
