//! Requests about places in a partition: ListOffsets, OffsetForLeaderEpoch and DeleteRecords.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_protocol::messages::delete_records::{
    DeleteRecordsPartitionResult, DeleteRecordsTopicResult,
};
use klamm_protocol::messages::list_offsets::{
    ListOffsetsPartition, ListOffsetsPartitionResponse, ListOffsetsTopicResponse,
};
use klamm_protocol::messages::offset_for_leader_epoch::{
    EpochEndOffset, OffsetForLeaderPartition, OffsetForLeaderTopicResult,
};
use klamm_protocol::messages::{
    DeleteRecordsRequest, DeleteRecordsResponse, ListOffsetsRequest, ListOffsetsResponse,
    OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse,
};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, Timestamp};
use tokio::time::{Instant, timeout_at};

use super::Call;
use crate::view::View;

pub(super) const READ_COMMITTED: i8 = 1;
const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
const MAX_TIMESTAMP: i64 = -3;
const EARLIEST_LOCAL: i64 = -4;
const LATEST_TIERED: i64 = -5;
const EARLIEST_PENDING_UPLOAD: i64 = -6;
const FIRST_WITH_OFFSET_NOT_AVAILABLE: i16 = 5;

/// A leader epoch in a request. Only -1 is none: any other negative one is merely too old.
fn named_epoch(wire: i32) -> Option<LeaderEpoch> {
    (wire != -1).then_some(LeaderEpoch(wire))
}

pub(super) async fn list_offsets(call: Call, request: ListOffsetsRequest) -> ListOffsetsResponse {
    let view = call.node.view();
    // By topic first, so that a long name is not compared for each of its partitions.
    let mut by_topic = BTreeMap::<_, BTreeMap<_, usize>>::new();
    for topic in &request.topics {
        let times_asked = by_topic.entry(&topic.name).or_default();
        for asked in &topic.partitions {
            *times_asked.entry(asked.partition_index).or_default() += 1;
        }
    }
    let is_committed = request.isolation_level == READ_COMMITTED;
    let mut response = ListOffsetsResponse::default();
    for topic in &request.topics {
        let mut partitions = Vec::with_capacity(topic.partitions.len());
        let times_asked = by_topic.entry(&topic.name).or_default();
        for asked in &topic.partitions {
            let answer = match times_asked.remove(&asked.partition_index) {
                None => continue,
                Some(1) => {
                    list_offset(&view, &topic.name, asked, call.version(), is_committed).await
                }
                Some(_) => Err(ErrorCode::INVALID_REQUEST),
            };
            let refused =
                |error_code| ListOffsetsPartitionResponse { error_code, ..Default::default() };
            partitions.push(ListOffsetsPartitionResponse {
                partition_index: asked.partition_index,
                ..answer.unwrap_or_else(refused)
            });
        }
        response.topics.push(ListOffsetsTopicResponse { name: topic.name.clone(), partitions });
    }
    response
}

