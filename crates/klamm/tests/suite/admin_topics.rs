//! The admin client's topics, partitions and configs.

use std::fmt::Debug;

use klamm::admin::{
    Admin, Config, ConfigChanges, ConfigResource, ConfigSource, NewPartitions, NewTopic, Results,
};
use klamm::{Blocking, ErrorCode, ErrorKind};

use crate::harness::{Kafka, soon};

/// Each item's error code, which is `NONE` if it succeeded.
pub(crate) fn codes<K, T>(results: &Results<K, T>) -> Vec<ErrorCode> {
    let code = |error: &klamm::Error| error.code().unwrap_or_else(|| panic!("{error}"));
    results.iter().map(|(_, result)| result.as_ref().err().map_or(ErrorCode::NONE, code)).collect()
}

pub(crate) fn only<K, T: Debug>(results: Results<K, T>) -> T {
    let [value] = results.all().unwrap().try_into().unwrap();
    value
}

/// Waits until the broker has heard that a config has this source and value.
pub(crate) async fn until_config(
    admin: &Admin,
    resource: &ConfigResource,
    name: &str,
    wanted: (ConfigSource, &str),
) -> Config {
    soon(async {
        loop {
            let config = only(admin.describe_configs([resource.clone()]).await).remove(name);
            if let Some(found) =
                config.filter(|c| (c.source(), c.value()) == (wanted.0, Some(wanted.1)))
            {
                return found;
            }
        }
    })
    .await
}

#[tokio::test]
async fn a_topic_is_created_described_grown_listed_and_deleted() {
    let kafka = Kafka::start().await;
    let (admin, name) = (kafka.client().await.admin(), kafka.name("admin"));
    let created = only(admin.create_topics([NewTopic::new(&name).partitions(2)]).await);
    assert_eq!((created.partitions(), created.replication_factor()), (Some(2), Some(1)));
    kafka.until_led(&name, 2).await;

    let topic = only(admin.describe_topics([&name]).await);
    assert_eq!((topic.name(), topic.id(), topic.partitions().len()), (&*name, created.id(), 2));
    let leader = topic.partitions()[0].leader().unwrap();
    assert_eq!(topic.partitions()[0].in_sync_replicas(), [leader]);

    let trial = NewPartitions::new(&name, 9).validate_only(true);
    only(admin.create_partitions([trial]).await);
    only(admin.create_partitions([NewPartitions::new(&name, 3).assignments([[leader]])]).await);
    kafka.until_led(&name, 3).await;
    let fewer = admin.create_partitions([NewPartitions::new(&name, 1)]).await;
    assert_eq!(codes(&fewer), [ErrorCode::INVALID_PARTITIONS]);

    let is_listed = async || admin.list_topics().await.unwrap().iter().any(|t| t.name() == name);
    assert!(is_listed().await);
    only(admin.delete_topics([&name]).await);
    soon(async { while is_listed().await {} }).await;
}

#[tokio::test]
async fn each_topic_has_its_own_result_in_the_order_asked() {
    let kafka = Kafka::start().await;
    let (admin, existing) = (kafka.client().await.admin(), kafka.topic(1).await);
    let broker = admin.describe_cluster().await.unwrap().brokers().next().unwrap().id();
    let [placed, trial, wide, odd] = ["z", "y", "x", "w"].map(|hint| kafka.name(hint));
    let results = admin
        .create_topics([
            NewTopic::new(&placed).assignments([[broker], [broker]]),
            NewTopic::new(&existing),
            NewTopic::new(&trial).validate_only(true),
            NewTopic::new(&wide).replication_factor(99),
            NewTopic::new("no spaces"),
            NewTopic::new(&odd).config("no.such.config", 1),
        ])
        .await;
    let names = Vec::from_iter(results.iter().map(|(name, _)| name.as_str()));
    assert_eq!(names, [&*placed, &existing, &trial, &wide, "no spaces", &odd]);
    let expected = [
        ErrorCode::NONE,
        ErrorCode::TOPIC_ALREADY_EXISTS,
        ErrorCode::NONE,
        ErrorCode::INVALID_REPLICATION_FACTOR,
        ErrorCode::INVALID_TOPIC_EXCEPTION,
        ErrorCode::INVALID_CONFIG,
    ];
    assert_eq!(codes(&results), expected);
    assert!(results.all().unwrap_err().to_string().contains(&existing));
    kafka.until_led(&placed, 2).await;

    // Neither the trial nor describing it creates the topic.
    let expected = [ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, ErrorCode::NONE, ErrorCode::NONE];
    assert_eq!(codes(&admin.describe_topics([&trial, &placed, &placed]).await), expected);
    assert_eq!(codes(&admin.delete_topics([&trial, &placed, &placed]).await), expected);
}

