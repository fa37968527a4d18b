//! One partition of a store, as its task reads and writes it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use klamm_client::{Error, ErrorKind};

use super::cache::{Cache, Slot, Usage};
use super::shelf::{Shelf, Span, bounds};
use super::upkeep::Sweep;
use super::{Shape, StoreSpec};
use crate::Data;
use crate::data::number_at;
use crate::record::Stamped;
use crate::windows::WINDOW_BYTES;

/// A little under what fjall takes.
pub(super) const MAX_KEY_BYTES: usize = 65_000;
const MAX_VALUE_BYTES: usize = 1 << 30;

/// An entry that a scan has copied out. Its value starts with its timestamp.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Row {
    pub(crate) key: Vec<u8>,
    pub(crate) stamped: Vec<u8>,
}

impl Row {
    /// The two numbers at the end of a timed key.
    pub(crate) fn times(&self) -> (i64, i64) {
        let times = &self.key[self.key.len() - WINDOW_BYTES..];
        (number_at(times), number_at(&times[8..]))
    }
}

pub(crate) fn timed_key(key: &[u8], time: i64, other: i64) -> Vec<u8> {
    [key, &time.to_be_bytes(), &other.to_be_bytes()].concat()
}

/// The bounds of a key's entries in a timed store. Longer keys may lie between them too.
pub(super) fn timed_span(key: &[u8], times: &RangeInclusive<i64>) -> (Vec<u8>, Vec<u8>) {
    let from = [key, &(*times.start()).max(0).to_be_bytes()].concat();
    let to = u64::try_from(*times.end()).map_or(0, |last| last + 1);
    (from, [key, &to.to_be_bytes()].concat())
}

#[derive(Debug)]
pub(crate) struct State {
    pub(crate) spec: StoreSpec,
    pub(crate) shelf: Arc<Shelf>,
    pub(super) cache: Cache,
    /// The latest event time that its operator has seen, or -1. It is committed with the entries.
    pub(crate) clock: i64,
    /// A number of its operator's own, committed likewise.
    pub(crate) mark: i64,
    /// Those two, as they were last saved.
    pub(super) saved: (i64, i64),
    /// No entry of a queue is earlier, so that a scan need not pass old tombstones. It is not saved.
    pub(crate) floor: i64,
    pub(super) sweep: Sweep,
    /// Room in which to put a key together.
    pub(crate) key: Vec<u8>,
    pub(super) value: Vec<u8>,
}

impl State {
    pub(crate) fn new(spec: StoreSpec, shelf: Arc<Shelf>, usage: Usage) -> State {
        let (cache, sweep, key, value) = (Cache::new(usage), Sweep::default(), vec![], vec![]);
        State {
            spec,
            shelf,
            cache,
            clock: -1,
            mark: 0,
            saved: (-1, 0),
            floor: 0,
            sweep,
            key,
            value,
        }
    }

    /// Moves the clock up to `time`, and gives it.
    #[inline]
    pub(crate) fn observe(&mut self, time: i64) -> i64 {
        self.clock = self.clock.max(time);
        self.clock
    }

