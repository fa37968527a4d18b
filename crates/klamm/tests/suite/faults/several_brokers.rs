//! A `TestCluster` of several brokers, and clients that have to choose among them.

use klamm::admin::NewTopic;
use klamm::producer::Record;
use klamm::testing::{Api, TestCluster, TestClusterBuilder};

use crate::consuming::{alone, take};
use crate::harness::{Kafka, soon};

/// Three brokers, none of which is given up for dead because the machine is busy.
pub(super) fn steady() -> TestClusterBuilder {
    TestCluster::builder().brokers(3).set("broker.session.timeout.ms", 600_000)
}

impl Kafka {
    /// A topic whose partitions have these replicas, the leader first, all in sync.
    pub(super) async fn topic_on(&self, replicas: &[&[i32]]) -> String {
        let name = self.name("topic");
        let topic = NewTopic::new(&name).assignments(replicas.iter().map(|ids| ids.to_vec()));
        self.client().await.admin().create_topics([topic]).await.all().unwrap();
        for partition in 0..replicas.len() as i32 {
            soon(self.cluster().until_in_sync(&name, partition)).await.unwrap();
        }
        name
    }
}

#[tokio::test]
async fn three_brokers_list_each_other_with_their_racks_and_replicate_by_default() {
    let kafka = Kafka::local_with(steady().rack(1, "a").rack(3, "c")).await;
    assert_eq!(kafka.cluster().broker_ids(), [1, 2, 3]);
    let mut brokers = kafka.raw().metadata("none").brokers;
    brokers.sort_by_key(|broker| broker.node_id);
    let racks = Vec::from_iter(brokers.iter().map(|broker| broker.rack.as_deref()));
    assert_eq!(racks, [Some("a"), None, Some("c")]);

    let topic = kafka.topic(1).await;
    let leader = soon(kafka.cluster().leader(&topic, 0)).await.unwrap();
    let partition = kafka.raw().metadata(&topic).topics.remove(0).partitions.remove(0);
    assert_eq!((partition.leader_id, partition.isr_nodes.len()), (leader, 3));
    let unknown = soon(kafka.cluster().leader(&topic, 1)).await.unwrap_err();
    assert!(unknown.to_string().contains("knows partition 1"), "{unknown}");
    let controller = kafka.cluster().crash(0).await.unwrap_err();
    assert!(controller.to_string().ends_with("no broker 0; its ids are [1, 2, 3]"), "{controller}");
}

