use std::time::Duration;

use klamm_protocol::messages::OffsetCommitResponse;

use super::{World, check, config, pair};
use crate::group::GroupConfig;

fn short_retention() -> GroupConfig {
    GroupConfig {
        offsets_retention: Duration::from_secs(60),
        offsets_retention_check_interval: Duration::from_secs(1),
        ..config()
    }
}

#[test]
fn an_unknown_group_topic_or_commit_has_offset_minus_one_and_no_error() {
    check(
        "op fetch at=t:0                => t:0=-1
         op fetch                       => nothing
         op commit                      => ok
         op fetch at=t:0,t:1,t:9,none:0 => t:0=7 t:1=-1 t:9=-1 none:0=-1",
    );
}

#[test]
fn version_10_names_topics_by_id() {
    check(
        "op commit v=10 at=u:1,none:0 => UNKNOWN_TOPIC_ID ok
         op fetch v=10 at=none:0,u:1  => u:1=7 UNKNOWN_TOPIC_ID",
    );
}

#[test]
fn a_bad_partition_does_not_spoil_the_others() {
    check(
        "op commit metadata=4097      => OFFSET_METADATA_TOO_LARGE
         op commit at=none:0          => UNKNOWN_TOPIC_OR_PARTITION
         op list                      => nothing
         op commit at=u:0,t:2,t:1 metadata=4096 => UNKNOWN_TOPIC_OR_PARTITION ok ok
         restart
         op fetch                     => t:1=7 u:0=7",
    );
}

#[test]
fn a_topic_named_twice_is_answered_twice_unless_something_does_not_exist() {
    let mut world = World::new(config());
    let mut topics = |partitions| -> Vec<String> {
        let (version, request) = world.request("op", "commit", &[partitions]);
        let reply = OffsetCommitResponse::try_from(world.ask(version, request)).unwrap();
        reply.topics.into_iter().map(|topic| topic.name).collect()
    };
    assert_eq!(topics("at=t:0,t:1"), ["t", "t"]);
    assert_eq!(topics("at=t:0,t:1,none:0"), ["none", "t"]);
}

#[test]
fn only_members_commit_while_a_group_has_any() {
    pair(config(), ["", ""]).check(
        "op commit                  => UNKNOWN_MEMBER_ID
         a commit gen=1             => ILLEGAL_GENERATION
         a commit offset=1          => ok
         a leave                    => ok
         b leave                    => ok
         a commit offset=2          => UNKNOWN_MEMBER_ID
         op fetch                   => t:0=1
         op commit offset=3         => ok
         op fetch                   => t:0=3
         a commit group=other       => GROUP_ID_NOT_FOUND
         a commit v=8               => ILLEGAL_GENERATION",
    );
}

#[test]
fn offsets_of_a_topic_that_members_consume_cannot_be_deleted() {
    pair(config(), ["", ""]).check(
        "a commit at=t:0,u:0       => ok ok
         restart
         op forget at=t:0,u:0,u:5  => UNKNOWN_TOPIC_OR_PARTITION ok GROUP_SUBSCRIBED_TO_TOPIC
         restart
         op fetch                  => t:0=7
         op forget group=other     => GROUP_ID_NOT_FOUND",
    );
    pair(config(), ["type=connect", "type=connect"]).check("op forget => NON_EMPTY_GROUP");
}

#[test]
fn a_group_without_members_loses_each_offset_in_turn_and_then_costs_nothing() {
    let mut world = World::new(short_retention());
    assert_eq!(world.coordinator.next_deadline(), None);
    world.check(
        "op commit at=t:0 => ok
         wait 30
         op commit at=t:1 => ok
         restart
         wait 29
         op fetch         => t:0=7 t:1=7
         wait 1
         op fetch         => t:1=7
         wait 30
         op list          => nothing",
    );
    assert_eq!(world.coordinator.next_deadline(), None);
    assert_eq!(world.compacted_log(), []);
}

#[test]
fn offsets_in_use_are_kept_until_long_after_the_last_member_has_left() {
    pair(short_retention(), ["session=1000", "session=1000"]).check(
        "a commit at=t:0,u:0 => ok ok
         wait 500
         op fetch            => t:0=7
         a leave             => ok
         b leave             => ok
         wait 30
         restart
         op commit at=t:1    => ok
         wait 29
         op fetch            => t:0=7 t:1=7
         wait 1
         op fetch            => t:1=7",
    );
}

#[test]
fn an_old_client_may_set_its_own_retention() {
    World::new(short_retention()).check(
        "op commit v=2 at=t:0 retention_ms=5000   => ok
         op commit v=2 at=t:1 retention_ms=100000 => ok
         restart
         wait 5
         op fetch => t:1=7
         wait 94
         op fetch => t:1=7
         wait 1
         op fetch => nothing",
    );
}

#[test]
fn a_deleted_topic_takes_its_offsets_with_it() {
    let mut world = World::new(config());
    world.check(
        "op commit at=t:0,u:0                    => ok ok
         op commit at=t:1 v=2 retention_ms=99999 => ok
         restart
         create t
         op fetch => u:0=7
         drop u",
    );
    assert_eq!(world.compacted_log(), []);
}

#[test]
fn a_topic_that_was_deleted_or_replaced_unseen_has_no_offsets() {
    let mut world = World::new(config());
    world.check("op commit at=t:0,u:0 => ok ok");
    world.drop_topic("u");
    world.drop_topic("t");
    world.create_topic("t");
    world.check(
        "op fetch        => nothing
         op fetch at=t:0 => t:0=-1",
    );
    assert_eq!(world.compacted_log().len(), 2);
    world.check("restart");
    assert_eq!(world.compacted_log(), []);
}
