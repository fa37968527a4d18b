use bytes::Bytes;

use super::{BatchHeader, Compression, Headers, Record, TimestampType, varint};
use crate::Timestamp;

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
        let header = BatchHeader { record_count: 0, ..header };
        BatchBuilder { header, bytes: vec![0; BatchHeader::SIZE] }
    }

    /// Adds a record without headers at the next offset.
    pub fn append(&mut self, timestamp: Timestamp, key: Option<&[u8]>, value: Option<&[u8]>) {
        let offset = self.header.base_offset + i64::from(self.header.record_count);
        self.push(&Record { offset, timestamp, key, value, headers: Headers::default() });
    }

    /// Adds a record at its own offset, which must come after those already added.
    pub fn push(&mut self, record: &Record<'_>) {
        let header = &mut self.header;
        let offset_delta = record.offset - header.base_offset;
        let timestamp_delta = record.timestamp.0.wrapping_sub(header.base_timestamp.0);
        let (header_count, header_bytes) = record.headers.parts();
        let size = 1
            + varint::size(timestamp_delta)
            + varint::size(offset_delta)
            + varint::size_of_bytes(record.key)
            + varint::size_of_bytes(record.value)
            + varint::size(header_count as i64)
            + header_bytes.len();

        let out = &mut self.bytes;
        out.reserve(size + 5);
        varint::write(size as i64, out);
        out.push(0);
        varint::write(timestamp_delta, out);
        varint::write(offset_delta, out);
        varint::write_bytes(record.key, out);
        varint::write_bytes(record.value, out);
        varint::write(header_count as i64, out);
        out.extend_from_slice(header_bytes);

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

    /// The size of the batch before compression.
    pub fn size_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Compresses the records, at the codec's default level if none is given, and seals the batch.
    /// An empty batch is never compressed.
    pub fn finish(self, compression: Compression, level: Option<i32>) -> Bytes {
        let compression = if self.is_empty() { Compression::None } else { compression };
        let BatchBuilder { mut header, mut bytes } = self;
        if compression != Compression::None {
            let mut packed = vec![0; BatchHeader::SIZE];
            compression.compress(&bytes[BatchHeader::SIZE..], level, &mut packed);
            bytes = packed;
        }
        header.attributes = header.attributes.with_compression(compression);
        header.seal(&bytes[BatchHeader::SIZE..]);
        bytes[..BatchHeader::SIZE].copy_from_slice(&header.encode());
        bytes.into()
    }
}
