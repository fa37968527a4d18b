//! The cluster's health, its topics, and settings.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use klamm_client::admin::{ConfigResource, ConfigSource, OffsetSpec};
use klamm_client::{PartitionMetadata, TopicMetadata, TopicPartition};
use klamm_operations::partitions;
use serde::Deserialize;
use serde_json::{Value, json};

use super::brokers;
use super::forms::{Big, View};
use crate::link::{Disks, Link, Offsets, led};
use crate::problem::Result;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Overview {
    view: View,
    internal: bool,
    sort: Sort,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Sort {
    #[default]
    Name,
    Size,
    Partitions,
    Health,
}

/// Offsets are looked up only for the topics on the page.
pub(super) async fn overview(link: &Link, asked: Overview) -> Result {
    let (cluster, topics) = tokio::join!(link.admin.describe_cluster(), link.topics());
    let (cluster, topics) = (cluster?, topics?);
    let disks = link.disks(&cluster).await;
    let sizes = topic_sizes(&disks);

    let is_listed = |topic: &&TopicMetadata| asked.internal || !topic.is_internal();
    let matches = asked.view.matcher();
    let mut rows = Vec::from_iter(topics.iter().filter(is_listed).filter(|t| matches(t.name())));
    match asked.sort {
        Sort::Name => {}
        Sort::Size => rows.sort_by_cached_key(|topic| Reverse(sizes.get(topic.name()))),
        Sort::Partitions => rows.sort_by_key(|topic| Reverse(topic.partitions().len())),
        Sort::Health => rows.sort_by_cached_key(|topic| Reverse(troubles(topic.partitions()))),
    }
    let (shown, place) = asked.view.cut(&rows);
    let (starts, ends) = extents(link, shown).await;
    let rows = shown.iter().map(|topic| summary(topic, &starts, &ends, &sizes));

    let all = || topics.iter().flat_map(TopicMetadata::partitions);
    let (offline, under_replicated) = troubles(all());
    let failed = disks.values().flatten().filter(|dir| dir.error().is_some()).count();
    Ok(json!({
        "cluster_id": cluster.id(),
        "brokers": cluster.brokers().count(),
        "brokers_down": brokers::down(&cluster, &topics),
        "failed_directories": failed,
        "topics": topics.iter().filter(is_listed).count(),
        "partitions": all().count(),
        "offline": offline,
        "under_replicated": under_replicated,
        "size": (!disks.is_empty()).then(|| sizes.values().sum::<u64>()),
        "place": place,
        "rows": Vec::from_iter(rows),
    }))
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Topic {
    topic: String,
    #[serde(default)]
    view: View,
}

pub(super) async fn topic(link: &Link, asked: Topic) -> Result {
    let (cluster, topic) = tokio::join!(link.admin.describe_cluster(), link.topic(&asked.topic));
    let (cluster, topic) = (cluster?, topic?);
    let only = [&topic];
    let (disks, (starts, ends)) = tokio::join!(link.disks(&cluster), extents(link, &only));
    let mut largest = BTreeMap::<i32, u64>::new();
    for replica in disks.values().flatten().flat_map(|dir| dir.replicas()) {
        if replica.topic_partition().topic() == topic.name() {
            let size = largest.entry(replica.topic_partition().partition()).or_default();
            *size = replica.size_bytes().max(*size);
        }
    }
    let (shown, place) = asked.view.cut(topic.partitions());
    let rows = shown.iter().map(|state| {
        let name = TopicPartition::new(topic.name(), state.partition());
        json!({
            "partition": state.partition(),
            "leader": state.leader(),
            "replicas": state.replicas(),
            "in_sync": state.in_sync_replicas(),
            "start": starts.get(&name).copied().map(Big),
            "end": ends.get(&name).copied().map(Big),
            "size": largest.get(&state.partition()),
        })
    });
    let summary = summary(&topic, &starts, &ends, &topic_sizes(&disks));
    Ok(json!({ "summary": summary, "place": place, "rows": Vec::from_iter(rows) }))
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Settings {
    Topic(String),
    Broker(i32),
}

pub(super) async fn settings(link: &Link, asked: Settings) -> Result {
    let resource = match asked {
        Settings::Topic(name) => ConfigResource::topic(name),
        Settings::Broker(id) => ConfigResource::Broker(id),
    };
    let configs = link.admin.describe_configs([resource]).await.all()?.remove(0);
    let rows = configs.iter().map(|(name, config)| {
        let source = match config.source() {
            ConfigSource::Topic => "Topic",
            ConfigSource::Broker => "Broker",
            ConfigSource::ClusterDefault => "Cluster",
            ConfigSource::StaticBroker => "Broker's start",
            ConfigSource::Default => "Default",
            _ => "Other",
        };
        let value = config.value().filter(|_| !config.is_sensitive());
        json!({ "name": name, "value": value, "secret": config.is_sensitive(), "source": source })
    });
    Ok(json!({ "rows": Vec::from_iter(rows) }))
}

/// Starts are read before ends, so that no count is negative.
async fn extents(link: &Link, topics: &[&TopicMetadata]) -> (Offsets, Offsets) {
    let led = Vec::from_iter(topics.iter().flat_map(|topic| led(topic)));
    let starts = link.offsets(&led, OffsetSpec::Earliest).await;
    let answering = Vec::from_iter(starts.keys().cloned());
    (starts, link.offsets(&answering, OffsetSpec::Latest).await)
}

fn summary(
    topic: &TopicMetadata,
    starts: &Offsets,
    ends: &Offsets,
    sizes: &BTreeMap<&str, u64>,
) -> Value {
    let (offline, under_replicated) = troubles(topic.partitions());
    let held = |name: TopicPartition| Some(ends.get(&name)?.saturating_sub(*starts.get(&name)?));
    json!({
        "name": topic.name(),
        "internal": topic.is_internal(),
        "partitions": topic.partitions().len(),
        "replicas": topic.partitions().iter().map(|it| it.replicas().len()).min().unwrap_or(0),
        "offline": offline,
        "under_replicated": under_replicated,
        "records": Big::sum(partitions::of(topic).map(held)),
        "written": Big::sum(partitions::of(topic).map(|name| ends.get(&name).copied())),
        "size": sizes.get(topic.name()),
    })
}

/// How many have no leader, and how many others have a replica that is not in sync.
fn troubles<'a>(partitions: impl IntoIterator<Item = &'a PartitionMetadata>) -> (usize, usize) {
    partitions.into_iter().fold((0, 0), |(offline, behind), it| match it.leader() {
        None => (offline + 1, behind),
        Some(_) => {
            (offline, behind + usize::from(it.in_sync_replicas().len() < it.replicas().len()))
        }
    })
}

/// Of all replicas together.
fn topic_sizes(disks: &Disks) -> BTreeMap<&str, u64> {
    let mut sizes = BTreeMap::new();
    for replica in disks.values().flatten().flat_map(|dir| dir.replicas()) {
        *sizes.entry(replica.topic_partition().topic()).or_default() += replica.size_bytes();
    }
    sizes
}
