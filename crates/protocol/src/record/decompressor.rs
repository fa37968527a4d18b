//! Decompressing one batch after another, without setting a codec up for each.

use std::fmt;

use super::compression::{LZ4_HEADER, LZ4_STORED_BLOCK};
use super::{BatchError, Compression};

/// A larger buffer is handed over, and not kept for the next batch.
const MAX_KEPT_BYTES: usize = 1 << 20;

const LZ4_MAGIC_BYTES: usize = 4;
/// Version 1 with independent blocks, which is what Kafka's clients write.
const LZ4_PLAIN: u8 = 0x60;
const LZ4_BLOCK_CHECKSUMS: u8 = 0x10;
const LZ4_CONTENT_SIZE: u8 = 0x08;
const LZ4_CONTENT_CHECKSUM: u8 = 0x04;

/// For a reader that checks each batch's CRC itself: LZ4's own checksums are passed over.
#[derive(Default)]
pub struct Decompressor {
    scratch: Vec<u8>,
    lz4_block: Vec<u8>,
    #[cfg(feature = "zstd")]
    zstd: Option<zstd::zstd_safe::DCtx<'static>>,
}

impl Decompressor {
    /// The result has no spare capacity, since records keep it alive.
    pub(super) fn decompress(
        &mut self,
        codec: Compression,
        input: &[u8],
        limit_bytes: usize,
    ) -> Result<Vec<u8>, BatchError> {
        let quickly = match codec {
            Compression::Lz4 => self.lz4(input, limit_bytes),
            #[cfg(feature = "zstd")]
            Compression::Zstd => self.zstd(input, limit_bytes),
            _ => None,
        };
        // Whatever is unusual or wrong goes the general way, which names the cause.
        let mut out = match quickly {
            Some(out) => out,
            None => {
                let mut out = std::mem::take(&mut self.scratch);
                codec.decompress(input, &mut out, limit_bytes)?;
                self.keep(out)
            }
        };
        out.shrink_to_fit();
        Ok(out)
    }

    fn keep(&mut self, out: Vec<u8>) -> Vec<u8> {
        if out.capacity() > MAX_KEPT_BYTES {
            return out;
        }
        self.scratch = out;
        self.scratch.clone()
    }

    /// The library's frame reader clears a block of the frame's largest size each time, and some
    /// clients declare 4 MiB for a batch of a few bytes.
    fn lz4(&mut self, input: &[u8], limit_bytes: usize) -> Option<Vec<u8>> {
        let (&[flags, sizes], rest) =
            input.strip_prefix(&LZ4_HEADER[..LZ4_MAGIC_BYTES])?.split_first_chunk()?;
        let size_of = |flag: u8, bytes: usize| if flags & flag == 0 { 0 } else { bytes };
        let options = LZ4_BLOCK_CHECKSUMS | LZ4_CONTENT_SIZE | LZ4_CONTENT_CHECKSUM;
        if flags & !options != LZ4_PLAIN || !matches!(sizes, 0x40 | 0x50 | 0x60 | 0x70) {
            return None;
        }
        let block_bytes = 1 << (8 + (sizes >> 3));
        if self.lz4_block.len() < block_bytes {
            self.lz4_block = vec![0; block_bytes];
        }
        let (mut rest, mut out) = (rest.get(size_of(LZ4_CONTENT_SIZE, 8) + 1..)?, Vec::new());
        loop {
            let (&word, after) = rest.split_first_chunk()?;
            let word = u32::from_le_bytes(word);
            if word == 0 {
                return (after.len() == size_of(LZ4_CONTENT_CHECKSUM, 4)).then_some(out);
            }
            let (mut block, after) = after.split_at_checked((word & !LZ4_STORED_BLOCK) as usize)?;
            if word & LZ4_STORED_BLOCK == 0 {
                let len = lz4_flex::block::decompress_into(block, &mut self.lz4_block).ok()?;
                block = &self.lz4_block[..len];
            }
            if block.len() > limit_bytes - out.len() {
                return None;
            }
            out.extend_from_slice(block);
            rest = after.get(size_of(LZ4_BLOCK_CHECKSUMS, 4)..)?;
        }
    }

    /// In one pass, which needs no window, if the result fits the buffer that is kept.
    #[cfg(feature = "zstd")]
    fn zstd(&mut self, input: &[u8], limit_bytes: usize) -> Option<Vec<u8>> {
        let context = self.zstd.get_or_insert_with(zstd::zstd_safe::DCtx::create);
        self.scratch.clear();
        self.scratch.reserve_exact(MAX_KEPT_BYTES);
        let len = context.decompress(&mut self.scratch, input).ok()?;
        (len <= limit_bytes).then(|| self.scratch.clone())
    }
}

impl fmt::Debug for Decompressor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decompressor").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};

    use super::*;
    use crate::Timestamp;
    use crate::record::{Batch, BatchBuilder, BatchHeader};

    #[test]
    fn one_decompressor_serves_every_codec_and_size_and_keeps_to_the_limit() {
        let mut decompressor = Decompressor::default();
        for len in [10, MAX_KEPT_BYTES + 1, 70_000] {
            let value = vec![len as u8; len];
            let batch = |codec| {
                let mut batch = BatchBuilder::new(BatchHeader::new(Timestamp(0)));
                batch.append(Timestamp(0), None, Some(&value));
                batch.finish(codec, None)
            };
            let plain = batch(Compression::None).split_off(BatchHeader::SIZE);
            for &codec in &Compression::ALL[1..] {
                let bytes = batch(codec);
                let mut unpack = |limit| Batch::parse(&bytes)?.unpack(&mut decompressor, limit);
                let short = plain.len() - 1;
                assert_eq!(unpack(short), Err(BatchError::DecompressedTooLarge(short)));
                assert!(unpack(plain.len()).unwrap().unwrap() == plain, "{codec} at {len}");
            }
        }
    }

    #[test]
    fn lz4_frames_with_any_options_are_read_and_cut_ones_are_not() {
        let mut decompressor = Decompressor::default();
        let noise =
            (0u32..70_000).map(|at| (at.wrapping_mul(at).wrapping_mul(2_654_435_761) >> 24) as u8);
        let content: Vec<u8> = noise.chain([7; 70_000]).collect();
        let small = || FrameInfo::new().block_size(BlockSize::Max64KB);
        for (info, is_quick) in [
            (small(), true),
            (small().block_checksums(true).content_size(Some(content.len() as u64)), true),
            (FrameInfo::new().block_size(BlockSize::Max4MB).content_checksum(true), true),
            (small().block_mode(BlockMode::Linked), false),
        ] {
            let mut encoder = FrameEncoder::with_frame_info(info, Vec::new());
            encoder.write_all(&content).unwrap();
            let frame = encoder.finish().unwrap();
            assert_eq!(decompressor.lz4(&frame, usize::MAX).is_some(), is_quick);
            let mut read = |frame| decompressor.decompress(Compression::Lz4, frame, 1 << 20);
            assert!(read(&frame).unwrap() == content);
            assert!(read(&frame[..frame.len() / 2]).is_err());
        }
    }
}
