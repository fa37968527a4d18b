//! Joining two streams within a window of time.
//!
//! Each side keeps its records under their key, time and a serial number, which is its store's mark.
//! Records that have found no partner, and may yet go out alone, also wait in a queue: under their
//! time, side, key and serial number. That queue's clock is the time of both sides together, and its
//! mark is the time at which a look through it is next worth while.

use std::sync::Arc;

use klamm_client::Error;

use super::Stream;
use super::suppress::PAGE;
use super::table_join::Joiner;
use crate::data::number_at;
use crate::state::{Shape, timed_key};
use crate::task::{Out, Scope};
use crate::topology::{Node, NodeId, StoreId};
use crate::{Data, JoinWindow, Record, Store, Windowed};

impl<'t, K: Data, V: Data> Stream<'t, K, V> {
    /// A record for each pair with the same key whose times lie within a window. It has the later time.
    ///
    /// The streams must be co-partitioned. Their records are kept in the stores `{name}-left` and
    /// `{name}-right`, under which names a side is also repartitioned if its keys have been changed.
    /// Records without a key or a value are dropped.
    pub fn join<W: Data, R: Clone + 'static>(
        self,
        store: impl Into<Store>,
        other: Stream<'t, K, W>,
        window: JoinWindow,
        join: impl Fn(&V, &W) -> R + Send + Sync + 'static,
    ) -> Stream<'t, K, R> {
        let join: Joiner<V, W, R> = Arc::new(move |a, b| Some(join(a?, b?)));
        self.within("join", store.into(), other, window, [false, false], join)
    }

    /// As [`join`](Self::join), and this stream's records that find no partner go out alone, some
    /// time after their window has closed. They wait in the store `{name}-unmatched`. Those without a
    /// key go out at once.
    pub fn left_join<W: Data, R: Clone + 'static>(
        self,
        store: impl Into<Store>,
        other: Stream<'t, K, W>,
        window: JoinWindow,
        join: impl Fn(&V, Option<&W>) -> R + Send + Sync + 'static,
    ) -> Stream<'t, K, R> {
        let join: Joiner<V, W, R> = Arc::new(move |a, b| Some(join(a?, b)));
        self.within("left join", store.into(), other, window, [true, false], join)
    }

    /// As [`left_join`](Self::left_join), for the records of both streams.
    pub fn outer_join<W: Data, R: Clone + 'static>(
        self,
        store: impl Into<Store>,
        other: Stream<'t, K, W>,
        window: JoinWindow,
        join: impl Fn(Option<&V>, Option<&W>) -> R + Send + Sync + 'static,
    ) -> Stream<'t, K, R> {
        let join: Joiner<V, W, R> = Arc::new(move |a, b| Some(join(a, b)));
        self.within("outer join", store.into(), other, window, [true, true], join)
    }

    fn within<W: Data, R: Clone + 'static>(
        self,
        label: &str,
        store: Store,
        other: Stream<'t, K, W>,
        window: JoinWindow,
        is_outer: [bool; 2],
        join: Joiner<V, W, R>,
    ) -> Stream<'t, K, R> {
        self.topology.expect_same(other.topology);
        let named = |side: &str| Store { name: format!("{}-{side}", store.name), ..store.clone() };
        let (lefts, rights) = (named("left"), named("right"));
        let parents = [self.partitioned(&lefts.name).node, other.partitioned(&rights.name).node];

        let mut graph = self.topology.graph.borrow_mut();
        let retention_ms = window.before_ms + window.after_ms + window.grace_ms;
        if retention_ms == 0 {
            graph.refuse(format!("in {:?}, the window and its grace keep no record", store.name));
        }
        let shape = Shape::Timed { retention_ms };
        let lefts = graph.add_growing_store::<Windowed<K>, V>(&lefts, shape);
        let rights = graph.add_growing_store::<Windowed<K>, W>(&rights, shape);
        let waiting = Store { retention_ms: None, ..named("unmatched") };
        let waiting = is_outer[0].then(|| graph.add_store::<(), ()>(&waiting, Shape::Queue));

        let flipped = join.clone();
        let left = Side { is_left: true, stores: [lefts, rights], waiting, is_outer, window, join };
        let right = Side::<W, V, R> {
            is_left: false,
            stores: [rights, lefts],
            waiting,
            is_outer: [is_outer[1], is_outer[0]],
            window: JoinWindow { before_ms: window.after_ms, after_ms: window.before_ms, ..window },
            join: Arc::new(move |b, a| flipped(a, b)),
        };
        let sides = [graph.add(left.node::<K>(parents[0])), graph.add(right.node::<K>(parents[1]))];
        drop(graph);
        Stream::new(self.topology, Node::passing::<Record<K, R>>(label, &sides), false)
    }
}

/// One side of a join. Each pair has its own part first, and then the other side's.
struct Side<V, W, R> {
    is_left: bool,
    stores: [StoreId; 2],
    waiting: Option<StoreId>,
    is_outer: [bool; 2],
    window: JoinWindow,
    join: Joiner<V, W, R>,
}

fn waiting_key(time: i64, is_left: bool, key: &[u8], serial: i64) -> Vec<u8> {
    [&time.to_be_bytes(), &[u8::from(is_left)][..], key, &serial.to_be_bytes()].concat()
}

