mod faults;
mod files;
mod running;
mod storage;

use std::path::Path;
use std::sync::Arc;

use klamm_cluster::controller::{Command, Context, Decision};
use klamm_cluster::metadata::record::{BrokerConfigsRecord, ConfigEntry};
use klamm_cluster::settings::Settings;
use klamm_log::disk::{Disk, SimDisk, read_file};
use klamm_protocol::{NodeId, Uuid};
use rand::SeedableRng;
use rand::rngs::StdRng;
use tokio::runtime::Handle;

use super::{Quorum, QuorumConfig, QuorumError};
use klamm_node::{Host, Spawner, SystemClock};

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
        node_id: NodeId(1),
        directory_id: Uuid([2; 16]),
        cluster_id: Uuid([3; 16]),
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
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
}

fn log_bytes(disk: &SimDisk) -> Vec<u8> {
    read_file(disk as &dyn Disk, Path::new(LOG), u64::MAX).unwrap()
}

/// Adds one to a counter in the metadata with a record of about this many bytes, and replies with
/// the new count.
struct Note<const ESSENTIAL: bool = false>(usize);

fn note(bytes: usize) -> Note {
    Note(bytes)
}

impl<const E: bool> Command for Note<E> {
    type Reply = u32;
    const ESSENTIAL: bool = E;

    fn decide(self, context: &mut Context<'_>) -> Decision<u32> {
        let reply = context.image.cluster_configs().get("n").map_or(0, |n| n.parse().unwrap()) + 1;
        let entry = |name: &str, value| ConfigEntry { name: name.into(), value };
        let mut configs = vec![entry("padding", "x".repeat(10_000)); self.0 / 10_000];
        configs.push(entry("n", reply.to_string()));
        Decision { records: vec![BrokerConfigsRecord { node_id: -1, configs }.into()], reply }
    }
}

fn notes(quorum: &Quorum) -> u32 {
    quorum.images().borrow().cluster_configs().get("n").map_or(0, |n| n.parse().unwrap())
}
