//! The records of `__consumer_offsets` and `__transaction_state`, in the JSON of Kafka's tools.

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use klamm_protocol::Uuid;
use klamm_protocol::messages::consumer_assignment::ConsumerProtocolAssignment;
use klamm_protocol::messages::consumer_protocol::ConsumerProtocolSubscription;
use klamm_protocol::messages::group_records::{
    GroupMetadataKey, GroupMetadataValue, MemberMetadata, OffsetCommitKey, OffsetCommitValue,
};
use klamm_protocol::messages::transaction_records::{
    PartitionsSchema, TransactionLogKey, TransactionLogValue,
};
use klamm_protocol::wire::Message;
use serde_json::Value;

use super::consumer_groups;
use super::object::Object;

/// In the order of their ids.
const TRANSACTION_STATES: [&str; 8] = [
    "Empty",
    "Ongoing",
    "PrepareCommit",
    "PrepareAbort",
    "CompleteCommit",
    "CompleteAbort",
    "Dead",
    "PrepareEpochFence",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    OffsetCommit,
    GroupMetadata,
    ConsumerGroup(consumer_groups::Part),
    Transaction,
}

/// Kafka's dump tool spells out members' subscriptions and assignments. Its formatters do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Detail {
    Stored,
    SpeltOut,
}

/// A key's type or a value's version, and its fields.
pub(crate) type Part = (i16, Object);

/// The number that a key or a value starts with, and the bytes after it.
pub(crate) fn split(bytes: &[u8]) -> Result<(i16, Bytes)> {
    let (number, rest) = bytes.split_first_chunk().context("it has fewer than two bytes")?;
    Ok((i16::from_be_bytes(*number), Bytes::copy_from_slice(rest)))
}

impl Kind {
    /// Whether keys of this type belong to it.
    pub(crate) fn has(self, key_type: i16) -> bool {
        match self {
            Kind::OffsetCommit => matches!(key_type, 0 | 1),
            Kind::GroupMetadata => key_type == 2,
            Kind::ConsumerGroup(part) => key_type == part as i16,
            Kind::Transaction => key_type == 0,
        }
    }

    pub(crate) fn key(self, bytes: &[u8]) -> Result<Part> {
        let (key_type, body) = split(bytes)?;
        let fields = match self {
            Kind::OffsetCommit => {
                let OffsetCommitKey { group, topic, partition } = Message::decode(&body, 0)?;
                Object::new().with("group", group).with("topic", topic).with("partition", partition)
            }
            Kind::GroupMetadata => {
                Object::new().with("group", GroupMetadataKey::decode(&body, 0)?.group)
            }
            Kind::ConsumerGroup(part) => part.key(&body)?,
            Kind::Transaction => Object::new()
                .with("transactionalId", TransactionLogKey::decode(&body, 0)?.transactional_id),
        };
        Ok((key_type, fields))
    }

    pub(crate) fn value(self, bytes: &[u8], detail: Detail) -> Result<Part> {
        let (version, body) = split(bytes)?;
        let fields = match self {
            Kind::OffsetCommit => commit(Message::decode(&body, version)?, version),
            Kind::GroupMetadata => group(Message::decode(&body, version)?, version, detail),
            Kind::ConsumerGroup(part) => part.value(&body, version)?,
            Kind::Transaction => transaction(Message::decode(&body, version)?),
        };
        Ok((version, fields))
    }
}

fn commit(value: OffsetCommitValue, version: i16) -> Object {
    Object::new()
        .with("offset", value.offset)
        .with_if(version >= 3, "leaderEpoch", value.leader_epoch)
        .with("metadata", value.metadata)
        .with("commitTimestamp", value.commit_timestamp)
        .with_if(version == 1, "expireTimestamp", value.expire_timestamp)
        .with_if(value.topic_id != Uuid::ZERO, "topicId", value.topic_id.to_string())
}

