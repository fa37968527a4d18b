//! Requests and responses: decoding takes memory in proportion to the input, and what was decoded
//! reads back as itself.

use bytes::{Bytes, BytesMut};
use klamm_protocol::wire::{Message, Reader};
use klamm_protocol::{ApiKey, Request, RequestHeader, decode_response, messages as m};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::within;

/// A request's frame, without its length.
pub(crate) fn request(input: &[u8]) {
    let frame = Bytes::copy_from_slice(input);
    let mut reader = Reader::new(&frame);
    if let Ok(header) = within(memory_for(input.len()), || RequestHeader::decode(&mut reader)) {
        (api(header.key).request)(&header, &mut reader);
    }
}

/// The key and version of the request, and then its response's frame, without its length.
pub(crate) fn response(input: &[u8]) {
    let Some((&[a, b, version], frame)) = input.split_first_chunk() else { return };
    if let Some(key) = ApiKey::from_wire(i16::from_be_bytes([a, b])) {
        (api(key).response)(&Bytes::copy_from_slice(frame), version.into());
    }
}

pub(crate) fn request_seeds() -> Vec<Vec<u8>> {
    headers().map(|header| (api(header.key).request_seed)(&header)).collect()
}

pub(crate) fn response_seeds() -> Vec<Vec<u8>> {
    headers().map(|header| (api(header.key).response_seed)(&header)).collect()
}

/// An element of one byte may take 250 in memory, and arrays lie four deep.
fn memory_for(input_bytes: usize) -> usize {
    1000 * (input_bytes + 1)
}

fn headers() -> impl Iterator<Item = RequestHeader> {
    ApiKey::ALL.iter().flat_map(|&key| key.versions().map(move |version| header(key, version)))
}

fn header(key: ApiKey, version: i16) -> RequestHeader {
    RequestHeader { key, version, correlation_id: 7, client_id: Some("seed".into()) }
}

/// The fullest message among those that noise of small numbers decodes to.
fn sample<M: Message>(version: i16) -> M {
    let mut rng = SmallRng::seed_from_u64(0);
    let lengths: &[u8] = if version >= M::FLEXIBLE_FROM { &[1, 2, 2] } else { &[0, 0, 0, 0, 1] };
    let noises = (0..30).map(|_| -> Bytes {
        (0..400).map(|_| lengths[rng.random_range(0..lengths.len())]).collect()
    });
    let size = |message: &M| {
        let mut bytes = BytesMut::new();
        message.encode(version, &mut bytes);
        bytes.len()
    };
    noises.filter_map(|noise| M::decode(&noise, version).ok()).max_by_key(size).unwrap_or_default()
}

/// A frame without its length.
fn content(write: impl FnOnce(&mut BytesMut) -> Vec<usize>) -> Bytes {
    let mut frame = BytesMut::new();
    write(&mut frame);
    frame.freeze().slice(4..)
}

