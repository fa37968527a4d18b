//! The four codecs, framed as Kafka's Java client frames them.

use std::fmt;
use std::io::{self, Read};

use lz4_flex::frame::FrameDecoder;

use super::BatchError;

/// Starts snappy data that is cut into blocks: a magic string and two version numbers.
pub(super) const XERIAL_HEADER: &[u8; 16] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";
const XERIAL_MAGIC_BYTES: usize = 8;
/// Snappy can at best make 64 bytes of 3, so a block that claims more is given no memory.
const MAX_SNAPPY_RATIO: usize = 22;

/// How a batch's records are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compression {
    #[default]
    None = 0,
    Gzip = 1,
    Snappy = 2,
    Lz4 = 3,
    #[cfg(feature = "zstd")]
    Zstd = 4,
}

impl Compression {
    pub const ALL: &[Compression] = &[
        Compression::None,
        Compression::Gzip,
        Compression::Snappy,
        Compression::Lz4,
        #[cfg(feature = "zstd")]
        Compression::Zstd,
    ];

    pub(super) fn from_id(id: u8) -> Result<Compression, BatchError> {
        Compression::ALL.get(usize::from(id)).copied().ok_or(BatchError::UnknownCompression(id))
    }

    /// Replaces `out` with the decompressed `input`, and stops as soon as that passes the limit.
    pub(super) fn decompress(
        self,
        input: &[u8],
        out: &mut Vec<u8>,
        limit_bytes: usize,
    ) -> Result<(), BatchError> {
        out.clear();
        let fits = match self {
            Compression::None => read_within(input, out, limit_bytes),
            Compression::Gzip => {
                read_within(flate2::bufread::MultiGzDecoder::new(input), out, limit_bytes)
            }
            Compression::Snappy => unsnappy(input, out, limit_bytes),
            Compression::Lz4 => read_within(FrameDecoder::new(input), out, limit_bytes),
            #[cfg(feature = "zstd")]
            Compression::Zstd => zstd::stream::read::Decoder::with_buffer(input)
                .and_then(|decoder| read_within(decoder, out, limit_bytes)),
        };
        match fits {
            Ok(true) => Ok(()),
            Ok(false) => Err(BatchError::DecompressedTooLarge(limit_bytes)),
            Err(cause) => Err(BatchError::Decompression { codec: self, cause: cause.to_string() }),
        }
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["none", "gzip", "snappy", "lz4", "zstd"][*self as usize])
    }
}

/// Returns whether all of `decoder` fitted.
fn read_within(mut decoder: impl Read, out: &mut Vec<u8>, limit_bytes: usize) -> io::Result<bool> {
    let len = decoder.by_ref().take(limit_bytes as u64).read_to_end(out)?;
    Ok(len < limit_bytes || decoder.read(&mut [0])? == 0)
}

/// Reads Java's blocks or librdkafka's single raw one. Returns whether all of it fitted.
fn unsnappy(input: &[u8], out: &mut Vec<u8>, limit_bytes: usize) -> io::Result<bool> {
    let mut append = |block: &[u8]| -> io::Result<bool> {
        let (start, len) = (out.len(), snap::raw::decompress_len(block)?);
        if len > limit_bytes - start {
            return Ok(false);
        } else if len / MAX_SNAPPY_RATIO > block.len() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        out.resize(start + len, 0);
        snap::raw::Decoder::new().decompress(block, &mut out[start..])?;
        Ok(true)
    };
    if !input.starts_with(&XERIAL_HEADER[..XERIAL_MAGIC_BYTES]) {
        return append(input);
    }
    let cut_short = || io::Error::from(io::ErrorKind::UnexpectedEof);
    let mut rest = input.get(XERIAL_HEADER.len()..).ok_or_else(cut_short)?;
    while !rest.is_empty() {
        let (len, after) = rest.split_first_chunk().ok_or_else(cut_short)?;
        let len = u32::from_be_bytes(*len) as usize;
        let (block, after) = after.split_at_checked(len).ok_or_else(cut_short)?;
        if !append(block)? {
            return Ok(false);
        }
        rest = after;
    }
    Ok(true)
}
