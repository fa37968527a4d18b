//! A task's records on their way in.

use std::collections::VecDeque;

use bytes::Bytes;
use klamm_client::consumer::ConsumerRecord;
use klamm_client::{Error, ErrorKind, Headers};

use super::{Outgoing, Route, Scope};
use crate::topology::TopicId;

/// The most that a dead letter says about its failure.
const MAX_MESSAGE_CHARS: usize = 1000;
/// How the names of a dead letter's headers start.
const DEAD_LETTER: &str = "kafka_dlt-";

/// What becomes of a record that cannot be deserialized, or whose time is missing or negative.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum OnUndecodable {
    /// The application stops with an error that names the record. It meets it again at its next start.
    #[default]
    Stop,
    /// The record is logged and counted, and left out.
    Skip,
    /// It is also copied to this topic, which must exist, with a listener's dead-letter headers for
    /// its origin, its failure's type and its message. Every process reads a global table, so a record
    /// of one is only skipped.
    DeadLetter(String),
}

#[derive(Clone)]
pub(crate) struct Raw {
    pub(crate) key: Option<Bytes>,
    pub(crate) value: Option<Bytes>,
    pub(crate) headers: Headers,
    pub(crate) timestamp: Option<i64>,
    pub(crate) offset: i64,
}

impl From<ConsumerRecord> for Raw {
    #[inline]
    fn from(mut record: ConsumerRecord) -> Raw {
        let (timestamp, offset) = (record.timestamp(), record.offset());
        let headers = std::mem::take(record.headers_mut());
        let (key, value) = record.into_key_value();
        Raw { key, value, headers, timestamp, offset }
    }
}

/// A topic's node. It holds a record between the two calls, while other inputs' earlier ones pass.
pub(crate) trait Source {
    /// Gives the record's event time, or says what is wrong with it.
    fn decode(&mut self, raw: &Raw) -> Result<i64, String>;

    fn forward(&mut self, scope: &mut Scope) -> Result<(), Error>;
}

#[derive(Clone, Copy)]
pub(super) struct Head {
    pub(super) timestamp: i64,
    pub(super) offset: i64,
}

pub(crate) struct Input {
    pub(crate) topic: TopicId,
    source: Box<dyn Source>,
    /// The record that the source holds.
    pub(super) head: Option<Head>,
    /// Those after it. The runtime pauses the partition while there are many.
    pub(crate) queue: VecDeque<Raw>,
    /// Follows the last record that has left the queue.
    pub(super) next_offset: Option<i64>,
}

impl Input {
    pub(super) fn new(topic: TopicId, source: Box<dyn Source>) -> Input {
        Input { topic, source, head: None, queue: VecDeque::new(), next_offset: None }
    }

    /// Makes a record the head, unless it is undecodable.
    #[inline]
    pub(super) fn admit(&mut self, scope: &mut Scope, raw: Raw) -> Result<(), Error> {
        self.next_offset = Some(raw.offset + 1);
        match self.source.decode(&raw) {
            Ok(timestamp) => self.head = Some(Head { timestamp, offset: raw.offset }),
            Err(why) => self.reject(scope, raw, &why)?,
        }
        Ok(())
    }

    #[inline]
    pub(super) fn forward(&mut self, scope: &mut Scope) -> Result<(), Error> {
        let Some(Head { timestamp, offset }) = self.head.take() else { return Ok(()) };
        (scope.stream_time, scope.timestamp) = (scope.stream_time.max(timestamp), timestamp);
        scope.origin = Some((self.topic, offset));
        scope.metrics.processed += 1;
        let result = self.source.forward(scope);
        scope.origin = None;
        result.map_err(|error| error.prefaced(self.place(scope, offset)))
    }

    fn place(&self, scope: &Scope, offset: i64) -> String {
        let topic = &scope.environment.blueprint.topics[self.topic];
        format!("at offset {offset} of {topic}-{}", scope.partition)
    }

    #[cold]
    fn reject(&self, scope: &mut Scope, raw: Raw, why: &str) -> Result<(), Error> {
        let why: String = why.chars().take(MAX_MESSAGE_CHARS).collect();
        let place = self.place(scope, raw.offset);
        let message = format!("the record {place} is undecodable: {}", why.escape_debug());
        let environment = scope.environment.clone();
        let blueprint = &environment.blueprint;
        if matches!(environment.on_undecodable, OnUndecodable::Stop) {
            return Err(Error::new(ErrorKind::Serialization, message));
        }
        tracing::warn!("{message}");
        scope.metrics.undecodable += 1;
        let is_global = blueprint
            .reader_of(self.topic)
            .is_some_and(|(part, _)| blueprint.parts[part].is_global);
        let OnUndecodable::DeadLetter(topic) = &environment.on_undecodable else { return Ok(()) };
        if is_global {
            return Ok(());
        }

        let own = raw.headers.iter().filter(|header| !header.name().starts_with(DEAD_LETTER));
        let mut headers: Headers = own.collect();
        let mut set =
            |name: &str, value: &[u8]| headers.push(format!("{DEAD_LETTER}{name}"), value);
        set("original-topic", blueprint.topics[self.topic].as_bytes());
        set("original-partition", &scope.partition.to_be_bytes());
        set("original-offset", &raw.offset.to_be_bytes());
        set("original-timestamp", &raw.timestamp.unwrap_or(-1).to_be_bytes());
        set("original-consumer-group", blueprint.application_id.as_bytes());
        set("exception-fqcn", b"klamm::Undecodable");
        set("exception-message", why.as_bytes());
        environment.output.borrow_mut().send(Outgoing {
            topic: blueprint.topic(topic).expect("the dead letters' topic is in the blueprint"),
            route: Route::ByKey { unpartitioned_bytes: 0 },
            key: raw.key.as_deref(),
            value: raw.value.as_deref(),
            timestamp: environment.wall_clock.get(),
            headers,
        })
    }
}
