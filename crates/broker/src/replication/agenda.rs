//! Taking what this node's partitions need to the controller, many at a time.
//!
//! No answer is acted on. A partition learns the outcome from the metadata, and until then keeps
//! asking for the same, so a request may be lost, delayed or repeated.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_cluster::controller::{AlterPartitions, InSyncChange, Portable, ReportLogEnds, Resign};
use klamm_cluster::replica::Proposal;
use klamm_node::LogThrottle;
use klamm_protocol::Refusal;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use crate::node::Node;
use crate::partition::{Key, Need, Partition};

/// So a follower leaves the in-sync set at most a quarter later than `replica.lag.time.max.ms`.
const REVIEWS_PER_LAG: u32 = 8;
const MIN_REVIEW_PAUSE: Duration = Duration::from_millis(10);
const RETRY: Duration = Duration::from_millis(100);
const MAX_PARTITIONS_PER_COMMAND: usize = 10_000;

/// The partitions that should not wait for the next general review.
#[derive(Debug, Default)]
pub(crate) struct Agenda {
    items: Mutex<Items>,
    has_items: Notify,
}

#[derive(Debug, Default)]
struct Items {
    to_review: BTreeSet<Key>,
    to_resign: BTreeSet<Key>,
}

impl Agenda {
    pub(crate) fn review(&self, partition: Key) {
        self.items.lock().to_review.insert(partition);
        self.has_items.notify_one();
    }

    /// Has the partition's other replicas go on without this one. It is tried once.
    pub(crate) fn resign(&self, partition: Key) {
        self.items.lock().to_resign.insert(partition);
        self.has_items.notify_one();
    }
}

/// Attends to the agenda for as long as the node runs.
pub(crate) async fn attend(node: Arc<Node>) {
    let (agenda, started) = (&node.replication.agenda, Instant::now());
    let mut views = node.views();
    let mut next_general = started;
    loop {
        let is_general = tokio::select! {
            biased;
            _ = views.changed() => true,
            () = sleep_until(next_general) => true,
            () = agenda.has_items.notified() => false,
        };
        let view = node.view();
        let Items { to_review, to_resign } = std::mem::take(&mut *agenda.items.lock());
        let max_lag = view.settings.replica_lag_time_max;
        let partitions: Vec<&Arc<Partition>> = if is_general {
            next_general = Instant::now() + (max_lag / REVIEWS_PER_LAG).max(MIN_REVIEW_PAUSE);
            view.replicated().map(|(partition, _)| partition).collect()
        } else {
            to_review.into_iter().filter_map(|key| view.partition_by_key(key).ok()).collect()
        };

        let (mut changes, mut ends) = (Vec::new(), Vec::new());
        for partition in partitions {
            let (topic_id, index) = partition.key();
            match partition.review(started.elapsed(), max_lag, &view.image) {
                Some(Need::InSync(Proposal { partition_epoch, in_sync, joining })) => {
                    changes.push(InSyncChange {
                        topic_id,
                        index,
                        partition_epoch,
                        in_sync,
                        joining,
                    });
                }
                Some(Need::Election(epoch, log)) => {
                    ends.push((topic_id, index, epoch, log.last_epoch, log.end));
                }
                None => {}
            }
        }
        let (node_id, epoch, resigned) = (node.id, node.epoch(), Vec::from_iter(to_resign));
        let sent = async {
            send(&node, &resigned, |partitions| Resign { node_id, epoch, partitions }).await?;
            send(&node, &changes, |changes| AlterPartitions { node_id, epoch, changes }).await?;
            send(&node, &ends, |ends| ReportLogEnds { node_id, epoch, ends }).await
        };
        if let Err(refusal) = sent.await {
            static REFUSED: LogThrottle = LogThrottle::new();
            REFUSED.warn(format_args!(
                "the controller has not taken changes to partitions: {refusal}"
            ));
            sleep(RETRY).await;
            next_general = Instant::now();
        }
    }
}

async fn send<T: Clone, C: Portable<Reply = Result<(), Refusal>>>(
    node: &Node,
    items: &[T],
    command: impl Fn(Vec<T>) -> C,
) -> Result<(), Refusal> {
    let patience = node.view().settings.broker_session_timeout;
    for items in items.chunks(MAX_PARTITIONS_PER_COMMAND) {
        node.command_within(command(items.to_vec()), patience).await??;
    }
    Ok(())
}
