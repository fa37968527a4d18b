//! Taking the producers back to an earlier end of the log, by reading backwards from there.

use std::collections::BTreeSet;

use klamm_protocol::record::BatchHeader;
use klamm_protocol::{Offset, ProducerId};

use super::{Producer, Producers, REMEMBERED_BATCHES, StoredBatch};
use crate::scan::LOOKUP_BYTES;
use crate::shared::Shared;
use crate::{LogError, Wait};

/// How far back it reads for batches other than a producer's last. No client can still be waiting
/// for those: it has since sent five more.
const REFILL_BYTES: u64 = 1 << 20;

/// The offsets that are read at a time start few, and double up to this.
const MAX_STRETCH: i64 = 1 << 16;

impl Producers {
    /// The producers as they were when the log ended at `end`, which is the end of a batch.
    pub(crate) fn rewound(&self, log: &Shared, end: Offset) -> Result<Producers, LogError> {
        let mut rewound = Producers(self.0.clone());
        rewound.0.retain(|_, producer| producer.first_offset < end);
        let mut wanted: BTreeSet<ProducerId> = BTreeSet::new();
        for producer in rewound.0.values_mut().filter(|known| known.last_offset() >= Some(end)) {
            producer.batches.retain(|batch| batch.last_offset < end);
            wanted.insert(producer.id);
        }

        let (mut to, mut stretch, mut read_bytes) = (end, 16, 0);
        loop {
            wanted.retain(|id| {
                let Producer { first_offset, batches, .. } = &rewound.0[id];
                *first_offset < to && (batches.is_empty() || read_bytes < REFILL_BYTES)
            });
            let segment = log.segment_at(Offset(to.0 - 1)).filter(|_| !wanted.is_empty());
            let Some(segment) = segment else { break };
            let from = Offset(to.0 - stretch).max(segment.base_offset);
            let bytes = segment.find(from, Wait::ForDisk)?.bytes.start..segment.summary().size();
            let mut scan = segment.scan(bytes, LOOKUP_BYTES, Wait::ForDisk)?;
            let mut headers = Vec::new();
            while let Some(header) = scan.header()?.filter(|header| header.last_offset() < to) {
                read_bytes += header.size_bytes as u64;
                scan.skip(&header);
                headers.push(header);
            }
            for header in headers.iter().rev() {
                if let Some(id) = header.producer_id.filter(|id| wanted.contains(id))
                    && !rewound.0.get_mut(&id).is_some_and(|producer| producer.prepend(header))
                {
                    wanted.remove(&id);
                }
            }
            (to, stretch) = (from, MAX_STRETCH.min(2 * stretch));
        }
        // Retention has deleted what these wrote before.
        rewound.0.retain(|_, producer| !producer.batches.is_empty());
        Ok(rewound)
    }
}

impl Producer {
    /// Takes in one of its batches, newest first. Returns whether an older one could be of use.
    fn prepend(&mut self, batch: &BatchHeader) -> bool {
        match self.batches.first() {
            None => self.epoch = batch.producer_epoch,
            Some(oldest) if batch.base_offset >= oldest.base_offset => return true,
            Some(oldest) => {
                let next_sequence = batch.last_sequence().wrapping_add(1) & i32::MAX;
                if (batch.producer_epoch, next_sequence) != (self.epoch, oldest.first_sequence) {
                    return false;
                }
            }
        }
        self.batches.insert(0, StoredBatch::of(batch));
        self.batches.len() < REMEMBERED_BATCHES
    }
}
