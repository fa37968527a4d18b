//! Opening a connection, and learning which versions the broker speaks.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use klamm_net::{DialError, DialOptions, Dialer, FrameBuffer, FrameError, Socket};
use klamm_protocol::messages::{ApiVersionsRequest, ApiVersionsResponse};
use klamm_protocol::wire::DecodeError;
use klamm_protocol::{ApiKey, ErrorCode, RequestHeader, decode_response};
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, timeout_at};

use super::Address;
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
    #[error("it answered with TLS, and this client speaks plaintext")]
    Tls,
    #[error("it answered with HTTP, so it is not a Kafka listener")]
    Http,
    #[error("its answer is not Kafka's protocol ({0})")]
    Nonsense(String),
    #[error("it refused to list its versions with {0}; brokers from 2.8 on are supported")]
    Refused(ErrorCode),
}

impl From<DecodeError> for HandshakeError {
    fn from(cause: DecodeError) -> HandshakeError {
        HandshakeError::Nonsense(cause.to_string())
    }
}

pub(super) async fn open(
    dialer: &dyn Dialer,
    address: &Address,
    config: &ClientConfig,
    patience: Duration,
    attempt: u32,
) -> Result<(Box<dyn Socket>, Versions), HandshakeError> {
    let options = DialOptions {
        send_buffer_bytes: config.send_buffer_bytes,
        receive_buffer_bytes: config.receive_buffer_bytes,
        attempt: attempt as usize,
    };
    let deadline = Instant::now() + patience;
    let dialed = timeout_at(deadline, dialer.dial(&address.host, address.port, options)).await;
    let mut socket = dialed.map_err(|_| HandshakeError::DialTimeout(patience))??;
    let reply = timeout_at(deadline, exchange(&mut socket, &config.client_id)).await;
    let versions = versions(&reply.map_err(|_| HandshakeError::Silent(patience))??)?;
    Ok((socket, versions))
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
    socket.write_all(&frame).await.map_err(|_| HandshakeError::Closed)?;

    let mut buffer = FrameBuffer::new(MAX_REPLY_BYTES);
    loop {
        match buffer.take_frame() {
            Ok(Some(reply)) => return Ok(reply),
            Ok(None) => {}
            Err(FrameError::Tls) => return Err(HandshakeError::Tls),
            Err(FrameError::Http) => return Err(HandshakeError::Http),
            Err(cause) => return Err(HandshakeError::Nonsense(cause.to_string())),
        }
        if !matches!(poll_fn(|cx| buffer.poll_fill(cx, socket, usize::MAX)).await, Ok(1..)) {
            return Err(HandshakeError::Closed);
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
