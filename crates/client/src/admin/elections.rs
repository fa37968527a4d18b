//! Electing partitions' leaders.

use std::sync::Arc;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::elect_leaders::TopicPartitions;
use klamm_protocol::messages::{ElectLeadersRequest, ElectLeadersResponse};

use super::operation::{Answers, Fault, Operation, Response, Route, accepted, by_topic, fits};
use super::question::{Question, Reply};
use super::{Admin, Results};
use crate::{Error, TopicPartition};

/// How a leader is chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Election {
    /// The partition's first replica leads, if it is running and in sync.
    Preferred,
    /// A partition without a leader gets any running replica. This can lose acknowledged records.
    Unclean,
}

impl Admin {
    /// Elects leaders for these partitions. The value is `false` where none was needed: the
    /// preferred replica leads already or, in an unclean election, any does.
    ///
    /// # Cancel safety
    ///
    /// Cancelling stops further attempts, but any of the leaders may still change.
    pub async fn elect_leaders(
        &self,
        election: Election,
        partitions: impl IntoIterator<Item = impl Into<TopicPartition>>,
    ) -> Results<TopicPartition, bool> {
        self.perform(Elect(election), partitions.into_iter().map(Into::into).collect()).await
    }

    /// As [`elect_leaders`](Self::elect_leaders), for every partition. The results are in the
    /// order of partitions, and leave out those that needed no election.
    ///
    /// # Cancel safety
    ///
    /// Cancelling stops further attempts, but any leader may still change.
    pub async fn elect_all_leaders(
        &self,
        election: Election,
    ) -> Result<Results<TopicPartition, ()>, Error> {
        self.ask(ElectAll(election)).await
    }
}

impl Election {
    fn request(self, topics: Option<Vec<TopicPartitions>>, timeout_ms: i32) -> ElectLeadersRequest {
        let election_type = (self == Election::Unclean).into();
        ElectLeadersRequest { election_type, topic_partitions: topics, timeout_ms }
    }

    /// Version 0 has only preferred elections.
    fn min_version(self) -> i16 {
        (self == Election::Unclean).into()
    }
}

fn what(partition: &TopicPartition) -> String {
    format!("electing a leader for {partition}")
}

fn outcomes(response: ElectLeadersResponse) -> Answers<Elect> {
    accepted(response.error_code, None)?;
    let mut answers = Vec::new();
    for topic in response.replica_election_results {
        let name = Arc::<str>::from(topic.topic);
        answers.extend(topic.partition_result.into_iter().map(|p| {
            let elected = match p.error_code {
                ErrorCode::ELECTION_NOT_NEEDED => Ok(false),
                code => accepted(code, p.error_message).map(|()| true),
            };
            (TopicPartition::new(name.clone(), p.partition_id), elected)
        }));
    }
    Ok(answers)
}

struct Elect(Election);

impl Operation for Elect {
    type Item = TopicPartition;
    type Key = TopicPartition;
    type Output = bool;
    type Request = ElectLeadersRequest;

    fn key(partition: &TopicPartition) -> TopicPartition {
        partition.clone()
    }

    fn what(&self, partition: &TopicPartition) -> String {
        what(partition)
    }

    fn check(&self, partition: &TopicPartition) -> Result<(), &'static str> {
        fits(partition.topic())
    }

    fn route(&self, _: &TopicPartition) -> Route<'_> {
        Route::Controller
    }

    fn min_version(&self, _: &[&TopicPartition]) -> i16 {
        self.0.min_version()
    }

    fn request(&self, partitions: &[&TopicPartition], timeout_ms: i32) -> ElectLeadersRequest {
        let topic = |topic, partitions| TopicPartitions { topic, partitions };
        let topics = by_topic(partitions, |p| p, TopicPartition::partition, topic);
        self.0.request(Some(topics), timeout_ms)
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, _: &[&TopicPartition], response: Response<Self>) -> Answers<Self> {
        outcomes(response)
    }
}

struct ElectAll(Election);

impl Question for ElectAll {
    type Request = ElectLeadersRequest;
    type Answer = Results<TopicPartition, ()>;

    const ROUTE: Route<'static> = Route::Controller;

    fn what(&self) -> String {
        "electing leaders".to_owned()
    }

    fn min_version(&self) -> i16 {
        self.0.min_version()
    }

    fn request(&self, timeout_ms: i32) -> ElectLeadersRequest {
        self.0.request(None, timeout_ms)
    }

    fn throttle_time_ms(reply: &Reply<Self>) -> i32 {
        reply.throttle_time_ms
    }

    fn read(&self, reply: Reply<Self>) -> Result<Self::Answer, Fault> {
        let mut outcomes = outcomes(reply)?;
        outcomes.retain(|(_, elected)| !matches!(elected, Ok(false)));
        outcomes.sort_by(|a, b| a.0.cmp(&b.0));
        let results = outcomes.into_iter().map(|(partition, elected)| {
            let result = elected.map(drop).map_err(|fault| fault.about(what(&partition)));
            (partition, result)
        });
        Ok(Results(results.collect()))
    }
}
