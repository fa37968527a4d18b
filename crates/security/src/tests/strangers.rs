//! What a peer can learn, and can hold up, before it has logged in.

use bytes::{Bytes, BytesMut};
use klamm_net::BoxFuture;
use klamm_protocol::messages::produce::{PartitionProduceData, TopicProduceData};
use klamm_protocol::messages::*;
use klamm_protocol::{ErrorCode, Request, Uuid, decode_response};
use tokio::io::AsyncWriteExt;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::logins::{PLAIN, SCRAM, frame, plain_only};
use super::{NoUsers, acceptor, connector, pipe, principal, says};
use crate::sasl::scram::{Challenge, Client, Credential, Hash, Salted};
use crate::server::{Backend, Session, Step};

/// Has the user `ann`, as Kafka's tools make one.
struct Cluster(u8);

impl Backend for Cluster {
    fn credential(&self, user: &str, hash: Hash) -> Option<Credential> {
        self.any_credential(hash).filter(|_| user == "ann")
    }

    fn any_credential(&self, hash: Hash) -> Option<Credential> {
        Some(Salted::new(hash, vec![1; 32]).credential(b"k3x9".repeat(7)[..25].into(), 8192))
    }

    fn cluster_id(&self) -> Uuid {
        Uuid([self.0; 16])
    }

    fn api_versions(&self, _: Bytes) -> BoxFuture<'_, Option<BytesMut>> {
        Box::pin(async { None })
    }
}

fn read<R: Request>(step: &Step, version: i16) -> R::Response {
    decode_response::<R>(&step.reply.clone().freeze().slice(4..), version).unwrap().1
}

/// Each time with a listener that has just started.
async fn guess(user: &str, backend: &dyn Backend) -> ((Vec<u8>, u32), Step) {
    let users = format!("{SCRAM} user_bob=hunter2;");
    let settings = [("sasl.enabled.mechanisms", "SCRAM-SHA-256"), ("sasl.jaas.config", &users)];
    let mut session = Session::new(acceptor("SASL_PLAINTEXT", &settings).unwrap());
    let handshake = SaslHandshakeRequest { mechanism: "SCRAM-SHA-256".into() };
    session.take(frame(handshake, 1), backend).await;
    let carrying = |bytes: Vec<u8>| frame(SaslAuthenticateRequest { auth_bytes: bytes.into() }, 2);
    let (client, first) = Client::start(user, "nonce".into());
    let step = session.take(carrying(first), backend).await;
    let challenge: Challenge =
        client.challenge(&read::<SaslAuthenticateRequest>(&step, 2).auth_bytes).unwrap();
    let shown = (challenge.salt.clone(), challenge.iterations);
    let (_, proof) = challenge.prove(&Salted::new(Hash::Sha256, vec![0; 32]));
    (shown, session.take(carrying(proof), backend).await)
}

#[tokio::test]
async fn scram_does_not_tell_whether_a_user_exists() {
    let (_, wrong) = guess("ann", &Cluster(1)).await;
    says(wrong.refusal.unwrap(), "the password is wrong");
    for (user, logged) in [("bob", "the password is wrong"), ("cy", "no such user")] {
        let (shown, refused) = guess(user, &Cluster(1)).await;
        assert_eq!(refused.reply, wrong.reply);
        says(refused.refusal.unwrap(), logged);
        assert_eq!(guess(user, &Cluster(1)).await.0, shown);
        assert_ne!(guess(user, &Cluster(2)).await.0, shown);
        assert_ne!(guess("di", &Cluster(1)).await.0, shown);
        let (salt, iterations) = shown;
        assert!((24..=26).contains(&salt.len()) && salt.iter().all(u8::is_ascii_alphanumeric));
        assert_eq!(iterations, 8192);
    }
    let ((salt, iterations), _) = guess("cy", &NoUsers).await;
    assert_eq!((salt.len(), iterations), (24, 4096));
}

#[tokio::test(start_paused = true)]
async fn peers_that_stall_in_large_frames_make_way_for_a_large_login() {
    let password = "p".repeat(400_000);
    let users = format!("{PLAIN} user_ann={password};");
    let settings = [("sasl.enabled.mechanisms", "PLAIN"), ("sasl.jaas.config", &users)];
    let acceptor = acceptor("SASL_PLAINTEXT", &settings).unwrap();
    let (started, mut stalled, mut ends) = (Instant::now(), Vec::new(), JoinSet::new());
    for _ in 0..40 {
        let ((mut near, far), acceptor) = (pipe(), acceptor.clone());
        ends.spawn(async move { acceptor.admit(far, &NoUsers).await.unwrap_err() });
        near.write_u32(512 << 10).await.unwrap();
        near.write_all(&vec![0; (512 << 10) - 1]).await.unwrap();
        stalled.push(near);
    }
    let login =
        [("sasl.mechanism", "PLAIN"), ("sasl.username", "ann"), ("sasl.password", &password)];
    let connector = connector("SASL_PLAINTEXT", &login).unwrap();
    assert_eq!(principal(&connector, &acceptor).await, "User:ann");
    // The clock moves only when everything waits.
    assert_eq!(started.elapsed().as_secs(), 0);
    let ends = ends.join_all().await;
    assert_eq!(ends.iter().flatten().filter(|why| why.contains("needed the room")).count(), 9);
}

async fn interrupt<R: Request>(request: R, version: i16) -> Step {
    let mut session = Session::new(plain_only(&[]));
    session.take(frame(SaslHandshakeRequest { mechanism: "PLAIN".into() }, 1), &NoUsers).await;
    let step = session.take(frame(request, version), &NoUsers).await;
    says(step.refusal.as_ref().unwrap(), "in the middle of its login");
    step
}

#[tokio::test]
async fn a_request_in_the_middle_of_a_login_gets_illegal_sasl_state() {
    let code = ErrorCode::ILLEGAL_SASL_STATE;
    let step = interrupt(HeartbeatRequest::default(), 4).await;
    assert_eq!(read::<HeartbeatRequest>(&step, 4).error_code, code);

    let produce = |acks| {
        let partition_data = vec![PartitionProduceData { index: 7, records: None }];
        let topic = TopicProduceData { name: "t".into(), partition_data, ..Default::default() };
        ProduceRequest { acks, topic_data: vec![topic], ..Default::default() }
    };
    let response = read::<ProduceRequest>(&interrupt(produce(1), 9).await, 9);
    let answer = &response.responses[0].partition_responses[0];
    assert_eq!((answer.index, answer.error_code, answer.base_offset), (7, code, -1));
    assert!(interrupt(produce(0), 9).await.reply.is_empty());

    let many = DescribeGroupsRequest { groups: vec![String::new(); 100_000], ..Default::default() };
    assert!(interrupt(many, 5).await.reply.is_empty());
}