fn group(value: GroupMetadataValue, version: i16, detail: Detail) -> Object {
    let opens = detail == Detail::SpeltOut && value.protocol_type == "consumer";
    let blob = |to: Object, name, bytes: &Bytes, open: fn(&[u8]) -> Result<Object>| match opens
        .then(|| open(bytes))
    {
        Some(Ok(fields)) => to.with_object(name, fields),
        _ => to.with(name, STANDARD.encode(bytes)),
    };
    let member = |member: MemberMetadata| {
        let fields = Object::new()
            .with("memberId", member.member_id)
            .with_if(version >= 3, "groupInstanceId", member.group_instance_id)
            .with("clientId", member.client_id)
            .with("clientHost", member.client_host)
            .with_if(version >= 1, "rebalanceTimeout", member.rebalance_timeout)
            .with("sessionTimeout", member.session_timeout);
        let fields = blob(fields, "subscription", &member.subscription, subscription);
        blob(fields, "assignment", &member.assignment, assignment)
    };
    Object::new()
        .with("protocolType", value.protocol_type)
        .with("generation", value.generation)
        .with("protocol", value.protocol)
        .with("leader", value.leader)
        .with_if(version >= 2, "currentStateTimestamp", value.current_state_timestamp)
        .with_list("members", value.members.into_iter().map(member))
}

fn subscription(bytes: &[u8]) -> Result<Object> {
    let (version, body) = split(bytes)?;
    let value = ConsumerProtocolSubscription::decode(&body, version)?;
    let mut fields = Object::new()
        .with("topics", value.topics)
        .with("userData", value.user_data.map(|data| STANDARD.encode(data)));
    if version >= 1 {
        let owned = value.owned_partitions.into_iter();
        fields = fields.with_list("ownedPartitions", owned.map(|o| share(o.topic, o.partitions)));
    }
    let fields = fields.with_if(version >= 2, "generationId", value.generation_id);
    Ok(fields.with_if(version >= 3, "rackId", value.rack_id))
}

fn assignment(bytes: &[u8]) -> Result<Object> {
    let (version, body) = split(bytes)?;
    let value = ConsumerProtocolAssignment::decode(&body, version)?;
    let shares = value.assigned_partitions.into_iter().map(|a| share(a.topic, a.partitions));
    Ok(Object::new()
        .with_list("assignedPartitions", shares)
        .with("userData", value.user_data.map(|data| STANDARD.encode(data))))
}

fn share(topic: String, partitions: Vec<i32>) -> Object {
    Object::new().with("topic", topic).with("partitions", partitions)
}

fn transaction(value: TransactionLogValue) -> Object {
    let status: Value = match TRANSACTION_STATES.get(value.transaction_status as usize) {
        Some(name) => (*name).into(),
        None => value.transaction_status.into(),
    };
    let fields = Object::new()
        .with("producerId", value.producer_id)
        .with_if(value.previous_producer_id != -1, "previousProducerId", value.previous_producer_id)
        .with_if(value.next_producer_id != -1, "nextProducerId", value.next_producer_id)
        .with("producerEpoch", value.producer_epoch)
        .with_if(value.next_producer_epoch != -1, "nextProducerEpoch", value.next_producer_epoch)
        .with("transactionTimeoutMs", value.transaction_timeout_ms)
        .with("transactionStatus", status);
    let topic = |of: PartitionsSchema| {
        Object::new().with("topic", of.topic).with("partitionIds", of.partition_ids)
    };
    let fields = match value.transaction_partitions {
        Some(topics) => fields.with_list("transactionPartitions", topics.into_iter().map(topic)),
        None => fields.with("transactionPartitions", Value::Null),
    };
    fields
        .with("transactionLastUpdateTimestampMs", value.transaction_last_update_timestamp_ms)
        .with("transactionStartTimestampMs", value.transaction_start_timestamp_ms)
        .with_if(
            value.client_transaction_version != 0,
            "clientTransactionVersion",
            value.client_transaction_version,
        )
}
