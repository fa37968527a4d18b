//! A TLS stream that behaves as a plain socket does, so that nobody else has to flush it.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use klamm_net::Socket;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_rustls::TlsStream;

/// rustls takes bytes before the socket has room for them. The last such byte is not reported as
/// written until all have left, so a writer comes back, and must then offer that byte again.
pub(super) struct TlsSocket {
    stream: TlsStream<Box<dyn Socket>>,
    holds_last_byte: bool,
}

impl TlsSocket {
    pub(super) fn new(stream: TlsStream<Box<dyn Socket>>) -> TlsSocket {
        TlsSocket { stream, holds_last_byte: false }
    }
}

/// It cannot send files, so records are copied.
impl Socket for TlsSocket {}

impl AsyncRead for TlsSocket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        // Many peers close without notice. A frame that is cut short shows by its length.
        Poll::Ready(match ready!(Pin::new(&mut self.stream).poll_read(cx, buffer)) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(()),
            result => result,
        })
    }
}

impl AsyncWrite for TlsSocket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if !self.holds_last_byte {
            let taken = ready!(Pin::new(&mut self.stream).poll_write_vectored(cx, slices))?;
            if taken == 0 || !self.stream.get_ref().1.wants_write() {
                return Poll::Ready(Ok(taken));
            }
            self.holds_last_byte = true;
            if taken > 1 {
                return Poll::Ready(Ok(taken - 1));
            }
        }
        ready!(Pin::new(&mut self.stream).poll_flush(cx))?;
        self.holds_last_byte = false;
        Poll::Ready(Ok(1))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

/// Gives notice if there is room for it, or OpenSSL reports an error where the stream simply ended.
impl Drop for TlsSocket {
    fn drop(&mut self) {
        let _ = Pin::new(&mut self.stream).poll_shutdown(&mut Context::from_waker(Waker::noop()));
    }
}
