//! The headers that say where a failed record came from and why, in Spring Kafka's form.

use klamm_client::Headers;
use klamm_client::consumer::{ConsumerRecord, TimestampType};
use klamm_client::producer::Record;
use klamm_client::serialization::Field;

use super::Failure;
use crate::header_names::*;

const MAX_MESSAGE_BYTES: usize = 1024;
const MAX_TRACE_BYTES: usize = 4096;

/// Spring has two sets of names for the same facts.
pub(super) struct Names {
    /// Topic, partition, offset, timestamp and its type.
    origin: [&'static str; 5],
    /// Type, message and trace.
    failure: [&'static str; 3],
    key_failure: [&'static str; 3],
    cause: &'static str,
}

/// For a listener without retry topics.
pub(super) const DIRECT: Names = Names {
    origin: [
        DLT_ORIGINAL_TOPIC,
        DLT_ORIGINAL_PARTITION,
        DLT_ORIGINAL_OFFSET,
        DLT_ORIGINAL_TIMESTAMP,
        DLT_ORIGINAL_TIMESTAMP_TYPE,
    ],
    failure: [DLT_EXCEPTION_FQCN, DLT_EXCEPTION_MESSAGE, DLT_EXCEPTION_STACKTRACE],
    key_failure: [DLT_KEY_EXCEPTION_FQCN, DLT_KEY_EXCEPTION_MESSAGE, DLT_KEY_EXCEPTION_STACKTRACE],
    cause: DLT_EXCEPTION_CAUSE_FQCN,
};

/// For a listener with retry topics.
pub(super) const RETRIED: Names = Names {
    origin: [
        ORIGINAL_TOPIC,
        ORIGINAL_PARTITION,
        ORIGINAL_OFFSET,
        ORIGINAL_TIMESTAMP,
        ORIGINAL_TIMESTAMP_TYPE,
    ],
    failure: [EXCEPTION_FQCN, EXCEPTION_MESSAGE, EXCEPTION_STACKTRACE],
    key_failure: [KEY_EXCEPTION_FQCN, KEY_EXCEPTION_MESSAGE, KEY_EXCEPTION_STACKTRACE],
    cause: EXCEPTION_CAUSE_FQCN,
};

impl Names {
    fn has(&self, name: &str) -> bool {
        let mut all = self.origin.iter().chain(&self.failure).chain(&self.key_failure);
        name == self.cause || all.any(|&known| known == name)
    }

    /// The record's headers, with this failure in place of any earlier one, so that they do not
    /// grow however often it fails. One that `is_retry` keeps the origin that it came with.
    pub(super) fn headers(
        &self,
        record: &ConsumerRecord,
        is_retry: bool,
        group: &str,
        failure: &Failure,
    ) -> Headers {
        let mut headers = own_headers(record);
        let timestamp_type = match record.timestamp_type() {
            TimestampType::LogAppendTime => "LogAppendTime",
            _ => "CreateTime",
        };
        let here: [&[u8]; 5] = [
            record.topic().as_bytes(),
            &record.partition().to_be_bytes(),
            &record.offset().to_be_bytes(),
            &record.timestamp().unwrap_or(-1).to_be_bytes(),
            timestamp_type.as_bytes(),
        ];
        for (name, here) in self.origin.into_iter().zip(here) {
            headers.push(name, value(record, name).filter(|_| is_retry).unwrap_or(here));
        }
        headers.push(DLT_ORIGINAL_CONSUMER_GROUP, group);

        let is_of_key = failure.field() == Some(Field::Key);
        let [kind, message, trace] = if is_of_key { self.key_failure } else { self.failure };
        let type_name = cut(failure.type_name(), MAX_MESSAGE_BYTES);
        headers.push(kind, type_name);
        headers.push(self.cause, type_name);
        headers.push(message, cut(&failure.to_string(), MAX_MESSAGE_BYTES));
        headers.push(trace, cut(&format!("{failure:?}"), MAX_TRACE_BYTES));
        headers
    }
}

/// Those that its sender gave it.
fn own_headers(record: &ConsumerRecord) -> Headers {
    let others = [
        DLT_ORIGINAL_CONSUMER_GROUP,
        RETRY_ATTEMPTS,
        RETRY_BACKOFF_TIMESTAMP,
        RETRY_ORIGINAL_TIMESTAMP,
    ];
    let is_ours = |name: &str| DIRECT.has(name) || RETRIED.has(name) || others.contains(&name);
    record.headers().iter().filter(|header| !is_ours(header.name())).collect()
}

pub(super) fn value<'a>(record: &'a ConsumerRecord, name: &str) -> Option<&'a [u8]> {
    record.headers().last(name)?.value()
}

fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Where a record of a dead-letter or retry topic came from, and why. It reads those that Spring
/// Kafka wrote too.
///
/// Whoever can write to that topic chose these texts: escape them before showing them.
#[derive(Clone, Copy)]
pub struct DeadLetter<'a> {
    record: &'a ConsumerRecord,
    names: &'static Names,
    topic: &'a str,
}

