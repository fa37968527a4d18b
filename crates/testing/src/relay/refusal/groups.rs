//! Refusals of requests about groups and their offsets.

use klamm_protocol::messages::delete_groups::*;
use klamm_protocol::messages::describe_groups::*;
use klamm_protocol::messages::find_coordinator::*;
use klamm_protocol::messages::offset_commit::*;
use klamm_protocol::messages::offset_fetch::*;
use klamm_protocol::messages::{JoinGroupRequest, JoinGroupResponse};
use klamm_protocol::{ErrorCode, RequestHeader};

use super::each;

pub(super) fn find_coordinator(
    request: FindCoordinatorRequest,
    error_code: ErrorCode,
) -> FindCoordinatorResponse {
    let (node_id, port) = (-1, -1);
    let coordinators =
        each(request.coordinator_keys, |key| with!(Coordinator { key, node_id, port, error_code }));
    with!(FindCoordinatorResponse { error_code, node_id, port, coordinators })
}

pub(super) fn join_group(request: JoinGroupRequest, error_code: ErrorCode) -> JoinGroupResponse {
    with!(JoinGroupResponse { error_code, member_id: request.member_id })
}

pub(super) fn offset_commit(
    request: OffsetCommitRequest,
    error_code: ErrorCode,
) -> OffsetCommitResponse {
    let topics = each(request.topics, |topic| OffsetCommitResponseTopic {
        name: topic.name,
        topic_id: topic.topic_id,
        partitions: each(topic.partitions, |partition| OffsetCommitResponsePartition {
            partition_index: partition.partition_index,
            error_code,
        }),
    });
    with!(OffsetCommitResponse { topics })
}

/// A code about a topic or an offset goes on the partitions, as every code does in version 1.
pub(super) fn offset_fetch(
    request: OffsetFetchRequest,
    error_code: ErrorCode,
    header: &RequestHeader,
) -> OffsetFetchResponse {
    let is_for_partitions = header.version < 2
        || matches!(
            error_code,
            ErrorCode::UNSTABLE_OFFSET_COMMIT
                | ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
                | ErrorCode::UNKNOWN_TOPIC_ID
                | ErrorCode::TOPIC_AUTHORIZATION_FAILED
        );
    let (committed_offset, metadata) = (-1, Some(String::new()));
    let groups = each(request.groups, |OffsetFetchRequestGroup { group_id, topics, .. }| {
        let Some(topics) = topics.filter(|_| is_for_partitions) else {
            return with!(OffsetFetchResponseGroup { group_id, error_code });
        };
        let topics = each(topics, |topic| OffsetFetchResponseTopics {
            name: topic.name,
            topic_id: topic.topic_id,
            partitions: each(topic.partition_indexes, |partition_index| {
                let metadata = metadata.clone();
                with!(OffsetFetchResponsePartitions {
                    partition_index,
                    committed_offset,
                    metadata,
                    error_code
                })
            }),
        });
        with!(OffsetFetchResponseGroup { group_id, topics })
    });
    let Some(topics) = request.topics.filter(|_| is_for_partitions) else {
        return with!(OffsetFetchResponse { groups, error_code });
    };
    let topics = each(topics, |topic| OffsetFetchResponseTopic {
        name: topic.name,
        partitions: each(topic.partition_indexes, |partition_index| {
            let metadata = metadata.clone();
            with!(OffsetFetchResponsePartition {
                partition_index,
                committed_offset,
                metadata,
                error_code
            })
        }),
    });
    with!(OffsetFetchResponse { groups, topics })
}

pub(super) fn describe_groups(
    request: DescribeGroupsRequest,
    error_code: ErrorCode,
) -> DescribeGroupsResponse {
    let groups = each(request.groups, |group_id| with!(DescribedGroup { group_id, error_code }));
    with!(DescribeGroupsResponse { groups })
}

pub(super) fn delete_groups(
    request: DeleteGroupsRequest,
    error_code: ErrorCode,
) -> DeleteGroupsResponse {
    let results =
        each(request.groups_names, |group_id| with!(DeletableGroupResult { group_id, error_code }));
    with!(DeleteGroupsResponse { results })
}
