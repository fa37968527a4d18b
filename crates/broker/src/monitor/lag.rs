//! How far behind the groups are that this node coordinates.
//!
//! Their commits are here, but the partitions may be led anywhere. So each leader is asked for its
//! high watermarks, and a lag that lacks one of them is left out: too small a sum would hide trouble.
#![allow(unreachable_pub, reason = "the macro makes its structs public")]

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use klamm_cluster::group::{Caller, GroupRequest, GroupResponse};
use klamm_node::link::{NodeMessage, VERSION};
use klamm_protocol::messages::offset_fetch::OffsetFetchRequestGroup;
use klamm_protocol::{ApiKey, NodeId, Offset, PartitionIndex, Uuid, wire_structs};
use tokio::time::{Instant, timeout, timeout_at};

use crate::brokers;
use crate::node::Node;
use crate::partition::Key;
use crate::view::View;

/// The most pairs of a group and a topic that are reported, and the most commits that are read.
const MAX_SERIES: usize = 10_000;
const MAX_COMMITS: usize = 1_000_000;
/// A group with a longer id is left out.
const MAX_GROUP_ID_BYTES: usize = 255;
/// For the coordinators together, and then for each leader.
const PATIENCE: Duration = Duration::from_secs(3);
const CONCURRENT_LEADERS: usize = 16;

wire_structs! {
    /// Asks a broker for the high watermarks of partitions that it leads.
    Watermarks(0..=VERSION, flexible 0) {
        partitions: Vec<Place> [0..],
    }

    Place {
        topic_id: Uuid [0..],
        index: PartitionIndex [0..],
    }

    WatermarksReply(0..=VERSION, flexible 0) {
        /// In the order asked; -1 where it does not lead.
        offsets: Vec<i64> [0..],
    }
}

impl NodeMessage for Watermarks {
    const KIND: i16 = 120;
    type Reply = WatermarksReply;
}

impl Watermarks {
    pub(crate) fn answer(&self, view: &View) -> WatermarksReply {
        let watermark = |place: &Place| {
            let serving = view.partition_by_key((place.topic_id, place.index)).ok()?.leading(None);
            Some(serving.ok().filter(|it| it.is_watermark_current)?.high_watermark.0)
        };
        let offsets = self.partitions.iter().map(|place| watermark(place).unwrap_or(-1));
        WatermarksReply { offsets: offsets.collect() }
    }
}

/// A group and a topic.
type Series = (String, String);

#[derive(Debug, Default)]
pub(super) struct Lag {
    pub(super) known: Vec<(Series, u64)>,
    /// The series, groups and coordinators that could not be reported.
    pub(super) omitted: usize,
}

pub(super) async fn measure(node: &Node) -> Lag {
    let mut lag = Lag::default();
    // Commits first, so that none is past its watermark.
    let commits = commits(node, &mut lag.omitted).await;
    let view = node.view();
    let mut by_leader = BTreeMap::<NodeId, BTreeSet<Key>>::new();
    for &((topic_id, index), _) in commits.iter().flat_map(|(_, commits)| commits) {
        let state = view.image.topic_by_id(topic_id).and_then(|topic| topic.partition(index));
        if let Some(leader) = state.and_then(|state| state.leader) {
            by_leader.entry(leader).or_default().insert((topic_id, index));
        }
    }
    let asks = Vec::from_iter(by_leader.into_iter().map(|(id, keys)| ask(node, &view, id, keys)));
    let ends = stream::iter(asks).buffer_unordered(CONCURRENT_LEADERS).concat().await;
    let ends = BTreeMap::from_iter(ends);
    for (series, commits) in commits {
        let behind = |(key, at): &(Key, Offset)| Some((*ends.get(key)? - *at).max(0) as u64);
        match commits.iter().map(behind).sum() {
            Some(records) => lag.known.push((series, records)),
            None => lag.omitted += 1,
        }
    }
    lag
}

async fn commits(node: &Node, omitted: &mut usize) -> Vec<(Series, Vec<(Key, Offset)>)> {
    let deadline = Instant::now() + PATIENCE;
    let caller = |key: ApiKey| Caller { version: *key.versions().end(), ..Default::default() };
    let list = GroupRequest::List(Default::default());
    let Ok(lists) =
        timeout_at(deadline, node.groups.ask_all(caller(ApiKey::ListGroups), list)).await
    else {
        *omitted += 1;
        return Vec::new();
    };
    let groups = lists.into_iter().flat_map(|list| match list {
        GroupResponse::List(list) => list.groups,
        _ => Vec::new(),
    });
    let (mut found, mut count) = (Vec::new(), 0);
    for group_id in groups.map(|group| group.group_id).collect::<BTreeSet<_>>() {
        let is_full = found.len() >= MAX_SERIES || count >= MAX_COMMITS;
        if is_full || group_id.len() > MAX_GROUP_ID_BYTES || Instant::now() >= deadline {
            *omitted += 1;
            continue;
        }
        let group = OffsetFetchRequestGroup { group_id, topics: None, ..Default::default() };
        let all = GroupRequest::FetchOffsets { group, stable: false };
        let asked = node.groups.ask(caller(ApiKey::OffsetFetch), all);
        let group = match timeout_at(deadline, asked).await {
            Ok(GroupResponse::FetchOffsets(group)) if !group.error_code.is_error() => group,
            _ => {
                *omitted += 1;
                continue;
            }
        };
        for topic in group.topics {
            let commits = Vec::from_iter(topic.partitions.iter().filter_map(|it| {
                let key = (topic.topic_id, PartitionIndex(it.partition_index));
                Some((key, Offset::from_wire(it.committed_offset)?))
            }));
            count += commits.len();
            found.push(((group.group_id.clone(), topic.name), commits));
        }
    }
    *omitted += found.drain(MAX_SERIES.min(found.len())..).len();
    found
}

/// The watermarks that `leader` gives in time.
async fn ask(node: &Node, view: &View, leader: NodeId, keys: BTreeSet<Key>) -> Vec<(Key, Offset)> {
    let partitions = keys.iter().map(|&(topic_id, index)| Place { topic_id, index }).collect();
    let request = Watermarks { partitions };
    let reply = async {
        if leader == node.id {
            return Some(request.answer(view));
        }
        brokers::connect(node, leader).await.ok()?.call(&request).await.ok()?.ok()
    };
    let offsets = timeout(PATIENCE, reply).await.ok().flatten().unwrap_or_default().offsets;
    let known = keys.into_iter().zip(offsets);
    known.filter_map(|(key, offset)| Some((key, Offset::from_wire(offset)?))).collect()
}
