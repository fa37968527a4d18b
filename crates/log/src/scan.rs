//! Walking over the batches in a segment's file.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use klamm_protocol::record::{Batch, BatchError, BatchHeader, Marker};

use crate::Wait;
use crate::disk::DiskFile;
use crate::error::{Context, LogError};

/// Covers the default index interval, so a lookup among small batches takes one read.
pub(crate) const LOOKUP_BYTES: usize = 4096 + 2 * BatchHeader::SIZE;
/// For reading every byte.
pub(crate) const BULK_BYTES: usize = 256 << 10;

/// Stands at a batch, or at the end of its range. Holds one window of the file, or one batch.
pub(crate) struct Scan<'a> {
    file: Arc<dyn DiskFile>,
    path: &'a Path,
    wait: Wait,
    rest: Range<u64>,
    window_bytes: usize,
    window: Vec<u8>,
    window_at: u64,
}

impl<'a> Scan<'a> {
    pub(crate) fn new(
        file: Arc<dyn DiskFile>,
        path: &'a Path,
        range: Range<u64>,
        window_bytes: usize,
        wait: Wait,
    ) -> Scan<'a> {
        Scan { file, path, wait, rest: range, window_bytes, window: Vec::new(), window_at: 0 }
    }

    pub(crate) fn position(&self) -> u64 {
        self.rest.start
    }

    /// An error that names the batch at which the scan stands.
    pub(crate) fn damaged(&self, cause: impl ToString) -> LogError {
        LogError::damaged(self.path, self.position(), cause)
    }

    /// The header of the batch here, which is known to end within the range.
    pub(crate) fn header(&mut self) -> Result<Option<BatchHeader>, LogError> {
        if self.rest.is_empty() {
            return Ok(None);
        }
        let left = self.rest.end - self.rest.start;
        let bytes = self.load(left.min(BatchHeader::SIZE as u64) as usize)?;
        match BatchHeader::parse(&self.window[bytes]) {
            Ok(header) if header.size_bytes as u64 <= left => Ok(Some(header)),
            Ok(_) => Err(self.damaged(BatchError::Truncated)),
            Err(error) => Err(self.damaged(error)),
        }
    }

    /// The whole batch here, with its CRC verified.
    pub(crate) fn batch(&mut self, header: &BatchHeader) -> Result<Batch<'_>, LogError> {
        let bytes = self.load(header.size_bytes)?;
        let batch = Batch::parse(&self.window[bytes]).map_err(|error| self.damaged(error))?;
        batch.verify_crc().map_err(|error| self.damaged(error))?;
        Ok(batch)
    }

    /// The marker that the batch here holds. Any other batch is not read.
    pub(crate) fn marker(&mut self, header: &BatchHeader) -> Result<Option<Marker>, LogError> {
        if !header.attributes.is_control() {
            return Ok(None);
        }
        Marker::parse(&self.batch(header)?).map_err(|error| self.damaged(error))
    }

    pub(crate) fn skip(&mut self, header: &BatchHeader) {
        self.rest.start += header.size_bytes as u64;
    }

    /// Brings the next `len` bytes into the window, and says where in it they are.
    fn load(&mut self, len: usize) -> Result<Range<usize>, LogError> {
        let from = (self.rest.start - self.window_at) as usize;
        if from + len <= self.window.len() {
            return Ok(from..from + len);
        }
        let left = (self.rest.end - self.rest.start) as usize;
        self.window.resize(len.max(self.window_bytes).min(left), 0);
        self.window_at = self.rest.start;
        read(&*self.file, self.path, &mut self.window, self.window_at, self.wait)?;
        Ok(0..len)
    }
}

pub(crate) fn read(
    file: &dyn DiskFile,
    path: &Path,
    buffer: &mut [u8],
    position: u64,
    wait: Wait,
) -> Result<(), LogError> {
    match wait {
        Wait::Never => file.read_cached_at(buffer, position),
        Wait::ForDisk => file.read_at(buffer, position),
    }
    .doing("read", path)
}
