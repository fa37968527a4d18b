use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use klamm_protocol::messages::{MetadataRequest, SaslAuthenticateRequest, SaslHandshakeRequest};
use klamm_protocol::{Request, RequestHeader};
use tokio::io::AsyncWriteExt;

use super::{NoUsers, acceptor, connector, pipe, principal, refusal, says};
use crate::server::{Acceptor, Session};

pub(super) const PLAIN: &str = "org.apache.kafka.common.security.plain.PlainLoginModule required";
pub(super) const SCRAM: &str = "org.apache.kafka.common.security.scram.ScramLoginModule required";

pub(super) fn plain_only(more: &[(&str, &str)]) -> Arc<Acceptor> {
    let users = format!("{PLAIN} user_ann=hunter2 user_bob=hunter2;");
    let settings = [("sasl.enabled.mechanisms", "PLAIN"), ("sasl.jaas.config", &users)];
    acceptor("SASL_PLAINTEXT", &[&settings, more].concat()).unwrap()
}

pub(super) fn frame<R: Request>(request: R, version: i16) -> Bytes {
    let mut frame = BytesMut::new();
    RequestHeader { key: R::KEY, version, correlation_id: 0, client_id: None }
        .encode_request(&request, &mut frame);
    frame.freeze().slice(4..)
}

async fn log_in(session: &mut Session, user: &str) -> Option<String> {
    let handshake = frame(SaslHandshakeRequest { mechanism: "PLAIN".into() }, 1);
    assert!(session.claims(&handshake));
    assert_eq!(session.take(handshake, &NoUsers).await.refusal, None);
    let auth_bytes = format!("\0{user}\0hunter2").into();
    session.take(frame(SaslAuthenticateRequest { auth_bytes }, 2), &NoUsers).await.refusal
}

#[tokio::test]
async fn each_mechanism_has_its_own_users_and_a_listeners_settings_prevail() {
    let scram = format!("{SCRAM} username=node password=hunter2 \"user_c,=d\"=hunter2;");
    let acceptor = plain_only(&[
        ("listener.name.outside.sasl.enabled.mechanisms", "plain, SCRAM-SHA-256"),
        ("listener.name.outside.scram-sha-256.sasl.jaas.config", &scram),
        ("listener.name.inside.sasl.enabled.mechanisms", "GSSAPI"),
    ]);
    let client = |mechanism, user, password| {
        let settings =
            [("sasl.mechanism", mechanism), ("sasl.username", user), ("sasl.password", password)];
        connector("SASL_PLAINTEXT", &settings).unwrap()
    };
    assert_eq!(principal(&client("PLAIN", "ann", "hunter2"), &acceptor).await, "User:ann");
    assert_eq!(
        principal(&client("SCRAM-SHA-256", "c,=d", "hunter2"), &acceptor).await,
        "User:c,=d"
    );
    for (mechanism, user, password) in [
        ("PLAIN", "ann", "hunter22"),
        ("PLAIN", "c,=d", "hunter2"),
        ("SCRAM-SHA-256", "c,=d", "hunter22"),
        ("SCRAM-SHA-256", "ann", "hunter2"),
        // A node's own login counts only where nodes meet.
        ("SCRAM-SHA-256", "node", "hunter2"),
    ] {
        let why = refusal(&client(mechanism, user, password), &acceptor).await;
        says(why, "Invalid username or password");
    }
    let other = client("SCRAM-SHA-512", "ann", "hunter2");
    says(refusal(&other, &acceptor).await, "only \"PLAIN, SCRAM-SHA-256\"");
    says(format!("{acceptor:?} {other:?}"), "Plain");
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let enable = |mechanism| ("sasl.enabled.mechanisms", mechanism);
    let keys = ("sasl.oauthbearer.jwks.endpoint.url", "file:/keys");
    for (settings, words) in [
        (&[][..], "GSSAPI (Kerberos)"),
        (&[enable("SCRAM-SHA-256,GSSAPI")], "GSSAPI (Kerberos)"),
        (&[enable("PLAIN")], "PLAIN has no users"),
        (&[enable("PLAIN"), ("sasl.server.callback.handler.class", "a.Ldap")], "\"a.Ldap\""),
        (&[enable("OAUTHBEARER")], "unsecured tokens are never accepted"),
        (&[enable("OAUTHBEARER"), keys], "expected.issuer"),
        (&[enable("SCRAM-SHA-256"), ("principal.builder.class", "a.B")], "cannot be loaded"),
    ] {
        says(acceptor("SASL_PLAINTEXT", settings).unwrap_err(), words);
    }
    let choose = |mechanism| ("sasl.mechanism", mechanism);
    for (settings, words) in [
        (&[][..], "GSSAPI (Kerberos)"),
        (&[choose("AWS_MSK_IAM")], "token source"),
        (&[choose("PLAIN"), ("sasl.password", "hunter2")], "needs a username"),
        (&[choose("OAUTHBEARER"), ("sasl.login.callback.handler.class", "a.B")], "\"a.B\""),
        (&[choose("OAUTHBEARER")], "token.endpoint.url"),
    ] {
        says(connector("SASL_PLAINTEXT", settings).unwrap_err(), words);
    }
}

#[tokio::test(start_paused = true)]
async fn an_unknown_peer_has_a_deadline_and_a_small_frame_limit() {
    let acceptor = plain_only(&[]);
    for (sent, words) in
        [(&b""[..], "within 10s"), (b"\0\x08\0\0\0", "within 10s"), (b"\0\x08\0\x01", "524288")]
    {
        let (mut near, far) = pipe();
        near.write_all(sent).await.unwrap();
        says(acceptor.admit(far, &NoUsers).await.unwrap_err().unwrap(), words);
    }
}

#[tokio::test(start_paused = true)]
async fn a_session_ends_unless_the_same_user_renews_it() {
    let acceptor = plain_only(&[("listener.name.outside.plain.connections.max.reauth.ms", "5000")]);
    let (mut session, metadata) =
        (Session::new(acceptor.clone()), frame(MetadataRequest::default(), 1));
    for _ in 0..2 {
        assert!(session.claims(&metadata));
        assert_eq!(log_in(&mut session, "ann").await, None);
        tokio::time::advance(Duration::from_millis(4999)).await;
        assert!(!session.claims(&metadata));
        tokio::time::advance(Duration::from_millis(1)).await;
    }
    says(session.take(metadata.clone(), &NoUsers).await.refusal.unwrap(), "has expired");

    let mut session = Session::new(acceptor);
    assert_eq!(log_in(&mut session, "ann").await, None);
    says(log_in(&mut session, "bob").await.unwrap(), "cannot change");
    assert!(session.claims(&metadata));
}
