//! Decompressing one batch after another.

use super::{BatchError, Compression};

/// Keeps what is costly to set up from one batch to the next.
#[derive(Debug, Default)]
pub struct Decompressor {}

impl Decompressor {
    pub(super) fn decompress(
        &mut self,
        codec: Compression,
        input: &[u8],
        limit_bytes: usize,
    ) -> Result<Vec<u8>, BatchError> {
        let mut out = Vec::new();
        codec.decompress(input, &mut out, limit_bytes)?;
        Ok(out)
    }
}
