//! Runs a group coordinator for each partition of `__consumer_offsets` on this node.

mod load;
mod shard;
mod write;

use std::sync::Arc;

use klamm_cluster::group::{Caller, GroupRequest, GroupResponse, partition_for};
use klamm_cluster::metadata::CONSUMER_OFFSETS_TOPIC;
use klamm_protocol::{ErrorCode, Uuid};
use parking_lot::RwLock;
use tokio::sync::{mpsc, oneshot};

use crate::node::Node;
use crate::view::View;

/// A request on its way to a coordinator.
struct Asked {
    caller: Caller,
    request: GroupRequest,
    answer: oneshot::Sender<GroupResponse>,
}

impl Asked {
    fn refuse(self, code: ErrorCode) {
        drop(self.answer.send(self.request.refuse(self.caller.version, code)));
    }
}

#[derive(Debug, Default)]
pub(crate) struct Groups(RwLock<Shards>);

#[derive(Debug, Default)]
struct Shards {
    topic_id: Option<Uuid>,
    /// By partition. A shard's task ends when its queue is dropped.
    queues: Vec<Option<mpsc::Sender<Asked>>>,
}

impl Groups {
    /// Starts a shard for each new partition of the offsets topic, and ends those that have gone.
    pub(crate) fn follow(&self, node: &Arc<Node>, view: &View) {
        let topic = view.topic(CONSUMER_OFFSETS_TOPIC).ok();
        let topic_id = topic.map(|topic| topic.metadata.id);
        let mut shards = self.0.write();
        if shards.topic_id != topic_id {
            *shards = Shards { topic_id, queues: Vec::new() };
        }
        let Some(topic) = topic else { return };
        shards.queues.resize(topic.partitions.len(), None);
        for (queue, partition) in shards.queues.iter_mut().zip(&topic.partitions) {
            queue.take_if(|_| partition.is_none());
            if let (None, Some(partition)) = (&queue, partition) {
                let (sender, requests) = mpsc::channel(view.settings.queued_max_requests);
                node.tasks.spawn(shard::run(node.clone(), partition.clone(), requests));
                *queue = Some(sender);
            }
        }
    }

    /// Puts a request to its group's coordinator. If cancelled, it may still take effect.
    pub(crate) async fn ask(&self, caller: Caller, request: GroupRequest) -> GroupResponse {
        let queue = {
            let queues = &self.0.read().queues;
            let group = request.group_id().filter(|_| !queues.is_empty());
            group.and_then(|group| queues[partition_for(group, queues.len()).0 as usize].clone())
        };
        match queue {
            Some(queue) => ask(&queue, caller, request).await,
            None => request.refuse(caller.version, ErrorCode::NOT_COORDINATOR),
        }
    }

    /// Puts a request to every coordinator on this node.
    pub(crate) async fn ask_all(
        &self,
        caller: Caller,
        request: GroupRequest,
    ) -> Vec<GroupResponse> {
        let queues: Vec<_> = self.0.read().queues.iter().flatten().cloned().collect();
        let mut answers = Vec::with_capacity(queues.len());
        for queue in queues {
            answers.push(ask(&queue, caller.clone(), request.clone()).await);
        }
        answers
    }
}

async fn ask(queue: &mpsc::Sender<Asked>, caller: Caller, request: GroupRequest) -> GroupResponse {
    // A coordinator that fails drops every request that it has not answered.
    let dropped = request.refuse(caller.version, ErrorCode::COORDINATOR_NOT_AVAILABLE);
    let (answer, answered) = oneshot::channel();
    drop(queue.send(Asked { caller, request, answer }).await);
    answered.await.unwrap_or(dropped)
}
