//! Making connections.

use std::fmt::Debug;
use std::io;
use std::net::SocketAddr;

use tokio::net::{TcpSocket, TcpStream, lookup_host};

use crate::{BoxFuture, Socket, Tcp};

/// A way to reach servers.
pub trait Dialer: Debug + Send + Sync + 'static {
    /// Connects to the first of the host's addresses that answers. Safe to cancel.
    fn dial<'a>(
        &'a self,
        host: &'a str,
        port: u16,
        options: DialOptions,
    ) -> BoxFuture<'a, Result<Box<dyn Socket>, DialError>>;
}

/// Settings of a new connection. None leaves a size to the operating system.
#[derive(Clone, Copy, Debug, Default)]
pub struct DialOptions {
    pub send_buffer_bytes: Option<usize>,
    pub receive_buffer_bytes: Option<usize>,
    /// Which of the host's addresses to try first, so that one that hangs is not always first.
    pub attempt: usize,
}

/// How far an attempt to connect got.
#[derive(Debug, thiserror::Error)]
pub enum DialError {
    #[error("its name does not resolve ({0})")]
    Resolve(io::Error),
    #[error("it does not accept a connection ({0})")]
    Connect(io::Error),
    /// TLS or SASL failed.
    #[error("{0}")]
    Secure(String),
}

impl Dialer for Tcp {
    fn dial<'a>(
        &'a self,
        host: &'a str,
        port: u16,
        options: DialOptions,
    ) -> BoxFuture<'a, Result<Box<dyn Socket>, DialError>> {
        Box::pin(async move {
            let found: Vec<_> =
                lookup_host((host, port)).await.map_err(DialError::Resolve)?.collect();
            let mut failure = DialError::Resolve(io::ErrorKind::NotFound.into());
            let first = options.attempt % found.len().max(1);
            for &address in found.iter().cycle().skip(first).take(found.len()) {
                match connect(address, options).await {
                    Ok(stream) => return Ok(Box::new(stream) as Box<dyn Socket>),
                    Err(error) => failure = DialError::Connect(error),
                }
            }
            Err(failure)
        })
    }
}

async fn connect(address: SocketAddr, options: DialOptions) -> io::Result<TcpStream> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    let size = |bytes: usize| u32::try_from(bytes).unwrap_or(u32::MAX);
    if let Some(bytes) = options.send_buffer_bytes {
        socket.set_send_buffer_size(size(bytes))?;
    }
    if let Some(bytes) = options.receive_buffer_bytes {
        socket.set_recv_buffer_size(size(bytes))?;
    }
    // What cannot leave yet stays in our buffers, so that the kernel keeps reusing a few warm pages.
    // It is only a saving, and a sandbox may not have the option.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&socket).set_tcp_notsent_lowat(128 << 10);
    socket.set_keepalive(true)?;
    socket.set_nodelay(true)?;
    socket.connect(address).await
}
