use klamm_protocol::ProducerId;
use klamm_protocol::messages::fetch::AbortedTransaction;
use klamm_protocol::record::{Attributes, Decompressor};

use super::*;
use crate::consumer::TimestampType::{CreateTime, LogAppendTime};
use crate::consumer::fetch::Chunk;

const APPEND_TIME: u16 = 0x08;
const TRANSACTIONAL: u16 = 0x10;
const CONTROL: u16 = 0x20;

fn of_producer(base: i64, producer: i64, attributes: u16) -> BatchHeader {
    let (attributes, producer_id) = (Attributes(attributes), Some(ProducerId(producer)));
    BatchHeader { attributes, producer_id, ..header(base, 0) }
}

fn data(base: i64, producer: i64) -> Bytes {
    batch(of_producer(base, producer, TRANSACTIONAL), 1)
}

fn marker(base: i64, producer: i64, commits: bool) -> Bytes {
    let mut batch = BatchBuilder::new(of_producer(base, producer, TRANSACTIONAL | CONTROL));
    batch.append(Timestamp(0), Some(&[0, 0, 0, commits.into()]), Some(&[0; 6]));
    batch.finish(Compression::None, None)
}

fn fetched(isolation: &str, batches: &[Bytes], aborted: &[(i64, i64)]) -> (Rig, Chunk) {
    let mut rig = Rig::new(&[("isolation.level", isolation)]);
    let aborted = aborted.iter();
    let aborted = aborted
        .map(|&(producer_id, first_offset)| AbortedTransaction { producer_id, first_offset });
    let aborted_transactions = Some(aborted.collect());
    rig.exchange(vec![PartitionData {
        aborted_transactions,
        ..answer(0, batches.concat().into())
    }]);
    let chunk = rig.fetcher.next_chunk().unwrap();
    (rig, chunk)
}

/// The base offset of each batch that is shown, and where reading resumes after it.
fn shown(chunk: &mut Chunk) -> Vec<(i64, i64)> {
    let mut shown = Vec::new();
    while let Some(batch) = chunk.open(0, true, &mut Decompressor::default()).unwrap() {
        shown.push((batch.header.base_offset.0, batch.resume_at));
        chunk.close_batch();
    }
    shown
}

#[test]
fn markers_and_aborted_records_never_appear_whatever_the_order_of_the_list() {
    let log = [
        marker(0, 9, false),
        data(1, 1),
        data(2, 2),
        data(3, 3),
        marker(4, 2, false),
        data(5, 2),
        marker(6, 2, true),
        data(7, 1),
        marker(8, 1, false),
        data(9, 2),
        marker(10, 3, true),
        marker(11, 2, false),
        data(12, 1),
        marker(13, 1, true),
    ];
    let mut aborted = [(9, 0), (2, 2), (1, 1), (2, 9)];
    for turn in 0..8 {
        if turn == 4 {
            aborted.reverse()
        } else {
            aborted.rotate_left(1)
        }
        let (_, mut chunk) = fetched("read_committed", &log, &aborted);
        assert_eq!(shown(&mut chunk), [(3, 5), (5, 12), (12, 14)], "{aborted:?}");
    }
    let (_, mut chunk) = fetched("read_uncommitted", &log, &aborted);
    let bases = Vec::from_iter(shown(&mut chunk).into_iter().map(|(base, _)| base));
    assert_eq!(bases, [1, 2, 3, 5, 7, 9, 12]);
}

#[test]
fn the_position_moves_past_what_compaction_removed() {
    let thinned = |base, left| batch(BatchHeader { last_offset_delta: 9, ..header(base, 0) }, left);
    let (mut rig, mut chunk) = fetched("read_uncommitted", &[thinned(0, 0), thinned(10, 2)], &[]);
    assert_eq!(shown(&mut chunk), [(10, 20)]);
    rig.fetcher.retire(chunk);
    assert_eq!(rig.exchange(vec![answer(0, thinned(20, 0))]), [(0, 20)]);
    rig.read_chunk();
    assert_eq!(rig.fetcher.position(&t(0)).unwrap(), Some(30));
}

