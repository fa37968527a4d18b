//! A node's life, from start to shutdown.

use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use klamm_cluster::settings::{Configs, Settings};
use klamm_net::{Listener, Network};
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::handlers::ProducerIds;
use crate::listeners::{listen, open};
use crate::monitor::Monitor;
use crate::node::Node;
use crate::partition::Partition;
use crate::server::Server;
use crate::view::View;
use crate::{
    Failure, Host, Listening, StartError, reconcile, registration, replication, startup, storage,
};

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
    monitor: Option<Monitor>,
}

impl Broker {
    /// Starts a node on the current runtime, and returns once it serves, which takes a quorum of
    /// controllers. It keeps within `max_descriptors` open files and sockets. Safe to cancel.
    pub async fn start(
        settings: Settings,
        host: Host,
        network: &dyn Network,
        max_descriptors: usize,
    ) -> Result<Broker, StartError> {
        let resolved = Arc::new(settings.resolve(&Configs::new(), &Configs::new()));
        // The ports come first, so that a taken one leaves the disk untouched.
        let (mut listening, mut listeners) = (Vec::new(), Vec::new());
        for wanted in &resolved.client_listeners {
            let (opened, listener) = listen(network, &Handle::current(), wanted, &resolved).await?;
            listening.push(opened);
            listeners.push(listener);
        }
        let mut controller = None;
        if let Some(wanted) = &resolved.controller_listener {
            let (opened, listener) = listen(network, &host.control, wanted, &resolved).await?;
            controller = Some((listener, opened.advertised.clone()));
            listening.push(opened);
        }
        let mut monitor = None;
        if let Some((name, port)) = &resolved.http_listener {
            let listener = open(network, &Handle::current(), name, *port, &resolved).await?;
            monitor = Some(Monitor::start(listener, &host));
        }

        let max_open_files = (max_descriptors / 4).clamp(4, MAX_OPEN_SEGMENTS);
        let max_sockets = max_descriptors.saturating_sub(max_open_files + SPARE_DESCRIPTORS).max(8);
        let node =
            startup::assemble(settings, resolved, host, controller, max_open_files, max_sockets)
                .await?;
        let broker =
            Broker { server: Server::new(&node), node: Arc::new(node), listening, monitor };
        if broker.node.view().settings.is_broker {
            let served = tokio::select! {
                biased;
                served = broker.serve(listeners) => served,
                failure = broker.failed() => Err(failure.into()),
            };
            if let Err(error) = served {
                broker.node.quorum.shutdown().await;
                return Err(error);
            }
        }
        broker.monitor.iter().for_each(|monitor| monitor.watch(&broker.node));
        Ok(broker)
    }

    /// Takes up the broker's role: registers, recovers the logs, and waits to be unfenced.
    async fn serve(&self, listeners: Vec<Box<dyn Listener>>) -> Result<(), StartError> {
        let (node, listening) = (&self.node, &self.listening[..listeners.len()]);
        let found = startup::find_folders(node)?;
        let (epoch, image) = registration::register(node, listening, &found).await?;
        node.epoch.get_or_init(|| epoch);
        let (is_ready, readiness) = watch::channel(false);
        node.tasks.spawn_on(&node.host.control, registration::keep_alive(node.clone(), readiness));

        let first_view = startup::recover(node, image, found).await?;
        storage::start_upkeep(node);
        first_view.publish(node).await;
        node.tasks.spawn(reconcile::follow(node.clone()));
        node.tasks.spawn(replication::attend(node.clone()));
        is_ready.send_replace(true);
        // Until then it would tell clients of a cluster without itself. They wait in the backlog.
        let is_unfenced = |view: &Arc<View>| view.image.is_live_in(node.id, epoch);
        drop(node.views().wait_for(is_unfenced).await);
        // A log that was being compacted or checkpointed at its election is not led just yet.
        let open = node.view().partitions().filter(|it| it.reader().is_ok()).cloned().collect();
        reconcile::settle(open).await;
        for (listening, listener) in listening.iter().zip(listeners) {
            self.server.serve(node.clone(), &listening.name, listener);
        }
        if !node.view().settings.is_alone() {
            node.tasks.spawn(ProducerIds::stock(node.clone()));
        }
        Ok(())
    }

    /// Those for clients, in the order of the `listeners` setting, and then the controller's.
    pub fn listening(&self) -> &[Listening] {
        &self.listening
    }

    /// Where it serves its metrics and health, if `http.listener` is set.
    pub fn http_address(&self) -> Option<SocketAddr> {
        self.monitor.as_ref().map(|monitor| monitor.address)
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

    /// Hands its leaderships to other brokers, answers what has been received, syncs every log, and
    /// lets go of the directories. The next start then has nothing to recover. Waits for as long as
    /// a disk hangs.
    pub async fn shutdown(self) -> Result<(), Failure> {
        self.monitor.iter().for_each(Monitor::set_stopping);
        if self.node.failure.borrow().is_none() {
            registration::take_leave(&self.node).await;
        }
        self.server.drain().await;
        self.node.tasks.stop().await;
        let partitions: Vec<_> = self.node.view().partitions().cloned().collect();
        let unsynced = stream::iter(partitions)
            .map(Partition::shut_down)
            .buffer_unordered(SHUTDOWN_CONCURRENCY)
            .fold(0, async |unsynced, is_synced| unsynced + usize::from(!is_synced))
            .await;
        if unsynced == 0 {
            self.mark_clean().await;
        }
        self.node.quorum.shutdown().await;
        match unsynced {
            0 => Ok(()),
            _ => Err(Failure(format!("{unsynced} partitions could not be synced to disk"))),
        }
    }

    /// Tells the next start that the logs hold all that they ever did in this broker epoch. Without
    /// that mark, which may not fit on a full disk, they are merely checked against other replicas.
    async fn mark_clean(&self) {
        let Some(&epoch) = self.node.epoch.get() else { return };
        for directory in self.node.directories.iter().filter(|directory| !directory.is_offline()) {
            let data = directory.data.clone();
            if let Err(error) = self.node.host.blocking(move || data.mark_clean(epoch)).await {
                tracing::warn!(
                    "cannot mark {:?} as cleanly stopped: {error}",
                    directory.data.path()
                );
            }
        }
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        drop(self.node.tasks.stop());
        self.node.quorum.abort();
        self.node.directories.iter().for_each(|directory| directory.folders.clear());
    }
}
