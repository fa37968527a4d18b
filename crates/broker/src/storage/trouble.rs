//! Moving service away from a data directory that has failed or hangs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_cluster::controller::ReplicasOffline;
use tokio::time::sleep;

use super::Directory;
use crate::node::Node;

const OFFLINE_RETRY: Duration = Duration::from_secs(1);
/// A directory hangs if the same call is running at this many looks in a row.
const LOOKS_PER_TIMEOUT: u32 = 4;

/// Hands a failed directory's partitions back to the controller. Like Kafka, the node stops when
/// it has no directory left.
pub(super) async fn take_offline_on_failure(node: Arc<Node>, directory: Arc<Directory>) {
    let why = directory.failed().await;
    if node.directories.iter().all(|directory| directory.is_offline()) {
        node.fail(why);
    }
    // A partition that was being made is only in a later view.
    let mut views = node.views();
    let mut reported = BTreeSet::new();
    loop {
        let view = views.borrow_and_update().clone();
        let lost = view.partitions().filter(|p| Arc::ptr_eq(&p.directory, &directory));
        let partitions: Vec<_> = lost
            .filter(|partition| reported.insert((partition.topic_id, partition.index)))
            .inspect(|partition| partition.wake_watchers())
            .map(|partition| (partition.topic_id, partition.index))
            .collect();
        if node.failure.borrow().is_some() {
            return;
        }
        let command = || ReplicasOffline {
            node_id: node.id,
            epoch: node.epoch(),
            partitions: partitions.clone(),
        };
        while !partitions.is_empty()
            && let Err(refusal) = node.command(command()).await.flatten()
        {
            tracing::warn!("the controller has not yet taken the offline partitions: {refusal}");
            sleep(OFFLINE_RETRY).await;
        }
        views.changed().await.expect("the node holds the sender");
    }
}

/// Lets the other replicas go on without those in a directory whose writes do not end.
pub(super) async fn resign_while_hung(node: Arc<Node>, directory: Arc<Directory>) {
    let mut still_looks = 0;
    loop {
        let timeout = node.view().settings.log_dir_failure_timeout;
        sleep((timeout / LOOKS_PER_TIMEOUT).max(Duration::from_millis(1))).await;
        still_looks = if directory.awaited.next_round() { 0 } else { still_looks + 1 };
        if still_looks >= LOOKS_PER_TIMEOUT {
            let view = node.view();
            let here = view.partitions().filter(|it| Arc::ptr_eq(&it.directory, &directory));
            let count = here.filter(|partition| partition.resign()).count();
            if count > 0 {
                tracing::warn!(
                    "{:?} hangs, so {count} partitions go on without it",
                    directory.data.path()
                );
            }
            still_looks = 0;
        }
    }
}
