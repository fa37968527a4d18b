use super::*;

const PLENTY: usize = 1 << 20;

/// Each batch gets a segment of its own, so all but the last can be compacted.
fn rig(config: LogConfig) -> Rig {
    let segment_time = ms(0);
    let mut rig = Rig::new(LogConfig { compact: true, delete: false, segment_time, ..config });
    rig.log.allow_tombstone_removal(END);
    rig
}

fn eager() -> LogConfig {
    LogConfig { min_cleanable_ratio: 0.0, delete_retention: ms(100), ..LogConfig::default() }
}

/// Appends a batch such as `a=1 b`, in which `b` is a tombstone, a millisecond after the last.
fn put_as(rig: &mut Rig, text: &str, sender: Sender, codec: Compression) {
    rig.now += 1;
    let parse = |word| match str::split_once(word, '=') {
        Some((key, value)) => (rig.now, key, Some(value)),
        None => (rig.now, word, None),
    };
    let batch = build(&text.split(' ').map(parse).collect::<Vec<_>>(), sender, codec);
    rig.append(&batch).unwrap();
}

fn put(rig: &mut Rig, batches: &[&str]) {
    batches.iter().for_each(|text| put_as(rig, text, None, Compression::None));
}

#[test]
fn only_the_last_record_of_each_key_stays_with_its_offset_time_and_codec() {
    for &codec in Compression::ALL {
        let mut rig = rig(eager());
        for text in ["a=1 b=1 c=1", "a=2 d", "c=2", "b=2"] {
            put_as(&mut rig, text, None, codec);
        }
        let before = rig.rows();
        assert!(rig.compact(PLENTY));
        assert!(!rig.compact(PLENTY));
        rig.restart();
        let (headers, rows) = consume(&rig.log.reader());
        assert_eq!(rows, [1, 3, 4, 5, 6].map(|offset| before[offset].clone()));
        assert!(headers.iter().all(|header| header.attributes.compression() == Ok(codec)));
        assert_eq!(headers[0].last_offset(), Offset(2));
        assert_eq!((rig.bases(), rig.names().len()), (vec![0, 6], 7));
        assert!(!rig.compact(PLENTY), "what is clean is remembered");
    }
}

#[test]
fn a_tombstone_stays_for_the_delete_retention_from_its_first_compaction() {
    let mut rig = rig(eager());
    put(&mut rig, &["a=1", "a", "z=1"]);
    rig.now = 1000;
    assert!(rig.compact(PLENTY));
    let (headers, rows) = consume(&rig.log.reader());
    assert_eq!(headers[0].delete_horizon(), Some(Timestamp(1100)));
    assert_eq!(rows[0], Row { offset: 1, time: 2, key: "a".into(), value: None });
    rig.now = 1099;
    rig.restart();
    assert!(!rig.compact(PLENTY));
    rig.now = 1100;
    assert!(rig.compact(PLENTY));
    assert!(!rig.compact(PLENTY));
    let (headers, rows) = consume(&rig.log.reader());
    assert_eq!((headers[0].last_offset(), headers[0].record_count), (Offset(1), 0));
    assert_eq!(rows.len(), 1);
}

#[test]
fn a_tombstone_that_is_due_waits_for_the_bound_without_more_rounds() {
    let config = LogConfig { compact: true, delete: false, segment_time: ms(0), ..eager() };
    let mut rig = Rig::new(config);
    put(&mut rig, &["a=1 b=1", "a", "b", "z=1"]);
    assert!(rig.compact(PLENTY));
    rig.now = 1000;
    for (bound, offsets) in [(2, vec![2, 3, 4]), (3, vec![3, 4]), (4, vec![4])] {
        rig.log.allow_tombstone_removal(Offset(bound));
        rig.log.allow_tombstone_removal(Offset(0));
        let rounds = (0..5).take_while(|_| rig.compact(PLENTY)).count();
        assert_eq!((rounds, rig.offsets()), (usize::from(bound > 2), offsets));
        rig.disk.power_cut();
        rig.restart();
        assert_eq!((rig.log.tombstone_bound().0, rig.log.compacted_offset().0), (bound, 4));
    }
}

