//! The metadata quorum: runs the controller's commands, stores their records through Raft, and
//! publishes the images that result.
//!
//! Internal to Klamm: this API may change in any release.
//!
//! | Concern | Modules |
//! |---|---|
//! | A command's way | `forward` finds the active controller; its `driver` decides and proposes the `job`; openraft orders it; the `machine` applies it |
//! | The disk | The `store` keeps Raft's `state` in the `journal`, a file of `frame`s that hold `change`s |
//! | Between nodes | `messages` leave by `network` and `links`, and arrive at the `server`, which gives `answers` |
//! | Belonging | A `survey` of the `addresses` leads to `formation`; `voters` are added and removed; `recover` is the last resort |
//! | Without a vote | An `observer` polls the active controller's `feed`, and stands in its `roster` |
//! | The whole | `life` runs all of it for a `node`, with a `watchdog` over its Raft `member` |

mod access;
mod addresses;
mod answers;
mod change;
mod connection;
mod driver;
mod error;
mod feed;
mod formation;
mod forward;
mod frame;
mod job;
mod journal;
mod life;
mod links;
mod login;
mod machine;
mod manage;
mod member;
mod messages;
mod network;
mod node;
mod observer;
mod raft_log;
mod recover;
mod roster;
mod server;
mod state;
mod store;
mod stored;
mod survey;
#[cfg(test)]
mod tests;
mod types;
mod voters;
mod watchdog;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use klamm_cluster::controller::Portable;
use klamm_cluster::metadata::{Endpoint, Image};
use klamm_cluster::settings::Settings;
use klamm_net::Listener;
use klamm_node::{Host, Tasks};
use klamm_protocol::messages::{
    AddRaftVoterRequest, AddRaftVoterResponse, DescribeQuorumRequest, DescribeQuorumResponse,
    RemoveRaftVoterRequest, RemoveRaftVoterResponse,
};
use klamm_protocol::{ErrorCode, NodeId, Refusal, Request, Uuid};
use klamm_security::server::Acceptor;
use rand::RngExt;
use tokio::sync::{mpsc, oneshot, watch};

pub use self::error::QuorumError;
use self::life::Life;
pub use self::login::{any_scram_credential, scram_credential};
use self::node::{Controller, Node};
pub use self::recover::{Recovery, recover};
use self::types::Runtime;

/// DescribeQuorum brings no timeout of its own.
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(10);
/// A longer timeout counts as this one.
const MAX_TIMEOUT: Duration = Duration::from_secs(86_400);

pub struct QuorumConfig {
    pub settings: Settings,
    pub directory_id: Uuid,
    /// If the node knows it.
    pub cluster_id: Option<Uuid>,
    /// The quorum's own directory. Its parent must exist. A node that is only a broker leaves it alone.
    pub folder: PathBuf,
    /// Frees the disk space that the node holds back. Called on a thread that may block, each
    /// time that something essential does not fit.
    pub release_reserve: Arc<dyn Fn() + Send + Sync>,
    /// False if the data directories hold partitions, which a new cluster would not know.
    pub may_found: bool,
    /// The controller listener, opened on the control runtime, and its advertised address.
    pub listener: Option<(Box<dyn Listener>, Endpoint)>,
    /// Authenticates that listener's peers, unless it is plain text.
    pub acceptor: Option<Arc<Acceptor>>,
}

/// A handle to this node's part of the quorum, which stops as in a crash when the last handle is
/// dropped.
#[derive(Clone)]
pub struct Quorum(Arc<Handle>);

struct Handle {
    node: Arc<Node>,
    tasks: Tasks,
}

impl Quorum {
    /// Forms or joins the cluster, and returns once this node has the active controller's image.
    /// It waits for that without limit, and says in the log what for. If cancelled, the quorum stops.
    pub async fn start(host: Host, config: QuorumConfig) -> Result<Quorum, QuorumError> {
        let (queue, jobs) = mpsc::channel(driver::MAX_QUEUED_COMMANDS);
        let (tasks, seed) = (Tasks::new(host.control.clone()), host.rng().random());
        let node = Arc::new(Node::new(host, &config, queue));
        tasks.spawn(Box::pin(Runtime::scope(seed, Life(node.clone()).run(config, jobs))));
        let quorum = Quorum(Arc::new(Handle { node: node.clone(), tasks }));
        node.until(|status| status.stopped || status.started && !status.stopping).await;
        let failure = node.status.borrow().failure.clone();
        failure.map_or(Ok(quorum), Err)
    }

    /// The latest committed image that has reached this node. Its offset only rises.
    pub fn images(&self) -> watch::Receiver<Arc<Image>> {
        self.0.node.images.subscribe()
    }

