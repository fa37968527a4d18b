//! New partitions: where they go, and how many there may be.

use klamm_protocol::{ErrorCode, NodeId, PartitionIndex, Refusal, Uuid};

use super::transition::minimum;
use super::{Context, Placer, repeated};
use crate::metadata::{Image, PartitionState, Record};
use crate::settings::ElectionPolicy;

/// The most partitions that one request may add. Kafka has the same limit.
pub const MAX_PARTITIONS_PER_REQUEST: usize = 10_000;
/// The most partitions that all topics together may have.
pub const MAX_PARTITIONS_IN_CLUSTER: usize = 200_000;
/// The most replicas that all partitions together may have, those being added included. With it,
/// a decision that changes every partition is under 64 MiB.
pub const MAX_REPLICAS_IN_CLUSTER: usize = 1_200_000;

/// What one request has added so far.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Added {
    partitions: usize,
    replicas: usize,
}

impl Added {
    /// Checks that the request may add `count` more partitions.
    pub(super) fn check(self, image: &Image, count: usize) -> Result<(), Refusal> {
        let total = self.partitions.saturating_add(count);
        check_request_limit(total)?;
        if image.partition_count() + total > MAX_PARTITIONS_IN_CLUSTER {
            let message =
                format!("A cluster can have at most {MAX_PARTITIONS_IN_CLUSTER} partitions.");
            return Err(ErrorCode::POLICY_VIOLATION.because(message));
        }
        Ok(())
    }

    /// Deals out the replicas of `count` partitions. As in Kafka, fenced brokers may get some.
    pub(super) fn spread(
        &mut self,
        context: &mut Context<'_>,
        count: usize,
        factor: usize,
    ) -> Result<Vec<PartitionState>, Refusal> {
        let (image, brokers) = (context.image, context.image.brokers().len());
        if factor > brokers {
            return Err(ErrorCode::INVALID_REPLICATION_FACTOR.because(format!(
                "A replication factor of {factor} needs as many brokers, and the cluster has \
                 {brokers}."
            )));
        }
        check_replica_limit(image, self.replicas + count * factor)?;
        let placed = Placer::new(image.brokers(), context.rng).place(count, factor);
        let none_runs = || ErrorCode::INVALID_REPLICATION_FACTOR.because("No broker is running.");
        self.add(image, placed.ok_or_else(none_runs)?)
    }

    /// Checks the brokers that a request chose for each partition, which must be `factor` in number.
    pub(super) fn assign<'a>(
        &mut self,
        image: &Image,
        chosen: impl Iterator<Item = &'a [i32]>,
        factor: usize,
    ) -> Result<Vec<PartitionState>, Refusal> {
        let check = |broker_ids: &[i32]| match check_replicas(image, broker_ids)? {
            replicas if replicas.len() == factor => Ok(replicas),
            replicas => Err(ErrorCode::INVALID_REPLICA_ASSIGNMENT.because(format!(
                "A partition has {} replicas, where the others have {factor}.",
                replicas.len()
            ))),
        };
        self.add(image, chosen.map(check).collect::<Result<_, _>>()?)
    }

    fn add(
        &mut self,
        image: &Image,
        all: Vec<Vec<NodeId>>,
    ) -> Result<Vec<PartitionState>, Refusal> {
        let replicas = self.replicas + all.iter().map(Vec::len).sum::<usize>();
        check_replica_limit(image, replicas)?;
        let states = all.into_iter().map(|replicas| new_partition(image, replicas));
        let states: Vec<PartitionState> = states.collect::<Result<_, _>>()?;
        *self = Added { partitions: self.partitions + states.len(), replicas };
        Ok(states)
    }
}

pub(super) fn check_request_limit(count: usize) -> Result<(), Refusal> {
    if count > MAX_PARTITIONS_PER_REQUEST {
        let message = format!("A request can add at most {MAX_PARTITIONS_PER_REQUEST} partitions.");
        return Err(ErrorCode::POLICY_VIOLATION.because(message));
    }
    Ok(())
}

pub(super) fn check_replica_limit(image: &Image, added: usize) -> Result<(), Refusal> {
    if image.replica_count() + added > MAX_REPLICAS_IN_CLUSTER {
        let message = format!("A cluster can have at most {MAX_REPLICAS_IN_CLUSTER} replicas.");
        return Err(ErrorCode::POLICY_VIOLATION.because(message));
    }
    Ok(())
}

/// Checks the brokers that a request chose for a partition.
pub(super) fn check_replicas(image: &Image, broker_ids: &[i32]) -> Result<Vec<NodeId>, Refusal> {
    let unknown = broker_ids.iter().find(|&&id| image.broker(NodeId(id)).is_none());
    let cause = if broker_ids.is_empty() {
        "A partition needs at least one replica.".to_owned()
    } else if let Some(id) = unknown {
        format!("The cluster has no broker {id}.")
    } else if let Some(id) = repeated(broker_ids).first() {
        format!("Broker {id} cannot hold two replicas of one partition.")
    } else {
        return Ok(broker_ids.iter().copied().map(NodeId).collect());
    };
    Err(ErrorCode::INVALID_REPLICA_ASSIGNMENT.because(cause))
}

/// The records that add `partitions` to a topic which has `existing` already.
pub(super) fn partition_records(
    topic_id: Uuid,
    policy: ElectionPolicy,
    existing: usize,
    partitions: Vec<PartitionState>,
) -> impl Iterator<Item = Record> {
    let indexes = (existing as i32..).map(PartitionIndex);
    indexes.zip(partitions).map(move |(index, state)| {
        let min_in_sync = minimum(&state, policy);
        PartitionState { min_in_sync, ..state }.into_record(topic_id, index).into()
    })
}

fn new_partition(image: &Image, replicas: Vec<NodeId>) -> Result<PartitionState, Refusal> {
    let in_sync: Vec<NodeId> = replicas.iter().copied().filter(|&id| image.is_live(id)).collect();
    let Some(&leader) = in_sync.first() else {
        let message = "None of a partition's brokers is running.";
        return Err(ErrorCode::INVALID_REPLICA_ASSIGNMENT.because(message));
    };
    Ok(PartitionState { replicas, in_sync, leader: Some(leader), ..Default::default() })
}
