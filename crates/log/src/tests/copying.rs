use super::*;

fn copy(rig: &mut Rig, batches: &[Vec<u8>]) -> Result<(), CopyError> {
    rig.log.append_copied(&batches.concat(), Timestamp(rig.now))
}

fn three(sender: Sender) -> ValidBatch {
    build(&[(0, "a", None), (0, "b", None), (0, "c", None)], sender, Compression::None)
}

#[test]
fn a_run_of_batches_takes_one_write_to_each_segment() {
    let mut rig = Rig::new(segments_of(100));
    rig.fill(1);
    let batches: Vec<_> = (1..150).map(|offset| stamped(&one(offset), offset, 3)).collect();
    assert_eq!(rig.count(|rig| copy(rig, &batches[..90]).unwrap()), 1);
    assert_eq!(rig.count(|rig| copy(rig, &batches[90..]).unwrap()), 3, "and one new file");
    assert_eq!((rig.bases(), rig.offsets()), (vec![0, 100], (0..150).collect()));
    assert_eq!(rig.bytes(&file(100, "log")), batches[99..].concat());
    assert_eq!(rig.log.reader().end_of_epoch(LeaderEpoch(0)), Some((LeaderEpoch(0), Offset(1))));
}

#[test]
fn one_invalid_batch_refuses_them_all() {
    let mut rig = Rig::new(LogConfig::default());
    copy(&mut rig, &[stamped(&three(None), 0, 2)]).unwrap();
    let mut flipped = stamped(&one(0), 4, 2);
    flipped[66] ^= 1;
    let before = rig.disk.fingerprint();
    for (bad, expected) in [
        (flipped, "CRC"),
        (vec![0; 80], "damaged"),
        (stamped(&one(0), 3, 2), "offsets 3 to 3 cannot follow a log end of 4"),
        (stamped(&three(None), 3, 2), "offsets 3 to 5 cannot follow"),
        (stamped(&one(0), 1 << 40, 2), "cannot follow"),
        (stamped(&one(0), i64::MAX, 2), "no batch can start"),
        (stamped(&one(0), 4, 1), "epoch 1, at offset 4, cannot follow 2"),
        (stamped(&one(0), 4, -1), "no epoch"),
    ] {
        let error = copy(&mut rig, &[stamped(&one(0), 3, 2), bad]).unwrap_err();
        assert!(matches!(&error, CopyError::Invalid(text) if text.contains(expected)), "{error}");
        assert_eq!((rig.disk.fingerprint(), rig.log.end_offset()), (before, Offset(3)));
    }
    assert!(copy(&mut rig, &[stamped(&three(None), 2, 2)]).is_err(), "the log is not empty");
}

#[test]
fn a_compacted_log_is_copied_and_recovered_into_smaller_segments() {
    let config = LogConfig { compact: true, min_cleanable_ratio: 0.0, ..segments_of(4) };
    let mut leader = Rig::new(config);
    for round in 0..6 {
        leader.append(&three(Some((7, 0, 3 * round)))).unwrap();
        leader.fill(2);
    }
    leader.fill(6);
    assert!(leader.compact(1 << 20));
    let expected = consume(&leader.log.reader());
    assert!(expected.0[0].base_offset > Offset(0));
    assert!(expected.0.iter().any(|header| header.record_count == 0));

    let mut follower = Rig::new(LogConfig { segment_bytes: 10, ..LogConfig::default() });
    follower.log.reset(Offset(0)).unwrap();
    while let Some(slice) = leader.log.reader().read(request(follower.log.end_offset().0)).unwrap()
    {
        copy(&mut follower, &[slice.read_to_vec().unwrap()]).unwrap();
    }
    follower.log.sync(SyncKind::Data).unwrap();
    for _ in 0..2 {
        assert_eq!(consume(&follower.log.reader()), expected);
        assert!(follower.append(&one(0)).is_err(), "a producer's batch must still fit");
        follower.disk.power_cut();
        follower.restart();
        assert_eq!(follower.log.recovery().cuts, []);
    }
}

