//! Which records of a partition are unsettled, and so what may be committed. The spout and the
//! listeners both stand on it. It does no I/O and reads no clock.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use klamm_client::consumer::{ConsumerRecord, Offset};
use tokio::time::Instant;

/// Serves one partition for as long as it is owned, and not sought.
#[derive(Debug)]
pub(crate) struct Tracker {
    /// That of the next record.
    next: Ticket,
    /// In order of arrival. The first is unsettled, and so are about half of them at least.
    entries: VecDeque<Entry>,
    records: usize,
    bytes: usize,
    /// Where reading resumes after all that has arrived.
    end: Option<Place>,
}

/// Names one arrival of a record. Offsets would not do: after a rebalance, a seek or a truncation
/// the same offset arrives again, and the old handler must not settle it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket {
    tenure: u64,
    pub(crate) number: u64,
}

/// What the tracker needs to know of a record.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Arrival {
    at: Place,
    next_offset: i64,
    bytes: usize,
}

#[derive(Clone, Copy, Debug)]
struct Place {
    offset: i64,
    epoch: Option<i32>,
}

#[derive(Debug)]
struct Entry {
    number: u64,
    at: Place,
    bytes: usize,
    arrived: Instant,
    is_settled: bool,
}

impl Ticket {
    /// That of the record which arrived `count` later.
    pub(crate) fn plus(self, count: usize) -> Ticket {
        Ticket { number: self.number + count as u64, ..self }
    }
}

impl From<&ConsumerRecord> for Arrival {
    #[inline]
    fn from(record: &ConsumerRecord) -> Arrival {
        Arrival {
            at: Place { offset: record.offset(), epoch: record.leader_epoch() },
            next_offset: record.next_offset().offset(),
            bytes: size_bytes(record),
        }
    }
}

/// What a record counts for against a cap: its key, value and headers.
#[inline(always)]
pub(crate) fn size_bytes(record: &ConsumerRecord) -> usize {
    let mut bytes = record.key().map_or(0, |key| key.len());
    bytes += record.value().map_or(0, |value| value.len());
    if !record.headers().is_empty() {
        for header in record.headers().iter() {
            bytes += header.name_bytes().len() + header.value().map_or(0, <[u8]>::len);
        }
    }
    bytes
}

impl Tracker {
    pub(crate) fn new() -> Tracker {
        static TENURES: AtomicU64 = AtomicU64::new(0);
        let next = Ticket { tenure: TENURES.fetch_add(1, Relaxed), number: 0 };
        Tracker { next, entries: VecDeque::new(), records: 0, bytes: 0, end: None }
    }

    /// The ticket that the next record will get.
    pub(crate) fn next_ticket(&self) -> Ticket {
        self.next
    }

    /// Holds the commit point at a record until it is settled.
    #[inline]
    pub(crate) fn track(&mut self, arrival: Arrival, now: Instant) -> Ticket {
        let (Arrival { at, next_offset, bytes }, ticket) = (arrival, self.next);
        self.move_end(at);
        self.end = Some(Place { offset: next_offset, ..at });
        let number = ticket.number;
        self.entries.push_back(Entry { number, at, bytes, arrived: now, is_settled: false });
        (self.records, self.bytes) = (self.records + 1, self.bytes + bytes);
        self.next = ticket.plus(1);
        ticket
    }

    /// Reading has come to `position` without another record to settle.
    pub(crate) fn pass_to(&mut self, position: &Offset) {
        self.move_end(Place { offset: position.offset(), epoch: position.leader_epoch() });
        // A thousand partitions that were each busy once must not all keep the room for it.
        if self.entries.is_empty() {
            self.entries.shrink_to(16);
        }
    }

    #[inline]
    fn move_end(&mut self, to: Place) {
        // The log was cut or made anew, so an older record's offset would skip part of the new one.
        if self.end.is_some_and(|end| to.offset < end.offset) {
            let beyond = self.entries.iter_mut().filter(|entry| entry.at.offset > to.offset);
            beyond.for_each(|entry| entry.at = to);
        }
        self.end = Some(to);
    }

    /// Settles `count` records from `first` on, and says how many of them were unsettled. Another
    /// tracker's tickets do nothing.
    pub(crate) fn settle(&mut self, first: Ticket, count: usize) -> usize {
        if first.tenure != self.next.tenure {
            return 0;
        }
        let (before, end) = (self.records, first.plus(count).number);
        let from = self.entries.partition_point(|entry| entry.number < first.number);
        for entry in self.entries.range_mut(from..).take_while(|entry| entry.number < end) {
            if !std::mem::replace(&mut entry.is_settled, true) {
                (self.records, self.bytes) = (self.records - 1, self.bytes - entry.bytes);
            }
        }
        while self.entries.front().is_some_and(|entry| entry.is_settled) {
            self.entries.pop_front();
        }
        // One stuck record must not keep all that is settled behind it in memory.
        if self.entries.len() > 2 * self.records + 64 {
            self.entries.retain(|entry| !entry.is_settled);
        }
        before - self.records
    }

    /// The first unsettled record, or else where reading has come to.
    pub(crate) fn commit_point(&self) -> Option<Offset> {
        let place = self.entries.front().map(|entry| entry.at).or(self.end)?;
        Some(Offset::new(place.offset).with_leader_epoch(place.epoch))
    }

    /// The offset of the first unsettled record, and when it arrived.
    pub(crate) fn oldest(&self) -> Option<(i64, Instant)> {
        self.entries.front().map(|entry| (entry.at.offset, entry.arrived))
    }

    /// How many records are unsettled.
    pub(crate) fn records(&self) -> usize {
        self.records
    }

    /// Their size.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }
}
