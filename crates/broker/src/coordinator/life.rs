//! A shard's task: waiting to lead, loading, serving, and loading again.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use klamm_cluster::group::Now;
use klamm_protocol::record::MAX_DECOMPRESSED_BYTES;
use klamm_protocol::{ErrorCode, LeaderEpoch};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};

use super::Shard;
use super::load::{LoadError, load};
use crate::node::Node;
use crate::partition::Partition;

/// Requests wait this long for a load, and are then told to come back.
const LOAD_PATIENCE: Duration = Duration::from_secs(1);
/// The pause before loading again after a failure.
const RELOAD_PAUSE: Duration = Duration::from_millis(250);

/// This node's lead of one partition, in one epoch.
#[derive(Clone, Debug)]
pub(crate) struct Tenure {
    pub(crate) node: Arc<Node>,
    pub(crate) partition: Arc<Partition>,
    pub(crate) epoch: LeaderEpoch,
    started: Instant,
}

impl Tenure {
    pub(crate) fn now(&self) -> Now {
        Now { wall: self.node.host.clock.now(), monotonic: self.started.elapsed() }
    }

    /// The largest batch that a coordinator may write.
    pub(crate) fn max_batch_bytes(&self) -> usize {
        self.partition.settings().max_message_bytes.min(MAX_DECOMPRESSED_BYTES)
    }

    /// Waits for a time on the clock of [`now`](Self::now).
    pub(crate) async fn until(&self, deadline: Option<Duration>) {
        match deadline.and_then(|at| self.started.checked_add(at)) {
            Some(deadline) => sleep_until(deadline).await,
            None => pending().await,
        }
    }

    /// Waits until the lead is over.
    pub(crate) async fn deposed(&self) -> ErrorCode {
        self.partition.wait_until(|| self.partition.leading(Some(self.epoch)).err()).await
    }
}

pub(super) async fn run<S: Shard>(
    node: Arc<Node>,
    partition: Arc<Partition>,
    mut requests: mpsc::Receiver<S::Asked>,
) {
    const ELSEWHERE: ErrorCode = ErrorCode::NOT_COORDINATOR;
    let Partition { topic, index, .. } = &*partition;
    while !requests.is_closed() {
        let elected = partition.wait_until(|| partition.leading(None).ok());
        let Some(leading) = refuse_during::<S, _>(elected, &mut requests, ELSEWHERE).await else {
            return;
        };
        let (node, partition) = (node.clone(), partition.clone());
        let tenure = Tenure { node, partition, epoch: leading.epoch, started: Instant::now() };
        let mut loading = Box::pin(load::<S>(&tenure));
        let loaded = match timeout(LOAD_PATIENCE, &mut loading).await {
            Ok(loaded) => Some(loaded),
            Err(_) => {
                let code = ErrorCode::COORDINATOR_LOAD_IN_PROGRESS;
                refuse_during::<S, _>(loading, &mut requests, code).await
            }
        };
        match loaded {
            None => return,
            Some(Ok(shard)) => {
                let Err(code) = Box::pin(shard.serve(&mut requests)).await;
                tracing::debug!("the coordinator of {topic}-{index} reloads: {code}");
                let _ = timeout(RELOAD_PAUSE, tenure.deposed()).await;
            }
            Some(Err(LoadError::Unavailable)) => {
                let pause = timeout(RELOAD_PAUSE, tenure.deposed());
                refuse_during::<S, _>(pause, &mut requests, ELSEWHERE).await;
            }
            Some(Err(LoadError::Unreadable(cause))) => {
                tracing::error!("the coordinator of {topic}-{index} is unavailable: {cause}");
                while let Some(asked) = requests.recv().await {
                    S::refuse(asked, ErrorCode::COORDINATOR_NOT_AVAILABLE);
                }
            }
        }
    }
}

/// Gives none if no request can come any more.
async fn refuse_during<S: Shard, T>(
    work: impl Future<Output = T>,
    requests: &mut mpsc::Receiver<S::Asked>,
    code: ErrorCode,
) -> Option<T> {
    let mut work = pin!(work);
    loop {
        tokio::select! {
            biased;
            result = &mut work => return Some(result),
            asked = requests.recv() => S::refuse(asked?, code),
        }
    }
}
