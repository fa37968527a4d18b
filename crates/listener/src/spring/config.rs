use std::fmt;
use std::path::Path;

use klamm_client::admin::NewTopic;
use klamm_client::config::Properties;
use klamm_client::serialization::Serializer;
use klamm_client::{Client, ClientBuilder, Error, ErrorKind};

use super::binding::bind;
use super::classes::format_of;
use super::keys::Scope;
use super::placeholders::expand;
use super::quoting::shown;
use super::settings::Settings;
use super::source::Source;
use crate::listener::Listeners;
use crate::misconfigured;
use crate::template::{Template, TemplateBuilder, Topics};

/// The `spring.kafka.*` keys of an `application.properties`, as a source of builders.
///
/// Each key acts, or is an error, or is [reported](Self::ignored). A builder's own methods override
/// the file. `Debug` shows no value that could be a secret.
#[derive(Clone)]
pub struct SpringConfig {
    settings: Settings,
    source: Source,
}

impl SpringConfig {
    /// Reads a file of at most 1 MiB, in UTF-8, UTF-16 or Latin-1. The process's environment fills
    /// its placeholders in, and a variable such as `SPRING_KAFKA_BOOTSTRAP_SERVERS` overrides it.
    pub fn from_file(path: impl AsRef<Path>) -> Result<SpringConfig, Error> {
        let path = path.as_ref();
        let failed = |why: String| misconfigured(format!("cannot use {path:?}: {why}"));
        let environment = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let text = Source::text_of(path).map_err(failed)?;
        SpringConfig::parse(&text, environment).map_err(|error| failed(error.to_string()))
    }

    /// As [`from_file`](Self::from_file), for a file's text and with these variables as the whole
    /// environment. Give it `[]` for none.
    pub fn parse(
        text: &str,
        environment: impl IntoIterator<Item = (String, String)>,
    ) -> Result<SpringConfig, Error> {
        let source = Source::new(text, environment.into_iter().collect())?;
        let settings = bind(&source)?;
        for (key, why) in &settings.ignored {
            tracing::warn!("the setting {} has no effect: {why}", shown(key));
        }
        Ok(SpringConfig { settings, source })
    }

    /// The keys under `spring.kafka` that have no effect, each with the reason. They have been
    /// logged as warnings. The client logs those of Kafka's own names that it ignores.
    pub fn ignored(&self) -> impl Iterator<Item = (&str, &str)> {
        self.settings.ignored.iter().map(|(key, why)| (key.as_str(), *why))
    }

    /// The value of a key, such as the application's own `app.topic`, as `${app.topic}` would give it.
    pub fn get(&self, key: &str) -> Result<Option<String>, Error> {
        let value = self.source.find(key).map(|value| expand(value, &self.source)).transpose();
        value.map_err(|why| misconfigured(format!("{} cannot be filled in: {why}", shown(key))))
    }

    /// Starts a client with the settings that producers and consumers have in common.
    pub fn client(&self) -> ClientBuilder {
        Client::with_properties(self.properties(Scope::Common))
    }

    /// Starts an application's listeners with the settings of the listener, of retry topics, of
    /// the consumer, and for replies and dead letters those of the producer. They are transactional
    /// if that has a `transaction-id-prefix`.
    pub fn listeners(&self) -> Listeners {
        let prefix = self.settings.transaction_id_prefix.iter();
        let listeners = prefix.fold(self.settings.listeners.clone(), Listeners::transactional);
        let listeners = listeners.consumer_properties(self.consumer_properties());
        listeners.producer_properties(self.producer_properties())
    }

    /// The consumer's group, if the file names one.
    pub fn group_id(&self) -> Option<&str> {
        self.settings.get(Scope::Consumer, "group.id")
    }

    /// The producer's settings, for the `properties` of a producer's builder.
    pub fn producer_properties(&self) -> Properties {
        self.properties(Scope::Producer)
    }

    /// The consumer's settings, for the `properties` of a consumer's builder.
    pub fn consumer_properties(&self) -> Properties {
        self.properties(Scope::Consumer)
    }

    /// Starts a template with the producer's and the template's settings. Its replies are read
    /// with the consumer's. With a `transaction-id-prefix`, end it with
    /// [`build_transactional`](TemplateBuilder::build_transactional).
    ///
    /// It fails if `K` or `V` is built in, and writes other bytes than the class that the file names.
    pub fn template<K, V>(&self, client: &Client) -> Result<TemplateBuilder<K, V>, Error>
    where
        K: Serializer + Default,
        V: Serializer + Default,
    {
        self.template_with(client, K::default(), V::default())
    }

    /// As [`template`](Self::template), with these serializers.
    pub fn template_with<K: Serializer, V: Serializer>(
        &self,
        client: &Client,
        keys: K,
        values: V,
    ) -> Result<TemplateBuilder<K, V>, Error> {
        self.check_class::<K>("key")?;
        self.check_class::<V>("value")?;
        let mut template = Template::builder_with(client, keys, values)
            .producer(|producer| producer.properties(self.producer_properties()));
        template.reply_properties = self.consumer_properties();
        let Settings { template_transaction_id_prefix: own, transaction_id_prefix, .. } =
            &self.settings;
        template.transaction_id_prefix = own.iter().chain(transaction_id_prefix).next().cloned();
        Ok(match &self.settings.default_topic {
            Some(topic) => template.default_topic(topic),
            None => template,
        })
    }

    /// [Declares](Topics::declare) topics with the admin's settings, through a client of its own.
    ///
    /// It does nothing with `auto-create=false`. With `fail-fast=false`, a cluster that is out of
    /// reach is only logged.
    ///
    /// # Cancel safety
    ///
    /// Any of the changes may still happen, and declaring again makes the rest.
    pub async fn declare_topics(
        &self,
        topics: impl IntoIterator<Item = NewTopic>,
    ) -> Result<(), Error> {
        let Settings { auto_create, fail_fast, modify_topic_configs, .. } = self.settings;
        if auto_create == Some(false) {
            return Ok(());
        }
        let topics = Topics::new(topics).modify_configs(modify_topic_configs == Some(true));
        let client = Client::with_properties(self.properties(Scope::Admin)).build()?;
        topics.declare(&client).await.or_else(|error| match error.kind() {
            ErrorKind::Network | ErrorKind::Timeout if fail_fast == Some(false) => {
                tracing::error!("the topics have not been declared: {error}");
                Ok(())
            }
            _ => Err(error),
        })
    }

    fn properties(&self, scope: Scope) -> Properties {
        self.settings.all(scope).filter(|(name, _)| !name.ends_with(".serializer")).collect()
    }

    fn check_class<T: 'static>(&self, field: &str) -> Result<(), Error> {
        let name = format!("{field}.serializer");
        let Some(class) = self.settings.get(Scope::Producer, &name) else { return Ok(()) };
        format_of(class, "Serializer").and_then(|format| format.check::<T>()).map_err(|why| {
            misconfigured(format!("spring.kafka.producer.{field}-serializer is {class}, but {why}"))
        })
    }
}

impl fmt::Debug for SpringConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SpringConfig")
            .field("producer", &self.producer_properties())
            .field("consumer", &self.consumer_properties())
            .finish_non_exhaustive()
    }
}
