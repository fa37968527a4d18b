//! Aggregating in sessions.

use std::sync::Arc;

use super::keeper::{Step, aggregating, counting, reducing};
use super::{Stream, Table, handle};
use crate::state::{Shape, timed_key};
use crate::{Data, Record, SessionWindows, Store, Windowed};

/// A stream that is ready to be aggregated by key and session.
///
/// A record that extends or joins sessions deletes them from the table, and adds the new one. It is
/// dropped if it has no key, or if its session has closed. A tombstone extends a session and is
/// counted, though it adds nothing to an aggregate.
#[must_use]
pub struct SessionStream<'t, K, V> {
    pub(super) stream: Stream<'t, K, V>,
    pub(super) windows: SessionWindows,
}

handle!(SessionStream<'t, K, V>);

impl<'t, K: Data, V: Data> SessionStream<'t, K, V> {
    /// The number of records in each session.
    pub fn count(self, store: impl Into<Store>) -> Table<'t, Windowed<K>, i64> {
        self.fold("count sessions", store.into(), counting(), reducing(|a, b| a + b))
    }

    /// Combines each session's values, and those of sessions that are joined.
    pub fn reduce(
        self,
        store: impl Into<Store>,
        reduce: impl Fn(V, V) -> V + Send + Sync + 'static,
    ) -> Table<'t, Windowed<K>, V> {
        let step = reducing(reduce);
        self.fold("reduce sessions", store.into(), Arc::clone(&step), step)
    }

    /// For each record, starts from `initial`, uses `merge` to take in the sessions that the record
    /// touches, earliest first, and then adds its value.
    pub fn aggregate<A: Data>(
        self,
        store: impl Into<Store>,
        initial: A,
        add: impl Fn(&K, A, V) -> A + Send + Sync + 'static,
        merge: impl Fn(&K, A, A) -> A + Send + Sync + 'static,
    ) -> Table<'t, Windowed<K>, A> {
        let (step, merge) = (aggregating(initial.clone(), add), aggregating(initial, merge));
        self.fold("aggregate sessions", store.into(), step, merge)
    }

    fn fold<A: Data>(
        self,
        label: &str,
        store: Store,
        step: Step<K, V, A>,
        merge: Step<K, A, A>,
    ) -> Table<'t, Windowed<K>, A> {
        let SessionStream { stream, windows: SessionWindows { gap_ms, grace_ms } } = self;
        let parent = (stream.topology, stream.partitioned(&store.name).node);
        if gap_ms == 0 {
            let mistake = format!("in {:?}, the sessions' gap must be at least 1 ms", store.name);
            parent.0.graph.borrow_mut().refuse(mistake);
        }
        let shape = Shape::Timed { retention_ms: gap_ms + grace_ms };
        let store = parent.0.graph.borrow_mut().add_store::<Windowed<K>, A>(&store, shape);
        let table =
            Table::kept(parent, label, store, move |scope, keeper, record: Record<K, V>| {
                let Record { key: Some(key), value, timestamp, .. } = record else {
                    return scope.drop_record();
                };
                let state = scope.store(store);
                let bytes = state.encode(&key)?;
                let mut near = state.scan_timed(&bytes, timestamp - gap_ms..=i64::MAX)?;
                near.retain(|row| row.times().1 <= timestamp.saturating_add(gap_ms));
                let end = near.iter().map(|row| row.times().0).fold(timestamp, i64::max);
                let start = near.iter().map(|row| row.times().1).fold(timestamp, i64::min);
                if end < state.observe(timestamp) - gap_ms - grace_ms {
                    return scope.drop_record();
                }

                let mut merged = None;
                for row in &near {
                    let (old, _) = scope.store(store).spec.parse_stamped::<A>(&row.stamped)?;
                    let kept = keeper.keep(Some(&old));
                    merged = merge(&key, merged, Some(old));
                    // A session of one instant that is only added to stays where it is.
                    if start == end {
                        let slot = scope.store(store).load(&row.key)?;
                        let window = || Windowed { key: key.clone(), start, end };
                        return keeper.put(
                            scope,
                            slot,
                            window,
                            [step(&key, merged, value), kept],
                            end,
                        );
                    }
                    let ((end, start), slot) =
                        (row.times(), scope.store(store).claim(&row.key, true)?);
                    let window = || Windowed { key: key.clone(), start, end };
                    keeper.put(scope, slot, window, [None, kept], end)?;
                }
                let slot = scope.store(store).load(&timed_key(&bytes, end, start))?;
                let new = step(&key, merged, value);
                keeper.put(scope, slot, || Windowed { key, start, end }, [new, None], end)
            });
        table.closing_after(gap_ms + grace_ms)
    }
}
