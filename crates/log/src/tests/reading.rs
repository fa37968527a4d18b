use super::*;

fn range(rig: &Rig, request: ReadRequest) -> Option<(u64, u64, bool)> {
    let slice = rig.log.reader().read(request).unwrap()?;
    Some((slice.position(), slice.len() as u64, slice.is_at_end()))
}

#[test]
fn a_read_starts_at_a_whole_batch_and_is_cut_only_at_the_end() {
    let mut rig = Rig::new(LogConfig::default());
    let three = build(&[(0, "a", None), (0, "b", None), (0, "c", None)], None, Compression::None);
    let size = three.header().size_bytes as u64;
    rig.fill(1);
    rig.append(&three).unwrap();
    rig.fill(2);
    // First from memory, then from the file.
    for _ in 0..2 {
        assert_eq!(range(&rig, request(2)), Some((ONE, size + 2 * ONE, true)));
        let limited = |max_bytes| ReadRequest { max_bytes, ..request(2) };
        assert_eq!(range(&rig, limited(0)), Some((ONE, size, false)));
        assert_eq!(range(&rig, limited(size as usize + 5)), Some((ONE, size + 5, false)));
        assert_eq!(range(&rig, ReadRequest { at_least_one_batch: false, ..limited(70) }), None);
        let below = |below| ReadRequest { below: Offset(below), ..request(2) };
        assert_eq!(range(&rig, below(5)), Some((ONE, size + ONE, true)));
        assert_eq!((range(&rig, below(3)), range(&rig, below(2))), (None, None));
        rig.restart();
    }
}

#[test]
fn a_read_outside_the_log_is_out_of_range() {
    let mut rig = Rig::new(segments_of(2));
    assert_eq!(range(&rig, request(0)), None);
    rig.fill(5);
    rig.log.advance_start(Offset(1)).unwrap();
    assert_eq!(range(&rig, request(1)), Some((ONE, ONE, false)));
    assert_eq!(range(&rig, request(5)), None);
    for offset in [i64::MIN, -1, 0, 6, i64::MAX] {
        assert!(matches!(rig.log.reader().read(request(offset)), Err(ReadError::OutOfRange)));
    }
}

#[test]
fn a_tail_read_touches_no_disk_and_an_old_one_little() {
    let mut rig = Rig::new(LogConfig::default());
    rig.fill(1000);
    let eager = |offset| ReadRequest { wait: Wait::Never, ..request(offset) };
    let finds = |offset| {
        move |rig: &mut Rig| {
            assert_eq!(range(rig, eager(offset)).unwrap().0, offset as u64 * ONE);
        }
    };
    assert_eq!(rig.count(finds(990)), 0);
    assert_eq!(rig.count(finds(500)), 2, "one read of headers, and one probe");
}

#[test]
fn a_cold_read_would_block_until_one_that_waits_has_warmed_it() {
    let mut rig = Rig::new(LogConfig::default());
    rig.fill(1000);
    rig.checkpoint();
    rig.restart();
    let reader = rig.log.reader();
    let eager = ReadRequest { wait: Wait::Never, ..request(300) };
    assert!(matches!(reader.read(eager), Err(ReadError::WouldBlock)), "its files are closed");
    rig.disk.set_cold(true);
    reader.read(ReadRequest { max_bytes: 1, ..request(300) }).unwrap();
    assert!(matches!(reader.read(eager), Err(ReadError::WouldBlock)), "only its start is warm");
    reader.read(request(300)).unwrap();
    let slice = reader.read(eager).unwrap().unwrap();
    assert_eq!(slice.len(), 700 * ONE as usize);
    let (file, mut bytes) = (slice.open().unwrap(), vec![0; slice.len()]);
    crate::scan::read(&*file, Path::new(FOLDER), &mut bytes, slice.position(), Wait::Never)
        .unwrap();
}

