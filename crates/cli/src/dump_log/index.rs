//! The offset index and the time index, each checked against the log beside it.

use std::io::{BufReader, Read};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Buf;
use serde_json::json;

use super::Dump;
use super::findings::{Findings, NOT_FOUND, OUT_OF_ORDER, WRONG_OFFSET, WRONG_TIMESTAMP};
use super::segment::{self, Segment};

/// Three times what `segment.index.bytes` allows by default.
const MAX_ENTRIES: usize = 4 << 20;

#[derive(Clone, Copy, Debug)]
struct Entry {
    offset: i64,
    /// A position in the log, or a timestamp.
    value: i64,
}

impl Dump<'_> {
    pub(super) fn offset_index(&mut self) -> Result<()> {
        let entries = self.entries::<8>(|mut bytes| (bytes.get_i32(), bytes.get_i32().into()))?;
        let shown = self.shown();
        if entries.is_empty() {
            return self.print(|| format!("{shown} is empty."), || json!({"type": "empty"}));
        } else if self.args.index_sanity_check {
            return self.check_sanity(&entries, 8);
        }
        let (log, mut found) = (self.log_beside()?, Vec::new());
        for Entry { offset, value: position } in entries {
            let limit = self.args.max_message_size.unwrap_or(usize::MAX);
            match u64::try_from(position).map_or(Ok(None), |at| log.header(at)) {
                Ok(Some(header)) if header.size_bytes > limit => {
                    self.trouble(&anyhow!("the batch at {position} exceeds --max-message-size"))?;
                }
                Ok(Some(header)) if header.last_offset().0 == offset => {}
                Ok(Some(header)) => found.push((offset, header.last_offset().0)),
                // Kafka fills the active segment's index with zeros, which read as one entry.
                _ if position == 0 && log.size == 0 => {}
                _ => self.trouble(&anyhow!("its log has no batch at position {position}"))?,
            }
            if !self.args.verify_index_only {
                self.print(
                    || format!("offset: {offset} position: {position}"),
                    || json!({"type": "index_entry", "offset": offset, "position": position}),
                )?;
            }
        }
        let mut mismatches = Findings::of(WRONG_OFFSET);
        found.into_iter().rev().for_each(|(indexed, logged)| mismatches.add(indexed, logged));
        mismatches.report(self)
    }

    pub(super) fn time_index(&mut self) -> Result<()> {
        let entries = self.entries::<12>(|mut bytes| {
            let timestamp = bytes.get_i64();
            (bytes.get_i32(), timestamp)
        })?;
        if self.args.index_sanity_check {
            if let [first, .., last] = entries[..] {
                let (first, last) = (first.value, last.value);
                ensure!(last >= first, "its last timestamp, {last}, is before its first, {first}");
            }
            return self.check_sanity(&entries, 12);
        }
        let [mut wrong, mut unordered, mut missing] =
            [WRONG_TIMESTAMP, OUT_OF_ORDER, NOT_FOUND].map(Findings::of);
        let mut previous = -1;
        for &Entry { offset, value: timestamp } in &entries {
            if previous >= timestamp {
                unordered.add(timestamp, previous);
            }
            previous = timestamp;
            if !self.args.verify_index_only {
                self.print(
                    || format!("timestamp: {timestamp} offset: {offset}"),
                    || json!({"type": "time_index_entry", "timestamp": timestamp, "offset": offset}),
                )?;
            }
        }

        // In the order of their offsets, one walk through the log finds all their batches.
        let mut entries = entries;
        entries.retain(|entry| entry.value != 0);
        entries.sort_by_key(|entry| entry.offset);
        let (log, mut position) = (self.log_beside()?, 0);
        for Entry { offset, value: timestamp } in entries {
            let batch = loop {
                match log.header(position).context("in its log")? {
                    Some(at) if at.last_offset().0 < offset => position += at.size_bytes as u64,
                    batch => break batch,
                }
            };
            match batch.map(|batch| (batch.last_offset().0, batch.max_timestamp.0)) {
                Some((last, newest)) if last == offset && newest != timestamp => {
                    wrong.add(timestamp, newest);
                }
                Some((last, _)) if last == offset => {}
                other => missing.add(offset, other.map_or(-1, |(last, _)| last)),
            }
        }
        [wrong, unordered, missing].into_iter().try_for_each(|findings| findings.report(self))
    }

    /// `read` gives an entry's offset from the file's first, and its value.
    fn entries<const SIZE: usize>(&self, read: fn(&[u8]) -> (i32, i64)) -> Result<Vec<Entry>> {
        let ((file, size), base) = (segment::open(self.path)?, self.base_offset()?);
        let (mut file, mut entries) = (BufReader::new(file), Vec::new());
        for _ in 0..size / SIZE as u64 {
            let mut bytes = [0; SIZE];
            file.read_exact(&mut bytes)?;
            let (relative, value) = read(&bytes);
            // The rest is room that Kafka has set aside.
            if relative == 0 && !entries.is_empty() {
                break;
            }
            ensure!(entries.len() < MAX_ENTRIES, "it has over {MAX_ENTRIES} entries");
            entries.push(Entry { offset: base.saturating_add(relative.into()), value });
        }
        Ok(entries)
    }

    fn check_sanity(&mut self, entries: &[Entry], entry_bytes: u64) -> Result<()> {
        let (size, base, shown) = (self.path.metadata()?.len(), self.base_offset()?, self.shown());
        let last = entries.last().map_or(base, |entry| entry.offset);
        ensure!(last >= base, "its last offset, {last}, is less than its first, {base}");
        ensure!(size % entry_bytes == 0, "its {size} bytes are not a multiple of {entry_bytes}");
        self.print(|| format!("{shown} passed sanity check."), || json!({"type": "sane"}))
    }

    fn log_beside(&self) -> Result<Segment> {
        let path = self.path.with_extension("log");
        Segment::open(&path).with_context(|| format!("cannot open its log, {path:?}"))
    }
}
