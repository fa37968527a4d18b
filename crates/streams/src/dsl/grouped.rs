//! Aggregating a stream by key.

use super::keeper::{Step, aggregating, counting, reducing};
use super::{SessionStream, Stream, Table, WindowedStream, handle};
use crate::state::Shape;
use crate::{Data, Record, SessionWindows, Store, TimeWindows};

/// A stream that is ready to be aggregated by key. Records without a key or a value are dropped.
#[must_use]
pub struct GroupedStream<'t, K, V>(Stream<'t, K, V>);

handle!(GroupedStream<'t, K, V>);

impl<'t, K: Clone + 'static, V: Data> Stream<'t, K, V> {
    /// Groups it by a new key, through the internal topic `{application}-{name}-repartition`.
    pub fn group_by<L: Data>(
        self,
        name: &str,
        select: impl Fn(Option<&K>, &V) -> L + Send + Sync + 'static,
    ) -> GroupedStream<'t, L, V> {
        GroupedStream(self.select_key(select).repartition(name))
    }
}

impl<'t, K: Data, V: Data> Stream<'t, K, V> {
    /// Groups it by its keys. If those have been changed, each aggregation repartitions it under the
    /// name of its store.
    pub fn group_by_key(self) -> GroupedStream<'t, K, V> {
        GroupedStream(self)
    }

    /// The latest value of each key. A tombstone deletes its key. If the keys have been changed, it is
    /// repartitioned under the name of the store.
    pub fn to_table(self, store: impl Into<Store>) -> Table<'t, K, V> {
        let store = store.into();
        let parent = (self.topology, self.partitioned(&store.name).node);
        let store = self.topology.graph.borrow_mut().add_store::<K, V>(&store, Shape::Plain);
        Table::kept(parent, "table", store, move |scope, keeper, record: Record<K, V>| {
            let Some(key) = record.key else { return scope.drop_record() };
            let state = scope.store(store);
            let slot = if keeper.needs_old { state.find(&key)? } else { state.overwrite(&key)? };
            let old = if keeper.needs_old { state.read(slot)?.unzip().0 } else { None };
            keeper.put(scope, slot, || key, [record.value, old], record.timestamp)
        })
    }
}

impl<'t, K: Data, V: Data> GroupedStream<'t, K, V> {
    /// The number of each key's records.
    pub fn count(self, store: impl Into<Store>) -> Table<'t, K, i64> {
        self.fold("count", store.into(), counting())
    }

    /// Combines each key's values, starting from its first.
    pub fn reduce(
        self,
        store: impl Into<Store>,
        reduce: impl Fn(V, V) -> V + Send + Sync + 'static,
    ) -> Table<'t, K, V> {
        self.fold("reduce", store.into(), reducing(reduce))
    }

    /// Adds each key's values to an aggregate, starting from `initial`.
    pub fn aggregate<A: Data>(
        self,
        store: impl Into<Store>,
        initial: A,
        add: impl Fn(&K, A, V) -> A + Send + Sync + 'static,
    ) -> Table<'t, K, A> {
        self.fold("aggregate", store.into(), aggregating(initial, add))
    }

    /// Aggregates in tumbling or hopping windows.
    pub fn windowed(self, windows: TimeWindows) -> WindowedStream<'t, K, V> {
        WindowedStream { stream: self.0, windows }
    }

    /// Aggregates in sessions.
    pub fn sessions(self, windows: SessionWindows) -> SessionStream<'t, K, V> {
        SessionStream { stream: self.0, windows }
    }

    fn fold<A: Data>(self, label: &str, store: Store, step: Step<K, V, A>) -> Table<'t, K, A> {
        let parent = (self.0.topology, self.0.partitioned(&store.name).node);
        let store = parent.0.graph.borrow_mut().add_growing_store::<K, A>(&store, Shape::Plain);
        Table::kept(parent, label, store, move |scope, keeper, record: Record<K, V>| {
            let (Some(key), Some(value)) = (record.key, record.value) else {
                return scope.drop_record();
            };
            let slot = scope.store(store).find(&key)?;
            let add = |so_far| step(&key, so_far, Some(value));
            keeper.advance(scope, slot, || key.clone(), record.timestamp, add)
        })
    }
}
