//! This controller's Raft, and what can be read from it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::NodeId;
use openraft::async_runtime::WatchReceiver;
use openraft::errors::Fatal;
use openraft::impls::leader_id_adv::LeaderId;
use openraft::raft::VoteRequest;
use openraft::{Config, Raft, RaftMetrics, SnapshotPolicy, StepDownPolicy};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::QuorumError;
use super::feed::Feed;
use super::machine::Machine;
use super::network::Peers;
use super::node::Node;
use super::roster::Roster;
use super::store::Store;
use super::stored::StoredMember;
use super::types::{LogId, Membership, Types, Vote, Voter};
use super::watchdog::Pulse;

pub(super) struct Member {
    pub node: Arc<Node>,
    pub voter: Voter,
    pub raft: Raft<Types, Machine>,
    pub store: Store,
    pub feed: Arc<Feed>,
    pub pulse: Arc<Pulse>,
    pub roster: Roster,
    /// The leadership that it has offered to another, and when.
    pub resigned: Mutex<Option<(Vote, Instant)>>,
}

/// Whether there is nobody else, not even a learner.
pub(super) fn is_solitary(members: &Membership, own: Voter) -> bool {
    members.nodes().map(|(voter, _)| *voter).eq([own])
}

/// The voters, with their addresses as the log has them.
pub(super) fn voters_of(members: &Membership) -> Vec<StoredMember> {
    let address = |voter| members.get_node(&voter).cloned().unwrap_or_default();
    members.voter_ids().map(|voter| StoredMember { voter, address: address(voter) }).collect()
}

impl Member {
    pub(super) async fn start(node: Arc<Node>, store: Store) -> Result<Arc<Member>, QuorumError> {
        let voter = node.voter();
        let solitary = is_solitary(store.state().members().membership(), voter);
        let lease_ms = node.election_timeout().as_millis() as u64;
        let config = Config {
            // A follower stands for election after the lease and then one of these.
            election_timeout_min: lease_ms * 4 / 5,
            election_timeout_max: lease_ms,
            heartbeat_interval: lease_ms / 3,
            enable_pre_vote: Some(true),
            // The watchdog's to turn on.
            enable_tick: false,
            // Going on in the old term spares a start the writes of an election. Others may hold
            // entries of that term which this node's disk never got.
            enable_leader_restore: Some(solitary),
            // A voter may have been restored from a backup.
            allow_log_reversion: Some(true),
            removed_leader_step_down: StepDownPolicy::After(lease_ms / 15),
            backoff: "20ms 40ms ...250ms".into(),
            snapshot_policy: SnapshotPolicy::LogsSinceLast(1),
            max_in_snapshot_log_to_keep: 0,
            ..Config::default()
        };
        let config = Arc::new(config.validate().map_err(QuorumError::raft)?);
        let feed = Arc::new(Feed::new(node.images.clone()));
        let pulse = Arc::new(Pulse::new(node.election_timeout()));
        let machine = Machine::new(store.clone(), feed.clone());
        let peers = Peers { node: node.clone(), store: store.clone(), pulse: pulse.clone() };
        let raft = Raft::new(voter, config, peers, store.clone(), machine).await;
        let (raft, (roster, resigned)) = (raft.map_err(QuorumError::raft)?, Default::default());
        Ok(Arc::new(Member { node, voter, raft, store, feed, pulse, roster, resigned }))
    }

    /// `read` must not call back into this member.
    pub(super) fn metrics<T>(&self, read: impl FnOnce(&RaftMetrics<Types>) -> T) -> T {
        read(&self.raft.metrics().borrow_watched())
    }

    /// If Raft ends instead, the node stops and this waits for good.
    pub(super) async fn until(&self, reached: impl Fn(&RaftMetrics<Types>) -> bool + Send) {
        let mut metrics = self.raft.metrics();
        while !reached(&metrics.borrow_watched()) {
            if metrics.changed().await.is_err() {
                if !self.node.is_stopping() {
                    let cause = metrics.borrow_watched().running_state.clone().err();
                    self.node.fail(QuorumError::raft(cause.unwrap_or(Fatal::Panicked)));
                }
                return std::future::pending().await;
            }
        }
    }

