//! The template, request/reply, and declared topics.

use std::sync::mpsc;
use std::time::Duration;

use futures_util::future::join_all;
use klamm::admin::{ConfigResource, NewPartitions, NewTopic};
use klamm::consumer::{Consumer, ConsumerRecord};
use klamm::listener::header_names::{CORRELATION_ID, REPLY_PARTITION, REPLY_TOPIC};
use klamm::producer::Record;
use klamm::serialization::Bytes;
use klamm::template::{ReplyingTemplateBuilder, Template, TemplateError, Topics};
use klamm::{Blocking, Client, ErrorCode, ErrorKind};

use crate::consuming::{BRIEF, alone, eventually, next};
use crate::harness::{Kafka, PATIENCE, soon};

type Texts = Template<String, String>;

#[tokio::test]
async fn records_go_to_the_default_topic_and_the_listener_hears_each_result() {
    let kafka = Kafka::start().await;
    let (client, topic) = (kafka.client().await, kafka.topic(1).await);
    let (tell, heard) = mpsc::channel();
    let template = Template::<String, i32>::builder(&client)
        .default_topic(&topic)
        .on_result(move |result| {
            tell.send(result.map(|r| r.offset()).map_err(|e| e.kind())).unwrap()
        })
        .producer(|producer| producer.max_request_size(1000))
        .build()
        .unwrap();
    template.send_default(Some("a"), &1).await.unwrap();
    template.send_default(None, &2).wait().unwrap();
    template.send(template.record().unwrap().key(&"x".repeat(1000))).await.unwrap_err();
    let heard: Vec<_> = heard.try_iter().collect();
    assert_eq!(heard, [Ok(Some(0)), Ok(Some(1)), Err(ErrorKind::RecordTooLarge)]);

    let mut consumer = alone(&client).typed::<String, i32>().assign([(&*topic, 0)]).unwrap();
    for expected in [(Some("a".to_owned()), Some(1)), (None, Some(2))] {
        assert_eq!(soon(consumer.recv()).await.unwrap().unwrap().into_key_value(), expected);
    }

    let plain = Texts::builder(&client).build().unwrap();
    assert!(matches!(plain.send_default(None, "").await, Err(TemplateError::NoDefaultTopic)));
}

#[tokio::test]
async fn auto_flush_does_not_linger() {
    let kafka = Kafka::start().await;
    let (client, topic) = (kafka.client().await, kafka.topic(1).await);
    let lingering = Texts::builder(&client).producer(|producer| producer.linger(10 * PATIENCE));
    let template = lingering.auto_flush(true).build().unwrap();
    assert!(soon(template.enqueue(Record::to(&topic))).await.unwrap().is_finished());
    assert_eq!(soon(template.send(Record::to(&topic))).await.unwrap().offset(), Some(1));
}

/// Two topics, and the far end of them, which the test works by hand.
struct Desk {
    kafka: Kafka,
    client: Client,
    requests: String,
    replies: String,
    inbox: Consumer,
}

impl Desk {
    async fn open() -> Desk {
        let kafka = Kafka::start().await;
        let (client, requests, replies) =
            (kafka.client().await, kafka.topic(1).await, kafka.topic(2).await);
        let inbox = alone(&client).assign([(&*requests, 0)]).unwrap();
        Desk { kafka, client, requests, replies, inbox }
    }

    fn asker(&self) -> ReplyingTemplateBuilder<String, String, String> {
        Texts::builder(&self.client).build().unwrap().replying(&self.replies).timeout(PATIENCE)
    }

    async fn answer(&self, request: &ConsumerRecord, partition: i32, value: &[u8]) {
        let header = |name| request.headers().last(name).unwrap().value().unwrap();
        let topic = str::from_utf8(header(REPLY_TOPIC)).unwrap();
        let reply = Record::to(topic).partition(partition).value(value);
        let producer = self.client.producer::<(), Bytes>().build().unwrap();
        producer.send(reply.header(CORRELATION_ID, header(CORRELATION_ID))).await.unwrap();
    }

    async fn echo(&mut self, partition: i32) -> ConsumerRecord {
        let request = next(&mut self.inbox).await;
        self.answer(&request, partition, request.value().unwrap()).await;
        request
    }
}

#[tokio::test]
async fn replies_find_their_requests_in_any_order_on_a_shared_topic() {
    let mut desk = Desk::open().await;
    desk.kafka.fill(&desk.replies, 0, 0..3);
    let askers = [desk.asker().start().await.unwrap(), desk.asker().start().await.unwrap()];
    let (topic, texts) = (desk.requests.clone(), ["a", "b", "c", "d", "e", "f"]);
    let ask = |(at, text): (usize, &'static str)| {
        let request = Record::to(&topic).value(text).header(REPLY_TOPIC, "stale");
        askers[at % 2].send_and_receive(request)
    };
    let (replies, ()) = tokio::join!(join_all(texts.into_iter().enumerate().map(ask)), async {
        let mut requests = Vec::new();
        for _ in texts {
            requests.push(next(&mut desk.inbox).await);
        }
        for (at, request) in (0..).zip(requests.iter().rev()) {
            assert_eq!(request.headers().len(), 2);
            desk.answer(request, at % 2, request.value().unwrap()).await;
            desk.answer(request, at % 2, b"a second reply").await;
        }
    });
    let values = replies.into_iter().map(|reply| reply.unwrap().into_key_value().1.unwrap());
    assert_eq!(values.collect::<Vec<_>>(), texts);
}

