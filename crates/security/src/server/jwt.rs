//! Signed JSON Web Tokens (RFC 7519), and the key sets (RFC 7517) that they are checked against.
//!
//! Only signatures by public keys count. A key's own type decides which algorithms it serves, and
//! a key that a token brings along or points to is never used.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD_INDIFFERENT as BASE64;
use klamm_protocol::Timestamp;
use ring::signature::{self, RsaParameters, RsaPublicKeyComponents, UnparsedPublicKey};
use serde_json::Value;

const MAX_KEYS: usize = 1000;
/// How many keys are tried for one token.
const MAX_CANDIDATES: usize = 8;

/// Why a token is refused. Its sender may be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    #[error("the token is not a signed JWT")]
    Malformed,
    #[error("the token's algorithm is not one of RSA, ES256, ES384 and Ed25519")]
    Algorithm,
    #[error("the token's key is not in the key set")]
    UnknownKey,
    #[error("the token's signature is wrong")]
    Signature,
    #[error("the token has no expiry")]
    NoExpiry,
    #[error("the token has expired")]
    Expired,
    #[error("the token is not valid yet")]
    Early,
    #[error("the token is of another issuer")]
    Issuer,
    #[error("the token is for another audience")]
    Audience,
    #[error("the token names no subject")]
    NoSubject,
}

/// What a token's claims must say.
#[derive(Clone, Debug)]
pub struct Expectations {
    /// None allows any.
    pub issuer: Option<String>,
    /// A token needs one of them, if there are any.
    pub audiences: Vec<String>,
    pub subject_claim: String,
    pub clock_skew: Duration,
}

/// Whom a valid token stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bearer {
    pub subject: String,
    /// Until it expires, or what is left of the clock skew once it has.
    pub lifetime: Duration,
}

/// The keys of a JWKS that can check a signature.
#[derive(Debug, Default)]
pub struct KeySet(Vec<Key>);

#[derive(Debug)]
struct Key {
    id: Option<String>,
    algorithm: Option<String>,
    public: Public,
}

#[derive(Debug)]
enum Public {
    Rsa(RsaPublicKeyComponents<Vec<u8>>),
    /// The curve's name, and a point on it.
    Curve(String, Vec<u8>),
}

enum Algorithm {
    Rsa(&'static RsaParameters),
    Curve(&'static str, &'static dyn signature::VerificationAlgorithm),
}

impl Algorithm {
    fn named(name: &str) -> Option<Algorithm> {
        Some(match name {
            "RS256" => Algorithm::Rsa(&signature::RSA_PKCS1_2048_8192_SHA256),
            "RS384" => Algorithm::Rsa(&signature::RSA_PKCS1_2048_8192_SHA384),
            "RS512" => Algorithm::Rsa(&signature::RSA_PKCS1_2048_8192_SHA512),
            "PS256" => Algorithm::Rsa(&signature::RSA_PSS_2048_8192_SHA256),
            "PS384" => Algorithm::Rsa(&signature::RSA_PSS_2048_8192_SHA384),
            "PS512" => Algorithm::Rsa(&signature::RSA_PSS_2048_8192_SHA512),
            "ES256" => Algorithm::Curve("P-256", &signature::ECDSA_P256_SHA256_FIXED),
            "ES384" => Algorithm::Curve("P-384", &signature::ECDSA_P384_SHA384_FIXED),
            "EdDSA" | "Ed25519" => Algorithm::Curve("Ed25519", &signature::ED25519),
            _ => return None,
        })
    }
}

impl Key {
    fn read(key: &Value) -> Option<Key> {
        let text = |name: &str| key[name].as_str().map(str::to_owned);
        let bytes = |name: &str| BASE64.decode(key[name].as_str()?).ok();
        // Some providers leave in the zero that makes a number positive in Java.
        let number = |name| Some(bytes(name)?.into_iter().skip_while(|&byte| byte == 0).collect());
        let public = match key["kty"].as_str()? {
            "RSA" => Public::Rsa(RsaPublicKeyComponents { n: number("n")?, e: number("e")? }),
            "EC" => Public::Curve(text("crv")?, [vec![4], bytes("x")?, bytes("y")?].concat()),
            "OKP" => Public::Curve(text("crv")?, bytes("x")?),
            _ => return None,
        };
        let signs = text("use").is_none_or(|purpose| purpose == "sig");
        signs.then(|| Key { id: text("kid"), algorithm: text("alg"), public })
    }

