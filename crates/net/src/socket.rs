//! The seam between Klamm and the network, so that a simulation can hand in its own.

use std::fmt::Debug;
use std::fs::File;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, Join, ReadHalf, WriteHalf};

pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// A new connection and where it comes from.
pub type Accepted = (Box<dyn Socket>, SocketAddr);

/// A way to open sockets.
pub trait Network: Debug + Send + Sync + 'static {
    /// Listens on one port of every address that `host` stands for; the empty host means all
    /// interfaces. Port 0 takes a free one.
    fn listen<'a>(
        &'a self,
        host: &'a str,
        port: u16,
        options: ListenOptions,
    ) -> BoxFuture<'a, io::Result<Box<dyn Listener>>>;
}

/// Settings of a listener and of the sockets that it accepts.
#[derive(Clone, Copy, Debug)]
pub struct ListenOptions {
    pub backlog: u32,
    /// None leaves the size to the operating system.
    pub send_buffer_bytes: Option<usize>,
    pub receive_buffer_bytes: Option<usize>,
    /// How many buffers at a time may grow to 1 MiB, of those that are found full. Only on Linux.
    pub large_buffers: usize,
}

/// A port that takes connections.
pub trait Listener: Send + 'static {
    /// The first of the addresses that it listens on.
    fn address(&self) -> SocketAddr;

    /// Waits for a connection. Safe to cancel.
    fn accept(&mut self) -> BoxFuture<'_, io::Result<Accepted>>;
}

/// One connection.
pub trait Socket: AsyncRead + AsyncWrite + Unpin + Send + 'static {
    /// Sends up to `len` bytes of a file without copying them, and says how many went.
    /// Fails with `Unsupported` where that cannot be done.
    fn poll_send_file(
        &mut self,
        _cx: &mut Context<'_>,
        _file: &File,
        _position: u64,
        _len: usize,
    ) -> Poll<io::Result<usize>> {
        Poll::Ready(Err(io::ErrorKind::Unsupported.into()))
    }

    /// Asks not to be woken for reading until this many bytes wait, or the stream ends. The caller
    /// must know that they will come. A socket may ignore it.
    fn wake_at(&mut self, _bytes: usize) -> io::Result<()> {
        Ok(())
    }

    /// While this is on, only full packets leave. Turning it off sends the rest. A socket may
    /// ignore it.
    fn set_cork(&mut self, _is_on: bool) -> io::Result<()> {
        Ok(())
    }

    /// Logs in again, if the session is about to expire. No reply may be owed on the socket, and it
    /// must be dropped if this is cancelled or fails.
    fn renewal(&mut self) -> Option<BoxFuture<'_, io::Result<()>>> {
        None
    }

    /// A write that more bytes will follow at once, so that it need not be a packet of its own.
    fn poll_write_more(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(self).poll_write(cx, bytes)
    }
}

impl<S: AsyncRead + AsyncWrite + Send + 'static> Socket for Join<ReadHalf<S>, WriteHalf<S>> {}

/// Makes a socket of any stream, such as a pipe in memory. It cannot send files.
pub fn plain_socket(stream: impl AsyncRead + AsyncWrite + Send + 'static) -> Box<dyn Socket> {
    let (reader, writer) = tokio::io::split(stream);
    Box::new(tokio::io::join(reader, writer))
}
