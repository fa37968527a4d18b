//! What nodes ask of a controller listener.

use bytes::Bytes;
use klamm_cluster::controller::Forwarded;
use klamm_node::link::NodeMessage;
use klamm_protocol::{ErrorCode, NodeId, Uuid, wire_structs};

use super::stored::{Address, Era, StoredId, StoredMember, StoredVote};
use super::types::Voter;

/// Snapshots travel in parts of this size, and batches in groups of up to this size.
pub(super) const PART_BYTES: usize = 512 << 10;
/// No journal can hold more.
pub(super) const MAX_SNAPSHOT_BYTES: usize = 1 << 30;

/// Refuses a controller whose log is from before a recovery.
pub(super) const SUPERSEDED: ErrorCode = ErrorCode::FENCED_LEADER_EPOCH;

wire_structs! {
    /// Asks a controller who it is. The only request that a node of any cluster may send.
    Hello(0..=0, flexible 0) {
        incarnation: i64 [0..],
        /// The sender is a controller that belongs to no cluster, so it may found one.
        is_empty: bool [0..],
        /// Of the sender's log, if it has one.
        era: Option<Era> [0..] null [0..],
    }

    About(0..=0, flexible 0) {
        voter: Voter [0..],
        incarnation: i64 [0..],
        /// It belongs to no cluster yet.
        is_empty: bool [0..],
        /// If it is empty, the one that it expects, or zero.
        cluster_id: Uuid [0..],
        era: Era [0..],
        is_active: bool [0..],
        /// It takes part in Raft.
        is_running: bool [0..],
        may_found: bool [0..],
        /// The controllers in its settings, in order; none until it knows all their ids.
        listed: Vec<NodeId> [0..],
        /// The cluster's, as far as it knows.
        feature_level: i16 [0..],
        max_feature_level: i16 [0..],
        members_id: Option<StoredId> [0..] null [0..],
        voters: Vec<StoredMember> [0..],
        /// For an empty sender, the log's first entries while it has them.
        founding: Bytes [0..],
    }

    /// Whom one of Raft's messages is for. Another node may have taken over the address.
    Route {
        target: Voter [0..],
        era: Era [0..],
    }

    Append(0..=0, flexible 0) {
        route: Route [0..],
        vote: StoredVote [0..],
        previous: Option<StoredId> [0..] null [0..],
        committed: Option<StoredId> [0..] null [0..],
        /// As the journal stores them.
        entries: Bytes [0..],
    }

    Appended(0..=0, flexible 0) {
        conflicts: bool [0..],
        higher_vote: Option<StoredVote> [0..] null [0..],
    }

    /// Asks for a vote.
    Canvass(0..=0, flexible 0) {
        route: Route [0..],
        vote: StoredVote [0..],
        last: Option<StoredId> [0..] null [0..],
        is_pre_vote: bool [0..],
        is_handover: bool [0..],
    }

    Ballot(0..=0, flexible 0) {
        vote: StoredVote [0..],
        is_granted: bool [0..],
        last: Option<StoredId> [0..] null [0..],
    }

    /// A snapshot's parts come in order, on one connection.
    Install(0..=0, flexible 0) {
        route: Route [0..],
        vote: StoredVote [0..],
        part: SnapshotPart [0..],
    }

    Installed(0..=0, flexible 0) {
        /// After the last part.
        vote: Option<StoredVote> [0..] null [0..],
    }

    SnapshotPart {
        /// Of the image.
        offset: i64 [0..],
        position: i32 [0..],
        bytes: Bytes [0..],
        is_last: bool [0..],
    }

    HandOver(0..=0, flexible 0) {
        route: Route [0..],
        vote: StoredVote [0..],
        successor: Voter [0..],
        last: Option<StoredId> [0..] null [0..],
    }

    HandedOver(0..=0, flexible 0) {
        is_accepted: bool [0..],
    }

    /// Asks the active controller for the metadata after `offset`.
    Poll(0..=0, flexible 0) {
        sender: Voter [0..],
        incarnation: i64 [0..],
        max_feature_level: i16 [0..],
        /// None from a node that is only a broker.
        controller: Option<Applicant> [0..] null [0..],
        offset: i64 [0..],
        wait_ms: i32 [0..],
        /// How much of which snapshot the sender has.
        snapshot_offset: i64 [0..],
        snapshot_position: i32 [0..],
    }

    Applicant {
        era: Era [0..],
        address: Address [0..],
        wants_vote: bool [0..],
    }

    Polled(0..=0, flexible 0) {
        /// False while the sender's id may yet turn out to be in use.
        is_admitted: bool [0..],
        /// The active controller's.
        offset: i64 [0..],
        voters: Vec<StoredMember> [0..],
        batches: Vec<Bytes> [0..],
        snapshot: Option<SnapshotPart> [0..] null [0..],
    }

    /// Refused with `NOT_CONTROLLER` only if it certainly has no effect.
    Submit(0..=0, flexible 0) {
        command: Forwarded [0..],
    }

    Submitted(0..=0, flexible 0) {
        reply: Bytes [0..],
        offset: i64 [0..],
    }

    /// One of Kafka's requests about the quorum, in its latest version.
    Manage(0..=0, flexible 0) {
        key: i16 [0..],
        version: i16 [0..],
        request: Bytes [0..],
    }

    Managed(0..=0, flexible 0) {
        response: Bytes [0..],
    }
}

macro_rules! kinds {
    ($($kind:literal: $request:ty => $reply:ty;)*) => {$(
        impl NodeMessage for $request {
            const KIND: i16 = $kind;
            type Reply = $reply;
        }
    )*};
}

kinds! {
    0: Hello => About;
    1: Append => Appended;
    2: Canvass => Ballot;
    3: Install => Installed;
    4: HandOver => HandedOver;
    5: Poll => Polled;
    6: Submit => Submitted;
    7: Manage => Managed;
}

impl SnapshotPart {
    /// Adds this part to the earlier ones in `whole`. False if it does not follow them.
    pub(super) fn add_to(&self, whole: &mut Vec<u8>) -> bool {
        if self.position == 0 {
            whole.clear();
        }
        let follows = usize::try_from(self.position) == Ok(whole.len())
            && whole.len() + self.bytes.len() <= MAX_SNAPSHOT_BYTES;
        if follows {
            whole.extend_from_slice(&self.bytes);
        }
        follows
    }
}
