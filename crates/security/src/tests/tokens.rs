use std::io::{Read, Write};
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{acceptor, connector, meet, principal, refusal, says};
use crate::client::{Connector, Failure};
use crate::fixtures::{AUDIENCE, Authority, ISSUER, Signer};
use crate::server::Acceptor;
use crate::server::jwt::{Expectations, Invalid, KeySet};
use crate::{System, World};

#[test]
fn only_a_token_that_is_right_in_every_way_is_valid() {
    let signer = Signer::new("one");
    let keys = KeySet::parse(&signer.key_set()).unwrap();
    let expected = Expectations {
        issuer: Some(ISSUER.into()),
        audiences: vec!["other".into(), AUDIENCE.into()],
        subject_claim: "sub".into(),
        clock_skew: Duration::from_secs(30),
    };
    let (now, claims) = (System.now(), Signer::claims("ann", 600));
    let check = |token: &str| keys.validate(token, &expected, now).map(|bearer| bearer.subject);
    let (header, seconds) = (json!({"alg": "ES256", "kid": "one"}), now.0 / 1000);
    for (name, value, fault) in [
        ("aud", json!(["x", AUDIENCE]), None),
        ("exp", json!(seconds - 20), None),
        ("nbf", json!(seconds + 20), None),
        ("exp", json!(1e300), None),
        ("exp", json!(seconds - 40), Some(Invalid::Expired)),
        ("exp", Value::Null, Some(Invalid::NoExpiry)),
        ("nbf", json!(seconds + 40), Some(Invalid::Early)),
        ("iss", json!("x"), Some(Invalid::Issuer)),
        ("iss", Value::Null, Some(Invalid::Issuer)),
        ("aud", json!(["x"]), Some(Invalid::Audience)),
        ("aud", Value::Null, Some(Invalid::Audience)),
        ("sub", json!(" "), Some(Invalid::NoSubject)),
    ] {
        let mut claims = claims.clone();
        claims[name] = value;
        assert_eq!(check(&signer.sign(&header, &claims)).err(), fault, "{claims}");
    }
    for (header, fault) in [
        (json!({"alg": "none"}), Invalid::Algorithm),
        (json!({"alg": "RS256", "kid": "one"}), Invalid::Signature),
        (json!({"alg": "ES256", "kid": "two"}), Invalid::UnknownKey),
        (json!({"alg": "ES256", "crit": ["x"]}), Invalid::Malformed),
    ] {
        assert_eq!(check(&signer.sign(&header, &claims)), Err(fault), "{header}");
    }
    assert_eq!(check(&Signer::new("one").token("ann", 600)), Err(Invalid::Signature));

    // The public key is no secret, so a signature that takes it for one proves nothing.
    let signed = [json!({"alg": "HS256", "kid": "one"}), claims];
    let signed = signed.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mac = Hmac::<sha2::Sha256>::new_from_slice(signer.key_set().as_bytes()).unwrap();
    let mac = URL_SAFE_NO_PAD.encode(mac.chain_update(&signed).finalize().into_bytes());
    assert_eq!(check(&format!("{signed}.{mac}")), Err(Invalid::Algorithm));
    assert!(KeySet::parse(r#"{"keys": [{"kty": "oct", "k": "AAAA"}]}"#).is_err());
}

async fn trusting(url: &str, more: &[(&str, &str)]) -> Arc<Acceptor> {
    let settings = [
        ("sasl.enabled.mechanisms", "OAUTHBEARER"),
        ("sasl.oauthbearer.jwks.endpoint.url", url),
        ("sasl.oauthbearer.expected.issuer", ISSUER),
        ("sasl.oauthbearer.expected.audience", AUDIENCE),
    ];
    let acceptor = acceptor("SASL_PLAINTEXT", &[&settings, more].concat()).unwrap();
    acceptor.prepare().await.unwrap();
    acceptor
}

fn bearing(url: &str, jaas: &str) -> Connector {
    let module = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule";
    let jaas = format!("{module} required {jaas};");
    let settings = [
        ("sasl.mechanism", "OAUTHBEARER"),
        ("sasl.oauthbearer.token.endpoint.url", url),
        ("sasl.jaas.config", &jaas),
    ];
    connector("SASL_PLAINTEXT", &settings).unwrap()
}

fn file(folder: &TempDir, name: &str, text: &str) -> String {
    std::fs::write(folder.path().join(name), text).unwrap();
    format!("file://{}", folder.path().join(name).display())
}

#[tokio::test]
async fn a_new_key_is_fetched_for_its_first_token_and_the_old_one_is_then_gone() {
    let (folder, old, new) = (TempDir::new().unwrap(), Signer::new("old"), Signer::new("new"));
    let acceptor = trusting(&file(&folder, "keys", &old.key_set()), &[]).await;
    let client = bearing(&file(&folder, "token", &old.token("ann", 600)), "");
    assert_eq!(principal(&client, &acceptor).await, "User:ann");
    file(&folder, "token", &old.token("ann", -600));
    says(refusal(&client, &acceptor).await, "the token has expired");

    file(&folder, "keys", &format!("\u{feff}{}\r\n", new.key_set()));
    file(&folder, "token", &format!("\u{feff}{}\r\n", new.token("bob", 600)));
    assert_eq!(principal(&client, &acceptor).await, "User:bob");
    file(&folder, "token", &old.token("ann", 600));
    says(refusal(&client, &acceptor).await, "not in the key set");
}

#[tokio::test]
async fn old_keys_are_fetched_again_and_serve_on_while_that_fails() {
    let (folder, signer) = (TempDir::new().unwrap(), Signer::new("one"));
    let always = [("sasl.oauthbearer.jwks.endpoint.refresh.ms", "0")];
    let acceptor = trusting(&file(&folder, "keys", &signer.key_set()), &always).await;
    let client = bearing(&file(&folder, "token", &signer.token("ann", 600)), "");
    file(&folder, "keys", "{");
    assert_eq!(principal(&client, &acceptor).await, "User:ann");
    file(&folder, "keys", &Signer::new("one").key_set());
    says(refusal(&client, &acceptor).await, "signature is wrong");
}

/// An HTTPS server that gives these answers in turn. It ends with the requests that it got.
#[allow(deprecated, reason = "there is only one provider")]
fn web_server(
    authority: &Authority,
    answers: Vec<(u16, String)>,
) -> (String, std::thread::JoinHandle<Vec<String>>) {
    use rustls::pki_types::pem::PemObject;
    use rustls::pki_types::{CertificateDer, PrivateKeyDer};
    let pem = authority.issue("web", &["127.0.0.1"]).pem();
    let chain = vec![CertificateDer::from_pem_slice(pem.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).unwrap();
    let config = Arc::new(
        rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key).unwrap(),
    );
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/path?key=hunter2", listener.local_addr().unwrap());
    let answer = move |(status, body): (u16, String)| {
        let tls = rustls::ServerConnection::new(config.clone()).unwrap();
        let (mut stream, mut request) =
            (rustls::StreamOwned::new(tls, listener.accept().unwrap().0), String::new());
        while !request.ends_with(if request.starts_with("GET") {
            "\r\n\r\n"
        } else {
            "scope=a%20b"
        }) {
            let mut byte = [0];
            stream.read_exact(&mut byte).unwrap();
            request.push(byte[0].into());
        }
        write!(stream, "HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{body}", body.len())
            .unwrap();
        stream.flush().unwrap();
        request
    };
    (url, std::thread::spawn(|| answers.into_iter().map(answer).collect()))
}

#[tokio::test]
async fn client_credentials_buy_a_token_that_is_kept() {
    let (authority, signer) = (Authority::new("root"), Signer::new("one"));
    let granted = json!({"access_token": signer.token("ann", 600), "expires_in": "600"});
    let denied = json!({"error": "invalid_client", "echo": "hunter2"});
    let answers = vec![
        (200, signer.key_set()),
        (503, String::new()),
        (401, denied.to_string()),
        (200, granted.to_string()),
    ];
    let (url, server) = web_server(&authority, answers);
    let trust = format!("ssl.truststore.certificates=\"{}\"", authority.pem());
    let entry = format!(
        "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required {trust};"
    );
    let acceptor = trusting(&url, &[("sasl.jaas.config", &entry)]).await;
    let client = bearing(
        &url,
        &format!("clientId=ann clientSecret=hunter2 scope='a b' extension_pool=p {trust}"),
    );

    assert!(
        matches!(meet(&client, &acceptor).await.0, Err(Failure::Passing(why)) if why.contains("503"))
    );
    says(refusal(&client, &acceptor).await, "401 Unauthorized, \"invalid_client\"");
    for _ in 0..2 {
        assert_eq!(principal(&client, &acceptor).await, "User:ann");
    }
    let last = server.join().unwrap().pop().unwrap();
    assert!(
        last.starts_with("POST /path?key=") && last.contains("Basic YW5uOmh1bnRlcjI=\r\n"),
        "{last}"
    );
    assert!(last.ends_with("\r\n\r\ngrant_type=client_credentials&scope=a%20b"), "{last}");
}
