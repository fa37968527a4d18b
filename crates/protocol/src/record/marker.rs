//! The control record that ends a producer's transaction in one partition.

use bytes::Bytes;

use super::{Attributes, Batch, BatchBuilder, BatchError, BatchHeader, Compression};
use crate::{ProducerId, Timestamp};

/// A marker's record takes under 30 bytes. This leaves room for later versions.
const MAX_MARKER_BYTES: usize = 64 << 10;

/// How a transaction ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Abort = 0,
    Commit = 1,
}

/// The end of a transaction, as a partition stores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker {
    pub producer_id: ProducerId,
    pub producer_epoch: i16,
    pub verdict: Verdict,
    /// The leader epoch of the coordinator that decided, so that a deposed one can be refused.
    pub coordinator_epoch: i32,
}

impl Marker {
    /// Reads a marker. Gives none for data, for a control record of another kind, and for a
    /// control batch that compaction has emptied.
    pub fn parse(batch: &Batch<'_>) -> Result<Option<Marker>, BatchError> {
        let BatchHeader { attributes, producer_id, producer_epoch, .. } = batch.header;
        let Some(producer_id) = producer_id.filter(|_| attributes.is_control()) else {
            return Ok(None);
        };
        let mut scratch = Vec::new();
        let Some(record) = batch.records(&mut scratch, MAX_MARKER_BYTES)?.next().transpose()?
        else {
            return Ok(None);
        };
        // Key and value each begin with a version. Later ones may only add to the end.
        let verdict = match record.key.and_then(|key| key.get(2..4)).ok_or(BatchError::Record)? {
            [0, 0] => Verdict::Abort,
            [0, 1] => Verdict::Commit,
            _ => return Ok(None),
        };
        let epoch = record.value.and_then(|value| value.get(2..)?.first_chunk());
        let coordinator_epoch = i32::from_be_bytes(*epoch.ok_or(BatchError::Record)?);
        Ok(Some(Marker { producer_id, producer_epoch, verdict, coordinator_epoch }))
    }

    /// A whole control batch at offset 0.
    pub fn to_batch(&self, now: Timestamp) -> Bytes {
        let mut batch = BatchBuilder::new(BatchHeader {
            attributes: Attributes::MARKER,
            producer_id: Some(self.producer_id),
            producer_epoch: self.producer_epoch,
            ..BatchHeader::new(now)
        });
        let [a, b, c, d] = self.coordinator_epoch.to_be_bytes();
        batch.append(now, Some(&[0, 0, 0, self.verdict as u8]), Some(&[0, 0, a, b, c, d]));
        batch.finish(Compression::None, None)
    }
}
