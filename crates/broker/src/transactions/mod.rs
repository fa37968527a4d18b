//! Runs a transaction coordinator for each partition of `__transaction_state` on this node, and carries
//! what passes between coordinators and the leaders of partitions.
//!
//! | Part | Does |
//! |---|---|
//! | `shard` | Decides, for the ids of one partition |
//! | `enlist` | Asks a coordinator, before a transaction's first write to a partition |
//! | `markers` | Takes a decided ending to every partition of its transaction |
//! | `courier` | Carries those two kinds of request to another broker |

mod courier;
mod enlist;
mod markers;
mod messages;
mod shard;

use std::sync::Arc;

use klamm_cluster::transaction::{Ask, Filter, Response};
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::list_transactions::TransactionState;
use tokio::sync::oneshot;

use self::courier::Couriers;
pub(crate) use self::enlist::{Claim, enlist, enlist_here};
pub(crate) use self::markers::{mark, mark_for_peer};
pub(crate) use self::messages::{Enlist, Mark};
use self::shard::TransactionShard;
use crate::coordinator::Shards;
use crate::node::Node;
use crate::view::View;

/// A request on its way to a coordinator.
pub(crate) enum Asked {
    About(String, Ask, oneshot::Sender<Response>),
    List(Arc<Filter>, oneshot::Sender<Result<Vec<TransactionState>, ErrorCode>>),
}

/// If a call is cancelled, it may still take effect.
#[derive(Debug, Default)]
pub(crate) struct Transactions {
    shards: Shards<TransactionShard>,
    /// Apart from the markers' links, since an enlistment may be waiting for a marker.
    enlistments: Couriers<Enlist>,
    markers: Couriers<Mark>,
    senders: markers::Senders,
}

impl Transactions {
    pub(crate) fn follow(&self, node: &Arc<Node>, view: &View) {
        self.shards.follow(node, view);
    }

    /// Puts a request to the coordinator of `id`, which must be on this node.
    pub(crate) async fn ask(&self, id: String, ask: Ask) -> Response {
        self.start(id, ask).await.await
    }

    /// As [`ask`](Self::ask), in two steps. After the first, no later request can overtake it.
    async fn start(&self, id: String, ask: Ask) -> impl Future<Output = Response> + use<> {
        let (answer, answered) = oneshot::channel();
        match self.shards.of(&id) {
            _ if id.is_empty() => drop(answer.send(Err(ErrorCode::INVALID_REQUEST))),
            None => drop(answer.send(Err(ErrorCode::NOT_COORDINATOR))),
            Some(queue) => drop(queue.send(Asked::About(id, ask, answer)).await),
        }
        // A coordinator that fails drops every request that it has not answered.
        async { answered.await.unwrap_or(Err(ErrorCode::COORDINATOR_NOT_AVAILABLE)) }
    }

    /// The ids that this node coordinates.
    pub(crate) async fn list(&self, filter: Filter) -> Result<Vec<TransactionState>, ErrorCode> {
        let (filter, mut all) = (Arc::new(filter), Vec::new());
        for queue in self.shards.all() {
            let (answer, answered) = oneshot::channel();
            drop(queue.send(Asked::List(filter.clone(), answer)).await);
            match answered.await.unwrap_or(Err(ErrorCode::COORDINATOR_NOT_AVAILABLE)) {
                Err(ErrorCode::NOT_COORDINATOR) => {}
                listed => all.extend(listed?),
            }
        }
        Ok(all)
    }
}
