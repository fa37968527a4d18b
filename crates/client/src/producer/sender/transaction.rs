//! How the sender keeps to a transaction.
//!
//! A stream cannot restart inside one, since only the coordinator gives epochs. So any batch that is
//! given up makes it abort, and streams start anew once the session has another epoch.

use tokio::time::Instant;

use super::Sender;
use super::identity::Newest;
use crate::producer::accumulator::Accumulator;
use crate::producer::transaction::Call;
use crate::{Error, ErrorKind};

impl Sender {
    /// Comes between `collect` and `plan`. Holds back or fails the batches that the transaction does
    /// not let go, and gives what its coordinator is to be asked.
    pub(in crate::producer) fn steer(
        &mut self,
        accumulator: &mut Accumulator,
        now: Instant,
    ) -> Option<Call> {
        let mut is_drained = accumulator.is_empty();
        let session = accumulator.session.as_mut()?;
        if self.is_aborted {
            session.give_up();
        }
        if std::mem::take(&mut self.has_gap) {
            session.note_gap();
        }
        (self.newest, self.generation) = (Newest(session.identity()), Some(session.generation()));
        // Why a batch that waits for the coordinator may time out.
        self.id_trouble = session.trouble().map(|trouble| (0, trouble.clone()));
        for key in &self.active {
            let queue = self.queues.get_mut(key).expect("an active queue is kept");
            is_drained &= queue.is_idle();
            queue.follow(&self.newest);
            queue.is_held = match session.discards() {
                // An answer that is on its way may keep the sequence whole.
                Some(_) if queue.has_in_flight() => true,
                Some(cause) => {
                    queue.fail_while(|_| true, &discarded(cause));
                    true
                }
                None => !queue.is_idle() && !session.enlist(&queue.partition, now),
            };
        }
        session.next_call(is_drained, now)
    }
}

fn discarded(cause: &Error) -> Error {
    match cause.kind() {
        ErrorKind::Aborted => cause.clone(),
        _ => Error::new(ErrorKind::Aborted, format!("its transaction has failed: {cause}")),
    }
}
