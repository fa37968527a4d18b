//! The server's side of SASL on one connection: frames in, and frames out.

use std::sync::Arc;
use std::time::Duration;

use bytes::{BufMut, Bytes, BytesMut};
use klamm_protocol::messages::{
    SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest, SaslHandshakeResponse,
};
use klamm_protocol::wire::{Message, Reader};
use klamm_protocol::{ApiKey, ErrorCode, RequestHeader};
use tokio::time::{Instant, sleep};

use super::jwt::Invalid;
use super::offer::{Offer, Users};
use super::{Acceptor, Backend, out_of_turn, user};
use crate::quoted;
use crate::sasl::{Denied, Mechanism, bearer, plain, scram};

/// A longer session counts as this one, which an `Instant` can hold.
const MAX_LIFETIME: Duration = Duration::from_hours(10 * 365 * 24);
const INVALID_TOKEN: &str = r#"{"status":"invalid_token"}"#;

/// A connection's login, and any later ones that renew it.
#[derive(Debug)]
pub struct Session {
    acceptor: Arc<Acceptor>,
    state: State,
    login: Option<Login>,
}

#[derive(Debug)]
enum State {
    /// ApiVersions may be asked until it has been answered.
    Greeting {
        has_versions: bool,
    },
    /// After a handshake of version 0, SASL's messages are bare frames.
    Proving {
        offer: usize,
        is_bare: bool,
        progress: Progress,
    },
    LoggedIn,
    Refused,
}

#[derive(Debug)]
enum Progress {
    Start,
    /// A user that is not known fails only at the proof.
    Scram {
        server: Box<scram::Server>,
        is_known: bool,
    },
    /// The client has been told, and has yet to acknowledge it.
    BadToken(Invalid),
}

#[derive(Debug)]
struct Login {
    principal: Arc<str>,
    offer: usize,
    expiry: Option<Instant>,
}

/// What a frame leads to.
#[derive(Debug, Default)]
pub struct Step {
    /// A whole frame, or nothing.
    pub reply: BytesMut,
    /// Why the connection must be closed once the reply is sent, for the log.
    pub refusal: Option<String>,
}

enum Verdict {
    More(Progress, Vec<u8>),
    /// With the credential's lifetime, if it has one.
    User(String, Vec<u8>, Option<Duration>),
}

/// The words for the peer, who may not learn whether a user exists, and those for the log.
struct Refusal(String, String);

impl Session {
    /// For a connection on which nothing has been said.
    pub fn new(acceptor: Arc<Acceptor>) -> Session {
        Session { acceptor, state: State::Greeting { has_versions: false }, login: None }
    }

    /// Who has logged in. It never changes afterwards.
    pub fn principal(&self) -> Option<Arc<str>> {
        self.login.as_ref().map(|login| login.principal.clone())
    }

    pub(super) fn expires(&self) -> bool {
        self.login.as_ref().is_some_and(|login| login.expiry.is_some())
    }

    /// Whether a frame must go to [`take`](Self::take) instead of being served.
    pub fn claims(&self, frame: &[u8]) -> bool {
        let expiry = self.login.as_ref().and_then(|login| login.expiry);
        !matches!(self.state, State::LoggedIn)
            || frame.starts_with(&(ApiKey::SaslHandshake as i16).to_be_bytes())
            || expiry.is_some_and(|expiry| expiry <= Instant::now())
    }

    /// If it is cancelled, the session refuses all that follows.
    pub async fn take(&mut self, frame: Bytes, backend: &dyn Backend) -> Step {
        let step = match std::mem::replace(&mut self.state, State::Refused) {
            State::Refused => Err("its login has failed".into()),
            State::Greeting { has_versions } => self.greet(frame, has_versions, backend).await,
            State::LoggedIn
                if !frame.starts_with(&(ApiKey::SaslHandshake as i16).to_be_bytes()) =>
            {
                Err("its session has expired, and it did not log in again".into())
            }
            State::LoggedIn => self.greet(frame, true, backend).await,
            State::Proving { offer, is_bare, progress } => {
                self.prove(frame, offer, is_bare, progress, backend).await
            }
        };
        let step = step.unwrap_or_else(|why| Step { refusal: Some(why), ..Step::default() });
        if step.refusal.is_some() && !step.reply.is_empty() {
            sleep(self.acceptor.failure_delay).await;
        }
        step
    }

