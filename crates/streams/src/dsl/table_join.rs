//! Joins that look a key up in a table.

use std::sync::Arc;

use klamm_client::Error;

use super::table::Lookup;
use super::{GlobalTable, Stream, Table};
use crate::record::Change;
use crate::task::Scope;
use crate::topology::{Node, NodeId, Role};
use crate::{Data, Record};

/// Gives None where the kind of join has no result.
pub(super) type Joiner<V, W, R> = Arc<dyn Fn(Option<&V>, Option<&W>) -> Option<R> + Send + Sync>;

impl<'t, K: Clone + 'static, V: Clone + 'static> Table<'t, K, V> {
    /// A table of the keys that both have. The two must be co-partitioned.
    #[must_use]
    pub fn join<W: Clone + 'static, R: Clone + 'static>(
        self,
        other: Table<'t, K, W>,
        join: impl Fn(&V, &W) -> R + Send + Sync + 'static,
    ) -> Table<'t, K, R> {
        self.joined("join", other, [true, true], Arc::new(move |a, b| Some(join(a?, b?))))
    }

    /// As [`join`](Self::join), of the keys that this table has.
    #[must_use]
    pub fn left_join<W: Clone + 'static, R: Clone + 'static>(
        self,
        other: Table<'t, K, W>,
        join: impl Fn(&V, Option<&W>) -> R + Send + Sync + 'static,
    ) -> Table<'t, K, R> {
        self.joined("left join", other, [true, false], Arc::new(move |a, b| Some(join(a?, b))))
    }

    /// As [`join`](Self::join), of the keys that either has.
    #[must_use]
    pub fn outer_join<W: Clone + 'static, R: Clone + 'static>(
        self,
        other: Table<'t, K, W>,
        join: impl Fn(Option<&V>, Option<&W>) -> R + Send + Sync + 'static,
    ) -> Table<'t, K, R> {
        let join: Joiner<V, W, R> =
            Arc::new(move |a, b| (a.is_some() || b.is_some()).then(|| join(a, b)));
        self.joined("outer join", other, [false, false], join)
    }

    fn joined<W: Clone + 'static, R: Clone + 'static>(
        self,
        label: &str,
        other: Table<'t, K, W>,
        [needs_left, needs_right]: [bool; 2],
        join: Joiner<V, W, R>,
    ) -> Table<'t, K, R> {
        self.topology.expect_same(other.topology);
        let (flipped, for_lookups) = (join.clone(), join.clone());
        let left = self.side(other, needs_right, join);
        let right = other.side(self, needs_left, Arc::new(move |b, a| flipped(a, b)));
        let (lefts, rights) = (self.lookup(), other.lookup());
        let lookup: Lookup<K, R> = Arc::new(move |scope, key| {
            let ((a, a_time), (b, b_time)) =
                (lefts(scope, key)?.unzip(), rights(scope, key)?.unzip());
            Ok(for_lookups(a.as_ref(), b.as_ref()).zip(a_time.max(b_time)))
        });
        let node = Node::passing::<Change<K, R>>(label, &[left, right]).role(Role::View);
        Table::new(self.topology, node, lookup)
    }

    /// Joins this table's updates with the other's present values.
    fn side<W: Clone + 'static, R: Clone + 'static>(
        self,
        other: Table<'t, K, W>,
        needs_other: bool,
        join: Joiner<V, W, R>,
    ) -> NodeId {
        let (lookup, mut graph) = (other.lookup(), self.topology.graph.borrow_mut());
        // If both sides' updates waited, each would meet the other's new value. A key that both had
        // deleted would then never be deleted from the result.
        graph.require_old(self.node, true);
        let node = Node::new("look up", &[self.node], move |wiring| {
            let (lookup, join) = (lookup.clone(), join.clone());
            let (out, needs_old) = (wiring.out(), wiring.node.needs_old);
            move |scope: &mut Scope, Change { key, new, old, timestamp }: Change<K, V>| {
                let (found, found_time) = lookup(scope, &key)?.unzip();
                if found.is_none() && (needs_other || (new.is_none() && old.is_none())) {
                    return Ok(());
                }
                let new = join(new.as_ref(), found.as_ref());
                let old = if needs_old { join(old.as_ref(), found.as_ref()) } else { None };
                out(
                    scope,
                    Change { key, new, old, timestamp: found_time.unwrap_or(0).max(timestamp) },
                )
            }
        });
        let stores = graph.stores_behind(other.node);
        graph.add(node.role(Role::View).stores(stores))
    }
}

