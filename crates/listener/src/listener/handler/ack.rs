use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::Call;
use crate::FOREVER;
use crate::listener::running::Lane;
use crate::tracker::Ticket;

/// Settles a record or a batch by hand, from any task or thread, in any order.
///
/// The next record is handled once the handler returns, whether or not this has been used. Dropping
/// it unused is a failure of the record. It does nothing once the partition has been given up.
/// If the handler can return replies, it takes effect only once those are stored.
#[must_use = "dropping it fails the record"]
pub struct Ack {
    lane: Arc<Lane>,
    first: Ticket,
    count: usize,
    verdict: oneshot::Sender<Verdict>,
}

#[derive(Debug)]
pub(in crate::listener) enum Verdict {
    Acked,
    /// From the record at this index on, after this long.
    Nacked(usize, Duration),
}

impl Ack {
    pub(super) fn new(call: &mut Call<'_>) -> Ack {
        let (verdict, heard) = oneshot::channel();
        call.verdict = Some(heard);
        Ack { lane: call.lane.clone(), first: call.first, count: call.records.len(), verdict }
    }

    /// It is handled, and may be committed.
    pub fn ack(self) {
        self.nack_from(usize::MAX, Duration::ZERO);
    }

    /// It is to be handled again after `delay`, which uses up no try. If the handler has not yet
    /// returned, the records that must follow it wait for that.
    pub fn nack(self, delay: Duration) {
        self.nack_from(0, delay);
    }

    /// Acks the records of a batch before `index`, and [nacks](Self::nack) the rest.
    pub fn nack_from(self, index: usize, delay: Duration) {
        // Otherwise whoever hears the verdict settles them, once the replies are stored.
        if !self.lane.plan().may_reply {
            self.lane.settle(self.first, index.min(self.count));
        }
        let verdict = match index < self.count {
            true => Verdict::Nacked(index, delay.min(FOREVER)),
            false => Verdict::Acked,
        };
        // Nobody listens once the partition has been given up.
        _ = self.verdict.send(verdict);
    }
}

impl fmt::Debug for Ack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ack").field("partition", &self.lane.partition).finish_non_exhaustive()
    }
}