    /// The latest membership, committed or not.
    pub(super) fn members(&self) -> Membership {
        self.metrics(|now| now.membership_config.membership().clone())
    }

    /// The vote by which Raft has this node lead.
    pub(super) fn raft_lead(&self, now: &RaftMetrics<Types>) -> Option<Vote> {
        let is_own = now.vote.committed && now.vote.leader_id.node_id == self.voter;
        (now.state.is_leader() && is_own).then_some(now.vote)
    }

    /// As [`raft_lead`](Self::raft_lead), unless this node is on its way out.
    pub(super) fn lead_in(&self, now: &RaftMetrics<Types>) -> Option<Vote> {
        let votes = now.membership_config.voter_ids().any(|voter| voter == self.voter);
        let resigned = self.resigned.lock().map(|(vote, _)| vote);
        self.raft_lead(now).filter(|vote| votes && resigned != Some(*vote))
    }

    pub(super) fn leads_by(&self, vote: Vote) -> bool {
        self.metrics(|now| self.lead_in(now)) == Some(vote)
    }

    /// How long ago a majority last followed this leader; none if it has yet to.
    pub(super) fn silence(&self) -> Option<Duration> {
        self.metrics(|now| match now.membership_config.voter_ids().eq([self.voter]) {
            true => Some(Duration::ZERO),
            false => now.last_quorum_acked.map(|at| openraft::Instant::elapsed(&at.into_inner())),
        })
    }

    /// How long ago this leader sent the last message that `voter` answered.
    pub(super) fn silence_of(&self, voter: Voter) -> Option<Duration> {
        if voter == self.voter {
            return Some(Duration::ZERO);
        }
        let sent = self.metrics(|now| *now.heartbeat.as_ref()?.get(&voter)?)?;
        Some(openraft::Instant::elapsed(&sent.into_inner()))
    }

    pub(super) fn answers(&self, voter: Voter) -> bool {
        self.silence_of(voter).is_some_and(|silence| silence < self.node.election_timeout())
    }

    pub(super) fn majority_answers(&self, voters: &BTreeSet<Voter>) -> bool {
        voters.iter().filter(|&&voter| self.answers(voter)).count() > voters.len() / 2
    }

    /// The end of what this leader knows `voter` to have stored.
    pub(super) fn matched(&self, voter: Voter) -> Option<LogId> {
        self.metrics(|now| *now.replication.as_ref()?.get(&voter)?)
    }

    /// Offers the lead to the voter that is furthest along. False if there is none to take it.
    pub(super) async fn resign(&self) -> bool {
        let Some(vote) = self.metrics(|now| self.lead_in(now)) else { return false };
        let members = self.members();
        let others = members.voter_ids().filter(|&it| it != self.voter && self.answers(it));
        let Some(successor) = others.max_by_key(|&voter| self.matched(voter)) else { return false };
        tracing::info!("handing the quorum's lead to controller {}", successor.node_id);
        *self.resigned.lock() = Some((vote, Instant::now()));
        self.raft.trigger().transfer_leader(successor).await.is_ok()
    }

    /// Resigns, and stays just long enough to vote for the successor.
    pub(super) async fn hand_over(&self) {
        let failed = self.node.handover_failed.notified();
        let succeeded = async {
            if self.resign().await {
                self.until(|now| now.current_leader.is_some_and(|it| it != self.voter)).await;
            }
        };
        let either = async {
            tokio::select! {
                biased;
                () = succeeded => {}
                () = failed => {}
            }
        };
        let _ = timeout(self.node.election_timeout(), either).await;
    }

    /// Becomes a follower, by a vote for nobody in the next term. Any real candidate outranks it.
    pub(super) async fn step_down(&self, lead: Vote) {
        let nobody = Voter { node_id: NodeId(-1), ..Voter::default() };
        let leader_id = LeaderId { term: lead.leader_id.term + 1, node_id: nobody };
        let vote = Vote { leader_id, committed: false };
        let last_log_id = self.store.state().last_log_id();
        // If an entry slips in between, this is refused and the watchdog tries again.
        drop(self.raft.vote(VoteRequest { vote, last_log_id, leadership_transfer: true }).await);
    }
}
