//! The last offset of each key in the dirty part of a log.

use std::collections::HashMap;
use std::sync::Arc;

use klamm_protocol::Offset;
use klamm_protocol::record::{BatchError, MAX_DECOMPRESSED_BYTES};

use super::aborts::Aborts;
use crate::scan::BULK_BYTES;
use crate::segment::Segment;
use crate::{LogError, Wait};

/// What a key costs beside its bytes: its allocation's overhead, and its share of the table at the
/// moment that the table doubles.
const BYTES_PER_KEY: usize = 112;

/// Holds whole keys rather than digests, so no collision can cost a record. Never iterated.
#[derive(Debug)]
pub(super) struct LatestOffsets {
    offsets: HashMap<Box<[u8]>, Offset>,
    free_bytes: usize,
    /// The first offset that was not looked at.
    pub(super) end: Offset,
}

impl LatestOffsets {
    pub(super) fn build(
        segments: &[Arc<Segment>],
        mut aborts: Aborts<'_>,
        from: Offset,
        limit_bytes: usize,
        is_stopped: &dyn Fn() -> bool,
    ) -> Result<LatestOffsets, LogError> {
        let mut map = LatestOffsets { offsets: HashMap::new(), free_bytes: limit_bytes, end: from };
        let mut scratch = Vec::new();
        for segment in segments {
            let summary = segment.summary();
            if summary.end_offset <= from {
                continue;
            }
            let position = segment.find(from, Wait::ForDisk)?.bytes.start;
            let mut scan = segment.scan(position..summary.size(), BULK_BYTES, Wait::ForDisk)?;
            while let Some(header) = scan.header()? {
                if is_stopped() {
                    return Ok(map);
                } else if header.attributes.is_control() || aborts.cover(&header)? {
                    scan.skip(&header);
                    continue;
                }
                let position = scan.position();
                let damaged =
                    |error: BatchError| LogError::damaged(segment.path(), position, error);
                let batch = scan.batch(&header)?;
                for record in
                    batch.records(&mut scratch, MAX_DECOMPRESSED_BYTES).map_err(damaged)?
                {
                    let record = record.map_err(damaged)?;
                    if let Some(key) = record.key
                        && record.offset >= from
                        && !map.insert(key, record.offset)
                    {
                        map.end = record.offset;
                        return Ok(map);
                    }
                }
                scan.skip(&header);
            }
            map.end = summary.end_offset;
        }
        Ok(map)
    }

    /// Whether the key has a later record than the one at `offset`.
    pub(super) fn is_superseded(&self, key: &[u8], offset: Offset) -> bool {
        self.offsets.get(key).is_some_and(|latest| *latest > offset)
    }

    /// Returns whether there was room.
    fn insert(&mut self, key: &[u8], offset: Offset) -> bool {
        if let Some(latest) = self.offsets.get_mut(key) {
            *latest = offset;
            return true;
        }
        let cost = key.len() + BYTES_PER_KEY;
        if cost > self.free_bytes && !self.offsets.is_empty() {
            return false;
        }
        self.free_bytes = self.free_bytes.saturating_sub(cost);
        self.offsets.insert(key.into(), offset);
        true
    }
}
