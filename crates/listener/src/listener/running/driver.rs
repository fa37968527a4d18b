//! A member's task: it receives records, hands them to their lanes, and holds back those that are full.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use klamm_client::consumer::{Consumer, ConsumerRecord};
use klamm_client::{Error, ErrorCode, ErrorKind, TopicPartition};
use tokio::sync::watch;
use tokio::task::{JoinSet, yield_now};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};

use super::member::Member;
use super::{Lane, caught};
use crate::listener::{EventKind, Failure};
use crate::{CLOSE_TIMEOUT, TICK};

/// How long the other partitions wait for a full one before that is paused. Pausing may throw away
/// what has been fetched for it, which a handler that nearly keeps up should not pay for.
const GRACE: Duration = Duration::from_millis(10);
const WAIT_AFTER_ERROR: Duration = Duration::from_millis(100);
const DENIALS: [ErrorCode; 2] =
    [ErrorCode::TOPIC_AUTHORIZATION_FAILED, ErrorCode::GROUP_AUTHORIZATION_FAILED];

struct Driver {
    member: Arc<Member>,
    /// Those that it has paused for being full.
    held: BTreeSet<TopicPartition>,
    quiet: Quiet,
    quiet_partitions: BTreeMap<TopicPartition, Quiet>,
}

/// Runs until the listener stops, and gives the outcome of its last commit.
pub(super) async fn drive(
    member: Arc<Member>,
    mut consumer: Consumer,
    mut stop: watch::Receiver<bool>,
) -> Result<(), Error> {
    let (held, quiet_partitions) = Default::default();
    let mut driver = Driver { member: member.clone(), held, quiet: Quiet::new(), quiet_partitions };
    let (committing, mut committer) = (member.clone(), JoinSet::<()>::new());
    committer.spawn(async move {
        loop {
            committing.commits.until_due().await;
            committing.commit_or_report().await;
        }
    });
    tokio::select! {
        biased;
        _ = stop.wait_for(|&is_stopping| is_stopping) => {}
        () = driver.receive(&mut consumer) => {}
    }

    member.seek_as_asked();
    let lanes = member.lanes();
    lanes.iter().for_each(|lane| member.end(lane));
    // Now, while the consumer still looks offsets up.
    member.finish_seeks(&lanes).await;
    let patience = member.container.plan.drain_timeout + CLOSE_TIMEOUT;
    if member.subscribes() {
        // This runs the hook that drains and commits, after any that is half-way.
        return consumer.close(patience).await;
    }
    let given_up = timeout(patience, member.clone().give_up(consumer.assignment(), true)).await;
    let late = || Error::new(ErrorKind::Timeout, "the last commit timed out");
    given_up.unwrap_or_else(|_| Err(late()))?;
    consumer.close(CLOSE_TIMEOUT).await
}

