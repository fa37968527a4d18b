//! What became of a record.

use std::fmt;
use std::sync::Arc;

use crate::{Error, ErrorCode, ErrorKind, TopicPartition};

/// Where a record was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordMetadata {
    pub(super) partition: TopicPartition,
    pub(super) offset: Option<i64>,
    pub(super) timestamp: i64,
}

impl RecordMetadata {
    /// Its topic.
    pub fn topic(&self) -> &str {
        self.partition.topic()
    }

    /// Its partition.
    pub fn partition(&self) -> i32 {
        self.partition.partition()
    }

    /// Its topic and partition together.
    pub fn topic_partition(&self) -> &TopicPartition {
        &self.partition
    }

    /// Its offset, unless the broker did not tell it, as with `acks=0`.
    pub fn offset(&self) -> Option<i64> {
        self.offset
    }

    /// Its timestamp, in milliseconds since 1970. It is the broker's if the topic uses
    /// `LogAppendTime`.
    pub fn timestamp(&self) -> i64 {
        self.timestamp
    }
}

/// Why a record was not acknowledged, and whether it may be in the log all the same.
#[derive(Clone)]
pub struct SendError {
    pub(super) error: Error,
    pub(super) topic: Arc<str>,
    pub(super) partition: Option<i32>,
    pub(super) may_be_written: bool,
}

impl SendError {
    /// If this is false, the record is certainly not in the log, and sending it again makes no
    /// duplicate.
    pub fn may_be_written(&self) -> bool {
        self.may_be_written
    }

    /// The sort of error.
    pub fn kind(&self) -> ErrorKind {
        self.error.kind()
    }

    /// The broker's error code, if it refused. After a timeout, that of its last refusal.
    pub fn code(&self) -> Option<ErrorCode> {
        self.error.code()
    }

    /// The record's topic.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// The record's partition, if it had one yet.
    pub fn partition(&self) -> Option<i32> {
        self.partition
    }

    fn fate(&self) -> String {
        let fate = if self.may_be_written { "may have been written" } else { "was not written" };
        let topic = self.topic.escape_debug();
        match self.partition {
            Some(partition) => format!("a record for {topic}-{partition} {fate}"),
            None => format!("a record for \"{topic}\" {fate}"),
        }
    }
}

impl fmt::Display for SendError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.fate(), self.error)
    }
}

impl fmt::Debug for SendError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {:?}", self.fate(), self.error)
    }
}

impl std::error::Error for SendError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.error.source()
    }
}

impl From<SendError> for Error {
    fn from(failed: SendError) -> Error {
        failed.error.prefaced(failed.fate())
    }
}
