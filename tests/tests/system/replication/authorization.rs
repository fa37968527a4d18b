//! Nodes with an authorizer, which know each other and their clients by their logins.

use klamm_cluster::acl::Operation::{self, ClusterAction, Create, Read, Write};
use klamm_cluster::acl::Resource::{self, Cluster, Topic, TransactionalId};
use klamm_protocol::messages::create_acls::AclCreation;
use klamm_protocol::messages::*;
use klamm_protocol::record::{Attributes, BatchBuilder, BatchHeader, Compression};
use klamm_protocol::{ErrorCode, ProducerId};
use klamm_tests::records::{TIME, batch, decode};
use klamm_tests::{Client, checked, requests, until};
use tokio::time::{Duration, timeout};

use super::stage::{CONTROLLER, Stage};
use crate::rig::refused;

const BROKER_PORT: u16 = 9092;
const CONTROLLER_PORT: u16 = 9093;

/// Each node logs in as the user that stands beside it. Only `root` is a super user.
fn stage(voters: &[i32], users: &[(i32, &str)]) -> Stage {
    let mut stage = Stage::stopped(
        voters,
        &[
            ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
            ("super.users", "User:root"),
            (
                "listener.security.protocol.map",
                "PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
            ),
            ("sasl.enabled.mechanisms", "PLAIN"),
            ("sasl.mechanism.inter.broker.protocol", "PLAIN"),
            ("sasl.mechanism.controller.protocol", "PLAIN"),
            ("transaction.state.log.num.partitions", "3"),
        ],
    );
    for &(node, user) in users {
        let jaas = format!(
            r#"org.apache.kafka.common.security.plain.PlainLoginModule required
               username="{user}" password="p" user_root="p" user_ann="p" user_bob="p";"#
        );
        stage.machine(node).settings.extend([
            ("listener.name.plaintext.plain.sasl.jaas.config", jaas.clone()),
            ("listener.name.controller.plain.sasl.jaas.config", jaas),
        ]);
    }
    stage
}

async fn log_in_at(stage: &Stage, node: i32, port: u16, user: &str) -> Client {
    let mut client = stage.client_at(node, port);
    let handshake = SaslHandshakeRequest { mechanism: "PLAIN".into() };
    checked(client.call(&handshake).await.unwrap().error_code).unwrap();
    let login = SaslAuthenticateRequest { auth_bytes: format!("\0{user}\0p").into() };
    checked(client.call(&login).await.unwrap().error_code).unwrap();
    client
}

async fn log_in(stage: &Stage, node: i32, user: &str) -> Client {
    log_in_at(stage, node, BROKER_PORT, user).await
}

