//! What a kind of call must say of itself: where its items go, and how they look on the wire.

use klamm_protocol::{ErrorCode, Request};

use crate::{BrokerMetadata, Error, TopicPartition};

pub(super) type Response<O> = <<O as Operation>::Request as Request>::Response;

/// What a response says of each item, in any order, or a fault of them all.
pub(super) type Answers<O> =
    Result<Vec<(<O as Operation>::Key, Result<<O as Operation>::Output, Fault>)>, Fault>;

pub(super) trait Operation: Send + Sync + Sized + 'static {
    type Item: PartialEq + Send + Sync;
    type Key: Clone + Ord + Send + Sync + 'static;
    type Output: Clone + Send;
    type Request: Request<Response: Send> + Send;

    const MAX_VERSION: i16 = i16::MAX;
    /// Whether each item needs a request to itself.
    const ONE_AT_A_TIME: bool = false;
    /// Whether an output says which broker gave it, by [`name_broker`](Self::name_broker).
    const NAMES_BROKER: bool = false;

    fn key(item: &Self::Item) -> Self::Key;

    /// For errors, such as `creating topic "orders"`.
    fn what(&self, key: &Self::Key) -> String;

    /// Says why an item cannot be sent as it is.
    fn check(&self, item: &Self::Item) -> Result<(), &'static str>;

    fn route<'a>(&'a self, item: &'a Self::Item) -> Route<'a>;

    /// An item's value for a switch that holds for a whole request, such as `validate_only`. Items
    /// that differ in it go in separate requests.
    fn switch(_: &Self::Item) -> bool {
        false
    }

    /// The oldest version that can say what `items` ask for.
    fn min_version(&self, _: &[&Self::Item]) -> i16 {
        0
    }

    /// `items` are never empty, and are in the order of their keys.
    fn request(&self, items: &[&Self::Item], timeout_ms: i32) -> Self::Request;

    fn throttle_time_ms(response: &Response<Self>) -> i32;

    /// If the response so far lacks a page, makes the request ask for it and says so.
    fn turn_page(_: &mut Self::Request, _: &Response<Self>) -> bool {
        false
    }

    fn add_page(_so_far: &mut Response<Self>, _page: Response<Self>) {}

    fn read(&self, items: &[&Self::Item], response: Response<Self>) -> Answers<Self>;

    fn name_broker(_: &mut Self::Output, _: &BrokerMetadata) {}
}

/// The broker that an item must go to.
#[derive(Clone, Copy)]
pub(super) enum Route<'a> {
    Any,
    /// With KRaft the metadata names some broker, which forwards the request.
    Controller,
    Broker(i32),
    Coordinator(&'a str),
    TransactionCoordinator(&'a str),
    Leader(&'a TopicPartition),
}

/// A failure that has yet to be told which item it is about.
#[derive(Clone)]
pub(super) enum Fault {
    Refused(ErrorCode, Option<String>),
    Other(Error),
}

impl Fault {
    pub(super) fn about(self, what: String) -> Error {
        match self {
            Fault::Refused(code, said) => Error::refused(what, code, said.as_deref()),
            Fault::Other(error) => error,
        }
    }
}

pub(super) fn accepted(code: ErrorCode, said: Option<String>) -> Result<(), Fault> {
    if code.is_error() { Err(Fault::Refused(code, said)) } else { Ok(()) }
}

/// A longer text would be cut on the wire, and so name something else.
pub(super) fn fits(text: &str) -> Result<(), &'static str> {
    (text.len() <= i16::MAX as usize).then_some(()).ok_or("a name or value has over 32767 bytes")
}

/// Gathers items that are in order into one `T` for each topic.
pub(super) fn by_topic<I, P, T>(
    items: &[&I],
    partition: impl Fn(&I) -> &TopicPartition,
    entry: impl Fn(&I) -> P,
    topic: impl Fn(String, Vec<P>) -> T,
) -> Vec<T> {
    let runs = items.chunk_by(|a, b| partition(a).topic == partition(b).topic);
    let gather = |run: &[&I]| {
        topic(partition(run[0]).topic().to_owned(), run.iter().map(|item| entry(item)).collect())
    };
    runs.map(gather).collect()
}
