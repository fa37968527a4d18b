//! A store's part in a commit and in a restoration.

use klamm_client::Error;

use super::options::CLOCK;
use super::{Checkpoint, Shape, Slot, State};
use crate::Data;
use crate::data::number_at;
use crate::record::Change;

/// The entries that a commit looks at for expiry, besides a few for each that it writes.
const SWEEP_AT_LEAST: usize = 10_000;
const SWEEP_PER_WRITE: usize = 2;

/// A walk through a timed store that deletes what has expired, a stretch at each commit.
#[derive(Debug, Default)]
pub(super) struct Sweep {
    /// Where it goes on. None between two walks.
    next: Option<Vec<u8>>,
    /// The clock from which another walk is worth its cost.
    due: i64,
}

impl State {
    /// What has been written since the last commit, in the order of the last updates.
    pub(crate) fn changed(&self) -> Vec<Slot> {
        self.cache.by_turn()
    }

    /// An entry's change since the last commit. None if it came and went in between.
    pub(crate) fn change<K: Data, V: Data>(
        &self,
        slot: Slot,
        needs_old: bool,
    ) -> Result<Option<Change<K, V>>, Error> {
        let (key, new) = (self.cache.key(slot), self.cache.value(slot));
        let parse =
            |stamped: Option<&[u8]>| stamped.map(|it| self.spec.parse(&it[8..])).transpose();
        let (mut old, mut was_there) = (None, false);
        if self.cache.entry(slot).may_be_shelved && (needs_old || new.is_none()) {
            let read = |old: Option<&[u8]>| (old.is_some(), parse(old.filter(|_| needs_old)));
            let (is_shelved, shelved) = self.shelf.get(key, read)?;
            (was_there, old) = (is_shelved, shelved?);
        }
        if new.is_none() && !was_there {
            return Ok(None);
        }
        let timestamp = number_at(self.cache.held(slot));
        Ok(Some(Change { key: self.spec.parse(key)?, new: parse(new)?, old, timestamp }))
    }

    pub(crate) fn is_dirty(&self) -> bool {
        !self.cache.dirty().is_empty()
            || self.saved != (self.clock, self.mark)
            || self.sweep.next.is_some()
    }

    /// Deletes what has expired, and saves the clock. It comes after the changes have been forwarded.
    pub(crate) fn seal(&mut self) -> Result<(), Error> {
        if let Shape::Timed { retention_ms } = self.spec.shape {
            self.expire(retention_ms)?;
        }
        if self.saved != (self.clock, self.mark) {
            self.saved = (self.clock, self.mark);
            let (slot, mark) = (self.claim(CLOCK, true)?, self.mark);
            // The clock is the record's timestamp, which cannot be negative.
            self.write(slot, Some(&mark), self.clock.max(0))?;
        }
        Ok(())
    }

    fn expire(&mut self, retention_ms: i64) -> Result<(), Error> {
        let (shape, clock) = (self.spec.shape, self.clock);
        let written = self.cache.dirty().len();
        for index in 0..written {
            let slot = self.cache.dirty()[index];
            if shape.is_expired(self.cache.key(slot), clock) {
                self.write::<()>(slot, None, clock)?;
            }
        }
        if self.sweep.next.is_none() && clock >= self.sweep.due {
            let due = clock.saturating_add((retention_ms / 2).max(1));
            self.sweep = Sweep { next: Some(Vec::new()), due };
        }
        let Some(from) = self.sweep.next.take() else { return Ok(()) };
        let (mut left, mut expired) = (SWEEP_AT_LEAST + SWEEP_PER_WRITE * written, Vec::new());
        self.shelf.scan((&from, None), |key, _| {
            left -= 1;
            if left == 0 {
                self.sweep.next = Some(key.to_vec());
            } else if shape.is_expired(key, clock) {
                let slot = self.cache.find(key).unwrap_or_else(|| self.cache.add(key, None, true));
                expired.push(slot);
            }
            left > 0
        })?;
        expired.into_iter().try_for_each(|slot| self.write::<()>(slot, None, clock))
    }

    /// The dirty entries that the shelf must hear of.
    fn news(&self) -> impl Iterator<Item = Slot> {
        self.cache.dirty().iter().copied().filter(|&slot| {
            let entry = self.cache.entry(slot);
            entry.is_present || entry.may_be_shelved
        })
    }

    /// The records for its changelog: key, value and timestamp.
    pub(crate) fn log(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>, i64)> {
        self.news().map(|slot| {
            let value = self.cache.value(slot).map(|stamped| &stamped[8..]);
            (self.cache.key(slot), value, number_at(self.cache.held(slot)))
        })
    }

    /// Takes a record of its changelog.
    pub(crate) fn restore(
        &mut self,
        key: &[u8],
        value: Option<&[u8]>,
        timestamp: i64,
    ) -> Result<(), Error> {
        let shortest = match self.spec.shape {
            Shape::Timed { .. } | Shape::Queue if key != CLOCK => crate::windows::WINDOW_BYTES,
            _ => 0,
        };
        if key.len() < shortest {
            return Err(self.spec.unwritable("its changelog has a key without a time".into()));
        }
        let slot = self.claim(key, true)?;
        self.value.clear();
        self.value.extend_from_slice(&timestamp.to_be_bytes());
        self.value.extend_from_slice(value.unwrap_or_default());
        self.cache.set(slot, &self.value, value.is_some());
        Ok(())
    }

    /// Moves what has been committed or restored to the shelf.
    pub(crate) fn shelve(&mut self, checkpoint: &Checkpoint) -> Result<(), Error> {
        let changes = self.news().map(|slot| (self.cache.key(slot), self.cache.value(slot)));
        self.shelf.write(changes, checkpoint)?;
        self.cache.mark_clean();
        Ok(())
    }

    /// Ends a commit in which it had nothing to log.
    pub(crate) fn settle(&mut self) {
        self.cache.mark_clean();
    }

    /// Reads the clock, once the shelf is up to date.
    pub(crate) fn open(&mut self) -> Result<(), Error> {
        if self.spec.shape != Shape::Plain {
            let slot = self.load(CLOCK)?;
            (self.mark, self.clock) = self.read(slot)?.unwrap_or((0, -1));
            self.saved = (self.clock, self.mark);
        }
        Ok(())
    }

    /// Empties a cache that holds nothing dirty.
    pub(crate) fn evict(&mut self) {
        assert!(self.cache.dirty().is_empty(), "a cache is shelved before it is emptied");
        self.cache.clear();
    }
}
