use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_cluster::metadata::quota::Flow;
use klamm_cluster::replica::Acks;
use klamm_protocol::messages::produce::{
    BatchIndexAndErrorMessage, LeaderIdAndEpoch, NodeEndpoint, PartitionProduceData,
    PartitionProduceResponse, TopicProduceResponse,
};
use klamm_protocol::messages::{ProduceRequest, ProduceResponse};
use klamm_protocol::record::{
    Batch, BatchError, BatchHeader, Compression, Invalid, Rules, ValidBatch,
};
use klamm_protocol::{ErrorCode, PartitionIndex, Refusal, Timestamp};
use tokio::time::{Instant, timeout_at};

use super::cluster::leader_endpoints;
use super::verification::{Unverified, bumps_epoch, verify};
use super::{Call, Fault, Outcome};
use crate::access::{Access, Writing};
use crate::partition::{Attempt, Partition, Written};
use crate::server::{Charge, Reply};
use crate::view::LocalTopic;

/// The most that is packed or unpacked on a network thread.
const INLINE_CODEC_BYTES: usize = 256 << 10;
/// The most faulty records that one reply names. A thousand of them compress to a few bytes, so
/// the request's size is no bound.
const MAX_RECORD_ERRORS: usize = 10_000;
const FIRST_WITH_ZSTD: i16 = 7;
const FIRST_WITH_TOPIC_IDS: i16 = 13;

/// A batch that is appended but not yet acknowledged, and its place in the response.
struct Unacknowledged {
    at: (usize, usize),
    partition: Arc<Partition>,
    written: Written,
}

pub(super) async fn produce(
    call: Call,
    request: ProduceRequest,
    charge: Charge,
) -> Result<Outcome, Fault> {
    let view = call.node.view();
    let writing = Writing::new(Access::new(&view, &call.peer), &request);
    let mut response = ProduceResponse::default();
    if let Some(allowance) = call.allowance(&view, Flow::Produce) {
        let partitions = request.topic_data.iter().flat_map(|topic| &topic.partition_data);
        let sizes = partitions.filter_map(|it| Some(it.records.clone()?.into_bytes().len()));
        response.throttle_time_ms = call.charge(&allowance, sizes.sum());
    }
    let (mut waiting, mut unverified) = (Vec::new(), Vec::new());
    let mut errors_left = MAX_RECORD_ERRORS;
    let has_transaction = request.transactional_id.is_some();
    for data in request.topic_data.into_iter().filter(|data| !data.partition_data.is_empty()) {
        let topic = match call.version() {
            FIRST_WITH_TOPIC_IDS.. => view.topic_by_id(data.topic_id),
            _ => view.topic(&data.name),
        };
        let topic = writing.topic(topic, &data.name);
        let mut partition_responses = Vec::with_capacity(data.partition_data.len());
        for data in data.partition_data {
            let index = data.index;
            let appended = append(&call, topic, data, request.acks, has_transaction, errors_left);
            let at = (response.responses.len(), partition_responses.len());
            let answer = match appended.await {
                Err(refused) => {
                    errors_left -= refused.record_errors.len();
                    *refused
                }
                Ok(Placed::Written(partition, written)) => {
                    accepted(at, partition, written, &mut waiting)
                }
                Ok(Placed::Unverified(batch)) => {
                    unverified.push((at, batch));
                    PartitionProduceResponse::default()
                }
            };
            partition_responses.push(PartitionProduceResponse { index, ..answer });
            tokio::task::coop::consume_budget().await;
        }
        let (name, topic_id) = (data.name, data.topic_id);
        response.responses.push(TopicProduceResponse { name, topic_id, partition_responses });
    }
    if let Some(id) = &request.transactional_id {
        // The connection waits meanwhile, so that the producer's next batches cannot overtake these.
        let batches: Vec<_> = unverified.iter().map(|(_, batch)| &**batch).collect();
        for ((at, batch), result) in
            unverified.iter().zip(Box::pin(verify(&call, id, &batches)).await)
        {
            let answer = match result {
                Ok(written) => accepted(*at, &batch.partition, written, &mut waiting),
                Err(refusal) => {
                    let is_about_sequence = matches!(
                        refusal.code,
                        ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER | ErrorCode::UNKNOWN_PRODUCER_ID
                    );
                    *explained(&call, is_about_sequence.then_some(&*batch.partition), refusal)
                }
            };
            let index = batch.partition.index.0;
            response.responses[at.0].partition_responses[at.1] =
                PartitionProduceResponse { index, ..answer };
        }
    }
    drop((charge, writing));

    if request.acks == 0 {
        // A closed connection makes the producer refresh its metadata.
        let mut answers = response.responses.iter().flat_map(|topic| &topic.partition_responses);
        let has_failed = answers.any(|answer| answer.error_code.is_error());
        return if has_failed { Err(Fault::Abandoned) } else { Ok(Outcome::Silent) };
    }
    if waiting.is_empty() {
        point_to_leaders(&call, &mut response);
        return Ok(call.reply(&response));
    }
    let deadline = Instant::now() + Duration::from_millis(request.timeout_ms.max(0) as u64);
    Ok(Outcome::Later(Box::pin(async move {
        for Unacknowledged { at, partition, written } in waiting {
            let outcome = timeout_at(deadline, partition.acknowledged(&written)).await;
            if let Err(code) = outcome.unwrap_or(Err(ErrorCode::REQUEST_TIMED_OUT)) {
                let answer = &mut response.responses[at.0].partition_responses[at.1];
                *answer = PartitionProduceResponse { index: answer.index, ..*refused(&call, code) };
            }
        }
        point_to_leaders(&call, &mut response);
        Reply::new(&call.header, &response)
    })))
}

