//! What has configs, by the names of Kafka's tool.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use klamm::Blocking;
use klamm::admin::{Admin, ConfigResource, ConfigResourceType, ConfigSource, GroupFilter};

use crate::admin::{joined, refusal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Topics,
    Brokers,
    BrokerLoggers,
    Groups,
    ClientMetrics,
}

const KINDS: [Kind; 5] =
    [Kind::Topics, Kind::Brokers, Kind::BrokerLoggers, Kind::Groups, Kind::ClientMetrics];

impl Kind {
    pub(super) fn named(name: &str) -> Result<Kind> {
        KINDS.into_iter().find(|kind| kind.plural() == name).with_context(|| {
            let known = joined(KINDS.map(Kind::plural), ", ");
            format!("--entity-type is {name:?}, but must be one of {known}, users, clients, ips")
        })
    }

    pub(super) fn plural(self) -> &'static str {
        match self {
            Kind::Topics => "topics",
            Kind::Brokers => "brokers",
            Kind::BrokerLoggers => "broker-loggers",
            Kind::Groups => "groups",
            Kind::ClientMetrics => "client-metrics",
        }
    }

    pub(super) fn singular(self) -> &'static str {
        self.plural().trim_end_matches('s')
    }

    /// The entity of this name. Only brokers have a default, whose name is empty.
    pub(super) fn entity(self, name: &str) -> Result<Entity> {
        let id = || name.parse().ok().with_context(|| format!("{name:?} is not a broker's id"));
        let (resource, own_source) = match self {
            Kind::Brokers if name.is_empty() => {
                (ConfigResource::ClusterDefault, ConfigSource::ClusterDefault)
            }
            _ if name.is_empty() => bail!("{} have no default: name one", self.plural()),
            Kind::Topics => (ConfigResource::topic(name), ConfigSource::Topic),
            Kind::Brokers => (ConfigResource::Broker(id()?), ConfigSource::Broker),
            Kind::BrokerLoggers => {
                (ConfigResource::BrokerLogger(id()?), ConfigSource::BrokerLogger)
            }
            Kind::Groups => (ConfigResource::Group(name.to_owned()), ConfigSource::Group),
            Kind::ClientMetrics => {
                (ConfigResource::ClientMetrics(name.to_owned()), ConfigSource::ClientMetrics)
            }
        };
        Ok(Entity { kind: self, name: name.to_owned(), resource, own_source })
    }

    /// The names of all that exist, in order, and last that of the default.
    pub(super) fn names(self, admin: &Admin) -> Result<Vec<String>> {
        let listed = |kind| {
            let resources = admin.list_config_resources([kind]).wait()?.into_iter();
            Ok::<_, klamm::Error>(resources.filter_map(|resource| match resource {
                ConfigResource::Group(name) | ConfigResource::ClientMetrics(name) => Some(name),
                _ => None,
            }))
        };
        Ok(match self {
            Kind::Topics => admin.list_topics().wait()?.iter().map(|t| t.name().into()).collect(),
            Kind::Brokers | Kind::BrokerLoggers => {
                let cluster = admin.describe_cluster().wait()?;
                let ids = cluster.brokers().map(|broker| broker.id().to_string());
                ids.chain((self == Kind::Brokers).then(String::new)).collect()
            }
            Kind::ClientMetrics => listed(ConfigResourceType::ClientMetrics)?.collect(),
            Kind::Groups => {
                let groups = admin.list_groups(GroupFilter::new()).wait()?;
                let mut names = BTreeSet::from_iter(groups.iter().map(|g| g.id().to_owned()));
                match listed(ConfigResourceType::Group) {
                    Err(error) if refusal::is_withheld(&error) => {}
                    configured => names.extend(configured?),
                }
                names.into_iter().filter(|name| !name.is_empty()).collect()
            }
        })
    }
}

#[derive(Debug)]
pub(super) struct Entity {
    pub(super) kind: Kind,
    pub(super) name: String,
    pub(super) resource: ConfigResource,
    /// The source of the configs that were set on it.
    pub(super) own_source: ConfigSource,
}

impl Entity {
    /// For `--json`: none for the default.
    pub(super) fn proper_name(&self) -> Option<&str> {
        Some(self.name.as_str()).filter(|name| !name.is_empty())
    }
}
