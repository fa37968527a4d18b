//! Groups that change their protocol.

use super::{World, consumer_pair, eager_config};
use crate::group::{GroupConfig, MigrationPolicy};

/// A classic group in generation 1, whose one member `c` reads both partitions of `t`.
fn classic_group(config: GroupConfig, options: &str) -> World {
    let mut world = World::new(config);
    world.run(&format!("c join v=3 session=100 {options}"));
    world.run("wait 0");
    assert_eq!(world.run(&format!("c sync assign=c:t01 {options}")), "c got t:0,t:1");
    world
}

fn with_policy(upgrade: bool, downgrade: bool) -> GroupConfig {
    let mut config = eager_config();
    config.consumer.migration = MigrationPolicy { upgrade, downgrade };
    config
}

#[test]
fn a_live_group_moves_to_the_consumer_protocol_and_back() {
    classic_group(eager_config(), "").check(
        "n beat               => n in 2 gets nothing
         restart
         c heartbeat          => REBALANCE_IN_PROGRESS
         c join owns=t:0,t:1  => c follows ? in 1 by range
         c sync               => c got t:0
         c commit at=t:1      => ok
         n beat               => n in 2
         c join owns=t:0      => c follows ? in 2 by range
         c sync               => c got t:0
         c heartbeat          => ok
         n beat               => n in 2 gets t:1
         c commit gen=1 at=t:1 => ILLEGAL_GENERATION
         n heartbeat          => UNKNOWN_MEMBER_ID
         op inspect           => Stable 2 uniform c@2=t:0 n@2=t:1
         n beat gen=-1        => n in -1
         op list types=classic => g:PreparingRebalance
         restart
         c heartbeat          => REBALANCE_IN_PROGRESS
         c commit             => ok
         c join               => c leads c in 3 by range
         op fetch             => t:0=7 t:1=7",
    );
}

#[test]
fn a_classic_member_is_told_to_join_once_its_partitions_are_free() {
    World::new(eager_config()).check(
        "n beat               => n in 2 gets t:0,t:1
         c join type=connect  => c INCONSISTENT_GROUP_PROTOCOL
         c join type=consumer => c MEMBER_ID_REQUIRED
         c join               => c follows ? in 3 by range
         c sync               => c got nothing
         d join protocols=x   => d INCONSISTENT_GROUP_PROTOCOL
         c heartbeat          => ok
         n beat               => n in 2 gets t:0
         n beat               => n in 3
         c heartbeat          => REBALANCE_IN_PROGRESS
         c join               => c follows ? in 3 by range
         c sync               => c got t:1",
    );
}

#[test]
fn a_classic_member_that_does_not_join_or_sync_in_time_is_removed() {
    for last_words in
        ["c heartbeat => REBALANCE_IN_PROGRESS", "c join => c follows ? in 2 by range"]
    {
        classic_group(eager_config(), "rebalance=5").check(&format!(
            "n beat => n in 2 gets nothing
             {last_words}
             wait 5
             n beat => n in 3 gets t:0,t:1"
        ));
    }
}

#[test]
fn the_way_back_waits_until_the_classic_members_are_in_one_generation() {
    classic_group(eager_config(), "").check(
        "n beat topics=u => n in 2 gets u:0,u:1
         d join v=3      => d follows ? in 3 by range
         d sync          => d got nothing
         n beat gen=-1   => n in -1
         c commit        => ok
         c join          => c follows ? in 4 by range
         op list types=classic => nothing
         d join          => d follows ? in 4 by range
         d sync          => d got t:1
         op list types=classic => g:PreparingRebalance
         c commit        => ok",
    );
}

#[test]
fn a_static_member_keeps_its_partitions_from_one_protocol_to_the_other() {
    classic_group(eager_config(), "instance=one").check(
        "n beat instance=one  => n in 1 gets t:0,t:1
         c heartbeat          => FENCED_INSTANCE_ID
         c2 join instance=one => c2 follows ? in 1 by range
         c2 sync              => c2 got t:0,t:1
         op list types=classic => g:PreparingRebalance",
    );
}

#[test]
fn an_upgrade_in_mid_rebalance_answers_the_joins_and_takes_nothing_from_its_owner() {
    classic_group(eager_config(), "").check(
        "d join v=3
         c join owns=t:0,t:1 => c leads c d in 2 by range | d follows c in 2 by range
         e join v=3
         n beat              => e REBALANCE_IN_PROGRESS | n in 4 gets nothing
         d join              => d follows ? in 4 by range
         d sync              => d got nothing",
    );
}

#[test]
fn an_upgrade_that_cannot_be_made_changes_nothing() {
    for (config, options, heartbeat, answer) in [
        (with_policy(false, true), "", "", "GROUP_ID_NOT_FOUND"),
        (eager_config(), "type=connect", "", "GROUP_ID_NOT_FOUND"),
        (eager_config(), "data=mine", "", "GROUP_ID_NOT_FOUND"),
        (eager_config(), "", "gen=1", "GROUP_ID_NOT_FOUND"),
        (eager_config(), "", "regex=(", "INVALID_REGULAR_EXPRESSION"),
    ] {
        let mut world = classic_group(config, options);
        let before = world.log.clone();
        world.check(&format!(
            "n beat {heartbeat} => n {answer}\nop describe => Stable range c:t:0,t:1"
        ));
        assert_eq!(world.log, before);
    }
}

#[test]
fn the_policy_may_forbid_the_way_back_or_any_classic_member() {
    classic_group(with_policy(true, false), "").check(
        "n beat        => n in 2 gets nothing
         n beat gen=-1 => n in -1
         op list types=consumer => g:Assigning",
    );
    consumer_pair(with_policy(false, false), ["", ""])
        .check("c join => c INCONSISTENT_GROUP_PROTOCOL");
}

#[test]
fn an_empty_group_takes_the_protocol_of_whoever_comes_and_keeps_its_offsets() {
    World::new(with_policy(false, false)).check(
        "op commit     => ok
         n beat        => n in 2 gets t:0,t:1
         n beat gen=-1 => n in -1
         c join v=3
         wait 0        => c leads c in 1 by range
         c leave       => ok
         restart
         op list types=classic => g:Empty
         n beat        => n in 2 gets t:0,t:1
         restart
         n fetch       => t:0=7",
    );
}

#[test]
fn a_crash_after_any_record_of_a_change_of_protocol_leaves_the_member_its_partitions() {
    let run = |commands: &[&str]| {
        let mut world = classic_group(eager_config(), "");
        let start = world.log.len();
        commands.iter().for_each(|command| drop(world.run(command)));
        (start, world)
    };
    let commands = ["n beat topics=u", "n beat gen=-1"];
    let (start, whole) = run(&commands);
    for count in start..=whole.log.len() {
        let (_, mut world) = run(&commands);
        world.crash(count);
        world.check("c commit at=t:0,t:1 => ok ok");
        let shown = world.run("op describe") + &world.run("op inspect");
        assert!(shown.contains("c:t:0,t:1") || shown.contains("c@1=t:0,t:1"), "{count}: {shown}");
        world.run("wait 1000000");
        assert_eq!(world.compacted_log(), [], "{count}");
    }
}
