//! The network side: listeners, connections, and the limits on both.

mod accept;
mod admission;
mod budget;
mod connection;
mod dismissal;
mod inbox;
mod login;
mod outbox;
mod overrides;
mod peer;
mod shelf;

pub(crate) use accept::Server;
pub(crate) use admission::Admission;
pub(crate) use budget::Charge;
pub(crate) use dismissal::Dismissal;
pub(crate) use inbox::Frame;
pub(crate) use login::intercept;
pub(crate) use outbox::{MAX_REPLY_RECORD_BYTES, Reply, Splices, Unsent};
pub(crate) use peer::Peer;
