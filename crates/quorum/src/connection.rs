//! One connection to the controller listener: its frames, and their limits.

use std::convert::Infallible;
use std::future::{pending, poll_fn};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use klamm_net::{FrameBuffer, Socket};
use klamm_node::link::{Answer, Envelope, MAX_ARRAY_BYTES};
use klamm_protocol::wire::Reader;
use klamm_protocol::{ApiKey, Refusal, RequestHeader};
use klamm_security::server::{Acceptor, Session, Step};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, sink};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::access::admit;
use super::answers::Answers;
use super::messages::About;
use super::node::not_controller;
use super::server::api_versions;

/// Above the largest batch, and the largest request that a broker takes by default.
const MAX_FRAME_BYTES: usize = 128 << 20;
/// What a connection may hold by itself. A larger frame is kept only if it is a node's.
const SMALL_FRAME_BYTES: usize = 64 << 10;
/// For all frames between that size and the next.
const SHARED_BYTES: usize = 64 << 20;
/// Only a few frames above this size are read at a time.
const LARGE_FRAME_BYTES: usize = 1 << 20;
const MAX_LARGE_FRAMES: usize = 4;
/// The start of a frame, which has a node's header and envelope.
const HEAD_BYTES: usize = 1 << 10;
const PREFIX_BYTES: usize = size_of::<i32>();
/// For the first request to begin.
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// For a request to arrive once it has begun, and for a reply to leave.
const FRAME_TIMEOUT: Duration = Duration::from_secs(120);

/// What all connections together may spend on frames that are not small.
pub(super) struct Memory {
    shared_bytes: Semaphore,
    large_frames: Semaphore,
}

impl Memory {
    pub(super) fn new() -> Memory {
        let [shared_bytes, large_frames] = [SHARED_BYTES, MAX_LARGE_FRAMES].map(Semaphore::new);
        Memory { shared_bytes, large_frames }
    }

    async fn turn(&self, frame_bytes: usize) -> Option<SemaphorePermit<'_>> {
        match frame_bytes {
            ..=SMALL_FRAME_BYTES => None,
            bytes if bytes > LARGE_FRAME_BYTES => self.large_frames.acquire().await.ok(),
            bytes => self.shared_bytes.acquire_many(bytes as u32).await.ok(),
        }
    }
}

/// Why a connection ends, if that is worth a line in the log.
pub(super) type End = Option<String>;

fn because(cause: impl ToString) -> End {
    Some(cause.to_string())
}

pub(super) struct Connection {
    socket: Box<dyn Socket>,
    frames: FrameBuffer,
    /// Whom the peer has proved to be.
    principal: Arc<str>,
    address: IpAddr,
    /// If its login expires.
    session: Option<Session>,
    /// For the next request to begin.
    patience: Duration,
    /// The parts that have come on it.
    snapshot: Vec<u8>,
}

impl Connection {
    /// Takes it through TLS and SASL, if the listener has them.
    pub(super) async fn open(
        mut socket: Box<dyn Socket>,
        address: IpAddr,
        acceptor: &Option<Arc<Acceptor>>,
        answers: &Answers,
    ) -> Result<Connection, End> {
        let (mut principal, mut session) = (None, None);
        if let Some(acceptor) = acceptor {
            let admitted = Box::pin(acceptor.admit(socket, &*answers.node)).await?;
            (socket, principal, session) = (admitted.socket, admitted.principal, admitted.session);
        }
        let principal = principal.unwrap_or_else(|| "User:ANONYMOUS".into());
        let frames = FrameBuffer::new(MAX_FRAME_BYTES);
        let (patience, snapshot) = (GREETING_TIMEOUT, Vec::new());
        Ok(Connection { socket, frames, principal, address, session, patience, snapshot })
    }

    /// Serves a stranger, until a request begins that shows it to be a node of this cluster.
    pub(super) async fn meet(&mut self, answers: &Answers, memory: &Memory) -> Result<(), End> {
        loop {
            let size = tokio::select! {
                biased;
                () = answers.node.until(|it| it.closing) => return Err(self.take_leave().await),
                size = self.head() => size?,
            };
            match self.recognise(answers, size) {
                Some((_, Ok(()))) => return Ok(()),
                _ if size <= SMALL_FRAME_BYTES => self.serve_one(answers, memory).await?,
                Some((header, Err(refusal))) => {
                    self.skip().await?;
                    self.send(&refused(&header, refusal)).await?;
                }
                None => return Err(because(format!("it is no node, and announced {size} bytes"))),
            }
        }
    }

