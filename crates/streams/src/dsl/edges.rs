//! Where records enter and leave a topology.

use std::rc::Rc;
use std::sync::Arc;

use klamm_client::serialization::{DeserializeContext, Field, SerializeContext};
use klamm_client::{Error, ErrorKind, Headers};

use super::{GlobalTable, Stream, Table};
use crate::state::Shape;
use crate::task::{Out, Outgoing, Raw, Route, Scope, Source};
use crate::topic::{Codec, Plain};
use crate::topology::{Node, Role, TopicId, TopicKind};
use crate::{Data, Record, Store, Topic, Topology};

impl Topology {
    /// The records of a topic. A topic is read once, and its stream can be used many times.
    pub fn stream<K: Clone + 'static, V: Clone + 'static>(
        &self,
        topic: &Topic<K, V>,
    ) -> Stream<'_, K, V> {
        let id = self.graph.borrow_mut().add_topic(&topic.name, TopicKind::External);
        self.source(id, topic.clone())
    }

    /// The latest value of each key of a topic. A tombstone deletes its key.
    pub fn table<K: Data, V: Data>(
        &self,
        topic: &Topic<K, V>,
        store: impl Into<Store>,
    ) -> Table<'_, K, V> {
        self.stream(topic).to_table(store)
    }

    /// As [`table`](Self::table), but every process holds all of it, so that a stream can join it by
    /// any key. It is read to its end before tasks start, and from then on apart from stream time.
    pub fn global_table<K: Data, V: Data>(
        &self,
        topic: &Topic<K, V>,
        store: impl Into<Store>,
    ) -> GlobalTable<'_, K, V> {
        let store = self.graph.borrow_mut().add_unlogged_store::<K, V>(&store.into(), Shape::Plain);
        self.graph.borrow_mut().stores[store].is_global = true;
        self.stream(topic).fill(store);
        GlobalTable::new(self, store)
    }

    fn source<K: Clone + 'static, V: Clone + 'static>(
        &self,
        id: TopicId,
        topic: Topic<K, V>,
    ) -> Stream<'_, K, V> {
        let node = Node::wired("source", &[], move |wiring| {
            let name = wiring.environment.blueprint.topics[id].clone();
            let topic = Topic { name, ..topic.clone() };
            Box::new(Decoder { topic, out: wiring.out(), held: None }) as Box<dyn Source>
        });
        Stream::new(self, node.role(Role::Source(id)), false)
    }
}

impl<'t, K: Clone + 'static, V: Clone + 'static> Stream<'t, K, V> {
    /// Writes the records to a topic, which must exist, with their event times as timestamps.
    pub fn to(self, topic: &Topic<K, V>) {
        let id = self.topology.graph.borrow_mut().add_topic(&topic.name, TopicKind::External);
        self.sink(id, topic.clone());
    }

    fn sink(self, id: TopicId, topic: Topic<K, V>) {
        let node = Node::wired("sink", &[self.node], move |wiring| -> Out<Record<K, V>> {
            let name = wiring.environment.blueprint.topics[id].clone();
            let topic = Topic { name, ..topic.clone() };
            Rc::new(move |scope, record| {
                let output = &mut *scope.environment.output.borrow_mut();
                topic.encode(id, record, &mut scope.buffers, |record| output.send(record))
            })
        });
        self.topology.graph.borrow_mut().add(node.role(Role::Sink(id)));
    }

    pub(super) fn through(
        self,
        name: &str,
        partitions: Option<i32>,
        values: impl Codec<V>,
    ) -> Stream<'t, K, V>
    where
        K: Data,
    {
        let topic = Topic::internal(&format!("{name}-repartition"), values);
        let kind = TopicKind::Repartition(partitions);
        let id = self.topology.graph.borrow_mut().add_topic(&topic.name, kind);
        self.sink(id, topic.clone());
        self.topology.source(id, topic)
    }
}

