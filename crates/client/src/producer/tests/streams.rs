//! Idempotence, as transcripts. A stamp is a producer id, an epoch, a sequence and a count.

use super::*;

const OUT_OF_ORDER: ErrorCode = ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER;

#[test]
fn one_partitions_new_epoch_leaves_anothers_batch_of_unknown_fate_as_it_was() {
    let mut world = World::new(&[1, 2], &[]);
    let [(_, refused_one), (_, unknown)] = [0, 1].map(|partition| world.send(partition));
    world.answer(unknown, lost());
    world.answer(refused_one, refused(ErrorCode::INVALID_RECORD));
    assert_eq!(stamp(&world.send(0).1), (7, 1, 0, 1));
    assert_eq!(stamp(&world.wait(BACKOFF).sent()), (7, 0, 0, 1));
}

#[test]
fn a_batch_behind_a_refused_one_moves_to_the_next_epoch() {
    let mut world = World::new(&[1], &[]);
    world.prove(0);
    let [(_, first), (_, second)] = [0; 2].map(|partition| world.send(partition));
    world.answer(first, refused(ErrorCode::INVALID_RECORD));
    assert!(world.step().is_empty());
    world.answer(second, refused(OUT_OF_ORDER));
    assert_eq!(stamp(&world.sent()), (7, 1, 0, 1));
}

#[test]
fn a_batch_of_unknown_fate_behind_an_expired_one_is_never_stamped_anew() {
    for answer in [stored(2), refused(OUT_OF_ORDER)] {
        let mut world = World::new(&[1], &[]);
        world.prove(0);
        let (_, first) = world.send(0);
        let (delivery, second) = world.wait(Duration::from_secs(1)).send(0);
        world.answer(first, lost());
        world.answer(second, lost());
        let again = world.wait(Duration::from_secs(119)).sent();
        assert_eq!(stamp(&again), (7, 0, 2, 1));
        world.answer(again, answer.clone());
        assert!(world.step().is_empty());
        match answer {
            Answer::Stored(_) => assert_eq!(result(delivery).unwrap().offset(), Some(2)),
            _ => assert!(result(delivery).unwrap_err().may_be_written()),
        }
        assert_eq!(stamp(&world.send(0).1), (7, 1, 0, 1));
    }
}

#[test]
fn the_sequence_wraps_to_zero() {
    let mut world = World::new(&[1], &[]);
    world.prove(0);
    world.sender.skip_to_sequence(i32::MAX - 1);
    (0..3).for_each(|_| drop(world.put(0)));
    assert_eq!(stamp(&world.sent()), (7, 0, i32::MAX - 1, 3));
    assert_eq!(stamp(&world.send(0).1), (7, 0, 1, 1));
}

#[test]
fn after_the_last_epoch_comes_a_new_producer_id() {
    let mut world = World::new(&[1], &[]);
    world.identity.epoch = i16::MAX;
    let (_, request) = world.send(0);
    assert_eq!(stamp(&request), (7, i16::MAX, 0, 1));
    world.answer(request, refused(ErrorCode::UNKNOWN_PRODUCER_ID));
    assert_eq!(stamp(&world.wait(BACKOFF).sent()), (8, 0, 0, 1));
}

#[test]
fn a_topic_that_was_forgotten_does_not_use_its_stamps_again() {
    let mut world = World::new(&[1], &[]);
    world.prove(0);
    world.wait(Duration::from_secs(300));
    world.accumulator.forget_idle(world.now, |slot| world.sender.forget(slot));
    assert!(matches!(world.try_put(Route::Sticky, b"v"), Err(Obstacle::Metadata)));
    world.use_topic();
    assert_eq!(stamp(&world.send(0).1), (7, 1, 0, 1));
}

#[test]
fn a_split_batch_keeps_its_sequence_and_fails_only_the_record_that_is_too_large() {
    let mut world = World::new(&[1], &[("compression.type", "lz4")]);
    let deliveries = [0; 3].map(|partition| world.put(partition));
    let too_large = refused(ErrorCode::MESSAGE_TOO_LARGE);
    for (expected, answer) in [
        ((7, 0, 0, 3), too_large.clone()),
        ((7, 0, 0, 1), stored(10)),
        ((7, 0, 1, 2), too_large.clone()),
        ((7, 0, 1, 1), too_large),
        ((7, 1, 0, 1), stored(20)),
    ] {
        let request = world.sent();
        assert_eq!(stamp(&request), expected);
        world.answer(request, answer);
    }
    world.step();
    let offsets = deliveries.map(|delivery| result(delivery).ok().and_then(|at| at.offset()));
    assert_eq!(offsets, [Some(10), None, Some(20)]);
}
