//! One segment: a file of batches and its indexes, shared by the writer and the readers.

mod lookup;

use std::collections::VecDeque;
use std::fmt;
use std::io::IoSlice;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use klamm_protocol::record::BatchHeader;
use klamm_protocol::{Offset, Timestamp};
use parking_lot::Mutex;

use crate::Aborted;
use crate::error::{Context, LogError};
use crate::index::{Indexer, Summary};
use crate::lending::Lending;
use crate::names::Part;
use crate::scan::{BULK_BYTES, Scan};
use crate::storage::{LazyFile, LazyMapping, Location, Storage, Wait};

/// How many of the newest batches can be found without reading the file.
const RECENT_BATCHES: usize = 64;

pub(crate) struct Segment {
    pub(crate) base_offset: Offset,
    pub(crate) file: LazyFile,
    pub(crate) lending: Arc<Lending>,
    offset_index: LazyMapping,
    time_index: LazyMapping,
    abort_index: LazyMapping,
    /// Never held across a disk call.
    state: Mutex<State>,
}

struct State {
    indexer: Indexer,
    /// The positions of the newest batches, each with the relative offset at which the one
    /// before it ends.
    recent: VecDeque<(u32, u32)>,
    /// The file's number of closings when the `recent` batches were written.
    recent_closings: u64,
    synced_bytes: u64,
    /// The file's number of closings before any byte after `synced_bytes` was written.
    synced_closings: u64,
}

/// The bytes of a segment that a sync is to cover.
#[derive(Debug)]
pub(crate) struct Unsynced {
    bytes: Range<u64>,
    closings_before: u64,
    closings_after: u64,
}

impl Segment {
    pub(crate) fn new(
        storage: &Arc<Storage>,
        folder: &Path,
        indexer: Indexer,
        synced_bytes: u64,
    ) -> Arc<Segment> {
        Arc::new(Segment::build(storage, folder, indexer, synced_bytes, false))
    }

    /// A segment that compaction or a truncation has made, which can be read before and after it
    /// is moved into place.
    pub(crate) fn staged(storage: &Arc<Storage>, folder: &Path, summary: Summary) -> Arc<Segment> {
        Arc::new(Segment::build(storage, folder, Indexer::resume(summary), summary.size(), true))
    }

    /// The first part of this segment, in the same file and with staged indexes.
    pub(crate) fn shortened(&self, folder: &Path, summary: Summary) -> Arc<Segment> {
        let storage = &self.file.location.storage;
        let new = Segment::build(storage, folder, Indexer::resume(summary), summary.size(), true);
        Arc::new(Segment { lending: self.lending.clone(), ..new })
    }