    fn has_signed(&self, algorithm: &Algorithm, message: &[u8], signature: &[u8]) -> bool {
        match (&self.public, algorithm) {
            (Public::Rsa(key), Algorithm::Rsa(how)) => key.verify(how, message, signature).is_ok(),
            (Public::Curve(own, point), Algorithm::Curve(curve, how)) if own == curve => {
                UnparsedPublicKey::new(*how, point).verify(message, signature).is_ok()
            }
            _ => false,
        }
    }
}

impl KeySet {
    /// An error's words follow the set's location.
    pub fn parse(text: &str) -> Result<KeySet, String> {
        let set: Value = serde_json::from_str(text).map_err(|why| format!("is not JSON: {why}"))?;
        let listed = set["keys"].as_array().ok_or("is not a JWKS: it has no list of keys")?;
        if listed.len() > MAX_KEYS {
            return Err(format!("has more than {MAX_KEYS} keys"));
        }
        let keys: Vec<_> = listed.iter().filter_map(Key::read).collect();
        if keys.is_empty() {
            Err("has no public key for signatures".into())
        } else {
            Ok(KeySet(keys))
        }
    }

    pub fn validate(
        &self,
        token: &str,
        expected: &Expectations,
        now: Timestamp,
    ) -> Result<Bearer, Invalid> {
        let (signed, signature) = token.rsplit_once('.').ok_or(Invalid::Malformed)?;
        let (header, claims) = signed.split_once('.').ok_or(Invalid::Malformed)?;
        let header = object(header)?;
        let name = header["alg"].as_str().unwrap_or_default();
        let algorithm = Algorithm::named(name).ok_or(Invalid::Algorithm)?;
        let signature = BASE64.decode(signature).map_err(|_| Invalid::Malformed)?;
        if !header["crit"].is_null() {
            return Err(Invalid::Malformed);
        }
        let id = header["kid"].as_str();
        let named = self.0.iter().filter(|key| id.is_none() || key.id.as_deref() == id);
        let mut named = named.take(MAX_CANDIDATES).peekable();
        named.peek().ok_or(Invalid::UnknownKey)?;
        let mut fitting = named.filter(|key| key.algorithm.as_ref().is_none_or(|own| own == name));
        if !fitting.any(|key| key.has_signed(&algorithm, signed.as_bytes(), &signature)) {
            return Err(Invalid::Signature);
        }
        judge(&object(claims)?, expected, now)
    }
}

fn object(part: &str) -> Result<Value, Invalid> {
    let value = BASE64.decode(part).ok().and_then(|json| serde_json::from_slice(&json).ok());
    value.filter(Value::is_object).ok_or(Invalid::Malformed)
}

fn judge(claims: &Value, expected: &Expectations, now: Timestamp) -> Result<Bearer, Invalid> {
    let (now, skew) = (now.0 as f64 / 1000.0, expected.clock_skew.as_secs_f64());
    let left = claims["exp"].as_f64().ok_or(Invalid::NoExpiry)? - now;
    if left + skew <= 0.0 {
        return Err(Invalid::Expired);
    }
    if !claims["nbf"].is_null() && claims["nbf"].as_f64().ok_or(Invalid::Malformed)? > now + skew {
        return Err(Invalid::Early);
    }
    if expected.issuer.as_ref().is_some_and(|issuer| claims["iss"] != *issuer) {
        return Err(Invalid::Issuer);
    }
    let audience = &claims["aud"];
    let audiences = audience.as_array().map_or(std::slice::from_ref(audience), Vec::as_slice);
    let is_expected = |audience: &Value| expected.audiences.iter().any(|it| audience == it);
    if !expected.audiences.is_empty() && !audiences.iter().any(is_expected) {
        return Err(Invalid::Audience);
    }
    let subject = claims[&expected.subject_claim].as_str().map(str::trim);
    let subject = subject.filter(|subject| !subject.is_empty()).ok_or(Invalid::NoSubject)?;
    let lifetime = Duration::try_from_secs_f64(if left > 0.0 { left } else { left + skew });
    Ok(Bearer { subject: subject.to_owned(), lifetime: lifetime.unwrap_or(Duration::MAX) })
}
