//! The index of aborted transactions. Each is listed with the segment that holds its marker.

use std::ops::{ControlFlow, Range};
use std::path::Path;

use bytes::{Buf, BufMut};
use klamm_protocol::{Offset, ProducerId};

use crate::shared::Shared;
use crate::{LogError, Wait};

const VERSION: i16 = 0;
const CRC_AT: usize = Aborted::BYTES - 4;

/// A transaction that wrote records to a log, and was aborted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Aborted {
    pub producer_id: ProducerId,
    pub first_offset: Offset,
    pub marker_offset: Offset,
    /// No transaction that ends after this one has a record before this offset.
    pub decided_offset: Offset,
}

impl Aborted {
    /// The size of an entry in the index.
    pub const BYTES: usize = 38;

    pub(crate) fn encode(&self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        let mut out = &mut bytes[..];
        out.put_i16(VERSION);
        out.put_i64(self.producer_id.0);
        out.put_i64(self.first_offset.0);
        out.put_i64(self.marker_offset.0);
        out.put_i64(self.decided_offset.0);
        let crc = crc_fast::crc32_iscsi(&bytes[..CRC_AT]);
        bytes[CRC_AT..].copy_from_slice(&crc.to_be_bytes());
        bytes
    }

    /// Reads the entry that is at `position` in the file at `path`.
    pub fn decode(
        bytes: &[u8; Self::BYTES],
        path: &Path,
        position: u64,
    ) -> Result<Aborted, LogError> {
        let (mut fields, mut crc) = bytes.split_at(CRC_AT);
        if crc.get_u32() != crc_fast::crc32_iscsi(fields) {
            let cause = "an entry's CRC does not match its bytes; it is rebuilt at the next start";
            return Err(LogError::damaged(path, position, cause));
        }
        let found = fields.get_i16();
        if found > VERSION {
            return Err(LogError::NewerFormat { path: path.to_owned(), found, known: VERSION });
        }
        Ok(Aborted {
            producer_id: ProducerId(fields.get_i64()),
            first_offset: Offset(fields.get_i64()),
            marker_offset: Offset(fields.get_i64()),
            decided_offset: Offset(fields.get_i64()),
        })
    }

    /// How many of `entries`, which start at `position` in their file, have their marker before
    /// `offset`.
    pub(crate) fn count_before(
        entries: &[u8],
        offset: Offset,
        path: &Path,
        position: u64,
    ) -> Result<usize, LogError> {
        let entries = entries.as_chunks().0;
        let (mut low, mut high) = (0, entries.len());
        while low < high {
            let middle = low.midpoint(high);
            let at = position + (middle * Self::BYTES) as u64;
            match Aborted::decode(&entries[middle], path, at)?.marker_offset < offset {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        Ok(low)
    }
}

/// The aborted transactions that reach into `offsets`, in the order of their markers. The answer
/// holds only if the segment at the start of `offsets` is still part of the log afterwards.
pub(crate) fn aborted_in(
    log: &Shared,
    offsets: Range<Offset>,
    wait: Wait,
) -> Result<Vec<Aborted>, LogError> {
    let mut found = Vec::new();
    let mut from = offsets.start;
    while from < log.aborts_end.get() {
        let Some(segment) = log.segment_at(from) else { break };
        let end = segment.summary().end_offset;
        let visit = |aborted: Aborted| {
            found.extend((aborted.first_offset < offsets.end).then_some(aborted));
            match aborted.decided_offset >= offsets.end {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        };
        if end <= from || segment.each_aborted(from..end, wait, visit)?.is_break() {
            break;
        }
        from = end;
    }
    Ok(found)
}
