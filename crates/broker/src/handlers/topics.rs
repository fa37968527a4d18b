//! Requests that change topics. The controller decides; here is only what to say if it cannot.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_cluster::controller::{CreatePartitions, CreateTopics, DeleteTopics};
use klamm_cluster::metadata::{CONSUMER_OFFSETS_TOPIC, is_internal_topic, validate_topic_name};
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

fn creatable(name: &str, View { image, settings, .. }: &View) -> Option<CreatableTopic> {
    let name = validate_topic_name(name).is_ok().then(|| name.to_owned())?;
    if name != CONSUMER_OFFSETS_TOPIC {
        // Kafka's other internal topics need settings of their own, and nothing here uses them.
        let (num_partitions, replication_factor) = (-1, -1);
        let is_plain = !is_internal_topic(&name);
        let topic =
            CreatableTopic { name, num_partitions, replication_factor, ..Default::default() };
        return is_plain.then_some(topic);
    }
    let segment_bytes = settings.offsets_topic_segment_bytes;
    let segment_key =
        if segment_bytes < MIN_SEGMENT_BYTES { "internal.segment.bytes" } else { "segment.bytes" };
    let configs = [
        ("cleanup.policy", "compact".to_owned()),
        ("compression.type", "producer".to_owned()),
        (segment_key, segment_bytes.to_string()),
    ];
    let config =
        |(name, value): (&str, _)| CreatableTopicConfig { name: name.into(), value: Some(value) };
    Some(CreatableTopic {
        name,
        num_partitions: settings.offsets_topic_num_partitions,
        // The controller adds the rest as brokers appear.
        replication_factor: (settings.offsets_topic_replication_factor)
            .min(image.brokers().len().try_into().unwrap_or(i16::MAX)),
        assignments: Vec::new(),
        configs: configs.map(config).into(),
    })
}
