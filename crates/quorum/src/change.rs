//! The changes to Raft's state that the journal stores. Their layouts are a file format of our
//! own, so that upgrading openraft cannot strand anyone's data: add, never alter.
//!
//! A change is its type (`i16`), its version (`i16`), then its fields.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use klamm_cluster::metadata::{Batch, Image, MetadataError};
use klamm_protocol::wire::{DecodeError, Message, Reader, Wire, Writer};
use klamm_protocol::{NodeId, Uuid, wire_structs};
use openraft::EntryPayload;
use openraft::impls::leader_id_adv::LeaderId;

use super::types::{
    Entry, LogId, Membership, Proposal, Snapshot, SnapshotMeta, StoredMembership, Vote, Voter,
};

#[derive(Clone, Debug)]
pub(super) enum Change {
    /// Says whose journal this is.
    Owner {
        cluster_id: Uuid,
        voter: Voter,
    },
    Vote(Vote),
    Entry(Entry),
    /// Drops the entries after this one, or all of them.
    Truncate(Option<LogId>),
    /// Drops the entries up to and including this one.
    Purge(LogId),
    Snapshot(Snapshot),
}

/// Why a frame with a good checksum cannot be read.
#[derive(Debug, thiserror::Error)]
pub(super) enum ChangeError {
    #[error("a change of type {kind}, version {version}")]
    Newer { kind: i16, version: i16 },
    #[error(transparent)]
    Malformed(#[from] DecodeError),
    #[error(transparent)]
    Metadata(#[from] MetadataError),
}

const OWNER: i16 = 0;
const VOTE: i16 = 1;
const BLANK: i16 = 2;
const BATCH: i16 = 3;
const MEMBERS: i16 = 4;
const TRUNCATE: i16 = 5;
const PURGE: i16 = 6;
const SNAPSHOT: i16 = 7;

wire_structs! {
    OwnerChange(0..=0, flexible 0) {
        cluster_id: Uuid [0..],
        voter: StoredVoter [0..],
    }

    VoteChange(0..=0, flexible 0) {
        term: i64 [0..],
        candidate: StoredVoter [0..],
        granted_by_quorum: bool [0..],
    }

    BatchChange(0..=0, flexible 0) {
        id: StoredId [0..],
        batch: Bytes [0..],
    }

    MembersChange(0..=0, flexible 0) {
        id: StoredId [0..],
        members: StoredMembers [0..],
    }

    TruncateChange(0..=0, flexible 0) {
        last_kept: Option<StoredId> [0..] null [0..],
    }

    SnapshotChange(0..=0, flexible 0) {
        last_applied: Option<StoredId> [0..] null [0..],
        members_id: Option<StoredId> [0..] null [0..],
        members: StoredMembers [0..],
        image: Bytes [0..],
    }

    /// By itself, it is a blank entry or a purge.
    StoredId(0..=0, flexible 0) {
        term: i64 [0..],
        leader: StoredVoter [0..],
        index: i64 [0..],
    }

    StoredVoter {
        node_id: NodeId [0..],
        directory_id: Uuid [0..],
    }

    StoredMembers {
        /// Two while the voters are being changed.
        voter_sets: Vec<Vec<StoredVoter>> [0..],
        learners: Vec<StoredVoter> [0..],
    }
}

pub(super) fn encode(changes: &[Change]) -> Bytes {
    let mut out = BytesMut::new();
    changes.iter().for_each(|change| change.encode(&mut out));
    out.freeze()
}

pub(super) fn decode(bytes: &Bytes) -> Result<Vec<Change>, ChangeError> {
    let (mut reader, mut changes) = (Reader::new(bytes), Vec::new());
    while reader.remaining() > 0 {
        changes.push(Change::decode(&mut reader)?);
    }
    Ok(changes)
}

fn put<M: Message>(out: &mut BytesMut, kind: i16, message: M) {
    let (mut writer, version) = (Writer::new(out), *M::VERSIONS.end());
    kind.write(&mut writer);
    version.write(&mut writer);
    message.encode_to(&mut writer, version);
}

fn get<M: Message>(reader: &mut Reader<'_>, kind: i16, version: i16) -> Result<M, ChangeError> {
    if !M::VERSIONS.contains(&version) {
        return Err(ChangeError::Newer { kind, version });
    }
    Ok(M::decode_from(reader, version)?)
}

impl Change {
    fn encode(&self, out: &mut BytesMut) {
        match self {
            &Change::Owner { cluster_id, voter } => {
                put(out, OWNER, OwnerChange { cluster_id, voter: voter.into() });
            }
            Change::Vote(vote) => {
                let (term, candidate) = (vote.leader_id.term as i64, vote.leader_id.node_id.into());
                put(out, VOTE, VoteChange { term, candidate, granted_by_quorum: vote.committed });
            }
            Change::Entry(entry) => {
                let id = StoredId::from(entry.log_id);
                match &entry.payload {
                    EntryPayload::Blank => put(out, BLANK, id),
                    EntryPayload::Normal(Proposal(batch)) => {
                        put(out, BATCH, BatchChange { id, batch: batch.clone() });
                    }
                    EntryPayload::Membership(members) => {
                        put(out, MEMBERS, MembersChange { id, members: members.into() });
                    }
                }
            }
            Change::Truncate(id) => {
                put(out, TRUNCATE, TruncateChange { last_kept: id.map(Into::into) });
            }
            Change::Purge(id) => put(out, PURGE, StoredId::from(*id)),
            Change::Snapshot(Snapshot { meta, snapshot: image }) => {
                let change = SnapshotChange {
                    last_applied: meta.last_log_id.map(Into::into),
                    members_id: meta.last_membership.log_id().map(Into::into),
                    members: meta.last_membership.membership().into(),
                    image: image.snapshot().encode(),
                };
                put(out, SNAPSHOT, change);
            }
        }
    }

    fn decode(reader: &mut Reader<'_>) -> Result<Change, ChangeError> {
        let (kind, version) = (i16::read(reader)?, i16::read(reader)?);
        let entry = |id: StoredId, payload| Change::Entry(Entry { log_id: id.into(), payload });
        Ok(match kind {
            OWNER => {
                let OwnerChange { cluster_id, voter } = get(reader, kind, version)?;
                Change::Owner { cluster_id, voter: voter.into() }
            }
            VOTE => {
                let VoteChange { term, candidate, granted_by_quorum } = get(reader, kind, version)?;
                let leader_id = LeaderId { term: term as u64, node_id: candidate.into() };
                Change::Vote(Vote { leader_id, committed: granted_by_quorum })
            }
            BLANK => entry(get(reader, kind, version)?, EntryPayload::Blank),
            BATCH => {
                let BatchChange { id, batch } = get(reader, kind, version)?;
                entry(id, EntryPayload::Normal(Proposal(batch)))
            }
            MEMBERS => {
                let MembersChange { id, members } = get(reader, kind, version)?;
                entry(id, EntryPayload::Membership(members.into()))
            }
            TRUNCATE => {
                let TruncateChange { last_kept } = get(reader, kind, version)?;
                Change::Truncate(last_kept.map(Into::into))
            }
            PURGE => Change::Purge(get::<StoredId>(reader, kind, version)?.into()),
            SNAPSHOT => {
                let change: SnapshotChange = get(reader, kind, version)?;
                let last_log_id = change.last_applied.map(Into::into);
                let last_membership =
                    StoredMembership::new(change.members_id.map(Into::into), change.members.into());
                let meta = SnapshotMeta { last_log_id, last_membership };
                let image = Image::restore(Batch::decode(&change.image)?)?;
                Change::Snapshot(Snapshot { meta, snapshot: Arc::new(image) })
            }
            _ => return Err(ChangeError::Newer { kind, version }),
        })
    }
}

impl From<Voter> for StoredVoter {
    fn from(Voter { node_id, directory_id }: Voter) -> StoredVoter {
        StoredVoter { node_id, directory_id }
    }
}

impl From<StoredVoter> for Voter {
    fn from(StoredVoter { node_id, directory_id }: StoredVoter) -> Voter {
        Voter { node_id, directory_id }
    }
}

impl From<LogId> for StoredId {
    fn from(id: LogId) -> StoredId {
        let LeaderId { term, node_id } = id.leader_id;
        StoredId { term: term as i64, leader: node_id.into(), index: id.index as i64 }
    }
}

impl From<StoredId> for LogId {
    fn from(id: StoredId) -> LogId {
        LogId::new(LeaderId { term: id.term as u64, node_id: id.leader.into() }, id.index as u64)
    }
}

impl From<&Membership> for StoredMembers {
    fn from(members: &Membership) -> StoredMembers {
        let sets = members.get_joint_config().iter();
        StoredMembers {
            voter_sets: sets.map(|set| set.iter().map(|&voter| voter.into()).collect()).collect(),
            learners: members.learner_ids().map(Into::into).collect(),
        }
    }
}

impl From<StoredMembers> for Membership {
    fn from(members: StoredMembers) -> Membership {
        let sets = members.voter_sets.into_iter();
        Membership::new_with_defaults(
            sets.map(|set| set.into_iter().map(Into::into).collect()).collect(),
            members.learners.into_iter().map(Into::into),
        )
    }
}
