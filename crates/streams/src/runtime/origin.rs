//! The topic from which a store is restored, and whether a checkpoint in it can be trusted.

use std::ops::RangeInclusive;

use klamm_client::Error;

use super::shared::wall_clock;
use crate::state::{Checkpoint, Shelf};

/// How often an idle store's checkpoint is renewed, in the time for which it is good.
const RENEWALS: i64 = 24;
const MIN_RENEWAL_MS: i64 = 1000;
const MAX_RENEWAL_MS: i64 = 3_600_000;

/// A changelog, or a global table's topic.
#[derive(Clone, Debug)]
pub(super) struct Origin {
    pub(super) topic_id: String,
    /// A shelf that is further behind may have missed a tombstone that it needs.
    pub(super) good_for_ms: i64,
    /// It is written in transactions, so a marker follows its last record.
    pub(super) has_markers: bool,
}

impl Origin {
    /// Whether it is time to note again that a shelf is up to date.
    pub(super) fn needs_renewal(&self, checkpoint: &Checkpoint, now: i64) -> bool {
        let interval_ms = (self.good_for_ms / RENEWALS).clamp(MIN_RENEWAL_MS, MAX_RENEWAL_MS);
        now.saturating_sub(checkpoint.as_of) >= interval_ms
    }

    /// Where a shelf goes on, given the offsets that each of its partitions has. If it cannot go on from
    /// its checkpoint, it is wiped.
    pub(super) fn resume(
        &self,
        shelf: &Shelf,
        spans: &[RangeInclusive<i64>],
    ) -> Result<Checkpoint, Error> {
        let now = wall_clock();
        let is_usable = |checkpoint: &Checkpoint| {
            let is_recent = now.saturating_sub(checkpoint.as_of) < self.good_for_ms;
            let fits = |(span, offset): (&RangeInclusive<i64>, &i64)| {
                span.contains(offset)
                    && (is_recent || span.end() - offset <= i64::from(self.has_markers))
            };
            checkpoint.topic_id == self.topic_id
                && checkpoint.offsets.len() == spans.len()
                && spans.iter().zip(&checkpoint.offsets).all(fits)
        };
        if let Some(checkpoint) = shelf.checkpoint()?.filter(is_usable) {
            return Ok(checkpoint);
        }
        shelf.wipe()?;
        let offsets = spans.iter().map(|span| *span.start()).collect();
        Ok(Checkpoint { topic_id: self.topic_id.clone(), offsets, as_of: now })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::state::{Shape, State, StoreSpec};

    #[test]
    fn a_shelf_is_wiped_unless_its_checkpoint_can_be_trusted() {
        const DAY_MS: i64 = 86_400_000;
        let (now, old) = (wall_clock(), wall_clock() - 2 * DAY_MS);
        for (topic_id, as_of, has_markers, span, from) in [
            ("id", now, false, 2..=9, 5),
            ("id", old, false, 2..=5, 5),
            ("id", old, false, 2..=6, 2),
            ("id", old, true, 2..=6, 5),
            ("id", old, true, 2..=7, 2),
            ("another", now, false, 2..=9, 2),
            ("id", now, false, 2..=4, 2),
            ("id", now, false, 6..=9, 6),
        ] {
            let spec = StoreSpec::new::<(), ()>(&"s".into(), Shape::Plain);
            let mut state = State::new(spec, Arc::new(Shelf::in_memory()), Default::default());
            state.restore(b"key", Some(b""), 0).unwrap();
            state.shelve(&Checkpoint { topic_id: "id".into(), offsets: vec![5], as_of }).unwrap();
            let origin = Origin { topic_id: topic_id.into(), good_for_ms: DAY_MS, has_markers };
            assert_eq!(origin.resume(&state.shelf, &[span]).unwrap().offsets, [from]);
            assert_eq!(state.shelf.get(b"key", |found| found.is_some()).unwrap(), from == 5);
        }
    }
}
