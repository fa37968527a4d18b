use bytes::Bytes;

use super::Offset;
use super::fetch::Position;
use crate::{Headers, TopicPartition};

/// Who set a record's timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TimestampType {
    /// Its producer.
    CreateTime,
    /// The broker, as it stored the record.
    LogAppendTime,
}

/// A record that a consumer has received.
///
/// Raw keys and values, and all headers, are views into the buffer that they were fetched in, and
/// keep all of it in memory. [`detach`](Self::detach) a record that is to be kept for long.
#[derive(Clone, Debug)]
pub struct ConsumerRecord<K = Bytes, V = Bytes> {
    pub(super) partition: TopicPartition,
    pub(super) offset: i64,
    /// Where reading resumes after it.
    pub(super) next: Position,
    /// Negative if it has none.
    pub(super) timestamp: i64,
    pub(super) timestamp_type: TimestampType,
    pub(super) key: Option<K>,
    pub(super) value: Option<V>,
    pub(super) headers: Headers,
}

impl<K, V> ConsumerRecord<K, V> {
    /// The topic that it came from.
    pub fn topic(&self) -> &str {
        self.partition.topic()
    }

    /// The number of the partition that it came from.
    pub fn partition(&self) -> i32 {
        self.partition.partition
    }

    /// Both of those.
    pub fn topic_partition(&self) -> &TopicPartition {
        &self.partition
    }

    /// Its place in the partition.
    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// What to commit or store once it has been handled. That is more than one past
    /// [`offset`](Self::offset) if what follows holds nothing to read, such as a transaction's marker.
    pub fn next_offset(&self) -> Offset {
        self.next.into()
    }

    /// The epoch of the leader that stored it.
    pub fn leader_epoch(&self) -> Option<i32> {
        self.next.epoch.map(|epoch| epoch.0)
    }

    /// Its time, in milliseconds since 1970.
    pub fn timestamp(&self) -> Option<i64> {
        (self.timestamp >= 0).then_some(self.timestamp)
    }

    /// Who set that time.
    pub fn timestamp_type(&self) -> TimestampType {
        self.timestamp_type
    }

    /// Its key, unless that is null.
    pub fn key(&self) -> Option<&K> {
        self.key.as_ref()
    }

    /// Its value, unless that is null, as a tombstone's is.
    pub fn value(&self) -> Option<&V> {
        self.value.as_ref()
    }

    /// Its headers.
    pub fn headers(&self) -> &Headers {
        &self.headers
    }

    /// Its headers, to change.
    pub fn headers_mut(&mut self) -> &mut Headers {
        &mut self.headers
    }

    /// Its key, to change or take.
    pub fn key_mut(&mut self) -> &mut Option<K> {
        &mut self.key
    }

    /// Its value, to change or take.
    pub fn value_mut(&mut self) -> &mut Option<V> {
        &mut self.value
    }

    /// The same record with another key and value.
    #[inline]
    pub fn with_key_value<L, W>(&self, key: Option<L>, value: Option<W>) -> ConsumerRecord<L, W> {
        let ConsumerRecord { offset, next, timestamp, timestamp_type, .. } = *self;
        let (partition, headers) = (self.partition.clone(), self.headers.clone());
        ConsumerRecord { partition, offset, next, timestamp, timestamp_type, key, value, headers }
    }

    /// Its key and its value.
    pub fn into_key_value(self) -> (Option<K>, Option<V>) {
        (self.key, self.value)
    }
}

impl ConsumerRecord {
    /// A copy that holds only its own bytes.
    #[must_use]
    pub fn detach(&self) -> ConsumerRecord {
        let copy = |bytes: &Option<Bytes>| bytes.as_deref().map(Bytes::copy_from_slice);
        let headers = self.headers.iter().collect();
        ConsumerRecord { headers, ..self.with_key_value(copy(&self.key), copy(&self.value)) }
    }
}
