//! SASL's mechanisms, for both ends. They turn messages into messages, without I/O.

pub mod bearer;
pub mod plain;
pub mod scram;

use std::fmt;

use self::scram::Hash;
use crate::{ConfigError, quoted};

/// A way to prove who one is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mechanism {
    Plain,
    Scram(Hash),
    OAuthBearer,
}

impl Mechanism {
    pub const ALL: [Mechanism; 4] = [
        Mechanism::Plain,
        Mechanism::Scram(Hash::Sha256),
        Mechanism::Scram(Hash::Sha512),
        Mechanism::OAuthBearer,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Mechanism::Plain => "PLAIN",
            Mechanism::Scram(Hash::Sha256) => "SCRAM-SHA-256",
            Mechanism::Scram(Hash::Sha512) => "SCRAM-SHA-512",
            Mechanism::OAuthBearer => "OAUTHBEARER",
        }
    }

    /// Reads the value of `setting`. Where there is none, Kafka takes it for Kerberos.
    pub fn from_setting(setting: &str, value: Option<&str>) -> Result<Mechanism, ConfigError> {
        let name = value.unwrap_or_default().to_ascii_uppercase();
        Mechanism::ALL.into_iter().find(|known| known.name() == name).ok_or_else(|| {
            let what = match name.as_str() {
                "" => "is not set, so it is GSSAPI (Kerberos), which is not supported".into(),
                "GSSAPI" => "has GSSAPI (Kerberos), which is not supported".into(),
                "AWS_MSK_IAM" => "has AWS_MSK_IAM, whose work OAUTHBEARER does if the client is \
                                  given a token source"
                    .into(),
                _ => format!("has {}, which is not supported", quoted(&name)),
            };
            let known = Mechanism::ALL.map(Mechanism::name).join(", ");
            ConfigError(format!("{setting} {what}; the mechanisms are {known}"))
        })
    }
}

impl fmt::Display for Mechanism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Why a message of the other end's is not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denied {
    #[error("{0}")]
    Malformed(&'static str),
    #[error("there is no such user")]
    UnknownUser,
    #[error("the password is wrong")]
    WrongPassword,
    #[error("the authorization id differs from the user's name")]
    OtherIdentity,
}

fn text(message: &[u8]) -> Result<&str, Denied> {
    str::from_utf8(message).map_err(|_| Denied::Malformed("the message is not UTF-8"))
}

/// Takes the header `n,a=name,` off a message. Gives the name, if there is one, and the rest.
fn split_header(message: &str) -> Result<(Option<String>, &str), Denied> {
    let malformed = Denied::Malformed("the message does not start with `n,,` or `n,a=name,`");
    let (identity, rest) =
        message.strip_prefix("n,").and_then(|rest| rest.split_once(',')).ok_or(malformed)?;
    match identity {
        "" => Ok((None, rest)),
        _ => Ok((Some(unescape(identity.strip_prefix("a=").ok_or(malformed)?)?), rest)),
    }
}

fn unescape(name: &str) -> Result<String, Denied> {
    let name = name.replace("=2C", ",");
    if name.matches('=').count() != name.matches("=3D").count() {
        return Err(Denied::Malformed("a name has a `=` that is not escaped"));
    }
    Ok(name.replace("=3D", "="))
}
