use bytes::Bytes;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::JoinGroupResponse;

use super::{Classic, Phase, Subscription};
use crate::Error;

fn subscription(topic: &str) -> Subscription {
    Subscription::names([topic]).unwrap()
}

fn joined(generation_id: i32, leader: &str) -> JoinGroupResponse {
    let (member_id, leader) = ("me".into(), leader.into());
    JoinGroupResponse { generation_id, member_id, leader, ..Default::default() }
}

fn joining() -> Classic {
    let mut member = Classic::new(subscription("t"));
    member.prepared(&["t".into()], Vec::new());
    member
}

fn applying() -> Classic {
    let mut member = joining();
    member.on_joined(joined(1, "other")).unwrap();
    member.enter(Phase::Applying(Bytes::new()));
    member
}

fn stable() -> Classic {
    let mut member = applying();
    member.enter(Phase::Stable);
    member
}

fn refuse(member: &mut Classic, code: ErrorCode) {
    member.on_refusal(&member.seat.identity.clone(), &Error::refused("asking", code, None));
}

#[test]
fn a_new_member_joins_again_with_the_id_that_it_is_given() {
    let mut member = joining();
    let error_code = ErrorCode::MEMBER_ID_REQUIRED;
    member.on_joined(JoinGroupResponse { error_code, ..joined(-1, "") }).unwrap();
    assert!(member.is_joining() && !member.is_heartbeating());
    assert_eq!((&*member.seat.identity.member_id, member.seat.identity.generation), ("me", None));
}

#[test]
fn the_leader_assigns_unless_the_coordinator_says_not_to() {
    for skip_assignment in [false, true] {
        let mut member = joining();
        member.on_joined(JoinGroupResponse { skip_assignment, ..joined(1, "me") }).unwrap();
        member.on_counted([("t".into(), 2)].into());
        assert_eq!(matches!(member.phase, Phase::Syncing(_)), skip_assignment);
        assert_eq!(member.is_heartbeating(), !skip_assignment);
        assert_eq!(member.counts["t"], 2);
    }
}

#[test]
fn a_rebalance_keeps_the_partitions_and_the_heartbeats() {
    let mut member = stable();
    refuse(&mut member, ErrorCode::REBALANCE_IN_PROGRESS);
    assert!(matches!(member.phase, Phase::Preparing));
    assert!(!member.seat.is_lost && member.is_heartbeating());
}

#[test]
fn what_changes_during_a_rebalance_causes_another() {
    let changes: [fn(&mut Classic); 2] = [
        |member| refuse(member, ErrorCode::REBALANCE_IN_PROGRESS),
        |member| member.subscribe(subscription("u")),
    ];
    for change in changes {
        let mut member = applying();
        change(&mut member);
        assert!(matches!(member.phase, Phase::Applying(_)));
        member.enter(Phase::Stable);
        assert!(matches!(member.phase, Phase::Preparing));
    }
}

#[test]
fn it_never_joins_with_a_subscription_that_has_been_replaced() {
    let mut member = Classic::new(subscription("t"));
    member.subscribe(subscription("u"));
    member.prepared(&["t".into()], Vec::new());
    assert!(!member.is_joining());
}

#[test]
fn a_refusal_from_an_earlier_generation_changes_nothing() {
    let mut member = stable();
    let earlier = member.seat.identity.clone();
    member.seat.identity.generation = Some(2);
    member.on_refusal(&earlier, &Error::refused("asking", ErrorCode::ILLEGAL_GENERATION, None));
    assert!(matches!(member.phase, Phase::Stable) && !member.seat.is_lost);
}

#[test]
fn a_member_that_is_left_behind_loses_its_partitions() {
    for (code, id) in [(ErrorCode::ILLEGAL_GENERATION, "me"), (ErrorCode::UNKNOWN_MEMBER_ID, "")] {
        let mut member = stable();
        refuse(&mut member, code);
        assert!(matches!(member.phase, Phase::Preparing) && member.seat.is_lost);
        assert_eq!((&*member.seat.identity.member_id, member.is_heartbeating()), (id, false));
    }
}

#[test]
fn a_fenced_member_never_joins_again() {
    let mut member = stable();
    refuse(&mut member, ErrorCode::FENCED_INSTANCE_ID);
    member.prepared(&["t".into()], Vec::new());
    assert!(matches!(member.phase, Phase::Fenced(_)) && member.seat.is_lost);
}