    async fn greet(
        &mut self,
        frame: Bytes,
        has_versions: bool,
        backend: &dyn Backend,
    ) -> Result<Step, String> {
        let (header, request) = read::<SaslHandshakeRequest>(&frame, ApiKey::SaslHandshake)?;
        let Some(request) = request else {
            if header.key != ApiKey::ApiVersions || has_versions {
                return Err(format!("it sent {:?} before it logged in by SASL", header.key));
            }
            let reply = backend.api_versions(frame).await.ok_or("its ApiVersions is malformed")?;
            // The error code follows the size and the correlation id.
            self.state = State::Greeting { has_versions: reply.get(8..10) == Some(&[0, 0]) };
            return Ok(Step { reply, refusal: None });
        };
        let offers = &self.acceptor.offers;
        let mechanisms = offers.iter().map(|offer| offer.mechanism.name().to_owned()).collect();
        let mut response = SaslHandshakeResponse { error_code: ErrorCode::NONE, mechanisms };
        let Some(offer) = offers.iter().position(|it| it.mechanism.name() == request.mechanism)
        else {
            response.error_code = ErrorCode::UNSUPPORTED_SASL_MECHANISM;
            let why = match request.mechanism.as_str() {
                "" => "it is not set up for SASL".into(),
                other => {
                    format!("it asked for the mechanism {}, which is not enabled", quoted(other))
                }
            };
            return Ok(answer(&header, &response, Some(why)));
        };
        let is_bare = header.version == 0;
        self.state = State::Proving { offer, is_bare, progress: Progress::Start };
        Ok(answer(&header, &response, None))
    }

    async fn prove(
        &mut self,
        frame: Bytes,
        offer: usize,
        is_bare: bool,
        progress: Progress,
        backend: &dyn Backend,
    ) -> Result<Step, String> {
        let (header, message) = match is_bare {
            true => (None, frame),
            false => match read::<SaslAuthenticateRequest>(&frame, ApiKey::SaslAuthenticate)? {
                (header, Some(request)) => (Some(header), request.auth_bytes),
                (RequestHeader { key, .. }, None) => {
                    let refusal = Some(format!("it sent {key:?} in the middle of its login"));
                    let reply = out_of_turn::reply(&frame).unwrap_or_default();
                    return Ok(Step { reply, refusal });
                }
            },
        };
        let verdict = self.judge(&self.acceptor.offers[offer], progress, &message, backend).await;
        let outcome = verdict.and_then(|verdict| match verdict {
            Verdict::More(progress, reply) => {
                self.state = State::Proving { offer, is_bare, progress };
                Ok((reply, None))
            }
            Verdict::User(name, reply, lifetime) => {
                Ok((reply, self.log_in(offer, &name, lifetime)?))
            }
        });
        let mut response = SaslAuthenticateResponse::default();
        match (outcome, header) {
            (Ok((message, lifetime)), Some(header)) => {
                response.auth_bytes = message.into();
                response.error_message = Some(String::new());
                response.session_lifetime_ms =
                    lifetime.map_or(0, |it| it.as_millis().max(1) as i64);
                Ok(answer(&header, &response, None))
            }
            (Ok((message, _)), None) => {
                let mut reply = BytesMut::new();
                reply.put_u32(message.len() as u32);
                reply.extend_from_slice(&message);
                Ok(Step { reply, refusal: None })
            }
            (Err(Refusal(told, logged)), Some(header)) => {
                response.error_code = ErrorCode::SASL_AUTHENTICATION_FAILED;
                response.error_message = Some(told);
                Ok(answer(&header, &response, Some(logged)))
            }
            (Err(Refusal(_, logged)), None) => {
                sleep(self.acceptor.failure_delay).await;
                Err(logged)
            }
        }
    }

