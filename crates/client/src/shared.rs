//! What a client's producers, consumers and admin clients share: the I/O thread and the metadata.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use klamm_net::{Dialer, Tcp};
use klamm_protocol::Timestamp;
use klamm_security::client::Connector;
use rand::rngs::StdRng;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio::task::{AbortHandle, JoinHandle};
use tokio::time::Sleep;

use crate::cluster::Metadata;
use crate::config::{ClientConfig, Properties};
use crate::net::{Links, Network};
use crate::{Error, ErrorKind};

/// What a client takes from the world around it. A simulation hands in its own.
#[derive(Debug)]
pub(crate) struct Surroundings {
    /// Runs all I/O and timers.
    pub(crate) runtime: Handle,
    pub(crate) dialer: Arc<dyn Dialer>,
    /// None for plain text.
    pub(crate) connector: Option<Arc<Connector>>,
    pub(crate) clock: fn() -> Timestamp,
    pub(crate) rng: StdRng,
    /// Ends the runtime's thread when it is dropped, if the runtime is the client's own.
    pub(crate) thread: Option<oneshot::Sender<()>>,
}

/// It is read for every record, and the standard library's conversions cost half as much again.
#[cfg(target_os = "linux")]
fn clock() -> Timestamp {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Realtime);
    Timestamp(now.tv_sec.saturating_mul(1000).saturating_add(now.tv_nsec / 1_000_000).max(0))
}

#[cfg(not(target_os = "linux"))]
fn clock() -> Timestamp {
    Timestamp(0) + std::time::UNIX_EPOCH.elapsed().unwrap_or_default()
}

impl Surroundings {
    /// The operating system's, with a new I/O thread.
    pub(crate) fn real(connector: Option<Arc<Connector>>) -> Result<Surroundings, Error> {
        let (runtime, thread) = runtime_thread("klamm-io")?;
        let (dialer, rng) = (Arc::new(Tcp), rand::make_rng());
        Ok(Surroundings { runtime, dialer, connector, clock, rng, thread: Some(thread) })
    }
}

/// Starts a thread with a runtime of its own, which ends when the sender is dropped.
pub(crate) fn runtime_thread(name: &str) -> Result<(Handle, oneshot::Sender<()>), Error> {
    let failed = |cause: std::io::Error| {
        Error::new(ErrorKind::Network, format!("cannot start the thread {name}: {cause}"))
    };
    let (thread, dropped) = oneshot::channel::<()>();
    let (started, handle) = std::sync::mpsc::sync_channel(1);
    // The runtime is made on its thread, since dropping one in async code would panic.
    let run = move || match Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            drop(started.send(Ok(runtime.handle().clone())));
            drop(runtime.block_on(dropped));
            runtime.shutdown_background();
        }
        Err(cause) => drop(started.send(Err(cause))),
    };
    std::thread::Builder::new().name(name.into()).spawn(run).map_err(failed)?;
    let runtime = handle.recv().expect("the thread reports before it ends").map_err(failed)?;
    Ok((runtime, thread))
}

/// The I/O thread lives for as long as anybody holds this, a task on that thread included. So a
/// task that finishes a dropped producer's work holds it, and one that never ends must not.
#[derive(Debug)]
pub(crate) struct Core {
    /// What each producer's and consumer's own settings start from.
    pub(crate) properties: Properties,
    pub(crate) config: ClientConfig,
    pub(crate) network: Arc<Network>,
    pub(crate) metadata: Arc<Metadata>,
    runtime: Handle,
    clock: fn() -> Timestamp,
    _refresher: AbortOnDrop,
    _thread: Option<oneshot::Sender<()>>,
}

impl Core {
    pub(crate) fn new(properties: Properties, config: ClientConfig, around: Surroundings) -> Core {
        let Surroundings { runtime, dialer, connector, clock, rng, thread } = around;
        let network = {
            let _context = runtime.enter();
            Arc::new(Network::new(&config, dialer, connector, rng))
        };
        let metadata = Metadata::new();
        let links = Links::new(network.clone(), config.clone());
        let _refresher =
            AbortOnDrop(runtime.spawn(metadata.clone().keep_fresh(links)).abort_handle());
        Core { properties, config, network, metadata, runtime, clock, _refresher, _thread: thread }
    }

    /// A new set of connections, which are made and used on the I/O thread.
    pub(crate) fn links(&self, config: &ClientConfig) -> Links {
        Links::new(self.network.clone(), config.clone())
    }

    /// Refuses a producer or consumer that asks for other security than its client's connections have.
    pub(crate) fn check_security(&self, config: &ClientConfig) -> Result<(), Error> {
        if config.security == self.config.security {
            return Ok(());
        }
        let why = "the security.protocol, ssl. or sasl. settings differ from the client's: give them \
                   to a client of its own";
        Err(Error::new(ErrorKind::Config, why))
    }

    /// The wall clock.
    #[inline]
    pub(crate) fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// Starts a task on the I/O thread. It goes on if the result is dropped.
    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.runtime.spawn(task)
    }

    /// Runs `work` on the I/O thread, and waits for it on any executor. Cancelling stops the work.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> T {
        let task = self.spawn(work);
        let _stop = AbortOnDrop(task.abort_handle());
        task.await.unwrap_or_else(|ended| std::panic::resume_unwind(ended.into_panic()))
    }

    /// A timer that works on any executor.
    pub(crate) fn sleep(&self, duration: Duration) -> Sleep {
        let _context = self.runtime.enter();
        tokio::time::sleep(duration)
    }

    /// Waits for `work` on any executor, and gives None once `patience` has run out.
    pub(crate) async fn timeout<T>(
        &self,
        patience: Duration,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        tokio::select! {
            biased;
            result = work => Some(result),
            () = async { self.sleep(patience).await } => None,
        }
    }
}

/// Owns a task.
#[derive(Debug)]
pub(crate) struct AbortOnDrop(pub(crate) AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}
