//! The session and the sender together, with the test as the coordinator.

use super::*;
use crate::TopicPartition;
use crate::net::SendFailure;
use crate::producer::transaction::{self, Ask, Generation, Outcome, Session};
use crate::producer::{Recovery, TransactionError};

const FIRST: Generation = Generation::First;
const SECOND: Generation = Generation::Second;

impl World {
    /// A producer that the coordinator has given id 7 in this epoch.
    fn transactional(generation: Generation, epoch: i16) -> World {
        let mut world = World::new(&[1, 2], &[("transactional.id", "t")]);
        world.identifies(Ask::Identify, (7, epoch), generation);
        world
    }

    fn session(&mut self) -> &mut Session {
        self.accumulator.session.as_mut().unwrap()
    }

    fn begin(&mut self) -> Outcome {
        let (serial, outcome) = self.session().begin().expect("it is ready").unwrap();
        self.serial = serial;
        outcome
    }

    fn commit(&mut self) {
        let serial = self.serial;
        self.session().commit(serial);
    }

    fn abort(&mut self) {
        let serial = self.serial;
        assert!(self.session().abort(serial, &Error::new(ErrorKind::Aborted, "dropped")));
    }

    /// Answers what the coordinator is asked now, which must be `ask`, while no batch is sent.
    #[track_caller]
    fn coordinates(&mut self, ask: Ask, answer: Result<transaction::Answer, Error>) {
        assert!(self.step().is_empty());
        assert_eq!(self.call.take().map(|call| call.ask).as_ref(), Some(&ask));
        let (answer, now) =
            (answer.map_err(|error| SendFailure { error, was_sent: true }), self.now);
        self.session().answer(ask, answer, now);
    }

    #[track_caller]
    fn grants(&mut self, ask: Ask) {
        self.coordinates(ask, Ok(transaction::Answer::Done));
    }

    #[track_caller]
    fn refuses(&mut self, ask: Ask, code: ErrorCode) {
        self.coordinates(ask, Err(Error::refused("asking", code, None)));
    }

    #[track_caller]
    fn identifies(&mut self, ask: Ask, (id, epoch): (i64, i16), generation: Generation) {
        let answer = transaction::Answer::Identified(Identity { id, epoch }, generation);
        self.coordinates(ask, Ok(answer));
    }

    #[track_caller]
    fn is_quiet(&mut self) {
        assert!(self.step().is_empty() && self.call.is_none(), "{:?}", self.call);
    }

    /// Has a record of a new transaction stored in partition 0, and gives its stamp.
    #[track_caller]
    fn opens(&mut self) -> (Outcome, (i64, i16, i32, i32)) {
        let (outcome, _) = (self.begin(), self.put(0));
        if self.session().generation() == FIRST {
            self.grants(add(0));
        }
        let request = self.sent();
        let stamp = stamp(&request);
        assert!(
            BatchHeader::parse(&request.batches[0].bytes).unwrap().attributes.is_transactional()
        );
        self.answer(request, stored(0));
        (outcome, stamp)
    }
}

fn add(partition: i32) -> Ask {
    Ask::AddPartitions(vec![TopicPartition::new("t", partition)])
}

#[track_caller]
fn failure(outcome: &Outcome) -> (Recovery, bool) {
    let error: &TransactionError = outcome.get().expect("it has ended").as_ref().unwrap_err();
    (error.recovery(), error.may_have_committed())
}

#[test]
fn the_first_generation_keeps_its_sequence_even_for_an_idle_topic() {
    let mut world = World::transactional(FIRST, 0);
    for sequence in 0..3 {
        let (outcome, stamp) = world.opens();
        assert_eq!(stamp, (7, 0, sequence, 1));
        world.commit();
        world.grants(Ask::Commit);
        assert!(outcome.get().unwrap().is_ok() && !world.sender.forget(0));
    }
}

#[test]
fn the_second_generation_starts_each_epoch_at_0_and_takes_a_new_id_after_the_last() {
    let mut world = World::transactional(SECOND, i16::MAX - 2);
    let identities = [(7, i16::MAX - 2), (7, i16::MAX - 1), (8, 0), (8, 1)];
    for pair in identities.windows(2) {
        assert_eq!(world.opens().1, (pair[0].0, pair[0].1, 0, 1));
        world.commit();
        world.identifies(Ask::Commit, pair[1], SECOND);
    }
    world.is_quiet();
    assert!(world.sender.forget(0));
}

