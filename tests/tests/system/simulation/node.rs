//! The simulated node's lives and deaths.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use klamm_broker::{Broker, Host, Spawner};
use klamm_log::disk::SimDisk;
use klamm_net::{Accepted, BoxFuture, ListenOptions, Listener, Network};
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use turmoil::net::TcpListener;

use crate::rig::{PausedClock, TWO_DIRECTORIES, settings};

pub(super) const HOST: &str = "node";
pub(super) const PORT: u16 = 9092;
const DEATHS: usize = 8;

/// Dies [`DEATHS`] times, then says that it is calm and serves for good.
pub(super) async fn live(seed: u64, disk: SimDisk, calm: watch::Sender<bool>) -> turmoil::Result {
    let is_synced = seed % 2 == 1;
    let settings = settings(&[
        TWO_DIRECTORIES,
        ("log.flush.interval.messages", if is_synced { "1" } else { "1000000" }),
        ("log.flush.offset.checkpoint.interval.ms", "300"),
        ("log.retention.check.interval.ms", "200"),
        ("log.cleaner.backoff.ms", "100"),
        ("offsets.topic.num.partitions", "2"),
        ("offsets.topic.segment.bytes", "1500"),
        ("group.min.session.timeout.ms", "100"),
    ]);
    let (mut rng, clock) = (StdRng::seed_from_u64(seed), Arc::new(PausedClock(Instant::now())));
    for life in 0.. {
        let pool = Arc::new(Pool::new(StdRng::from_rng(&mut rng)));
        let (own_disk, random) = (Arc::new(disk.process()), StdRng::from_rng(&mut rng));
        let host = Host::new(own_disk, clock.clone(), pool, Handle::current(), random);
        let start = Broker::start(settings.clone(), host, &Turmoil, 1024);
        if life == DEATHS {
            let broker = start.await?;
            calm.send_replace(true);
            return Err(broker.failed().await.into());
        }

        // Half of the deaths come in the middle of a disk operation, some of them in recovery.
        if rng.random() {
            disk.crash_at(rng.random_range(0..1500));
        }
        let (started, span) = (start.await, Duration::from_millis(rng.random_range(100..900)));
        let trouble = match &started {
            Err(error) => Some(error.to_string()),
            Ok(broker) => tokio::select! {
                failure = broker.failed() => Some(failure.to_string()),
                () = sleep(span) => None,
            },
        };
        assert!(trouble.is_none() || disk.has_crashed(), "life {life} ended with {trouble:?}");
        if is_synced && rng.random_bool(0.7) {
            disk.power_cut()
        } else {
            disk.kill()
        }
        drop(started);
        sleep(Duration::from_millis(rng.random_range(1..50))).await;
    }
    Ok(())
}

/// Runs each piece of blocking work after a delay of its own, so that they overtake one another.
#[derive(Debug)]
pub(super) struct Pool {
    rng: Mutex<StdRng>,
    slowness_ms: AtomicU64,
}

impl Pool {
    pub(super) fn new(rng: StdRng) -> Pool {
        Pool { rng: Mutex::new(rng), slowness_ms: AtomicU64::new(0) }
    }

    /// From now on a delay may be this much longer, as on a slow disk.
    pub(super) fn slow_down(&self, millis: u64) {
        self.slowness_ms.store(millis, Relaxed);
    }
}

impl Spawner for Pool {
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        let longest = 5 + self.slowness_ms.load(Relaxed);
        let delay = Duration::from_millis(self.rng.lock().random_range(0..longest));
        tokio::spawn(async move {
            sleep(delay).await;
            work();
        });
    }
}

#[derive(Debug)]
struct Turmoil;

impl Network for Turmoil {
    fn listen<'a>(
        &'a self,
        _: &'a str,
        _: u16,
        _: ListenOptions,
    ) -> BoxFuture<'a, io::Result<Box<dyn Listener>>> {
        Box::pin(async {
            Ok(Box::new(Port(TcpListener::bind((Ipv4Addr::UNSPECIFIED, PORT)).await?)) as _)
        })
    }
}

struct Port(TcpListener);

impl Listener for Port {
    fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }

    fn accept(&mut self) -> BoxFuture<'_, io::Result<Accepted>> {
        Box::pin(async {
            let (stream, peer) = self.0.accept().await?;
            Ok((klamm_net::plain_socket(stream), peer))
        })
    }
}