#[test]
fn reads_go_on_while_a_write_hangs() {
    let mut rig = Rig::new(segments_of(4));
    rig.fill(6);
    let (disk, reader) = (rig.disk.clone(), rig.log.reader());
    disk.hang(FOLDER);
    std::thread::scope(|scope| {
        scope.spawn(|| rig.fill(1));
        disk.wait_until_hanging();
        assert_eq!(consume(&reader).1.len(), 6);
        disk.release(FOLDER);
    });
    assert_eq!(consume(&reader).1.len(), 7);
}

#[test]
fn a_slice_that_outlives_its_segment_gives_its_own_bytes_or_an_error() {
    let removals: [fn(&mut Rig); 3] = [
        |rig| assert!(rig.compact(1 << 20)),
        |rig| {
            rig.log.advance_start(Offset(4)).unwrap();
            rig.retain(END);
        },
        |rig| {
            rig.log.close();
            rig.disk.remove_dir(Path::new(FOLDER)).unwrap();
            rig.disk.create_dir(Path::new(FOLDER)).unwrap();
            rig.try_reopen().unwrap();
            rig.append(&one(99)).unwrap();
        },
    ];
    for remove in removals {
        let mut rig = Rig::new(LogConfig { compact: true, ..segments_of(4) });
        rig.fill(5);
        let slice = rig.log.reader().read(ReadRequest { max_bytes: 1, ..request(0) });
        let slice = slice.unwrap().unwrap();
        let bytes = slice.read_to_vec().unwrap();
        remove(&mut rig);
        assert_eq!(slice.read_to_vec().unwrap(), bytes);
        rig.storage.close_idle_files();
        rig.storage.close_idle_files();
        assert!(matches!(slice.read_to_vec(), Err(LogError::Gone { .. })));
        assert!(slice.open().is_err());
    }
}

#[test]
fn a_time_between_two_records_finds_the_later_one() {
    let mut rig = Rig::new(segments_of(2));
    for time in [10, 30, 20, 50, 50, 40] {
        rig.append(&one(time)).unwrap();
    }
    let reader = rig.log.reader();
    let plain = |found: Option<TimedOffset>| found.map(|at| (at.offset.0, at.timestamp.0));
    let find = |time, below| plain(reader.offset_for_timestamp(Timestamp(time), below).unwrap());
    assert_eq!([find(0, END), find(11, END)], [Some((0, 10)), Some((1, 30))]);
    assert_eq!([find(31, END), find(31, Offset(3)), find(51, END)], [Some((3, 50)), None, None]);
    let max = |below| plain(reader.max_timestamp(below).unwrap());
    assert_eq!([max(END), max(Offset(3)), max(Offset(0))], [Some((3, 50)), Some((1, 30)), None]);
}

#[test]
fn epochs_end_where_the_next_begins_with_or_without_the_checkpoint() {
    let mut rig = Rig::new(segments_of(2));
    let end = |rig: &Rig, epoch| {
        rig.log.reader().end_of_epoch(LeaderEpoch(epoch)).map(|(epoch, end)| (epoch.0, end.0))
    };
    rig.log.begin_epoch(LeaderEpoch(1));
    assert_eq!((end(&rig, 1), end(&rig, 2)), (Some((1, 0)), None));
    for epoch in [2, 2, 2, 5, 5] {
        rig.log.append(&one(0), LeaderEpoch(epoch), Timestamp(0)).unwrap();
    }
    rig.checkpoint();
    for has_checkpoint in [true, false] {
        if !has_checkpoint {
            rig.disk.remove_file(&checkpoint_file()).unwrap();
        }
        rig.restart();
        let ends = [1, 2, 3, 5, 6].map(|epoch| end(&rig, epoch));
        assert_eq!(ends, [Some((1, 0)), Some((2, 3)), Some((2, 3)), Some((5, 5)), None]);
        let epochs = [2, 3, 5].map(|offset| rig.log.reader().epoch_at(Offset(offset)).unwrap().0);
        assert_eq!(epochs, [2, 5, 5]);
    }
    rig.log.advance_start(Offset(4)).unwrap();
    assert_eq!((end(&rig, 2), rig.log.reader().epoch_at(Offset(3))), (Some((2, 4)), None));
}
