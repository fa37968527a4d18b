use klamm_protocol::ErrorCode;

use super::*;
use crate::producers::SPARE_PRODUCERS;

const GAP: Result<(i64, bool), ErrorCode> = Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);

/// Sends two records, and gives their base offset and whether they were a duplicate.
fn send(rig: &mut Rig, id: i64, epoch: i16, sequence: i32) -> Result<(i64, bool), ErrorCode> {
    let records = [(0, "a", Some("1")), (0, "b", Some("2"))];
    match rig.append(&build(&records, Some((id, epoch, sequence)), Compression::None)) {
        Ok(appended) => Ok((appended.base_offset.0, appended.duplicate)),
        Err(AppendError::Refused(refusal)) => Err(refusal.code),
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn the_last_five_batches_are_known_again_after_any_restart() {
    let mut rig = Rig::new(segments_of(3));
    for sequence in (0..14).step_by(2) {
        send(&mut rig, 1, 0, sequence).unwrap();
        if sequence == 8 {
            rig.checkpoint();
        }
    }
    let restarts: [fn(&mut Rig); 3] =
        [|_| {}, Rig::checkpoint, |rig| rig.disk.remove_file(&checkpoint_file()).unwrap()];
    for prepare in restarts {
        prepare(&mut rig);
        rig.restart();
        assert_eq!(send(&mut rig, 1, 0, 4), Ok((4, true)));
        assert_eq!(send(&mut rig, 1, 0, 12), Ok((12, true)));
        for sequence in [2, 13, 16] {
            assert_eq!(send(&mut rig, 1, 0, sequence), GAP);
        }
    }
    assert_eq!(send(&mut rig, 1, 0, 14), Ok((14, false)));
}

#[test]
fn a_new_epoch_starts_at_zero_and_fences_the_old() {
    let mut rig = Rig::new(LogConfig::default());
    send(&mut rig, 1, 3, 0).unwrap();
    assert_eq!(send(&mut rig, 1, 4, 2), GAP);
    assert_eq!(send(&mut rig, 1, 4, 0), Ok((2, false)));
    assert_eq!(send(&mut rig, 1, 3, 0), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
}

#[test]
fn the_sequence_wraps_to_zero() {
    let mut rig = Rig::new(LogConfig::default());
    rig.fill(1);
    for (id, last, next) in [(1, i32::MAX - 1, 0), (2, i32::MAX, 1)] {
        let (offset, _) = send(&mut rig, id, 0, last).unwrap();
        assert_eq!(send(&mut rig, id, 0, next + 1), GAP);
        assert_eq!(send(&mut rig, id, 0, next), Ok((offset + 2, false)));
        assert_eq!(send(&mut rig, id, 0, last), Ok((offset, true)));
    }
}

#[test]
fn only_a_log_that_was_never_written_insists_on_sequence_zero() {
    let mut rig = Rig::new(LogConfig::default());
    assert_eq!(send(&mut rig, 1, 0, 2), Err(ErrorCode::UNKNOWN_PRODUCER_ID));
    assert_eq!(send(&mut rig, 1, 0, 0), Ok((0, false)));
    rig.log.advance_start(END).unwrap();
    rig.retain(END);
    rig.restart();
    assert_eq!(send(&mut rig, 2, 0, 40), Ok((2, false)));
    assert_eq!(send(&mut rig, 1, 0, 2), Ok((4, false)));
}

#[test]
fn an_expired_producer_may_go_on_from_any_sequence() {
    let mut rig = Rig::new(LogConfig { producer_id_expiration: ms(100), ..LogConfig::default() });
    rig.now = 1000;
    send(&mut rig, 1, 0, 0).unwrap();
    rig.now = 1099;
    rig.retain(END);
    assert_eq!(send(&mut rig, 1, 0, 50), GAP);
    rig.now = 1100;
    rig.retain(END);
    assert_eq!(send(&mut rig, 1, 0, 50), Ok((2, false)));
    rig.restart();
    assert_eq!(send(&mut rig, 1, 0, 52), Ok((4, false)));
}

#[test]
fn a_producer_goes_on_after_retention_deleted_batches_that_no_checkpoint_saw() {
    let mut rig = Rig::new(LogConfig { retention_bytes: Some(0), ..LogConfig::default() });
    send(&mut rig, 1, 0, 0).unwrap();
    rig.checkpoint();
    send(&mut rig, 1, 0, 2).unwrap();
    rig.retain(END);
    rig.restart();
    assert_eq!(send(&mut rig, 1, 0, 4), Ok((4, false)));
}

#[test]
fn a_replica_far_past_the_limit_forgets_those_that_wrote_longest_ago() {
    let mut producers = crate::producers::Producers::default();
    let header = |id: usize| BatchHeader {
        base_offset: Offset(id as i64),
        producer_id: Some(ProducerId(1_000_000 - id as i64)),
        base_sequence: 0,
        ..BatchHeader::new(Timestamp(0))
    };
    for id in 0..=MAX_PRODUCERS + SPARE_PRODUCERS {
        producers.record(&header(id), None, Timestamp(0));
    }
    let is_known = |id| producers.check(&header(id), END).is_ok_and(|copy| copy.is_some());
    let ids = [0, SPARE_PRODUCERS - 1, SPARE_PRODUCERS, MAX_PRODUCERS + SPARE_PRODUCERS];
    assert_eq!(ids.map(is_known), [false, false, true, true]);
}

/// Copies a batch of each of these producers, whose record has the timestamp `time`.
fn copy(rig: &mut Rig, ids: std::ops::Range<usize>, time: i64) {
    let (start, first) = (rig.log.end_offset().0, ids.start as i64);
    let batch = |id| {
        let batch = build(&[(time, "k", Some("v"))], Some((id, 0, 0)), Compression::None);
        stamped(&batch, start + id - first, 0)
    };
    let batches: Vec<u8> = (first..ids.end as i64).flat_map(batch).collect();
    rig.log.append_copied(&batches, Timestamp(rig.now)).unwrap();
}

#[test]
fn past_the_limit_only_new_producers_are_refused_until_some_expire() {
    const REFUSED: Result<(i64, bool), ErrorCode> = Err(ErrorCode::POLICY_VIOLATION);
    let mut rig = Rig::new(LogConfig { producer_id_expiration: ms(10), ..LogConfig::default() });
    let full = MAX_PRODUCERS as i64;
    copy(&mut rig, 1..MAX_PRODUCERS, 0);
    assert_eq!(send(&mut rig, 0, 0, 0), Ok((full - 1, false)));
    assert_eq!(send(&mut rig, 1 << 20, 0, 0), REFUSED);
    let opening = in_transaction(&one(0), (1 << 20, 0, 0));
    let opened = rig.log.append_transactional(&opening, true, None, LeaderEpoch(0), Timestamp(0));
    assert!(matches!(opened, Err(AppendError::Refused(_))));

    copy(&mut rig, MAX_PRODUCERS..MAX_PRODUCERS + 2, 0);
    rig.restart();
    assert_eq!(rig.log.producers().len(), MAX_PRODUCERS + 2);
    assert_eq!(send(&mut rig, 0, 0, 0), Ok((full - 1, true)));
    assert_eq!(send(&mut rig, 1, 0, 1), Ok((full + 3, false)));
    assert!(rig.append(&one(0)).is_ok());
    rig.now = 9;
    rig.retain(END);
    assert_eq!(send(&mut rig, 1 << 20, 0, 0), REFUSED);
    rig.now = 10;
    rig.retain(END);
    assert_eq!(send(&mut rig, 1 << 20, 0, 0), Ok((full + 6, false)));
}

#[test]
fn the_producers_of_an_old_log_that_was_just_copied_make_room() {
    let mut rig = Rig::new(LogConfig { producer_id_expiration: ms(10), ..LogConfig::default() });
    rig.now = 100;
    copy(&mut rig, 0..MAX_PRODUCERS - 1, 0);
    copy(&mut rig, MAX_PRODUCERS - 1..MAX_PRODUCERS, 100);
    rig.retain(END);
    assert_eq!(rig.log.producers().len(), 1);
}
