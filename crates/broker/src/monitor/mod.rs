//! What a node tells over HTTP: its metrics, and whether it is alive and ready.
//!
//! `meters` count as requests pass, and exist only if `http.listener` is set. All else is worked
//! out when it is asked for: the `scrape` looks at the node, and finds the consumers' `lag`.

mod http;
mod lag;
mod meters;
mod scrape;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};

use klamm_net::Listener;
use klamm_node::{Host, Tasks};
use tokio::runtime::Handle;

pub(crate) use lag::Watermarks;
pub(crate) use meters::{Meters, TopicTraffic};

use self::scrape::Scraper;
use crate::node::Node;

/// The HTTP server, which runs from before the node has joined its cluster until this is dropped.
#[derive(Debug)]
pub(crate) struct Monitor {
    pub(crate) address: SocketAddr,
    watched: Arc<Watched>,
    tasks: Tasks,
}

#[derive(Debug)]
struct Watched {
    /// Weak, so that the node lets go of its directories the moment that it is dropped.
    node: OnceLock<Weak<Node>>,
    is_stopping: AtomicBool,
    scraper: tokio::sync::Mutex<Scraper>,
}

impl Monitor {
    pub(crate) fn start(listener: Box<dyn Listener>, host: &Host) -> Monitor {
        let (address, tasks) = (listener.address(), Tasks::new(Handle::current()));
        let (node, is_stopping) = Default::default();
        let watched = Arc::new(Watched { node, is_stopping, scraper: Scraper::new(host).into() });
        tasks.spawn(http::serve(listener, watched.clone()));
        Monitor { address, watched, tasks }
    }

    /// Says that the node has started.
    pub(crate) fn watch(&self, node: &Arc<Node>) {
        self.watched.node.get_or_init(|| Arc::downgrade(node));
    }

    pub(crate) fn set_stopping(&self) {
        self.watched.is_stopping.store(true, SeqCst);
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        drop(self.tasks.stop());
    }
}

impl Watched {
    fn node(&self) -> Option<Arc<Node>> {
        self.node.get()?.upgrade()
    }

    /// A node that is starting, or waits for others, is healthy: a restart would not help it.
    fn health(&self) -> Result<(), &'static str> {
        let has_failed = self.node().is_some_and(|node| node.failure.borrow().is_some());
        if has_failed { Err("failed") } else { Ok(()) }
    }

    /// A broker stays ready while the quorum is down, since it still serves its partitions.
    fn readiness(&self) -> Result<(), &'static str> {
        self.health()?;
        if self.is_stopping.load(SeqCst) {
            return Err("stopping");
        }
        let node = self.node().ok_or("starting")?;
        match node.epoch.get() {
            Some(&epoch) if !node.view().image.is_live_in(node.id, epoch) => Err("fenced"),
            None if node.quorum.controller().is_none() => Err("no active controller"),
            _ => Ok(()),
        }
    }
}
