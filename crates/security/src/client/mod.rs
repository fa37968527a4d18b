//! The end that dials: a client, or a node on its way to another.

mod dialer;
mod endpoint;
mod identity;
mod login;
mod token;

use std::sync::Arc;
use std::{fmt, io};

use klamm_net::Socket;

pub use self::dialer::SecureDialer;
use self::identity::Identity;
pub use self::login::{Conversation, required_mechanisms};
pub use self::token::{Token, TokenSource};
use crate::sasl::Mechanism;
use crate::tls::{self, TlsClient};
use crate::{ConfigError, Options, Protocol, World};

/// Why a connection was not secured. The text follows the other end's address.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// One end does not accept the other, and trying again will not help.
    #[error("{why}")]
    Refused { why: String, code: Option<klamm_protocol::ErrorCode> },
    /// Trying again may help.
    #[error("{0}")]
    Passing(String),
}

impl Failure {
    pub(crate) fn refused(why: impl Into<String>) -> Failure {
        Failure::Refused { why: why.into(), code: None }
    }

    /// The refusal that a socket's error stands for, if any. Under TLS 1.3, a client hears only at
    /// its first read that its certificate was not accepted.
    pub fn in_tls(error: &io::Error) -> Option<Failure> {
        tls::refusal(error).map(Failure::refused)
    }
}

/// Secures connections in one way. It keeps what they can share, such as a token.
pub struct Connector {
    world: Arc<dyn World>,
    tls: Option<TlsClient>,
    identity: Option<Identity>,
}

impl Connector {
    /// `mechanism` matters only if the protocol has SASL. Blocks, to read files.
    pub fn new(
        world: Arc<dyn World>,
        protocol: Protocol,
        mechanism: Result<Mechanism, ConfigError>,
        options: &Options,
        tokens: Option<Box<dyn TokenSource>>,
    ) -> Result<Connector, ConfigError> {
        let identity =
            protocol.has_sasl.then(|| Identity::new(&world, mechanism?, options, tokens));
        let identity = identity.transpose()?;
        let tls = protocol.has_tls.then(|| TlsClient::new(options)).transpose()?;
        Ok(Connector { world, tls, identity })
    }

    pub fn has_sasl(&self) -> bool {
        self.identity.is_some()
    }

    /// Starts TLS with `host`, if the protocol has it. Safe to cancel.
    pub async fn encrypt(
        &self,
        socket: Box<dyn Socket>,
        host: &str,
    ) -> Result<Box<dyn Socket>, Failure> {
        match &self.tls {
            Some(tls) => tls.connect(&self.world, socket, host).await,
            None => Ok(socket),
        }
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connector")
            .field("tls", &self.tls.is_some())
            .field("sasl", &self.identity.as_ref().map(Identity::mechanism))
            .finish()
    }
}