#[test]
fn a_commit_reaches_the_end_of_a_log_whose_marker_came_later() {
    for is_stored_first in [true, false] {
        let mut rig = Rig::new(&[("enable.auto.offset.store", "false")]);
        rig.fetcher.seek(&t(0), Position { offset: 99, epoch: None }).unwrap();
        rig.exchange(vec![answer(0, marker(99, 1, true))]);
        if is_stored_first {
            rig.fetcher.store(&t(0), 99.into()).unwrap();
            rig.read_chunk();
        } else {
            rig.read_chunk();
            rig.fetcher.store(&t(0), 99.into()).unwrap();
        }
        assert_eq!(rig.fetcher.finished(true)[&t(0)].offset.offset(), 100);
        assert_eq!(rig.fetcher.lag(&t(0)), Some(0));
    }
}

#[test]
fn a_cut_batch_at_the_end_is_fetched_again() {
    let cut = batch(header(3, 0), 3).slice(..70);
    let (mut rig, mut chunk) = fetched("read_uncommitted", &[batch(header(0, 0), 3), cut], &[]);
    assert_eq!(shown(&mut chunk), [(0, 3)]);
    assert_eq!(rig.exchange(vec![]), [(0, 3)]);
}

#[test]
fn each_batch_gives_its_records_its_own_epoch_and_kind_of_timestamp() {
    let appended = BatchHeader { attributes: Attributes(APPEND_TIME), ..header(3, 1) };
    let log = [header(0, 0), header(1, 0), header(2, 1), appended].map(|header| batch(header, 1));
    let (_, mut chunk) = fetched("read_uncommitted", &log, &[]);
    for (epoch, kind) in [(0, CreateTime), (0, CreateTime), (1, CreateTime), (1, LogAppendTime)] {
        let origin = chunk.open(0, true, &mut Decompressor::default()).unwrap().unwrap().origin;
        assert_eq!((origin.epoch, origin.timestamp_type), (Some(LeaderEpoch(epoch)), kind));
        chunk.close_batch();
    }
}

#[test]
fn a_flipped_bit_cannot_pass_a_batch_off_as_a_marker() {
    let mut damaged = data(1, 1).to_vec();
    damaged[22] |= CONTROL as u8;
    let (_, mut chunk) = fetched("read_committed", &[data(0, 1), damaged.into()], &[]);
    let open = |chunk: &mut Chunk| chunk.open(0, true, &mut Decompressor::default());
    assert_eq!(open(&mut chunk).unwrap().unwrap().resume_at, 1);
    chunk.close_batch();
    assert_eq!(open(&mut chunk).unwrap_err().header.base_offset, Offset(1));
}

proptest::proptest! {
    #[test]
    fn nonsense_in_a_response_never_panics(
        changes in proptest::collection::vec((0usize..230, proptest::num::u8::ANY), 1..12),
    ) {
        let mut bytes = [data(0, 1), marker(1, 1, false), batch(header(2, 0), 2)].concat();
        changes.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        let mut rig = Rig::new(&[("isolation.level", "read_committed")]);
        let aborted_transactions = Some(vec![AbortedTransaction { producer_id: 1, first_offset: 0 }]);
        rig.exchange(vec![PartitionData { aborted_transactions, ..answer(0, bytes.into()) }]);
        let mut records = 0;
        if let Some(mut chunk) = rig.fetcher.next_chunk() {
            while let Ok(Some(mut open)) = chunk.open(0, false, &mut Decompressor::default()) {
                while let Some(Ok((_, byte))) = open.cursor.peek(&open.body) {
                    open.cursor.advance(byte);
                    records += 1;
                }
                chunk.close_batch();
            }
            rig.fetcher.retire(chunk);
        }
        assert!(records <= 4);
        assert!(rig.fetcher.position(&t(0)).unwrap() >= Some(0));
    }
}
