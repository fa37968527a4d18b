use super::*;

#[test]
fn size_retention_keeps_at_least_the_limit() {
    let mut rig = Rig::new(LogConfig { retention_bytes: Some(5 * ONE), ..segments_of(2) });
    rig.fill(10);
    rig.retain(END);
    assert_eq!((rig.bases(), rig.log.reader().size_bytes()), (vec![4, 6, 8], 6 * ONE));
    rig.restart();
    assert_eq!(rig.log.start_offset(), Offset(4));
}

#[test]
fn time_retention_stops_at_the_high_watermark_and_then_takes_the_active_segment_too() {
    let mut rig = Rig::new(LogConfig { retention_time: Some(ms(100)), ..segments_of(2) });
    rig.fill(5);
    rig.checkpoint();
    rig.now = 103;
    rig.retain(END);
    assert_eq!(rig.bases(), [2, 4]);
    rig.now = 999;
    rig.retain(Offset(3));
    assert_eq!(rig.bases(), [2, 4]);
    rig.retain(Offset(5));
    assert_eq!(rig.names(), ["00000000000000000005.log", "klamm.checkpoint"]);
    assert_eq!(rig.count(|rig| rig.retain(END)), 0);
    rig.disk.power_cut();
    rig.restart();
    assert_eq!((rig.log.start_offset(), rig.log.end_offset()), (Offset(5), Offset(5)));
}

#[test]
fn without_the_delete_policy_only_the_start_offset_deletes() {
    let mut rig = Rig::new(LogConfig { delete: false, retention_bytes: Some(0), ..segments_of(2) });
    rig.fill(6);
    rig.now = i64::MAX;
    rig.retain(END);
    assert_eq!(rig.bases(), [0, 2, 4]);
    rig.log.advance_start(Offset(3)).unwrap();
    rig.retain(END);
    assert_eq!((rig.bases(), rig.offsets()), (vec![2, 4], vec![3, 4, 5]));
}

#[test]
fn the_start_offset_survives_a_power_cut_and_never_moves_back() {
    for seed in 0..10 {
        let mut rig = Rig::with_seed(segments_of(4), seed, 8);
        rig.fill(6);
        rig.log.advance_start(Offset(5)).unwrap();
        rig.log.advance_start(Offset(2)).unwrap();
        rig.disk.power_cut();
        rig.restart();
        assert_eq!(rig.offsets(), [5]);
    }
}

#[test]
fn retention_frees_a_full_disk() {
    let mut rig = Rig::new(LogConfig { retention_bytes: Some(0), ..segments_of(2) });
    rig.fill(6);
    rig.disk.set_capacity(Some(rig.disk.used_bytes()));
    assert!(rig.log.advance_start(Offset(1)).unwrap_err().is_transient());
    assert_eq!(rig.log.start_offset(), Offset(0));
    rig.retain(END);
    rig.fill(1);
    assert_eq!(rig.offsets(), [6]);
}

#[test]
fn a_deleted_segment_that_a_power_cut_brings_back_is_deleted_again() {
    let mut rig = Rig::new(LogConfig { retention_bytes: Some(1), ..segments_of(2) });
    rig.fill(3);
    let deleted = rig.bytes(&file(0, "log"));
    rig.retain(END);
    rig.checkpoint();
    crate::disk::replace_file(&rig.disk, &file(0, "log"), &deleted).unwrap();
    rig.restart();
    assert_eq!((rig.bases(), rig.offsets()), (vec![2], vec![2]));
}
