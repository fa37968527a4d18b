//! What flows through a topology.

use klamm_client::Headers;

/// One record of a stream, as a [`Processor`](crate::Processor) or a test sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record<K, V> {
    /// Its key, unless that is null.
    pub key: Option<K>,
    /// Its value, unless it is a tombstone.
    pub value: Option<V>,
    /// Its event time, in milliseconds since 1970.
    pub timestamp: i64,
    /// Its headers.
    pub headers: Headers,
}

impl<K, V> Record<K, V> {
    /// A record without headers.
    #[inline]
    pub fn new(key: Option<K>, value: Option<V>, timestamp: i64) -> Record<K, V> {
        Record { key, value, timestamp, headers: Headers::new() }
    }

    /// The same record with the value that `change` makes of its key and value.
    #[inline]
    pub(crate) fn with_value<W>(
        self,
        change: impl FnOnce(Option<&K>, Option<V>) -> Option<W>,
    ) -> Record<K, W> {
        let Record { key, value, timestamp, headers } = self;
        Record { value: change(key.as_ref(), value), key, timestamp, headers }
    }
}

/// An update of a table.
#[derive(Clone)]
pub(crate) struct Change<K, V> {
    pub(crate) key: K,
    pub(crate) new: Option<V>,
    /// None also if nothing downstream needs it.
    pub(crate) old: Option<V>,
    pub(crate) timestamp: i64,
}

/// A value, and the time of its last update.
pub(crate) type Stamped<V> = (V, i64);
