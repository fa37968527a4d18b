//! Bounds on what clients can make a coordinator hold or send. No setting changes them.

use std::time::Duration;

/// Groups in one partition of `__consumer_offsets`. One more gets POLICY_VIOLATION.
pub const MAX_GROUPS: usize = 100_000;

/// Members of one group, whatever `group.max.size` says. One more gets GROUP_MAX_SIZE_REACHED.
pub const MAX_MEMBERS: usize = 20_000;

/// Ids that one group has handed out, and with which nobody has joined yet. One more gets
/// GROUP_MAX_SIZE_REACHED.
pub const MAX_PENDING_MEMBERS: usize = 20_000;

/// The ids and protocol metadata of one group's members, pending ones included. A join that would
/// exceed it gets GROUP_MAX_SIZE_REACHED.
pub const MAX_GROUP_BYTES: usize = 64 << 20;

/// Protocols that one member may offer. More get INVALID_REQUEST.
pub const MAX_PROTOCOLS: usize = 100;

/// How long a new member waits for a rebalance to end. Its client has given up by then.
pub const NEW_MEMBER_JOIN_TIMEOUT: Duration = Duration::from_mins(5);

/// How often one DescribeGroups or OffsetFetch is answered about the same group. Further mentions
/// are left out of the reply.
pub const MAX_MENTIONS: usize = 4;

/// The size of a reply to DescribeGroups, ListGroups or OffsetFetch. What does not fit gets
/// MESSAGE_TOO_LARGE.
pub const MAX_REPLY_BYTES: usize = 128 << 20;

/// The bytes that are left in a batch or a reply.
pub(super) struct Room(pub(super) usize);

impl Room {
    /// Takes `bytes`, if that many are left.
    pub(super) fn take(&mut self, bytes: usize) -> bool {
        self.0.checked_sub(bytes).map(|left| self.0 = left).is_some()
    }
}
