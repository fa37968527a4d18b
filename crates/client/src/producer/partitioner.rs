use super::Record;
use crate::{BoxError, Cluster, TopicMetadata};

/// Chooses the partition of each record that names none. It runs on the thread that sends.
///
/// `K` and `V` are what the serializers take.
pub trait Partitioner<K: ?Sized, V: ?Sized>: Send + Sync + 'static {
    /// One of the topic's partitions, or `None` to leave the choice to the built-in partitioner.
    /// It is asked once for each record. An error fails that record.
    fn partition(&self, context: &PartitionContext<'_, K, V>) -> Result<Option<i32>, BoxError>;

    /// Hears that a partition's batch is full, so that its next record starts another.
    fn on_batch_full(&self, topic: &str, partition: i32) {
        let _ = (topic, partition);
    }

    /// Called once, when the producer has been closed or dropped.
    fn close(&self) {}
}

/// What a [`Partitioner`] knows.
#[derive(Debug)]
pub struct PartitionContext<'a, K: ?Sized, V: ?Sized> {
    pub(super) record: &'a Record<'a, K, V>,
    pub(super) key_bytes: Option<&'a [u8]>,
    pub(super) value_bytes: Option<&'a [u8]>,
    pub(super) topic: &'a TopicMetadata,
    pub(super) cluster: &'a Cluster,
}

impl<'a, K: ?Sized, V: ?Sized> PartitionContext<'a, K, V> {
    /// The record, as the interceptors and serializers left it.
    pub fn record(&self) -> &'a Record<'a, K, V> {
        self.record
    }

    /// The key, unless it is null.
    pub fn key(&self) -> Option<&'a K> {
        self.record.get_key()
    }

    /// The value, unless it is null.
    pub fn value(&self) -> Option<&'a V> {
        self.record.get_value()
    }

    /// The serialized key, unless it is null.
    pub fn key_bytes(&self) -> Option<&'a [u8]> {
        self.key_bytes
    }

    /// The serialized value, unless it is null.
    pub fn value_bytes(&self) -> Option<&'a [u8]> {
        self.value_bytes
    }

    /// The record's topic, with its partitions and their leaders.
    pub fn topic(&self) -> &'a TopicMetadata {
        self.topic
    }

    /// How many partitions the topic has: at least one.
    pub fn partition_count(&self) -> i32 {
        self.topic.partitions().len() as i32
    }

    /// The brokers, and the topics that the client uses.
    pub fn cluster(&self) -> &'a Cluster {
        self.cluster
    }
}
