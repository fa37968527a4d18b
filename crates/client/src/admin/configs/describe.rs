use std::collections::BTreeMap;

use klamm_protocol::messages::DescribeConfigsRequest;
use klamm_protocol::messages::describe_configs::{
    DescribeConfigsResource, DescribeConfigsResourceResult,
};

use super::ConfigResource;
use crate::admin::operation::{Answers, Operation, Response, Route, accepted};
use crate::admin::{Admin, Results};

/// One config of a resource, as it is in force.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    value: Option<String>,
    source: ConfigSource,
    is_read_only: bool,
    is_sensitive: bool,
    synonyms: Vec<ConfigSynonym>,
}

impl Config {
    /// Its value, unless it has none or is sensitive.
    pub fn value(&self) -> Option<&str> {
        self.value.as_deref()
    }

    /// Where the value comes from.
    pub fn source(&self) -> ConfigSource {
        self.source
    }

    /// Whether it cannot be changed while the broker runs.
    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    /// Whether the broker withholds its value.
    pub fn is_sensitive(&self) -> bool {
        self.is_sensitive
    }

    /// Every setting that would give it a value, the one that does first.
    pub fn synonyms(&self) -> &[ConfigSynonym] {
        &self.synonyms
    }
}

/// A setting that would give a [`Config`] its value, were there none before it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigSynonym {
    name: String,
    value: Option<String>,
    source: ConfigSource,
}

impl ConfigSynonym {
    /// Its name, such as `log.retention.ms` for a topic's `retention.ms`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its value, unless it has none or is sensitive.
    pub fn value(&self) -> Option<&str> {
        self.value.as_deref()
    }

    /// Where it is set.
    pub fn source(&self) -> ConfigSource {
        self.source
    }
}

/// Where a config's value is set. Each overrides those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ConfigSource {
    /// On the topic.
    Topic,
    /// On the group.
    Group,
    /// On the subscription to clients' metrics.
    ClientMetrics,
    /// On one of the broker's loggers.
    BrokerLogger,
    /// On the broker, while it runs.
    Broker,
    /// On all brokers, while they run.
    ClusterDefault,
    /// In the broker's file.
    StaticBroker,
    /// Nowhere.
    Default,
    /// Somewhere that this client does not know.
    Unknown,
}

impl ConfigSource {
    fn from_wire(source: i8) -> ConfigSource {
        match source {
            1 => ConfigSource::Topic,
            2 => ConfigSource::Broker,
            3 => ConfigSource::ClusterDefault,
            4 => ConfigSource::StaticBroker,
            5 => ConfigSource::Default,
            6 => ConfigSource::BrokerLogger,
            7 => ConfigSource::ClientMetrics,
            8 => ConfigSource::Group,
            _ => ConfigSource::Unknown,
        }
    }
}

impl Admin {
    /// Each resource's configs, by name. The cluster default has only those that were set.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn describe_configs(
        &self,
        resources: impl IntoIterator<Item = ConfigResource>,
    ) -> Results<ConfigResource, BTreeMap<String, Config>> {
        self.perform(Describe, Vec::from_iter(resources)).await
    }
}

struct Describe;

impl Operation for Describe {
    type Item = ConfigResource;
    type Key = ConfigResource;
    type Output = BTreeMap<String, Config>;
    type Request = DescribeConfigsRequest;

    fn key(resource: &ConfigResource) -> ConfigResource {
        resource.clone()
    }

    fn what(&self, resource: &ConfigResource) -> String {
        format!("describing the configs of {resource}")
    }

    fn check(&self, resource: &ConfigResource) -> Result<(), &'static str> {
        resource.check()
    }

    fn route(&self, resource: &ConfigResource) -> Route<'_> {
        resource.route()
    }

    fn request(&self, resources: &[&ConfigResource], _: i32) -> DescribeConfigsRequest {
        let resources = resources.iter().map(|resource| {
            let (resource_type, resource_name) = resource.to_wire();
            DescribeConfigsResource { resource_type, resource_name, configuration_keys: None }
        });
        DescribeConfigsRequest {
            resources: resources.collect(),
            include_synonyms: true,
            include_documentation: false,
        }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, _: &[&ConfigResource], response: Response<Self>) -> Answers<Self> {
        let answers = response.results.into_iter().filter_map(|result| {
            let resource = ConfigResource::from_wire(result.resource_type, result.resource_name)?;
            let configs = || result.configs.into_iter().map(config).collect();
            Some((resource, accepted(result.error_code, result.error_message).map(|()| configs())))
        });
        Ok(answers.collect())
    }
}

fn config(wire: DescribeConfigsResourceResult) -> (String, Config) {
    let synonyms = wire.synonyms.into_iter().map(|synonym| ConfigSynonym {
        name: synonym.name,
        value: synonym.value,
        source: ConfigSource::from_wire(synonym.source),
    });
    let config = Config {
        value: wire.value,
        source: ConfigSource::from_wire(wire.config_source),
        is_read_only: wire.read_only,
        is_sensitive: wire.is_sensitive,
        synonyms: synonyms.collect(),
    };
    (wire.name, config)
}
