//! A partition's part in transactions: letting them open, and ending them.

use std::sync::Arc;

use klamm_cluster::replica::Acks;
use klamm_log::{ActiveProducer, Log};
use klamm_protocol::record::{BatchHeader, Marker, ValidBatch};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, ProducerId, Refusal};

use super::{Partition, Written, refusal};

/// The leader epoch and the log's end at the moment before a transaction's coordinator was asked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clearance {
    epoch: LeaderEpoch,
    end: Offset,
}

impl Clearance {
    /// Under another leader the log may have been cut, so the offset says nothing.
    fn offset_in(self, epoch: LeaderEpoch) -> Result<Offset, Refusal> {
        (self.epoch == epoch)
            .then_some(self.end)
            .ok_or_else(|| refusal(ErrorCode::NOT_LEADER_OR_FOLLOWER))
    }
}

/// What became of a transactional batch.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Attempt {
    Written(Written),
    /// It would open a transaction here. Ask the coordinator, and come back with this.
    Unverified(Clearance),
}

impl Partition {
    /// Appends a producer's transactional batch, if its transaction is open here or it is
    /// `cleared`. `bumps_epoch` is for transaction version 2. If the wait is cancelled, the batch
    /// may still be appended.
    pub(crate) async fn append_transactional(
        self: &Arc<Self>,
        batch: ValidBatch,
        acks: Acks,
        bumps_epoch: bool,
        cleared: Option<Clearance>,
    ) -> Result<Attempt, Refusal> {
        let bytes = batch.header().size_bytes;
        let append = move |this: &Arc<Self>, log: &mut Log, epoch| {
            let vouched_at = cleared.map(|cleared| cleared.offset_in(epoch)).transpose()?;
            let appended = this.appending(log, |log, now| {
                log.append_transactional(&batch, bumps_epoch, vouched_at, epoch, now)
            })?;
            Ok(match appended {
                Some(appended) => Attempt::Written(Written::new(appended, log, epoch, acks)),
                None => Attempt::Unverified(Clearance { epoch, end: log.end_offset() }),
            })
        };
        self.write_as_leader(bytes, None, acks, append).await
    }

    /// The same decision without a batch, for a group coordinator, which is its partition's only
    /// writer. None means that it may write.
    pub(crate) async fn clear(
        self: &Arc<Self>,
        producer: ProducerId,
        epoch: i16,
        cleared: Option<Clearance>,
    ) -> Result<Option<Clearance>, Refusal> {
        let decide = move |_: &Arc<Self>, log: &mut Log, leader_epoch| {
            let vouched_at = cleared.map(|cleared| cleared.offset_in(leader_epoch)).transpose()?;
            let may_write = log.may_write(producer, epoch, vouched_at)?;
            Ok((!may_write).then_some(Clearance { epoch: leader_epoch, end: log.end_offset() }))
        };
        self.write_as_leader(0, None, Acks::Leader, decide).await
    }

    /// Appends a group coordinator's transactional batch, after [`clear`](Partition::clear). Its
    /// sequence is not checked.
    pub(crate) async fn append_offsets(
        self: &Arc<Self>,
        batch: ValidBatch,
        believed: LeaderEpoch,
    ) -> Result<Written, Refusal> {
        let bytes = batch.header().size_bytes;
        let append = move |this: &Arc<Self>, log: &mut Log, epoch| {
            let appended =
                this.appending(log, |log, now| log.append_unsequenced(&batch, epoch, now))?;
            Ok(Written::new(appended, log, epoch, Acks::AllInSync))
        };
        self.write_as_leader(bytes, Some(believed), Acks::AllInSync, append).await
    }

    /// Ends a producer's transaction, unless a later producer or coordinator has written since.
    pub(crate) async fn append_marker(
        self: &Arc<Self>,
        marker: Marker,
        bumps_epoch: bool,
        believed: Option<LeaderEpoch>,
    ) -> Result<Written, Refusal> {
        let append = move |this: &Arc<Self>, log: &mut Log, epoch| {
            this.settle(log);
            let appended = this
                .appending(log, |log, now| log.append_marker(&marker, bumps_epoch, epoch, now))?;
            Ok(Written::new(appended, log, epoch, Acks::AllInSync))
        };
        self.write_as_leader(BatchHeader::SIZE, believed, Acks::AllInSync, append).await
    }

    /// Lets the log forget the transactions whose markers are committed. It can tell only so many
    /// apart, and beyond those its last stable offset would fall back at each new marker.
    pub(super) fn settle(&self, log: &mut Log) {
        let high_watermark = self.state.lock().replica.high_watermark();
        log.set_high_watermark(high_watermark);
    }

    /// The producers that this replica knows, whether it leads or follows.
    pub(crate) async fn producers(self: &Arc<Self>) -> Result<Vec<ActiveProducer>, ErrorCode> {
        let this = self.clone();
        self.directory.reads.run(move || Ok(this.lock_log()?.producers())).await
    }
}
