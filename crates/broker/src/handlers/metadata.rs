use std::collections::BTreeMap;

use indexmap::IndexSet;
use klamm_cluster::metadata::{
    Image, PartitionState, Topic, is_internal_topic, validate_topic_name,
};
use klamm_protocol::messages::metadata::{
    MetadataRequestTopic, MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use klamm_protocol::messages::{MetadataRequest, MetadataResponse};
use klamm_protocol::{ErrorCode, NodeId, PartitionIndex, Uuid};

use super::cluster::{
    CLUSTER_OPERATIONS, TOPIC_OPERATIONS, is_available, node_ids, offline_replicas, operations,
    reachable_brokers,
};
use super::{Call, topics};

const FIRST_WITH_LISTENER_NOT_FOUND: i16 = 6;
const FIRST_WITH_TOPIC_IDS: i16 = 12;

pub(super) async fn metadata(call: Call, request: MetadataRequest) -> MetadataResponse {
    // Version 0 has no null, and asks for all topics by naming none.
    let asked = request.topics.filter(|topics| call.version() > 0 || !topics.is_empty());
    let uses_id =
        |topic: &MetadataRequestTopic| topic.name.is_none() || topic.topic_id != Uuid::ZERO;
    if let Some(asked) = &asked
        && call.version() < FIRST_WITH_TOPIC_IDS
        && asked.iter().any(uses_id)
    {
        let refuse = |topic: &MetadataRequestTopic| MetadataResponseTopic {
            topic_id: topic.topic_id,
            ..unknown(topic.name.as_deref(), ErrorCode::INVALID_REQUEST)
        };
        return MetadataResponse {
            topics: asked.iter().map(refuse).collect(),
            ..Default::default()
        };
    }

    let mut topics = match &asked {
        None => {
            let image = &call.node.view().image;
            image.topics().map(|topic| describe(&call, image, topic)).collect()
        }
        Some(asked) if asked.iter().any(|topic| topic.topic_id != Uuid::ZERO) => {
            by_id(&call, asked)
        }
        Some(asked) => by_name(&call, asked, request.allow_auto_topic_creation).await,
    };
    for topic in topics.iter_mut().filter(|topic| topic.name.is_some()) {
        topic.topic_authorized_operations =
            operations(request.include_topic_authorized_operations, TOPIC_OPERATIONS);
    }

    let view = call.node.view();
    let brokers = reachable_brokers(&call, &view.image).filter(|(broker, _)| !broker.fenced);
    let brokers = brokers.map(|(broker, endpoint)| MetadataResponseBroker {
        node_id: broker.id.0,
        host: endpoint.host.clone(),
        port: endpoint.port.into(),
        rack: broker.rack.clone(),
    });
    MetadataResponse {
        brokers: brokers.collect(),
        cluster_id: Some(view.image.cluster_id().to_string()),
        // Any broker takes requests for the controller.
        controller_id: call.node.id.0,
        topics,
        cluster_authorized_operations: operations(
            request.include_cluster_authorized_operations,
            CLUSTER_OPERATIONS,
        ),
        ..Default::default()
    }
}

/// As in Kafka, once one topic is asked for by id, those asked for by name are passed over.
fn by_id(call: &Call, asked: &[MetadataRequestTopic]) -> Vec<MetadataResponseTopic> {
    let view = call.node.view();
    let ids: IndexSet<_> =
        asked.iter().map(|t| t.topic_id).filter(|&id| id != Uuid::ZERO).collect();
    let describe = |topic_id| match view.image.topic_by_id(topic_id) {
        Some(topic) => describe(call, &view.image, topic),
        None => MetadataResponseTopic { topic_id, ..unknown(None, ErrorCode::UNKNOWN_TOPIC_ID) },
    };
    ids.into_iter().map(describe).collect()
}

async fn by_name(
    call: &Call,
    asked: &[MetadataRequestTopic],
    may_create: bool,
) -> Vec<MetadataResponseTopic> {
    let names: IndexSet<_> = asked.iter().map(|t| t.name.as_deref().unwrap_or_default()).collect();
    let mut view = call.node.view();
    let mut refusals = BTreeMap::new();
    if may_create && view.settings.auto_create_topics_enable {
        let is_missing = |name: &&str| view.image.topic(name).is_none();
        let missing: Vec<_> = names.iter().copied().filter(is_missing).collect();
        if !missing.is_empty() {
            refusals = topics::auto_create(&call.node, &missing).await;
            view = call.node.view();
        }
    }
    let describe = |name: &str| match view.image.topic(name) {
        Some(topic) => describe(call, &view.image, topic),
        None => {
            let illegal = validate_topic_name(name).err().map(|refusal| refusal.code);
            let code = illegal.or(refusals.get(name).copied());
            unknown(Some(name), code.unwrap_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION))
        }
    };
    names.into_iter().map(describe).collect()
}

fn unknown(name: Option<&str>, error_code: ErrorCode) -> MetadataResponseTopic {
    let is_internal = name.is_some_and(is_internal_topic);
    MetadataResponseTopic {
        error_code,
        name: name.map(Into::into),
        is_internal,
        ..Default::default()
    }
}

fn describe(call: &Call, image: &Image, topic: &Topic) -> MetadataResponseTopic {
    let partitions = topic
        .indexed_partitions()
        .map(|(index, state)| describe_partition(call, image, index, state));
    MetadataResponseTopic {
        name: Some(topic.name.clone()),
        topic_id: topic.id,
        is_internal: topic.is_internal(),
        partitions: partitions.collect(),
        ..Default::default()
    }
}

fn describe_partition(
    call: &Call,
    image: &Image,
    index: PartitionIndex,
    state: &PartitionState,
) -> MetadataResponsePartition {
    let is_available = |id: &NodeId| is_available(call, image, *id);
    let leader = state.leader.filter(is_available);
    // Clients of version 0 expect to find every replica among the brokers.
    let listed = |ids: &[NodeId]| match call.version() {
        0 => ids.iter().copied().filter(is_available).map(|id| id.0).collect(),
        _ => node_ids(ids),
    };
    let replica_nodes: Vec<i32> = listed(&state.replicas);
    MetadataResponsePartition {
        error_code: match (state.leader, leader) {
            (_, Some(_)) if replica_nodes.len() < state.replicas.len() => {
                ErrorCode::REPLICA_NOT_AVAILABLE
            }
            (_, Some(_)) => ErrorCode::NONE,
            (Some(_), None) if call.version() >= FIRST_WITH_LISTENER_NOT_FOUND => {
                ErrorCode::LISTENER_NOT_FOUND
            }
            (_, None) => ErrorCode::LEADER_NOT_AVAILABLE,
        },
        partition_index: index.0,
        leader_id: NodeId::to_wire(leader),
        leader_epoch: state.leader_epoch.0,
        replica_nodes,
        isr_nodes: listed(&state.in_sync),
        offline_replicas: offline_replicas(call, image, state),
    }
}
