use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::Duration;

use klamm_security::server::Session;
use tokio::sync::{Mutex, Notify};

use crate::replication::Feed;

/// The other end of a connection, as its requests' handlers see it.
#[derive(Debug)]
pub(crate) struct Peer {
    pub(crate) address: SocketAddr,
    /// The name of the listener that accepted it.
    pub(crate) listener: Arc<str>,
    principal: parking_lot::Mutex<Arc<str>>,
    /// Only if its login expires.
    pub(super) session: OnceLock<Box<Mutex<Session>>>,
    ending: AtomicBool,
    ended: Notify,
    has_more: AtomicBool,
    pause_ms: AtomicU32,
    /// Only a follower has one.
    feed: OnceLock<Box<Mutex<Feed>>>,
}

impl Peer {
    pub(super) fn new(address: SocketAddr, listener: Arc<str>) -> Peer {
        let (ending, ended, has_more, pause_ms, feed) = Default::default();
        let principal = parking_lot::Mutex::new("User:ANONYMOUS".into());
        Peer {
            address,
            listener,
            principal,
            session: OnceLock::new(),
            ending,
            ended,
            has_more,
            pause_ms,
            feed,
        }
    }

    /// Whom it has proved to be, such as `User:alice`.
    pub(crate) fn principal(&self) -> Arc<str> {
        self.principal.lock().clone()
    }

    pub(super) fn set_principal(&self, principal: Arc<str>) {
        *self.principal.lock() = principal;
    }

    pub(crate) fn feed(&self) -> &Mutex<Feed> {
        self.feed.get_or_init(Box::default)
    }

    pub(super) fn set_has_more(&self, has_more: bool) {
        self.has_more.store(has_more, Ordering::Relaxed);
    }

    /// Completes once the peer has begun another request. Only for the handler that holds up the
    /// connection, which is polled after every read and so needs no waking.
    pub(crate) async fn has_more(&self) {
        let has_more = || self.has_more.load(Ordering::Relaxed);
        poll_fn(|_| if has_more() { Poll::Ready(()) } else { Poll::Pending }).await;
    }

    /// Has the connection start no request for this long after the present one.
    pub(crate) fn ask_pause(&self, millis: u32) {
        self.pause_ms.store(millis, Ordering::Relaxed);
    }

    pub(super) fn take_pause(&self) -> Option<Duration> {
        (self.pause_ms.load(Ordering::Relaxed) > 0)
            .then(|| Duration::from_millis(self.pause_ms.swap(0, Ordering::Relaxed).into()))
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
