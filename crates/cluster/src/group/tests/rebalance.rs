use std::time::Duration;

use super::{World, check, config, pair};
use crate::group::GroupConfig;

#[test]
fn members_that_start_together_share_one_rebalance() {
    World::new(GroupConfig::default()).check(
        "a join       => a MEMBER_ID_REQUIRED
         a join
         wait 2
         b join v=3
         wait 3
         wait 1       => a leads a b in 1 by range | b follows a in 1 by range",
    );
}

#[test]
fn the_initial_delay_never_outlasts_the_rebalance_timeout() {
    World::new(GroupConfig::default()).check(
        "a join v=3 rebalance=4
         b join v=3
         wait 3
         c join v=3
         wait 1 => a leads a b c in 1 by range | b follows a in 1 by range | c follows a in 1 by range",
    );
}

#[test]
fn each_member_gets_exactly_the_bytes_that_the_leader_sent_for_it() {
    check(
        "a join v=3 type=connect protocols=own
         b join v=3 type=connect protocols=own
         c join v=3 type=connect protocols=own
         wait 0 => a leads a b c in 1 by own | b follows a in 1 by own | c follows a in 1 by own
         b sync assign=b:ignored
         a sync assign=a:é,b:\0\x01,stranger:S => a got \\xc3\\xa9 | b got \\x00\\x01
         c sync                                => c got
         a sync assign=a:late                  => a got \\xc3\\xa9",
    );
}

#[test]
fn a_newcomer_makes_the_others_join_again_and_they_may_commit_first() {
    pair(config(), ["", ""]).check(
        "c join v=3
         a heartbeat => REBALANCE_IN_PROGRESS
         a commit    => ok
         b sync      => b REBALANCE_IN_PROGRESS
         a join
         b join      => a leads a b c in 3 by range | b follows a in 3 by range | c follows a in 3 by range
         a heartbeat => ok
         a commit    => REBALANCE_IN_PROGRESS
         b heartbeat gen=2 => ILLEGAL_GENERATION",
    );
}

#[test]
fn a_follower_causes_a_rebalance_only_by_changing_its_metadata() {
    pair(config(), ["", ""]).check(
        "b join          => b follows a in 2 by range
         a heartbeat     => ok
         b join topics=u
         a join          => a leads a b in 3 by range | b follows a in 3 by range
         a join          => a leads a b in 3 by range",
    );
}

#[test]
fn a_leader_that_joins_a_stable_group_causes_a_rebalance() {
    pair(config(), ["", ""]).check(
        "a join
         b heartbeat => REBALANCE_IN_PROGRESS",
    );
}

#[test]
fn the_protocol_is_the_favourite_among_those_that_all_offer() {
    check(
        "a join v=3 protocols=own,range,sticky,range
         b join v=3 protocols=sticky,range
         c join v=3 protocols=own            => c INCONSISTENT_GROUP_PROTOCOL
         d join v=3 type=connect             => d INCONSISTENT_GROUP_PROTOCOL
         wait 0 => a leads a b in 1 by range | b follows a in 1 by range
         c join v=3 protocols=sticky,range
         a join
         b join => a leads a b c in 2 by sticky | b follows a in 2 by sticky | c follows a in 2 by sticky
         b sync protocol=range               => b INCONSISTENT_GROUP_PROTOCOL",
    );
}

#[test]
fn bad_requests_get_kafkas_errors() {
    check(
        "a join session=5          => a INVALID_SESSION_TIMEOUT
         a join session=1801       => a INVALID_SESSION_TIMEOUT
         b join id=made-up         => b UNKNOWN_MEMBER_ID
         b sync                    => b UNKNOWN_MEMBER_ID
         b sync v=5                => b INCONSISTENT_GROUP_PROTOCOL
         b heartbeat               => UNKNOWN_MEMBER_ID
         b leave v=0               => UNKNOWN_MEMBER_ID
         op list                   => nothing
         c join protocols=         => c INCONSISTENT_GROUP_PROTOCOL
         d join type=              => d INCONSISTENT_GROUP_PROTOCOL
         e join group=             => e INVALID_GROUP_ID
         e heartbeat               => INVALID_GROUP_ID",
    );
}

#[test]
fn a_silent_member_is_removed_when_its_session_ends() {
    pair(config(), ["", ""]).check(
        "wait 9
         b commit    => ok
         wait 1
         b heartbeat => REBALANCE_IN_PROGRESS
         b join      => b leads b in 3 by range
         a heartbeat => UNKNOWN_MEMBER_ID
         wait 10
         op describe => Empty",
    );
}

#[test]
fn setting_the_wall_clock_evicts_nobody() {
    let mut world = pair(config(), ["", ""]);
    world.now.wall = world.now.wall + Duration::from_hours(1000);
    assert_eq!(world.coordinator.tick(world.now), Default::default());
    world.check("op describe => Stable range a:A b:B");
}

#[test]
fn a_member_that_waits_outlives_its_session_and_one_that_does_not_join_is_dropped() {
    pair(config(), ["", "session=100"]).check(
        "a join
         wait 59
         b heartbeat => REBALANCE_IN_PROGRESS
         wait 1      => a leads a in 3 by range
         b heartbeat => UNKNOWN_MEMBER_ID",
    );
}

#[test]
fn in_version_0_the_session_timeout_also_bounds_the_rebalance() {
    check(
        "a join v=0
         wait 0      => a leads a in 1 by range
         b join v=0
         wait 9
         a heartbeat => REBALANCE_IN_PROGRESS
         wait 1      => b leads b in 2 by range",
    );
}

#[test]
fn a_leader_that_never_assigns_is_replaced() {
    check(
        "a join v=3 session=100
         b join v=3
         wait 0      => a leads a b in 1 by range | b follows a in 1 by range
         b sync
         wait 59
         wait 1      => b REBALANCE_IN_PROGRESS
         b join      => b leads b in 2 by range",
    );
}

#[test]
fn an_id_that_is_never_used_holds_up_a_rebalance_for_one_session() {
    pair(config(), ["", ""]).check(
        "c join  => c MEMBER_ID_REQUIRED
         a join
         b join
         wait 9
         wait 1  => a leads a b in 3 by range | b follows a in 3 by range
         c join  => c UNKNOWN_MEMBER_ID",
    );
}

#[test]
fn a_new_member_gives_up_its_place_after_five_minutes() {
    pair(config(), ["session=900 rebalance=900", ""]).check(
        "c join v=3
         wait 299
         wait 1  => c UNKNOWN_MEMBER_ID",
    );
}

#[test]
fn a_request_that_is_repeated_or_abandoned_is_still_answered() {
    pair(config(), ["", ""]).check(
        "a join
         a join  => a REBALANCE_IN_PROGRESS
         b join  => a leads a b in 3 by range | b follows a in 3 by range
         b sync
         b sync  => b REBALANCE_IN_PROGRESS
         b leave => b UNKNOWN_MEMBER_ID | ok",
    );
}

#[test]
fn a_restart_keeps_members_and_assignments_and_starts_their_sessions() {
    pair(config(), ["", ""]).check(
        "wait 9
         restart
         wait 9
         a heartbeat => ok
         a sync      => a got A
         op describe => Stable range a:A b:B
         wait 1
         a join      => a leads a in 3 by range
         a leave     => ok
         restart
         c join v=3
         wait 0      => c leads c in 5 by range",
    );
}
