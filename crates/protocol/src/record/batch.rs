//! Reading batches and their records, without copying.

use super::header::CRC_FROM;
use super::{BatchError, BatchHeader, Compression, Decompressor, TimestampType, varint};
use crate::{Offset, Timestamp};

/// A whole batch. Only its header has been checked.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    pub header: BatchHeader,
    bytes: &'a [u8],
}

impl<'a> Batch<'a> {
    /// Reads the batch at the start of `bytes`.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Batch<'a>, BatchError> {
        let header = BatchHeader::parse(bytes)?;
        let bytes = bytes.get(..header.size_bytes).ok_or(BatchError::Truncated)?;
        Ok(Batch { header, bytes })
    }

    /// The batch as it is stored, header included.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub fn verify_crc(&self) -> Result<(), BatchError> {
        let computed = crc_fast::crc32_iscsi(&self.bytes[CRC_FROM..]);
        match self.header.crc {
            stored if stored == computed => Ok(()),
            stored => Err(BatchError::Crc { stored, computed }),
        }
    }

    /// The bytes of its records, up to `limit_bytes`. None if they lie as they are after the header.
    pub fn unpack(
        &self,
        decompressor: &mut Decompressor,
        limit_bytes: usize,
    ) -> Result<Option<Vec<u8>>, BatchError> {
        match (self.header.attributes.compression()?, &self.bytes[BatchHeader::SIZE..]) {
            (Compression::None, _) | (_, []) => Ok(None),
            (codec, body) => decompressor.decompress(codec, body, limit_bytes).map(Some),
        }
    }

    /// The records. A compressed batch is unpacked into `scratch`, up to `limit_bytes`.
    pub fn records<'s>(
        &self,
        scratch: &'s mut Vec<u8>,
        limit_bytes: usize,
    ) -> Result<RecordIter<'s>, BatchError>
    where
        'a: 's,
    {
        let body = &self.bytes[BatchHeader::SIZE..];
        let cursor = RecordCursor::new(&self.header)?;
        let rest = match self.header.attributes.compression()? {
            Compression::None => body,
            // Compaction leaves empty batches, which have no compressed stream.
            _ if body.is_empty() => body,
            codec => {
                codec.decompress(body, scratch, limit_bytes)?;
                scratch
            }
        };
        Ok(cursor.over(rest))
    }
}

/// The whole batches in some bytes. A cut batch at the end, as a fetch may have, is not an error.
#[derive(Clone, Debug)]
pub struct Batches<'a>(pub &'a [u8]);

impl<'a> Iterator for Batches<'a> {
    type Item = Result<Batch<'a>, BatchError>;

    fn next(&mut self) -> Option<Self::Item> {
        match Batch::parse(self.0) {
            Ok(batch) => {
                self.0 = &self.0[batch.header.size_bytes..];
                Some(Ok(batch))
            }
            Err(BatchError::Truncated) => None,
            Err(error) => {
                self.0 = &[];
                Some(Err(error))
            }
        }
    }
}

/// One record, borrowed from its batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub offset: Offset,
    /// -1 if it has none.
    pub timestamp: Timestamp,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: Headers<'a>,
}

/// A batch's records. It ends after the first error.
#[derive(Clone, Debug)]
pub struct RecordIter<'a> {
    rest: &'a [u8],
    left: u32,
    base_offset: Offset,
    base_timestamp: Timestamp,
    append_time: Option<Timestamp>,
}

impl<'a> RecordIter<'a> {
    /// The bytes of the records that are left.
    pub(super) fn as_bytes(&self) -> &'a [u8] {
        self.rest
    }

    #[inline(always)]
    fn read(&mut self) -> Option<Record<'a>> {
        let mut fields = varint::read_bytes(&mut self.rest)??;
        let _attributes = fields.split_off_first()?;
        let created = Timestamp(self.base_timestamp.0.wrapping_add(varint::read(&mut fields)?));
        let offset = Offset(self.base_offset.0.checked_add(varint::read(&mut fields)?)?);
        let key = varint::read_bytes(&mut fields)?;
        let value = varint::read_bytes(&mut fields)?;
        let count = usize::try_from(varint::read(&mut fields)?).ok()?;
        let headers = Headers { rest: fields, count };
        for _ in 0..count {
            Headers::read(&mut fields)?;
        }
        let timestamp = self.append_time.unwrap_or(created);
        fields.is_empty().then_some(Record { offset, timestamp, key, value, headers })
    }

    #[inline(always)]
    fn fail(&mut self, error: BatchError) -> Option<Result<Record<'a>, BatchError>> {
        (self.rest, self.left) = (&[], 0);
        Some(Err(error))
    }
}

