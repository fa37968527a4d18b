//! What all of a node's tasks share.

use std::sync::Arc;

use klamm_cluster::controller::Command;
use klamm_cluster::settings::Settings;
use klamm_log::directory::DataDir;
use klamm_node::{Host, Lane, Tasks};
use klamm_protocol::{NodeId, Refusal};
use klamm_quorum::Quorum;
use tokio::sync::watch;

use crate::groups::Groups;
use crate::handlers::{FetchSessions, ProducerIds};
use crate::storage::Directory;
use crate::view::View;

#[derive(Debug)]
pub(crate) struct Node {
    pub(crate) id: NodeId,
    pub(crate) host: Host,
    /// As given at the start. The view has them as they are now.
    pub(crate) static_settings: Settings,
    pub(crate) quorum: Quorum,
    /// Never empty.
    pub(crate) directories: Vec<Arc<Directory>>,
    /// May be one of `directories`.
    pub(crate) metadata_directory: Arc<DataDir>,
    pub(crate) view: watch::Sender<Arc<View>>,
    pub(crate) groups: Groups,
    pub(crate) fetch_sessions: FetchSessions,
    pub(crate) producer_ids: ProducerIds,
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

    /// Has the controller decide, and waits until this node serves the result. Safe to cancel,
    /// though the command may still take effect.
    pub(crate) async fn command<C: Command>(&self, command: C) -> Result<C::Reply, Refusal> {
        let (reply, offset) = self.quorum.submit(command).await?;
        let _ = self.views().wait_for(|view| view.image.offset() >= offset).await;
        Ok(reply)
    }

    /// Stops the node. The first reason is the one that is reported.
    pub(crate) fn fail(&self, why: String) {
        self.failure.send_modify(|failure| _ = failure.get_or_insert(why));
    }
}
