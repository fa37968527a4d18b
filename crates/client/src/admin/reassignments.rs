//! Moving partitions between brokers.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_protocol::messages::alter_partition_reassignments::{
    ReassignablePartition, ReassignableTopic,
};
use klamm_protocol::messages::{
    AlterPartitionReassignmentsRequest, ListPartitionReassignmentsRequest,
};

use super::operation::{Answers, Fault, Operation, Response, Route, accepted, by_topic, fits};
use super::question::{Question, Reply};
use super::{Admin, Results};
use crate::{Error, TopicPartition};

/// A move of one partition to start, or to cancel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct NewReassignment {
    partition: TopicPartition,
    /// None cancels.
    replicas: Option<Vec<i32>>,
    keeps_replication_factor: bool,
}

impl NewReassignment {
    /// Moves a partition to the brokers of these ids, the preferred leader first. That replaces
    /// any move of it that is under way.
    pub fn start(
        partition: impl Into<TopicPartition>,
        replicas: impl IntoIterator<Item = i32>,
    ) -> NewReassignment {
        let replicas = Some(Vec::from_iter(replicas));
        NewReassignment { replicas, ..NewReassignment::cancel(partition) }
    }

    /// Leaves a moving partition with the replicas that it had. One that is not moving is refused
    /// with `NO_REASSIGNMENT_IN_PROGRESS`.
    pub fn cancel(partition: impl Into<TopicPartition>) -> NewReassignment {
        let partition = partition.into();
        NewReassignment { partition, replicas: None, keeps_replication_factor: false }
    }

    /// Whether to have it refused if it changes the number of replicas. Needs Kafka 4.1.
    pub fn keep_replication_factor(self, keep: bool) -> NewReassignment {
        NewReassignment { keeps_replication_factor: keep, ..self }
    }
}

/// A partition's move that is under way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reassignment {
    replicas: Vec<i32>,
    adding_replicas: Vec<i32>,
    removing_replicas: Vec<i32>,
}

impl Reassignment {
    /// The brokers that hold it for now: those that come and those that go included.
    pub fn replicas(&self) -> &[i32] {
        &self.replicas
    }

    /// The brokers that are getting a copy.
    pub fn adding_replicas(&self) -> &[i32] {
        &self.adding_replicas
    }

    /// The brokers that lose theirs when the move ends.
    pub fn removing_replicas(&self) -> &[i32] {
        &self.removing_replicas
    }
}

impl Admin {
    /// Starts or cancels moves of partitions. It does not wait for them to end:
    /// [`list_reassignments`](Self::list_reassignments) shows those that have not.
    ///
    /// # Cancel safety
    ///
    /// Cancelling the call stops further attempts, but any of the changes may still be made.
    pub async fn alter_reassignments(
        &self,
        changes: impl IntoIterator<Item = NewReassignment>,
    ) -> Results<TopicPartition, ()> {
        self.perform(Alter, Vec::from_iter(changes)).await
    }

    /// Every move that is under way.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn list_reassignments(
        &self,
    ) -> Result<BTreeMap<TopicPartition, Reassignment>, Error> {
        self.ask(List).await
    }
}

struct Alter;

impl Operation for Alter {
    type Item = NewReassignment;
    type Key = TopicPartition;
    type Output = ();
    type Request = AlterPartitionReassignmentsRequest;

    fn key(change: &NewReassignment) -> TopicPartition {
        change.partition.clone()
    }

    fn what(&self, partition: &TopicPartition) -> String {
        format!("reassigning {partition}")
    }

    fn check(&self, change: &NewReassignment) -> Result<(), &'static str> {
        if change.replicas.as_ref().is_some_and(Vec::is_empty) {
            return Err("it needs at least one replica");
        }
        fits(change.partition.topic())
    }

    fn route(&self, _: &NewReassignment) -> Route<'_> {
        Route::Controller
    }

    fn switch(change: &NewReassignment) -> bool {
        change.keeps_replication_factor
    }

    fn min_version(&self, changes: &[&NewReassignment]) -> i16 {
        changes[0].keeps_replication_factor.into()
    }

    fn request(&self, changes: &[&NewReassignment], timeout_ms: i32) -> Self::Request {
        let entry = |change: &NewReassignment| ReassignablePartition {
            partition_index: change.partition.partition,
            replicas: change.replicas.clone(),
        };
        let topic = |name, partitions| ReassignableTopic { name, partitions };
        AlterPartitionReassignmentsRequest {
            timeout_ms,
            allow_replication_factor_change: !changes[0].keeps_replication_factor,
            topics: by_topic(changes, |change| &change.partition, entry, topic),
        }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, _: &[&NewReassignment], response: Response<Self>) -> Answers<Self> {
        accepted(response.error_code, response.error_message)?;
        let mut answers = Vec::new();
        for topic in response.responses {
            let name = Arc::<str>::from(topic.name);
            answers.extend(topic.partitions.into_iter().map(|p| {
                let partition = TopicPartition::new(name.clone(), p.partition_index);
                (partition, accepted(p.error_code, p.error_message))
            }));
        }
        Ok(answers)
    }
}

struct List;

impl Question for List {
    type Request = ListPartitionReassignmentsRequest;
    type Answer = BTreeMap<TopicPartition, Reassignment>;

    const ROUTE: Route<'static> = Route::Controller;

    fn what(&self) -> String {
        "listing reassignments".to_owned()
    }

    fn request(&self, timeout_ms: i32) -> ListPartitionReassignmentsRequest {
        ListPartitionReassignmentsRequest { timeout_ms, topics: None }
    }

    fn throttle_time_ms(reply: &Reply<Self>) -> i32 {
        reply.throttle_time_ms
    }

    fn read(&self, reply: Reply<Self>) -> Result<Self::Answer, Fault> {
        accepted(reply.error_code, reply.error_message)?;
        let mut moves = BTreeMap::new();
        for topic in reply.topics {
            let name = Arc::<str>::from(topic.name);
            moves.extend(topic.partitions.into_iter().map(|p| {
                let reassignment = Reassignment {
                    replicas: p.replicas,
                    adding_replicas: p.adding_replicas,
                    removing_replicas: p.removing_replicas,
                };
                (TopicPartition::new(name.clone(), p.partition_index), reassignment)
            }));
        }
        Ok(moves)
    }
}
