//! The client's side of SASL on a socket: SaslHandshake, and then SaslAuthenticate until it is done.

use std::io;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use klamm_net::Socket;
use klamm_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};
use klamm_protocol::{ErrorCode, Request, RequestHeader, decode_response};
use tokio::io::AsyncWriteExt;
use tokio::time::Instant;

use super::identity::Identity;
use super::{Connector, Failure};
use crate::frames::{read_content, read_size};
use crate::quoted;
use crate::sasl::{Denied, Mechanism, bearer, plain, scram};

const HANDSHAKE_VERSION: i16 = 1;
const CORRELATION_ID: i32 = i32::MAX;
const MAX_REPLY_BYTES: usize = 512 << 10;
/// A longer session counts as this one, which an `Instant` can hold.
const MAX_LIFETIME: Duration = Duration::from_hours(365 * 24);

/// A socket on which no reply is owed.
pub struct Conversation<'a> {
    pub socket: &'a mut Box<dyn Socket>,
    pub client_id: Option<&'a str>,
    /// Of SaslAuthenticate.
    pub version: i16,
}

impl Connector {
    /// Logs in, if the protocol has SASL. Gives the time from which the next request must be
    /// preceded by another login. If it is cancelled or fails, the socket must be dropped.
    pub async fn log_in(&self, mut talk: Conversation<'_>) -> Result<Option<Instant>, Failure> {
        let Some(identity) = &self.identity else { return Ok(None) };
        let (mechanism, started) = (identity.mechanism(), Instant::now());
        let lifetime = match identity {
            Identity::Plain { user, password } => {
                talk.propose(mechanism).await?;
                talk.exchange(mechanism, plain::message(user, password)).await?.1
            }
            Identity::Scram(own) => {
                let doubt = |why: Denied| {
                    Failure::refused(format!("its side of {mechanism} is not valid: {why}"))
                };
                talk.propose(mechanism).await?;
                let (client, first) = scram::Client::start(&own.user, self.world.nonce());
                let (reply, _) = talk.exchange(mechanism, first).await?;
                let challenge = client.challenge(&reply).map_err(doubt)?;
                let salted = own.salted(&self.world, &challenge.salt, challenge.iterations).await;
                let (proved, last) = challenge.prove(&salted);
                let (reply, lifetime) = talk.exchange(mechanism, last).await?;
                proved.finish(&reply).map_err(doubt)?;
                lifetime
            }
            Identity::Bearer(tokens) => {
                let message = tokens.message(&self.world).await?;
                talk.propose(mechanism).await?;
                let outcome = talk.present(message).await;
                if matches!(outcome, Err(Failure::Refused { .. })) {
                    tokens.forget().await;
                }
                outcome?
            }
        };
        // Spread out, so that connections which were made together do not all pause together.
        let share = 0.85 + f64::from(self.world.random()[0]) / 2560.0;
        Ok(lifetime.map(|lifetime| started + lifetime.min(MAX_LIFETIME).mul_f64(share)))
    }
}

/// Asks a listener which mechanisms it demands. None if it has no SASL, and the socket can then be
/// used on.
pub async fn required_mechanisms(mut talk: Conversation<'_>) -> Result<Option<String>, Failure> {
    let reply = talk.call(&SaslHandshakeRequest::default(), HANDSHAKE_VERSION).await?;
    let has_sasl = reply.error_code == ErrorCode::UNSUPPORTED_SASL_MECHANISM;
    Ok((has_sasl && !reply.mechanisms.is_empty()).then(|| quoted(&reply.mechanisms.join(", "))))
}

impl Conversation<'_> {
    async fn propose(&mut self, mechanism: Mechanism) -> Result<(), Failure> {
        let request = SaslHandshakeRequest { mechanism: mechanism.name().into() };
        let reply = self.call(&request, HANDSHAKE_VERSION).await?;
        let why = match reply.error_code {
            ErrorCode::NONE => return Ok(()),
            ErrorCode::UNSUPPORTED_SASL_MECHANISM => {
                format!(
                    "it does not offer {mechanism}, only {}",
                    quoted(&reply.mechanisms.join(", "))
                )
            }
            ErrorCode::ILLEGAL_SASL_STATE => "it does not expect SASL on this listener".into(),
            code => format!("it refused {mechanism} with {code}"),
        };
        Err(Failure::Refused { why, code: Some(reply.error_code) })
    }

    /// Gives the reply, and the session's lifetime.
    async fn exchange(
        &mut self,
        mechanism: Mechanism,
        message: Vec<u8>,
    ) -> Result<(Bytes, Option<Duration>), Failure> {
        let request = SaslAuthenticateRequest { auth_bytes: message.into() };
        let reply = self.call(&request, self.version).await?;
        if reply.error_code.is_error() {
            let said = reply.error_message.unwrap_or_else(|| reply.error_code.to_string());
            let why = format!("it refused the {mechanism} login: {}", quoted(&said));
            return Err(Failure::Refused { why, code: Some(reply.error_code) });
        }
        let lifetime_ms = u64::try_from(reply.session_lifetime_ms).ok().filter(|&ms| ms > 0);
        Ok((reply.auth_bytes, lifetime_ms.map(Duration::from_millis)))
    }

    async fn present(&mut self, message: Vec<u8>) -> Result<Option<Duration>, Failure> {
        let (reason, lifetime) = self.exchange(Mechanism::OAuthBearer, message).await?;
        if reason.is_empty() {
            return Ok(lifetime);
        }
        match self.exchange(Mechanism::OAuthBearer, bearer::ACKNOWLEDGEMENT.into()).await {
            Err(refused @ Failure::Refused { .. }) => Err(refused),
            _ => {
                let reason = quoted(&String::from_utf8_lossy(&reason));
                Err(Failure::refused(format!("it refused the token: {reason}")))
            }
        }
    }

    async fn call<R: Request + Sync>(
        &mut self,
        request: &R,
        version: i16,
    ) -> Result<R::Response, Failure> {
        let broken = |error: io::Error| {
            Failure::in_tls(&error).unwrap_or_else(|| {
                Failure::Passing(format!("the connection ended during the login ({error})"))
            })
        };
        let nonsense = |why: &dyn std::fmt::Display| {
            Failure::Passing(format!("its answer to {:?} is not valid ({why})", R::KEY))
        };
        let client_id = self.client_id.map(str::to_owned);
        let header =
            RequestHeader { key: R::KEY, version, correlation_id: CORRELATION_ID, client_id };
        let mut frame = BytesMut::new();
        header.encode_request(request, &mut frame);
        // If this fails, what can still be read says more.
        let _ = self.socket.write_all(&frame).await;
        let size = read_size(self.socket, MAX_REPLY_BYTES).await.map_err(broken)?;
        let size = size.map_err(|why| nonsense(&why))?;
        let content = read_content(self.socket, size, |_| {}).await.map_err(broken)?;
        match decode_response::<R>(&content, version).map_err(|why| nonsense(&why))? {
            (CORRELATION_ID, response) => Ok(response),
            _ => Err(nonsense(&"it answers another request")),
        }
    }
}

impl std::fmt::Debug for Conversation<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Conversation").field("version", &self.version).finish_non_exhaustive()
    }
}
