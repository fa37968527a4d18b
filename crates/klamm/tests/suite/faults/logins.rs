//! SASL, from the client's side.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use klamm::admin::{NewTopic, ScramChange, ScramMechanism};
use klamm::config::OffsetReset;
use klamm::producer::Record;
use klamm::testing::{Api, TestCluster, TestClusterBuilder};
use klamm::{BearerToken, Client, ClientBuilder, Error, ErrorCode, ErrorKind};
use klamm_security::fixtures::{AUDIENCE, ISSUER, Signer};

use crate::harness::PATIENCE;

fn with_ann() -> TestClusterBuilder {
    TestCluster::builder()
        .user("ann", "hunter2")
        .set("connection.failed.authentication.delay.ms", 0)
}

fn sasl(cluster: &TestCluster) -> ClientBuilder {
    Client::builder()
        .bootstrap_servers(cluster.bootstrap_servers())
        .set("security.protocol", "SASL_PLAINTEXT")
}

fn login(cluster: &TestCluster, mechanism: &str, user: &str, password: &str) -> ClientBuilder {
    sasl(cluster)
        .set("sasl.mechanism", mechanism)
        .set("sasl.username", user)
        .set("sasl.password", password)
}

#[track_caller]
fn is_refusal(error: &Error, words: &str) {
    let text = format!("{error:?}");
    assert!(error.kind() == ErrorKind::Authentication, "{text}");
    assert!(text.contains(words) && !text.contains("hunter"), "{text}");
}

async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.unwrap();
}

#[tokio::test]
async fn a_wrong_password_fails_every_kind_of_call_and_says_why() {
    let cluster = with_ann().set("sasl.enabled.mechanisms", "PLAIN").start().await.unwrap();
    let wrong = login(&cluster, "PLAIN", "ann", "hunter3");
    let error = wrong.clone().connect().await.unwrap_err();
    assert_eq!(error.code(), Some(ErrorCode::SASL_AUTHENTICATION_FAILED));

    let client = wrong.build().unwrap();
    let producer = client.producer::<String, String>().build().unwrap();
    let mut member = client.consumer("g").subscribe(["t"]).unwrap();
    for error in [
        error,
        client.admin().list_topics().await.unwrap_err(),
        producer.send(Record::to("t").value("v")).await.unwrap_err().into(),
        member.recv().await.unwrap_err(),
    ] {
        is_refusal(&error, "Invalid username or password");
    }
    assert!(!format!("{client:?} {producer:?} {cluster:?}").contains("hunter"));

    let error = Client::connect(cluster.bootstrap_servers()).await.unwrap_err();
    is_refusal(&error, "requires a login by one of \"PLAIN\"");
    let other = client.producer::<String, String>().set("sasl.username", "bob").build();
    assert_eq!(other.unwrap_err().kind(), ErrorKind::Config);

    let open = TestCluster::start().await.unwrap();
    let error = login(&open, "PLAIN", "ann", "hunter2").connect().await.unwrap_err();
    is_refusal(&error, "does not expect SASL");
}

#[tokio::test]
async fn scram_users_are_made_changed_and_removed_and_outlive_a_restart() {
    use ScramMechanism::{Sha256, Sha512};
    let cluster = with_ann().brokers(2).start().await.unwrap();
    let admin = cluster.client().await.unwrap().admin();
    let changes = [
        ScramChange::set("bob", Sha256, "hunter4").iterations(5000),
        ScramChange::set("bob", Sha512, "hunter5"),
        ScramChange::set("cy", Sha256, "hunter6").iterations(5),
        ScramChange::delete("di", Sha256),
    ];
    assert!(!format!("{changes:?}").contains("hunter"));
    let codes =
        admin.alter_scram_credentials(changes).await.into_iter().map(|it| it.1.err()?.code());
    let refused = [ErrorCode::UNACCEPTABLE_CREDENTIAL, ErrorCode::RESOURCE_NOT_FOUND].map(Some);
    assert_eq!(Vec::from_iter(codes), [[None; 2], refused].concat());
    for id in cluster.broker_ids() {
        cluster.restart(id).await.unwrap();
    }
    let all = admin.list_scram_credentials().await.unwrap();
    let found = all["bob"].iter().map(|it| (it.mechanism(), it.iterations()));
    assert_eq!((all.len(), Vec::from_iter(found)), (1, vec![(Sha256, 5000), (Sha512, 4096)]));
    assert_eq!(
        admin.describe_scram_credentials(["bob"]).await.all().unwrap(),
        [all["bob"].clone()]
    );
    login(&cluster, "SCRAM-SHA-256", "bob", "hunter4").connect().await.unwrap();

    // A producer that is at work hears of it with its next connection.
    admin.create_topics([NewTopic::new("t")]).await.all().unwrap();
    let bob = login(&cluster, "SCRAM-SHA-512", "bob", "hunter5").connect().await.unwrap();
    let producer = bob.producer::<String, String>().build().unwrap();
    producer.send(Record::to("t").value("v")).await.unwrap();
    admin.alter_scram_credentials([ScramChange::delete("bob", Sha512)]).await.all().unwrap();
    for id in cluster.broker_ids() {
        cluster.restart(id).await.unwrap();
    }
    is_refusal(
        &producer.send(Record::to("t").value("v")).await.unwrap_err().into(),
        "Invalid username",
    );
}

