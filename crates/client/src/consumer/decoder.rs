//! Turning a fetched record into the application's types.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::reader::{Chore, Peeked};
use super::{ConsumerRecord, Undecodable};
use crate::serialization::{DeserializeContext, Deserializer, Field};
use crate::{BoxError, Error, TopicPartition};

pub(super) type Decoded<K, V> =
    ConsumerRecord<<K as Deserializer>::Output, <V as Deserializer>::Output>;

pub(super) struct Decoder<K, V> {
    deserializers: Arc<(K, V)>,
    /// What the deserializers await, and for which record. It outlives a cancelled `recv`.
    preparation: Option<(TopicPartition, i64, Chore)>,
}

impl<K: Deserializer, V: Deserializer> Decoder<K, V> {
    pub(super) fn new(keys: K, values: V) -> Decoder<K, V> {
        Decoder { deserializers: Arc::new((keys, values)), preparation: None }
    }

    #[inline(always)]
    pub(super) fn poll_decode(
        &mut self,
        cx: &mut Context<'_>,
        peeked: &Peeked<'_>,
    ) -> Poll<Result<Decoded<K, V>, Error>> {
        let (headers, raw) = (peeked.headers(), &peeked.record);
        let of_key = DeserializeContext::new(peeked.partition.topic(), Field::Key, &headers);
        let of_value = DeserializeContext::new(peeked.partition.topic(), Field::Value, &headers);
        let (keys, values) = &*self.deserializers;
        if self.preparation.is_some()
            || raw.key.is_some_and(|key| keys.prepare(key, &of_key).is_some())
            || raw.value.is_some_and(|value| values.prepare(value, &of_value).is_some())
        {
            ready!(self.poll_prepared(cx, peeked.raw()))?;
        }
        let (keys, values) = &*self.deserializers;
        let key = deserialize(keys, raw.key, peeked, &of_key)?;
        let value = deserialize(values, raw.value, peeked, &of_value)?;
        Poll::Ready(Ok(peeked.record(key, value, headers)))
    }

    #[cold]
    fn poll_prepared(
        &mut self,
        cx: &mut Context<'_>,
        raw: ConsumerRecord,
    ) -> Poll<Result<(), Error>> {
        let begun = self.preparation.take();
        let begun = begun.filter(|(partition, offset, _)| {
            (partition, *offset) == (raw.topic_partition(), raw.offset)
        });
        let mut preparation = begun.unwrap_or_else(|| {
            let deserializers = self.deserializers.clone();
            let (partition, offset) = (raw.topic_partition().clone(), raw.offset);
            let both = async move {
                prepare(&deserializers.0, Field::Key, &raw).await?;
                prepare(&deserializers.1, Field::Value, &raw).await
            };
            (partition, offset, Box::pin(both))
        });
        let polled = preparation.2.as_mut().poll(cx);
        self.preparation = polled.is_pending().then_some(preparation);
        polled
    }

    pub(super) fn close(&mut self) {
        self.preparation = None;
        self.deserializers.0.close();
        self.deserializers.1.close();
    }
}

#[inline(always)]
fn deserialize<D: Deserializer>(
    deserializer: &D,
    bytes: Option<&[u8]>,
    peeked: &Peeked<'_>,
    context: &DeserializeContext<'_>,
) -> Result<Option<D::Output>, Error> {
    let Some(bytes) = bytes else { return Ok(None) };
    match deserializer.deserialize(peeked.view(bytes), context) {
        Ok(output) => Ok(Some(output)),
        Err(cause) => Err(Undecodable::error(peeked.raw(), Some(context.field()), cause)),
    }
}

async fn prepare(
    with: &impl Deserializer,
    field: Field,
    raw: &ConsumerRecord,
) -> Result<(), Error> {
    let bytes = if field == Field::Key { raw.key() } else { raw.value() };
    let context = DeserializeContext::new(raw.topic(), field, raw.headers());
    let Some(preparation) = bytes.and_then(|bytes| with.prepare(bytes, &context)) else {
        return Ok(());
    };
    preparation.await.map_err(|cause: BoxError| Undecodable::error(raw.clone(), Some(field), cause))
}
