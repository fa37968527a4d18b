//! The follower's end: one task that copies all the partitions that one broker leads.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use klamm_net::BoxFuture;
use klamm_node::LogThrottle;
use klamm_protocol::{ErrorCode, NodeId, Refusal};
use tokio::sync::watch;
use tokio::time::sleep;

use super::messages::{News, Replicate, Wake, Wanted};
use crate::brokers::{Trouble, connect, within};
use crate::node::Node;
use crate::partition::{Changed, Key, Partition, Want};
use crate::view::View;

/// The first pause after a refusal. Mostly the leader has not heard yet that it leads.
const FIRST_BACKOFF: Duration = Duration::from_millis(2);
/// The pause after a failed write, in which the replica leaves the in-sync set.
const STORAGE_BACKOFF: Duration = Duration::from_secs(1);
/// Keeps a request far below the least sensible `socket.request.max.bytes`.
const MAX_PARTITIONS_PER_REQUEST: usize = 4096;

struct Fetcher {
    node: Arc<Node>,
    leader: NodeId,
    views: watch::Receiver<Arc<View>>,
    view: Arc<View>,
    followed: BTreeMap<Key, Followed>,
    /// Those of which the leader may not know where they stand.
    due: BTreeSet<Key>,
    changed: Arc<Changed>,
    /// The writes and pauses that are running, at most one for each partition.
    jobs: FuturesUnordered<BoxFuture<'static, (Key, Duration)>>,
    busy: BTreeSet<Key>,
}

struct Followed {
    partition: Arc<Partition>,
    /// What the leader has yet to answer.
    asked: Option<Want>,
    /// The last pause, while its answers keep failing.
    backoff: Duration,
}

pub(super) async fn run(node: Arc<Node>, leader: NodeId) {
    let mut fetcher = Fetcher {
        leader,
        views: node.views(),
        view: node.view(),
        node,
        followed: BTreeMap::new(),
        due: BTreeSet::new(),
        changed: Arc::default(),
        jobs: FuturesUnordered::new(),
        busy: BTreeSet::new(),
    };
    fetcher.follow_view();
    loop {
        while fetcher.followed.is_empty() {
            fetcher.attend().await;
        }
        let Err(trouble) = fetcher.converse().await;
        for (&key, followed) in &mut fetcher.followed {
            followed.asked = None;
            fetcher.due.insert(key);
        }
        if !matches!(trouble, Trouble::Outdated) {
            static TROUBLE: LogThrottle = LogThrottle::new();
            TROUBLE.warn(format_args!("cannot copy from broker {leader}: {trouble}"));
            let _ = fetcher.meanwhile(sleep(fetcher.view.settings.replica_fetch_backoff)).await;
        }
    }
}

impl Fetcher {
    /// Copies over one connection, for as long as that works.
    async fn converse(&mut self) -> Result<Infallible, Trouble> {
        let (view, node, leader) = (self.view.clone(), self.node.clone(), self.leader);
        let patience = view.settings.replica_socket_timeout;
        let mut link = self.meanwhile(connect(&node, leader)).await??;
        let leader_epoch = self.leader_epoch();
        loop {
            within(patience, link.renew()).await?;
            within(patience, link.send(&self.request())).await?;
            let mut silence = pin!(sleep(view.settings.replica_fetch_wait_max + patience));
            let (mut has_woken, mut arrived_bytes) = (false, 0);
            let reply = loop {
                tokio::select! {
                    biased;
                    reply = link.receive::<Replicate>() => break reply??,
                    () = self.attend() => self.check_current(leader_epoch)?,
                    () = &mut silence => {
                        // A large reply may rightly take long over a slow link.
                        let before = std::mem::replace(&mut arrived_bytes, link.arrived_bytes());
                        if arrived_bytes == before {
                            return Err(Trouble::Silent);
                        }
                        silence.set(sleep(patience));
                    }
                }
                if !has_woken && self.has_news() {
                    has_woken = true;
                    within(patience, link.send(&Wake::default())).await?;
                }
            };
            reply.partitions.into_iter().for_each(|news| self.start_job(news));
            // Most writes run at once, on this thread, and are then told of in the next request.
            while tokio::task::unconstrained(self.attend()).now_or_never().is_some() {}
            self.check_current(leader_epoch)?;
            tokio::task::coop::consume_budget().await;
        }
    }

    /// Keeps up with everything else while it waits for `work`.
    async fn meanwhile<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Trouble> {
        let (mut work, leader_epoch) = (pin!(work), self.leader_epoch());
        loop {
            tokio::select! {
                biased;
                result = &mut work => return Ok(result),
                () = self.attend() => self.check_current(leader_epoch)?,
            }
        }
    }

