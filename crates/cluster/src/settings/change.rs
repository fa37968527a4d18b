//! Changes that arrive through the admin API, with the error codes that Kafka gives.

use std::collections::BTreeSet;

use klamm_properties::suggest;
use klamm_protocol::messages::incremental_alter_configs::AlterableConfig;
use klamm_protocol::{ErrorCode, Refusal};

use super::value::items;
use super::{Configs, Key, Support, quoted, table};

/// The longest value that the admin API stores.
pub const MAX_VALUE_BYTES: usize = i16::MAX as usize;

// The operations of IncrementalAlterConfigs.
const SET: i8 = 0;
const DELETE: i8 = 1;
const APPEND: i8 = 2;
const SUBTRACT: i8 = 3;

/// What a set of dynamic settings belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Topic,
    Broker,
    /// Every broker that does not say otherwise.
    ClusterDefault,
    Group,
}

impl Resource {
    /// Finds a setting. Kafka stores broker settings that it does not know, for its plug-ins;
    /// here they could never act, so they are refused like a topic's.
    fn key(self, name: &str) -> Result<&'static Key, Refusal> {
        let (key, noun) = match self {
            Resource::Topic => (table::topic_key(name), "topic"),
            Resource::Broker | Resource::ClusterDefault => (table::broker_key(name), "broker"),
            Resource::Group => {
                (table::group_keys().find(|key| key.name == name), "supported group")
            }
        };
        key.ok_or_else(|| {
            let suggestion = match self {
                Resource::Topic => table::inheritor(name)
                    .map(|key| key.name)
                    .or_else(|| suggest(name, table::topic_keys().map(|key| key.name))),
                Resource::Group => suggest(name, table::group_keys().map(|key| key.name)),
                _ => suggest(name, table::broker_keys().map(|key| key.name)),
            };
            let hint = suggestion.map(|name| format!(": did you mean {name}?")).unwrap_or_default();
            ErrorCode::INVALID_CONFIG
                .because(format!("{} is not a {noun} setting{hint}", quoted(name)))
        })
    }

    fn bad_value(self, message: String) -> Refusal {
        match self {
            Resource::Topic | Resource::Group => ErrorCode::INVALID_CONFIG.because(message),
            _ => ErrorCode::INVALID_REQUEST.because(message),
        }
    }
}

/// Checks all the settings that a topic, broker or group is to have.
pub fn validate(resource: Resource, configs: &Configs) -> Result<(), Refusal> {
    for (name, text) in configs {
        validate_one(resource, name, text)?;
    }
    match resource {
        Resource::Topic => check_compaction_lags(configs),
        Resource::Broker | Resource::ClusterDefault => check_connection_limits(configs),
        // Their bounds are the broker's settings, which `check_group` knows.
        Resource::Group => Ok(()),
    }
    .map_err(|message| resource.bad_value(message))
}

fn validate_one(resource: Resource, name: &str, text: &str) -> Result<(), Refusal> {
    check_length(name, text)?;
    let is_for_brokers = matches!(resource, Resource::Broker | Resource::ClusterDefault);
    if is_for_brokers && table::is_security_name(name) {
        return Err(ErrorCode::INVALID_CONFIG.because(format!(
            "{} is a security setting, which cannot change while the broker runs; files of \
             certificates are read again when they change",
            quoted(name)
        )));
    }
    let key = resource.key(name)?;
    if is_for_brokers && !key.dynamic {
        let message = format!("{name} cannot change while the broker runs");
        return Err(ErrorCode::INVALID_REQUEST.because(message));
    }
    key.parse(text).map_err(|message| resource.bad_value(message))?;
    if key.support == Support::Unsupported && !key.is_default(text) {
        let default = quoted(key.default.unwrap_or_default());
        let message = format!("{name} is not supported, and can only be {default}");
        return Err(ErrorCode::INVALID_CONFIG.because(message));
    }
    Ok(())
}

fn check_length(name: &str, text: &str) -> Result<(), Refusal> {
    if text.len() > MAX_VALUE_BYTES {
        let message = format!("the value of {} is over {MAX_VALUE_BYTES} bytes", quoted(name));
        return Err(ErrorCode::INVALID_CONFIG.because(message));
    }
    Ok(())
}

fn integer(configs: &Configs, name: &str) -> Option<i64> {
    configs.get(name)?.trim().parse().ok()
}

fn check_compaction_lags(configs: &Configs) -> Result<(), String> {
    match (integer(configs, "min.compaction.lag.ms"), integer(configs, "max.compaction.lag.ms")) {
        (Some(min), Some(max)) if min > max => {
            Err(format!("min.compaction.lag.ms, {min}, is more than max.compaction.lag.ms, {max}"))
        }
        _ => Ok(()),
    }
}

/// Refuses limits under which nobody could connect, not even to lift them.
pub(super) fn check_connection_limits(configs: &Configs) -> Result<(), String> {
    if integer(configs, "max.connections") == Some(0) {
        return Err("max.connections=0 shuts everyone out".into());
    }
    let exceptions = configs.get("max.connections.per.ip.overrides");
    if integer(configs, "max.connections.per.ip") == Some(0)
        && exceptions.is_none_or(|text| text.trim().is_empty())
    {
        return Err("max.connections.per.ip=0 shuts everyone out, unless \
                    max.connections.per.ip.overrides is set with it"
            .into());
    }
    Ok(())
}

/// Applies the operations of IncrementalAlterConfigs, and validates the result.
pub fn alter(
    resource: Resource,
    current: &Configs,
    changes: &[AlterableConfig],
) -> Result<Configs, Refusal> {
    let malformed = |name: &str, problem: &str| {
        Err(ErrorCode::INVALID_REQUEST.because(format!("{} {problem}", quoted(name))))
    };
    let mut seen = BTreeSet::new();
    if let Some(again) = changes.iter().find(|change| !seen.insert(&change.name)) {
        return malformed(&again.name, "is changed twice in one request");
    }
    let mut configs = current.clone();
    for AlterableConfig { name, config_operation, value, .. } in changes {
        let text = match (*config_operation, value) {
            (DELETE, _) => {
                configs.remove(name);
                continue;
            }
            (SET, Some(text)) => text.clone(),
            (operation @ (APPEND | SUBTRACT), Some(text)) => {
                check_length(name, text)?;
                edit_list(resource.key(name)?, current, operation, text)?
            }
            (SET | APPEND | SUBTRACT, None) => return malformed(name, "needs a value"),
            (other, _) => return malformed(name, &format!("has the unknown operation {other}")),
        };
        // Checked here as well, so that `configs` never grows past the names in the table.
        validate_one(resource, name, &text)?;
        configs.insert(name.clone(), text);
    }
    validate(resource, &configs)?;
    Ok(configs)
}

/// As in Kafka, a list that is not set starts from the table's default, not from the one in force.
fn edit_list(key: &Key, current: &Configs, operation: i8, text: &str) -> Result<String, Refusal> {
    if !key.kind.is_list() {
        let message = format!("{} is not a list, so it can only be set or deleted", key.name);
        return Err(ErrorCode::INVALID_CONFIG.because(message));
    }
    let old = current.get(key.name).map(String::as_str).or(key.default).unwrap_or_default();
    let mut left_out: BTreeSet<&str> = BTreeSet::new();
    let mut list: Vec<&str> = items(old).collect();
    match operation {
        APPEND => list.extend(items(text)),
        _ => left_out.extend(items(text)),
    }
    list.retain(|item| left_out.insert(item));
    Ok(list.join(","))
}
