//! Records that take effect together.

use bytes::{BufMut, Bytes, BytesMut};
use klamm_protocol::wire::{Reader, Wire};

use super::{MetadataError, Record};

/// The records of one decision, or of one snapshot. Stored as the offset, then the records.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Batch {
    /// The offset of the image that the records were decided on, or that they describe.
    pub offset: i64,
    pub records: Vec<Record>,
}

impl Batch {
    pub fn encode(&self) -> Bytes {
        let mut out = BytesMut::new();
        out.put_i64(self.offset);
        for record in &self.records {
            record.encode(&mut out);
        }
        out.freeze()
    }

    pub fn decode(bytes: &Bytes) -> Result<Batch, MetadataError> {
        // An array's elements take a small multiple of their stored size.
        let mut reader = Reader::with_array_limit(bytes, bytes.len().saturating_mul(32));
        let mut batch = Batch { offset: i64::read(&mut reader)?, records: Vec::new() };
        while reader.remaining() > 0 {
            batch.records.push(Record::decode(&mut reader)?);
        }
        Ok(batch)
    }
}
