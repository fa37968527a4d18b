//! The controller listener: its connections, their frames, and their limits.

use std::convert::Infallible;
use std::future::{pending, poll_fn};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use klamm_net::{FrameBuffer, Listener, Socket};
use klamm_node::LogThrottle;
use klamm_node::link::{Answer, Envelope, MAX_ARRAY_BYTES};
use klamm_protocol::messages::ApiVersionsResponse;
use klamm_protocol::messages::api_versions::ApiVersion;
use klamm_protocol::wire::Reader;
use klamm_protocol::{ApiKey, ErrorCode, Refusal, RequestHeader};
use klamm_security::server::{Acceptor, Session, Step};
use tokio::io::AsyncWriteExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::access::admit;
use super::answers::Answers;
use super::messages::About;
use super::node::not_controller;

const MAX_CONNECTIONS: usize = 2048;
/// Above the largest batch, and the largest request that a broker takes by default.
const MAX_FRAME_BYTES: usize = 128 << 20;
/// Only a few frames above this size are read at a time.
const LARGE_FRAME_BYTES: usize = 1 << 20;
const MAX_LARGE_FRAMES: usize = 4;
/// For the first request to begin.
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// For a request to arrive once it has begun, and for a reply to leave.
const FRAME_TIMEOUT: Duration = Duration::from_secs(120);
/// For the last replies of a node that stops.
const CLOSING_TIMEOUT: Duration = Duration::from_millis(100);

static WARNINGS: LogThrottle = LogThrottle::new();

