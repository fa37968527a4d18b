//! Topics, with the types of their keys and values.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytes::Bytes;
use klamm_client::serialization::{DeserializeContext, Deserializer, SerializeContext, Serializer};
use klamm_client::{Blocking, BoxError};

use crate::{Data, Format, Record};

/// A topic that a topology reads or writes, with keys of type `K` and values of type `V`.
///
/// Either may be null in any record. For a topic without keys, let `K` be `()`.
pub struct Topic<K, V> {
    pub(crate) name: Arc<str>,
    pub(crate) keys: Arc<dyn Codec<K>>,
    pub(crate) values: Arc<dyn Codec<V>>,
    pub(crate) event_time: Option<EventTime<K, V>>,
    pub(crate) unpartitioned_bytes: usize,
}

type EventTime<K, V> = Arc<dyn Fn(&Record<K, V>) -> i64 + Send + Sync>;

impl<K: Data, V: Data> Topic<K, V> {
    /// A topic in the [formats](Data::Format) of its types.
    pub fn new(name: impl AsRef<str>) -> Topic<K, V> {
        let topic = Topic::with_formats(name, K::Format::default(), V::Format::default());
        Topic { unpartitioned_bytes: K::UNPARTITIONED_BYTES, ..topic }
    }
}

impl<K: 'static, V: 'static> Topic<K, V> {
    /// A topic with serializers of its own, such as those of a schema registry. What they
    /// [prepare](Serializer::prepare) is waited for on the task's thread, outside any runtime.
    /// Keys are partitioned by all their bytes, those of a window too.
    pub fn with_formats(
        name: impl AsRef<str>,
        keys: impl Format<K>,
        values: impl Format<V>,
    ) -> Topic<K, V> {
        let (keys, values) = (Arc::new(Given(keys)), Arc::new(Given(values)));
        Topic { name: name.as_ref().into(), keys, values, event_time: None, unpartitioned_bytes: 0 }
    }

    /// Takes the time of each record that is read from its content, in milliseconds since 1970, in
    /// place of its timestamp. A record whose time is negative counts as undecodable.
    #[must_use]
    pub fn event_time(self, time: impl Fn(&Record<K, V>) -> i64 + Send + Sync + 'static) -> Self {
        Topic { event_time: Some(Arc::new(time)), ..self }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// One that only this application reads and writes.
    pub(crate) fn internal(name: &str, values: impl Codec<V>) -> Topic<K, V>
    where
        K: Data,
    {
        Topic {
            name: name.into(),
            keys: Arc::new(Plain::new()),
            values: Arc::new(values),
            event_time: None,
            unpartitioned_bytes: K::UNPARTITIONED_BYTES,
        }
    }
}

impl<K, V> Clone for Topic<K, V> {
    fn clone(&self) -> Self {
        Topic {
            name: self.name.clone(),
            keys: self.keys.clone(),
            values: self.values.clone(),
            event_time: self.event_time.clone(),
            unpartitioned_bytes: self.unpartitioned_bytes,
        }
    }
}

impl<K, V> fmt::Debug for Topic<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Topic").field(&self.name).finish()
    }
}

/// A format whose type has been forgotten.
pub(crate) trait Codec<T>: Send + Sync + 'static {
    /// `buffer` comes empty. None is null.
    fn write<'a>(
        &self,
        item: &'a T,
        buffer: &'a mut Vec<u8>,
        context: &mut SerializeContext<'_>,
    ) -> Result<Option<&'a [u8]>, BoxError>;

    fn read(&self, bytes: &Bytes, context: &DeserializeContext<'_>) -> Result<T, BoxError>;
}

struct Given<F>(F);

impl<T, F: Format<T>> Codec<T> for Given<F> {
    fn write<'a>(
        &self,
        item: &'a T,
        buffer: &'a mut Vec<u8>,
        context: &mut SerializeContext<'_>,
    ) -> Result<Option<&'a [u8]>, BoxError> {
        if let Some(preparation) = Serializer::prepare(&self.0, F::__item(item), context) {
            preparation.wait()?;
        }
        self.0.serialize(F::__item(item), buffer, context)
    }

    fn read(&self, bytes: &Bytes, context: &DeserializeContext<'_>) -> Result<T, BoxError> {
        if let Some(preparation) = Deserializer::prepare(&self.0, bytes, context) {
            preparation.wait()?;
        }
        self.0.deserialize(bytes.clone(), context)
    }
}

/// The bytes that a store would hold, so that `()` is not taken for a tombstone.
pub(crate) struct Plain<T>(PhantomData<fn() -> T>);

impl<T> Plain<T> {
    pub(crate) fn new() -> Plain<T> {
        Plain(PhantomData)
    }
}

impl<T: Data> Codec<T> for Plain<T> {
    fn write<'a>(
        &self,
        item: &'a T,
        buffer: &'a mut Vec<u8>,
        _: &mut SerializeContext<'_>,
    ) -> Result<Option<&'a [u8]>, BoxError> {
        item.__append(buffer)?;
        Ok(Some(buffer))
    }

    fn read(&self, bytes: &Bytes, _: &DeserializeContext<'_>) -> Result<T, BoxError> {
        T::__parse(bytes)
    }
}
