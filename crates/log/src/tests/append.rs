use klamm_protocol::ErrorCode;
use klamm_protocol::record::TimestampType;

use super::*;
use crate::disk::OsDisk;

#[test]
fn an_append_is_one_write_and_rolling_does_not_sync() {
    let mut rig = Rig::new(segments_of(10));
    rig.fill(1);
    let syncs = rig.disk.syncs();
    assert_eq!(rig.count(|rig| rig.fill(9)), 9);
    assert!(!rig.log.wants_checkpoint());
    assert_eq!(rig.count(|rig| rig.fill(1)), 2);
    assert_eq!((rig.disk.syncs(), rig.bases()), (syncs, vec![0, 10]));
    assert!(rig.log.wants_checkpoint());
    rig.checkpoint();
    assert!(!rig.log.wants_checkpoint());
    assert_eq!(rig.log.reader().size_bytes(), 11 * ONE);
}

#[test]
fn a_segment_rolls_by_record_time_or_a_full_index() {
    let mut rig = Rig::new(LogConfig { segment_time: ms(4), ..LogConfig::default() });
    rig.fill(11);
    assert_eq!(rig.bases(), [0, 5, 10]);

    let mut rig =
        Rig::new(LogConfig { index_bytes: 36, index_interval_bytes: 0, ..segments_of(99) });
    rig.fill(7);
    rig.checkpoint();
    assert_eq!(rig.bases(), [0, 3, 6]);
    assert!(rig.bytes(&file(0, "timeindex")).len() <= 36);
}

#[test]
fn records_without_timestamps_age_by_the_brokers_clock() {
    let config =
        LogConfig { segment_time: ms(10), retention_time: Some(ms(100)), ..segments_of(9) };
    let mut rig = Rig::new(config);
    for now in [1000, 1010, 1011] {
        rig.now = now;
        rig.append(&one(-1)).unwrap();
    }
    rig.checkpoint();
    rig.now = 1111;
    rig.restart();
    rig.retain(END);
    assert_eq!(rig.offsets(), [2]);
}

#[test]
fn jitter_rolls_segments_early_by_differing_amounts() {
    let config = LogConfig { segment_time: ms(40), segment_jitter: ms(20), ..LogConfig::default() };
    let mut rig = Rig::new(config);
    rig.fill(200);
    let spans: Vec<i64> = rig.bases().windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(spans.iter().all(|span| (21..=41).contains(span)), "{spans:?}");
    assert!(spans.iter().any(|span| *span != spans[0]), "{spans:?}");
}

#[test]
fn a_batch_larger_than_a_segment_is_refused() {
    let mut rig = Rig::new(LogConfig { segment_bytes: ONE - 1, ..LogConfig::default() });
    let Err(AppendError::Refused(refusal)) = rig.append(&one(0)) else { panic!() };
    assert_eq!((refusal.code, rig.names()), (ErrorCode::RECORD_LIST_TOO_LARGE, vec![]));
}

#[test]
fn the_append_time_is_reported_if_the_broker_set_it() {
    let mut rig = Rig::new(LogConfig::default());
    let mut builder = BatchBuilder::new(BatchHeader::new(Timestamp(1)));
    builder.append(Timestamp(1), Some(b"k"), None);
    let rules = Rules { timestamp_type: TimestampType::LogAppendTime, ..Rules::default() };
    let batch = ValidBatch::check(&builder.finish(Compression::None, None), &rules, Timestamp(77));
    assert_eq!(rig.append(&batch.unwrap()).unwrap().append_time, Some(Timestamp(77)));
    assert_eq!(rig.append(&one(5)).unwrap().append_time, None);
    assert_eq!(rig.rows()[0].time, 77);
}

#[test]
fn a_full_disk_leaves_the_log_as_it_was_and_passes() {
    let mut rig = Rig::new(segments_of(3));
    rig.fill(2);
    rig.disk.set_capacity(Some(2 * ONE + 30));
    let Err(AppendError::Storage(error)) = rig.append(&one(2)) else { panic!() };
    assert!(error.is_transient(), "{error}");
    assert!(rig.log.sync(SyncKind::Checkpoint).unwrap_err().is_transient());
    assert_eq!((rig.offsets(), rig.bytes(&file(0, "log")).len() as u64), (vec![0, 1], 2 * ONE));

    rig.disk.set_capacity(None);
    rig.fill(2);
    rig.checkpoint();
    rig.restart();
    assert_eq!((rig.offsets(), rig.log.recovery()), (vec![0, 1, 2, 3], &Recovery::default()));
}

#[test]
fn a_data_sync_is_one_fsync_and_covers_only_what_came_before_it() {
    let mut rig = Rig::new(LogConfig::default());
    assert!(rig.log.start_sync(SyncKind::Checkpoint).is_none());
    rig.fill(1);
    rig.log.sync(SyncKind::Data).unwrap();
    assert!(rig.log.start_sync(SyncKind::Data).is_none());
    rig.fill(1);
    let job = rig.log.start_sync(SyncKind::Data).unwrap();
    rig.fill(1);
    assert_eq!(rig.count(|rig| rig.log.finish_sync(job.run().unwrap())), 1);
    assert_eq!(rig.log.synced_offset(), Offset(2));
}