impl<'t, K: Data, V: Data> Stream<'t, K, V> {
    /// Sends each record to the partition of its key, through the internal topic
    /// `{application}-{name}-repartition`. That has as many partitions as what it is joined with, or
    /// else as what feeds it.
    pub fn repartition(self, name: &str) -> Stream<'t, K, V> {
        self.through(name, None, Plain::new())
    }

    /// As [`repartition`](Self::repartition), into this many partitions.
    pub fn repartition_into(self, name: &str, partitions: i32) -> Stream<'t, K, V> {
        if partitions < 1 {
            let mistake = format!("{name:?} cannot have {partitions} partitions");
            self.topology.graph.borrow_mut().refuse(mistake);
        }
        self.through(name, Some(partitions), Plain::new())
    }

    /// Repartitions it if its keys have been changed.
    pub(super) fn partitioned(self, name: &str) -> Stream<'t, K, V> {
        if self.is_rekeyed { self.repartition(name) } else { self }
    }

    /// Puts each record into a global table's store.
    fn fill(self, store: usize) {
        let node = Node::new("global table", &[self.node], move |_| {
            move |scope: &mut Scope, record: Record<K, V>| {
                let Some(key) = record.key else { return scope.drop_record() };
                let slot = scope.store(store).overwrite(&key)?;
                scope.store(store).write(slot, record.value.as_ref(), record.timestamp)
            }
        });
        self.topology.graph.borrow_mut().add(node.stores([store]));
    }
}

impl<K: 'static, V: 'static> Topic<K, V> {
    #[inline]
    pub(crate) fn encode(
        &self,
        topic: TopicId,
        record: Record<K, V>,
        [key_buffer, value_buffer]: &mut [Vec<u8>; 2],
        send: impl FnOnce(Outgoing<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Record { key, value, timestamp, mut headers } = record;
        let key = self.write(&self.keys, key.as_ref(), key_buffer, Field::Key, &mut headers)?;
        let value =
            self.write(&self.values, value.as_ref(), value_buffer, Field::Value, &mut headers)?;
        let route = Route::ByKey { unpartitioned_bytes: self.unpartitioned_bytes };
        send(Outgoing { topic, route, key, value, timestamp, headers })
    }

    #[inline]
    fn write<'a, T: 'static>(
        &self,
        codec: &Arc<dyn Codec<T>>,
        item: Option<&'a T>,
        buffer: &'a mut Vec<u8>,
        field: Field,
        headers: &mut Headers,
    ) -> Result<Option<&'a [u8]>, Error> {
        let Some(item) = item else { return Ok(None) };
        buffer.clear();
        let context = &mut SerializeContext::new(&self.name, field, headers);
        codec.write(item, buffer, context).map_err(|cause| {
            let message = format!("a {field} for {:?} cannot be serialized: {cause}", self.name);
            Error::new(ErrorKind::Serialization, message)
        })
    }

    /// A record without a timestamp gets -1.
    #[inline]
    pub(crate) fn decode(&self, raw: &Raw) -> Result<Record<K, V>, String> {
        let context = |field| DeserializeContext::new(&self.name, field, &raw.headers);
        let key = raw.key.as_ref().map(|key| self.keys.read(key, &context(Field::Key)));
        let key = key.transpose().map_err(|cause| format!("its key is unreadable: {cause}"))?;
        let value = raw.value.as_ref().map(|value| self.values.read(value, &context(Field::Value)));
        let value =
            value.transpose().map_err(|cause| format!("its value is unreadable: {cause}"))?;
        let headers = if raw.headers.is_empty() { Headers::new() } else { raw.headers.clone() };
        Ok(Record { key, value, timestamp: raw.timestamp.unwrap_or(-1), headers })
    }
}

struct Decoder<K, V> {
    topic: Topic<K, V>,
    out: Out<Record<K, V>>,
    held: Option<Record<K, V>>,
}

impl<K: 'static, V: 'static> Source for Decoder<K, V> {
    fn decode(&mut self, raw: &Raw) -> Result<i64, String> {
        let record = self.held.insert(self.topic.decode(raw)?);
        if let Some(event_time) = &self.topic.event_time {
            record.timestamp = event_time(record);
        }
        match record.timestamp {
            time @ 0.. => Ok(time),
            time => Err(format!("its time, {time}, is negative")),
        }
    }

    fn forward(&mut self, scope: &mut Scope) -> Result<(), Error> {
        (self.out)(scope, self.held.take().expect("a record is decoded before it is forwarded"))
    }
}
