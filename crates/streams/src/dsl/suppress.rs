//! Holding a window's updates back until it closes.

use klamm_client::Error;

use super::{Stream, Table};
use crate::data::number_at;
use crate::record::Change;
use crate::state::Shape;
use crate::task::{Out, Scope};
use crate::topology::{Node, StoreId};
use crate::{Data, Record, Store, Windowed};

/// The entries that are copied out of a queue at once.
pub(super) const PAGE: usize = 1024;

impl<'t, K: Data, V: Data> Table<'t, Windowed<K>, V> {
    /// The final result of each window, once stream time has passed its end and its grace.
    ///
    /// The table must come from an aggregation in windows, or from filtering or mapping one. A window
    /// closes only when a later record reaches the same task.
    pub fn suppress_until_closed(self, store: impl Into<Store>) -> Stream<'t, Windowed<K>, V> {
        let (store, mut graph) = (store.into(), self.topology.graph.borrow_mut());
        let grace_ms = self.grace_ms.unwrap_or_else(|| {
            let name = &store.name;
            graph.refuse(format!("{name:?} cannot tell when its table's windows close"));
            0
        });
        let store = graph.add_store::<Windowed<K>, V>(&store, Shape::Queue);
        drop(graph);
        let node = Node::new("suppress", &[self.node], move |wiring| {
            let out = wiring.out();
            move |scope: &mut Scope, change: Change<Windowed<K>, V>| {
                // The queue's key is the window's end, and then the windowed key. Its mark is no
                // later than its first end.
                let (state, end) = (scope.store(store), change.key.end);
                let mut key = std::mem::take(&mut state.key);
                key.clear();
                key.extend_from_slice(&end.to_be_bytes());
                change.key.__append(&mut key).map_err(|cause| state.spec.unwritable(cause))?;
                let slot = state.load(&key)?;
                state.write(slot, change.new.as_ref(), change.timestamp)?;
                (state.key, state.mark) = (key, state.mark.min(end));
                let closed = state.observe(change.timestamp) - grace_ms;
                release::<K, V>(scope, store, closed, &out)
            }
        });
        Stream::new(self.topology, node.stores([store]), false)
    }
}

/// Forwards the windows that end at `closed` or before.
fn release<K: Data, V: Data>(
    scope: &mut Scope,
    store: StoreId,
    closed: i64,
    out: &Out<Record<Windowed<K>, V>>,
) -> Result<(), Error> {
    if scope.store(store).mark > closed {
        return Ok(());
    }
    let (mut from, mut limit) = (scope.store(store).mark.to_be_bytes().to_vec(), 2);
    loop {
        let rows = scope.store(store).scan((&from, None), limit)?;
        for row in &rows {
            let state = scope.store(store);
            state.mark = number_at(&row.key);
            if state.mark > closed {
                return Ok(());
            }
            let (key, (value, timestamp)) =
                (state.spec.parse(&row.key[8..])?, state.spec.parse_stamped(&row.stamped)?);
            state.delete(&row.key, timestamp)?;
            out(scope, Record::new(Some(key), Some(value), timestamp))?;
        }
        if rows.len() < limit {
            scope.store(store).mark = i64::MAX;
            return Ok(());
        }
        from.clone_from(&rows[limit - 1].key);
        limit = PAGE.min(limit * 4);
    }
}
