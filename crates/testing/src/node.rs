//! One node through its starts, stops and crashes. Every method blocks.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use klamm_broker::{Broker, Threads};
use klamm_cluster::settings::{Configs, Settings};
use tokio::runtime::Handle;
use tokio::time::timeout;

use crate::ClusterError;
use crate::disk::{self, Loan};
use crate::inspect;
use crate::port::{Port, Ports};

/// The files and sockets that a broker may count on. A quarter are for segments.
const MAX_DESCRIPTORS: usize = 1024;
/// How long a stop waits for replies that a rule holds or that a client does not read.
const STOP_GRACE: Duration = Duration::from_millis(200);
/// A broker would wait for its controller without end.
const START_TIME: Duration = Duration::from_secs(120);

pub(crate) struct Node {
    settings: Settings,
    directory: PathBuf,
    port: Port,
    peers: Ports,
    /// The runtime that serves the port.
    relays: Handle,
    running: Option<Running>,
}

struct Running {
    broker: Broker,
    threads: Threads,
    disk: Loan,
}

impl Node {
    pub(crate) fn new(
        id: i32,
        settings: Settings,
        directory: PathBuf,
        ports: &Ports,
        relays: Handle,
    ) -> Node {
        let (port, peers) = (ports.0[&id].clone(), ports.clone());
        Node { settings, directory, port, peers, relays, running: None }
    }

    pub(crate) fn restart(&mut self) -> Result<(), ClusterError> {
        self.stop()?;
        self.start()?;
        self.relays.block_on(inspect::until_acquainted(&self.peers));
        Ok(())
    }

    pub(crate) fn start(&mut self) -> Result<(), ClusterError> {
        let threads =
            Threads::start(&self.settings).map_err(ClusterError::cannot("start threads"))?;
        let (disk, loan) = disk::lend();
        let resolved = self.settings.resolve(&Configs::new(), &Configs::new());
        let network = self
            .port
            .open(resolved.socket_request_max_bytes, resolved.client_listeners.len().max(1));
        let host = threads.host(disk).with_dialer(Arc::new(self.peers.clone()));
        let start = async {
            let start = Broker::start(self.settings.clone(), host, &network, MAX_DESCRIPTORS);
            match timeout(START_TIME, start).await {
                Ok(started) => started.map_err(|cause| cause.to_string()),
                Err(_) => Err(format!("it does not serve after {START_TIME:?}")),
            }
        };
        match threads.network().block_on(start) {
            Ok(broker) => {
                self.running = Some(Running { broker, threads, disk: loan });
                Ok(())
            }
            Err(cause) => {
                self.relays.block_on(self.port.close(Duration::ZERO));
                drop(threads);
                loan.wait_for_return()?;
                Err(ClusterError::cannot("start its broker")(cause))
            }
        }
    }

    pub(crate) fn stop(&mut self) -> Result<(), ClusterError> {
        let Some(Running { broker, threads, disk }) = self.running.take() else { return Ok(()) };
        let stopped = threads.network().block_on(broker.shutdown());
        self.relays.block_on(self.port.close(STOP_GRACE));
        drop(threads);
        disk.wait_for_return()?;
        stopped.map_err(ClusterError::cannot("stop its broker cleanly"))
    }

    pub(crate) fn crash(&mut self) -> Result<(), ClusterError> {
        let Some(Running { broker, threads, disk }) = self.running.take() else { return Ok(()) };
        // The connections go first, so that no client hears from a broker that is half gone.
        self.relays.block_on(self.port.close(Duration::ZERO));
        threads.network().block_on(async { drop(broker) });
        drop(threads);
        disk.wait_for_return()
    }

    pub(crate) fn wipe(&mut self) -> Result<(), ClusterError> {
        self.crash()?;
        match std::fs::remove_dir_all(&self.directory) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                Err(ClusterError::cannot("remove a broker's data")(cause))
            }
            _ => Ok(()),
        }
    }
}
