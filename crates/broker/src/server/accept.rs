//! Taking connections, and letting them finish when the node stops.

use std::sync::Arc;
use std::time::Duration;

use klamm_net::Listener;
use klamm_node::{LogThrottle, Tasks};
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};

use super::Peer;
use super::admission::{AddressLimits, Admission};
use super::budget::Budget;
use super::connection::{Connection, Timeouts};
use super::inbox::Inbox;
use super::login::admit;
use crate::node::Node;

/// The pause after a failed accept, which usually means that file descriptors have run out.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);
/// How long connections get to send their last replies when the node stops.
const DRAIN_TIME: Duration = Duration::from_secs(2);

/// A node's listeners and connections.
#[derive(Debug)]
pub(crate) struct Server {
    acceptors: Tasks,
    admission: Admission,
    budget: Arc<Budget>,
}

impl Server {
    pub(crate) fn new(node: &Node, max_sockets: usize) -> Server {
        Server {
            acceptors: Tasks::new(Handle::current()),
            admission: Admission::new(max_sockets),
            budget: Budget::new(node.view().settings.queued_max_request_bytes),
        }
    }

    pub(crate) fn serve(&self, node: Arc<Node>, name: &str, listener: Box<dyn Listener>) {
        let (admission, budget) = (self.admission.clone(), self.budget.clone());
        self.acceptors.spawn(accept(node, name.into(), listener, admission, budget));
    }

    /// Closes the listeners, and gives the connections a moment to serve what they have received.
    pub(crate) async fn drain(&self) {
        self.acceptors.stop().await;
        self.admission.end_all();
        let _ = timeout(DRAIN_TIME, self.admission.below(1)).await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.acceptors.stop());
    }
}

async fn accept(
    node: Arc<Node>,
    name: Arc<str>,
    mut listener: Box<dyn Listener>,
    admission: Admission,
    budget: Arc<Budget>,
) {
    static TROUBLE: LogThrottle = LogThrottle::new();
    let mut views = node.views();
    let mut address_limits = AddressLimits::default();
    loop {
        let (socket, address) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                TROUBLE.warn(format_args!("listener {name} cannot accept a connection: {error}"));
                sleep(ACCEPT_BACKOFF).await;
                continue;
            }
        };
        // As in Kafka, a connection past the limit waits for a place. The limit can be changed.
        let settings = loop {
            let settings = views.borrow_and_update().settings.clone();
            let limit = admission.limit(&settings);
            if admission.count() < limit {
                break settings;
            }
            TROUBLE.warn(format_args!(
                "new connections wait: {limit} are open, which is all that max.connections and \
                 the limit on file descriptors allow"
            ));
            tokio::select! {
                () = admission.below(limit) => {}
                _ = views.changed() => {}
            }
        };
        let peer = Arc::new(Peer::new(address, name.clone()));
        let limit = address_limits.of(address.ip(), &settings).await;
        let Some(seat) = admission.admit(&peer, limit) else {
            TROUBLE.warn(format_args!("refused {address}: max.connections.per.ip is reached"));
            continue;
        };
        let inbox = Inbox::new(budget.clone(), settings.socket_request_max_bytes);
        let timeouts =
            Timeouts { idle: settings.connections_max_idle, frame: settings.request_timeout };
        let (own_node, budget) = (node.clone(), budget.clone());
        node.tasks.spawn(async move {
            if let Some(socket) = admit(&own_node, &peer, &budget, socket).await {
                Connection::new(own_node, peer, socket, inbox, timeouts).run().await;
            }
            drop(seat);
        });
    }
}
