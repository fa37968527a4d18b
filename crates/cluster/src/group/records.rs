//! The records of `__consumer_offsets`, in Kafka's format.

use klamm_protocol::PartitionIndex;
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
use klamm_protocol::wire::Message;

use crate::stored::Typed;
pub(super) use crate::stored::{Encoded, ReplayError, batched_bytes, prefixed as encode};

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

pub(super) fn decode(record: &Record<'_>) -> Result<Decoded, ReplayError> {
    let typed = Typed::new(record)?;
    match typed.kind {
        LEGACY_OFFSET_TYPE | OFFSET_TYPE => {
            typed.decode().map(|(key, value)| Decoded::Offset(key, value))
        }
        GROUP_TYPE => typed.decode().map(|(key, value)| Decoded::Group(key, value)),
        EPOCH_TYPE => of_group(&typed, ConsumerRecord::Epoch),
        TARGET_EPOCH_TYPE => of_group(&typed, ConsumerRecord::TargetEpoch),
        PROFILE_TYPE => of_part(&typed, ConsumerRecord::Profile),
        TARGET_TYPE => of_part(&typed, ConsumerRecord::Target),
        STANDING_TYPE => of_part(&typed, ConsumerRecord::Standing),
        PATTERN_TYPE => of_part(&typed, ConsumerRecord::Pattern),
        _ => Err(typed.unknown()),
    }
}

fn of_group<V: Message>(
    typed: &Typed<'_>,
    record: fn(Option<V>) -> ConsumerRecord,
) -> Result<Decoded, ReplayError> {
    let (ConsumerGroupMetadataKey { group_id }, value) = typed.decode()?;
    Ok(Decoded::Consumer(group_id, record(value)))
}

fn of_part<V: Message>(
    typed: &Typed<'_>,
    record: fn(String, Option<V>) -> ConsumerRecord,
) -> Result<Decoded, ReplayError> {
    let (ConsumerGroupMemberMetadataKey { group_id, member_id }, value) = typed.decode()?;
    Ok(Decoded::Consumer(group_id, record(member_id, value)))
}
