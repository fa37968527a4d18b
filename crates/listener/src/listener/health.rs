use std::time::Duration;

use klamm_client::{Error, TopicPartition};

use super::Failure;

/// How a listener is doing. From [`Registry::health`](super::Registry::health).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ListenerHealth {
    /// Its id.
    pub id: String,
    /// Its group.
    pub group: String,
    /// Whether it runs.
    pub state: ListenerState,
    /// Those that it has now, of its retry topics too, in order.
    pub partitions: Vec<PartitionHealth>,
    /// The last [error](super::EventKind::Error) since it started, and how long ago that was.
    pub last_error: Option<(Error, Duration)>,
}

/// Whether a listener runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ListenerState {
    /// It has not been started, or has been stopped.
    Stopped,
    /// It handles records.
    Running,
    /// It keeps its partitions, and handles nothing.
    Paused,
    /// It is draining.
    Stopping,
    /// It could not start, or could not go on. It can be started again.
    Failed,
}

/// How one partition of a listener is doing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PartitionHealth {
    /// Which it is.
    pub partition: TopicPartition,
    /// The offsets from its first unsettled record to its end, as of the last fetch.
    pub lag: Option<i64>,
    /// The records that have been received and are not settled.
    pub pending: usize,
    /// The first of those, which holds the commit back.
    pub oldest_unacked: Option<Unacked>,
    /// Why it does not flow, if it does not.
    pub paused: Option<PauseReason>,
}

/// A record that is not settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unacked {
    /// Its offset.
    pub offset: i64,
    /// How long ago it was received.
    pub age: Duration,
}

/// Why a partition does not flow. Of several reasons, the first in this list is given.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum PauseReason {
    /// A record has run out of tries, and has nowhere to go. It needs a person.
    Stopped(Failure),
    /// A dead-letter or retry topic does not take a record. The write is tried again and again.
    WriteFailed(Error),
    /// The application paused it, or its listener.
    Requested,
    /// A record waits for its next try.
    BackOff,
    /// Its pending records are at their cap, so no more are fetched.
    BackPressure,
}
