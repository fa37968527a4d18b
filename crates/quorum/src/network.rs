//! Raft's messages, on their way out.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use klamm_cluster::metadata::Image;
use klamm_node::LogThrottle;
use klamm_node::link::NodeMessage;
use klamm_protocol::ErrorCode;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{RaftNetworkFactory, RaftNetworkV2};
use tokio::time::Instant;

use super::change::{self, Change};
use super::links::CallError;
use super::messages::{Append, Canvass, HandOver, Install, PART_BYTES, Route, SnapshotPart};
use super::node::Node;
use super::store::Store;
use super::stored::Address;
use super::types::{Snapshot, Types, Vote, Voter};
use super::watchdog::Pulse;

/// A message gets a second more for each this many bytes, to be sent and stored.
const SLOWEST_BYTES_PER_SECOND: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Peers {
    pub node: Arc<Node>,
    pub store: Store,
    pub pulse: Arc<Pulse>,
}

pub(super) struct Peer {
    peers: Peers,
    target: Voter,
    /// What the membership said when Raft asked for this peer. It may have moved since.
    address: Address,
}

type Reply<T> = Result<T, RPCError<Types>>;

fn unreachable(cause: impl ToString) -> Unreachable<Types> {
    Unreachable::new(&io::Error::other(cause.to_string()))
}

impl RaftNetworkFactory<Types> for Peers {
    type Network = Peer;

    async fn new_client(&mut self, target: Voter, address: &Address) -> Peer {
        Peer { peers: self.clone(), target, address: address.clone() }
    }
}

impl Peer {
    fn route(&self) -> Route {
        Route { target: self.target, era: self.peers.node.identity().era }
    }

    fn address(&self) -> Address {
        let known = self.peers.node.addresses.lock().of(self.target);
        known.unwrap_or_else(|| self.address.clone())
    }

    fn timeout(&self, bytes: usize) -> Duration {
        let extra = Duration::from_secs((bytes / SLOWEST_BYTES_PER_SECOND) as u64);
        self.peers.node.settings.quorum_request_timeout + extra
    }

    async fn call<M: NodeMessage + Sync>(&self, message: M, bytes: usize) -> Reply<M::Reply> {
        let address = self.address();
        self.peers.node.call(&address, &message, self.timeout(bytes)).await.map_err(|error| {
            use ErrorCode as Code;
            if let CallError::Refused(refusal) = &error
                && [Code::INCONSISTENT_CLUSTER_ID, Code::INCONSISTENT_VOTER_SET]
                    .contains(&refusal.code)
            {
                static WARNINGS: LogThrottle = LogThrottle::new();
                WARNINGS.warn(format_args!("the controller at {address} refuses: {error}"));
            }
            unreachable(error).into()
        })
    }

    async fn canvass(
        &self,
        ask: VoteRequest<Types>,
        is_pre_vote: bool,
    ) -> Reply<VoteResponse<Types>> {
        let (route, vote, last) = (self.route(), ask.vote.into(), ask.last_log_id.map(Into::into));
        let is_handover = ask.leadership_transfer;
        let ballot = self.call(Canvass { route, vote, last, is_pre_vote, is_handover }, 0).await?;
        let (vote, last_log_id) = (ballot.vote.into(), ballot.last.map(Into::into));
        Ok(VoteResponse { vote, vote_granted: ballot.is_granted, last_log_id })
    }

    async fn send_snapshot(&self, vote: Vote, snapshot: Snapshot) -> Result<Vote, CallError> {
        let (node, address, offset) =
            (&self.peers.node, self.address(), snapshot.snapshot.offset());
        let deadline = |bytes| Instant::now() + self.timeout(bytes);
        // The link comes first, or a voter that is down would cost an encoding at each attempt.
        let mut line = node.links.line(&address, node.identity().cluster_id, deadline(0)).await?;
        let install = |part| Install { route: self.route(), vote: vote.into(), part };
        line.call(&install(SnapshotPart::default()), deadline(0)).await?;
        let whole = node.host.blocking(|| change::encode(&[Change::Snapshot(snapshot)])).await;
        for start in (0..whole.len()).step_by(PART_BYTES) {
            let end = whole.len().min(start + PART_BYTES);
            let (bytes, is_last) = (whole.slice(start..end), end == whole.len());
            let part = SnapshotPart { offset, position: start as i32, bytes, is_last };
            let allowed = deadline(if is_last { whole.len() } else { 0 });
            if let Some(vote) = line.call(&install(part), allowed).await?.vote {
                return Ok(vote.into());
            }
        }
        Err(CallError::Unanswered("it has not installed the snapshot".into()))
    }
}

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = Arc<Image>;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Reply<AppendEntriesResponse<Types>> {
        let entries: Vec<Change> = request.entries.into_iter().map(Change::Entry).collect();
        let append = Append {
            route: self.route(),
            vote: request.vote.into(),
            previous: request.prev_log_id.map(Into::into),
            committed: request.leader_commit.map(Into::into),
            entries: change::encode(&entries),
        };
        let bytes = append.entries.len();
        let appended = self.call(append, bytes).await?;
        Ok(match appended.higher_vote {
            Some(vote) => AppendEntriesResponse::HigherVote(vote.into()),
            None if appended.conflicts => AppendEntriesResponse::Conflict,
            None => AppendEntriesResponse::Success,
        })
    }

    async fn vote(&mut self, ask: VoteRequest<Types>, _: RPCOption) -> Reply<VoteResponse<Types>> {
        self.canvass(ask, false).await
    }

    async fn pre_vote(
        &mut self,
        ask: VoteRequest<Types>,
        _: RPCOption,
    ) -> Reply<VoteResponse<Types>> {
        let Peers { node, store, pulse } = &self.peers;
        if pulse.was_stalled() {
            return Err(unreachable("the leader's silence may be this node's own").into());
        }
        if node.is_stopping() || store.is_stuck(node.election_timeout()) {
            return Err(unreachable("this node is not fit to lead").into());
        }
        self.canvass(ask, true).await
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            biased;
            closed = cancel => Err(closed.into()),
            sent = self.send_snapshot(vote, snapshot) => {
                Ok(SnapshotResponse::new(sent.map_err(unreachable)?))
            }
        }
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Reply<TransferLeaderResponse<Types>> {
        let successor = *request.to_node_id();
        let (vote, last) = ((*request.from_leader()).into(), request.last_log_id().copied());
        let message = HandOver { route: self.route(), vote, successor, last: last.map(Into::into) };
        if self.call(message, 0).await.is_ok_and(|reply| reply.is_accepted) {
            return Ok(Ok(()));
        }
        if successor == self.target {
            self.peers.node.handover_failed.notify_waiters();
        }
        Err(unreachable("it does not take the lead").into())
    }
}
