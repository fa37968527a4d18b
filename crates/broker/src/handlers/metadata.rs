use std::collections::BTreeMap;

use indexmap::IndexSet;
use klamm_cluster::acl::Operation::Describe;
use klamm_cluster::acl::Resource;
use klamm_cluster::metadata::{
    Image, PartitionState, Topic, is_internal_topic, validate_topic_name,
};
use klamm_protocol::messages::metadata::{
    MetadataRequestTopic, MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use klamm_protocol::messages::{MetadataRequest, MetadataResponse};
use klamm_protocol::{ErrorCode, NodeId, PartitionIndex, Uuid};

use super::cluster::{is_available, node_ids, offline_replicas, reachable_brokers};
use super::{Call, topics};
use crate::access::Access;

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
        None => all(&call),
        Some(asked) if asked.iter().any(|topic| topic.topic_id != Uuid::ZERO) => {
            by_id(&call, asked)
        }
        Some(asked) => by_name(&call, asked, request.allow_auto_topic_creation).await,
    };
    let view = call.node.view();
    let access = Access::new(&view, &call.peer);
    let is_refused =
        |it: &MetadataResponseTopic| it.error_code == ErrorCode::TOPIC_AUTHORIZATION_FAILED;
    topics.sort_by_key(is_refused);
    for topic in topics.iter_mut().filter(|topic| !is_refused(topic)) {
        if let Some(name) = &topic.name {
            topic.topic_authorized_operations = access
                .operations(request.include_topic_authorized_operations, Resource::Topic(name));
        }
    }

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
        cluster_authorized_operations: access
            .operations(request.include_cluster_authorized_operations, Resource::Cluster),
        ..Default::default()
    }
}

fn all(call: &Call) -> Vec<MetadataResponseTopic> {
    let view = call.node.view();
    let rights = Access::new(&view, &call.peer).rights;
    let topics = view.image.topics().filter(|it| rights.allow(Describe, Resource::Topic(&it.name)));
    topics.map(|topic| describe(call, &view.image, topic)).collect()
}

/// As in Kafka, once one topic is asked for by id, those asked for by name are passed over.
fn by_id(call: &Call, asked: &[MetadataRequestTopic]) -> Vec<MetadataResponseTopic> {
    let view = call.node.view();
    let access = Access::new(&view, &call.peer);
    let ids: IndexSet<_> =
        asked.iter().map(|t| t.topic_id).filter(|&id| id != Uuid::ZERO).collect();
    let describe = |id| {
        let topic = view.image.topic_by_id(id).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)?;
        access.require(Describe, Resource::Topic(&topic.name))?;
        Ok(describe(call, &view.image, topic))
    };
    let refuse = |topic_id, code| MetadataResponseTopic { topic_id, ..unknown(None, code) };
    ids.into_iter().map(|id| describe(id).unwrap_or_else(|code| refuse(id, code))).collect()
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
        let (access, mut missing) = (Access::new(&view, &call.peer), Vec::new());
        for &name in names.iter().filter(|name| view.image.topic(name).is_none()) {
            if access.rights.allow(Describe, Resource::Topic(name)) {
                match access.require_to_create(name) {
                    Ok(()) => missing.push(name),
                    Err(refusal) => drop(refusals.insert(name.to_owned(), refusal.code)),
                }
            }
        }
        if !missing.is_empty() {
            refusals.extend(topics::auto_create(&call.node, &missing).await);
            view = call.node.view();
        }
    }
    let access = Access::new(&view, &call.peer);
    let describe = |name: &str| {
        if let Err(error_code) = access.require(Describe, Resource::Topic(name)) {
            return MetadataResponseTopic {
                error_code,
                name: Some(name.into()),
                ..Default::default()
            };
        }
        if let Some(topic) = view.image.topic(name) {
            return describe(call, &view.image, topic);
        }
        let illegal = || validate_topic_name(name).err().map(|refusal| refusal.code);
        let code = refusals.get(name).copied().or_else(illegal);
        unknown(Some(name), code.unwrap_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION))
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
