//! Walking a log file that may be damaged anywhere.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use klamm_protocol::record::{Batch, BatchError, BatchHeader, MAX_DECOMPRESSED_BYTES};

/// A file that is known to be an ordinary one, with its size.
pub(super) fn open(path: &Path) -> Result<(File, u64)> {
    // Opening a named pipe would wait for its writer.
    let about = path.metadata()?;
    ensure!(about.is_file(), "it is not a file");
    Ok((File::open(path)?, about.len()))
}

#[derive(Debug)]
pub(super) struct Segment {
    file: File,
    pub(super) size: u64,
}

impl Segment {
    pub(super) fn open(path: &Path) -> Result<Segment> {
        open(path).map(|(file, size)| Segment { file, size })
    }

    /// None if no whole batch lies between `position` and the end.
    pub(super) fn header(&self, position: u64) -> Result<Option<BatchHeader>> {
        let (mut bytes, left) = ([0; BatchHeader::SIZE], self.size.saturating_sub(position));
        let bytes = &mut bytes[..left.min(BatchHeader::SIZE as u64) as usize];
        self.file.read_exact_at(bytes, position)?;
        // A length that passes the end is a torn batch to Kafka, whatever else it holds.
        let length = bytes.get(8..12).and_then(|length| length.try_into().ok());
        let length = length.map_or(i32::MAX, i32::from_be_bytes);
        if i64::from(length) + 12 > left as i64 {
            return Ok(None);
        }
        match BatchHeader::parse(bytes) {
            Err(BatchError::Truncated) => Ok(None),
            parsed => parsed.map(Some).with_context(|| {
                format!("the {left} bytes from position {position} do not start with a batch")
            }),
        }
    }

    pub(super) fn batch<'a>(
        &self,
        position: u64,
        header: &BatchHeader,
        buffer: &'a mut Vec<u8>,
    ) -> Result<Batch<'a>> {
        let size = header.size_bytes;
        ensure!(size <= MAX_DECOMPRESSED_BYTES, "it has over {MAX_DECOMPRESSED_BYTES} bytes");
        buffer.resize(size, 0);
        self.file.read_exact_at(buffer, position)?;
        Ok(Batch::parse(buffer)?)
    }
}