#[tokio::test]
async fn logins_are_renewed_between_requests_and_nothing_is_lost() {
    let cluster = with_ann().set("sasl.enabled.mechanisms", "PLAIN");
    let cluster = cluster.set("connections.max.reauth.ms", 500).start().await.unwrap();
    let client = cluster.client().await.unwrap();
    let producer = client.producer::<String, String>().build().unwrap();
    let [greetings, logins] =
        [Api::ApiVersions, Api::SaslAuthenticate].map(|api| cluster.on(api).watch());
    let mut sent = Vec::new();
    // Only a login that renews another comes without ApiVersions.
    eventually(async || {
        sent.push(sent.len().to_string());
        producer.send(Record::to("t").value(&sent[sent.len() - 1])).await.unwrap();
        logins.count() >= greetings.count() + 3
    })
    .await;
    let reader = client.consumer("g").auto_offset_reset(OffsetReset::Earliest);
    let mut reader = reader.typed::<String, String>().subscribe(["t"]).unwrap();
    for value in &sent {
        assert_eq!(reader.recv().await.unwrap().unwrap().value(), Some(value));
    }
}

#[tokio::test]
async fn a_token_source_has_a_thread_of_its_own_and_is_asked_only_when_needed() {
    let (folder, signer) = (tempfile::tempdir().unwrap(), Arc::new(Signer::new("one")));
    let keys = folder.path().join("keys.json");
    std::fs::write(&keys, signer.key_set()).unwrap();
    let cluster = with_ann()
        .set("sasl.enabled.mechanisms", "OAUTHBEARER")
        .set("sasl.oauthbearer.jwks.endpoint.url", format!("file:{}", keys.display()))
        .set("sasl.oauthbearer.expected.issuer", ISSUER)
        .set("sasl.oauthbearer.expected.audience", AUDIENCE);
    let (cluster, calls) = (cluster.start().await.unwrap(), Arc::new(AtomicUsize::new(0)));
    let counted = calls.clone();
    let builder = sasl(&cluster).token_source(move || {
        let (call, signer) = (counted.fetch_add(1, Ordering::SeqCst), signer.clone());
        async move {
            assert_eq!(std::thread::current().name(), Some("klamm-tokens"));
            tokio::time::sleep(Duration::from_millis(1)).await;
            match call {
                0 => Err("the vault is sealed".into()),
                1 => panic!("on purpose"),
                2 => Ok(BearerToken::new(signer.token("ann", -600)).expires_in(PATIENCE * 60)),
                _ => Ok(BearerToken::new(signer.token("ann", 3600)).expires_in(PATIENCE * 60)),
            }
        }
    });
    let error = builder.clone().connect().await.unwrap_err();
    assert!(error.to_string().ends_with("the token source failed: the vault is sealed"), "{error}");
    let client = builder.build().unwrap();
    is_refusal(&client.admin().list_topics().await.unwrap_err(), "the token has expired");
    for _ in 0..3 {
        client.admin().list_topics().await.unwrap();
    }
    assert_eq!(calls.load(Ordering::SeqCst), 4);
}
