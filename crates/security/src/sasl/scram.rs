//! SCRAM (RFC 5802): two round trips, in which each end shows that it knows the password. As in
//! Kafka, passwords are taken as their UTF-8 bytes, without SASLprep.

use std::fmt;
use std::ops::RangeInclusive;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{EagerHash, Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256, Sha512};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::{Denied, split_header, text, unescape};
use crate::Secret;

pub const MIN_ITERATIONS: u32 = 4096;
/// What a server may ask of a client. Fewer would make the password easy to guess from the proof.
const ASKED_ITERATIONS: RangeInclusive<u32> = MIN_ITERATIONS..=1_000_000;
/// A server keeps several copies of the first message, for a peer that has proved nothing yet.
/// This has room for the longest name twice, with each character escaped.
const MAX_FIRST_BYTES: usize = 8 << 10;

type Key = Zeroizing<Vec<u8>>;

/// Numbered as on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hash {
    Sha256 = 1,
    Sha512 = 2,
}

impl Hash {
    pub fn from_wire(mechanism: i8) -> Option<Hash> {
        [Hash::Sha256, Hash::Sha512].into_iter().find(|hash| *hash as i8 == mechanism)
    }

    /// Slow on purpose.
    pub fn salt(self, password: &Secret, salt: &[u8], iterations: u32) -> Salted {
        let password = password.expose().as_bytes();
        let key = match self {
            Hash::Sha256 => {
                pbkdf2::pbkdf2_hmac_array::<Sha256, 32>(password, salt, iterations).to_vec()
            }
            Hash::Sha512 => {
                pbkdf2::pbkdf2_hmac_array::<Sha512, 64>(password, salt, iterations).to_vec()
            }
        };
        Salted::new(self, key)
    }

    fn digest(self, bytes: &[u8]) -> Vec<u8> {
        match self {
            Hash::Sha256 => Sha256::digest(bytes).to_vec(),
            Hash::Sha512 => Sha512::digest(bytes).to_vec(),
        }
    }

    fn sign(self, key: &[u8], text: &str) -> Key {
        fn sign<D: EagerHash>(key: &[u8], text: &str) -> Vec<u8> {
            let mac = Hmac::<D>::new_from_slice(key).expect("HMAC takes a key of any length");
            mac.chain_update(text).finalize().into_bytes().to_vec()
        }
        Zeroizing::new(match self {
            Hash::Sha256 => sign::<Sha256>(key, text),
            Hash::Sha512 => sign::<Sha512>(key, text),
        })
    }
}

/// A salted password, which is as good as the password for whoever logs in.
#[derive(Clone)]
pub struct Salted {
    hash: Hash,
    key: Key,
}

impl Salted {
    pub fn new(hash: Hash, key: Vec<u8>) -> Salted {
        Salted { hash, key: Zeroizing::new(key) }
    }

    pub fn expose(&self) -> &[u8] {
        &self.key
    }

    /// What a server keeps of it.
    pub fn credential(&self, salt: Vec<u8>, iterations: u32) -> Credential {
        let stored_key = self.hash.digest(&self.client_key());
        let server_key = self.hash.sign(&self.key, "Server Key").to_vec();
        Credential { salt, iterations, stored_key, server_key }
    }

    fn client_key(&self) -> Key {
        self.hash.sign(&self.key, "Client Key")
    }
}

/// Enough to check a password, and not enough to log in.
#[derive(Clone)]
pub struct Credential {
    pub salt: Vec<u8>,
    pub iterations: u32,
    pub stored_key: Vec<u8>,
    pub server_key: Vec<u8>,
}

/// The client, once it has sent its first message.
pub struct Client {
    nonce: String,
    first: String,
}

/// The client, once it knows how to salt its password.
pub struct Challenge {
    pub salt: Vec<u8>,
    pub iterations: u32,
    /// The last message, without its proof.
    last: String,
    transcript: String,
}

/// The client, once it has sent its proof.
pub struct Proved(Key);

impl Client {
    pub fn start(user: &str, nonce: String) -> (Client, Vec<u8>) {
        let first = format!("n={},r={nonce}", user.replace('=', "=3D").replace(',', "=2C"));
        let message = format!("n,,{first}");
        (Client { nonce, first }, message.into())
    }

    pub fn challenge(self, message: &[u8]) -> Result<Challenge, Denied> {
        let message = text(message)?;
        let [nonce, salt, iterations] = attributes(message, ["r=", "s=", "i="])?;
        if !nonce.starts_with(&self.nonce) || nonce == self.nonce {
            return Err(Denied::Malformed("the nonce does not extend the client's"));
        }
        let iterations = (iterations.parse().ok().filter(|n| ASKED_ITERATIONS.contains(n)))
            .ok_or(Denied::Malformed("the iterations are not from 4096 to 1000000"))?;
        let last = format!("c=biws,r={nonce}");
        let transcript = format!("{},{message},{last}", self.first);
        Ok(Challenge { salt: decode(salt)?, iterations, last, transcript })
    }
}

