//! A node's life, from start to shutdown.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use klamm_cluster::settings::{Configs, Settings};
use klamm_net::Network;

use crate::node::Node;
use crate::server::Server;
use crate::{Failure, Host, Listening, StartError, listeners, reconcile, startup, storage};

/// Kept free for the standard streams, listeners, locks, the quorum, and files in passing use.
const SPARE_DESCRIPTORS: usize = 64;
const MAX_OPEN_SEGMENTS: usize = 16_384;
/// How many logs are given their last checkpoint at once.
const SHUTDOWN_CONCURRENCY: usize = 16;

/// A running node. Dropping it stops the node as a crash would, without a last checkpoint.
#[derive(Debug)]
pub struct Broker {
    node: Arc<Node>,
    server: Server,
    listening: Vec<Listening>,
}

impl Broker {
    /// Starts a node on the current runtime, and returns once it serves. It keeps within
    /// `max_descriptors` open files and sockets.
    pub async fn start(
        settings: Settings,
        host: Host,
        network: &dyn Network,
        max_descriptors: usize,
    ) -> Result<Broker, StartError> {
        let resolved = Arc::new(settings.resolve(&Configs::new(), &Configs::new()));
        // The ports come first, so that a taken one leaves the disk untouched.
        let (listening, listeners): (Vec<_>, Vec<_>) =
            listeners::listen(network, &resolved).await?.into_iter().unzip();

        let max_open_files = (max_descriptors / 4).clamp(4, MAX_OPEN_SEGMENTS);
        let max_sockets = max_descriptors.saturating_sub(max_open_files + SPARE_DESCRIPTORS).max(8);
        let node = Arc::new(startup::assemble(settings, resolved, host, max_open_files).await?);
        let broker = Broker { server: Server::new(&node, max_sockets), node, listening };

        let node = &broker.node;
        let first_view = match startup::recover(node, &broker.listening).await {
            Ok(first_view) => first_view,
            Err(error) => {
                node.quorum.shutdown().await;
                return Err(error);
            }
        };
        storage::start_upkeep(node);
        first_view.publish(node).await;
        node.tasks.spawn(reconcile::follow(node.clone()));
        for (listening, listener) in broker.listening.iter().zip(listeners) {
            broker.server.serve(node.clone(), &listening.name, listener);
        }
        Ok(broker)
    }

    /// In the order of the `listeners` setting.
    pub fn listening(&self) -> &[Listening] {
        &self.listening
    }

    /// Waits for a failure after which the node cannot go on. Safe to cancel.
    pub async fn failed(&self) -> Failure {
        let mut failure = self.node.failure.subscribe();
        let own = async { failure.wait_for(Option::is_some).await.ok()?.clone() };
        tokio::select! {
            biased;
            Some(why) = own => Failure(why),
            error = self.node.quorum.failed() => Failure(error.to_string()),
        }
    }

    /// Answers what has been received, syncs every log, and lets go of the directories. The next
    /// start then has nothing to recover. Waits for as long as a disk hangs.
    pub async fn shutdown(self) -> Result<(), Failure> {
        self.server.drain().await;
        self.node.tasks.stop().await;
        let partitions: Vec<_> = self.node.view().partitions().cloned().collect();
        let unsynced = stream::iter(partitions)
            .map(crate::partition::Partition::shut_down)
            .buffer_unordered(SHUTDOWN_CONCURRENCY)
            .fold(0, async |unsynced, is_synced| unsynced + usize::from(!is_synced))
            .await;
        self.node.quorum.shutdown().await;
        match unsynced {
            0 => Ok(()),
            _ => Err(Failure(format!("{unsynced} partitions could not be synced to disk"))),
        }
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        drop(self.node.tasks.stop());
        self.node.directories.iter().for_each(|directory| directory.folders.clear());
    }
}
