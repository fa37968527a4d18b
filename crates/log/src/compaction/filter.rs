//! Deciding what is left of one batch.

use std::borrow::Cow;

use bytes::Bytes;
use klamm_protocol::record::{
    Batch, BatchBuilder, BatchError, BatchHeader, Compression, MAX_DECOMPRESSED_BYTES, Record,
};
use klamm_protocol::{Offset, Timestamp};

use super::keys::LatestOffsets;
use crate::index::NO_TIMESTAMP;

pub(super) struct Filter<'a> {
    pub(super) latest: &'a LatestOffsets,
    pub(super) start_offset: Offset,
    pub(super) tombstone_bound: Offset,
    /// The markers before this offset have no data left in any replica, if they have none here.
    pub(super) marker_bound: Offset,
    pub(super) now: Timestamp,
    /// When the tombstones that this round is the first to pass may go.
    pub(super) new_horizon: Timestamp,
}

impl Filter<'_> {
    /// The batch to write instead; none if no record is left. For a marker, `is_spent` says that
    /// nothing needs it any more, and for any other batch that it was aborted.
    pub(super) fn apply<'b>(
        &self,
        batch: &Batch<'b>,
        is_spent: bool,
        scratch: &mut Vec<u8>,
    ) -> Result<Option<Cow<'b, [u8]>>, BatchError> {
        let header = &batch.header;
        if header.base_offset >= self.latest.end {
            return Ok(Some(batch.as_bytes().into()));
        } else if header.attributes.is_control() {
            return self.apply_to_marker(batch, is_spent, scratch);
        } else if is_spent {
            return Ok(None);
        }
        let tombstones_expired = header.delete_horizon().is_some_and(|horizon| horizon <= self.now);
        let may_go = |offset: Offset| tombstones_expired && offset < self.tombstone_bound;
        let keeps = |record: &Record<'_>| match record.key {
            _ if record.offset >= self.latest.end => true,
            _ if record.offset < self.start_offset => false,
            None => false,
            Some(_) if record.value.is_none() && may_go(record.offset) => false,
            Some(key) => !self.latest.is_superseded(key, record.offset),
        };

        let records = batch.records(scratch, MAX_DECOMPRESSED_BYTES)?;
        let (mut kept, mut has_tombstone) = (0, false);
        for record in records.clone() {
            let record = record?;
            if keeps(&record) {
                kept += 1;
                has_tombstone |= record.value.is_none();
            }
        }
        // The clock starts only once the older records of every tombstone's key are gone.
        let is_fully_mapped = header.last_offset() < self.latest.end;
        let horizon = (header.delete_horizon().or(is_fully_mapped.then_some(self.new_horizon)))
            .filter(|_| has_tombstone);
        if kept == 0 {
            return Ok(None);
        } else if kept == header.record_count && horizon == header.delete_horizon() {
            return Ok(Some(batch.as_bytes().into()));
        }

        Ok(Some(rebuilt(header, records.flatten().filter(keeps), horizon)?.into()))
    }

    /// A spent marker waits as a tombstone does, for the sake of a reader that has seen its data.
    fn apply_to_marker<'b>(
        &self,
        batch: &Batch<'b>,
        is_spent: bool,
        scratch: &mut Vec<u8>,
    ) -> Result<Option<Cow<'b, [u8]>>, BatchError> {
        let header = &batch.header;
        let may_go = |horizon| horizon <= self.now && header.base_offset < self.marker_bound;
        match header.delete_horizon() {
            _ if header.record_count == 0 => Ok(None),
            Some(horizon) if is_spent && may_go(horizon) => Ok(None),
            None if is_spent => {
                let records = batch.records(scratch, MAX_DECOMPRESSED_BYTES)?.flatten();
                Ok(Some(rebuilt(header, records, Some(self.new_horizon))?.into()))
            }
            _ => Ok(Some(batch.as_bytes().into())),
        }
    }
}

fn rebuilt<'r>(
    header: &BatchHeader,
    survivors: impl Iterator<Item = Record<'r>>,
    horizon: Option<Timestamp>,
) -> Result<Vec<u8>, BatchError> {
    let mut survivors = survivors.peekable();
    let first_timestamp = survivors.peek().map_or(NO_TIMESTAMP, |first| first.timestamp);
    let mut builder = BatchBuilder::new(BatchHeader {
        attributes: header.attributes.with_delete_horizon(horizon.is_some()),
        base_timestamp: horizon.unwrap_or(first_timestamp),
        ..*header
    });
    survivors.for_each(|record| builder.push(&record));
    // Timestamps counted from a horizon take more room, which could put the batch past the
    // limit on decompression and so out of every later round's reach.
    let compression = match builder.size_bytes() > MAX_DECOMPRESSED_BYTES {
        true => Compression::None,
        false => header.attributes.compression()?,
    };
    Ok(builder.finish(compression, None).into())
}

/// A batch without records that still declares its offsets, its epoch and its producer's sequence.
pub(super) fn emptied(header: &BatchHeader) -> Bytes {
    let attributes = header.attributes.with_delete_horizon(false);
    BatchBuilder::new(BatchHeader { attributes, base_timestamp: NO_TIMESTAMP, ..*header })
        .finish(Compression::None, None)
}
