//! One node's machine: a disk, and a process that is started again whenever it has ended.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use klamm_broker::{Broker, Host};
use klamm_cluster::settings::Settings;
use klamm_log::disk::SimDisk;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::runtime::Runtime;
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio::time::{Instant, advance, sleep};

use super::network::Network;
use super::plan::Plan;
use super::{TICK, Time, runtime};
use crate::rig::PausedClock;
use crate::simulation::node::Pool;

pub(super) struct Machine {
    pub(super) id: i32,
    pub(super) disk: SimDisk,
    /// Runs the process's blocking work, each piece after a delay.
    pub(super) pool: Arc<Pool>,
    pub(super) is_paused: bool,
    /// No process starts before this.
    pub(super) down_until: Time,
    pub(super) has_broken_directory: bool,
    is_full: bool,
    settings: Settings,
    network: Network,
    rng: StdRng,
    process: Option<Process>,
}

struct Process {
    life: JoinHandle<Result<(), String>>,
    signals: Arc<Signals>,
    /// Whether it has met a full disk, with which it may fail to start or to stop cleanly.
    was_full: bool,
    /// How far it has run.
    now: Time,
    runtime: Runtime,
}

#[derive(Default)]
struct Signals {
    is_serving: AtomicBool,
    stop: Notify,
}

impl Machine {
    pub(super) fn new(id: i32, plan: &Plan, network: Network, rng: &mut StdRng) -> Machine {
        Machine {
            id,
            disk: SimDisk::new(rng.random()),
            pool: Arc::new(Pool::new(StdRng::from_rng(rng))),
            is_paused: false,
            down_until: rng.random_range(0..60),
            has_broken_directory: false,
            is_full: false,
            settings: plan.settings(id),
            network: network.of(id),
            rng: StdRng::from_rng(rng),
            process: None,
        }
    }

    /// Whether its process has started, and has not been told to stop.
    pub(super) fn is_serving(&self) -> bool {
        self.process.as_ref().is_some_and(|process| process.signals.is_serving.load(Relaxed))
    }

    /// Runs the tick that starts at `now`.
    pub(super) fn step(&mut self, now: Time) {
        if self.process.is_none() && now >= self.down_until {
            self.start(now);
        }
        let Some(process) = self.process.as_mut().filter(|_| !self.is_paused) else { return };
        process.was_full |= self.is_full;
        let missed = now - std::mem::replace(&mut process.now, now + TICK);
        process.runtime.block_on(async {
            if missed > 0 {
                advance(Duration::from_millis(missed)).await;
            }
            sleep(Duration::from_millis(TICK)).await;
        });

        if self.disk.has_crashed() {
            tracing::info!("dies in a disk operation");
            self.network.unsend();
        } else if process.life.is_finished() {
            let ending = process.runtime.block_on(&mut process.life).expect("it did not panic");
            tracing::info!("has stopped: {ending:?}");
            let was_serving = process.signals.is_serving.load(Relaxed);
            let has_excuse = self.has_broken_directory || process.was_full && !was_serving;
            assert!(ending.is_ok() || has_excuse, "node {} gave up: {ending:?}", self.id);
        } else {
            return;
        }
        self.kill();
        self.down_until = self.down_until.max(now + self.rng.random_range(0..200));
    }

    /// Asks the process for a clean shutdown.
    pub(super) fn stop(&self) {
        self.process.iter().for_each(|process| process.signals.stop.notify_one());
    }

    pub(super) fn kill(&mut self) {
        // First, since the order in which a runtime drops its tasks differs from run to run.
        self.disk.kill();
        self.process = None;
    }

    pub(super) fn cut_power(&mut self) {
        self.network.cut_power();
        self.kill();
        self.disk.power_cut();
    }

    pub(super) fn replace_disk(&mut self) {
        self.cut_power();
        self.disk = SimDisk::new(self.rng.random());
    }

    pub(super) fn fill_disk(&mut self, room_bytes: u64) {
        self.is_full = true;
        self.disk.set_capacity(Some(self.disk.used_bytes() + room_bytes));
    }

    pub(super) fn free_disk(&mut self) {
        self.is_full = false;
        self.disk.set_capacity(None);
    }

    fn start(&mut self, now: Time) {
        tracing::info!("starts");
        self.network.restore_power();
        let runtime = runtime(&mut self.rng);
        let _entered = runtime.enter();
        let wall_time = Duration::from_millis(now + self.rng.random_range(0..300));
        let host = Host::new(
            Arc::new(self.disk.process()),
            Arc::new(PausedClock(Instant::now() - wall_time)),
            self.pool.clone(),
            runtime.handle().clone(),
            StdRng::from_rng(&mut self.rng),
        );
        let host = host.with_dialer(Arc::new(self.network.clone()));
        let signals = Arc::new(Signals::default());
        let life = live(self.settings.clone(), host, self.network.clone(), signals.clone());
        self.process =
            Some(Process { life: runtime.spawn(life), signals, was_full: false, now, runtime });
    }
}

async fn live(
    settings: Settings,
    host: Host,
    network: Network,
    signals: Arc<Signals>,
) -> Result<(), String> {
    let broker = tokio::select! {
        biased;
        () = signals.stop.notified() => return Ok(()),
        started = Broker::start(settings, host, &network, 1024) => {
            started.map_err(|error| error.to_string())?
        }
    };
    tracing::info!("serves");
    signals.is_serving.store(true, Relaxed);
    tokio::select! {
        biased;
        failure = broker.failed() => return Err(failure.to_string()),
        () = signals.stop.notified() => signals.is_serving.store(false, Relaxed),
    }
    broker.shutdown().await.map_err(|failure| failure.to_string())
}
