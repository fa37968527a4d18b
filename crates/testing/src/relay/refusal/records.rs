//! Refusals of requests about the records of partitions.

use std::collections::BTreeSet;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::delete_records::*;
use klamm_protocol::messages::fetch::{FetchResponse, FetchableTopicResponse, PartitionData};
use klamm_protocol::messages::list_offsets::*;
use klamm_protocol::messages::offset_for_leader_epoch::*;
use klamm_protocol::messages::produce::*;
use klamm_protocol::wire::Records;

use super::each;
use crate::relay::request::Fetched;

pub(super) fn produce(request: ProduceRequest, error_code: ErrorCode) -> ProduceResponse {
    let responses = each(request.topic_data, |topic| TopicProduceResponse {
        name: topic.name,
        topic_id: topic.topic_id,
        partition_responses: each(
            topic.partition_data,
            |PartitionProduceData { index, .. }| {
                with!(PartitionProduceResponse { index, error_code, base_offset: -1 })
            },
        ),
    });
    with!(ProduceResponse { responses })
}

/// The reply has no session, so the client starts a new one: the broker's has missed a request.
pub(super) fn fetch(fetched: &BTreeSet<Fetched>, error_code: ErrorCode) -> FetchResponse {
    if let ErrorCode::FETCH_SESSION_ID_NOT_FOUND
    | ErrorCode::INVALID_FETCH_SESSION_EPOCH
    | ErrorCode::FETCH_SESSION_TOPIC_ID_ERROR = error_code
    {
        return with!(FetchResponse { error_code });
    }
    let fetched = Vec::from_iter(fetched);
    let topics = fetched.chunk_by(|a, b| (&a.0, a.1) == (&b.0, b.1));
    let responses = each(topics, |partitions| FetchableTopicResponse {
        topic: partitions[0].0.clone(),
        topic_id: partitions[0].1,
        partitions: each(partitions, |&&(_, _, partition_index)| {
            let records = Some(Records::default());
            with!(PartitionData { partition_index, error_code, high_watermark: -1, records })
        }),
    });
    with!(FetchResponse { responses })
}

pub(super) fn list_offsets(
    request: ListOffsetsRequest,
    error_code: ErrorCode,
) -> ListOffsetsResponse {
    let topics = each(request.topics, |topic| ListOffsetsTopicResponse {
        name: topic.name,
        partitions: each(topic.partitions, |ListOffsetsPartition { partition_index, .. }| {
            with!(ListOffsetsPartitionResponse { partition_index, error_code })
        }),
    });
    with!(ListOffsetsResponse { topics })
}

pub(super) fn offset_for_leader_epoch(
    request: OffsetForLeaderEpochRequest,
    error_code: ErrorCode,
) -> OffsetForLeaderEpochResponse {
    let topics = each(request.topics, |topic| OffsetForLeaderTopicResult {
        topic: topic.topic,
        partitions: each(topic.partitions, |OffsetForLeaderPartition { partition, .. }| {
            with!(EpochEndOffset { partition, error_code })
        }),
    });
    with!(OffsetForLeaderEpochResponse { topics })
}

pub(super) fn delete_records(
    request: DeleteRecordsRequest,
    error_code: ErrorCode,
) -> DeleteRecordsResponse {
    let topics = each(request.topics, |topic| DeleteRecordsTopicResult {
        name: topic.name,
        partitions: each(topic.partitions, |DeleteRecordsPartition { partition_index, .. }| {
            DeleteRecordsPartitionResult { partition_index, error_code, low_watermark: -1 }
        }),
    });
    with!(DeleteRecordsResponse { topics })
}
