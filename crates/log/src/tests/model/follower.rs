//! The work that is done to a follower's log: copies, truncations and resets.

use super::*;

/// What a truncation or a reset is to leave.
#[derive(Clone, Copy)]
pub(super) struct Shortening {
    end: i64,
    is_reset: bool,
}

impl World {
    /// Copies a few batches, with the gaps that a compacted leader has, and part of one more.
    pub(super) fn copy(&mut self) -> Result<(), LogError> {
        self.sent.retain(|sent| sent.rows[0].offset < self.acknowledged);
        let (mut bytes, mut next) = (Vec::new(), self.acknowledged);
        for _ in 0..self.rng.random_range(1..6) {
            next += [0, 0, 0, 3][self.rng.random_range(0..4)];
            let sent = self.invent(next);
            bytes.extend(stamped(&sent.batch, next, sent.epoch.0));
            next += sent.rows.len() as i64;
            self.sent.push(sent);
        }
        bytes.extend(&stamped(&one(0), next, self.epoch)[..self.rng.random_range(0..ONE as usize)]);
        let result = self.rig.log.append_copied(&bytes, Timestamp(self.rig.now));
        self.acknowledged = self.rig.log.end_offset().0;
        match result {
            Ok(()) => assert_eq!(self.acknowledged, next),
            Err(CopyError::Storage(error)) => return Err(error),
            Err(invalid) => panic!("{invalid}"),
        }
        Ok(())
    }

    /// Never cuts what compaction has seen, since that is below the high watermark.
    pub(super) fn truncate(&mut self) -> Result<(), LogError> {
        let start = self.rig.log.start_offset().0;
        let from = self.compactable.max(start);
        if from >= self.acknowledged {
            return Ok(());
        }
        let offset = self.rng.random_range(from..self.acknowledged);
        let ends = self.sent.iter().map(Sent::end).filter(|end| *end <= offset);
        let end = ends.max().unwrap_or(0).max(start);
        self.shorten(Shortening { end, is_reset: end == start }, |log| log.truncate(Offset(offset)))
    }

    pub(super) fn reset(&mut self) -> Result<(), LogError> {
        let end = self.rng.random_range(0..self.acknowledged + 20);
        self.shorten(Shortening { end, is_reset: true }, |log| log.reset(Offset(end)))
    }

    /// A send is under way meanwhile, and then other records are appended.
    fn shorten(
        &mut self,
        shortening: Shortening,
        work: impl FnOnce(&mut Log) -> Result<(), LogError>,
    ) -> Result<(), LogError> {
        let offset = self.rng.random_range(self.rig.log.start_offset().0..=self.acknowledged);
        let slice = self.rig.log.reader().read(request(offset)).ok().flatten();
        let bytes = slice.as_ref().map(Slice::read_to_vec).transpose()?;
        let file = slice.as_ref().filter(|_| self.rng.random()).and_then(|slice| slice.open().ok());

        self.unfinished = Some(shortening);
        let result = work(&mut self.rig.log);
        if !self.rig.disk.has_crashed() {
            self.unfinished = None;
        }
        result?;
        self.shortened(shortening);
        self.synced = shortening.end;
        assert_eq!(self.rig.log.synced_offset().0, self.synced);
        self.append()?;

        let (Some(slice), Some(bytes)) = (slice, bytes) else { return Ok(()) };
        match slice.read_to_vec() {
            Ok(again) => assert_eq!(again, bytes),
            Err(error) => assert!(error.is_transient() || self.rig.disk.has_crashed(), "{error}"),
        }
        let mut again = vec![0; bytes.len()];
        match file.map(|file| file.read_at(&mut again, slice.position())) {
            Some(Ok(())) => assert_eq!(again, bytes),
            Some(Err(error)) => assert!(self.rig.disk.has_crashed(), "{error}"),
            None => {}
        }
        Ok(())
    }

    /// A crash leaves the log as it was before a truncation or a reset, or as after it.
    pub(super) fn settle_unfinished(&mut self) {
        let (start, end) = (self.rig.log.start_offset().0, self.rig.log.end_offset().0);
        if let Some(shortening) = self.unfinished.take()
            && end == shortening.end
            && (start == end || !shortening.is_reset)
        {
            self.shortened(shortening);
        }
    }

    fn shortened(&mut self, Shortening { end, is_reset }: Shortening) {
        self.sent.retain(|sent| !is_reset && sent.end() <= end);
        (self.acknowledged, self.synced) = (end, self.synced.min(end));
        if is_reset {
            (self.min_start, self.max_start, self.compactable) = (end, end, 0);
            self.producer += 1;
        }
        // Retention may have been allowed further than it went.
        self.max_start = self.max_start.min(end);
    }
}
