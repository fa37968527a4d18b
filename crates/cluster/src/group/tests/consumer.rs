//! Groups in the consumer protocol. `inspect` shows `member@epoch=partitions>target`.

use super::{World, config, consumer_pair, eager_config};
use crate::group::limits::{MAX_REGEXES, MAX_SUBSCRIBED_TOPICS};
use crate::group::{Assignor, VisibleTopics};
use crate::metadata::Image;
use crate::metadata::record::{ConfigEntry, GroupConfigsRecord};

fn pair() -> World {
    consumer_pair(eager_config(), ["", ""])
}

#[test]
fn a_partition_is_given_only_after_its_owner_has_let_go() {
    World::new(eager_config()).check(
        "a beat              => a in 2 gets t:0,t:1
         b beat              => b in 3 gets nothing
         a beat              => a in 2 gets t:0
         a beat owns=t:0,t:1 => a in 2
         a beat owns=?       => a in 2
         restart
         b beat              => b in 3
         op inspect          => Reconciling 3 uniform a@2=t:0,t:1>t:0 b@3=>t:1
         a beat              => a in 3
         b beat              => b in 3 gets t:1
         op inspect          => Stable 3 uniform a@3=t:0 b@3=t:1
         a beat gen=-1       => a in -1
         op list             => g:Assigning
         b beat              => b in 4 gets t:0,t:1
         b beat gen=-1       => b in -1
         op inspect          => Empty 5 uniform",
    );
}

#[test]
fn a_heartbeat_whose_reply_was_lost_can_be_repeated() {
    pair().check(
        "a beat gen=2                    => a in 3 gets t:0
         b beat gen=-1                   => b in -1
         restart
         a beat gen=2                    => a in 4 gets t:0,t:1
         a beat gen=2 owns=t:0           => a in 4 gets t:0,t:1
         s beat instance=one topics=u    => s in 5 gets u:0,u:1
         s beat gen=0                    => s in 5 gets u:0,u:1",
    );
}

#[test]
fn a_wrong_epoch_is_fenced_and_the_member_may_join_again() {
    pair().check(
        "a beat gen=4              => a FENCED_MEMBER_EPOCH
         a beat gen=1              => a FENCED_MEMBER_EPOCH
         a beat gen=2 owns=t:0,t:1 => a FENCED_MEMBER_EPOCH
         a beat gen=0              => a in 3 gets t:0
         c beat gen=3              => c UNKNOWN_MEMBER_ID
         c beat gen=-1             => c UNKNOWN_MEMBER_ID
         c beat gen=3 group=h      => c GROUP_ID_NOT_FOUND
         op list                   => g:Stable",
    );
}

#[test]
fn a_silent_member_is_removed_after_its_session_which_a_load_renews() {
    pair().check(
        "wait 40
         restart
         wait 44
         b beat => b in 3
         wait 1
         b beat => b in 4 gets t:0,t:1
         a beat => a UNKNOWN_MEMBER_ID",
    );
}

#[test]
fn a_groups_own_session_timeout_holds_within_the_brokers_bounds() {
    let mut world = World::new(eager_config());
    let entry = ConfigEntry { name: "consumer.session.timeout.ms".into(), value: "90000".into() };
    world.image.apply(GroupConfigsRecord { group_id: "g".into(), configs: vec![entry] }).unwrap();
    world.image = Image::restore(world.image.snapshot()).unwrap();
    world.check(
        "a beat         => a in 2 gets t:0,t:1
         b beat group=h => b in 2 gets t:0,t:1
         wait 59
         op list        => g:Stable h:Empty
         wait 1
         op list        => g:Empty h:Empty",
    );
}

#[test]
fn a_member_that_does_not_let_go_in_time_is_removed() {
    World::new(eager_config()).check(
        "a beat rebalance=10 => a in 2 gets t:0,t:1
         b beat              => b in 3 gets nothing
         a beat              => a in 2 gets t:0
         restart
         wait 9
         a beat owns=t:0,t:1 => a in 2
         wait 1
         a beat              => a UNKNOWN_MEMBER_ID
         b beat              => b in 4 gets t:0,t:1",
    );
}

#[test]
fn members_that_start_together_share_one_assignment_but_unsubscribing_does_not_wait() {
    World::new(config()).check(
        "a beat topics=t,u => a in 2 gets t:0,t:1,u:0,u:1
         b beat            => b in 2 gets nothing
         a beat topics=u   => a in 2 gets u:0,u:1
         op list           => g:Assigning
         wait 1
         a beat            => a in 4
         b beat            => b in 4 gets t:0,t:1",
    );
}

