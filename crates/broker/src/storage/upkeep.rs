//! What a node does to its logs in the background.

use std::sync::Arc;
use std::time::Duration;

use klamm_cluster::settings::BrokerSettings;
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep};

use super::trouble::{resign_while_hung, take_offline_on_failure};
use super::{Directory, folders};
use crate::node::Node;
use crate::partition::Partition;

/// A file that nobody has used for one to two times this long is closed.
const IDLE_FILE_TIME: Duration = Duration::from_secs(30);
/// Keeps a setting of zero from spinning.
const MIN_PAUSE: Duration = Duration::from_millis(10);
const WATCHDOG_PERIOD: Duration = Duration::from_millis(500);

pub(crate) fn start_upkeep(node: &Arc<Node>) {
    for directory in &node.directories {
        node.tasks.spawn(folders::run(directory.clone()));
        node.tasks.spawn(take_offline_on_failure(node.clone(), directory.clone()));
        node.tasks.spawn_on(&node.host.control, resign_while_hung(node.clone(), directory.clone()));
        node.tasks.spawn(each_partition(
            node.clone(),
            directory.clone(),
            |settings| settings.log_retention_check_interval,
            |partition, _| partition.enforce_retention(),
        ));
        node.tasks.spawn(each_partition(
            node.clone(),
            directory.clone(),
            |settings| settings.log_flush_offset_checkpoint_interval,
            |partition, _| partition.checkpoint(),
        ));
        // The directories share the memory, so that one that hangs holds up no other.
        if node.view().settings.log_cleaner_enable {
            node.tasks.spawn(each_partition(
                node.clone(),
                directory.clone(),
                |settings| settings.log_cleaner_backoff,
                |partition, settings| {
                    partition
                        .compact(settings.log_cleaner_dedupe_buffer_size / settings.log_dirs.len())
                },
            ));
        }
    }
    node.tasks.spawn(tidy(node.clone()));
    node.tasks.spawn_on(&node.host.control, watchdog(node.clone(), Handle::current()));
}

/// Visits the partitions of one directory, with a pause before each round.
async fn each_partition<Visit: Future<Output = ()>>(
    node: Arc<Node>,
    directory: Arc<Directory>,
    pause: fn(&BrokerSettings) -> Duration,
    visit: fn(Arc<Partition>, &BrokerSettings) -> Visit,
) {
    let mut views = node.views();
    let mut last_round = Instant::now();
    loop {
        let pause = pause(&views.borrow_and_update().settings).max(MIN_PAUSE);
        tokio::select! {
            () = sleep(pause.saturating_sub(last_round.elapsed())) => {}
            _ = views.changed() => continue,
        }
        let view = node.view();
        for partition in view.partitions() {
            if Arc::ptr_eq(&directory, &partition.directory) {
                visit(partition.clone(), &view.settings).await;
            }
        }
        last_round = Instant::now();
    }
}

/// Closes idle files, and takes back the disk space that the quorum has had to release.
async fn tidy(node: Arc<Node>) {
    loop {
        sleep(IDLE_FILE_TIME).await;
        let (storage, metadata) =
            (node.directories[0].storage.clone(), node.metadata_directory.clone());
        let work = move || {
            storage.close_idle_files();
            metadata.restore_reserve()
        };
        if let Err(error) = node.host.blocking(work).await {
            tracing::warn!("cannot hold back disk space for metadata: {error}");
        }
    }
}

/// A thread that hangs in a write may be the one that was watching the sockets, while the others
/// sleep. Any new task wakes one of them, which then takes that over.
async fn watchdog(node: Arc<Node>, network: Handle) {
    loop {
        sleep(WATCHDOG_PERIOD).await;
        if node.directories.iter().any(|directory| directory.has_inline_writes()) {
            node.tasks.spawn_on(&network, async {});
        }
    }
}
