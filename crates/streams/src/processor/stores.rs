//! The stores of processors.

use std::marker::PhantomData;
use std::ops::{RangeBounds, RangeInclusive};
use std::time::Duration;

use klamm_client::{Error, ErrorKind};

use super::Context;
use crate::dsl::handle;
use crate::state::{Row, Shape, State, span_of};
use crate::windows::millis;
use crate::{Data, Store, Topology, Windowed};

/// Names a store of any kind, to give it to a [processor](crate::Stream::process).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoreId {
    pub(super) topology: u32,
    pub(super) index: usize,
}

/// A value for each key. It is a `Copy` handle, which reaches its task's partition through a context.
pub struct KeyValueStore<K, V>(StoreId, PhantomData<fn() -> (K, V)>);

/// A value for each key and window, where windows have one size. It is a handle likewise.
pub struct WindowStore<K, V>(SessionStore<K, V>, i64);

/// A value for each key and session. It is a handle likewise.
pub struct SessionStore<K, V>(KeyValueStore<Windowed<K>, V>);

handle!(KeyValueStore<K, V>);
handle!(WindowStore<K, V>);
handle!(SessionStore<K, V>);

impl Topology {
    /// A store for processors. Those that share it run in one task.
    pub fn key_value_store<K: Data, V: Data>(
        &self,
        store: impl Into<Store>,
    ) -> KeyValueStore<K, V> {
        self.declare(&store.into(), Shape::Plain)
    }

    /// A store for processors, of windows of this size. One expires once a window that starts at least
    /// `grace` after its end has been put, or later if the store has a [retention](Store::retention).
    pub fn window_store<K: Data, V: Data>(
        &self,
        store: impl Into<Store>,
        size: Duration,
        grace: Duration,
    ) -> WindowStore<K, V> {
        WindowStore(self.session_store(store, grace), millis(size).max(1))
    }

    /// A store for processors, of sessions. One expires once a session that ends at least `grace` later
    /// has been put, or later if the store has a [retention](Store::retention).
    pub fn session_store<K: Data, V: Data>(
        &self,
        store: impl Into<Store>,
        grace: Duration,
    ) -> SessionStore<K, V> {
        SessionStore(self.declare(&store.into(), Shape::Timed { retention_ms: millis(grace) }))
    }

    fn declare<K: Data, V: Data>(&self, store: &Store, shape: Shape) -> KeyValueStore<K, V> {
        let mut graph = self.graph.borrow_mut();
        let index = graph.add_store::<K, V>(store, shape);
        KeyValueStore(StoreId { topology: graph.serial, index }, PhantomData)
    }
}

impl<L, W> Context<'_, L, W> {
    fn state(&mut self, store: StoreId) -> Result<&mut State, Error> {
        if !self.seat.stores.contains(&store) {
            return Err(Error::new(
                ErrorKind::Usage,
                "it uses a store that `process` was not given",
            ));
        }
        Ok(self.scope.store(store.index))
    }
}

impl<K: Data, V: Data> KeyValueStore<K, V> {
    /// What [`process`](crate::Stream::process) takes.
    pub fn id(self) -> StoreId {
        self.0
    }

    /// A key's value.
    pub fn get<L, W>(self, context: &mut Context<'_, L, W>, key: &K) -> Result<Option<V>, Error> {
        let state = context.state(self.0)?;
        let slot = state.find(key)?;
        Ok(state.read(slot)?.unzip().0)
    }

    /// Sets a key's value.
    pub fn put<L, W>(
        self,
        context: &mut Context<'_, L, W>,
        key: &K,
        value: &V,
    ) -> Result<(), Error> {
        self.set(context, key, Some(value))
    }

    /// Removes a key.
    pub fn delete<L, W>(self, context: &mut Context<'_, L, W>, key: &K) -> Result<(), Error> {
        self.set(context, key, None)
    }

    fn set<L, W>(
        self,
        context: &mut Context<'_, L, W>,
        key: &K,
        value: Option<&V>,
    ) -> Result<(), Error> {
        let (timestamp, state) = (context.scope.timestamp, context.state(self.0)?);
        let slot = state.overwrite(key)?;
        state.write(slot, value, timestamp)
    }

