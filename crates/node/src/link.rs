//! The private protocol between nodes.
//!
//! A request is one of Kafka's frames with [`ApiKey::Node`]: the header, a [`NodeRequest`], and then
//! the message. A reply is the header, a [`NodeResponse`], and then, unless that refuses, the
//! message. Kinds below 100 are the quorum's, and the rest are replication's.
//!
//! Every message has the version of the protocol as a whole. A node serves all of [`VERSIONS`], and
//! sends the one that the cluster's feature level stands for, so releases can be mixed.

use std::future::poll_fn;
use std::io;
use std::ops::RangeInclusive;

use bytes::{Bytes, BytesMut};
use klamm_net::{DialError, DialOptions, FrameBuffer, FrameError, Socket};
use klamm_protocol::messages::{NodeRequest, NodeResponse};
use klamm_protocol::wire::{DecodeError, Message, Reader, Wire, Writer};
use klamm_protocol::{ApiKey, ErrorCode, Refusal, RequestHeader, Uuid};
use tokio::io::AsyncWriteExt;

use crate::Host;

/// The version of feature level 1.
pub const VERSION: i16 = 0;
pub const VERSIONS: RangeInclusive<i16> = 0..=VERSION;
/// The largest reply: a snapshot of the metadata, or a fetch.
const MAX_REPLY_BYTES: usize = (1 << 30) + (64 << 20);
/// A reply up to this size gets its whole buffer at once.
const USUAL_REPLY_BYTES: usize = 16 << 20;
/// What the arrays of one message may take once decoded.
pub const MAX_ARRAY_BYTES: usize = 256 << 20;

/// A request from one node to another.
pub trait NodeMessage: Message {
    const KIND: i16;
    type Reply: Message;
}