#[test]
fn a_commit_waits_for_every_record_and_an_empty_one_asks_nothing() {
    let mut world = World::transactional(SECOND, 0);
    let empty = world.begin();
    world.commit();
    world.is_quiet();
    assert!(empty.get().unwrap().is_ok());

    world.begin();
    let (_, request) = world.send(0);
    world.commit();
    assert_eq!(world.try_put(Route::Partition(1), b"late").unwrap_err(), Obstacle::Ended);
    world.is_quiet();
    world.answer(request, refused(ErrorCode::CONCURRENT_TRANSACTIONS));
    let again = world.wait(Duration::from_millis(1)).sent();
    assert!(world.call.is_none());
    world.answer(again, stored(0));
    world.identifies(Ask::Commit, (7, 1), SECOND);
}

#[test]
fn an_abort_waits_for_what_is_on_its_way_and_fails_the_rest() {
    let mut world = World::transactional(FIRST, 0);
    world.opens();
    let (on_its_way, request) = world.send(0);
    let unsent = world.put(1);
    world.abort();
    world.is_quiet();
    let unsent = result(unsent).unwrap_err();
    assert!(unsent.kind() == ErrorKind::Aborted && !unsent.may_be_written());
    world.answer(request, stored(1));
    world.grants(Ask::Abort);
    result(on_its_way).unwrap();
    assert_eq!(world.opens().1, (7, 0, 2, 1), "no sequence number was lost");
}

#[test]
fn a_gap_in_a_sequence_is_mended_by_the_coordinator_and_never_by_the_sender() {
    for code in [ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER, ErrorCode::INVALID_RECORD] {
        let mut world = World::transactional(FIRST, i16::MAX - 1);
        let (outcome, _) = world.opens();
        let (_, request) = world.send(0);
        world.answer(request, refused(code));
        world.commit();
        world.grants(Ask::Abort);
        assert_eq!(failure(&outcome), (Recovery::Abort, false));
        assert!(world.session().begin().is_none());
        world.identifies(Ask::Identify, (8, 0), FIRST);
        assert_eq!(world.opens().1, (8, 0, 0, 1));
    }
}

#[test]
fn a_refused_commit_is_told_apart_from_one_whose_fate_is_unknown() {
    use ErrorCode as Code;
    let earlier = [(Code::COORDINATOR_LOAD_IN_PROGRESS, false), (Code::NOT_COORDINATOR, true)];
    for (code, is_in_doubt) in earlier {
        let mut world = World::transactional(SECOND, 0);
        let (outcome, _) = world.opens();
        world.commit();
        world.refuses(Ask::Commit, code);
        world.refuses(Ask::Commit, Code::PRODUCER_FENCED);
        assert_eq!(failure(&outcome), (Recovery::Fatal, is_in_doubt));
    }
}

#[test]
fn a_commit_in_doubt_counts_as_aborted_only_once_the_coordinator_agrees() {
    for agrees in [true, false] {
        let mut world = World::transactional(SECOND, 0);
        let (outcome, _) = world.opens();
        world.commit();
        world.coordinates(Ask::Commit, Err(Error::new(ErrorKind::Network, "it broke")));
        world.refuses(Ask::Commit, ErrorCode::INVALID_TXN_STATE);
        assert!(outcome.get().is_none());
        match agrees {
            true => world.identifies(Ask::Abort, (7, 1), SECOND),
            false => world.refuses(Ask::Abort, ErrorCode::INVALID_TXN_STATE),
        }
        let expected = if agrees { (Recovery::Abort, false) } else { (Recovery::Fatal, true) };
        assert_eq!(failure(&outcome), expected);
    }
}

#[test]
fn a_partition_that_cannot_be_added_is_given_up_with_the_transactions_timeout() {
    let mut world = World::transactional(FIRST, 0);
    let (outcome, record) = (world.begin(), world.put(0));
    world.refuses(add(0), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    world.wait(Duration::from_secs(60)).refuses(add(0), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    // The coordinator never heard of it.
    world.refuses(Ask::Abort, ErrorCode::INVALID_TXN_STATE);
    assert_eq!(failure(&outcome), (Recovery::Abort, false));
    assert!(result(record).unwrap_err().to_string().contains("transaction.timeout.ms"));
    world.opens();
}
