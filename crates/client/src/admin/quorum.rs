//! The state of the controllers' quorum.

use std::fmt;

use klamm_protocol::Uuid;
use klamm_protocol::messages::DescribeQuorumRequest;
use klamm_protocol::messages::describe_quorum::{Node, PartitionData, ReplicaState, TopicData};

use super::Admin;
use super::operation::{Fault, Route, accepted};
use super::question::{Question, Reply};
use crate::{Error, ErrorKind};

const METADATA_TOPIC: &str = "__cluster_metadata";

/// The nodes that keep the cluster's metadata log, as their leader sees them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quorum {
    leader: i32,
    leader_epoch: i32,
    high_watermark: Option<i64>,
    voters: Vec<QuorumMember>,
    observers: Vec<QuorumMember>,
}

impl Quorum {
    /// The id of the active controller.
    pub fn leader(&self) -> i32 {
        self.leader
    }

    /// Rises with each election.
    pub fn leader_epoch(&self) -> i32 {
        self.leader_epoch
    }

    /// The offset after the last committed record. A new leader may not know it yet.
    pub fn high_watermark(&self) -> Option<i64> {
        self.high_watermark
    }

    /// The nodes that vote, in the order of their ids.
    pub fn voters(&self) -> &[QuorumMember] {
        &self.voters
    }

    /// The nodes that only follow the log, in the order of their ids.
    pub fn observers(&self) -> &[QuorumMember] {
        &self.observers
    }
}

/// A voter or an observer of a [`Quorum`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuorumMember {
    id: i32,
    directory_id: Option<Uuid>,
    log_end_offset: Option<i64>,
    last_fetch_timestamp: Option<i64>,
    last_caught_up_timestamp: Option<i64>,
    endpoints: Vec<Endpoint>,
}

impl QuorumMember {
    /// Its `node.id`.
    pub fn id(&self) -> i32 {
        self.id
    }

    /// The id of its metadata directory, as Kafka's tools print it. Voters of a quorum that cannot
    /// change have none.
    pub fn directory_id(&self) -> Option<String> {
        self.directory_id.map(|id| id.to_string())
    }

    /// Where its log ends, if the leader has heard from it.
    pub fn log_end_offset(&self) -> Option<i64> {
        self.log_end_offset
    }

    /// When it last fetched, in milliseconds since 1970 on the leader's clock.
    pub fn last_fetch_timestamp(&self) -> Option<i64> {
        self.last_fetch_timestamp
    }

    /// When it last had the leader's whole log, on the same clock.
    pub fn last_caught_up_timestamp(&self) -> Option<i64> {
        self.last_caught_up_timestamp
    }

    /// Where other nodes reach it. They are told of voters, from Kafka 3.9.
    pub fn endpoints(&self) -> &[Endpoint] {
        &self.endpoints
    }
}

/// One of a controller's listeners. It displays as `CONTROLLER://host:9093`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    listener: String,
    host: String,
    port: u16,
}

impl Endpoint {
    /// The listener of this name, at this address.
    pub fn new(listener: impl AsRef<str>, host: impl AsRef<str>, port: u16) -> Endpoint {
        Endpoint { listener: listener.as_ref().to_owned(), host: host.as_ref().to_owned(), port }
    }

    /// The listener's name.
    pub fn listener(&self) -> &str {
        &self.listener
    }

    /// Its host.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Endpoint { listener, host, port } = self;
        let (open, close) = if host.contains(':') { ("[", "]") } else { ("", "") };
        write!(f, "{listener}://{open}{host}{close}:{port}")
    }
}

impl Admin {
    /// The controllers' quorum. A cluster on ZooKeeper has none.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn describe_quorum(&self) -> Result<Quorum, Error> {
        self.ask(Describe).await
    }
}

struct Describe;

impl Question for Describe {
    type Request = DescribeQuorumRequest;
    type Answer = Quorum;

    const ROUTE: Route<'static> = Route::Any;

    fn what(&self) -> String {
        "describing the quorum".to_owned()
    }

    fn request(&self, _: i32) -> DescribeQuorumRequest {
        let partitions = vec![PartitionData { partition_index: 0 }];
        let topic = TopicData { topic_name: METADATA_TOPIC.to_owned(), partitions };
        DescribeQuorumRequest { topics: vec![topic] }
    }

    fn throttle_time_ms(_: &Reply<Self>) -> i32 {
        0
    }

    fn read(&self, reply: Reply<Self>) -> Result<Quorum, Fault> {
        accepted(reply.error_code, reply.error_message)?;
        let Some(log) = reply.topics.into_iter().flat_map(|topic| topic.partitions).next() else {
            let message = "a broker left the metadata log out of its description of the quorum";
            return Err(Fault::Other(Error::new(ErrorKind::Protocol, message)));
        };
        accepted(log.error_code, log.error_message)?;
        Ok(Quorum {
            leader: log.leader_id,
            leader_epoch: log.leader_epoch,
            high_watermark: known(log.high_watermark),
            voters: members(log.current_voters, &reply.nodes),
            observers: members(log.observers, &reply.nodes),
        })
    }
}

fn members(states: Vec<ReplicaState>, nodes: &[Node]) -> Vec<QuorumMember> {
    let mut members = Vec::from_iter(states.into_iter().map(|state| {
        let node = nodes.iter().find(|node| node.node_id == state.replica_id);
        let listeners = node.into_iter().flat_map(|node| &node.listeners);
        QuorumMember {
            id: state.replica_id,
            directory_id: Some(state.replica_directory_id).filter(|&id| id != Uuid::ZERO),
            log_end_offset: known(state.log_end_offset),
            last_fetch_timestamp: known(state.last_fetch_timestamp),
            last_caught_up_timestamp: known(state.last_caught_up_timestamp),
            endpoints: listeners.map(|l| Endpoint::new(&l.name, &l.host, l.port)).collect(),
        }
    }));
    members.sort_by_key(|member| member.id);
    members
}

fn known(number: i64) -> Option<i64> {
    (number >= 0).then_some(number)
}
