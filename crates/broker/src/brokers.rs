//! Opening links to other brokers.

use std::time::Duration;

use klamm_node::link::{Link, LinkError};
use klamm_protocol::{NodeId, Refusal};
use tokio::time::timeout;

use crate::node::Node;

/// Why a connection is given up.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Trouble {
    #[error(transparent)]
    Link(#[from] LinkError),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("it does not answer within replica.socket.timeout.ms")]
    Silent,
    #[error("it has no listener named {0}")]
    NoListener(String),
    #[error("the connection is of no use any more")]
    Outdated,
}

/// Connects to a broker's inter-broker listener. Safe to cancel.
pub(crate) async fn connect(node: &Node, to: NodeId) -> Result<Link, Trouble> {
    let view = node.view();
    let listener = &view.settings.inter_broker_listener_name;
    let endpoint = view.image.broker(to).and_then(|broker| broker.endpoints.get(listener));
    let endpoint = endpoint.ok_or_else(|| Trouble::NoListener(listener.clone()))?;
    let open = Link::open(&node.host, (&endpoint.host, endpoint.port), view.image.cluster_id());
    within(view.settings.replica_socket_timeout, open).await
}

pub(crate) async fn within<T>(
    patience: Duration,
    work: impl Future<Output = Result<T, LinkError>>,
) -> Result<T, Trouble> {
    Ok(timeout(patience, work).await.map_err(|_| Trouble::Silent)??)
}
