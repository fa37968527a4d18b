//! What a node takes from the world around it. A simulation hands in its own of each.
//!
//! Timers and intervals use `tokio::time`, which a simulation also controls.

use std::fmt::Debug;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use klamm_log::disk::Disk;
use klamm_net::{Dialer, Tcp};
use klamm_protocol::{Timestamp, Uuid};
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::{Instant, timeout_at};

/// The wall clock. It may jump, so it stamps records and never times a wait.
pub trait Clock: Debug + Send + Sync + 'static {
    fn now(&self) -> Timestamp;
}

/// Runs work that blocks, away from the threads that serve connections.
pub trait Spawner: Debug + Send + Sync + 'static {
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>);
}

/// A node's disk, clock, randomness and threads.
#[derive(Clone, Debug)]
pub struct Host {
    pub disk: Arc<dyn Disk>,
    pub clock: Arc<dyn Clock>,
    pub spawner: Arc<dyn Spawner>,
    /// Runs the quorum and the controller, so that busy connections cannot delay them.
    pub control: Handle,
    /// Reaches the other nodes.
    pub dialer: Arc<dyn Dialer>,
    random: Arc<Mutex<StdRng>>,
}

impl Host {
    pub fn new(
        disk: Arc<dyn Disk>,
        clock: Arc<dyn Clock>,
        spawner: Arc<dyn Spawner>,
        control: Handle,
        random: StdRng,
    ) -> Host {
        let random = Arc::new(Mutex::new(random));
        Host { disk, clock, spawner, control, dialer: Arc::new(Tcp), random }
    }

    /// Reaches the other nodes by something else than TCP.
    pub fn with_dialer(self, dialer: Arc<dyn Dialer>) -> Host {
        Host { dialer, ..self }
    }

    /// A generator of the caller's own, seeded from the node's.
    pub fn rng(&self) -> StdRng {
        StdRng::from_rng(&mut *self.random.lock())
    }

    pub fn random_uuid(&self) -> Uuid {
        Uuid::from_random(self.random.lock().random())
    }

    /// Runs blocking work and waits for it. Cancelling the wait does not stop the work.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let (done, result) = oneshot::channel();
        self.spawner.spawn_blocking(Box::new(move || drop(done.send(work()))));
        match result.await {
            Ok(result) => result,
            // The work was discarded because the runtime is stopping, which also drops this task.
            Err(_) => std::future::pending().await,
        }
    }
}

impl klamm_security::World for Host {
    fn now(&self) -> Timestamp {
        self.clock.now()
    }

    fn random(&self) -> [u8; 24] {
        self.random.lock().random()
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        self.spawner.spawn_blocking(work);
    }

    fn dialer(&self) -> &dyn Dialer {
        &*self.dialer
    }
}

/// The operating system's clock.
#[derive(Debug)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp(0) + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
    }
}

/// A Tokio runtime's pool of blocking threads.
#[derive(Debug)]
pub struct ThreadPool(pub Handle);

impl Spawner for ThreadPool {
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        self.0.spawn_blocking(work);
    }
}

/// A share of the blocking threads. Work beyond it waits its turn without holding a thread.
#[derive(Debug)]
pub struct Lane {
    host: Host,
    threads: Arc<Semaphore>,
    last_start: Mutex<Instant>,
}

impl Lane {
    pub fn new(host: &Host, threads: usize) -> Lane {
        let threads = Arc::new(Semaphore::new(threads));
        Lane { host: host.clone(), threads, last_start: Mutex::new(Instant::now()) }
    }

    /// Cancelling the wait stops the work only if it has not started.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        self.run_on(self.thread().await, work).await
    }

    /// As [`run`](Self::run), but leaves `work` undone once nothing has started for `patience`.
    pub async fn run_unless_stuck<T: Send + 'static>(
        &self,
        patience: Duration,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let mut thread = pin!(self.thread());
        loop {
            let last_start = *self.last_start.lock();
            match timeout_at(last_start + patience, &mut thread).await {
                Ok(thread) => return Some(self.run_on(thread, work).await),
                Err(_) if last_start == *self.last_start.lock() => return None,
                Err(_) => {}
            }
        }
    }

    async fn thread(&self) -> OwnedSemaphorePermit {
        let thread = self.threads.clone().acquire_owned().await.expect("a lane is never closed");
        *self.last_start.lock() = Instant::now();
        thread
    }

    async fn run_on<T: Send + 'static>(
        &self,
        thread: OwnedSemaphorePermit,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        self.host
            .blocking(move || {
                let _thread = thread;
                work()
            })
            .await
    }
}
