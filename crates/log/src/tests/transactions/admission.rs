use super::*;
use crate::producers::Producers;

#[test]
fn only_the_batch_that_opens_a_transaction_must_be_vouched_for() {
    let mut rig = Rig::new(LogConfig::default());
    assert_eq!(rig.offer((1, 0, 0), "k", false, None), Ok(None));
    assert_eq!(rig.offer((1, 0, 0), "k", false, Some(0)), Ok(Some(0)));
    assert_eq!(rig.offer((1, 0, 1), "k", false, None), Ok(Some(1)));
    assert_eq!(rig.offer((1, 0, 0), "k", false, None), Ok(Some(0)));
    assert_eq!(rig.offer((1, 1, 0), "k", false, None), Ok(None));
    let outside = build(&[(0, "k", None)], Some((1, 0, 2)), Compression::None);
    assert_eq!(rig.append(&outside).map_err(code), Err(ErrorCode::INVALID_TXN_STATE));
}

#[test]
fn a_batch_that_arrives_after_its_abort_marker_is_refused_and_holds_nothing_back() {
    let mut rig = Rig::new(LogConfig::default());
    rig.mark(marker(1, 0, Abort), false).unwrap();
    assert_eq!(rig.offer((1, 0, 0), "k", false, Some(0)), Err(ErrorCode::INVALID_TXN_STATE));
    rig.mark(marker(2, 1, Abort), true).unwrap();
    assert_eq!(rig.offer((2, 0, 0), "k", true, Some(0)), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
    assert_eq!((rig.stable(), rig.log.end_offset().0), (2, 2));
    assert_eq!(rig.offer((1, 0, 0), "k", false, Some(1)), Ok(Some(2)));
}

#[test]
fn the_marker_of_the_transaction_before_does_not_void_the_next_one() {
    let mut rig = Rig::new(LogConfig::default());
    rig.write(1, "k");
    assert_eq!(rig.offer((1, 1, 0), "k", true, None), Ok(None));
    rig.end(1, Commit);
    assert_eq!(rig.offer((1, 1, 0), "k", true, Some(1)), Ok(Some(2)));
}

#[test]
fn an_unknown_producers_second_batch_cannot_overtake_its_first() {
    let mut rig = Rig::new(LogConfig::default());
    rig.fill(1);
    let out_of_order = Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
    assert_eq!([7, 8].map(|at| rig.offer((1, 0, at), "k", false, None)), [Ok(None); 2]);
    assert_eq!(rig.offer((1, 0, 8), "k", false, Some(1)), out_of_order);
    assert_eq!(rig.offer((1, 0, 7), "k", false, Some(1)), Ok(Some(1)));
    assert_eq!(rig.offer((2, 0, 7), "k", true, Some(1)), out_of_order);
}

#[test]
fn a_marker_of_an_earlier_producer_or_coordinator_is_refused() {
    let mut rig = Rig::new(LogConfig::default());
    let from = |coordinator_epoch, epoch| Marker { coordinator_epoch, ..marker(1, epoch, Commit) };
    rig.write(1, "k");
    assert_eq!([0; 2].map(|_| rig.mark(from(5, 1), true)), [Ok(()); 2]);
    rig.write(1, "k");
    rig.checkpoint();
    rig.restart();
    assert_eq!(rig.mark(from(5, 1), true), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
    assert_eq!(rig.mark(from(5, 0), false), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
    assert_eq!(rig.mark(from(4, 2), true), Err(ErrorCode::TRANSACTION_COORDINATOR_FENCED));
    assert_eq!(rig.stable(), 3);
    // As an operator ends a transaction that hangs.
    assert_eq!((rig.mark(from(5, 1), false), rig.stable()), (Ok(()), 5));
}

#[test]
fn a_producer_with_an_open_transaction_neither_expires_nor_is_crowded_out() {
    let mut rig = Rig::new(LogConfig { producer_id_expiration: ms(5), ..LogConfig::default() });
    rig.write(1, "k");
    rig.write(2, "k");
    rig.end(2, Commit);
    rig.now = 10;
    rig.retain(END);
    assert_eq!([1, 2].map(|id| rig.producer(id).is_some()), [true, false]);

    let mut producers = Producers::default();
    let header = *in_transaction(&one(0), (0, 0, 0)).header();
    for id in 0..=(MAX_PRODUCERS + crate::producers::SPARE_PRODUCERS) as i64 {
        let attributes = header.attributes.with_transactional(id == 0);
        let (base_offset, producer_id) = (Offset(id), Some(ProducerId(id)));
        producers.record(
            &BatchHeader { base_offset, producer_id, attributes, ..header },
            None,
            Timestamp(0),
        );
    }
    let ids: Vec<i64> = producers.describe().iter().map(|it| it.id.0).take(2).collect();
    assert_eq!(ids, [0, 1 + crate::producers::SPARE_PRODUCERS as i64]);
}

#[test]
fn past_the_limit_no_further_transaction_opens() {
    let mut rig = Rig::new(LogConfig::default());
    let open = |id| stamped(&in_transaction(&one(0), (id, 0, 0)), id, 0);
    let batches: Vec<u8> = (0..MAX_OPEN_TRANSACTIONS as i64).flat_map(open).collect();
    rig.log.append_copied(&batches, Timestamp(0)).unwrap();
    let newcomer = |rig: &mut Rig| rig.offer((1 << 20, 0, 0), "k", true, None);
    assert_eq!(newcomer(&mut rig), Err(ErrorCode::THROTTLING_QUOTA_EXCEEDED));
    rig.write(0, "k");
    rig.end(0, Commit);
    assert_eq!(newcomer(&mut rig), Ok(None));
}
