//! A spout's records, from when they are received until they are settled.
//!
//! Each is in the inbox, out with a receipt, or failed and waiting for its next emission. Whenever a
//! commit point moves, it is stored in the consumer, whose own timer commits it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use klamm_client::TopicPartition;
use klamm_client::consumer::{ConsumerHandle, ConsumerRecord};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::settings::Settings;
use super::{Guarantee, Receipt};
use crate::tracker::{Ticket, Tracker, size_bytes};

/// A hook that keeps failing must not be called as fast as it can fail.
const LEAST_HOOK_WAIT: Duration = Duration::from_millis(100);

pub(super) struct Pending {
    pub(super) settings: Settings,
    pub(super) consumer: OnceLock<ConsumerHandle>,
    pub(super) changed: Notify,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    shares: BTreeMap<TopicPartition, Share>,
    /// One batch at most for each rebalance, since the partitions are paused until it is empty.
    inbox: VecDeque<Tuple>,
    /// By emission, and so by deadline.
    out: BTreeMap<u64, (Instant, Tuple)>,
    /// By when they are due, and their last emission.
    failed: BTreeMap<(Instant, u64), Tuple>,
    emissions: u64,
    /// The sum of the shares'.
    load: Load,
}

struct Share {
    tracker: Tracker,
    stored: Option<i64>,
    load: Load,
    is_draining: bool,
}

/// What has been emitted and is not settled.
#[derive(Clone, Copy, Default)]
struct Load {
    records: usize,
    bytes: usize,
}

struct Tuple {
    record: ConsumerRecord,
    ticket: Ticket,
    failures: u32,
}

pub(super) enum Step {
    Emit(ConsumerRecord, Receipt),
    /// It has run out of tries, and is for the hook.
    GiveUp(ConsumerRecord, Receipt),
    /// Nothing until something changes, or until this time.
    Wait(Option<Instant>),
}

impl Load {
    fn add(&mut self, other: Load) {
        (self.records, self.bytes) = (self.records + other.records, self.bytes + other.bytes);
    }

    fn remove(&mut self, other: Load) {
        (self.records, self.bytes) = (self.records - other.records, self.bytes - other.bytes);
    }

    fn of(record: &ConsumerRecord) -> Load {
        Load { records: 1, bytes: size_bytes(record) }
    }
}

impl Pending {
    pub(super) fn new(settings: Settings) -> Pending {
        let (consumer, changed, state) = Default::default();
        Pending { settings, consumer, changed, state }
    }

    pub(super) fn consumer(&self) -> &ConsumerHandle {
        self.consumer.get().expect("it is set before the spout is handed out")
    }

    pub(super) fn records(&self) -> usize {
        self.state.lock().load.records
    }

    pub(super) fn has_backlog(&self) -> bool {
        !self.state.lock().inbox.is_empty()
    }

    pub(super) fn gain(&self, partitions: impl IntoIterator<Item = TopicPartition>) {
        let share = || Share {
            tracker: Tracker::new(),
            stored: None,
            load: Load::default(),
            is_draining: false,
        };
        self.state.lock().shares.extend(partitions.into_iter().map(|name| (name, share())));
    }

    /// Emits no more of these partitions, and waits this long for their receipts. Only for the task
    /// that receives, as for `follow`.
    pub(super) async fn give_up(&self, partitions: &[TopicPartition], patience: Duration) {
        self.follow();
        let is_given_up = |tuple: &Tuple| partitions.contains(tuple.record.topic_partition());
        {
            let mut state = self.state.lock();
            state.inbox.retain(|tuple| !is_given_up(tuple));
            state.failed.retain(|_, tuple| !is_given_up(tuple));
            for name in partitions {
                state.shares.get_mut(name).into_iter().for_each(|share| share.is_draining = true);
            }
        }
        let drained = async {
            loop {
                let changed = self.changed.notified();
                if !self.state.lock().out.values().any(|(_, tuple)| is_given_up(tuple)) {
                    return;
                }
                changed.await;
            }
        };
        _ = timeout(patience, drained).await;
        self.forget(partitions);
    }

    /// Their receipts do nothing from now on, and count against no cap.
    pub(super) fn forget(&self, partitions: &[TopicPartition]) {
        let is_kept = |tuple: &Tuple| !partitions.contains(tuple.record.topic_partition());
        let State { shares, inbox, out, failed, load, .. } = &mut *self.state.lock();
        inbox.retain(is_kept);
        out.retain(|_, (_, tuple)| is_kept(tuple));
        failed.retain(|_, tuple| is_kept(tuple));
        partitions
            .iter()
            .filter_map(|name| shares.remove(name))
            .for_each(|gone| load.remove(gone.load));
        self.changed.notify_waiters();
    }

