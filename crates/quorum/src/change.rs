//! The changes to Raft's state that the journal stores. Their layouts are a file format of our
//! own, so that upgrading openraft cannot strand anyone's data: add, never alter.
//!
//! A change is its type (`i16`), its version (`i16`), then its fields.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use klamm_cluster::metadata::{Batch, Image, MetadataError};
use klamm_protocol::wire::{DecodeError, Message, Reader, Wire, Writer};
use klamm_protocol::{Uuid, wire_structs};
use openraft::EntryPayload;

use super::stored::{Era, StoredId, StoredMembers, StoredVote};
use super::types::{Entry, LogId, Proposal, Snapshot, SnapshotMeta, StoredMembership, Vote, Voter};

#[derive(Clone, Debug)]
pub(super) enum Change {
    Owner(Owner),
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
    /// Says whose journal this is.
    Owner(0..=0, flexible 0) {
        /// Zero until the node has founded or joined a cluster.
        cluster_id: Uuid [0..],
        voter: Voter [0..],
        era: Era [0..],
        /// The offset that a recovery left the metadata at. While it stands there, the controller
        /// has yet to draw the consequences.
        recovered_at: i64 [0..] = -1,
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
            Change::Owner(owner) => put(out, OWNER, owner.clone()),
            Change::Vote(vote) => put(out, VOTE, StoredVote::from(*vote)),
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
            OWNER => Change::Owner(get(reader, kind, version)?),
            VOTE => Change::Vote(get::<StoredVote>(reader, kind, version)?.into()),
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

/// Reads entries that another node sent. They are copied, or each would keep a socket's buffer.
pub(super) fn decode_entries(bytes: &[u8]) -> Result<Vec<Entry>, String> {
    let changes = decode(&Bytes::copy_from_slice(bytes)).map_err(|cause| cause.to_string())?;
    let entry = |change| match change {
        Change::Entry(entry) => Ok(entry),
        _ => Err("something else stands among the entries".to_owned()),
    };
    changes.into_iter().map(entry).collect()
}
