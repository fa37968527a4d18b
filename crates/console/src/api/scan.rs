//! Reading a page of records from several partitions, in either direction, within a budget.
//!
//! A log can only be read forwards. So each round reads a window of offsets next to what has been
//! read, in the partitions that could still have a record for the page, and windows grow.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::time::Duration;

use klamm_client::TopicPartition;
use klamm_client::consumer::{Consumer, ConsumerRecord};
use tokio::task::yield_now;
use tokio::time::{Instant, timeout};

use crate::problem::Result;

pub(super) const PAGE_RECORDS: usize = 50;
const MAX_RECORDS: usize = 100_000;
const MAX_BYTES: usize = 64 << 20;
const MAX_TIME: Duration = Duration::from_secs(5);
/// A window that held this many records grows no more, since an unfinished one is read again.
const FULL_WINDOW: usize = 2048;
/// How often to check whether the offsets that are left hold no record.
const LOOK_INTERVAL: Duration = Duration::from_millis(50);

struct Found<T> {
    offset: i64,
    timestamp: Option<i64>,
    item: T,
}

/// One partition's part in a scan.
struct Lane<T> {
    partition: TopicPartition,
    unread: Range<i64>,
    width: i64,
    /// In the order of the scan.
    found: VecDeque<Found<T>>,
}

/// What a round reads of one lane.
struct Window<T> {
    lane: usize,
    offsets: Range<i64>,
    seen: usize,
    /// In the order of offsets.
    found: VecDeque<Found<T>>,
}

pub(super) struct Page<T> {
    pub(super) items: Vec<T>,
    /// For each partition, the offsets that later pages would cover.
    pub(super) rest: BTreeMap<i32, Range<i64>>,
    pub(super) scanned: usize,
}

pub(super) struct Scan<T, F> {
    lanes: Vec<Lane<T>>,
    is_backwards: bool,
    pick: F,
    records: usize,
    bytes: usize,
}

impl<T, F: FnMut(&ConsumerRecord) -> Option<T>> Scan<T, F> {
    /// The partitions are of one topic. `pick` gives what the page shows of a record, if anything.
    pub(super) fn new(
        ranges: Vec<(TopicPartition, Range<i64>)>,
        is_backwards: bool,
        pick: F,
    ) -> Self {
        let width = PAGE_RECORDS.div_ceil(ranges.len().max(1)) as i64;
        let lane = |(partition, unread)| Lane { partition, unread, width, found: VecDeque::new() };
        Scan {
            lanes: ranges.into_iter().map(lane).collect(),
            is_backwards,
            pick,
            records: 0,
            bytes: 0,
        }
    }

    pub(super) async fn run(mut self, reader: &mut Consumer) -> Result<Page<T>> {
        // The first round is small, and is always finished, so that every page gets somewhere.
        let mut deadline = None;
        loop {
            let mut used = vec![0; self.lanes.len()];
            self.merge().into_iter().for_each(|lane| used[lane] += 1);
            let dry = self.lanes.iter().zip(used).enumerate().filter(|(_, (lane, used))| {
                *used == lane.found.len() && *used < PAGE_RECORDS && !lane.unread.is_empty()
            });
            let windows = BTreeMap::from_iter(
                dry.map(|(index, (lane, _))| (lane.partition.partition(), self.window(index))),
            );
            if windows.is_empty() || self.is_spent(deadline) {
                return Ok(self.finish());
            }
            self.round(reader, windows, deadline).await?;
            deadline.get_or_insert_with(|| Instant::now() + MAX_TIME);
        }
    }

    fn is_spent(&self, deadline: Option<Instant>) -> bool {
        let is_full = self.records >= MAX_RECORDS || self.bytes >= MAX_BYTES;
        deadline.is_some_and(|deadline| is_full || Instant::now() >= deadline)
    }

    fn window(&self, index: usize) -> Window<T> {
        let Lane { unread: Range { start, end }, width, .. } = self.lanes[index];
        let offsets = match self.is_backwards {
            true => end.saturating_sub(width).max(start)..end,
            false => start..start.saturating_add(width).min(end),
        };
        Window { lane: index, offsets, seen: 0, found: VecDeque::new() }
    }

