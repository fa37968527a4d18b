//! Kafka's requests about the quorum, as the active controller answers them.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use klamm_cluster::metadata::METADATA_TOPIC;
use klamm_protocol::messages::describe_quorum::{self, PartitionResult, ReplicaState, TopicResult};
use klamm_protocol::messages::{
    AddRaftVoterRequest, AddRaftVoterResponse, DescribeQuorumRequest, DescribeQuorumResponse,
    RemoveRaftVoterResponse,
};
use klamm_protocol::wire::Message;
use klamm_protocol::{ApiKey, ErrorCode, Refusal};
use tokio::time::Instant;

use super::member::Member;
use super::messages::{Manage, Managed};
use super::node::{Node, not_controller};
use super::types::Voter;
use super::voters;

pub(super) fn encode(message: &impl Message, version: i16) -> Bytes {
    let mut out = BytesMut::new();
    message.encode(version, &mut out);
    out.freeze()
}

/// An operator's change that fails is a refusal, and its caller makes the response.
pub(super) async fn answer(node: &Node, manage: Manage) -> Result<Managed, Refusal> {
    fn read<M: Message>(manage: &Manage) -> Result<M, Refusal> {
        M::decode(&manage.request, manage.version).map_err(|cause| {
            ErrorCode::INVALID_REQUEST.because(format!("The request is malformed: {cause}."))
        })
    }
    let member = node.member().ok().filter(|_| node.is_active()).ok_or_else(not_controller)?;
    let response = match ApiKey::from_wire(manage.key) {
        Some(ApiKey::DescribeQuorum) => encode(&describe(&member, read(&manage)?), manage.version),
        Some(ApiKey::AddRaftVoter) => {
            voters::add(&member, &read::<AddRaftVoterRequest>(&manage)?).await?;
            encode(&AddRaftVoterResponse::default(), manage.version)
        }
        Some(ApiKey::RemoveRaftVoter) => {
            voters::remove(&member, &read(&manage)?).await?;
            encode(&RemoveRaftVoterResponse::default(), manage.version)
        }
        _ => {
            let why = format!("API key {} is not the quorum's.", manage.key);
            return Err(ErrorCode::UNSUPPORTED_VERSION.because(why));
        }
    };
    Ok(Managed { response })
}

fn describe(member: &Member, request: DescribeQuorumRequest) -> DescribeQuorumResponse {
    let is_for_metadata = matches!(&request.topics[..], [topic]
        if topic.topic_name == METADATA_TOPIC
            && matches!(&topic.partitions[..], [only] if only.partition_index == 0));
    if !is_for_metadata {
        // As in Kafka, one wrong partition spoils them all.
        let unknown = |partition: describe_quorum::PartitionData| PartitionResult {
            partition_index: partition.partition_index,
            error_code: ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
            ..PartitionResult::default()
        };
        let topics = request.topics.into_iter().map(|topic| TopicResult {
            topic_name: topic.topic_name,
            partitions: topic.partitions.into_iter().map(unknown).collect(),
        });
        return DescribeQuorumResponse { topics: topics.collect(), ..Default::default() };
    }

    let (node, now) = (&member.node, member.node.host.clock.now());
    let stamp = |age: Option<Duration>| age.map_or(-1, |age| now.0 - age.as_millis() as i64);
    let replica = |voter: Voter, log_end_offset, silence, behind| ReplicaState {
        replica_id: voter.node_id.0,
        replica_directory_id: voter.directory_id,
        log_end_offset,
        last_fetch_timestamp: stamp(silence),
        last_caught_up_timestamp: stamp(behind),
    };
    let voters: Vec<Voter> = member.members().voter_ids().collect();
    let high_watermark = member.feed.image().offset();
    let voter_state = |&voter: &Voter| {
        let silence = member.silence_of(voter);
        let position = member.matched(voter).map(|id| member.feed.position_of(id.index));
        match position {
            _ if voter == member.voter => replica(voter, high_watermark, silence, silence),
            None => replica(voter, -1, silence, None),
            Some(None) => replica(voter, 0, silence, None),
            Some(Some((offset, since))) => {
                let behind = silence.max(since.as_ref().map(Instant::elapsed));
                replica(voter, offset.min(high_watermark), silence, behind)
            }
        }
    };
    let mut observers = BTreeMap::new();
    for (voter, observer) in member.roster.all() {
        let (silence, behind) = (observer.last_seen.elapsed(), observer.last_caught_up);
        let state = replica(voter, observer.offset, Some(silence), behind.map(|at| at.elapsed()));
        observers.insert(voter.node_id, (!voters.contains(&voter)).then_some(state));
    }
    let partition = PartitionResult {
        leader_id: member.voter.node_id.0,
        leader_epoch: i32::try_from(member.metrics(|now| now.current_term)).unwrap_or(i32::MAX),
        high_watermark,
        current_voters: voters.iter().map(voter_state).collect(),
        observers: observers.into_values().flatten().collect(),
        ..PartitionResult::default()
    };
    let name = node.settings.controller_listener.as_ref().map(|listener| listener.name.clone());
    let nodes =
        voters.iter().map(|&voter| {
            let own = (voter == member.voter).then(|| node.own_address());
            let address = own.or_else(|| node.addresses.lock().of(voter));
            let listener = name.clone().zip(address).map(|(name, address)| {
                describe_quorum::Listener { name, host: address.host, port: address.port }
            });
            describe_quorum::Node {
                node_id: voter.node_id.0,
                listeners: listener.into_iter().collect(),
            }
        });
    DescribeQuorumResponse {
        topics: vec![TopicResult {
            topic_name: METADATA_TOPIC.into(),
            partitions: vec![partition],
        }],
        nodes: nodes.collect(),
        ..Default::default()
    }
}
