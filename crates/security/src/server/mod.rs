//! A listener's end: TLS, and then SASL, before anything else is served.

mod bearer;
mod crowd;
pub mod jwt;
mod offer;
mod out_of_turn;
mod rules;
mod scram_users;
mod session;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use klamm_net::{BoxFuture, Socket};
use klamm_protocol::Uuid;
use tokio::io::AsyncWriteExt;
use tokio::time::{sleep, timeout};

pub use self::crowd::{Crowd, Place};
use self::offer::Offer;
pub use self::rules::PrincipalRules;
pub use self::session::{Session, Step};
use crate::frames::{read_content, read_size};
use crate::sasl::Mechanism;
use crate::sasl::scram::{Credential, Hash};
use crate::tls::{Rejected, TlsServer};
use crate::{ConfigError, Options, Protocol, World, quoted};

/// For TLS and SASL together.
const DEADLINE: Duration = Duration::from_secs(10);
/// Frames above this size, of peers that are not yet known, share a listener's room for them.
const LARGE_FRAME_BYTES: usize = 8 << 10;
const ROOM_BYTES: usize = 16 << 20;

/// What authentication asks of the node.
pub trait Backend: Sync {
    /// A user of the metadata's.
    fn credential(&self, user: &str, hash: Hash) -> Option<Credential>;

    /// Any one of those, always the same, for made-up users to resemble.
    fn any_credential(&self, hash: Hash) -> Option<Credential>;

    /// What every node knows and no stranger does, from which the made-up salts come.
    fn cluster_id(&self) -> Uuid;

    /// The whole frame that answers this ApiVersions request, unless it is malformed.
    fn api_versions(&self, request: Bytes) -> BoxFuture<'_, Option<BytesMut>>;
}

/// Authenticates the peers of one listener.
pub struct Acceptor {
    world: Arc<dyn World>,
    tls: Option<(TlsServer, PrincipalRules)>,
    /// Empty without SASL.
    offers: Vec<Offer>,
    max_frame_bytes: usize,
    large_frames: Arc<Crowd<()>>,
    failure_delay: Duration,
}

/// A peer that has been let in.
pub struct Admitted {
    pub socket: Box<dyn Socket>,
    /// Such as `User:alice`. None for one that TLS let in without a certificate.
    pub principal: Option<Arc<str>>,
    /// Only if its login expires.
    pub session: Option<Session>,
}

/// Why a peer was not let in. None if it simply left.
pub type NotAdmitted = Option<String>;

impl Acceptor {
    /// `all` are the node's settings, of which those for the listener `name` prevail. If other nodes
    /// log in here by SCRAM, `between_nodes` lets in the user that this node logs in as. Blocks.
    pub fn new(
        world: Arc<dyn World>,
        name: &str,
        protocol: Protocol,
        all: &Options,
        between_nodes: Option<Mechanism>,
    ) -> Result<Acceptor, ConfigError> {
        let prefix = listener_prefix(name);
        let options = all.under(&prefix);
        options.check_class("principal.builder.class", &["DefaultKafkaPrincipalBuilder"])?;
        let tls = protocol.has_tls.then(|| {
            // As in Kafka, a listener with SASL asks for certificates only by a setting of its own.
            let asks = !protocol.has_sasl || all.get(&format!("{prefix}ssl.client.auth")).is_some();
            let mode = options.get("ssl.client.auth").unwrap_or("none");
            if !asks && !mode.eq_ignore_ascii_case("none") {
                tracing::warn!(
                    "listener {name} has SASL, so it asks for no certificates: \
                     set {prefix}ssl.client.auth if it should"
                );
            }
            let rules = options.get("ssl.principal.mapping.rules").unwrap_or("DEFAULT");
            Ok((TlsServer::new(&options, asks)?, PrincipalRules::parse(rules)?))
        });
        let offers = protocol.has_sasl.then(|| Offer::all(&options, between_nodes));
        let max_frame_bytes = options.number("sasl.server.max.receive.size", 524_288)?;
        let max_frame_bytes = usize::try_from(max_frame_bytes).unwrap_or(usize::MAX);
        let delay_ms = options.number("connection.failed.authentication.delay.ms", 100)?;
        Ok(Acceptor {
            tls: tls.transpose()?,
            offers: offers.transpose()?.unwrap_or_default(),
            max_frame_bytes,
            large_frames: Crowd::new(ROOM_BYTES.max(max_frame_bytes)),
            failure_delay: Duration::from_millis(delay_ms),
            world,
        })
    }