impl<V: Data, W: Data, R: Clone + 'static> Side<V, W, R> {
    fn node<K: Data>(self, parent: NodeId) -> Node {
        let label = if self.is_left { "left side" } else { "right side" };
        let (stores, side) = (self.stores.into_iter().chain(self.waiting), Arc::new(self));
        let node = Node::new(label, &[parent], move |wiring| {
            let (side, out) = (side.clone(), wiring.out());
            move |scope: &mut Scope, record: Record<K, V>| side.take(scope, record, &out)
        });
        node.stores(stores)
    }

    fn take<K: Data>(
        &self,
        scope: &mut Scope,
        record: Record<K, V>,
        out: &Out<Record<K, R>>,
    ) -> Result<(), Error> {
        let ([own, other], time) = (self.stores, record.timestamp);
        let now = self.waiting.map(|waiting| {
            let state = scope.store(waiting);
            // A new queue is empty, so no look is due.
            if state.clock < 0 {
                state.mark = i64::MAX;
            }
            state.observe(time)
        });
        let alone =
            |record: Record<K, V>| record.with_value(|_, it| (self.join)(it.as_ref(), None));
        let (key, value) = match (&record.key, &record.value) {
            (Some(key), Some(value)) => (scope.store(own).encode(key)?, value),
            (None, Some(_)) if self.is_outer[0] => return out(scope, alone(record)),
            // A tombstone joins nothing, but its time still expires its side's records.
            (Some(_), None) => {
                scope.store(own).observe(time);
                return scope.drop_record();
            }
            (None, _) => return scope.drop_record(),
        };
        let state = scope.store(own);
        state.observe(time);
        state.mark += 1;
        let serial = state.mark;
        let slot = state.claim(&timed_key(&key, time, serial), false)?;
        state.write(slot, Some(value), time)?;
        if let Some(waiting) = self.waiting.filter(|_| now == Some(time)) {
            self.release(scope, waiting, out)?;
        }

        let last = time.saturating_add(self.window.after_ms);
        let partners = scope.store(other).scan_timed(&key, time - self.window.before_ms..=last)?;
        for row in &partners {
            let (their_time, their_serial) = row.times();
            if let Some(waiting) = self.waiting.filter(|_| self.is_outer[1]) {
                let state = scope.store(waiting);
                let slot =
                    state.load(&waiting_key(their_time, !self.is_left, &key, their_serial))?;
                if state.is_present(slot) {
                    state.write::<()>(slot, None, time)?;
                }
            }
            let partner: W = scope.store(other).spec.parse(&row.stamped[8..])?;
            let (key, headers) = (record.key.clone(), record.headers.clone());
            let value = (self.join)(Some(value), Some(&partner));
            out(scope, Record { key, value, timestamp: time.max(their_time), headers })?;
        }

        let is_alone = partners.is_empty() && self.is_outer[0];
        let Some(waiting) = self.waiting.filter(|_| is_alone) else { return Ok(()) };
        if Some(last) < now {
            return out(scope, alone(record));
        }
        let state = scope.store(waiting);
        (state.mark, state.floor) = (state.mark.min(time), state.floor.min(time));
        let slot = state.claim(&waiting_key(time, self.is_left, &key, serial), false)?;
        state.write(slot, Some(value), time)
    }

    /// Sends out the waiting records whose windows have closed.
    fn release<K: Data>(
        &self,
        scope: &mut Scope,
        waiting: StoreId,
        out: &Out<Record<K, R>>,
    ) -> Result<(), Error> {
        let JoinWindow { before_ms, after_ms, grace_ms } = self.window;
        let state = scope.store(waiting);
        let closed = state.clock - grace_ms;
        if state.mark >= closed - after_ms {
            return Ok(());
        }
        state.mark = i64::MAX;
        // For this side and the other, whether a record whose window is open has been met.
        let (mut from, mut has_open) = (state.floor.to_be_bytes().to_vec(), [false; 2]);
        state.floor = state.clock;
        loop {
            let rows = scope.store(waiting).scan((&from, None), PAGE)?;
            for row in &rows {
                let (state, time) = (scope.store(waiting), number_at(&row.key));
                let is_own = (row.key[8] == 1) == self.is_left;
                state.mark = time;
                if has_open == [true; 2] {
                    return Ok(());
                } else if time >= closed - if is_own { after_ms } else { before_ms } {
                    has_open[usize::from(!is_own)] = true;
                    state.floor = state.floor.min(time);
                    continue;
                }
                let key = row.key.get(9..row.key.len() - 8).unwrap_or_default();
                let (key, value) = (state.spec.parse(key)?, &row.stamped[8..]);
                let value = match is_own {
                    true => (self.join)(Some(&state.spec.parse(value)?), None),
                    false => (self.join)(None, Some(&state.spec.parse(value)?)),
                };
                state.delete(&row.key, time)?;
                out(scope, Record::new(Some(key), value, time))?;
            }
            let Some(last) = rows.get(PAGE - 1) else { return Ok(()) };
            from = [&last.key[..], &[0]].concat();
        }
    }
}
