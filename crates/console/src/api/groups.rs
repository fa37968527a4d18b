//! Groups, their members and their lag.

use std::collections::{BTreeMap, BTreeSet};

use klamm_client::TopicPartition;
use klamm_client::admin::{GroupFilter, GroupState, MemberDescription, OffsetSpec};
use klamm_client::consumer::Offset;
use klamm_operations::reset::committed;
use serde::Deserialize;
use serde_json::json;

use super::forms::{Big, View};
use crate::link::{Link, Offsets, led};
use crate::problem::{Problem, Result};

/// A topic's readers are found by reading every group's offsets.
const MAX_GROUPS_SEARCHED: usize = 2000;

type Commits = BTreeMap<TopicPartition, Offset>;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct List {
    view: View,
    /// Only the groups that have offsets in this topic, with their lag there.
    topic: Option<String>,
}

pub(super) async fn list(link: &Link, asked: List) -> Result {
    let mut groups = link.admin.list_groups(GroupFilter::new()).await?;
    let matches = asked.view.matcher();
    groups.retain(|group| matches(group.id()));
    groups.sort_by(|a, b| a.id().cmp(b.id()));
    let searched = match asked.topic {
        Some(_) if groups.len() > MAX_GROUPS_SEARCHED => {
            let why = format!("there are over {MAX_GROUPS_SEARCHED} groups to search: filter them");
            return Err(Problem::invalid(why));
        }
        Some(_) => &groups[..],
        None => asked.view.cut(&groups).0,
    };
    let found = link.hasty.list_group_offsets(searched.iter().map(|group| group.id())).await;
    let found = found.into_iter().filter_map(|(id, commits)| Some((id, commits.ok()?)));
    let mut commits = BTreeMap::from_iter(found);
    let unread = searched.len() - commits.len();
    if let Some(topic) = &asked.topic {
        commits.values_mut().for_each(|all| all.retain(|name, _| name.topic() == topic));
        groups.retain(|group| commits.get(group.id()).is_some_and(|all| !all.is_empty()));
    }
    let (shown, place) = asked.view.cut(&groups);
    let partitions = shown.iter().filter_map(|it| commits.get(it.id())).flat_map(Commits::keys);
    let (ends, described) = tokio::join!(
        ends(link, partitions.collect()),
        link.hasty.describe_groups(shown.iter().map(|group| group.id()))
    );
    let (ends, none) = (ends?, Commits::new());
    let rows = shown.iter().zip(described).map(|(group, (_, described))| {
        let commits = commits.get(group.id()).unwrap_or(&none);
        json!({
            "id": group.id(),
            "state": described.as_ref().map_or(group.state(), |it| it.state()).to_string(),
            "type": group.group_type(),
            "members": described.as_ref().ok().map(|it| it.members().len()),
            "topics": BTreeSet::from_iter(commits.keys().map(TopicPartition::topic)),
            "lag": total_lag(commits, &ends),
        })
    });
    Ok(json!({ "place": place, "rows": Vec::from_iter(rows), "unread": unread }))
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Group {
    group: String,
    #[serde(default)]
    view: View,
}

pub(super) async fn group(link: &Link, asked: Group) -> Result {
    let group = link.admin.describe_groups([&asked.group]).await.all()?.remove(0);
    if group.state() == GroupState::Dead {
        return Err(Problem::missing(format!("there is no group {:?}", asked.group)));
    }
    // Commits are read before ends, so that a lag is never too small for that reason.
    let commits = committed(&link.admin, &asked.group).await?;
    let owners = group.members().iter().flat_map(|it| assigned(it).iter().map(move |p| (p, it)));
    let owners = BTreeMap::from_iter(owners);
    let partitions = BTreeSet::from_iter(commits.keys().chain(owners.keys().copied()));
    let ends = ends(link, partitions.clone()).await?;

    let members = group.members().iter().map(|member| {
        let lags = assigned(member).iter().filter_map(|name| lag(name, &commits, &ends));
        json!({
            "id": member.id(),
            "instance": member.instance_id(),
            "client": member.client_id(),
            "host": member.host(),
            "partitions": assigned(member).len(),
            "lag": Big::sum(lags.map(Some)),
        })
    });
    let matches = asked.view.matcher();
    let named = Vec::from_iter(partitions.iter().copied().filter(|name| matches(name.topic())));
    let (shown, place) = asked.view.cut(&named);
    let rows = shown.iter().map(|&name| {
        json!({
            "topic": name.topic(),
            "partition": name.partition(),
            "committed": commits.get(name).map(|it| Big(it.offset())),
            "end": ends.get(name).copied().map(Big),
            "lag": lag(name, &commits, &ends).map(Big),
            "client": owners.get(name).map(|member| member.client_id()),
        })
    });
    Ok(json!({
        "state": group.state().to_string(),
        "type": group.group_type(),
        "assignor": group.assignor(),
        "coordinator": group.coordinator().map(|broker| broker.id()),
        "topics": BTreeSet::from_iter(partitions.iter().map(|name| name.topic())),
        "lag": total_lag(&commits, &ends),
        "read": Big::sum(commits.values().map(|it| Some(it.offset()))),
        "commits": commits.len(),
        "members": Vec::from_iter(members),
        "place": place,
        "rows": Vec::from_iter(rows),
    }))
}

fn assigned(member: &MemberDescription) -> &[TopicPartition] {
    member.assignment().unwrap_or_default()
}

/// Leaves out partitions that are gone, have no leader, or are hidden from the user.
async fn ends(link: &Link, wanted: BTreeSet<&TopicPartition>) -> Result<Offsets> {
    let names = BTreeSet::from_iter(wanted.iter().map(|partition| partition.topic()));
    let topics = link.topics().await?;
    let all = topics.iter().filter(|topic| names.contains(topic.name())).flat_map(led);
    let led = Vec::from_iter(all.filter(|partition| wanted.contains(partition)));
    Ok(link.offsets(&led, OffsetSpec::Latest).await)
}

fn lag(partition: &TopicPartition, commits: &Commits, ends: &Offsets) -> Option<i64> {
    Some(ends.get(partition)?.saturating_sub(commits.get(partition)?.offset()).max(0))
}

/// Unknown while any part is, since too small a lag would reassure.
fn total_lag(commits: &Commits, ends: &Offsets) -> Option<Big> {
    Big::sum(commits.keys().map(|partition| lag(partition, commits, ends)))
}
