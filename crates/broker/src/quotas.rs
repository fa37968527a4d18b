//! How much of their quotas clients have used on this node, and how long they must pause.
//!
//! As in Kafka, bytes are summed in windows, and a rate is never taken over less than all the
//! windows but one. So a client may use that much time's worth at once.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use klamm_cluster::metadata::quota::{Flow, Quota};
use klamm_cluster::settings::BrokerSettings;
use parking_lot::Mutex;
use tokio::time::Instant;

/// Past this many within the windows, newcomers are counted together.
const MAX_ACCOUNTS: usize = 100_000;
/// The longest that the protocol can announce.
const MAX_PAUSE: Duration = Duration::from_millis(i32::MAX as u64);

/// `quota.window.num` and `quota.window.size.seconds`.
#[derive(Clone, Copy, Debug)]
struct Windows {
    count: u32,
    size: Duration,
}

impl Windows {
    fn span(self) -> Duration {
        self.size * self.count
    }
}

/// A quota as one request meets it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Allowance {
    flow: Flow,
    /// A hash of the names, which clients choose and could make long.
    account: u64,
    bytes_per_second: f64,
    windows: Windows,
}

impl Allowance {
    pub(crate) fn new(flow: Flow, quota: Quota<'_>, settings: &BrokerSettings) -> Allowance {
        let mut names = DefaultHasher::new();
        (quota.user, quota.client_id).hash(&mut names);
        Allowance {
            flow,
            account: names.finish(),
            bytes_per_second: quota.bytes_per_second as f64,
            windows: Windows { count: settings.quota_window_num, size: settings.quota_window_size },
        }
    }

    pub(crate) fn flow(&self) -> Flow {
        self.flow
    }

    /// The most that a client which has been quiet can have at once.
    pub(crate) fn burst_bytes(&self) -> usize {
        (self.bytes_per_second * (self.windows.span() - self.windows.size).as_secs_f64()) as usize
    }
}

#[derive(Debug)]
struct Sample {
    started: Instant,
    last_added: Instant,
    bytes: u64,
}

/// Oldest first.
#[derive(Debug, Default)]
struct Account(VecDeque<Sample>);

impl Account {
    fn expire(&mut self, windows: Windows, now: Instant) {
        while self.0.pop_front_if(|oldest| now - oldest.last_added >= windows.span()).is_some() {}
    }

    /// How long it takes for the rate, with `bytes` more, to fall to the quota.
    fn pause(&self, allowance: &Allowance, bytes: u64, now: Instant) -> Duration {
        let Windows { count, size } = allowance.windows;
        let mut elapsed = self.0.front().map_or(Duration::ZERO, |oldest| now - oldest.started);
        elapsed += size * (count - 1).saturating_sub(elapsed.div_duration_f64(size) as u32);
        let total = bytes + self.0.iter().map(|sample| sample.bytes).sum::<u64>();
        let owed_ms = (total as f64 / allowance.bytes_per_second - elapsed.as_secs_f64()) * 1e3;
        Duration::from_millis(owed_ms.round() as u64).min(MAX_PAUSE)
    }

    fn add(&mut self, bytes: u64, windows: Windows, now: Instant) {
        match self.0.back_mut().filter(|last| now - last.started < windows.size) {
            Some(last) => (last.bytes, last.last_added) = (last.bytes + bytes, now),
            None => self.0.push_back(Sample { started: now, last_added: now, bytes }),
        }
    }
}

#[derive(Debug, Default)]
struct Accounts {
    /// Those that found no room are under `None`.
    by_name: BTreeMap<(Flow, Option<u64>), Account>,
    last_swept: Option<Instant>,
}

/// What every client with a quota has moved lately.
#[derive(Debug, Default)]
pub(crate) struct Usage(Mutex<Accounts>);

impl Usage {
    /// Counts `bytes`, and gives the pause that they earn, if any. A fetch that earns one is not
    /// counted, since it is answered without its records.
    pub(crate) fn charge(&self, allowance: &Allowance, bytes: usize) -> Option<Duration> {
        let Allowance { flow, account, windows, .. } = *allowance;
        let Accounts { by_name, last_swept } = &mut *self.0.lock();
        let now = Instant::now();
        if last_swept.is_none_or(|last| now - last >= windows.span()) {
            *last_swept = Some(now);
            by_name.values_mut().for_each(|account| account.expire(windows, now));
            by_name.retain(|_, account| !account.0.is_empty());
        }
        let has_room = by_name.len() < MAX_ACCOUNTS || by_name.contains_key(&(flow, Some(account)));
        let account = by_name.entry((flow, has_room.then_some(account))).or_default();
        account.expire(windows, now);
        let pause = account.pause(allowance, bytes as u64, now);
        if flow == Flow::Produce || pause.is_zero() {
            account.add(bytes as u64, windows, now);
        }
        (!pause.is_zero()).then_some(pause)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    fn allowance(flow: Flow, account: u64) -> Allowance {
        let windows = Windows { count: 11, size: Duration::from_secs(1) };
        Allowance { flow, account, bytes_per_second: 1000.0, windows }
    }

    fn ms(millis: u64) -> Option<Duration> {
        Some(Duration::from_millis(millis))
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_is_free_and_what_exceeds_it_is_paid_for_in_time() {
        let (usage, produce) = (Usage::default(), allowance(Flow::Produce, 1));
        assert_eq!(usage.charge(&produce, produce.burst_bytes()), None);
        assert_eq!(usage.charge(&produce, 2500), ms(2500));
        advance(Duration::from_millis(1200)).await;
        assert_eq!(usage.charge(&produce, 0), ms(2300));
        assert_eq!(usage.charge(&allowance(Flow::Produce, 2), 10_000), None);
        advance(Duration::from_secs(11)).await;
        assert_eq!(usage.charge(&produce, 10_000), None);
    }

    #[tokio::test(start_paused = true)]
    async fn a_fetch_that_is_held_back_does_not_count() {
        let (usage, fetch) = (Usage::default(), allowance(Flow::Fetch, 1));
        assert_eq!([9000, 2000, 1000].map(|it| usage.charge(&fetch, it)), [None, ms(1000), None]);
    }

    #[tokio::test(start_paused = true)]
    async fn made_up_client_ids_neither_fill_the_memory_nor_escape() {
        let usage = Usage::default();
        let charge = |account, bytes| usage.charge(&allowance(Flow::Produce, account), bytes);
        (0..MAX_ACCOUNTS as u64).for_each(|account| assert_eq!(charge(account, 1), None));
        assert_eq!([charge(u64::MAX, 6000), charge(u64::MAX - 1, 6000)], [None, ms(2000)]);
        assert_eq!(charge(0, 6000), None);
        advance(Duration::from_secs(11)).await;
        charge(0, 1);
        assert_eq!(usage.0.lock().by_name.len(), 1);
    }
}
