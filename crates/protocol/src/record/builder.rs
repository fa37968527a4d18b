use bytes::Bytes;

use super::{BatchHeader, Compression, Compressor, Headers, Record, TimestampType, varint};
use crate::Timestamp;

/// A record's attributes and its six numbers, at their longest.
const MAX_FRAMING_BYTES: usize = 1 + 6 * varint::MAX_BYTES;

/// Writes one batch.
#[derive(Debug)]
pub struct BatchBuilder {
    header: BatchHeader,
    /// Room for the header, then the records, not yet compressed.
    bytes: Vec<u8>,
}

impl BatchBuilder {
    /// Starts an empty batch that takes its base offset and timestamp, epoch, flags and producer
    /// from `header`. It declares at least the offsets that `header` does.
    pub fn new(header: BatchHeader) -> BatchBuilder {
        BatchBuilder::with_buffer(header, Vec::new())
    }

    /// As [`new`](Self::new), in a buffer that is used again. It grows only if it must.
    pub fn with_buffer(header: BatchHeader, mut bytes: Vec<u8>) -> BatchBuilder {
        bytes.clear();
        bytes.resize(BatchHeader::SIZE, 0);
        BatchBuilder { header: BatchHeader { record_count: 0, ..header }, bytes }
    }

    /// The size of a batch that holds only `record`, at its base offset and timestamp.
    pub fn size_alone(record: &Record<'_>) -> usize {
        let size = fields_size(record, 0, 0);
        BatchHeader::SIZE + varint::size(size as i64) + size
    }

    /// Whether [`size_bytes`](Self::size_bytes) stays within `limit_bytes` if `record` is pushed.
    #[inline(always)]
    pub fn fits(&self, record: &Record<'_>, limit_bytes: usize) -> bool {
        let len = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
        let content = len(record.key) + len(record.value) + record.headers.as_bytes().len();
        if self.bytes.len() + content + MAX_FRAMING_BYTES <= limit_bytes {
            return true;
        }
        let (offset_delta, timestamp_delta) = self.deltas(record);
        let size = fields_size(record, offset_delta, timestamp_delta);
        self.bytes.len() + varint::size(size as i64) + size <= limit_bytes
    }

    #[inline]
    fn deltas(&self, record: &Record<'_>) -> (i64, i64) {
        let BatchHeader { base_offset, base_timestamp, .. } = self.header;
        (record.offset - base_offset, record.timestamp.0.wrapping_sub(base_timestamp.0))
    }

    /// Adds a record without headers at the next offset.
    pub fn append(&mut self, timestamp: Timestamp, key: Option<&[u8]>, value: Option<&[u8]>) {
        let offset = self.header.base_offset + i64::from(self.header.record_count);
        self.push(&Record { offset, timestamp, key, value, headers: Headers::default() });
    }

    /// Adds a record at its own offset, which must come after those already added.
    #[inline(always)]
    pub fn push(&mut self, record: &Record<'_>) {
        let (offset_delta, timestamp_delta) = self.deltas(record);
        let (header_count, header_bytes) = record.headers.parts();
        let size = fields_size(record, offset_delta, timestamp_delta);

        let BatchBuilder { header, bytes: out } = self;
        out.reserve(varint::size(size as i64) + size);
        // The attributes are a zero byte.
        varint::write_four([size as i64, 0, timestamp_delta, offset_delta], out);
        varint::write_bytes(record.key, out);
        varint::write_bytes(record.value, out);
        varint::write(header_count as i64, out);
        if header_count > 0 {
            out.extend_from_slice(header_bytes);
        }

        if header.attributes.timestamp_type() == TimestampType::CreateTime
            && (header.record_count == 0 || record.timestamp > header.max_timestamp)
        {
            header.max_timestamp = record.timestamp;
        }
        let offset_delta = i32::try_from(offset_delta).expect("a batch spans under 2^31 offsets");
        header.last_offset_delta = header.last_offset_delta.max(offset_delta);
        header.record_count += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.header.record_count == 0
    }

    #[inline]
    pub fn record_count(&self) -> i32 {
        self.header.record_count
    }

    /// The size of the batch before compression.
    #[inline]
    pub fn size_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Compresses the records, at the codec's default level if none is given, and seals the batch.
    /// An empty batch is never compressed.
    pub fn finish(self, compression: Compression, level: Option<i32>) -> Bytes {
        let mut bytes = self.pack(&mut Compressor::new(compression, level));
        BatchBuilder::seal(&mut bytes, |_| {});
        bytes.into()
    }

    /// Compresses the records within the batch's own buffer. The result lacks only its CRC.
    pub fn pack(self, compressor: &mut Compressor) -> Vec<u8> {
        let compression = if self.is_empty() { Compression::None } else { compressor.codec() };
        let BatchBuilder { mut header, mut bytes } = self;
        if compression != Compression::None {
            let packed = compressor.compress(&bytes[BatchHeader::SIZE..]);
            bytes.truncate(BatchHeader::SIZE);
            bytes.reserve_exact(packed.len());
            bytes.extend_from_slice(packed);
        }
        header.attributes = header.attributes.with_compression(compression);
        header.size_bytes = bytes.len();
        bytes[..BatchHeader::SIZE].copy_from_slice(&header.encode());
        bytes
    }

    /// Changes the header of what [`pack`](Self::pack) gave, and sets its CRC.
    pub fn seal(packed: &mut [u8], change: impl FnOnce(&mut BatchHeader)) {
        let mut header = BatchHeader::parse(packed).expect("a packed batch has a header");
        change(&mut header);
        header.seal(&packed[BatchHeader::SIZE..]);
        packed[..BatchHeader::SIZE].copy_from_slice(&header.encode());
    }
}

/// The bytes that follow a record's length.
#[inline(always)]
fn fields_size(record: &Record<'_>, offset_delta: i64, timestamp_delta: i64) -> usize {
    let (header_count, header_bytes) = record.headers.parts();
    1 + varint::size(timestamp_delta)
        + varint::size(offset_delta)
        + varint::size_of_bytes(record.key)
        + varint::size_of_bytes(record.value)
        + varint::size(header_count as i64)
        + header_bytes.len()
}
