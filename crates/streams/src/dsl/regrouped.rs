//! Aggregating a table by a new key. Each update takes its old value out, and puts its new one in.

use bytes::Bytes;
use klamm_client::BoxError;
use klamm_client::serialization::{DeserializeContext, SerializeContext};

use super::keeper::{Step, aggregating, counting, reducing};
use super::{Stream, Table, handle};
use crate::record::Change;
use crate::state::Shape;
use crate::task::Scope;
use crate::topic::Codec;
use crate::topology::Node;
use crate::{Data, Record, Store};

/// A table that is ready to be aggregated by a new key.
#[must_use]
pub struct GroupedTable<'t, K, V>(Stream<'t, K, Delta<V>>);

handle!(GroupedTable<'t, K, V>);

/// What leaves a group, and what enters it.
#[derive(Clone)]
struct Delta<V> {
    old: Option<V>,
    new: Option<V>,
}

/// For each of the two: its length in 4 bytes, or -1, and its bytes.
struct Deltas;

impl<V: Data> Codec<Delta<V>> for Deltas {
    fn write<'a>(
        &self,
        delta: &'a Delta<V>,
        buffer: &'a mut Vec<u8>,
        _: &mut SerializeContext<'_>,
    ) -> Result<Option<&'a [u8]>, BoxError> {
        for value in [&delta.old, &delta.new] {
            buffer.extend_from_slice(&(-1_i32).to_be_bytes());
            if let Some(value) = value {
                let start = buffer.len();
                value.__append(buffer)?;
                let length = i32::try_from(buffer.len() - start)?;
                buffer[start - 4..start].copy_from_slice(&length.to_be_bytes());
            }
        }
        Ok(Some(buffer))
    }

    fn read(&self, bytes: &Bytes, _: &DeserializeContext<'_>) -> Result<Delta<V>, BoxError> {
        const SHORT: &str = "a table's change is cut short";
        let mut rest = &bytes[..];
        let mut next = || -> Result<Option<V>, BoxError> {
            let length = i32::__parse(rest.split_off(..4).ok_or(SHORT)?)?;
            let Ok(length) = usize::try_from(length) else { return Ok(None) };
            V::__parse(rest.split_off(..length).ok_or(SHORT)?).map(Some)
        };
        Ok(Delta { old: next()?, new: next()? })
    }
}

impl<'t, K: Clone + 'static, V: Clone + 'static> Table<'t, K, V> {
    /// Gives each entry a new key and value, and groups them by that key, through the internal topic
    /// `{application}-{name}-repartition`.
    pub fn group_by<L: Data + PartialEq, W: Data>(
        self,
        name: &str,
        select: impl Fn(&K, V) -> (L, W) + Send + Sync + 'static,
    ) -> GroupedTable<'t, L, W> {
        self.topology.graph.borrow_mut().require_old(self.node, false);
        let select = std::sync::Arc::new(select);
        let node = Node::new("regroup", &[self.node], move |wiring| {
            let (select, out) = (select.clone(), wiring.out());
            move |scope: &mut Scope, Change { key, new, old, timestamp }: Change<K, V>| {
                let mut send = |key: L, old: Option<W>, new: Option<W>| {
                    out(scope, Record::new(Some(key), Some(Delta { old, new }), timestamp))
                };
                match [old, new].map(|value| value.map(|value| select(&key, value))) {
                    [Some((from, old)), Some((to, new))] if from == to => {
                        send(to, Some(old), Some(new))
                    }
                    [old, new] => {
                        old.map_or(Ok(()), |(from, old)| send(from, Some(old), None))?;
                        new.map_or(Ok(()), |(to, new)| send(to, None, Some(new)))
                    }
                }
            }
        });
        GroupedTable(Stream::new(self.topology, node, true).through(name, None, Deltas))
    }
}

impl<'t, K: Data, V: Data> GroupedTable<'t, K, V> {
    /// The number of entries in each group. One that becomes empty stays, at 0.
    pub fn count(self, store: impl Into<Store>) -> Table<'t, K, i64> {
        self.fold("count", store.into(), counting(), |_, count, _| count - 1)
    }

    /// Combines each group's values with `add`, and takes one that leaves out with `subtract`.
    pub fn reduce(
        self,
        store: impl Into<Store>,
        add: impl Fn(V, V) -> V + Send + Sync + 'static,
        subtract: impl Fn(V, V) -> V + Send + Sync + 'static,
    ) -> Table<'t, K, V> {
        self.fold("reduce", store.into(), reducing(add), move |_, all, one| subtract(all, one))
    }

    /// As [`reduce`](Self::reduce), into an aggregate that starts from `initial`.
    pub fn aggregate<A: Data>(
        self,
        store: impl Into<Store>,
        initial: A,
        add: impl Fn(&K, A, V) -> A + Send + Sync + 'static,
        subtract: impl Fn(&K, A, V) -> A + Send + Sync + 'static,
    ) -> Table<'t, K, A> {
        self.fold("aggregate", store.into(), aggregating(initial, add), subtract)
    }

    fn fold<A: Data>(
        self,
        label: &str,
        store: Store,
        add: Step<K, V, A>,
        subtract: impl Fn(&K, A, V) -> A + Send + Sync + 'static,
    ) -> Table<'t, K, A> {
        let parent = (self.0.topology, self.0.node);
        let store = parent.0.graph.borrow_mut().add_growing_store::<K, A>(&store, Shape::Plain);
        Table::kept(parent, label, store, move |scope, keeper, record: Record<K, Delta<V>>| {
            let (Some(key), Some(Delta { old, new })) = (record.key, record.value) else {
                return scope.drop_record();
            };
            let slot = scope.store(store).find(&key)?;
            let step = |so_far| {
                let rest = match (so_far, old) {
                    (Some(so_far), Some(old)) => Some(subtract(&key, so_far, old)),
                    (so_far, _) => so_far,
                };
                if new.is_some() { add(&key, rest, new) } else { rest }
            };
            keeper.advance(scope, slot, || key.clone(), record.timestamp, step)
        })
    }
}
