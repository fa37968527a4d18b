//! Which transactions of a log are undecided, and which were aborted.

mod aborted;
mod tracker;

use std::collections::{BTreeSet, VecDeque};

use klamm_protocol::record::{BatchHeader, Marker, Verdict};
use klamm_protocol::{Offset, ProducerId, wire_structs};

pub use self::aborted::Aborted;
pub(crate) use self::aborted::aborted_in;
pub(crate) use self::tracker::Tracker;

/// The most ended transactions that are told apart while they wait for the high watermark.
const MAX_ENDED: usize = 1 << 16;

wire_structs! {
    /// A transaction that has its marker.
    #[derive(Copy)]
    Ended {
        first_offset: Offset [0..],
        marker_offset: Offset [0..],
    }
}

/// What a batch does to its producer's transaction.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Change {
    Opened(Offset),
    Ended(ProducerId, Ended, Verdict),
}

/// How a control batch ends its producer's transaction; none if it is of another kind. By the time
/// that compaction empties a marker, no replica has any aborted record before it.
pub(crate) fn verdict_of(control: &BatchHeader, marker: Option<&Marker>) -> Option<Verdict> {
    marker.map(|marker| marker.verdict).or((control.record_count == 0).then_some(Verdict::Commit))
}

/// The transactions that hold the last stable offset back.
#[derive(Clone, Debug, Default)]
pub(crate) struct Unstable {
    /// Where each open one begins.
    open: BTreeSet<Offset>,
    /// Both offsets rise: one that lies within a later one holds nothing back, and is left out.
    ended: VecDeque<Ended>,
}

impl Unstable {
    pub(crate) fn new(open: impl Iterator<Item = Offset>, ended: Vec<Ended>) -> Unstable {
        Unstable { open: open.collect(), ended: ended.into() }
    }

    /// Gives the entry for the aborted index, if the change calls for one.
    pub(crate) fn apply(&mut self, change: Change) -> Option<Aborted> {
        let (producer_id, ended, verdict) = match change {
            Change::Opened(offset) => {
                self.open.insert(offset);
                return None;
            }
            Change::Ended(producer_id, ended, verdict) => (producer_id, ended, verdict),
        };
        let Ended { first_offset, marker_offset } = ended;
        self.open.remove(&first_offset);
        while self.ended.back().is_some_and(|last| last.first_offset >= first_offset) {
            self.ended.pop_back();
        }
        match self.ended.len() {
            // Taken as one with its neighbour, which then stays unstable a little longer.
            MAX_ENDED.. => self.ended[MAX_ENDED - 1].marker_offset = marker_offset,
            _ => self.ended.push_back(ended),
        }
        let decided_offset = self.open.first().copied().unwrap_or(marker_offset + 1);
        (verdict == Verdict::Abort).then_some(Aborted {
            producer_id,
            first_offset,
            marker_offset,
            decided_offset,
        })
    }

    pub(crate) fn open_count(&self) -> usize {
        self.open.len()
    }

    /// Where the first transaction begins that has no marker before `high_watermark`, or else that.
    #[inline]
    pub(crate) fn stable_offset(&self, high_watermark: Offset) -> Offset {
        let ended = self.ended.get(self.ended_before(high_watermark)).map(|it| it.first_offset);
        self.open.first().copied().into_iter().chain(ended).fold(high_watermark, Offset::min)
    }

    /// Forgets the transactions whose markers are before `high_watermark`.
    pub(crate) fn settle(&mut self, high_watermark: Offset) {
        self.ended.drain(..self.ended_before(high_watermark));
        self.ended.shrink_to(2 * self.ended.len());
    }

    /// Those that are still unstable, of the transactions whose markers are before `end`.
    pub(crate) fn ended(&self, end: Offset) -> Vec<Ended> {
        self.ended.range(..self.ended_before(end)).copied().collect()
    }

    #[inline]
    fn ended_before(&self, offset: Offset) -> usize {
        self.ended.partition_point(|ended| ended.marker_offset < offset)
    }
}
