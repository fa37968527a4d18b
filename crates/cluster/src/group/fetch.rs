//! OffsetFetch, for one group.

use klamm_protocol::messages::group_records::OffsetCommitValue;
use klamm_protocol::messages::offset_fetch::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopics, OffsetFetchResponseGroup,
    OffsetFetchResponsePartitions, OffsetFetchResponseTopics,
};
use klamm_protocol::{ErrorCode, PartitionIndex};

use super::commit::TOPIC_IDS_FROM;
use super::coordinator::{Coordinator, Group};
use super::limits::MAX_REPLY_BYTES;
use super::members::Members;
use super::offsets::Offsets;
use crate::metadata::Image;

/// Before this version only partitions have error codes.
const GROUP_ERROR_FROM: i16 = 2;

/// The most that a partition takes in a reply, apart from its metadata.
pub(super) const PARTITION_BYTES: usize = 24;

pub(super) fn refusal(
    request: &OffsetFetchRequestGroup,
    version: i16,
    error_code: ErrorCode,
) -> OffsetFetchResponseGroup {
    let topics = request.topics.iter().flatten().filter(|_| version < GROUP_ERROR_FROM);
    let topics = topics.map(|topic| refused_topic(topic, error_code)).collect();
    OffsetFetchResponseGroup { group_id: request.group_id.clone(), topics, error_code }
}

impl Coordinator {
    pub(super) fn fetch(
        &self,
        request: &OffsetFetchRequestGroup,
        stable: bool,
        version: i16,
        image: &Image,
    ) -> OffsetFetchResponseGroup {
        let Some(Group { members, offsets }) = self.groups.get(&request.group_id) else {
            return fetch(&Offsets::default(), request, stable, version, image);
        };
        if let Members::Consumer(group) = members
            && let Err(code) = group.check_fetch(request)
        {
            return refusal(request, version, code);
        }
        fetch(offsets, request, stable, version, image)
    }
}

/// An unknown group, topic name or partition is no error: it has no commit. Neither has a topic
/// whose commits were made for an earlier one of its name. If only `stable` offsets are wanted, a
/// partition with a pending one gets UNSTABLE_OFFSET_COMMIT.
fn fetch(
    offsets: &Offsets,
    request: &OffsetFetchRequestGroup,
    stable: bool,
    version: i16,
    image: &Image,
) -> OffsetFetchResponseGroup {
    let topics = match &request.topics {
        Some(topics) => named_topics(offsets, topics, stable, version, image),
        None => Some(all_topics(offsets, stable, image)),
    };
    let Some(topics) = topics else {
        return refusal(request, version, ErrorCode::MESSAGE_TOO_LARGE);
    };
    let group_id = request.group_id.clone();
    OffsetFetchResponseGroup { group_id, topics, error_code: ErrorCode::NONE }
}

/// `None` if the reply would be too large, as it can be when a partition is named many times.
fn named_topics(
    offsets: &Offsets,
    topics: &[OffsetFetchRequestTopics],
    stable: bool,
    version: i16,
    image: &Image,
) -> Option<Vec<OffsetFetchResponseTopics>> {
    let (mut answered, mut refused) = (Vec::new(), Vec::new());
    let mut room = MAX_REPLY_BYTES;
    for named in topics {
        room = room.checked_sub(named.partition_indexes.len() * PARTITION_BYTES)?;
        let topic = match version {
            TOPIC_IDS_FROM.. => image.topic_by_id(named.topic_id),
            _ => image.topic(&named.name),
        };
        if topic.is_none() && version >= TOPIC_IDS_FROM {
            refused.push(refused_topic(named, ErrorCode::UNKNOWN_TOPIC_ID));
            continue;
        }
        let mut partitions = Vec::with_capacity(named.partition_indexes.len());
        for &index in &named.partition_indexes {
            if stable
                && topic.is_some_and(|it| offsets.pending.covers(&it.name, PartitionIndex(index)))
            {
                partitions.push(partition(index, None, ErrorCode::UNSTABLE_OFFSET_COMMIT));
                continue;
            }
            let commit = topic.and_then(|topic| {
                offsets.get(&topic.name, PartitionIndex(index)).filter(|it| it.topic_id == topic.id)
            });
            room = room.checked_sub(commit.map_or(0, |commit| commit.metadata.len()))?;
            partitions.push(partition(index, commit, ErrorCode::NONE));
        }
        let (name, topic_id) = (named.name.clone(), named.topic_id);
        answered.push(OffsetFetchResponseTopics { name, topic_id, partitions });
    }
    answered.append(&mut refused);
    Some(answered)
}

fn all_topics(offsets: &Offsets, stable: bool, image: &Image) -> Vec<OffsetFetchResponseTopics> {
    let topics = offsets.topics().filter_map(|(name, commits)| {
        let topic_id = image.topic(name)?.id;
        let partitions = commits
            .iter()
            .filter(|(_, commit)| commit.topic_id == topic_id)
            .map(|(&index, commit)| match stable && offsets.pending.covers(name, index) {
                true => partition(index.0, None, ErrorCode::UNSTABLE_OFFSET_COMMIT),
                false => partition(index.0, Some(commit), ErrorCode::NONE),
            })
            .collect();
        Some(OffsetFetchResponseTopics { name: name.clone(), topic_id, partitions })
    });
    topics.filter(|topic| !topic.partitions.is_empty()).collect()
}

fn refused_topic(topic: &OffsetFetchRequestTopics, code: ErrorCode) -> OffsetFetchResponseTopics {
    let partitions = topic.partition_indexes.iter().map(|&it| partition(it, None, code)).collect();
    OffsetFetchResponseTopics { name: topic.name.clone(), topic_id: topic.topic_id, partitions }
}

fn partition(
    partition_index: i32,
    commit: Option<&OffsetCommitValue>,
    error_code: ErrorCode,
) -> OffsetFetchResponsePartitions {
    OffsetFetchResponsePartitions {
        partition_index,
        committed_offset: commit.map_or(-1, |commit| commit.offset),
        committed_leader_epoch: commit.map_or(-1, |commit| commit.leader_epoch),
        metadata: Some(commit.map(|commit| commit.metadata.clone()).unwrap_or_default()),
        error_code,
    }
}
