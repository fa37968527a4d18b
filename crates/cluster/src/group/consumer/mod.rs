//! Groups in the consumer protocol (KIP-848), in which the coordinator assigns.
//!
//! The *group epoch* rises whenever members, subscriptions or topics change. The *target* is the
//! assignment that was computed for one such epoch. Each member then moves to its part of the
//! target at its own pace (see `reconcile`), and takes the target's epoch as its *member epoch*.
//!
//! | State | Means |
//! |---|---|
//! | Empty | There is no member |
//! | Assigning | The target is older than the group epoch |
//! | Reconciling | Some member does not have its part of the target yet |
//! | Stable | All have |
//!
//! Everything but the timers is written to the log, so a new coordinator goes on where the old
//! one stopped.

mod admission;
pub(super) mod assignor;
mod classic;
mod config;
mod describe;
mod heartbeat;
mod member;
mod migration;
mod offsets;
mod pattern;
mod reconcile;
mod roster;
mod stored;
mod target;

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_protocol::Timestamp;

pub use assignor::Assignor;
pub use config::{ConsumerConfig, MigrationPolicy, Timing};
pub(super) use describe::refusal as describe_refusal;
pub(super) use heartbeat::refusal as heartbeat_refusal;
use pattern::Resolved;
use roster::Roster;
pub(super) use stored::Stored;

use super::step::Step;
use crate::deadlines::Deadlines;
use crate::metadata::Image;
use crate::settings::group_timing;

/// A member joins with epoch 0, so no target has it.
const FIRST_EPOCH: i32 = 1;

#[derive(Debug)]
pub(super) struct ConsumerGroup {
    group_id: String,
    epoch: i32,
    /// Of the subscribed topics' ids and sizes, as they were when the epoch last rose.
    topics_hash: i64,
    /// The offset of the metadata that the hash was last compared with.
    topics_checked: Option<i64>,
    target_epoch: i32,
    /// When the target was computed. An empty group's is from when its last member left.
    target_since: Timestamp,
    /// When the assignor last ran, on the monotonic clock.
    last_assigned: Option<Duration>,
    roster: Roster,
    /// The topics of each regular expression that a member subscribes to.
    patterns: BTreeMap<String, Resolved>,
    /// When each member expires.
    sessions: Deadlines,
    /// By when a member must have given up its partitions; or joined or synced, if it is classic.
    rebalances: Deadlines,
}

impl ConsumerGroup {
    pub(super) fn new(group_id: &str, now: Timestamp) -> ConsumerGroup {
        ConsumerGroup {
            group_id: group_id.into(),
            epoch: FIRST_EPOCH,
            topics_hash: 0,
            topics_checked: None,
            target_epoch: FIRST_EPOCH,
            target_since: now,
            last_assigned: None,
            roster: Roster::default(),
            patterns: BTreeMap::new(),
            sessions: Deadlines::default(),
            rebalances: Deadlines::default(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.roster.len() == 0
    }

    pub(super) fn state(&self) -> &'static str {
        if self.is_empty() {
            "Empty"
        } else if self.epoch > self.target_epoch {
            "Assigning"
        } else if self.roster.iter().all(|(_, it)| it.standing.has_reached(self.target_epoch)) {
            "Stable"
        } else {
            "Reconciling"
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Duration> {
        self.sessions.first().into_iter().chain(self.rebalances.first()).min()
    }

    /// Removes every member that has missed a deadline.
    pub(super) fn expire(&mut self, step: &mut Step, image: &Image) {
        let now = step.now.monotonic;
        let mut late = Vec::new();
        while let Some(id) = self.sessions.pop_due(now).or_else(|| self.rebalances.pop_due(now)) {
            late.push(id.to_string());
        }
        self.remove(step, image, &late);
    }

    /// Gives every member of a loaded or converted group a whole session, and time to revoke.
    pub(super) fn resume(&mut self, step: &Step, image: &Image) {
        for id in self.roster.ids() {
            self.renew_session(step, image, &id);
            self.time_revocation(step, &id);
        }
    }

    fn timing(&self, step: &Step, image: &Image) -> Timing {
        group_timing(&step.config.consumer, image.group_configs(&self.group_id))
    }

    fn renew_session(&mut self, step: &Step, image: &Image, id: &str) {
        let timeout = match &self.roster[id].profile.classic {
            Some(classic) => classic.session_timeout,
            None => self.timing(step, image).session_timeout,
        };
        self.sessions.set(id, Some(step.after(timeout)));
    }

    /// Their partitions are free at once. An id may be named twice.
    fn remove(&mut self, step: &mut Step, image: &Image, ids: &[String]) {
        if ids.is_empty() {
            return;
        }
        let start = step.outcome.records.len();
        for id in ids {
            if self.roster.remove(id).is_some() {
                self.forget(step, id);
            }
        }
        self.drop_unused_patterns(step);
        self.raise_epoch(step, image, start);
        if self.is_empty() {
            (self.target_epoch, self.target_since) = (self.epoch, step.now.wall);
            self.last_assigned = None;
            step.append(self.target_epoch_record());
        }
    }

    /// Clears what is left of an id that is no longer on the roster.
    fn forget(&mut self, step: &mut Step, id: &str) {
        self.sessions.set(id, None);
        self.rebalances.set(id, None);
        step.outcome.records.extend(stored::member_tombstones(&self.group_id, id));
    }
}
