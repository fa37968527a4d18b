//! Requests that concern many groups: one [`GroupRequest`] for each, and one reply out of theirs.
//!
//! Each `merge` takes the answers to what its `split` gave, in the same order.

use std::collections::BTreeMap;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::consumer_group_describe::{
    DescribedGroup as DescribedConsumerGroup, Member,
};
use klamm_protocol::messages::describe_groups::{DescribedGroup, DescribedGroupMember};
use klamm_protocol::messages::list_groups::ListedGroup;
use klamm_protocol::messages::offset_fetch::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopics, OffsetFetchResponseGroup,
    OffsetFetchResponsePartition, OffsetFetchResponseTopic, OffsetFetchResponseTopics,
};
use klamm_protocol::messages::{
    ConsumerGroupDescribeResponse, DeleteGroupsRequest, DeleteGroupsResponse,
    DescribeGroupsRequest, DescribeGroupsResponse, ListGroupsResponse, OffsetFetchRequest,
    OffsetFetchResponse,
};

use super::fetch::PARTITION_BYTES;
use super::limits::{MAX_MENTIONS, MAX_REPLY_BYTES, Room};
use super::{GroupRequest, GroupResponse, consumer};

/// From this version on, one OffsetFetch names any number of groups.
const BATCHED_FETCH_FROM: i16 = 8;

/// Every operation on a group, as a bit for each of Kafka's ACL operations: Read, Delete,
/// Describe, DescribeConfigs and AlterConfigs.
const ALL_GROUP_OPERATIONS: i32 = 1 << 3 | 1 << 6 | 1 << 8 | 1 << 10 | 1 << 11;

/// The most that the lengths and numbers of a group, a member or a topic take in a reply.
const ITEM_BYTES: usize = 32;

pub fn split_offset_fetch(request: OffsetFetchRequest, version: i16) -> Vec<GroupRequest> {
    let stable = request.require_stable;
    if version >= BATCHED_FETCH_FROM {
        return limit_mentions(request.groups, |it| &it.group_id, MAX_MENTIONS)
            .map(|group| GroupRequest::FetchOffsets { group, stable })
            .collect();
    }
    let topics = request.topics.map(|topics| {
        let topics = topics.into_iter().map(|topic| OffsetFetchRequestTopics {
            name: topic.name,
            partition_indexes: topic.partition_indexes,
            ..Default::default()
        });
        topics.collect()
    });
    let group =
        OffsetFetchRequestGroup { group_id: request.group_id, topics, ..Default::default() };
    vec![GroupRequest::FetchOffsets { group, stable }]
}

/// The answers to an OffsetFetch. Each can be as large as a whole reply, so it is added, or let
/// go, before the next is asked for.
#[derive(Debug, Default)]
pub struct FetchedOffsets {
    groups: Vec<OffsetFetchResponseGroup>,
    bytes: usize,
}

impl FetchedOffsets {
    pub fn add(&mut self, answer: GroupResponse) {
        let mut group: OffsetFetchResponseGroup = unwrap(answer);
        match self.bytes + group.topics.iter().map(fetched_bytes).sum::<usize>() {
            bytes @ ..=MAX_REPLY_BYTES => self.bytes = bytes,
            _ => (group.topics, group.error_code) = (Vec::new(), ErrorCode::MESSAGE_TOO_LARGE),
        }
        self.groups.push(group);
    }
}

pub fn merge_offset_fetch(answers: FetchedOffsets, version: i16) -> OffsetFetchResponse {
    let mut groups = answers.groups;
    if version >= BATCHED_FETCH_FROM {
        return OffsetFetchResponse { groups, ..Default::default() };
    }
    let group = groups.pop().expect("a request for one group has one answer");
    let topics = group.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.into_iter().map(|it| OffsetFetchResponsePartition {
            partition_index: it.partition_index,
            committed_offset: it.committed_offset,
            committed_leader_epoch: it.committed_leader_epoch,
            metadata: it.metadata,
            error_code: it.error_code,
        });
        OffsetFetchResponseTopic { name: topic.name, partitions: partitions.collect() }
    });
    let error_code = group.error_code;
    OffsetFetchResponse { topics: topics.collect(), error_code, ..Default::default() }
}

pub fn split_describe_groups(request: DescribeGroupsRequest) -> Vec<GroupRequest> {
    limit_mentions(request.groups, |id| id, MAX_MENTIONS).map(GroupRequest::Describe).collect()
}

/// `include_authorized_operations` is the request's field of that name.
pub fn merge_describe_groups(
    answers: Vec<GroupResponse>,
    include_authorized_operations: bool,
) -> DescribeGroupsResponse {
    let mut room = Room(MAX_REPLY_BYTES);
    let groups = each::<DescribedGroup>(answers).map(|mut group| {
        let members = group.members.iter().map(described_bytes).sum::<usize>();
        if !room.take(group.protocol_type.len() + group.protocol_data.len() + members) {
            let error_code = ErrorCode::MESSAGE_TOO_LARGE;
            return DescribedGroup { group_id: group.group_id, error_code, ..Default::default() };
        }
        if include_authorized_operations && !group.error_code.is_error() {
            group.authorized_operations = ALL_GROUP_OPERATIONS;
        }
        group
    });
    DescribeGroupsResponse { groups: groups.collect(), ..Default::default() }
}

