//! One call to a coordinator, while it runs.

use std::time::Duration;

use klamm_protocol::record::BatchHeader;

use super::records::Encoded;
use super::{GroupConfig, GroupResponse, Now, Outcome, Ticket};

/// The most that a batch adds to a record's key and value, if the record has the batch's timestamp.
const RECORD_OVERHEAD_BYTES: usize = 18;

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

    pub(super) fn empty_batch(&self) -> BatchRoom {
        BatchRoom(self.config.max_batch_bytes.saturating_sub(BatchHeader::SIZE))
    }

    pub(super) fn fits(&self, record: &Encoded) -> bool {
        self.empty_batch().take(record)
    }
}

/// The bytes that are left in a batch.
pub(super) struct BatchRoom(usize);

impl BatchRoom {
    /// Takes the room for a record, if there is enough.
    pub(super) fn take(&mut self, (key, value): &Encoded) -> bool {
        let bytes = RECORD_OVERHEAD_BYTES + key.len() + value.as_ref().map_or(0, |v| v.len());
        self.0.checked_sub(bytes).map(|left| self.0 = left).is_some()
    }
}
