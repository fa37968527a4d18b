//! Asking a transaction's coordinator before the first write to a partition (KIP-890).
//!
//! A write that the coordinator does not know of would never get a marker, and would hold back the
//! partition's last stable offset for good.

use std::sync::Arc;

use klamm_cluster::metadata::{Image, TRANSACTION_STATE_TOPIC};
use klamm_cluster::transaction::{Answer, Ask, Generation, Partitions, Producer};
use klamm_protocol::{ErrorCode, NodeId};

use super::messages::{Enlist, Enlisted, gathered, listed};
use crate::coordinator::leader_for;
use crate::node::Node;

/// The transaction that a write says it belongs to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Claim<'a> {
    pub(crate) id: &'a str,
    pub(crate) producer: Producer,
    pub(crate) generation: Generation,
}

/// Adds the partitions to the transaction or, in the first generation, checks that its producer has.
/// Gives those that are not in it. COORDINATOR_NOT_AVAILABLE stands for every reason to ask again.
pub(crate) async fn enlist(
    node: &Arc<Node>,
    claim: Claim<'_>,
    partitions: Partitions,
) -> Result<Partitions, ErrorCode> {
    const UNAVAILABLE: ErrorCode = ErrorCode::COORDINATOR_NOT_AVAILABLE;
    let adds = claim.generation == Generation::Second;
    if !adds && !node.view().settings.transactions.verifies_partitions {
        return Ok(Partitions::new());
    }
    let request = Enlist {
        transactional_id: claim.id.to_owned(),
        producer_id: claim.producer.id,
        producer_epoch: claim.producer.epoch,
        adds,
        topics: listed(partitions),
    };
    let leader = leader_for(&node.view().image, TRANSACTION_STATE_TOPIC, claim.id);
    let Enlisted { error_code, missing } = match leader.ok_or(UNAVAILABLE)? {
        id if id == node.id => enlist_here(node, request).await.await,
        id => enlist_at(node, id, request).await.ok_or(UNAVAILABLE)?,
    };
    match error_code {
        ErrorCode::NONE => Ok(gathered(missing)),
        ErrorCode::PRODUCER_FENCED => Err(ErrorCode::INVALID_PRODUCER_EPOCH),
        ErrorCode::NOT_COORDINATOR
        | ErrorCode::COORDINATOR_LOAD_IN_PROGRESS
        | ErrorCode::UNKNOWN_TOPIC_OR_PARTITION => Err(UNAVAILABLE),
        code => Err(code),
    }
}

/// Gives up once another node coordinates: a silent one would hold the producer's connection until
/// the link times out.
async fn enlist_at(node: &Arc<Node>, leader: NodeId, request: Enlist) -> Option<Enlisted> {
    let id = request.transactional_id.clone();
    let has_moved =
        |image: &Arc<Image>| leader_for(image, TRANSACTION_STATE_TOPIC, &id) != Some(leader);
    let moved = async {
        let mut images = node.quorum.images();
        drop(images.wait_for(has_moved).await);
    };
    tokio::select! {
        biased;
        enlisted = node.transactions.enlistments.call(node, leader, request) => enlisted,
        () = moved => None,
    }
}

/// Hands a request to the coordinator on this node. The result waits for the answer.
pub(crate) async fn enlist_here(
    node: &Node,
    request: Enlist,
) -> impl Future<Output = Enlisted> + use<> {
    let producer = Producer { id: request.producer_id, epoch: request.producer_epoch };
    let partitions = gathered(request.topics);
    // A partition that a coordinator does not know counts as deleted, and gets no marker.
    let ask = match request.adds {
        true if !node.view().has_partitions(&partitions) => None,
        true => Some(Ask::Add { producer, partitions, generation: Generation::Second }),
        false => Some(Ask::Verify { producer, partitions }),
    };
    let answer = match ask {
        Some(ask) => Ok(node.transactions.start(request.transactional_id, ask).await),
        None => Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
    };
    async move {
        match async { answer?.await }.await {
            Ok(Answer::Missing(missing)) => {
                Enlisted { missing: listed(missing), ..Default::default() }
            }
            Ok(other) => unreachable!("{other:?} answers another request"),
            Err(error_code) => Enlisted { error_code, ..Default::default() },
        }
    }
}
