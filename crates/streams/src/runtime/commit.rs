//! A worker's commit, which covers all its tasks.

use klamm_client::Error;

use super::shared::wall_clock;
use super::worker::Worker;
use crate::topology::TopicKind;

impl Worker {
    /// Commits if anything has happened or a checkpoint ages, and then empties the caches if they are
    /// full.
    pub(super) fn commit(&mut self) -> Result<(), Error> {
        let now = wall_clock();
        let has_news = self.seats.iter_mut().filter(|seat| seat.is_running()).any(|seat| {
            // It may have passed over markers.
            let mut offsets = seat.offsets(&self.consumer).into_iter().zip(&seat.feeds);
            offsets.any(|(now, feed)| now.offset() != feed.committed.offset())
                || seat.task.needs_commit()
                || seat.logs.iter().any(|log| log.origin.needs_renewal(&log.checkpoint, now))
        });
        if has_news {
            self.commit_running(now)?;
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

    /// If it succeeds, nobody else can have written these tasks' changelogs before `began`.
    fn commit_running(&mut self, began: i64) -> Result<(), Error> {
        let mut seats: Vec<_> = self.seats.iter_mut().filter(|seat| seat.is_running()).collect();
        let most_logs = seats.iter().map(|seat| seat.logs.len()).max().unwrap_or(0);
        if most_logs > 0 && !self.shared.settings.is_exactly_once {
            // Nothing would undo what a member that the group has dropped writes over its heir's state.
            let feeds = seats.iter().flat_map(|seat| &seat.feeds);
            let unmoved = feeds.map(|feed| (feed.name.clone(), feed.committed.clone()));
            self.shared.control.wait("committing", self.consumer.commit_offsets(unmoved))??;
        }
        seats.iter_mut().try_for_each(|seat| seat.task.flush())?;
        let (mut logged, mut offsets) = (Vec::new(), Vec::new());
        // A store that has been logged may pass nothing on when its records come again. So its results,
        // and the stores that it feeds, must be safe before it.
        for log_index in 0..most_logs {
            self.writer.borrow_mut().barrier()?;
            for (index, seat) in seats.iter_mut().enumerate() {
                let Some(log) = seat.logs.get(log_index) else { continue };
                let has_written = seat.task.log(log.store)?;
                let last = self.writer.borrow_mut().last.take().filter(|_| has_written);
                logged.push((index, log_index, last));
            }
        }
        for seat in &seats {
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
            if let Some(last) = last {
                let written = self.shared.control.wait("committing", last)??.offset();
                let next = &mut log.checkpoint.offsets[0];
                *next = written.map_or(*next, |offset| offset + 1);
            } else if !log.origin.needs_renewal(&log.checkpoint, began) {
                state.settle();
                continue;
            }
            log.checkpoint.as_of = began;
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
}
