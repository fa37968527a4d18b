use super::*;

const EPOCH: LeaderEpoch = LeaderEpoch(3);
const LAG: Duration = Duration::from_secs(10);
const BROKER_EPOCH: i64 = 7;

fn state(replicas: &[i32], in_sync: &[i32], partition_epoch: i32) -> PartitionState {
    PartitionState {
        replicas: replicas.iter().copied().map(NodeId).collect(),
        in_sync: in_sync.iter().copied().map(NodeId).collect(),
        leader: Some(NodeId(1)),
        leader_epoch: EPOCH,
        partition_epoch,
        ..Default::default()
    }
}

/// Node 1, elected with a log that ends at `end`.
fn leader(replicas: &[i32], in_sync: &[i32], minimum: usize, end: i64) -> Replica {
    let mut replica = Replica::new(NodeId(1), state(replicas, in_sync, 0), minimum);
    replica.holds(Offset(end));
    assert!(replica.begin(Offset(end)));
    replica
}

fn at(end: i64) -> Position {
    Position { end: Offset(end), last_epoch: Some(EPOCH), ..Default::default() }
}

fn reporter(node: i32) -> Reporter {
    Reporter { node: NodeId(node), broker_epoch: BROKER_EPOCH, is_live: true }
}

fn review(replica: &mut Replica, seconds: u64) -> Option<Vec<i32>> {
    let proposal = replica.review(Duration::from_secs(seconds), LAG, |_, it| it == BROKER_EPOCH);
    Some(proposal?.in_sync.iter().map(|node| node.0).collect())
}

#[test]
fn a_lone_replica_commits_what_it_holds_whatever_the_minimum() {
    let replica = leader(&[1], &[1], 2, 5);
    assert_eq!(replica.check_append(None, Acks::AllInSync), Ok(EPOCH));
    assert_eq!(replica.is_acknowledged(Offset(5), EPOCH, Acks::AllInSync), Ok(true));
    assert_eq!(replica.is_acknowledged(Offset(6), EPOCH, Acks::Leader), Ok(false));
}

#[test]
fn nothing_is_acknowledged_once_leadership_has_moved_or_before_the_log_is_at_rest() {
    let mut replica = leader(&[1], &[1], 1, 5);
    replica.assign(PartitionState { leader_epoch: LeaderEpoch(4), ..state(&[1], &[1], 1) }, 1);
    assert_eq!(replica.check_leader(None), Err(ErrorCode::NOT_LEADER_OR_FOLLOWER));
    replica.begin(Offset(5));
    let answer = replica.is_acknowledged(Offset(5), EPOCH, Acks::Leader);
    assert_eq!(answer, Err(ErrorCode::NOT_LEADER_OR_FOLLOWER));
}

#[test]
fn the_watermark_follows_the_slowest_and_stands_still_below_either_minimum() {
    for (own, controllers) in [(2, 1), (1, 2)] {
        let mut replica = leader(&[1, 2], &[1, 2], own, 9);
        replica.report(reporter(2), at(4));
        assert_eq!(replica.high_watermark(), Offset(4));
        replica.assign(PartitionState { min_in_sync: controllers, ..state(&[1, 2], &[1], 1) }, own);
        assert_eq!(replica.high_watermark(), Offset(4));
        assert_eq!(
            replica.check_append(None, Acks::AllInSync),
            Err(ErrorCode::NOT_ENOUGH_REPLICAS)
        );
    }
}

#[test]
fn the_watermark_waits_for_both_sets_while_a_proposal_is_unanswered() {
    let mut replica = leader(&[1, 2, 3], &[1, 2], 1, 5);
    review(&mut replica, 0);
    replica.report(reporter(3), at(5));
    assert_eq!(review(&mut replica, 11), Some(vec![1, 3]));

    // Even once the one that joins has itself fallen behind.
    replica.holds(Offset(9));
    replica.report(reporter(2), at(9));
    assert_eq!([12, 30].map(|now| review(&mut replica, now)), [Some(vec![1, 3]), Some(vec![1, 3])]);
    assert_eq!(replica.high_watermark(), Offset(5));
    replica.holds(Offset(12));
    replica.report(reporter(3), at(12));
    assert_eq!(replica.high_watermark(), Offset(9));

    replica.assign(state(&[1, 2, 3], &[1, 3], 1), 1);
    assert_eq!(replica.high_watermark(), Offset(12));
}

#[test]
fn a_follower_at_a_lagging_watermark_joins_only_once_it_has_the_start_of_the_epoch() {
    let mut replica = leader(&[1, 2, 3], &[1, 2], 1, 10);
    replica.report(reporter(2), at(4));
    replica.report(reporter(3), at(6));
    assert!(!replica.is_watermark_current());
    assert_eq!(review(&mut replica, 0), None);
    assert!(replica.report(reporter(3), at(10)));
    assert_eq!(review(&mut replica, 0), Some(vec![1, 2, 3]));
    replica.report(reporter(2), at(10));
    assert!(replica.is_watermark_current());
}

