use std::sync::Arc;

use bytes::Bytes;
use klamm_protocol::LeaderEpoch;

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

/// What a batch's records have in common. Sharing it keeps a raw record to 128 bytes, which is the
/// most that is moved without a call to `memcpy`.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub(super) partition: TopicPartition,
    pub(super) epoch: Option<LeaderEpoch>,
    pub(super) timestamp_type: TimestampType,
}

/// A record that a consumer has received.
///
/// Raw keys and values, and all headers, are views into the buffer that they were fetched in, and
/// keep all of it in memory. [`detach`](Self::detach) a record that is to be kept for long.
#[derive(Clone, Debug)]
pub struct ConsumerRecord<K = Bytes, V = Bytes> {
    pub(super) origin: Arc<Origin>,
    pub(super) offset: i64,
    /// Where reading resumes after it.
    pub(super) next: i64,
    /// Negative if it has none.
    pub(super) timestamp: i64,
    pub(super) key: Option<K>,
    pub(super) value: Option<V>,
    pub(super) headers: Headers,
}

const _: () = assert!(size_of::<ConsumerRecord>() <= 128);

impl<K, V> ConsumerRecord<K, V> {
    /// The topic that it came from.
    pub fn topic(&self) -> &str {
        self.origin.partition.topic()
    }

    /// The number of the partition that it came from.
    pub fn partition(&self) -> i32 {
        self.origin.partition.partition
    }

    /// Both of those.
    pub fn topic_partition(&self) -> &TopicPartition {
        &self.origin.partition
    }

    /// Its place in the partition.
    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// What to commit or store once it has been handled. That is more than one past
    /// [`offset`](Self::offset) if what follows holds nothing to read, such as a transaction's marker.
    pub fn next_offset(&self) -> Offset {
        Position { offset: self.next, epoch: self.origin.epoch }.into()
    }

    /// The epoch of the leader that stored it.
    pub fn leader_epoch(&self) -> Option<i32> {
        self.origin.epoch.map(|epoch| epoch.0)
    }

    /// Its time, in milliseconds since 1970.
    pub fn timestamp(&self) -> Option<i64> {
        (self.timestamp >= 0).then_some(self.timestamp)
    }

    /// Who set that time.
    pub fn timestamp_type(&self) -> TimestampType {
        self.origin.timestamp_type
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
    #[must_use]
    pub fn with_key_value<L, W>(&self, key: Option<L>, value: Option<W>) -> ConsumerRecord<L, W> {
        let ConsumerRecord { offset, next, timestamp, .. } = *self;
        let (origin, headers) = (self.origin.clone(), self.headers.clone());
        ConsumerRecord { origin, offset, next, timestamp, key, value, headers }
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