impl<'a> Iterator for RecordIter<'a> {
    type Item = Result<Record<'a>, BatchError>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        match (self.left, self.rest) {
            (0, []) => None,
            (0, _) | (_, []) => self.fail(BatchError::Count),
            _ => {
                self.left -= 1;
                match self.read() {
                    Some(record) => Some(Ok(record)),
                    None => self.fail(BatchError::Record),
                }
            }
        }
    }
}

/// A place among a batch's records that borrows nothing, for a reader that owns their bytes.
#[derive(Clone, Debug)]
pub struct RecordCursor {
    byte: usize,
    left: u32,
    base_offset: Offset,
    base_timestamp: Timestamp,
    append_time: Option<Timestamp>,
}

impl RecordCursor {
    /// At the first record.
    #[inline]
    pub fn new(header: &BatchHeader) -> Result<RecordCursor, BatchError> {
        let appended = header.attributes.timestamp_type() == TimestampType::LogAppendTime;
        Ok(RecordCursor {
            byte: 0,
            left: u32::try_from(header.record_count).map_err(|_| BatchError::Count)?,
            base_offset: header.base_offset,
            base_timestamp: header.base_timestamp,
            append_time: appended.then_some(header.max_timestamp),
        })
    }

    #[inline(always)]
    fn over<'a>(&self, body: &'a [u8]) -> RecordIter<'a> {
        let RecordCursor { byte, left, base_offset, base_timestamp, append_time } = *self;
        RecordIter { rest: &body[byte..], left, base_offset, base_timestamp, append_time }
    }

    /// The record here, and the byte at which it ends. `body` is all of the unpacked records.
    #[inline(always)]
    pub fn peek<'a>(&self, body: &'a [u8]) -> Option<Result<(Record<'a>, usize), BatchError>> {
        let mut records = self.over(body);
        Some(records.next()?.map(|record| (record, body.len() - records.rest.len())))
    }

    /// Moves past the record that [`peek`](Self::peek) gave, which ends at `byte`.
    #[inline(always)]
    pub fn advance(&mut self, byte: usize) {
        (self.byte, self.left) = (byte, self.left - 1);
    }

    /// Where in the body it is.
    #[inline(always)]
    pub fn byte(&self) -> usize {
        self.byte
    }

    #[inline(always)]
    pub fn records_left(&self) -> u32 {
        self.left
    }
}

/// A record's headers, as names and values in their order. A name may repeat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Headers<'a> {
    rest: &'a [u8],
    count: usize,
}

impl<'a> Headers<'a> {
    /// Encodes headers into `buffer`, for a record that is to be written.
    pub fn encode<'h>(
        headers: impl IntoIterator<Item = (&'h [u8], Option<&'h [u8]>)>,
        buffer: &'a mut Vec<u8>,
    ) -> Headers<'a> {
        buffer.clear();
        let mut count = 0;
        for (name, value) in headers {
            Headers::append(name, value, buffer);
            count += 1;
        }
        Headers { rest: buffer, count }
    }

    /// Adds one header to those that `encoded` holds.
    pub fn append(name: &[u8], value: Option<&[u8]>, encoded: &mut Vec<u8>) {
        encoded.reserve(varint::size_of_bytes(Some(name)) + varint::size_of_bytes(value));
        varint::write_bytes(Some(name), encoded);
        varint::write_bytes(value, encoded);
    }

    /// Takes what [`as_bytes`](Headers::as_bytes) gave, or [`append`](Headers::append) wrote.
    #[inline(always)]
    pub fn from_encoded(encoded: &'a [u8]) -> Headers<'a> {
        #[inline(never)]
        fn count(rest: &[u8]) -> usize {
            Headers { rest, count: 0 }.iter().count()
        }
        Headers { rest: encoded, count: if encoded.is_empty() { 0 } else { count(encoded) } }
    }

    /// The encoded headers, without their number.
    #[inline]
    pub fn as_bytes(&self) -> &'a [u8] {
        self.rest
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> + use<'a> {
        let mut rest = self.rest;
        std::iter::from_fn(move || Headers::read(&mut rest))
    }

    /// Their number and their encoded bytes.
    #[inline]
    pub(super) fn parts(&self) -> (usize, &'a [u8]) {
        (self.count, self.rest)
    }

    #[inline]
    fn read(input: &mut &'a [u8]) -> Option<(&'a [u8], Option<&'a [u8]>)> {
        Some((varint::read_bytes(input)??, varint::read_bytes(input)?))
    }
}
