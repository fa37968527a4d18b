//! Queries from outside the tasks.

use std::any::{TypeId, type_name};
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds, RangeInclusive};
use std::sync::Arc;

use klamm_client::producer::partition_for_key;
use klamm_client::{Error, ErrorKind};
use parking_lot::RwLock;

use super::options::CLOCK;
use super::shelf::Span;
use super::store::{MAX_KEY_BYTES, timed_span};
use super::{Row, Shape, Shelf, StoreSpec};
use crate::data::number_at;
use crate::windows::WINDOW_BYTES;
use crate::{Data, Windowed};

/// By store and partition, the shelves that are up to date in this process.
pub(crate) type Catalogue = BTreeMap<(usize, i32), Arc<Shelf>>;
pub(crate) type SharedCatalogue = Arc<RwLock<Catalogue>>;

/// Reads what a store has committed, in the partitions that run in this process.
///
/// The keys of a window or session store are [`Windowed`]. A read may wait for the disk.
pub struct StoreReader<K, V> {
    spec: StoreSpec,
    store: usize,
    partition_count: i32,
    catalogue: SharedCatalogue,
    types: PhantomData<fn() -> (K, V)>,
}

impl<K: Data, V: Data> StoreReader<K, V> {
    pub(crate) fn new(
        specs: &[StoreSpec],
        name: &str,
        partition_count: impl FnOnce(usize) -> i32,
        catalogue: &SharedCatalogue,
    ) -> Result<StoreReader<K, V>, Error> {
        let usage = |message| Error::new(ErrorKind::Usage, message);
        let store = specs.iter().position(|spec| *spec.name == *name).ok_or_else(|| {
            let names: Vec<&str> = specs.iter().map(|spec| &*spec.name).collect();
            usage(format!("there is no store {name:?}, only {names:?}"))
        })?;
        let spec = specs[store].clone();
        if spec.shape == Shape::Queue {
            return Err(usage(format!("the store {name:?} is a buffer, and cannot be queried")));
        } else if spec.types.0 != TypeId::of::<(K, V)>() {
            let (held, asked) = (spec.types.1, type_name::<(K, V)>());
            return Err(usage(format!("the store {name:?} holds {held}, not {asked}")));
        }
        let (partition_count, catalogue) = (partition_count(store), catalogue.clone());
        Ok(StoreReader { spec, store, partition_count, catalogue, types: PhantomData })
    }

    /// The partitions that can be read here now: those whose tasks run, and have been restored.
    pub fn partitions(&self) -> Vec<i32> {
        self.shelves().into_iter().map(|(partition, _)| partition).collect()
    }

    /// How many partitions the store has in all processes together.
    pub fn partition_count(&self) -> i32 {
        self.partition_count
    }

    /// A key's value. If it is not here, and the partition to which Kafka's default partitioner
    /// gives it is not either, the error is of kind [`NotAssigned`](ErrorKind::NotAssigned).
    pub fn get(&self, key: &K) -> Result<Option<V>, Error> {
        let key = self.encode(key)?;
        let rows = self.of_key(&key[..key.len() - K::UNPARTITIONED_BYTES], |shelf, clock| {
            let is_live = !self.spec.shape.is_expired(&key, clock);
            let row = |stamped: &[u8]| Row { key: Vec::new(), stamped: stamped.to_vec() };
            shelf.get(&key, |found| Vec::from_iter(found.filter(|_| is_live).map(row)))
        })?;
        rows.first().map(|row| self.spec.parse(&row.stamped[8..])).transpose()
    }

    /// The first `limit` entries here whose keys are in a range, such as `..` or `from..to`, in the
    /// order of their keys' bytes.
    pub fn range(&self, keys: impl RangeBounds<K>, limit: usize) -> Result<Vec<(K, V)>, Error> {
        let (from, to) = span_of(&keys, |key| self.encode(key))?;
        let mut rows = Vec::new();
        for (_, shelf) in self.shelves() {
            rows.extend(self.scan(&shelf, self.clock(&shelf)?, (&from, to.as_deref()), limit)?);
            rows.sort_by(|a, b| a.key.cmp(&b.key));
            rows.truncate(limit);
        }
        self.parse(&rows)
    }

    fn shelves(&self) -> Vec<(i32, Arc<Shelf>)> {
        let catalogue = self.catalogue.read();
        let own = catalogue.range((self.store, 0)..(self.store + 1, 0));
        own.map(|(&(_, partition), shelf)| (partition, shelf.clone())).collect()
    }

