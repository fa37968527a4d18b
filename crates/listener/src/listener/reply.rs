use std::borrow::Borrow;
use std::fmt;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use klamm_client::consumer::ConsumerRecord;
use klamm_client::serialization::{Field, SerializeContext, Serializer};
use klamm_client::{BoxError, Headers};

use super::plan::Plan;
use super::running::Outgoing;
use super::{Failure, TraceParent};
use crate::header_names::{CORRELATION_ID, REPLY_PARTITION, REPLY_TOPIC, TRACEPARENT};

type Encoded<'a> = BoxFuture<'a, Result<Option<Bytes>, BoxError>>;
type Encoder = Box<dyn for<'a> FnOnce(SerializeContext<'a>) -> Encoded<'a> + Send>;

/// A record for a handler to return. The record that it answers is settled once it is stored.
///
/// It goes to the first of: the topic [given here](Self::to), the listener's
/// [forward topic](super::Listener::forward_to), and the topic and partition in the request's
/// `kafka_replyTopic` and `kafka_replyPartition` headers. If there is none, the record fails.
///
/// It takes the request's key, `kafka_correlationId` and trace, unless it has its own. A batch has
/// no one request, so its replies take nothing.
#[must_use]
pub struct Reply {
    value: Body,
    key: Option<Bytes>,
    topic: Option<String>,
    partition: Option<i32>,
    headers: Headers,
}

enum Body {
    Raw(Option<Bytes>),
    /// A serializer needs to know the topic.
    Later(Encoder),
}

impl Reply {
    /// A reply whose value is these bytes, or this text.
    pub fn new(value: impl Into<Bytes>) -> Reply {
        Reply::of(Body::Raw(Some(value.into())))
    }

    /// A reply whose value is null.
    pub fn tombstone() -> Reply {
        Reply::of(Body::Raw(None))
    }

    /// A reply whose value is this, as JSON.
    #[cfg(feature = "json")]
    pub fn json<T: serde::Serialize + Send + Sync + 'static>(value: T) -> Reply {
        Reply::serialized(klamm_client::serialization::Json::<T>::default(), value)
    }

    /// A reply whose value is what `serializer` makes of this.
    pub fn serialized<S: Serializer>(
        serializer: S,
        value: impl Borrow<S::Item> + Send + Sync + 'static,
    ) -> Reply {
        Reply::of(Body::Later(Box::new(move |mut context| {
            Box::pin(async move {
                if let Some(preparation) = serializer.prepare(value.borrow(), &context) {
                    preparation.await?;
                }
                let mut buffer = Vec::new();
                let bytes = serializer.serialize(value.borrow(), &mut buffer, &mut context)?;
                Ok(bytes.map(Bytes::copy_from_slice))
            })
        })))
    }

    fn of(value: Body) -> Reply {
        Reply { value, key: None, topic: None, partition: None, headers: Headers::new() }
    }

    /// Its key, in place of the request's.
    pub fn key(self, key: impl Into<Bytes>) -> Reply {
        Reply { key: Some(key.into()), ..self }
    }

    /// Its topic.
    pub fn to(self, topic: impl Into<String>) -> Reply {
        Reply { topic: Some(topic.into()), ..self }
    }

    /// Its partition.
    pub fn partition(self, partition: i32) -> Reply {
        Reply { partition: Some(partition), ..self }
    }

    /// Adds a header.
    pub fn header(mut self, name: impl AsRef<str>, value: impl AsRef<[u8]>) -> Reply {
        self.headers.push(name, value);
        self
    }

    pub(super) async fn address(
        self,
        plan: &Plan,
        request: Option<&ConsumerRecord>,
        attempt: u32,
    ) -> Result<Outgoing, Failure> {
        let Reply { value, key, topic, mut partition, mut headers } = self;
        let asked = |name: &str| request?.headers().last(name)?.value();
        let topic = match topic.or_else(|| plan.forward_to.clone()) {
            Some(topic) => topic,
            None => {
                if let Some(bytes) = asked(REPLY_PARTITION).filter(|_| partition.is_none()) {
                    let bytes = bytes.try_into().map_err(|_| {
                        Failure::permanent(format!("the header {REPLY_PARTITION} is not 4 bytes"))
                    })?;
                    partition = Some(i32::from_be_bytes(bytes));
                }
                String::from_utf8_lossy(asked(REPLY_TOPIC).ok_or_else(nowhere)?).into_owned()
            }
        };
        let trace = request.and_then(|request| TraceParent::of(request, &plan.id, attempt));
        let traceparent = trace.map(|trace| trace.to_string());
        let inherited = [
            (CORRELATION_ID, asked(CORRELATION_ID)),
            (TRACEPARENT, traceparent.as_ref().map(String::as_bytes)),
            ("tracestate", trace.and(asked("tracestate"))),
        ];
        for (name, value) in inherited {
            if let Some(value) = value.filter(|_| headers.last(name).is_none()) {
                headers.push(name, value);
            }
        }
        let value = match value {
            Body::Raw(value) => value,
            Body::Later(encode) => {
                encode(SerializeContext::new(&topic, Field::Value, &mut headers)).await?
            }
        };
        let key = key.or_else(|| request?.key().cloned());
        Ok(Outgoing { topic, partition, key, value, headers })
    }
}

fn nowhere() -> Failure {
    Failure::permanent(format!(
        "the reply has nowhere to go: the record has no {REPLY_TOPIC} header, and the listener no \
         forward topic"
    ))
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").field("topic", &self.topic).finish_non_exhaustive()
    }
}
