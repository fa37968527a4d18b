//! Record batches, in the format that is the same on the wire and on disk (magic 2).

mod batch;
mod builder;
mod compression;
mod compressor;
mod decompressor;
mod header;
mod marker;
mod skim;
#[cfg(test)]
mod tests;
mod validate;
mod varint;

pub use batch::{Batch, Batches, Headers, Record, RecordCursor, RecordIter};
pub use builder::BatchBuilder;
pub use compression::Compression;
pub use compressor::Compressor;
pub use decompressor::Decompressor;
pub use header::{Attributes, BatchHeader, TimestampType};
pub use marker::{Marker, Verdict};
pub use validate::{Invalid, RecordFault, Rules, ValidBatch};

/// The most that one batch may hold once decompressed.
pub const MAX_DECOMPRESSED_BYTES: usize = 128 << 20;

/// Why bytes are not a record batch.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BatchError {
    #[error("the batch is cut short")]
    Truncated,
    #[error("the batch's length, {0}, is less than that of its header")]
    Length(i32),
    #[error("the batch has format version {0}, and only 2 is supported")]
    Magic(i8),
    #[error("the batch's CRC is {stored:#010x}, but its bytes give {computed:#010x}")]
    Crc { stored: u32, computed: u32 },
    #[error("compression type {0} is not supported")]
    UnknownCompression(u8),
    #[error("the batch's {codec} data is damaged: {cause}")]
    Decompression { codec: Compression, cause: String },
    #[error("the batch holds more than {0} bytes once decompressed")]
    DecompressedTooLarge(usize),
    #[error("a record's fields do not fit its length")]
    Record,
    #[error("the batch does not hold the number of records that it declares")]
    Count,
}
