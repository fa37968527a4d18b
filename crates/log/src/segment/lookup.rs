//! Searching a segment's indexes, whose older entries are in files and newer ones in memory.

use std::ops::{ControlFlow, Range};

use klamm_protocol::Offset;

use super::Segment;
use crate::index::{OffsetEntry, TimeEntry};
use crate::names::Part;
use crate::scan::LOOKUP_BYTES;
use crate::storage::LazyMapping;
use crate::{Aborted, LogError, Wait};

/// How much of the aborted index is copied out of memory at a time, so that no append waits long.
const COPIED_ABORT_BYTES: usize = 128 * Aborted::BYTES;

/// Where a batch is.
#[derive(Debug)]
pub(crate) struct Found {
    pub(crate) bytes: Range<u64>,
    /// Whether it was written just now, so that it and all after it are in the page cache.
    pub(crate) is_recent: bool,
}

impl Segment {
    /// Finds the batch that holds `offset`, or the next one. The offset must be before the
    /// segment's end.
    pub(crate) fn find(&self, offset: Offset, wait: Wait) -> Result<Found, LogError> {
        if let Some(found) = self.find_recent(offset) {
            return Ok(found);
        }
        let (entry, _) = self.entries_around(Part::Index, OffsetEntry::decode, wait, |entry| {
            entry.offset <= offset
        })?;
        let from = entry.map_or(0, |entry| entry.position);
        let mut scan = self.scan(from..self.summary().size(), LOOKUP_BYTES, wait)?;
        if let Some(entry) = entry
            && scan.header()?.is_none_or(|header| header.last_offset() != entry.offset)
        {
            return Err(scan.damaged(format!(
                "its index says that the batch here ends at offset {}; \
                 if it is the index that is wrong, remove that and it is rebuilt at the next start",
                entry.offset
            )));
        }
        while let Some(header) = scan.header()? {
            if header.last_offset() >= offset {
                let bytes = scan.position()..scan.position() + header.size_bytes as u64;
                return Ok(Found { bytes, is_recent: false });
            }
            scan.skip(&header);
        }
        Err(scan.damaged(format!("the segment ends before offset {offset}")))
    }

    fn find_recent(&self, offset: Offset) -> Option<Found> {
        let relative = u32::try_from(offset - self.base_offset).ok()?;
        let state = self.state.lock();
        let next = state.recent.partition_point(|&(base, _)| base <= relative);
        let start = state.recent[next.checked_sub(1)?].1.into();
        let end = state.recent.get(next).map_or(state.indexer.summary.size(), |next| next.1.into());
        Some(Found { bytes: start..end, is_recent: state.recent_closings == self.file.closings() })
    }

    /// The last entry of the time index for which `is_early` holds.
    pub(crate) fn last_time_entry(
        &self,
        is_early: impl Fn(&TimeEntry) -> bool,
    ) -> Result<Option<TimeEntry>, LogError> {
        Ok(self.entries_around(Part::TimeIndex, TimeEntry::decode, Wait::ForDisk, is_early)?.0)
    }

    /// An offset that no batch reaches which starts before `position`.
    pub(crate) fn offset_past(&self, position: u64, wait: Wait) -> Result<Offset, LogError> {
        let is_early = |entry: &OffsetEntry| entry.position < position;
        let (_, next) = self.entries_around(Part::Index, OffsetEntry::decode, wait, is_early)?;
        Ok(next.map_or(self.summary().end_offset, |entry| entry.offset))
    }

    /// Shows `visit` the aborted transactions whose markers are in `markers`, until it has enough.
    pub(crate) fn each_aborted(
        &self,
        mut markers: Range<Offset>,
        wait: Wait,
        mut visit: impl FnMut(Aborted) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>, LogError> {
        let path = self.path_of(Part::Aborts);
        loop {
            let (copied, written_bytes, may_be_written) = {
                let state = self.state.lock();
                let (unwritten, written_bytes) = state.indexer.unwritten(Part::Aborts);
                let early = Aborted::count_before(unwritten, markers.start, path, written_bytes)?;
                let rest = &unwritten[early * Aborted::BYTES..];
                let copied = rest[..rest.len().min(COPIED_ABORT_BYTES)].to_vec();
                (copied, written_bytes as usize, early == 0 && written_bytes > 0)
            };
            let mapping = may_be_written.then(|| self.abort_index.get(written_bytes, wait));
            let mapping = mapping.transpose()?;
            let written = mapping.as_ref().map_or(&[][..], |it| &(**it).as_ref()[..written_bytes]);
            let from = Aborted::count_before(written, markers.start, path, 0)? * Aborted::BYTES;
            let entries = written[from..].as_chunks().0.iter().chain(copied.as_chunks().0);
            for (entry, position) in entries.zip((from as u64..).step_by(Aborted::BYTES)) {
                let aborted = Aborted::decode(entry, path, position)?;
                if aborted.marker_offset >= markers.end {
                    return Ok(ControlFlow::Continue(()));
                } else if visit(aborted).is_break() {
                    return Ok(ControlFlow::Break(()));
                }
                markers.start = aborted.marker_offset + 1;
            }
            if copied.len() < COPIED_ABORT_BYTES {
                return Ok(ControlFlow::Continue(()));
            }
        }
    }

    /// A copy of one of its indexes, all of which must be in the file.
    pub(crate) fn entries(&self, part: Part) -> Result<Vec<u8>, LogError> {
        match self.summary().file_bytes(part) as usize {
            0 => Ok(Vec::new()),
            len => Ok((*self.index(part).get(len, Wait::ForDisk)?).as_ref()[..len].to_vec()),
        }
    }

    fn index(&self, part: Part) -> &LazyMapping {
        match part {
            Part::Index => &self.offset_index,
            Part::TimeIndex => &self.time_index,
            Part::Aborts => &self.abort_index,
            Part::Log => unreachable!("the batches are no index"),
        }
    }

    /// The last entry for which `is_early` holds, and the one after it.
    fn entries_around<const N: usize, E>(
        &self,
        part: Part,
        decode: fn(&[u8; N], Offset) -> E,
        wait: Wait,
        is_early: impl Fn(&E) -> bool,
    ) -> Result<(Option<E>, Option<E>), LogError> {
        let search = |bytes: &[u8]| {
            let (entries, _) = bytes.as_chunks::<N>();
            let late = entries.partition_point(|entry| is_early(&decode(entry, self.base_offset)));
            let at = |index: usize| Some(decode(entries.get(index)?, self.base_offset));
            (late.checked_sub(1).and_then(at), at(late))
        };
        let (written_bytes, first_unwritten) = {
            let state = self.state.lock();
            let (unwritten, written_bytes) = state.indexer.unwritten(part);
            match search(unwritten) {
                (None, first) if written_bytes > 0 => (written_bytes as usize, first),
                found => return Ok(found),
            }
        };
        let mapping = self.index(part).get(written_bytes, wait)?;
        let (early, late) = search(&(*mapping).as_ref()[..written_bytes]);
        Ok((early, late.or(first_unwritten)))
    }
}
