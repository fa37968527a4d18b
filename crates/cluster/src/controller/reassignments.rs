//! Altering and listing reassignments. One completes in [`Transition::finish`].

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::messages::alter_partition_reassignments::{
    ReassignablePartitionResponse, ReassignableTopicResponse,
};
use klamm_protocol::messages::list_partition_reassignments::{
    OngoingPartitionReassignment, OngoingTopicReassignment,
};
use klamm_protocol::messages::{
    AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse,
    ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse,
};
use klamm_protocol::{ErrorCode, NodeId, PartitionIndex, Refusal};

use super::draft::Draft;
use super::transition::Transition;
use super::{Command, Context, Decision, code_and_message, edit_named, placement};
use crate::metadata::{Image, PartitionState, Topic};

/// Starts, redirects or cancels reassignments. Each succeeds or fails by itself.
#[derive(Clone, Debug)]
pub struct AlterReassignments {
    pub request: AlterPartitionReassignmentsRequest,
    pub version: i16,
}

impl Command for AlterReassignments {
    type Reply = AlterPartitionReassignmentsResponse;

    fn decide(self, context: &mut Context<'_>) -> Decision<AlterPartitionReassignmentsResponse> {
        let (image, mut draft) = (context.image, Draft::new(context));
        let allow_replication_factor_change = self.request.allow_replication_factor_change;
        let mut added = 0;
        let mut alter = |partition: &mut Transition<'_>, target: Option<&[i32]>| {
            let Some(target) = target else { return cancel(partition) };
            let target = placement::check_replicas(image, target)?;
            let state = &partition.next;
            let factor = state.replicas.len() - state.removing.len();
            if !allow_replication_factor_change && target.len() != factor {
                return Err(ErrorCode::INVALID_REPLICATION_FACTOR.because(format!(
                    "This would change the replication factor from {factor} to {}.",
                    target.len()
                )));
            }
            let new = target.iter().filter(|id| !state.replicas.contains(id)).count();
            placement::check_replica_limit(image, added + new)?;
            added += new;
            start(partition, target);
            Ok(())
        };
        let mut responses = Vec::new();
        for topic in self.request.topics {
            let partitions = topic.partitions.iter().map(|asked| {
                let partition_index = asked.partition_index;
                let index = PartitionIndex(partition_index);
                let outcome = edit_named(&mut draft, image, &topic.name, index, |partition| {
                    alter(partition, asked.replicas.as_deref())
                });
                let (error_code, error_message) = code_and_message(outcome);
                ReassignablePartitionResponse { partition_index, error_code, error_message }
            });
            let partitions = partitions.collect();
            responses.push(ReassignableTopicResponse { name: topic.name, partitions });
        }
        draft.decide(AlterPartitionReassignmentsResponse {
            allow_replication_factor_change,
            responses,
            ..Default::default()
        })
    }
}

/// Lists the reassignments that are under way. Partitions that do not exist are passed over.
#[derive(Clone, Debug)]
pub struct ListReassignments(pub ListPartitionReassignmentsRequest);

impl ListReassignments {
    pub fn answer(&self, image: &Image) -> ListPartitionReassignmentsResponse {
        let topics = match &self.0.topics {
            None => {
                image.topics().filter_map(|it| ongoing(it, 0..it.partitions.len() as i32)).collect()
            }
            Some(asked) => {
                // Each once, or a small request could ask for a reply of any size.
                let mut indexes: BTreeMap<&str, BTreeSet<i32>> = BTreeMap::new();
                for it in asked {
                    indexes.entry(&it.name).or_default().extend(&it.partition_indexes);
                }
                indexes
                    .into_iter()
                    .filter_map(|(name, all)| ongoing(image.topic(name)?, all))
                    .collect()
            }
        };
        ListPartitionReassignmentsResponse { topics, ..Default::default() }
    }
}

impl Command for ListReassignments {
    type Reply = ListPartitionReassignmentsResponse;

    fn decide(self, context: &mut Context<'_>) -> Decision<ListPartitionReassignmentsResponse> {
        Decision::only(self.answer(context.image))
    }
}

fn ongoing(
    topic: &Topic,
    indexes: impl IntoIterator<Item = i32>,
) -> Option<OngoingTopicReassignment> {
    let ids = |nodes: &[NodeId]| nodes.iter().map(|node| node.0).collect();
    let describe = |partition_index: i32| {
        let state = topic.partition(PartitionIndex(partition_index))?;
        state.is_reassigning().then(|| OngoingPartitionReassignment {
            partition_index,
            replicas: ids(&state.replicas),
            adding_replicas: ids(&state.adding),
            removing_replicas: ids(&state.removing),
        })
    };
    let partitions: Vec<_> = indexes.into_iter().filter_map(describe).collect();
    (!partitions.is_empty())
        .then(|| OngoingTopicReassignment { name: topic.name.clone(), partitions })
}

/// A new target replaces an earlier one, and cancelling still leads back to the first replicas.
pub(super) fn start(partition: &mut Transition<'_>, target: Vec<NodeId>) {
    let state = &partition.next;
    let unwanted = |id: &NodeId| !target.contains(id) && !is_relied_on(state, id);
    partition.remove(&Vec::from_iter(state.adding.iter().copied().filter(unwanted)));

    let state = &mut partition.next;
    state.adding.extend(target.iter().filter(|id| !state.replicas.contains(id)));
    state.adding.sort();
    state.removing = state.replicas.iter().copied().filter(|id| !target.contains(id)).collect();
    state.replicas = [target, state.removing.clone()].concat();
    state.removing.sort();
}

fn cancel(partition: &mut Transition<'_>) -> Result<(), Refusal> {
    let state = &partition.next;
    if !state.is_reassigning() {
        let message = "The partition is not being reassigned.";
        return Err(ErrorCode::NO_REASSIGNMENT_IN_PROGRESS.because(message));
    }
    let relied_on = state.replicas.iter().filter(|id| is_relied_on(state, id));
    let (going, staying): (Vec<&NodeId>, Vec<&NodeId>) =
        relied_on.partition(|id| state.adding.contains(id));
    let keeps_leader =
        state.leader.is_none() || state.in_sync.iter().any(|id| !state.adding.contains(id));
    let is_safe = going.is_empty() || keeps_leader && staying.len() >= state.min_in_sync;
    if !is_safe && !partition.may_lose_records() {
        return Err(ErrorCode::INVALID_REPLICA_ASSIGNMENT.because(
            "Too few of the former replicas are in sync to do without the new ones. Wait for \
             them, or reassign the partition.",
        ));
    }
    partition.remove(&state.adding.clone());
    partition.next.removing.clear();
    Ok(())
}

/// Whether the replica counts among the copies of the committed records.
fn is_relied_on(state: &PartitionState, id: &NodeId) -> bool {
    [&state.in_sync, &state.eligible, &state.last_known].iter().any(|list| list.contains(id))
}
