//! One simulated file's bytes: as readers see them, and as the device holds them.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::ops::Range;

use rand::RngExt;
use rand::rngs::StdRng;

const PAGE_BYTES: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct Content {
    bytes: Vec<u8>,
    /// Zeros after `bytes` that take no memory until they are used, so that a reserve is cheap.
    zeros: usize,
    durable: Vec<u8>,
    /// Writes since the last sync, oldest first.
    dirty: Vec<Range<usize>>,
    /// The shortest that the file has been cut to since the last sync.
    cut: Option<usize>,
    /// The pages read since the disk last went cold, and which time that was.
    warm_pages: (u64, BTreeSet<usize>),
}

impl Content {
    pub(super) fn len(&self) -> usize {
        self.bytes.len() + self.zeros
    }

    pub(super) fn bytes(&mut self) -> &[u8] {
        self.fill();
        &self.bytes
    }

    fn fill(&mut self) {
        let len = self.len();
        resize(&mut self.bytes, len);
        self.zeros = 0;
    }

    pub(super) fn write(&mut self, bytes: &[u8], position: usize) {
        if bytes.is_empty() {
            return;
        }
        let range = position..position + bytes.len();
        self.resize(range.end.max(self.len()));
        self.fill();
        self.bytes[range.clone()].copy_from_slice(bytes);
        match self.dirty.last_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            _ => self.dirty.push(range),
        }
    }

    pub(super) fn resize(&mut self, len: usize) {
        if len < self.len() {
            self.cut = Some(self.cut.map_or(len, |cut| cut.min(len)));
            self.dirty.retain_mut(|range| {
                range.end = range.end.min(len);
                range.start < range.end
            });
        }
        self.bytes.truncate(len);
        self.zeros = len - self.bytes.len();
    }

    pub(super) fn sync(&mut self) {
        self.fill();
        self.store_length(self.bytes.len());
        for range in self.dirty.drain(..) {
            self.durable[range.clone()].copy_from_slice(&self.bytes[range]);
        }
    }

    /// As Linux does: the pages count as clean and can still be read, but were never stored.
    pub(super) fn fail_sync(&mut self) {
        self.dirty.clear();
    }

    /// Keeps all, none, a prefix or a scattering of what was not synced.
    pub(super) fn lose_power(&mut self, rng: &mut StdRng) {
        if self.dirty.is_empty() && self.cut.is_none() && self.bytes == self.durable {
            if self.zeros > 0 && rng.random() {
                self.zeros = 0;
            }
            return;
        }
        self.fill();
        match rng.random_range(0..4) {
            0 => self.sync(),
            1 => {}
            2 => {
                let first = self.dirty.iter().map(|range| range.start).min();
                let end = rng.random_range(first.unwrap_or(self.bytes.len())..=self.bytes.len());
                let kept = self.durable.len().min(self.cut.unwrap_or(usize::MAX));
                self.store_length(end.max(kept));
                for range in self.dirty.drain(..) {
                    let range = range.start.min(end)..range.end.min(end);
                    self.durable[range.clone()].copy_from_slice(&self.bytes[range]);
                }
            }
            _ => {
                self.store_length(self.bytes.len());
                // Finer than a real sector at times, so that small files get holes too.
                let block = [16, 64, 512, PAGE_BYTES][rng.random_range(0..4)];
                for range in self.dirty.drain(..) {
                    for start in range.clone().step_by(block).filter(|_| rng.random()) {
                        let range = start..range.end.min(start + block);
                        self.durable[range.clone()].copy_from_slice(&self.bytes[range]);
                    }
                }
            }
        }
        let durable = std::mem::take(&mut self.durable);
        *self = Self { bytes: durable.clone(), durable, ..Self::default() };
    }

    fn store_length(&mut self, len: usize) {
        if let Some(cut) = self.cut.take() {
            self.durable.truncate(cut);
        }
        resize(&mut self.durable, len);
    }

    pub(super) fn is_warm(&self, range: &Range<usize>, cold_spell: u64) -> bool {
        let (spell, warm) = &self.warm_pages;
        pages(range).all(|page| *spell == cold_spell && warm.contains(&page))
    }

    pub(super) fn warm(&mut self, range: &Range<usize>, cold_spell: u64) {
        if self.warm_pages.0 != cold_spell {
            self.warm_pages = (cold_spell, BTreeSet::new());
        }
        self.warm_pages.1.extend(pages(range));
    }
}

impl Hash for Content {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let end = self.bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
        (self.len(), &self.bytes[..end]).hash(hasher);
    }
}

/// `Vec::resize` goes byte by byte in a debug build.
fn resize(bytes: &mut Vec<u8>, len: usize) {
    bytes.truncate(len);
    bytes.extend_from_slice(&vec![0; len - bytes.len()]);
}

fn pages(range: &Range<usize>) -> Range<usize> {
    if range.is_empty() { 0..0 } else { range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES) }
}
