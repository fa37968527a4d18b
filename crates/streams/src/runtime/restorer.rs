//! Bringing shelves up to date from their topics.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use klamm_client::config::IsolationLevel;
use klamm_client::consumer::Consumer;
use klamm_client::{Error, TopicPartition};

use super::layout::TOMBSTONE_RETENTION_MS;
use super::shared::{Shared, wall_clock};
use crate::state::{Checkpoint, Shelf};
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

/// Where a shelf goes on, given the offsets that each of its partitions has. If it cannot go on from
/// its checkpoint, it is wiped.
pub(super) fn resume_from(
    shelf: &Shelf,
    topic_id: &str,
    spans: &[RangeInclusive<i64>],
) -> Result<Checkpoint, Error> {
    let now = wall_clock();
    let is_usable = |checkpoint: &Checkpoint| {
        let is_recent = now.saturating_sub(checkpoint.as_of) < TOMBSTONE_RETENTION_MS;
        let fits = |(span, offset): (&RangeInclusive<i64>, &i64)| {
            span.contains(offset) && (is_recent || offset == span.end())
        };
        checkpoint.topic_id == topic_id
            && checkpoint.offsets.len() == spans.len()
            && spans.iter().zip(&checkpoint.offsets).all(fits)
    };
    if let Some(checkpoint) = shelf.checkpoint()?.filter(is_usable) {
        return Ok(checkpoint);
    }
    shelf.wipe()?;
    let offsets = spans.iter().map(|span| *span.start()).collect();
    Ok(Checkpoint { topic_id: topic_id.to_owned(), offsets, as_of: now })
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::{Shape, State, StoreSpec};

    #[test]
    fn a_shelf_is_wiped_unless_its_checkpoint_can_be_trusted() {
        let (now, old) = (wall_clock(), wall_clock() - TOMBSTONE_RETENTION_MS - 1);
        for (topic_id, as_of, span, from) in [
            ("id", now, 2..=9, 5),
            ("id", old, 2..=5, 5),
            ("id", old, 2..=9, 2),
            ("another", now, 2..=9, 2),
            ("id", now, 2..=4, 2),
            ("id", now, 6..=9, 6),
        ] {
            let spec = StoreSpec::new::<(), ()>(&"s".into(), Shape::Plain);
            let mut state = State::new(spec, Arc::new(Shelf::in_memory()), Default::default());
            state.restore(b"key", Some(b""), 0).unwrap();
            state.shelve(&Checkpoint { topic_id: "id".into(), offsets: vec![5], as_of }).unwrap();
            assert_eq!(resume_from(&state.shelf, topic_id, &[span]).unwrap().offsets, [from]);
            assert_eq!(state.shelf.get(b"key", |found| found.is_some()).unwrap(), from == 5);
        }
    }
}
