//! The operating system's TCP.

#[cfg(target_os = "linux")]
mod growth;
#[cfg(target_os = "linux")]
mod linux;

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::task::Poll;

use socket2::{Domain, Type};
use tokio::net::TcpListener;

#[cfg(target_os = "linux")]
use self::growth::Growth;
use crate::{Accepted, BoxFuture, ListenOptions, Listener, Network};

/// How often to look for a port that is free on all of a host's addresses.
const FREE_PORT_TRIES: usize = 16;

/// The real network.
#[derive(Debug)]
pub struct Tcp;

impl Network for Tcp {
    fn listen<'a>(
        &'a self,
        host: &'a str,
        port: u16,
        options: ListenOptions,
    ) -> BoxFuture<'a, io::Result<Box<dyn Listener>>> {
        Box::pin(async move {
            let addresses = addresses_of(host).await?;
            let mut bound = bind_all(&addresses, port, options);
            for _ in 1..FREE_PORT_TRIES {
                if port == 0 && bound.as_ref().is_err_and(|e| e.kind() == io::ErrorKind::AddrInUse)
                {
                    bound = bind_all(&addresses, port, options);
                }
            }
            Ok(Box::new(bound?) as Box<dyn Listener>)
        })
    }
}

/// A client that is told `localhost` may try either loopback address, so one implies the other.
/// Likewise IPv4's wildcard implies IPv6's, as it does in Java.
async fn addresses_of(host: &str) -> io::Result<Vec<IpAddr>> {
    Ok(match host {
        "" | "0.0.0.0" | "::" => vec![Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()],
        "localhost" | "127.0.0.1" => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
        _ => {
            let mut found: Vec<_> =
                tokio::net::lookup_host((host, 0)).await?.map(|address| address.ip()).collect();
            found.sort();
            found.dedup();
            found
        }
    })
}

/// Passes over an address that this machine lacks, as long as there is another.
fn bind_all(addresses: &[IpAddr], mut port: u16, options: ListenOptions) -> io::Result<Bound> {
    #[cfg(target_os = "linux")]
    let growth = Growth::new(options);
    #[cfg(target_os = "linux")]
    let options = growth.of_listener(options);
    let mut listeners = Vec::new();
    let mut failure = io::Error::from(io::ErrorKind::AddrNotAvailable);
    for &ip in addresses {
        match bind(SocketAddr::new(ip, port), options) {
            Ok(listener) => {
                port = listener.local_addr()?.port();
                listeners.push(listener);
            }
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
            Err(error) => failure = error,
        }
    }
    let address = listeners.first().ok_or(failure)?.local_addr()?;
    Ok(Bound {
        listeners,
        address,
        #[cfg(target_os = "linux")]
        growth,
    })
}

fn bind(address: SocketAddr, options: ListenOptions) -> io::Result<TcpListener> {
    let socket = socket2::Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    // On Windows this option would let two servers share the port.
    socket.set_reuse_address(cfg!(unix))?;
    // Accepted sockets inherit these.
    socket.set_keepalive(true)?;
    if let Some(bytes) = options.send_buffer_bytes {
        socket.set_send_buffer_size(bytes)?;
    }
    if let Some(bytes) = options.receive_buffer_bytes {
        socket.set_recv_buffer_size(bytes)?;
    }
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(i32::try_from(options.backlog).unwrap_or(i32::MAX))?;
    TcpListener::from_std(socket.into())
}

struct Bound {
    listeners: Vec<TcpListener>,
    address: SocketAddr,
    #[cfg(target_os = "linux")]
    growth: Growth,
}

impl Listener for Bound {
    fn address(&self) -> SocketAddr {
        self.address
    }

    fn accept(&mut self) -> BoxFuture<'_, io::Result<Accepted>> {
        // So that a flood on one address does not starve another.
        self.listeners.rotate_left(1);
        Box::pin(std::future::poll_fn(|cx| {
            for listener in &self.listeners {
                if let Poll::Ready((stream, peer)) = listener.poll_accept(cx)? {
                    // This fails only if the peer has already gone, which the first read will say.
                    let _ = stream.set_nodelay(true);
                    #[cfg(target_os = "linux")]
                    let stream = self.growth.adopt(stream);
                    return Poll::Ready(Ok((Box::new(stream) as _, peer)));
                }
            }
            Poll::Pending
        }))
    }
}

#[cfg(not(target_os = "linux"))]
impl crate::Socket for tokio::net::TcpStream {}

#[cfg(test)]
mod tests {
    use tokio::net::TcpStream;

    use super::*;

    const OPTIONS: ListenOptions = ListenOptions {
        backlog: 8,
        send_buffer_bytes: None,
        receive_buffer_bytes: None,
        large_buffers: 0,
    };

    #[tokio::test]
    async fn loopback_answers_on_each_loopback_address_that_the_machine_has() {
        let mut listener = Tcp.listen("127.0.0.1", 0, OPTIONS).await.unwrap();
        let has_ipv6 = std::net::TcpListener::bind("[::1]:0").is_ok();
        for host in ["127.0.0.1", "::1"].into_iter().take(1 + usize::from(has_ipv6)) {
            let client = TcpStream::connect((host, listener.address().port())).await.unwrap();
            assert_eq!(listener.accept().await.unwrap().1, client.local_addr().unwrap());
        }
    }

    #[tokio::test]
    async fn a_taken_port_is_refused() {
        let first = Tcp.listen("localhost", 0, OPTIONS).await.unwrap();
        let second = Tcp.listen("localhost", first.address().port(), OPTIONS).await;
        assert_eq!(second.err().unwrap().kind(), io::ErrorKind::AddrInUse);
    }
}