    fn encode<T: Data>(&self, key: &T) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        key.__append(&mut bytes).map_err(|cause| self.spec.unwritable(cause))?;
        if bytes.len() > MAX_KEY_BYTES {
            return Err(self.spec.unwritable(format!("over {MAX_KEY_BYTES} bytes").into()));
        }
        Ok(bytes)
    }

    fn clock(&self, shelf: &Shelf) -> Result<i64, Error> {
        match self.spec.shape {
            Shape::Plain => Ok(-1),
            _ => shelf.get(CLOCK, |stamped| stamped.map_or(-1, number_at)),
        }
    }

    /// Asks the key's own partition first, and then the others, for an input partitioned otherwise.
    fn of_key(
        &self,
        key: &[u8],
        ask: impl Fn(&Shelf, i64) -> Result<Vec<Row>, Error>,
    ) -> Result<Vec<Row>, Error> {
        let (home, mut shelves) = (partition_for_key(key, self.partition_count), self.shelves());
        shelves.sort_by_key(|(partition, _)| *partition != home);
        for (_, shelf) in &shelves {
            let rows = ask(shelf, self.clock(shelf)?)?;
            if !rows.is_empty() {
                return Ok(rows);
            }
        }
        if shelves.first().is_some_and(|(partition, _)| *partition == home) {
            return Ok(Vec::new());
        }
        let name = &self.spec.name;
        let message = format!("partition {home} of the store {name:?} is not here, or not yet");
        Err(Error::new(ErrorKind::NotAssigned, message))
    }

    fn scan(
        &self,
        shelf: &Shelf,
        clock: i64,
        span: Span<'_>,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        let (shape, mut rows) = (self.spec.shape, Vec::new());
        shelf.scan(span, |key, stamped| {
            if !shape.is_clock(key) && !shape.is_expired(key, clock) {
                rows.push(Row { key: key.to_vec(), stamped: stamped.to_vec() });
            }
            rows.len() < limit
        })?;
        Ok(rows)
    }

    fn parse(&self, rows: &[Row]) -> Result<Vec<(K, V)>, Error> {
        rows.iter().map(|row| self.spec.parse_row(row)).collect()
    }
}

impl<K: Data, V: Data> StoreReader<Windowed<K>, V> {
    /// A key's windows or sessions that start within `starts`, earliest first. It fails as
    /// [`get`](Self::get) does.
    pub fn windows(
        &self,
        key: &K,
        starts: RangeInclusive<i64>,
    ) -> Result<Vec<(Windowed<K>, V)>, Error> {
        let key = self.encode(key)?;
        let (from, to) = timed_span(&key, &(*starts.start()..=i64::MAX));
        let rows = self.of_key(&key[..key.len() - K::UNPARTITIONED_BYTES], |shelf, clock| {
            let mut rows = self.scan(shelf, clock, (&from, Some(&to)), usize::MAX)?;
            rows.retain(|row| {
                row.key.len() == key.len() + WINDOW_BYTES && starts.contains(&row.times().1)
            });
            Ok(rows)
        })?;
        self.parse(&rows)
    }
}

/// A range of keys as bytes: from the first, up to but without the second.
pub(crate) fn span_of<K>(
    keys: &impl RangeBounds<K>,
    encode: impl Fn(&K) -> Result<Vec<u8>, Error>,
) -> Result<(Vec<u8>, Option<Vec<u8>>), Error> {
    let after = |key: &K| encode(key).map(|key| [&key[..], &[0]].concat());
    let from = match keys.start_bound() {
        Bound::Included(key) => encode(key)?,
        Bound::Excluded(key) => after(key)?,
        Bound::Unbounded => Vec::new(),
    };
    let to = match keys.end_bound() {
        Bound::Included(key) => Some(after(key)?),
        Bound::Excluded(key) => Some(encode(key)?),
        Bound::Unbounded => None,
    };
    Ok((from, to))
}

impl<K, V> Clone for StoreReader<K, V> {
    fn clone(&self) -> Self {
        StoreReader { spec: self.spec.clone(), catalogue: self.catalogue.clone(), ..*self }
    }
}

impl<K, V> fmt::Debug for StoreReader<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StoreReader").field(&self.spec.name).finish()
    }
}
