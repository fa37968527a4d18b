//! Replies that refuse a request, with the code where a broker would put it.

/// A struct with these fields, and defaults for the rest.
macro_rules! with {
    ($($ty:ident)::+ { $($field:ident $(: $value:expr)?),* $(,)? }) => {{
        #[allow(clippy::needless_update, reason = "some structs have no other fields")]
        let made = $($ty)::+ { $($field $(: $value)?,)* ..Default::default() };
        made
    }};
}

mod admin;
mod groups;
mod records;
mod transactions;
mod users;

use bytes::{Bytes, BytesMut};
use klamm_protocol::messages::{self as m, api_versions, metadata};
use klamm_protocol::wire::Message;
use klamm_protocol::{ApiKey, ErrorCode, RequestHeader, decode_response};

use super::request::Request;

const PREFIX_BYTES: usize = 4;

/// The content of a frame that refuses `request`; none if it cannot be read.
/// Metadata is refused by way of [`harmless_metadata`].
pub(super) fn reply(request: &Request, error_code: ErrorCode) -> Option<Bytes> {
    let header = &request.header;
    macro_rules! by_api {
        (whole: $($whole:ident $response:ident,)*; items: $($key:ident $refuse:path,)*) => {
            match header.key {
                ApiKey::ApiVersions => api_versions(header, error_code),
                ApiKey::Fetch => encode(header, &records::fetch(&request.fetched, error_code)),
                ApiKey::DescribeLogDirs => encode(header, &admin::log_dirs(error_code, header)),
                ApiKey::OffsetFetch => {
                    encode(header, &groups::offset_fetch(request.decode()?, error_code, header))
                }
                $(ApiKey::$whole => encode(header, &with!(m::$response { error_code })),)*
                $(ApiKey::$key => encode(header, &$refuse(request.decode()?, error_code)),)*
                _ => return None,
            }
        };
    }
    Some(by_api! {
        whole:
        Heartbeat HeartbeatResponse,
        ConsumerGroupHeartbeat ConsumerGroupHeartbeatResponse,
        LeaveGroup LeaveGroupResponse,
        SyncGroup SyncGroupResponse,
        ListGroups ListGroupsResponse,
        OffsetDelete OffsetDeleteResponse,
        InitProducerId InitProducerIdResponse,
        DescribeClientQuotas DescribeClientQuotasResponse,
        AddOffsetsToTxn AddOffsetsToTxnResponse,
        EndTxn EndTxnResponse,
        ListTransactions ListTransactionsResponse,
        DescribeCluster DescribeClusterResponse,
        DescribeAcls DescribeAclsResponse,
        DescribeUserScramCredentials DescribeUserScramCredentialsResponse,
        SaslHandshake SaslHandshakeResponse,
        SaslAuthenticate SaslAuthenticateResponse,
        ListConfigResources ListConfigResourcesResponse,
        ListPartitionReassignments ListPartitionReassignmentsResponse,
        ;
        items:
        Produce records::produce,
        ListOffsets records::list_offsets,
        OffsetForLeaderEpoch records::offset_for_leader_epoch,
        DeleteRecords records::delete_records,
        AddPartitionsToTxn transactions::add_partitions,
        TxnOffsetCommit transactions::offset_commit,
        WriteTxnMarkers transactions::write_markers,
        DescribeProducers transactions::describe_producers,
        DescribeTransactions transactions::describe,
        FindCoordinator groups::find_coordinator,
        JoinGroup groups::join_group,
        OffsetCommit groups::offset_commit,
        DescribeGroups groups::describe_groups,
        DeleteGroups groups::delete_groups,
        CreateAcls admin::create_acls,
        DeleteAcls admin::delete_acls,
        AlterUserScramCredentials users::alter,
        CreateTopics admin::create_topics,
        DeleteTopics admin::delete_topics,
        CreatePartitions admin::create_partitions,
        DescribeTopicPartitions admin::describe_topic_partitions,
        DescribeConfigs admin::describe_configs,
        AlterClientQuotas admin::alter_client_quotas,
        AlterConfigs admin::alter_configs,
        IncrementalAlterConfigs admin::incremental_alter_configs,
    })
}

/// A refusal of Metadata still lists the brokers, so the broker has to be asked. This is what to ask
/// in place of a request that names topics, which might create them.
pub(super) fn harmless_metadata(request: &Request) -> Option<Bytes> {
    request.decode::<m::MetadataRequest>()?.topics?;
    let mut out = BytesMut::new();
    request.header.encode_request(&with!(m::MetadataRequest { topics: Some(vec![]) }), &mut out);
    Some(out.freeze().slice(PREFIX_BYTES..))
}

/// Turns the broker's reply into a refusal of each topic that `request` asked for.
pub(super) fn metadata(request: &Request, reply: &Bytes, error_code: ErrorCode) -> Option<Bytes> {
    let version = request.header.version;
    let (_, mut response) = decode_response::<m::MetadataRequest>(reply, version).ok()?;
    let named = request.decode::<m::MetadataRequest>()?.topics.filter(|named| !named.is_empty());
    let topics = match named {
        Some(named) => each(named, |topic| (topic.name, topic.topic_id)),
        None => each(response.topics, |topic| (topic.name, topic.topic_id)),
    };
    response.topics = each(topics, |(name, topic_id)| {
        with!(metadata::MetadataResponseTopic { error_code, name, topic_id })
    });
    if error_code == ErrorCode::REBOOTSTRAP_REQUIRED {
        response.error_code = error_code;
    }
    Some(encode(&request.header, &response))
}

/// A broker that lacks the version answers in version 0, and says which it has.
fn api_versions(header: &RequestHeader, error_code: ErrorCode) -> Bytes {
    let mut response = with!(m::ApiVersionsResponse { error_code });
    if error_code != ErrorCode::UNSUPPORTED_VERSION {
        return encode(header, &response);
    }
    let (api_key, max_version) = (header.key as i16, header.version.saturating_sub(1).max(0));
    response.api_keys.push(with!(api_versions::ApiVersion { api_key, max_version }));
    encode(&RequestHeader { version: 0, ..header.clone() }, &response)
}

fn encode(header: &RequestHeader, response: &impl Message) -> Bytes {
    let mut out = BytesMut::new();
    header.encode_response(response, &mut out);
    out.freeze().slice(PREFIX_BYTES..)
}

fn each<T, U>(items: impl IntoIterator<Item = T>, refuse: impl FnMut(T) -> U) -> Vec<U> {
    items.into_iter().map(refuse).collect()
}
