use super::*;

fn compacted() -> Rig {
    let (compact, min_cleanable_ratio, delete_retention) = (true, 0.0, ms(10));
    Rig::new(LogConfig {
        compact,
        min_cleanable_ratio,
        delete_retention,
        segment_bytes: 100,
        ..LogConfig::default()
    })
}

impl Rig {
    /// Gives the cleaner something new and lets time pass, as often as it takes to drop a marker.
    fn clean(&mut self, everyone_is_level: bool) {
        for _ in 0..3 {
            self.now += 20;
            self.append(&one(self.now)).unwrap();
            self.append(&one(self.now + 1)).unwrap();
            if everyone_is_level {
                self.log.allow_tombstone_removal(self.log.compacted_offset());
            }
            self.compact(1 << 20);
        }
    }

    /// Otherwise each batch ends a segment, and so keeps its header.
    fn merge_segments(&mut self) {
        let (segment_bytes, segment_time) = (1 << 20, ms(0));
        self.log.set_config(LogConfig { segment_bytes, segment_time, ..self.log.config().clone() });
    }

    /// The offsets of the records and markers before `end`.
    fn left_before(&self, end: i64) -> Vec<i64> {
        self.offsets().into_iter().filter(|offset| *offset < end).collect()
    }
}

#[test]
fn of_a_committed_an_aborted_and_an_open_value_compaction_keeps_the_committed_one() {
    let mut rig = compacted();
    for (id, verdict) in [(1, Commit), (2, Commit), (3, Abort)] {
        rig.write(id, "a");
        rig.end(id, verdict);
    }
    rig.write(4, "a");
    rig.clean(true);
    assert_eq!((rig.log.compacted_offset().0, rig.left_before(7)), (6, vec![1, 2, 3, 5, 6]));
    assert_eq!(rig.committed(), [2]);
    rig.end(4, Commit);
    rig.clean(true);
    assert_eq!(rig.committed()[0], 6);
}

#[test]
fn a_marker_stays_while_its_records_or_its_producer_need_it() {
    let mut rig = compacted();
    for (key, verdict) in [("a", Commit), ("b", Commit), ("c", Abort), ("b", Commit), ("d", Abort)]
    {
        rig.write(1, key);
        rig.end(1, verdict);
    }
    rig.merge_segments();
    (0..2).for_each(|_| rig.clean(true));
    assert_eq!(rig.left_before(10), [0, 1, 6, 7, 9]);
    assert!(!rig.names().iter().any(|name| name.ends_with(".aborted")));

    let mut copy = compacted();
    copy.follow(&rig);
    assert_eq!((copy.log.producers(), copy.stable()), (rig.log.producers(), rig.stable()));

    rig.log.set_config(LogConfig { producer_id_expiration: ms(1), ..rig.log.config().clone() });
    rig.retain(END);
    (0..2).for_each(|_| rig.clean(true));
    assert_eq!(rig.left_before(10), [0, 1, 6, 7]);
}

#[test]
fn a_replica_that_was_away_while_a_marker_was_written_and_cleaned_shows_no_aborted_record() {
    let (mut leader, mut away) = (compacted(), compacted());
    leader.write(1, "aborted");
    away.follow(&leader);
    leader.end(1, Abort);
    leader.write(1, "committed");
    leader.end(1, Commit);
    leader.merge_segments();
    (0..2).for_each(|_| leader.clean(false));
    assert_eq!(leader.left_before(4), [1, 2, 3]);
    away.follow(&leader);
    assert_eq!((away.committed()[0], away.stable()), (2, leader.stable()));
    leader.clean(true);
    assert_eq!(leader.left_before(4), [2, 3]);
}

#[test]
fn a_marker_stays_while_a_replica_that_is_being_filled_may_hold_its_records() {
    let mut leader = compacted();
    leader.write(1, "a");
    leader.end(1, Commit);
    leader.end(1, Commit);
    leader.merge_segments();
    leader.clean(true);
    assert!(leader.log.tombstone_bound() > Offset(2));
    // A new replica copies the record and stalls, so the bound stands still.
    leader.write(2, "a");
    leader.end(2, Commit);
    (0..2).for_each(|_| leader.clean(false));
    assert_eq!(leader.left_before(3), [1, 2]);
    leader.clean(true);
    assert_eq!(leader.left_before(3), [2]);
}

#[test]
fn compaction_does_not_act_on_a_marker_that_a_power_cut_could_take() {
    let mut rig = compacted();
    rig.write(1, "a");
    rig.fill(2);
    rig.checkpoint();
    rig.end(1, Abort);
    assert!(rig.log.start_compaction(END, Timestamp(0)).is_none());
    assert!(rig.compact(1 << 20));
}

#[test]
fn compaction_drops_aborted_records_with_their_entry() {
    let mut rig = compacted();
    rig.write(1, "a");
    rig.end(1, Abort);
    assert_eq!(rig.aborted(0, 1000), [(1, 0)]);
    rig.clean(true);
    assert_eq!((rig.aborted(0, 1000), rig.left_before(1)), (vec![], vec![]));
}

#[test]
fn retention_stops_at_the_stable_offset_and_takes_the_aborted_index_with_its_segment() {
    let mut rig = Rig::new(LogConfig { retention_bytes: Some(0), ..segments_of(1) });
    rig.write(1, "a");
    rig.end(1, Abort);
    rig.write(1, "b");
    rig.fill(2);
    rig.checkpoint();
    assert!(rig.names().iter().any(|name| name.ends_with(".aborted")));
    rig.retain(END);
    assert_eq!(rig.bases(), [2, 3, 4]);
    assert!(!rig.names().iter().any(|name| name.ends_with(".aborted")));
    rig.end(1, Commit);
    rig.retain(END);
    assert_eq!(rig.bases(), [6]);
}
