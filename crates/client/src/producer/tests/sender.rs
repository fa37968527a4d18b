use super::*;

const ONE_EACH: (&str, &str) = ("batch.size", "0");

fn partitions(request: &Request) -> Vec<i32> {
    request.batches.iter().map(|batch| batch.partition.partition()).collect()
}

#[test]
fn batches_are_drained_by_broker_oldest_first_within_the_request_size() {
    let mut world = World::new(&[1, 1, 1, 2], &[("max.request.size", "150")]);
    for partition in [2, 3, 1, 0] {
        world.put(partition);
    }
    let sent: Vec<_> = world.step().iter().map(|r| (r.node, partitions(r))).collect();
    assert_eq!(sent, [(1, vec![1, 2]), (2, vec![3]), (1, vec![0])]);
}

#[test]
fn one_batch_is_in_flight_until_the_first_acknowledgement_and_then_five() {
    let mut world = World::new(&[1], &[ONE_EACH]);
    (0..9).for_each(|_| drop(world.put(0)));
    let first = world.sent();
    world.answer(first, stored(0));
    let sequences: Vec<_> = world.step().iter().map(|request| stamp(request).2).collect();
    assert_eq!(sequences, [1, 2, 3, 4, 5]);
    world.put(0);
    assert!(!world.effects.wakes_driver, "the broker can take no more");
}

#[test]
fn the_in_flight_limit_holds_across_a_brokers_partitions() {
    let mut world = World::new(&[1, 1, 1], &[("max.in.flight.requests.per.connection", "2")]);
    let [(_, first), _] = [0, 1].map(|partition| world.send(partition));
    world.put(2);
    assert!(world.step().is_empty());
    world.answer(first, stored(0));
    assert_eq!(partitions(&world.sent()), [2]);
}

#[test]
fn a_new_leader_gets_nothing_until_the_old_one_has_answered() {
    let mut world = World::new(&[1], &[]);
    world.prove(0);
    let (_, old) = world.send(0);
    world.lead(&[2]);
    world.put(0);
    assert!(world.step().is_empty());
    assert!(world.answer(old, refused(ErrorCode::NOT_LEADER_OR_FOLLOWER)), "it asks for metadata");
    let again = world.wait(BACKOFF).sent();
    assert_eq!((again.node, stamp(&again)), (2, (7, 0, 1, 1)));
}

#[test]
fn retries_back_off_and_run_out_but_a_request_that_never_left_does_not_count() {
    let mut world = World::new(&[1], &[("retries", "1")]);
    let (delivery, mut request) = world.send(0);
    let unsent = Answer::Unsent(Error::new(ErrorKind::Network, "closed"));
    for answer in [unsent, refused(ErrorCode::NOT_ENOUGH_REPLICAS)] {
        world.answer(request, answer);
        assert!(world.step().is_empty());
        assert_eq!(world.wake_at, Some(world.now + BACKOFF));
        request = world.wait(BACKOFF).sent();
    }
    world.answer(request, refused(ErrorCode::NOT_ENOUGH_REPLICAS));
    world.step();
    let error = result(delivery).unwrap_err();
    assert_eq!(
        (error.code(), error.may_be_written()),
        (Some(ErrorCode::NOT_ENOUGH_REPLICAS), false)
    );
}

#[test]
fn an_expired_batch_may_have_been_written_only_if_it_left() {
    let mut world = World::new(&[1, -1], &[]);
    let ((in_flight, late), leaderless) = (world.send(0), world.put(1));
    world.wait(Duration::from_secs(120)).step();
    assert!(result(in_flight).unwrap_err().may_be_written());
    let error = result(leaderless).unwrap_err();
    assert_eq!((error.kind(), error.may_be_written()), (ErrorKind::Timeout, false));
    assert_eq!(error.code(), Some(ErrorCode::LEADER_NOT_AVAILABLE));
    world.answer(late, stored(0));
    assert_eq!(stamp(&world.send(0).1), (7, 1, 0, 1));
}

#[test]
fn a_flush_reports_a_failure_once_and_not_if_it_was_told() {
    let mut world = World::new(&[1], &[]);
    let [told, _, _] = [0; 3].map(|partition| world.put(partition));
    let request = world.sent();
    world.answer(request, refused(ErrorCode::INVALID_RECORD));
    world.step();
    result(told).unwrap_err();
    let ledger = &mut world.accumulator.ledger;
    let report = ledger.report(ledger.pending()).unwrap_err().to_string();
    assert!(report.starts_with("2 records for t-0 failed, of which 0 may have been"), "{report}");
    ledger.report(ledger.pending()).unwrap();
}

#[test]
fn each_of_thousands_of_failed_batches_is_counted_once() {
    let mut world = World::new(&[-1], &[ONE_EACH]);
    for _ in 0..2 {
        (0..5000).for_each(|_| drop(world.put(0)));
        world.wait(Duration::from_secs(120)).step();
    }
    (0..5000).for_each(|_| drop(world.put(0)));
    let pending = world.accumulator.ledger.pending();
    world.sender.abort();
    world.step();
    let report = world.accumulator.ledger.report(pending).unwrap_err().to_string();
    assert!(report.starts_with("15000 records"), "{report}");
}
