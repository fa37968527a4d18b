//! What only Linux's sockets can do.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::task::{Context, Poll, ready};

use libc::c_int;
use rustix::net::SendFlags;
use socket2::SockRef;
use tokio::io::Interest;
use tokio::net::TcpStream;

use crate::Socket;

impl Socket for TcpStream {
    fn poll_send_file(
        &mut self,
        cx: &mut Context<'_>,
        file: &File,
        mut position: u64,
        len: usize,
    ) -> Poll<io::Result<usize>> {
        poll_send(self, cx, || rustix::fs::sendfile(&*self, file, Some(&mut position), len))
    }

    fn wake_at(&mut self, bytes: usize) -> io::Result<()> {
        set_size(self, libc::SOL_SOCKET, libc::SO_RCVLOWAT, bytes)
    }

    fn set_cork(&mut self, is_on: bool) -> io::Result<()> {
        SockRef::from(&*self).set_tcp_cork(is_on)
    }

    fn poll_write_more(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let flags = SendFlags::MORE | SendFlags::NOSIGNAL;
        poll_send(self, cx, || rustix::net::send(&*self, bytes, flags))
    }
}

fn poll_send(
    stream: &TcpStream,
    cx: &mut Context<'_>,
    mut send: impl FnMut() -> rustix::io::Result<usize>,
) -> Poll<io::Result<usize>> {
    loop {
        ready!(stream.poll_write_ready(cx))?;
        match stream.try_io(Interest::WRITABLE, || Ok(rustix::io::retry_on_intr(&mut send)?)) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            result => return Poll::Ready(result),
        }
    }
}

/// Sets an option whose value is a number of bytes.
#[expect(unsafe_code, reason = "no crate that we use has these options")]
pub(super) fn set_size(
    stream: &TcpStream,
    level: c_int,
    option: c_int,
    bytes: usize,
) -> io::Result<()> {
    let bytes = c_int::try_from(bytes).unwrap_or(c_int::MAX);
    let (value, len) = ((&raw const bytes).cast(), size_of_val(&bytes) as libc::socklen_t);
    // SAFETY: the descriptor is open, and `value` points at `len` bytes for the whole call.
    let result = unsafe { libc::setsockopt(stream.as_raw_fd(), level, option, value, len) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Whether anything that was written may still have to be sent, or sent again.
#[expect(unsafe_code, reason = "no crate that we use has this request")]
pub(super) fn has_undelivered(socket: &socket2::Socket) -> bool {
    let mut bytes: c_int = 0;
    // SAFETY: the descriptor is open, and this request writes one `c_int`.
    let result = unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut bytes) };
    // After a reset the count stays, but there is no peer any more.
    result == 0 && bytes > 0 && socket.peer_addr().is_ok()
}
