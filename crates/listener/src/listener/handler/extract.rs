//! The arguments that a handler can take.

use std::any::{TypeId, type_name};
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use klamm_client::consumer::ConsumerRecord;
use klamm_client::producer::TransactionHandle;
use klamm_client::serialization::{DeserializeContext, Deserializer, Field, Serializer};
use klamm_client::{Error, Headers, TopicPartition};

use super::{Call, Needs, States, Unready};
use crate::listener::{Control, Failure, TraceParent};
use crate::misconfigured;

/// What a [`Handler`](super::Handler) can take as an argument. Only this crate implements it.
#[diagnostic::on_unimplemented(
    message = "a handler cannot take `{Self}`",
    note = "for the record's value, write `Value(text): Value<String>` or \
            `Value(order): Value<Json<Order>>`; for your own data, `State(db): State<Db>`"
)]
pub trait Extractor: Sized + 'static {
    #[doc(hidden)]
    const NEEDS: Needs;

    /// What is made once for each listener.
    #[doc(hidden)]
    type Setup: Send + Sync + 'static;

    #[doc(hidden)]
    fn set_up(states: &States) -> Result<Self::Setup, Error>;

    #[doc(hidden)]
    fn extract(setup: &Self::Setup, call: &mut Call<'_>) -> Result<Self, Unready>;
}

/// The record's key, as the deserializer `D` reads it. A key that is null, or that `D` refuses, is a
/// [permanent](Failure::permanent) failure. Take an `Option<Key<D>>` if it may be null.
pub struct Key<D: Deserializer = Bytes>(pub D::Output);

/// The record's value, as for [`Key`]: `Value(order): Value<Json<Order>>` gives an `Order`.
pub struct Value<D: Deserializer = Bytes>(pub D::Output);

/// Up to `max.poll.records` records of one partition, in order, and never none. A record that
/// cannot be decoded fails by itself, and the batch comes in two parts around it.
pub struct Batch<K: Deserializer = Bytes, V: Deserializer = Bytes>(
    pub Vec<ConsumerRecord<K::Output, V::Output>>,
);

/// The values of a [`Batch`], each as for [`Value`].
pub struct Values<D: Deserializer = Bytes>(pub Vec<D::Output>);

/// A clone of what [`with_state`](crate::listener::Listeners::with_state) was given. Without one of
/// this type, the listener does not start.
#[derive(Clone, Debug)]
pub struct State<T>(pub T);

/// Where a record is from, and which try this is.
#[derive(Clone, Debug)]
pub struct Metadata {
    listener: Arc<str>,
    partition: TopicPartition,
    offset: i64,
    timestamp: Option<i64>,
    attempt: u32,
}

impl Metadata {
    /// The id of the listener that handles it.
    pub fn listener(&self) -> &str {
        &self.listener
    }

    /// The topic that it was read from, which may be a retry topic.
    pub fn topic(&self) -> &str {
        self.partition.topic()
    }

    /// The number of its partition.
    pub fn partition(&self) -> i32 {
        self.partition.partition()
    }

    /// Both of those.
    pub fn topic_partition(&self) -> &TopicPartition {
        &self.partition
    }

    /// Its place in the partition.
    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// Its time, in milliseconds since 1970.
    pub fn timestamp(&self) -> Option<i64> {
        self.timestamp
    }

    /// Which try this is, from 1. Tries in place count afresh after a rebalance or a restart.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }
}

/// A listener's deserializer.
#[derive(Debug, Default)]
pub struct Decoder<D: Deserializer>(D);

impl<D: Deserializer> Drop for Decoder<D> {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl<D: Deserializer> Decoder<D> {
    /// Reads a part of the record at `index` of its batch.
    #[inline]
    fn optional(
        self: &Arc<Self>,
        field: Field,
        record: &ConsumerRecord,
        index: usize,
    ) -> Result<Option<D::Output>, Unready> {
        let Some(bytes) = (if field == Field::Key { record.key() } else { record.value() }) else {
            return Ok(None);
        };
        let context = DeserializeContext::new(record.topic(), field, record.headers());
        if self.0.prepare(bytes, &context).is_some() {
            let (this, record, bytes) = (self.clone(), record.clone(), bytes.clone());
            return Err(Unready::Prepare(Box::pin(async move {
                let context = DeserializeContext::new(record.topic(), field, record.headers());
                let Some(preparation) = this.0.prepare(&bytes, &context) else { return Ok(()) };
                // A schema registry that is down is no fault of the record's.
                preparation.await.map_err(|cause| Failure::new(cause).at(index))
            })));
        }
        let read = self.0.deserialize(bytes.clone(), &context);
        read.map(Some)
            .map_err(|cause| Unready::Failed(Failure::undecodable(field, cause).at(index)))
    }

