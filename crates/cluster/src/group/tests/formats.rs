//! The byte strings here are records that Apache Kafka 4.4 wrote.

use klamm_protocol::record::Record;
use klamm_protocol::wire::DecodeError;
use klamm_protocol::{Offset, PartitionIndex};

use super::world::record;
use super::{World, config};
use crate::group::records::{self, Decoded};
use crate::group::{ReplayError, partition_for};

const OFFSET_KEY: &[u8] = b"\0\x01\0\x0cgroups-r1-s4\0\x0bgroups-r1-t\0\0\0\x01";
const OFFSET_VALUE: &[u8] = b"\0\x04\0\0\0\0\0\0\0\x07\xff\xff\xff\xff\x01\0\0\x01\xa2\xacio\xcb\
    \x01\0\x10\xb7\xd1\x02\xcd2lJ\xd5\xbb\xe7u\xf3\x01\xd0\xfd\x1a";
const GROUP_KEY: &[u8] = b"\0\x02\0\x0cgroups-r1-s6";
const GROUP_VALUE: &[u8] =
    b"\0\x03\0\x01x\0\0\0\x01\0\x01p\0&i-bf3ea101-bbbc-46e5-9a34-5410cb310849\
    \0\0\x01\xa2\xaci\x94\x8b\0\0\0\x01\0&i-bf3ea101-bbbc-46e5-9a34-5410cb310849\0\x01i\0\x01c\
    \0\n/127.0.0.1\0\0\x07\xd0\0\0u0\0\0\0\x02mp\0\0\0\x02as";

#[test]
fn an_offset_is_written_as_kafka_writes_it() {
    let decoded = records::decode(&record(OFFSET_KEY, Some(OFFSET_VALUE)));
    let Ok(Decoded::Offset(key, Some(value))) = decoded else { panic!("not an offset") };
    assert_eq!((key.partition, value.offset), (1, 7));
    let written = records::offset(&key.group, &key.topic, PartitionIndex(1), Some(&value));
    assert_eq!(written, (OFFSET_KEY.into(), Some(OFFSET_VALUE.into())));
}

#[test]
fn a_group_is_written_as_kafka_writes_it() {
    let mut world = World::new(config());
    world.log.push((GROUP_KEY.into(), Some(GROUP_VALUE.into())));
    world.check(
        "restart
         op describe group=groups-r1-s6 => Stable p ?:as",
    );
    assert_eq!(super::classic(&world.coordinator.groups["groups-r1-s6"]).encode(), world.log[0]);
}

#[test]
fn a_record_that_cannot_be_read_says_why() {
    let mut coordinator = World::new(config()).coordinator;
    let mut replay = |record| coordinator.replay(&record).unwrap_err();
    let offset = Offset(5);
    assert_eq!(replay(record(b"\0\x09", None)), ReplayError::UnknownType { offset, kind: 9 });
    assert_eq!(
        replay(record(OFFSET_KEY, Some(b"\0\x05"))),
        ReplayError::UnknownVersion { offset, version: 5 }
    );
    assert_eq!(
        replay(record(GROUP_KEY, Some(&GROUP_VALUE[..20]))),
        ReplayError::Malformed { offset, cause: DecodeError::Truncated }
    );
    assert_eq!(replay(Record { key: None, ..record(b"", None) }), ReplayError::NoKey { offset });
}

#[test]
fn a_group_lives_in_the_partition_that_kafka_picks() {
    assert_eq!(partition_for("groups-r1-s4", 50), PartitionIndex(16));
    assert_eq!(partition_for("groups-r1-s6", 50), PartitionIndex(14));
    // Two UTF-16 units: 0xd83d * 31 + 0xde00.
    assert_eq!(partition_for("😀", 50), PartitionIndex(1_772_899 % 50));
    // Its hash is the smallest integer.
    assert_eq!(partition_for("polygenelubricants", 50), PartitionIndex(0));
}
