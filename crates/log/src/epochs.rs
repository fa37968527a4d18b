//! Which leader epoch each stretch of the log was written in.

use klamm_protocol::{LeaderEpoch, Offset, wire_structs};

wire_structs! {
    #[derive(Copy)]
    EpochStart {
        epoch: LeaderEpoch [0..],
        offset: Offset [0..],
    }
}

/// The first offset of each epoch. Both epochs and offsets rise.
///
/// A gap in a copied log counts to the epoch after it. The earlier one may really have ended
/// anywhere in the gap, and a replica that is told too late an end would keep what it must drop.
#[derive(Clone, Debug, Default)]
pub(crate) struct Epochs(pub(crate) Vec<EpochStart>);

impl Epochs {
    pub(crate) fn latest(&self) -> Option<LeaderEpoch> {
        self.0.last().map(|start| start.epoch)
    }

    /// Starts an epoch at the log's end. One in which nothing was written is forgotten.
    pub(crate) fn begin(&mut self, epoch: LeaderEpoch, offset: Offset) {
        self.forget_from(offset);
        while self.0.pop_if(|last| last.epoch > epoch).is_some() {}
        if self.latest() != Some(epoch) {
            self.0.push(EpochStart { epoch, offset });
        }
    }

    pub(crate) fn forget_from(&mut self, offset: Offset) {
        while self.0.pop_if(|last| last.offset >= offset).is_some() {}
    }

    pub(crate) fn forget_before(&mut self, offset: Offset) {
        let later = self.0.partition_point(|start| start.offset <= offset);
        if let Some(current) = later.checked_sub(1) {
            self.0.drain(..current);
            self.0[0].offset = offset;
        }
    }

    pub(crate) fn at(&self, offset: Offset) -> Option<LeaderEpoch> {
        let later = self.0.partition_point(|start| start.offset <= offset);
        Some(self.0[later.checked_sub(1)?].epoch)
    }

    pub(crate) fn end_of(
        &self,
        epoch: LeaderEpoch,
        log_end: Offset,
    ) -> Option<(LeaderEpoch, Offset)> {
        if self.latest() == Some(epoch) {
            return Some((epoch, log_end));
        }
        let later = self.0.partition_point(|start| start.epoch <= epoch);
        let known = later.checked_sub(1).map_or(epoch, |index| self.0[index].epoch);
        Some((known, self.0.get(later)?.offset))
    }
}
