//! Connections, for both ends: sockets and Kafka's frames.
//!
//! Internal to Klamm: this API may change in any release.

mod dial;
mod frames;
mod socket;
mod tcp;

pub use dial::{DialError, DialOptions, Dialer};
pub use frames::{FrameBuffer, FrameError, content_size};
pub use socket::{Accepted, BoxFuture, ListenOptions, Listener, Network, Socket, plain_socket};
pub use tcp::Tcp;
