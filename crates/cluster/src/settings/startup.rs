//! The settings that a node starts with.

use std::fmt;

use klamm_properties::suggest;
use klamm_protocol::Uuid;

use super::change::check_connection_limits;
use super::layers::Layers;
use super::quorum::Place;
use super::security::{SecuritySettings, scoped};
use super::{BrokerSettings, Configs, ElectionPolicy, Key, Kind, Support, quoted, table};
use crate::metadata::Image;

/// A node's static settings, checked. `Debug` shows no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// A secret stands here only to say that it is set.
    configs: Configs,
    security: SecuritySettings,
    place: Place,
}

/// Why a node cannot start with its settings. Never holds the value of a security setting.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingsError {
    #[error("{0}")]
    Invalid(String),
    #[error("{} is about security, and {}: remove it to run without it", quoted(.0), unhonoured(.0))]
    Security(String),
}

fn unhonoured(name: &str) -> String {
    let known = table::broker_keys().filter(|key| key.support == Support::Acts).map(|key| key.name);
    match suggest(name, known).filter(|_| table::broker_key(name).is_none()) {
        _ if name.contains("kerberos") => "Kerberos is not supported".into(),
        Some(meant) => format!("is not a setting (did you mean {meant}?)"),
        None => "is not supported".into(),
    }
}

/// A setting that was given and is ignored. Never holds a value, which might be a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Warning {
    /// Kafka has it, and it does nothing here.
    Unsupported { name: String },
    /// Kafka does not have it as a broker setting.
    Unknown { name: String, suggestion: Option<&'static str> },
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Warning::Unsupported { name } => {
                write!(f, "the setting {} is not supported, and is ignored", quoted(name))
            }
            Warning::Unknown { name, suggestion } => {
                write!(f, "{} is not a broker setting, and is ignored", quoted(name))?;
                suggestion.map_or(Ok(()), |name| write!(f, ": did you mean {name}?"))
            }
        }
    }
}

impl Settings {
    /// Checks names and values. Of two pairs with the same name, the later wins.
    ///
    /// An empty value unsets a text or list that has no default.
    pub fn parse(
        pairs: impl IntoIterator<Item = (String, String)>,
    ) -> Result<(Settings, Vec<Warning>), SettingsError> {
        let mut given = Configs::new();
        given
            .extend(pairs.into_iter().map(|(name, text)| (name.trim().into(), text.trim().into())));

        klamm_properties::check_for_loose_pem(given.keys()).map_err(SettingsError::Invalid)?;
        let (mut configs, mut warnings) = (Configs::new(), Vec::new());
        let mut security = Configs::new();
        for (name, text) in given {
            let in_lower_case = name.to_ascii_lowercase();
            let for_listener = || scoped(&in_lower_case).map(|(_, key)| key);
            let Some(key) = table::broker_key(&name).or_else(for_listener) else {
                warnings.push(unknown(name)?);
                continue;
            };
            match key.support {
                Support::Security | Support::Unsupported if key.is_default(&text) => {}
                Support::Security => return Err(SettingsError::Security(name)),
                Support::Unsupported => warnings.push(Warning::Unsupported { name }),
                Support::Acts | Support::Harmless => {
                    key.parse(&text).map_err(SettingsError::Invalid)?;
                    if !key.has_effect() && !key.is_default(&text) {
                        warnings.push(Warning::Unsupported { name: name.clone() });
                    }
                    let is_text = matches!(key.kind, Kind::Text | Kind::List);
                    if key.per_listener {
                        security.insert(in_lower_case, text.clone());
                    }
                    if name == key.name && !(is_text && text.is_empty() && key.default.is_none()) {
                        configs.insert(name, shown(key, text));
                    }
                }
            }
        }
        join_node_ids(&mut configs)?;
        check_connection_limits(&configs).map_err(SettingsError::Invalid)?;

        let none = Configs::new();
        let values =
            Layers { this_broker: &none, cluster_wide: &none, at_start: &configs }.broker_values();
        let security = SecuritySettings(security.into());
        let place = Place::read(&values, configs.get("security.inter.broker.protocol"))?;
        security.check_scopes(&place.listener_names)?;
        let settings = Settings { configs, security, place };
        check_together(&settings.resolve(&none, &none))?;
        Ok((settings, warnings))
    }

    /// The id that `cluster.id` asks for.
    pub fn cluster_id(&self) -> Option<Uuid> {
        parse_cluster_id(self.configs.get("cluster.id")?)
    }

    /// Lays the dynamic settings over these.
    pub fn resolve(&self, cluster_wide: &Configs, this_broker: &Configs) -> BrokerSettings {
        BrokerSettings::new(self.layers(cluster_wide, this_broker), &self.place, &self.security)
    }

