//! The limits on connections: in all, and from one address.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use klamm_cluster::settings::BrokerSettings;
use tokio::sync::watch;

use super::Peer;

/// Of the sockets, a sixteenth up to this many are for the inter-broker listener alone.
const MAX_KEPT_FOR_BROKERS: usize = 1024;

#[derive(Debug, Default)]
struct Open {
    peers: BTreeMap<u64, Arc<Peer>>,
    by_address: BTreeMap<IpAddr, usize>,
    next_id: u64,
}

/// The open connections of all listeners.
#[derive(Clone, Debug)]
pub(crate) struct Admission {
    open: watch::Sender<Open>,
    /// Keeps enough file descriptors for the logs, whatever `max.connections` says.
    max_sockets: usize,
}

/// One connection's place. Dropping it makes room for another.
pub(super) struct Seat {
    open: watch::Sender<Open>,
    id: u64,
}

impl Admission {
    pub(crate) fn new(max_sockets: usize) -> Admission {
        Admission { open: watch::Sender::default(), max_sockets }
    }

    /// How many connections may be open in all, for a client to get one more.
    pub(crate) fn client_limit(&self, settings: &BrokerSettings) -> usize {
        let has_several = settings.client_listeners.len() > 1;
        let kept = if has_several { (self.max_sockets / 16).min(MAX_KEPT_FOR_BROKERS) } else { 0 };
        settings.max_connections.unwrap_or(usize::MAX).min(self.max_sockets - kept)
    }

    /// Where brokers have a listener of their own, a crowd of clients cannot keep them out.
    pub(super) fn limit(&self, settings: &BrokerSettings, listener: &str) -> usize {
        match settings.client_listeners.len() > 1 && listener == settings.inter_broker_listener_name
        {
            true => self.max_sockets,
            false => self.client_limit(settings),
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.open.borrow().peers.len()
    }

    /// Waits until fewer than `count` connections are open.
    pub(super) async fn below(&self, count: usize) {
        let _ = self.open.subscribe().wait_for(|open| open.peers.len() < count).await;
    }

    /// Gives the peer a seat, unless its address has all that it may.
    pub(super) fn admit(&self, peer: &Arc<Peer>, limit: usize) -> Option<Seat> {
        let address = peer.address.ip();
        let mut seat = None;
        self.open.send_if_modified(|open| {
            if open.by_address.get(&address).copied().unwrap_or(0) < limit {
                *open.by_address.entry(address).or_default() += 1;
                open.next_id += 1;
                open.peers.insert(open.next_id, peer.clone());
                seat = Some(Seat { open: self.open.clone(), id: open.next_id });
            }
            false
        });
        seat
    }

    /// Tells every connection to finish what it has received.
    pub(super) fn end_all(&self) {
        self.open.borrow().peers.values().for_each(|peer| peer.end());
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.open.send_modify(|open| {
            let address = open.peers.remove(&self.id).expect("a seat is taken").address.ip();
            let count = open.by_address.get_mut(&address).expect("its address is counted");
            *count -= 1;
            if *count == 0 {
                open.by_address.remove(&address);
            }
        });
    }
}
