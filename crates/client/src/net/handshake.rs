//! Opening a connection: TLS, the versions that the broker speaks, and the login.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use klamm_net::{DialError, DialOptions, FrameBuffer, FrameError, Socket};
use klamm_protocol::messages::{ApiVersionsRequest, ApiVersionsResponse};
use klamm_protocol::wire::DecodeError;
use klamm_protocol::{ApiKey, ErrorCode, RequestHeader, decode_response};
use klamm_security::client::{Connector, Conversation, Failure, required_mechanisms};
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, timeout, timeout_at};

use super::network::Suspicion;
use super::{Address, Network};
use crate::config::ClientConfig;

/// Every broker since 2.4 knows it, so one round trip is enough.
const API_VERSIONS_VERSION: i16 = 3;
/// Small, so that the first bytes of another protocol do not pass for a frame's length.
const MAX_REPLY_BYTES: usize = 1 << 20;
pub(super) const CORRELATION_ID: i32 = 0;

pub(super) type Versions = BTreeMap<ApiKey, RangeInclusive<i16>>;

/// How far a connection got. Each text follows the address in an error.
#[derive(Debug, thiserror::Error)]
pub(super) enum HandshakeError {
    #[error(transparent)]
    Dial(#[from] DialError),
    #[error("connecting took more than {0:?}; a firewall may be dropping the packets")]
    DialTimeout(Duration),
    #[error("it accepted the connection and said nothing for {0:?}; it may be hung, or not Kafka")]
    Silent(Duration),
    #[error(
        "it accepted the connection and closed it without a reply; it may expect TLS, be at its \
         limit of connections, or not be Kafka"
    )]
    Closed,
    #[error("it answered with TLS, and this client speaks plaintext: see security.protocol")]
    Tls,
    #[error("it answered with HTTP, so it is not a Kafka listener")]
    Http,
    #[error("its answer is not Kafka's protocol ({0})")]
    Nonsense(String),
    #[error("it refused to list its versions with {0}; brokers from 2.8 on are supported")]
    Refused(ErrorCode),
    #[error(transparent)]
    Security(#[from] Failure),
    #[error("the login took more than {0:?}, with the wait for any token")]
    SlowLogin(Duration),
}

impl HandshakeError {
    /// Whether one end does not accept the other, and with which code if any.
    pub(super) fn refusal(&self) -> Option<Option<ErrorCode>> {
        match self {
            HandshakeError::Security(Failure::Refused { code, .. }) => Some(*code),
            HandshakeError::Tls => Some(None),
            _ => None,
        }
    }
}

/// A connection that is ready for requests.
pub(super) struct Opened {
    pub(super) socket: Box<dyn Socket>,
    pub(super) versions: Versions,
    /// Only if it expires.
    pub(super) login: Option<Login>,
}

/// What it takes to log in on a connection, and when that must next be done.
pub(super) struct Login {
    connector: Arc<Connector>,
    client_id: String,
    /// Of SaslAuthenticate.
    version: i16,
    patience: Duration,
    pub(super) renew_at: Instant,
}

impl Login {
    /// Gives itself back if the session expires. No response may be owed on the socket.
    pub(super) async fn perform(
        self,
        socket: &mut Box<dyn Socket>,
    ) -> Result<Option<Login>, HandshakeError> {
        let talk = Conversation { socket, client_id: Some(&self.client_id), version: self.version };
        let done = timeout(self.patience, self.connector.log_in(talk)).await;
        let renew_at = done.map_err(|_| HandshakeError::SlowLogin(self.patience))??;
        Ok(renew_at.map(|renew_at| Login { renew_at, ..self }))
    }
}

impl From<DecodeError> for HandshakeError {
    fn from(cause: DecodeError) -> HandshakeError {
        HandshakeError::Nonsense(cause.to_string())
    }
}

