//! How many partitions the internal topics need, and whether the inputs fit together.

use std::collections::BTreeSet;

use klamm_client::{Error, ErrorKind};

use super::blueprint::Sets;
use super::{Blueprint, Role, TopicId, TopicKind};

/// Each topic's number of partitions, given those of the external ones.
///
/// A store's partition must see every record of its keys. So all the topics that feed the users of
/// one store must have as many partitions as each other.
pub(crate) fn partition_counts(
    blueprint: &Blueprint,
    external: impl Fn(TopicId) -> i32,
) -> Result<Vec<i32>, Error> {
    let (graph, topics) = (&blueprint.graph, 0..blueprint.topics.len());
    let fixed = |topic: TopicId| match blueprint.kind(topic) {
        TopicKind::External => Some(external(topic)),
        TopicKind::Repartition(asked) => asked,
        TopicKind::Changelog(_) => None,
    };
    // Left to itself, a repartition topic is as wide as the widest that feeds it.
    let mut counts: Vec<i32> = topics.clone().map(|topic| fixed(topic).unwrap_or(1)).collect();
    let mut feeds: Vec<BTreeSet<TopicId>> = Vec::new();
    for node in &graph.nodes {
        let mut feed: BTreeSet<_> =
            node.parents.iter().flat_map(|&id| &feeds[id]).copied().collect();
        match node.role {
            Role::Source(topic) => _ = feed.insert(topic),
            Role::Sink(topic) if fixed(topic).is_none() => {
                counts[topic] = feed.iter().map(|&source| counts[source]).max().unwrap_or(1);
            }
            _ => {}
        }
        feeds.push(feed);
    }

    let mut groups = Sets::new(counts.len());
    for store in 0..graph.stores.len() {
        groups.unite(graph.users_of(store).flat_map(|node| feeds[node].iter().copied()));
    }
    for first in topics.clone().filter(|&topic| groups.of(topic) == topic) {
        let group: Vec<_> = topics.clone().filter(|&topic| groups.of(topic) == first).collect();
        let given: Vec<_> = group.iter().filter_map(|&id| Some((id, fixed(id)?))).collect();
        if given.iter().any(|&(_, count)| count != given[0].1) {
            let has =
                |&(id, count): &(TopicId, i32)| format!("{:?} has {count}", blueprint.topics[id]);
            let message = format!(
                "these topics meet in one store, but are not co-partitioned: {}. Give them the \
                 same number of partitions, or repartition a stream",
                given.iter().map(has).collect::<Vec<_>>().join(", ")
            );
            return Err(Error::new(ErrorKind::Config, message));
        }
        let widest = group.iter().map(|&topic| counts[topic]).max().unwrap_or(1);
        let count = given.first().map_or(widest, |&(_, count)| count);
        group.iter().for_each(|&topic| counts[topic] = count);
    }

    for part in &blueprint.parts {
        let tasks = part.sources.iter().map(|&topic| counts[topic]).max().unwrap_or(1);
        let changelogs = part.stores.iter().filter_map(|&store| blueprint.changelog(store));
        changelogs.for_each(|changelog| counts[changelog] = tasks);
    }
    Ok(counts)
}
