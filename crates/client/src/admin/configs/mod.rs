//! The configs of topics and brokers.

mod alter;
mod describe;

use std::fmt;

use klamm_protocol::config_resource::{BROKER, TOPIC};

pub use alter::ConfigChanges;
pub use describe::{Config, ConfigSource, ConfigSynonym};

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
            ConfigResource::Broker(id) => Route::Broker(*id),
            ConfigResource::Topic(_) | ConfigResource::ClusterDefault => Route::Any,
        }
    }

    fn to_wire(&self) -> (i8, String) {
        match self {
            ConfigResource::Topic(name) => (TOPIC, name.clone()),
            ConfigResource::Broker(id) => (BROKER, id.to_string()),
            ConfigResource::ClusterDefault => (BROKER, String::new()),
        }
    }

    fn from_wire(kind: i8, name: String) -> Option<ConfigResource> {
        match kind {
            TOPIC => Some(ConfigResource::Topic(name)),
            BROKER if name.is_empty() => Some(ConfigResource::ClusterDefault),
            BROKER => name.parse().ok().map(ConfigResource::Broker),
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
        }
    }
}