    pub(crate) fn encode<T: Data>(&self, item: &T) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        item.__append(&mut bytes).map_err(|cause| self.spec.unwritable(cause))?;
        Ok(bytes)
    }

    /// The entry of a key, to read and to write.
    #[inline]
    pub(crate) fn find<K: Data>(&mut self, key: &K) -> Result<Slot, Error> {
        self.with_key(key, &[], State::load)
    }

    /// As [`find`](Self::find), in a timed store.
    #[inline]
    pub(crate) fn find_timed<K: Data>(
        &mut self,
        key: &K,
        time: i64,
        other: i64,
    ) -> Result<Slot, Error> {
        self.with_key(key, [time.to_be_bytes(), other.to_be_bytes()].as_flattened(), State::load)
    }

    /// The entry of a key, which must be written before it is read. This spares a look at the shelf.
    #[inline]
    pub(crate) fn overwrite<K: Data>(&mut self, key: &K) -> Result<Slot, Error> {
        self.with_key(key, &[], |state, key| state.claim(key, true))
    }

    #[inline]
    fn with_key<K: Data>(
        &mut self,
        key: &K,
        suffix: &[u8],
        locate: impl FnOnce(&mut State, &[u8]) -> Result<Slot, Error>,
    ) -> Result<Slot, Error> {
        let mut bytes = std::mem::take(&mut self.key);
        bytes.clear();
        key.__append(&mut bytes).map_err(|cause| self.spec.unwritable(cause))?;
        bytes.extend_from_slice(suffix);
        let slot = locate(self, &bytes);
        self.key = bytes;
        slot
    }

    /// As [`find`](Self::find), by the key's bytes.
    #[inline]
    pub(crate) fn load(&mut self, key: &[u8]) -> Result<Slot, Error> {
        if let Some(slot) = self.cache.find(key) {
            return Ok(slot);
        }
        self.check("key", key.len(), MAX_KEY_BYTES)?;
        self.shelf.get(key, |value| self.cache.add(key, value, value.is_some()))
    }

    /// As [`overwrite`](Self::overwrite), by the key's bytes.
    pub(crate) fn claim(&mut self, key: &[u8], may_be_shelved: bool) -> Result<Slot, Error> {
        self.check("key", key.len(), MAX_KEY_BYTES)?;
        Ok(self.cache.find(key).unwrap_or_else(|| self.cache.add(key, None, may_be_shelved)))
    }

    #[inline]
    fn check(&self, what: &str, bytes: usize, most: usize) -> Result<(), Error> {
        if bytes <= most {
            return Ok(());
        }
        let name = &self.spec.name;
        let message = format!("the store {name:?} takes a {what} of {most} bytes, not {bytes}");
        Err(Error::new(ErrorKind::RecordTooLarge, message))
    }

    #[inline]
    pub(crate) fn read<V: Data>(&self, slot: Slot) -> Result<Option<Stamped<V>>, Error> {
        let is_live = |_: &&[u8]| {
            self.spec.shape == Shape::Plain
                || !self.spec.shape.is_expired(self.cache.key(slot), self.clock)
        };
        self.cache.value(slot).filter(is_live).map(|it| self.spec.parse_stamped(it)).transpose()
    }

    pub(crate) fn is_present(&self, slot: Slot) -> bool {
        self.cache.entry(slot).is_present
    }

    /// None deletes it.
    #[inline]
    pub(crate) fn write<V: Data>(
        &mut self,
        slot: Slot,
        value: Option<&V>,
        timestamp: i64,
    ) -> Result<(), Error> {
        self.value.clear();
        self.value.extend_from_slice(&timestamp.to_be_bytes());
        if let Some(value) = value {
            value.__append(&mut self.value).map_err(|cause| self.spec.unwritable(cause))?;
            self.check("value", self.value.len(), MAX_VALUE_BYTES)?;
        }
        self.cache.set(slot, &self.value, value.is_some());
        Ok(())
    }

    /// Deletes a key that is known to be there.
    pub(crate) fn delete(&mut self, key: &[u8], timestamp: i64) -> Result<(), Error> {
        let slot = self.claim(key, true)?;
        self.write::<()>(slot, None, timestamp)
    }

    /// The first `limit` live entries of a span, in order.
    pub(crate) fn scan(&mut self, span: Span<'_>, limit: usize) -> Result<Vec<Row>, Error> {
        self.check("key", span.0.len().max(span.1.map_or(0, <[u8]>::len)), MAX_KEY_BYTES + 1)?;
        self.cache.sort();
        let (cache, shape, mut rows) = (&self.cache, self.spec.shape, Vec::new());
        let mut take = |key: &[u8], stamped: Option<&[u8]>| {
            if let Some(stamped) = stamped.filter(|_| rows.len() < limit)
                && !shape.is_clock(key)
                && !shape.is_expired(key, self.clock)
            {
                rows.push(Row { key: key.to_vec(), stamped: stamped.to_vec() });
            }
            rows.len() < limit
        };
        let mut written = cache.sorted().range::<[u8], _>(bounds(span)).peekable();
        self.shelf.scan(span, |key, shelved| {
            while let Some((earlier, &slot)) = written.next_if(|(next, _)| ***next < *key) {
                if !take(earlier, cache.value(slot)) {
                    return false;
                }
            }
            let newer = written.next_if(|(next, _)| ***next == *key);
            take(key, newer.map_or(Some(shelved), |(_, &slot)| cache.value(slot)))
        })?;
        written.all(|(key, &slot)| take(key, cache.value(slot)));
        Ok(rows)
    }

    /// A key's live entries whose time is in `times`, by time.
    pub(crate) fn scan_timed(
        &mut self,
        key: &[u8],
        times: RangeInclusive<i64>,
    ) -> Result<Vec<Row>, Error> {
        let Shape::Timed { retention_ms } = self.spec.shape else { unreachable!("it is timed") };
        // What has expired may lie there as tombstones, which take time to pass.
        let times =
            (*times.start()).max((self.clock - retention_ms).saturating_add(1))..=*times.end();
        let (from, to) = timed_span(key, &times);
        let mut rows = self.scan((&from, Some(&to)), usize::MAX)?;
        rows.retain(|row| row.key.len() == key.len() + WINDOW_BYTES);
        Ok(rows)
    }
}
