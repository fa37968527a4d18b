//! The records of groups in the consumer protocol, in the JSON of Kafka's dump tool.

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use klamm_protocol::Uuid;
use klamm_protocol::messages::consumer_group_records::*;
use klamm_protocol::wire::Message;
use serde_json::Value;

use super::object::Object;

/// The kinds of record, each with the type of its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Epoch = 3,
    Topics = 4,
    Member = 5,
    TargetEpoch = 6,
    Target = 7,
    Current = 8,
    Regex = 16,
}

impl Part {
    pub(super) fn key(self, body: &Bytes) -> Result<Object> {
        let second = match self {
            Part::Epoch | Part::Topics | Part::TargetEpoch => {
                let ConsumerGroupMetadataKey { group_id } = Message::decode(body, 0)?;
                return Ok(Object::new().with("groupId", group_id));
            }
            Part::Member | Part::Target | Part::Current => "memberId",
            Part::Regex => "regularExpression",
        };
        let ConsumerGroupMemberMetadataKey { group_id, member_id } = Message::decode(body, 0)?;
        Ok(Object::new().with("groupId", group_id).with(second, member_id))
    }

    pub(super) fn value(self, body: &Bytes, version: i16) -> Result<Object> {
        let fields = Object::new();
        Ok(match self {
            Part::Epoch => {
                let it = ConsumerGroupMetadataValue::decode(body, version)?;
                let hash = it.metadata_hash;
                fields.with("epoch", it.epoch).with_if(hash != 0, "metadataHash", hash)
            }
            Part::Topics => {
                let it = ConsumerGroupPartitionMetadataValue::decode(body, version)?;
                fields.with_list("topics", it.topics.into_iter().map(topic))
            }
            Part::Member => member(Message::decode(body, version)?),
            Part::TargetEpoch => {
                let it = ConsumerGroupTargetAssignmentMetadataValue::decode(body, version)?;
                let time = it.assignment_timestamp;
                let fields = fields.with("assignmentEpoch", it.assignment_epoch);
                fields.with_if(time != 0, "assignmentTimestamp", time)
            }
            Part::Target => {
                let it = ConsumerGroupTargetAssignmentMemberValue::decode(body, version)?;
                let topics = it.topic_partitions.into_iter();
                fields.with_list(
                    "topicPartitions",
                    topics.map(|it| share(it.topic_id, it.partitions)),
                )
            }
            Part::Current => current(Message::decode(body, version)?),
            Part::Regex => {
                let it = ConsumerGroupRegularExpressionValue::decode(body, version)?;
                let fields = fields.with("topics", it.topics).with("version", it.version);
                fields.with("timestamp", it.timestamp)
            }
        })
    }
}

/// Only Kafka 4.0 wrote these.
fn topic(topic: TopicMetadata) -> Object {
    let racks = |it: PartitionMetadata| {
        Object::new().with("partition", it.partition).with("racks", it.racks)
    };
    Object::new()
        .with("topicId", topic.topic_id.to_string())
        .with("topicName", topic.topic_name)
        .with("numPartitions", topic.num_partitions)
        .with_list("partitionMetadata", topic.partition_metadata.into_iter().map(racks))
}

fn member(value: ConsumerGroupMemberMetadataValue) -> Object {
    let fields = Object::new()
        .with("instanceId", value.instance_id)
        .with("rackId", value.rack_id)
        .with("clientId", value.client_id)
        .with("clientHost", value.client_host)
        .with("subscribedTopicNames", value.subscribed_topic_names)
        .with("subscribedTopicRegex", value.subscribed_topic_regex)
        .with("rebalanceTimeoutMs", value.rebalance_timeout_ms)
        .with("serverAssignor", value.server_assignor);
    let classic = match value.classic_member_metadata {
        None => return fields.with("classicMemberMetadata", Value::Null),
        Some(classic) if classic == ClassicMemberMetadata::default() => return fields,
        Some(classic) => classic,
    };
    let protocol = |it: ClassicProtocol| {
        Object::new().with("name", it.name).with("metadata", STANDARD.encode(it.metadata))
    };
    let classic = Object::new()
        .with("sessionTimeoutMs", classic.session_timeout_ms)
        .with_list("supportedProtocols", classic.supported_protocols.into_iter().map(protocol));
    fields.with_object("classicMemberMetadata", classic)
}

fn current(value: ConsumerGroupCurrentMemberAssignmentValue) -> Object {
    let held = |it: TopicPartitions| {
        let epochs = it.assignment_epochs;
        share(it.topic_id, it.partitions).with_if(epochs.is_some(), "assignmentEpochs", epochs)
    };
    let revoking = value.partitions_pending_revocation.into_iter();
    Object::new()
        .with("memberEpoch", value.member_epoch)
        .with("previousMemberEpoch", value.previous_member_epoch)
        .with("state", value.state)
        .with_list("assignedPartitions", value.assigned_partitions.into_iter().map(held))
        .with_list("partitionsPendingRevocation", revoking.map(held))
}

fn share(topic_id: Uuid, partitions: Vec<i32>) -> Object {
    Object::new().with("topicId", topic_id.to_string()).with("partitions", partitions)
}
