//! Certificates and tokens for tests, made when they are needed so that none is ever stored.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use p12_keystore::{Certificate, KeyStore, KeyStoreEntry, PrivateKey, PrivateKeyChain};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair,
    KeyUsagePurpose, date_time_ymd,
};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair as _};
use serde_json::{Value, json};

use crate::{System, World};

pub const ISSUER: &str = "https://issuer.test";
pub const AUDIENCE: &str = "kafka";

/// A certificate authority.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate with its key.
pub struct Identity {
    certificate: rcgen::Certificate,
    key: KeyPair,
}

/// Signs tokens with a key of its own.
#[derive(Debug)]
pub struct Signer {
    id: String,
    key: EcdsaKeyPair,
}

fn subject(name: &str) -> DistinguishedName {
    let mut subject = DistinguishedName::new();
    subject.push(DnType::OrganizationName, "Tests");
    subject.push(DnType::CommonName, name);
    subject
}

fn new_key() -> KeyPair {
    KeyPair::generate().expect("the system has randomness")
}

impl Authority {
    pub fn new(name: &str) -> Authority {
        let mut params = CertificateParams::default();
        params.distinguished_name = subject(name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Authority(CertifiedIssuer::self_signed(params, new_key()).expect("the fields are valid"))
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A certificate of `CN=name,O=Tests` for these hosts or addresses.
    pub fn issue(&self, name: &str, hosts: &[&str]) -> Identity {
        self.issue_until(name, hosts, 4000)
    }

    pub fn issue_expired(&self, name: &str, hosts: &[&str]) -> Identity {
        self.issue_until(name, hosts, 2001)
    }

    fn issue_until(&self, name: &str, hosts: &[&str], year: i32) -> Identity {
        let hosts: Vec<_> = hosts.iter().map(|&host| host.to_owned()).collect();
        let mut params = CertificateParams::new(hosts).expect("the hosts are valid");
        params.distinguished_name = subject(name);
        params.is_ca = IsCa::ExplicitNoCa;
        params.not_after = date_time_ymd(year, 1, 1);
        let key = new_key();
        Identity {
            certificate: params.signed_by(&key, &self.0).expect("the fields are valid"),
            key,
        }
    }
}

impl Identity {
    pub fn certificate_pem(&self) -> String {
        self.certificate.pem()
    }

    pub fn key_pem(&self) -> String {
        self.key.serialize_pem()
    }

    /// The key and then the certificate, as `ssl.keystore.location` takes them.
    pub fn pem(&self) -> String {
        self.key_pem() + &self.certificate_pem()
    }

    pub fn pkcs12(&self, password: &str) -> Vec<u8> {
        let key = PrivateKey::from_der(self.key.serialized_der()).expect("the key is valid");
        let chain = [Certificate::from_der(self.certificate.der()).expect("it is valid")];
        let entry = KeyStoreEntry::PrivateKeyChain(PrivateKeyChain::new(vec![1], key, chain));
        let mut store = KeyStore::new();
        store.add_entry("own", entry);
        let writer = store.writer(password).encryption_iterations(16).mac_iterations(16);
        writer.write().expect("the entry is valid")
    }
}

impl Signer {
    pub fn new(key_id: &str) -> Signer {
        let random = SystemRandom::new();
        let key = EcdsaKeyPair::generate_pkcs8(&ES256, &random).expect("the system has randomness");
        let key =
            EcdsaKeyPair::from_pkcs8(&ES256, key.as_ref(), &random).expect("it was just made");
        Signer { id: key_id.to_owned(), key }
    }

    /// A JWKS that holds its public key.
    pub fn key_set(&self) -> String {
        let (x, y) = self.key.public_key().as_ref()[1..].split_at(32);
        let [x, y] = [x, y].map(|number| URL_SAFE_NO_PAD.encode(number));
        let key =
            json!({"kty": "EC", "crv": "P-256", "kid": self.id, "use": "sig", "x": x, "y": y});
        json!({ "keys": [key] }).to_string()
    }

    /// Of [`ISSUER`] for [`AUDIENCE`]. A negative lifetime gives a token that has expired.
    pub fn claims(subject: &str, lifetime_s: i64) -> Value {
        let now = System.now().0 / 1000;
        let (issued, expiry) = (now.min(now + lifetime_s) - 1, now + lifetime_s);
        json!({"sub": subject, "iss": ISSUER, "aud": AUDIENCE, "iat": issued, "exp": expiry})
    }

    pub fn token(&self, subject: &str, lifetime_s: i64) -> String {
        self.sign(&json!({"alg": "ES256", "kid": self.id}), &Signer::claims(subject, lifetime_s))
    }

    /// Signs by ES256, whatever the header says.
    pub fn sign(&self, header: &Value, claims: &Value) -> String {
        let signed = [header, claims].map(|it| URL_SAFE_NO_PAD.encode(it.to_string())).join(".");
        let signature = self.key.sign(&SystemRandom::new(), signed.as_bytes());
        format!(
            "{signed}.{}",
            URL_SAFE_NO_PAD.encode(signature.expect("the system has randomness"))
        )
    }
}

impl fmt::Debug for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Authority").finish_non_exhaustive()
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").finish_non_exhaustive()
    }
}
