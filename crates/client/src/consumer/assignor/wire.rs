//! The consumer protocol: a member's bytes in JoinGroup, and the leader's in SyncGroup.
//!
//! Each starts with its version. Versions only add fields at the end, so a newer one is read as the
//! newest that is known.

use std::sync::Arc;

use bytes::{BufMut, Bytes, BytesMut};
use klamm_protocol::messages::consumer_assignment::{self, ConsumerProtocolAssignment};
use klamm_protocol::messages::consumer_protocol::{self, ConsumerProtocolSubscription};
use klamm_protocol::wire::{DecodeError, Message, Reader, Wire, Writer};

use super::{Assignment, Member};
use crate::{Error, ErrorKind, TopicPartition};

/// The protocol type of groups whose members exchange these bytes.
pub(crate) const PROTOCOL_TYPE: &str = "consumer";

/// A member's metadata for JoinGroup. Its id and instance id travel in the request itself.
pub(crate) fn encode_subscription(member: &Member) -> Bytes {
    let owned = by_topic(member.owned())
        .map(|(topic, partitions)| consumer_protocol::TopicPartition { topic, partitions });
    encode(&ConsumerProtocolSubscription {
        topics: member.topics().to_vec(),
        user_data: member.user_data.clone(),
        owned_partitions: owned.collect(),
        generation_id: member.generation.unwrap_or(-1),
        rack_id: member.rack.clone(),
    })
}

/// One member in the leader's JoinGroup response.
pub(crate) fn decode_subscription(
    id: &str,
    instance_id: Option<&str>,
    metadata: &Bytes,
) -> Result<Member, Error> {
    let said: ConsumerProtocolSubscription = decode(metadata).map_err(|cause| {
        let message = format!("the subscription of member {id:?} cannot be read: {cause}");
        Error::new(ErrorKind::Protocol, message)
    })?;
    let owned = said.owned_partitions.into_iter().flat_map(|t| of_topic(t.topic, t.partitions));
    let mut member =
        Member::new(id, said.topics).with_owned(owned).with_generation(said.generation_id);
    member.instance_id = instance_id.map(str::to_owned);
    member.rack = said.rack_id.filter(|rack| !rack.is_empty());
    member.user_data = said.user_data;
    Ok(member)
}

pub(crate) fn encode_assignment(assignment: &Assignment) -> Bytes {
    let assigned = by_topic(assignment.partitions())
        .map(|(topic, partitions)| consumer_assignment::TopicPartition { topic, partitions });
    encode(&ConsumerProtocolAssignment {
        assigned_partitions: assigned.collect(),
        user_data: assignment.user_data.clone(),
    })
}

/// No bytes are an empty assignment: the coordinator sends that to a member that was left out.
pub(crate) fn decode_assignment(bytes: &Bytes) -> Result<Assignment, Error> {
    if bytes.is_empty() {
        return Ok(Assignment::default());
    }
    let said: ConsumerProtocolAssignment = decode(bytes).map_err(|cause| {
        Error::new(ErrorKind::Protocol, format!("an assignment cannot be read: {cause}"))
    })?;
    let topics = said.assigned_partitions.into_iter();
    let mut assignment = Assignment::new(topics.flat_map(|t| of_topic(t.topic, t.partitions)));
    assignment.user_data = said.user_data;
    Ok(assignment)
}

/// The user data of `sticky`: what the member was last given, and in which generation.
pub(super) fn encode_previous(partitions: &[TopicPartition], generation: i32) -> Bytes {
    let topics: Vec<_> = by_topic(partitions)
        .map(|(topic, partitions)| consumer_assignment::TopicPartition { topic, partitions })
        .collect();
    let mut out = BytesMut::new();
    topics.write(&mut Writer::new(&mut out));
    out.put_i32(generation);
    out.freeze()
}

/// These bytes have no version, and the oldest clients leave the generation out.
pub(super) fn decode_previous(bytes: &Bytes) -> Option<(Vec<TopicPartition>, Option<i32>)> {
    let mut reader = Reader::new(bytes);
    let topics = Vec::<consumer_assignment::TopicPartition>::read(&mut reader).ok()?;
    let partitions = topics.into_iter().flat_map(|t| of_topic(t.topic, t.partitions)).collect();
    Some((partitions, i32::read(&mut reader).ok().filter(|&generation| generation >= 0)))
}

fn encode<M: Message>(message: &M) -> Bytes {
    let mut out = BytesMut::new();
    out.put_i16(*M::VERSIONS.end());
    message.encode(*M::VERSIONS.end(), &mut out);
    out.freeze()
}

fn decode<M: Message>(bytes: &Bytes) -> Result<M, DecodeError> {
    let mut reader = Reader::new(bytes);
    let version = i16::read(&mut reader)?;
    M::decode_from(&mut reader, version.min(*M::VERSIONS.end()))
}

fn by_topic(sorted: &[TopicPartition]) -> impl Iterator<Item = (String, Vec<i32>)> {
    sorted
        .chunk_by(|a, b| a.topic == b.topic)
        .map(|run| (run[0].topic().to_owned(), run.iter().map(TopicPartition::partition).collect()))
}

fn of_topic(topic: String, partitions: Vec<i32>) -> impl Iterator<Item = TopicPartition> {
    let topic = Arc::<str>::from(topic);
    partitions.into_iter().map(move |partition| TopicPartition::new(topic.clone(), partition))
}
