//! Refusals of requests about transactions.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::add_partitions_to_txn::*;
use klamm_protocol::messages::describe_producers::*;
use klamm_protocol::messages::describe_transactions::*;
use klamm_protocol::messages::txn_offset_commit::*;
use klamm_protocol::messages::write_txn_markers::*;

use super::each;

/// Clients' versions have the code on each partition, and brokers' on the whole.
pub(super) fn add_partitions(
    request: AddPartitionsToTxnRequest,
    error_code: ErrorCode,
) -> AddPartitionsToTxnResponse {
    let topics = each(request.v3_and_below_topics, |topic| AddPartitionsToTxnTopicResult {
        name: topic.name,
        results_by_partition: each(topic.partitions, |partition_index| {
            AddPartitionsToTxnPartitionResult { partition_index, partition_error_code: error_code }
        }),
    });
    with!(AddPartitionsToTxnResponse { error_code, results_by_topic_v3_and_below: topics })
}

pub(super) fn offset_commit(
    request: TxnOffsetCommitRequest,
    error_code: ErrorCode,
) -> TxnOffsetCommitResponse {
    let topics = each(request.topics, |topic| TxnOffsetCommitResponseTopic {
        name: topic.name,
        topic_id: topic.topic_id,
        partitions: each(topic.partitions, |partition| TxnOffsetCommitResponsePartition {
            partition_index: partition.partition_index,
            error_code,
        }),
    });
    with!(TxnOffsetCommitResponse { topics })
}

pub(super) fn write_markers(
    request: WriteTxnMarkersRequest,
    error_code: ErrorCode,
) -> WriteTxnMarkersResponse {
    let markers = each(request.markers, |marker| WritableTxnMarkerResult {
        producer_id: marker.producer_id,
        topics: each(marker.topics, |topic| WritableTxnMarkerTopicResult {
            name: topic.name,
            partitions: each(topic.partition_indexes, |partition_index| {
                WritableTxnMarkerPartitionResult { partition_index, error_code }
            }),
        }),
    });
    WriteTxnMarkersResponse { markers }
}

pub(super) fn describe_producers(
    request: DescribeProducersRequest,
    error_code: ErrorCode,
) -> DescribeProducersResponse {
    let topics = each(request.topics, |topic| TopicResponse {
        name: topic.name,
        partitions: each(topic.partition_indexes, |partition_index| {
            with!(PartitionResponse { partition_index, error_code })
        }),
    });
    with!(DescribeProducersResponse { topics })
}

pub(super) fn describe(
    request: DescribeTransactionsRequest,
    error_code: ErrorCode,
) -> DescribeTransactionsResponse {
    let transaction_states = each(request.transactional_ids, |transactional_id| {
        with!(TransactionState { transactional_id, error_code })
    });
    with!(DescribeTransactionsResponse { transaction_states })
}
