//! Larger socket buffers, for a limited number of the connections that fill theirs.
//!
//! A small buffer costs a wake-up for every few packets, and a large one for everybody would let
//! stalled peers hold the system's memory. A buffer that has grown stays so until its connection
//! ends: shrinking it would neither free what it holds nor take back the window that it offered.

use std::fs::File;
use std::io::{self, IoSlice};
use std::net::Shutdown;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::coop::has_budget_remaining;
use tokio::time::{sleep, timeout};

use super::linux::{has_undelivered, set_size};
use crate::{ListenOptions, Socket};

const LARGE_BYTES: usize = 1 << 20;
/// A smaller buffer could not hold the window that the handshake offers.
const GROWABLE_BYTES: Range<usize> = 64 << 10..LARGE_BYTES;
/// How long a closed connection's large send buffer has to empty, and how often it is looked at.
const DRAIN_TIME: Duration = Duration::from_secs(30);
const DRAIN_INTERVAL: Duration = Duration::from_millis(100);

/// One listener's large buffers, and which of its sockets' may grow.
#[derive(Debug)]
pub(super) struct Growth {
    free: Arc<Semaphore>,
    send_may_grow: bool,
    /// The first size of a receive buffer that may grow.
    receive_bytes: Option<usize>,
}

impl Growth {
    pub(super) fn new(options: ListenOptions) -> Growth {
        let count = options.large_buffers.min(Semaphore::MAX_PERMITS);
        let may_grow = |bytes: &usize| count > 0 && GROWABLE_BYTES.contains(bytes);
        Growth {
            free: Arc::new(Semaphore::new(count)),
            send_may_grow: options.send_buffer_bytes.as_ref().is_some_and(may_grow),
            receive_bytes: options.receive_buffer_bytes.filter(may_grow),
        }
    }

    /// A receive buffer's size on the listening socket would cap the window for good.
    pub(super) fn of_listener(&self, mut options: ListenOptions) -> ListenOptions {
        options.receive_buffer_bytes.take_if(|_| self.receive_bytes.is_some());
        options
    }

    pub(super) fn adopt(&self, stream: TcpStream) -> Growing {
        // Like `set_nodelay`, this fails only on a socket whose first read will say why.
        let receive_bytes =
            self.receive_bytes.filter(|&it| size_receive_buffer(&stream, it).is_ok());
        let [send, receive] = [self.send_may_grow, receive_bytes.is_some()].map(|may_grow| {
            if may_grow { Buffer::Small(self.free.clone()) } else { Buffer::Fixed }
        });
        let full_bytes = receive_bytes.map_or(usize::MAX, |bytes| bytes / 4 * 3);
        Growing { stream, send, receive, full_bytes, backlog_bytes: 0 }
    }
}

fn size_receive_buffer(stream: &TcpStream, bytes: usize) -> io::Result<()> {
    SockRef::from(stream).set_recv_buffer_size(bytes)?;
    // Linux doubles the size, and does not always let the window follow. A sandbox may lack this.
    let _ = set_size(stream, libc::IPPROTO_TCP, libc::TCP_WINDOW_CLAMP, 2 * bytes);
    Ok(())
}

enum Buffer {
    Fixed,
    Small(Arc<Semaphore>),
    Large(OwnedSemaphorePermit),
}

impl Buffer {
    /// Takes one of the large buffers, if it may and one is free.
    fn grow(&mut self, resize: impl FnOnce() -> io::Result<()>) {
        if let Buffer::Small(free) = self
            && let Ok(share) = free.clone().try_acquire_owned()
        {
            *self = resize().map_or(Buffer::Fixed, |()| Buffer::Large(share));
        }
    }
}

pub(super) struct Growing {
    stream: TcpStream,
    send: Buffer,
    receive: Buffer,
    /// What has been read since the socket was last found empty, and how much counts as full.
    backlog_bytes: usize,
    full_bytes: usize,
}

impl Drop for Growing {
    fn drop(&mut self) {
        let socket = SockRef::from(&self.stream);
        if let Buffer::Large(share) = std::mem::replace(&mut self.send, Buffer::Fixed)
            && has_undelivered(&socket)
            && let (Ok(socket), Ok(runtime)) = (socket.try_clone(), Handle::try_current())
        {
            let _ = socket.shutdown(Shutdown::Write);
            runtime.spawn(drain(socket, share));
        }
    }
}

/// The system keeps what a closed socket has not delivered, so that still counts as a large buffer.
async fn drain(socket: socket2::Socket, _share: OwnedSemaphorePermit) {
    let emptied = async {
        while has_undelivered(&socket) {
            sleep(DRAIN_INTERVAL).await;
        }
    };
    if timeout(DRAIN_TIME, emptied).await.is_err() {
        let _ = socket.set_linger(Some(Duration::ZERO));
    }
}

impl Growing {
    /// The system wakes a writer that waits when its buffer grows.
    fn note_sent(&mut self, sent: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        // A task that has used up its turn is made to wait too.
        if sent.is_pending() && has_budget_remaining() {
            self.send.grow(|| SockRef::from(&self.stream).set_send_buffer_size(LARGE_BYTES));
        }
        sent
    }
}

impl Socket for Growing {
    fn poll_send_file(
        &mut self,
        cx: &mut Context<'_>,
        file: &File,
        position: u64,
        len: usize,
    ) -> Poll<io::Result<usize>> {
        let sent = self.stream.poll_send_file(cx, file, position, len);
        self.note_sent(sent)
    }

    fn wake_at(&mut self, bytes: usize) -> io::Result<()> {
        self.stream.wake_at(bytes)
    }

    fn set_cork(&mut self, is_on: bool) -> io::Result<()> {
        self.stream.set_cork(is_on)
    }

