//! Who a peer is: its login before anything is served, and any that renew it.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use klamm_net::{BoxFuture, Socket};
use klamm_node::LogThrottle;
use klamm_protocol::Uuid;
use klamm_security::sasl::scram::{Credential, Hash};
use klamm_security::server::{Backend, Step};
use tokio::sync::Mutex;

use super::budget::{Budget, Charge};
use super::{Dismissal, Frame, Peer, Reply};
use crate::handlers::{self, Fault, Outcome};
use crate::node::Node;

static REFUSALS: LogThrottle = LogThrottle::new();

struct Doorway<'a> {
    node: &'a Arc<Node>,
    peer: &'a Arc<Peer>,
    /// None after the first login, when ApiVersions is served like any request.
    budget: Option<&'a Arc<Budget>>,
}

/// Takes a connection through its listener's TLS and SASL, if that has any.
pub(super) async fn admit(
    node: &Arc<Node>,
    peer: &Arc<Peer>,
    budget: &Arc<Budget>,
    socket: Box<dyn Socket>,
) -> Option<Box<dyn Socket>> {
    let Some(acceptor) = node.security.acceptor(&peer.listener) else { return Some(socket) };
    let doorway = Doorway { node, peer, budget: Some(budget) };
    let admitted = tokio::select! {
        biased;
        () = peer.ending() => return None,
        // Boxed, or every connection's task would have room for a TLS handshake.
        admitted = Box::pin(acceptor.admit(socket, &doorway)) => admitted,
    };
    let admitted = admitted.map_err(|why| why.map(|why| refused(node, peer, &why))).ok()?;
    if let Some(principal) = admitted.principal {
        peer.set_principal(principal);
    }
    if let Some(session) = admitted.session {
        peer.session.get_or_init(|| Box::new(Mutex::new(session)));
    }
    Some(admitted.socket)
}

/// Handles a frame that renews a login, or that comes after the login has expired.
pub(crate) fn intercept(
    node: &Arc<Node>,
    peer: &Arc<Peer>,
    frame: &Bytes,
) -> Option<BoxFuture<'static, Result<Outcome, Fault>>> {
    // Requests take effect one at a time, so nobody holds the lock.
    if peer.session.get()?.try_lock().is_ok_and(|session| !session.claims(frame)) {
        return None;
    }
    let (node, peer, frame) = (node.clone(), peer.clone(), frame.clone());
    Some(Box::pin(async move {
        let mut session = peer.session.get().expect("it claimed the frame").lock().await;
        let doorway = Doorway { node: &node, peer: &peer, budget: None };
        match session.take(frame, &doorway).await {
            Step { reply, refusal: Some(why) } if reply.is_empty() => Err(Fault::Login(why)),
            Step { reply, refusal } => {
                if let Some(why) = refusal {
                    refused(&node, &peer, &why);
                    peer.end();
                }
                Ok(Outcome::Now(Reply::from_frame(reply)))
            }
        }
    }))
}

fn refused(node: &Node, peer: &Peer, why: &str) {
    node.meters.iter().for_each(|meters| meters.dismissed(Dismissal::Authentication));
    REFUSALS.warn(format_args!("listener {} refused {}: {why}", peer.listener, peer.address));
}

impl Backend for Doorway<'_> {
    fn credential(&self, user: &str, hash: Hash) -> Option<Credential> {
        klamm_quorum::scram_credential(&self.node.view().image, user, hash)
    }

    fn any_credential(&self, hash: Hash) -> Option<Credential> {
        klamm_quorum::any_scram_credential(&self.node.view().image, hash)
    }

    fn cluster_id(&self) -> Uuid {
        self.node.view().image.cluster_id()
    }

    fn api_versions(&self, content: Bytes) -> BoxFuture<'_, Option<BytesMut>> {
        Box::pin(async {
            let frame = Frame { content, charge: Charge::new(self.budget?.clone()) };
            match handlers::start(self.node, self.peer, frame).ok()?.await {
                Ok(Outcome::Now(reply)) => Some(reply.into_frame()),
                _ => None,
            }
        })
    }
}
