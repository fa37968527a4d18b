//! The threads of a node that runs on the operating system.

use std::io;
use std::sync::Arc;

use klamm_cluster::settings::{BrokerSettings, Configs, Settings};
use klamm_log::disk::Disk;
use tokio::runtime::{Builder, Runtime};

use crate::{Host, SystemClock, ThreadPool};

/// There is always one more than there are data directories, so that hung disks cannot take all.
pub(crate) fn network_threads(settings: &BrokerSettings) -> usize {
    settings.num_network_threads.max(settings.log_dirs.len() + 1)
}

/// The network threads, the control thread, and a pool for work that blocks.
///
/// Dropping it does not wait for a thread that is stuck in the disk.
#[derive(Debug)]
pub struct Threads {
    /// The network's and the control runtime, until they are shut down.
    runtimes: Option<(Runtime, Runtime)>,
}

impl Threads {
    pub fn start(settings: &Settings) -> io::Result<Threads> {
        Threads::named("klamm", settings)
    }

    pub fn named(name: &str, settings: &Settings) -> io::Result<Threads> {
        let settings = settings.resolve(&Configs::new(), &Configs::new());
        let runtime = |name: &str, threads| {
            Builder::new_multi_thread()
                .thread_name(name)
                .worker_threads(threads)
                .enable_all()
                .build()
        };
        let network = runtime(name, network_threads(&settings))?;
        Ok(Threads { runtimes: Some((network, runtime(&format!("{name}-control"), 1)?)) })
    }

    /// The runtime on which to start the [`Broker`](crate::Broker).
    pub fn network(&self) -> &Runtime {
        &self.runtimes().0
    }

    /// These threads with the system's clock and randomness.
    pub fn host(&self, disk: Arc<dyn Disk>) -> Host {
        let (network, control) = self.runtimes();
        let pool = Arc::new(ThreadPool(network.handle().clone()));
        Host::new(disk, Arc::new(SystemClock), pool, control.handle().clone(), rand::make_rng())
    }

    fn runtimes(&self) -> &(Runtime, Runtime) {
        self.runtimes.as_ref().expect("only dropping takes them")
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        if let Some((network, control)) = self.runtimes.take() {
            network.shutdown_background();
            control.shutdown_background();
        }
    }
}
