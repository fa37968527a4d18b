//! What an `application.properties` does to listeners, templates and topics.

use std::net::TcpListener;
use std::sync::Arc;

use klamm::admin::{ConfigResource, NewTopic};
use klamm::listener::{DeadLetter, Failure, ListenerState, Metadata, State, listen};
use klamm::spring::SpringConfig;
use klamm::template::TemplateError;
use klamm::{Client, ErrorCode, ErrorKind};
use tokio::sync::{Notify, mpsc};

use crate::consuming::{alone, committed, eventually, next};
use crate::harness::{Kafka, soon};

/// Each line of `keys` is under `spring.kafka`.
pub(crate) async fn configure(kafka: &Kafka, group: &str, keys: &str) -> (SpringConfig, Client) {
    let servers = kafka.bootstrap_servers();
    let keys = format!("bootstrap-servers={servers}\nconsumer.group-id={group}\n{keys}");
    let text: String = keys.lines().map(|key| format!("spring.kafka.{}\r\n", key.trim())).collect();
    let config = SpringConfig::parse(&text, []).unwrap();
    assert_eq!(config.ignored().next(), None);
    let client = config.client().connect().await.unwrap();
    (config, client)
}

#[tokio::test]
async fn the_tutorial_file_commits_only_what_is_settled() {
    const TUTORIAL: &str = "\
        consumer.auto-offset-reset=earliest
        consumer.enable-auto-commit=true
        consumer.auto-commit-interval=1000
        consumer.key-deserializer=org.apache.kafka.common.serialization.StringDeserializer
        consumer.value-deserializer=org.apache.kafka.common.serialization.StringDeserializer
        producer.retries=0
        producer.batch-size=16384
        producer.buffer-memory=33554432
        producer.key-serializer=org.apache.kafka.common.serialization.StringSerializer
        producer.value-serializer=org.apache.kafka.common.serialization.StringSerializer";
    async fn handle(State(gate): State<Arc<Notify>>, at: Metadata) {
        if at.offset() == 2 {
            gate.notified().await;
        }
    }

    let kafka = Kafka::start().await;
    let (topic, group, gate) = (kafka.topic(1).await, kafka.name("group"), Arc::new(Notify::new()));
    let keys = format!("{TUTORIAL}\ntemplate.default-topic={topic}");
    let (config, client) = configure(&kafka, &group, &keys).await;
    let template = config.template::<String, String>(&client).unwrap().build().unwrap();
    for _ in 0..5 {
        template.send_default(None, "an order").await.unwrap();
    }
    let listeners = config.listeners().topic(&topic, listen(handle).parallel(5).dead_letter());
    let registry = listeners.with_state(gate.clone()).start(&client).await.unwrap();
    for end in [2, 5] {
        eventually(async || {
            let committed = committed(&client, &group, &topic, 0).await;
            assert!(committed <= Some(end), "{committed:?}");
            committed == Some(end)
        })
        .await;
        gate.notify_one();
    }
    soon(registry.shutdown()).await.unwrap();
}

#[tokio::test]
async fn the_listeners_keys_act() {
    let kafka = Kafka::start().await;
    let (topic, group) = (kafka.topic(2).await, kafka.name("group"));
    let keys = "listener.autoStartup=false\nlistener.concurrency=2\nlistener.client_id=desk
        listener.missing-topics-fatal=yes\nconsumer.heartbeat-interval=50ms";
    let (config, client) = configure(&kafka, &group, keys).await;
    let listeners = config.listeners().topic(&topic, listen(async || {}));
    let registry = listeners.start(&client).await.unwrap();
    assert_eq!(registry.health()[0].state, ListenerState::Stopped);
    registry.start(&topic).await.unwrap();
    eventually(async || {
        let Ok(groups) = client.admin().describe_groups([&group]).await.all() else { return false };
        let mut ids = Vec::from_iter(groups[0].members().iter().map(|member| member.client_id()));
        ids.sort_unstable();
        ids == ["desk-0", "desk-1"]
    })
    .await;
    let missing = listen(async || {}).topics([kafka.name("missing")]).auto_start(true);
    assert!(registry.add(missing).await.unwrap_err().to_string().contains("missing"));
    soon(registry.shutdown()).await.unwrap();

    let (config, _) = configure(&kafka, &group, "listener.type=BATCH").await;
    let error = config.listeners().topic(&topic, listen(async || {})).start(&client).await;
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Config);
}