async fn list_offset(
    view: &View,
    topic: &str,
    asked: &ListOffsetsPartition,
    version: i16,
    is_committed: bool,
) -> Result<ListOffsetsPartitionResponse, ErrorCode> {
    let first_version = match asked.timestamp {
        EARLIEST.. => 1,
        MAX_TIMESTAMP => 7,
        EARLIEST_LOCAL => 8,
        LATEST_TIERED => 9,
        EARLIEST_PENDING_UPLOAD => 11,
        _ => i16::MAX,
    };
    if version < first_version {
        return Err(ErrorCode::UNSUPPORTED_VERSION);
    }
    let partition = view.partition(topic, asked.partition_index)?;
    let leading = partition.leading(named_epoch(asked.current_leader_epoch))?;
    let below = if is_committed { leading.last_stable } else { leading.high_watermark };
    let at = |offset: Offset, epoch| ListOffsetsPartitionResponse {
        offset: offset.0,
        leader_epoch: LeaderEpoch::to_wire(epoch),
        ..Default::default()
    };
    // What a new leader cannot yet show, the one before it may have shown (KIP-207).
    let unsure = match version {
        _ if leading.is_watermark_current => Ok(()),
        FIRST_WITH_OFFSET_NOT_AVAILABLE.. => Err(ErrorCode::OFFSET_NOT_AVAILABLE),
        _ => Err(ErrorCode::LEADER_NOT_AVAILABLE),
    };
    let found = match asked.timestamp {
        LATEST => return unsure.map(|()| at(below, Some(leading.epoch))),
        EARLIEST | EARLIEST_LOCAL => {
            return Ok(at(leading.log_start, partition.reader()?.epoch_at(leading.log_start)));
        }
        // Nothing is ever moved to tiered storage.
        LATEST_TIERED | EARLIEST_PENDING_UPLOAD => None,
        MAX_TIMESTAMP => {
            unsure?;
            // As in Kafka, there is no answer while that record is undecided.
            let found = partition.search(move |log| log.max_timestamp(leading.high_watermark));
            found.await?.filter(|found| found.offset < below)
        }
        time => {
            let found =
                partition.search(move |log| log.offset_for_timestamp(Timestamp(time), below));
            found.await?.map_or(unsure.map(|()| None), |found| Ok(Some(found)))?
        }
    };
    Ok(found.map_or_else(Default::default, |found| ListOffsetsPartitionResponse {
        timestamp: found.timestamp.0,
        ..at(found.offset, found.leader_epoch)
    }))
}

pub(super) async fn offset_for_leader_epoch(
    call: Call,
    request: OffsetForLeaderEpochRequest,
) -> OffsetForLeaderEpochResponse {
    let view = call.node.view();
    let end_of_epoch = |topic: &str, asked: &OffsetForLeaderPartition| {
        let partition = view.partition(topic, asked.partition)?;
        partition.leading(named_epoch(asked.current_leader_epoch))?;
        let reader = partition.reader()?;
        Ok(named_epoch(asked.leader_epoch).and_then(|epoch| reader.end_of_epoch(epoch)))
    };
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|asked| {
            let none = EpochEndOffset { partition: asked.partition, ..Default::default() };
            match end_of_epoch(&topic.topic, asked) {
                Ok(Some((epoch, end))) => {
                    EpochEndOffset { leader_epoch: epoch.0, end_offset: end.0, ..none }
                }
                Ok(None) => none,
                Err(error_code) => EpochEndOffset { error_code, ..none },
            }
        });
        OffsetForLeaderTopicResult { partitions: partitions.collect(), topic: topic.topic }
    });
    OffsetForLeaderEpochResponse { topics: topics.collect(), ..Default::default() }
}

pub(super) async fn delete_records(
    call: Call,
    request: DeleteRecordsRequest,
) -> DeleteRecordsResponse {
    let view = call.node.view();
    let deadline = Instant::now() + Duration::from_millis(request.timeout_ms.max(0) as u64);
    let mut response = DeleteRecordsResponse::default();
    for topic in request.topics {
        let mut partitions = Vec::with_capacity(topic.partitions.len());
        for asked in topic.partitions {
            let start =
                delete(&view, &topic.name, asked.partition_index, asked.offset, deadline).await;
            partitions.push(DeleteRecordsPartitionResult {
                partition_index: asked.partition_index,
                low_watermark: Offset::to_wire(start.ok()),
                error_code: start.err().unwrap_or_default(),
            });
        }
        response.topics.push(DeleteRecordsTopicResult { name: topic.name, partitions });
    }
    response
}

async fn delete(
    view: &View,
    topic: &str,
    index: i32,
    below: i64,
    deadline: Instant,
) -> Result<Offset, ErrorCode> {
    let topic = view.topic(topic)?;
    let partition = topic.partition(index)?;
    if topic.metadata.is_internal() {
        return Err(ErrorCode::INVALID_TOPIC_EXCEPTION);
    }
    let start = partition.delete_records((below != LATEST).then_some(Offset(below))).await?;
    let everywhere = timeout_at(deadline, partition.followers_start_at(start)).await;
    everywhere.unwrap_or(Err(ErrorCode::REQUEST_TIMED_OUT)).map(|()| start)
}
