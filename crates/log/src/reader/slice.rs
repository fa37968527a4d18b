//! The answer to a read: where the bytes are, rather than the bytes.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use crate::disk::DiskFile;
use crate::scan::{self, BULK_BYTES};
use crate::segment::Segment;
use crate::{LogError, Wait};

/// Bytes in one segment. They start with a whole batch, and the last batch may be cut.
///
/// It holds no descriptor. Once its segment is deleted, compacted or truncated it gives either the
/// same bytes as before or an error.
#[derive(Clone, Debug)]
pub struct Slice {
    pub(super) segment: Arc<Segment>,
    bytes: Range<u64>,
    is_at_end: bool,
}

#[expect(clippy::len_without_is_empty, reason = "a slice is never empty")]
impl Slice {
    pub(super) fn new(segment: Arc<Segment>, bytes: Range<u64>, is_at_end: bool) -> Slice {
        Slice { segment, bytes, is_at_end }
    }

    /// Where it starts in the file that [`open`](Slice::open) gives.
    pub fn position(&self) -> u64 {
        self.bytes.start
    }

    pub fn len(&self) -> usize {
        (self.bytes.end - self.bytes.start) as usize
    }

    /// Whether it reaches the request's `below`. If not, more can be read at once.
    pub fn is_at_end(&self) -> bool {
        self.is_at_end
    }

    /// The segment's file. It is opened again if it was closed since the read.
    pub fn open(&self) -> io::Result<Arc<dyn DiskFile>> {
        if !self.segment.lending.lend(self.bytes.end) {
            return Err(self.gone().into());
        }
        Ok(self.segment.file.get(Wait::ForDisk)?)
    }

    /// Copies the bytes, waiting for the disk if need be.
    pub fn read_to_vec(&self) -> Result<Vec<u8>, LogError> {
        let mut bytes = vec![0; self.len()];
        let file = self.segment.file.get(Wait::ForDisk)?;
        let read =
            scan::read(&*file, self.segment.path(), &mut bytes, self.position(), Wait::ForDisk);
        // Checked last: a read that races with a cut may see zeros.
        if self.segment.lending.has_kept(self.bytes.end) {
            read.map(|()| bytes)
        } else {
            Err(self.gone())
        }
    }

    fn gone(&self) -> LogError {
        LogError::Gone { path: self.segment.path().to_owned() }
    }

    /// Probes the last byte of each stretch, and reads those that are cold if it may wait.
    pub(super) fn warm(&self, wait: Wait) -> Result<(), LogError> {
        let (file, path) = (self.segment.file.get(wait)?, self.segment.path());
        let mut scratch = Vec::new();
        for start in self.bytes.clone().step_by(BULK_BYTES) {
            let end = self.bytes.end.min(start + BULK_BYTES as u64);
            match scan::read(&*file, path, &mut [0], end - 1, Wait::Never) {
                Err(_) if wait == Wait::ForDisk => {
                    scratch.resize((end - start) as usize, 0);
                    scan::read(&*file, path, &mut scratch, start, wait)?;
                }
                probed => probed?,
            }
        }
        Ok(())
    }
}
