//! Offsets in transactions: TxnOffsetCommit, and the markers that settle what it stored.

use klamm_protocol::messages::offset_commit::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_protocol::messages::txn_offset_commit::{
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use klamm_protocol::messages::{
    OffsetCommitRequest, OffsetCommitResponse, TxnOffsetCommitRequest, TxnOffsetCommitResponse,
};
use klamm_protocol::record::{Record, Verdict};
use klamm_protocol::{ErrorCode, PartitionIndex, ProducerId};

use super::commit::{self, Manner};
use super::coordinator::Coordinator;
use super::records::{self, Decoded, ReplayError};
use super::step::Step;
use crate::metadata::Image;

/// Older clients give up on COORDINATOR_LOAD_IN_PROGRESS.
const LOAD_IN_PROGRESS_FROM: i16 = 2;
/// From this version on, topics have ids, and clients know the errors of the consumer protocol.
const TOPIC_IDS_FROM: i16 = 6;

pub(super) fn refusal(
    request: &TxnOffsetCommitRequest,
    version: i16,
    code: ErrorCode,
) -> TxnOffsetCommitResponse {
    answer(commit::refusal(&as_commit(request.clone()), code), version)
}

impl Coordinator {
    /// Applies the next record of the log, which is in a batch of `producer`'s transaction.
    pub fn replay_in_transaction(
        &mut self,
        producer: ProducerId,
        record: &Record<'_>,
    ) -> Result<(), ReplayError> {
        let Decoded::Offset(key, Some(value)) = records::decode(record)? else {
            return Err(ReplayError::InTransaction { offset: record.offset });
        };
        let index = PartitionIndex(key.partition);
        self.apply_commit(Some(producer), &key.group, &key.topic, index, value);
        Ok(())
    }

    /// Applies a marker, in replay or once it has been appended. One that ends nothing is ignored.
    pub fn end_transaction(&mut self, producer: ProducerId, verdict: Verdict) {
        for group_id in self.transactions.remove(&producer).unwrap_or_default() {
            if let Some(group) = self.groups.get_mut(&group_id) {
                group.offsets.end_transaction(producer, verdict);
            }
        }
    }

    pub(super) fn commit_in_transaction(
        &mut self,
        step: &mut Step,
        version: i16,
        request: TxnOffsetCommitRequest,
        image: &Image,
    ) -> TxnOffsetCommitResponse {
        let current = version >= TOPIC_IDS_FROM;
        let producer = Some(ProducerId(request.producer_id));
        let manner = Manner { producer, names_topics_by_id: current, knows_new_errors: current };
        answer(self.commit(step, manner, &as_commit(request), image), version)
    }
}

fn as_commit(request: TxnOffsetCommitRequest) -> OffsetCommitRequest {
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.into_iter().map(|it| OffsetCommitRequestPartition {
            partition_index: it.partition_index,
            committed_offset: it.committed_offset,
            committed_leader_epoch: it.committed_leader_epoch,
            committed_metadata: it.committed_metadata,
        });
        let partitions = partitions.collect();
        OffsetCommitRequestTopic { name: topic.name, topic_id: topic.topic_id, partitions }
    });
    OffsetCommitRequest {
        group_id: request.group_id,
        generation_id_or_member_epoch: request.generation_id_or_member_epoch,
        member_id: request.member_id,
        group_instance_id: request.group_instance_id,
        retention_time_ms: -1,
        topics: topics.collect(),
    }
}

fn answer(response: OffsetCommitResponse, version: i16) -> TxnOffsetCommitResponse {
    let topics = response.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.into_iter().map(|it| TxnOffsetCommitResponsePartition {
            partition_index: it.partition_index,
            error_code: match it.error_code {
                ErrorCode::COORDINATOR_LOAD_IN_PROGRESS if version < LOAD_IN_PROGRESS_FROM => {
                    ErrorCode::COORDINATOR_NOT_AVAILABLE
                }
                code => code,
            },
        });
        let partitions = partitions.collect();
        TxnOffsetCommitResponseTopic { name: topic.name, topic_id: topic.topic_id, partitions }
    });
    TxnOffsetCommitResponse { topics: topics.collect(), ..Default::default() }
}
