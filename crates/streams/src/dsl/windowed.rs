//! Aggregating in tumbling and hopping windows.

use super::keeper::{Step, aggregating, counting, reducing};
use super::{Stream, Table, handle};
use crate::state::Shape;
use crate::{Data, Record, Store, TimeWindows, Windowed};

/// A stream that is ready to be aggregated by key and window.
///
/// A record is dropped if it has no key, and from each window that has closed. As in Kafka Streams,
/// a tombstone opens its windows and is counted, though it adds nothing to an aggregate.
#[must_use]
pub struct WindowedStream<'t, K, V> {
    pub(super) stream: Stream<'t, K, V>,
    pub(super) windows: TimeWindows,
}

handle!(WindowedStream<'t, K, V>);

impl<'t, K: Data, V: Data> WindowedStream<'t, K, V> {
    /// The number of records in each window.
    pub fn count(self, store: impl Into<Store>) -> Table<'t, Windowed<K>, i64> {
        self.fold("count windows", store.into(), counting())
    }

    /// Combines each window's values, starting from its first.
    pub fn reduce(
        self,
        store: impl Into<Store>,
        reduce: impl Fn(V, V) -> V + Send + Sync + 'static,
    ) -> Table<'t, Windowed<K>, V> {
        self.fold("reduce windows", store.into(), reducing(reduce))
    }

    /// Adds each window's values to an aggregate, starting from `initial`.
    pub fn aggregate<A: Data>(
        self,
        store: impl Into<Store>,
        initial: A,
        add: impl Fn(&K, A, V) -> A + Send + Sync + 'static,
    ) -> Table<'t, Windowed<K>, A> {
        self.fold("aggregate windows", store.into(), aggregating(initial, add))
    }

    fn fold<A: Data>(
        self,
        label: &str,
        store: Store,
        step: Step<K, V, A>,
    ) -> Table<'t, Windowed<K>, A> {
        let WindowedStream { stream, windows } = self;
        let parent = (stream.topology, stream.partitioned(&store.name).node);
        if let Err(mistake) = windows.check() {
            parent.0.graph.borrow_mut().refuse(format!("in {:?}, {mistake}", store.name));
        }
        let shape = Shape::Timed { retention_ms: windows.grace_ms };
        let store = parent.0.graph.borrow_mut().add_growing_store::<Windowed<K>, A>(&store, shape);
        let table =
            Table::kept(parent, label, store, move |scope, keeper, record: Record<K, V>| {
                let Record { key: Some(key), mut value, timestamp, .. } = record else {
                    return scope.drop_record();
                };
                let closed = scope.store(store).observe(timestamp) - windows.grace_ms;
                let mut around = windows.around(timestamp).peekable();
                while let Some((start, end)) = around.next() {
                    if end <= closed {
                        scope.drop_record()?;
                        continue;
                    }
                    let value = if around.peek().is_some() { value.clone() } else { value.take() };
                    let slot = scope.store(store).find_timed(&key, end, start)?;
                    let window = || Windowed { key: key.clone(), start, end };
                    keeper.advance(scope, slot, window, timestamp, |so_far| {
                        step(&key, so_far, value)
                    })?;
                }
                Ok(())
            });
        table.closing_after(windows.grace_ms)
    }
}
