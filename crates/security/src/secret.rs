use std::fmt;

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

/// A password or a token. It is never shown, is compared in constant time, and is wiped when it is
/// dropped.
#[derive(Clone, Default)]
pub struct Secret(Zeroizing<String>);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Secret {
        Secret(Zeroizing::new(text))
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Secret {
        text.to_owned().into()
    }
}

/// Compares digests, so that the time does not tell whether the lengths agree either.
impl PartialEq for Secret {
    fn eq(&self, other: &Secret) -> bool {
        let digest = |secret: &Secret| Sha256::digest(secret.expose());
        digest(self)[..].ct_eq(&digest(other)[..]).into()
    }
}

impl Eq for Secret {}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}
