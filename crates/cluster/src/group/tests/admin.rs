use klamm_protocol::ErrorCode;
use klamm_protocol::messages::offset_fetch::OffsetFetchRequestTopic;
use klamm_protocol::messages::{DeleteGroupsRequest, DescribeGroupsRequest, OffsetFetchRequest};

use super::{World, config, pair};
use crate::group::*;

fn ask_all(world: &mut World, version: i16, requests: Vec<GroupRequest>) -> Vec<GroupResponse> {
    requests.into_iter().map(|request| world.ask(version, request)).collect()
}

#[test]
fn groups_are_listed_by_state_and_type() {
    pair(config(), ["", ""]).check(
        "op commit group=h                => ok
         op list                          => g:Stable h:Empty
         op list states=sTABLE,Unheard    => g:Stable
         op list types=Classic            => g:Stable h:Empty
         op list types=consumer           => nothing",
    );
}

#[test]
fn only_a_group_without_members_can_be_deleted() {
    let mut world = pair(config(), ["", ""]);
    world.check(
        "a commit        => ok
         op delete       => NON_EMPTY_GROUP
         wait 10
         op delete       => ok
         op delete       => GROUP_ID_NOT_FOUND
         restart
         op describe     => GROUP_ID_NOT_FOUND
         op describe v=5 => Dead",
    );
    assert_eq!(world.compacted_log(), []);
}

#[test]
fn a_refusal_is_one_that_the_client_understands() {
    let mut world = World::new(config());
    let mut refuse = |verb, options: &[&str]| {
        let (version, request) = world.request("a", verb, options);
        world.show("a", &request.refuse(version, ErrorCode::COORDINATOR_LOAD_IN_PROGRESS))
    };
    assert_eq!(refuse("heartbeat", &[]), "ok");
    assert_eq!(refuse("sync", &[]), "a REBALANCE_IN_PROGRESS");
    assert_eq!(refuse("join", &[]), "a COORDINATOR_LOAD_IN_PROGRESS");
    for verb in ["leave", "commit", "forget", "fetch", "describe", "delete"] {
        assert_eq!(refuse(verb, &[]), "COORDINATOR_LOAD_IN_PROGRESS");
    }
    assert_eq!(refuse("heartbeat", &["group="]), "INVALID_GROUP_ID");
}

#[test]
fn an_old_offset_fetch_has_its_answer_at_the_top_and_in_version_1_its_errors_in_the_partitions() {
    let mut world = World::new(config());
    world.check("op commit => ok");
    let topics = vec![OffsetFetchRequestTopic { name: "t".into(), partition_indexes: vec![0] }];
    let whole =
        OffsetFetchRequest { group_id: "g".into(), topics: Some(topics), ..Default::default() };
    let parts = split_offset_fetch(whole, 1);
    let merge = |answer, version| {
        let mut answers = FetchedOffsets::default();
        answers.add(answer);
        merge_offset_fetch(answers, version)
    };
    let refused =
        |version| merge(parts[0].refuse(version, ErrorCode::COORDINATOR_NOT_AVAILABLE), version);
    assert_eq!(refused(1).topics[0].partitions[0].error_code, ErrorCode::NOT_COORDINATOR);
    assert_eq!((refused(2).error_code, refused(2).topics), (ErrorCode::NOT_COORDINATOR, vec![]));
    let reply = merge(ask_all(&mut world, 7, parts).remove(0), 7);
    assert_eq!(reply.topics[0].partitions[0].committed_offset, 7);
}

#[test]
fn authorized_operations_are_given_when_asked_for_and_only_without_an_error() {
    let mut world = pair(config(), ["", ""]);
    let whole =
        DescribeGroupsRequest { groups: vec!["g".into(), "h".into()], ..Default::default() };
    let answers = ask_all(&mut world, 6, split_describe_groups(whole));
    let operations = |asked| -> Vec<_> {
        let groups = merge_describe_groups(answers.clone(), asked).groups;
        groups.iter().map(|group| group.authorized_operations).collect()
    };
    assert_eq!(operations(true), [3400, i32::MIN]);
    assert_eq!(operations(false), [i32::MIN, i32::MIN]);
}

#[test]
fn a_group_named_twice_is_deleted_once() {
    let mut world = World::new(config());
    world.check("op commit => ok");
    let parts = split_delete_groups(DeleteGroupsRequest { groups_names: vec!["g".into(); 2] });
    let [result] = merge_delete_groups(ask_all(&mut world, 3, parts)).results.try_into().unwrap();
    assert_eq!(result.error_code, ErrorCode::NONE);
}

#[test]
fn a_list_skips_a_partition_that_moved_but_not_one_that_is_loading() {
    let request = GroupRequest::List(Default::default());
    let listed = pair(config(), ["", ""]).ask(5, request.clone());
    let beside = |code| {
        let reply = merge_list_groups(vec![listed.clone(), request.refuse(5, code)]);
        (reply.error_code, reply.groups.len())
    };
    let loading = ErrorCode::COORDINATOR_LOAD_IN_PROGRESS;
    assert_eq!(beside(ErrorCode::NOT_COORDINATOR), (ErrorCode::NONE, 1));
    assert_eq!(beside(loading), (loading, 0));
}
