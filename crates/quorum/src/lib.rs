//! The metadata quorum: runs the controller's commands, stores their records through Raft, and
//! publishes the images that result.
//!
//! From the outside in: [`Quorum`] queues commands; the `driver` decides and proposes them;
//! openraft orders them; the `machine` applies them; the `store` keeps Raft's state in the
//! `journal`, a file of `frame`s that hold `change`s.

mod change;
mod driver;
mod error;
mod frame;
mod journal;
mod machine;
mod network;
mod raft_log;
mod state;
mod store;
#[cfg(test)]
mod tests;
mod types;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use klamm_cluster::controller::Command;
use klamm_cluster::metadata::Image;
use klamm_cluster::settings::Settings;
use klamm_protocol::{ErrorCode, NodeId, Refusal, Uuid};
use rand::RngExt;
use tokio::sync::{mpsc, oneshot, watch};

use self::driver::{Driver, Job};
pub use self::error::QuorumError;
use self::store::Store;
use self::types::Runtime;
use klamm_node::Host;

/// Further commands wait for a place.
const MAX_QUEUED_COMMANDS: usize = 256;

pub struct QuorumConfig {
    pub node_id: NodeId,
    pub directory_id: Uuid,
    pub cluster_id: Uuid,
    /// The quorum's own directory. Its parent must exist.
    pub folder: PathBuf,
    pub settings: Settings,
    /// Frees the disk space that the node holds back. Called on a thread that may block, each
    /// time that something essential does not fit.
    pub release_reserve: Arc<dyn Fn() + Send + Sync>,
}

/// A handle to this node's part of the quorum, which stops when the last handle is dropped.
#[derive(Clone)]
pub struct Quorum {
    queue: mpsc::Sender<Job>,
    images: watch::Receiver<Arc<Image>>,
    status: watch::Sender<Status>,
}

#[derive(Clone, Debug, Default)]
struct Status {
    /// Set by a shutdown, or by a failure.
    stopping: bool,
    failure: Option<QuorumError>,
}

impl Status {
    /// Keeps only the first failure: later ones are its consequences.
    fn fail(&mut self, error: &QuorumError) {
        self.stopping = true;
        self.failure.get_or_insert_with(|| error.clone());
    }
}

impl Quorum {
    /// Founds the cluster if the folder is empty, and checks whose it is if not. Returns once this
    /// node leads and has applied its whole log. If cancelled, the quorum stops by itself.
    pub async fn start(host: Host, config: QuorumConfig) -> Result<Quorum, QuorumError> {
        let (queue, jobs) = mpsc::channel(MAX_QUEUED_COMMANDS);
        let status = watch::Sender::new(Status::default());
        let (started, outcome) = oneshot::channel();
        let (control, mut rng, reports) = (host.control.clone(), host.rng(), status.clone());
        control.spawn(Runtime::scope(rng.random(), async move {
            let driver = match Store::open(host, &config, reports).await {
                Ok(store) => Driver::start(store, config.settings, rng).await,
                Err(error) => Err(error),
            };
            match driver {
                Ok(driver) => {
                    drop(started.send(Ok(driver.images())));
                    driver.run(jobs).await;
                }
                Err(error) => drop(started.send(Err(error))),
            }
        }));
        let stopped = |_| QuorumError::Raft("its runtime has stopped".into());
        Ok(Quorum { queue, images: outcome.await.map_err(stopped)??, status })
    }

    /// The latest committed image. One is published before any reply that depends on it.
    pub fn images(&self) -> watch::Receiver<Arc<Image>> {
        self.images.clone()
    }

    /// Runs a command, and gives its reply with the offset of the first image that holds its effect.
    ///
    /// Safe to cancel: a command takes effect whole or not at all, and one that was queued still
    /// runs. It is refused with `KAFKA_STORAGE_ERROR` if the disk has no room for it and with
    /// `NOT_CONTROLLER` if the quorum has stopped; after `REQUEST_TIMED_OUT` its fate is unknown.
    pub async fn submit<C: Command>(&self, command: C) -> Result<(C::Reply, i64), Refusal> {
        let stopped = || ErrorCode::NOT_CONTROLLER.because("The controller has stopped.");
        let (job, reply) = Job::new(command);
        self.queue.send(job).await.map_err(|_| stopped())?;
        reply.await.map_err(|_| stopped())?
    }

    /// Waits for a failure after which the node must stop. Safe to cancel.
    pub async fn failed(&self) -> QuorumError {
        let mut status = self.status.subscribe();
        let failed = status.wait_for(|status| status.failure.is_some()).await;
        failed.ok().and_then(|status| status.failure.clone()).expect("this handle is a sender")
    }

    /// Finishes the batch in flight, refuses the rest, and waits until the disk is left alone.
    /// If cancelled, the quorum still stops.
    pub async fn shutdown(&self) {
        self.status.send_modify(|status| status.stopping = true);
        self.queue.closed().await;
    }
}

impl fmt::Debug for Quorum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offset = self.images.borrow().offset();
        f.debug_struct("Quorum").field("offset", &offset).finish_non_exhaustive()
    }
}
