//! Asking the coordinator about a `transactional.id`, and fencing its producer.

use std::time::Duration;

use klamm_protocol::messages::{DescribeTransactionsRequest, InitProducerIdRequest};

use super::operation::{Answers, Operation, Response, Route, accepted, fits};
use super::{Admin, Results, TransactionState, owned};
use crate::{BrokerMetadata, TopicPartition};

/// What its coordinator knows of a `transactional.id`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TransactionDescription {
    coordinator: Option<i32>,
    state: TransactionState,
    producer_id: i64,
    producer_epoch: i16,
    timeout: Duration,
    start_timestamp: Option<i64>,
    partitions: Vec<TopicPartition>,
}

impl TransactionDescription {
    /// The broker that coordinates it, unless that was missing from the cluster's list.
    pub fn coordinator(&self) -> Option<i32> {
        self.coordinator
    }

    /// Where its last transaction stands.
    pub fn state(&self) -> TransactionState {
        self.state
    }

    /// The id under which its producer writes.
    pub fn producer_id(&self) -> i64 {
        self.producer_id
    }

    /// Its producer's epoch.
    pub fn producer_epoch(&self) -> i16 {
        self.producer_epoch
    }

    /// Its producer's `transaction.timeout.ms`.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// When its last transaction began, in milliseconds since 1970, if its producer has had one.
    pub fn start_timestamp(&self) -> Option<i64> {
        self.start_timestamp
    }

    /// The partitions in which its transaction has yet to end, in order.
    pub fn partitions(&self) -> &[TopicPartition] {
        &self.partitions
    }
}

impl Admin {
    /// Describes transactional ids. One that is unknown is refused with
    /// `TRANSACTIONAL_ID_NOT_FOUND`. Needs Kafka 3.0.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn describe_transactions(
        &self,
        ids: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Results<String, TransactionDescription> {
        self.perform(Describe, owned(ids)).await
    }

    /// Fences the producers of these transactional ids for good, and aborts what they have open.
    ///
    /// # Cancel safety
    ///
    /// Cancelling stops further attempts, but any of the producers may still be fenced.
    pub async fn fence_producers(
        &self,
        ids: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Results<String, ()> {
        self.perform(Fence, owned(ids)).await
    }
}

fn check_id(id: &str) -> Result<(), &'static str> {
    if id.is_empty() { Err("the id is empty") } else { fits(id) }
}

struct Describe;

impl Operation for Describe {
    type Item = String;
    type Key = String;
    type Output = TransactionDescription;
    type Request = DescribeTransactionsRequest;

    const NAMES_BROKER: bool = true;

    fn key(id: &String) -> String {
        id.clone()
    }

    fn what(&self, id: &String) -> String {
        format!("describing transactional.id {id:?}")
    }

    fn check(&self, id: &String) -> Result<(), &'static str> {
        check_id(id)
    }

    fn route<'a>(&self, id: &'a String) -> Route<'a> {
        Route::TransactionCoordinator(id)
    }

    fn request(&self, ids: &[&String], _: i32) -> DescribeTransactionsRequest {
        DescribeTransactionsRequest { transactional_ids: owned(ids) }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, _: &[&String], response: Response<Self>) -> Answers<Self> {
        let answers = response.transaction_states.into_iter().map(|one| {
            let mut partitions = Vec::from_iter(one.topics.iter().flat_map(|topic| {
                topic.partitions.iter().map(|&number| TopicPartition::new(&*topic.topic, number))
            }));
            partitions.sort_unstable();
            let description = TransactionDescription {
                coordinator: None,
                state: TransactionState::from_wire(&one.transaction_state),
                producer_id: one.producer_id,
                producer_epoch: one.producer_epoch,
                timeout: Duration::from_millis(one.transaction_timeout_ms.max(0) as u64),
                start_timestamp: Some(one.transaction_start_time_ms).filter(|&time| time >= 0),
                partitions,
            };
            (one.transactional_id, accepted(one.error_code, None).map(|()| description))
        });
        Ok(answers.collect())
    }

    fn name_broker(description: &mut TransactionDescription, broker: &BrokerMetadata) {
        description.coordinator = Some(broker.id());
    }
}

struct Fence;

impl Operation for Fence {
    type Item = String;
    type Key = String;
    type Output = ();
    type Request = InitProducerIdRequest;

    const ONE_AT_A_TIME: bool = true;

    fn key(id: &String) -> String {
        id.clone()
    }

    fn what(&self, id: &String) -> String {
        format!("fencing the producer of transactional.id {id:?}")
    }

    fn check(&self, id: &String) -> Result<(), &'static str> {
        check_id(id)
    }

    fn route<'a>(&self, id: &'a String) -> Route<'a> {
        Route::TransactionCoordinator(id)
    }

    /// No transaction will have this timeout, but Kafka also waits that long for its own write.
    fn request(&self, ids: &[&String], timeout_ms: i32) -> InitProducerIdRequest {
        InitProducerIdRequest {
            transactional_id: Some(ids[0].clone()),
            transaction_timeout_ms: timeout_ms.clamp(1, 60_000),
            ..Default::default()
        }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, ids: &[&String], response: Response<Self>) -> Answers<Self> {
        Ok(vec![(ids[0].clone(), accepted(response.error_code, None))])
    }
}
