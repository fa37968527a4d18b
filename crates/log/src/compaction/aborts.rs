//! Telling, batch after batch, which belong to aborted transactions.

use std::collections::BTreeMap;
use std::ops::Range;

use klamm_protocol::record::BatchHeader;
use klamm_protocol::{Offset, ProducerId};

use crate::shared::Shared;
use crate::transactions::aborted_in;
use crate::{LogError, Wait};

/// The offsets whose aborted transactions are in memory at once.
const WINDOW: i64 = 1 << 16;

pub(super) struct Aborts<'a> {
    log: &'a Shared,
    window: Range<Offset>,
    /// Each transaction's first offset, by its producer and its marker's offset.
    firsts: BTreeMap<(ProducerId, Offset), Offset>,
}

impl<'a> Aborts<'a> {
    pub(super) fn new(log: &'a Shared) -> Aborts<'a> {
        Aborts { log, window: Offset(0)..Offset(0), firsts: BTreeMap::new() }
    }

    /// Whether the batch holds records that were aborted.
    pub(super) fn cover(&mut self, batch: &BatchHeader) -> Result<bool, LogError> {
        let is_data = batch.attributes.is_transactional() && !batch.attributes.is_control();
        let Some(id) = batch.producer_id.filter(|_| is_data) else { return Ok(false) };
        let offset = batch.last_offset();
        if !self.window.contains(&offset) {
            let aborted = aborted_in(self.log, offset..offset + WINDOW, Wait::ForDisk)?.into_iter();
            self.firsts =
                aborted.map(|it| ((it.producer_id, it.marker_offset), it.first_offset)).collect();
            self.window = offset..offset + WINDOW;
        }
        let next = self.firsts.range((id, offset)..).next();
        Ok(next.is_some_and(|((producer, _), first)| *producer == id && *first <= offset))
    }
}
