//! What the group and transaction coordinators have in common. Each partition of their topic that has
//! a replica here has a *shard*: a task that loads the partition whenever this node leads it, and then
//! decides, appends, and replies once the append is committed.

mod journal;
mod life;
mod load;

use std::convert::Infallible;
use std::sync::Arc;

use klamm_cluster::group::partition_for;
use klamm_cluster::metadata::Image;
use klamm_protocol::record::Batch;
use klamm_protocol::{ErrorCode, NodeId, PartitionIndex, Uuid};
use parking_lot::RwLock;
use tokio::sync::mpsc;

pub(crate) use self::journal::Journal;
pub(crate) use self::life::Tenure;
use crate::node::Node;
use crate::view::View;

/// The most requests whose records share an append.
pub(crate) const MAX_REQUESTS_PER_APPEND: usize = 64;

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// One kind of coordinator, for as long as it leads a partition in one epoch.
pub(crate) trait Shard: Sized + Send + 'static {
    const TOPIC: &str;
    /// A request, with the way back for its answer. One that is dropped counts as unanswered.
    type Asked: Send + 'static;

    fn refuse(asked: Self::Asked, code: ErrorCode);

    /// One that knows nothing yet.
    fn new(tenure: Tenure) -> Self;

    /// Applies a stored batch. `scratch` is for decompressing it.
    fn replay(&mut self, batch: &Batch<'_>, scratch: &mut Vec<u8>) -> Result<(), BoxError>;

    /// Serves until it may be ahead of its log, or the partition is no longer ours. Says why.
    fn serve(
        self,
        requests: &mut mpsc::Receiver<Self::Asked>,
    ) -> impl Future<Output = Result<Infallible, ErrorCode>> + Send;
}

/// The broker that coordinates a group or a transactional id, whose records are in `topic`.
pub(crate) fn leader_for(image: &Image, topic: &str, key: &str) -> Option<NodeId> {
    let topic = image.topic(topic)?;
    topic.partition(partition_for(key, topic.partitions.len()))?.leader
}

/// The way to one shard. Its task ends when the last of these is dropped.
pub(crate) type Queue<S> = mpsc::Sender<<S as Shard>::Asked>;

/// This node's shards of one kind.
pub(crate) struct Shards<S: Shard>(RwLock<Queues<S>>);

/// The topic's id, and a place for each of its partitions.
type Queues<S> = (Option<Uuid>, Vec<Option<Queue<S>>>);

impl<S: Shard> Shards<S> {
    /// Starts a shard for each new partition of the topic, and ends those that have gone.
    pub(crate) fn follow(&self, node: &Arc<Node>, view: &View) {
        let topic = view.topic(S::TOPIC).ok();
        let (topic_id, queues) = &mut *self.0.write();
        let current_id = topic.map(|topic| topic.metadata.id);
        if *topic_id != current_id {
            (*topic_id, *queues) = (current_id, Vec::new());
        }
        let Some(topic) = topic else { return };
        queues.resize(topic.partitions.len(), None);
        for (queue, partition) in queues.iter_mut().zip(&topic.partitions) {
            queue.take_if(|_| partition.is_none());
            if let (None, Some(partition)) = (&queue, partition) {
                let (sender, requests) = mpsc::channel(view.settings.queued_max_requests);
                node.tasks.spawn(life::run::<S>(node.clone(), partition.clone(), requests));
                *queue = Some(sender);
            }
        }
    }

    /// The shard of a group or a transactional id.
    pub(crate) fn of(&self, key: &str) -> Option<Queue<S>> {
        let queues = &self.0.read().1;
        queues.first()?;
        queues[partition_for(key, queues.len()).0 as usize].clone()
    }

    pub(crate) fn at(&self, index: PartitionIndex) -> Option<Queue<S>> {
        self.0.read().1.get(index.0 as usize)?.clone()
    }

    pub(crate) fn all(&self) -> Vec<Queue<S>> {
        self.0.read().1.iter().flatten().cloned().collect()
    }
}

impl<S: Shard> Default for Shards<S> {
    fn default() -> Shards<S> {
        Shards(RwLock::default())
    }
}

impl<S: Shard> std::fmt::Debug for Shards<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Shards").field(&S::TOPIC).finish()
    }
}
