//! What the application holds while its topology runs.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select;
use klamm_client::{Error, ErrorKind, TopicPartition};
use tokio::sync::watch;

use super::layout::Layout;
use super::shared::{CLOSE_TIMEOUT, Control};
use crate::topology::Blueprint;
use crate::{Data, StoreReader, StreamsMetrics};

/// A topology that runs, on threads of its own. Its futures work on any executor.
///
/// It rides out brokers that are away, and stops by itself only at an error that would come again.
/// Dropping it never blocks: it then commits and stops in the background, if the process lives that
/// long.
#[must_use = "dropping it stops the application"]
pub struct Streams {
    pub(super) stopper: Stopper,
    pub(super) blueprint: Arc<Blueprint>,
    pub(super) layout: Arc<Layout>,
    /// How it ended, once its threads have and its state is closed.
    pub(super) outcome: watch::Receiver<Option<Result<(), Error>>>,
}

pub(super) struct Stopper(pub(super) Arc<Control>);

impl Drop for Stopper {
    fn drop(&mut self) {
        self.0.stop(CLOSE_TIMEOUT);
    }
}

impl Streams {
    /// Reads a store by its name. The types must be those of its keys and values.
    pub fn store<K: Data, V: Data>(&self, name: &str) -> Result<StoreReader<K, V>, Error> {
        let count = |store| self.blueprint.changelog(store).map_or(1, |id| self.layout.counts[id]);
        StoreReader::new(&self.blueprint.graph.stores, name, count, &self.stopper.0.catalogue)
    }

    /// The partitions that this process is working on, in order. Those of a task that is being restored
    /// are not among them yet.
    pub fn running(&self) -> Vec<TopicPartition> {
        self.stopper.0.running.lock().iter().cloned().collect()
    }

    /// What it has done so far.
    pub fn metrics(&self) -> StreamsMetrics {
        self.stopper.0.metrics.lock().clone()
    }

    /// Waits until it has stopped by itself, and gives the reason.
    ///
    /// # Cancel safety
    ///
    /// Cancelling changes nothing.
    pub async fn failed(&self) -> Error {
        self.ended().await.err().unwrap_or_else(|| Error::new(ErrorKind::Closed, "it has stopped"))
    }

    /// Runs until it fails, or until `shutdown` is ready, and then [closes](Self::close) within 30 s.
    ///
    /// # Cancel safety
    ///
    /// Cancelling is like dropping it.
    pub async fn run(self, shutdown: impl Future) -> Result<(), Error> {
        select(pin!(self.failed()), pin!(shutdown)).await;
        self.close(CLOSE_TIMEOUT).await
    }

    /// Commits, leaves the group and closes the local state. It waits for brokers for at most `timeout`,
    /// and for a record that is being processed to its end. If it had failed, it gives that error.
    ///
    /// # Cancel safety
    ///
    /// It goes on closing in the background.
    pub async fn close(self, timeout: Duration) -> Result<(), Error> {
        self.stopper.0.stop(timeout);
        self.ended().await
    }

    async fn ended(&self) -> Result<(), Error> {
        let mut outcome = self.outcome.clone();
        let outcome = outcome.wait_for(Option::is_some).await.ok().and_then(|ended| ended.clone());
        outcome.unwrap_or_else(|| Err(super::supervisor::panicked()))
    }
}

impl fmt::Debug for Streams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = &self.blueprint.application_id;
        f.debug_struct("Streams").field("application_id", id).finish_non_exhaustive()
    }
}
