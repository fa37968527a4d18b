//! A simulated connection, as its two ends see it. The `network` moves the frames between them.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use bytes::{Buf, Bytes, BytesMut};
use klamm_net::Socket;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::Time;

#[derive(Debug, Default)]
pub(super) struct Connection {
    /// The node that dialled, and the one that listens. Clients are node 0.
    pub(super) nodes: [i32; 2],
    pub(super) port: u16,
    /// What each of those sends.
    pub(super) pipes: [Pipe; 2],
}

#[derive(Debug, Default)]
pub(super) struct Pipe {
    pub(super) written: BytesMut,
    /// In order, each with the earliest time at which it arrives.
    pub(super) in_flight: VecDeque<(Time, Bytes)>,
    pub(super) arrived: BytesMut,
    pub(super) is_closed: bool,
    /// The writer's end is gone, so whatever is sent to it resets the connection.
    pub(super) is_dropped: bool,
    /// Nothing more gets through, not even its end.
    pub(super) is_lost: bool,
    /// How it has ended for the reader.
    pub(super) ending: Option<Ending>,
    reader: Option<Waker>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Closed,
    Reset,
}

impl Pipe {
    pub(super) fn take_frame(&mut self) -> Option<Bytes> {
        let size = 4 + u32::from_be_bytes(*self.written.first_chunk()?) as usize;
        (size <= self.written.len()).then(|| self.written.split_to(size).freeze())
    }

    pub(super) fn end(&mut self, ending: Ending) {
        self.ending.get_or_insert(ending);
        self.in_flight.clear();
        self.wake();
    }

    pub(super) fn wake(&mut self) {
        self.reader.take().into_iter().for_each(Waker::wake);
    }
}

#[derive(Debug)]
pub(super) struct End {
    pub(super) connection: Arc<Mutex<Connection>>,
    pub(super) side: usize,
}

impl AsyncRead for End {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let pipe = &mut self.connection.lock().pipes[1 - self.side];
        let len = pipe.arrived.len().min(buffer.remaining());
        match pipe.ending {
            Some(Ending::Reset) => return Poll::Ready(Err(io::ErrorKind::ConnectionReset.into())),
            None if pipe.arrived.is_empty() => {
                pipe.reader = Some(cx.waker().clone());
                return Poll::Pending;
            }
            _ => buffer.put_slice(&pipe.arrived[..len]),
        }
        pipe.arrived.advance(len);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for End {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let pipes = &mut self.connection.lock().pipes;
        if pipes[self.side].is_closed || pipes[1 - self.side].ending == Some(Ending::Reset) {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        }
        pipes[self.side].written.extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.connection.lock().pipes[self.side].is_closed = true;
        Poll::Ready(Ok(()))
    }
}

impl Socket for End {}

impl Drop for End {
    fn drop(&mut self) {
        let pipes = &mut self.connection.lock().pipes;
        (pipes[self.side].is_closed, pipes[self.side].is_dropped) = (true, true);
    }
}
