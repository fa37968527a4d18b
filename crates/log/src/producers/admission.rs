//! Which batches and markers a leader may write.

use klamm_protocol::record::{BatchHeader, Marker};
use klamm_protocol::{ErrorCode, Offset, ProducerId, Refusal, Timestamp};

use super::{MAX_PRODUCERS, Producer, Producers, StoredBatch};

/// The most unknown producers whose first sequence is remembered while they are being verified.
const MAX_NEWCOMERS: usize = 10_000;

/// The lowest sequence that an unknown producer has tried to open a transaction with.
#[derive(Clone, Copy, Debug)]
pub(super) struct Newcomer {
    epoch: i16,
    sequence: i32,
    pub(super) since: Timestamp,
}

impl Producers {
    /// Decides whether a batch may be appended, and gives its first copy if it has been.
    #[inline]
    pub(crate) fn check(
        &self,
        batch: &BatchHeader,
        log_end: Offset,
    ) -> Result<Option<StoredBatch>, Refusal> {
        let Some(id) = batch.producer_id else { return Ok(None) };
        let (epoch, sequence) = (batch.producer_epoch, batch.base_sequence);
        let Some(known) = self.known.get(&id) else {
            // Nothing can have expired here: an earlier batch is on its way, or the topic is a new
            // one of the same name. librdkafka recovers from this code, but not from a sequence error.
            if log_end == Offset(0) && sequence != 0 {
                return Err(ErrorCode::UNKNOWN_PRODUCER_ID.because(format!(
                    "producer {id} sent sequence {sequence} to a partition that has never had a record"
                )));
            }
            return self.check_room(id).map(|()| None);
        };
        known.check_epoch(epoch)?;
        let mut expected = 0;
        if epoch == known.epoch {
            let sent = (sequence, batch.last_sequence());
            let is_same = |old: &&StoredBatch| (old.first_sequence, old.last_sequence) == sent;
            if let Some(first_copy) = known.batches.iter().find(is_same) {
                return Ok(Some(*first_copy));
            }
            expected = known.batches.last().map_or(0, StoredBatch::next_sequence);
        }
        if sequence != expected {
            return Err(out_of_order(id, batch, expected));
        }
        match known.transaction_start() {
            Some(start) if !batch.attributes.is_transactional() => {
                Err(ErrorCode::INVALID_TXN_STATE.because(format!(
                    "producer {id} has a transaction open since offset {start}, and sent a batch outside it"
                )))
            }
            _ => Ok(None),
        }
    }

    /// Refuses a producer that would be one too many.
    pub(crate) fn check_room(&self, id: ProducerId) -> Result<(), Refusal> {
        if self.known.len() >= MAX_PRODUCERS && !self.known.contains_key(&id) {
            // Clients would try again after a quota's code, until their time is up.
            return Err(ErrorCode::POLICY_VIOLATION.because(format!(
                "the partition knows {MAX_PRODUCERS} producer ids, which is the limit, until some \
                 have been idle for producer.id.expiration.ms: reuse producers"
            )));
        }
        Ok(())
    }

    /// Whether the producer has a transaction open in `epoch`. Refuses an epoch that is past.
    pub(crate) fn is_in_transaction(&self, id: ProducerId, epoch: i16) -> Result<bool, Refusal> {
        let Some(known) = self.known.get(&id) else { return Ok(false) };
        known.check_epoch(epoch)?;
        Ok(known.epoch == epoch && known.transaction_start().is_some())
    }

    /// Whether a marker from `offset` on may have ended the producer's transaction of `epoch`. One
    /// that brings a new epoch with it ends the transaction before.
    pub(crate) fn has_ended_since(&self, id: ProducerId, epoch: i16, offset: Offset) -> bool {
        match self.known.get(&id) {
            Some(known) => {
                known.epoch == epoch && known.marker_offset >= offset && !known.marker_bumped_epoch
            }
            None => self.forgotten_marker >= offset,
        }
    }

    /// Notes a batch that was sent to be verified, so that no later one can overtake it.
    pub(crate) fn expect(&mut self, id: ProducerId, batch: &BatchHeader, now: Timestamp) {
        if self.known.contains_key(&id) {
            return;
        }
        if self.newcomers.len() >= MAX_NEWCOMERS && !self.newcomers.contains_key(&id) {
            self.newcomers.pop_first();
        }
        let new =
            Newcomer { epoch: batch.producer_epoch, sequence: batch.base_sequence, since: now };
        let old = self.newcomers.entry(id).or_insert(new);
        if new.epoch > old.epoch || new.epoch == old.epoch && new.sequence < old.sequence {
            *old = new;
        }
    }

    /// Checks the sequence with which an unknown producer opens a transaction.
    pub(crate) fn check_newcomer(
        &self,
        id: ProducerId,
        batch: &BatchHeader,
        bumps_epoch: bool,
    ) -> Result<(), Refusal> {
        let first = self.newcomers.get(&id).filter(|first| first.epoch == batch.producer_epoch);
        let expected = if bumps_epoch { Some(0) } else { first.map(|first| first.sequence) };
        match expected.filter(|_| !self.known.contains_key(&id)) {
            Some(expected) if batch.base_sequence > expected => {
                Err(out_of_order(id, batch, expected))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn check_marker(&self, marker: &Marker, bumps_epoch: bool) -> Result<(), Refusal> {
        let Marker { producer_id: id, producer_epoch: epoch, coordinator_epoch, .. } = *marker;
        let Some(known) = self.known.get(&id) else { return Ok(()) };
        known.check_epoch(epoch)?;
        // Such a marker is a late copy of the one that began this epoch (KIP-1228). With nothing
        // open it does no harm, and the last epoch of all cannot be raised.
        if bumps_epoch
            && epoch == known.epoch
            && epoch != i16::MAX
            && known.transaction_start().is_some()
        {
            return Err(ErrorCode::INVALID_PRODUCER_EPOCH.because(format!(
                "a marker of epoch {epoch} cannot end the transaction that producer {id} began in it"
            )));
        }
        if coordinator_epoch < known.coordinator_epoch {
            return Err(ErrorCode::TRANSACTION_COORDINATOR_FENCED.because(format!(
                "producer {id} has a marker from coordinator epoch {}, and this is from {coordinator_epoch}",
                known.coordinator_epoch
            )));
        }
        Ok(())
    }

    /// Notes that the marker just recorded raised its producer's epoch, which only a leader knows.
    pub(crate) fn note_bump(&mut self, id: ProducerId) {
        self.known.entry(id).and_modify(|known| known.marker_bumped_epoch = true);
    }
}

impl Producer {
    #[inline]
    fn check_epoch(&self, epoch: i16) -> Result<(), Refusal> {
        if epoch < self.epoch {
            return Err(ErrorCode::INVALID_PRODUCER_EPOCH.because(format!(
                "producer {} sent epoch {epoch}, and has already written with epoch {}",
                self.id, self.epoch
            )));
        }
        Ok(())
    }
}

fn out_of_order(id: ProducerId, batch: &BatchHeader, expected: i32) -> Refusal {
    ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER.because(format!(
        "producer {id} sent sequence {} in epoch {}, and the next is {expected}",
        batch.base_sequence, batch.producer_epoch
    ))
}