    #[inline]
    fn required(
        self: &Arc<Self>,
        field: Field,
        record: &ConsumerRecord,
        index: usize,
    ) -> Result<D::Output, Unready> {
        self.optional(field, record, index)?.ok_or_else(|| {
            let why = "it is null, and the handler does not take an Option";
            Unready::Failed(Failure::undecodable(field, why.into()).at(index))
        })
    }
}

/// Implements [`Extractor`] for types whose setup is its own default.
macro_rules! extractors {
    ($(
        <$($D:ident),*> $type:ty, $needs:expr, |$setup:tt: $Setup:ty, $call:ident| $extract:expr;
    )*) => {$(
        impl<$($D: Deserializer + Default),*> Extractor for $type {
            const NEEDS: Needs = $needs;
            type Setup = $Setup;

            fn set_up(_: &States) -> Result<$Setup, Error> {
                Ok(Default::default())
            }

            #[inline]
            fn extract($setup: &$Setup, $call: &mut Call<'_>) -> Result<Self, Unready> {
                Ok($extract)
            }
        }
    )*};
}

extractors! {
    <D> Key<D>, Needs::RECORD, |keys: Arc<Decoder<D>>, call|
        Key(keys.required(Field::Key, &call.records[0], 0)?);
    <D> Option<Key<D>>, Needs::RECORD, |keys: Arc<Decoder<D>>, call|
        keys.optional(Field::Key, &call.records[0], 0)?.map(Key);
    <D> Value<D>, Needs::RECORD, |values: Arc<Decoder<D>>, call|
        Value(values.required(Field::Value, &call.records[0], 0)?);
    <D> Option<Value<D>>, Needs::RECORD, |values: Arc<Decoder<D>>, call|
        values.optional(Field::Value, &call.records[0], 0)?.map(Value);
    <D> Values<D>, Needs::BATCH, |values: Arc<Decoder<D>>, call|
        Values(each(call, |record, index| values.required(Field::Value, record, index))?);
    <K, V> Batch<K, V>, Needs::BATCH, |(keys, values): (Arc<Decoder<K>>, Arc<Decoder<V>>), call|
        Batch(each(call, |record, index| {
            let key = keys.optional(Field::Key, record, index)?;
            Ok(record.with_key_value(key, values.optional(Field::Value, record, index)?))
        })?);
    <> ConsumerRecord, Needs::RECORD, |_: (), call| call.records[0].clone();
    <> Headers, Needs::RECORD, |_: (), call| call.records[0].headers().clone();
    <> Metadata, Needs::RECORD, |_: (), call| Metadata {
        listener: call.lane.plan().id.clone(),
        partition: call.lane.partition.clone(),
        offset: call.records[0].offset(),
        timestamp: call.records[0].timestamp(),
        attempt: call.attempt,
    };
    <> Option<TraceParent>, Needs::RECORD, |_: (), call|
        TraceParent::of(&call.records[0], &call.lane.plan().id, call.attempt);
    <> Control, Needs::NOTHING, |_: (), call| Control(call.lane.member.container.clone());
    <> super::Ack, Needs { ack: true, ..Needs::NOTHING }, |_: (), call| super::Ack::new(call);
    <> Failure, Needs { failure: true, ..Needs::NOTHING }, |_: (), call|
        call.failure.expect("only an error handler takes it").clone();
}

fn each<T>(
    call: &Call<'_>,
    read: impl Fn(&ConsumerRecord, usize) -> Result<T, Unready>,
) -> Result<Vec<T>, Unready> {
    let mut all = Vec::with_capacity(call.records.len());
    for (index, record) in call.records.iter().enumerate() {
        all.push(read(record, index)?);
    }
    Ok(all)
}

impl<T: Clone + Send + Sync + 'static> Extractor for State<T> {
    const NEEDS: Needs = Needs::NOTHING;
    type Setup = T;

    fn set_up(states: &States) -> Result<T, Error> {
        let state = states.get(&TypeId::of::<T>()).and_then(|state| state.downcast_ref());
        state.cloned().ok_or_else(|| {
            let name = type_name::<T>();
            misconfigured(format!("its handler takes State<{name}>, and with_state got no {name}"))
        })
    }

    #[inline]
    fn extract(state: &T, _: &mut Call<'_>) -> Result<State<T>, Unready> {
        Ok(State(state.clone()))
    }
}

impl<K: Serializer + Default, V: Serializer + Default> Extractor for TransactionHandle<K, V> {
    const NEEDS: Needs = Needs { transaction: true, ..Needs::NOTHING };
    type Setup = ();

    fn set_up(_: &States) -> Result<(), Error> {
        Ok(())
    }

    fn extract((): &(), call: &mut Call<'_>) -> Result<Self, Unready> {
        Ok(call.transaction.expect("the listener was checked to be transactional").typed())
    }
}

macro_rules! debug {
    ($($name:ident<$($D:ident),*>),*) => {$(
        impl<$($D: Deserializer<Output: fmt::Debug>),*> fmt::Debug for $name<$($D),*> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.0).finish()
            }
        }
    )*};
}

debug!(Key<D>, Value<D>, Values<D>, Batch<K, V>);
