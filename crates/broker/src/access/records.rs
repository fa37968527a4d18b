//! Requests about the records of partitions.

use klamm_cluster::acl::Operation::{ClusterAction, Delete, Describe, Read, Write};
use klamm_cluster::acl::Resource::{Cluster, Topic, TransactionalId};
use klamm_cluster::metadata::validate_topic_name;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::delete_records::{
    DeleteRecordsPartitionResult, DeleteRecordsTopic, DeleteRecordsTopicResult,
};
use klamm_protocol::messages::describe_producers::{
    PartitionResponse, TopicRequest, TopicResponse,
};
use klamm_protocol::messages::list_offsets::{
    ListOffsetsPartitionResponse, ListOffsetsTopic, ListOffsetsTopicResponse,
};
use klamm_protocol::messages::offset_for_leader_epoch::{
    EpochEndOffset, OffsetForLeaderTopic, OffsetForLeaderTopicResult,
};
use klamm_protocol::messages::*;
use klamm_protocol::record::Batch;
use klamm_protocol::wire::Records;

use super::verdict::Place;
use super::{Access, Screen, Verdict, open};
use crate::view::LocalTopic;

// Their handlers find each topic through `Writing` and `Reading`. A produce may have no reply, and a
// fetch covers its session's partitions too.
open!(ProduceRequest, FetchRequest);

type Found<'a> = Result<&'a LocalTopic, ErrorCode>;

/// Gives what a look-up by name or id has `found`, if `check` passes for the topic's name.
fn guard<'a>(
    found: Found<'a>,
    name: &str,
    check: impl FnOnce(&str) -> Result<(), ErrorCode>,
) -> Found<'a> {
    match found {
        Ok(topic) => check(&topic.metadata.name)?,
        Err(ErrorCode::UNKNOWN_TOPIC_ID) => {}
        Err(_) => check(name)?,
    }
    found
}

/// What one Produce may write to.
pub(crate) struct Writing<'a> {
    access: Access<'a>,
    transaction: Result<(), ErrorCode>,
}

impl<'a> Writing<'a> {
    pub(crate) fn new(access: Access<'a>, request: &ProduceRequest) -> Writing<'a> {
        let is_transactional = |records: &Option<Records>| match records {
            Some(Records::Bytes(bytes)) => {
                Batch::only(bytes).is_ok_and(|batch| batch.header.attributes.is_transactional())
            }
            _ => false,
        };
        let mut batches = request.topic_data.iter().flat_map(|topic| &topic.partition_data);
        let is_exempt =
            access.rights.are_unlimited() || !batches.any(|data| is_transactional(&data.records));
        let transaction = match &request.transactional_id {
            _ if is_exempt => Ok(()),
            Some(id) => access.require(Write, TransactionalId(id)),
            None => Err(ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED),
        };
        Writing { access, transaction }
    }

    /// `name` is empty if the topic was looked up by its id.
    pub(crate) fn topic<'t>(&self, found: Found<'t>, name: &str) -> Found<'t> {
        self.transaction?;
        guard(found, name, |name| self.access.require(Write, Topic(name)))
    }
}

/// What one round of a Fetch may read.
pub(crate) struct Reading<'a> {
    access: Access<'a>,
    /// Whether it has ClusterAction, if it claims to be a follower.
    follower: Option<Result<(), ErrorCode>>,
}

impl<'a> Reading<'a> {
    pub(crate) fn new(access: Access<'a>, request: &FetchRequest) -> Reading<'a> {
        let is_follower = request.replica_id.max(request.replica_state.replica_id) >= 0;
        let follower = is_follower.then(|| {
            let allowed = access.require(ClusterAction, Cluster);
            allowed.map_err(|_| ErrorCode::TOPIC_AUTHORIZATION_FAILED)
        });
        Reading { access, follower }
    }

    /// `name` is empty if the topic was looked up by its id.
    pub(crate) fn topic<'t>(&self, found: Found<'t>, name: &str) -> Found<'t> {
        match self.follower {
            Some(allowed) => allowed.and(found),
            None => guard(found, name, |name| self.access.require(Read, Topic(name))),
        }
    }
}

impl Screen for ListOffsetsRequest {
    fn screen(&mut self, access: &Access<'_>, _: i16) -> Verdict<ListOffsetsResponse> {
        let refuse = |topic: &ListOffsetsTopic| {
            let error_code = access.require(Describe, Topic(&topic.name)).err()?;
            let partitions = topic.partitions.iter().map(|it| ListOffsetsPartitionResponse {
                partition_index: it.partition_index,
                error_code,
                ..Default::default()
            });
            let (name, partitions) = (topic.name.clone(), partitions.collect());
            Some(ListOffsetsTopicResponse { name, partitions })
        };
        Verdict::each(&mut self.topics, refuse, (Place::Last, |it| &mut it.topics))
    }
}

impl Screen for OffsetForLeaderEpochRequest {
    fn screen(&mut self, access: &Access<'_>, _: i16) -> Verdict<OffsetForLeaderEpochResponse> {
        if access.rights.allow(ClusterAction, Cluster) {
            return Verdict::Allowed;
        }
        let refuse = |asked: &OffsetForLeaderTopic| {
            let error_code = access.require(Describe, Topic(&asked.topic)).err()?;
            let partitions = (asked.partitions.iter()).map(|it| EpochEndOffset {
                partition: it.partition,
                error_code,
                ..Default::default()
            });
            let (topic, partitions) = (asked.topic.clone(), partitions.collect());
            Some(OffsetForLeaderTopicResult { topic, partitions })
        };
        Verdict::each(&mut self.topics, refuse, (Place::Last, |it| &mut it.topics))
    }
}

impl Screen for DeleteRecordsRequest {
    fn screen(&mut self, access: &Access<'_>, _: i16) -> Verdict<DeleteRecordsResponse> {
        let refuse = |topic: &DeleteRecordsTopic| {
            let error_code = access.require(Delete, Topic(&topic.name)).err()?;
            let partitions = topic.partitions.iter().map(|it| DeleteRecordsPartitionResult {
                partition_index: it.partition_index,
                low_watermark: -1,
                error_code,
            });
            let (name, partitions) = (topic.name.clone(), partitions.collect());
            Some(DeleteRecordsTopicResult { name, partitions })
        };
        Verdict::each(&mut self.topics, refuse, (Place::Last, |it| &mut it.topics))
    }
}

impl Screen for DescribeProducersRequest {
    fn screen(&mut self, access: &Access<'_>, _: i16) -> Verdict<DescribeProducersResponse> {
        let refuse = |topic: &TopicRequest| {
            let legal = validate_topic_name(&topic.name).map_err(|refusal| refusal.code);
            let error_code = legal.and_then(|()| access.require(Read, Topic(&topic.name))).err()?;
            let partitions = (topic.partition_indexes.iter()).map(|&partition_index| {
                PartitionResponse { partition_index, error_code, ..Default::default() }
            });
            Some(TopicResponse { name: topic.name.clone(), partitions: partitions.collect() })
        };
        Verdict::each(&mut self.topics, refuse, (Place::AsAsked, |it| &mut it.topics))
    }
}
