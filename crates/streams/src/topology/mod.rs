//! The graph of operators, as it is built and as it is divided into tasks.

mod blueprint;
mod describe;
mod graph;
mod partitions;

use std::cell::RefCell;
use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub(crate) use blueprint::Blueprint;
pub(crate) use graph::{Graph, Node, NodeId, Role, StoreId, TopicId, TopicKind, check_name};
pub(crate) use partitions::partition_counts;

/// What an application does with its records: where they come from, what becomes of them, and
/// where they go. Start with [`stream`](Self::stream) or [`table`](Self::table).
///
/// Building never fails. The first mistake, such as a name used twice, is reported when the
/// topology is started. It prints as text.
pub struct Topology {
    pub(crate) graph: RefCell<Graph>,
}

impl Topology {
    /// One that does nothing yet.
    pub fn new() -> Topology {
        static MADE: AtomicU32 = AtomicU32::new(0);
        Topology { graph: RefCell::new(Graph::new(MADE.fetch_add(1, Relaxed))) }
    }
}

impl Default for Topology {
    fn default() -> Topology {
        Topology::new()
    }
}

impl fmt::Display for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        describe::write(&self.graph.borrow(), f)
    }
}

impl fmt::Debug for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