    /// Waits for one thing that may give the leader something to hear. Safe to cancel.
    async fn attend(&mut self) {
        tokio::select! {
            biased;
            Some((key, backoff)) = self.jobs.next() => {
                self.busy.remove(&key);
                self.due.insert(key);
                self.followed.entry(key).and_modify(|followed| followed.backoff = backoff);
            }
            () = self.changed.any() => self.due.extend(self.changed.take()),
            Ok(()) = self.views.changed() => self.follow_view(),
        }
    }

    fn leader_epoch(&self) -> Option<i64> {
        self.view.image.broker(self.leader).map(|broker| broker.epoch)
    }

    fn check_current(&self, broker_epoch: Option<i64>) -> Result<(), Trouble> {
        let is_current = !self.followed.is_empty() && self.leader_epoch() == broker_epoch;
        is_current.then_some(()).ok_or(Trouble::Outdated)
    }

    fn follow_view(&mut self) {
        self.view = self.views.borrow_and_update().clone();
        let mut old = std::mem::take(&mut self.followed);
        for (partition, state) in self.view.replicated() {
            if state.leader == Some(self.leader) {
                let key = partition.key();
                let kept = old.remove(&key).filter(|old| Arc::ptr_eq(&old.partition, partition));
                let followed = kept.unwrap_or_else(|| {
                    self.due.insert(key);
                    Followed { partition: partition.clone(), asked: None, backoff: Duration::ZERO }
                });
                self.followed.insert(key, followed);
            }
        }
    }

    /// Where a partition stands, if the leader should hear that. Its next change makes it due again.
    fn news_of(&self, key: Key) -> Option<Want> {
        let Followed { partition, asked, .. } =
            self.followed.get(&key).filter(|_| !self.busy.contains(&key))?;
        let (version, want) = (partition.version(), partition.want(self.leader));
        partition.watch(&self.changed, version);
        want.filter(|want| Some(want) != asked.as_ref())
    }

    fn has_news(&mut self) -> bool {
        while self.due.first().is_some_and(|&key| self.news_of(key).is_none()) {
            self.due.pop_first();
        }
        !self.due.is_empty()
    }

    fn request(&mut self) -> Replicate {
        let mut partitions = Vec::new();
        while partitions.len() < MAX_PARTITIONS_PER_REQUEST
            && let Some(key) = self.due.pop_first()
        {
            if let Some(want) = self.news_of(key) {
                self.followed.entry(key).and_modify(|followed| followed.asked = Some(want));
                partitions.push(Wanted::new(key, &want));
            }
        }
        let settings = &self.view.settings;
        let wait =
            if self.due.is_empty() { settings.replica_fetch_wait_max.as_millis() } else { 0 };
        let number = |number: u128| i32::try_from(number).unwrap_or(i32::MAX);
        Replicate {
            follower: self.node.id,
            broker_epoch: self.node.epoch(),
            max_wait_ms: number(wait),
            max_bytes: number(settings.replica_fetch_response_max_bytes as u128),
            partition_max_bytes: number(settings.replica_fetch_max_bytes as u128),
            partitions,
        }
    }

    fn start_job(&mut self, news: News) {
        let key = (news.topic_id, news.index);
        let Some(Followed { partition, asked, backoff }) = self.followed.get_mut(&key) else {
            return;
        };
        let Some(want) = asked.take() else { return };
        let (node, partition) = (self.node.clone(), partition.clone());
        let backoff =
            (*backoff * 2).max(FIRST_BACKOFF).min(self.view.settings.replica_fetch_backoff);
        self.busy.insert(key);
        self.jobs.push(Box::pin(async move {
            let Err(refusal) = take_in(&node, &partition, want, news).await else {
                return (key, Duration::ZERO);
            };
            let pause = match refusal.code {
                ErrorCode::KAFKA_STORAGE_ERROR | ErrorCode::CORRUPT_MESSAGE => {
                    static FAILED: LogThrottle = LogThrottle::new();
                    let Partition { topic, index, .. } = &*partition;
                    FAILED.warn(format_args!("cannot copy {topic}-{index}: {refusal}"));
                    STORAGE_BACKOFF
                }
                _ => backoff,
            };
            sleep(pause).await;
            (key, backoff)
        }));
    }
}

async fn take_in(
    node: &Node,
    partition: &Arc<Partition>,
    want: Want,
    news: News,
) -> Result<(), Refusal> {
    if news.error_code.is_error() {
        return Err(news.error_code.because("The leader cannot send it."));
    } else if let Some(mend) = news.mend() {
        return partition.mend(want, mend).await;
    }
    let (marks, batches) = (news.marks(), news.batches.into_bytes());
    let mut unpaid_bytes = batches.len();
    // A write that hangs on this thread stops the whole connection, other disks' partitions too.
    partition.copy(want, batches, marks, node.directories.len() == 1).await?;
    while partition.is_copying_throttled()
        && let Some(rate) = node.view().settings.follower_replication_throttled_rate
        && let Some(pause) =
            node.replication.copying.charge(std::mem::take(&mut unpaid_bytes), rate)
    {
        sleep(pause).await;
    }
    Ok(())
}
