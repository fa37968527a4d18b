use std::sync::atomic::Ordering;

use klamm_protocol::ErrorCode;

use super::*;

/// Sends one record, and gives its offset and whether it was a duplicate.
fn send(rig: &mut Rig, id: i64, epoch: i16, sequence: i32) -> Result<(i64, bool), ErrorCode> {
    match rig.append(&build(&[(0, "k", Some("v"))], Some((id, epoch, sequence)), Compression::None))
    {
        Ok(appended) => Ok((appended.base_offset.0, appended.duplicate)),
        Err(AppendError::Refused(refusal)) => Err(refusal.code),
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn a_truncated_log_has_the_files_of_one_that_never_went_further() {
    let times = [5, 9, 3, 3, 20, 7, 30, 1, 2, 50, 4, 60];
    for end in 1..times.len() {
        let filled = |times: &[i64]| {
            let mut rig = Rig::new(segments_of(8));
            times.iter().for_each(|time| assert!(rig.append(&one(*time)).is_ok()));
            rig
        };
        let (mut cut, mut short) = (filled(&times), filled(&times[..end]));
        cut.log.truncate(Offset(end as i64)).unwrap();
        cut.append(&one(0)).unwrap();
        short.log.set_config(segments_of(1));
        short.append(&one(0)).unwrap();
        cut.checkpoint();
        short.checkpoint();
        assert_eq!(cut.names(), short.names());
        for name in cut.names().iter().filter(|name| !name.starts_with("klamm")) {
            let path = Path::new(FOLDER).join(name);
            assert_eq!(cut.bytes(&path), short.bytes(&path), "{name} at {end}");
        }
    }
}

#[test]
fn offsets_that_the_log_keeps_follow_it_down() {
    let mut rig = Rig::new(LogConfig { compact: true, ..segments_of(2) });
    for (at, epoch) in [1, 1, 2, 2, 4, 4, 4].into_iter().enumerate() {
        let batch = build(&[(0, &at.to_string(), Some("v"))], None, Compression::None);
        rig.log.append(&batch, LeaderEpoch(epoch), Timestamp(0)).unwrap();
    }
    rig.log.set_high_watermark(END);
    rig.log.allow_tombstone_removal(Offset(5));
    assert!(rig.compact(1 << 20));
    let state = |Rig { log, .. }: &Rig| {
        let offsets = [
            log.end_offset(),
            log.synced_offset(),
            log.high_watermark(),
            log.compacted_offset(),
            log.tombstone_bound(),
        ];
        (offsets.map(|offset| offset.0), log.last_epoch(), log.reader().size_bytes())
    };
    for (end, epoch, batches) in [(3, Some(LeaderEpoch(2)), 3), (0, None, 0)] {
        rig.log.truncate(Offset(end)).unwrap();
        for _ in 0..2 {
            assert_eq!(state(&rig), ([end; 5], epoch, batches * ONE));
            assert_eq!(rig.log.reader().end_of_epoch(LeaderEpoch(4)), None);
            rig.disk.power_cut();
            rig.restart();
        }
    }
}

#[test]
fn duplicate_detection_matches_the_log_after_a_cut_before_the_checkpoint() {
    for restarts in [false, true] {
        let mut rig = Rig::new(segments_of(4));
        (0..20).for_each(|sequence| assert!(send(&mut rig, 1, 0, sequence).is_ok()));
        send(&mut rig, 1, 1, 0).unwrap();
        send(&mut rig, 2, 0, 0).unwrap();
        rig.checkpoint();
        rig.log.truncate(Offset(10)).unwrap();
        if restarts {
            rig.restart();
        }
        assert_eq!([5, 9].map(|at| send(&mut rig, 1, 0, at)), [Ok((5, true)), Ok((9, true))]);
        assert_eq!(send(&mut rig, 1, 0, 11), Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER));
        assert_eq!(send(&mut rig, 1, 0, 10), Ok((10, false)));
        assert_eq!(send(&mut rig, 2, 0, 0), Ok((11, false)));
        rig.log.reset(Offset(50)).unwrap();
        assert_eq!(send(&mut rig, 1, 0, 10), Ok((50, false)));
    }
}

#[test]
fn a_short_cut_reads_little_and_needs_little_room() {
    let mut rig = Rig::new(LogConfig::default());
    let large = build(&[(0, "k", Some(&"v".repeat(1000)))], None, Compression::None);
    send(&mut rig, 1, 0, 0).unwrap();
    (0..4000).for_each(|_| assert!(rig.append(&large).is_ok()));
    (0..9).for_each(|sequence| assert!(send(&mut rig, 2, 0, sequence).is_ok()));
    send(&mut rig, 3, 0, 0).unwrap();
    send(&mut rig, 1, 0, 1).unwrap();
    rig.checkpoint();
    rig.log.truncate(Offset(4012)).unwrap();

    rig.disk.set_capacity(Some(rig.disk.used_bytes() + 20_000));
    let before = rig.disk.bytes_read();
    rig.log.truncate(Offset(4003)).unwrap();
    assert!(rig.disk.bytes_read() - before < 2 << 20);
    assert_eq!(
        [send(&mut rig, 1, 0, 0), send(&mut rig, 2, 0, 1)],
        [Ok((0, true)), Ok((4002, true))]
    );
}

#[test]
fn a_producers_last_batch_is_found_however_far_back_it_is() {
    let mut rig = Rig::new(LogConfig { segment_bytes: 1 << 20, ..LogConfig::default() });
    let large = build(&[(0, "k", Some(&"v".repeat(10_000)))], None, Compression::None);
    send(&mut rig, 1, 0, 0).unwrap();
    (0..400).for_each(|_| assert!(rig.append(&large).is_ok()));
    (1..9).for_each(|sequence| assert!(send(&mut rig, 1, 0, sequence).is_ok()));
    rig.log.truncate(Offset(401)).unwrap();
    assert_eq!(send(&mut rig, 1, 0, 2), Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER));
    assert_eq!(send(&mut rig, 1, 0, 0), Ok((0, true)));
}