impl<'a> DeadLetter<'a> {
    /// None unless the record's headers name the topic that it came from.
    pub fn read(record: &'a ConsumerRecord) -> Option<DeadLetter<'a>> {
        [&DIRECT, &RETRIED].into_iter().find_map(|names| {
            let topic = str::from_utf8(value(record, names.origin[0])?).ok()?;
            Some(DeadLetter { record, names, topic })
        })
    }

    /// The topic that it came from.
    pub fn topic(&self) -> &'a str {
        self.topic
    }

    /// Its partition there.
    pub fn partition(&self) -> Option<i32> {
        self.fixed(self.names.origin[1]).map(i32::from_be_bytes).filter(|&number| number >= 0)
    }

    /// Its offset there.
    pub fn offset(&self) -> Option<i64> {
        self.fixed(self.names.origin[2]).map(i64::from_be_bytes)
    }

    /// Its timestamp there, in milliseconds since 1970.
    pub fn timestamp(&self) -> Option<i64> {
        self.fixed(self.names.origin[3]).map(i64::from_be_bytes).filter(|&time| time >= 0)
    }

    /// The group that could not handle it.
    pub fn group(&self) -> Option<&'a str> {
        self.text(DLT_ORIGINAL_CONSUMER_GROUP)
    }

    /// The Rust type or Java class of the error that caused the failure. A Rust type's name is for
    /// people, and may change with the compiler.
    pub fn failure_type(&self) -> Option<&'a str> {
        self.text(self.names.cause).or(self.of_failure(0))
    }

    /// The failure's message.
    pub fn message(&self) -> Option<&'a str> {
        self.of_failure(1)
    }

    /// The failure with its causes, or Java's stack trace.
    pub fn trace(&self) -> Option<&'a str> {
        self.of_failure(2)
    }

    /// The record that puts it back in the topic and partition that it came from, for a producer of
    /// `Bytes`. It has the same key, value and headers as at first, and starts with no tries.
    pub fn replay(&self) -> Record<'a, [u8], [u8]> {
        let mut replay = Record::to(self.topic).headers(own_headers(self.record));
        replay.set_partition(self.partition());
        if let Some(key) = self.record.key() {
            replay = replay.key(key);
        }
        match self.record.value() {
            Some(value) => replay.value(value),
            None => replay,
        }
    }

    fn fixed<const N: usize>(&self, name: &str) -> Option<[u8; N]> {
        value(self.record, name)?.try_into().ok()
    }

    fn text(&self, name: &str) -> Option<&'a str> {
        str::from_utf8(value(self.record, name)?).ok()
    }

    fn of_failure(&self, part: usize) -> Option<&'a str> {
        self.text(self.names.failure[part]).or(self.text(self.names.key_failure[part]))
    }
}

impl std::fmt::Debug for DeadLetter<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("DeadLetter")
            .field("topic", &self.topic)
            .field("partition", &self.partition())
            .field("offset", &self.offset())
            .field("message", &self.message())
            .finish_non_exhaustive()
    }
}
