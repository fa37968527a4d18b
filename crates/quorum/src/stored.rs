//! Raft's values as the journal and the network carry them. These layouts are ours: add, never alter.

use std::collections::BTreeMap;
use std::fmt;

use klamm_protocol::wire::{DecodeError, Reader, Wire, Writer};
use klamm_protocol::{NodeId, Uuid, wire_structs};
use openraft::impls::leader_id_adv::LeaderId;

use super::types::{LogId, Membership, Vote, Voter};

wire_structs! {
    /// A controller listener. The host is empty if there is none.
    Address {
        host: String [0..],
        port: u16 [0..],
    }

    /// Which recovery of the quorum a log descends from. Logs of different eras must never meet.
    Era {
        recoveries: i32 [0..],
        /// Tells apart two recoveries that were made independently.
        id: i64 [0..],
    }

    /// By itself, it is a blank entry or a purge.
    StoredId(0..=0, flexible 0) {
        term: i64 [0..],
        leader: Voter [0..],
        index: i64 [0..],
    }

    StoredVote(0..=0, flexible 0) {
        term: i64 [0..],
        candidate: Voter [0..],
        granted_by_quorum: bool [0..],
    }

    StoredVoter {
        node_id: NodeId [0..],
        directory_id: Uuid [0..],
        stamp: i64 [0..],
    }

    StoredMember {
        voter: Voter [0..],
        address: Address [0..],
    }

    StoredMembers {
        /// Two while the voters are being changed.
        voter_sets: Vec<Vec<Voter>> [0..],
        /// The voters and the learners.
        members: Vec<StoredMember> [0..],
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (host, port) = (self.host.escape_debug(), self.port);
        if self.host.contains(':') {
            write!(f, "[{host}]:{port}")
        } else {
            write!(f, "{host}:{port}")
        }
    }
}

impl Wire for Voter {
    fn read(reader: &mut Reader<'_>) -> Result<Voter, DecodeError> {
        let StoredVoter { node_id, directory_id, stamp } = StoredVoter::read(reader)?;
        Ok(Voter { node_id, directory_id, stamp })
    }

    fn write(&self, writer: &mut Writer<'_>) {
        let Voter { node_id, directory_id, stamp } = *self;
        StoredVoter { node_id, directory_id, stamp }.write(writer);
    }
}

impl From<LogId> for StoredId {
    fn from(id: LogId) -> StoredId {
        let LeaderId { term, node_id } = id.leader_id;
        StoredId { term: term as i64, leader: node_id, index: id.index as i64 }
    }
}

impl From<StoredId> for LogId {
    fn from(id: StoredId) -> LogId {
        LogId::new(LeaderId { term: id.term as u64, node_id: id.leader }, id.index as u64)
    }
}

impl From<Vote> for StoredVote {
    fn from(Vote { leader_id, committed }: Vote) -> StoredVote {
        let (term, candidate) = (leader_id.term as i64, leader_id.node_id);
        StoredVote { term, candidate, granted_by_quorum: committed }
    }
}

impl From<StoredVote> for Vote {
    fn from(vote: StoredVote) -> Vote {
        let leader_id = LeaderId { term: vote.term as u64, node_id: vote.candidate };
        Vote { leader_id, committed: vote.granted_by_quorum }
    }
}

impl From<&Membership> for StoredMembers {
    fn from(members: &Membership) -> StoredMembers {
        let sets = members.get_joint_config().iter();
        let member = |(&voter, address): (&Voter, &Address)| StoredMember {
            voter,
            address: address.clone(),
        };
        StoredMembers {
            voter_sets: sets.map(|set| set.iter().copied().collect()).collect(),
            members: members.nodes().map(member).collect(),
        }
    }
}

impl From<StoredMembers> for Membership {
    fn from(StoredMembers { voter_sets, members }: StoredMembers) -> Membership {
        let mut nodes: BTreeMap<_, _> = members.into_iter().map(|m| (m.voter, m.address)).collect();
        for &voter in voter_sets.iter().flatten() {
            nodes.entry(voter).or_default();
        }
        let sets = voter_sets.into_iter().filter(|set| !set.is_empty());
        Membership::new(sets.map(|set| set.into_iter().collect()).collect(), nodes)
            .expect("no set is empty, and every voter has an address")
    }
}
