use klamm_protocol::messages::CreatePartitionsRequest;
use klamm_protocol::messages::create_partitions::{
    CreatePartitionsAssignment, CreatePartitionsTopic,
};

use super::operation::{Answers, Operation, Response, Route, accepted, fits};
use super::{Admin, Results};

/// More partitions for a topic.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct NewPartitions {
    topic: String,
    total: i32,
    assignments: Option<Vec<Vec<i32>>>,
    validate_only: bool,
}

impl NewPartitions {
    /// The topic is to have `total` partitions, those that it has included.
    pub fn new(topic: impl AsRef<str>, total: i32) -> NewPartitions {
        let topic = topic.as_ref().to_owned();
        NewPartitions { topic, total, assignments: None, validate_only: false }
    }

    /// The ids of the brokers that hold each new partition, the preferred leader first.
    pub fn assignments(
        self,
        assignments: impl IntoIterator<Item = impl IntoIterator<Item = i32>>,
    ) -> NewPartitions {
        let assignments = Some(assignments.into_iter().map(Vec::from_iter).collect());
        NewPartitions { assignments, ..self }
    }

    /// Whether only to ask if they could be created.
    pub fn validate_only(self, validate_only: bool) -> NewPartitions {
        NewPartitions { validate_only, ..self }
    }
}

impl Admin {
    /// Adds partitions to topics. Records stay where they are, while most keys move elsewhere.
    ///
    /// # Cancel safety
    ///
    /// Cancelling stops further attempts, but any of the topics may still grow.
    pub async fn create_partitions(
        &self,
        topics: impl IntoIterator<Item = NewPartitions>,
    ) -> Results<String, ()> {
        self.perform(Create, Vec::from_iter(topics)).await
    }
}

struct Create;

impl Operation for Create {
    type Item = NewPartitions;
    type Key = String;
    type Output = ();
    type Request = CreatePartitionsRequest;

    fn key(new: &NewPartitions) -> String {
        new.topic.clone()
    }

    fn what(&self, topic: &String) -> String {
        format!("adding partitions to topic {topic:?}")
    }

    fn check(&self, new: &NewPartitions) -> Result<(), &'static str> {
        fits(&new.topic)
    }

    fn route(&self, _: &NewPartitions) -> Route<'_> {
        Route::Controller
    }

    fn switch(new: &NewPartitions) -> bool {
        new.validate_only
    }

    fn request(&self, items: &[&NewPartitions], timeout_ms: i32) -> CreatePartitionsRequest {
        let assignment = |broker_ids| CreatePartitionsAssignment { broker_ids };
        let topics = items.iter().map(|new| CreatePartitionsTopic {
            name: new.topic.clone(),
            count: new.total,
            assignments: new.assignments.clone().map(|a| a.into_iter().map(assignment).collect()),
        });
        let validate_only = items[0].validate_only;
        CreatePartitionsRequest { topics: topics.collect(), timeout_ms, validate_only }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, _: &[&NewPartitions], response: Response<Self>) -> Answers<Self> {
        let topics = response.results.into_iter();
        Ok(topics.map(|t| (t.name, accepted(t.error_code, t.error_message))).collect())
    }
}
