//! The life of a `TestCluster`.

use std::io::ErrorKind;
use std::net::TcpListener;

use klamm::Blocking;
use klamm::testing::{Api, TestCluster};
use klamm_protocol::messages::{ApiVersionsRequest, DescribeConfigsRequest, describe_configs};

use crate::harness::{Kafka, soon};

fn is_served(kafka: &Kafka) -> bool {
    let mut raw = kafka.raw();
    raw.send(0, &ApiVersionsRequest::default());
    raw.receive::<ApiVersionsRequest>().is_some()
}

#[test]
fn it_works_without_an_executor_and_leaves_nothing_behind() {
    let cluster = TestCluster::start().wait().unwrap();
    let _client = cluster.client().wait().unwrap();
    let directory = cluster.directory().to_owned();
    assert!(directory.join("1").is_dir());
    drop(cluster);
    assert!(!directory.exists());
}

#[tokio::test]
async fn a_broker_that_is_down_keeps_its_port_and_serves_nobody() {
    let kafka = Kafka::local().await;
    let (cluster, topic) = (kafka.cluster(), kafka.topic(2).await);
    for is_crash in [false, true, true, false] {
        let mut open = kafka.raw();
        open.metadata(&topic);
        if is_crash { cluster.crash(1).await } else { cluster.stop(1).await }.unwrap();
        assert_eq!(cluster.connections(), 0);
        open.send(0, &ApiVersionsRequest::default());
        assert_eq!(open.receive::<ApiVersionsRequest>(), None);
        assert!(!is_served(&kafka));
        let taken = TcpListener::bind(cluster.bootstrap_servers()).unwrap_err();
        assert_eq!(taken.kind(), ErrorKind::AddrInUse);

        cluster.restart(1).await.unwrap();
        assert_eq!(kafka.raw().metadata(&topic).topics[0].partitions.len(), 2);
    }
}

#[tokio::test]
async fn a_broker_is_stopped_and_restarted_from_any_state() {
    let kafka = Kafka::local().await;
    let cluster = kafka.cluster();
    let held = cluster.on(Api::ApiVersions).times(1).hold_reply();
    let mut waiting = kafka.raw();
    waiting.send(0, &ApiVersionsRequest::default());
    soon(held.until_answered(1)).await;
    cluster.restart(1).await.unwrap();
    assert_eq!(waiting.receive::<ApiVersionsRequest>(), None);
    assert!(is_served(&kafka));

    cluster.stop(1).await.unwrap();
    cluster.stop(1).await.unwrap();
    cluster.crash(1).await.unwrap();
    assert!(!is_served(&kafka));
    assert_eq!(cluster.broker_ids(), [1]);
    let error = cluster.restart(0).await.unwrap_err();
    assert_eq!(error.to_string(), "the test cluster has no broker 0; its ids are [1]");
}

#[tokio::test]
async fn a_setting_replaces_the_default_for_tests() {
    let name = "group.min.session.timeout.ms";
    let kafka = Kafka::local_with(TestCluster::builder().set(name, 1234)).await;
    let resource = describe_configs::DescribeConfigsResource {
        resource_type: 4,
        resource_name: "1".into(),
        configuration_keys: Some(vec![name.into()]),
    };
    let request = DescribeConfigsRequest { resources: vec![resource], ..Default::default() };
    assert_eq!(kafka.raw().call(4, &request).results[0].configs[0].value.as_deref(), Some("1234"));
}

#[tokio::test]
async fn a_setting_that_would_not_act_is_refused_by_name() {
    for (name, value, expected) in [
        ("num.partitons", "3", "did you mean num.partitions?"),
        ("num.partitions", "many", "num.partitions"),
        ("log.dirs", "elsewhere", "it sets \"log.dirs\" itself"),
        ("remote.log.storage.system.enable", "true", "is not supported"),
    ] {
        let error = TestCluster::builder().set(name, value).start().await.unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[tokio::test]
async fn connections_are_counted_until_either_end_closes_them() {
    let kafka = Kafka::local().await;
    let (first, _second) = (kafka.raw(), kafka.raw());
    soon(kafka.cluster().until_connections(2)).await;
    drop(first);
    soon(kafka.cluster().until_connections(1)).await;

    let kafka = Kafka::local_with(TestCluster::builder().set("connections.max.idle.ms", 50)).await;
    let mut idle = kafka.raw();
    idle.send(0, &ApiVersionsRequest::default());
    idle.receive::<ApiVersionsRequest>();
    soon(kafka.cluster().until_connections(0)).await;
}
