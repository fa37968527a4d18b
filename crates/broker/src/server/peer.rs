use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Notify;

/// The other end of a connection, as its requests' handlers see it.
#[derive(Debug)]
pub(crate) struct Peer {
    pub(crate) address: SocketAddr,
    /// The name of the listener that accepted it.
    pub(crate) listener: Arc<str>,
    ending: AtomicBool,
    ended: Notify,
}

impl Peer {
    pub(super) fn new(address: SocketAddr, listener: Arc<str>) -> Peer {
        Peer { address, listener, ending: AtomicBool::new(false), ended: Notify::new() }
    }

    /// Says that no more requests will be read. Those already received are still served.
    pub(super) fn end(&self) {
        self.ending.store(true, Ordering::SeqCst);
        self.ended.notify_waiters();
    }

    pub(super) fn is_ending(&self) -> bool {
        self.ending.load(Ordering::SeqCst)
    }

    /// Completes once the peer has closed or the node is stopping: a long wait should then end.
    pub(crate) async fn ending(&self) {
        let ended = self.ended.notified();
        if !self.is_ending() {
            ended.await;
        }
    }
}