#[test]
fn a_failed_sync_is_not_acknowledged_and_never_retried() {
    let mut rig = Rig::new(LogConfig::default());
    rig.fill(2);
    rig.disk.fail_next_sync(FOLDER);
    assert!(!rig.log.sync(SyncKind::Data).unwrap_err().is_transient());
    let operations = rig.count(|rig| {
        assert!(!rig.log.sync(SyncKind::Checkpoint).unwrap_err().is_transient());
        assert!(matches!(rig.append(&one(2)), Err(AppendError::Storage(LogError::Stopped { .. }))));
    });
    assert_eq!((operations, rig.log.synced_offset()), (0, Offset(0)));
}

#[test]
fn bytes_lost_while_their_file_was_closed_fail_the_sync() {
    let mut rig = Rig::new(LogConfig::default());
    rig.fill(3);
    rig.storage.close_idle_files();
    rig.storage.close_idle_files();
    rig.edit(&file(0, "log"), |bytes| bytes[100..140].fill(0));
    rig.fill(1);
    let error = rig.log.sync(SyncKind::Data).unwrap_err();
    assert!(matches!(error, LogError::Damaged { position: ONE, .. }), "{error}");
}

#[test]
fn a_file_that_was_closed_clean_is_not_read_back() {
    let mut rig = Rig::new(LogConfig::default());
    rig.fill(3);
    rig.log.sync(SyncKind::Data).unwrap();
    rig.storage.close_idle_files();
    assert_eq!(rig.disk.open_handles(), 1, "it was used since the call before");
    rig.storage.close_idle_files();
    assert_eq!(rig.disk.open_handles(), 0);
    rig.fill(1);
    rig.log.sync(SyncKind::Data).unwrap();
    assert_eq!(rig.disk.bytes_read(), 0);
}

#[test]
fn many_partitions_share_few_descriptors() {
    // In the second case the system's limit is below the cache's.
    for (max_open, system_limit) in [(8, usize::MAX), (100, 8)] {
        let rig = Rig::with_seed(LogConfig::default(), 0, max_open);
        rig.disk.limit_handles(system_limit);
        let open = |partition| {
            let folder = PathBuf::from(format!("/data/many-{partition}"));
            rig.disk.create_dir(&folder).unwrap();
            Log::open(&rig.storage, folder, segments_of(9), Timestamp(0)).unwrap()
        };
        let mut logs: Vec<Log> = (0..60).map(open).collect();
        for time in 0..3 {
            for log in &mut logs {
                log.append(&one(time), LeaderEpoch(0), Timestamp(0)).unwrap();
                assert!(rig.disk.open_handles() <= 8);
            }
        }
        logs.iter_mut().for_each(|log| log.sync(SyncKind::Checkpoint).unwrap());
        let slices: Vec<_> = logs.iter().map(|log| log.reader().read(request(2))).collect();
        assert!(rig.disk.open_handles() <= 8 && rig.storage.open_files() <= 8);
        for slice in slices {
            assert_eq!(slice.unwrap().unwrap().read_to_vec().unwrap().len() as u64, ONE);
        }
    }
}

#[test]
fn readers_on_a_real_disk_keep_up_with_appends_syncs_and_compaction() {
    let folder = tempfile::tempdir().unwrap();
    let storage = Storage::new(Arc::new(OsDisk), 2, 2);
    let config = LogConfig { compact: true, min_cleanable_ratio: 0.0, ..segments_of(20) };
    let open = || Log::open(&storage, folder.path().into(), config.clone(), Timestamp(0)).unwrap();
    let mut log = open();
    let reader = log.reader();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while reader.end_offset() < Offset(200) {
                let end = reader.end_offset();
                for offset in (0..end.0).step_by(7) {
                    let Some(slice) = reader.read(request(offset)).unwrap() else {
                        assert!(
                            reader.end_offset() > end,
                            "only later records can empty the range"
                        );
                        continue;
                    };
                    match slice.read_to_vec() {
                        Ok(bytes) => {
                            let first = Batches(&bytes).next().unwrap().unwrap();
                            first.verify_crc().unwrap();
                            assert!(first.header.last_offset() >= Offset(offset));
                        }
                        Err(error) => assert!(matches!(error, LogError::Gone { .. }), "{error}"),
                    }
                }
            }
        });
        for time in 0..200 {
            log.append(&one(time), LeaderEpoch(0), Timestamp(0)).unwrap();
            if log.wants_checkpoint() {
                log.sync(SyncKind::Checkpoint).unwrap();
                let job = log.start_compaction(END, Timestamp(0)).unwrap();
                log.finish_compaction(job.run(1 << 20, &AtomicBool::new(false)).unwrap()).unwrap();
            }
        }
    });
    drop(log);
    let offsets: Vec<i64> = consume(&open().reader()).1.iter().map(|row| row.offset).collect();
    assert_eq!(offsets, (179..200).collect::<Vec<_>>());
}
