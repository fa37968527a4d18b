//! Brokers, their disks and replicas, and the controllers.

use std::collections::{BTreeMap, BTreeSet};

use klamm_client::admin::{LogDir, Quorum, Replica};
use klamm_client::{Cluster, TopicMetadata};
use serde::Deserialize;
use serde_json::{Value, json};

use super::forms::{Big, View};
use crate::link::Link;
use crate::problem::Result;

/// The brokers that should hold replicas, and are not running.
pub(super) fn down(cluster: &Cluster, topics: &[TopicMetadata]) -> BTreeSet<i32> {
    let holders = topics.iter().flat_map(TopicMetadata::partitions).flat_map(|it| it.replicas());
    holders.copied().filter(|&id| cluster.broker(id).is_none()).collect()
}

#[derive(Default)]
struct Load {
    leaders: usize,
    replicas: usize,
    out_of_sync: usize,
}

pub(super) async fn list(link: &Link) -> Result {
    let (cluster, topics, quorum) =
        tokio::join!(link.admin.describe_cluster(), link.topics(), link.hasty.describe_quorum());
    let (cluster, topics) = (cluster?, topics?);
    let disks = link.disks(&cluster).await;
    let mut loads = BTreeMap::from_iter(cluster.brokers().map(|it| (it.id(), Load::default())));
    for partition in topics.iter().flat_map(TopicMetadata::partitions) {
        for &id in partition.replicas() {
            let load = loads.entry(id).or_default();
            load.replicas += 1;
            load.leaders += usize::from(partition.leader() == Some(id));
            load.out_of_sync += usize::from(!partition.in_sync_replicas().contains(&id));
        }
    }
    let rows = loads.iter().map(|(&id, load)| {
        let broker = cluster.broker(id);
        json!({
            "id": id,
            "address": broker.map(|broker| match broker.host().contains(':') {
                true => format!("[{}]:{}", broker.host(), broker.port()),
                false => format!("{}:{}", broker.host(), broker.port()),
            }),
            "rack": broker.and_then(|broker| broker.rack()),
            "leaders": load.leaders,
            "replicas": load.replicas,
            "out_of_sync": load.out_of_sync,
            "directories": disks.get(&id).map(|dirs| Vec::from_iter(dirs.iter().map(directory))),
        })
    });
    // A cluster with ZooKeeper has no quorum, and not everyone may ask about it.
    Ok(json!({ "rows": Vec::from_iter(rows), "voters": quorum.ok().as_ref().map(voters) }))
}

fn directory(dir: &LogDir) -> Value {
    json!({
        "path": dir.path(),
        "error": dir.error().map(ToString::to_string),
        "size": dir.replicas().iter().map(Replica::size_bytes).sum::<u64>(),
        "total": dir.total_bytes(),
        "usable": dir.usable_bytes(),
    })
}

fn voters(quorum: &Quorum) -> Vec<Value> {
    let voters = quorum.voters().iter().map(|voter| {
        let behind = quorum.high_watermark().zip(voter.log_end_offset());
        json!({
            "id": voter.id(),
            "leader": voter.id() == quorum.leader(),
            "endpoints": Vec::from_iter(voter.endpoints().iter().map(ToString::to_string)),
            "end": voter.log_end_offset().map(Big),
            "lag": behind.map(|(mark, end)| Big(mark.saturating_sub(end).max(0))),
        })
    });
    voters.collect()
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Replicas {
    broker: i32,
    #[serde(default)]
    view: View,
}

/// Those that are out of sync come first, and internal ones last.
pub(super) async fn replicas(link: &Link, asked: Replicas) -> Result {
    let (cluster, topics) = tokio::join!(link.admin.describe_cluster(), link.topics());
    let (cluster, topics, id) = (cluster?, topics?, asked.broker);
    let disks = link.disks(&cluster).await;
    let stored = disks.get(&id).into_iter().flatten().flat_map(LogDir::replicas);
    let stored = stored.filter(|replica| !replica.is_future());
    let sizes = BTreeMap::from_iter(stored.map(|it| {
        ((it.topic_partition().topic(), it.topic_partition().partition()), it.size_bytes())
    }));
    let matches = asked.view.matcher();
    let named = topics.iter().filter(|topic| matches(topic.name()));
    let all = named.flat_map(|topic| topic.partitions().iter().map(move |state| (topic, state)));
    let mut held = Vec::from_iter(all.filter(|(_, state)| state.replicas().contains(&id)));
    held.sort_by_key(|(topic, state)| {
        (state.in_sync_replicas().contains(&id), topic.is_internal())
    });
    let (shown, place) = asked.view.cut(&held);
    let rows = shown.iter().map(|(topic, state)| {
        json!({
            "topic": topic.name(),
            "partition": state.partition(),
            "leader": state.leader(),
            "replicas": state.replicas(),
            "in_sync": state.in_sync_replicas(),
            "size": sizes.get(&(topic.name(), state.partition())),
        })
    });
    Ok(json!({ "place": place, "rows": Vec::from_iter(rows) }))
}
