use super::{World, config, pair};

fn static_pair() -> World {
    pair(config(), ["instance=one session=100", "instance=two session=100"])
}

#[test]
fn a_new_process_takes_over_without_a_rebalance_and_fences_the_old_one() {
    static_pair().check(
        "b2 join instance=two => b2 follows a in 2 by range
         b2 sync              => b2 got B
         a heartbeat          => ok
         restart
         b heartbeat          => FENCED_INSTANCE_ID
         b commit             => FENCED_INSTANCE_ID
         b leave              => FENCED_INSTANCE_ID
         b sync               => b FENCED_INSTANCE_ID
         b join               => b FENCED_INSTANCE_ID
         b2 heartbeat         => ok",
    );
}

#[test]
fn a_returning_leader_is_kept_from_assigning() {
    static_pair().check(
        "a2 join instance=one     => a2 leads a2 b in 2 by range, no assigning
         a3 join instance=one v=8 => a3 follows a2 in 2 by range
         a3 sync                  => a3 got A
         b join                   => b follows a3 in 2 by range",
    );
}

#[test]
fn a_new_process_that_changes_the_protocol_causes_a_rebalance() {
    pair(config(), ["instance=one protocols=sticky,range", "instance=two"]).check(
        "b2 join instance=two protocols=sticky,range
         a join => a leads a b2 in 3 by sticky | b2 follows a in 3 by sticky",
    );
}

#[test]
fn what_the_old_process_waits_for_is_fenced() {
    static_pair().check(
        "b join topics=u
         b2 join instance=two => b FENCED_INSTANCE_ID
         a join               => a leads a b2 in 3 by range | b2 follows a in 3 by range
         b2 sync
         b3 join instance=two => b2 FENCED_INSTANCE_ID
         a sync               => a REBALANCE_IN_PROGRESS",
    );
}

#[test]
fn an_absent_member_stays_in_the_group_but_does_not_lead() {
    static_pair().check(
        "b join topics=u
         wait 60 => b leads a b in 3 by range",
    );
}

#[test]
fn a_group_whose_members_are_all_absent_waits_for_their_sessions() {
    pair(config(), ["instance=one", "instance=two rebalance=0"]).check(
        "op leave instance=one   => ok
         op leave instance=three => UNKNOWN_MEMBER_ID
         op describe             => PreparingRebalance b:B
         wait 9
         op describe             => PreparingRebalance b:B
         wait 1
         op describe             => Empty",
    );
}