#[tokio::test]
async fn a_shape_that_cannot_be_is_refused() {
    for (builder, expected) in [
        (TestCluster::builder().brokers(0), "1 to 9 brokers, not 0"),
        (TestCluster::builder().brokers(10), "1 to 9 brokers, not 10"),
        (steady().rack(4, "d"), "no broker 4"),
        (steady().set("process.roles", "broker"), "it sets \"process.roles\" itself"),
    ] {
        let error = builder.start().await.unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[tokio::test]
async fn rules_leave_the_brokers_own_requests_alone() {
    let kafka = Kafka::local_with(steady()).await;
    let (cluster, topic) = (kafka.cluster(), kafka.topic_on(&[&[1, 2, 3]]).await);
    cluster.stop(2).await.unwrap();
    kafka.fill(&topic, 0, 0..3);
    soon(cluster.until_connections(0)).await;
    let held = cluster.on_any().hold();
    cluster.restart(2).await.unwrap();
    soon(cluster.until_in_sync(&topic, 0)).await.unwrap();
    assert_eq!((held.count(), cluster.connections()), (0, 0));
}

#[tokio::test]
async fn requests_go_to_each_partitions_leader_and_a_silent_one_holds_up_no_other() {
    let kafka = Kafka::local_with(steady()).await;
    let topic = kafka.topic_on(&[&[1, 2, 3], &[2, 3, 1], &[3, 1, 2]]).await;
    let (client, cluster) = (kafka.client().await, kafka.cluster());
    let producer = client.producer::<String, String>().build().unwrap();
    let produces = [1, 2, 3].map(|id| cluster.on(Api::Produce).broker(id).watch());
    for (partition, expected) in [(0, [1, 0, 0]), (2, [1, 0, 1]), (1, [1, 1, 1])] {
        let value = partition.to_string();
        soon(producer.send(Record::to(&topic).partition(partition).value(&value))).await.unwrap();
        assert_eq!(produces.each_ref().map(|rule| rule.count()), expected);
    }

    let silent = cluster.on(Api::Fetch).broker(2).hold();
    let mut consumer = alone(&client).assign((0..3).map(|index| (&*topic, index))).unwrap();
    let mut values = take(&mut consumer, 2).await;
    values.sort();
    assert_eq!(values, [0, 2]);
    silent.remove();
    assert_eq!(take(&mut consumer, 1).await, [1]);
}

#[tokio::test]
async fn a_consumer_reads_from_the_follower_in_its_rack_until_that_stops() {
    let selector = "org.apache.kafka.common.replica.RackAwareReplicaSelector";
    let builder = steady().rack(1, "a").rack(2, "b").rack(3, "c");
    let kafka = Kafka::local_with(builder.set("replica.selector.class", selector)).await;
    let (cluster, topic) = (kafka.cluster(), kafka.topic_on(&[&[1, 2, 3]]).await);
    kafka.fill(&topic, 0, 0..3);
    let at_follower = cluster.on(Api::Fetch).broker(3).watch();
    let client = kafka.client().await;
    let mut consumer = alone(&client).set("client.rack", "c").assign([(&*topic, 0)]).unwrap();
    assert_eq!(take(&mut consumer, 3).await, [0, 1, 2]);
    soon(at_follower.until_answered(1)).await;

    let at_leader = cluster.on(Api::Fetch).broker(1).hold();
    kafka.fill(&topic, 0, 3..5);
    assert_eq!(take(&mut consumer, 2).await, [3, 4]);

    at_leader.remove();
    cluster.stop(3).await.unwrap();
    kafka.fill(&topic, 0, 5..6);
    assert_eq!(take(&mut consumer, 1).await, [5]);
}

#[tokio::test]
async fn a_wiped_broker_copies_its_partitions_and_can_then_serve_them_alone() {
    let kafka = Kafka::local_with(steady()).await;
    let (cluster, topic) = (kafka.cluster(), kafka.topic_on(&[&[1, 2, 3]]).await);
    kafka.fill(&topic, 0, 0..3);
    cluster.stop(1).await.unwrap();
    cluster.wipe(1).await.unwrap();
    assert!(!cluster.directory().join("1").exists());
    cluster.restart(1).await.unwrap();
    soon(cluster.until_in_sync(&topic, 0)).await.unwrap();

    cluster.stop(2).await.unwrap();
    cluster.stop(3).await.unwrap();
    assert_eq!(soon(cluster.leader(&topic, 0)).await.unwrap(), 1);
    let mut consumer = alone(&kafka.client().await).assign([(&*topic, 0)]).unwrap();
    assert_eq!(take(&mut consumer, 3).await, [0, 1, 2]);
}

#[tokio::test]
async fn all_brokers_may_crash_and_come_back_one_by_one() {
    let kafka = Kafka::local_with(steady()).await;
    let (cluster, topic) = (kafka.cluster(), kafka.topic_on(&[&[1, 2, 3]]).await);
    kafka.fill(&topic, 0, 0..3);
    for id in [1, 2, 3] {
        cluster.crash(id).await.unwrap();
    }
    soon(cluster.leader(&topic, 0)).await.unwrap_err();
    for id in [3, 1, 2] {
        cluster.restart(id).await.unwrap();
    }
    soon(cluster.until_in_sync(&topic, 0)).await.unwrap();
    let mut consumer = alone(&kafka.client().await).assign([(&*topic, 0)]).unwrap();
    assert_eq!(take(&mut consumer, 3).await, [0, 1, 2]);
}
