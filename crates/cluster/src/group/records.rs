//! The records of `__consumer_offsets`, in Kafka's format.
//!
//! A key is the record's type (`i16`), then its fields. A value is its version (`i16`), then its
//! fields.

use bytes::{BufMut, Bytes, BytesMut};
use klamm_protocol::messages::consumer_group_records::{
    ConsumerGroupCurrentMemberAssignmentValue, ConsumerGroupMemberMetadataKey,
    ConsumerGroupMemberMetadataValue, ConsumerGroupMetadataKey, ConsumerGroupMetadataValue,
    ConsumerGroupRegularExpressionValue, ConsumerGroupTargetAssignmentMemberValue,
    ConsumerGroupTargetAssignmentMetadataValue,
};
use klamm_protocol::messages::group_records::{
    GroupMetadataKey, GroupMetadataValue, OffsetCommitKey, OffsetCommitValue,
};
use klamm_protocol::record::Record;
use klamm_protocol::wire::{DecodeError, Message, Reader, Wire};
use klamm_protocol::{Offset, PartitionIndex};

/// Offset commits of the oldest releases, with the same key.
const LEGACY_OFFSET_TYPE: i16 = 0;
const OFFSET_TYPE: i16 = 1;
const GROUP_TYPE: i16 = 2;
pub(super) const EPOCH_TYPE: i16 = 3;
pub(super) const PROFILE_TYPE: i16 = 5;
pub(super) const TARGET_EPOCH_TYPE: i16 = 6;
pub(super) const TARGET_TYPE: i16 = 7;
pub(super) const STANDING_TYPE: i16 = 8;
pub(super) const PATTERN_TYPE: i16 = 16;

const OFFSET_VERSION: i16 = 4;
/// The only version with room for a client's own expiry time. It has none for the topic's id.
const EXPIRING_OFFSET_VERSION: i16 = 1;
const GROUP_VERSION: i16 = 3;

/// A key, and a value unless it is a tombstone.
pub(super) type Encoded = (Bytes, Option<Bytes>);

/// Why a record of `__consumer_offsets` cannot be loaded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReplayError {
    #[error("the group record at offset {offset} has no key")]
    NoKey { offset: Offset },
    #[error(
        "the group record at offset {offset} has type {kind}, which is unknown to this release of \
         Klamm; run a newer release"
    )]
    UnknownType { offset: Offset, kind: i16 },
    #[error(
        "the group record at offset {offset} has version {version}, which is unknown to this \
         release of Klamm; run a newer release"
    )]
    UnknownVersion { offset: Offset, version: i16 },
    #[error("the group record at offset {offset} is in a transaction, but commits no offset")]
    InTransaction { offset: Offset },
    #[error("the group record at offset {offset} is malformed: {cause}")]
    Malformed { offset: Offset, cause: DecodeError },
}

pub(super) enum Decoded {
    Offset(OffsetCommitKey, Option<OffsetCommitValue>),
    Group(GroupMetadataKey, Option<GroupMetadataValue>),
    /// With its group's id.
    Consumer(String, ConsumerRecord),
}

/// A record of a consumer group, with the member id or regular expression that its key names.
pub(super) enum ConsumerRecord {
    Epoch(Option<ConsumerGroupMetadataValue>),
    TargetEpoch(Option<ConsumerGroupTargetAssignmentMetadataValue>),
    Profile(String, Option<ConsumerGroupMemberMetadataValue>),
    Target(String, Option<ConsumerGroupTargetAssignmentMemberValue>),
    Standing(String, Option<ConsumerGroupCurrentMemberAssignmentValue>),
    Pattern(String, Option<ConsumerGroupRegularExpressionValue>),
}

