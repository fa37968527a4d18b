//! Changing which nodes make up the cluster.

use klamm_protocol::Uuid;
use klamm_protocol::messages::add_raft_voter::Listener;
use klamm_protocol::messages::{
    AddRaftVoterRequest, RemoveRaftVoterRequest, UnregisterBrokerRequest,
};

use super::operation::{Fault, Route, accepted, fits};
use super::question::{Question, Reply};
use super::{Admin, Endpoint};
use crate::Error;

/// A controller to add to the quorum's voters, or to remove from them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Voter {
    id: i32,
    /// None if it was given as something that is no id.
    directory_id: Option<Uuid>,
    endpoints: Vec<Endpoint>,
    cluster_id: Option<String>,
}

impl Voter {
    /// The node of this `node.id` and [directory id](super::QuorumMember::directory_id).
    pub fn new(id: i32, directory_id: impl AsRef<str>) -> Voter {
        let directory_id = directory_id.as_ref().trim().parse().ok();
        Voter { id, directory_id, endpoints: Vec::new(), cluster_id: None }
    }

    /// Adds one of its listeners. A new voter needs at least one.
    pub fn endpoint(mut self, endpoint: Endpoint) -> Voter {
        self.endpoints.push(endpoint);
        self
    }

    /// Makes any other cluster refuse the change, with `INCONSISTENT_CLUSTER_ID`.
    pub fn cluster_id(self, id: impl AsRef<str>) -> Voter {
        Voter { cluster_id: Some(id.as_ref().to_owned()), ..self }
    }

    fn check(&self) -> Result<(), &'static str> {
        self.directory_id.ok_or("its directory id is not 22 characters of base64")?;
        self.endpoints.iter().try_for_each(|at| fits(at.listener()).and(fits(at.host())))?;
        fits(self.cluster_id.as_deref().unwrap_or_default())
    }

    fn checked_directory_id(&self) -> Uuid {
        self.directory_id.expect("a voter is checked before it is sent")
    }
}

impl Admin {
    /// Makes a running observer a voter, once it has caught up. Needs Kafka 3.9, and a quorum
    /// that can change: one of fixed voters refuses with `UNSUPPORTED_VERSION`.
    ///
    /// # Cancel safety
    ///
    /// Cancelling stops further attempts, but the voter may still be added.
    pub async fn add_voter(&self, voter: Voter) -> Result<(), Error> {
        self.ask(Add(voter)).await
    }

    /// Makes a voter an observer. It needs what [`add_voter`](Self::add_voter) needs.
    ///
    /// # Cancel safety
    ///
    /// Cancelling stops further attempts, but the voter may still be removed.
    pub async fn remove_voter(&self, voter: Voter) -> Result<(), Error> {
        self.ask(Remove(voter)).await
    }

    /// Makes the cluster forget a broker that is gone for good. Its partitions are not moved. An
    /// unknown id is refused with `BROKER_ID_NOT_REGISTERED`.
    ///
    /// # Cancel safety
    ///
    /// Cancelling stops further attempts, but the broker may still be forgotten.
    pub async fn unregister_broker(&self, id: i32) -> Result<(), Error> {
        self.ask(Unregister(id)).await
    }
}

struct Add(Voter);

impl Question for Add {
    type Request = AddRaftVoterRequest;
    type Answer = ();

    const ROUTE: Route<'static> = Route::Any;

    fn what(&self) -> String {
        format!("adding voter {}", self.0.id)
    }

    fn check(&self) -> Result<(), &'static str> {
        self.0.endpoints.first().ok_or("it has no endpoint")?;
        self.0.check()
    }

    fn request(&self, timeout_ms: i32) -> AddRaftVoterRequest {
        let listeners = self.0.endpoints.iter().map(|endpoint| Listener {
            name: endpoint.listener().to_owned(),
            host: endpoint.host().to_owned(),
            port: endpoint.port(),
        });
        AddRaftVoterRequest {
            cluster_id: self.0.cluster_id.clone(),
            timeout_ms,
            voter_id: self.0.id,
            voter_directory_id: self.0.checked_directory_id(),
            listeners: listeners.collect(),
            ack_when_committed: true,
        }
    }

    fn throttle_time_ms(reply: &Reply<Self>) -> i32 {
        reply.throttle_time_ms
    }

    fn read(&self, reply: Reply<Self>) -> Result<(), Fault> {
        accepted(reply.error_code, reply.error_message)
    }
}

struct Remove(Voter);

impl Question for Remove {
    type Request = RemoveRaftVoterRequest;
    type Answer = ();

    const ROUTE: Route<'static> = Route::Any;

    fn what(&self) -> String {
        format!("removing voter {}", self.0.id)
    }

    fn check(&self) -> Result<(), &'static str> {
        self.0.check()
    }

    fn request(&self, _: i32) -> RemoveRaftVoterRequest {
        RemoveRaftVoterRequest {
            cluster_id: self.0.cluster_id.clone(),
            voter_id: self.0.id,
            voter_directory_id: self.0.checked_directory_id(),
        }
    }

    fn throttle_time_ms(reply: &Reply<Self>) -> i32 {
        reply.throttle_time_ms
    }

    fn read(&self, reply: Reply<Self>) -> Result<(), Fault> {
        accepted(reply.error_code, reply.error_message)
    }
}

struct Unregister(i32);

impl Question for Unregister {
    type Request = UnregisterBrokerRequest;
    type Answer = ();

    const ROUTE: Route<'static> = Route::Any;

    fn what(&self) -> String {
        format!("unregistering broker {}", self.0)
    }

    fn request(&self, _: i32) -> UnregisterBrokerRequest {
        UnregisterBrokerRequest { broker_id: self.0 }
    }

    fn throttle_time_ms(reply: &Reply<Self>) -> i32 {
        reply.throttle_time_ms
    }

    fn read(&self, reply: Reply<Self>) -> Result<(), Fault> {
        accepted(reply.error_code, reply.error_message)
    }
}
