use bytes::Bytes;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::describe_groups::{DescribedGroup, DescribedGroupMember};
use klamm_protocol::messages::offset_fetch::{OffsetFetchResponseGroup, OffsetFetchResponseTopics};
use klamm_protocol::messages::{DescribeGroupsRequest, JoinGroupResponse};
use klamm_protocol::wire::MAX_STRING_BYTES;

use super::{World, config, pair};
use crate::group::limits::*;
use crate::group::*;

#[test]
fn a_full_group_refuses_newcomers_but_not_a_static_members_new_process() {
    pair(GroupConfig { max_size: 2, ..config() }, ["instance=one", ""]).check(
        "c join               => c GROUP_MAX_SIZE_REACHED
         b heartbeat          => ok
         a2 join instance=one => a2 leads a2 b in 2 by range, no assigning",
    );
}

#[test]
fn members_are_limited_whatever_the_settings_say() {
    for verb in ["join v=3", "beat"] {
        // Its clock stands still, so no rebalance ends and no assignment is made again.
        let mut world = World::new(GroupConfig::default());
        for member in 0..MAX_MEMBERS {
            assert!(!world.run(&format!("m{member} {verb}")).contains("GROUP_MAX_SIZE_REACHED"));
        }
        world.check(&format!("late {verb} => late GROUP_MAX_SIZE_REACHED"));
    }
}

#[test]
fn a_group_shrinks_to_a_lowered_maximum_when_it_is_loaded() {
    let mut world = pair(config(), ["", ""]);
    world.config.max_size = 1;
    world.check(
        "restart
         b heartbeat => REBALANCE_IN_PROGRESS
         b join
         a join      => a GROUP_MAX_SIZE_REACHED | b leads b in 3 by range",
    );
}

#[test]
fn what_does_not_fit_in_a_batch_changes_nothing() {
    let mut world = pair(GroupConfig { max_batch_bytes: 1000, ..config() }, ["instance=one", ""]);
    let (before, long) = (world.log.clone(), "x".repeat(1000));
    world.check(&format!(
        "a commit at=t:0,t:1 metadata=300 => UNKNOWN_SERVER_ERROR UNKNOWN_SERVER_ERROR
         op fetch                         => nothing
         c join group={long}              => c UNKNOWN_SERVER_ERROR
         a2 join instance=one topics={long} => a2 UNKNOWN_SERVER_ERROR
         a heartbeat                      => ok
         a join
         b join                           => a leads a b in 3 by range | b follows a in 3 by range
         b sync
         a sync assign=a:{long}           => a UNKNOWN_SERVER_ERROR | b UNKNOWN_SERVER_ERROR
         a heartbeat                      => REBALANCE_IN_PROGRESS"
    ));
    assert_eq!(world.log, before);
}

#[test]
fn ids_that_are_never_used_are_limited() {
    let mut world = World::new(config());
    let (version, join) = world.request("a", "join", &[]);
    for _ in 0..MAX_PENDING_MEMBERS {
        let reply = JoinGroupResponse::try_from(world.ask(version, join.clone())).unwrap();
        assert_eq!(reply.error_code, ErrorCode::MEMBER_ID_REQUIRED);
    }
    world.check(
        "a join => a GROUP_MAX_SIZE_REACHED
         wait 10
         a join => a MEMBER_ID_REQUIRED",
    );
}

#[test]
fn the_number_of_groups_is_limited() {
    let mut world = World::new(config());
    for group in 0..MAX_GROUPS {
        world.coordinator.apply_commit(
            None,
            &group.to_string(),
            "t",
            Default::default(),
            Default::default(),
        );
    }
    world.check(
        "a join            => a POLICY_VIOLATION
         a commit          => POLICY_VIOLATION
         op commit group=0 => ok
         op delete         => ok
         a commit          => ok",
    );
}

#[test]
fn a_members_protocols_are_limited_in_number_and_size() {
    let mut world = World::new(config());
    world.check(&format!(
        "a join protocols={} => a INVALID_REQUEST",
        "p,".repeat(MAX_PROTOCOLS + 1)
    ));
    let (version, GroupRequest::Join(mut join)) = world.request("b", "join", &[]) else { panic!() };
    join.protocols[0].metadata = vec![0; MAX_GROUP_BYTES].into();
    let reply = world.ask(version, GroupRequest::Join(join));
    assert_eq!(world.show("b", &reply), "b GROUP_MAX_SIZE_REACHED");
}

#[test]
fn the_longest_client_id_still_yields_a_member_id_that_fits_the_wire() {
    let mut world = World::new(config());
    world.run(&format!("{} join", "€".repeat(MAX_STRING_BYTES / 3)));
    let id = world.names.keys().next().unwrap();
    assert!(id.starts_with('€') && id.len() <= MAX_STRING_BYTES);
}

#[test]
fn repeating_a_name_cannot_inflate_a_reply_without_bound() {
    let mut world = World::new(config());
    world.check("op commit metadata=4096 => ok");
    let partitions = "t:0,".repeat(MAX_REPLY_BYTES / 8192);
    assert_eq!(world.run(&format!("op fetch at={partitions}")), "MESSAGE_TOO_LARGE");

    let request = DescribeGroupsRequest { groups: vec!["g".into(); 1000], ..Default::default() };
    assert_eq!(split_describe_groups(request).len(), MAX_MENTIONS);

    let member_metadata = Bytes::from(vec![0; MAX_REPLY_BYTES / 2]);
    let members = vec![DescribedGroupMember { member_metadata, ..Default::default() }];
    let answer = GroupResponse::from(DescribedGroup { members, ..Default::default() });
    let groups = merge_describe_groups(vec![answer; 2], false).groups;
    let codes: Vec<_> = groups.iter().map(|group| group.error_code).collect();
    assert_eq!(codes, [ErrorCode::NONE, ErrorCode::MESSAGE_TOO_LARGE]);
}

#[test]
fn offsets_past_the_limit_of_a_reply_are_let_go_as_they_come() {
    let mut answers = FetchedOffsets::default();
    for bytes in [MAX_REPLY_BYTES / 2, MAX_REPLY_BYTES / 2, 1] {
        let topic = OffsetFetchResponseTopics { name: "t".repeat(bytes), ..Default::default() };
        answers.add(OffsetFetchResponseGroup { topics: vec![topic], ..Default::default() }.into());
    }
    let groups = merge_offset_fetch(answers, 8).groups;
    let kept: Vec<_> = groups.iter().map(|group| (group.error_code, group.topics.len())).collect();
    assert_eq!(
        kept,
        [(ErrorCode::NONE, 1), (ErrorCode::MESSAGE_TOO_LARGE, 0), (ErrorCode::NONE, 1)]
    );
}
