use klamm_protocol::ErrorCode;

use super::*;
use crate::ErrorKind;

#[test]
fn a_session_names_only_what_has_changed_and_starts_over_when_it_is_lost() {
    let mut rig = Rig::new(&[]);
    assert_eq!(rig.exchange(vec![answer(1, batch(header(0, 0), 3))]), [(0, 0), (1, 0)]);
    assert_eq!(rig.exchange(vec![]), [(1, 3)]);

    rig.fetcher.pause(&[t(0)], true).unwrap();
    let (fetch, request) = rig.fetch();
    assert_eq!((request.session_id, request.session_epoch, request.topics.len()), (SESSION, 2, 0));
    assert_eq!(request.forgotten_topics_data[0].partitions, [0]);
    let error_code = ErrorCode::FETCH_SESSION_ID_NOT_FOUND;
    let refusal = FetchResponse { error_code, ..Default::default() };
    rig.fetcher.on_fetched(fetch.broker, fetch.session, Ok(refusal), rig.now);

    let (_, request) = rig.fetch();
    assert_eq!((request.session_epoch, request.topics[0].partitions.len()), (0, 1));
    assert!(rig.fetcher.take_trouble().is_none());
}

#[test]
fn a_response_that_a_seek_or_a_new_assignment_has_overtaken_is_dropped() {
    let mut rig = Rig::new(&[]);
    let (fetch, _) = rig.fetch();
    assert!(rig.plan().fetches.is_empty());
    rig.fetcher.seek(&t(0), Position::default()).unwrap();
    rig.fetcher.remove(&[t(1)]);
    rig.fetcher.add(&[t(1)]);
    rig.respond(fetch, vec![answer(0, batch(header(0, 0), 3)), answer(1, batch(header(0, 0), 3))]);
    assert!(rig.fetcher.next_chunk().is_none());
    assert_eq!((rig.fetcher.buffered_bytes(), rig.fetcher.lag(&t(0))), (0, Some(100)));
    assert_eq!(rig.exchange(vec![]), [(0, 0)]);
}

#[test]
fn a_partition_that_is_assigned_again_gets_a_full_answer_so_that_its_lag_is_known() {
    let mut rig = Rig::new(&[]);
    rig.exchange(vec![]);
    rig.fetcher.remove(&[t(1)]);
    rig.fetcher.add(&[t(1)]);
    rig.fetcher.place(&t(1), Position::default());
    assert_eq!(rig.fetch().1.session_epoch, 0);
}

#[test]
fn fetching_waits_for_a_reader_that_is_two_chunks_behind() {
    let mut rig = Rig::new(&[]);
    rig.exchange(vec![answer(0, batch(header(0, 0), 1))]);
    rig.exchange(vec![answer(0, batch(header(1, 0), 1))]);
    assert!(rig.plan().fetches.is_empty() && rig.fetcher.take_is_full());
    rig.read_chunk();
    assert_eq!(rig.exchange(vec![]), [(0, 2)]);
}

#[test]
fn a_response_counts_until_its_last_chunk_goes_and_a_paused_one_makes_room() {
    let mut rig = Rig::new(&[("fetch.buffer.bytes", "200")]);
    let records = batch(header(0, 0), 2);
    rig.exchange(vec![answer(0, records.clone()), answer(1, records.clone())]);
    rig.read_chunk();
    assert_eq!(rig.fetcher.buffered_bytes(), 2 * records.len());
    assert!(rig.plan().fetches.is_empty());

    rig.fetcher.pause(&[t(1)], true).unwrap();
    assert!(rig.fetcher.next_chunk().is_none());
    assert_eq!(rig.exchange(vec![]), [(0, 2)]);
    rig.fetcher.pause(&[t(1)], false).unwrap();
    assert_eq!(rig.exchange(vec![]), [(1, 0)]);
}

#[test]
fn a_paused_partition_keeps_its_records_while_no_other_goes_without() {
    let mut rig = Rig::new(&[("fetch.buffer.bytes", "200")]);
    let records = batch(header(0, 0), 2);
    rig.exchange(vec![answer(0, records.clone()), answer(1, records)]);
    rig.fetcher.pause(&[t(0), t(1)], true).unwrap();
    assert!(rig.fetcher.next_chunk().is_none());
    for partition in [t(0), t(1)] {
        rig.fetcher.pause(std::slice::from_ref(&partition), false).unwrap();
        assert!(rig.plan().fetches.is_empty());
        assert_eq!(rig.fetcher.next_chunk().unwrap().ticket.partition, partition);
    }
}

#[test]
fn the_preferred_replica_is_read_until_it_fails_or_its_time_is_up() {
    let mut rig = Rig::new(&[("metadata.max.age.ms", "5000")]);
    rig.fetcher.remove(&[t(1)]);
    let redirect = || PartitionData { preferred_read_replica: 2, ..answer(0, Bytes::new()) };
    let error_code = ErrorCode::OFFSET_OUT_OF_RANGE;
    let lagging = PartitionData { error_code, ..answer(0, Bytes::new()) };
    let script = [
        (1, vec![redirect()]),
        (2, vec![lagging]),
        (1, vec![redirect()]),
        (2, vec![]),
        (2, vec![]),
        (1, vec![]),
    ];
    for (broker, answers) in script {
        let (fetch, _) = rig.fetch();
        assert_eq!(fetch.broker, broker);
        rig.respond(fetch, answers);
    }
}

#[test]
fn records_that_make_no_progress_or_have_an_old_format_are_errors() {
    let mut old = batch(header(5, 0), 1).to_vec();
    old[16] = 1;
    for (records, kind) in
        [(batch(header(0, 0), 5), ErrorKind::Protocol), (old.into(), ErrorKind::Unsupported)]
    {
        let mut rig = Rig::new(&[]);
        rig.fetcher.seek(&t(0), Position { offset: 5, epoch: None }).unwrap();
        rig.exchange(vec![answer(0, records), answer(9, batch(header(0, 0), 1))]);
        assert_eq!(rig.fetcher.take_trouble().unwrap().kind(), kind);
        assert!(rig.fetcher.next_chunk().is_none());
    }
}

#[test]
fn a_preferred_replica_that_is_not_known_is_looked_up_before_the_leader_is_asked_again() {
    let mut rig = Rig::new(&[]);
    rig.fetcher.remove(&[t(1)]);
    rig.exchange(vec![PartitionData { preferred_read_replica: 3, ..answer(0, Bytes::new()) }]);
    let plan = rig.fetcher.plan(&rig.cluster, rig.now);
    assert!(plan.needs_metadata && plan.fetches.is_empty() && plan.wake_at.is_some(), "{plan:?}");
    assert_eq!(rig.fetch().0.broker, 1);
}

#[test]
fn the_preferred_replica_is_read_however_short_the_age_of_metadata() {
    let mut rig = Rig::new(&[("metadata.max.age.ms", "0")]);
    rig.fetcher.remove(&[t(1)]);
    rig.exchange(vec![PartitionData { preferred_read_replica: 2, ..answer(0, Bytes::new()) }]);
    assert_eq!(rig.fetcher.plan(&rig.cluster, rig.now).fetches[0].broker, 2);
}