impl Challenge {
    pub fn prove(self, salted: &Salted) -> (Proved, Vec<u8>) {
        let known = salted.credential(self.salt, self.iterations);
        let signature = salted.hash.sign(&known.stored_key, &self.transcript);
        let proof = STANDARD.encode(xor(&salted.client_key(), &signature));
        let expected = salted.hash.sign(&known.server_key, &self.transcript);
        (Proved(expected), format!("{},p={proof}", self.last).into())
    }
}

impl Proved {
    /// Checks that the server knows the password too.
    pub fn finish(self, message: &[u8]) -> Result<(), Denied> {
        let [signature] = attributes(text(message)?, ["v="])?;
        match decode(signature)?.ct_eq(&self.0).into() {
            true => Ok(()),
            false => Err(Denied::Malformed("the server does not know the password")),
        }
    }
}

/// The client's first message, as the server has read it.
#[derive(Debug)]
pub struct Opening<'a> {
    pub user: String,
    header: &'a str,
    first: &'a str,
    nonce: &'a str,
}

/// The server, once it has answered the first message.
pub struct Server {
    hash: Hash,
    user: String,
    credential: Credential,
    /// The client's header in base 64, which its last message must repeat.
    binding: String,
    nonce: String,
    transcript: String,
}

impl<'a> Opening<'a> {
    pub fn read(message: &'a [u8]) -> Result<Opening<'a>, Denied> {
        if message.len() > MAX_FIRST_BYTES {
            return Err(Denied::Malformed("SCRAM's first message is over 8 KiB"));
        }
        let message = text(message)?;
        let (identity, first) = split_header(message)?;
        let [user, nonce] = attributes(first, ["n=", "r="])?;
        if !nonce.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Denied::Malformed("the nonce is not printable"));
        }
        if first.split(',').any(|it| it.eq_ignore_ascii_case("tokenauth=true")) {
            return Err(Denied::Malformed("delegation tokens are not supported"));
        }
        let user = unescape(user)?;
        if identity.is_some_and(|identity| identity != user) {
            return Err(Denied::OtherIdentity);
        }
        Ok(Opening { user, header: &message[..message.len() - first.len()], first, nonce })
    }

    pub fn answer(self, hash: Hash, own_nonce: &str, credential: Credential) -> (Server, Vec<u8>) {
        let Opening { user, header, first, nonce } = self;
        let nonce = format!("{nonce}{own_nonce}");
        let salt = STANDARD.encode(&credential.salt);
        let reply = format!("r={nonce},s={salt},i={}", credential.iterations);
        let binding = STANDARD.encode(header);
        let transcript = format!("{first},{reply}");
        (Server { hash, user, credential, binding, nonce, transcript }, reply.into())
    }
}

impl Server {
    /// Gives the user's name, and the server's own proof.
    pub fn finish(self, message: &[u8]) -> Result<(String, Vec<u8>), Denied> {
        let Server { hash, credential, .. } = &self;
        let (last, proof) =
            text(message)?.rsplit_once(",p=").ok_or(Denied::Malformed("there is no proof"))?;
        let [binding, nonce] = attributes(last, ["c=", "r="])?;
        // Before 2.6.1, librdkafka puts its own nonce in front once more.
        if binding != self.binding || !nonce.ends_with(&self.nonce) {
            return Err(Denied::Malformed("the proof belongs to another exchange"));
        }
        let transcript = format!("{},{last}", self.transcript);
        let (proof, signature) = (decode(proof)?, hash.sign(&credential.stored_key, &transcript));
        let matches = hash.digest(&xor(&proof, &signature)).ct_eq(&credential.stored_key);
        if proof.len() != signature.len() || !bool::from(matches) {
            return Err(Denied::WrongPassword);
        }
        let own = STANDARD.encode(hash.sign(&credential.server_key, &transcript));
        Ok((self.user, format!("v={own}").into()))
    }
}

/// The values of a message's first attributes, which must have these names and not be empty.
fn attributes<'a, const N: usize>(
    message: &'a str,
    mut names: [&'a str; N],
) -> Result<[&'a str; N], Denied> {
    let mut parts = message.split(',');
    for name in &mut names {
        let value = parts.next().and_then(|part| part.strip_prefix(*name));
        *name = (value.filter(|value| !value.is_empty()))
            .ok_or(Denied::Malformed("the message lacks one of SCRAM's attributes"))?;
    }
    Ok(names)
}

fn decode(text: &str) -> Result<Vec<u8>, Denied> {
    STANDARD.decode(text).map_err(|_| Denied::Malformed("an attribute is not base 64"))
}

fn xor(one: &[u8], other: &[u8]) -> Key {
    Zeroizing::new(one.iter().zip(other).map(|(a, b)| a ^ b).collect())
}

macro_rules! shown_by_name {
    ($($name:ident),*) => {$(
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

shown_by_name!(Salted, Credential, Client, Challenge, Proved, Server);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_keeps_the_longest_name_but_no_huge_nonce() {
        let start = |user: &str, nonce_bytes: usize| {
            let (_, first) = Client::start(user, "a".repeat(nonce_bytes));
            Opening::read(&first).map(drop)
        };
        assert_eq!(start(&"=".repeat(1024), 100), Ok(()));
        assert!(matches!(start("ann", MAX_FIRST_BYTES), Err(Denied::Malformed(_))));
    }
}
