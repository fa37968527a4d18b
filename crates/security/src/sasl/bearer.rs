//! OAUTHBEARER (RFC 7628): one message, which holds a token. A server that refuses it answers with
//! the reason, and fails once the client has sent [`ACKNOWLEDGEMENT`].

use super::{Denied, split_header, text};
use crate::Secret;

pub const ACKNOWLEDGEMENT: &[u8] = b"\x01";

/// An error says what cannot be sent.
pub fn message(token: &Secret, extensions: &[(String, Secret)]) -> Result<Vec<u8>, &'static str> {
    if !is_token(token.expose()) {
        return Err("the token is empty, or has a character that no bearer token has");
    }
    let mut message = format!("n,,\x01auth=Bearer {}\x01", token.expose());
    for (name, value) in extensions {
        if name == "auth" || name.is_empty() || !name.chars().all(|c| c.is_ascii_alphabetic()) {
            return Err("an extension's name must be of ASCII letters, and not `auth`");
        }
        if !value.expose().chars().all(|c| c.is_ascii_graphic() || " \t\r\n".contains(c)) {
            return Err("an extension's value must be printable ASCII");
        }
        message.extend([name, "=", value.expose(), "\x01"]);
    }
    message.push('\x01');
    Ok(message.into())
}

/// Gives the authorization id, if there is one, and the token. Extensions are passed over.
pub fn read(message: &[u8]) -> Result<(Option<String>, Secret), Denied> {
    let (identity, rest) = split_header(text(message)?)?;
    let pairs = rest.strip_prefix('\x01').and_then(|rest| rest.strip_suffix("\x01\x01"));
    let auth = pairs.and_then(|it| it.split('\x01').find_map(|pair| pair.strip_prefix("auth=")));
    match auth.and_then(|auth| auth.split_once(' ')) {
        Some((scheme, token))
            if scheme.eq_ignore_ascii_case("bearer") && is_token(token.trim()) =>
        {
            Ok((identity, token.trim().into()))
        }
        _ => Err(Denied::Malformed("the message holds no bearer token")),
    }
}

fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}
