//! What the operators that keep a table in a store have in common.

use std::rc::Rc;
use std::sync::Arc;

use klamm_client::Error;

use super::Table;
use crate::record::{Change, Stamped};
use crate::state::Slot;
use crate::task::{Out, Scope, Wiring};
use crate::topology::{Node, NodeId, Role, StoreId};
use crate::{Data, Topology};

/// Makes the next aggregate of a key, the aggregate so far and a value. The value is None only for a
/// tombstone in a window, where Kafka Streams counts it.
pub(super) type Step<K, V, A> = Arc<dyn Fn(&K, Option<A>, Option<V>) -> Option<A> + Send + Sync>;

pub(super) fn counting<K, V>() -> Step<K, V, i64> {
    Arc::new(|_, count, _| Some(count.unwrap_or(0) + 1))
}

pub(super) fn reducing<K, V>(reduce: impl Fn(V, V) -> V + Send + Sync + 'static) -> Step<K, V, V> {
    Arc::new(move |_, so_far, value| match (so_far, value) {
        (Some(so_far), Some(value)) => Some(reduce(so_far, value)),
        (so_far, value) => so_far.or(value),
    })
}

pub(super) fn aggregating<K, V, A: Data>(
    initial: A,
    add: impl Fn(&K, A, V) -> A + Send + Sync + 'static,
) -> Step<K, V, A> {
    Arc::new(move |key, so_far, value| {
        let so_far = so_far.unwrap_or_else(|| initial.clone());
        Some(match value {
            Some(value) => add(key, so_far, value),
            None => so_far,
        })
    })
}

/// Writes a table's store, and tells its children: at once, or for each key once at the next commit.
pub(super) struct Keeper<K, V> {
    pub(super) store: StoreId,
    /// None if they hear at the commit, or if there are none.
    out: Option<Out<Change<K, V>>>,
    /// They hear at once, and need the old value.
    pub(super) needs_old: bool,
}

impl<K: Data, V: Data> Keeper<K, V> {
    fn new(wiring: &mut Wiring<'_>, store: StoreId) -> Keeper<K, V> {
        let (out, needs_old) = (wiring.out::<Change<K, V>>(), wiring.node.needs_old);
        if wiring.node.children.is_empty() {
            return Keeper { store, out: None, needs_old: false };
        } else if wiring.node.is_prompt || wiring.environment.is_prompt {
            return Keeper { store, out: Some(out), needs_old };
        }
        wiring.on_flush(Rc::new(move |scope, ()| {
            for slot in scope.store(store).changed() {
                if let Some(change) = scope.store(store).change::<K, V>(slot, needs_old)? {
                    scope.timestamp = change.timestamp;
                    out(scope, change)?;
                }
            }
            Ok(())
        }));
        Keeper { store, out: None, needs_old: false }
    }

    /// A copy of a value that is about to be replaced, if [`put`](Self::put) will need it.
    #[inline]
    pub(super) fn keep(&self, old: Option<&V>) -> Option<V> {
        old.filter(|_| self.needs_old).cloned()
    }

    #[inline]
    pub(super) fn put(
        &self,
        scope: &mut Scope,
        slot: Slot,
        key: impl FnOnce() -> K,
        [new, old]: [Option<V>; 2],
        timestamp: i64,
    ) -> Result<(), Error> {
        scope.store(self.store).write(slot, new.as_ref(), timestamp)?;
        match &self.out {
            Some(out) => out(scope, Change { key: key(), new, old, timestamp }),
            None => Ok(()),
        }
    }

    /// Replaces a value by what `step` makes of it. Its time never goes back.
    #[inline]
    pub(super) fn advance(
        &self,
        scope: &mut Scope,
        slot: Slot,
        key: impl FnOnce() -> K,
        timestamp: i64,
        step: impl FnOnce(Option<V>) -> Option<V>,
    ) -> Result<(), Error> {
        let (old, old_time): (Option<V>, _) = scope.store(self.store).read(slot)?.unzip();
        let (kept, timestamp) = (self.keep(old.as_ref()), old_time.unwrap_or(0).max(timestamp));
        self.put(scope, slot, key, [step(old), kept], timestamp)
    }
}

impl<'t, K: Data, V: Data> Table<'t, K, V> {
    /// A table in a store, which `apply` keeps up to date with its parent's messages.
    pub(super) fn kept<M: 'static>(
        (topology, parent): (&'t Topology, NodeId),
        label: &str,
        store: StoreId,
        apply: impl Fn(&mut Scope, &Keeper<K, V>, M) -> Result<(), Error> + Send + Sync + 'static,
    ) -> Table<'t, K, V> {
        let apply = Arc::new(apply);
        let node = Node::new(label, &[parent], move |wiring| {
            let (apply, keeper) = (apply.clone(), Keeper::new(wiring, store));
            move |scope: &mut Scope, message: M| apply(scope, &keeper, message)
        });
        let lookup = move |scope: &mut Scope, key: &K| -> Result<Option<Stamped<V>>, Error> {
            let slot = scope.store(store).find(key)?;
            scope.store(store).read(slot)
        };
        Table::new(topology, node.role(Role::Table).stores([store]), Arc::new(lookup))
    }
}
