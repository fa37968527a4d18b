//! Where new partitions go, and how many there may be.

use klamm_protocol::{ErrorCode, LeaderEpoch, NodeId, PartitionIndex, Refusal, Uuid};
use rand::RngExt;

use super::{Context, repeated};
use crate::metadata::{Image, PartitionState, Record};

/// The most partitions that one request may add. Kafka has the same limit.
pub const MAX_PARTITIONS_PER_REQUEST: usize = 10_000;
/// The most partitions that all topics together may have.
pub const MAX_PARTITIONS_IN_CLUSTER: usize = 200_000;

/// Checks that a request may add `count` partitions after the `added` that it has already.
pub(super) fn check_limits(image: &Image, added: usize, count: usize) -> Result<(), Refusal> {
    let total = added.saturating_add(count);
    check_request_limit(total)?;
    if image.partition_count() + total > MAX_PARTITIONS_IN_CLUSTER {
        let message = format!("A cluster can have at most {MAX_PARTITIONS_IN_CLUSTER} partitions.");
        return Err(ErrorCode::POLICY_VIOLATION.because(message));
    }
    Ok(())
}

pub(super) fn check_request_limit(count: usize) -> Result<(), Refusal> {
    if count > MAX_PARTITIONS_PER_REQUEST {
        let message = format!("A request can add at most {MAX_PARTITIONS_PER_REQUEST} partitions.");
        return Err(ErrorCode::POLICY_VIOLATION.because(message));
    }
    Ok(())
}

/// Deals replicas out to the live brokers in turn. It starts at a random one, so that many small
/// topics spread as well as one large one.
pub(super) fn spread(
    context: &mut Context<'_>,
    count: usize,
    factor: usize,
) -> Result<Vec<PartitionState>, Refusal> {
    let image = context.image;
    let live: Vec<NodeId> = image.brokers().filter(|it| !it.fenced).map(|it| it.id).collect();
    if factor > live.len() || factor == 0 {
        return Err(ErrorCode::INVALID_REPLICATION_FACTOR.because(format!(
            "A replication factor of {factor} needs as many brokers, and the cluster has {}.",
            live.len()
        )));
    }
    let start = context.rng.random_range(0..live.len());
    let replicas = |first: usize| (first..first + factor).map(|n| live[n % live.len()]).collect();
    (start..start + count).map(|first| new_partition(image, replicas(first))).collect()
}

/// Checks the brokers that a request chose for a partition, which must be `factor` in number.
pub(super) fn assigned(
    image: &Image,
    broker_ids: &[i32],
    factor: usize,
) -> Result<PartitionState, Refusal> {
    let unknown = broker_ids.iter().find(|&&id| image.broker(NodeId(id)).is_none());
    let cause = if broker_ids.is_empty() {
        "A partition needs at least one replica.".to_owned()
    } else if let Some(id) = unknown {
        format!("The cluster has no broker {id}.")
    } else if let Some(id) = repeated(broker_ids).first() {
        format!("Broker {id} cannot hold two replicas of one partition.")
    } else if broker_ids.len() != factor {
        format!("A partition has {} replicas, where the others have {factor}.", broker_ids.len())
    } else {
        return new_partition(image, broker_ids.iter().copied().map(NodeId).collect());
    };
    Err(ErrorCode::INVALID_REPLICA_ASSIGNMENT.because(cause))
}

/// The records that add `partitions` to a topic which has `existing` already.
pub(super) fn partition_records(
    topic_id: Uuid,
    existing: usize,
    partitions: Vec<PartitionState>,
) -> impl Iterator<Item = Record> {
    let indexes = (existing as i32..).map(PartitionIndex);
    indexes.zip(partitions).map(move |(index, state)| state.into_record(topic_id, index).into())
}

pub(super) fn is_live(image: &Image, id: NodeId) -> bool {
    image.broker(id).is_some_and(|broker| !broker.fenced)
}

fn new_partition(image: &Image, replicas: Vec<NodeId>) -> Result<PartitionState, Refusal> {
    let in_sync: Vec<NodeId> = replicas.iter().copied().filter(|&id| is_live(image, id)).collect();
    let Some(&leader) = in_sync.first() else {
        let message = "None of a partition's brokers is running.";
        return Err(ErrorCode::INVALID_REPLICA_ASSIGNMENT.because(message));
    };
    Ok(PartitionState {
        replicas,
        in_sync,
        offline: Vec::new(),
        leader: Some(leader),
        leader_epoch: LeaderEpoch(0),
        partition_epoch: 0,
    })
}
