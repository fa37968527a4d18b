//! `klamm configs --describe`.

use std::collections::BTreeMap;
use std::io;

use anyhow::{Result, ensure};
use klamm::Blocking;
use klamm::admin::{Config, ConfigSource};
use serde_json::{Value, json};

use super::Args;
use super::entity::{Entity, Kind};
use crate::admin::{joined, refusal};
use crate::output::{Output, plain};

type Configs = BTreeMap<String, Config>;

/// Without an entity, it describes all of the kind.
pub(super) fn run(args: &Args, kind: Kind, named: Option<Entity>) -> Result<()> {
    ensure!(named.is_some() || kind != Kind::BrokerLoggers, "broker-loggers needs --entity-name");
    let admin = args.connect.client()?.admin();
    let is_named = named.is_some();
    let entities = match named {
        Some(entity) if args.all || kind.names(&admin)?.contains(&entity.name) => vec![entity],
        Some(entity) => return Output::with(|out| Ok(print(args, &entity, None, out)?)),
        None => kind.names(&admin)?.iter().map(|name| kind.entity(name)).collect::<Result<_>>()?,
    };
    let results = admin.describe_configs(entities.iter().map(|e| e.resource.clone())).wait();
    Output::with(|out| {
        for (entity, (_, configs)) in entities.iter().zip(results) {
            let mut configs = match configs {
                // It has been deleted since it was listed.
                Err(error) if !is_named && refusal::is_missing(&error) => continue,
                configs => configs?,
            };
            configs.retain(|_, config| args.all || config.source() == entity.own_source);
            print(args, entity, Some(&configs), out)?;
        }
        Ok(())
    })
}

/// An entity that does not exist has no `configs`.
fn print(
    args: &Args,
    entity: &Entity,
    configs: Option<&Configs>,
    out: &mut Output,
) -> io::Result<()> {
    let (kind, name) = (entity.kind.singular(), plain(&entity.name));
    if args.format.json {
        let each = configs.into_iter().flatten().map(|(name, config)| (name, json(config)));
        return out.json(&json!({
            "entity_type": entity.kind.plural(),
            "entity_name": entity.proper_name(),
            "exists": configs.is_some(),
            "configs": BTreeMap::from_iter(each),
        }));
    }
    let Some(configs) = configs else {
        return out.line(format_args!(
            "The {kind} '{name}' doesn't exist and doesn't have dynamic config."
        ));
    };
    if name.is_empty() {
        out.line(format_args!("Default configs for {} in the cluster are:", entity.kind.plural()))?;
    } else {
        let which = if args.all { "All" } else { "Dynamic" };
        out.line(format_args!("{which} configs for {kind} {name} are:"))?;
    }
    for (name, config) in configs {
        let synonyms = config.synonyms().iter().map(|synonym| {
            let value = synonym.value().unwrap_or("null");
            format!("{}:{}={value}", source_name(synonym.source()), synonym.name())
        });
        let (value, synonyms) = (config.value().unwrap_or("null"), joined(synonyms, ", "));
        let sensitive = config.is_sensitive();
        out.line(plain(&format!(
            "  {name}={value} sensitive={sensitive} synonyms={{{synonyms}}}"
        )))?;
    }
    Ok(())
}

fn json(config: &Config) -> Value {
    let synonyms = config.synonyms().iter().map(|synonym| {
        let source = source_name(synonym.source());
        json!({ "name": synonym.name(), "value": synonym.value(), "source": source })
    });
    json!({
        "value": config.value(),
        "source": source_name(config.source()),
        "sensitive": config.is_sensitive(),
        "read_only": config.is_read_only(),
        "synonyms": Vec::from_iter(synonyms),
    })
}

fn source_name(source: ConfigSource) -> &'static str {
    match source {
        ConfigSource::Topic => "DYNAMIC_TOPIC_CONFIG",
        ConfigSource::Group => "DYNAMIC_GROUP_CONFIG",
        ConfigSource::ClientMetrics => "DYNAMIC_CLIENT_METRICS_CONFIG",
        ConfigSource::BrokerLogger => "DYNAMIC_BROKER_LOGGER_CONFIG",
        ConfigSource::Broker => "DYNAMIC_BROKER_CONFIG",
        ConfigSource::ClusterDefault => "DYNAMIC_DEFAULT_BROKER_CONFIG",
        ConfigSource::StaticBroker => "STATIC_BROKER_CONFIG",
        ConfigSource::Default => "DEFAULT_CONFIG",
        _ => "UNKNOWN",
    }
}
