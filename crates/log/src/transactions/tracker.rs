//! Following transactions through a log from its first batch, to make its aborted index anew.

use std::collections::BTreeMap;

use klamm_protocol::record::{BatchHeader, Marker};
use klamm_protocol::{Offset, ProducerId};

use super::{Aborted, Change, Ended, Unstable};

#[derive(Debug, Default)]
pub(crate) struct Tracker {
    /// The producers with a batch since their last marker, each with the first that has records.
    open: BTreeMap<ProducerId, Option<Offset>>,
    unstable: Unstable,
}

impl Tracker {
    /// Whether any batch of the producer, even an emptied one, has yet to meet its marker.
    pub(crate) fn is_open(&self, producer: ProducerId) -> bool {
        self.open.contains_key(&producer)
    }

    /// Takes the next batch, with the marker that it holds. Gives the transaction that it aborts.
    pub(crate) fn record(
        &mut self,
        batch: &BatchHeader,
        marker: Option<&Marker>,
    ) -> Option<Aborted> {
        let id = batch.producer_id.filter(|_| batch.attributes.is_transactional())?;
        if !batch.attributes.is_control() {
            let first = self.open.entry(id).or_default();
            if first.is_none() && batch.record_count > 0 {
                *first = Some(batch.base_offset);
                self.unstable.apply(Change::Opened(batch.base_offset));
            }
            return None;
        }
        let verdict = super::verdict_of(batch, marker)?;
        let ended =
            Ended { first_offset: self.open.remove(&id)??, marker_offset: batch.base_offset };
        self.unstable.apply(Change::Ended(id, ended, verdict))
    }
}