    /// What the controller goes by for a topic that sets `overrides` itself. Where the minimum is
    /// left to each node, the largest holds, or an election could give up what a leader has promised.
    pub fn election_policy(&self, image: &Image, overrides: &Configs) -> ElectionPolicy {
        const MINIMUM: &str = "min.insync.replicas";
        let mut policy = ElectionPolicy::new([overrides, image.cluster_configs(), &self.configs]);
        let is_shared = image.cluster_configs().contains_key(MINIMUM);
        for broker in image.brokers().filter(|_| !overrides.contains_key(MINIMUM)) {
            let dynamic = image.broker_configs(broker.id).get(MINIMUM);
            let own = dynamic.and_then(|count| count.trim().parse().ok());
            let own = own.or(usize::try_from(broker.min_in_sync).ok().filter(|_| !is_shared));
            policy.min_insync_replicas = policy.min_insync_replicas.max(own.unwrap_or(0));
        }
        policy
    }

    pub(super) fn layers<'a>(
        &'a self,
        cluster_wide: &'a Configs,
        this_broker: &'a Configs,
    ) -> Layers<'a> {
        Layers { this_broker, cluster_wide, at_start: &self.configs }
    }
}

/// What a node has when it is given no settings.
impl Default for Settings {
    fn default() -> Settings {
        Settings::parse([]).expect("the defaults are valid").0
    }
}

/// What DescribeConfigs and `Debug` may know of a value. A URL's query may hold a secret.
fn shown(key: &Key, mut text: String) -> String {
    if key.secret {
        return String::new();
    } else if let Some(at) = text.find('?').filter(|_| key.name.ends_with(".endpoint.url")) {
        text.replace_range(at + 1.., "(hidden)");
    }
    text
}

/// Reads an id as Java does, which ignores the last character's four spare bits. The id that most
/// container examples use has some of them set.
pub(super) fn parse_cluster_id(text: &str) -> Option<Uuid> {
    let last = match text.chars().next_back()? {
        'A'..='P' => 'A',
        'Q'..='Z' | 'a'..='f' => 'Q',
        'g'..='v' => 'g',
        'w'..='z' | '0'..='9' | '-' | '_' => 'w',
        _ => return None,
    };
    format!("{}{last}", &text[..text.len() - 1]).parse().ok()
}

/// Judges a name that is not in the table. A misspelt security setting stops the start too.
fn unknown(name: String) -> Result<Warning, SettingsError> {
    let suggestion = match table::topic_key(&name) {
        Some(topic_key) => topic_key.broker_names.first().copied(),
        None => suggest(&name, table::broker_keys().map(|key| key.name)),
    };
    if super::authorizer::KEYS.iter().any(|key| suggestion == Some(key.name)) {
        let (name, meant) = (quoted(&name), suggestion.unwrap_or_default());
        return Err(SettingsError::Invalid(format!("{name} is no setting: did you mean {meant}?")));
    }
    if table::is_security_name(&name) || suggestion.is_some_and(table::is_security_name) {
        return Err(SettingsError::Security(name));
    }
    if name.starts_with("listener.name.") {
        return Ok(Warning::Unsupported { name });
    }
    Ok(Warning::Unknown { name, suggestion })
}

/// Gives `node.id` and `broker.id` the same value, if either has one.
fn join_node_ids(configs: &mut Configs) -> Result<(), SettingsError> {
    let id = |name: &str| configs.get(name)?.parse::<i32>().ok().filter(|id| *id >= 0);
    match (id("node.id"), id("broker.id")) {
        (Some(node), Some(broker)) if node != broker => Err(SettingsError::Invalid(format!(
            "node.id is {node} and broker.id is {broker}, but they are one setting"
        ))),
        (Some(id), _) | (_, Some(id)) => {
            configs.extend(["node.id", "broker.id"].map(|name| (name.into(), id.to_string())));
            Ok(())
        }
        (None, None) => Ok(()),
    }
}

/// Checks the static settings that bound one another.
fn check_together(broker: &BrokerSettings) -> Result<(), SettingsError> {
    let consumer = &broker.group_consumer;
    super::group::check_timing(consumer, consumer.timing, "group.consumer.")
        .map_err(SettingsError::Invalid)?;
    let problem = if broker.queued_max_request_bytes < broker.socket_request_max_bytes {
        "queued.max.request.bytes must not be less than socket.request.max.bytes"
    } else if broker.group_max_session_timeout < broker.group_min_session_timeout {
        "group.max.session.timeout.ms must not be less than group.min.session.timeout.ms"
    } else if broker.replica_lag_time_max < broker.replica_fetch_wait_max {
        "replica.lag.time.max.ms must not be less than replica.fetch.wait.max.ms"
    } else if broker.replica_socket_timeout < broker.replica_fetch_wait_max {
        "replica.socket.timeout.ms must not be less than replica.fetch.wait.max.ms"
    } else if broker.is_controller
        && broker.broker_session_timeout <= broker.broker_heartbeat_interval
    {
        "broker.session.timeout.ms must be more than broker.heartbeat.interval.ms"
    } else {
        return Ok(());
    };
    Err(SettingsError::Invalid(problem.into()))
}
