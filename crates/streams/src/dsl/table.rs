//! Tables, and their operators without state.

use std::marker::PhantomData;
use std::sync::Arc;

use klamm_client::Error;

use super::{Stream, handle};
use crate::record::{Change, Stamped};
use crate::task::Scope;
use crate::topology::{Node, NodeId, Role, StoreId};
use crate::{Record, Topic, Topology};

/// Finds a key's present value in a table.
pub(super) type Lookup<K, V> =
    Arc<dyn Fn(&mut Scope, &K) -> Result<Option<Stamped<V>>, Error> + Send + Sync>;

/// A value for each key, which changes as records arrive. Like a [`Stream`], it is a `Copy` handle.
///
/// Its updates wait in the cache until the next commit, and only each key's last is passed on,
/// unless the application asks for [every update](crate::StreamsBuilder::every_update). Updates have
/// no headers.
pub struct Table<'t, K, V> {
    pub(super) topology: &'t Topology,
    pub(super) node: NodeId,
    /// If its keys are windows, how long after their ends they close.
    pub(super) grace_ms: Option<i64>,
    types: PhantomData<fn() -> (K, V)>,
}

handle!(Table<'t, K, V>);

/// A table of which every process has a whole copy. A stream can [join](Stream::join_global) it.
pub struct GlobalTable<'t, K, V> {
    pub(super) topology: &'t Topology,
    pub(super) store: StoreId,
    types: PhantomData<fn() -> (K, V)>,
}

handle!(GlobalTable<'t, K, V>);

impl<'t, K, V> GlobalTable<'t, K, V> {
    pub(super) fn new(topology: &'t Topology, store: StoreId) -> Self {
        GlobalTable { topology, store, types: PhantomData }
    }
}

impl<'t, K: Clone + 'static, V: Clone + 'static> Table<'t, K, V> {
    pub(super) fn new(topology: &'t Topology, node: Node, lookup: Lookup<K, V>) -> Self {
        let node = topology.graph.borrow_mut().add(Node { lookup: Some(Box::new(lookup)), ..node });
        Table { topology, node, grace_ms: None, types: PhantomData }
    }

    pub(super) fn closing_after(self, grace_ms: i64) -> Self {
        Table { grace_ms: Some(grace_ms), ..self }
    }

    pub(super) fn lookup(self) -> Lookup<K, V> {
        let graph = self.topology.graph.borrow();
        let lookup = graph.nodes[self.node].lookup.as_ref();
        lookup.and_then(|any| any.downcast_ref()).cloned().expect("a table has a look-up")
    }

    /// The entries that pass a test. An update that fails it deletes its key, if that was there.
    #[must_use]
    pub fn filter(self, test: impl Fn(&K, &V) -> bool + Send + Sync + 'static) -> Self {
        let kept = self.view("filter", true, move |key, value| test(key, &value).then_some(value));
        self.topology.graph.borrow_mut().require_old(kept.node, false);
        kept
    }

    /// Changes each value. The function runs again whenever a value is looked up or replaced.
    #[must_use]
    pub fn map_values<W: Clone + 'static>(
        self,
        map: impl Fn(V) -> W + Send + Sync + 'static,
    ) -> Table<'t, K, W> {
        self.view("map values", false, move |_, value| Some(map(value)))
    }

    /// `is_filter` leaves out the deletion of a key that is known not to be there.
    fn view<W: Clone + 'static>(
        self,
        label: &str,
        is_filter: bool,
        map: impl Fn(&K, V) -> Option<W> + Send + Sync + 'static,
    ) -> Table<'t, K, W> {
        let (map, parent) = (Arc::new(map), self.lookup());
        let for_lookups = map.clone();
        let lookup: Lookup<K, W> = Arc::new(move |scope, key| {
            Ok(parent(scope, key)?.and_then(|(value, at)| Some((for_lookups(key, value)?, at))))
        });
        let node = Node::new(label, &[self.node], move |wiring| {
            let (map, out, needs_old) = (map.clone(), wiring.out(), wiring.node.needs_old);
            move |scope: &mut Scope, Change { key, new, old, timestamp }: Change<K, V>| {
                let new = new.and_then(|new| map(&key, new));
                let old = old.filter(|_| needs_old).and_then(|old| map(&key, old));
                if is_filter && new.is_none() && old.is_none() {
                    return Ok(());
                }
                out(scope, Change { key, new, old, timestamp })
            }
        });
        Table {
            grace_ms: self.grace_ms,
            ..Table::new(self.topology, node.role(Role::View), lookup)
        }
    }

    /// Its updates as records. A deletion is a tombstone.
    pub fn to_stream(self) -> Stream<'t, K, V> {
        let node = Node::new("to stream", &[self.node], |wiring| {
            let out = wiring.out();
            move |scope: &mut Scope, change: Change<K, V>| {
                out(scope, Record::new(Some(change.key), change.new, change.timestamp))
            }
        });
        Stream::new(self.topology, node, false)
    }

    /// Writes its updates to a topic, which must exist.
    pub fn to(self, topic: &Topic<K, V>) {
        self.to_stream().to(topic);
    }
}
