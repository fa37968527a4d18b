//! PLAIN (RFC 4616): one message, which holds the password.

use super::{Denied, text};
use crate::Secret;

pub fn message(user: &str, password: &Secret) -> Vec<u8> {
    ["", user, password.expose()].join("\0").into()
}

/// Gives the user's name, if the message has the password that `password_of` gives for it.
pub fn verify<'a>(
    message: &[u8],
    password_of: impl FnOnce(&str) -> Option<&'a Secret>,
) -> Result<String, Denied> {
    let parts: Vec<_> = text(message)?.splitn(4, '\0').collect();
    let [identity, user, password] = parts[..] else {
        return Err(Denied::Malformed("the message does not have three parts"));
    };
    if user.is_empty() {
        return Err(Denied::Malformed("username not specified"));
    }
    if password.is_empty() {
        return Err(Denied::Malformed("password not specified"));
    }
    // An unknown user takes as long as a known one.
    let known = password_of(user);
    let matches = *known.unwrap_or(&Secret::default()) == Secret::from(password);
    match known {
        None => Err(Denied::UnknownUser),
        Some(_) if !matches => Err(Denied::WrongPassword),
        Some(_) if !identity.is_empty() && identity != user => Err(Denied::OtherIdentity),
        Some(_) => Ok(user.to_owned()),
    }
}
