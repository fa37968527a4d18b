//! Runs a group coordinator for each partition of `__consumer_offsets` on this node.

mod shard;

use std::sync::Arc;

use klamm_cluster::group::{Caller, GroupRequest, GroupResponse};
use klamm_cluster::transaction::{Generation, Producer};
use klamm_protocol::record::Marker;
use klamm_protocol::{ErrorCode, LeaderEpoch, PartitionIndex};
use tokio::sync::oneshot;

use self::shard::GroupShard;
use crate::coordinator::{Queue, Shards};
use crate::node::Node;
use crate::partition::{Clearance, Written};
use crate::view::View;

/// Something on its way to a coordinator.
pub(crate) enum Asked {
    Request(Question),
    /// Offsets for a transaction. If they would begin it in this partition, `unverified` is told in
    /// place of an answer.
    InTransaction {
        question: Question,
        producer: Producer,
        cleared: Option<Clearance>,
        unverified: oneshot::Sender<Clearance>,
    },
    Marker {
        marker: Marker,
        generation: Generation,
        believed: Option<LeaderEpoch>,
        answer: oneshot::Sender<Result<Written, ErrorCode>>,
    },
}

pub(crate) struct Question {
    caller: Caller,
    request: GroupRequest,
    answer: oneshot::Sender<GroupResponse>,
}

impl Question {
    /// The future gives the answer.
    fn new(
        caller: Caller,
        request: GroupRequest,
    ) -> (Question, impl Future<Output = GroupResponse>) {
        // A coordinator that fails drops every request that it has not answered.
        let dropped = request.refuse(caller.version, ErrorCode::COORDINATOR_NOT_AVAILABLE);
        let (answer, answered) = oneshot::channel();
        (Question { caller, request, answer }, async { answered.await.unwrap_or(dropped) })
    }

    fn refuse(self, code: ErrorCode) {
        drop(self.answer.send(self.request.refuse(self.caller.version, code)));
    }
}

impl Asked {
    fn refuse(self, code: ErrorCode) {
        match self {
            Asked::Request(question) | Asked::InTransaction { question, .. } => {
                question.refuse(code)
            }
            Asked::Marker { answer, .. } => _ = answer.send(Err(ErrorCode::NOT_LEADER_OR_FOLLOWER)),
        }
    }
}

/// If a call is cancelled, it may still take effect.
#[derive(Debug, Default)]
pub(crate) struct Groups(Shards<GroupShard>);

impl Groups {
    pub(crate) fn follow(&self, node: &Arc<Node>, view: &View) {
        self.0.follow(node, view);
    }

    /// Puts a request to its group's coordinator.
    pub(crate) async fn ask(&self, caller: Caller, request: GroupRequest) -> GroupResponse {
        let queue = self.queue_for(&request);
        let (question, answer) = Question::new(caller, request);
        send(queue, Asked::Request(question)).await;
        answer.await
    }

    /// Puts a request to every coordinator on this node.
    pub(crate) async fn ask_all(
        &self,
        caller: Caller,
        request: GroupRequest,
    ) -> Vec<GroupResponse> {
        let mut answers = Vec::new();
        for queue in self.0.all() {
            let (question, answer) = Question::new(caller.clone(), request.clone());
            send(Some(queue), Asked::Request(question)).await;
            answers.push(answer.await);
        }
        answers
    }

    /// Commits offsets in `producer`'s transaction. Given a clearance in place of an answer, the
    /// caller must ask the transaction's coordinator about the group's partition, and come back.
    pub(crate) async fn ask_in_transaction(
        &self,
        caller: Caller,
        request: GroupRequest,
        producer: Producer,
        cleared: Option<Clearance>,
    ) -> Result<GroupResponse, Clearance> {
        let queue = self.queue_for(&request);
        let (question, answer) = Question::new(caller, request);
        let (unverified, told) = oneshot::channel();
        send(queue, Asked::InTransaction { question, producer, cleared, unverified }).await;
        match told.await {
            Ok(clearance) => Err(clearance),
            Err(_) => Ok(answer.await),
        }
    }

    /// Appends a marker to a partition of the offsets topic, and settles the offsets before it.
    pub(crate) async fn append_marker(
        &self,
        index: PartitionIndex,
        marker: Marker,
        generation: Generation,
        believed: Option<LeaderEpoch>,
    ) -> Result<Written, ErrorCode> {
        let (answer, answered) = oneshot::channel();
        send(self.0.at(index), Asked::Marker { marker, generation, believed, answer }).await;
        answered.await.unwrap_or(Err(ErrorCode::NOT_LEADER_OR_FOLLOWER))
    }

    fn queue_for(&self, request: &GroupRequest) -> Option<Queue<GroupShard>> {
        self.0.of(request.group_id()?)
    }
}

async fn send(queue: Option<Queue<GroupShard>>, asked: Asked) {
    match queue {
        Some(queue) => drop(queue.send(asked).await),
        None => asked.refuse(ErrorCode::NOT_COORDINATOR),
    }
}
