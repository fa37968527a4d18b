//! Taking connections, and letting them finish when the node stops.

use std::sync::Arc;
use std::time::Duration;

use klamm_net::Listener;
use klamm_node::{LogThrottle, Tasks};
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::admission::Admission;
use super::budget::Budget;
use super::connection::{Connection, Timeouts};
use super::inbox::Inbox;
use super::login::admit;
use super::overrides::Overrides;
use super::{Dismissal, Peer};
use crate::node::Node;

/// The pause after a failed accept, which usually means that file descriptors have run out.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);
/// How long a full listener waits for a connection to end, before it turns newcomers away.
const WAIT_FOR_SEAT: Duration = Duration::from_millis(250);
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
    pub(crate) fn new(node: &Node) -> Server {
        Server {
            acceptors: Tasks::new(Handle::current()),
            admission: node.admission.clone(),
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
    let dismissed = |why| node.meters.iter().for_each(|meters| meters.dismissed(why));
    let mut full_since = None;
    let mut overrides = Overrides::new();
    overrides.follow(&node.view().settings.max_connections_per_ip_overrides);
    loop {
        let (socket, address) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                TROUBLE.warn(format_args!("listener {name} cannot accept a connection: {error}"));
                sleep(ACCEPT_BACKOFF).await;
                continue;
            }
        };
        let settings = node.view().settings.clone();
        let limit = admission.limit(&settings, &name);
        if admission.count() >= limit {
            let deadline = *full_since.get_or_insert_with(Instant::now) + WAIT_FOR_SEAT;
            if timeout_at(deadline, admission.below(limit)).await.is_err() {
                dismissed(Dismissal::MaxConnections);
                TROUBLE.warn(format_args!(
                    "refused {address}: {limit} connections are open, which is all that \
                     max.connections and the limit on file descriptors allow"
                ));
                continue;
            }
        }
        full_since = None;
        let peer = Arc::new(Peer::new(address, name.clone()));
        overrides.follow(&settings.max_connections_per_ip_overrides);
        let limit = overrides.of(address.ip()).await.or(settings.max_connections_per_ip);
        let Some(seat) = admission.admit(&peer, limit.unwrap_or(usize::MAX)) else {
            dismissed(Dismissal::MaxConnectionsPerIp);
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