    /// Runs a command at the active controller, and gives its reply with the offset of the first
    /// image that holds its effect. That image may reach this node later.
    ///
    /// Safe to cancel: a command takes effect whole or not at all. It is sent again only if it
    /// certainly had no effect; after `REQUEST_TIMED_OUT` its fate is unknown. It is refused with
    /// `KAFKA_STORAGE_ERROR` if there is no room for it, and with `NOT_CONTROLLER` if this node's
    /// part of the quorum has stopped.
    pub async fn submit<C: Portable>(
        &self,
        command: C,
        timeout: Duration,
    ) -> Result<(C::Reply, i64), Refusal> {
        let node = self.0.node.clone();
        self.on_control(
            async move { forward::submit(&node, command, timeout.min(MAX_TIMEOUT)).await },
        )
        .await
    }

    /// The active controller, as far as this node knows.
    pub fn controller(&self) -> Option<NodeId> {
        match *self.0.node.controller.borrow() {
            Controller::Unknown => None,
            Controller::Here => Some(self.0.node.settings.node_id),
            Controller::There(id, _) => Some(id),
        }
    }

    /// Asks the active controller. Safe to cancel.
    pub async fn describe(&self, request: DescribeQuorumRequest) -> DescribeQuorumResponse {
        self.manage(request, DESCRIBE_TIMEOUT).await.unwrap_or_else(|Refusal { code, message }| {
            DescribeQuorumResponse {
                error_code: code,
                error_message: Some(message),
                ..Default::default()
            }
        })
    }

    /// Makes an observing controller a voter. If cancelled, it may or may not become one.
    pub async fn add_voter(&self, request: AddRaftVoterRequest) -> AddRaftVoterResponse {
        let timeout = voters::addition_timeout(&request);
        self.manage(request, timeout).await.unwrap_or_else(|Refusal { code, message }| {
            AddRaftVoterResponse {
                error_code: code,
                error_message: Some(message),
                ..Default::default()
            }
        })
    }

    /// If cancelled, the voter may or may not be removed.
    pub async fn remove_voter(&self, request: RemoveRaftVoterRequest) -> RemoveRaftVoterResponse {
        self.manage(request, voters::REMOVAL_TIMEOUT).await.unwrap_or_else(
            |Refusal { code, message }| RemoveRaftVoterResponse {
                error_code: code,
                error_message: Some(message),
                ..Default::default()
            },
        )
    }

    /// Waits for a failure after which the node must stop. Safe to cancel.
    pub async fn failed(&self) -> QuorumError {
        let node = &self.0.node;
        node.until(|status| status.failure.is_some()).await;
        node.status.borrow().failure.clone().expect("a failure is never taken back")
    }

    /// Finishes the batch in flight, refuses the rest, hands over the lead, and waits until the
    /// disk is left alone and the listener is closed. If cancelled, the quorum still stops.
    pub async fn shutdown(&self) {
        let Handle { node, tasks } = &*self.0;
        node.status.send_modify(|status| status.stopping = true);
        node.until(|status| status.stopped).await;
        tasks.stop().await;
    }

    /// Stops at once and tells nobody, as in a crash.
    pub fn abort(&self) {
        self.0.abort();
    }

    async fn manage<R>(&self, request: R, timeout: Duration) -> Result<R::Response, Refusal>
    where
        R: Request + Send + 'static,
        R::Response: Send + 'static,
    {
        let node = self.0.node.clone();
        self.on_control(async move { forward::manage(&node, request, timeout).await }).await
    }

    /// Links belong to the runtime that opened them, and the caller's may be too busy for heartbeats.
    async fn on_control<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Refusal>> + Send + 'static,
    ) -> Result<T, Refusal> {
        if self.0.node.is_stopping() {
            return Err(ErrorCode::NOT_CONTROLLER.because("This node is stopping."));
        }
        let (mut done, outcome) = oneshot::channel();
        self.0.tasks.spawn(async move {
            tokio::select! {
                biased;
                outcome = work => drop(done.send(outcome)),
                () = done.closed() => {}
            }
        });
        outcome.await.unwrap_or_else(|_| Err(job::fate_unknown("This node stopped")))
    }
}

impl Handle {
    fn abort(&self) {
        self.node.status.send_modify(|status| status.stopping = true);
        self.node.links.close();
        drop(self.tasks.stop());
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.abort();
    }
}

impl fmt::Debug for Quorum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offset = self.0.node.images.borrow().offset();
        f.debug_struct("Quorum").field("offset", &offset).finish_non_exhaustive()
    }
}

impl fmt::Debug for QuorumConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("QuorumConfig").field("folder", &self.folder).finish_non_exhaustive()
    }
}
