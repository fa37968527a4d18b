use super::*;

/// Segments at 0, 4 and 8, with ten records, closed cleanly.
fn closed_log() -> Rig {
    let mut rig = Rig::new(segments_of(4));
    rig.fill(10);
    rig.checkpoint();
    rig
}

/// Asserts that opening fails at this place, and changes nothing.
fn assert_damaged(rig: &mut Rig, at: PathBuf, byte: u64) {
    let before = rig.disk.fingerprint();
    match rig.try_reopen() {
        Err(LogError::Damaged { path, position, .. }) => assert_eq!((path, position), (at, byte)),
        other => panic!("{other:?}"),
    }
    assert_eq!(rig.disk.fingerprint(), before);
}

#[test]
fn opening_an_empty_or_clean_log_is_cheap_and_leaves_no_file_open() {
    assert_eq!(Rig::new(LogConfig::default()).count(Rig::restart), 1);
    let mut rig = closed_log();
    let syncs = rig.disk.syncs();
    assert_eq!(rig.count(|rig| rig.try_reopen().unwrap()), 4);
    assert_eq!((rig.disk.syncs(), rig.disk.open_handles()), (syncs, 0));
    assert!(rig.log.start_sync(SyncKind::Checkpoint).is_none());
    assert_eq!((rig.log.synced_offset(), rig.rows().len()), (Offset(10), 10));
}

#[test]
fn recovery_reads_only_the_tail() {
    let mut rig = closed_log();
    rig.fill(5);
    let expected = rig.disk.bytes_read() + 5 * ONE + rig.bytes(&checkpoint_file()).len() as u64 * 2;
    rig.restart();
    assert_eq!(rig.disk.bytes_read(), expected);
    assert_eq!(rig.log.recovery(), &Recovery { read_bytes: 5 * ONE, ..Recovery::default() });
    assert_eq!((rig.log.synced_offset(), rig.rows().len()), (Offset(10), 15));
}

#[test]
fn a_torn_last_batch_is_cut_and_reported() {
    for left in 1..ONE {
        let mut rig = closed_log();
        rig.fill(2);
        rig.edit(&file(8, "log"), |bytes| bytes.truncate((3 * ONE + left) as usize));
        rig.restart();
        let [cut] = &rig.log.recovery().cuts[..] else { panic!() };
        assert_eq!((&cut.path, cut.position, cut.bytes), (&file(8, "log"), 3 * ONE, left));
        assert_eq!(cut.kept_in, None);
        rig.fill(1);
        assert_eq!(rig.offsets(), (0..12).collect::<Vec<_>>());
    }
}

#[test]
fn what_follows_a_hole_in_the_tail_is_kept_aside() {
    // A byte of the base offset, of the length, and of a record.
    for byte in [7, 9, 66] {
        let mut rig = closed_log();
        rig.fill(3);
        rig.edit(&file(8, "log"), |bytes| bytes[2 * ONE as usize + byte] ^= 1);
        let lost = [rig.bytes(&file(12, "log")), rig.bytes(&file(8, "log")).split_off(140)];
        rig.restart();
        let cuts = rig.log.recovery().cuts.iter();
        let kept: Vec<_> = cuts.map(|cut| rig.bytes(cut.kept_in.as_ref().unwrap())).collect();
        assert_eq!(kept, lost);
        rig.restart();
        assert_eq!((rig.rows().len(), rig.log.recovery().cuts.len()), (10, 0));
    }
}

#[test]
fn missing_or_short_indexes_are_rebuilt_as_they_were() {
    for path in [file(4, "index"), file(4, "timeindex"), file(8, "index")] {
        let mut rig = closed_log();
        let bytes = rig.bytes(&path);
        match bytes.len() {
            8 => rig.edit(&path, |bytes| bytes.truncate(3)),
            _ => rig.disk.remove_file(&path).unwrap(),
        }
        rig.restart();
        assert_eq!((rig.log.recovery().rebuilt_indexes, rig.bytes(&path)), (1, bytes));
        assert_eq!(rig.rows().len(), 10);
    }
}

#[test]
fn a_synced_segment_that_is_short_or_missing_stops_the_opening() {
    for base in [4, 8] {
        let mut rig = closed_log();
        rig.edit(&file(base, "log"), |bytes| bytes.truncate(100));
        assert_damaged(&mut rig, file(base, "log"), 100);
        rig.disk.remove_file(&file(base, "log")).unwrap();
        assert_damaged(&mut rig, file(base, "log"), 0);
    }
}

#[test]
fn damage_in_the_middle_is_reported_when_a_rebuild_meets_it() {
    for missing in [file(4, "index"), checkpoint_file()] {
        let mut rig = closed_log();
        rig.edit(&file(4, "log"), |bytes| bytes[ONE as usize + 66] ^= 1);
        rig.disk.remove_file(&missing).unwrap();
        assert_damaged(&mut rig, file(4, "log"), ONE);
    }
}

#[test]
fn a_read_that_meets_a_damaged_header_or_index_is_an_error() {
    for (path, byte) in [(file(4, "log"), 2 * ONE as usize + 16), (file(4, "index"), 7)] {
        let mut rig = closed_log();
        rig.edit(&path, |bytes| bytes[byte] = 0);
        rig.restart();
        let result = rig.log.reader().read(request(7));
        assert!(matches!(result, Err(ReadError::Storage(LogError::Damaged { .. }))), "{result:?}");
    }
}

#[test]
fn a_damaged_or_newer_checkpoint_is_refused() {
    let mut rig = closed_log();
    rig.edit(&checkpoint_file(), |bytes| bytes[20] ^= 1);
    assert_damaged(&mut rig, checkpoint_file(), 0);
    rig.edit(&checkpoint_file(), |bytes| bytes[9] = 1);
    assert!(matches!(rig.try_reopen(), Err(LogError::NewerFormat { found: 1, known: 0, .. })));
    rig.edit(&checkpoint_file(), Vec::clear);
    assert_damaged(&mut rig, checkpoint_file(), 0);
}

#[test]
fn files_of_others_are_left_alone() {
    let mut rig = closed_log();
    for name in ["partition.metadata", "7.log", "00000000000000000004.log.bak"] {
        rig.disk.open(&Path::new(FOLDER).join(name), OpenMode::Create).unwrap();
    }
    let before = rig.disk.fingerprint();
    rig.restart();
    assert_eq!((rig.disk.fingerprint(), rig.rows().len()), (before, 10));
}
