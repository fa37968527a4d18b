//! DescribeTopicPartitions: topics in the order of their names, a page of partitions at a time.

use std::collections::BTreeSet;

use klamm_cluster::acl::Operation::Describe;
use klamm_cluster::acl::Resource;
use klamm_cluster::metadata::{Image, PartitionState, is_internal_topic, validate_topic_name};
use klamm_protocol::messages::describe_topic_partitions::{
    Cursor, DescribeTopicPartitionsResponsePartition as PartitionAnswer,
    DescribeTopicPartitionsResponseTopic as TopicAnswer,
};
use klamm_protocol::messages::{DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse};
use klamm_protocol::{ErrorCode, NodeId, PartitionIndex};

use super::Call;
use super::cluster::{is_available, node_ids, offline_replicas};
use crate::access::Access;

pub(super) async fn describe(
    call: Call,
    request: DescribeTopicPartitionsRequest,
) -> DescribeTopicPartitionsResponse {
    let view = call.node.view();
    let mut response = DescribeTopicPartitionsResponse::default();
    let mut names: BTreeSet<&str> = match request.topics.is_empty() {
        true => view.image.topics().map(|topic| topic.name.as_str()).collect(),
        false => request.topics.iter().map(|topic| topic.name.as_str()).collect(),
    };
    if let Some(cursor) = &request.cursor
        && (cursor.partition_index < 0
            || !(request.topics.is_empty() || names.contains(cursor.topic_name.as_str())))
    {
        let refuse = |name: &str| refused(name, ErrorCode::INVALID_REQUEST);
        response.topics = request.topics.iter().map(|topic| refuse(&topic.name)).collect();
        return response;
    }

    let from = request.cursor.clone().unwrap_or_default();
    let (access, mut forbidden) = (Access::new(&view, &call.peer), Vec::new());
    names = names.split_off(from.topic_name.as_str());
    names.retain(|&name| match request.topics.is_empty() {
        true => access.rights.allow(Describe, Resource::Topic(name)),
        false => (access.require(Describe, Resource::Topic(name)))
            .inspect_err(|&code| forbidden.push(refused(name, code)))
            .is_ok(),
    });
    let asked_limit = request.response_partition_limit.max(1) as usize;
    let mut room = asked_limit.min(view.settings.max_request_partition_size_limit);
    for name in names {
        let topic_authorized_operations = access.operations(true, Resource::Topic(name));
        let next = |partition_index| Some(Cursor { topic_name: name.into(), partition_index });
        if room == 0 {
            response.next_cursor = next(0);
            break;
        }
        let Some(topic) = view.image.topic(name) else {
            let illegal = validate_topic_name(name).err().map(|refusal| refusal.code);
            response.topics.push(TopicAnswer {
                is_internal: is_internal_topic(name),
                topic_authorized_operations,
                ..refused(name, illegal.unwrap_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION))
            });
            continue;
        };
        let first = if name == from.topic_name { from.partition_index as usize } else { 0 };
        let mut rest = topic.indexed_partitions().skip(first);
        let describe = |(index, state)| describe_partition(&call, &view.image, index, state);
        let partitions: Vec<_> = rest.by_ref().take(room).map(describe).collect();
        room -= partitions.len();
        response.topics.push(TopicAnswer {
            error_code: ErrorCode::NONE,
            name: Some(topic.name.clone()),
            topic_id: topic.id,
            is_internal: topic.is_internal(),
            partitions,
            topic_authorized_operations,
        });
        if let Some((index, _)) = rest.next() {
            response.next_cursor = next(index.0);
            break;
        }
    }
    response.topics.append(&mut forbidden);
    response
}

fn refused(name: &str, error_code: ErrorCode) -> TopicAnswer {
    TopicAnswer { error_code, name: Some(name.into()), ..Default::default() }
}

fn describe_partition(
    call: &Call,
    image: &Image,
    index: PartitionIndex,
    state: &PartitionState,
) -> PartitionAnswer {
    PartitionAnswer {
        error_code: ErrorCode::NONE,
        partition_index: index.0,
        leader_id: NodeId::to_wire(state.leader.filter(|&id| is_available(call, image, id))),
        leader_epoch: state.leader_epoch.0,
        replica_nodes: node_ids(&state.replicas),
        isr_nodes: node_ids(&state.in_sync),
        eligible_leader_replicas: Some(node_ids(&state.eligible)),
        last_known_elr: Some(node_ids(&state.last_known)),
        offline_replicas: offline_replicas(call, image, state),
    }
}