#[test]
fn a_producers_last_batches_keep_their_headers_until_the_producer_expires() {
    let mut rig = rig(LogConfig { producer_id_expiration: ms(500), ..eager() });
    put_as(&mut rig, "a=1", Some((7, 0, 0)), Compression::Gzip);
    put_as(&mut rig, "a=2 a=3", Some((7, 0, 1)), Compression::Gzip);
    put(&mut rig, &["a=4", "z=1"]);
    assert!(rig.compact(PLENTY));
    let headers = consume(&rig.log.reader()).0;
    let plain = |at: usize| (headers[at].record_count, headers[at].last_sequence());
    assert_eq!([plain(0), plain(1)], [(0, 0), (0, 2)]);

    rig.disk.remove_file(&checkpoint_file()).unwrap();
    rig.restart();
    let gap = build(&[(0, "a", None)], Some((7, 0, 4)), Compression::None);
    assert!(matches!(rig.append(&gap), Err(AppendError::Refused(_))));
    rig.now = 1000;
    rig.retain(END);
    assert!(rig.compact(PLENTY));
    assert_eq!(consume(&rig.log.reader()).0[0].base_offset, Offset(3));
}

#[test]
fn little_memory_takes_more_rounds_to_the_same_end() {
    let mut rig = rig(eager());
    put(&mut rig, &["a=1 b=1 c=1 a=2", "b c=2 d=1", "d=2 a=3", "z=1"]);
    let rounds = (0..20).take_while(|_| rig.compact(0)).count();
    assert_eq!((rounds, rig.offsets()), (8, vec![4, 5, 7, 8, 9]));
}

#[test]
fn a_round_waits_for_the_dirty_ratio_or_the_maximum_lag() {
    let mut rig = rig(LogConfig { max_compaction_lag: ms(100), ..LogConfig::default() });
    put(&mut rig, &["a=1", "b=1", "c=1", "a=2"]);
    assert!(rig.compact(PLENTY));
    put(&mut rig, &["b=2"]);
    assert!(!rig.compact(PLENTY));
    rig.now = 105;
    assert!(rig.compact(PLENTY));
    assert_eq!(rig.offsets(), [1, 2, 3, 4]);
    // An idle active segment is rolled, so that the lag holds for it too.
    rig.now = 106;
    rig.retain(END);
    assert!(rig.compact(PLENTY));
    assert_eq!(rig.offsets(), [2, 3, 4]);
}

#[test]
fn records_within_the_minimum_lag_or_past_the_high_watermark_are_not_looked_at() {
    let mut rig = rig(LogConfig { min_compaction_lag: ms(50), ..eager() });
    put(&mut rig, &["a=1", "a=2", "a=3", "a=4", "a=5"]);
    assert!(!rig.compact(PLENTY));
    rig.now = 52;
    assert!(rig.compact(PLENTY));
    assert_eq!(rig.offsets(), [1, 2, 3, 4]);
    let job = rig.log.start_compaction(Offset(3), Timestamp(999)).unwrap();
    rig.log.finish_compaction(job.run(PLENTY, &AtomicBool::new(false)).unwrap()).unwrap();
    assert_eq!(rig.offsets(), [2, 3, 4]);
}

#[test]
fn segments_merge_only_up_to_the_segment_size() {
    let mut rig = rig(LogConfig { segment_bytes: 2 * ONE, ..eager() });
    put(&mut rig, &["a=1", "b=1", "c=1", "d=1", "e=1", "f=1"]);
    assert!(rig.compact(PLENTY));
    assert_eq!((rig.bases(), rig.log.reader().size_bytes()), (vec![0, 2, 4, 5], 6 * ONE));
}

#[test]
fn a_round_that_is_stopped_or_fills_the_disk_leaves_nothing_behind() {
    let mut rig = rig(eager());
    put(&mut rig, &["a=1", "a=2", "z=1"]);
    rig.checkpoint();
    let before = rig.disk.fingerprint();
    for (stop, room) in [(true, None), (false, Some(10))] {
        rig.disk.set_capacity(room.map(|room| rig.disk.used_bytes() + room));
        let job = rig.log.start_compaction(END, Timestamp(0)).unwrap();
        match job.run(PLENTY, &AtomicBool::new(stop)) {
            Ok(compacted) => rig.log.finish_compaction(compacted).unwrap(),
            Err(error) => assert!(error.is_transient() && !stop),
        }
        assert_eq!(rig.disk.fingerprint(), before);
    }
    rig.disk.set_capacity(None);
    assert!(rig.compact(PLENTY));
    assert_eq!(rig.offsets(), [1, 2]);
}

#[test]
fn a_damaged_batch_fails_the_round_and_is_kept() {
    let mut rig = rig(eager());
    put(&mut rig, &["a=1", "a=2", "z=1"]);
    rig.checkpoint();
    rig.edit(&file(1, "log"), |bytes| bytes[66] ^= 1);
    let before = rig.disk.fingerprint();
    let job = rig.log.start_compaction(END, Timestamp(0)).unwrap();
    let error = job.run(PLENTY, &AtomicBool::new(false)).unwrap_err();
    assert!(error.to_string().contains("00001.log is damaged at byte 0"), "{error}");
    assert_eq!(rig.disk.fingerprint(), before);
}
