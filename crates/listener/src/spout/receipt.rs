use std::fmt;
use std::sync::Arc;

use super::pending::Pending;

/// The means to settle one emitted record, once, from any task or thread.
///
/// Dropping it fails the record, and so does keeping it past the
/// [timeout](super::SpoutBuilder::receipt_timeout). It does nothing after that, or once the
/// partition has been given up, or under a guarantee other than at-least-once.
#[must_use = "dropping it fails the record"]
pub struct Receipt {
    /// With the number of the emission. None once it is used.
    pub(super) claim: Option<(Arc<Pending>, u64)>,
    pub(super) attempt: u32,
}

impl Receipt {
    /// The record is done, and may be committed.
    pub fn ack(mut self) {
        self.claim.take().into_iter().for_each(|(pending, emission)| pending.ack(emission));
    }

    /// The record is to be emitted again, after its back-off.
    pub fn fail(self) {
        drop(self);
    }

    /// Which emission of the record this is, from 1. It counts afresh after a rebalance.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        self.claim.take().into_iter().for_each(|(pending, emission)| pending.fail(emission));
    }
}

impl fmt::Debug for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receipt").field("attempt", &self.attempt).finish_non_exhaustive()
    }
}
