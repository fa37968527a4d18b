//! What a producer's handles and its driver share, and every wait of a handle's.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rand::SeedableRng;
use rand::rngs::StdRng;
use tokio::sync::{Notify, OwnedSemaphorePermit, watch};
use tokio::time::Instant;

use super::ProducerMetrics;
use super::accumulator::{Accumulator, Serialized};
use super::callbacks::is_calling_back;
use super::ledger::Pending;
use super::metrics::Meters;
use crate::config::ProducerConfig;
use crate::shared::Core;
use crate::{Cluster, Error, ErrorKind, FOREVER};

const MAX_TOPIC_NAME_BYTES: usize = 249;
/// How long `close` waits, past its timeout, for the callbacks of the records that it fails.
const CLOSE_GRACE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    Open,
    /// Sends what it holds, and takes no more.
    Closing,
    /// Fails what it holds.
    Aborting,
    Ended,
}

#[derive(Debug)]
pub(super) struct Shared {
    pub(super) core: Arc<Core>,
    pub(super) config: Arc<ProducerConfig>,
    pub(super) accumulator: Mutex<Accumulator>,
    pub(super) meters: Mutex<Meters>,
    /// Brings the driver.
    pub(super) wake: Notify,
    /// Brings those who wait on the session of transactions.
    pub(super) news: Notify,
    pub(super) phase: watch::Sender<Phase>,
}

/// One send's `max.block.ms`, which starts when it first has to wait.
#[derive(Debug, Default)]
pub(super) struct Patience(Option<Instant>);

impl Shared {
    pub(super) fn new(core: Arc<Core>, mut config: ProducerConfig) -> Shared {
        let stall = config.partitioner_availability_timeout.iter_mut();
        let waits = [&mut config.linger, &mut config.max_block, &mut config.delivery_timeout];
        for span in stall.chain(waits).chain([&mut config.metadata_max_idle]) {
            *span = FOREVER.min(*span);
        }
        let config = Arc::new(config);
        let rng = StdRng::seed_from_u64(core.network.random());
        Shared {
            accumulator: Mutex::new(Accumulator::new(config.clone(), rng)),
            meters: Mutex::new(Meters::new(config.client.metrics_sample_window)),
            wake: Notify::new(),
            news: Notify::new(),
            phase: watch::Sender::new(Phase::Open),
            core,
            config,
        }
    }

    /// None if `max.block.ms` runs out first.
    pub(super) async fn within<T>(
        &self,
        patience: &mut Patience,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let now = Instant::now();
        let left = *patience.0.get_or_insert(now + self.config.max_block) - now;
        self.core.timeout(left, work).await
    }

    pub(super) fn blocked(&self, on: &str, cause: Option<Error>) -> Error {
        let limit = self.config.max_block.as_millis();
        Error::timeout(format_args!("waiting for {on} (max.block.ms is {limit})"), cause.as_ref())
    }

    /// Waits until the accumulator knows the topic, and the partition if one is given.
    pub(super) async fn metadata(
        &self,
        topic: &str,
        partition: Option<i32>,
        patience: &mut Patience,
    ) -> Result<Arc<Cluster>, Error> {
        if !(1..=MAX_TOPIC_NAME_BYTES).contains(&topic.len()) {
            let message = format!("a topic's name has 1 to {MAX_TOPIC_NAME_BYTES} characters");
            return Err(Error::new(ErrorKind::Usage, message));
        }
        if partition.is_some_and(i32::is_negative) {
            return Err(Error::new(ErrorKind::Usage, "a partition's number cannot be negative"));
        }
        let metadata = &self.core.metadata;
        let watch = |name| metadata.watch_topic(name, self.config.allow_auto_create_topics);
        let mut count = None;
        let known = async {
            let mut updates = metadata.subscribe();
            // The accumulator's own may be given up as idle during a long wait.
            let _interest = watch(topic.into());
            loop {
                self.accumulator.lock().use_topic(topic, Instant::now(), watch)?;
                let found = metadata.topic(topic).await?;
                let cluster = {
                    let mut accumulator = self.accumulator.lock();
                    accumulator.update(metadata.current());
                    accumulator.cluster_with(topic)
                };
                let Some(cluster) = cluster else { continue };
                if partition.is_none_or(|partition| found.partition(partition).is_some()) {
                    return Ok(cluster);
                }
                count = Some(found.partitions().len());
                metadata.request_refresh();
                updates.changed().await.expect("the metadata outlives the producer");
            }
        };
        let unless_closed = async {
            tokio::select! {
                biased;
                () = self.reached(Phase::Closing) => Err(closed()),
                known = known => known,
            }
        };
        let result = self.within(patience, unless_closed).await;
        result.unwrap_or_else(|| {
            Err(match count {
                Some(count) => {
                    let on = format!("the partition, in a topic that has {count}");
                    self.blocked(&on, metadata.trouble())
                }
                None => self.blocked("the topic's metadata", metadata.trouble_with(topic)),
            })
        })
    }