    async fn round(
        &mut self,
        reader: &mut Consumer,
        mut windows: BTreeMap<i32, Window<T>>,
        deadline: Option<Instant>,
    ) -> Result<()> {
        reader.assign(Vec::<TopicPartition>::new())?;
        reader.assign(windows.values().map(|window| &self.lanes[window.lane].partition))?;
        for window in windows.values() {
            reader.seek(&self.lanes[window.lane].partition, window.offsets.start)?;
        }
        while !windows.is_empty() && !self.is_spent(deadline) {
            let received = timeout(LOOK_INTERVAL, reader.recv_batch()).await.unwrap_or(Ok(None))?;
            for record in received.unwrap_or_default() {
                let window = windows.get_mut(&record.partition());
                if let Some(window) = window.filter(|it| it.offsets.contains(&record.offset())) {
                    self.take(window, &record);
                }
            }
            let is_read = |_: &i32, window: &mut Window<T>| {
                let position = reader.known_position(&self.lanes[window.lane].partition);
                position.is_some_and(|position| position.offset() >= window.offsets.end)
            };
            for (_, window) in Vec::from_iter(windows.extract_if(.., is_read)) {
                reader.pause([&self.lanes[window.lane].partition])?;
                self.close(window);
            }
            // Other visitors share this thread.
            yield_now().await;
        }
        Ok(())
    }

    /// A window shrinks, so that it never holds more than a page.
    fn take(&mut self, window: &mut Window<T>, record: &ConsumerRecord) {
        let headers = record.headers().iter().map(|header| header.value());
        let fields = [record.key(), record.value()].map(|field| field.map(|bytes| &bytes[..]));
        self.bytes += headers.chain(fields).flatten().map(<[u8]>::len).sum::<usize>();
        self.records += 1;
        window.seen += 1;
        let Some(item) = (self.pick)(record) else { return };
        let (offset, timestamp) = (record.offset(), record.timestamp());
        window.found.push_back(Found { offset, timestamp, item });
        if self.is_backwards && window.found.len() > PAGE_RECORDS {
            window.offsets.start = window.found.pop_front().expect("there are many").offset + 1;
        } else if !self.is_backwards && window.found.len() == PAGE_RECORDS {
            window.offsets.end = offset + 1;
        }
    }

    fn close(&mut self, window: Window<T>) {
        let lane = &mut self.lanes[window.lane];
        if self.is_backwards {
            lane.unread.end = window.offsets.start;
            lane.found.extend(window.found.into_iter().rev());
        } else {
            lane.unread.start = window.offsets.end;
            lane.found.extend(window.found);
        }
        if window.seen < FULL_WINDOW {
            lane.width = lane.width.saturating_mul(4);
        }
    }

    /// The lane of each record of the page. It goes by time, but keeps each partition's order.
    fn merge(&self) -> Vec<usize> {
        let mut used = vec![0; self.lanes.len()];
        let next = || {
            let heads = self.lanes.iter().enumerate();
            let heads = heads.filter_map(|(i, lane)| Some((lane.found.get(used[i])?.timestamp, i)));
            let (_, lane) = if self.is_backwards { heads.max() } else { heads.min() }?;
            used[lane] += 1;
            Some(lane)
        };
        std::iter::from_fn(next).take(PAGE_RECORDS).collect()
    }

    fn finish(mut self) -> Page<T> {
        let order = self.merge().into_iter();
        let items =
            order.filter_map(|lane| Some(self.lanes[lane].found.pop_front()?.item)).collect();
        let rest = self.lanes.iter().map(|Lane { partition, unread, found, .. }| {
            let rest = match found.front() {
                Some(unshown) if self.is_backwards => unread.start..unshown.offset + 1,
                Some(unshown) => unshown.offset..unread.end,
                None => unread.clone(),
            };
            (partition.partition(), rest)
        });
        Page { items, rest: rest.collect(), scanned: self.records }
    }
}
