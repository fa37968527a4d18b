//! The configs that limit the rate of a reassignment. Kafka's tool sets and clears the same.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use klamm::Blocking;
use klamm::admin::{Admin, ConfigChanges, ConfigResource};

use super::plan::Plan;
use crate::admin::{joined, refusal};

const REPLICAS: [&str; 2] =
    ["leader.replication.throttled.replicas", "follower.replication.throttled.replicas"];
const RATES: [&str; 2] =
    ["leader.replication.throttled.rate", "follower.replication.throttled.rate"];
const LOG_DIR_RATE: &str = "replica.alter.log.dirs.io.max.bytes.per.second";

/// Throttles what is copied on the way `from` one plan `to` the other. Only a broker that is
/// `running` can be given a rate.
pub(super) fn set(
    admin: &Admin,
    from: &Plan,
    to: &Plan,
    running: &BTreeSet<i32>,
    bytes_per_second: i64,
) -> Result<()> {
    // For each topic, the replicas that send and those that fetch.
    let mut topics: BTreeMap<&str, [BTreeSet<String>; 2]> = BTreeMap::new();
    let mut brokers = BTreeSet::new();
    for (partition, sources) in from {
        let name = |id: &i32| format!("{}:{id}", partition.partition());
        let [senders, fetchers] = topics.entry(partition.topic()).or_default();
        senders.extend(sources.iter().map(name));
        fetchers.extend(to[partition].iter().filter(|id| !sources.contains(id)).map(name));
        brokers.extend(sources.iter().chain(&to[partition]));
    }
    let topics = topics.into_iter().map(|(topic, lists)| {
        let changes = ConfigChanges::new(ConfigResource::topic(topic));
        REPLICAS.iter().zip(lists).fold(changes, |it, (name, list)| it.set(name, joined(list, ",")))
    });
    let brokers = brokers.intersection(running).map(|&id| {
        let changes = ConfigChanges::new(ConfigResource::Broker(id));
        RATES.iter().fold(changes, |it, name| it.set(name, bytes_per_second))
    });
    admin.alter_configs(topics.chain(brokers)).wait().all()?;
    Ok(())
}

pub(super) fn clear(
    admin: &Admin,
    brokers: &BTreeSet<i32>,
    topics: &BTreeSet<String>,
) -> Result<()> {
    let without = |resource: ConfigResource, names: &[&str]| {
        names.iter().fold(ConfigChanges::new(resource), ConfigChanges::delete)
    };
    let rates = [RATES[0], RATES[1], LOG_DIR_RATE];
    let brokers = brokers.iter().map(|&id| without(ConfigResource::Broker(id), &rates));
    let topics = topics.iter().map(|topic| without(ConfigResource::topic(topic), &REPLICAS));
    for (_, result) in admin.alter_configs(brokers.chain(topics)).wait() {
        result.or_else(|error| if refusal::is_missing(&error) { Ok(()) } else { Err(error) })?;
    }
    Ok(())
}

/// Those of `topics` that were throttled for a move away from one of the `brokers`.
pub(super) fn topics_leaving(
    admin: &Admin,
    topics: BTreeSet<&str>,
    brokers: &[i32],
) -> Result<BTreeSet<String>> {
    let is_theirs = |item: &str| {
        item.split_once(':')
            .and_then(|(_, id)| id.trim().parse().ok())
            .is_some_and(|id| brokers.contains(&id))
    };
    let described = admin.describe_configs(topics.iter().map(ConfigResource::topic)).wait();
    let mut found = BTreeSet::new();
    for (topic, (_, configs)) in topics.into_iter().zip(described) {
        let configs = match configs {
            Err(error) if refusal::is_missing(&error) => continue,
            configs => configs?,
        };
        let senders = configs.get(REPLICAS[0]).and_then(|config| config.value());
        if senders.is_some_and(|list| list.split(',').any(is_theirs)) {
            found.insert(topic.to_owned());
        }
    }
    Ok(found)
}