#[tokio::test]
async fn retry_topics_come_from_the_file() {
    async fn fail(State(tries): State<mpsc::Sender<String>>, at: Metadata) -> Result<(), Failure> {
        tries.send(at.topic().to_owned()).await?;
        Err("no".into())
    }

    let kafka = Kafka::start().await;
    let topic = kafka.topic(1).await;
    let keys = "retry.topic.enabled=true\nretry.topic.attempts=2\nretry.topic.backoff.delay=5ms";
    let (config, client) = configure(&kafka, &kafka.name("group"), keys).await;
    kafka.fill(&topic, 0, 0..1);
    let (tries, mut tried) = mpsc::channel::<String>(10);
    let listeners = config.listeners().topic(&topic, listen(fail)).with_state(tries);
    let registry = listeners.start(&client).await.unwrap();
    let dead = next(&mut alone(&client).assign([(format!("{topic}-dlt"), 0)]).unwrap()).await;
    assert_eq!(DeadLetter::read(&dead).unwrap().topic(), topic);
    soon(registry.shutdown()).await.unwrap();
    let tried = Vec::from_iter(std::iter::from_fn(|| tried.try_recv().ok()));
    assert_eq!(tried, [topic.clone(), format!("{topic}-retry")]);
}

#[tokio::test]
async fn the_template_has_the_producers_settings() {
    let kafka = Kafka::start().await;
    let topic = kafka.topic(1).await;
    let keys = format!(
        "template.default-topic={topic}\nproducer.acks=0\nproducer.properties.max.request.size=500"
    );
    let (config, client) = configure(&kafka, "unused", &keys).await;
    let template = config.template::<(), String>(&client).unwrap().build().unwrap();
    assert_eq!(template.send_default(None, "unheard").await.unwrap().offset(), None);
    let failed = template.send_default(None, &"x".repeat(500)).await;
    assert!(matches!(failed, Err(TemplateError::Send(e)) if e.kind() == ErrorKind::RecordTooLarge));
}

#[tokio::test]
async fn the_admins_keys_act() {
    let kafka = Kafka::start().await;
    let name = kafka.name("declared");
    let topic = |retention: &str| [NewTopic::new(&name).config("retention.ms", retention)];
    let (config, client) = configure(&kafka, "unused", "admin.auto-create=false").await;
    config.declare_topics(topic("60000")).await.unwrap();
    let missing = client.admin().describe_topics([&name]).await.all().unwrap_err();
    assert_eq!(missing.code(), Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION));

    kafka.create_topic(&name, 1, &[]).await;
    let (config, _) = configure(&kafka, "unused", "admin.modify-topic-configs=true").await;
    config.declare_topics(topic("120000")).await.unwrap();
    eventually(async || {
        let configs = client.admin().describe_configs([ConfigResource::topic(&name)]).await;
        configs.all().unwrap()[0]["retention.ms"].value() == Some("120000")
    })
    .await;

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for is_fatal in [true, false] {
        let keys = format!(
            "admin.bootstrap-servers={}\nadmin.operation-timeout=50ms\nadmin.fail-fast={is_fatal}
            admin.properties.request.timeout.ms=50",
            silent.local_addr().unwrap()
        );
        let (config, _) = configure(&kafka, "unused", &keys).await;
        assert_eq!(soon(config.declare_topics(topic("60000"))).await.is_err(), is_fatal);
    }
}
