//! ElectLeaders.

use klamm_protocol::messages::elect_leaders::{PartitionResult, ReplicaElectionResult};
use klamm_protocol::messages::{ElectLeadersRequest, ElectLeadersResponse};
use klamm_protocol::{ErrorCode, PartitionIndex, Refusal};

use super::draft::Draft;
use super::transition::Transition;
use super::{Command, Context, Decision, code_and_message, edit_named};

const PREFERRED: i8 = 0;
const UNCLEAN: i8 = 1;

/// Holds preferred or unclean elections. Each succeeds or fails by itself.
#[derive(Clone, Debug)]
pub struct ElectLeaders {
    pub request: ElectLeadersRequest,
    pub version: i16,
}

impl ElectLeaders {
    /// The reply that refuses the whole request.
    pub fn refuse(request: &ElectLeadersRequest, refusal: &Refusal) -> ElectLeadersResponse {
        let topics = request.topic_partitions.iter().flatten().map(|asked| {
            let results = asked.partitions.iter().map(|&index| result(index, Err(refusal.clone())));
            ReplicaElectionResult {
                topic: asked.topic.clone(),
                partition_result: results.collect(),
            }
        });
        ElectLeadersResponse {
            error_code: refusal.code,
            replica_election_results: topics.collect(),
            ..Default::default()
        }
    }
}

impl Command for ElectLeaders {
    type Reply = ElectLeadersResponse;

    fn decide(self, context: &mut Context<'_>) -> Decision<ElectLeadersResponse> {
        let elect = match self.request.election_type {
            PREFERRED => preferred,
            UNCLEAN => unclean,
            other => {
                let message = format!("There is no election of type {other}.");
                let refusal = ErrorCode::INVALID_REQUEST.because(message);
                return Decision::only(ElectLeaders::refuse(&self.request, &refusal));
            }
        };
        let (image, mut draft) = (context.image, Draft::new(context));
        let mut hold = |topic: &str, index: i32| {
            result(index, edit_named(&mut draft, image, topic, PartitionIndex(index), elect))
        };
        let mut topics = Vec::new();
        match self.request.topic_partitions {
            Some(asked) => topics.extend(asked.into_iter().map(|it| {
                let results = it.partitions.iter().map(|&index| hold(&it.topic, index)).collect();
                ReplicaElectionResult { topic: it.topic, partition_result: results }
            })),
            None => topics.extend(image.topics().map(|topic| {
                let results = topic.indexed_partitions().map(|(at, _)| hold(&topic.name, at.0));
                let needed = results.filter(|it| it.error_code != ErrorCode::ELECTION_NOT_NEEDED);
                let partition_result = needed.collect();
                ReplicaElectionResult { topic: topic.name.clone(), partition_result }
            })),
        }
        draft
            .decide(ElectLeadersResponse { replica_election_results: topics, ..Default::default() })
    }
}

fn preferred(partition: &mut Transition<'_>) -> Result<(), Refusal> {
    if partition.next.leader == partition.next.replicas.first().copied() {
        Err(ErrorCode::ELECTION_NOT_NEEDED.because("The preferred replica leads already."))
    } else if partition.elect_preferred() {
        Ok(())
    } else {
        Err(ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE
            .because("The preferred replica is not in sync."))
    }
}

fn unclean(partition: &mut Transition<'_>) -> Result<(), Refusal> {
    if partition.next.leader.is_some() {
        Err(ErrorCode::ELECTION_NOT_NEEDED.because("The partition has a leader."))
    } else if partition.elect_any() {
        Ok(())
    } else {
        Err(ErrorCode::ELIGIBLE_LEADERS_NOT_AVAILABLE.because("No replica is running."))
    }
}

fn result(partition_id: i32, outcome: Result<(), Refusal>) -> PartitionResult {
    let (error_code, error_message) = code_and_message(outcome);
    PartitionResult { partition_id, error_code, error_message }
}