pub(super) fn offset(
    group: &str,
    topic: &str,
    partition: PartitionIndex,
    value: Option<&OffsetCommitValue>,
) -> Encoded {
    let key = OffsetCommitKey { group: group.into(), topic: topic.into(), partition: partition.0 };
    let value = value.map(|value| {
        let expires = value.expire_timestamp != -1;
        let version = if expires { EXPIRING_OFFSET_VERSION } else { OFFSET_VERSION };
        encode(version, value, version)
    });
    (encode(OFFSET_TYPE, &key, 0), value)
}

pub(super) fn group(group: &str, value: Option<&GroupMetadataValue>) -> Encoded {
    let key = encode(GROUP_TYPE, &GroupMetadataKey { group: group.into() }, 0);
    (key, value.map(|value| encode(GROUP_VERSION, value, GROUP_VERSION)))
}

/// The most that a record takes in a batch whose timestamp it has.
pub(super) fn batched_bytes((key, value): &Encoded) -> usize {
    const FRAMING_BYTES: usize = 18;
    FRAMING_BYTES + key.len() + value.as_ref().map_or(0, Bytes::len)
}

pub(super) fn encode(prefix: i16, message: &impl Message, version: i16) -> Bytes {
    let mut out = BytesMut::with_capacity(64);
    out.put_i16(prefix);
    message.encode(version, &mut out);
    out.freeze()
}

pub(super) fn decode(record: &Record<'_>) -> Result<Decoded, ReplayError> {
    let offset = record.offset;
    let explain = |cause| match cause {
        DecodeError::Version(version) => ReplayError::UnknownVersion { offset, version },
        cause => ReplayError::Malformed { offset, cause },
    };
    let key = Bytes::copy_from_slice(record.key.ok_or(ReplayError::NoKey { offset })?);
    let mut key = Reader::new(&key);
    match i16::read(&mut key).map_err(explain)? {
        LEGACY_OFFSET_TYPE | OFFSET_TYPE => {
            decode_pair(&mut key, record.value).map(|(key, value)| Decoded::Offset(key, value))
        }
        GROUP_TYPE => {
            decode_pair(&mut key, record.value).map(|(key, value)| Decoded::Group(key, value))
        }
        EPOCH_TYPE => of_group(&mut key, record.value, ConsumerRecord::Epoch),
        TARGET_EPOCH_TYPE => of_group(&mut key, record.value, ConsumerRecord::TargetEpoch),
        PROFILE_TYPE => of_part(&mut key, record.value, ConsumerRecord::Profile),
        TARGET_TYPE => of_part(&mut key, record.value, ConsumerRecord::Target),
        STANDING_TYPE => of_part(&mut key, record.value, ConsumerRecord::Standing),
        PATTERN_TYPE => of_part(&mut key, record.value, ConsumerRecord::Pattern),
        kind => return Err(ReplayError::UnknownType { offset, kind }),
    }
    .map_err(explain)
}

fn of_group<V: Message>(
    key: &mut Reader<'_>,
    value: Option<&[u8]>,
    record: fn(Option<V>) -> ConsumerRecord,
) -> Result<Decoded, DecodeError> {
    let (ConsumerGroupMetadataKey { group_id }, value) = decode_pair(key, value)?;
    Ok(Decoded::Consumer(group_id, record(value)))
}

fn of_part<V: Message>(
    key: &mut Reader<'_>,
    value: Option<&[u8]>,
    record: fn(String, Option<V>) -> ConsumerRecord,
) -> Result<Decoded, DecodeError> {
    let (ConsumerGroupMemberMetadataKey { group_id, member_id }, value) = decode_pair(key, value)?;
    Ok(Decoded::Consumer(group_id, record(member_id, value)))
}

fn decode_pair<K: Message, V: Message>(
    key: &mut Reader<'_>,
    value: Option<&[u8]>,
) -> Result<(K, Option<V>), DecodeError> {
    let key = K::decode_from(key, 0)?;
    let Some(value) = value.map(Bytes::copy_from_slice) else { return Ok((key, None)) };
    let mut value = Reader::new(&value);
    let version = i16::read(&mut value)?;
    Ok((key, Some(V::decode_from(&mut value, version)?)))
}
