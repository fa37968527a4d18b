//! What all of a node's tasks share.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use klamm_cluster::controller::Portable;
use klamm_cluster::metadata::Image;
use klamm_cluster::settings::Settings;
use klamm_log::directory::DataDir;
use klamm_node::{Host, Lane, Tasks};
use klamm_protocol::{ErrorCode, NodeId, Refusal};
use klamm_quorum::Quorum;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::groups::Groups;
use crate::handlers::{FetchSessions, ProducerIds};
use crate::monitor::Meters;
use crate::quotas::Usage;
use crate::replication::Replication;
use crate::security::Security;
use crate::server::{Admission, Unsent};
use crate::storage::Directory;
use crate::transactions::Transactions;
use crate::view::View;

#[derive(Debug)]
pub(crate) struct Node {
    pub(crate) id: NodeId,
    /// The broker epoch, once it is registered.
    pub(crate) epoch: OnceLock<i64>,
    pub(crate) host: Host,
    /// As given at the start. The view has them as they are now.
    pub(crate) static_settings: Settings,
    /// Without one, no request needs a view to be let in.
    pub(crate) has_authorizer: bool,
    pub(crate) quorum: Quorum,
    pub(crate) security: Security,
    /// Never empty.
    pub(crate) directories: Vec<Arc<Directory>>,
    /// May be one of `directories`.
    pub(crate) metadata_directory: Arc<DataDir>,
    pub(crate) view: watch::Sender<Arc<View>>,
    pub(crate) groups: Groups,
    pub(crate) transactions: Transactions,
    pub(crate) replication: Replication,
    pub(crate) fetch_sessions: FetchSessions,
    pub(crate) producer_ids: ProducerIds,
    pub(crate) usage: Usage,
    pub(crate) admission: Admission,
    pub(crate) unsent: Arc<Unsent>,
    /// None unless there is an `http.listener`.
    pub(crate) meters: Option<Arc<Meters>>,
    /// For batches that are too large to unpack on a network thread.
    pub(crate) decompression: Lane,
    pub(crate) tasks: Tasks,
    /// Why the node cannot go on.
    pub(crate) failure: watch::Sender<Option<String>>,
}

impl Node {
    pub(crate) fn view(&self) -> Arc<View> {
        self.view.borrow().clone()
    }

    pub(crate) fn views(&self) -> watch::Receiver<Arc<View>> {
        self.view.subscribe()
    }

    pub(crate) fn epoch(&self) -> i64 {
        *self.epoch.get().expect("a broker registers before it does anything else")
    }

    /// Has the controller decide, and waits until this node serves the result. Safe to cancel,
    /// though the command may still take effect.
    pub(crate) async fn command<C: Portable>(&self, command: C) -> Result<C::Reply, Refusal> {
        self.command_within(command, self.view().settings.request_timeout).await
    }

    /// As [`command`](Self::command). A reply that comes within `patience` is given even if this
    /// node has not caught up with it by then.
    pub(crate) async fn command_within<C: Portable>(
        &self,
        command: C,
        patience: Duration,
    ) -> Result<C::Reply, Refusal> {
        let deadline = Instant::now() + patience;
        let (reply, offset) = self.quorum.submit(command, patience).await?;
        let _ = timeout_at(deadline, self.views().wait_for(|it| it.image.offset() >= offset)).await;
        Ok(reply)
    }

    /// Has the controller decide, and gives an image that holds the result. It needs no view.
    pub(crate) async fn decide<C: Portable>(
        &self,
        command: C,
        patience: Duration,
    ) -> Result<(C::Reply, Arc<Image>), Refusal> {
        let (reply, offset) = self.quorum.submit(command, patience).await?;
        let (deadline, mut images) = (Instant::now() + patience, self.quorum.images());
        match timeout_at(deadline, images.wait_for(|image| image.offset() >= offset)).await {
            Ok(Ok(image)) => Ok((reply, image.clone())),
            _ => {
                Err(ErrorCode::REQUEST_TIMED_OUT.because("The metadata does not reach this node."))
            }
        }
    }

    /// Stops the node. The first reason is the one that is reported.
    pub(crate) fn fail(&self, why: String) {
        self.failure.send_modify(|failure| _ = failure.get_or_insert(why));
    }
}
