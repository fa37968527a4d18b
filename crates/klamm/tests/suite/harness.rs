//! What every test starts from: a broker, and names that no other test uses.

use std::panic::Location;
use std::path::Path;
use std::time::{Duration, Instant};

use klamm::config::GroupProtocol;
use klamm::testing::{Api, TestCluster, TestClusterBuilder};
use klamm::{Client, ClientBuilder, ErrorCode};
use klamm_protocol::messages::create_topics::{CreatableTopic, CreatableTopicConfig};
use klamm_protocol::messages::{CreateTopicsRequest, MetadataResponse};

pub(crate) use crate::patience::{PATIENCE, soon};
use crate::raw::{self, Raw};

/// For a topic whose records have small timestamps, which any check of retention would delete.
pub(crate) const TIMELESS: &[(&str, &str)] = &[("retention.ms", "-1")];
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// The broker of one test. Its futures work on any executor.
pub(crate) struct Kafka {
    bootstrap_servers: String,
    cluster: Option<TestCluster>,
    /// That of its clients: `KLAMM_TEST_GROUP_PROTOCOL`, unless the test is about one of them.
    pub(crate) protocol: GroupProtocol,
}

impl Kafka {
    /// The broker at `KLAMM_TEST_BOOTSTRAP` if that is set, and otherwise a `TestCluster`.
    pub(crate) async fn start() -> Kafka {
        let Some(external) = std::env::var_os("KLAMM_TEST_BOOTSTRAP") else {
            return Kafka::of(TestCluster::builder()).await;
        };
        let servers = external.to_str().map(str::trim).filter(|servers| !servers.is_empty());
        let servers = servers.expect("KLAMM_TEST_BOOTSTRAP must be host:port, or not be set");
        Kafka { bootstrap_servers: servers.to_owned(), cluster: None, protocol: group_protocol() }
    }

    /// Always a `TestCluster`. Only for tests under `faults/`.
    #[track_caller]
    pub(crate) fn local() -> impl Future<Output = Kafka> {
        Kafka::local_with(TestCluster::builder())
    }

    /// A `TestCluster` with settings of the test's own. Only for tests under `faults/`.
    #[track_caller]
    pub(crate) fn local_with(cluster: TestClusterBuilder) -> impl Future<Output = Kafka> {
        let file = Path::new(Location::caller().file());
        assert!(
            file.iter().any(|part| part == "faults"),
            "{file:?} must move under faults/, or it would pass for a test of the external broker"
        );
        Kafka::of(cluster)
    }

    async fn of(cluster: TestClusterBuilder) -> Kafka {
        let cluster = cluster.start().await.unwrap();
        Kafka {
            bootstrap_servers: cluster.bootstrap_servers().to_owned(),
            cluster: Some(cluster),
            protocol: group_protocol(),
        }
    }

    /// For a test of what only one group protocol does.
    pub(crate) fn speaking(self, protocol: GroupProtocol) -> Kafka {
        Kafka { protocol, ..self }
    }

    pub(crate) fn is_classic(&self) -> bool {
        self.protocol == GroupProtocol::Classic
    }

    /// The request that keeps a member in its group, and the code that says it has been left behind.
    pub(crate) fn heartbeat(&self) -> (Api, ErrorCode) {
        match self.is_classic() {
            true => (Api::Heartbeat, ErrorCode::ILLEGAL_GENERATION),
            false => (Api::ConsumerGroupHeartbeat, ErrorCode::FENCED_MEMBER_EPOCH),
        }
    }

    /// The setting under which members keep the partitions that do not move.
    pub(crate) fn cooperative(&self) -> (&'static str, &'static str) {
        match self.is_classic() {
            true => ("partition.assignment.strategy", "cooperative-sticky"),
            false => ("group.remote.assignor", "uniform"),
        }
    }

    /// The cluster of a [`Kafka::local`].
    pub(crate) fn cluster(&self) -> &TestCluster {
        self.cluster.as_ref().expect("a test that needs the cluster starts with Kafka::local")
    }

    pub(crate) fn bootstrap_servers(&self) -> &str {
        &self.bootstrap_servers
    }

    pub(crate) fn client_builder(&self) -> ClientBuilder {
        let builder = Client::builder().bootstrap_servers(self.bootstrap_servers());
        match self.is_classic() {
            true => builder.set("heartbeat.interval.ms", 20),
            false => builder.set("group.protocol", self.protocol),
        }
    }

