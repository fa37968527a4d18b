//! A worker's commit, which covers all its tasks, and the purging that follows.

use std::collections::BTreeMap;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use klamm_client::admin::Admin;
use klamm_client::{Error, ErrorKind, TopicPartition};

use super::shared::wall_clock;
use super::worker::Worker;
use crate::topology::TopicKind;

const PURGE_INTERVAL: Duration = Duration::from_secs(5);

impl Worker {
    /// Commits if anything has happened, and then empties the caches if they are full.
    pub(super) fn commit(&mut self) -> Result<(), Error> {
        let has_news = self.seats.iter_mut().filter(|seat| seat.is_running()).any(|seat| {
            // It may have passed over markers.
            let mut offsets = seat.offsets(&self.consumer).into_iter().zip(&seat.feeds);
            offsets.any(|(now, feed)| now.offset() != feed.committed.offset())
                || seat.task.needs_commit()
        });
        if has_news {
            self.commit_running()?;
        }
        for seat in &mut self.seats {
            for log in seat.logs.iter().filter(|log| log.progress.is_some()) {
                seat.task.scope.store(log.store).shelve(&log.checkpoint)?;
            }
        }
        if self.is_full() {
            for seat in &mut self.seats {
                seat.task.stores().for_each(|(_, state)| state.evict());
            }
        }
        self.purger.start_if_due(&self.shared.client.admin());
        Ok(())
    }

    fn commit_running(&mut self) -> Result<(), Error> {
        let mut seats: Vec<_> = self.seats.iter_mut().filter(|seat| seat.is_running()).collect();
        seats.iter_mut().try_for_each(|seat| seat.task.flush())?;
        self.writer.borrow_mut().barrier()?;
        let (mut logged, mut offsets) = (Vec::new(), Vec::new());
        for (index, seat) in seats.iter_mut().enumerate() {
            for (log_index, log) in seat.logs.iter().enumerate() {
                let has_written = seat.task.log(log.store)?;
                let last = self.writer.borrow_mut().last.take().filter(|_| has_written);
                logged.push((index, log_index, last));
            }
            let names = seat.feeds.iter().map(|feed| feed.name.clone());
            offsets.extend(names.zip(seat.offsets(&self.consumer)));
        }
        // Every offset, moved or not: it is by them that the group fences a member that it has dropped.
        self.writer.borrow_mut().commit(offsets.clone(), &self.consumer)?;
        self.shared.control.metrics.lock().commits += 1;

        for (index, log_index, last) in logged {
            let seat = &mut *seats[index];
            let log = &mut seat.logs[log_index];
            let state = seat.task.scope.store(log.store);
            let Some(last) = last else {
                state.settle();
                continue;
            };
            if let Some(offset) = self.shared.control.wait("committing", last)??.offset() {
                (log.checkpoint.offsets[0], log.checkpoint.as_of) = (offset + 1, wall_clock());
            }
            state.shelve(&log.checkpoint)?;
        }
        let mut offsets = offsets.into_iter();
        for seat in seats {
            seat.task.has_worked = false;
            for (feed, (name, offset)) in seat.feeds.iter_mut().zip(&mut offsets) {
                let kind = self.shared.blueprint.kind(seat.task.inputs[feed.input].topic);
                if kind != TopicKind::External && offset.offset() > feed.committed.offset() {
                    self.purger.due.insert(name, offset.offset());
                }
                feed.committed = offset;
            }
        }
        Ok(())
    }

    /// Also notes that idle stores are up to date now, and purges.
    pub(super) fn commit_last(&mut self) -> Result<(), Error> {
        self.commit()?;
        for seat in self.seats.iter_mut().filter(|seat| seat.is_running()) {
            for log in &mut seat.logs {
                log.checkpoint.as_of = wall_clock();
                seat.task.scope.store(log.store).shelve(&log.checkpoint)?;
            }
        }
        let admin = self.shared.client.admin().with_timeout(PURGE_INTERVAL);
        let last = purge(admin, std::mem::take(&mut self.purger.due));
        let under_way = futures_util::future::OptionFuture::from(self.purger.under_way.take());
        drop(self.shared.control.wait("purging", futures_util::future::join(under_way, last)));
        Ok(())
    }
}

/// Deletes the records of repartition topics that have been processed, without holding anything up.
pub(super) struct Purger {
    due: BTreeMap<TopicPartition, i64>,
    under_way: Option<LocalBoxFuture<'static, BTreeMap<TopicPartition, i64>>>,
    next: Instant,
}

impl Purger {
    pub(super) fn new() -> Purger {
        Purger { due: BTreeMap::new(), under_way: None, next: Instant::now() }
    }

    fn start_if_due(&mut self, admin: &Admin) {
        if !self.due.is_empty() && self.under_way.is_none() && self.next <= Instant::now() {
            let admin = admin.with_timeout(PURGE_INTERVAL);
            self.under_way = Some(purge(admin, std::mem::take(&mut self.due)).boxed_local());
            self.next = Instant::now() + PURGE_INTERVAL;
        }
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
