//! A stream, and its operators without state.

use std::marker::PhantomData;
use std::sync::Arc;

use klamm_client::Error;

use super::handle;
use crate::task::{Out, Scope};
use crate::topology::{Node, NodeId};
use crate::{Record, Topology};

/// Records that each stand alone. It is a handle into its [`Topology`], and is `Copy`: every operator
/// that is applied to it gets every record.
///
/// Functions see a null key as `None`, and never see a null value. A tombstone passes the operators
/// that keep its key and give one record for it. The others drop it.
#[must_use]
pub struct Stream<'t, K, V> {
    pub(crate) topology: &'t Topology,
    pub(crate) node: NodeId,
    /// Records may not be in the partitions of their keys.
    pub(super) is_rekeyed: bool,
    types: PhantomData<fn() -> (K, V)>,
}

handle!(Stream<'t, K, V>);

impl<'t, K: Clone + 'static, V: Clone + 'static> Stream<'t, K, V> {
    pub(crate) fn new(topology: &'t Topology, node: Node, is_rekeyed: bool) -> Self {
        let node = topology.graph.borrow_mut().add(node);
        Stream { topology, node, is_rekeyed, types: PhantomData }
    }

    /// A node that gives each record to `apply`, with the way to its children.
    pub(super) fn node<L: Clone + 'static, W: Clone + 'static>(
        self,
        label: &str,
        apply: impl Fn(&mut Scope, Record<K, V>, &Out<Record<L, W>>) -> Result<(), Error>
        + Send
        + Sync
        + 'static,
    ) -> Node {
        let apply = Arc::new(apply);
        Node::new(label, &[self.node], move |wiring| {
            let (apply, out) = (apply.clone(), wiring.out());
            move |scope: &mut Scope, record| apply(scope, record, &out)
        })
    }

    /// The records that pass a test.
    pub fn filter(self, test: impl Fn(Option<&K>, &V) -> bool + Send + Sync + 'static) -> Self {
        let node = self.node("filter", move |scope, record, out| {
            let passes = record.value.as_ref().is_none_or(|value| test(record.key.as_ref(), value));
            if passes { out(scope, record) } else { Ok(()) }
        });
        Stream::new(self.topology, node, self.is_rekeyed)
    }

    /// Shows each record to a function. That may happen again after a failure, even exactly-once.
    pub fn peek(self, look: impl Fn(Option<&K>, &V) + Send + Sync + 'static) -> Self {
        let node = self.node("peek", move |scope, record, out| {
            record.value.iter().for_each(|value| look(record.key.as_ref(), value));
            out(scope, record)
        });
        Stream::new(self.topology, node, self.is_rekeyed)
    }

    /// Changes each value.
    pub fn map_values<W: Clone + 'static>(
        self,
        map: impl Fn(V) -> W + Send + Sync + 'static,
    ) -> Stream<'t, K, W> {
        let node = self.node("map values", move |scope, record, out| {
            out(scope, record.with_value(|_, value| value.map(&map)))
        });
        Stream::new(self.topology, node, self.is_rekeyed)
    }

    /// Makes any number of values of each one. With `Some`, it only drops the tombstones.
    pub fn flat_map_values<W: Clone + 'static, I: IntoIterator<Item = W>>(
        self,
        map: impl Fn(V) -> I + Send + Sync + 'static,
    ) -> Stream<'t, K, W> {
        let node = self.node("flat-map values", move |scope, record, out| {
            let Record { key, value, timestamp, headers } = record;
            value.map(&map).into_iter().flatten().try_for_each(|value| {
                let (key, headers) = (key.clone(), headers.clone());
                out(scope, Record { key, value: Some(value), timestamp, headers })
            })
        });
        Stream::new(self.topology, node, self.is_rekeyed)
    }

    /// Changes each key and value. The next operator that needs it repartitions the result.
    pub fn map<L: Clone + 'static, W: Clone + 'static>(
        self,
        map: impl Fn(Option<K>, V) -> (L, W) + Send + Sync + 'static,
    ) -> Stream<'t, L, W> {
        self.rekey("map", move |key, value| [map(key, value)])
    }

    /// Gives each record a new key. The next operator that needs it repartitions the result.
    pub fn select_key<L: Clone + 'static>(
        self,
        select: impl Fn(Option<&K>, &V) -> L + Send + Sync + 'static,
    ) -> Stream<'t, L, V> {
        self.rekey("select key", move |key, value| [(select(key.as_ref(), &value), value)])
    }

    /// Makes any number of records of each one. The next operator that needs it repartitions them.
    pub fn flat_map<L: Clone + 'static, W: Clone + 'static, I: IntoIterator<Item = (L, W)>>(
        self,
        map: impl Fn(Option<K>, V) -> I + Send + Sync + 'static,
    ) -> Stream<'t, L, W> {
        self.rekey("flat-map", map)
    }

    fn rekey<L: Clone + 'static, W: Clone + 'static, I: IntoIterator<Item = (L, W)>>(
        self,
        label: &str,
        map: impl Fn(Option<K>, V) -> I + Send + Sync + 'static,
    ) -> Stream<'t, L, W> {
        let node = self.node(label, move |scope, record, out| {
            let Record { key, value: Some(value), timestamp, headers } = record else {
                return scope.drop_record();
            };
            map(key, value).into_iter().try_for_each(|(key, value)| {
                let headers = headers.clone();
                out(scope, Record { key: Some(key), value: Some(value), timestamp, headers })
            })
        });
        Stream::new(self.topology, node, true)
    }

    /// Splits it in two: the records that pass a test, and the rest, with the tombstones. Split the
    /// rest again for more branches.
    pub fn branch(
        self,
        test: impl Fn(Option<&K>, &V) -> bool + Send + Sync + 'static,
    ) -> (Self, Self) {
        let test = Arc::new(test);
        let node = Node::new("branch", &[self.node], move |wiring| {
            let (test, matched, rest) = (test.clone(), wiring.child(0), wiring.child(1));
            move |scope: &mut Scope, record: Record<K, V>| {
                let passes = record.value.as_ref().is_some_and(|it| test(record.key.as_ref(), it));
                if passes { matched(scope, record) } else { rest(scope, record) }
            }
        });
        let node = self.topology.graph.borrow_mut().add(node);
        let side = |label| {
            let side = Node::passing::<Record<K, V>>(label, &[node]);
            Stream::new(self.topology, side, self.is_rekeyed)
        };
        (side("matched"), side("rest"))
    }

    /// The records of both streams.
    pub fn merge(self, other: Self) -> Self {
        self.topology.expect_same(other.topology);
        let node = Node::passing::<Record<K, V>>("merge", &[self.node, other.node]);
        Stream::new(self.topology, node, self.is_rekeyed || other.is_rekeyed)
    }

    /// Declares that each record is still in the partition of its key, as after a processor that
    /// keeps keys, so that nothing repartitions it.
    pub fn assume_partitioned(self) -> Self {
        Stream { is_rekeyed: false, ..self }
    }
}

impl Topology {
    #[track_caller]
    pub(super) fn expect_same(&self, other: &Topology) {
        assert!(
            std::ptr::eq(self, other),
            "streams and tables of two topologies cannot be combined"
        );
    }
}
