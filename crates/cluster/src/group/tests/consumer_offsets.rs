use std::time::Duration;

use super::{consumer_pair, eager_config};
use crate::group::GroupConfig;

#[test]
fn an_older_epoch_commits_only_what_the_member_has_held_since() {
    consumer_pair(eager_config(), ["", ""]).check(
        "b beat gen=-1           => b in -1
         a beat                  => a in 4 gets t:0,t:1
         restart
         a commit at=t:0,t:1,u:0 => ok ok ok
         a commit gen=2 at=t:0   => ok
         a commit gen=1 at=t:0   => STALE_MEMBER_EPOCH
         a commit gen=3 at=t:0,t:1 => STALE_MEMBER_EPOCH STALE_MEMBER_EPOCH
         a commit gen=5          => STALE_MEMBER_EPOCH
         a commit v=8            => UNSUPPORTED_VERSION
         b commit gen=3          => UNKNOWN_MEMBER_ID
         op commit               => UNKNOWN_MEMBER_ID
         a fetch at=t:0          => t:0=7
         a fetch gen=3           => STALE_MEMBER_EPOCH
         b fetch                 => UNKNOWN_MEMBER_ID
         op fetch at=t:0         => t:0=7",
    );
}

#[test]
fn the_next_owner_waits_for_an_open_transaction_and_the_last_one_is_fenced() {
    consumer_pair(eager_config(), ["", ""]).check(
        "a offer offset=5       => ok
         a beat topics=u        => a in 3 gets nothing
         a offer offset=6       => ok
         a beat                 => a in 4 gets u:0,u:1
         b beat                 => b in 4 gets t:0,t:1
         b fetch stable= at=t:0 => UNSTABLE_OFFSET_COMMIT
         a offer gen=3          => ILLEGAL_GENERATION
         a offer gen=3 v=6      => STALE_MEMBER_EPOCH
         commit 1
         b fetch stable= at=t:0 => t:0=6
         op offer               => ok",
    );
}

#[test]
fn offsets_in_use_are_kept_until_long_after_the_last_member_has_left() {
    let mut config = GroupConfig {
        offsets_retention: Duration::from_secs(60),
        offsets_retention_check_interval: Duration::from_secs(1),
        ..eager_config()
    };
    config.consumer.timing.session_timeout = Duration::from_secs(500);
    let mut world = consumer_pair(config, ["", ""]);
    world.check(
        "a commit at=t:0,u:0 => ok ok
         wait 530
         restart
         wait 29
         op fetch            => t:0=7
         wait 1
         op list             => nothing",
    );
    assert_eq!(world.compacted_log(), []);
}
