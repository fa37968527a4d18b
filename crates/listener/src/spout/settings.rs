//! What a spout goes by.

use std::time::Duration;

use futures_util::future::BoxFuture;
use klamm_client::BoxError;
use klamm_client::consumer::ConsumerRecord;

use super::Backoff;

/// What a spout promises of each record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Guarantee {
    /// It is committed only once it is acked, and emitted until it is.
    #[default]
    AtLeastOnce,
    /// It is committed before it is emitted, with the rest of its batch. What has not been emitted
    /// when the spout ends or gives up the partition is lost. Receipts do nothing.
    AtMostOnce,
    /// It is committed some time after it is emitted, so a crash may lose it or repeat it. Receipts
    /// do nothing.
    None,
}

/// Where a spout starts in a partition. Times are in milliseconds since 1970.
///
/// The last three pass over the commits of earlier [runs](super::SpoutBuilder::run_id), but not those of
/// this one, so a rebalance does not start a partition over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FirstOffset {
    /// At the commit, or else at the oldest record.
    #[default]
    UncommittedEarliest,
    /// At the commit, or else past the newest record.
    UncommittedLatest,
    /// At the commit, or else at the first record of this time or later.
    UncommittedTimestamp(i64),
    /// At the oldest record.
    Earliest,
    /// Past the newest record. A spout that is no [task](super::SpoutBuilder::task) needs a
    /// [`run_id`](super::SpoutBuilder::run_id) for this.
    Latest,
    /// At the first record of this time or later.
    Timestamp(i64),
}

impl FirstOffset {
    pub(super) fn ignores_commits(self) -> bool {
        matches!(self, FirstOffset::Earliest | FirstOffset::Latest | FirstOffset::Timestamp(_))
    }
}

type Hook = Box<dyn Fn(ConsumerRecord) -> BoxFuture<'static, Result<(), BoxError>> + Send + Sync>;

pub(super) struct Settings {
    pub(super) guarantee: Guarantee,
    pub(super) first_offset: FirstOffset,
    /// The metadata of its commits.
    pub(super) run_id: String,
    pub(super) max_pending: usize,
    pub(super) max_pending_bytes: usize,
    pub(super) receipt_timeout: Duration,
    pub(super) drain_timeout: Duration,
    pub(super) retry: Backoff,
    pub(super) on_exhausted: Option<Hook>,
}