/// What is done with the messages of one key.
struct Api {
    request: fn(&RequestHeader, &mut Reader<'_>),
    response: fn(&Bytes, i16),
    request_seed: fn(&RequestHeader) -> Vec<u8>,
    response_seed: fn(&RequestHeader) -> Vec<u8>,
}

impl Api {
    fn of<R: Request<Response: PartialEq> + PartialEq>() -> Api {
        Api {
            request: check_request::<R>,
            response: check_response::<R>,
            request_seed: |header| {
                content(|out| header.encode_request(&sample::<R>(header.version), out)).to_vec()
            },
            response_seed: |header| {
                let response = sample::<R::Response>(header.version);
                let frame = content(|out| header.encode_response(&response, out));
                [&(header.key as i16).to_be_bytes()[..], &[header.version as u8], &frame].concat()
            },
        }
    }
}

fn check_request<R: Request + PartialEq>(header: &RequestHeader, reader: &mut Reader<'_>) {
    let memory = memory_for(reader.remaining());
    let Ok(request) = within(memory, || R::decode_from(reader, header.version)) else { return };
    let frame = content(|out| header.encode_request(&request, out));
    let mut reader = Reader::new(&frame);
    assert_eq!(RequestHeader::decode(&mut reader).as_ref(), Ok(header));
    assert!(R::decode_from(&mut reader, header.version) == Ok(request), "{header:?} changed");
    assert_eq!(reader.remaining(), 0);
}

fn check_response<R: Request<Response: PartialEq>>(frame: &Bytes, version: i16) {
    let decoded = within(memory_for(frame.len()), || decode_response::<R>(frame, version));
    let Ok((correlation_id, response)) = decoded else { return };
    let header = RequestHeader { correlation_id, ..header(R::KEY, version) };
    let frame = content(|out| header.encode_response(&response, out));
    let again = decode_response::<R>(&frame, version);
    assert!(again == Ok((correlation_id, response)), "the response to {header:?} changed");
}

fn api(key: ApiKey) -> Api {
    match key {
        ApiKey::Produce => Api::of::<m::ProduceRequest>(),
        ApiKey::Fetch => Api::of::<m::FetchRequest>(),
        ApiKey::ListOffsets => Api::of::<m::ListOffsetsRequest>(),
        ApiKey::Metadata => Api::of::<m::MetadataRequest>(),
        ApiKey::OffsetCommit => Api::of::<m::OffsetCommitRequest>(),
        ApiKey::OffsetFetch => Api::of::<m::OffsetFetchRequest>(),
        ApiKey::FindCoordinator => Api::of::<m::FindCoordinatorRequest>(),
        ApiKey::JoinGroup => Api::of::<m::JoinGroupRequest>(),
        ApiKey::Heartbeat => Api::of::<m::HeartbeatRequest>(),
        ApiKey::LeaveGroup => Api::of::<m::LeaveGroupRequest>(),
        ApiKey::SyncGroup => Api::of::<m::SyncGroupRequest>(),
        ApiKey::DescribeGroups => Api::of::<m::DescribeGroupsRequest>(),
        ApiKey::ListGroups => Api::of::<m::ListGroupsRequest>(),
        ApiKey::SaslHandshake => Api::of::<m::SaslHandshakeRequest>(),
        ApiKey::ApiVersions => Api::of::<m::ApiVersionsRequest>(),
        ApiKey::CreateTopics => Api::of::<m::CreateTopicsRequest>(),
        ApiKey::DeleteTopics => Api::of::<m::DeleteTopicsRequest>(),
        ApiKey::DeleteRecords => Api::of::<m::DeleteRecordsRequest>(),
        ApiKey::InitProducerId => Api::of::<m::InitProducerIdRequest>(),
        ApiKey::OffsetForLeaderEpoch => Api::of::<m::OffsetForLeaderEpochRequest>(),
        ApiKey::AddPartitionsToTxn => Api::of::<m::AddPartitionsToTxnRequest>(),
        ApiKey::AddOffsetsToTxn => Api::of::<m::AddOffsetsToTxnRequest>(),
        ApiKey::EndTxn => Api::of::<m::EndTxnRequest>(),
        ApiKey::WriteTxnMarkers => Api::of::<m::WriteTxnMarkersRequest>(),
        ApiKey::TxnOffsetCommit => Api::of::<m::TxnOffsetCommitRequest>(),
        ApiKey::DescribeAcls => Api::of::<m::DescribeAclsRequest>(),
        ApiKey::CreateAcls => Api::of::<m::CreateAclsRequest>(),
        ApiKey::DeleteAcls => Api::of::<m::DeleteAclsRequest>(),
        ApiKey::DescribeConfigs => Api::of::<m::DescribeConfigsRequest>(),
        ApiKey::AlterConfigs => Api::of::<m::AlterConfigsRequest>(),
        ApiKey::DescribeLogDirs => Api::of::<m::DescribeLogDirsRequest>(),
        ApiKey::SaslAuthenticate => Api::of::<m::SaslAuthenticateRequest>(),
        ApiKey::CreatePartitions => Api::of::<m::CreatePartitionsRequest>(),
        ApiKey::DeleteGroups => Api::of::<m::DeleteGroupsRequest>(),
        ApiKey::ElectLeaders => Api::of::<m::ElectLeadersRequest>(),
        ApiKey::IncrementalAlterConfigs => Api::of::<m::IncrementalAlterConfigsRequest>(),
        ApiKey::AlterPartitionReassignments => Api::of::<m::AlterPartitionReassignmentsRequest>(),
        ApiKey::ListPartitionReassignments => Api::of::<m::ListPartitionReassignmentsRequest>(),
        ApiKey::OffsetDelete => Api::of::<m::OffsetDeleteRequest>(),
        ApiKey::DescribeClientQuotas => Api::of::<m::DescribeClientQuotasRequest>(),
        ApiKey::AlterClientQuotas => Api::of::<m::AlterClientQuotasRequest>(),
        ApiKey::DescribeUserScramCredentials => Api::of::<m::DescribeUserScramCredentialsRequest>(),
        ApiKey::AlterUserScramCredentials => Api::of::<m::AlterUserScramCredentialsRequest>(),
        ApiKey::DescribeQuorum => Api::of::<m::DescribeQuorumRequest>(),
        ApiKey::DescribeCluster => Api::of::<m::DescribeClusterRequest>(),
        ApiKey::DescribeProducers => Api::of::<m::DescribeProducersRequest>(),
        ApiKey::UnregisterBroker => Api::of::<m::UnregisterBrokerRequest>(),
        ApiKey::DescribeTransactions => Api::of::<m::DescribeTransactionsRequest>(),
        ApiKey::ListTransactions => Api::of::<m::ListTransactionsRequest>(),
        ApiKey::ConsumerGroupHeartbeat => Api::of::<m::ConsumerGroupHeartbeatRequest>(),
        ApiKey::ConsumerGroupDescribe => Api::of::<m::ConsumerGroupDescribeRequest>(),
        ApiKey::ListConfigResources => Api::of::<m::ListConfigResourcesRequest>(),
        ApiKey::DescribeTopicPartitions => Api::of::<m::DescribeTopicPartitionsRequest>(),
        ApiKey::AddRaftVoter => Api::of::<m::AddRaftVoterRequest>(),
        ApiKey::RemoveRaftVoter => Api::of::<m::RemoveRaftVoterRequest>(),
        ApiKey::Node => Api::of::<m::NodeRequest>(),
    }
}
