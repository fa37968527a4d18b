//! The records of `__consumer_offsets`, in Kafka's format.
//!
//! A key is the record's type (`i16`), then its fields. A value is its version (`i16`), then its
//! fields.

use bytes::{BufMut, Bytes, BytesMut};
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

fn encode(prefix: i16, message: &impl Message, version: i16) -> Bytes {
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
        kind => return Err(ReplayError::UnknownType { offset, kind }),
    }
    .map_err(explain)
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
