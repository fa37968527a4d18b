use klamm_client::Blocking;
use klamm_client::admin::{Acl, AclOperation, AclPattern};
use klamm_console::Options;
use klamm_security::fixtures::{AUDIENCE, ISSUER, Signer};
use klamm_testing::TestCluster;
use serde_json::{Value, json};

use crate::bench::{Bench, Reply, changes, column, eventually, values};

const ANNS: &str = r#" a "quoted\" one; "#;

/// The console is started with the settings of `root`, who may do anything.
fn secured() -> Bench {
    let cluster = TestCluster::builder().user("root", "root-secret").user("ann", ANNS);
    let cluster = cluster
        .set("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer")
        .set("super.users", "User:root");
    let bench = Bench::with(cluster, Options::default());
    bench.prepare_changes();
    bench
}

fn sign_in(bench: &Bench, user: &str, password: &str) -> Reply {
    let mechanism = bench.call("session", json!({})).ok()["mechanisms"][0].take();
    bench.call("sign-in", json!({ "mechanism": mechanism, "user": user, "password": password }))
}

fn token(session: Value) -> String {
    session["token"].as_str().unwrap().to_owned()
}

#[test]
fn nothing_is_served_without_a_session() {
    let bench = secured();
    sign_in(&bench, "root", "wrong").fails(401, "");
    sign_in(&bench, "root", "").fails(400, "password");
    sign_in(&bench, "root", &"x".repeat(70_000)).fails(400, "64 KiB");
    let ended = token(sign_in(&bench, "root", "root-secret").ok());
    assert_eq!(bench.call_as(&ended, "session", json!({})).ok()["user"], "root");
    bench.call_as(&ended, "sign-out", json!({})).ok();
    for token in ["", "0", &ended] {
        for (call, body) in changes().into_iter().chain([("overview", json!({}))]) {
            bench.call_as(token, call, body).fails(401, "sign in");
        }
    }
    bench.assert_unchanged();
}

#[test]
fn each_user_can_do_only_what_their_acls_allow() {
    let bench = secured();
    let allow = |operation, topic| Acl::allow("User:ann", operation, AclPattern::topic(topic));
    let acls = [allow(AclOperation::Describe, "orders"), allow(AclOperation::Read, "orders-dlt")];
    bench.client.admin().create_acls(acls).wait().all().unwrap();
    bench.create("salaries", 1);
    let root = token(sign_in(&bench, "root", "root-secret").ok());
    let ann = token(sign_in(&bench, "ann", ANNS).ok());
    let overview = |token: &str| bench.call_as(token, "overview", json!({})).ok();
    eventually(|| column(&overview(&root), "name") == json!(["orders", "orders-dlt", "salaries"]));
    assert_eq!(column(&overview(&ann), "name"), json!(["orders", "orders-dlt"]));
    assert!(overview(&ann)["size"].is_null());
    assert_eq!(bench.call_as(&ann, "groups", json!({})).ok()["rows"], json!([]));

    let read = |topic| bench.call_as(&ann, "records", json!({ "topic": topic, "start": "newest" }));
    assert_eq!(values(&read("orders-dlt").ok()), ["dead"]);
    read("orders").fails(403, "ACLs");
    read("salaries").fails(403, "ACLs");
    bench.call_as(&ann, "settings", json!({ "broker": 1 })).fails(403, "ACLs");
    for (call, body) in changes() {
        bench.call_as(&ann, call, body).fails(403, "ACLs");
    }
    bench.assert_unchanged();
    for (call, body) in changes() {
        bench.call_as(&root, call, body).ok();
    }
}

#[test]
fn a_token_signs_in_its_subject() {
    let (signer, keys) = (Signer::new("key"), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&keys, signer.key_set()).unwrap();
    let cluster = TestCluster::builder()
        .user("root", "root-secret")
        .set("sasl.enabled.mechanisms", "PLAIN,OAUTHBEARER")
        .set("sasl.oauthbearer.jwks.endpoint.url", format!("file:{}", keys.path().display()))
        .set("sasl.oauthbearer.expected.issuer", ISSUER)
        .set("sasl.oauthbearer.expected.audience", AUDIENCE)
        .set("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer")
        .set("super.users", "User:root");
    let bench = Bench::with(cluster, Options::default());
    let sign_in = |subject: &str, lifetime_s: i64| {
        let pasted = format!("{}\r\n", signer.token(subject, lifetime_s));
        bench.call("sign-in", json!({ "mechanism": "OAUTHBEARER", "token": pasted }))
    };
    let create_as = |subject: &str| {
        bench.call_as(&token(sign_in(subject, 3600).ok()), "create-topic", json!({ "topic": "t" }))
    };
    sign_in("root", -3600).fails(401, "");
    create_as("ann").fails(403, "ACLs");
    create_as("root").ok();
}
