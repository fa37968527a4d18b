//! Transactions in one log. Each step is at the next offset, and offsets start at 0.

mod admission;
mod cleaning;
mod index;

use super::*;
use Verdict::{Abort, Commit};

impl Rig {
    /// Writes a record in the producer's transaction, in its current epoch.
    fn write(&mut self, id: i64, key: &str) {
        let known = self.producer(id);
        let sequence = known.and_then(|it| it.last_sequence).map_or(0, |last| last + 1);
        let end = self.log.end_offset().0;
        let sender = (id, known.map_or(0, |it| it.epoch), sequence);
        assert_eq!(self.offer(sender, key, false, Some(end)), Ok(Some(end)));
    }

    fn offer(
        &mut self,
        sender: (i64, i16, i32),
        key: &str,
        bumps_epoch: bool,
        vouched_at: Option<i64>,
    ) -> Result<Option<i64>, ErrorCode> {
        let batch = build(&[(self.now, key, Some("v"))], None, Compression::None);
        let (batch, now) = (in_transaction(&batch, sender), Timestamp(self.now));
        let vouched_at = vouched_at.map(Offset);
        let result = self.log.append_transactional(&batch, bumps_epoch, vouched_at, EPOCH, now);
        result.map(|appended| appended.map(|it| it.base_offset.0)).map_err(code)
    }

    /// Ends the producer's transaction as version 2 does.
    fn end(&mut self, id: i64, verdict: Verdict) {
        let epoch = self.producer(id).map_or(0, |it| it.epoch) + 1;
        self.mark(marker(id, epoch, verdict), true).unwrap();
    }

    fn mark(&mut self, marker: Marker, bumps_epoch: bool) -> Result<(), ErrorCode> {
        let now = Timestamp(self.now);
        self.log.append_marker(&marker, bumps_epoch, EPOCH, now).map(drop).map_err(code)
    }

    fn producer(&self, id: i64) -> Option<ActiveProducer> {
        self.log.producers().into_iter().find(|it| it.id.0 == id)
    }

    fn stable(&self) -> i64 {
        self.log.reader().last_stable_offset(self.log.end_offset()).0
    }

    fn committed(&self) -> Vec<i64> {
        let rows = consume_committed(&self.log.reader(), self.log.start_offset().0);
        rows.iter().map(|row| row.offset).collect()
    }

    /// The producers and first offsets that come with a fetch.
    fn aborted(&self, offset: i64, max_bytes: usize) -> Vec<(i64, i64)> {
        let read = self.log.reader().read_committed(ReadRequest { max_bytes, ..request(offset) });
        read.unwrap().unwrap().1.iter().map(|it| (it.producer_id.0, it.first_offset.0)).collect()
    }

    /// Copies what `leader` has from this log's end on.
    fn follow(&mut self, leader: &Rig) {
        while let Some(slice) = leader.log.reader().read(request(self.log.end_offset().0)).unwrap()
        {
            self.log.append_copied(&slice.read_to_vec().unwrap(), Timestamp(self.now)).unwrap();
        }
    }
}

const EPOCH: LeaderEpoch = LeaderEpoch(0);

fn code(error: AppendError) -> ErrorCode {
    let AppendError::Refused(refusal) = error else { panic!("{error}") };
    refusal.code
}

#[test]
fn a_transaction_is_unstable_until_the_watermark_has_passed_its_marker() {
    let mut rig = Rig::new(LogConfig::default());
    rig.fill(1);
    rig.write(1, "a");
    rig.write(2, "b");
    rig.end(1, Commit);
    rig.fill(1);
    rig.end(2, Abort);
    let stable =
        |rig: &Rig| [0, 1, 3, 4, 5, 6].map(|at| rig.log.reader().last_stable_offset(Offset(at)).0);
    assert_eq!(stable(&rig), [0, 1, 1, 2, 2, 6]);
    rig.restart();
    assert_eq!(stable(&rig), [0, 1, 1, 2, 2, 6]);
    rig.log.set_high_watermark(Offset(4));
    rig.checkpoint();
    rig.restart();
    assert_eq!(stable(&rig)[3..], [2, 2, 6]);
}

#[test]
fn the_stable_offset_is_never_before_the_start() {
    let mut rig = Rig::new(LogConfig::default());
    rig.write(1, "a");
    rig.fill(3);
    rig.log.advance_start(Offset(2)).unwrap();
    assert_eq!(rig.stable(), 2);
    rig.end(1, Commit);
    assert_eq!(rig.stable(), 5);
}

#[test]
fn a_follower_has_the_state_to_serve_read_committed_as_soon_as_it_leads() {
    let [mut leader, mut follower] = [3, 5].map(|batches| Rig::new(segments_of(batches)));
    for verdict in [Abort, Commit] {
        leader.write(1, "a");
        leader.fill(1);
        leader.end(1, verdict);
    }
    leader.write(2, "b");
    leader.fill(1);
    follower.follow(&leader);
    assert_eq!((follower.stable(), follower.committed()), (6, vec![1, 3, 4]));
    assert_eq!(follower.log.producers(), leader.log.producers());
}

#[test]
fn a_follower_that_truncates_past_its_checkpoint_and_leads_matches_its_log() {
    // A producer that is forgotten before the truncation must be found again too.
    for expiration in [ms(1_000), ms(1)] {
        let config = LogConfig { producer_id_expiration: expiration, ..segments_of(4) };
        let mut rig = Rig::new(config);
        rig.write(1, "aborted");
        rig.end(1, Abort);
        rig.write(1, "cut from its abort");
        rig.write(2, "cut from its commit");
        rig.write(1, "cut from its abort");
        let before = rig.log.producers();
        rig.end(1, Abort);
        rig.end(2, Commit);
        rig.write(3, "cut");
        rig.now = 10;
        rig.retain(Offset(0));
        assert_eq!(rig.producer(1).is_none(), expiration == ms(1));
        rig.checkpoint();

        rig.log.truncate(Offset(5)).unwrap();
        assert_eq!((rig.log.producers(), rig.stable()), (before.clone(), 2));
        rig.restart();
        assert_eq!((rig.log.producers(), rig.stable()), (before, 2));
        assert_eq!(rig.offer((1, 1, 1), "resent", true, None), Ok(Some(4)));
        rig.end(2, Abort);
        rig.end(1, Commit);
        assert_eq!(rig.aborted(0, 1000), [(1, 0)]);
        assert_eq!((rig.aborted(3, 1000), rig.committed()), (vec![(2, 3)], vec![2, 4]));
    }
}

#[test]
fn a_reset_forgets_all_transactions() {
    let mut rig = Rig::new(LogConfig::default());
    rig.write(1, "a");
    rig.end(1, Abort);
    rig.write(1, "b");
    rig.checkpoint();
    rig.log.reset(Offset(0)).unwrap();
    rig.write(1, "c");
    rig.end(1, Commit);
    assert_eq!((rig.stable(), rig.aborted(0, 1000)), (2, vec![]));
    assert!(!rig.names().iter().any(|name| name.ends_with(".aborted")));
}