/// Returns once every running node has had the time to hear of it.
async fn allow(stage: &Stage, user: &str, rights: &[(Operation, Resource<'_>)]) {
    let creations = rights.iter().map(|&(operation, resource)| AclCreation {
        resource_type: resource.type_and_name().0 as i8,
        resource_name: resource.type_and_name().1.into(),
        principal: format!("User:{user}"),
        host: "*".into(),
        operation: operation as i8,
        permission_type: 3,
        ..Default::default()
    });
    let request = CreateAclsRequest { creations: creations.collect() };
    let reply = log_in(stage, 1, "root").await.call(&request).await.unwrap();
    reply.results.iter().try_for_each(|result| checked(result.error_code)).unwrap();
    tokio::time::sleep(Duration::from_secs(2)).await;
}

/// A client of the broker that leads `t`, once three replicas are in sync.
async fn at_leader(stage: &Stage, user: &str) -> Client {
    let mut leader = -1;
    until("t is in sync", async || {
        let request = MetadataRequest { topics: None, ..Default::default() };
        let topics = log_in(stage, 1, "root").await.call(&request).await.unwrap().topics;
        let topic = topics.iter().find(|topic| topic.name.as_deref() == Some("t"));
        topic.is_some_and(|topic| {
            leader = topic.partitions[0].leader_id;
            leader >= 0 && topic.partitions[0].isr_nodes.len() == 3
        })
    })
    .await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    log_in(stage, leader, user).await
}

/// Writes `value` to `t` in a transaction of `x`, which it commits.
async fn transact(stage: &Stage, user: &str, value: &str) {
    let find = FindCoordinatorRequest { key: "x".into(), key_type: 1, ..Default::default() };
    let init = InitProducerIdRequest {
        transactional_id: Some("x".into()),
        transaction_timeout_ms: 60_000,
        ..Default::default()
    };
    let mut started = None;
    until("the producer starts", async || {
        let found = log_in(stage, 1, user).await.call(&find).await.unwrap();
        if !found.error_code.is_error() {
            let mut coordinator = log_in(stage, found.node_id, user).await;
            let reply = coordinator.call(&init).await.unwrap();
            started = (!reply.error_code.is_error()).then_some((coordinator, reply));
        }
        started.is_some()
    })
    .await;
    let (mut coordinator, InitProducerIdResponse { producer_id, producer_epoch, .. }) =
        started.unwrap();

    let mut records = BatchBuilder::new(BatchHeader {
        producer_id: Some(ProducerId(producer_id)),
        producer_epoch,
        base_sequence: 0,
        attributes: Attributes::default().with_transactional(true),
        ..BatchHeader::new(TIME)
    });
    records.append(TIME, None, Some(value.as_bytes()));
    let produce = requests::produce("t", [(0, records.finish(Compression::None, None))]);
    let mut leader = at_leader(stage, user).await;
    leader.send(&ProduceRequest { transactional_id: Some("x".into()), ..produce }).await.unwrap();
    leader.produced().await.unwrap();
    let end = EndTxnRequest {
        transactional_id: "x".into(),
        producer_id,
        producer_epoch,
        committed: true,
    };
    checked(coordinator.call(&end).await.unwrap().error_code).unwrap();
}

#[tokio::test(start_paused = true)]
async fn three_nodes_replicate_and_run_transactions_and_keep_their_acls_through_a_restart() {
    let mut stage = stage(&[1, 2, 3], &[(1, "root"), (2, "root"), (3, "root")]);
    stage.start(&[1, 2, 3]).await;
    let rights = [Create, Write, Read].map(|operation| (operation, Topic("t")));
    allow(&stage, "ann", &rights).await;
    allow(&stage, "ann", &[(Write, TransactionalId("x"))]).await;
    log_in(&stage, 2, "ann").await.create_replicated("t", 1, 3, &[]).await.unwrap();
    transact(&stage, "ann", "a").await;

    [1, 2, 3].into_iter().for_each(|node| stage.kill(node));
    stage.start(&[1, 2, 3]).await;
    let refusal = at_leader(&stage, "bob").await.produce("t", 0, batch(&["x"])).await;
    assert_eq!(refusal, refused(ErrorCode::TOPIC_AUTHORIZATION_FAILED));
    transact(&stage, "ann", "b").await;
    let mut reader = at_leader(&stage, "ann").await;
    until("both are committed", async || {
        let fetch = FetchRequest { isolation_level: 1, ..requests::fetch("t", [(0, 0)]) };
        reader.send(&fetch).await.unwrap();
        let records = decode(&reader.fetched().await.unwrap()).0;
        let values = records.iter().filter(|record| record.key.is_none());
        values.map(|record| record.value.as_deref()).eq([Some("a"), Some("b")])
    })
    .await;
    until("the logs are equal", async || [2, 3].iter().all(|&it| stage.log(it) == stage.log(1)))
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_peer_without_cluster_action_gets_nothing_from_private_requests() {
    let mut stage = stage(&[CONTROLLER], &[(CONTROLLER, "root"), (1, "root")]);
    stage.start(&[CONTROLLER, 1]).await;
    let others = [Operation::Alter, Operation::AlterConfigs, Create].map(|it| (it, Cluster));
    allow(&stage, "ann", &others).await;
    allow(&stage, "ann", &[(Operation::All, Topic("*"))]).await;
    allow(&stage, "bob", &[(ClusterAction, Cluster)]).await;
    for (node, port) in [(CONTROLLER, CONTROLLER_PORT), (1, BROKER_PORT)] {
        let mut ann = log_in_at(&stage, node, port, "ann").await;
        for kind in 0..200 {
            let reply = ann.call(&NodeRequest { kind, ..Default::default() }).await.unwrap();
            assert_eq!(reply.error_code, ErrorCode::CLUSTER_AUTHORIZATION_FAILED, "{node} {kind}");
        }
        let mut bob = log_in_at(&stage, node, port, "bob").await;
        let reply = bob.call(&NodeRequest { kind: 199, ..Default::default() }).await.unwrap();
        assert_ne!(reply.error_code, ErrorCode::CLUSTER_AUTHORIZATION_FAILED);
    }
}

#[tokio::test(start_paused = true)]
async fn a_broker_that_is_no_super_user_joins_and_replicates_once_it_has_cluster_action() {
    let mut stage =
        stage(&[CONTROLLER], &[(CONTROLLER, "root"), (1, "root"), (2, "bob"), (3, "bob")]);
    stage.start(&[CONTROLLER, 1]).await;
    let started = timeout(Duration::from_secs(30), stage.try_start(&[2])).await;
    assert!(!matches!(started, Ok(Ok(()))));
    stage.kill(2);

    allow(&stage, "bob", &[(ClusterAction, Cluster)]).await;
    stage.start(&[2, 3]).await;
    log_in(&stage, 2, "root").await.create_replicated("t", 1, 3, &[]).await.unwrap();
    at_leader(&stage, "root").await.produce("t", 0, batch(&["a"])).await.unwrap();
    assert_eq!([1, 2, 3].map(|node| stage.stored(node).len()), [1; 3]);
}

#[tokio::test(start_paused = true)]
async fn until_a_controller_has_the_acls_it_hears_only_super_users() {
    let mut stage = stage(&[1, 2, 3], &[(1, "bob"), (2, "bob"), (3, "bob")]);
    for node in 1..=3 {
        stage.machine(node).settings.push(("allow.everyone.if.no.acl.found", "true".into()));
    }
    let started = timeout(Duration::from_secs(30), stage.try_start(&[1, 2, 3])).await;
    assert!(!matches!(started, Ok(Ok(()))));
    for node in 1..=3 {
        stage.kill(node);
        stage.machine(node).settings.push(("super.users", "User:bob".into()));
    }
    stage.start(&[1, 2, 3]).await;
}

#[tokio::test(start_paused = true)]
async fn a_fetch_session_cannot_be_used_or_closed_by_another_principal() {
    let mut stage = stage(&[1], &[(1, "root")]);
    stage.start(&[1]).await;
    allow(&stage, "ann", &[(Read, Topic("t"))]).await;
    let (mut ann, mut root) = (log_in(&stage, 1, "ann").await, log_in(&stage, 1, "root").await);
    root.create("t", 1, &[]).await.unwrap();
    let open = FetchRequest { session_epoch: 0, ..requests::fetch("t", [(0, 0)]) };
    let session_id = ann.call(&open).await.unwrap().session_id;
    let at = |session_epoch| FetchRequest { session_id, session_epoch, ..Default::default() };
    assert_eq!(root.call(&at(1)).await.unwrap().error_code, ErrorCode::FETCH_SESSION_ID_NOT_FOUND);
    root.call(&at(-1)).await.unwrap();
    let reply = ann.call(&at(1)).await.unwrap();
    assert_eq!((reply.error_code, reply.session_id), (ErrorCode::NONE, session_id));
}
