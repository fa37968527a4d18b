//! The configs of topics, brokers, groups and metrics subscriptions.

mod alter;
mod describe;
mod list;

use std::fmt;

use klamm_protocol::config_resource::{BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP, TOPIC};

pub use alter::ConfigChanges;
pub use describe::{Config, ConfigSource, ConfigSynonym};
pub use list::ConfigResourceType;

use super::operation::{Route, fits};

/// Something that has configs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ConfigResource {
    /// The topic of this name.
    Topic(String),
    /// The broker of this id, which must be running.
    Broker(i32),
    /// What every broker takes unless it has a dynamic config of its own.
    ClusterDefault,
    /// The levels of the loggers of the broker of this id, which must be running.
    BrokerLogger(i32),
    /// The subscription to clients' metrics of this name.
    ClientMetrics(String),
    /// The group of this id, which need not exist.
    Group(String),
}

impl ConfigResource {
    /// The topic of this name.
    pub fn topic(name: impl AsRef<str>) -> ConfigResource {
        ConfigResource::Topic(name.as_ref().to_owned())
    }

    fn check(&self) -> Result<(), &'static str> {
        fits(&self.to_wire().1)
    }

    /// Only a broker itself knows, and can check, its configs.
    fn route(&self) -> Route<'static> {
        match self {
            ConfigResource::Broker(id) | ConfigResource::BrokerLogger(id) => Route::Broker(*id),
            _ => Route::Any,
        }
    }

    fn to_wire(&self) -> (i8, String) {
        match self {
            ConfigResource::Topic(name) => (TOPIC, name.clone()),
            ConfigResource::Broker(id) => (BROKER, id.to_string()),
            ConfigResource::ClusterDefault => (BROKER, String::new()),
            ConfigResource::BrokerLogger(id) => (BROKER_LOGGER, id.to_string()),
            ConfigResource::ClientMetrics(name) => (CLIENT_METRICS, name.clone()),
            ConfigResource::Group(id) => (GROUP, id.clone()),
        }
    }

    fn from_wire(kind: i8, name: String) -> Option<ConfigResource> {
        match kind {
            TOPIC => Some(ConfigResource::Topic(name)),
            BROKER if name.is_empty() => Some(ConfigResource::ClusterDefault),
            BROKER => name.parse().ok().map(ConfigResource::Broker),
            BROKER_LOGGER => name.parse().ok().map(ConfigResource::BrokerLogger),
            CLIENT_METRICS => Some(ConfigResource::ClientMetrics(name)),
            GROUP => Some(ConfigResource::Group(name)),
            _ => None,
        }
    }
}

impl fmt::Display for ConfigResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ConfigResource::Topic(name) => write!(f, "topic {name:?}"),
            ConfigResource::Broker(id) => write!(f, "broker {id}"),
            ConfigResource::ClusterDefault => f.write_str("the cluster default"),
            ConfigResource::BrokerLogger(id) => write!(f, "the loggers of broker {id}"),
            ConfigResource::ClientMetrics(name) => write!(f, "metrics subscription {name:?}"),
            ConfigResource::Group(id) => write!(f, "group {id:?}"),
        }
    }
}
