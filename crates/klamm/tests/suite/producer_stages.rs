//! The application's own interceptors, serializers, partitioners and callbacks.

use std::sync::{Arc, Mutex};

use klamm::producer::{
    Interceptor, PartitionContext, Partitioner, Record, RecordMetadata, SendError, Verdict,
};
use klamm::serialization::{Preparation, SerializeContext, Serializer};
use klamm::{Blocking, BoxError, ErrorKind};

use crate::harness::{Kafka, PATIENCE, soon};
use crate::producer::{LONG, Texts};

/// Plays every part, and notes what it hears.
#[derive(Clone, Default)]
struct Witness(Arc<Mutex<Vec<String>>>);

impl Witness {
    fn note(&self, event: impl Into<String>) {
        assert_ne!(std::thread::current().name(), Some("klamm-io"));
        self.0.lock().unwrap().push(event.into());
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl Interceptor<str, str> for Witness {
    fn on_acknowledgement(&self, result: Result<&RecordMetadata, &SendError>) {
        self.note(format!("{:?}", result.map(RecordMetadata::offset).map_err(SendError::kind)));
    }

    fn close(&self) {
        self.note("interceptor closed");
    }
}

impl Serializer for Witness {
    type Item = str;

    fn prepare(&self, item: &str, _: &SerializeContext<'_>) -> Option<Preparation<'_>> {
        let is_known = item != "unregistered";
        Some(Box::pin(async move {
            tokio::task::yield_now().await;
            if is_known { Ok(()) } else { Err("no such schema".into()) }
        }))
    }

    fn serialize<'a>(
        &self,
        item: &'a str,
        buffer: &'a mut Vec<u8>,
        context: &mut SerializeContext<'_>,
    ) -> Result<Option<&'a [u8]>, BoxError> {
        let (field, topic) = (context.field().to_string(), context.topic());
        context.headers_mut().push(field, topic);
        buffer.extend(item.to_uppercase().bytes());
        Ok((item != "null").then_some(buffer))
    }

    fn close(&self) {
        self.note("serializer closed");
    }
}

impl Partitioner<str, str> for Witness {
    fn partition(&self, context: &PartitionContext<'_, str, str>) -> Result<Option<i32>, BoxError> {
        assert_eq!(context.value().map(str::as_bytes), context.value_bytes());
        assert!(
            context.cluster().broker(context.topic().partitions()[0].leader().unwrap()).is_some()
        );
        Ok(context.key().map(str::parse).transpose()?)
    }

    fn on_batch_full(&self, _: &str, partition: i32) {
        self.note(format!("{partition} is full"));
    }