pub(super) async fn open(
    network: &Network,
    address: &Address,
    config: &ClientConfig,
    patience: Duration,
    attempt: u32,
) -> Result<Opened, HandshakeError> {
    let options = DialOptions {
        send_buffer_bytes: config.send_buffer_bytes,
        receive_buffer_bytes: config.receive_buffer_bytes,
        attempt: attempt as usize,
    };
    let deadline = Instant::now() + patience;
    let dialed =
        timeout_at(deadline, network.dialer.dial(&address.host, address.port, options)).await;
    let mut socket = dialed.map_err(|_| HandshakeError::DialTimeout(patience))??;
    let silent = |_| HandshakeError::Silent(patience);
    if let Some(connector) = &network.connector {
        let encrypted = Box::pin(connector.encrypt(socket, &address.host));
        socket = timeout_at(deadline, encrypted).await.map_err(silent)??;
    }
    let reply = timeout_at(deadline, exchange(&mut socket, &config.client_id)).await;
    let versions = versions(&reply.map_err(silent)??)?;
    let version = versions.get(&ApiKey::SaslAuthenticate).map(|theirs| *theirs.end());
    let version = version.map(|theirs| theirs.min(*ApiKey::SaslAuthenticate.versions().end()));
    let mut login = None;
    if let Some(connector) = network.connector.clone().filter(|connector| connector.has_sasl()) {
        let why = "it does not serve SASL".to_owned();
        let version = version.ok_or(Failure::Refused { why, code: None })?;
        let client_id = config.client_id.clone();
        let first = Login { connector, client_id, version, patience, renew_at: deadline };
        login = Box::pin(first.perform(&mut socket)).await?;
    } else if let Some(version) = version
        && network.health(address).wants_sasl == Suspicion::Raised
    {
        let talk =
            Conversation { socket: &mut socket, client_id: Some(&config.client_id), version };
        // If the question broke the connection, its first request will find that out.
        if let Ok(Some(offered)) =
            timeout_at(deadline, required_mechanisms(talk)).await.map_err(silent)?
        {
            let why = format!(
                "it requires a login by one of {offered}, and security.protocol has no SASL"
            );
            return Err(Failure::Refused { why, code: None }.into());
        }
    }
    Ok(Opened { socket, versions, login })
}

async fn exchange(socket: &mut Box<dyn Socket>, client_id: &str) -> Result<Bytes, HandshakeError> {
    let header = RequestHeader {
        key: ApiKey::ApiVersions,
        version: API_VERSIONS_VERSION,
        correlation_id: CORRELATION_ID,
        client_id: Some(client_id.to_owned()),
    };
    let request = ApiVersionsRequest {
        client_software_name: "klamm".into(),
        client_software_version: env!("CARGO_PKG_VERSION").into(),
        ..Default::default()
    };
    let mut frame = BytesMut::new();
    header.encode_request(&request, &mut frame);
    // If this fails, what can still be read says more.
    let _ = socket.write_all(&frame).await;

    let mut buffer = FrameBuffer::new(MAX_REPLY_BYTES);
    loop {
        match buffer.take_frame() {
            Ok(Some(reply)) => return Ok(reply),
            Ok(None) => {}
            Err(FrameError::Tls) => return Err(HandshakeError::Tls),
            Err(FrameError::Http) => return Err(HandshakeError::Http),
            Err(cause) => return Err(HandshakeError::Nonsense(cause.to_string())),
        }
        match poll_fn(|cx| buffer.poll_fill(cx, socket, usize::MAX)).await {
            Ok(1..) => {}
            Ok(0) => return Err(HandshakeError::Closed),
            Err(error) => {
                return Err(Failure::in_tls(&error).map_or(HandshakeError::Closed, Into::into));
            }
        }
    }
}

fn versions(reply: &Bytes) -> Result<Versions, HandshakeError> {
    // A broker that does not know the version says so in version 0.
    let (correlation_id, ApiVersionsResponse { error_code, api_keys, .. }) =
        match decode_response::<ApiVersionsRequest>(reply, API_VERSIONS_VERSION) {
            Ok(decoded) => decoded,
            Err(cause) => decode_response::<ApiVersionsRequest>(reply, 0).map_err(|_| cause)?,
        };
    if correlation_id != CORRELATION_ID {
        return Err(HandshakeError::Nonsense("it answers another request".into()));
    }
    if error_code.is_error() {
        return Err(HandshakeError::Refused(error_code));
    }
    let known = api_keys.into_iter().filter_map(|api| {
        Some((ApiKey::from_wire(api.api_key)?, api.min_version..=api.max_version))
    });
    Ok(known.collect())
}