    async fn judge(
        &self,
        offer: &Offer,
        progress: Progress,
        message: &[u8],
        backend: &dyn Backend,
    ) -> Result<Verdict, Refusal> {
        let (world, deny) = (&self.acceptor.world, |why| denied(offer.mechanism, why));
        if message.len() > self.acceptor.max_frame_bytes {
            return Err(deny(Denied::Malformed(
                "the message is over sasl.server.max.receive.size",
            )));
        }
        match (progress, &offer.users) {
            (Progress::Start, Users::Plain(users)) => {
                let name = plain::verify(message, |name| users.get(name)).map_err(deny)?;
                Ok(Verdict::User(name, Vec::new(), None))
            }
            (Progress::Start, Users::Scram(users)) => {
                let opening = scram::Opening::read(message).map_err(deny)?;
                let found = users.find(&opening.user, world, backend).await;
                let is_known = found.is_ok();
                let credential = found.unwrap_or_else(|made_up| made_up);
                let (server, reply) = opening.answer(users.hash, &world.nonce(), credential);
                Ok(Verdict::More(Progress::Scram { server: Box::new(server), is_known }, reply))
            }
            (Progress::Scram { server, is_known }, _) => match server.finish(message) {
                Ok(_) | Err(Denied::WrongPassword) if !is_known => Err(deny(Denied::UnknownUser)),
                Ok((name, reply)) => Ok(Verdict::User(name, reply, None)),
                Err(why) => Err(deny(why)),
            },
            (Progress::Start, Users::Bearer(validator)) => {
                let (identity, token) = bearer::read(message).map_err(deny)?;
                match validator.validate(world, &token).await {
                    Ok(bearer) if identity.is_some_and(|it| it != bearer.subject) => {
                        Err(deny(Denied::OtherIdentity))
                    }
                    Ok(it) => Ok(Verdict::User(it.subject, Vec::new(), Some(it.lifetime))),
                    Err(why) => Ok(Verdict::More(Progress::BadToken(why), INVALID_TOKEN.into())),
                }
            }
            (Progress::BadToken(why), _) => Err(Refusal(
                format!("Authentication failed: {why} (invalid_token)"),
                format!("its OAUTHBEARER login failed: {why}"),
            )),
        }
    }

    /// Gives the session's lifetime.
    fn log_in(
        &mut self,
        offer: usize,
        name: &str,
        lifetime: Option<Duration>,
    ) -> Result<Option<Duration>, Refusal> {
        let principal = user(name);
        if self.login.as_ref().is_some_and(|old| old.principal != principal || old.offer != offer) {
            let why = "the user and the mechanism cannot change during re-authentication";
            return Err(Refusal(format!("Authentication failed: {why}"), why.into()));
        }
        let limits = lifetime.into_iter().chain(self.acceptor.offers[offer].max_session);
        let lifetime = limits.min().map(|lifetime| lifetime.min(MAX_LIFETIME));
        let expiry = lifetime.map(|lifetime| Instant::now() + lifetime);
        (self.login, self.state) = (Some(Login { principal, offer, expiry }), State::LoggedIn);
        Ok(lifetime)
    }
}

fn denied(mechanism: Mechanism, why: Denied) -> Refusal {
    let told = match why {
        Denied::UnknownUser | Denied::WrongPassword => "Invalid username or password".into(),
        Denied::Malformed(_) | Denied::OtherIdentity => why.to_string(),
    };
    Refusal(
        format!("Authentication failed: {told}"),
        format!("its {mechanism} login failed: {why}"),
    )
}

/// A frame's header, and its request if that is of `key`.
fn read<R: Message>(frame: &Bytes, key: ApiKey) -> Result<(RequestHeader, Option<R>), String> {
    let reader = &mut Reader::new(frame);
    let header = RequestHeader::decode(reader)
        .map_err(|why| format!("it sent what is not a request before it logged in: {why}"))?;
    let request = (header.key == key).then(|| R::decode_from(reader, header.version));
    let request = request.transpose().map_err(|why| format!("its {key:?} is malformed: {why}"))?;
    Ok((header, request))
}

fn answer(header: &RequestHeader, response: &impl Message, refusal: Option<String>) -> Step {
    let mut reply = BytesMut::new();
    header.encode_response(response, &mut reply);
    Step { reply, refusal }
}