    /// The first `limit` entries whose keys are in a range, such as `..` or `from..to`, in the order
    /// of their keys' bytes.
    pub fn range<L, W>(
        self,
        context: &mut Context<'_, L, W>,
        keys: impl RangeBounds<K>,
        limit: usize,
    ) -> Result<Vec<(K, V)>, Error> {
        let state = context.state(self.0)?;
        let (from, to) = span_of(&keys, |key| state.encode(key))?;
        let rows = state.scan((&from, to.as_deref()), limit)?;
        rows.iter().map(|row| state.spec.parse_row(row)).collect()
    }
}

impl<K: Data, V: Data> SessionStore<K, V> {
    /// What [`process`](crate::Stream::process) takes.
    pub fn id(self) -> StoreId {
        self.0.id()
    }

    /// Sets a session's value.
    pub fn put<L, W>(
        self,
        context: &mut Context<'_, L, W>,
        session: &Windowed<K>,
        value: &V,
    ) -> Result<(), Error> {
        self.put_at(context, session, value, session.end)
    }

    fn put_at<L, W>(
        self,
        context: &mut Context<'_, L, W>,
        window: &Windowed<K>,
        value: &V,
        time: i64,
    ) -> Result<(), Error> {
        let Windowed { start, end, .. } = *window;
        if !(0..=end).contains(&start) {
            let message = format!("no window runs from {start} to {end}");
            return Err(Error::new(ErrorKind::Usage, message));
        }
        context.state(self.id())?.observe(time);
        self.0.put(context, window, value)
    }

    /// Removes a session.
    pub fn delete<L, W>(
        self,
        context: &mut Context<'_, L, W>,
        session: &Windowed<K>,
    ) -> Result<(), Error> {
        self.0.delete(context, session)
    }

    /// A key's sessions that overlap a span of time, in the order of their ends.
    pub fn overlapping<L, W>(
        self,
        context: &mut Context<'_, L, W>,
        key: &K,
        times: RangeInclusive<i64>,
    ) -> Result<Vec<(Windowed<K>, V)>, Error> {
        self.find(context, key, *times.start()..=i64::MAX, *times.end())
    }

    fn find<L, W>(
        self,
        context: &mut Context<'_, L, W>,
        key: &K,
        ends: RangeInclusive<i64>,
        last_start: i64,
    ) -> Result<Vec<(Windowed<K>, V)>, Error> {
        let state = context.state(self.id())?;
        let rows = state.scan_timed(&state.encode(key)?, ends)?;
        let rows = rows.iter().filter(|row: &&Row| row.times().1 <= last_start);
        rows.map(|row| state.spec.parse_row(row)).collect()
    }
}

impl<K: Data, V: Data> WindowStore<K, V> {
    /// What [`process`](crate::Stream::process) takes.
    pub fn id(self) -> StoreId {
        self.0.id()
    }

    fn window(self, key: &K, start: i64) -> Windowed<K> {
        Windowed { key: key.clone(), start, end: start.saturating_add(self.1) }
    }

    /// The value of the window that starts at `start`.
    pub fn get<L, W>(
        self,
        context: &mut Context<'_, L, W>,
        key: &K,
        start: i64,
    ) -> Result<Option<V>, Error> {
        self.0.0.get(context, &self.window(key, start))
    }

    /// Sets that value.
    pub fn put<L, W>(
        self,
        context: &mut Context<'_, L, W>,
        key: &K,
        start: i64,
        value: &V,
    ) -> Result<(), Error> {
        self.0.put_at(context, &self.window(key, start), value, start)
    }

    /// Removes that window.
    pub fn delete<L, W>(
        self,
        context: &mut Context<'_, L, W>,
        key: &K,
        start: i64,
    ) -> Result<(), Error> {
        self.0.delete(context, &self.window(key, start))
    }

    /// A key's windows that start within `starts`, earliest first.
    pub fn windows<L, W>(
        self,
        context: &mut Context<'_, L, W>,
        key: &K,
        starts: RangeInclusive<i64>,
    ) -> Result<Vec<(Windowed<K>, V)>, Error> {
        let ends = starts.start().saturating_add(self.1)..=starts.end().saturating_add(self.1);
        self.0.find(context, key, ends, *starts.end())
    }
}
