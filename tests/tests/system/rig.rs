//! A node on the test's own thread, with a simulated disk, pipes for sockets, and a paused clock.
//!
//! The clock moves only when every task waits, so a `sleep` here takes no time and means "until
//! nothing more happens".

use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use klamm_broker::{Broker, Clock, Host, Spawner, StartError};
use klamm_cluster::settings::Settings;
use klamm_log::disk::{Disk, OpenMode, SimDisk, read_file};
use klamm_net::{Accepted, BoxFuture, ListenOptions, Listener, Network};
use klamm_protocol::{ErrorCode, Timestamp};
use klamm_tests::records::TIME;
use klamm_tests::{Client, Outcome, Trouble};
use parking_lot::Mutex;
use rand::SeedableRng;
use rand::rngs::StdRng;
use tokio::io::{DuplexStream, duplex};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout};

/// What a connection holds in each direction before its writer has to wait.
pub(crate) const PIPE_BYTES: usize = 8 << 10;
pub(crate) const TWO_DIRECTORIES: (&str, &str) = ("log.dirs", "/a,/b");
pub(crate) const FIRST_SEGMENT: &str = "00000000000000000000.log";

pub(crate) fn settings(overrides: &[(&str, &str)]) -> Settings {
    let usual = [
        ("listeners", "PLAINTEXT://127.0.0.1:0"),
        ("log.dirs", "/a"),
        ("offsets.topic.num.partitions", "1"),
        ("group.initial.rebalance.delay.ms", "0"),
    ];
    let pairs = usual.iter().chain(overrides).map(|&(name, value)| (name.into(), value.into()));
    let (settings, warnings) = Settings::parse(pairs).unwrap();
    assert!(warnings.is_empty(), "{warnings:?}");
    settings
}

pub(crate) fn refused<T>(code: ErrorCode) -> Outcome<T> {
    Err(Trouble::Refused(code))
}

/// Whether `work` is still waiting after a simulated second.
pub(crate) async fn waits(work: impl Future) -> bool {
    timeout(Duration::from_secs(1), work).await.is_err()
}

pub(crate) struct Rig {
    pub(crate) disk: SimDisk,
    pub(crate) settings: Settings,
    pub(crate) broker: Option<Broker>,
    /// While true, work for the blocking threads waits, as syncs do on a slow disk.
    pub(crate) is_pool_held: watch::Sender<bool>,
    pipes: Pipes,
    clock: Arc<PausedClock>,
    starts: u64,
}

impl Rig {
    pub(crate) fn stopped(overrides: &[(&str, &str)]) -> Rig {
        Rig {
            disk: SimDisk::new(1),
            settings: settings(overrides),
            broker: None,
            is_pool_held: watch::Sender::new(false),
            pipes: Pipes::default(),
            clock: Arc::new(PausedClock(Instant::now())),
            starts: 0,
        }
    }

    /// A running node that has a topic `t` of one partition for each directory.
    pub(crate) async fn new(broker: &[(&str, &str)], topic: &[(&str, &str)]) -> (Rig, Client) {
        let mut rig = Rig::stopped(broker);
        let mut client = rig.start().await.unwrap();
        client.create("t", 1 + i32::from(broker.contains(&TWO_DIRECTORIES)), topic).await.unwrap();
        (rig, client)
    }

    pub(crate) async fn start(&mut self) -> Result<Client, StartError> {
        self.starts += 1;
        let host = Host::new(
            Arc::new(self.disk.process()),
            self.clock.clone(),
            Arc::new(Pool(self.is_pool_held.subscribe())),
            Handle::current(),
            StdRng::seed_from_u64(self.starts),
        );
        self.broker = Some(Broker::start(self.settings.clone(), host, &self.pipes, 1024).await?);
        Ok(self.connect())
    }

    pub(crate) async fn stop(&mut self) {
        self.broker.take().unwrap().shutdown().await.unwrap();
        self.disk.kill();
    }

    pub(crate) fn kill(&mut self) {
        self.disk.kill();
        self.broker = None;
    }

    pub(crate) async fn cut_power_and_start(&mut self) -> Client {
        self.kill();
        self.disk.power_cut();
        self.start().await.unwrap()
    }

    pub(crate) fn connect(&self) -> Client {
        self.connect_from(1, PIPE_BYTES)
    }

    pub(crate) fn connect_from(&self, host: u8, pipe_bytes: usize) -> Client {
        Client::new(self.pipes.connect(host, pipe_bytes).unwrap())
    }

    pub(crate) fn names(&self, folder: &str) -> Vec<String> {
        self.disk.list(Path::new(folder)).unwrap().into_iter().map(|entry| entry.name).collect()
    }

    pub(crate) fn file(&self, path: &str) -> Vec<u8> {
        read_file(&self.disk, Path::new(path), u64::MAX).unwrap()
    }

    pub(crate) fn edit(&self, path: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = self.file(path);
        change(&mut bytes);
        let file = self.disk.open(Path::new(path), OpenMode::Overwrite).unwrap();
        file.write_at(&[IoSlice::new(&bytes)], 0).unwrap();
    }
}

/// A wall clock that follows Tokio's.
#[derive(Debug)]
pub(crate) struct PausedClock(pub(crate) Instant);

impl Clock for PausedClock {
    fn now(&self) -> Timestamp {
        TIME + self.0.elapsed()
    }
}

#[derive(Debug)]
pub(crate) struct Pool(pub(crate) watch::Receiver<bool>);

impl Spawner for Pool {
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        let mut is_held = self.0.clone();
        tokio::spawn(async move {
            if is_held.wait_for(|is_held| !is_held).await.is_ok() {
                work();
            }
        });
    }
}

#[derive(Debug, Default)]
pub(crate) struct Pipes(Mutex<Option<mpsc::UnboundedSender<Accepted>>>);

impl Pipes {
    /// None if nobody listens. `host` is the last byte of the peer's made-up address.
    pub(crate) fn connect(&self, host: u8, pipe_bytes: usize) -> Option<DuplexStream> {
        let (ours, theirs) = duplex(pipe_bytes);
        let accepted = (klamm_net::plain_socket(theirs), ([127, 0, 0, host], 50_000).into());
        self.0.lock().as_ref()?.send(accepted).is_ok().then_some(ours)
    }
}

impl Network for Pipes {
    fn listen<'a>(
        &'a self,
        _: &'a str,
        _: u16,
        _: ListenOptions,
    ) -> BoxFuture<'a, io::Result<Box<dyn Listener>>> {
        let (sender, backlog) = mpsc::unbounded_channel();
        *self.0.lock() = Some(sender);
        Box::pin(async { Ok(Box::new(Backlog(backlog, ([127, 0, 0, 1], 9092).into())) as _) })
    }
}

pub(crate) struct Backlog(pub(crate) mpsc::UnboundedReceiver<Accepted>, pub(crate) SocketAddr);

impl Listener for Backlog {
    fn address(&self) -> SocketAddr {
        self.1
    }

    fn accept(&mut self) -> BoxFuture<'_, io::Result<Accepted>> {
        Box::pin(async { self.0.recv().await.ok_or(io::ErrorKind::NotConnected.into()) })
    }
}
