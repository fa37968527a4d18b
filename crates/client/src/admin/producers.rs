//! What partitions know of their producers, and ending a transaction that hangs in one.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::describe_producers::TopicRequest;
use klamm_protocol::messages::write_txn_markers::{WritableTxnMarker, WritableTxnMarkerTopic};
use klamm_protocol::messages::{DescribeProducersRequest, WriteTxnMarkersRequest};

use super::operation::{Answers, Fault, Operation, Response, Route, accepted, by_topic, fits};
use super::{Admin, Results};
use crate::{Error, ErrorKind, TopicPartition};

/// An idempotent or transactional producer, as one partition remembers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProducerState {
    id: i64,
    epoch: i16,
    last_sequence: Option<i32>,
    last_timestamp: Option<i64>,
    coordinator_epoch: Option<i32>,
    transaction_start_offset: Option<i64>,
}

impl ProducerState {
    /// Its producer id.
    pub fn id(&self) -> i64 {
        self.id
    }

    /// Its epoch.
    pub fn epoch(&self) -> i16 {
        self.epoch
    }

    /// The sequence number of its last record, if it has written any in this epoch.
    pub fn last_sequence(&self) -> Option<i32> {
        self.last_sequence
    }

    /// The time of its last record or marker, in milliseconds since 1970.
    pub fn last_timestamp(&self) -> Option<i64> {
        self.last_timestamp
    }

    /// The epoch of the coordinator that last ended a transaction of its here, if one has.
    pub fn coordinator_epoch(&self) -> Option<i32> {
        self.coordinator_epoch
    }

    /// Where its open transaction starts, if it has one here.
    pub fn transaction_start_offset(&self) -> Option<i64> {
        self.transaction_start_offset
    }
}

impl Admin {
    /// The producers that each partition's leader remembers, in the order of their ids. Needs
    /// Kafka 2.8.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn describe_producers(
        &self,
        partitions: impl IntoIterator<Item = impl Into<TopicPartition>>,
    ) -> Results<TopicPartition, Vec<ProducerState>> {
        self.perform(Describe(None), partitions.into_iter().map(Into::into).collect()).await
    }

    /// As [`describe_producers`](Self::describe_producers), for the replicas on one broker.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn describe_producers_on(
        &self,
        broker: i32,
        partitions: impl IntoIterator<Item = impl Into<TopicPartition>>,
    ) -> Results<TopicPartition, Vec<ProducerState>> {
        self.perform(Describe(Some(broker)), partitions.into_iter().map(Into::into).collect()).await
    }

    /// Aborts a producer's transaction in one partition, behind its coordinator's back. The epochs
    /// are those of its [`ProducerState`], with 0 for a coordinator's that is not known.
    ///
    /// It is for a transaction that hangs, which no coordinator knows of. One that is alive could
    /// then commit in its other partitions only: [fence](Self::fence_producers) its producer instead.
    ///
    /// # Cancel safety
    ///
    /// Cancelling stops further attempts, but the transaction may still be aborted.
    pub async fn abort_transaction(
        &self,
        partition: impl Into<TopicPartition>,
        producer_id: i64,
        producer_epoch: i16,
        coordinator_epoch: i32,
    ) -> Result<(), Error> {
        let abort = Abort { producer_id, producer_epoch, coordinator_epoch };
        self.perform(abort, vec![partition.into()]).await.0.remove(0).1
    }
}

/// With the broker to ask in place of the leader.
struct Describe(Option<i32>);

impl Operation for Describe {
    type Item = TopicPartition;
    type Key = TopicPartition;
    type Output = Vec<ProducerState>;
    type Request = DescribeProducersRequest;

    fn key(partition: &TopicPartition) -> TopicPartition {
        partition.clone()
    }

    fn what(&self, partition: &TopicPartition) -> String {
        format!("describing the producers of {partition}")
    }

