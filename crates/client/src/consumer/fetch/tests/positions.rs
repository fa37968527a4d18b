use klamm_protocol::ApiKey;
use klamm_protocol::messages::offset_for_leader_epoch::EpochEndOffset;

use super::*;
use crate::ErrorKind;
use crate::cluster::OffsetQuery;
use crate::consumer::fetch::locate::judge;
use crate::consumer::fetch::plan::Lookup;

/// Has fetched offsets 0 to 9 in epoch 0 and received the first `received`. Then the leader changed.
fn after_election(policy: &str, received: i64) -> Rig {
    let mut rig = Rig::new(&[("auto.offset.reset", policy)]);
    rig.fetcher.remove(&[t(1)]);
    rig.exchange(vec![answer(0, batch(header(0, 0), 10))]);
    let chunk = rig.fetcher.next_chunk().unwrap();
    rig.fetcher.lease(&chunk, chunk.first_epoch);
    rig.fetcher.absorb(received, received);
    rig.cluster = cluster(1, 1);
    rig
}

impl Rig {
    /// Expects a check and no fetch, and says where the leader's log leaves an epoch.
    fn check(&mut self, leader_epoch: i32, end_offset: i64) {
        let plan = self.plan();
        let ([Lookup::Check(_, doubts)], []) = (&plan.lookups[..], &plan.fetches[..]) else {
            panic!("{plan:?}");
        };
        let end = EpochEndOffset { leader_epoch, end_offset, ..Default::default() };
        let (finding, now) = (Ok(judge(&doubts[0], Some(&end), None)), (self.now, Timestamp(0)));
        self.fetcher.on_finding(&doubts[0].ticket, ApiKey::OffsetForLeaderEpoch, finding, now);
    }

    fn sought(&mut self) -> Vec<OffsetQuery> {
        let queries = self.plan().lookups.into_iter().flat_map(|lookup| match lookup {
            Lookup::Offsets(queries) => queries,
            other => panic!("{other:?}"),
        });
        queries.map(|(_, query)| query).collect()
    }
}

#[test]
fn a_new_leader_that_has_it_all_is_asked_once() {
    let mut rig = after_election("latest", 4);
    rig.check(0, 10);
    assert_eq!(rig.exchange(vec![]), [(0, 10)]);
    assert!(rig.plan().lookups.is_empty());
}

#[test]
fn a_truncation_of_what_was_only_fetched_ahead_goes_unnoticed() {
    let mut rig = after_election("none", 4);
    rig.check(0, 6);
    assert!(rig.fetcher.is_disturbed);
    rig.check(0, 6);
    assert_eq!(rig.exchange(vec![]), [(0, 4)]);
    assert!(rig.fetcher.take_trouble().is_none());
}

#[test]
fn a_truncation_of_what_was_received_resumes_at_the_divergence() {
    let mut rig = after_election("latest", 10);
    rig.check(0, 6);
    assert!(rig.fetcher.finished(false).is_empty());
    rig.check(0, 6);
    assert_eq!(rig.exchange(vec![]), [(0, 6)]);
}

#[test]
fn without_a_reset_policy_a_truncation_is_reported_until_the_application_seeks() {
    let mut rig = after_election("none", 10);
    rig.check(0, 6);
    for _ in 0..2 {
        assert!(rig.plan().fetches.is_empty());
        assert_eq!(rig.fetcher.take_trouble().unwrap().kind(), ErrorKind::Position);
    }
    rig.plan();
    rig.fetcher.seek(&t(0), Position { offset: 6, epoch: None }).unwrap();
    assert!(rig.fetcher.take_trouble().is_none());
    assert_eq!(rig.exchange(vec![]), [(0, 6)]);
}

#[test]
fn a_jump_to_the_end_for_want_of_a_divergence_is_reported() {
    let mut rig = after_election("latest", 10);
    rig.check(-1, -1);
    assert_eq!(rig.fetcher.take_trouble().unwrap().kind(), ErrorKind::Position);
    assert_eq!(rig.sought(), [OffsetQuery::Latest]);
}

#[test]
fn a_new_topic_of_the_same_name_starts_over_once_even_if_a_broker_lags() {
    let mut rig = after_election("latest", 10);
    rig.cluster = cluster(2, 0);
    assert_eq!(rig.sought(), [OffsetQuery::Earliest]);
    assert!(rig.fetcher.finished(false).is_empty());
    rig.fetcher.seek(&t(0), Position { offset: 3, epoch: None }).unwrap();
    for topic_id in [1, 2] {
        rig.cluster = cluster(topic_id, 0);
        assert_eq!(rig.sought(), []);
    }
    assert_eq!(rig.fetcher.position(&t(0)).unwrap(), Some(3));
}

#[test]
fn a_seek_is_committed_only_once_the_record_in_hand_is_finished() {
    let mut rig = after_election("latest", 4);
    rig.fetcher.seek(&t(0), Position { offset: 8, epoch: None }).unwrap();
    assert!(rig.fetcher.finished(false).is_empty());
    rig.fetcher.finish_received();
    assert_eq!(rig.fetcher.finished(false)[&t(0)].offset.offset(), 8);
}

#[test]
fn the_record_in_hand_can_be_finished_after_what_was_fetched_ahead_is_dropped() {
    let mut rig = after_election("none", 4);
    rig.fetcher.finish_received();
    rig.fetcher.absorb(5, 4);
    rig.check(0, 6);
    rig.fetcher.finish_received();
    assert_eq!(rig.fetcher.finished(false)[&t(0)].offset.offset(), 5);
}
