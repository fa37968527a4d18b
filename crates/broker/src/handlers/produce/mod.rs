//! Produce: checking each partition's batch, appending it, and waiting for its acknowledgement.

mod answers;
mod verification;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_cluster::metadata::quota::Flow;
use klamm_cluster::replica::Acks;
use klamm_protocol::messages::produce::{
    PartitionProduceData, PartitionProduceResponse, TopicProduceResponse,
};
use klamm_protocol::messages::{ProduceRequest, ProduceResponse};
use klamm_protocol::record::{
    Batch, BatchError, BatchHeader, Compression, Invalid, Rules, ValidBatch,
};
use klamm_protocol::{ErrorCode, Refusal};
use tokio::time::{Instant, timeout_at};

use self::answers::{
    Refused, Stage, Unacknowledged, accepted, explained, point_to_leaders, refuse_invalid, refused,
};
use self::verification::{Unverified, bumps_epoch, verify};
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
    if let Some(id) = request.transactional_id.filter(|_| !unverified.is_empty()) {
        // The connection waits meanwhile, so that the producer's next batches cannot overtake these.
        Box::pin(verify(&call, &id, &unverified, &mut response, &mut waiting)).await;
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
        .map_err(|refusal| explained(call, Stage::Request, refusal))?;
    let acks = match acks {
        0 | 1 => Acks::Leader,
        -1 => Acks::AllInSync,
        _ => return Err(refused(call, ErrorCode::INVALID_REQUIRED_ACKS)),
    };
    if topic.metadata.is_internal() {
        let refusal = ErrorCode::INVALID_TOPIC_EXCEPTION.because("Only brokers write this topic.");
        return Err(explained(call, Stage::Request, refusal));
    }
    let batch = match validate(call, bytes, is_packed, topic.rules).await {
        Ok(batch) => batch,
        Err(invalid) => return Err(refuse_invalid(call, partition, &invalid, max_errors)),
    };
    let (records, bytes) = (batch.header().record_count, batch.header().size_bytes);
    let written = if batch.header().attributes.is_transactional() {
        let attempt = partition.append_transactional(batch.clone(), acks, bumps_epoch(call), None);
        match attempt.await.map_err(|it| explained(call, Stage::Transaction(partition), it))? {
            Attempt::Written(written) => written,
            Attempt::Unverified(clearance) => {
                let (partition, traffic) = (partition.clone(), topic.traffic.clone());
                let batch = Unverified { partition, batch, acks, clearance, traffic };
                return Ok(Placed::Unverified(Box::new(batch)));
            }
        }
    } else {
        let appended = partition.append(batch, None, acks).await;
        appended.map_err(|refusal| explained(call, Stage::Log(partition), refusal))?
    };
    topic.traffic.iter().for_each(|traffic| traffic.produced(records, bytes));
    Ok(Placed::Written(partition, written))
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
