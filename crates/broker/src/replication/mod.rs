//! Keeping the replicas of partitions alike.
//!
//! A `fetcher` on the follower and a `feed` on the leader share one connection for all the partitions
//! between two brokers. The follower *wants* a partition by saying where its log stands. The leader
//! remembers that until it has news, answers once, and then waits to be asked again. So a round
//! costs only as much as has changed, and a partition on a hung disk holds up no other.
//!
//! The `agenda` takes what comes of that, changes to in-sync sets above all, to the controller.

mod agenda;
mod feed;
mod fetcher;
mod messages;
mod rate;

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_protocol::NodeId;
use parking_lot::Mutex;

pub(crate) use self::agenda::{Agenda, attend};
pub(crate) use self::feed::Feed;
pub(crate) use self::messages::{Replicate, Wake};
use self::rate::RateLimit;
use crate::node::Node;
use crate::view::View;

#[derive(Debug, Default)]
pub(crate) struct Replication {
    pub(crate) agenda: Arc<Agenda>,
    /// The brokers that have a fetcher. One that has nothing to fetch is only a sleeping task.
    fetchers: Mutex<BTreeSet<NodeId>>,
    sending: RateLimit,
    copying: RateLimit,
}

impl Replication {
    /// Starts a fetcher for each broker that is new.
    pub(crate) fn follow(&self, node: &Arc<Node>, view: &View) {
        for broker in view.image.brokers().filter(|broker| broker.id != node.id) {
            if self.fetchers.lock().insert(broker.id) {
                node.tasks.spawn(fetcher::run(node.clone(), broker.id));
            }
        }
    }
}