    /// Waits its turn for a share of `buffer.memory`.
    pub(super) async fn memory(
        &self,
        bytes: u32,
        patience: &mut Patience,
    ) -> Result<OwnedSemaphorePermit, Error> {
        let (memory, wakes_driver) = {
            let mut accumulator = self.accumulator.lock();
            accumulator.waiters += 1;
            (accumulator.memory(), accumulator.has_batch_for_free_broker())
        };
        let _waiter = Waiter { shared: self, since: Instant::now() };
        if wakes_driver {
            self.wake.notify_one();
        }
        match self.within(patience, memory.acquire_many_owned(bytes)).await {
            Some(granted) => granted.map_err(|_| closed()),
            None => {
                let on = format!("room in buffer.memory, of {} bytes", self.config.buffer_memory);
                Err(self.blocked(&on, self.core.metadata.trouble()))
            }
        }
    }

    pub(super) fn too_large(&self, record: &Serialized<'_>) -> Error {
        let ProducerConfig { max_request_size, buffer_memory, .. } = *self.config;
        let (limit, name) =
            (max_request_size, "max.request.size").min((buffer_memory, "buffer.memory"));
        let message = format!("it takes {} bytes, and {name} is {limit}", record.size_alone());
        Error::new(ErrorKind::RecordTooLarge, message)
    }

    pub(super) async fn flush(&self) -> Result<(), Error> {
        if is_calling_back() {
            let message = "a callback cannot flush, since it would wait for itself";
            return Err(Error::new(ErrorKind::Usage, message));
        }
        let pending = {
            let mut accumulator = self.accumulator.lock();
            accumulator.flush();
            accumulator.ledger.pending()
        };
        self.wake.notify_one();
        for completion in &pending.batches {
            completion.released().await;
        }
        self.report(pending)
    }

    /// What fails in a transaction is for its commit to tell of.
    fn report(&self, awaited: Pending) -> Result<(), Error> {
        match self.config.transaction {
            Some(_) => Ok(()),
            None => self.accumulator.lock().ledger.report(awaited),
        }
    }

    pub(super) fn begin_close(&self) {
        self.accumulator.lock().close();
        self.advance(Phase::Closing);
    }

    pub(super) async fn close(&self, timeout: Duration) -> Result<(), Error> {
        let pending = {
            let mut accumulator = self.accumulator.lock();
            accumulator.close();
            accumulator.ledger.pending()
        };
        self.advance(Phase::Closing);
        if is_calling_back() {
            let message = "a callback cannot wait for the close, which goes on in the background";
            return Err(Error::new(ErrorKind::Usage, message));
        }
        let ended = |patience| self.core.timeout(patience, self.reached(Phase::Ended));
        let mut has_ended = ended(timeout.min(FOREVER)).await.is_some();
        if !has_ended {
            let unfinished = self.accumulator.lock().session.as_ref().and_then(|session| {
                let late = || Error::timeout("ending the transaction", session.trouble());
                session.has_open().then(late)
            });
            self.advance(Phase::Aborting);
            has_ended = ended(CLOSE_GRACE).await.is_some();
            unfinished.map_or(Ok(()), Err)?;
        }
        self.report(pending)?;
        let late = || Error::timeout("waiting for the producer's callbacks and interceptors", None);
        has_ended.then_some(()).ok_or_else(late)
    }

    pub(super) fn metrics(&self) -> ProducerMetrics {
        let (used, waiters) = {
            let accumulator = self.accumulator.lock();
            (accumulator.used_bytes(), accumulator.waiters)
        };
        self.meters.lock().snapshot(self.config.buffer_memory, used, waiters)
    }

    fn advance(&self, to: Phase) {
        self.phase.send_modify(|phase| *phase = to.max(*phase));
        self.wake.notify_one();
    }

    async fn reached(&self, phase: Phase) {
        let mut phases = self.phase.subscribe();
        phases.wait_for(|now| *now >= phase).await.expect("the sender is in self");
    }
}

pub(super) fn closed() -> Error {
    Error::new(ErrorKind::Closed, "the producer is closed")
}

/// Counts a send as waiting for memory, until it has it or is cancelled.
struct Waiter<'a> {
    shared: &'a Shared,
    since: Instant,
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.shared.accumulator.lock().waiters -= 1;
        self.shared.meters.lock().note_wait(self.since, Instant::now());
    }
}