/// Tells a producer where the partitions are that have moved, which spares it a look-up (KIP-951).
fn point_to_leaders(call: &Call, response: &mut ProduceResponse) {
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

type Refused = Box<PartitionProduceResponse>;

enum Placed<'a> {
    Written(&'a Arc<Partition>, Written),
    Unverified(Box<Unverified>),
}

async fn append<'a>(
    call: &Call,
    topic: Result<&'a LocalTopic, ErrorCode>,
    data: PartitionProduceData,
    acks: i16,
    has_transaction: bool,
    max_errors: usize,
) -> Result<Placed<'a>, Refused> {
    let topic = topic.map_err(|code| refused(call, code))?;
    let partition = topic.partition(data.index).map_err(|code| refused(call, code))?;
    let bytes = data.records.unwrap_or_default().into_bytes();
    let is_packed = check_request(call, &bytes, has_transaction)
        .map_err(|refusal| explained(call, None, refusal))?;
    let acks = match acks {
        0 | 1 => Acks::Leader,
        -1 => Acks::AllInSync,
        _ => return Err(refused(call, ErrorCode::INVALID_REQUIRED_ACKS)),
    };
    if topic.metadata.is_internal() {
        let refusal = ErrorCode::INVALID_TOPIC_EXCEPTION.because("Only brokers write this topic.");
        return Err(explained(call, None, refusal));
    }
    let batch = match validate(call, bytes, is_packed, topic.rules).await {
        Ok(batch) => batch,
        Err(invalid) => return Err(refuse_invalid(call, partition, &invalid, max_errors)),
    };
    let (records, bytes) = (batch.header().record_count, batch.header().size_bytes);
    let placed = if batch.header().attributes.is_transactional() {
        let attempt = partition.append_transactional(batch.clone(), acks, bumps_epoch(call), None);
        let attempt = attempt.await;
        if let Err(fenced @ Refusal { code: ErrorCode::INVALID_PRODUCER_EPOCH, .. }) = attempt {
            return Err(explained(call, None, fenced));
        }
        attempt.map(|attempt| match attempt {
            Attempt::Written(written) => Placed::Written(partition, written),
            Attempt::Unverified(clearance) => {
                let partition = partition.clone();
                Placed::Unverified(Box::new(Unverified { partition, batch, acks, clearance }))
            }
        })
    } else {
        partition.append(batch, None, acks).await.map(|written| Placed::Written(partition, written))
    };
    if let (Some(traffic), Ok(_)) = (&topic.traffic, &placed) {
        traffic.produced(records, bytes);
    }
    placed.map_err(|refusal| explained(call, Some(partition), refusal))
}

