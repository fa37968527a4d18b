//! The purging that follows a commit.

use std::collections::BTreeMap;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, OptionFuture, join};
use klamm_client::admin::Admin;
use klamm_client::{ErrorKind, TopicPartition};

const PURGE_INTERVAL: Duration = Duration::from_secs(5);

/// Deletes the records of repartition topics that have been processed, without holding anything up.
pub(super) struct Purger {
    pub(super) due: BTreeMap<TopicPartition, i64>,
    under_way: Option<LocalBoxFuture<'static, BTreeMap<TopicPartition, i64>>>,
    next: Instant,
}

impl Purger {
    pub(super) fn new() -> Purger {
        Purger { due: BTreeMap::new(), under_way: None, next: Instant::now() }
    }

    pub(super) fn start_if_due(&mut self, admin: &Admin) {
        if !self.due.is_empty() && self.under_way.is_none() && self.next <= Instant::now() {
            let admin = admin.with_timeout(PURGE_INTERVAL);
            self.under_way = Some(purge(admin, std::mem::take(&mut self.due)).boxed_local());
            self.next = Instant::now() + PURGE_INTERVAL;
        }
    }

    pub(super) async fn finish(self, admin: Admin) {
        let last = purge(admin.with_timeout(PURGE_INTERVAL), self.due);
        join(OptionFuture::from(self.under_way), last).await;
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) {
        let Some(purging) = &mut self.under_way else { return };
        let Poll::Ready(mut left) = purging.poll_unpin(cx) else { return };
        left.append(&mut self.due);
        (self.due, self.under_way) = (left, None);
    }
}

/// Gives back what is worth trying again.
async fn purge(
    admin: Admin,
    before: BTreeMap<TopicPartition, i64>,
) -> BTreeMap<TopicPartition, i64> {
    if !before.is_empty()
        && let Err(error) = admin.delete_records(before.clone()).await.all()
    {
        tracing::warn!(
            "a repartition topic was not purged, and keeps its records for now: {error}"
        );
        if matches!(error.kind(), ErrorKind::Network | ErrorKind::Timeout) {
            return before;
        }
    }
    BTreeMap::new()
}
