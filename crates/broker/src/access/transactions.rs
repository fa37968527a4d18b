//! Requests about producers and their transactions.

use klamm_cluster::acl::Operation::{Alter, ClusterAction, Describe, IdempotentWrite, Read, Write};
use klamm_cluster::acl::Resource::{Cluster, Group, Topic, TransactionalId};
use klamm_protocol::messages::add_partitions_to_txn::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnTopic, AddPartitionsToTxnTopicResult,
};
use klamm_protocol::messages::describe_transactions::TransactionState;
use klamm_protocol::messages::write_txn_markers::{
    WritableTxnMarkerPartitionResult, WritableTxnMarkerResult, WritableTxnMarkerTopic,
    WritableTxnMarkerTopicResult,
};
use klamm_protocol::messages::*;
use klamm_protocol::{ErrorCode, PartitionIndex};

use super::verdict::Place;
use super::{Access, Gate, Screen, Verdict};

/// From this version on, only brokers send AddPartitionsToTxn.
const FIRST_FOR_BROKERS: i16 = 4;

impl Gate for InitProducerIdRequest {
    fn refusal(&self, access: &Access<'_>, _: i16) -> Option<InitProducerIdResponse> {
        let error_code = match &self.transactional_id {
            Some(id) => access.require(Write, TransactionalId(id)).err()?,
            None if access.rights.allow_some_topic(Write) => return None,
            None => access.require(IdempotentWrite, Cluster).err()?,
        };
        Some(InitProducerIdResponse { error_code, producer_epoch: -1, ..Default::default() })
    }
}

/// The partitions are added all or none.
impl Gate for AddPartitionsToTxnRequest {
    fn refusal(&self, access: &Access<'_>, version: i16) -> Option<AddPartitionsToTxnResponse> {
        if version >= FIRST_FOR_BROKERS {
            let error_code = access.require(ClusterAction, Cluster).err()?;
            return Some(AddPartitionsToTxnResponse { error_code, ..Default::default() });
        }
        let whole = access.require(Write, TransactionalId(&self.v3_and_below_transactional_id));
        let topics = &self.v3_and_below_topics;
        let checks =
            topics.iter().map(|it| whole.and_then(|()| access.require(Write, Topic(&it.name))));
        let checks: Vec<_> = checks.collect();
        if whole.is_ok() && checks.iter().all(Result::is_ok) {
            return None;
        }
        let results =
            topics.iter().zip(checks).map(|(topic, check)| not_added(access, topic, check));
        let results_by_topic_v3_and_below = results.collect();
        Some(AddPartitionsToTxnResponse { results_by_topic_v3_and_below, ..Default::default() })
    }
}

fn not_added(
    access: &Access<'_>,
    topic: &AddPartitionsToTxnTopic,
    check: Result<(), ErrorCode>,
) -> AddPartitionsToTxnTopicResult {
    let known = access.image.topic(&topic.name);
    let results = topic.partitions.iter().map(|&partition_index| {
        let partition = known.and_then(|topic| topic.partition(PartitionIndex(partition_index)));
        let partition_error_code = match (check, partition) {
            (Err(code), _) => code,
            (Ok(()), None) => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
            (Ok(()), Some(_)) => ErrorCode::OPERATION_NOT_ATTEMPTED,
        };
        AddPartitionsToTxnPartitionResult { partition_index, partition_error_code }
    });
    AddPartitionsToTxnTopicResult {
        name: topic.name.clone(),
        results_by_partition: results.collect(),
    }
}

impl Gate for AddOffsetsToTxnRequest {
    fn refusal(&self, access: &Access<'_>, _: i16) -> Option<AddOffsetsToTxnResponse> {
        let error_code = (access.require(Write, TransactionalId(&self.transactional_id)))
            .and_then(|()| access.require(Read, Group(&self.group_id)))
            .err()?;
        Some(AddOffsetsToTxnResponse { error_code, ..Default::default() })
    }
}

impl Gate for EndTxnRequest {
    fn refusal(&self, access: &Access<'_>, _: i16) -> Option<EndTxnResponse> {
        let error_code = access.require(Write, TransactionalId(&self.transactional_id)).err()?;
        Some(EndTxnResponse { error_code, ..Default::default() })
    }
}

/// Alter is for an operator who aborts a transaction that hangs.
impl Gate for WriteTxnMarkersRequest {
    fn refusal(&self, access: &Access<'_>, _: i16) -> Option<WriteTxnMarkersResponse> {
        if access.rights.allow(Alter, Cluster) {
            return None;
        }
        let error_code = access.require(ClusterAction, Cluster).err()?;
        let refuse = |topic: &WritableTxnMarkerTopic| {
            let partitions = (topic.partition_indexes.iter()).map(|&partition_index| {
                WritableTxnMarkerPartitionResult { partition_index, error_code }
            });
            WritableTxnMarkerTopicResult {
                name: topic.name.clone(),
                partitions: partitions.collect(),
            }
        };
        let markers = self.markers.iter().map(|marker| WritableTxnMarkerResult {
            producer_id: marker.producer_id,
            topics: marker.topics.iter().map(refuse).collect(),
        });
        Some(WriteTxnMarkersResponse { markers: markers.collect() })
    }
}

impl Screen for DescribeTransactionsRequest {
    fn screen(&mut self, access: &Access<'_>, _: i16) -> Verdict<DescribeTransactionsResponse> {
        let refuse = |id: &String| {
            let error_code = access.require(Describe, TransactionalId(id)).err()?;
            Some(TransactionState {
                transactional_id: id.clone(),
                error_code,
                ..Default::default()
            })
        };
        let ids = &mut self.transactional_ids;
        let verdict: Verdict<DescribeTransactionsResponse> =
            Verdict::each(ids, refuse, (Place::AsAsked, |it| &mut it.transaction_states));
        let rights = access.rights.clone();
        verdict.and(move |response| {
            for state in &mut response.transaction_states {
                state.topics.retain(|it| rights.allow(Describe, Topic(&it.topic)));
            }
        })
    }
}

impl Screen for ListTransactionsRequest {
    fn screen(&mut self, access: &Access<'_>, _: i16) -> Verdict<ListTransactionsResponse> {
        let rights = access.rights.clone();
        Verdict::amended(move |response: &mut ListTransactionsResponse| {
            let states = &mut response.transaction_states;
            states.retain(|it| rights.allow(Describe, TransactionalId(&it.transactional_id)));
        })
    }
}
