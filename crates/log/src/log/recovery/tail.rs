//! The last step of opening: reading what the checkpoint does not cover, and cutting what is torn.

use std::io::IoSlice;
use std::path::PathBuf;

use klamm_protocol::Offset;
use klamm_protocol::record::BatchHeader;

use super::Opening;
use crate::Wait;
use crate::disk::OpenMode;
use crate::error::{Context, LogError};
use crate::index::{Indexer, Summary};
use crate::names::Part;
use crate::scan::{BULK_BYTES, Scan};

/// The longest torn batch that is dropped without a copy. The default limit on a batch is half that.
const MAX_DROPPED_BYTES: u64 = 2 << 20;

/// Bytes after the recovery point that were not whole batches in order, and so left the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cut {
    pub path: PathBuf,
    pub position: u64,
    pub bytes: u64,
    pub cause: String,
    /// The file that holds them now; none if they were only the start of one batch.
    pub kept_in: Option<PathBuf>,
}

impl Opening<'_> {
    /// Reads on from the end of the last recovered segment, as far as batches are whole and in order.
    pub(super) fn recover_tail(
        &mut self,
        recovered: &mut Vec<(Indexer, u64)>,
        bases: &[Offset],
    ) -> Result<(), LogError> {
        loop {
            let later = &bases[recovered.len()..];
            let Some((indexer, _)) = recovered.last_mut() else { return Ok(()) };
            let fault = self.replay(indexer, later.first().copied())?;
            let summary = indexer.summary;
            let goes_on = later.first() == Some(&summary.end_offset);
            if let (false, Some(next)) = (goes_on, later.first()) {
                let cause = fault.clone().unwrap_or_else(|| {
                    format!(
                        "it ends at offset {}, and the next starts at {next}",
                        summary.end_offset
                    )
                });
                // A segment gets its index only once all before it are synced.
                if later.iter().any(|&base| self.files.contains_key(&(base, Part::Index))) {
                    let path = Part::Log.path(self.folder, summary.base_offset);
                    return Err(LogError::damaged(&path, summary.size(), cause));
                }
                self.set_aside(later, &format!("an earlier segment is incomplete: {cause}"))?;
            }
            if let Some(cause) = fault {
                self.cut(&summary, cause)?;
            }
            if !goes_on {
                return Ok(());
            }
            indexer.index_max_timestamp();
            recovered.push((Indexer::empty(summary.end_offset), 0));
        }
    }

    /// Takes in the rest of a segment. Gives the reason if it had to stop before the file's end.
    fn replay(
        &mut self,
        indexer: &mut Indexer,
        next_base: Option<Offset>,
    ) -> Result<Option<String>, LogError> {
        let base = indexer.summary.base_offset;
        let rest = indexer.summary.size()..self.files[&(base, Part::Log)];
        if rest.is_empty() {
            return Ok(None);
        }
        self.report.read_bytes += rest.end - rest.start;
        let path = Part::Log.path(self.folder, base);
        let file = self.storage.open(&path, OpenMode::Existing)?;
        let mut scan = Scan::new(file, &path, rest, BULK_BYTES, Wait::ForDisk);
        loop {
            let (header, marker) =
                match self.next_batch(&mut scan, &indexer.summary, next_base, self.allows_gaps) {
                    Ok(Some(batch)) => batch,
                    Ok(None) => return Ok(None),
                    Err(LogError::Damaged { cause, .. }) => return Ok(Some(cause)),
                    Err(error) => return Err(error),
                };
            if let Some(epoch) = header.leader_epoch {
                self.epochs.begin(epoch, indexer.summary.end_offset);
            }
            self.last_epoch = header.leader_epoch;
            indexer.add(&header, self.index_interval_bytes, self.now);
            let change = self.producers.record(&header, marker.as_ref(), self.now);
            if let Some(aborted) = change.and_then(|change| self.unstable.apply(change)) {
                indexer.add_aborts(&aborted.encode());
            }
        }
    }

    /// Takes whole segments out of the log.
    fn set_aside(&mut self, bases: &[Offset], cause: &str) -> Result<(), LogError> {
        for &base in bases.iter().rev() {
            let path = Part::Log.path(self.folder, base);
            let bytes = self.files[&(base, Part::Log)];
            let kept_in = (bytes > 0).then(|| Part::cut_path(self.folder, base, self.now.0));
            match &kept_in {
                Some(kept_in) => self.storage.rename(&path, kept_in)?,
                None => self.storage.remove(&path)?,
            }
            self.report(Cut { path, position: 0, bytes, cause: cause.to_owned(), kept_in });
        }
        self.storage.sync_dir(self.folder)
    }

    /// Cuts a segment after its last good batch, durably, so that what was cut cannot come back
    /// between later appends.
    fn cut(&mut self, good: &Summary, cause: String) -> Result<(), LogError> {
        let path = Part::Log.path(self.folder, good.base_offset);
        let (position, size) = (good.size(), self.files[&(good.base_offset, Part::Log)]);
        let bytes = size - position;
        let file = self.storage.open(&path, OpenMode::Existing)?;
        let mut buffer = vec![0; bytes.min(MAX_DROPPED_BYTES) as usize];
        file.read_at(&mut buffer, position).doing("read", &path)?;

        let kept_in = (bytes > MAX_DROPPED_BYTES
            || !is_start_of_one_batch(&buffer, good.end_offset))
        .then(|| Part::cut_path(self.folder, good.base_offset, self.now.0));
        if let Some(kept_in) = &kept_in {
            let copy = self.storage.open(kept_in, OpenMode::Overwrite)?;
            for from in (position..size).step_by(buffer.len()) {
                buffer.truncate((size - from) as usize);
                file.read_at(&mut buffer, from).doing("read", &path)?;
                copy.write_at(&[IoSlice::new(&buffer)], from - position).doing("write", kept_in)?;
            }
            copy.sync().syncing(kept_in)?;
            self.storage.sync_dir(self.folder)?;
        }
        file.set_size(position).doing("cut", &path)?;
        file.sync().syncing(&path)?;
        self.report(Cut { path, position, bytes, cause, kept_in });
        Ok(())
    }

    fn report(&mut self, cut: Cut) {
        let Cut { path, position, bytes, cause, kept_in } = &cut;
        tracing::warn!(?path, position, bytes, cause, ?kept_in, "cut the torn tail of a log");
        self.report.cuts.push(cut);
    }
}

/// Whether `tail` is what one interrupted write leaves. That is not worth keeping, and keeping it
/// could stop a node from starting on a full disk.
fn is_start_of_one_batch(tail: &[u8], expected: Offset) -> bool {
    // A damaged length would look the same, but then the next batch follows somewhere.
    let has_successor = |header: &BatchHeader| {
        let next = header.next_offset().0.to_be_bytes();
        (BatchHeader::SIZE..tail.len())
            .any(|at| tail[at..].starts_with(&next) && BatchHeader::parse(&tail[at..]).is_ok())
    };
    tail.len() < BatchHeader::SIZE
        || BatchHeader::parse(tail).is_ok_and(|header| {
            header.base_offset >= expected
                && header.size_bytes > tail.len()
                && !has_successor(&header)
        })
}
