//! What a transaction writes besides records: offsets, and markers that come from outside.

use klamm_cluster::group::{GroupRequest, GroupResponse};
use klamm_cluster::transaction::Generation;
use klamm_protocol::messages::write_txn_markers::{
    WritableTxnMarker, WritableTxnMarkerPartitionResult, WritableTxnMarkerResult,
    WritableTxnMarkerTopicResult,
};
use klamm_protocol::messages::{
    TxnOffsetCommitRequest, TxnOffsetCommitResponse, WriteTxnMarkersRequest,
    WriteTxnMarkersResponse,
};
use klamm_protocol::record::{Marker, Verdict};
use klamm_protocol::{ErrorCode, ProducerId};

use super::transactions::{offsets_partition, producer};
use super::{Call, groups};
use crate::transactions::{Claim, enlist, mark};

const FIRST_THAT_KNOWS_LOADING: i16 = 2;
const FIRST_THAT_KNOWS_ABORTABLE: i16 = 4;
const FIRST_THAT_ADDS: i16 = 5;

pub(super) async fn commit_offsets(
    call: Call,
    request: TxnOffsetCommitRequest,
) -> TxnOffsetCommitResponse {
    let version = call.version();
    let (id, group) = (request.transactional_id.clone(), request.group_id.clone());
    let claim = Claim {
        id: &id,
        producer: producer(request.producer_id, request.producer_epoch),
        generation: if version >= FIRST_THAT_ADDS { Generation::Second } else { Generation::First },
    };
    let request = GroupRequest::CommitInTransaction(request);
    let response = commit(&call, claim, &group, &request).await.unwrap_or_else(|code| {
        let code = match code {
            ErrorCode::TRANSACTION_ABORTABLE if version < FIRST_THAT_KNOWS_ABORTABLE => {
                ErrorCode::INVALID_TXN_STATE
            }
            // It is not the group's coordinator that is missing, so the client need not look for it.
            ErrorCode::COORDINATOR_NOT_AVAILABLE if version >= FIRST_THAT_KNOWS_LOADING => {
                ErrorCode::COORDINATOR_LOAD_IN_PROGRESS
            }
            ErrorCode::CONCURRENT_TRANSACTIONS if version < FIRST_THAT_ADDS => {
                ErrorCode::COORDINATOR_NOT_AVAILABLE
            }
            code => code,
        };
        request.refuse(version, code)
    });
    response.try_into().expect("an answer matches its request")
}

async fn commit(
    call: &Call,
    claim: Claim<'_>,
    group: &str,
    request: &GroupRequest,
) -> Result<GroupResponse, ErrorCode> {
    // A batch could not carry these.
    if claim.producer.id.0 < 0 || claim.producer.epoch < 0 {
        return Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING);
    }
    let ask = |cleared| {
        let (caller, request) = (groups::caller(call), request.clone());
        call.node.groups.ask_in_transaction(caller, request, claim.producer, cleared)
    };
    let clearance = match ask(None).await {
        Ok(response) => return Ok(response),
        Err(clearance) => clearance,
    };
    let partitions = offsets_partition(&call.node, group).await?;
    if !enlist(&call.node, claim, partitions).await?.is_empty() {
        return Err(ErrorCode::TRANSACTION_ABORTABLE);
    }
    Ok(ask(Some(clearance)).await.expect("a clearance is taken or refused"))
}

/// How an operator aborts a hanging transaction. Klamm's coordinators have a request of their own.
pub(super) async fn write_markers(
    call: Call,
    request: WriteTxnMarkersRequest,
) -> WriteTxnMarkersResponse {
    let mut markers = Vec::with_capacity(request.markers.len());
    for marker in request.markers {
        markers.push(write_marker(&call, marker).await);
    }
    WriteTxnMarkersResponse { markers }
}

async fn write_marker(call: &Call, asked: WritableTxnMarker) -> WritableTxnMarkerResult {
    let WritableTxnMarker { producer_id, producer_epoch, coordinator_epoch, topics, .. } = asked;
    let verdict = if asked.transaction_result { Verdict::Commit } else { Verdict::Abort };
    let marker =
        Marker { producer_id: ProducerId(producer_id), producer_epoch, verdict, coordinator_epoch };
    let generation =
        if asked.transaction_version >= 2 { Generation::Second } else { Generation::First };

    let view = call.node.view();
    let find = |topic: &str, index: i32| match view.partition(topic, index) {
        _ if producer_id < 0 || producer_epoch < 0 => Err(ErrorCode::INVALID_REQUEST),
        Ok(partition) => Ok((partition.clone(), None)),
        Err(_) => Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
    };
    let targets = topics
        .iter()
        .flat_map(|topic| topic.partition_indexes.iter().map(|&index| find(&topic.name, index)));
    let mut codes = mark(&call.node, marker, generation, targets.collect()).await.await.into_iter();

    let topics = topics.into_iter().map(|topic| {
        let results = topic.partition_indexes.into_iter().zip(&mut codes);
        let results = results.map(|(partition_index, error_code)| {
            WritableTxnMarkerPartitionResult { partition_index, error_code }
        });
        WritableTxnMarkerTopicResult { name: topic.name, partitions: results.collect() }
    });
    WritableTxnMarkerResult { producer_id, topics: topics.collect() }
}
