//! What a producer is told of each batch, in terms that its version knows.

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_protocol::messages::ProduceResponse;
use klamm_protocol::messages::produce::{
    BatchIndexAndErrorMessage, LeaderIdAndEpoch, NodeEndpoint, PartitionProduceResponse,
    TopicProduceResponse,
};
use klamm_protocol::record::Invalid;
use klamm_protocol::{ErrorCode, PartitionIndex, Refusal, Timestamp};

use super::Call;
use crate::handlers::cluster::leader_endpoints;
use crate::partition::{Partition, Written};

pub(super) type Refused = Box<PartitionProduceResponse>;

/// A batch that is appended but not yet acknowledged, and its place in the response.
pub(super) struct Unacknowledged {
    pub(super) at: (usize, usize),
    pub(super) partition: Arc<Partition>,
    pub(super) written: Written,
}

/// The answer for a batch that is in the log. It joins `waiting` unless it may be acknowledged now.
pub(super) fn accepted(
    at: (usize, usize),
    partition: &Arc<Partition>,
    written: Written,
    waiting: &mut Vec<Unacknowledged>,
) -> PartitionProduceResponse {
    if partition.is_acknowledged(&written) != Ok(true) {
        waiting.push(Unacknowledged { at, partition: partition.clone(), written });
    }
    PartitionProduceResponse {
        base_offset: written.appended.base_offset.0,
        log_append_time_ms: Timestamp::to_wire(written.appended.append_time),
        log_start_offset: written.log_start.0,
        ..Default::default()
    }
}

pub(super) fn refused(call: &Call, code: ErrorCode) -> Refused {
    // Clients from before that code treat it as fatal, and this one as a reason to try again.
    let is_too_new = code == ErrorCode::KAFKA_STORAGE_ERROR && call.version() <= 3;
    let error_code = if is_too_new { ErrorCode::NOT_LEADER_OR_FOLLOWER } else { code };
    Box::new(PartitionProduceResponse { error_code, base_offset: -1, ..Default::default() })
}

/// How far a batch had come when it was refused.
#[derive(Clone, Copy)]
pub(super) enum Stage<'a> {
    Request,
    Log(&'a Partition),
    Transaction(&'a Partition),
}

/// From the log's start, an idempotent producer can tell whether its records have been deleted.
/// Kafka gives it if the log itself has judged the batch's records or sequence.
pub(super) fn explained(call: &Call, stage: Stage<'_>, refusal: Refusal) -> Refused {
    use ErrorCode as E;
    let judge = match (stage, refusal.code) {
        (_, E::CORRUPT_MESSAGE | E::MESSAGE_TOO_LARGE | E::RECORD_LIST_TOO_LARGE) => None,
        (Stage::Log(partition), _)
        | (
            Stage::Transaction(partition),
            E::OUT_OF_ORDER_SEQUENCE_NUMBER | E::UNKNOWN_PRODUCER_ID,
        ) => Some(partition),
        (Stage::Request | Stage::Transaction(_), _) => None,
    };
    let mut answer = refused(call, refusal.code);
    answer.error_message = Some(refusal.message);
    if let Some(Ok(leading)) = judge.map(|partition| partition.leading(None)) {
        answer.log_start_offset = leading.log_start.0;
    }
    answer
}

pub(super) fn refuse_invalid(
    call: &Call,
    partition: &Partition,
    invalid: &Invalid,
    max_errors: usize,
) -> Refused {
    let mut answer =
        explained(call, Stage::Log(partition), invalid.code().because(invalid.to_string()));
    if let Invalid::Records(faults) = invalid {
        let describe = |&(batch_index, fault): &(i32, _)| BatchIndexAndErrorMessage {
            batch_index,
            batch_index_error_message: Some(format!("{fault}")),
        };
        answer.record_errors = faults.iter().take(max_errors).map(describe).collect();
    }
    answer
}

/// Tells a producer where the partitions are that have moved, which spares it a look-up (KIP-951).
pub(super) fn point_to_leaders(call: &Call, response: &mut ProduceResponse) {
    let mut leaders = BTreeSet::new();
    for TopicProduceResponse { name, topic_id, partition_responses } in &mut response.responses {
        let has_moved =
            |it: &&mut PartitionProduceResponse| it.error_code == ErrorCode::NOT_LEADER_OR_FOLLOWER;
        for answer in partition_responses.iter_mut().filter(has_moved) {
            // The view is published only after the partitions have heard.
            let image = call.node.quorum.images().borrow().clone();
            let topic = image.topic_by_id(*topic_id).or_else(|| image.topic(name));
            if let Some(state) =
                topic.and_then(|topic| topic.partition(PartitionIndex(answer.index)))
                && let Some(leader) = state.leader.filter(|&leader| leader != call.node.id)
            {
                answer.current_leader =
                    LeaderIdAndEpoch { leader_id: leader.0, leader_epoch: state.leader_epoch.0 };
                leaders.insert(leader);
            }
        }
    }
    response.node_endpoints = leader_endpoints(call, &leaders, |node_id, host, port, rack| {
        NodeEndpoint { node_id, host, port, rack }
    });
}
