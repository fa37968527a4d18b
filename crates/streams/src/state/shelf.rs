//! What one partition of a store has committed. Each value starts with its timestamp.

use std::collections::BTreeMap;
use std::ops::Bound;

use klamm_client::Error;
use parking_lot::{Mutex, RwLock};

use super::disk::Drawer;

/// Keys from the first, up to but without the second.
pub(crate) type Span<'a> = (&'a [u8], Option<&'a [u8]>);

pub(super) fn bounds<'a>((from, to): Span<'a>) -> (Bound<&'a [u8]>, Bound<&'a [u8]>) {
    (Bound::Included(from), to.map_or(Bound::Unbounded, |to| Bound::Excluded(to.max(from))))
}

/// How much of its topic a shelf holds. It may hold later committed records too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Checkpoint {
    /// Tells a topic from an earlier one of the same name. Empty if the broker gives none.
    pub(crate) topic_id: String,
    /// The next to read. A global table has one for each partition.
    pub(crate) offsets: Vec<i64>,
    /// The wall-clock time since which any tombstone that the shelf lacks must have been written.
    pub(crate) as_of: i64,
}

type Map = BTreeMap<Box<[u8]>, Box<[u8]>>;

#[derive(Debug)]
pub(crate) enum Shelf {
    Memory(RwLock<Map>, Mutex<Option<Checkpoint>>),
    Disk(Drawer),
}

impl Shelf {
    pub(crate) fn in_memory() -> Shelf {
        Shelf::Memory(RwLock::default(), Mutex::default())
    }

    pub(crate) fn get<T>(
        &self,
        key: &[u8],
        read: impl FnOnce(Option<&[u8]>) -> T,
    ) -> Result<T, Error> {
        Ok(match self {
            Shelf::Memory(map, _) => read(map.read().get(key).map(|value| &**value)),
            Shelf::Disk(drawer) => read(drawer.get(key)?.as_deref()),
        })
    }

    /// Shows `visit` the entries in order, for as long as it gives true.
    pub(super) fn scan(
        &self,
        span: Span<'_>,
        mut visit: impl FnMut(&[u8], &[u8]) -> bool,
    ) -> Result<(), Error> {
        match self {
            Shelf::Memory(map, _) => {
                map.read().range::<[u8], _>(bounds(span)).all(|(key, value)| visit(key, value));
                Ok(())
            }
            Shelf::Disk(drawer) => drawer.scan(span, visit),
        }
    }

    /// Puts or deletes, each key once, and then moves the checkpoint.
    pub(super) fn write<'a>(
        &self,
        changes: impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)>,
        checkpoint: &Checkpoint,
    ) -> Result<(), Error> {
        let (mut map, kept) = match self {
            Shelf::Memory(map, kept) => (map.write(), kept),
            Shelf::Disk(drawer) => return drawer.write(changes, checkpoint),
        };
        for (key, value) in changes {
            match (value, map.get_mut(key)) {
                (Some(value), Some(old)) if old.len() == value.len() => old.copy_from_slice(value),
                (Some(value), _) => drop(map.insert(key.into(), value.into())),
                (None, _) => drop(map.remove(key)),
            }
        }
        *kept.lock() = Some(checkpoint.clone());
        Ok(())
    }

    /// Without one, what it holds counts for nothing, and it must be wiped.
    pub(crate) fn checkpoint(&self) -> Result<Option<Checkpoint>, Error> {
        match self {
            Shelf::Memory(_, kept) => Ok(kept.lock().clone()),
            Shelf::Disk(drawer) => drawer.checkpoint(),
        }
    }

    pub(crate) fn wipe(&self) -> Result<(), Error> {
        match self {
            Shelf::Memory(map, kept) => {
                map.write().clear();
                *kept.lock() = None;
                Ok(())
            }
            Shelf::Disk(drawer) => drawer.wipe(),
        }
    }
}
