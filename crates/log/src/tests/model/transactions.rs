//! The model's transactions, which follow from the batches that were sent.

use super::*;

/// The first writes under transaction version 1, and the other under version 2.
const WRITERS: [i64; 2] = [1001, 1002];

/// The rows of one transaction, and its marker's offset and verdict once it has one.
#[derive(Debug)]
pub(super) struct Transaction {
    producer: i64,
    offsets: Vec<i64>,
    end: Option<(i64, Verdict)>,
}

impl Transaction {
    pub(super) fn has_aborted(&self, row: &Row) -> bool {
        matches!(self.end, Some((_, Verdict::Abort))) && self.offsets.contains(&row.offset)
    }

    /// Whether `marker` is this one's, and is needed for some of the `held` rows.
    pub(super) fn needs(&self, marker: &Row, held: &[Row]) -> bool {
        self.end.is_some_and(|(offset, _)| offset == marker.offset)
            && held.iter().any(|row| self.offsets.contains(&row.offset))
    }
}

impl World {
    /// Puts the batch into a transaction, or a marker in its place.
    pub(super) fn transact(&mut self, sent: Sent) -> Sent {
        let id = WRITERS[self.rng.random_range(0..2)];
        let last = self.last_of(id).map(|last| *last.batch.header());
        let epoch = last.map_or(0, |last| last.producer_epoch);
        let is_open = last.is_some_and(|last| !last.attributes.is_control());
        if !self.rng.random_ratio(if is_open { 6 } else { 1 }, 10) {
            let sequence = self.last_data_of(id, epoch).map_or(0, |it| it.last_sequence() + 1);
            return Sent { batch: in_transaction(&sent.batch, (id, epoch, sequence)), ..sent };
        }
        let verdict = [Verdict::Abort, Verdict::Commit][self.rng.random_range(0..2)];
        let marker = marker(id, epoch + i16::from(id == WRITERS[1]), verdict);
        let batch = ValidBatch::marker(&marker, Timestamp(self.rig.now));
        let rows = rows_of(&Batch::parse(&stamped(&batch, sent.rows[0].offset, 0)).unwrap());
        Sent { batch, rows, marker: Some(marker), ..sent }
    }

    pub(super) fn append_sent(&mut self, sent: &Sent) -> Result<Appended, AppendError> {
        let (header, now) = (sent.batch.header(), Timestamp(self.rig.now));
        let Some(ProducerId(id)) = header.producer_id.filter(|id| WRITERS.contains(&id.0)) else {
            return self.rig.log.append(&sent.batch, sent.epoch, now);
        };
        let last = self.last_data_of(id, header.producer_epoch);
        let is_deleted = last.is_some() && !self.is_intact(id);
        let log = &mut self.rig.log;
        match &sent.marker {
            Some(marker) => log.append_marker(marker, id == WRITERS[1], sent.epoch, now),
            None if is_deleted => log.append_unsequenced(&sent.batch, sent.epoch, now),
            None => {
                let vouched_at = Some(log.end_offset());
                log.append_transactional(&sent.batch, false, vouched_at, sent.epoch, now)
                    .map(Option::unwrap)
            }
        }
    }

    fn last_data_of(&self, id: i64, epoch: i16) -> Option<&BatchHeader> {
        let mut data =
            self.sent.iter().filter(|it| it.marker.is_none()).map(|it| it.batch.header());
        data.rfind(|it| (it.producer_id, it.producer_epoch) == (Some(ProducerId(id)), epoch))
    }

    /// Whether neither retention nor compaction can have taken the producer's last records.
    fn is_intact(&self, id: i64) -> bool {
        let is_data = |it: &&Sent| it.marker.is_none() && it.is_from(id);
        let from = self.rig.log.start_offset().0.max(self.compactable);
        self.sent.iter().rfind(is_data).is_some_and(|last| last.rows[0].offset >= from)
    }

    pub(super) fn transactions(&self) -> Vec<Transaction> {
        let mut all = Vec::new();
        for producer in WRITERS {
            let mut offsets = Vec::new();
            let stored = self.sent.iter().filter(|sent| sent.end() <= self.acknowledged);
            for sent in stored.filter(|sent| sent.is_from(producer)) {
                match sent.marker {
                    None => offsets.extend(sent.rows.iter().map(|row| row.offset)),
                    Some(Marker { verdict, .. }) => {
                        let end = Some((sent.rows[0].offset, verdict));
                        all.push(Transaction { producer, offsets: take(&mut offsets), end });
                    }
                }
            }
            all.push(Transaction { producer, offsets, end: None });
        }
        all.retain(|transaction| !transaction.offsets.is_empty());
        all
    }

    pub(super) fn check_transactions(&mut self, held: &[Row]) {
        let (all, reader) = (self.transactions(), self.rig.log.reader());
        let (start, end) = (reader.start_offset().0, reader.end_offset().0);
        for watermark in [end, self.rng.random_range(start.max(self.compactable)..=end)] {
            let unstable = all.iter().filter(|it| it.end.is_none_or(|(at, _)| at >= watermark));
            let least = unstable.clone().map(|it| it.offsets[0]).fold(watermark, i64::min);
            // Of one that began before the start, the log may know only what it still holds.
            let most = unstable.filter(|it| it.end.is_none() || least >= start);
            let most = most.flat_map(|it| &it.offsets).filter(|offset| **offset >= start);
            let most = most.copied().fold(watermark, i64::min);
            let stable = reader.last_stable_offset(Offset(watermark)).0;
            assert!(
                (least.max(start)..=most).contains(&stable),
                "{stable} at {watermark}: {all:?}"
            );
        }

        let (from, stable) =
            (self.rng.random_range(start..=end), reader.last_stable_offset(Offset(end)));
        let visible = held.iter().filter(|row| (from..stable.0).contains(&row.offset));
        let visible =
            visible.filter(|row| !row.is_marker() && !all.iter().any(|it| it.has_aborted(row)));
        assert_eq!(consume_committed(&reader, from), visible.cloned().collect::<Vec<_>>());

        for id in WRITERS.into_iter().filter(|id| self.is_intact(*id)) {
            let last = self.sent.iter().rfind(|sent| sent.is_from(id) && sent.end() <= end);
            let Some(last) = last.filter(|last| last.rows[0].offset >= start) else { continue };
            let known = self.rig.log.producers().into_iter().find(|it| it.id.0 == id).unwrap();
            let is_open = all.iter().any(|it| it.producer == id && it.end.is_none());
            let expected = (last.batch.header().producer_epoch, is_open);
            assert_eq!((known.epoch, known.transaction_start.is_some()), expected);
        }
    }
}