#[test]
fn a_read_in_a_gap_gives_the_next_batch_whose_epoch_the_gap_has() {
    let mut rig = Rig::new(LogConfig::default());
    copy(&mut rig, &[stamped(&one(0), 0, 1), stamped(&one(0), 10, 4)]).unwrap();
    for _ in 0..2 {
        let reader = rig.log.reader();
        assert_eq!(reader.read(request(5)).unwrap().unwrap().position(), ONE);
        assert_eq!(reader.end_of_epoch(LeaderEpoch(2)), Some((LeaderEpoch(1), Offset(1))));
        rig.restart();
    }
}

#[test]
fn the_first_batch_may_straddle_the_start_of_an_empty_log() {
    let mut rig = Rig::new(LogConfig { compact: true, ..segments_of(2) });
    rig.log.reset(Offset(11)).unwrap();
    copy(&mut rig, &[stamped(&three(None), 10, 1)]).unwrap();
    rig.fill(2);
    let steps: [fn(&mut Rig); 4] = [
        |_| {},
        Rig::restart,
        |rig| {
            rig.checkpoint();
            rig.disk.remove_file(&file(11, "index")).unwrap();
            rig.restart();
        },
        |rig| assert!(rig.compact(1 << 20)),
    ];
    for step in steps {
        step(&mut rig);
        assert_eq!((rig.log.start_offset(), rig.offsets()), (Offset(11), vec![11, 12, 13, 14]));
    }
}

#[test]
fn producers_are_recorded_and_not_judged() {
    let mut rig = Rig::new(LogConfig::default());
    let batches = [(0, 5, 9), (3, 2, 40)]
        .map(|(offset, epoch, sequence)| stamped(&three(Some((7, epoch, sequence))), offset, 0));
    copy(&mut rig, &batches).unwrap();
    let again = rig.append(&three(Some((7, 2, 40)))).unwrap();
    assert_eq!((again.base_offset, again.duplicate), (Offset(3), true));
}

#[test]
fn an_epoch_that_was_merely_begun_gives_way_to_what_is_copied() {
    let mut rig = Rig::new(LogConfig { retention_bytes: Some(0), ..LogConfig::default() });
    copy(&mut rig, &[stamped(&one(0), 0, 3)]).unwrap();
    rig.log.begin_epoch(LeaderEpoch(5));
    assert_eq!(rig.log.last_epoch(), Some(LeaderEpoch(3)));
    copy(&mut rig, &[stamped(&one(0), 1, 3)]).unwrap();
    let reader = rig.log.reader();
    assert_eq!(reader.epoch_at(Offset(0)), Some(LeaderEpoch(3)));
    assert_eq!(reader.end_of_epoch(LeaderEpoch(5)), None);

    rig.log.begin_epoch(LeaderEpoch(6));
    rig.retain(END);
    rig.checkpoint();
    rig.restart();
    assert_eq!((rig.offsets(), rig.log.last_epoch()), (vec![], Some(LeaderEpoch(3))));
}

#[test]
fn a_checkpoint_keeps_the_high_watermark_even_if_it_moves_during_one() {
    let mut rig = Rig::new(LogConfig::default());
    rig.fill(5);
    let job = rig.log.start_sync(SyncKind::Checkpoint).unwrap();
    rig.log.set_high_watermark(Offset(3));
    rig.log.finish_sync(job.run().unwrap());
    rig.checkpoint();
    assert!(rig.log.start_sync(SyncKind::Checkpoint).is_none());
    rig.disk.power_cut();
    rig.restart();
    assert_eq!(rig.log.high_watermark(), Offset(3));
    rig.log.advance_start(Offset(4)).unwrap();
    assert_eq!(rig.log.high_watermark(), Offset(4));
    rig.log.set_high_watermark(END);
    rig.fill(1);
    assert_eq!(rig.log.high_watermark(), Offset(5));
}
