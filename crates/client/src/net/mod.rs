//! Connections to brokers. Everything here runs on the I/O thread.

mod connection;
mod handshake;
mod links;
mod network;
mod pipeline;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

pub(crate) use connection::{Connection, SendFailure};
pub(crate) use links::Links;
pub(crate) use network::Network;

/// A broker's host and port.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Address {
    pub(crate) host: Arc<str>,
    pub(crate) port: u16,
}

impl Address {
    /// None if a broker's reply names no real address.
    pub(crate) fn from_wire(host: &str, port: i32) -> Option<Address> {
        let port = u16::try_from(port).ok().filter(|_| !host.is_empty())?;
        Some(Address { host: host.into(), port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Address { host, port } = self;
        match host.contains(':') {
            true => write!(f, "[{}]:{port}", host.escape_debug()),
            false => write!(f, "{}:{port}", host.escape_debug()),
        }
    }
}