    /// Fetches what it needs from elsewhere, so that a mistake stops the start. Safe to cancel.
    pub async fn prepare(&self) -> Result<(), ConfigError> {
        for offer in &self.offers {
            offer.prepare(&self.world).await?;
        }
        Ok(())
    }

    /// Takes a new connection through TLS and SASL. Safe to cancel.
    pub async fn admit(
        self: &Arc<Self>,
        socket: Box<dyn Socket>,
        backend: &dyn Backend,
    ) -> Result<Admitted, NotAdmitted> {
        let admitted = timeout(DEADLINE + self.failure_delay, self.greet(socket, backend)).await;
        admitted.map_err(|_| format!("it did not authenticate within {DEADLINE:?}"))?
    }

    async fn greet(
        self: &Arc<Self>,
        mut socket: Box<dyn Socket>,
        backend: &dyn Backend,
    ) -> Result<Admitted, NotAdmitted> {
        let mut principal = None;
        if let Some((tls, rules)) = &self.tls {
            let subject;
            (socket, subject) = match tls.accept(&self.world, socket).await {
                Ok(accepted) => accepted,
                Err(Rejected { why, socket: _open }) => {
                    sleep(why.as_ref().map_or(Duration::ZERO, |_| self.failure_delay)).await;
                    return Err(why);
                }
            };
            if let Some(subject) = subject.filter(|_| self.offers.is_empty()) {
                let name = rules.apply(&subject).ok_or_else(|| {
                    format!("none of ssl.principal.mapping.rules is for {}", quoted(&subject))
                })?;
                principal = Some(user(&name));
            }
        }
        if self.offers.is_empty() {
            return Ok(Admitted { socket, principal, session: None });
        }
        let mut session = Session::new(self.clone());
        while session.principal().is_none() {
            let size = read_size(&mut socket, self.max_frame_bytes).await.map_err(|_| None)?;
            let size = size.map_err(|why| why.to_string())?;
            if size <= LARGE_FRAME_BYTES {
                exchange(&mut socket, size, |_| {}, &mut session, backend).await?;
                continue;
            }
            // Kept until the reply has left, since a token may wait for keys.
            let place = self.large_frames.enter((), 0);
            let step = exchange(&mut socket, size, |it| place.grow(it), &mut session, backend);
            let displaced =
                || "its large request was slow, and newer logins needed the room".into();
            place.keep(step).await.unwrap_or_else(|| Err(Some(displaced())))?;
        }
        let principal = session.principal();
        Ok(Admitted { socket, principal, session: session.expires().then_some(session) })
    }
}

/// Reads a frame of `size`, and answers it. `arrived` is told of each part's length.
async fn exchange(
    socket: &mut Box<dyn Socket>,
    size: usize,
    arrived: impl Fn(usize),
    session: &mut Session,
    backend: &dyn Backend,
) -> Result<(), NotAdmitted> {
    let frame = read_content(socket, size, arrived).await.map_err(|_| None)?;
    let Step { reply, refusal } = session.take(frame, backend).await;
    let written = socket.write_all(&reply).await;
    if refusal.is_some() || written.is_err() { Err(refusal) } else { Ok(()) }
}

/// The settings with which a node logs in at the listener `name` of another.
pub fn options_for(all: &Options, name: &str, mechanism: Option<Mechanism>) -> Options {
    let options = all.under(&listener_prefix(name));
    mechanism.map(|it| options.under(&mechanism_prefix(it))).unwrap_or(options)
}

fn listener_prefix(name: &str) -> String {
    format!("listener.name.{}.", name.to_ascii_lowercase())
}

fn mechanism_prefix(mechanism: Mechanism) -> String {
    format!("{}.", mechanism.name().to_ascii_lowercase())
}

fn user(name: &str) -> Arc<str> {
    format!("User:{name}").into()
}

impl fmt::Debug for Acceptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mechanisms: Vec<_> = self.offers.iter().map(|offer| offer.mechanism).collect();
        f.debug_struct("Acceptor")
            .field("tls", &self.tls.is_some())
            .field("sasl", &mechanisms)
            .finish()
    }
}

impl fmt::Debug for Admitted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admitted").field("principal", &self.principal).finish_non_exhaustive()
    }
}
