//! Raft's durable state, as the journal's changes yield it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use klamm_cluster::metadata::record::ClusterRecord;
use klamm_cluster::metadata::{Batch, FEATURE_LEVEL};
use klamm_protocol::Uuid;
use openraft::EntryPayload;
use openraft::impls::leader_id_adv::LeaderId;

use super::QuorumError;
use super::change::{self, Change, ChangeError};
use super::journal::Frame;
use super::types::{Entry, LogId, Membership, Proposal, Snapshot, Vote, Voter};

#[derive(Clone, Debug)]
pub(super) struct State {
    pub cluster_id: Uuid,
    pub voter: Voter,
    pub vote: Option<Vote>,
    pub snapshot: Option<Snapshot>,
    pub purged: Option<LogId>,
    /// By index.
    pub entries: BTreeMap<u64, Entry>,
}

impl State {
    pub(super) fn empty(cluster_id: Uuid, voter: Voter) -> State {
        let entries = BTreeMap::new();
        State { cluster_id, voter, vote: None, snapshot: None, purged: None, entries }
    }

    /// The state of a sole voter that has elected itself and founded the cluster. Its own vote is a
    /// majority, so all those steps can be stored in one write.
    pub(super) fn founded(mut self) -> State {
        let leader_id = LeaderId { term: 1, node_id: self.voter };
        let members = Membership::new_with_defaults(vec![BTreeSet::from([self.voter])], []);
        let cluster = ClusterRecord { cluster_id: self.cluster_id, feature_level: FEATURE_LEVEL };
        let batch = Batch { offset: 0, records: vec![cluster.into()] }.encode();
        let payloads = [EntryPayload::Membership(members), EntryPayload::Normal(Proposal(batch))];
        self.apply(Change::Vote(Vote { leader_id, committed: true }));
        for (index, payload) in (0..).zip(payloads) {
            self.apply(Change::Entry(Entry { log_id: LogId::new(leader_id, index), payload }));
        }
        self
    }

    /// Applies a journal's frames, if they belong to the same cluster and voter as `self`.
    pub(super) fn replay(&self, path: &Path, frames: Vec<Frame>) -> Result<State, QuorumError> {
        let mut state = State::empty(self.cluster_id, self.voter);
        for (position, body) in frames {
            let changes = change::decode(&body).map_err(|error| match error {
                ChangeError::Newer { .. } => {
                    QuorumError::Newer { path: path.to_owned(), what: error.to_string() }
                }
                ChangeError::Malformed(cause) => QuorumError::Damaged {
                    path: path.to_owned(),
                    position,
                    cause: cause.to_string(),
                },
                ChangeError::Metadata(cause) => cause.into(),
            })?;
            changes.into_iter().for_each(|change| state.apply(change));
        }
        for ((kind, found), (_, expected)) in state.owner().into_iter().zip(self.owner()) {
            if found != expected {
                return Err(QuorumError::Foreign { path: path.to_owned(), kind, found, expected });
            }
        }
        Ok(state)
    }

    pub(super) fn apply(&mut self, change: Change) {
        match change {
            Change::Owner { cluster_id, voter } => {
                (self.cluster_id, self.voter) = (cluster_id, voter)
            }
            Change::Vote(vote) => self.vote = Some(vote),
            Change::Entry(entry) => drop(self.entries.insert(entry.log_id.index, entry)),
            Change::Truncate(last) => {
                drop(self.entries.split_off(&last.map_or(0, |id| id.index + 1)))
            }
            Change::Purge(last) => {
                self.entries = self.entries.split_off(&(last.index + 1));
                self.purged = Some(last);
            }
            Change::Snapshot(snapshot) => {
                // One that took long to build must not replace a newer one from the leader.
                let last = snapshot.meta.last_log_id;
                if self.snapshot.as_ref().is_none_or(|kept| kept.meta.last_log_id <= last) {
                    self.snapshot = Some(snapshot);
                }
            }
        }
    }

    pub(super) fn last_log_id(&self) -> Option<LogId> {
        self.entries.values().next_back().map(|entry| entry.log_id).or(self.purged)
    }

    /// The fewest changes that yield this state.
    pub(super) fn changes(&self) -> Vec<Change> {
        let mut changes = vec![Change::Owner { cluster_id: self.cluster_id, voter: self.voter }];
        changes.extend(self.vote.map(Change::Vote));
        changes.extend(self.snapshot.clone().map(Change::Snapshot));
        changes.extend(self.purged.map(Change::Purge));
        changes.extend(self.entries.values().cloned().map(Change::Entry));
        changes
    }

    fn owner(&self) -> [(&'static str, String); 3] {
        [
            ("cluster", self.cluster_id.to_string()),
            ("node", self.voter.node_id.to_string()),
            ("data directory", self.voter.directory_id.to_string()),
        ]
    }
}
