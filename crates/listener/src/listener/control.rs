use std::fmt;
use std::sync::Arc;

use klamm_client::{Error, ErrorKind, TopicPartition};

use super::running::Container;
use crate::seek::Seek;

/// Seeks, pauses and resumes the partitions of a listener, whichever of its consumers has them.
/// Cheap to clone.
///
/// A handler takes it as an argument. So does the [hook](super::Listener::on_assigned) for new
/// partitions, and the [registry](super::Registry::control) gives one too.
///
/// After a seek no more handlers start at the old place, and what was pending there is forgotten.
/// Those that run get the [`drain_timeout`](super::Listener::drain_timeout) to finish before the first
/// one starts at the new place. That place is committed, even if the listener stops at once. A seek
/// fails with [`ErrorKind::NotAssigned`] unless the listener has that partition.
#[derive(Clone)]
pub struct Control(pub(super) Arc<Container>);

impl Control {
    /// The partitions that the listener has now, in order.
    pub fn assignment(&self) -> Vec<TopicPartition> {
        self.0.lanes().iter().map(|lane| lane.partition.clone()).collect()
    }

    /// Goes on at `offset`, or at the first record after it. This is also the way past a record at
    /// which a partition has stopped.
    pub fn seek(&self, partition: impl Into<TopicPartition>, offset: i64) -> Result<(), Error> {
        let partition = partition.into();
        if offset < 0 {
            let message = format!("cannot seek {partition} to the negative offset {offset}");
            return Err(Error::new(ErrorKind::Usage, message));
        }
        self.0.seek(&partition, Seek::Offset(offset))
    }

    /// Goes on at the oldest record.
    pub fn seek_to_beginning(&self, partition: impl Into<TopicPartition>) -> Result<(), Error> {
        self.0.seek(&partition.into(), Seek::Beginning)
    }

    /// Goes on past the newest record. The end is looked up in the background.
    pub fn seek_to_end(&self, partition: impl Into<TopicPartition>) -> Result<(), Error> {
        self.0.seek(&partition.into(), Seek::End)
    }

    /// Goes on at the first record whose timestamp is at least this, in milliseconds since 1970, or
    /// at the end if there is none.
    pub fn seek_to_time(
        &self,
        partition: impl Into<TopicPartition>,
        timestamp: i64,
    ) -> Result<(), Error> {
        self.0.seek(&partition.into(), Seek::Time(timestamp))
    }

    /// Starts no more handlers for this partition until it is resumed. That holds across rebalances,
    /// and for a partition that the listener does not have yet.
    pub fn pause(&self, partition: impl Into<TopicPartition>) {
        self.0.set_partition_paused(partition.into(), true);
    }

    /// Ends its pause, and tries afresh the record at which it has stopped, if it has.
    pub fn resume(&self, partition: impl Into<TopicPartition>) {
        self.0.set_partition_paused(partition.into(), false);
    }
}

impl fmt::Debug for Control {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Control").field(&self.0.plan.id).finish()
    }
}
