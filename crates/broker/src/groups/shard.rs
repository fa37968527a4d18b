//! The task that owns one coordinator: decide, append, and reply once the append is committed.

use std::collections::{BTreeMap, VecDeque};
use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use klamm_cluster::group::{Coordinator, GroupResponse, Now, Outcome, Ticket};
use klamm_protocol::{ErrorCode, LeaderEpoch};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::Asked;
use super::load::{LoadError, load};
use super::write::write;
use crate::node::Node;
use crate::partition::{Partition, Written};

/// Requests wait this long for a load, and are then told to come back.
const LOAD_PATIENCE: Duration = Duration::from_secs(1);
/// The pause before loading again after a failure.
const RELOAD_PAUSE: Duration = Duration::from_millis(250);
/// The most requests whose records share an append.
const MAX_REQUESTS_PER_APPEND: usize = 64;

pub(super) async fn run(
    node: Arc<Node>,
    partition: Arc<Partition>,
    mut requests: mpsc::Receiver<Asked>,
) {
    while !requests.is_closed() {
        let elected = partition.wait_until(|| partition.leading(None).ok());
        let Some(leading) = refuse_during(elected, &mut requests, ErrorCode::NOT_COORDINATOR).await
        else {
            return;
        };
        let mut loading = pin!(load(&node, &partition, leading.epoch));
        let loaded = match timeout(LOAD_PATIENCE, &mut loading).await {
            Ok(loaded) => Some(loaded),
            Err(_) => {
                refuse_during(loading, &mut requests, ErrorCode::COORDINATOR_LOAD_IN_PROGRESS).await
            }
        };
        match loaded {
            None => return,
            Some(Ok(coordinator)) => {
                let shard = Shard::new(&node, &partition, leading.epoch, coordinator);
                let code = shard.serve(&mut requests).await;
                tracing::debug!(partition = %partition.index, "a group coordinator reloads: {code}");
                let _ = timeout(RELOAD_PAUSE, deposed(&partition, leading.epoch)).await;
            }
            Some(Err(LoadError::Unavailable)) => {
                let pause = timeout(RELOAD_PAUSE, deposed(&partition, leading.epoch));
                refuse_during(pause, &mut requests, ErrorCode::NOT_COORDINATOR).await;
            }
            Some(Err(LoadError::Unreadable(cause))) => {
                let Partition { topic, index, .. } = &*partition;
                tracing::error!("the groups in {topic}-{index} are unavailable: {cause}");
                while let Some(asked) = requests.recv().await {
                    asked.refuse(ErrorCode::COORDINATOR_NOT_AVAILABLE);
                }
            }
        }
    }
}

/// Waits until this node no longer leads in `epoch`.
async fn deposed(partition: &Partition, epoch: LeaderEpoch) -> ErrorCode {
    partition.wait_until(|| partition.leading(Some(epoch)).err()).await
}

/// Gives none if no request can come any more.
async fn refuse_during<T>(
    work: impl Future<Output = T>,
    requests: &mut mpsc::Receiver<Asked>,
    code: ErrorCode,
) -> Option<T> {
    let mut work = pin!(work);
    loop {
        tokio::select! {
            biased;
            result = &mut work => return Some(result),
            asked = requests.recv() => asked?.refuse(code),
        }
    }
}

/// Replies that wait for a batch to be committed.
struct Uncommitted {
    written: Written,
    deadline: Instant,
    replies: Vec<(Ticket, GroupResponse)>,
}

struct Shard<'a> {
    node: &'a Node,
    partition: &'a Arc<Partition>,
    epoch: LeaderEpoch,
    coordinator: Coordinator,
    started: Instant,
    last_ticket: u64,
    unanswered: BTreeMap<Ticket, oneshot::Sender<GroupResponse>>,
    uncommitted: VecDeque<Uncommitted>,
}