    fn close(&self) {
        self.note("partitioner closed");
    }
}

struct OnSend<F>(F);

fn on_send<F: Fn(&mut Record<'_, str, str>) -> Result<Verdict, BoxError>>(change: F) -> OnSend<F> {
    OnSend(change)
}

impl<F> Interceptor<str, str> for OnSend<F>
where
    F: Fn(&mut Record<'_, str, str>) -> Result<Verdict, BoxError> + Send + Sync + 'static,
{
    fn on_send(&self, record: &mut Record<'_, str, str>) -> Result<Verdict, BoxError> {
        self.0(record)
    }
}

#[tokio::test]
async fn interceptors_change_and_filter_records_and_a_broken_one_is_undone() {
    let kafka = Kafka::start().await;
    let topic = kafka.topic(2).await;
    let target = topic.clone();
    let producer: Texts = (kafka.client().await.producer())
        .interceptor(on_send(move |record| {
            record.set_topic(target.clone());
            record.set_partition(Some(1));
            record.set_value(Some(format!("<{}>", record.get_value().unwrap()).into()));
            Ok(Verdict::Send)
        }))
        .interceptor(on_send(|record| {
            record.set_value(None);
            Err("it gave up".into())
        }))
        .interceptor(on_send(|record| {
            record.headers_mut().push("half", "done");
            std::panic::resume_unwind(Box::new(()))
        }))
        .interceptor(on_send(|record| {
            Ok(if record.get_value() == Some("<spam>") { Verdict::Filter } else { Verdict::Send })
        }))
        .build()
        .unwrap();
    let filtered = producer.send(Record::to("elsewhere").value("spam")).await.unwrap_err();
    assert_eq!(filtered.kind(), ErrorKind::Filtered);
    soon(producer.send(Record::to("elsewhere").value("ham"))).await.unwrap();
    assert_eq!(kafka.stored_values(&topic, 1), ["<ham>"]);
    assert_eq!(kafka.stored(&topic, 1)[0].headers, []);
}

#[tokio::test]
async fn interceptors_hear_each_result_before_its_callback_and_then_of_the_close() {
    let kafka = Kafka::start().await;
    let (topic, witness) = (kafka.topic(1).await, Witness::default());
    let builder = kafka.client().await.producer().interceptor(witness.clone());
    let producer: Texts = builder.linger(LONG).build().unwrap();
    let callback = || {
        let witness = witness.clone();
        move |result: Result<RecordMetadata, SendError>| witness.note(result.is_ok().to_string())
    };
    producer.enqueue_with(Record::to(&topic).timestamp(-1), callback()).await.unwrap_err();
    assert_eq!(witness.take(), ["Err(Usage)", "false"]);

    let panics = |_| std::panic::resume_unwind(Box::new(()));
    soon(producer.enqueue_with(Record::to(&topic), panics)).await.unwrap();
    producer.enqueue(Record::to(&topic)).await.unwrap();
    producer.enqueue_with(Record::to(&topic), callback()).await.unwrap();
    soon(producer.close(PATIENCE)).await.unwrap();
    let heard = ["Ok(Some(0))", "Ok(Some(1))", "Ok(Some(2))", "true", "interceptor closed"];
    assert_eq!(witness.take(), heard);
}

#[tokio::test]
async fn a_callback_that_flushes_gets_an_error_instead_of_hanging() {
    let kafka = Kafka::start().await;
    let producer: Texts = kafka.client().await.producer().build().unwrap();
    let (inner, (tell, told)) = (producer.clone(), tokio::sync::oneshot::channel());
    let callback = move |_| tell.send(inner.flush().wait()).unwrap();
    soon(producer.enqueue_with(Record::to(&kafka.topic(1).await), callback)).await.unwrap();
    assert_eq!(soon(told).await.unwrap().unwrap_err().kind(), ErrorKind::Usage);
}

#[tokio::test]
async fn a_serializer_may_await_add_headers_give_null_or_fail() {
    let kafka = Kafka::start().await;
    let (topic, witness) = (kafka.topic(1).await, Witness::default());
    let builder = kafka.client().await.producer_with(witness.clone(), witness.clone());
    let producer = builder.build().unwrap();
    let error = producer.send(Record::to(&topic).value("unregistered")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Serialization);
    let passed_on = format!("{:?}", klamm::Error::from(error));
    assert!(passed_on.ends_with("value cannot be serialized: no such schema"), "{passed_on}");
    for (key, value) in [("k", "null"), ("l", "v")] {
        soon(producer.send(Record::to(&topic).key(key).value(value))).await.unwrap();
    }
    let stored = kafka.stored(&topic, 0);
    let pairs: Vec<_> = stored.iter().map(|r| (r.key.as_deref(), r.value.as_deref())).collect();
    assert_eq!(pairs, [(Some(&b"K"[..]), None), (Some(b"L"), Some(&b"V"[..]))]);
    let header = |name: &str| (name.into(), Some(topic.clone().into()));
    assert_eq!(stored[0].headers, ["key", "value"].map(header));
    soon(producer.close(PATIENCE)).await.unwrap();
    assert_eq!(witness.take(), ["serializer closed"; 2]);
}

#[tokio::test]
async fn a_partitioner_chooses_unless_the_record_does_and_hears_of_full_batches() {
    let kafka = Kafka::start().await;
    let (topic, witness) = (kafka.topic(3).await, Witness::default());
    let builder = kafka.client().await.producer().partitioner(witness.clone());
    let producer: Texts = builder.batch_size(100).build().unwrap();
    let send = async |record| soon(producer.send(record)).await.map(|at| at.partition());
    let large = "x".repeat(100);
    assert_eq!(send(Record::to(&topic).key("2").value(&large)).await.unwrap(), 2);
    assert_eq!(send(Record::to(&topic).key("2").partition(1)).await.unwrap(), 1);
    send(Record::to(&topic)).await.unwrap();
    for key in ["3", "-1", "no number"] {
        let error = send(Record::to(&topic).key(key)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Application);
    }
    soon(producer.close(PATIENCE)).await.unwrap();
    assert_eq!(witness.take(), ["2 is full", "partitioner closed"]);
}