/// The checks that depend on the request or on this broker. Returns whether the batch is packed.
fn check_request(call: &Call, bytes: &[u8], has_transaction: bool) -> Result<bool, Refusal> {
    let refusal = |why: Invalid| why.code().because(why.to_string());
    let BatchHeader { attributes, producer_id, .. } = Batch::only(bytes).map_err(refusal)?.header;
    if attributes.is_transactional() && !has_transaction {
        let code = ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED;
        return Err(code.because("A transactional batch needs a transactional id."));
    } else if attributes.is_transactional() && producer_id.is_none() {
        return Err(ErrorCode::INVALID_RECORD.because("A transactional batch needs a producer id."));
    }
    if call.version() < FIRST_WITH_ZSTD
        && attributes.compression().map_err(|why| refusal(why.into()))? == Compression::Zstd
    {
        let code = ErrorCode::UNSUPPORTED_COMPRESSION_TYPE;
        return Err(code.because("This version of Produce cannot carry zstd."));
    }
    Ok(attributes.compression() != Ok(Compression::None))
}

async fn validate(
    call: &Call,
    bytes: Bytes,
    is_packed: bool,
    rules: Rules,
) -> Result<ValidBatch, Invalid> {
    let now = call.node.host.clock.now();
    let is_plain = !is_packed && rules.compression.is_none_or(|to| to == Compression::None);
    if is_plain || bytes.len() <= INLINE_CODEC_BYTES {
        let max_decompressed_bytes = rules.max_decompressed_bytes.min(INLINE_CODEC_BYTES);
        match ValidBatch::check(&bytes, &Rules { max_decompressed_bytes, ..rules }, now) {
            Err(Invalid::Malformed(BatchError::DecompressedTooLarge(_))) => {}
            result => return result,
        }
    }
    call.node.decompression.run(move || ValidBatch::check(&bytes, &rules, now)).await
}

/// The answer for a batch that is in the log. It joins `waiting` unless it may be acknowledged now.
fn accepted(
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

fn refused(call: &Call, code: ErrorCode) -> Refused {
    // Clients from before that code treat it as fatal, and this one as a reason to try again.
    let is_too_new = code == ErrorCode::KAFKA_STORAGE_ERROR && call.version() <= 3;
    let error_code = if is_too_new { ErrorCode::NOT_LEADER_OR_FOLLOWER } else { code };
    Box::new(PartitionProduceResponse { error_code, base_offset: -1, ..Default::default() })
}

/// From the log's start, an idempotent producer can tell whether its records have been deleted.
fn explained(call: &Call, partition: Option<&Partition>, refusal: Refusal) -> Refused {
    let mut answer = refused(call, refusal.code);
    answer.error_message = Some(refusal.message);
    let is_about_bytes = matches!(
        refusal.code,
        ErrorCode::CORRUPT_MESSAGE
            | ErrorCode::MESSAGE_TOO_LARGE
            | ErrorCode::RECORD_LIST_TOO_LARGE
    );
    if !is_about_bytes && let Some(Ok(leading)) = partition.map(|partition| partition.leading(None))
    {
        answer.log_start_offset = leading.log_start.0;
    }
    answer
}

fn refuse_invalid(
    call: &Call,
    partition: &Partition,
    invalid: &Invalid,
    max_errors: usize,
) -> Refused {
    let mut answer = explained(call, Some(partition), invalid.code().because(invalid.to_string()));
    if let Invalid::Records(faults) = invalid {
        let describe = |&(batch_index, fault): &(i32, _)| BatchIndexAndErrorMessage {
            batch_index,
            batch_index_error_message: Some(format!("{fault}")),
        };
        answer.record_errors = faults.iter().take(max_errors).map(describe).collect();
    }
    answer
}
