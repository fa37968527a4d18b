//! A follower's append: batches that keep the offsets and epochs that their leader gave them.

use std::io::IoSlice;

use klamm_protocol::Timestamp;
use klamm_protocol::record::{BatchHeader, Batches, Marker};

use super::Log;
use crate::disk::OpenMode;
use crate::index::{Indexer, MAX_SEGMENT_SPAN};
use crate::names::GAPS;
use crate::{CopyError, LogError};

/// What a leader's reply holds.
#[derive(Default)]
struct Copied {
    headers: Vec<BatchHeader>,
    /// What each control batch holds.
    markers: Vec<Option<Marker>>,
    /// Whether any batch does not start just where the one before it ends.
    has_gaps: bool,
}

impl Log {
    /// Appends the whole batches of a leader's reply, without a sync, in one write to each segment.
    ///
    /// Compaction may have left gaps between them, and the first may straddle the start of an
    /// empty log. If one is invalid, none is appended. After a storage error the log holds some of
    /// the first, or none.
    pub fn append_copied(&mut self, batches: &[u8], now: Timestamp) -> Result<(), CopyError> {
        self.shared.check_running()?;
        let Copied { headers, markers, has_gaps } =
            self.check_copied(batches).map_err(CopyError::Invalid)?;
        if has_gaps {
            self.allow_gaps()?;
        }
        let (mut headers, mut markers, mut bytes) = (&headers[..], markers.into_iter(), batches);
        while let Some(first) = headers.first() {
            let position = self.make_room(first, now)?;
            let run = headers.split_off(..self.fitting(headers, now)).expect("no more than all");
            let run_bytes = run.iter().map(|header| header.size_bytes).sum();
            let written = bytes.split_off(..run_bytes).expect("the batches are whole");
            self.write(run, &mut markers, &[IoSlice::new(written)], position, now)?;
        }
        Ok(())
    }

    fn check_copied(&self, batches: &[u8]) -> Result<Copied, String> {
        let (mut end, mut epoch) = (self.end_offset(), self.last_epoch);
        let Copied { mut headers, mut markers, mut has_gaps } = Copied::default();
        for batch in Batches(batches) {
            let (header, marker) = batch
                .and_then(|batch| {
                    batch.verify_crc()?;
                    Ok((batch.header, Marker::parse(&batch)?))
                })
                .map_err(|error| format!("the batch at offset {end} is damaged: {error}"))?;
            let (first, delta) = (header.base_offset, header.last_offset_delta);
            if first.0 < 0 || delta < 0 || first.0 > i64::MAX - 2 * MAX_SEGMENT_SPAN {
                return Err(format!("no batch can start at offset {first} and span {delta} more"));
            }
            let last = header.last_offset();
            let may_straddle = headers.is_empty() && self.reader().size_bytes() == 0;
            if last < end || first < end && !may_straddle || last - end > MAX_SEGMENT_SPAN {
                return Err(format!("offsets {first} to {last} cannot follow a log end of {end}"));
            }
            match (header.leader_epoch, epoch) {
                (None, _) => return Err(format!("the batch at offset {first} has no epoch")),
                (Some(new), Some(old)) if new < old => {
                    return Err(format!("epoch {new}, at offset {first}, cannot follow {old}"));
                }
                _ => {}
            }
            has_gaps |= first != end;
            (end, epoch) = (header.next_offset(), header.leader_epoch);
            headers.push(header);
            markers.extend(header.attributes.is_control().then_some(marker));
        }
        Ok(Copied { headers, markers, has_gaps })
    }

    /// Tells recovery, which otherwise takes a jump in the offsets for damage.
    fn allow_gaps(&mut self) -> Result<(), LogError> {
        if !self.allows_gaps {
            let (storage, folder) = (&self.shared.storage, self.folder());
            self.shared.guarded(|| {
                storage.open(&folder.join(GAPS), OpenMode::Create)?;
                storage.sync_dir(folder)
            })?;
            self.allows_gaps = true;
        }
        Ok(())
    }

    /// How many of the batches go into the active segment, which has room for the first.
    fn fitting(&self, headers: &[BatchHeader], now: Timestamp) -> usize {
        let active = self.active.as_ref().expect("room was made");
        let mut planned = Indexer::resume(active.summary());
        let fits = |[header, next]: &&[BatchHeader; 2]| {
            planned.add(header, self.config.index_interval_bytes, now);
            !self.must_roll(&planned.summary, next, now)
        };
        1 + headers.windows(2).filter_map(|pair| pair.first_chunk()).take_while(fits).count()
    }
}
