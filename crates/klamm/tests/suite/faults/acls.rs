//! The client on a broker that has an authorizer.

use std::time::Duration;

use klamm::admin::AclOperation::{self, *};
use klamm::admin::{Acl, AclFilter, AclPattern, AclResourceType};
use klamm::listener::{EventKind, ListenerState, listen};
use klamm::producer::Record;
use klamm::testing::TestCluster;
use klamm::{Client, ErrorCode, ErrorKind};

use crate::consuming::{eventually, in_group, take};
use crate::harness::{Kafka, soon};
use crate::listener::{Rig, note, shut_down};

/// Everything is allowed that no ACL covers.
async fn guarded() -> Rig {
    let cluster = TestCluster::builder()
        .set("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer")
        .set("allow.everyone.if.no.acl.found", true);
    Rig::on(Kafka::local_with(cluster).await, 1).await
}

/// Leaves the client all but this, and gives the ACL whose deletion gives that back.
async fn deny(client: &Client, operation: AclOperation, on: AclPattern) -> Acl {
    let denial = Acl::deny("User:ANONYMOUS", operation, on.clone());
    let acls = [Acl::allow("User:*", All, on), denial.clone()];
    client.admin().create_acls(acls).await.all().unwrap();
    denial
}

async fn undo(client: &Client, acl: Acl) {
    assert_eq!(client.admin().delete_acls([acl.clone()]).await.all().unwrap(), [[acl]]);
}

#[track_caller]
fn check(error: impl ToString, code: ErrorCode, name: &str) {
    let text = error.to_string();
    assert!(text.contains(&code.to_string()) && text.contains(name), "{text}");
    assert!(!text.contains("timed out"), "{text}");
}

#[tokio::test]
async fn acls_are_created_described_and_deleted() {
    let rig = guarded().await;
    let admin = rig.client.admin();
    let acls = [
        Acl::allow("User:a", Read, AclPattern::topic("or").prefixed()),
        Acl::deny("User:b", Write, AclPattern::topic("orders")).with_host("10.0.0.0/8"),
        Acl::allow("User:a", Read, AclPattern::group("orders")),
    ];
    let faulty = [
        Acl::allow("a", Read, AclPattern::topic("t")),
        Acl::allow("User:a", Unknown, AclPattern::topic("t")),
    ];
    let results = admin.create_acls(faulty.into_iter().chain(acls.clone())).await;
    let kinds = results.iter().map(|(_, result)| result.as_ref().err().map(|error| error.kind()));
    assert_eq!(
        Vec::from_iter(kinds),
        [Some(ErrorKind::Refused), Some(ErrorKind::Usage), None, None, None]
    );

    assert_eq!(admin.describe_acls(AclFilter::all()).await.unwrap(), acls);
    let covering = AclFilter::covering(AclResourceType::Topic, "orders");
    assert_eq!(admin.describe_acls(covering).await.unwrap(), acls[..2]);
    assert_eq!(admin.describe_acls(AclPattern::topic("orders")).await.unwrap(), acls[1..2]);
    let filters = [AclFilter::all().principal("User:b"), AclFilter::all().operation(Alter)];
    assert_eq!(admin.delete_acls(filters).await.all().unwrap(), [&acls[1..2], &[]]);
    assert_eq!(admin.describe_acls(AclFilter::all()).await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_producer_is_told_which_topic_is_refused_and_goes_on_once_it_is_allowed() {
    for operation in [Write, Describe] {
        let Rig { kafka, client, topic, .. } = &guarded().await;
        let denial = deny(client, operation, AclPattern::topic(topic)).await;
        let producer = client.producer::<String, String>().build().unwrap();
        let refusal = soon(producer.send(Record::to(topic).value("no"))).await.unwrap_err();
        assert!(!refusal.may_be_written());
        check(refusal, ErrorCode::TOPIC_AUTHORIZATION_FAILED, topic);
        undo(client, denial).await;
        eventually(async || producer.send(Record::to(topic).value("yes")).await.is_ok()).await;
        assert_eq!(kafka.stored_values(topic, 0), ["yes"]);
    }
}

#[tokio::test]
async fn a_transactional_producer_is_told_which_id_is_refused() {
    for operation in [Write, Describe] {
        let Rig { client, .. } = &guarded().await;
        deny(client, operation, AclPattern::transactional_id("payments")).await;
        let starting = client.producer::<String, String>().transactional("payments");
        let refusal = soon(starting).await.map(drop).unwrap_err();
        check(refusal, ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED, "payments");
    }
}

#[tokio::test]
async fn a_consumer_is_told_which_topic_or_group_is_refused_and_goes_on_once_it_is_allowed() {
    for (operation, is_of_topic) in
        [(Read, true), (Describe, true), (Read, false), (Describe, false)]
    {
        let Rig { kafka, client, topic, group, .. } = &guarded().await;
        kafka.fill(topic, 0, 0..1);
        let (pattern, code) = match is_of_topic {
            true => (AclPattern::topic(topic), ErrorCode::TOPIC_AUTHORIZATION_FAILED),
            false => (AclPattern::group(group), ErrorCode::GROUP_AUTHORIZATION_FAILED),
        };
        let denial = deny(client, operation, pattern.clone()).await;
        let mut consumer = in_group(client, group).subscribe([topic]).unwrap();
        check(soon(consumer.recv()).await.unwrap_err(), code, pattern.name());
        undo(client, denial).await;
        soon(async { while consumer.recv().await.is_err() {} }).await;
        kafka.fill(topic, 0, 1..2);
        assert_eq!(take(&mut consumer, 1).await, [1]);
    }
}

#[tokio::test]
async fn a_listener_that_is_refused_fails_unless_it_is_to_try_again() {
    let rig = guarded().await;
    rig.fill(0, 0..1);
    let denial = deny(&rig.client, Read, AclPattern::topic(&rig.topic)).await;
    let registry = rig.start(listen(note)).await;
    eventually(async || registry.health()[0].state == ListenerState::Failed).await;
    let (error, _) = registry.health().remove(0).last_error.unwrap();
    check(error, ErrorCode::TOPIC_AUTHORIZATION_FAILED, &rig.topic);
    rig.events.take(1).await;

    let patient = listen(note).auth_exception_retry_interval(Duration::from_millis(10));
    let registry = rig.start(patient).await;
    rig.events.until_any(|event| matches!(event, EventKind::Error(_))).await;
    undo(&rig.client, denial).await;
    assert_eq!(rig.seen.until_len(1).await, [0]);
    shut_down(registry).await;
}
