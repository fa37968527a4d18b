//! What a dead letter's headers say, whether a listener or Spring Kafka wrote them.

use std::borrow::Cow;

use klamm::Headers;
use klamm::listener::header_names as names;
use serde::Serialize;

/// How the headers start that a record gains on its way to a dead-letter topic.
const ADDED: [&str; 5] =
    ["kafka_dlt-", "kafka_original-", "kafka_exception-", "kafka_key-exception-", "retry_topic-"];

/// Any of it may be missing, since anyone can write to the topic.
#[derive(Debug, Serialize)]
pub(super) struct Letter<'a> {
    pub(super) original_topic: Option<Cow<'a, str>>,
    pub(super) original_partition: Option<i32>,
    pub(super) original_offset: Option<i64>,
    pub(super) group: Option<Cow<'a, str>>,
    pub(super) failure_type: Option<Cow<'a, str>>,
    pub(super) cause_type: Option<Cow<'a, str>>,
    pub(super) message: Option<Cow<'a, str>>,
    pub(super) stack_trace: Option<Cow<'a, str>>,
}

impl<'a> Letter<'a> {
    pub(super) fn of(headers: &'a Headers) -> Letter<'a> {
        let last = |names: &[&str]| {
            headers.iter().filter(|header| names.contains(&header.name())).last()?.value()
        };
        let text = |names: &[&str]| last(names).map(String::from_utf8_lossy);
        // After retry topics, the first of their origins is the topic that the listener reads.
        let origin = |retried: &str, direct: &str| {
            let first = headers.iter().find(|header| header.name() == retried);
            first.or_else(|| headers.last(direct))?.value()
        };
        let partition = origin(names::ORIGINAL_PARTITION, names::DLT_ORIGINAL_PARTITION);
        let offset = origin(names::ORIGINAL_OFFSET, names::DLT_ORIGINAL_OFFSET);
        Letter {
            original_topic: origin(names::ORIGINAL_TOPIC, names::DLT_ORIGINAL_TOPIC)
                .map(String::from_utf8_lossy),
            original_partition: partition.and_then(|b| b.try_into().ok()).map(i32::from_be_bytes),
            original_offset: offset.and_then(|b| b.try_into().ok()).map(i64::from_be_bytes),
            group: text(&[names::DLT_ORIGINAL_CONSUMER_GROUP]),
            failure_type: text(&[
                names::DLT_EXCEPTION_FQCN,
                names::DLT_KEY_EXCEPTION_FQCN,
                names::EXCEPTION_FQCN,
                names::KEY_EXCEPTION_FQCN,
            ]),
            cause_type: text(&[names::DLT_EXCEPTION_CAUSE_FQCN, names::EXCEPTION_CAUSE_FQCN]),
            message: text(&[
                names::DLT_EXCEPTION_MESSAGE,
                names::DLT_KEY_EXCEPTION_MESSAGE,
                names::EXCEPTION_MESSAGE,
                names::KEY_EXCEPTION_MESSAGE,
            ]),
            stack_trace: text(&[
                names::DLT_EXCEPTION_STACKTRACE,
                names::DLT_KEY_EXCEPTION_STACKTRACE,
                names::EXCEPTION_STACKTRACE,
                names::KEY_EXCEPTION_STACKTRACE,
            ]),
        }
    }

    pub(super) fn mentions(&self, text: &str) -> bool {
        let parts = [&self.failure_type, &self.cause_type, &self.message];
        parts.into_iter().flatten().any(|part| part.contains(text))
    }
}

/// The headers that the record had before it failed. With the others it would get no new tries.
pub(super) fn original_headers(headers: &Headers) -> Headers {
    headers.iter().filter(|header| !ADDED.iter().any(|a| header.name().starts_with(a))).collect()
}
