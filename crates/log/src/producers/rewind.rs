//! Taking the producers back to an earlier end of the log, by reading backwards from there.

use std::collections::BTreeMap;

use klamm_protocol::record::{BatchHeader, Marker};
use klamm_protocol::{Offset, ProducerId};

use super::{
    NO_COORDINATOR, NO_OFFSET, Producer, Producers, REMEMBERED_BATCHES, StoredBatch,
    opens_transaction,
};
use crate::scan::{BULK_BYTES, LOOKUP_BYTES};
use crate::shared::Shared;
use crate::{LogError, Wait};

/// How far back it reads for batches other than a producer's last. No client can still be waiting
/// for those: it has since sent five more.
const REFILL_BYTES: u64 = 1 << 20;

/// The offsets that are read at a time start few, and double up to this.
const MAX_STRETCH: i64 = 1 << 16;

/// What is still to be found of a producer.
#[derive(Clone, Copy)]
struct Missing {
    epoch: bool,
    batches: bool,
    /// Its last marker. The batches after that are its open transaction.
    marker: bool,
}

impl Producers {
    /// The producers as they were when the log ended at `end`, which is the end of a batch.
    pub(crate) fn rewound(&self, log: &Shared, end: Offset) -> Result<Producers, LogError> {
        if self.forgotten_marker >= end {
            // That transaction may be open again, and nothing says whose it is.
            return Producers::replayed(log, end);
        }
        let mut rewound = Producers::restore(self.snapshot(), self.forgotten_marker);
        rewound.known.retain(|_, producer| producer.first_offset < end);
        let mut wanted: BTreeMap<ProducerId, Missing> = (rewound.known.values_mut())
            .filter(|known| known.last_offset() >= end)
            .map(|known| (known.id, known.cut(end)))
            .collect();

        let (mut to, mut stretch, mut read_bytes) = (end, 16, 0);
        loop {
            wanted.retain(|id, missing| {
                let Producer { first_offset, batches, .. } = &rewound.known[id];
                missing.batches &= batches.is_empty() || read_bytes < REFILL_BYTES;
                *first_offset < to && (missing.epoch || missing.batches || missing.marker)
            });
            let segment = log.segment_at(Offset(to.0 - 1)).filter(|_| !wanted.is_empty());
            let Some(segment) = segment else { break };
            let from = Offset(to.0 - stretch).max(segment.base_offset);
            let bytes = segment.find(from, Wait::ForDisk)?.bytes.start..segment.summary().size();
            let mut scan = segment.scan(bytes, LOOKUP_BYTES, Wait::ForDisk)?;
            let mut batches = Vec::new();
            while let Some(header) = scan.header()?.filter(|header| header.last_offset() < to) {
                read_bytes += header.size_bytes as u64;
                if let Some(id) = header.producer_id.filter(|id| wanted.contains_key(id)) {
                    batches.push((id, header, scan.marker(&header)?));
                }
                scan.skip(&header);
            }
            for (id, header, marker) in batches.iter().rev() {
                if let Some((producer, missing)) = rewound.known.get_mut(id).zip(wanted.get_mut(id))
                {
                    producer.prepend(header, marker.as_ref(), missing);
                }
            }
            (to, stretch) = (from, MAX_STRETCH.min(2 * stretch));
        }
        // Retention has deleted what these wrote before.
        rewound.forget(|producer| producer.last_offset() == NO_OFFSET);
        Ok(rewound)
    }

    fn replayed(log: &Shared, end: Offset) -> Result<Producers, LogError> {
        let mut producers = Producers::default();
        for segment in log.segments_from(Offset(0)).iter().filter(|it| it.base_offset < end) {
            let summary = segment.summary();
            let mut scan = segment.scan(0..summary.size(), BULK_BYTES, Wait::ForDisk)?;
            while let Some(header) = scan.header()?.filter(|header| header.last_offset() < end) {
                producers.record(&header, scan.marker(&header)?.as_ref(), summary.last_written);
                scan.skip(&header);
            }
        }
        Ok(producers)
    }
}

impl Producer {
    /// Forgets what it wrote from `end` on.
    fn cut(&mut self, end: Offset) -> Missing {
        self.batches.retain(|batch| batch.last_offset < end);
        let marker = self.marker_offset >= end;
        if marker {
            (self.marker_offset, self.coordinator_epoch) = (NO_OFFSET, NO_COORDINATOR);
        }
        if marker || self.open_offset >= end {
            self.open_offset = NO_OFFSET;
        }
        Missing { epoch: self.batches.is_empty(), batches: true, marker }
    }

    /// Takes in one of its batches or markers, newest first.
    fn prepend(&mut self, batch: &BatchHeader, marker: Option<&Marker>, missing: &mut Missing) {
        if std::mem::take(&mut missing.epoch) {
            self.epoch = batch.producer_epoch;
        }
        missing.batches &= batch.producer_epoch == self.epoch;
        if batch.attributes.is_control() {
            if std::mem::take(&mut missing.marker) {
                self.note_marker(batch, marker);
            }
            return;
        }
        if missing.marker && opens_transaction(batch) {
            self.open_offset = batch.base_offset;
        }
        let (older, oldest) = (StoredBatch::of(batch), self.batches.first());
        if oldest.is_some_and(|oldest| older.base_offset >= oldest.base_offset) {
            return;
        }
        missing.batches &= self.batches.len() < REMEMBERED_BATCHES
            && oldest.is_none_or(|oldest| older.next_sequence() == oldest.first_sequence);
        if missing.batches {
            self.batches.insert(0, older);
        }
    }
}
