mod chaos;
mod cluster;
mod elections;
mod faults;
mod files;
mod formation;
mod listener;
mod network;
mod recovery;
mod running;
mod storage;
mod voters;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use klamm_cluster::controller::{Command, Context, Decision};
use klamm_cluster::metadata::record::{BrokerConfigsRecord, ConfigEntry};
use klamm_cluster::settings::Settings;
use klamm_log::disk::{Disk, SimDisk, read_file, replace_file};
use klamm_protocol::{NodeId, Uuid};
use rand::SeedableRng;
use rand::rngs::StdRng;
use tokio::runtime::Handle;

use super::{Quorum, QuorumConfig, QuorumError};
use klamm_node::{Host, Spawner, SystemClock};

const CLUSTER_ID: Uuid = Uuid([3; 16]);
const FOLDER: &str = "/quorum";
const LOG: &str = "/quorum/metadata.log";
/// Three notes of this size make a rewrite due.
const LARGE: usize = 90_000;

#[derive(Debug)]
struct Inline;

impl Spawner for Inline {
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        work();
    }
}

fn host(disk: &SimDisk) -> Host {
    let (disk, random) = (Arc::new(disk.process()), StdRng::seed_from_u64(1));
    Host::new(disk, Arc::new(SystemClock), Arc::new(Inline), Handle::current(), random)
}

fn config() -> QuorumConfig {
    QuorumConfig {
        directory_id: Uuid([2; 16]),
        cluster_id: Some(CLUSTER_ID),
        may_found: true,
        listener: None,
        acceptor: None,
        folder: FOLDER.into(),
        settings: Settings::default(),
        release_reserve: Arc::new(|| {}),
    }
}

async fn try_start(disk: &SimDisk) -> Result<Quorum, QuorumError> {
    Quorum::start(host(disk), config()).await
}

async fn start(disk: &SimDisk) -> Quorum {
    try_start(disk).await.unwrap()
}

/// Returns once every other task is waiting: only then does a paused clock move.
async fn until_idle() {
    tokio::time::sleep(Duration::from_secs(1)).await;
}

fn disk_with(log: &[u8]) -> SimDisk {
    let disk = SimDisk::new(0);
    disk.create_dir(Path::new(FOLDER)).unwrap();
    replace_file(&disk, Path::new(LOG), log).unwrap();
    disk.sync_dir(Path::new("/")).unwrap();
    disk
}

fn log_bytes(disk: &SimDisk) -> Vec<u8> {
    read_file(disk as &dyn Disk, Path::new(LOG), u64::MAX).unwrap()
}

/// Adds one to a counter in the metadata with a record of about this many bytes, and replies with
/// the new count. Only the largest leave an image of their size.
#[derive(Clone)]
struct Note<const ESSENTIAL: bool = false>(usize);

fn note(bytes: usize) -> Note {
    Note(bytes)
}

impl<const E: bool> Command for Note<E> {
    type Reply = u32;

    fn is_essential(&self) -> bool {
        E
    }

    fn decide(self, context: &mut Context<'_>) -> Decision<u32> {
        let reply = context.image.cluster_configs().get("n").map_or(0, |n| n.parse().unwrap()) + 1;
        let entry = |name: &str, value| ConfigEntry { name: name.into(), value };
        let padding = |n| {
            entry(
                &if self.0 > 10 * LARGE { format!("p{n}") } else { "p".into() },
                "x".repeat(10_000),
            )
        };
        let mut configs: Vec<_> = (0..self.0 / 10_000).map(padding).collect();
        configs.push(entry("n", reply.to_string()));
        Decision { records: vec![BrokerConfigsRecord { node_id: -1, configs }.into()], reply }
    }
}

fn notes(quorum: &Quorum) -> u32 {
    quorum.images().borrow().cluster_configs().get("n").map_or(0, |n| n.parse().unwrap())
}

impl Quorum {
    /// Runs a command that cannot be forwarded.
    async fn run<C: Command>(&self, command: C) -> crate::job::Outcome<C::Reply> {
        crate::job::run(&self.0.node, command).await
    }
}
