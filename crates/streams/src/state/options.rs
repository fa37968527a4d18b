//! What a topology says about a store.

use std::any::{TypeId, type_name};
use std::sync::Arc;
use std::time::Duration;

use klamm_client::{BoxError, Error, ErrorKind};

use super::Row;
use crate::Data;
use crate::data::number_at;
use crate::windows::{WINDOW_BYTES, millis};

/// A store's name, and where it is kept. A plain name converts to a store on disk.
///
/// Either kind is backed by the topic `{application}-{name}-changelog`. A global table's has none:
/// its own topic serves.
#[derive(Clone, Debug)]
#[must_use]
pub struct Store {
    pub(crate) name: String,
    pub(crate) is_on_disk: bool,
    pub(crate) retention_ms: Option<i64>,
}

impl Store {
    /// One that may outgrow memory, and that a restart finds nearly up to date.
    pub fn on_disk(name: impl AsRef<str>) -> Store {
        Store { name: name.as_ref().to_owned(), is_on_disk: true, retention_ms: None }
    }

    /// One that is restored whole whenever its task starts.
    pub fn in_memory(name: impl AsRef<str>) -> Store {
        Store { is_on_disk: false, ..Store::on_disk(name) }
    }

    /// Keeps a window for this long after its end, by stream time, so that it can still be queried.
    /// By default it goes when it closes. It is a mistake on a store without windows.
    pub fn retention(self, retention: Duration) -> Store {
        Store { retention_ms: Some(millis(retention)), ..self }
    }
}

impl From<&str> for Store {
    fn from(name: &str) -> Store {
        Store::on_disk(name)
    }
}

impl From<String> for Store {
    fn from(name: String) -> Store {
        Store::on_disk(name)
    }
}

/// What a store's keys look like. All but plain stores also hold their clock, under [`CLOCK`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Plain,
    /// A key, a time and another number. It expires once the clock is this far past that time.
    Timed {
        retention_ms: i64,
    },
    /// A time, and then anything. Its operator takes entries from the front.
    Queue,
}

/// Shorter than any other key of a store that has one.
pub(super) const CLOCK: &[u8] = b"clock";

impl Shape {
    pub(super) fn is_clock(self, key: &[u8]) -> bool {
        self != Shape::Plain && key == CLOCK
    }

    #[inline]
    pub(super) fn is_expired(self, key: &[u8], clock: i64) -> bool {
        let Shape::Timed { retention_ms } = self else { return false };
        key.last_chunk::<WINDOW_BYTES>().is_some_and(|end| number_at(end) <= clock - retention_ms)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct StoreSpec {
    pub(crate) name: Arc<str>,
    pub(crate) shape: Shape,
    pub(crate) is_on_disk: bool,
    /// It is filled from a whole topic in every process, and has no changelog.
    pub(crate) is_global: bool,
    /// If not, its entries go only by expiry, so a shelf can miss its topic's tombstones unharmed.
    pub(crate) is_deleted_from: bool,
    /// Of its keys and values together, and that type's name.
    pub(crate) types: (TypeId, &'static str),
}

impl StoreSpec {
    pub(crate) fn new<K: Data, V: Data>(store: &Store, shape: Shape) -> StoreSpec {
        StoreSpec {
            name: store.name.as_str().into(),
            shape,
            is_on_disk: store.is_on_disk,
            is_global: false,
            is_deleted_from: true,
            types: (TypeId::of::<(K, V)>(), type_name::<(K, V)>()),
        }
    }

    #[cold]
    pub(crate) fn unwritable(&self, cause: BoxError) -> Error {
        let message = format!("the store {:?} cannot hold a key or value: {cause}", self.name);
        Error::new(ErrorKind::Serialization, message)
    }

    #[inline]
    pub(crate) fn parse<T: Data>(&self, bytes: &[u8]) -> Result<T, Error> {
        T::__parse(bytes).map_err(|cause| {
            let (name, wanted) = (&self.name, type_name::<T>());
            let message = format!("the store {name:?} holds what is not a {wanted}: {cause}");
            Error::new(ErrorKind::Serialization, message)
        })
    }

    pub(crate) fn parse_row<K: Data, V: Data>(&self, row: &Row) -> Result<(K, V), Error> {
        Ok((self.parse(&row.key)?, self.parse(&row.stamped[8..])?))
    }

    /// Reads a timestamp and the value after it.
    #[inline]
    pub(crate) fn parse_stamped<V: Data>(&self, stamped: &[u8]) -> Result<(V, i64), Error> {
        Ok((self.parse(&stamped[8..])?, number_at(stamped)))
    }
}
