//! The values that `perf produce` sends.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rand::RngExt;
use rand::rngs::SmallRng;

const MAX_FILE_BYTES: u64 = 256 << 20;
/// Far more than a batch, so that a compressor seldom sees the same letters twice.
const SPARE_LETTERS: usize = 4 << 20;

/// Random capitals, which compress as those of Kafka's tools do.
pub(super) fn letters(count: usize, random: &mut SmallRng) -> Vec<u8> {
    (0..count).map(|_| random.random_range(b'A'..=b'Z')).collect()
}

#[derive(Debug)]
pub(super) enum Payloads {
    /// Any run of this size from the pool. Drawing each letter anew would be what is measured.
    Letters { pool: Vec<u8>, size: usize },
    /// Any one of these parts of the text.
    Parts { text: String, parts: Vec<(u32, u32)> },
    /// The record's number, written here.
    Numbers(Vec<u8>),
}

impl Payloads {
    pub(super) fn of_size(size: usize, count: u64, random: &mut SmallRng) -> Payloads {
        let spare = count.saturating_mul(size as u64 * 16).min(SPARE_LETTERS as u64) as usize;
        Payloads::Letters { pool: letters(size + spare, random), size }
    }

    pub(super) fn from_file(path: &Path, delimiter: &str) -> Result<Payloads> {
        let read = || {
            let mut bytes = Vec::new();
            File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
            ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it has over {MAX_FILE_BYTES} bytes");
            klamm_properties::decode(&bytes).context("it is not text")
        };
        let text = read().with_context(|| format!("cannot read {path:?}"))?;
        Payloads::from_text(text, delimiter)
    }

    /// `delimiter` is a regular expression, as in Kafka's tool.
    pub(super) fn from_text(text: String, delimiter: &str) -> Result<Payloads> {
        let pattern = if matches!(delimiter, "\\n" | "\n") { "\r\n|\r|\n" } else { delimiter };
        let pattern = regex_lite::Regex::new(pattern).ok().filter(|pattern| !pattern.is_match(""));
        let pattern = pattern.with_context(|| {
            let escaped = regex_lite::escape(delimiter);
            format!("--payload-delimiter is a regular expression: write {escaped} for {delimiter}")
        })?;
        let (mut parts, mut start) = (Vec::new(), 0);
        let ends = pattern.find_iter(&text).map(|found| found.range());
        for end in ends.chain(std::iter::once(text.len()..text.len())) {
            parts.extend((start < end.start).then_some((start as u32, end.start as u32)));
            start = end.end;
        }
        ensure!(!parts.is_empty(), "the payload file has no payloads");
        Ok(Payloads::Parts { text, parts })
    }

    #[inline]
    pub(super) fn next(&mut self, number: u64, random: &mut SmallRng) -> &[u8] {
        match self {
            Payloads::Letters { pool, size } => {
                &pool[random.random_range(0..=pool.len() - *size)..][..*size]
            }
            Payloads::Parts { text, parts } => {
                let (start, end) = parts[random.random_range(0..parts.len())];
                &text.as_bytes()[start as usize..end as usize]
            }
            Payloads::Numbers(digits) => decimal(number, digits),
        }
    }
}

pub(super) fn decimal(number: u64, digits: &mut Vec<u8>) -> &[u8] {
    digits.clear();
    write!(digits, "{number}").expect("a vector takes any bytes");
    digits
}
