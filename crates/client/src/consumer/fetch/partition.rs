//! What the consumer knows of one assigned partition.

use std::collections::VecDeque;

use klamm_protocol::{LeaderEpoch, Uuid};
use tokio::time::Instant;

use super::Chunk;
use crate::cluster::OffsetQuery;
use crate::consumer::Offset;
use crate::{Error, TopicPartition};

/// An offset, and the leader epoch of the record before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) offset: i64,
    pub(crate) epoch: Option<LeaderEpoch>,
}

impl From<&Offset> for Position {
    fn from(offset: &Offset) -> Position {
        Position { offset: offset.offset, epoch: offset.leader_epoch.map(LeaderEpoch) }
    }
}

impl From<Position> for Offset {
    #[inline]
    fn from(position: Position) -> Offset {
        Offset::new(position.offset).with_leader_epoch(position.epoch.map(|epoch| epoch.0))
    }
}

/// Goes out with a question, so that an answer that a seek or a rebalance has overtaken is ignored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Ticket {
    pub(crate) partition: TopicPartition,
    pub(crate) version: u64,
}

/// Whether it is known where to read.
#[derive(Clone, Debug, Default)]
pub(super) enum Place {
    /// At the committed offset, which has yet to be loaded.
    #[default]
    Committed,
    /// At an offset that the leader has yet to name.
    Sought(OffsetQuery),
    Known,
    /// The leader has refused the next offset, and it has yet to be found out why.
    OutOfRange,
    /// Nowhere, until the application seeks.
    Stuck(Error),
}

#[derive(Debug, Default)]
pub(super) struct Partition {
    /// Differs each time the partition is assigned, so a commit cannot outlive its ownership.
    pub(super) tenure: u64,
    /// Changes whenever what has been fetched or asked so far no longer counts.
    pub(super) version: u64,
    pub(super) place: Place,
    /// Follows the last record that the application received. Valid while [`Self::is_placed`].
    pub(super) position: Position,
    /// Follows the last record that was fetched. Valid like `position`.
    pub(super) next_fetch: Position,
    /// The application chose `next_fetch`, so it is no surprise if the log does not reach it.
    pub(super) is_chosen: bool,
    /// The last run of offsets that held nothing to read: its start, and what follows it.
    pub(super) gap: Option<(i64, Position)>,
    /// What a commit may say.
    pub(super) finished: Option<Offset>,
    /// What `finished` was at the last commit.
    pub(super) committed: Option<Offset>,

    pub(super) is_paused: bool,
    /// The chunks that wait for it to be resumed, oldest first.
    pub(super) parked: VecDeque<Chunk>,
    /// Its chunks that have not been read to their end, wherever they are.
    pub(super) chunks: usize,
    /// The last response that had records for it. The longest unserved is asked for first.
    pub(super) last_served: u64,

    pub(super) is_looking_up: bool,
    pub(super) failures: u32,
    pub(super) retry_at: Option<Instant>,
    pub(super) topic_id: Option<Uuid>,
    /// A broker that lags may still name it, which is not another re-creation.
    pub(super) former_topic_id: Option<Uuid>,
    /// The leader epoch in which `next_fetch` was last known to be in the log.
    pub(super) checked_in: Option<LeaderEpoch>,
    /// The replica that the leader prefers, and when to ask the leader again.
    pub(super) replica: Option<(i32, Instant)>,
    /// The end of what this consumer may read, as last heard.
    pub(super) end: Option<i64>,
}

impl Partition {
    pub(super) fn is_placed(&self) -> bool {
        matches!(self.place, Place::Known | Place::OutOfRange)
    }

    /// Forgets all that was fetched or asked.
    pub(super) fn restart(&mut self, version: u64, place: Place) {
        self.parked.clear();
        (self.version, self.place, self.chunks) = (version, place, 0);
        (self.is_looking_up, self.retry_at, self.checked_in) = (false, None, None);
        (self.next_fetch, self.gap) = (self.position, None);
    }

    /// Moves over offsets that hold nothing for the application, which needs no finishing.
    pub(super) fn pass_over(&mut self, to: Position) {
        let from = self.position.offset;
        if to.offset > from {
            let continued = self.gap.filter(|(_, end)| end.offset == from);
            self.gap = Some((continued.map_or(from, |(start, _)| start), to));
            self.position = to;
            self.close_gap();
        }
    }

    /// What is finished up to a gap is finished up to its end, so that a commit reaches the log's.
    pub(super) fn close_gap(&mut self) {
        if let (Some(finished), Some((start, end))) = (&mut self.finished, self.gap)
            && (start..end.offset).contains(&finished.offset)
        {
            *finished = Offset::from(end).with_metadata(std::mem::take(&mut finished.metadata));
        }
    }

    pub(super) fn finish_at(&mut self, position: Position) {
        if self.finished.as_ref().is_none_or(|finished| finished.offset != position.offset) {
            self.finished = Some(position.into());
        }
    }

    pub(super) fn lag(&self) -> Option<i64> {
        let end = self.end.filter(|_| self.is_placed())?;
        Some(end.saturating_sub(self.position.offset).max(0))
    }
}