#[test]
fn a_follower_that_keeps_pace_with_steady_writes_joins_and_one_that_then_stops_is_given_up() {
    for does_stop in [false, true] {
        let mut replica = leader(&[1, 2], &[1], 1, 10);
        replica.report(reporter(2), at(0));
        replica.holds(Offset(20));
        replica.report(reporter(2), at(10));
        replica.holds(Offset(30));
        assert_eq!((review(&mut replica, 0), replica.high_watermark()), (None, Offset(20)));
        if does_stop {
            assert_eq!((review(&mut replica, 11), replica.high_watermark()), (None, Offset(30)));
        } else {
            replica.report(reporter(2), at(20));
            assert_eq!(review(&mut replica, 1), Some(vec![1, 2]));
        }
    }
}

#[test]
fn a_follower_that_has_left_and_is_still_behind_does_not_hold_up_the_watermark() {
    let mut replica = leader(&[1, 2], &[1, 2], 1, 5);
    replica.report(reporter(2), at(5));
    replica.holds(Offset(6));
    replica.assign(state(&[1, 2], &[1], 1), 1);
    replica.report(reporter(2), at(5));
    replica.holds(Offset(7));
    review(&mut replica, 0);
    replica.report(reporter(2), at(6));
    replica.holds(Offset(8));
    assert_eq!(replica.high_watermark(), Offset(8));
}

#[test]
fn an_idle_follower_never_lags_and_a_slow_one_is_timed_from_the_write() {
    let mut replica = leader(&[1, 2], &[1, 2], 1, 5);
    replica.report(reporter(2), at(5));
    assert_eq!([0, 1000].map(|now| review(&mut replica, now)), [None, None]);
    replica.holds(Offset(6));
    assert_eq!(
        [1001, 1011, 1012].map(|now| review(&mut replica, now)),
        [None, None, Some(vec![1])]
    );
}

#[test]
fn what_a_follower_held_in_an_earlier_life_counts_for_nothing() {
    let mut replica = leader(&[1, 2], &[1], 2, 5);
    let earlier = Reporter { broker_epoch: BROKER_EPOCH - 1, ..reporter(2) };
    replica.report(earlier, at(5));
    assert_eq!(review(&mut replica, 0), None);
    replica.report(reporter(2), at(0));
    replica.report(earlier, at(5));
    assert_eq!(replica.position_of(NodeId(2)), Ok(Some(&at(0))));
    assert_eq!(review(&mut replica, 0), None);
}

#[test]
fn tombstones_may_go_only_as_far_as_every_replica_is_compacted() {
    let mut replica = leader(&[1, 2, 3], &[1, 2], 1, 50);
    let compacted = |offset| Position { compacted: Offset(offset), ..at(50) };
    replica.report(reporter(2), compacted(40));
    replica.compacted(Offset(45));
    assert_eq!(replica.tombstone_bound(), Offset(0));
    replica.report(reporter(3), compacted(30));
    replica.compacted(Offset(45));
    assert_eq!(replica.tombstone_bound(), Offset(30));
}

#[test]
fn a_followers_log_is_compared_with_the_leaders() {
    // Epoch 1 holds 10 to 20, and epoch 3 the rest.
    let leader = Position { start: Offset(10), tombstone_bound: Offset(13), ..at(30) };
    let end_of = |epoch: LeaderEpoch| match epoch.0 {
        0 => Some((epoch, Offset(10))),
        1 | 2 => Some((LeaderEpoch(1), Offset(20))),
        3 => Some((epoch, Offset(30))),
        _ => None,
    };
    let truncate = |epoch, end| Some(Mend::Truncate(LeaderEpoch(epoch), Offset(end)));
    let restart = Some(Mend::Restart(Offset(10)));
    for (start, end, last_epoch, bound, expected) in [
        (0, 20, 1, 0, None),
        (0, 30, 3, 0, None),
        (10, 10, -1, 0, None),
        (25, 25, -1, 0, None),
        (0, 25, 1, 0, truncate(1, 20)),
        (0, 18, 2, 0, truncate(1, 20)),
        (0, 15, 0, 0, truncate(0, 10)),
        (0, 9, 1, 13, restart),
        (0, 10, 0, 13, restart),
        (35, 35, -1, 0, restart),
        (0, 30, 4, 0, restart),
        (10, 12, 1, 0, restart),
        (10, 12, 1, 13, None),
    ] {
        let follower = Position {
            start: Offset(start),
            last_epoch: LeaderEpoch::from_wire(last_epoch),
            tombstone_bound: Offset(bound),
            ..at(end)
        };
        assert_eq!(follower.compare(&leader, false, end_of), expected, "{follower:?}");
    }
}
