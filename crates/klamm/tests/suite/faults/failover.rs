//! Clients whose leaders and coordinators move to other brokers.

use std::cell::Cell;

use klamm::Client;
use klamm::config::OffsetReset;
use klamm::producer::Record;
use klamm::testing::{Api, TestCluster, TestClusterBuilder};

use super::several_brokers::steady;
use crate::consuming::{BRIEF, Running, alone, committed, in_group, take};
use crate::harness::{Kafka, soon};

/// Three brokers that soon notice a crash. On a busy machine, leaders may also move without one.
fn watchful() -> TestClusterBuilder {
    TestCluster::builder().brokers(3).set("broker.session.timeout.ms", 2000)
}

/// Sends and reads all the while that `faults` runs, and checks that each record comes once and in
/// order.
async fn assert_flows_through(kafka: &Kafka, topic: &str, faults: impl Future<Output = ()>) {
    let client = kafka.client().await;
    let producer = client.producer::<String, String>().build().unwrap();
    let mut member = Running::start(in_group(&client, "group"), topic);
    soon(producer.send(Record::to(topic).value("0"))).await.unwrap();
    member.until(|story| story.values == [0]).await;

    let is_over = Cell::new(false);
    let send = async {
        let (mut deliveries, mut is_last) = (Vec::new(), false);
        while !is_last {
            is_last = is_over.get();
            let value = (deliveries.len() + 1).to_string();
            deliveries.push(producer.enqueue(Record::to(topic).value(&value)).await.unwrap());
            tokio::time::sleep(BRIEF / 4).await;
        }
        deliveries
    };
    let (deliveries, ()) = tokio::join!(send, async {
        faults.await;
        is_over.set(true);
    });
    let last = deliveries.len() as i64;
    for (offset, delivery) in (1..).zip(deliveries) {
        assert_eq!(soon(delivery).await.unwrap().offset(), Some(offset));
    }
    member.until(|story| story.values.last() == Some(&last)).await;
    assert_eq!(member.close().await.values, Vec::from_iter(0..=last));
}

#[tokio::test]
async fn a_rolling_restart_fails_no_send() {
    let kafka = Kafka::local_with(steady()).await;
    let (cluster, topic) = (kafka.cluster(), kafka.topic_on(&[&[1, 2, 3]]).await);
    let roll = async {
        for id in cluster.broker_ids() {
            cluster.restart(id).await.unwrap();
            soon(cluster.until_in_sync(&topic, 0)).await.unwrap();
        }
    };
    assert_flows_through(&kafka, &topic, roll).await;
}

#[tokio::test]
async fn records_flow_in_order_while_leaders_crash() {
    let kafka = Kafka::local_with(watchful()).await;
    let (cluster, topic) = (kafka.cluster(), kafka.topic_on(&[&[1, 2, 3]]).await);
    let crashes = async {
        for _ in 0..2 {
            let old = soon(cluster.leader(&topic, 0)).await.unwrap();
            cluster.crash(old).await.unwrap();
            assert_ne!(soon(cluster.leader(&topic, 0)).await.unwrap(), old);
            soon(cluster.on(Api::Produce).watch().until_answered(2)).await;
            cluster.restart(old).await.unwrap();
            soon(cluster.until_in_sync(&topic, 0)).await.unwrap();
        }
    };
    assert_flows_through(&kafka, &topic, crashes).await;
}

#[tokio::test]
async fn a_record_whose_leader_dies_with_the_reply_is_written_once() {
    let kafka = Kafka::local_with(watchful()).await;
    let (cluster, topic) = (kafka.cluster(), kafka.topic_on(&[&[1, 2, 3]]).await);
    let producer = kafka.client().await.producer::<String, String>().build().unwrap();
    let held = cluster.on(Api::Produce).hold_reply();
    let delivery = producer.enqueue(Record::to(&topic).value("0")).await.unwrap();
    soon(held.until_answered(1)).await;
    cluster.crash(soon(cluster.leader(&topic, 0)).await.unwrap()).await.unwrap();
    held.remove();
    assert_eq!(soon(delivery).await.unwrap().offset(), Some(0));
    assert_eq!(soon(producer.send(Record::to(&topic).value("1"))).await.unwrap().offset(), Some(1));
}

