//! Creating and deleting topics.

use std::collections::BTreeMap;
use std::fmt;

use klamm_protocol::Uuid;
use klamm_protocol::messages::create_topics::{
    CreatableReplicaAssignment, CreatableTopic, CreatableTopicConfig,
};
use klamm_protocol::messages::delete_topics::DeleteTopicState;
use klamm_protocol::messages::{CreateTopicsRequest, DeleteTopicsRequest};

use super::operation::{Answers, Operation, Response, Route, accepted, fits};
use super::{Admin, Results, owned};

/// A topic to create. What is not set takes the broker's default.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct NewTopic {
    name: String,
    partitions: Option<i32>,
    replication_factor: Option<i16>,
    assignments: Vec<Vec<i32>>,
    configs: BTreeMap<String, String>,
    validate_only: bool,
}

impl NewTopic {
    /// A topic of this name.
    pub fn new(name: impl AsRef<str>) -> NewTopic {
        NewTopic {
            name: name.as_ref().to_owned(),
            partitions: None,
            replication_factor: None,
            assignments: Vec::new(),
            configs: BTreeMap::new(),
            validate_only: false,
        }
    }

    /// How many partitions it has.
    pub fn partitions(self, partitions: i32) -> NewTopic {
        NewTopic { partitions: Some(partitions), ..self }
    }

    /// How many brokers hold each partition.
    pub fn replication_factor(self, replicas: i16) -> NewTopic {
        NewTopic { replication_factor: Some(replicas), ..self }
    }

    /// The ids of the brokers that hold each partition from 0 on, the preferred leader first.
    /// This takes the place of the two counts.
    pub fn assignments(
        self,
        assignments: impl IntoIterator<Item = impl IntoIterator<Item = i32>>,
    ) -> NewTopic {
        NewTopic { assignments: assignments.into_iter().map(Vec::from_iter).collect(), ..self }
    }

    /// Sets one of its configs, such as `cleanup.policy`.
    pub fn config(mut self, name: impl AsRef<str>, value: impl fmt::Display) -> NewTopic {
        self.configs.insert(name.as_ref().to_owned(), value.to_string());
        self
    }

    /// Whether only to ask if it could be created.
    pub fn validate_only(self, validate_only: bool) -> NewTopic {
        NewTopic { validate_only, ..self }
    }

    /// Its name.
    pub fn get_name(&self) -> &str {
        &self.name
    }

    /// How many partitions it has, if that was given as a count or by assignments.
    pub fn get_partitions(&self) -> Option<i32> {
        i32::try_from(self.assignments.len()).ok().filter(|&count| count > 0).or(self.partitions)
    }

    /// The configs that were set, in the order of their names.
    pub fn get_configs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.configs.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

/// What the cluster made of a [`NewTopic`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CreatedTopic {
    id: Option<Uuid>,
    partitions: Option<i32>,
    replication_factor: Option<i16>,
}

impl CreatedTopic {
    /// Its id, as Kafka's tools print it. There is none after a trial, or on an older cluster.
    pub fn id(&self) -> Option<String> {
        self.id.map(|id| id.to_string())
    }

    /// How many partitions it has, unless the client may not describe its configs.
    pub fn partitions(&self) -> Option<i32> {
        self.partitions
    }

    /// How many brokers hold each, unless the client may not describe its configs.
    pub fn replication_factor(&self) -> Option<i16> {
        self.replication_factor
    }
}

impl Admin {
    /// Creates topics. One that exists is refused with `TOPIC_ALREADY_EXISTS`.
    ///
    /// # Cancel safety
    ///
    /// Cancelling stops further attempts, but any of the topics may still be created.
    pub async fn create_topics(
        &self,
        topics: impl IntoIterator<Item = NewTopic>,
    ) -> Results<String, CreatedTopic> {
        self.perform(Create, Vec::from_iter(topics)).await
    }

    /// Deletes topics, with all their records.
    ///
    /// # Cancel safety
    ///
    /// Cancelling stops further attempts, but any of the topics may still be deleted.
    pub async fn delete_topics(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Results<String, ()> {
        self.perform(Delete, owned(names)).await
    }
}

struct Create;

impl Operation for Create {
    type Item = NewTopic;
    type Key = String;
    type Output = CreatedTopic;
    type Request = CreateTopicsRequest;

    fn key(topic: &NewTopic) -> String {
        topic.name.clone()
    }

    fn what(&self, name: &String) -> String {
        format!("creating topic {name:?}")
    }

    fn check(&self, topic: &NewTopic) -> Result<(), &'static str> {
        topic.configs.iter().try_for_each(|(name, value)| fits(name).and(fits(value)))?;
        fits(&topic.name)
    }

    fn route(&self, _: &NewTopic) -> Route<'_> {
        Route::Controller
    }

    fn switch(topic: &NewTopic) -> bool {
        topic.validate_only
    }

    fn request(&self, topics: &[&NewTopic], timeout_ms: i32) -> CreateTopicsRequest {
        let assignment = |(partition_index, broker_ids)| CreatableReplicaAssignment {
            partition_index,
            broker_ids,
        };
        let config = |(name, value)| CreatableTopicConfig { name, value: Some(value) };
        let wire = |topic: &&NewTopic| CreatableTopic {
            name: topic.name.clone(),
            num_partitions: topic.partitions.unwrap_or(-1),
            replication_factor: topic.replication_factor.unwrap_or(-1),
            assignments: (0..).zip(topic.assignments.clone()).map(assignment).collect(),
            configs: topic.configs.clone().into_iter().map(config).collect(),
        };
        let validate_only = topics[0].validate_only;
        CreateTopicsRequest { topics: topics.iter().map(wire).collect(), timeout_ms, validate_only }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, asked: &[&NewTopic], response: Response<Self>) -> Answers<Self> {
        let answers = response.topics.into_iter().map(|topic| {
            let created = CreatedTopic {
                id: Some(topic.topic_id).filter(|&id| id != Uuid::ZERO && !asked[0].validate_only),
                partitions: Some(topic.num_partitions).filter(|&count| count > 0),
                replication_factor: Some(topic.replication_factor).filter(|&count| count > 0),
            };
            (topic.name, accepted(topic.error_code, topic.error_message).map(|()| created))
        });
        Ok(answers.collect())
    }
}

struct Delete;

impl Operation for Delete {
    type Item = String;
    type Key = String;
    type Output = ();
    type Request = DeleteTopicsRequest;

    fn key(name: &String) -> String {
        name.clone()
    }

    fn what(&self, name: &String) -> String {
        format!("deleting topic {name:?}")
    }

    fn check(&self, name: &String) -> Result<(), &'static str> {
        fits(name)
    }

    fn route(&self, _: &String) -> Route<'_> {
        Route::Controller
    }

    fn request(&self, names: &[&String], timeout_ms: i32) -> DeleteTopicsRequest {
        let state = |name| DeleteTopicState { name: Some(name), topic_id: Uuid::ZERO };
        let topics = owned(names).into_iter().map(state).collect();
        DeleteTopicsRequest { topics, topic_names: owned(names), timeout_ms }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, _: &[&String], response: Response<Self>) -> Answers<Self> {
        let topics = response.responses.into_iter();
        Ok(topics
            .filter_map(|t| Some((t.name?, accepted(t.error_code, t.error_message))))
            .collect())
    }
}
