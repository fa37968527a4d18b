//! Bounds on what clients can make a coordinator hold or send. No setting changes them.

use std::time::Duration;

/// Groups in one partition of `__consumer_offsets`. One more gets POLICY_VIOLATION.
pub const MAX_GROUPS: usize = 100_000;

/// Members of one group, whatever the settings say. One more gets GROUP_MAX_SIZE_REACHED.
pub const MAX_MEMBERS: usize = 20_000;

/// Ids that one group has handed out, and with which nobody has joined yet. One more gets
/// GROUP_MAX_SIZE_REACHED.
pub const MAX_PENDING_MEMBERS: usize = 20_000;

/// The ids and subscriptions of one group's members, pending ones included. A join that would
/// exceed it gets GROUP_MAX_SIZE_REACHED.
pub const MAX_GROUP_BYTES: usize = 64 << 20;

/// Protocols that one member may offer. More get INVALID_REQUEST.
pub const MAX_PROTOCOLS: usize = 100;

/// Groups in the cluster that have settings of their own. One more gets POLICY_VIOLATION.
pub const MAX_CONFIGURED_GROUPS: usize = 10_000;

/// The id of such a group, which the metadata holds. A longer one gets INVALID_REQUEST.
pub const MAX_CONFIGURED_GROUP_ID_BYTES: usize = 1 << 10;

/// The topics that one heartbeat names. More get INVALID_REQUEST.
pub const MAX_SUBSCRIBED_TOPICS: usize = 50_000;

/// Different regular expressions in one group. One more gets INVALID_REGULAR_EXPRESSION.
pub const MAX_REGEXES: usize = 100;

pub use crate::pattern::{MAX_COMPILED_REGEX_BYTES, MAX_REGEX_BYTES};

/// The least time between two searches for one regular expression's topics.
pub const MIN_REGEX_REFRESH_INTERVAL: Duration = Duration::from_secs(1);

/// How long a new member waits for a rebalance to end. Its client has given up by then.
pub const NEW_MEMBER_JOIN_TIMEOUT: Duration = Duration::from_mins(5);

/// How often one description or OffsetFetch is answered about the same group. Further mentions
/// are left out of the reply.
pub const MAX_MENTIONS: usize = 4;

/// The size of a reply that describes or lists groups or their offsets. What does not fit gets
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