impl Driver {
    /// Safe to cancel: it never waits while it holds records. Ends if it cannot go on.
    async fn receive(&mut self, consumer: &mut Consumer) {
        let member = self.member.clone();
        let (container, plan) = (&member.container, &member.container.plan);
        if !member.subscribes() {
            member.clone().gain(consumer.assignment()).await;
        }
        let idle = [plan.idle_event_interval, plan.idle_partition_event_interval];
        let mut ticks = interval(idle.into_iter().flatten().fold(TICK, Duration::min));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let received = tokio::select! {
                biased;
                () = member.wake.notified() => {
                    self.look_at_lanes();
                    continue;
                }
                _ = ticks.tick() => {
                    self.tick();
                    continue;
                }
                received = consumer.recv_batch() => received,
            };
            match received {
                Ok(Some(records)) => {
                    for lane in self.hand_out(records) {
                        self.hold_back(&lane).await;
                    }
                    match plan.idle_between_polls.is_zero() {
                        // The lanes then run on this thread, while it has the records in its cache.
                        true => yield_now().await,
                        false => sleep(plan.idle_between_polls).await,
                    }
                }
                Ok(None) => return,
                Err(error) if error.code() == Some(ErrorCode::FENCED_INSTANCE_ID) => {
                    return container.fail(error);
                }
                Err(error) if error.code().is_some_and(|code| DENIALS.contains(&code)) => {
                    let Some(wait) = plan.auth_exception_retry_interval else {
                        return container.fail(error);
                    };
                    container.report(error);
                    sleep(wait).await;
                }
                Err(error) => {
                    container.report(error);
                    sleep(WAIT_AFTER_ERROR).await;
                }
            }
        }
    }

    /// Gives the lanes that are full now.
    fn hand_out(&mut self, mut records: Vec<ConsumerRecord>) -> Vec<Arc<Lane>> {
        let (member, mut full) = (&self.member, Vec::new());
        if self.quiet.end() {
            member.container.emit(EventKind::NoLongerIdle);
        }
        while let Some(first) = records.first() {
            let partition = first.topic_partition().clone();
            // Records that were fetched together share their partition, which saves comparing names.
            let other = records.windows(2).position(|pair| {
                let (one, next) = (pair[0].topic_partition(), pair[1].topic_partition());
                !std::ptr::eq(one, next) && one != next
            });
            let rest = other.map_or_else(Vec::new, |index| records.split_off(index + 1));
            let run = std::mem::replace(&mut records, rest);
            let Some(lane) = member.lane(&partition) else { continue };
            if self.quiet_partitions.get_mut(&partition).is_some_and(Quiet::end) {
                member.container.emit(EventKind::PartitionNoLongerIdle(partition));
            }
            filter_into(&lane, run);
            let mut state = lane.lock();
            if member.exceeds(&state.tracker, 1) {
                state.is_full = true;
                full.push(lane.clone());
            }
        }
        full
    }

    /// Waits a moment for a full lane to have room, and otherwise pauses its partition.
    async fn hold_back(&mut self, lane: &Lane) {
        let member = self.member.clone();
        let waited = lane.lock().tracker.oldest().map_or(TICK, |(_, arrived)| arrived.elapsed());
        // One that is this far behind will not have room in a moment.
        let mut deadline = pin!(sleep(GRACE));
        while waited < TICK && lane.lock().is_full {
            tokio::select! {
                biased;
                () = member.wake.notified() => self.look_at_lanes(),
                () = &mut deadline => break,
            }
        }
        if lane.lock().is_full && member.consumer().pause([&lane.partition]).is_ok() {
            self.held.insert(lane.partition.clone());
            // A seek may have replaced the lane meanwhile.
            self.look_at_lanes();
        }
    }

    fn look_at_lanes(&mut self) {
        let member = &self.member;
        member.seek_as_asked();
        self.held.retain(|partition| {
            let is_full = member.lane(partition).is_some_and(|lane| lane.lock().is_full);
            if !is_full {
                // It fails if the partition is gone, which ends the pause too.
                _ = member.consumer().resume([partition]);
            }
            is_full
        });
    }

    fn tick(&mut self) {
        let (member, container) = (&self.member, &self.member.container);
        let (plan, mut before) = (&container.plan, std::mem::take(&mut self.quiet_partitions));
        // Retry topics are idle when all is well.
        let (is_main, mut is_busy) = (member.stage.is_none(), false);
        for lane in member.lanes() {
            member.follow(&lane);
            let state = lane.lock();
            let (is_pending, is_new) = (state.tracker.records() > 0, state.committed.is_none());
            let is_sought = state.is_sought;
            drop(state);
            // Until it has a commit, its next owner would miss the seek, or skip ahead again.
            if is_new && (is_sought || plan.may_skip_ahead()) {
                member.commits.due.notify_one();
            }
            is_busy |= is_pending;
            if let Some(every) = plan.idle_partition_event_interval.filter(|_| is_main) {
                let mut quiet = before.remove(&lane.partition).unwrap_or_else(Quiet::new);
                if let Some(long) = quiet.check(every, is_pending) {
                    container.emit(EventKind::PartitionIdle(lane.partition.clone(), long));
                }
                self.quiet_partitions.insert(lane.partition.clone(), quiet);
            }
        }
        let every = plan.idle_event_interval.filter(|_| is_main);
        if let Some(long) = every.and_then(|every| self.quiet.check(every, is_busy)) {
            container.emit(EventKind::Idle(long));
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.member.clear();
    }
}

fn filter_into(lane: &Lane, run: Vec<ConsumerRecord>) {
    let (Some(keep), Some(last)) = (&lane.plan().filter, run.last()) else {
        return lane.push(run, None);
    };
    let (end, mut kept, mut dropped) = (last.next_offset(), Vec::new(), 0);
    for record in run {
        match caught(|| keep(&record)) {
            Ok(true) => kept.push(record),
            Ok(false) => dropped += 1,
            // Trying again would mean calling the handler, which the record may not be meant for.
            Err(panic) => {
                lane.push(std::mem::take(&mut kept), None);
                lane.push(vec![record], Some(Failure::permanent(panic)));
            }
        }
    }
    lane.push(kept, None);
    lane.pass_to(&end);
    let is_empty = lane.lock().tracker.records() == 0;
    lane.member.commits.note_settled(dropped, is_empty);
}

/// How long nothing has happened.
struct Quiet {
    since: Instant,
    last_told: Option<Instant>,
}

impl Quiet {
    fn new() -> Quiet {
        Quiet { since: Instant::now(), last_told: None }
    }

    /// A record has come. Says whether idleness had been told of.
    fn end(&mut self) -> bool {
        std::mem::replace(self, Quiet::new()).last_told.is_some()
    }

    /// How long it has been idle, if it is time to tell.
    fn check(&mut self, every: Duration, is_busy: bool) -> Option<Duration> {
        let now = Instant::now();
        if is_busy {
            self.since = now;
        }
        (now - self.last_told.unwrap_or(self.since).max(self.since) >= every).then(|| {
            self.last_told = Some(now);
            now - self.since
        })
    }
}
