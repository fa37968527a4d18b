//! Raft's durable state, as the journal's changes yield it.

use std::collections::BTreeMap;
use std::path::Path;

use klamm_cluster::metadata::Batch;
use klamm_cluster::metadata::record::ClusterRecord;
use klamm_protocol::Uuid;
use openraft::EntryPayload;
use openraft::impls::leader_id_adv::LeaderId;

use super::QuorumError;
use super::change::{self, Change, ChangeError, Owner};
use super::journal::Frame;
use super::stored::Address;
use super::types::{Entry, LogId, Membership, Proposal, Snapshot, StoredMembership, Vote, Voter};

#[derive(Clone, Debug, Default)]
pub(super) struct State {
    pub owner: Owner,
    pub vote: Option<Vote>,
    pub snapshot: Option<Snapshot>,
    pub purged: Option<LogId>,
    /// By index.
    pub entries: BTreeMap<u64, Entry>,
}

/// The entries that every log of a cluster begins with.
pub(super) const FOUNDING_ENTRIES: usize = 2;

/// What `founder` stores to found a cluster. A sole voter's own vote is a majority, so it leads
/// without a further write.
pub(super) fn founding(
    founder: Voter,
    voters: BTreeMap<Voter, Address>,
    cluster: ClusterRecord,
) -> Vec<Change> {
    let leader_id = LeaderId { term: 1, node_id: founder };
    let mut changes = vec![
        Change::Owner(Owner { cluster_id: cluster.cluster_id, voter: founder, ..Owner::default() }),
        Change::Vote(Vote { leader_id, committed: voters.len() == 1 }),
    ];
    let batch = Batch { offset: 0, records: vec![cluster.into()] }.encode();
    let payloads: [_; FOUNDING_ENTRIES] =
        [EntryPayload::Membership(Membership::from(voters)), EntryPayload::Normal(Proposal(batch))];
    for (index, payload) in (0..).zip(payloads) {
        changes.push(Change::Entry(Entry { log_id: LogId::new(leader_id, index), payload }));
    }
    changes
}

impl State {
    /// The state of a node that belongs to no cluster yet.
    pub(super) fn empty(voter: Voter) -> State {
        State { owner: Owner { voter, ..Owner::default() }, ..State::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.owner.cluster_id == Uuid::ZERO
    }

    /// Applies a journal's frames.
    pub(super) fn replay(path: &Path, frames: Vec<Frame>) -> Result<State, QuorumError> {
        let mut state = State::default();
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
        Ok(state)
    }

    /// Refuses the journal of another node, directory or (if one is given) cluster.
    pub(super) fn check_owner(
        &self,
        path: &Path,
        voter: Voter,
        cluster_id: Option<Uuid>,
    ) -> Result<(), QuorumError> {
        let own = &self.owner;
        let cluster_id = cluster_id.filter(|_| !self.is_empty()).unwrap_or(own.cluster_id);
        for (kind, found, expected) in [
            ("cluster", own.cluster_id.to_string(), cluster_id.to_string()),
            ("node", own.voter.node_id.to_string(), voter.node_id.to_string()),
            ("data directory", own.voter.directory_id.to_string(), voter.directory_id.to_string()),
        ] {
            if found != expected {
                return Err(QuorumError::Foreign { path: path.to_owned(), kind, found, expected });
            }
        }
        Ok(())
    }

    pub(super) fn apply(&mut self, change: Change) {
        match change {
            Change::Owner(owner) => self.owner = owner,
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
        let mut changes = vec![Change::Owner(self.owner.clone())];
        changes.extend(self.vote.map(Change::Vote));
        changes.extend(self.snapshot.clone().map(Change::Snapshot));
        changes.extend(self.purged.map(Change::Purge));
        changes.extend(self.entries.values().cloned().map(Change::Entry));
        changes
    }

    /// The latest membership, committed or not.
    pub(super) fn members(&self) -> StoredMembership {
        let in_snapshot = self.snapshot.as_ref().map(|snapshot| &snapshot.meta.last_membership);
        let in_log = self.entries.values().rev().find_map(|entry| match &entry.payload {
            EntryPayload::Membership(members) => {
                Some(StoredMembership::new(Some(entry.log_id), members.clone()))
            }
            _ => None,
        });
        let both = in_log.into_iter().chain(in_snapshot.cloned());
        both.max_by_key(|members| members.log_id().map(|id| id.index)).unwrap_or_default()
    }
}