#[tokio::test]
async fn topics_are_described_alike_whatever_the_size_of_a_page() {
    let kafka = Kafka::start().await;
    let admin = kafka.client().await.admin();
    let names =
        [kafka.topic(3).await, kafka.name("missing"), kafka.topic(2).await, kafka.name("z")];
    let describe = async |size| {
        let results = admin.with_page_size(size).describe_topics(&names).await.into_iter();
        Vec::from_iter(results.map(|(_, result)| result.map_err(|error| error.code())))
    };
    let whole = describe(100).await;
    let counts = whole.iter().map(|topic| topic.clone().map(|topic| topic.partitions().len()));
    let missing = Err(Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION));
    assert_eq!(Vec::from_iter(counts), [Ok(3), missing, Ok(2), missing]);
    for size in 0..=5 {
        assert_eq!(describe(size).await, whole, "in pages of {size}");
    }
    let moving = admin.list_reassignments().await.unwrap();
    assert!(!moving.keys().any(|partition| partition.topic() == names[0]));
}

#[tokio::test]
async fn what_cannot_be_sent_as_asked_is_not_sent() {
    let kafka = Kafka::start().await;
    let (admin, name) = (kafka.client().await.admin(), kafka.name("twice"));
    let long = NewTopic::new(kafka.name("long")).config("retention.ms", "1".repeat(32_768));
    let topics = [NewTopic::new(&name), NewTopic::new(&name).validate_only(true), long];
    for (name, result) in admin.create_topics(topics).await {
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Usage);
        let described = admin.describe_topics([name]).await;
        assert_eq!(codes(&described), [ErrorCode::UNKNOWN_TOPIC_OR_PARTITION]);
    }
    assert_eq!(admin.create_topics([]).await.all().unwrap(), []);
}

#[tokio::test]
async fn a_topics_configs_change_one_by_one_and_tell_their_source() {
    let kafka = Kafka::start().await;
    let (admin, name) = (kafka.client().await.admin(), kafka.name("configs"));
    only(
        admin
            .create_topics([NewTopic::new(&name).partitions(1).config("segment.ms", 70_000)])
            .await,
    );
    kafka.until_led(&name, 1).await;
    let topic = ConfigResource::topic(&name);
    let changes = || ConfigChanges::new(topic.clone());

    only(admin.alter_configs([changes().set("segment.ms", 80_000).validate_only(true)]).await);
    only(admin.alter_configs([changes().append("cleanup.policy", "compact")]).await);
    let both = (ConfigSource::Topic, "delete,compact");
    let policy = until_config(&admin, &topic, "cleanup.policy", both).await;
    let synonyms = Vec::from_iter(policy.synonyms().iter().map(|s| (s.name(), s.source())));
    let default = ("log.cleanup.policy", ConfigSource::Default);
    assert_eq!(synonyms, [("cleanup.policy", ConfigSource::Topic), default]);
    until_config(&admin, &topic, "segment.ms", (ConfigSource::Topic, "70000")).await;

    let undo = changes().subtract("cleanup.policy", "delete").delete("segment.ms");
    only(admin.alter_configs([undo]).await);
    until_config(&admin, &topic, "cleanup.policy", (ConfigSource::Topic, "compact")).await;
    until_config(&admin, &topic, "segment.ms", (ConfigSource::Default, "604800000")).await;

    let missing = ConfigResource::topic(kafka.name("missing"));
    let bad =
        [changes().set("no.such.config", 1), ConfigChanges::new(missing).set("segment.ms", 9)];
    let expected = [ErrorCode::INVALID_CONFIG, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION];
    assert_eq!(codes(&admin.alter_configs(bad).await), expected);
}

#[test]
fn brokers_are_described_without_an_executor() {
    let kafka = Kafka::start().wait();
    let (admin, topic) = (kafka.client().wait().admin(), kafka.topic(1).wait());
    let cluster = admin.describe_cluster().wait().unwrap();
    assert!(cluster.id().is_some() && cluster.controller().is_some());
    let id = only(admin.describe_topics([&topic]).wait()).partitions()[0].leader().unwrap();

    let resources =
        [ConfigResource::Broker(id), ConfigResource::Broker(9999), ConfigResource::ClusterDefault];
    let configs = admin.describe_configs(resources).wait();
    let expected = [ErrorCode::NONE, ErrorCode::BROKER_NOT_AVAILABLE, ErrorCode::NONE];
    assert_eq!(codes(&configs), expected);
    let configs = configs.into_iter().next().unwrap().1.unwrap();
    assert!(configs["log.dirs"].is_read_only());

    let dirs = only(admin.describe_log_dirs([id]).wait());
    let holder =
        dirs.iter().find(|d| d.replicas().iter().any(|r| r.topic_partition().topic() == topic));
    assert!(holder.unwrap().error().is_none() && !holder.unwrap().path().is_empty());
}
