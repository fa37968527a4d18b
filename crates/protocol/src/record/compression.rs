//! The four codecs, framed as Kafka's Java client frames them.

use std::fmt;
use std::io::{self, Read};

use lz4_flex::frame::FrameDecoder;

use super::BatchError;

/// Starts snappy data that is cut into blocks: a magic string and two version numbers.
pub(super) const XERIAL_HEADER: &[u8; 16] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";
/// Starts an LZ4 frame of independent 64 KiB blocks without checksums, as Java writes it.
pub(super) const LZ4_HEADER: [u8; 7] = [0x04, 0x22, 0x4d, 0x18, 0x60, 0x40, 0x82];
/// Marks the length of a block that is not compressed.
pub(super) const LZ4_STORED_BLOCK: u32 = 1 << 31;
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
            Compression::Zstd => unzstd(input, out, limit_bytes),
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

/// Returns whether all of it fitted. A small batch costs less to read than a context does to make.
#[cfg(feature = "zstd")]
fn unzstd(input: &[u8], out: &mut Vec<u8>, limit_bytes: usize) -> io::Result<bool> {
    use std::cell::Cell;

    use zstd::zstd_safe::{DCtx, ResetDirective};

    /// Enough for the window of the default level.
    const MAX_KEPT_BYTES: usize = 3 << 20;
    thread_local! {
        static SPARE: Cell<Option<DCtx<'static>>> = const { Cell::new(None) };
    }
    let mut context = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_else(DCtx::create);
    let decoder = zstd::stream::read::Decoder::with_context(input, &mut context);
    let fits = read_within(decoder, out, limit_bytes);
    if context.sizeof() <= MAX_KEPT_BYTES && context.reset(ResetDirective::SessionOnly).is_ok() {
        let _ = SPARE.try_with(|spare| spare.set(Some(context)));
    }
    fits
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
