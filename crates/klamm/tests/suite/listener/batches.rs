//! Handlers of many records.

use std::time::Duration;

use klamm::listener::{
    Ack, Batch, DeadLetter, Failure, Listener, ListenerType, State, Values, listen,
};
use klamm::serialization::Json;

use super::{Log, Rig, shut_down, tries};

type Calls = State<Log<Vec<i64>>>;

/// Gives the handler's calls for one batch of these values, and the offsets that were dead-lettered.
async fn run(values: [&str; 5], listener: Listener, dead: usize) -> (Vec<Vec<i64>>, Vec<i64>) {
    let (rig, calls) = (Rig::new(1).await, Log::<Vec<i64>>::new());
    let listener = listener.with_state(calls.clone()).retry(tries(2)).dead_letter();
    let registry = rig.start(listener.listener_type(ListenerType::Batch)).await;
    rig.pile_up(&registry, &values).await;
    rig.until_committed(0, 5).await;
    shut_down(registry).await;
    let letters = rig.read(&format!("{}-dlt", rig.topic), 0, dead).await;
    let offsets = letters.iter().map(|letter| DeadLetter::read(letter).unwrap().offset().unwrap());
    (calls.all(), offsets.collect())
}

const NUMBERS: [&str; 5] = ["0", "1", "2", "3", "4"];

async fn fail_at_2(State(calls): Calls, Values(values): Values<Json<i64>>) -> Result<(), Failure> {
    calls.push(values.clone());
    values.iter().position(|&value| value == 2).map_or(Ok(()), |at| Err(Failure::new("no").at(at)))
}

#[tokio::test]
async fn only_the_record_that_a_batch_handler_names_is_retried_and_dead_lettered() {
    let (calls, dead) = run(NUMBERS, listen(fail_at_2), 1).await;
    assert_eq!((calls, dead), (vec![vec![0, 1, 2, 3, 4], vec![2, 3, 4], vec![3, 4]], vec![2]));
}

#[tokio::test]
async fn an_error_handler_settles_only_the_named_record_of_a_batch() {
    let excuse = async |State(calls): Calls, Values(values): Values<Json<i64>>| {
        calls.push(values.into_iter().map(|value| -value).collect());
    };
    let (calls, _) = run(NUMBERS, listen(fail_at_2).on_error(excuse), 0).await;
    assert_eq!(calls, [vec![0, 1, 2, 3, 4], vec![-2], vec![3, 4]]);
}

#[tokio::test]
async fn a_batch_that_fails_as_a_whole_is_retried_and_dead_lettered_as_a_whole() {
    let handle = async |State(calls): Calls, Batch(records): Batch| -> Result<(), Failure> {
        calls.push(records.iter().map(|record| record.offset()).collect());
        Err(Failure::new("an index that is not in the batch names nothing").at(5))
    };
    let (calls, mut dead) = run(NUMBERS, listen(handle), 5).await;
    dead.sort_unstable();
    assert_eq!((calls, dead), (vec![vec![0, 1, 2, 3, 4]; 2], vec![0, 1, 2, 3, 4]));
}

#[tokio::test]
async fn undecodable_records_fail_alone_and_those_around_them_are_handled() {
    let handle = async |State(calls): Calls, Batch(records): Batch<(), Json<i64>>| {
        calls.push(records.iter().map(|record| *record.value().unwrap()).collect());
    };
    let (calls, dead) = run(["x", "1", "2", "y", "4"], listen(handle), 2).await;
    assert_eq!((calls, dead), (vec![vec![1, 2], vec![4]], vec![0, 3]));
}

#[tokio::test]
async fn a_batch_is_redelivered_from_where_it_was_nacked() {
    let handle = async |State(calls): Calls, Values(values): Values<Json<i64>>, ack: Ack| {
        calls.push(values);
        ack.nack_from(3, Duration::ZERO);
    };
    assert_eq!(run(NUMBERS, listen(handle), 0).await.0, [vec![0, 1, 2, 3, 4], vec![3, 4]]);
}

#[tokio::test]
async fn a_batch_never_has_more_than_max_poll_records() {
    let handle = async |State(calls): Calls, Values(values): Values<Json<i64>>| calls.push(values);
    let listener = listen(handle).consumer_properties([("max.poll.records", 2)]);
    assert_eq!(run(NUMBERS, listener, 0).await.0, [vec![0, 1], vec![2, 3], vec![4]]);
}
