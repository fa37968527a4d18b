//! How a node reaches a secured listener of another.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use klamm_net::{BoxFuture, DialError, DialOptions, Dialer, Socket};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::Instant;

use super::{Connector, Conversation, Failure};

/// Every node knows this version of SaslAuthenticate.
const VERSION: i16 = 2;

/// Gives sockets on which TLS and SASL are done.
#[derive(Debug)]
pub struct SecureDialer {
    pub plain: Arc<dyn Dialer>,
    pub connector: Arc<Connector>,
}

impl Dialer for SecureDialer {
    fn dial<'a>(
        &'a self,
        host: &'a str,
        port: u16,
        options: DialOptions,
    ) -> BoxFuture<'a, Result<Box<dyn Socket>, DialError>> {
        Box::pin(async move {
            let failed = |failure: Failure| DialError::Secure(failure.to_string());
            let socket = self.plain.dial(host, port, options).await?;
            let socket = self.connector.encrypt(socket, host).await.map_err(failed)?;
            let mut secured = Secured { socket, connector: self.connector.clone(), renew_at: None };
            secured.log_in().await.map_err(failed)?;
            Ok(Box::new(secured) as Box<dyn Socket>)
        })
    }
}

struct Secured {
    socket: Box<dyn Socket>,
    connector: Arc<Connector>,
    renew_at: Option<Instant>,
}

impl Secured {
    async fn log_in(&mut self) -> Result<(), Failure> {
        let talk = Conversation { socket: &mut self.socket, client_id: None, version: VERSION };
        self.renew_at = self.connector.log_in(talk).await?;
        Ok(())
    }
}

impl Socket for Secured {
    fn renewal(&mut self) -> Option<BoxFuture<'_, io::Result<()>>> {
        self.renew_at.filter(|at| *at <= Instant::now())?;
        Some(Box::pin(async { self.log_in().await.map_err(io::Error::other) }))
    }
}

impl AsyncRead for Secured {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Secured {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
