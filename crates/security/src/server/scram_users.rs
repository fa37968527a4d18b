//! Finding a SCRAM user, without telling a stranger whether there is one.
//!
//! SCRAM shows a user's salt and iterations to whoever names it. So any other name gets some too,
//! which look alike, and are the same on every node and after every start.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sha2::{Digest, Sha512};

use super::Backend;
use crate::sasl::scram::{Credential, Hash, MIN_ITERATIONS};
use crate::{Secret, World};

/// As our admin client makes them.
const SALT_BYTES: usize = 24;
/// Kafka's tools write a number of 130 bits in these digits.
const DIGITS: &[u8; 36] = b"0123456789abcdefghijklmnopqrstuvwxyz";

/// The users of the settings. Any other is looked for in the metadata.
pub(super) struct ScramUsers {
    pub(super) hash: Hash,
    /// Each password, with what was last made of it.
    listed: BTreeMap<String, (Secret, Mutex<Option<Credential>>)>,
}

impl ScramUsers {
    pub(super) fn new(hash: Hash, users: impl Iterator<Item = (String, Secret)>) -> ScramUsers {
        let listed = users.map(|(name, password)| (name, (password, Mutex::default()))).collect();
        ScramUsers { hash, listed }
    }

    /// The error is a made-up credential, which no proof matches.
    pub(super) async fn find(
        &self,
        name: &str,
        world: &Arc<dyn World>,
        backend: &dyn Backend,
    ) -> Result<Credential, Credential> {
        let (hash, made_up) = (self.hash, make_up(name, self.hash, backend));
        let Some((password, kept)) = self.listed.get(name) else {
            return backend.credential(name, hash).ok_or(made_up);
        };
        // Its salt is made in the same way, or a restart would give it away.
        let Credential { salt, iterations, .. } = made_up;
        let known = kept.lock().clone();
        if let Some(known) = known.filter(|it| it.salt == salt && it.iterations == iterations) {
            return Ok(known);
        }
        let password = password.clone();
        let derive = move || hash.salt(&password, &salt, iterations).credential(salt, iterations);
        let credential = world.blocking(derive).await;
        *kept.lock() = Some(credential.clone());
        Ok(credential)
    }
}

fn make_up(name: &str, hash: Hash, backend: &dyn Backend) -> Credential {
    let seed = Sha512::new().chain_update(backend.cluster_id().0).chain_update([hash as u8]);
    let seed = seed.chain_update(name).finalize();
    let model = backend.any_credential(hash);
    let salt = match model.as_ref().map(|model| &model.salt) {
        Some(salt) if salt.iter().all(|byte| DIGITS.contains(byte)) => in_base_36(&seed),
        salt => seed.iter().copied().take(salt.map_or(SALT_BYTES, Vec::len)).collect(),
    };
    let key = vec![0; if hash == Hash::Sha256 { 32 } else { 64 }];
    let iterations = model.map_or(MIN_ITERATIONS, |model| model.iterations);
    Credential { salt, iterations, stored_key: key.clone(), server_key: key }
}

fn in_base_36(seed: &[u8]) -> Vec<u8> {
    let (mut number, mut digits) = (seed[..17].to_vec(), Vec::new());
    number[0] &= 0b11;
    while number.iter().any(|&byte| byte != 0) {
        let mut rest = 0;
        for byte in &mut number {
            let part = rest * 256 + usize::from(*byte);
            (*byte, rest) = ((part / DIGITS.len()) as u8, part % DIGITS.len());
        }
        digits.insert(0, DIGITS[rest]);
    }
    digits
}