impl<'t, K: Data, V: Data> Stream<'t, K, V> {
    /// Joins each record with its key's present value in a table, and drops those that find none.
    ///
    /// The two must be co-partitioned. If the keys have been changed, the stream is repartitioned under
    /// `name`. Tombstones are dropped.
    pub fn join_table<W: Clone + 'static, R: Clone + 'static>(
        self,
        name: &str,
        table: Table<'t, K, W>,
        join: impl Fn(V, W) -> R + Send + Sync + 'static,
    ) -> Stream<'t, K, R> {
        self.with_table(name, "join table", table, move |value, found| Some(join(value, found?)))
    }

    /// As [`join_table`](Self::join_table), but it keeps the records that find nothing or have no key.
    pub fn left_join_table<W: Clone + 'static, R: Clone + 'static>(
        self,
        name: &str,
        table: Table<'t, K, W>,
        join: impl Fn(V, Option<W>) -> R + Send + Sync + 'static,
    ) -> Stream<'t, K, R> {
        self.with_table(name, "left join table", table, move |value, found| {
            Some(join(value, found))
        })
    }

    fn with_table<W: Clone + 'static, R: Clone + 'static>(
        self,
        name: &str,
        label: &str,
        table: Table<'t, K, W>,
        join: impl Fn(V, Option<W>) -> Option<R> + Send + Sync + 'static,
    ) -> Stream<'t, K, R> {
        self.topology.expect_same(table.topology);
        let lookup = table.lookup();
        let find = move |scope: &mut Scope, key: Option<&K>, _: &V| match key {
            Some(key) => Ok(lookup(scope, key)?.unzip().0),
            None => Ok(None),
        };
        let node = self.partitioned(name).enriching(label, find, join);
        let stores = self.topology.graph.borrow().stores_behind(table.node);
        Stream::new(self.topology, node.stores(stores), false)
    }
}

impl<'t, K: Clone + 'static, V: Clone + 'static> Stream<'t, K, V> {
    /// Joins each record with the value that a global table has under the key that `select` gives,
    /// and drops those that find none. Nothing is repartitioned. Tombstones are dropped.
    pub fn join_global<G: Data, W: Data, R: Clone + 'static>(
        self,
        table: GlobalTable<'t, G, W>,
        select: impl Fn(Option<&K>, &V) -> Option<G> + Send + Sync + 'static,
        join: impl Fn(V, W) -> R + Send + Sync + 'static,
    ) -> Stream<'t, K, R> {
        self.with_global("join", table, select, move |value, found| Some(join(value, found?)))
    }

    /// As [`join_global`](Self::join_global), but it keeps the records that find nothing.
    pub fn left_join_global<G: Data, W: Data, R: Clone + 'static>(
        self,
        table: GlobalTable<'t, G, W>,
        select: impl Fn(Option<&K>, &V) -> Option<G> + Send + Sync + 'static,
        join: impl Fn(V, Option<W>) -> R + Send + Sync + 'static,
    ) -> Stream<'t, K, R> {
        self.with_global("left join", table, select, move |value, found| Some(join(value, found)))
    }

    fn with_global<G: Data, W: Data, R: Clone + 'static>(
        self,
        label: &str,
        table: GlobalTable<'t, G, W>,
        select: impl Fn(Option<&K>, &V) -> Option<G> + Send + Sync + 'static,
        join: impl Fn(V, Option<W>) -> Option<R> + Send + Sync + 'static,
    ) -> Stream<'t, K, R> {
        self.topology.expect_same(table.topology);
        let (store, spec) = (table.store, self.topology.graph.borrow().stores[table.store].clone());
        let label = format!("{label} global table {}", spec.name);
        let find = move |scope: &mut Scope, key: Option<&K>, value: &V| {
            let Some(key) = select(key, value) else { return Ok(None) };
            let [bytes, _] = &mut scope.buffers;
            bytes.clear();
            key.__append(bytes).map_err(|cause| spec.unwritable(cause))?;
            let parse = |found: Option<&[u8]>| found.map(|it| spec.parse(&it[8..])).transpose();
            scope.environment.globals[&store].get(bytes, parse)?
        };
        Stream::new(self.topology, self.enriching(&label, find, join), self.is_rekeyed)
    }

    fn enriching<W, R: Clone + 'static>(
        self,
        label: &str,
        find: impl Fn(&mut Scope, Option<&K>, &V) -> Result<Option<W>, Error> + Send + Sync + 'static,
        join: impl Fn(V, Option<W>) -> Option<R> + Send + Sync + 'static,
    ) -> Node {
        self.node(label, move |scope, record: Record<K, V>, out| {
            let Some(value) = &record.value else { return scope.drop_record() };
            let found = find(scope, record.key.as_ref(), value)?;
            let joined = record.with_value(|_, value| join(value?, found));
            if joined.value.is_some() { out(scope, joined) } else { Ok(()) }
        })
    }
}