    fn poll_write_more(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let sent = self.stream.poll_write_more(cx, bytes);
        self.note_sent(sent)
    }
}

impl AsyncRead for Growing {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Growing { stream, receive, backlog_bytes, full_bytes, .. } = &mut *self;
        let room_bytes = buffer.remaining();
        let read = Pin::new(&mut *stream).poll_read(cx, buffer);
        *backlog_bytes = backlog_bytes.saturating_add(room_bytes - buffer.remaining());
        if backlog_bytes >= full_bytes {
            receive.grow(|| size_receive_buffer(stream, LARGE_BYTES));
        }
        if buffer.remaining() > 0 {
            *backlog_bytes = 0;
        }
        read
    }
}

impl AsyncWrite for Growing {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let sent = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.note_sent(sent)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let sent = Pin::new(&mut self.stream).poll_write_vectored(cx, slices);
        self.note_sent(sent)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    const SMALL_BYTES: usize = 100 << 10;

    fn growth(bytes: usize, large_buffers: usize) -> Growth {
        let (send_buffer_bytes, receive_buffer_bytes) = (Some(bytes), Some(bytes));
        Growth::new(ListenOptions {
            backlog: 8,
            send_buffer_bytes,
            receive_buffer_bytes,
            large_buffers,
        })
    }

    /// The client's end, the server's, and a second handle on that to read its sizes through.
    async fn connect(growth: &Growth) -> (TcpStream, Growing, socket2::Socket) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        SockRef::from(&listener).set_send_buffer_size(SMALL_BYTES).unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let (stream, _) = listener.accept().await.unwrap();
        let handle = SockRef::from(&stream).try_clone().unwrap();
        (client, growth.adopt(stream), handle)
    }

    /// Writes until the socket takes no more, and says how much that was.
    async fn fill(socket: &mut Growing) -> usize {
        socket.stream.writable().await.unwrap();
        let write = poll_fn(|cx| {
            let mut sent_bytes = 0;
            while let Poll::Ready(sent) = Pin::new(&mut *socket).poll_write(cx, &[0; 64 << 10]) {
                sent_bytes += sent.unwrap();
            }
            Poll::Ready(sent_bytes)
        });
        tokio::task::coop::unconstrained(write).await
    }

    #[tokio::test]
    async fn a_full_send_buffer_grows_while_a_large_one_is_free() {
        let growth = growth(SMALL_BYTES, 1);
        let (_first_client, mut first, first_handle) = connect(&growth).await;
        let (_second_client, mut second, second_handle) = connect(&growth).await;
        let small = first_handle.send_buffer_size().unwrap();
        first.stream.writable().await.unwrap();
        first.write_all(b"little").await.unwrap();
        assert_eq!(first_handle.send_buffer_size().unwrap(), small);

        fill(&mut first).await;
        fill(&mut second).await;
        assert!(first_handle.send_buffer_size().unwrap() > small);
        assert_eq!(second_handle.send_buffer_size().unwrap(), small);
    }

    #[tokio::test]
    async fn a_closed_connection_keeps_its_share_until_all_is_delivered() {
        let growth = growth(SMALL_BYTES, 1);
        let (mut client, mut server, _) = connect(&growth).await;
        let sent_bytes = fill(&mut server).await;
        drop(server);
        assert_eq!(growth.free.available_permits(), 0);
        assert_eq!(client.read_to_end(&mut Vec::new()).await.unwrap(), sent_bytes);
        drop(growth.free.acquire().await.unwrap());
    }

    #[tokio::test(start_paused = true)]
    async fn a_peer_that_never_takes_the_rest_is_reset() {
        let growth = growth(SMALL_BYTES, 1);
        let (mut client, mut server, _) = connect(&growth).await;
        fill(&mut server).await;
        drop(server);
        drop(growth.free.acquire().await.unwrap());
        let error = client.read_to_end(&mut Vec::new()).await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::ConnectionReset);
    }

    #[tokio::test]
    async fn many_small_writes_in_one_turn_take_no_share() {
        let growth = growth(SMALL_BYTES, 1);
        let (_client, mut server, _) = connect(&growth).await;
        server.stream.writable().await.unwrap();
        for _ in 0..300 {
            server.write_all(b"x").await.unwrap();
        }
        assert_eq!(growth.free.available_permits(), 1);
    }

    #[tokio::test]
    async fn a_receive_buffer_has_its_size_until_it_is_found_full() {
        let (mut client, mut server, handle) = connect(&growth(SMALL_BYTES, 1)).await;
        assert_eq!(handle.recv_buffer_size().unwrap(), 2 * SMALL_BYTES);
        client.write_all(b"little").await.unwrap();
        server.read_exact(&mut [0; 6]).await.unwrap();
        assert_eq!(handle.recv_buffer_size().unwrap(), 2 * SMALL_BYTES);

        let mut bytes = vec![0; 16 << 20];
        let sender = tokio::spawn(async move { client.write_all(&vec![7; 16 << 20]).await });
        // In small reads, as TLS makes them.
        for part in bytes.chunks_mut(4096) {
            server.read_exact(part).await.unwrap();
        }
        sender.await.unwrap().unwrap();
        assert!(bytes.iter().all(|&byte| byte == 7));
        assert!(handle.recv_buffer_size().unwrap() > 2 * SMALL_BYTES);
    }

    #[test]
    fn tiny_and_large_buffers_never_grow_nor_any_without_a_share() {
        for growth in [growth(4096, 8), growth(LARGE_BYTES, 8), growth(SMALL_BYTES, 0)] {
            assert_eq!((growth.send_may_grow, growth.receive_bytes), (false, None));
        }
    }
}