/// Why a link cannot be used any more.
#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error(transparent)]
    Dial(#[from] DialError),
    #[error("the connection failed ({0})")]
    Io(#[from] io::Error),
    #[error("it closed the connection")]
    Closed,
    #[error(transparent)]
    Frame(#[from] FrameError),
    #[error("its reply is malformed: {0}")]
    Malformed(#[from] DecodeError),
}

/// A connection to another node, which answers in order. It has no timeouts of its own.
pub struct Link {
    socket: Box<dyn Socket>,
    frames: FrameBuffer,
    cluster_id: Uuid,
}

impl Link {
    /// `cluster_id` is zero while the caller belongs to none. Safe to cancel.
    pub async fn open(
        host: &Host,
        address: (&str, u16),
        cluster_id: Uuid,
    ) -> Result<Link, LinkError> {
        let socket = host.dialer.dial(address.0, address.1, DialOptions::default()).await?;
        let frames = FrameBuffer::new(MAX_REPLY_BYTES).trusting(USUAL_REPLY_BYTES);
        Ok(Link { socket, frames, cluster_id })
    }

    pub fn needs_renewal(&mut self) -> bool {
        self.socket.renewal().is_some()
    }

    /// Logs in again if that is due. Whoever keeps a link calls it before each request, while no
    /// reply is owed. If it is cancelled or fails, the link must be dropped.
    pub async fn renew(&mut self) -> Result<(), LinkError> {
        if let Some(renewal) = self.socket.renewal() {
            renewal.await?;
        }
        Ok(())
    }

    /// If it is cancelled or fails, the link must be dropped.
    pub async fn send<M: NodeMessage>(&mut self, message: &M) -> Result<(), LinkError> {
        let header =
            RequestHeader { key: ApiKey::Node, version: 0, correlation_id: 0, client_id: None };
        let (cluster_id, kind) = (self.cluster_id, M::KIND);
        let envelope = NodeRequest { cluster_id, kind, version: VERSION };
        let mut frame = BytesMut::with_capacity(256);
        header.encode_request(&envelope, &mut frame);
        message.encode(VERSION, &mut frame);
        let size = u32::try_from(frame.len() - 4).map_err(io::Error::other)?;
        frame[..4].copy_from_slice(&size.to_be_bytes());
        Ok(self.socket.write_all(&frame).await?)
    }

    /// Waits for the next reply, which must be to an `M`. Safe to cancel.
    pub async fn receive<M: NodeMessage>(
        &mut self,
    ) -> Result<Result<M::Reply, Refusal>, LinkError> {
        loop {
            if let Some(frame) = self.frames.take_frame()? {
                return Ok(read_reply(&frame)?);
            }
            if poll_fn(|cx| self.frames.poll_fill(cx, &mut self.socket, usize::MAX)).await? == 0 {
                return Err(LinkError::Closed);
            }
        }
    }

    /// How much of the next reply has arrived.
    pub fn arrived_bytes(&self) -> usize {
        self.frames.len()
    }

    /// If it is cancelled or fails, the link must be dropped.
    pub async fn call<M: NodeMessage>(
        &mut self,
        message: &M,
    ) -> Result<Result<M::Reply, Refusal>, LinkError> {
        self.renew().await?;
        self.send(message).await?;
        self.receive::<M>().await
    }
}

impl std::fmt::Debug for Link {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Link").field("cluster_id", &self.cluster_id).finish_non_exhaustive()
    }
}

fn read_reply<R: Message>(frame: &Bytes) -> Result<Result<R, Refusal>, DecodeError> {
    let reader = &mut Reader::with_array_limit(frame, MAX_ARRAY_BYTES);
    let _correlation_id = i32::read(reader)?;
    reader.set_version(0, true);
    reader.tagged_fields(|_, _| Ok(()))?;
    Ok(Answer::decode_from(reader, 0)?.0)
}

/// What stands between a request's header and its message.
#[derive(Clone, Copy, Debug)]
pub struct Envelope {
    /// Zero if the sender belongs to none yet.
    pub cluster_id: Uuid,
    pub kind: i16,
    version: i16,
}

impl Envelope {
    /// `reader` stands after the header, and is left at the message.
    pub fn read(reader: &mut Reader<'_>) -> Result<Envelope, DecodeError> {
        let NodeRequest { cluster_id, kind, version } = NodeRequest::decode_from(reader, 0)?;
        Ok(Envelope { cluster_id, kind, version })
    }

    /// Refuses a sender that is not of the cluster `own`.
    pub fn check_cluster(&self, own: Uuid) -> Result<(), Refusal> {
        if self.cluster_id == own {
            return Ok(());
        }
        let why = format!("The sender is of cluster {}, and this node of {own}.", self.cluster_id);
        Err(ErrorCode::INCONSISTENT_CLUSTER_ID.because(why))
    }

    /// Reads the message, which must be of this envelope's kind.
    pub fn open<M: NodeMessage>(&self, reader: &mut Reader<'_>) -> Result<M, Refusal> {
        if !VERSIONS.contains(&self.version) {
            return Err(ErrorCode::UNSUPPORTED_VERSION.because(format!(
                "The sender speaks version {} of the protocol between nodes, and this node {VERSIONS:?}.",
                self.version
            )));
        }
        M::decode_from(reader, self.version).map_err(|cause| {
            ErrorCode::INVALID_REQUEST.because(format!("The request is malformed: {cause}."))
        })
    }

    /// What to answer if the kind is not one that this listener serves.
    pub fn unknown(&self) -> Refusal {
        let why = format!("This listener serves no request of kind {} from nodes.", self.kind);
        ErrorCode::UNSUPPORTED_VERSION.because(why)
    }
}

/// A reply as it goes on the wire, by [`RequestHeader::encode_response`].
#[derive(Clone, Debug)]
pub struct Answer<R>(pub Result<R, Refusal>);

impl<R: Default> Default for Answer<R> {
    fn default() -> Answer<R> {
        Answer(Ok(R::default()))
    }
}

impl<R: Message> Wire for Answer<R> {
    fn read(reader: &mut Reader<'_>) -> Result<Answer<R>, DecodeError> {
        let NodeResponse { error_code, error_message } = NodeResponse::read(reader)?;
        Ok(Answer(match error_code {
            ErrorCode::NONE => Ok(R::decode_from(reader, VERSION)?),
            code => Err(code.because(error_message.unwrap_or_default())),
        }))
    }

    fn write(&self, writer: &mut Writer<'_>) {
        match &self.0 {
            Ok(reply) => {
                NodeResponse::default().write(writer);
                reply.encode_to(writer, VERSION);
            }
            Err(Refusal { code, message }) => {
                let (error_code, error_message) = (*code, Some(message.clone()));
                NodeResponse { error_code, error_message }.write(writer);
            }
        }
    }
}

impl<R: Message> Message for Answer<R> {
    const VERSIONS: RangeInclusive<i16> = 0..=0;
    const FLEXIBLE_FROM: i16 = 0;
}
