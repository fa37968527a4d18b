//! From a request's bytes to its reply.

mod acls;
mod api_versions;
mod cluster;
mod configs;
mod dispatch;
mod fetch;
mod find_coordinator;
mod groups;
mod log_dirs;
mod metadata;
mod nodes;
mod offsets;
mod operations;
mod produce;
mod producer_ids;
mod producers;
mod quotas;
mod topic_partitions;
mod topics;
mod transaction_writes;
mod transactions;
mod users;

use std::sync::Arc;

use klamm_net::BoxFuture;
use klamm_protocol::wire::{DecodeError, Message, Reader};
use klamm_protocol::{ApiKey, HeaderError, RequestHeader};

pub(crate) use fetch::FetchSessions;
pub(crate) use producer_ids::ProducerIds;

use self::dispatch::Body;
use crate::node::Node;
use crate::server::{Frame, Peer, Reply};

/// One request's surroundings.
pub(crate) struct Call {
    node: Arc<Node>,
    peer: Arc<Peer>,
    header: RequestHeader,
}

/// What follows once a request has taken effect.
pub(crate) enum Outcome {
    Now(Reply),
    /// The connection may go on to its next request meanwhile.
    Later(BoxFuture<'static, Reply>),
    Silent,
}

/// Why a request gets no reply, which ends its connection.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("a request's header is not valid: {0}")]
    Header(#[from] HeaderError),
    #[error("version {1} of {0:?} is not supported")]
    Version(ApiKey, i16),
    #[error("a {0:?} request is malformed: {1}")]
    Malformed(ApiKey, DecodeError),
    #[error("{0}")]
    Login(String),
    /// Closing is the only way to tell the peer. The requests that it has sent are still served.
    #[error("its request cannot be answered")]
    Abandoned,
}

type Handler = BoxFuture<'static, Result<Outcome, Fault>>;

/// Decodes a request. It takes effect as the result is polled.
pub(crate) fn start(node: &Arc<Node>, peer: &Arc<Peer>, frame: Frame) -> Result<Handler, Fault> {
    let Frame { content, charge } = frame;
    if let Some(login) = crate::server::intercept(node, peer, &content) {
        return Ok(login);
    }
    let mut reader = Reader::new(&content);
    let header = RequestHeader::decode(&mut reader)?;
    let body = Body::new(reader);
    let (key, version) = (header.key, header.version);
    let call = Call { node: node.clone(), peer: peer.clone(), header };
    if !key.versions().contains(&version) {
        return match key {
            ApiKey::ApiVersions => Ok(Box::pin(async { Ok(api_versions::unsupported(call)) })),
            _ => Err(Fault::Version(key, version)),
        };
    }
    let handler = match key {
        ApiKey::Produce => {
            return call.run(body, |call, request| produce::produce(call, request, charge));
        }
        // These wait for as long as the peer likes, so they must not hold others' memory meanwhile.
        ApiKey::Fetch => return call.run(body, fetch::fetch),
        ApiKey::JoinGroup => return call.run(body, groups::join),
        ApiKey::SyncGroup => return call.run(body, groups::sync),
        ApiKey::Node => return call.private(body, nodes::start),

        ApiKey::ListOffsets => call.answer(body, offsets::list_offsets),
        ApiKey::OffsetForLeaderEpoch => call.answer(body, offsets::offset_for_leader_epoch),
        ApiKey::DeleteRecords => call.answer(body, offsets::delete_records),
        ApiKey::DescribeProducers => call.answer(body, producers::describe),
        ApiKey::InitProducerId => call.answer(body, producer_ids::init_producer_id),

        ApiKey::AddPartitionsToTxn => call.answer(body, transactions::add_partitions),
        ApiKey::AddOffsetsToTxn => call.answer(body, transactions::add_offsets),
        ApiKey::EndTxn => call.answer(body, transactions::end),
        ApiKey::DescribeTransactions => call.answer(body, transactions::describe),
        ApiKey::ListTransactions => call.answer(body, transactions::list),
        ApiKey::TxnOffsetCommit => call.answer(body, transaction_writes::commit_offsets),
        ApiKey::WriteTxnMarkers => call.answer(body, transaction_writes::write_markers),

        ApiKey::ApiVersions => call.answer(body, api_versions::api_versions),
        ApiKey::Metadata => call.answer(body, metadata::metadata),
        ApiKey::DescribeCluster => call.answer(body, cluster::describe_cluster),
        ApiKey::DescribeLogDirs => call.answer(body, log_dirs::describe_log_dirs),
        ApiKey::DescribeTopicPartitions => call.answer(body, topic_partitions::describe),

        ApiKey::CreateTopics => call.answer(body, topics::create_topics),
        ApiKey::DeleteTopics => call.answer(body, topics::delete_topics),
        ApiKey::CreatePartitions => call.answer(body, topics::create_partitions),
        ApiKey::DescribeConfigs => call.answer(body, configs::describe),
        ApiKey::AlterConfigs => call.answer(body, configs::alter),
        ApiKey::IncrementalAlterConfigs => call.answer(body, configs::alter_incrementally),
        ApiKey::ListConfigResources => call.answer(body, configs::list_resources),

        ApiKey::SaslHandshake => call.answer(body, users::late_handshake),
        ApiKey::SaslAuthenticate => call.answer(body, users::late_login),
        ApiKey::DescribeUserScramCredentials => call.answer(body, users::describe),
        ApiKey::AlterUserScramCredentials => call.answer(body, users::alter),

        ApiKey::DescribeAcls => call.answer(body, acls::describe),
        ApiKey::CreateAcls => call.answer(body, acls::create),
        ApiKey::DeleteAcls => call.answer(body, acls::delete),
        ApiKey::DescribeClientQuotas => call.answer(body, quotas::describe),
        ApiKey::AlterClientQuotas => call.answer(body, quotas::alter),

        ApiKey::ElectLeaders => call.answer(body, operations::elect_leaders),
        ApiKey::AlterPartitionReassignments => call.answer(body, operations::alter_reassignments),
        ApiKey::ListPartitionReassignments => call.answer(body, operations::list_reassignments),
        ApiKey::UnregisterBroker => call.answer(body, operations::unregister_broker),
        ApiKey::DescribeQuorum => call.answer(body, operations::describe_quorum),
        ApiKey::AddRaftVoter => call.answer(body, operations::add_voter),
        ApiKey::RemoveRaftVoter => call.answer(body, operations::remove_voter),

        ApiKey::FindCoordinator => call.answer(body, find_coordinator::find_coordinator),
        ApiKey::Heartbeat => call.answer(body, groups::heartbeat),
        ApiKey::ConsumerGroupHeartbeat => call.answer(body, groups::consumer_heartbeat),
        ApiKey::ConsumerGroupDescribe => call.answer(body, groups::consumer_describe),
        ApiKey::LeaveGroup => call.answer(body, groups::leave),
        ApiKey::OffsetCommit => call.answer(body, groups::commit),
        ApiKey::OffsetFetch => call.answer(body, groups::fetch_offsets),
        ApiKey::OffsetDelete => call.answer(body, groups::delete_offsets),
        ApiKey::ListGroups => call.answer(body, groups::list),
        ApiKey::DescribeGroups => call.answer(body, groups::describe),
        ApiKey::DeleteGroups => call.answer(body, groups::delete),
    }?;
    Ok(Box::pin(async move {
        let _charge = charge;
        handler.await
    }))
}

impl Call {
    fn version(&self) -> i16 {
        self.header.version
    }

    fn reply(&self, response: &impl Message) -> Outcome {
        Outcome::Now(Reply::new(&self.header, response))
    }
}