    fn build(
        storage: &Arc<Storage>,
        folder: &Path,
        indexer: Indexer,
        synced_bytes: u64,
        is_staged: bool,
    ) -> Segment {
        let Summary { base_offset, round, .. } = indexer.summary;
        let locate = |part: Part| {
            let staged = is_staged.then(|| part.staged_path(folder, base_offset, round));
            Location::new(storage, part.path(folder, base_offset), staged)
        };
        let recent = VecDeque::new();
        let state = State { indexer, recent, recent_closings: 0, synced_bytes, synced_closings: 0 };
        Segment {
            base_offset,
            lending: Arc::default(),
            file: LazyFile::new(locate(Part::Log)),
            offset_index: LazyMapping::new(locate(Part::Index)),
            time_index: LazyMapping::new(locate(Part::TimeIndex)),
            abort_index: LazyMapping::new(locate(Part::Aborts)),
            state: Mutex::new(state),
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.file.location.path
    }

    pub(crate) fn path_of(&self, part: Part) -> &Path {
        &self.locations()[part as usize].path
    }

    /// In the order of [`Part::ALL`].
    pub(crate) fn locations(&self) -> [&Location; 4] {
        let Segment { file, offset_index, time_index, abort_index, .. } = self;
        [&file.location, &offset_index.location, &time_index.location, &abort_index.location]
    }

    /// Forbids opening the files from now on. Those that are open stay readable.
    pub(crate) fn retire(&self) {
        self.locations().into_iter().for_each(Location::retire);
    }

    #[inline]
    pub(crate) fn summary(&self) -> Summary {
        self.state.lock().indexer.summary
    }

    pub(crate) fn indexer(&self) -> Indexer {
        self.state.lock().indexer.clone()
    }

    pub(crate) fn forget_written_entries(&self, written: &Summary) {
        self.state.lock().indexer.forget_written(written);
    }

    /// Writes batches at `position`, the segment's end, and then shows them to readers.
    #[inline]
    pub(crate) fn append(
        &self,
        headers: &[BatchHeader],
        bytes: &[IoSlice<'_>],
        position: u64,
        index_interval_bytes: u64,
        now: Timestamp,
    ) -> Result<(), LogError> {
        let file = self.file.get(Wait::ForDisk)?;
        file.write_at(bytes, position).doing("write", self.path())?;

        let closings = self.file.closings();
        let mut state = self.state.lock();
        if state.synced_bytes == position {
            state.synced_closings = closings;
        }
        if state.recent_closings != closings {
            state.recent_closings = closings;
            state.recent.clear();
        }
        for header in headers {
            if state.recent.len() == RECENT_BATCHES {
                state.recent.pop_front();
            }
            let Summary { end_offset, size_bytes, .. } = state.indexer.summary;
            state.recent.push_back(((end_offset - self.base_offset) as u32, size_bytes as u32));
            state.indexer.add(header, index_interval_bytes, now);
        }
        Ok(())
    }

    pub(crate) fn add_aborted(&self, aborted: &Aborted) {
        self.state.lock().indexer.add_aborts(&aborted.encode());
    }

    /// Removes whatever a failed write left after the last batch.
    pub(crate) fn trim(&self) -> Result<(), LogError> {
        self.file.get(Wait::ForDisk)?.set_size(self.summary().size()).doing("cut", self.path())
    }

    /// Removes what a truncation dropped from the file, unless a send may be reading it.
    pub(crate) fn trim_unless_lent(&self) -> Result<(), LogError> {
        if self.lending.give_up(self.summary().size()) { self.trim() } else { Ok(()) }
    }

    /// Ends the segment's time as the active one.
    pub(crate) fn seal(&self) {
        let mut state = self.state.lock();
        state.indexer.index_max_timestamp();
        state.recent = VecDeque::new();
    }

    pub(crate) fn unsynced(&self) -> Unsynced {
        let state = self.state.lock();
        Unsynced {
            bytes: state.synced_bytes..state.indexer.summary.size(),
            closings_before: state.synced_closings,
            closings_after: self.file.closings(),
        }
    }

    pub(crate) fn sync(&self, unsynced: &Unsynced) -> Result<(), LogError> {
        let file = self.file.get(Wait::ForDisk)?;
        file.sync().syncing(self.path())?;
        if self.file.closings() == unsynced.closings_before {
            return Ok(());
        }
        // While no descriptor is open the kernel may forget a failed write-back. It forgets the
        // pages with it, so reading them back shows whether the device has them.
        let mut scan = self.scan(unsynced.bytes.clone(), BULK_BYTES, Wait::ForDisk)?;
        while let Some(header) = scan.header()? {
            scan.batch(&header)?;
            scan.skip(&header);
        }
        Ok(())
    }

    pub(crate) fn mark_synced(&self, synced: &Unsynced) {
        let mut state = self.state.lock();
        (state.synced_bytes, state.synced_closings) = (synced.bytes.end, synced.closings_after);
    }

    pub(crate) fn scan(
        &self,
        range: Range<u64>,
        window_bytes: usize,
        wait: Wait,
    ) -> Result<Scan<'_>, LogError> {
        Ok(Scan::new(self.file.get(wait)?, self.path(), range, window_bytes, wait))
    }
}

impl fmt::Debug for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Segment").field(&self.path()).finish()
    }
}
