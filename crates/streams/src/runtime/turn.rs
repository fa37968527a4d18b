//! A worker's turn: a few milliseconds of restoring, receiving and processing.

use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use klamm_client::consumer::ConsumerRecord;
use klamm_client::{Error, ErrorKind, TopicPartition};

use super::shared::{tolerate, wall_clock};
use super::worker::Worker;
use crate::state::Usage;

const MAX_TIME: Duration = Duration::from_millis(5);
const MAX_RECORDS: usize = 2048;
const RECORDS_PER_LOOK: usize = 32;
/// A changelog record without this header is of version 0, the only one so far.
const FORMAT: &str = "klamm-streams-format";

/// How long one part of a turn may go on.
pub(super) struct Budget {
    until: Instant,
    usage: Usage,
    cache_bytes: usize,
}

impl Budget {
    /// It looks at the clock more often at first, since a single record may take long. One record is
    /// always allowed, or a restoration that fills the cache would keep the group from being heard.
    #[inline]
    pub(super) fn allows(&self, taken: usize) -> bool {
        if taken == 0 {
            return true;
        }
        let looks = taken.is_power_of_two() || taken.is_multiple_of(RECORDS_PER_LOOK);
        self.usage.get() < self.cache_bytes
            && taken < MAX_RECORDS
            && !(looks && Instant::now() >= self.until)
    }
}

/// Remembers what was found for the last record's partition, since records come in long runs.
#[derive(Default)]
struct Recent(Option<(TopicPartition, (usize, usize))>);

impl Recent {
    #[inline]
    fn find(
        &mut self,
        record: &ConsumerRecord,
        look: impl FnOnce(&TopicPartition) -> Option<(usize, usize)>,
    ) -> (usize, usize) {
        let name = record.topic_partition();
        match &self.0 {
            Some((last, found))
                if std::ptr::eq(last.topic(), name.topic())
                    && last.partition() == name.partition() =>
            {
                *found
            }
            _ => {
                self.0.insert((name.clone(), look(name).expect("only what has a reader is read"))).1
            }
        }
    }
}

impl Worker {
    /// It is pending if there was nothing to do.
    pub(super) fn turn(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        let (usage, cache_bytes) =
            (self.environment.usage.clone(), self.shared.settings.cache_bytes_per_thread());
        let budget =
            || Budget { until: Instant::now() + MAX_TIME, usage: usage.clone(), cache_bytes };
        self.environment.wall_clock.set(wall_clock());
        self.purger.poll(cx);
        let mut is_busy = self.restore(cx, budget())?;
        for seat in &mut self.seats {
            is_busy |= seat.advance(cx, &self.consumer, &mut self.restorer)?;
        }
        // Its consumer may have just been made, and would wake nobody.
        is_busy |= self.restore(cx, budget())?;
        is_busy |= self.receive(cx, budget())?;
        if self.is_rebalancing() {
            return Poll::Ready(Ok(()));
        }
        for seat in self.seats.iter_mut().filter(|seat| seat.task.has_waiting()) {
            is_busy |= seat.merge(&self.consumer, budget())?;
        }
        if is_busy || self.is_full() { Poll::Ready(Ok(())) } else { Poll::Pending }
    }

    /// Gives whether it took any record.
    fn receive(&mut self, cx: &mut Context<'_>, budget: Budget) -> Result<bool, Error> {
        let (mut recent, mut taken) = (Recent::default(), 0);
        while budget.allows(taken) {
            let record = match self.consumer.poll_next_unpin(cx) {
                Poll::Ready(Some(Ok(record))) => record,
                Poll::Ready(Some(Err(error))) => return tolerate(error).map(|()| true),
                Poll::Ready(None) | Poll::Pending => break,
            };
            let (seat, input) = recent.find(&record, |name| {
                self.seats.iter().enumerate().find_map(|(index, seat)| {
                    Some((index, seat.feeds.iter().find(|feed| feed.name == *name)?.input))
                })
            });
            self.seats[seat].task.offer(input, record.into())?;
            taken += 1;
        }
        Ok(taken > 0)
    }

    /// Gives whether it took any record.
    fn restore(&mut self, cx: &mut Context<'_>, budget: Budget) -> Result<bool, Error> {
        let Some(consumer) = &mut self.restorer.consumer else { return Ok(false) };
        let (mut recent, mut taken) = (Recent::default(), 0);
        while budget.allows(taken) {
            let record = match consumer.poll_next_unpin(cx) {
                Poll::Ready(Some(Ok(record))) => record,
                // The changelog is not what it was, so the checkpoint must be judged again.
                Poll::Ready(Some(Err(error))) if error.kind() == ErrorKind::Position => {
                    return Err(error);
                }
                Poll::Ready(Some(Err(error))) => return tolerate(error).map(|()| true),
                Poll::Ready(None) | Poll::Pending => break,
            };
            if !record.headers().is_empty() && record.headers().last(FORMAT).is_some() {
                let message = format!("the changelog {:?} is from a newer release", record.topic());
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            let (seat, log) = recent.find(&record, |name| {
                self.seats.iter().enumerate().find_map(|(index, seat)| {
                    Some((index, seat.logs.iter().position(|log| log.name == *name)?))
                })
            });
            let seat = &mut self.seats[seat];
            let (log, scope) = (&mut seat.logs[log], &mut seat.task.scope);
            let (key, value) = (record.key().map_or(&[][..], |key| key), record.value());
            let (value, timestamp) =
                (value.map(|value| &value[..]), record.timestamp().unwrap_or(0));
            scope.store(log.store).restore(key, value, timestamp)?;
            log.progress.iter_mut().for_each(|progress| progress.count());
            scope.metrics.restored += 1;
            taken += 1;
        }
        Ok(taken > 0)
    }
}
