//! SASL's messages, tokens and settings: nothing logs in without the secret, and any name and
//! password that one end sends is what the other end reads.

use std::sync::LazyLock;
use std::time::Duration;

use klamm_protocol::Timestamp;
use klamm_security::sasl::scram::{self, Hash, MIN_ITERATIONS, Salted};
use klamm_security::sasl::{bearer, plain};
use klamm_security::server::jwt::{Expectations, KeySet};
use klamm_security::{Options, Secret, jaas};

use crate::within;

const HASH: Hash = Hash::Sha256;
const PASSWORD: &str = "secret";
const MODULE: &str = "org.apache.kafka.common.security.plain.PlainLoginModule";
/// No input is signed by any of these.
const KEY_SET: &str = r#"{"keys": [{"kty": "OKP", "crv": "Ed25519", "kid": "k", "use": "sig",
    "x": "WGZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmY"}, {"kty": "RSA", "n": "AKs", "e": "AQAB"}]}"#;

static KEYS: LazyLock<KeySet> = LazyLock::new(|| KeySet::parse(KEY_SET).unwrap());

/// A byte that chooses the parser, and then its input. A line break parts two messages.
pub(crate) fn check(input: &[u8]) {
    let Some((&choice, message)) = input.split_first() else { return };
    let mut lines = message.splitn(2, |&byte| byte == b'\n');
    let (first, second) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
    let text = &String::from_utf8_lossy(message);
    within(1000 * (input.len() + 100), || match choice % 7 {
        0 => plain_server(message),
        1 => scram_server(first, second),
        2 => scram_client(first, second),
        3 => scram_exchange(text),
        4 => token_server(message),
        5 => drop(KeySet::parse(text)),
        _ => login_module(text),
    });
}

fn plain_server(message: &[u8]) {
    let password = Secret::from(PASSWORD);
    if let Ok(user) = plain::verify(message, |_| Some(&password)) {
        assert!(message.ends_with(&plain::message(&user, &password)));
    }
}

/// Salting is slow, and takes no input from a peer that has not been checked.
fn salted(byte: u8) -> Salted {
    Salted::new(HASH, vec![byte; 32])
}

fn start(message: &[u8], password: u8) -> Option<(scram::Server, Vec<u8>)> {
    let credential = salted(password).credential(b"salt".to_vec(), MIN_ITERATIONS);
    Some(scram::Opening::read(message).ok()?.answer(HASH, "server", credential))
}

/// The seeds know another password.
fn scram_server(first: &[u8], last: &[u8]) {
    assert!(start(first, 1).is_none_or(|(server, _)| server.finish(last).is_err()));
}

fn scram_client(challenge: &[u8], last: &[u8]) {
    let Ok(challenge) = scram::Client::start("alice", "client".into()).0.challenge(challenge)
    else {
        return;
    };
    assert!(challenge.iterations >= MIN_ITERATIONS);
    assert!(challenge.prove(&salted(1)).0.finish(last).is_err());
}

/// Gives the four messages.
fn scram_messages(user: &str) -> [Vec<u8>; 4] {
    let (client, first) = scram::Client::start(user, "client".into());
    let (server, challenge) = start(&first, 2).expect("any name can be sent");
    let (proved, proof) = client.challenge(&challenge).unwrap().prove(&salted(2));
    let (known_as, last) = server.finish(&proof).expect("the password is right");
    assert_eq!((known_as.as_str(), proved.finish(&last)), (user, Ok(())));
    [first, challenge, proof, last]
}

fn scram_exchange(user: &str) {
    if !user.is_empty() {
        scram_messages(user);
    }
}

fn token_server(message: &[u8]) {
    let Ok((_, token)) = bearer::read(message) else { return };
    assert_eq!(bearer::read(&bearer::message(&token, &[]).unwrap()), Ok((None, token.clone())));
    let expected = Expectations {
        issuer: None,
        audiences: Vec::new(),
        subject_claim: "sub".into(),
        clock_skew: Duration::ZERO,
    };
    assert!(KEYS.validate(token.expose(), &expected, Timestamp(0)).is_err());
}

fn login_module(text: &str) {
    drop(jaas::parse(text));
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
    let parsed = jaas::parse(&format!("{MODULE} required password=\"{escaped}\";")).unwrap();
    let expected: Options = [("password".to_owned(), Secret::from(text))].into_iter().collect();
    assert_eq!(parsed.options.get("password"), expected.get("password"));
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let [first, challenge, proof, last] = scram_messages("alice");
    // {"alg":"EdDSA","kid":"k"} and {"sub":"alice","exp":9}
    let token = "eyJhbGciOiJFZERTQSIsImtpZCI6ImsifQ.eyJzdWIiOiJhbGljZSIsImV4cCI6OX0.c2lnbmVk";
    let seeds = [
        plain::message("alice", &PASSWORD.into()),
        [first, proof].join(&b'\n'),
        [challenge, last].join(&b'\n'),
        b"a=b,c=2C".to_vec(),
        bearer::message(&token.into(), &[("cluster".into(), "one".into())]).unwrap(),
        KEY_SET.into(),
        format!("{MODULE} required /* why */ username='a' \\\n password=\"b\\n\"; // end").into(),
    ];
    (0..).zip(seeds).map(|(choice, seed)| [vec![choice], seed].concat()).collect()
}
