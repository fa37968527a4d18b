//! What the quorum's parts share on any node, be it a controller or only a broker.

use std::cmp::Ordering;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use klamm_cluster::metadata::Image;
use klamm_cluster::settings::{BrokerSettings, Settings};
use klamm_node::Host;
use klamm_node::link::NodeMessage;
use klamm_protocol::{ErrorCode, NodeId, Refusal, Uuid};
use parking_lot::Mutex;
use rand::RngExt;
use tokio::sync::{Notify, Semaphore, mpsc, watch};
use tokio::time::Instant;

use super::addresses::Addresses;
use super::job::Job;
use super::links::{CallError, Links};
use super::member::Member;
use super::messages::SUPERSEDED;
use super::stored::{Address, Era};
use super::types::Voter;
use super::{QuorumConfig, QuorumError};

/// Of each kind, essential and ordinary. Further ones wait, and the kinds never for each other.
const MAX_FORWARDED_COMMANDS: usize = 16;

pub(super) struct Node {
    pub host: Host,
    pub static_settings: Settings,
    pub settings: BrokerSettings,
    pub folder: PathBuf,
    /// Tells this run of the node from any other.
    pub incarnation: i64,
    pub identity: Mutex<Identity>,
    pub status: watch::Sender<Status>,
    pub images: watch::Sender<Arc<Image>>,
    pub controller: watch::Sender<Controller>,
    pub addresses: Mutex<Addresses>,
    pub links: Links,
    /// To the driver.
    pub jobs: mpsc::Sender<Job>,
    /// By whether the command is essential.
    pub forwarding: [Semaphore; 2],
    /// While this node takes part in Raft.
    pub member: Mutex<Option<Arc<Member>>>,
    /// The leader whose entries or heartbeats came last, and when.
    pub heard: Mutex<Option<(NodeId, Instant)>>,
    pub handover_failed: Notify,
}

#[derive(Clone, Debug)]
pub(super) struct Identity {
    pub voter: Voter,
    /// Zero while it is unknown.
    pub cluster_id: Uuid,
    pub era: Era,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Status {
    /// It has had the active controller's image.
    pub started: bool,
    /// Set by a shutdown, or by a failure.
    pub stopping: bool,
    /// Raft has stopped, so only the listener and the journal are left.
    pub closing: bool,
    pub stopped: bool,
    pub failure: Option<QuorumError>,
}

impl Status {
    /// Keeps only the first failure: later ones are its consequences.
    pub(super) fn fail(&mut self, error: &QuorumError) {
        self.stopping = true;
        self.failure.get_or_insert_with(|| error.clone());
    }
}

/// The active controller, as far as this node knows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Controller {
    #[default]
    Unknown,
    /// Only the driver sets this, and only the driver ends it.
    Here,
    There(NodeId, Address),
}

impl Node {
    pub(super) fn new(host: Host, config: &QuorumConfig, jobs: mpsc::Sender<Job>) -> Node {
        let settings = config.settings.resolve(&Default::default(), &Default::default());
        let advertised = config
            .listener
            .as_ref()
            .map(|(_, endpoint)| Address { host: endpoint.host.clone(), port: endpoint.port });
        let voter =
            Voter { node_id: settings.node_id, directory_id: config.directory_id, stamp: 0 };
        let cluster_id = config.cluster_id.unwrap_or(Uuid::ZERO);
        Node {
            static_settings: config.settings.clone(),
            folder: config.folder.clone(),
            incarnation: host.rng().random(),
            identity: Mutex::new(Identity { voter, cluster_id, era: Era::default() }),
            status: Default::default(),
            images: Default::default(),
            controller: Default::default(),
            addresses: Mutex::new(Addresses::new(&settings, advertised.unwrap_or_default())),
            links: Links::new(host.clone(), settings.quorum_request_timeout),
            jobs,
            forwarding: [(); 2].map(|()| Semaphore::new(MAX_FORWARDED_COMMANDS)),
            member: Mutex::new(None),
            heard: Mutex::new(None),
            handover_failed: Notify::new(),
            host,
            settings,
        }
    }