    /// Judges the frame of `size` by its head. None if it is no node's request at all.
    fn recognise(
        &self,
        answers: &Answers,
        size: usize,
    ) -> Option<(RequestHeader, Result<(), Refusal>)> {
        let head =
            Bytes::copy_from_slice(&self.frames.arrived()[PREFIX_BYTES..size.min(HEAD_BYTES)]);
        let (node, reader) = (&answers.node, &mut Reader::new(&head));
        let header = RequestHeader::decode(reader).ok().filter(|it| it.key == ApiKey::Node)?;
        let envelope = Envelope::read(reader).ok()?;
        let verdict = admit(node, &self.principal, self.address)
            .and_then(|()| node.member())
            .and_then(|_| envelope.check_cluster(node.identity().cluster_id));
        Some((header, verdict))
    }

    pub(super) async fn serve(
        &mut self,
        answers: &Answers,
        memory: &Memory,
    ) -> Result<Infallible, End> {
        loop {
            self.serve_one(answers, memory).await?;
        }
    }

    async fn serve_one(&mut self, answers: &Answers, memory: &Memory) -> Result<(), End> {
        let (frame, _turn) = tokio::select! {
            biased;
            () = answers.node.until(|status| status.closing) => return Err(self.take_leave().await),
            read = self.next_frame(memory) => read?,
        };
        if let Some(session) = self.session.as_mut().filter(|session| session.claims(&frame)) {
            let Step { reply, refusal } = Box::pin(session.take(frame, &*answers.node)).await;
            self.send(&reply).await?;
            return refusal.map_or(Ok(()), |why| Err(Some(why)));
        }
        let mut reader = Reader::with_array_limit(&frame, MAX_ARRAY_BYTES);
        let header = RequestHeader::decode(&mut reader).map_err(because)?;
        let admitted = || admit(&answers.node, &self.principal, self.address);
        let reply = match (header.key, (header.key == ApiKey::Node).then(admitted)) {
            (_, Some(Err(refusal))) => refused(&header, refusal),
            (ApiKey::Node, _) => {
                let envelope = Envelope::read(&mut reader).map_err(because)?;
                let mut snapshot = std::mem::take(&mut self.snapshot);
                let reply = tokio::select! {
                    biased;
                    reply = answers.answer(&header, envelope, reader, &mut snapshot) => reply,
                    end = self.hang_up() => return Err(end),
                };
                self.snapshot = snapshot;
                reply
            }
            (ApiKey::ApiVersions, _) => api_versions(header),
            (key, _) => {
                let why = format!("it sent {key:?}, and clients belong at a broker's listener");
                return Err(because(why));
            }
        };
        self.send(&reply).await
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

    /// Waits for the start of a frame, and gives its size.
    async fn head(&mut self) -> Result<usize, End> {
        if self.frames.is_empty() {
            timeout(self.patience, self.fill(SMALL_FRAME_BYTES)).await.map_err(|_| None)??;
        }
        self.patience = IDLE_TIMEOUT;
        in_time(async {
            loop {
                match self.frames.frame_size().map_err(because)? {
                    Some(size) if self.frames.len() >= size.min(HEAD_BYTES) => return Ok(size),
                    _ => self.fill(SMALL_FRAME_BYTES).await?,
                }
            }
        })
        .await
    }

    /// One that is not small comes with its turn.
    async fn next_frame<'a>(
        &mut self,
        memory: &'a Memory,
    ) -> Result<(Bytes, Option<SemaphorePermit<'a>>), End> {
        let size = self.head().await?;
        in_time(async {
            let turn = memory.turn(size).await;
            loop {
                if let Some(frame) = self.frames.take_frame().map_err(because)? {
                    return Ok((frame, turn));
                }
                self.fill(self.frames.missing_bytes()).await?;
            }
        })
        .await
    }

    /// Reads past a frame without keeping it. Nothing may have been sent behind it.
    async fn skip(&mut self) -> Result<(), End> {
        let mut rest = (&mut self.socket).take(self.frames.missing_bytes() as u64);
        self.frames = FrameBuffer::new(MAX_FRAME_BYTES);
        in_time(async { copy(&mut rest, &mut sink()).await.map(drop).map_err(|_| None) }).await
    }

    async fn fill(&mut self, max_bytes: usize) -> Result<(), End> {
        match poll_fn(|cx| self.frames.poll_fill(cx, &mut self.socket, max_bytes)).await {
            Ok(0) | Err(_) => Err(None),
            Ok(_) => Ok(()),
        }
    }

    /// Waits until the sender gives up, so that requests which wait for a disk cannot pile up.
    async fn hang_up(&mut self) -> End {
        if self.frames.is_empty()
            && let Err(end) = self.fill(SMALL_FRAME_BYTES).await
        {
            return end;
        }
        pending().await
    }
}

async fn in_time<T>(read: impl Future<Output = Result<T, End>>) -> Result<T, End> {
    timeout(FRAME_TIMEOUT, read).await.map_err(|_| because("its request is too slow"))?
}

fn refused(header: &RequestHeader, refusal: Refusal) -> BytesMut {
    let mut reply = BytesMut::new();
    header.encode_response(&Answer::<About>(Err(refusal)), &mut reply);
    reply
}