#[test]
fn bytes_that_were_lent_to_a_send_stay_in_the_file_until_the_next_start() {
    for is_lent in [false, true] {
        let mut rig = Rig::new(LogConfig::default());
        rig.fill(6);
        let slice = rig.log.reader().read(request(2)).unwrap().unwrap();
        let bytes = slice.read_to_vec().unwrap();
        if is_lent {
            slice.open().unwrap();
        }
        for end in [5, 3] {
            rig.log.truncate(Offset(end)).unwrap();
            (0..5).for_each(|_| assert!(rig.append(&one(99)).is_ok()));
        }
        match is_lent {
            true => assert_eq!(slice.read_to_vec().unwrap(), bytes),
            false => assert!(matches!(slice.read_to_vec(), Err(LogError::Gone { .. }))),
        }
        assert_eq!(slice.open().is_ok(), is_lent);
        assert_eq!(rig.bytes(&file(0, "log")).len() as u64, if is_lent { 6 } else { 3 } * ONE);
        let rows = rig.rows();
        rig.restart();
        assert_eq!((rig.rows(), rig.bytes(&file(0, "log")).len() as u64), (rows, 3 * ONE));
    }
}

#[test]
fn readers_meet_no_damage_while_the_log_is_truncated_beside_them() {
    let mut rig = Rig::new(segments_of(5));
    let (reader, is_done) = (rig.log.reader(), AtomicBool::new(false));
    let read = |offset: i64| {
        match reader.read(request(offset)).map(|found| found.map(|slice| slice.read_to_vec())) {
            Ok(Some(Ok(bytes))) => assert_eq!(bytes[..8], offset.to_be_bytes()),
            Ok(None | Some(Err(LogError::Gone { .. }))) | Err(ReadError::OutOfRange) => {}
            other => panic!("{other:?}"),
        }
        reader.max_timestamp(END).unwrap();
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            (0..12).cycle().take_while(|_| !is_done.load(Ordering::SeqCst)).for_each(read)
        });
        let work = scope.spawn(|| {
            for round in 0..100 {
                rig.fill(12 - rig.log.end_offset().0 as usize);
                rig.log.truncate(Offset(round * 7 % 12)).unwrap();
            }
        });
        let worked = work.join();
        is_done.store(true, Ordering::SeqCst);
        worked.unwrap();
    });
}