#[tokio::test]
async fn a_reply_partition_is_asked_for_and_read() {
    let mut desk = Desk::open().await;
    let (asker, topic) =
        (desk.asker().reply_partition(1).start().await.unwrap(), desk.requests.clone());
    let (reply, request) =
        tokio::join!(asker.send_and_receive(Record::to(&topic).value("a")), desk.echo(1));
    assert_eq!(request.headers().last(REPLY_PARTITION).unwrap().value().unwrap(), [0, 0, 0, 1]);
    assert_eq!(reply.unwrap().partition(), 1);
    let error = desk.asker().reply_partition(2).start().await.unwrap_err();
    assert!(error.to_string().ends_with("has no partition 2"), "{error}");
}

#[tokio::test]
async fn a_reply_in_a_partition_that_was_added_later_is_not_missed() {
    let mut desk = Desk::open().await;
    let (asker, topic) = (desk.asker().start().await.unwrap(), desk.requests.clone());
    desk.client
        .admin()
        .create_partitions([NewPartitions::new(&desk.replies, 3)])
        .await
        .all()
        .unwrap();
    desk.kafka.until_led(&desk.replies, 3).await;
    let (reply, _) =
        tokio::join!(asker.send_and_receive(Record::to(&topic).value("a")), desk.echo(2));
    assert_eq!(reply.unwrap().partition(), 2);
}

#[tokio::test]
async fn a_bad_reply_fails_its_own_request_alone() {
    let mut desk = Desk::open().await;
    let (asker, topic) = (desk.asker().start().await.unwrap(), desk.requests.clone());
    let (reply, ()) = tokio::join!(asker.send_and_receive(Record::to(&topic)), async {
        let request = next(&mut desk.inbox).await;
        desk.answer(&request, 0, b"\xff").await;
    });
    let Err(TemplateError::BadReply(error)) = reply else { panic!("{reply:?}") };
    assert_eq!(error.undecodable().unwrap().record().value().unwrap(), &b"\xff"[..]);
    let (reply, _) =
        tokio::join!(asker.send_and_receive(Record::to(&topic).value("a")), desk.echo(0));
    assert_eq!(reply.unwrap().value().unwrap(), "a");
}

#[tokio::test]
async fn requests_are_bounded_and_give_their_room_back() {
    let mut desk = Desk::open().await;
    let (asker, topic) =
        (desk.asker().max_pending(1).start().await.unwrap(), desk.requests.clone());
    let hasty = asker.with_timeout(BRIEF);
    let mut first = Box::pin(asker.send_and_receive(Record::to(&topic).value("first")));
    let cancelled = tokio::select! {
        reply = &mut first => panic!("{reply:?}"),
        request = next(&mut desk.inbox) => request,
    };
    let refused = hasty.send_and_receive(Record::to(&topic).value("never sent")).await;
    assert!(matches!(refused, Err(TemplateError::TooManyPending { max_pending: 1, .. })));
    assert_eq!(asker.pending(), 1);
    drop(first);

    let unanswered = hasty.send_and_receive(Record::to(&desk.kafka.topic(1).await)).await;
    assert!(matches!(unanswered, Err(TemplateError::NoReply { .. })), "{unanswered:?}");
    assert_eq!(asker.pending(), 0);

    desk.answer(&cancelled, 0, b"late").await;
    let (reply, _) =
        tokio::join!(asker.send_and_receive(Record::to(&topic).value("a")), desk.echo(0));
    assert_eq!(reply.unwrap().value().unwrap(), "a");
}

#[tokio::test]
async fn a_request_that_cannot_be_sent_fails_with_the_cause() {
    let desk = Desk::open().await;
    let (asker, large) = (desk.asker().start().await.unwrap(), "x".repeat(2 << 20));
    let failed = asker.send_and_receive(Record::to(&desk.requests).value(&large)).await;
    assert!(matches!(failed, Err(TemplateError::Send(e)) if e.kind() == ErrorKind::RecordTooLarge));
}

async fn shape(client: &Client, topic: &str) -> (usize, String) {
    let admin = client.admin();
    let described = admin.describe_topics([topic]).await.all().unwrap();
    let configs = admin.describe_configs([ConfigResource::topic(topic)]).await.all().unwrap();
    (described[0].partitions().len(), configs[0]["retention.ms"].value().unwrap().to_owned())
}

#[tokio::test]
async fn declared_topics_are_created_and_grown_but_never_shrunk() {
    let kafka = Kafka::start().await;
    let (client, name) = (kafka.client().await, kafka.name("declared"));
    let topics = |partitions, retention: Duration| {
        let topic = NewTopic::new(&name).partitions(partitions);
        Topics::new([topic.config("retention.ms", retention.as_millis())])
    };
    let (hour, day) = (Duration::from_hours(1), Duration::from_hours(24));
    for partitions in [2, 3] {
        let topics = topics(partitions, if partitions == 2 { hour } else { day });
        for declared in join_all([(); 3].map(|()| topics.declare(&client))).await {
            declared.unwrap();
        }
        kafka.until_led(&name, partitions).await;
    }
    eventually(async || shape(&client, &name).await == (3, "3600000".into())).await;
    topics(1, day).modify_configs(true).declare(&client).await.unwrap();
    eventually(async || shape(&client, &name).await == (3, "86400000".into())).await;

    let impossible = NewTopic::new(kafka.name("wide")).replication_factor(99);
    let error = Topics::new([impossible]).declare(&client).await.unwrap_err();
    assert_eq!(error.code(), Some(ErrorCode::INVALID_REPLICATION_FACTOR));
}
