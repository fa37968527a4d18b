//! Checking the aborted indexes that the checkpoint covers, and making anew those that are unsound.

use super::Opening;
use crate::disk::OpenMode;
use crate::error::{Context, LogError};
use crate::index::{Indexer, Summary};
use crate::names::Part;
use crate::scan::{BULK_BYTES, Scan};
use crate::transactions::Tracker;
use crate::{Aborted, Wait};

const CHUNK_BYTES: usize = 4096 * Aborted::BYTES;

impl Opening<'_> {
    /// A transaction may begin in any segment before its marker's, so a rebuild reads them all.
    pub(super) fn mend_aborts(&mut self, segments: &mut [(Indexer, u64)]) -> Result<(), LogError> {
        let sound = segments.iter().map(|(indexer, _)| self.has_sound_aborts(&indexer.summary));
        let sound: Vec<bool> = sound.collect::<Result<_, _>>()?;
        let Some(last) = sound.iter().rposition(|is_sound| !is_sound) else { return Ok(()) };
        let mut tracker = Tracker::default();
        for ((Indexer { summary, .. }, _), is_sound) in segments[..=last].iter_mut().zip(sound) {
            let path = Part::Log.path(self.folder, summary.base_offset);
            let file = self.storage.open(&path, OpenMode::Existing)?;
            let mut scan = Scan::new(file, &path, 0..summary.size(), BULK_BYTES, Wait::ForDisk);
            let mut entries = Vec::new();
            while let Some(header) = scan.header()? {
                let aborted = tracker.record(&header, scan.marker(&header)?.as_ref());
                entries.extend(aborted.filter(|_| !is_sound).iter().flat_map(Aborted::encode));
                scan.skip(&header);
            }
            self.report.read_bytes += summary.size();
            if !is_sound {
                let path = Part::Aborts.path(self.folder, summary.base_offset);
                tracing::warn!(?path, "rebuilding a missing or damaged aborted index");
                self.storage.replace(&path, &entries)?;
                summary.abort_entries = (entries.len() / Aborted::BYTES) as i32;
                self.report.rebuilt_indexes += 1;
            }
        }
        self.storage.sync_dir(self.folder)
    }

    /// Entries past those that the summary counts are ignored, and later written over.
    fn has_sound_aborts(&self, summary: &Summary) -> Result<bool, LogError> {
        let expected = summary.file_bytes(Part::Aborts);
        let size = self.files.get(&(summary.base_offset, Part::Aborts)).copied().unwrap_or(0);
        if expected == 0 || size < expected {
            return Ok(expected == 0);
        }
        let path = Part::Aborts.path(self.folder, summary.base_offset);
        let file = self.storage.open(&path, OpenMode::Existing)?;
        let (mut chunk, mut next) = (Vec::new(), summary.base_offset);
        for position in (0..expected).step_by(CHUNK_BYTES) {
            chunk.resize(CHUNK_BYTES.min((expected - position) as usize), 0);
            file.read_at(&mut chunk, position).doing("read", &path)?;
            for entry in chunk.as_chunks().0 {
                match Aborted::decode(entry, &path, position).map(|it| it.marker_offset) {
                    Ok(marker) if (next..summary.end_offset).contains(&marker) => next = marker + 1,
                    Ok(_) | Err(LogError::Damaged { .. }) => return Ok(false),
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(true)
    }
}
