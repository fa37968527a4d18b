//! The segments that a round of compaction writes. Neighbours that fit in one are merged.

use std::io::IoSlice;
use std::path::PathBuf;
use std::sync::Arc;

use klamm_protocol::record::{Batch, BatchHeader, Marker};
use klamm_protocol::{Offset, ProducerId};

use super::filter::emptied;
use crate::disk::{DiskFile, OpenMode};
use crate::error::Context;
use crate::index::{Indexer, MAX_SEGMENT_SPAN, Summary};
use crate::names::Part;
use crate::scan::BULK_BYTES;
use crate::shared::Shared;
use crate::transactions::Tracker;
use crate::{LogConfig, LogError};

pub(super) struct Output<'a> {
    shared: &'a Shared,
    config: &'a LogConfig,
    round: i64,
    /// The segment that batches are coming from.
    source: Summary,
    closed: Vec<Summary>,
    open: Option<Open>,
    /// The transactions in what has been written.
    transactions: Tracker,
}

struct Open {
    file: Arc<dyn DiskFile>,
    path: PathBuf,
    indexer: Indexer,
    buffer: Vec<u8>,
    /// The latest batch, if it was left out. A segment ends in its last batch's header even so:
    /// then each starts where the one before ends, and a consumer's position moves past the gap.
    left_out: Option<BatchHeader>,
}

impl<'a> Output<'a> {
    pub(super) fn new(shared: &'a Shared, config: &'a LogConfig, round: i64) -> Output<'a> {
        let (source, closed, open, transactions) = Default::default();
        Output { shared, config, round, source, closed, open, transactions }
    }

    /// Whether a batch of the producer has been written since its last marker.
    pub(super) fn needs_marker(&self, producer: ProducerId) -> bool {
        self.transactions.is_open(producer)
    }

    /// Starts a new segment, unless all of `source` would fit the open one.
    pub(super) fn begin_source(&mut self, source: &Summary) -> Result<(), LogError> {
        self.source = *source;
        let fits = self.open.as_ref().is_some_and(|open| {
            let so_far = &open.indexer.summary;
            let sum = |part: Part| so_far.file_bytes(part) + source.file_bytes(part);
            sum(Part::Log) <= self.config.segment_bytes
                && sum(Part::Index).max(sum(Part::TimeIndex)) <= self.config.index_bytes
                && source.end_offset - so_far.base_offset <= MAX_SEGMENT_SPAN
        });
        if !fits {
            self.close()?;
            self.create(source.base_offset)?;
        }
        Ok(())
    }

    pub(super) fn write(&mut self, batch: &[u8]) -> Result<(), LogError> {
        let header = BatchHeader::parse(batch).expect("a batch that was just verified or built");
        // Rewritten batches can grow. The margin is for the header that may end the segment.
        let with_margin = BatchHeader { size_bytes: batch.len() + BatchHeader::SIZE, ..header };
        let so_far = self.current().indexer.summary;
        if so_far.size_bytes > 0
            && !so_far.can_address(&with_margin)
            && let Some(end) = self.close()?
        {
            self.create(end)?;
        }
        self.push(&header, batch)
    }

    pub(super) fn leave_out(&mut self, header: BatchHeader) {
        self.current().left_out = Some(header);
    }

    /// Makes every segment durable under its staged name.
    pub(super) fn finish(&mut self) -> Result<(), LogError> {
        self.close()?;
        self.shared.storage.sync_dir(&self.shared.folder)
    }

    /// Every segment that has files, finished or not.
    pub(super) fn into_summaries(mut self) -> Vec<Summary> {
        self.closed.extend(self.open.map(|open| open.indexer.summary));
        self.closed
    }

    fn current(&mut self) -> &mut Open {
        self.open.as_mut().expect("a source was begun")
    }

    fn create(&mut self, base: Offset) -> Result<(), LogError> {
        let path = Part::Log.staged_path(&self.shared.folder, base, self.round);
        let file = self.shared.storage.open(&path, OpenMode::Overwrite)?;
        let mut indexer = Indexer::empty(base);
        indexer.summary.round = self.round;
        self.open = Some(Open { file, path, indexer, buffer: Vec::new(), left_out: None });
        Ok(())
    }

    fn push(&mut self, header: &BatchHeader, batch: &[u8]) -> Result<(), LogError> {
        let (interval_bytes, written) =
            (self.config.index_interval_bytes, self.source.last_written);
        let marker = Batch::parse(batch).and_then(|batch| Marker::parse(&batch));
        let marker = marker.expect("a marker is read before it is stored");
        let aborted = self.transactions.record(header, marker.as_ref());
        let open = self.current();
        if let Some(aborted) = aborted {
            open.indexer.add_aborts(&aborted.encode());
        }
        open.left_out = None;
        open.indexer.add(header, interval_bytes, written);
        open.buffer.extend_from_slice(batch);
        if open.buffer.len() >= BULK_BYTES { open.flush() } else { Ok(()) }
    }

    /// Syncs the open segment, if there is one, and gives its end offset.
    fn close(&mut self) -> Result<Option<Offset>, LogError> {
        if let Some(last) = self.open.as_ref().and_then(|open| open.left_out) {
            let batch = emptied(&last);
            self.push(&BatchHeader::parse(&batch).expect("a batch that was just built"), &batch)?;
        }
        let Some(open) = &mut self.open else { return Ok(None) };
        open.flush()?;
        open.file.sync().syncing(&open.path)?;
        open.indexer.index_max_timestamp();
        let summary = open.indexer.summary;
        for part in Part::ALL.into_iter().filter(|part| *part != Part::Log && summary.has(*part)) {
            let path = part.staged_path(&self.shared.folder, summary.base_offset, self.round);
            self.shared.storage.write_synced(&path, open.indexer.unwritten(part).0, 0)?;
        }
        self.open = None;
        self.closed.push(summary);
        Ok(Some(summary.end_offset))
    }
}

impl Open {
    fn flush(&mut self) -> Result<(), LogError> {
        let position = self.indexer.summary.size() - self.buffer.len() as u64;
        self.file.write_at(&[IoSlice::new(&self.buffer)], position).doing("write", &self.path)?;
        self.buffer.clear();
        Ok(())
    }
}

/// Removes the files of a round that will not be committed. Recovery removes any that this cannot.
pub(crate) fn discard(shared: &Shared, outputs: &[Summary]) {
    for Summary { base_offset, round, .. } in outputs {
        for part in Part::ALL {
            let path = part.staged_path(&shared.folder, *base_offset, *round);
            if let Err(error) = shared.storage.remove(&path) {
                tracing::warn!(%error, "an abandoned compaction or truncation left a file behind");
            }
        }
    }
}