/// Ends soon after the node is closing.
pub(super) async fn serve(
    mut listener: Box<dyn Listener>,
    acceptor: Option<Arc<Acceptor>>,
    answers: Arc<Answers>,
) {
    let (mut connections, large) = (JoinSet::new(), Arc::new(Semaphore::new(MAX_LARGE_FRAMES)));
    loop {
        let accepted = tokio::select! {
            biased;
            () = answers.node.until(|status| status.closing) => break,
            accepted = listener.accept() => accepted,
        };
        while connections.try_join_next().is_some() {}
        match accepted {
            Ok((_, peer)) if connections.len() >= MAX_CONNECTIONS => WARNINGS.warn(format_args!(
                "the controller listener refuses {peer}: it has {MAX_CONNECTIONS} connections"
            )),
            Ok((socket, peer)) => {
                let (answers, large) = (answers.clone(), large.clone());
                let acceptor = acceptor.clone();
                connections.spawn(async move {
                    let served = async {
                        let opened = Connection::open(socket, peer.ip(), acceptor, &answers);
                        opened.await?.serve(&answers, &large).await
                    };
                    if let Err(Some(why)) = served.await {
                        WARNINGS.warn(format_args!("the controller listener drops {peer}: {why}"));
                    }
                });
            }
            Err(cause) => {
                WARNINGS.warn(format_args!("the controller listener cannot accept: {cause}"));
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    let _ =
        timeout(CLOSING_TIMEOUT, async { while connections.join_next().await.is_some() {} }).await;
}

/// Why a connection ends, if that is worth a line in the log.
type End = Option<String>;
/// With its turn, if it is large.
type Frame<'a> = (Bytes, Option<SemaphorePermit<'a>>);

fn because(cause: impl ToString) -> End {
    Some(cause.to_string())
}

struct Connection {
    socket: Box<dyn Socket>,
    frames: FrameBuffer,
    /// Whom the peer has proved to be.
    principal: Arc<str>,
    address: IpAddr,
    /// If its login expires.
    session: Option<Session>,
}

impl Connection {
    /// Takes it through TLS and SASL, if the listener has them.
    async fn open(
        mut socket: Box<dyn Socket>,
        address: IpAddr,
        acceptor: Option<Arc<Acceptor>>,
        answers: &Answers,
    ) -> Result<Connection, End> {
        let (mut principal, mut session) = (None, None);
        if let Some(acceptor) = acceptor {
            let admitted = Box::pin(acceptor.admit(socket, &*answers.node)).await?;
            (socket, principal, session) = (admitted.socket, admitted.principal, admitted.session);
        }
        let principal = principal.unwrap_or_else(|| "User:ANONYMOUS".into());
        let frames = FrameBuffer::new(MAX_FRAME_BYTES);
        Ok(Connection { socket, frames, principal, address, session })
    }

    async fn serve(mut self, answers: &Answers, large: &Semaphore) -> Result<Infallible, End> {
        let (mut patience, mut snapshot) = (GREETING_TIMEOUT, Vec::new());
        loop {
            let (frame, _turn) = tokio::select! {
                biased;
                () = answers.node.until(|status| status.closing) => return Err(self.take_leave().await),
                read = self.next_frame(patience, large) => read?,
            };
            patience = IDLE_TIMEOUT;
            if let Some(session) = self.session.as_mut().filter(|session| session.claims(&frame)) {
                let Step { reply, refusal } = Box::pin(session.take(frame, &*answers.node)).await;
                self.send(&reply).await?;
                refusal.map_or(Ok(()), |why| Err(Some(why)))?;
                continue;
            }
            let mut reader = Reader::with_array_limit(&frame, MAX_ARRAY_BYTES);
            let header = RequestHeader::decode(&mut reader).map_err(because)?;
            let admitted = || admit(&answers.node, &self.principal, self.address);
            let reply = match (header.key, (header.key == ApiKey::Node).then(admitted)) {
                (_, Some(Err(refusal))) => refused(&header, refusal),
                (ApiKey::Node, _) => {
                    let envelope = Envelope::read(&mut reader).map_err(because)?;
                    tokio::select! {
                        biased;
                        reply = answers.answer(&header, envelope, reader, &mut snapshot) => reply,
                        end = self.hang_up() => return Err(end),
                    }
                }
                (ApiKey::ApiVersions, _) => api_versions(header),
                (key, _) => {
                    return Err(because(format!(
                        "it sent {key:?}, and clients belong at a broker's listener"
                    )));
                }
            };
            self.send(&reply).await?;
        }
    }

    async fn send(&mut self, reply: &[u8]) -> Result<(), End> {
        let written = timeout(FRAME_TIMEOUT, self.socket.write_all(reply)).await;
        written.ok().and_then(Result::ok).ok_or(None)
    }

    /// Answers the next request in advance, so that one which is on its way is not of unknown fate.
    async fn take_leave(&mut self) -> End {
        let header =
            RequestHeader { key: ApiKey::Node, version: 0, correlation_id: 0, client_id: None };
        drop(self.socket.write_all(&refused(&header, not_controller())).await);
        None
    }

    async fn next_frame<'a>(
        &mut self,
        patience: Duration,
        large: &'a Semaphore,
    ) -> Result<Frame<'a>, End> {
        if self.frames.is_empty() {
            timeout(patience, self.fill()).await.map_err(|_| None)??;
        }
        let read = timeout(FRAME_TIMEOUT, self.read_frame(large)).await;
        read.map_err(|_| because("its request is too slow"))?
    }

    async fn read_frame<'a>(&mut self, large: &'a Semaphore) -> Result<Frame<'a>, End> {
        let mut turn = None;
        loop {
            if let Some(frame) = self.frames.take_frame().map_err(because)? {
                return Ok((frame, turn));
            }
            if turn.is_none()
                && self.frames.frame_size().map_err(because)? > Some(LARGE_FRAME_BYTES)
            {
                turn = large.acquire().await.ok();
            }
            self.fill().await?;
        }
    }

    async fn fill(&mut self) -> Result<(), End> {
        match poll_fn(|cx| self.frames.poll_fill(cx, &mut self.socket, LARGE_FRAME_BYTES)).await {
            Ok(0) | Err(_) => Err(None),
            Ok(_) => Ok(()),
        }
    }

    /// Waits until the sender gives up, so that requests which wait for a disk cannot pile up.
    async fn hang_up(&mut self) -> End {
        if self.frames.is_empty()
            && let Err(end) = self.fill().await
        {
            return end;
        }
        pending().await
    }
}

fn refused(header: &RequestHeader, refusal: Refusal) -> BytesMut {
    let mut reply = BytesMut::new();
    header.encode_response(&Answer::<About>(Err(refusal)), &mut reply);
    reply
}

/// Tells a client that nothing is served for it here, which it reports in words of its own.
pub(super) fn api_versions(mut header: RequestHeader) -> BytesMut {
    WARNINGS.warn(format_args!("a client has come to the controller listener, which is for nodes"));
    let versions = ApiKey::ApiVersions.versions();
    let (min_version, max_version) = (*versions.start(), *versions.end());
    let api_keys =
        vec![ApiVersion { api_key: ApiKey::ApiVersions as i16, min_version, max_version }];
    let mut response = ApiVersionsResponse { api_keys, ..Default::default() };
    if !versions.contains(&header.version) {
        (header.version, response.error_code) = (0, ErrorCode::UNSUPPORTED_VERSION);
    }
    let mut out = BytesMut::new();
    header.encode_response(&response, &mut out);
    out
}
