//! TLS and SASL for both ends of a connection.
//!
//! Internal to Klamm: this API may change in any release.
//!
//! A [`Connector`](client::Connector) is the end that dials, be it a client or a node, and an
//! `Acceptor` is a listener's end. Both are made from [`Options`] under Kafka's names. The
//! mechanisms in [`sasl`] have no I/O. No error and no `Debug` output here holds a secret.

pub mod client;
#[cfg(feature = "fixtures")]
pub mod fixtures;
mod frames;
mod http;
pub mod jaas;
mod options;
pub mod sasl;
mod secret;
#[cfg(feature = "tls")]
pub mod server;
#[cfg(all(test, feature = "tls"))]
mod tests;
#[cfg_attr(not(feature = "tls"), path = "tls/absent.rs")]
mod tls;
mod world;

pub use options::{ConfigError, Options, Protocol};
pub use secret::Secret;
pub use world::{System, World};

/// A peer's or a user's text for a message: in quotes, on one line, and of bounded length.
fn quoted(text: &str) -> String {
    const MAX_CHARS: usize = 300;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
