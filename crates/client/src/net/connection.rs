//! The handle through which requests go to one open connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use klamm_protocol::{ApiKey, Request, RequestHeader, decode_response};
use tokio::sync::{mpsc, oneshot};

use super::handshake::{self, Opened, Versions};
use super::pipeline::{Command, Outgoing, Pipeline};
use super::{Address, Network};
use crate::config::ClientConfig;
use crate::{Error, ErrorKind};

/// Why a request has no response.
#[derive(Clone, Debug)]
pub(crate) struct SendFailure {
    pub(crate) error: Error,
    /// The whole request left, so the broker may have acted on it.
    pub(crate) was_sent: bool,
}

impl From<SendFailure> for Error {
    fn from(failure: SendFailure) -> Error {
        failure.error
    }
}

/// An open connection. Requests are pipelined, and answered in order.
///
/// The first failure or timeout closes it and fails all its requests. It also closes when it has
/// been idle, and when its last handle is dropped and nobody waits for a response any more.
#[derive(Clone, Debug)]
pub(crate) struct Connection {
    shared: Arc<Shared>,
    /// Unbounded, since every caller limits its own requests in flight.
    commands: mpsc::UnboundedSender<Command>,
}

#[derive(Debug)]
struct Shared {
    address: Address,
    client_id: String,
    versions: Versions,
    last_correlation_id: AtomicI32,
}

impl Connection {
    pub(super) fn start(
        network: Arc<Network>,
        address: Address,
        Opened { socket, versions, login }: Opened,
        config: &ClientConfig,
    ) -> Connection {
        let (commands, queue) = mpsc::unbounded_channel();
        let pipeline =
            Pipeline::new(network, address.clone(), socket, login, config.connections_max_idle);
        // It ends by itself once its handles are gone, and at the latest with its runtime.
        tokio::spawn(pipeline.run(queue));
        let last_correlation_id = AtomicI32::new(handshake::CORRELATION_ID);
        let client_id = config.client_id.clone();
        let shared = Arc::new(Shared { address, client_id, versions, last_correlation_id });
        Connection { shared, commands }
    }

    pub(crate) fn address(&self) -> &Address {
        &self.shared.address
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.commands.is_closed()
    }

    /// Waits until it has closed. The wait counts as a handle.
    pub(crate) async fn closed(self) {
        self.commands.closed().await;
    }

    /// The newest version of `R` that both ends speak.
    pub(crate) fn version<R: Request>(&self) -> Result<i16, Error> {
        self.version_up_to::<R>(i16::MAX)
    }

    /// The newest version of `R` that both ends speak, and that is at most `max`.
    pub(crate) fn version_up_to<R: Request>(&self, max: i16) -> Result<i16, Error> {
        let shared = self.shared.versions.get(&R::KEY).and_then(|theirs| {
            let newest = max.min(*theirs.end()).min(*R::VERSIONS.end());
            (theirs.contains(&newest) && R::VERSIONS.contains(&newest)).then_some(newest)
        });
        shared.ok_or_else(|| {
            let (address, key) = (self.address(), R::KEY);
            let message = match self.shared.versions.get(&ApiKey::Metadata) {
                Some(_) => format!("{address} has no version of {key:?} that will do"),
                None => {
                    format!("{address} serves no clients: use a broker's port, not a controller's")
                }
            };
            Error::new(ErrorKind::Unsupported, message)
        })
    }

    /// Queues a request at once, so the order of calls is the order on the wire. `timeout` runs
    /// from when its turn comes. Dropping the result does not take the request back.
    pub(crate) fn send<R: Request>(
        &self,
        request: &R,
        version: i16,
        timeout: Duration,
    ) -> impl Future<Output = Result<R::Response, SendFailure>> + Send + use<R> {
        self.send_with(request, version, Vec::new(), timeout)
    }

    /// As [`send`](Self::send). `batches` are the bytes of each `Records::Elsewhere` in the
    /// request, in order; they are not copied, and are dropped once they are written.
    pub(crate) fn send_with<R: Request>(
        &self,
        request: &R,
        version: i16,
        batches: Vec<Bytes>,
        timeout: Duration,
    ) -> impl Future<Output = Result<R::Response, SendFailure>> + Send + use<R> {
        let reply = self.enqueue(request, version, batches, timeout, true);
        let shared = self.shared.clone();
        async move {
            let decoded = decode_response::<R>(&reply.await?, version);
            decoded.map(|(_, response)| response).map_err(|cause| {
                let address = &shared.address;
                let message = format!("{address} sent a malformed {:?} response: {cause}", R::KEY);
                SendFailure { error: Error::new(ErrorKind::Protocol, message), was_sent: true }
            })
        }
    }

    /// As [`send_with`](Self::send_with) for a request that gets no response, as with `acks=0`.
    /// The result is ready once the request is written.
    pub(crate) fn send_unanswered<R: Request>(
        &self,
        request: &R,
        version: i16,
        batches: Vec<Bytes>,
        timeout: Duration,
    ) -> impl Future<Output = Result<(), SendFailure>> + Send + use<R> {
        let written = self.enqueue(request, version, batches, timeout, false);
        async { written.await.map(drop) }
    }

    /// Holds back further requests for a response's `throttle_time_ms`.
    pub(crate) fn throttle(&self, throttle_time_ms: i32) {
        if let Ok(millis @ 1..) = u64::try_from(throttle_time_ms) {
            drop(self.commands.send(Command::Throttle(Duration::from_millis(millis))));
        }
    }

    fn enqueue<R: Request>(
        &self,
        request: &R,
        version: i16,
        batches: Vec<Bytes>,
        timeout: Duration,
        is_answered: bool,
    ) -> impl Future<Output = Result<Bytes, SendFailure>> + Send + use<R> {
        let correlation_id = self.shared.last_correlation_id.fetch_add(1, Relaxed).wrapping_add(1);
        let client_id = Some(self.shared.client_id.clone());
        let header = RequestHeader { key: R::KEY, version, correlation_id, client_id };
        let mut frame = BytesMut::with_capacity(256);
        let gaps = header.encode_request(request, &mut frame);
        assert_eq!(gaps.len(), batches.len(), "each gap in a request has its batch");

        let (frame, mut from) = (frame.freeze(), 0);
        let mut parts = Vec::with_capacity(2 * batches.len() + 1);
        for (at, batch) in gaps.into_iter().zip(batches) {
            parts.extend([frame.slice(from..at), batch]);
            from = at;
        }
        parts.push(frame.slice(from..));

        let (reply, replied) = oneshot::channel();
        let (key, timeout) = (R::KEY, timeout.min(crate::FOREVER));
        let outgoing = Outgoing { key, correlation_id, parts, timeout, is_answered, reply };
        drop(self.commands.send(Command::Send(outgoing)));
        let shared = self.shared.clone();
        async move {
            // The pipeline answers every request that it has begun to write.
            replied.await.unwrap_or_else(|_| {
                let message = format!("the connection to {} has closed", shared.address);
                Err(SendFailure { error: Error::new(ErrorKind::Network, message), was_sent: false })
            })
        }
    }
}