    pub(crate) async fn client(&self) -> Client {
        self.client_builder().connect().await.unwrap()
    }

    /// A name for a topic or a group that no other test or run uses. Nothing is created.
    pub(crate) fn name(&self, hint: &str) -> String {
        let prefix = std::env::var("KLAMM_TEST_PREFIX").unwrap_or_else(|_| "suite".into());
        format!("{prefix}-{hint}-{:016x}", rand::random::<u64>())
    }

    /// Creates a topic, waits until each partition is led, and gives its name.
    pub(crate) async fn topic(&self, partitions: i32) -> String {
        self.topic_with(partitions, &[]).await
    }

    /// As [`Kafka::topic`], with settings.
    pub(crate) async fn topic_with(&self, partitions: i32, configs: &[(&str, &str)]) -> String {
        let name = self.name("topic");
        self.create_topic(&name, partitions, configs).await;
        name
    }

    /// As [`Kafka::topic_with`], under a name that is made from [`Kafka::name`].
    pub(crate) async fn create_topic(&self, name: &str, partitions: i32, configs: &[(&str, &str)]) {
        let configs = configs.iter().map(|&(name, value)| CreatableTopicConfig {
            name: name.to_owned(),
            value: Some(value.to_owned()),
        });
        let topic = CreatableTopic {
            name: name.to_owned(),
            num_partitions: partitions,
            replication_factor: -1,
            configs: configs.collect(),
            ..Default::default()
        };
        let timeout_ms = PATIENCE.as_millis() as i32;
        let request = CreateTopicsRequest { topics: vec![topic], timeout_ms, validate_only: false };
        let metadata = self.raw().metadata(name);
        let mut controller = connect_to(&metadata, metadata.controller_id).expect("a controller");
        // With ZooKeeper, a deleted topic keeps its name for a moment after it has left the metadata.
        let started = Instant::now();
        let created = loop {
            let created = controller.call(5, &request).topics.remove(0);
            if created.error_code != ErrorCode::TOPIC_ALREADY_EXISTS || started.elapsed() > PATIENCE
            {
                break created;
            }
            std::thread::sleep(POLL_INTERVAL);
        };
        assert_eq!(created.error_code, ErrorCode::NONE, "{name}: {:?}", created.error_message);
        self.until_led(name, partitions).await;
    }

    /// Makes a deleted topic anew, with one partition. Kafka serves the old one a moment longer.
    pub(crate) async fn create_again(&self, name: &str) {
        let (mut any, started) = (self.raw(), Instant::now());
        while !any.metadata(name).topics[0].error_code.is_error() {
            assert!(started.elapsed() < PATIENCE, "{name} is still there");
            std::thread::sleep(POLL_INTERVAL);
        }
        self.create_topic(name, 1, &[]).await;
    }

    /// Waits until a topic has this many partitions, and the leader of each serves it.
    pub(crate) async fn until_led(&self, topic: &str, partitions: i32) {
        let (mut any, started) = (self.raw(), Instant::now());
        loop {
            let metadata = any.metadata(topic);
            let listed = &metadata.topics[0].partitions;
            let is_led = listed.len() == partitions as usize
                && listed.iter().all(|partition| {
                    let request = raw::latest_offset(topic, partition.partition_index);
                    connect_to(&metadata, partition.leader_id).is_some_and(|mut leader| {
                        !leader.call(4, &request).topics[0].partitions[0].error_code.is_error()
                    })
                });
            if is_led {
                return;
            }
            assert!(started.elapsed() < PATIENCE, "{topic} is not led: {metadata:?}");
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    /// A connection for requests made by hand, with the client id `harness`.
    pub(crate) fn raw(&self) -> Raw {
        let first = self.bootstrap_servers.split(',').next().unwrap_or_default();
        Raw::connect(first.trim(), "harness")
    }
}

fn group_protocol() -> GroupProtocol {
    match std::env::var("KLAMM_TEST_GROUP_PROTOCOL").as_deref() {
        Err(std::env::VarError::NotPresent) | Ok("classic") => GroupProtocol::Classic,
        Ok("consumer") => GroupProtocol::Consumer,
        other => panic!("KLAMM_TEST_GROUP_PROTOCOL must be classic or consumer, not {other:?}"),
    }
}

fn connect_to(metadata: &MetadataResponse, id: i32) -> Option<Raw> {
    let broker = metadata.brokers.iter().find(|broker| broker.node_id == id)?;
    Some(Raw::connect((broker.host.as_str(), broker.port as u16), "harness"))
}