    pub(super) fn receive(&self, records: Vec<ConsumerRecord>) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        let State { shares, inbox, .. } = &mut *state;
        for record in records {
            let Some(share) = shares.get_mut(record.topic_partition()) else { continue };
            let ticket = share.tracker.track((&record).into(), now);
            if self.settings.guarantee == Guarantee::AtMostOnce {
                share.tracker.settle(ticket, 1);
            }
            inbox.push_back(Tuple { record, ticket, failures: 0 });
        }
        shares.iter_mut().for_each(|(name, share)| self.store(name, share));
    }

    /// Moves the commit points over what holds no record. Only the task that receives may, since
    /// only it knows that no record is on its way here.
    pub(super) fn follow(&self) {
        for (name, share) in &mut self.state.lock().shares {
            if let Some(position) = self.consumer().known_position(name) {
                share.tracker.pass_to(&position);
                self.store(name, share);
            }
        }
    }

    fn store(&self, name: &TopicPartition, share: &mut Share) {
        let point = share.tracker.commit_point();
        if let Some(point) = point.filter(|point| Some(point.offset()) != share.stored) {
            share.stored = Some(point.offset());
            // It fails only if the partition has been lost, or the spout is gone.
            _ = self.consumer().store_offset(name, point.with_metadata(&self.settings.run_id));
        }
    }

    /// A failed record comes before any new one, and whatever the caps say: it may be all that keeps
    /// the commit, and so the caps, from moving.
    pub(super) fn step(self: &Arc<Self>, now: Instant, may_emit_new: bool) -> Step {
        let (settings, state) = (&self.settings, &mut *self.state.lock());
        while let Some((&emission, _)) =
            state.out.first_key_value().filter(|(_, (at, _))| *at <= now)
        {
            self.fail_in(state, emission, now);
        }
        let has_room = state.load.records < settings.max_pending
            && state.load.bytes < settings.max_pending_bytes;
        let tuple = if let Some(due) = state.failed.first_entry().filter(|due| due.key().0 <= now) {
            due.remove()
        } else if let Some(tuple) = state.inbox.pop_front_if(|_| has_room && may_emit_new) {
            let name = tuple.record.topic_partition();
            let share = state.shares.get_mut(name).expect("a record goes with its share");
            if settings.guarantee != Guarantee::AtLeastOnce {
                share.tracker.settle(tuple.ticket, 1);
                self.store(name, share);
                return Step::Emit(tuple.record, Receipt { claim: None, attempt: 1 });
            }
            let load = Load::of(&tuple.record);
            share.load.add(load);
            state.load.add(load);
            tuple
        } else {
            let deadline = state.out.first_key_value().map(|(_, (at, _))| *at);
            let due = state.failed.first_key_value().map(|((at, _), _)| *at);
            return Step::Wait(deadline.into_iter().chain(due).min());
        };
        state.emissions += 1;
        let (record, failures) = (tuple.record.clone(), tuple.failures);
        let claim = Some((self.clone(), state.emissions));
        let receipt = Receipt { claim, attempt: failures.saturating_add(1) };
        state.out.insert(state.emissions, (now + settings.receipt_timeout, tuple));
        match failures > 0 && settings.retry.after(failures).is_none() {
            true => Step::GiveUp(record, receipt),
            false => Step::Emit(record, receipt),
        }
    }

    pub(super) fn ack(&self, emission: u64) {
        let state = &mut *self.state.lock();
        let Some((_, Tuple { record, ticket, .. })) = state.out.remove(&emission) else { return };
        let (name, load) = (record.topic_partition(), Load::of(&record));
        let share = state.shares.get_mut(name).expect("a record goes with its share");
        share.tracker.settle(ticket, 1);
        share.load.remove(load);
        state.load.remove(load);
        self.store(name, share);
        self.changed.notify_waiters();
    }

    pub(super) fn fail(&self, emission: u64) {
        self.fail_in(&mut self.state.lock(), emission, Instant::now());
    }

    fn fail_in(&self, state: &mut State, emission: u64, now: Instant) {
        let Some((_, Tuple { record, ticket, failures })) = state.out.remove(&emission) else {
            return;
        };
        self.changed.notify_waiters();
        if state.shares[record.topic_partition()].is_draining {
            return;
        }
        let (retry, is_first) = (&self.settings.retry, failures == 0);
        let was_for_hook = !is_first && retry.after(failures).is_none();
        let failures = failures.saturating_add(1);
        let wait = match was_for_hook {
            true => retry.wait(failures).max(LEAST_HOOK_WAIT),
            false => retry.after(failures).unwrap_or_default(),
        };
        // It may wait for long, and must not keep its whole fetch in memory.
        let record = if is_first { record.detach() } else { record };
        state.failed.insert((now + wait, emission), Tuple { record, ticket, failures });
    }
}