impl<'a> Shard<'a> {
    fn new(
        node: &'a Node,
        partition: &'a Arc<Partition>,
        epoch: LeaderEpoch,
        coordinator: Coordinator,
    ) -> Shard<'a> {
        Shard {
            node,
            partition,
            epoch,
            coordinator,
            started: Instant::now(),
            last_ticket: 0,
            unanswered: BTreeMap::new(),
            uncommitted: VecDeque::new(),
        }
    }

    /// Serves until the coordinator may be ahead of its log, or is no longer ours. Says why.
    async fn serve(mut self, requests: &mut mpsc::Receiver<Asked>) -> ErrorCode {
        let Err(code) = self.serve_until_error(requests).await;
        code
    }

    async fn serve_until_error(
        &mut self,
        requests: &mut mpsc::Receiver<Asked>,
    ) -> Result<std::convert::Infallible, ErrorCode> {
        let mut deposed = pin!(deposed(self.partition, self.epoch));
        // The quorum's images, not the view's: a commit may name a topic that the view lacks yet.
        let mut images = self.node.quorum.images();
        let mut image = images.borrow_and_update().clone();
        let mut outcomes = vec![self.coordinator.finish_loading(&image, self.now())];
        let mut arrived = Vec::new();
        loop {
            self.partition.leading(Some(self.epoch))?;
            self.apply(&mut outcomes).await?;
            let deadline =
                self.coordinator.next_deadline().and_then(|at| self.started.checked_add(at));
            tokio::select! {
                biased;
                committed = oldest_committed(self.partition, &self.uncommitted) => {
                    committed?;
                    let oldest = self.uncommitted.pop_front().expect("it was waited for");
                    self.answer(oldest.replies);
                }
                code = &mut deposed => return Err(code),
                Ok(()) = images.changed() => {
                    image = images.borrow_and_update().clone();
                    outcomes.push(self.coordinator.topics_changed(&image));
                }
                () = sleep_until(deadline.unwrap_or(self.started)), if deadline.is_some() => {
                    outcomes.push(self.coordinator.tick(self.now()));
                }
                count = requests.recv_many(&mut arrived, MAX_REQUESTS_PER_APPEND) => {
                    if count == 0 {
                        return Err(ErrorCode::NOT_COORDINATOR);
                    }
                    let now = self.now();
                    for Asked { caller, request, answer } in arrived.drain(..) {
                        self.last_ticket += 1;
                        let ticket = Ticket(self.last_ticket);
                        self.unanswered.insert(ticket, answer);
                        outcomes.push(self.coordinator.handle(ticket, &caller, request, &image, now));
                    }
                }
            }
        }
    }

    /// Appends the records. A reply may rest on any record before it, and so waits for them all.
    async fn apply(&mut self, outcomes: &mut Vec<Outcome>) -> Result<(), ErrorCode> {
        if let Some(written) = write(self.node, self.partition, self.epoch, outcomes).await? {
            let deadline = Instant::now() + self.node.view().settings.offsets_commit_timeout;
            self.uncommitted.push_back(Uncommitted { written, deadline, replies: Vec::new() });
        }
        let replies = outcomes.drain(..).flat_map(|outcome| outcome.replies);
        match self.uncommitted.back_mut() {
            Some(newest) => newest.replies.extend(replies),
            None => self.answer(replies),
        }
        Ok(())
    }

    fn answer(&mut self, replies: impl IntoIterator<Item = (Ticket, GroupResponse)>) {
        for (ticket, response) in replies {
            let asker = self.unanswered.remove(&ticket).expect("a request is answered once");
            drop(asker.send(response));
        }
    }

    fn now(&self) -> Now {
        Now { wall: self.node.host.clock.now(), monotonic: self.started.elapsed() }
    }
}

async fn oldest_committed(
    partition: &Partition,
    uncommitted: &VecDeque<Uncommitted>,
) -> Result<(), ErrorCode> {
    let Some(oldest) = uncommitted.front() else { return pending().await };
    let committed = timeout_at(oldest.deadline, partition.acknowledged(&oldest.written)).await;
    committed.unwrap_or(Err(ErrorCode::REQUEST_TIMED_OUT))
}
