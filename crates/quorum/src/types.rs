//! The types that openraft is given. None of them is stored as it is: see `change`.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use klamm_cluster::metadata::Image;
use klamm_protocol::{NodeId, Uuid};
use openraft::TokioRuntime;
use openraft::impls::leader_id_adv::LeaderId;
use openraft::type_config::alias::{EntryOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf};
use openraft_rt::deterministic_rng::DeterministicRng;

use super::stored::Address;

/// Draws Raft's timeouts from the node's seed. Raft must be started inside its `scope`.
pub(super) type Runtime = DeterministicRng<TokioRuntime>;

openraft::declare_raft_types!(
    pub(super) Types:
        D = Proposal,
        R = Applied,
        NodeId = Voter,
        Node = Address,
        AsyncRuntime = Runtime,
);

pub(super) type Entry = EntryOf<Types>;
pub(super) type LogId = openraft::LogId<LeaderId<u64, Voter>>;
pub(super) type Membership = openraft::Membership<Voter, Address>;
pub(super) type Snapshot = SnapshotOf<Types, Arc<Image>>;
pub(super) type SnapshotMeta = SnapshotMetaOf<Types>;
pub(super) type StoredMembership = StoredMembershipOf<Types>;
pub(super) type Vote = openraft::Vote<LeaderId<u64, Voter>>;

/// A member of the quorum. A node that comes back with an empty disk is another voter, so it
/// cannot break the promises of the one that it was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Voter {
    pub node_id: NodeId,
    pub directory_id: Uuid,
    /// Drawn when the journal is made, so that one which lost only that is another voter too.
    pub stamp: i64,
}

impl fmt::Display for Voter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.node_id, self.directory_id)
    }
}

/// An encoded batch of metadata records.
#[derive(Clone, Debug)]
pub(super) struct Proposal(pub Bytes);

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes of metadata", self.0.len())
    }
}

/// What became of a committed entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Applied {
    Yes,
    /// It was decided on an image that is no longer the latest, so every node skips it.
    Stale,
}
