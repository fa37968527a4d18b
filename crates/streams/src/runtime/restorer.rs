//! Bringing shelves up to date from their topics.

use std::sync::Arc;
use std::time::{Duration, Instant};

use klamm_client::config::IsolationLevel;
use klamm_client::consumer::Consumer;
use klamm_client::{Error, TopicPartition};

use super::shared::Shared;
use crate::topology::StoreId;

const REPORT_INTERVAL: Duration = Duration::from_millis(250);

/// How far one partition of a store has been restored, from its changelog or a global table's topic.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Restoration {
    /// The store's name.
    pub store: Arc<str>,
    /// The partition.
    pub partition: i32,
    /// The offset at which it started: that of its checkpoint, or else the topic's first.
    pub start: i64,
    /// The offset that it has reached.
    pub position: i64,
    /// The offset at which it is done.
    pub end: i64,
    /// The records that it has read.
    pub records: u64,
}

impl Restoration {
    /// Whether it has reached its end.
    pub fn is_done(&self) -> bool {
        self.position >= self.end
    }
}

/// A restoration, and its reports.
pub(super) struct Progress {
    so_far: Restoration,
    reported_at: Instant,
}

impl Progress {
    pub(super) fn start(
        shared: &Shared,
        store: StoreId,
        partition: i32,
        start: i64,
        end: i64,
    ) -> Self {
        let store = shared.blueprint.graph.stores[store].name.clone();
        let so_far = Restoration { store, partition, start, position: start, end, records: 0 };
        let mut progress = Progress { so_far, reported_at: Instant::now() };
        progress.report(shared);
        progress
    }

    #[inline]
    pub(super) fn count(&mut self) {
        self.so_far.records += 1;
    }

    pub(super) fn is_done(&self) -> bool {
        self.so_far.is_done()
    }

    /// Gives whether it is done.
    pub(super) fn reach(&mut self, shared: &Shared, position: i64) -> bool {
        if !self.is_done() && position != self.so_far.position {
            self.so_far.position = position;
            if self.is_done() || self.reported_at.elapsed() >= REPORT_INTERVAL {
                self.report(shared);
            }
        }
        self.is_done()
    }

    fn report(&mut self, shared: &Shared) {
        let Restoration { store, partition, start, end, records, .. } = &self.so_far;
        match self.is_done() {
            true if start < end => tracing::info!(%store, partition, records, "restored a store"),
            false if *records == 0 => {
                tracing::info!(%store, partition, start, end, "restoring a store")
            }
            _ => {}
        }
        (shared.settings.on_restore)(&self.so_far);
        self.reported_at = Instant::now();
    }
}

/// A worker's consumer of changelogs, which exists only while there is something to restore.
#[derive(Default)]
pub(super) struct Restorer {
    pub(super) consumer: Option<Consumer>,
}

impl Restorer {
    pub(super) fn read(
        &mut self,
        shared: &Shared,
        name: &TopicPartition,
        from: i64,
    ) -> Result<(), Error> {
        let consumer = match &self.consumer {
            Some(consumer) => consumer,
            None => {
                let builder = shared.consumer().isolation_level(IsolationLevel::ReadCommitted);
                self.consumer.insert(builder.assign([name])?)
            }
        };
        consumer.assign(consumer.assignment().iter().chain([name]))?;
        consumer.seek(name, from)
    }

    pub(super) fn position(&self, name: &TopicPartition) -> Option<i64> {
        Some(self.consumer.as_ref()?.known_position(name)?.offset())
    }

    pub(super) fn forget(&mut self, name: &TopicPartition) -> Result<(), Error> {
        let Some(consumer) = &self.consumer else { return Ok(()) };
        let mut rest = consumer.assignment();
        rest.retain(|other| other != name);
        if !rest.is_empty() {
            return consumer.assign(rest);
        }
        self.consumer = None;
        Ok(())
    }
}