    fn check(&self, partition: &TopicPartition) -> Result<(), &'static str> {
        fits(partition.topic())
    }

    fn route<'a>(&self, partition: &'a TopicPartition) -> Route<'a> {
        self.0.map_or(Route::Leader(partition), Route::Broker)
    }

    fn request(&self, items: &[&TopicPartition], _: i32) -> DescribeProducersRequest {
        let topic = |name, partition_indexes| TopicRequest { name, partition_indexes };
        DescribeProducersRequest {
            topics: by_topic(items, |p| p, TopicPartition::partition, topic),
        }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, _: &[&TopicPartition], response: Response<Self>) -> Answers<Self> {
        let mut answers = Vec::new();
        for topic in response.topics {
            for one in topic.partitions {
                let partition = TopicPartition::new(&*topic.name, one.partition_index);
                let mut all = Vec::from_iter(one.active_producers.iter().map(|it| ProducerState {
                    id: it.producer_id,
                    epoch: it.producer_epoch as i16,
                    last_sequence: Some(it.last_sequence).filter(|&sequence| sequence >= 0),
                    last_timestamp: Some(it.last_timestamp).filter(|&time| time >= 0),
                    coordinator_epoch: Some(it.coordinator_epoch).filter(|&epoch| epoch >= 0),
                    transaction_start_offset: Some(it.current_txn_start_offset).filter(|&o| o >= 0),
                }));
                all.sort_unstable_by_key(ProducerState::id);
                let answer = match (self.0, one.error_code) {
                    // Asking that broker again would not help.
                    (Some(broker), ErrorCode::NOT_LEADER_OR_FOLLOWER) => {
                        let message = format!("broker {broker} has no replica of {partition}");
                        Err(Fault::Other(Error::new(ErrorKind::Usage, message)))
                    }
                    (_, code) => accepted(code, one.error_message).map(|()| all),
                };
                answers.push((partition, answer));
            }
        }
        Ok(answers)
    }
}

struct Abort {
    producer_id: i64,
    producer_epoch: i16,
    coordinator_epoch: i32,
}

impl Operation for Abort {
    type Item = TopicPartition;
    type Key = TopicPartition;
    type Output = ();
    type Request = WriteTxnMarkersRequest;

    fn key(partition: &TopicPartition) -> TopicPartition {
        partition.clone()
    }

    fn what(&self, partition: &TopicPartition) -> String {
        format!("aborting the transaction of producer {} in {partition}", self.producer_id)
    }

    fn check(&self, partition: &TopicPartition) -> Result<(), &'static str> {
        match self.producer_id < 0 || self.producer_epoch < 0 {
            true => Err("the producer's id or epoch is negative"),
            false => fits(partition.topic()),
        }
    }

    fn route<'a>(&self, partition: &'a TopicPartition) -> Route<'a> {
        Route::Leader(partition)
    }

    fn request(&self, items: &[&TopicPartition], _: i32) -> WriteTxnMarkersRequest {
        let Abort { producer_id, producer_epoch, coordinator_epoch } = *self;
        let topic = |name, partition_indexes| WritableTxnMarkerTopic { name, partition_indexes };
        let marker = WritableTxnMarker {
            producer_id,
            producer_epoch,
            coordinator_epoch,
            transaction_result: false,
            topics: by_topic(items, |p| p, TopicPartition::partition, topic),
            ..Default::default()
        };
        WriteTxnMarkersRequest { markers: vec![marker] }
    }

    fn throttle_time_ms(_: &Response<Self>) -> i32 {
        0
    }

    fn read(&self, _: &[&TopicPartition], response: Response<Self>) -> Answers<Self> {
        let topics = response.markers.iter().flat_map(|marker| &marker.topics);
        let answers = topics.flat_map(|topic| {
            topic.partitions.iter().map(|one| {
                let partition = TopicPartition::new(&*topic.name, one.partition_index);
                (partition, accepted(one.error_code, None))
            })
        });
        Ok(answers.collect())
    }
}
