//! A leader's appends in transactions.

use klamm_protocol::record::{Marker, ValidBatch};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, ProducerId, Refusal, Timestamp};

use super::{Appended, Log};
use crate::{ActiveProducer, AppendError};

/// The most transactions that are open in one partition. Their producers cannot be forgotten.
pub const MAX_OPEN_TRANSACTIONS: usize = 40_000;

impl Log {
    /// Every producer that the log remembers, by id.
    pub fn producers(&self) -> Vec<ActiveProducer> {
        self.producers.describe()
    }

    /// Whether a producer may write in a transaction. It may if it has one open here in `epoch`.
    /// To open one, its coordinator must have vouched for it, and `vouched_at` is where the log
    /// ended before that was asked. If a marker has come since, the batch is late (KIP-890).
    pub fn may_write(
        &self,
        producer: ProducerId,
        epoch: i16,
        vouched_at: Option<Offset>,
    ) -> Result<bool, Refusal> {
        if self.producers.is_in_transaction(producer, epoch)? {
            return Ok(true);
        } else if self.shared.unstable.lock().open_count() >= MAX_OPEN_TRANSACTIONS {
            return Err(ErrorCode::THROTTLING_QUOTA_EXCEEDED.because(format!(
                "the partition has {MAX_OPEN_TRANSACTIONS} open transactions, which is the limit"
            )));
        }
        match vouched_at {
            Some(offset) if self.producers.has_ended_since(producer, epoch, offset) => {
                Err(ErrorCode::INVALID_TXN_STATE
                    .because(format!("the transaction of producer {producer} has already ended")))
            }
            _ => Ok(vouched_at.is_some()),
        }
    }

    /// As [`append`](Log::append), for a producer's batch in a transaction. Gives none, and writes
    /// nothing, unless it [`may_write`](Log::may_write). `bumps_epoch` is for transaction version 2.
    pub fn append_transactional(
        &mut self,
        batch: &ValidBatch,
        bumps_epoch: bool,
        vouched_at: Option<Offset>,
        epoch: LeaderEpoch,
        now: Timestamp,
    ) -> Result<Option<Appended>, AppendError> {
        let header = batch.header();
        let id = header.producer_id.ok_or_else(no_producer)?;
        self.producers.check_room(id).map_err(AppendError::Refused)?;
        let may_write = self.may_write(id, header.producer_epoch, vouched_at);
        if !may_write.map_err(AppendError::Refused)? {
            self.producers.expect(id, header, now);
            return Ok(None);
        }
        self.producers.check_newcomer(id, header, bumps_epoch).map_err(AppendError::Refused)?;
        self.append(batch, epoch, now).map(Some)
    }

    /// Appends a batch that a coordinator writes in a producer's transaction, whatever its sequence.
    pub fn append_unsequenced(
        &mut self,
        batch: &ValidBatch,
        epoch: LeaderEpoch,
        now: Timestamp,
    ) -> Result<Appended, AppendError> {
        let id = batch.header().producer_id.ok_or_else(no_producer)?;
        let checked = self.producers.is_in_transaction(id, batch.header().producer_epoch);
        checked.map_err(AppendError::Refused)?;
        self.store(batch, None, epoch, now)
    }

    /// Ends a producer's transaction, if it has one. `bumps_epoch` is for transaction version 2,
    /// whose markers carry the epoch after the transaction's.
    pub fn append_marker(
        &mut self,
        marker: &Marker,
        bumps_epoch: bool,
        epoch: LeaderEpoch,
        now: Timestamp,
    ) -> Result<Appended, AppendError> {
        self.producers.check_marker(marker, bumps_epoch).map_err(AppendError::Refused)?;
        let appended = self.store(&ValidBatch::marker(marker, now), Some(*marker), epoch, now)?;
        if bumps_epoch {
            self.producers.note_bump(marker.producer_id);
        }
        Ok(appended)
    }
}

fn no_producer() -> AppendError {
    let cause = "a batch in a transaction needs a producer id";
    AppendError::Refused(ErrorCode::INVALID_RECORD.because(cause))
}
