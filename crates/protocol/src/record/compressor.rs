//! Compressing, with the framing of Kafka's Java client.

use std::fmt;
use std::io::{self, Write};

use super::Compression;
use super::compression::{LZ4_HEADER, LZ4_STORED_BLOCK, XERIAL_HEADER};

const XERIAL_BLOCK_BYTES: usize = 32 << 10;
const LZ4_BLOCK_BYTES: usize = 64 << 10;
/// A larger output buffer is not kept for the next batch.
const MAX_KEPT_BYTES: usize = 2 << 20;

/// Compresses one batch after another, and keeps its tables and its buffer between them.
pub struct Compressor {
    codec: Compression,
    level: Option<i32>,
    out: Vec<u8>,
    lz4_block: Vec<u8>,
    snappy: Option<Box<snap::raw::Encoder>>,
    #[cfg(feature = "zstd")]
    zstd: Option<zstd::bulk::Compressor<'static>>,
}

impl Compressor {
    /// Only gzip and zstd have levels. Nothing is allocated before the first batch.
    pub fn new(codec: Compression, level: Option<i32>) -> Compressor {
        Compressor {
            codec,
            level,
            out: Vec::new(),
            lz4_block: Vec::new(),
            snappy: None,
            #[cfg(feature = "zstd")]
            zstd: None,
        }
    }

    pub fn codec(&self) -> Compression {
        self.codec
    }

    /// Frees what an unusually large batch left behind.
    pub fn trim(&mut self) {
        if self.out.capacity() > MAX_KEPT_BYTES {
            self.out = Vec::new();
        }
    }

    pub(super) fn compress(&mut self, input: &[u8]) -> &[u8] {
        self.out.clear();
        self.try_compress(input).expect("compressing into memory cannot fail");
        &self.out
    }

    fn try_compress(&mut self, input: &[u8]) -> io::Result<()> {
        let out = &mut self.out;
        match self.codec {
            Compression::None => out.extend_from_slice(input),
            Compression::Gzip => {
                let level = self.level.and_then(|level| u32::try_from(level.min(9)).ok());
                let level = level.map_or_else(Default::default, flate2::Compression::new);
                let mut encoder = flate2::write::GzEncoder::new(out, level);
                encoder.write_all(input)?;
                encoder.finish()?;
            }
            Compression::Snappy => {
                out.extend_from_slice(XERIAL_HEADER);
                let encoder = self.snappy.get_or_insert_with(|| snap::raw::Encoder::new().into());
                for block in input.chunks(XERIAL_BLOCK_BYTES) {
                    let start = out.len() + 4;
                    out.resize(start + snap::raw::max_compress_len(block.len()), 0);
                    let len = encoder.compress(block, &mut out[start..])?;
                    out[start - 4..start].copy_from_slice(&(len as u32).to_be_bytes());
                    out.truncate(start + len);
                }
            }
            // The library's frame writer would set up two buffers each time, and copy the input.
            Compression::Lz4 => {
                out.extend_from_slice(&LZ4_HEADER);
                let packed = &mut self.lz4_block;
                let room =
                    lz4_flex::block::get_maximum_output_size(input.len().min(LZ4_BLOCK_BYTES));
                packed.resize(room.max(packed.len()), 0);
                for block in input.chunks(LZ4_BLOCK_BYTES) {
                    let len =
                        lz4_flex::block::compress_into(block, packed).map_err(io::Error::other)?;
                    let (bytes, mark) = if len < block.len() {
                        (&packed[..len], 0)
                    } else {
                        (block, LZ4_STORED_BLOCK)
                    };
                    out.extend_from_slice(&(bytes.len() as u32 | mark).to_le_bytes());
                    out.extend_from_slice(bytes);
                }
                out.extend_from_slice(&[0; 4]);
            }
            #[cfg(feature = "zstd")]
            Compression::Zstd => {
                let level = self.level.unwrap_or(zstd::DEFAULT_COMPRESSION_LEVEL);
                let encoder = match &mut self.zstd {
                    Some(encoder) => encoder,
                    none => none.insert(zstd::bulk::Compressor::new(level)?),
                };
                out.reserve(zstd::zstd_safe::compress_bound(input.len()));
                encoder.compress_to_buffer(input, out)?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Compressor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compressor").field("codec", &self.codec).finish_non_exhaustive()
    }
}