#[test]
fn a_static_members_new_process_takes_over_without_a_rebalance() {
    consumer_pair(eager_config(), ["instance=one", ""]).check(
        "a2 beat instance=one => a2 UNRELEASED_INSTANCE_ID
         a beat gen=-2        => a in -2
         restart
         b beat               => b in 3
         a2 beat              => a2 in 3 gets t:0
         a beat gen=3         => a FENCED_INSTANCE_ID
         restart
         op inspect           => Stable 3 uniform a2@3=t:0 b@3=t:1
         a2 beat gen=-2       => a2 in -2
         b beat instance=one gen=0 => b INVALID_REQUEST
         op leave instance=one => ok
         op inspect           => Assigning 4 uniform b@3=t:1",
    );
}

#[test]
fn assignments_follow_topics_as_they_come_and_go() {
    World::new(eager_config()).check(
        "a beat topics=t,v => a in 2 gets t:0,t:1
         create w
         a beat            => a in 2
         create v
         restart
         a beat            => a in 3 gets t:0,t:1,v:0,v:1
         drop t
         a beat            => a in 4 gets v:0,v:1",
    );
}

#[test]
fn a_regular_expression_follows_the_topics_that_its_member_may_see() {
    let mut world = World::new(eager_config());
    world.visible = VisibleTopics::only(|topic| topic != "u-secret");
    world.check(
        "a beat topics= regex=( => a INVALID_REGULAR_EXPRESSION
         op list                => nothing
         a beat regex=u.*       => a in 2 gets u:0,u:1
         create u-secret
         wait 1
         a beat                 => a in 2
         create u2
         restart
         a beat                 => a in 3 gets u2:0,u2:1,u:0,u:1
         drop u
         wait 1
         a beat                 => a in 4 gets u2:0,u2:1
         op commit at=u2:0      => UNKNOWN_MEMBER_ID
         op forget at=u2:0,t:0  => GROUP_SUBSCRIBED_TO_TOPIC ok",
    );
    world.visible = VisibleTopics::only(|topic| topic != "u2");
    world.check(
        "wait 1
         a beat                 => a in 4 gets nothing
         a beat regex= topics=t => a in 6 gets t:0,t:1
         a beat gen=-1          => a in -1
         op delete              => ok",
    );
    assert_eq!(world.compacted_log(), []);
}

#[test]
fn most_members_choose_the_assignor() {
    let mut config = eager_config();
    World::new(config).check(
        "a beat assignor=sticky => a UNSUPPORTED_ASSIGNOR
         a beat assignor=range  => a in 2 gets t:0,t:1
         op inspect             => Stable 2 range a@2=t:0,t:1
         a beat assignor=uniform => a in 3 gets t:0,t:1",
    );
    config.consumer.assignors = &[Assignor::Range];
    World::new(config).check(
        "a beat assignor=uniform => a UNSUPPORTED_ASSIGNOR
         b beat                  => b in 2 gets t:0,t:1
         op inspect              => Stable 2 range b@2=t:0,t:1",
    );
}

#[test]
fn operators_see_the_type_and_delete_only_an_empty_group() {
    let mut world = pair();
    world.check(
        "op list types=Consumer states=stable => g:Stable
         op list types=classic                => nothing
         op describe                          => GROUP_ID_NOT_FOUND
         op describe v=5                      => Dead
         a commit                             => ok
         op delete                            => NON_EMPTY_GROUP
         op leave id=a                        => ok
         op leave id=a                        => UNKNOWN_MEMBER_ID
         op leave id=b v=2                    => ok
         op delete                            => ok
         op inspect                           => GROUP_ID_NOT_FOUND",
    );
    assert_eq!(world.compacted_log(), []);
}

#[test]
fn limits_refuse_only_what_exceeds_them() {
    let mut config = eager_config();
    (config.consumer.max_size, config.max_batch_bytes) = (2, 300);
    let mut world = consumer_pair(config, ["instance=one", ""]);
    let before = world.log.clone();
    world.check(&format!(
        "c beat           => c GROUP_MAX_SIZE_REACHED
         c join           => c GROUP_MAX_SIZE_REACHED
         b beat topics={} => b UNKNOWN_SERVER_ERROR",
        "x".repeat(300)
    ));
    assert_eq!(world.log, before);
    world.check(
        "a beat gen=-2           => a in -2
         a2 beat instance=one    => a2 in 3 gets t:0
         create v
         create w
         b beat topics=u,v,w     => b UNKNOWN_SERVER_ERROR
         a2 beat                 => a2 in 3
         b beat topics=t         => b in 5 gets t:1",
    );

    let mut world = World::new(eager_config());
    for member in 0..MAX_REGEXES {
        assert!(world.run(&format!("m{member} beat topics= regex=x{member}")).ends_with("nothing"));
    }
    world.check("late beat regex=y => late INVALID_REGULAR_EXPRESSION");
    let topics = "t,".repeat(MAX_SUBSCRIBED_TOPICS + 1);
    assert_eq!(world.run(&format!("many beat topics={topics}")), "many INVALID_REQUEST");

    config.consumer.is_enabled = false;
    World::new(config).check("a beat => a UNSUPPORTED_VERSION\nop inspect => UNSUPPORTED_VERSION");
}
