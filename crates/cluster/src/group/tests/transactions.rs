//! `offer` is TxnOffsetCommit, by producer 1 unless it names another.

use std::time::Duration;

use super::{World, check, config, pair};
use crate::group::GroupConfig;

#[test]
fn offsets_count_once_their_transaction_commits() {
    check(
        "op commit offset=1             => ok
         op offer offset=2 at=t:0,t:1   => ok ok
         op fetch at=t:0,t:1            => t:0=1 t:1=-1
         abort 1
         op fetch stable=               => t:0=1
         op offer offset=3 at=t:0,t:1   => ok ok
         restart
         commit 2
         op fetch stable= at=t:1,u:0    => UNSTABLE_OFFSET_COMMIT u:0=-1
         op fetch stable=               => UNSTABLE_OFFSET_COMMIT
         commit 1
         op fetch stable=               => t:0=3 t:1=3
         restart
         op fetch stable=               => t:0=3 t:1=3",
    );
}

#[test]
fn after_a_rebalance_the_new_owner_waits_for_an_open_commit_and_the_old_one_is_fenced() {
    pair(config(), ["", ""]).check(
        "a offer offset=5           => ok
         op leave id=nobody         => UNKNOWN_MEMBER_ID
         a leave                    => ok
         b join                     => b leads b in 3 by range
         b offer at=u:0 producer=2  => ok
         b sync assign=b:AB         => b got AB
         b fetch stable= at=t:0     => UNSTABLE_OFFSET_COMMIT
         a offer offset=6           => UNKNOWN_MEMBER_ID
         b offer gen=2 producer=2   => ILLEGAL_GENERATION
         commit 1
         b fetch stable= at=t:0     => t:0=5",
    );
}

#[test]
fn a_producer_need_not_name_a_member_but_a_replaced_static_one_is_fenced() {
    pair(config(), ["instance=one", ""]).check(
        "op offer                   => ok
         a2 join instance=one       => a2 leads a2 b in 2 by range, no assigning
         a offer                    => FENCED_INSTANCE_ID
         b offer group=other        => ILLEGAL_GENERATION
         b offer v=6                => GROUP_ID_NOT_FOUND
         b offer group=             => INVALID_GROUP_ID
         op offer v=6 at=u:1,none:0 => UNKNOWN_TOPIC_ID ok",
    );
}

#[test]
fn the_later_record_wins_whichever_transaction_ends_first() {
    check(
        "op offer offset=1 at=t:0,t:1,u:0        => ok ok ok
         op commit offset=2 at=t:0               => ok
         op offer offset=3 at=t:1 producer=2     => ok
         op offer offset=4 at=u:0 producer=3     => ok
         commit 2
         abort 3
         op fetch stable= at=t:0                 => UNSTABLE_OFFSET_COMMIT
         commit 1
         op fetch                                => t:0=2 t:1=3 u:0=1
         restart
         op fetch                                => t:0=2 t:1=3 u:0=1",
    );
}

#[test]
fn nothing_expires_under_an_open_transaction() {
    let offsets_retention = Duration::from_secs(60);
    World::new(GroupConfig { offsets_retention, ..config() }).check(
        "op commit at=t:0,t:1      => ok ok
         op offer at=t:0           => ok
         op2 offer group=h         => ok
         wait 2000
         op fetch                  => t:0=7
         op list                   => g:Empty h:Empty
         abort 1
         wait 2000
         op list                   => nothing",
    );
}

#[test]
fn a_deletion_takes_pending_offsets_too() {
    for deletion in ["op forget => ok", "op delete => ok", "create t"] {
        check(&format!(
            "op offer => ok
             {deletion}
             op fetch stable= at=t:0 => t:0=-1
             commit 1
             op fetch => nothing
             restart
             op fetch => nothing"
        ));
    }
}
