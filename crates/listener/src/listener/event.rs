use std::sync::Arc;
use std::time::Duration;

use klamm_client::{Error, TopicPartition};

use super::Failure;

/// Something that happened to a listener. See [`Listener::on_event`](super::Listener::on_event).
#[derive(Clone, Debug)]
pub struct Event {
    pub(super) listener: Arc<str>,
    pub(super) kind: EventKind,
}

impl Event {
    /// The listener's id.
    pub fn listener(&self) -> &str {
        &self.listener
    }

    /// What happened.
    pub fn kind(&self) -> &EventKind {
        &self.kind
    }
}

/// What an [`Event`] tells of. Those of partitions and idleness come from each of a listener's
/// consumers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum EventKind {
    /// Its topics have been checked, and its consumers run.
    Started,
    /// It could not start. The call that started it gives the same error.
    FailedToStart(Error),
    /// It has drained, committed and left its group.
    Stopped,
    /// The registry has paused it.
    Paused,
    /// The registry has resumed it.
    Resumed,
    /// No record has come or been pending for this long.
    Idle(Duration),
    /// A record has come after [`Idle`](Self::Idle).
    NoLongerIdle,
    /// As [`Idle`](Self::Idle), for one partition.
    PartitionIdle(TopicPartition, Duration),
    /// A record has come after [`PartitionIdle`](Self::PartitionIdle).
    PartitionNoLongerIdle(TopicPartition),
    /// It has gained these partitions.
    Assigned(Vec<TopicPartition>),
    /// It has drained and committed these partitions, and gives them up.
    Revoked(Vec<TopicPartition>),
    /// The group has gone on without it, so it could not commit these partitions.
    Lost(Vec<TopicPartition>),
    /// A record has run out of tries and has nowhere to go, so its partition waits
    /// until it is resumed, sought or assigned anew.
    #[non_exhaustive]
    PartitionStopped {
        /// The record's partition.
        partition: TopicPartition,
        /// Its offset.
        offset: i64,
        /// Its last failure.
        failure: Failure,
    },
    /// A record is stored in the dead-letter topic.
    #[non_exhaustive]
    DeadLettered {
        /// The record's partition.
        partition: TopicPartition,
        /// Its offset.
        offset: i64,
        /// Its last failure.
        failure: Failure,
    },
    /// A record has run out of tries and is skipped as the listener was told to, or the error
    /// handler has settled it with no reply.
    #[non_exhaustive]
    Skipped {
        /// The record's partition.
        partition: TopicPartition,
        /// Its offset.
        offset: i64,
        /// Its last failure.
        failure: Failure,
    },
    /// Reading, committing, a hook or the writing of a failed record went wrong. The listener goes
    /// on trying, unless its state says that it has failed.
    Error(Error),
}
