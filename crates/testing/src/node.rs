//! One broker through its starts, stops and crashes. Every method blocks.

use std::time::Duration;

use klamm_broker::{Broker, Threads};
use klamm_cluster::settings::{Configs, Settings};
use tokio::runtime::Handle;

use crate::ClusterError;
use crate::disk::{self, Loan};
use crate::port::Port;

/// The files and sockets that a broker may count on. A quarter are for segments.
const MAX_DESCRIPTORS: usize = 1024;
/// How long a stop waits for replies that a rule holds or that a client does not read.
const STOP_GRACE: Duration = Duration::from_millis(200);

pub(crate) struct Node {
    settings: Settings,
    port: Port,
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
    pub(crate) fn new(settings: Settings, port: Port, relays: Handle) -> Node {
        Node { settings, port, relays, running: None }
    }

    pub(crate) fn restart(&mut self) -> Result<(), ClusterError> {
        self.stop()?;
        let threads =
            Threads::start(&self.settings).map_err(ClusterError::cannot("start threads"))?;
        let (disk, loan) = disk::lend();
        let resolved = self.settings.resolve(&Configs::new(), &Configs::new());
        let network = self.port.open(resolved.socket_request_max_bytes);
        let start =
            Broker::start(self.settings.clone(), threads.host(disk), &network, MAX_DESCRIPTORS);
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
}