pub fn split_consumer_describe(group_ids: Vec<String>) -> Vec<GroupRequest> {
    limit_mentions(group_ids, |id| id, MAX_MENTIONS).map(GroupRequest::ConsumerDescribe).collect()
}

/// The answers to a ConsumerGroupDescribe, which are added one by one as [`FetchedOffsets`] are.
#[derive(Debug, Default)]
pub struct DescribedConsumerGroups {
    groups: Vec<DescribedConsumerGroup>,
    bytes: usize,
}

impl DescribedConsumerGroups {
    pub fn add(&mut self, answer: GroupResponse) {
        let mut group: DescribedConsumerGroup = unwrap(answer);
        match self.bytes + group.members.iter().map(consumer_bytes).sum::<usize>() {
            bytes @ ..=MAX_REPLY_BYTES => self.bytes = bytes,
            _ => {
                group =
                    consumer::describe_refusal(&group.group_id, ErrorCode::MESSAGE_TOO_LARGE, None)
            }
        }
        self.groups.push(group);
    }

    /// `include_authorized_operations` is the request's field of that name.
    pub fn merge(mut self, include_authorized_operations: bool) -> ConsumerGroupDescribeResponse {
        for group in &mut self.groups {
            if include_authorized_operations && !group.error_code.is_error() {
                group.authorized_operations = ALL_GROUP_OPERATIONS;
            }
        }
        ConsumerGroupDescribeResponse { groups: self.groups, ..Default::default() }
    }
}

/// A group that is named twice is deleted, and answered, once.
pub fn split_delete_groups(request: DeleteGroupsRequest) -> Vec<GroupRequest> {
    limit_mentions(request.groups_names, |id| id, 1).map(GroupRequest::Delete).collect()
}

pub fn merge_delete_groups(answers: Vec<GroupResponse>) -> DeleteGroupsResponse {
    DeleteGroupsResponse { results: each(answers).collect(), ..Default::default() }
}

/// Takes the answers of all of this node's coordinators to one [`GroupRequest::List`].
///
/// A partition that has moved away is listed by its new leader. Any other error fails the whole
/// reply, since a list with groups missing would look complete.
pub fn merge_list_groups(answers: Vec<GroupResponse>) -> ListGroupsResponse {
    let mut room = Room(MAX_REPLY_BYTES);
    let mut merged = ListGroupsResponse::default();
    let size = |group: &ListedGroup| ITEM_BYTES + group.group_id.len() + group.protocol_type.len();
    for answer in each::<ListGroupsResponse>(answers) {
        let error_code = match answer.error_code {
            ErrorCode::NOT_COORDINATOR => continue,
            ErrorCode::NONE if room.take(answer.groups.iter().map(size).sum()) => {
                merged.groups.extend(answer.groups);
                continue;
            }
            ErrorCode::NONE => ErrorCode::MESSAGE_TOO_LARGE,
            code => code,
        };
        return ListGroupsResponse { error_code, ..Default::default() };
    }
    merged
}

/// Keeps the first `limit` items for each group.
fn limit_mentions<T>(
    items: Vec<T>,
    group_id: fn(&T) -> &String,
    limit: usize,
) -> impl Iterator<Item = T> {
    let mut mentions = BTreeMap::<String, usize>::new();
    items.into_iter().filter(move |item| {
        let count = mentions.entry(group_id(item).clone()).or_default();
        *count += 1;
        *count <= limit
    })
}

fn each<T: TryFrom<GroupResponse, Error = GroupResponse>>(
    answers: Vec<GroupResponse>,
) -> impl Iterator<Item = T> {
    answers.into_iter().map(unwrap)
}

fn unwrap<T: TryFrom<GroupResponse, Error = GroupResponse>>(answer: GroupResponse) -> T {
    T::try_from(answer).expect("an answer matches its request")
}

fn fetched_bytes(topic: &OffsetFetchResponseTopics) -> usize {
    let metadata = topic.partitions.iter().flat_map(|it| &it.metadata).map(String::len);
    ITEM_BYTES
        + topic.name.len()
        + topic.partitions.len() * PARTITION_BYTES
        + metadata.sum::<usize>()
}

fn consumer_bytes(member: &Member) -> usize {
    let texts = [&member.member_id, &member.client_id, &member.client_host].into_iter();
    let texts = texts.chain(&member.instance_id).chain(&member.rack_id);
    let texts = texts.chain(&member.subscribed_topic_names).chain(&member.subscribed_topic_regex);
    let topics = [&member.assignment, &member.target_assignment].map(|it| &it.topic_partitions);
    let topics = topics.into_iter().flatten();
    ITEM_BYTES
        + texts.map(|text| size_of::<i16>() + text.len()).sum::<usize>()
        + topics
            .map(|it| ITEM_BYTES + it.topic_name.len() + size_of_val(&*it.partitions))
            .sum::<usize>()
}

fn described_bytes(member: &DescribedGroupMember) -> usize {
    ITEM_BYTES
        + member.member_id.len()
        + member.group_instance_id.as_ref().map_or(0, String::len)
        + member.client_id.len()
        + member.client_host.len()
        + member.member_metadata.len()
        + member.member_assignment.len()
}
