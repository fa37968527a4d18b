//! Admin calls that only Apache Kafka serves so far, on one node of fixed voters.
//!
//! `cargo xtask interop on-kafka/cluster-admin` runs them.

use std::time::Duration;

use klamm::admin::{
    ConfigChanges, ConfigResource, ConfigResourceType, ConfigSource, Election, NewReassignment,
    Voter,
};
use klamm::{ErrorCode, ErrorKind};

use crate::admin_topics::{codes, only, until_config};
use crate::harness::{Kafka, soon};

const NO_NODE: i32 = 9999;

#[tokio::test]
#[ignore = "needs Apache Kafka"]
async fn a_partition_with_its_preferred_leader_needs_no_election() {
    let kafka = Kafka::start().await;
    let (admin, topic) = (kafka.client().await.admin(), kafka.topic(1).await);
    for election in [Election::Preferred, Election::Unclean] {
        let results = admin.elect_leaders(election, [(&*topic, 7), (&*topic, 0)]).await;
        assert_eq!(codes(&results), [ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, ErrorCode::NONE]);
        assert!(!only(admin.elect_leaders(election, [(&*topic, 0)]).await));
        assert_eq!(admin.elect_all_leaders(election).await.unwrap().all().unwrap(), []);
    }
}

#[tokio::test]
#[ignore = "needs Apache Kafka"]
async fn each_reassignment_has_its_own_result() {
    let kafka = Kafka::start().await;
    let (admin, topic) = (kafka.client().await.admin(), kafka.topic(5).await);
    let here = only(admin.describe_topics([&topic]).await).partitions()[0].replicas()[0];
    let changes = [
        NewReassignment::start((&*topic, 0), [here]),
        NewReassignment::start((&*topic, 1), [here]).keep_replication_factor(true),
        NewReassignment::start((&*topic, 2), [here, NO_NODE]),
        NewReassignment::cancel((&*topic, 3)),
        NewReassignment::start((&*topic, 9), [here]),
    ];
    let expected = [
        ErrorCode::NONE,
        ErrorCode::NONE,
        ErrorCode::INVALID_REPLICA_ASSIGNMENT,
        ErrorCode::NO_REASSIGNMENT_IN_PROGRESS,
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
    ];
    assert_eq!(codes(&admin.alter_reassignments(changes).await), expected);
    let nowhere = admin.alter_reassignments([NewReassignment::start((&*topic, 4), [])]).await;
    assert_eq!(nowhere.all().unwrap_err().kind(), ErrorKind::Usage);
}

#[tokio::test]
#[ignore = "needs Apache Kafka"]
async fn the_quorums_only_voter_leads_it() {
    let kafka = Kafka::start().await;
    let quorum = kafka.client().await.admin().describe_quorum().await.unwrap();
    let [voter] = quorum.voters() else { panic!("{quorum:?}") };
    assert_eq!(voter.id(), quorum.leader());
    assert!(quorum.high_watermark() > Some(0) && voter.log_end_offset() >= quorum.high_watermark());
    assert!(voter.last_fetch_timestamp().is_some() && voter.last_caught_up_timestamp().is_some());
    let endpoint = voter.endpoints()[0].to_string();
    assert!(endpoint.starts_with("CONTROLLER://127.0.0.1:"), "{endpoint}");
}

#[tokio::test]
#[ignore = "needs Apache Kafka"]
async fn changes_to_unknown_nodes_are_refused_with_the_controllers_reason() {
    let kafka = Kafka::start().await;
    let admin = kafka.client().await.admin().with_timeout(Duration::from_secs(30));
    let unregistered = admin.unregister_broker(NO_NODE).await.unwrap_err();
    assert_eq!(unregistered.code(), Some(ErrorCode::BROKER_ID_NOT_REGISTERED));

    // A quorum of fixed voters refuses before it would connect to the endpoint.
    let endpoint = admin.describe_quorum().await.unwrap().voters()[0].endpoints()[0].clone();
    let voter = Voter::new(NO_NODE, "zMVHtJ3sQyGAZ3bYWmVWPg").endpoint(endpoint);
    let foreign = voter.clone().cluster_id("another");
    let cases =
        [(voter, ErrorCode::UNSUPPORTED_VERSION), (foreign, ErrorCode::INCONSISTENT_CLUSTER_ID)];
    for (voter, code) in cases {
        assert_eq!(admin.add_voter(voter.clone()).await.unwrap_err().code(), Some(code));
        assert_eq!(admin.remove_voter(voter).await.unwrap_err().code(), Some(code));
    }
    let unnamed = admin.remove_voter(Voter::new(NO_NODE, "no id")).await.unwrap_err();
    assert_eq!(unnamed.kind(), ErrorKind::Usage);
}

#[tokio::test]
#[ignore = "needs Apache Kafka"]
async fn groups_and_metrics_subscriptions_have_configs() {
    let kafka = Kafka::start().await;
    let admin = kafka.client().await.admin();
    let group = (ConfigResource::Group(kafka.name("group")), ConfigResourceType::Group);
    let metrics =
        (ConfigResource::ClientMetrics(kafka.name("metrics")), ConfigResourceType::ClientMetrics);
    for ((resource, kind), name, source) in [
        (group, "consumer.session.timeout.ms", ConfigSource::Group),
        (metrics, "interval.ms", ConfigSource::ClientMetrics),
    ] {
        let changes = || [ConfigChanges::new(resource.clone())];
        let is_listed =
            async || admin.list_config_resources([kind]).await.unwrap().contains(&resource);
        only(admin.alter_configs(changes().map(|c| c.set(name, 50_000))).await);
        until_config(&admin, &resource, name, (source, "50000")).await;
        soon(async { while !is_listed().await {} }).await;
        only(admin.alter_configs(changes().map(|c| c.delete(name))).await);
        soon(async { while is_listed().await {} }).await;
    }
}

#[tokio::test]
#[ignore = "needs Apache Kafka"]
async fn every_kind_of_resource_is_listed_and_a_topic_is_described_in_pages() {
    let kafka = Kafka::start().await;
    let (admin, topic) = (kafka.client().await.admin(), kafka.topic(3).await);
    let described = only(admin.with_page_size(2).describe_topics([&topic]).await);
    let last = &described.partitions()[2];
    assert_eq!(last.eligible_leader_replicas(), Some(&[][..]));

    let listed = admin.list_config_resources([]).await.unwrap();
    let broker = last.leader().unwrap();
    let loggers = ConfigResource::BrokerLogger(broker);
    for resource in [ConfigResource::topic(topic), ConfigResource::Broker(broker), loggers] {
        assert!(listed.contains(&resource), "{resource} is not in {listed:?}");
    }
}