/// The coordinator of a group that has one member, and that member's id.
async fn coordinator_and_member(client: &Client) -> (i32, String) {
    let group = client.admin().describe_groups(["group"]).await.all().unwrap().remove(0);
    (group.coordinator().unwrap().id(), group.members()[0].id().to_owned())
}

#[tokio::test]
async fn a_group_keeps_its_offsets_and_its_member_when_the_coordinator_crashes() {
    let kafka = Kafka::local_with(watchful()).await;
    let (cluster, topic) = (kafka.cluster(), kafka.topic_on(&[&[1, 2, 3]]).await);
    let client = kafka.client().await;
    let mut member = Running::start(in_group(&client, "group"), &topic);
    // Once it reads it has its position, and will not take the commits below for that.
    let producer = client.producer::<String, String>().build().unwrap();
    soon(producer.send(Record::to(&topic).value("0"))).await.unwrap();
    member.until(|story| story.values == [0]).await;
    soon(member.handle.commit_offsets([((&*topic, 0), 7)])).await.unwrap();
    let (old, member_id) = coordinator_and_member(&client).await;

    cluster.crash(old).await.unwrap();
    assert_eq!(committed(&client, "group", &topic, 0).await, Some(7));
    soon(member.handle.commit_offsets([((&*topic, 0), 8)])).await.unwrap();
    assert_eq!(committed(&client, "group", &topic, 0).await, Some(8));
    let (new, same_id) = coordinator_and_member(&client).await;
    assert_ne!(new, old);
    assert_eq!(same_id, member_id);
    let story = member.story();
    assert!(
        story.revoked.is_empty() && story.lost.is_empty() && story.errors.is_empty(),
        "{story:?}"
    );
}

#[tokio::test]
async fn after_an_unclean_election_a_consumer_resumes_at_the_divergence_or_is_told() {
    let builder = steady().set("unclean.leader.election.enable", true);
    let kafka = Kafka::local_with(builder.set("min.insync.replicas", 1)).await;
    let (cluster, topic) = (kafka.cluster(), kafka.topic_on(&[&[2, 3]]).await);
    kafka.fill(&topic, 0, 0..3);
    cluster.stop(3).await.unwrap();
    soon(cluster.until_in_sync(&topic, 0)).await.unwrap();
    kafka.fill(&topic, 0, 3..6);

    let client = kafka.client().await;
    let mut resumes = alone(&client).assign([(&*topic, 0)]).unwrap();
    let mut is_told =
        alone(&client).auto_offset_reset(OffsetReset::None).assign([(&*topic, 0)]).unwrap();
    is_told.handle().seek((&*topic, 0), 0).unwrap();
    for consumer in [&mut resumes, &mut is_told] {
        assert_eq!(take(consumer, 6).await, Vec::from_iter(0..6));
    }

    // Once the new log is the longer one, only the leader epochs can show what has happened.
    let held = [Api::Fetch, Api::OffsetForLeaderEpoch].map(|api| cluster.on(api).hold());
    cluster.stop(2).await.unwrap();
    cluster.restart(3).await.unwrap();
    assert_eq!(soon(cluster.leader(&topic, 0)).await.unwrap(), 3);
    kafka.fill(&topic, 0, 10..15);
    held.iter().for_each(|rule| rule.remove());

    assert_eq!(take(&mut resumes, 5).await, Vec::from_iter(10..15));
    let error = soon(is_told.recv()).await.unwrap_err();
    assert!(error.to_string().contains("truncated at offset 3"), "{error}");
}
