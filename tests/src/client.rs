//! One connection that sends exactly what it is told to, and never tries again.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::{fmt, io};

use bytes::{Buf, Bytes, BytesMut};
use klamm_protocol::{ApiKey, ErrorCode, Request, RequestHeader, decode_response};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::PATIENCE;

/// Why a request did not succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// The connection ended, so the request's fate is unknown.
    Closed,
    Refused(ErrorCode),
}

pub type Outcome<T> = Result<T, Trouble>;

impl From<io::Error> for Trouble {
    fn from(_: io::Error) -> Trouble {
        Trouble::Closed
    }
}

/// Turns an error code into a refusal.
pub fn checked(code: ErrorCode) -> Outcome<()> {
    if code.is_error() { Err(Trouble::Refused(code)) } else { Ok(()) }
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

type Observer = Box<dyn FnMut(&Bytes) + Send>;

/// A connection. It panics at a reply that is malformed, out of order, or never comes.
pub struct Client {
    stream: Box<dyn Stream>,
    received: BytesMut,
    last_id: i32,
    /// The correlation id and version of each request whose reply is awaited.
    awaited: VecDeque<(i32, i16)>,
    observer: Observer,
    /// The versions to use in place of the usual ones.
    versions: BTreeMap<i16, i16>,
}

impl Client {
    pub fn new(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> Client {
        Client {
            stream: Box::new(stream),
            received: BytesMut::new(),
            last_id: 0,
            awaited: VecDeque::new(),
            observer: Box::new(|_| ()),
            versions: BTreeMap::new(),
        }
    }

    pub async fn connect(address: SocketAddr) -> Outcome<Client> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Client::new(stream))
    }

    /// Shows every reply's bytes to `observer`.
    pub fn observed(self, observer: impl FnMut(&Bytes) + Send + 'static) -> Client {
        Client { observer: Box::new(observer), ..self }
    }

    /// Uses this version of an API from now on.
    pub fn speaking(&mut self, key: ApiKey, version: i16) -> &mut Client {
        self.versions.insert(key as i16, version);
        self
    }

    fn version(&self, key: ApiKey) -> i16 {
        self.versions.get(&(key as i16)).copied().unwrap_or_else(|| version(key))
    }

    /// Gives a request's frame for the caller to write, and expects a reply to it.
    pub fn frame<R: Request>(&mut self, request: &R) -> BytesMut {
        let frame = self.unanswered_frame(request);
        self.awaited.push_back((self.last_id, self.version(R::KEY)));
        frame
    }

    /// Gives the frame of a request that must get no reply.
    pub fn unanswered_frame<R: Request>(&mut self, request: &R) -> BytesMut {
        self.last_id += 1;
        let header = RequestHeader {
            key: R::KEY,
            version: self.version(R::KEY),
            correlation_id: self.last_id,
            client_id: Some("test".into()),
        };
        let mut frame = BytesMut::new();
        header.encode_request(request, &mut frame);
        frame
    }

    /// Writes all of `bytes`. If cancelled, they hold what is left.
    pub async fn write(&mut self, bytes: &mut impl Buf) -> Outcome<()> {
        let written = timeout(PATIENCE, self.stream.write_all_buf(bytes)).await;
        Ok(written.expect("the broker never reads")?)
    }

    pub async fn send<R: Request>(&mut self, request: &R) -> Outcome<()> {
        let mut frame = self.frame(request);
        self.write(&mut frame).await
    }

    /// Closes the sending half only.
    pub async fn finish(&mut self) -> Outcome<()> {
        Ok(self.stream.shutdown().await?)
    }

    /// Waits until more bytes have arrived. Safe to cancel.
    pub async fn read_more(&mut self) -> Outcome<()> {
        self.received.reserve(16 << 10);
        let read = timeout(PATIENCE, self.stream.read_buf(&mut self.received)).await;
        if read.expect("the broker never answers")? == 0 { Err(Trouble::Closed) } else { Ok(()) }
    }

    /// The next frame's content. Safe to cancel.
    pub async fn read_frame(&mut self) -> Outcome<Bytes> {
        loop {
            let size = self.received.first_chunk().map(|&size| u32::from_be_bytes(size) as usize);
            if let Some(size) = size.filter(|size| self.received.len() >= 4 + size) {
                let content = self.received.split_to(4 + size).freeze().slice(4..);
                (self.observer)(&content);
                return Ok(content);
            }
            self.read_more().await?;
        }
    }

    /// The reply to the oldest request that has none yet. Safe to cancel.
    pub async fn receive<R: Request>(&mut self) -> Outcome<R::Response> {
        let content = self.read_frame().await?;
        let (id, version) = self.awaited.pop_front().expect("a reply was asked for");
        assert_eq!(content[..4], id.to_be_bytes(), "replies come in request order");
        Ok(decode_response::<R>(&content, version).expect("a reply is well formed").1)
    }

    pub async fn call<R: Request>(&mut self, request: &R) -> Outcome<R::Response> {
        self.send(request).await?;
        self.receive::<R>().await
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("awaited", &self.awaited).finish_non_exhaustive()
    }
}

/// The newest version that names topics, takes one group, and needs no second round.
fn version(key: ApiKey) -> i16 {
    match key {
        ApiKey::Produce | ApiKey::Fetch => 12,
        ApiKey::OffsetCommit => 9,
        ApiKey::OffsetFetch => 7,
        ApiKey::DeleteTopics => 5,
        ApiKey::SyncGroup => 4,
        ApiKey::FindCoordinator | ApiKey::JoinGroup => 3,
        ApiKey::ApiVersions => 2,
        _ => *key.versions().end(),
    }
}
