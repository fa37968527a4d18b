//! One call to a coordinator, while it runs.

use std::time::Duration;

use klamm_protocol::record::BatchHeader;

use super::limits::Room;
use super::records::{Encoded, batched_bytes};
use super::{GroupConfig, GroupResponse, Now, Outcome, Ticket};

/// What every decision needs, and what the decisions so far have yielded.
pub(super) struct Step {
    pub(super) config: GroupConfig,
    pub(super) now: Now,
    pub(super) outcome: Outcome,
}

impl Step {
    pub(super) fn new(config: GroupConfig, now: Now) -> Step {
        Step { config, now, outcome: Outcome::default() }
    }

    pub(super) fn after(&self, delay: Duration) -> Duration {
        self.now.monotonic.saturating_add(delay)
    }

    pub(super) fn reply(&mut self, ticket: Ticket, response: impl Into<GroupResponse>) {
        self.outcome.replies.push((ticket, response.into()));
    }

    pub(super) fn append(&mut self, record: Encoded) {
        self.outcome.records.push(record);
    }

    pub(super) fn empty_batch(&self) -> Room {
        Room(self.config.max_batch_bytes.saturating_sub(BatchHeader::SIZE))
    }

    pub(super) fn fits(&self, record: &Encoded) -> bool {
        self.empty_batch().take(batched_bytes(record))
    }
}
