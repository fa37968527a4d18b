//! The admin client's retries and timeouts, and the calls that change a broker.

use std::time::Duration;

use klamm::admin::{ConfigChanges, ConfigResource, ConfigSource, GroupFilter, NewTopic};
use klamm::testing::Api;
use klamm::{ErrorCode, ErrorKind};

use crate::admin_records::three_records;
use crate::admin_topics::{codes, only, until_config};
use crate::harness::{Kafka, soon};

#[tokio::test]
async fn a_call_follows_the_controller_the_coordinator_and_the_leader() {
    let kafka = Kafka::local().await;
    let (cluster, partition) = (kafka.cluster(), three_records(&kafka).await);
    let admin = kafka.client_builder().set("retry.backoff.ms", 1).build().unwrap().admin();
    let faults = [
        (Api::CreateTopics, ErrorCode::NOT_CONTROLLER),
        (Api::OffsetCommit, ErrorCode::NOT_COORDINATOR),
        (Api::DeleteRecords, ErrorCode::NOT_LEADER_OR_FOLLOWER),
        (Api::ListGroups, ErrorCode::COORDINATOR_LOAD_IN_PROGRESS),
    ];
    let rules = faults.map(|(api, code)| cluster.on(api).times(2).fail(code));
    let dropped = cluster.on(Api::OffsetFetch).times(2).drop_reply();

    only(admin.create_topics([NewTopic::new("orders")]).await);
    only(admin.alter_group_offsets("billing", [(&partition, 2)]).await);
    assert_eq!(only(admin.delete_records([(&partition, 1)]).await), 1);
    assert_eq!(admin.list_groups(GroupFilter::new()).await.unwrap()[0].id(), "billing");
    assert_eq!(only(admin.list_group_offsets(["billing"]).await)[&partition].offset(), 2);
    assert!(rules.iter().chain([&dropped]).all(|rule| rule.count() == 2));
}

#[tokio::test]
async fn only_the_items_that_failed_are_sent_again() {
    let kafka = Kafka::local().await;
    let (cluster, admin) = (kafka.cluster(), kafka.client().await.admin());
    let busy = ErrorCode::THROTTLING_QUOTA_EXCEEDED;
    cluster.on(Api::CreateTopics).topic("trial").times(2).fail(busy);
    let real = cluster.on(Api::CreateTopics).topic("real").watch();
    let topics = [NewTopic::new("trial").validate_only(true), NewTopic::new("real")];
    assert_eq!(codes(&admin.create_topics(topics).await), [ErrorCode::NONE; 2]);
    assert_eq!(real.count(), 1);
}

#[tokio::test]
async fn a_broker_that_cannot_describe_in_pages_is_asked_for_metadata() {
    let kafka = Kafka::local().await;
    let (admin, name) = (kafka.client().await.admin(), kafka.topic(2).await);
    let eligible = async || {
        let topic = only(admin.describe_topics([&name]).await);
        topic.partitions()[1].eligible_leader_replicas().map(<[i32]>::len)
    };
    assert_eq!(eligible().await, Some(0));
    kafka.cluster().on(Api::DescribeTopicPartitions).fail(ErrorCode::UNSUPPORTED_VERSION);
    assert_eq!(eligible().await, None);
    let missing = admin.describe_topics(["missing"]).await;
    assert_eq!(codes(&missing), [ErrorCode::UNKNOWN_TOPIC_OR_PARTITION]);
}

#[tokio::test]
async fn a_timeout_names_the_item_and_its_last_failure() {
    let kafka = Kafka::local().await;
    let admin = kafka.client().await.admin();
    kafka.cluster().on(Api::DeleteTopics).fail(ErrorCode::NOT_CONTROLLER);
    let mut timeout = Duration::from_millis(50);
    // On a busy machine, a short timeout can pass before the first refusal.
    let error = soon(async {
        loop {
            let error = admin.with_timeout(timeout).delete_topics(["a"]).await.all().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Timeout);
            if error.code().is_some() {
                return error;
            }
            timeout *= 2;
        }
    });
    let expected = r#"deleting topic "a" timed out: deleting topic "a" failed with NOT_CONTROLLER"#;
    assert_eq!(error.await.to_string(), expected);
}

#[tokio::test]
async fn a_call_outlasts_a_crash() {
    let kafka = Kafka::local().await;
    let (cluster, admin) = (kafka.cluster(), kafka.client().await.admin());
    let held = cluster.on(Api::CreateTopics).times(1).hold();
    let call = tokio::spawn(async move { admin.create_topics([NewTopic::new("orders")]).await });
    soon(held.until_arrived(1)).await;
    cluster.crash(1).await.unwrap();
    cluster.restart(1).await.unwrap();
    only(soon(call).await.unwrap());
    kafka.until_led("orders", 1).await;
}

#[tokio::test]
async fn a_brokers_config_overrides_the_cluster_default() {
    let kafka = Kafka::local().await;
    let admin = kafka.client().await.admin();
    let (broker, name) = (ConfigResource::Broker(1), "log.retention.ms");
    let changes = [
        ConfigChanges::new(broker.clone()).set(name, 1000),
        ConfigChanges::new(ConfigResource::ClusterDefault).set(name, 2000),
    ];
    admin.alter_configs(changes).await.all().unwrap();
    let default = (ConfigSource::ClusterDefault, "2000");
    until_config(&admin, &ConfigResource::ClusterDefault, name, default).await;
    until_config(&admin, &broker, name, (ConfigSource::Broker, "1000")).await;
    only(admin.alter_configs([ConfigChanges::new(broker.clone()).delete(name)]).await);
    until_config(&admin, &broker, name, default).await;
}