    pub(super) fn identity(&self) -> Identity {
        self.identity.lock().clone()
    }

    pub(super) fn voter(&self) -> Voter {
        self.identity.lock().voter
    }

    pub(super) fn own_address(&self) -> Address {
        let voter = self.voter();
        self.addresses.lock().own(voter)
    }

    /// The unit of the quorum's timing, and the length of a leader's lease.
    pub(super) fn election_timeout(&self) -> Duration {
        self.settings.quorum_election_timeout.max(Duration::from_millis(15))
    }

    pub(super) fn hears_leader(&self) -> bool {
        self.heard.lock().is_some_and(|(_, at)| at.elapsed() < self.election_timeout())
    }

    pub(super) fn member(&self) -> Result<Arc<Member>, Refusal> {
        self.member.lock().clone().ok_or_else(not_controller)
    }

    pub(super) fn is_active(&self) -> bool {
        *self.controller.borrow() == Controller::Here
    }

    /// Waits until this node is the active controller, or until it is not.
    pub(super) async fn until_active(&self, is_active: bool) {
        let reached = |controller: &Controller| (*controller == Controller::Here) == is_active;
        drop(self.controller.subscribe().wait_for(reached).await);
    }

    /// Waits until the active controller is known to be another than the one at `address`.
    pub(super) async fn until_controller_leaves(&self, address: &Address) {
        let has_left = |controller: &Controller| match controller {
            Controller::Unknown => false,
            Controller::Here => true,
            Controller::There(_, there) => there != address,
        };
        drop(self.controller.subscribe().wait_for(has_left).await);
    }

    /// Takes note of what another node said or did.
    pub(super) fn learn_controller(&self, learned: Controller) {
        self.controller.send_if_modified(|known| {
            let differs = *known != Controller::Here && *known != learned;
            if differs {
                *known = learned;
            }
            differs
        });
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.status.borrow().stopping
    }

    pub(super) async fn until(&self, reached: impl Fn(&Status) -> bool) {
        drop(self.status.subscribe().wait_for(reached).await);
    }

    pub(super) fn mark_started(&self) {
        self.status.send_if_modified(|status| !std::mem::replace(&mut status.started, true));
    }

    pub(super) fn fail(&self, error: QuorumError) {
        self.status.send_modify(|status| status.fail(&error));
    }

    pub(super) fn superseded(&self) -> QuorumError {
        QuorumError::Superseded { folder: self.folder.clone() }
    }

    /// Refuses a controller of another era, and stops this one if it is the older.
    pub(super) fn check_era(&self, theirs: &Era) -> Result<(), Refusal> {
        let own = self.identity().era;
        match theirs.recoveries.cmp(&own.recoveries) {
            _ if *theirs == own => Ok(()),
            Ordering::Less => {
                Err(SUPERSEDED.because("The quorum was recovered without the sender."))
            }
            Ordering::Equal => Err(ErrorCode::INCONSISTENT_VOTER_SET
                .because("The quorum was recovered on two controllers independently.")),
            Ordering::Greater => {
                self.fail(self.superseded());
                Err(not_controller())
            }
        }
    }

    /// Safe to cancel.
    pub(super) async fn call<M: NodeMessage + Sync>(
        &self,
        address: &Address,
        message: &M,
        timeout: Duration,
    ) -> Result<M::Reply, CallError> {
        let deadline = Instant::now() + timeout;
        let mut line = self.links.line(address, self.identity().cluster_id, deadline).await?;
        line.call(message, deadline).await.inspect_err(|error| {
            if matches!(error, CallError::Refused(refusal) if refusal.code == SUPERSEDED) {
                self.fail(self.superseded());
            }
        })
    }
}

/// Shows the node a committed image, unless it has seen that or a later one.
pub(super) fn publish(images: &watch::Sender<Arc<Image>>, image: Arc<Image>) {
    images.send_if_modified(|shown| {
        let is_newer = image.offset() > shown.offset();
        if is_newer {
            *shown = image;
        }
        is_newer
    });
}

pub(super) fn not_controller() -> Refusal {
    ErrorCode::NOT_CONTROLLER.because("This node is not the active controller.")
}
