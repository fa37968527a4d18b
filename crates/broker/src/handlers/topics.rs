//! Requests that change topics. The controller decides; here is only what to say if it cannot.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_cluster::controller::{CreatePartitions, CreateTopics, DeleteTopics};
use klamm_cluster::metadata::{
    CONSUMER_OFFSETS_TOPIC, TRANSACTION_STATE_TOPIC, is_internal_topic, validate_topic_name,
};
use klamm_protocol::messages::create_partitions::CreatePartitionsTopicResult;
use klamm_protocol::messages::create_topics::{
    CreatableTopic, CreatableTopicConfig, CreatableTopicResult,
};
use klamm_protocol::messages::delete_topics::DeletableTopicResult;
use klamm_protocol::messages::{
    CreatePartitionsRequest, CreatePartitionsResponse, CreateTopicsRequest, CreateTopicsResponse,
    DeleteTopicsRequest, DeleteTopicsResponse,
};
use klamm_protocol::wire::Message;
use klamm_protocol::{ErrorCode, Uuid};

use super::Call;
use crate::node::Node;
use crate::view::View;

/// A request for metadata must be answered even while the quorum is down.
const AUTO_CREATE_PATIENCE: Duration = Duration::from_secs(3);
/// The least that a topic's `segment.bytes` may be.
const MIN_SEGMENT_BYTES: u64 = 1 << 20;

pub(super) async fn create_topics(
    call: Call,
    request: CreateTopicsRequest,
) -> CreateTopicsResponse {
    let names: Vec<_> = request.topics.iter().map(|topic| topic.name.clone()).collect();
    let decided = call.node.command(CreateTopics { request, version: call.version() }).await;
    decided.unwrap_or_else(|refusal| {
        let refuse = |name| CreatableTopicResult {
            name,
            error_code: refusal.code,
            error_message: Some(refusal.message.clone()),
            ..Default::default()
        };
        CreateTopicsResponse {
            topics: names.into_iter().map(refuse).collect(),
            ..Default::default()
        }
    })
}

pub(super) async fn delete_topics(
    call: Call,
    request: DeleteTopicsRequest,
) -> DeleteTopicsResponse {
    let by_name = request.topic_names.iter().map(|name| (Some(name.clone()), Uuid::ZERO));
    let by_either = request.topics.iter().map(|topic| (topic.name.clone(), topic.topic_id));
    let asked: Vec<_> = by_name.chain(by_either).collect();
    let decided = call.node.command(DeleteTopics { request, version: call.version() }).await;
    decided.unwrap_or_else(|refusal| {
        let refuse = |(name, topic_id)| DeletableTopicResult {
            name,
            topic_id,
            error_code: refusal.code,
            error_message: Some(refusal.message.clone()),
        };
        let responses = asked.into_iter().map(refuse).collect();
        DeleteTopicsResponse { responses, ..Default::default() }
    })
}

pub(super) async fn create_partitions(
    call: Call,
    request: CreatePartitionsRequest,
) -> CreatePartitionsResponse {
    let names: Vec<_> = request.topics.iter().map(|topic| topic.name.clone()).collect();
    call.node.command(CreatePartitions(request)).await.unwrap_or_else(|refusal| {
        let refuse = |name| CreatePartitionsTopicResult {
            name,
            error_code: refusal.code,
            error_message: Some(refusal.message.clone()),
        };
        let results = names.into_iter().map(refuse).collect();
        CreatePartitionsResponse { results, ..Default::default() }
    })
}

/// Creates topics that a client has merely asked about. Gives the codes of those that were refused
/// for a reason that asking again will not cure.
pub(super) async fn auto_create(node: &Node, names: &[&str]) -> BTreeMap<String, ErrorCode> {
    let view = node.view();
    let topics: Vec<_> = names.iter().filter_map(|name| creatable(name, &view)).collect();
    if topics.is_empty() {
        return BTreeMap::new();
    }
    let request = CreateTopicsRequest { topics, ..Default::default() };
    let command = CreateTopics { request, version: *CreateTopicsRequest::VERSIONS.end() };
    let results = node
        .command_within(command, AUTO_CREATE_PATIENCE)
        .await
        .unwrap_or_default()
        .topics
        .into_iter();
    let is_refused = |code| !matches!(code, ErrorCode::NONE | ErrorCode::TOPIC_ALREADY_EXISTS);
    results.filter(|t| is_refused(t.error_code)).map(|t| (t.name, t.error_code)).collect()
}

/// A view that has one of the coordinators' topics, unless that cannot be made just now.
pub(super) async fn with_internal(node: &Node, name: &str) -> Arc<View> {
    if node.view().image.topic(name).is_none() {
        auto_create(node, &[name]).await;
    }
    node.view()
}

fn creatable(name: &str, View { image, settings, .. }: &View) -> Option<CreatableTopic> {
    let name = validate_topic_name(name).is_ok().then(|| name.to_owned())?;
    let (num_partitions, replication_factor, segment_bytes, mut configs) = match &*name {
        CONSUMER_OFFSETS_TOPIC => (
            settings.offsets_topic_num_partitions,
            settings.offsets_topic_replication_factor,
            settings.offsets_topic_segment_bytes,
            vec![("compression.type", "producer".to_owned())],
        ),
        TRANSACTION_STATE_TOPIC => (
            settings.transactions.topic_partitions,
            settings.transactions.topic_replication_factor,
            settings.transactions.topic_segment_bytes,
            vec![
                ("compression.type", "uncompressed".to_owned()),
                ("min.insync.replicas", settings.transactions.topic_min_in_sync.to_string()),
                ("unclean.leader.election.enable", "false".to_owned()),
            ],
        ),
        // Kafka's other internal topic needs settings of its own, and nothing here uses it.
        _ if is_internal_topic(&name) => return None,
        _ => {
            let (num_partitions, replication_factor) = (-1, -1);
            let plain = CreatableTopic::default();
            return Some(CreatableTopic { name, num_partitions, replication_factor, ..plain });
        }
    };
    let segment_key =
        if segment_bytes < MIN_SEGMENT_BYTES { "internal.segment.bytes" } else { "segment.bytes" };
    configs.push((segment_key, segment_bytes.to_string()));
    configs.push(("cleanup.policy", "compact".to_owned()));
    let config =
        |(name, value): (&str, _)| CreatableTopicConfig { name: name.into(), value: Some(value) };
    let brokers = image.brokers().len().try_into().unwrap_or(i16::MAX);
    Some(CreatableTopic {
        name,
        num_partitions,
        // The controller adds the rest as brokers appear.
        replication_factor: replication_factor.min(brokers),
        assignments: Vec::new(),
        configs: configs.into_iter().map(config).collect(),
    })
}
